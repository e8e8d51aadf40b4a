//! A confirmation that only some records get. The press before it may save at once, so that press takes the permit.

use super::align::Slot;
use super::demo::{Demo, Move, is_an_answer};
use super::{Result, doubt};
use crate::text::fits;
use oaf_model::check::Risk;
use oaf_model::workflow::{Action, Step, When};

pub(super) const SAME_SAVE: &str =
    "Record each with the same way to save. Two ways that do different things are two programs.";

/// Where the demonstrations save with different controls, makes the last press that they share the save.
pub(super) fn set_apart(demos: &mut [Demo]) -> Result<()> {
    for nth in 0..demos[0].saves().count() {
        let saves: Vec<_> = demos.iter().filter_map(|demo| demo.saves().nth(nth)).collect();
        let shared = |first: usize| {
            let step = &demos[0].moves[first].step;
            let own = |(demo, save): (&Demo, &usize)| press_before(demo, *save, step);
            demos.iter().zip(&saves).map(own).collect::<Option<Vec<_>>>()
        };
        let Some(presses) = presses(&demos[0], saves[0]).find_map(shared) else {
            let each = demos
                .iter()
                .zip(&saves)
                .map(|(it, at)| format!("{}: {}", it.label, it.moves[*at].step.intent));
            let reason = format!("they save in different ways ({})", Vec::from_iter(each).join("; "));
            return Err(doubt("different_saves", reason, SAME_SAVE));
        };
        for ((demo, press), save) in demos.iter_mut().zip(presses).zip(saves) {
            fold(demo, press, save)?;
        }
    }
    Ok(())
}

/// The save, and back from it each press that only answers lie behind.
fn presses<'d>(demo: &'d Demo, save: usize) -> impl Iterator<Item = usize> + 'd {
    let moves = &demo.moves;
    let leads_to_it =
        move |at: &usize| *at == save || (!moves[*at].step.saves() && is_an_answer(&moves[at + 1].step));
    (0..=save).rev().take_while(leads_to_it).filter(move |&at| at == save || !moves[at].step.enters_a_value())
}

pub(super) fn press_before(demo: &Demo, save: usize, step: &Step) -> Option<usize> {
    presses(demo, save).find(|&at| demo.is_the_same(step, &demo.moves[at]))
}

/// Hands the checks of the move `save` to the move `press`, whose `then` become the moves between.
pub(super) fn fold(demo: &mut Demo, press: usize, save: usize) -> Result<()> {
    if press == save {
        return Ok(());
    }
    let saved = demo.moves[save].step.clone();
    let is_fenced = saved.traffic.as_ref().is_some_and(|traffic| traffic.save.is_some());
    let answer = |one: &Move| {
        let Step { intent, action, text, target, shows, dialog, timeout_s, when, .. } = demo.as_head(one)?;
        let form = saved.form.clone();
        Some(Step { intent, action, text, target, shows, dialog, timeout_s, when, form, ..Step::default() })
    };
    let answers: Option<Vec<_>> = demo.moves[press + 1..=save].iter().map(answer).collect();
    // A second button of the form itself is another way to save, and no answer to the first.
    let is_new = |one: &Move| {
        !one.step.target.question.is_empty() || demo.finds(&one.step, &demo.moves[press]).is_none()
    };
    let is_a_question = demo.moves[press + 1..=save].iter().all(is_new) && saved.action == Action::Click;
    let Some(then) = answers.filter(|_| is_fenced && is_a_question && demo.program.window.is_none()) else {
        let reason = format!(
            "in {} the save needed one more step ({}), which cannot be told from the other way before it is too late",
            demo.label, saved.intent
        );
        return Err(doubt("different_saves", reason, SAME_SAVE));
    };
    demo.moves.drain(press + 1..=save);
    let Step { effects, audit, traffic, adds, form, .. } = saved;
    let step = &mut demo.moves[press].step;
    *step = Step { risk: Risk::Irreversible, effects, audit, traffic, adds, form, then, ..step.clone() };
    Ok(())
}

pub(super) fn join(demos: &[Demo], slot: &Slot, save: &mut Step) -> Result<()> {
    if demos[0].program.window.is_none() {
        save.then.clear();
        return slot.moves().try_for_each(|(_, one)| add(save, &one.step.then).map(drop));
    }
    let intents = |step: &Step| Vec::from_iter(step.then.iter().map(|then| then.intent.clone()));
    match slot.moves().find(|(_, one)| intents(&one.step) != intents(save)) {
        Some((demo, _)) => Err(doubt(
            "different_saves",
            format!("{} ends its save in another way", demos[demo].label),
            SAME_SAVE,
        )),
        None => Ok(()),
    }
}

/// Adds the answers to each dialog that `save` does not know yet, and returns the first of each.
pub(super) fn add(save: &mut Step, answers: &[Step]) -> Result<Vec<Step>> {
    let says = |step: &Step| match &step.when {
        Some(When::Shown { says }) => Some(says.clone()),
        _ => None,
    };
    let mut added = Vec::new();
    for dialog in answers.chunk_by(|one, next| says(one) == says(next)) {
        let text = says(&dialog[0]).unwrap_or_default();
        let is_it = |known: &&Step| says(known).is_some_and(|known| fits(&known, &text));
        if let Some(known) = save.then.iter().find(is_it) {
            let own = save.then.iter().filter(|step| step.is_in_branch(&known.id));
            if !own.map(|step| &step.intent).eq(dialog.iter().map(|step| &step.intent)) {
                let reason = format!("the dialog {text:?} was answered in two ways");
                return Err(doubt("different_answers", reason, "Record it again, with one answer."));
            }
            continue;
        }
        let head = format!("{}_then_{}", save.id, save.then.len() + 1);
        for (at, step) in dialog.iter().enumerate() {
            let id = format!("{}_then_{}", save.id, save.then.len() + 1);
            let when = if at == 0 { step.when.clone() } else { Some(When::After(head.clone())) };
            save.then.push(Step { id, when, ..step.clone() });
        }
        added.extend(save.then.iter().find(|step| step.id == head).cloned());
    }
    Ok(added)
}
