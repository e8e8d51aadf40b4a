//! Seeded pages are taught, mutated in a real Chromium, and searched. `docs/finding.md` has the method.

#[allow(dead_code, reason = "shared with the adapter's tests")]
#[path = "../web/app.rs"]
mod app;

use oaf_engine::compile::compile;
use oaf_engine::fence::Fence;
use oaf_engine::inputs::Inputs;
use oaf_engine::ports::Surface;
use oaf_engine::screen::Tree;
use oaf_engine::screen::locate::locate;
use oaf_model::Params;
use oaf_model::recording::{Event, EventKind, Recording};
use oaf_model::screen::{Node, Screen};
use oaf_model::target::Target;
use oaf_model::traffic::Traffic;
use oaf_web::{BrowserOptions, WebSurface};
use std::sync::Arc;

const PAGES: u32 = 150;
const MUTANTS: usize = 16;

/// What the generator says of a case. It stands outside the screen that is searched.
#[derive(serde::Deserialize)]
struct Answer {
    asked: String,
    tag: String,
    /// Which element with that tag is the right one, if any is.
    place: Option<usize>,
    changes: String,
    is_a_list: bool,
}

impl Answer {
    fn node(&self, screen: &Screen) -> Option<usize> {
        let place = self.place?;
        Some((0..screen.nodes.len()).filter(|&at| screen.nodes[at].tag == self.tag).nth(place).unwrap())
    }

    fn params(&self) -> Params {
        self.is_a_list.then(|| ("member".to_owned(), self.asked.clone())).into_iter().collect()
    }
}

/// Cuts one observation into a screen for each case.
fn cases(whole: &Screen) -> Vec<(Answer, Screen)> {
    let tree = Tree::new(whole);
    let case = |host: usize| {
        let moved = |at: usize| Node {
            parent: whole.nodes[at].parent.saturating_sub(host + 1),
            ..whole.nodes[at].clone()
        };
        let screen = Screen {
            nodes: tree.subtree(host).skip(1).map(moved).collect(),
            url: whole.url.clone(),
            ..Screen::default()
        };
        (serde_json::from_str(&whole.nodes[host].test_id).unwrap(), screen)
    };
    tree.all().filter(|&at| whole.nodes[at].tag == "x-case").map(case).collect()
}

/// Compiles a recording of one input to the right control.
fn teach(answer: &Answer, screen: &Screen) -> Result<Target, String> {
    let node = &screen.nodes[answer.node(screen).unwrap()];
    let (kind, text) = if node.role == "textbox" {
        (EventKind::Type, Some("typed".to_owned()))
    } else {
        (EventKind::Click, None)
    };
    let events = vec![Event { kind, text, uid: node.uid, ..Event::default() }];
    let mut recording = Recording { events, screens: vec![screen.clone()], ..Recording::default() };
    recording.meta.params = answer.params();
    compile(&recording, "case", false).map(|mut program| program.steps.remove(0).target).map_err(|why| why.0)
}

#[test]
fn no_wrong_pick_and_nearly_all_found() {
    let first = std::env::var("FINDING_SEED").map_or(0, |seed| seed.parse::<u32>().unwrap());
    let app = app::App::start();
    let mut surface = WebSurface::start(&BrowserOptions::default()).unwrap();
    let (mut present, mut gone, mut missed, mut wrong) = (0, 0, Vec::new(), Vec::new());
    for seed in first..first + PAGES {
        let script = concat!(include_str!("pages.js"), include_str!("mutations.js"));
        let url = app.page("/", &format!("<body><script>{script}show({seed}, {MUTANTS})</script>"));
        surface.open(&url, Arc::new(Fence::new(&app.origin, Traffic::default()))).unwrap();
        let cases = cases(&surface.observe().unwrap());
        assert_eq!(cases.len(), MUTANTS + 1, "the script of page {seed} failed");
        // A page that cannot be taught counts against every one of its cases.
        let target = teach(&cases[0].0, &cases[0].1);
        for (number, (answer, screen)) in cases.iter().enumerate().skip(1) {
            let (tree, right) = (Tree::new(screen), answer.node(screen));
            let found = target.clone().and_then(|target| {
                locate(&tree, &target, &Inputs::of(answer.params()))
                    .map(|found| found.node)
                    .map_err(|stop| stop.reason)
            });
            *(if right.is_some() { &mut present } else { &mut gone }) += 1;
            let case = format!("page {seed} case {number} ({})", answer.changes);
            match found {
                Ok(node) if Some(node) != right => {
                    let (name, taught) = (tree.name(node), serde_json::json!(target.as_ref().ok()));
                    wrong.push(format!(
                        "{case}: {name:?} {:?} under {:?} for {taught}",
                        tree.node(node).id,
                        tree.section(node)
                    ));
                }
                Err(why) if right.is_some() => missed.push(format!("{case}: {why}")),
                _ => {}
            }
        }
    }
    let found = present - missed.len();
    println!("{}", missed.join("\n"));
    println!(
        "{} wrong picks in {} cases; found {found} of the {present} whose target exists",
        wrong.len(),
        present + gone
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(present + gone >= 2000 && gone >= 400);
    assert!(found * 100 >= present * 95);
}
