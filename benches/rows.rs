//! Finding one record's button on a screen with many rows, from the observation on.

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use oaf_engine::compile::compile;
use oaf_engine::inputs::Inputs;
use oaf_engine::screen::Tree;
use oaf_engine::screen::locate::locate;
use oaf_model::Params;
use oaf_model::recording::{Event, Recording};
use oaf_model::screen::{Node, Screen, TEXT};
use std::time::Duration;

/// The tag and role of a list, a row and a cell.
type Layout = [(&'static str, &'static str); 3];
const TABLE: Layout = [("table", "table"), ("tr", "row"), ("td", "cell")];
const CARDS: Layout = [("div", ""), ("div", ""), ("p", "")];

fn add(screen: &mut Screen, parent: usize, (tag, role): (&str, &str), text: &str) -> usize {
    let at = screen.nodes.len();
    let name = if role == "button" { text } else { "" }.to_owned();
    screen.nodes.push(Node {
        uid: at as u32 + 1,
        parent,
        tag: tag.into(),
        role: role.into(),
        name,
        ..Node::default()
    });
    if !text.is_empty() {
        screen.nodes.push(Node {
            parent: at,
            tag: TEXT.into(),
            text: text.into(),
            inline: true,
            ..Node::default()
        });
    }
    at
}

/// The screen, and the button of its last row.
fn list(layout: Layout, rows: usize) -> (Screen, usize) {
    let mut screen = Screen::default();
    let root = add(&mut screen, 0, ("html", ""), "");
    let list = add(&mut screen, root, layout[0], "");
    if layout == TABLE {
        let head = add(&mut screen, list, layout[1], "");
        for heading in ["Number", "Name", "Actions"] {
            add(&mut screen, head, ("th", "columnheader"), heading);
        }
    }
    let mut button = 0;
    for number in 1..=rows {
        let row = add(&mut screen, list, layout[1], "");
        add(&mut screen, row, layout[2], &format!("K-{number}"));
        add(&mut screen, row, layout[2], "Ada Marsh");
        let actions = add(&mut screen, row, layout[2], "");
        button = add(&mut screen, actions, ("button", "button"), "Edit");
    }
    (screen, button)
}

fn one_row(criterion: &mut Criterion) {
    let asking = |number: usize| Params::from([("member".to_owned(), format!("K-{number}"))]);
    let mut group = criterion.benchmark_group("one row");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    for (name, layout) in [("table", TABLE), ("cards", CARDS)] {
        let (shown, button) = list(layout, 5);
        let events = vec![Event { uid: shown.nodes[button].uid, ..Event::default() }];
        let mut recording = Recording { events, screens: vec![shown], ..Recording::default() };
        recording.meta.params = asking(5);
        let target = compile(&recording, "rows", false).unwrap().steps.remove(0).target;
        for rows in [1_000, 10_000, 100_000] {
            let ((screen, button), inputs) = (list(layout, rows), Inputs::of(asking(rows)));
            group.throughput(Throughput::Elements(rows as u64));
            group.bench_function(BenchmarkId::new(name, rows), |bencher| {
                bencher
                    .iter(|| assert_eq!(locate(&Tree::new(&screen), &target, &inputs).unwrap().node, button));
            });
        }
    }
    group.finish();
}

criterion_group!(benches, one_row);
criterion_main!(benches);
