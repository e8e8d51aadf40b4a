//! A script addresses steps by position and id, so its recording gets one step for each of its calls.

use super::Demo;
use super::steps::Draft;
use crate::request::reads;
use crate::screen::locate::{describe, label, locate};
use crate::screen::row::ROW_ROLES;
use oaf_model::recording::{Call, EventKind};
use oaf_model::workflow::{Action, Step};
use std::collections::BTreeMap;

/// The save is done by then, so a control that does not come is not worth a long wait.
const LATER_TIMEOUT_S: f64 = 5.0;

/// The program's steps. An input that no call accounts for alone is kept, with an id such as `step_003_1`.
pub(super) fn steps(demo: &Demo, drafts: Vec<Draft>) -> Vec<Step> {
    let meta = &demo.recording.meta;
    if meta.calls.is_empty() {
        return drafts.into_iter().map(|draft| draft.step).collect();
    }
    let save = drafts.last().filter(|last| last.step.saves()).map(|last| last.event);
    let mut drafts = drafts.into_iter().peekable();
    let (mut steps, mut renamed) = (Vec::new(), BTreeMap::new());
    let mut add = |mut step: Step, id: String| {
        renamed.insert(std::mem::replace(&mut step.id, id.clone()), id);
        steps.push(step);
    };
    for (number, call) in meta.calls.iter().enumerate() {
        let id = format!("step_{number:03}");
        let mut extras = (1..).map(|extra| format!("{id}_{extra}"));
        while let Some(draft) = drafts.next_if(|draft| draft.event < call.events.start) {
            add(draft.step, extras.next().unwrap_or_default());
        }
        let own = drafts.next_if(|draft| call.events.contains(&draft.event));
        let is_later = save.is_some_and(|save| call.events.start > save);
        let own = own.map(|draft| draft.step).or_else(|| way_on(demo, call).filter(|_| is_later));
        add(own.unwrap_or_else(|| implied(demo, call)), id.clone());
        let is_last = number + 1 == meta.calls.len();
        while let Some(draft) = drafts.next_if(|draft| is_last || draft.event < call.events.end) {
            add(draft.step, extras.next().unwrap_or_default());
        }
    }
    for entry in steps.iter_mut().flat_map(|step| &mut step.form) {
        *entry = renamed.get(entry).cloned().unwrap_or_default();
    }
    steps
}

/// Marks the steps that add to a field. The save also watches each field that ends with what one added.
pub(super) fn note_appending(demo: &Demo, drafts: &mut [Draft]) {
    for draft in drafts.iter_mut() {
        draft.step.append = draft.step.action == Action::Type && demo.recording.meta.appends(draft.event);
    }
    let Some((save, earlier)) = drafts.split_last_mut().filter(|(last, _)| last.step.saves()) else { return };
    let field = |event: usize| (&demo.trees[event].screen.document, demo.recording.events[event].uid);
    let tree = &demo.trees[save.event];
    for (at, draft) in earlier.iter().enumerate().filter(|(_, draft)| draft.step.append) {
        let (document, uid) = field(draft.event);
        let mut later = earlier.iter().skip(at + 1).filter(|later| later.step.enters_a_value());
        // A run must find the field, so one on an earlier pane of the page does not count.
        let held = tree
            .by_uid(uid)
            .filter(|node| locate(tree, &draft.step.target, &demo.inputs).is_ok_and(|it| it.node == *node))
            .and_then(|node| tree.control(node))
            .filter(|_| *document == tree.screen.document);
        if held.zip(draft.step.text.as_ref()).is_some_and(|(control, text)| control.value.ends_with(text))
            && later.all(|later| field(later.event) != (document, uid))
            && !save.step.form.contains(&draft.step.id)
        {
            save.step.form.push(draft.step.id.clone());
        }
    }
}

/// How many of the inputs from `end` on a run makes after its save.
pub(super) fn leading_on(demo: &Demo, end: usize) -> usize {
    let is_later = |call: &&Call| call.events.start >= end && call.action != Action::Scroll;
    demo.recording.meta.calls.iter().filter(is_later).map_while(|call| way_on(demo, call)).count()
}

/// A click after the save that only leads on, such as back to the list. The script's next run starts from there.
fn way_on(demo: &Demo, call: &Call) -> Option<Step> {
    let at = call.events.start;
    let (event, tree) = (demo.recording.events.get(at)?, demo.trees.get(at)?);
    let node = tree.by_uid(event.uid)?;
    let mut sent = demo.recording.exchanges.iter().filter(|exchange| exchange.after_events == at + 1);
    let target = describe(tree, node);
    let leads_on = call.events.len() == 1
        && event.kind == EventKind::Click
        && (event.dialog.is_none() && event.widget.is_none())
        && (tree.is_pressable(node) && !tree.is_field(node) && tree.closest(node, &ROW_ROLES).is_none())
        && sent.all(|exchange| reads(&exchange.request))
        && locate(tree, &target, &demo.inputs).is_ok_and(|found| found.node == node);
    let intent = format!("click {}", label(&target, &Default::default()));
    leads_on.then(|| Step { intent, target, timeout_s: LATER_TIMEOUT_S, ..implied(demo, call) })
}

fn implied(demo: &Demo, call: &Call) -> Step {
    let event = demo.recording.events.get(call.events.start).filter(|_| !call.events.is_empty());
    let is_a_field = |tree: &crate::screen::Tree| {
        event.and_then(|event| tree.by_uid(event.uid)).is_some_and(|at| tree.is_field(at))
    };
    let intent = match call.action {
        Action::Click if demo.trees.get(call.events.start).is_some_and(is_a_field) => {
            "click into a field".to_owned()
        }
        Action::DoubleClick => "double-click".to_owned(),
        Action::Type => "type".to_owned(),
        Action::Key => format!("press {}", call.key.as_deref().unwrap_or("a key")),
        Action::Scroll => "scroll".to_owned(),
        _ => "click".to_owned(),
    };
    Step { action: call.action, key: call.key.clone(), intent, implied: true, ..Step::default() }
}
