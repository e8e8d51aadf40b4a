//! Drags. A place to drop is known by its title, never by what lies in it.

use super::{Tape, lines};
use crate::inputs::Inputs;
use crate::screen::Tree;
use crate::screen::locate::{describe, label, locate};
use crate::text::{quoted, tidy};
use oaf_model::recording::EventKind;
use oaf_model::report::{Stop, StopKind};
use oaf_model::target::Target;
use oaf_model::widget::Widget;

pub(super) fn fold(tape: &mut Tape, at: usize) -> Option<()> {
    let onto = Some(tape.events[at].other).filter(|&other| other != 0 && tape.is_click(at))?;
    let place = place(tape, at, onto);
    let event = &mut tape.events[at];
    match place {
        Some(place) => event.widget = Some(Widget::Drag(Box::new(place))),
        None => {
            event.kind = EventKind::Unsupported;
            event.text = Some("a drag to a position rather than onto something with a name".to_owned());
        }
    }
    Some(())
}

fn place(tape: &Tape, at: usize, onto: u32) -> Option<Target> {
    let (tree, dragged) = (&tape.trees[at], tape.node(at)?);
    let apart = || tree.by_uid(onto).into_iter().flat_map(|onto| tree.lineage(onto));
    let apart = || apart().take_while(|&up| !tree.subtree(up).contains(&dragged));
    // Of the elements that hold the drop but not what was dragged, the outermost is the column or the bin.
    let is_its_like =
        |up: usize| tree.path(up) == tree.path(dragged) && tree.class(up) == tree.class(dragged);
    let outermost = apart().last().filter(|&up| !is_its_like(up))?;
    let named = |up: usize| {
        let title = title(tree, up);
        let given = tape.given().find(|(_, value)| tidy(value) == title);
        let name = given.map_or_else(|| title.clone(), |(param, _)| format!("{{{param}}}"));
        let target = Target { name: title, ..describe(tree, up) };
        (find(tree, &target, &Inputs::default()) == Ok(up)).then_some(Target { name, ..target })
    };
    let is_one_of_several = |&up: &usize| {
        let is_twin =
            |other| other != up && tree.path(other) == tree.path(up) && tree.class(other) == tree.class(up);
        !is_its_like(up) && tree.parent(up).is_some_and(|parent| tree.children(parent).any(is_twin))
    };
    apart().filter(is_one_of_several).last().and_then(named).or_else(|| named(outermost))
}

/// The first line, without a count after it.
fn title(tree: &Tree, at: usize) -> String {
    let first = lines(tree, at).into_iter().next().unwrap_or_default();
    let counted = first.strip_suffix(')').and_then(|line| line.rsplit_once(" ("));
    counted
        .filter(|(_, count)| count.parse::<u32>().is_ok())
        .map_or(first.as_str(), |(title, _)| title)
        .to_owned()
}

pub(crate) fn find(tree: &Tree, place: &Target, inputs: &Inputs) -> Result<usize, Stop> {
    if place.name.is_empty() {
        return locate(tree, place, inputs).map(|found| found.node);
    }
    let name = tidy(&inputs.fill(&place.name));
    let alike: Vec<_> = tree.all().filter(|&at| tree.path(at) == place.path).collect();
    let mut called: Vec<_> = alike.iter().copied().filter(|&at| title(tree, at) == name).collect();
    if called.len() > 1 {
        called.retain(|&at| tree.class(at) == place.class);
    }
    match called.as_slice() {
        [only] => Ok(*only),
        _ => Err(Stop::new(
            StopKind::Screen,
            format!("there is no one place called {} to drop onto", quoted(&name)),
        )
        .expected(label(place, inputs), alike.iter().take(8).map(|&at| quoted(&title(tree, at))).collect())),
    }
}
