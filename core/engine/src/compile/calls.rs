//! A script addresses steps by position and id, so its recording gets one step for each of its calls.

use super::Demo;
use super::steps::Draft;
use oaf_model::recording::Call;
use oaf_model::workflow::{Action, Step};
use std::collections::BTreeMap;

/// The program's steps. An input that no call accounts for alone is kept, with an id such as `step_003_1`.
pub(super) fn steps(demo: &Demo, mut drafts: Vec<Draft>) -> Vec<Step> {
    let meta = &demo.recording.meta;
    if meta.calls.is_empty() {
        return drafts.into_iter().map(|draft| draft.step).collect();
    }
    for draft in &mut drafts {
        draft.step.append = draft.step.action == Action::Type && meta.appends(draft.event);
    }
    watch_appended(demo, &mut drafts);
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
        add(own.map_or_else(|| implied(demo, call), |draft| draft.step), id.clone());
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

/// The save also watches each field that ends with what a step added to it.
fn watch_appended(demo: &Demo, drafts: &mut [Draft]) {
    let Some((save, earlier)) = drafts.split_last_mut().filter(|(last, _)| last.step.saves()) else { return };
    let field = |event: usize| (&demo.trees[event].screen.document, demo.recording.events[event].uid);
    let tree = &demo.trees[save.event];
    for (at, draft) in earlier.iter().enumerate().filter(|(_, draft)| draft.step.append) {
        let (document, uid) = field(draft.event);
        let mut later = earlier.iter().skip(at + 1).filter(|later| later.step.enters_a_value());
        let held = tree
            .by_uid(uid)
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
