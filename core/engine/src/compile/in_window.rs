//! The save in a desktop window. An app may take the entry on one input and write it on another, as with OK and
//! then Ctrl+S, and nothing can be taken back between the two. So the first is the save, and the rest follow it.

use super::Demo;
use super::find_save::{Save, cells, holds, is_a_value, names_a_record};
use super::steps::Draft;
use oaf_model::recording::{Change, EventKind};
use oaf_model::widget::Widget;
use oaf_model::window::WindowSpec;
use oaf_model::workflow::Action;

pub(super) fn writes_a_value(demo: &Demo, change: &Change) -> bool {
    change.rows.iter().flat_map(cells).any(|cell| is_a_value(demo, cell))
}

fn dialogs(demo: &Demo, event: usize) -> usize {
    demo.trees[event].screen.nodes.iter().filter(|node| node.modal).count()
}

/// The app lives on, so a run must also close the dialogs that the save left open. Returns how many events that takes.
pub(super) fn with_closing(demo: &Demo, end: usize) -> usize {
    let closes = |&event: &usize| {
        matches!(demo.recording.events[event].kind, EventKind::Click | EventKind::Key)
            && dialogs(demo, event) > dialogs(demo, 0)
    };
    end + (end..demo.trees.len()).take_while(closes).count()
}

/// Which draft hands the entry to the app: the first press after the last value of the first write.
pub(super) fn gate(demo: &Demo, drafts: &[Draft], save: &Save) -> usize {
    let changes = demo.recording.store.iter().flat_map(|store| &store.changes);
    let first = changes.clone().find(|change| writes_a_value(demo, change));
    let by = first.map_or(save.after_events, |change| change.after_events.min(save.after_events));
    let last = drafts.iter().rposition(|draft| draft.event < by).unwrap_or_default();
    let is_written = |draft: &Draft| {
        let mut own = demo.entered.iter().filter(|one| one.event == Some(draft.event));
        match first {
            Some(change) => own.any(|one| {
                !names_a_record(demo, one) && change.rows.iter().flat_map(cells).any(|cell| holds(one, cell))
            }),
            None => demo.recording.store.is_none() && own.next().is_some(),
        }
    };
    let Some(entry) = drafts[..=last].iter().rposition(is_written) else { return last };
    let only_leads_on = |at: usize| {
        let step = &drafts[at].step;
        let next_is = |roles: &[&str]| {
            drafts.get(at + 1).is_some_and(|next| roles.contains(&next.step.target.role.as_str()))
        };
        step.enters_a_value()
            || matches!(step.widget, Some(Widget::Suggestion(_)))
            || ["tab", "option"].contains(&step.target.role.as_str())
            || (step.action != Action::Key && step.target.row.is_some() && step.target.role != "button")
            || (step.target.role == "menuitem" && next_is(&["menuitem"]) && is_a_title(demo, &drafts[at]))
    };
    (entry + 1..last).find(|&at| !only_leads_on(at)).unwrap_or(last)
}

fn is_a_title(demo: &Demo, draft: &Draft) -> bool {
    demo.trees[draft.event]
        .closest(draft.node, &["menubar", "menu"])
        .is_some_and(|bar| demo.trees[draft.event].node(bar).role == "menubar")
}

/// Makes the drafts after `gate` a part of its step.
pub(super) fn fold(drafts: &mut Vec<Draft>, gate: usize) {
    let later = drafts.split_off(gate + 1);
    let Some(Draft { step: save, .. }) = drafts.last_mut() else { return };
    for Draft { mut step, .. } in later {
        // By now the entry has changed what the record's row says. The store will say whether it arrived.
        step.shows.retain(|shown| matches!(shown.what, oaf_model::target::Subject::Key(_)));
        save.intent = format!("{}, then {}", save.intent, step.intent);
        save.then.push(step);
    }
}

/// The window, with the buttons that the entry enabled and the save disabled again.
pub(super) fn window(demo: &Demo, end: usize) -> Option<WindowSpec> {
    let mut window = demo.recording.meta.window.clone()?;
    let is_data = |one: &&super::Entered| !names_a_record(demo, one);
    let first = demo.entered.iter().filter(is_data).filter_map(|one| one.event).min().unwrap_or_default();
    let state = |event: usize, name: &String| {
        let nodes = demo.trees[event].screen.nodes.iter();
        nodes.filter(|node| node.name == *name).map(|node| node.disabled).min()
    };
    window.unsaved_signs.retain(|name| {
        state(0, name) == Some(true)
            && (0..=first).all(|event| state(event, name) != Some(false))
            && (first..end)
                .rfind(|&event| dialogs(demo, event) <= dialogs(demo, 0))
                .is_some_and(|last| state(last, name) == Some(false))
    });
    window.unsaved_signs.dedup();
    // Where it runs is for the deploy file to say.
    Some(WindowSpec { agent_url: String::new(), ..window })
}
