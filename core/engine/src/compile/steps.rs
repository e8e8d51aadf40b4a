//! Makes a step of each input that mattered, and proves that each finds its control again.

use super::entered::{is_overwritten, left_as_it_was, param_of, prompt_param};
use super::{CompileError, Demo, Result};
use crate::run::check_entry;
use crate::screen::locate::{describe, label, locate};
use crate::screen::row::{self, ROW_ROLES};
use crate::teach::{chosen_label, is_entry};
use crate::text::quoted;
use oaf_model::check::ValueExpr;
use oaf_model::recording::{Event, EventKind};
use oaf_model::target::Target;
use oaf_model::widget::Widget;
use oaf_model::workflow::{Action, Dialog, Step};

const STEP_TIMEOUT_S: f64 = 10.0;

/// A step, with the event and the node that it came from.
pub(super) struct Draft {
    pub step: Step,
    pub event: usize,
    pub node: usize,
}

/// Drafts the first `end` events. When `saves`, the last draft is the input that saved.
pub(super) fn draft(demo: &Demo, end: usize, saves: bool) -> Result<Vec<Draft>> {
    let events = &demo.recording.events;
    let mut drafts: Vec<Draft> = Vec::new();
    for (index, event) in events.iter().enumerate().take(end) {
        let tree = &demo.trees[index];
        // In a page that saves as a field is left, the Tab is the save.
        if event.kind == EventKind::Part
            && !(saves && index + 1 == end && event.key.as_deref() == Some("Tab"))
        {
            continue;
        }
        let Some(node) = tree.by_uid(event.uid) else {
            return Err(CompileError(format!(
                "input {} went to something that was not on the screen; record again",
                index + 1
            )));
        };
        let on_same = |draft: &Draft| {
            draft.step.action == Action::Click
                && events[draft.event].uid == event.uid
                && demo.trees[draft.event].screen.document == tree.screen.document
        };
        let action = match event.kind {
            // Two quick presses of a button are two presses, and in a field they select a word.
            EventKind::DoubleClick
                if tree.control(node).is_some()
                    || ["button", "link"].contains(&tree.node(node).role.as_str()) =>
            {
                continue;
            }
            EventKind::DoubleClick => {
                while drafts.pop_if(|draft| on_same(draft)).is_some() {}
                Action::DoubleClick
            }
            EventKind::Click => Action::Click,
            EventKind::Key | EventKind::Part => Action::Key,
            EventKind::Unsupported => continue,
            _ if is_overwritten(demo.recording, &demo.trees, index) => continue,
            EventKind::Type => Action::Type,
            EventKind::Select => Action::SelectOption,
            EventKind::Check => Action::SetChecked,
        };
        let text =
            chosen_label(event, tree.screen).or_else(|| event.text.clone()).filter(|_| is_entry(event));
        let target = describe(tree, node);
        let field_label = [&target.name, &target.field, &target.id]
            .into_iter()
            .find(|name| !name.is_empty() && is_entry(event))
            .cloned();
        let step = Step {
            action,
            param: param_of(demo.recording, event, text.as_deref().unwrap_or_default())
                .filter(|_| is_entry(event)),
            secret: event.secret && is_entry(event),
            actor: event.actor,
            key: event.key.clone(),
            modifiers: event.modifiers.clone(),
            dialog: event
                .dialog
                .clone()
                .map(|dialog| Dialog { param: prompt_param(demo.recording, &dialog), ..dialog }),
            widget: widget(event, drafts.last(), saves && index + 1 == end)?,
            timeout_s: STEP_TIMEOUT_S,
            text,
            field_label,
            target,
            ..Step::default()
        };
        drafts.push(Draft { step, event: index, node });
    }
    let idle: Vec<_> = (0..drafts.len()).map(|at| is_idle_click(demo, &drafts, at, saves)).collect();
    let mut idle = idle.into_iter();
    drafts.retain(|_| idle.next() == Some(false));
    // An impatient second press of Save is no step.
    while let [.., earlier, last] = drafts.as_slice()
        && saves
        && earlier.step == last.step
        && events[earlier.event].uid == events[last.event].uid
        && demo.trees[earlier.event].screen.nodes.len() == demo.trees[last.event].screen.nodes.len()
        && events[last.event].t - events[earlier.event].t < 1.0
        && demo.recording.exchanges.iter().all(|exchange| exchange.after_events != earlier.event + 1)
    {
        drafts.pop();
    }
    for (name, text) in &demo.recording.meta.params {
        let Some((event, node)) =
            left_as_it_was(demo.recording, &demo.trees, name).filter(|(event, _)| *event < end)
        else {
            continue;
        };
        let target = describe(&demo.trees[event], node);
        let action = match target.role.as_str() {
            "combobox" | "radio" => Action::SelectOption,
            "checkbox" | "switch" => Action::SetChecked,
            _ => Action::Type,
        };
        let (param, text, field_label) = (Some(name.clone()), Some(text.clone()), Some(name.clone()));
        let step =
            Step { action, param, text, field_label, target, timeout_s: STEP_TIMEOUT_S, ..Step::default() };
        drafts.insert(drafts.partition_point(|draft| draft.event < event), Draft { step, event, node });
    }
    if drafts.is_empty() {
        return Err(CompileError("the recording holds no input that did anything; record again".to_owned()));
    }
    Ok(drafts)
}

fn widget(event: &Event, before: Option<&Draft>, saves: bool) -> Result<Option<Widget>> {
    Ok(match event.widget.clone() {
        Some(Widget::Suggestion(mut taught)) => before.map(|Draft { step, .. }| {
            let literal = || ValueExpr::literal(step.text.clone().unwrap_or_default());
            taught.value = Some(step.param.clone().map_or_else(literal, ValueExpr::param));
            Widget::Suggestion(taught)
        }),
        Some(Widget::Calendar(_)) if saves => {
            return Err(CompileError("the app saves as soon as a day is picked, so no other day could be picked safely; type the date instead".to_owned()));
        }
        // The read-back is the wait for a save.
        Some(Widget::Download) if saves => None,
        other => other,
    })
}

/// What to hover over for a step, as far as it can be found again. In the step's row, that goes by the row's keys.
fn menus(demo: &Demo, step: &Step, event: usize, node: usize) -> Vec<Target> {
    let tree = &demo.trees[event];
    let own_row =
        step.target.row.as_ref().and_then(|wanted| Some((row::around(tree, node, wanted)?, wanted)));
    let menu = |uid: &u32| {
        let mut at = tree.by_uid(*uid)?;
        let mut target = describe(tree, at);
        if let Some((in_row, wanted)) = own_row.filter(|_| tree.closest(at, &ROW_ROLES).is_some()) {
            if !tree.is_pressable(at) || !tree.subtree(in_row).contains(&at) {
                at = in_row;
                let Target { role, region, path, class, .. } = describe(tree, at);
                target = Target { role, region, path, class, ..Target::default() };
            }
            let mut keyed = wanted.clone();
            keyed.nesting = row::describe(tree, at, in_row).nesting;
            (target.row, target.section) = (Some(keyed), row::column_heading(tree, at));
        }
        locate(tree, &target, &demo.inputs).is_ok_and(|found| found.node == at).then_some(target)
    };
    demo.recording.events[event]
        .hover
        .iter()
        .filter(|_| tree.by_uid(demo.recording.events[event].uid) == Some(node))
        .filter_map(menu)
        .collect()
}

/// A click that only moved the focus or hit plain text, and that nothing later depends on.
fn is_idle_click(demo: &Demo, drafts: &[Draft], at: usize, saves: bool) -> bool {
    let Draft { step, event, node } = &drafts[at];
    let tree = &demo.trees[*event];
    let is_focus = tree.is_field(*node) || tree.node(*node).tag == "label";
    if !matches!(step.action, Action::Click | Action::DoubleClick)
        || step.dialog.is_some()
        || step.widget.is_some()
        || (tree.is_pressable(*node) && !is_focus)
    {
        return false;
    }
    let Some(next) = drafts.get(at + 1) else {
        // Leaving a field is what saves, in a page that saves by itself.
        return !saves || at.checked_sub(1).is_some_and(|before| !drafts[before].step.enters_a_value());
    };
    let later = &demo.trees[next.event];
    let was_there = later.screen.document == tree.screen.document
        && tree.by_uid(later.node(next.node).uid).is_some_and(|found| !tree.node(found).disabled);
    let picks_a_row = !is_focus
        && tree.closest(*node, &ROW_ROLES).is_some_and(|row| {
            !tree.subtree(row).any(|inside| tree.is_field(inside) && tree.node(inside).role == "textbox")
        });
    was_there && !picks_a_row
}

/// Names each step, and checks that on the demonstration's own screen it finds the control that was used.
/// `before` steps come ahead of these.
pub(super) fn prove(demo: &Demo, drafts: &mut [Draft], before: usize) -> Result<()> {
    for (number, Draft { step, event, node }) in (before..).zip(drafts) {
        step.id = format!("step_{number:03}");
        step.intent = intent(step);
        let tree = &demo.trees[*event];
        if matches!(step.widget, Some(Widget::Suggestion(_))) {
            // It goes by the value alone, and the demonstration's would only mislead a reader.
            (step.target.name, step.target.id) = Default::default();
        } else {
            step.hover = menus(demo, step, *event, *node);
        }
        let why = match crate::widgets::find(tree, step, &demo.inputs) {
            Ok(found)
                if found.node == *node || crate::screen::locate::interchangeable(tree, found.node, *node) =>
            {
                continue;
            }
            Ok(_) => "another control looks more like it".to_owned(),
            Err(stop) => stop.reason,
        };
        return Err(CompileError(format!(
            "step {} ({}) cannot be found again without a guess: {why}. Show the task another way, such as by searching for the record first",
            number + 1,
            step.intent
        )));
    }
    Ok(())
}

/// Gives one save's steps the ids that they have after `before` others.
pub(super) fn number(drafts: &mut [Draft], before: usize) {
    let ids: Vec<_> = drafts.iter().map(|draft| draft.step.id.clone()).collect();
    for Draft { step, .. } in drafts {
        for id in step.form.iter_mut().chain([&mut step.id]) {
            *id = format!("step_{:03}", before + ids.iter().take_while(|other| *other != id).count());
        }
    }
}

/// The entry steps whose fields were on the save's screen and still held their values.
pub(super) fn still_on_screen(demo: &Demo, earlier: &[Draft], event: usize) -> Vec<String> {
    let tree = &demo.trees[event];
    let is_there = |draft: &&Draft| {
        let entered_on = &demo.trees[draft.event];
        let Ok(found) = locate(tree, &draft.step.target, &demo.inputs) else { return false };
        let same_page = entered_on.screen.document == tree.screen.document;
        if draft.step.secret {
            return same_page && entered_on.node(draft.node).uid == tree.node(found.node).uid;
        }
        check_entry(tree, found.node, &draft.step, &demo.inputs).is_ok()
    };
    earlier
        .iter()
        .filter(|draft| draft.step.enters_a_value())
        .filter(is_there)
        .map(|draft| draft.step.id.clone())
        .collect()
}

fn intent(step: &Step) -> String {
    let control = label(&step.target, &crate::inputs::Inputs::default()).replace('{', "<").replace('}', ">");
    let value = step
        .param
        .as_ref()
        .map_or_else(|| quoted(step.text.as_deref().unwrap_or_default()), |name| format!("<{name}>"));
    let action = match step.action {
        Action::Click if step.widget.is_some() => match &step.widget {
            Some(Widget::Suggestion(taught)) => {
                let value = crate::judge::words::value(&taught.value.clone().unwrap_or_default());
                return format!("choose the suggestion {value}");
            }
            Some(Widget::Drag(place)) => {
                format!("drag {control} onto {}", quoted(&place.name).replace('{', "<").replace('}', ">"))
            }
            Some(Widget::RightButton) => format!("right-click {control}"),
            _ => format!("download with {control}"),
        },
        Action::Type if step.widget == Some(Widget::File) => format!("upload {value} with {control}"),
        Action::Type if step.widget == Some(Widget::Several) => format!("choose {value} in {control}"),
        Action::Click => format!("click {control}"),
        Action::DoubleClick => format!("double-click {control}"),
        Action::Scroll => "scroll".to_owned(),
        Action::Type => format!("type {value} into {control}"),
        Action::SelectOption => format!("choose {value} in {control}"),
        Action::SetChecked => format!("set {control} to {value}"),
        Action::Key => format!(
            "press {} in {control}",
            step.modifiers.iter().chain(&step.key).cloned().collect::<Vec<_>>().join("+")
        ),
    };
    match step.target.row.iter().flat_map(|row| &row.keys).next() {
        Some(key) => format!("{action} in the row with {}", crate::judge::words::value(&key.value)),
        None => action,
    }
}
