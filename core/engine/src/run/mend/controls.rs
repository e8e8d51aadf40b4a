//! Which controls of a page a repair may use, and how it describes them for every record.

use crate::inputs::Inputs;
use crate::screen::locate::{describe, locate, note_look_alikes};
use crate::screen::repair::{describe_anew, without_data};
use crate::screen::{Tree, overlay, row};
use crate::text::{has_digit, quoted, without_numbers};
use oaf_model::screen::Uid;
use oaf_model::target::{Banner, Target};
use oaf_model::traffic::Held;
use oaf_model::workflow::{Step, Workflow};

const MOST_OFFERS: usize = 400;
const MOST_NAME_CHARS: usize = 80;

/// A control that a repair may use.
#[derive(Clone, Debug)]
pub struct Offer {
    pub uid: Uid,
    /// Its role and name, without numbers or the run's values.
    pub words: String,
    /// Its signals, without the run's values.
    pub seen: Target,
    /// It is in a dialog or a banner.
    pub is_in_a_notice: bool,
}

pub(super) fn offers(tree: &Tree, program: &Workflow, lost: &Step, inputs: &Inputs) -> Vec<Offer> {
    let others = program.steps.iter().filter_map(|step| locate(tree, &step.target, inputs).ok());
    let taken: Vec<_> = others.map(|found| found.node).collect();
    let own_row = own_row(tree, lost, inputs);
    let is_own = |at: usize| own_row.is_some_and(|row| tree.subtree(row).contains(&at));
    let fits = |&at: &usize| {
        let node = tree.node(at);
        let is_of_use = if tree.is_field(at) { lost.enters_a_value() } else { tree.is_pressable(at) };
        let is_secret = tree.control(at).is_some_and(|control| control.secret);
        // What stands in another row belongs to another record.
        let is_anothers = !is_own(at)
            && (tree.closest(at, &["row"]).is_some()
                || lost.target.row.iter().any(|wanted| {
                    let has_keys = |&row: &usize| {
                        wanted.keys.iter().all(|key| row::cell(tree, row, &key.cell).is_some())
                    };
                    row::around(tree, at, wanted).filter(has_keys).is_some()
                }));
        is_of_use && !node.hidden && !node.disabled && !is_secret && !is_anothers && !taken.contains(&at)
    };
    let offer = |at: usize| {
        let seen = general(describe(tree, at), is_own(at), inputs);
        let is_in_a_notice = cover(tree, at).is_some();
        Offer { uid: tree.node(at).uid, words: in_words(&seen, inputs), seen, is_in_a_notice }
    };
    tree.all().filter(fits).take(MOST_OFFERS).map(offer).collect()
}

pub(super) fn in_words(target: &Target, inputs: &Inputs) -> String {
    let words = [&target.name, &target.field, &target.id].into_iter().find(|it| !it.is_empty());
    let words = without_numbers(&without_data(words.map_or("", String::as_str), inputs));
    format!("{} {}", target.role, quoted(&words.chars().take(MOST_NAME_CHARS).collect::<String>()))
}

/// A description that finds the control at `at` again, and in the lost step's row goes by that row's keys.
pub(super) fn target(tree: &Tree, at: usize, lost: &Step, inputs: &Inputs) -> Result<Target, String> {
    let in_row = own_row(tree, lost, inputs).filter(|&row| tree.subtree(row).contains(&at));
    let mut target = general(describe_anew(tree, at, inputs), in_row.is_some(), inputs);
    if let Some((own, mut keyed)) = in_row.zip(lost.target.row.clone()) {
        keyed.nesting = row::describe(tree, at, own).nesting;
        (target.row, target.section) = (Some(keyed), row::column_heading(tree, at));
    }
    target.question = without_data(&overlay::question(tree, at).unwrap_or_default(), inputs);
    target.modals = overlay::modals_beside(tree, at).len();
    note_look_alikes(tree, at, &mut target, inputs);
    // How the row is chosen is no part of a repair.
    target.row.iter_mut().zip(&lost.target.row).for_each(|(new, old)| new.alone = old.alone);
    match locate(tree, &target, inputs) {
        Ok(found) if found.node == at => Ok(target),
        _ => Err("that control cannot be told from another".to_owned()),
    }
}

/// The dialog or banner that the control at `at` is in, if any.
pub(super) fn notice(tree: &Tree, at: usize, inputs: &Inputs) -> Result<Option<Banner>, String> {
    let Some(cover) = cover(tree, at) else { return Ok(None) };
    let text = tree.text(cover);
    match without_data(&text, inputs) == text {
        _ if tree.is_field(at) => Ok(None),
        true => Ok(Some(overlay::describe(tree, cover, at))),
        false if overlay::question(tree, at).is_some_and(|asks| asks != "*") => {
            Err("that dialog speaks of this record, so only a person may say how to answer it".to_owned())
        }
        false => Ok(None),
    }
}

fn cover(tree: &Tree, at: usize) -> Option<usize> {
    let around = tree.lineage(at).take_while(|&up| tree.subtree(up).len() <= overlay::MOST_NODES);
    around
        .filter(|&up| tree.node(up).modal || tree.node(up).floats || tree.node(up).role.ends_with("dialog"))
        .last()
}

/// Whether the save's request shows where the step's value went.
pub(super) fn is_carried(step: &Step, program: &Workflow) -> bool {
    let mut carries = program.traffic.save.iter().flat_map(|save| &save.carries);
    step.param.is_some()
        && carries.any(|one| matches!(&one.holds, Held::Value(value) if value.param == step.param))
}

/// Learns what the step's row says, so that it is compared later, and kept out of descriptions.
pub(super) fn note_row(tree: &Tree, step: &Step, inputs: &mut Inputs) {
    let Some((own, wanted)) = own_row(tree, step, inputs).zip(step.target.row.as_ref()) else { return };
    for fact in &wanted.facts {
        inputs.facts.insert(fact.name.clone(), row::cell_text(tree, own, &fact.cell).unwrap_or_default());
    }
}

/// The innermost element that shows the step's keys, unless another record's does too.
fn own_row(tree: &Tree, step: &Step, inputs: &Inputs) -> Option<usize> {
    let rows = row::matching(tree, &step.target, inputs);
    rows.last().copied().filter(|last| rows.iter().all(|&row| tree.subtree(row).contains(last)))
}

fn general(mut target: Target, in_row: bool, inputs: &Inputs) -> Target {
    for text in [&mut target.name, &mut target.value, &mut target.section] {
        *text = without_data(text, inputs);
    }
    for signal in [&mut target.id, &mut target.test_id, &mut target.field] {
        if in_row {
            *signal = row::without_record(signal, inputs);
        } else if has_digit(signal) {
            signal.clear();
        }
    }
    target
}
