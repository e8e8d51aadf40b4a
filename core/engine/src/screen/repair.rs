//! Proposes a new description for a control that was found by fallback. Nothing here changes a bundle.

use super::locate::{Found, describe, note_look_alikes};
use super::signals::Scale;
use super::{Tree, row};
use crate::inputs::Inputs;
use crate::text::{has_digit, quoted, replace_whole, tidy};
use oaf_model::target::{Heal, Signal, Target};
use oaf_model::workflow::{Step, Workflow};
use serde_json::json;

/// Whether something that named the control no longer does.
fn is_needed(tree: &Tree, found: Found, target: &Target, inputs: &Inputs) -> bool {
    found.confidence < 1.0 && !Scale::new(tree, target, inputs).drift(found.node, found.row).0.is_empty()
}

/// Whether the control no longer has the name that it was taught by.
pub fn is_a_guess(tree: &Tree, found: Found, target: &Target, inputs: &Inputs) -> bool {
    found.confidence < 1.0
        && Scale::new(tree, target, inputs).drift(found.node, found.row).0.has(Signal::Name)
}

pub fn propose(tree: &Tree, found: Found, step: &Step, inputs: &Inputs) -> Option<Heal> {
    let old = &step.target;
    if !is_needed(tree, found, old, inputs) {
        return None;
    }
    let (drift, seen) = Scale::new(tree, old, inputs).drift(found.node, found.row);
    // The new description must hold for every record, not just this run's.
    let general = |signal: &str| match found.row {
        Some(_) => row::without_record(signal, inputs),
        None if has_digit(signal) => String::new(),
        None => signal.to_owned(),
    };
    let mut new = Target { class: seen.class, path: seen.path, ..old.clone() };
    let mut changes = Vec::new();
    let signals = [
        (Signal::Name, "name", &mut new.name, without_data(&seen.name, inputs)),
        (Signal::Id, "id", &mut new.id, general(&seen.id)),
        (Signal::TestId, "test id", &mut new.test_id, general(&seen.test_id)),
        (Signal::Field, "field name", &mut new.field, general(&seen.field)),
    ];
    for (_, what, text, now) in signals.into_iter().filter(|(signal, ..)| drift.has(*signal)) {
        changes.push(format!("its {what} was {} and is {}", quoted(text), quoted(&now)));
        *text = now;
    }
    if !old.value.is_empty() && old.value == old.name {
        new.value = without_data(&seen.value, inputs);
    }
    if old.look_alikes.is_some() {
        note_look_alikes(tree, found.node, &mut new, inputs);
    }
    Some(Heal {
        step_id: step.id.clone(),
        kind: "anchor_refresh".to_owned(),
        rung_used: "structural".to_owned(),
        old_anchor: json!(old),
        new_anchor: json!(new),
        changes,
        ..Heal::default()
    })
}

/// A description of the control at `at` that holds none of this run's values.
pub fn describe_anew(tree: &Tree, at: usize, inputs: &Inputs) -> Target {
    let mut target = describe(tree, at);
    for text in [&mut target.name, &mut target.value, &mut target.section] {
        *text = without_data(text, inputs);
    }
    note_look_alikes(tree, at, &mut target, inputs);
    target
}

/// The program with the repairs made. Its record checks and its fence stay as they were.
pub fn apply<'h>(workflow: &Workflow, heals: impl IntoIterator<Item = &'h Heal>) -> Workflow {
    let mut workflow = workflow.clone();
    for heal in heals {
        let step = workflow
            .steps
            .iter_mut()
            .find(|step| step.id == heal.step_id && json!(step.target) == heal.old_anchor);
        if let (Some(step), Ok(new)) = (step, serde_json::from_value::<Target>(heal.new_anchor.clone())) {
            if !step.target.name.is_empty() {
                step.intent = step.intent.replacen(&quoted(&step.target.name), &quoted(&new.name), 1);
            }
            step.target = new;
        }
    }
    workflow
}

pub fn without_data(name: &str, inputs: &Inputs) -> String {
    let data = inputs.params.values().chain(inputs.facts.values()).filter(|value| value.chars().count() > 2);
    inputs.conceal(&data.fold(name.to_owned(), |name, value| replace_whole(&name, &tidy(value), "*")))
}
