//! Lays the demonstrations side by side, step against step.

use super::demo::{Demo, Move, labels};
use super::{Result, doubt, gather};
use crate::screen::{identity, row};
use crate::text::{fits, quoted};
use oaf_model::workflow::{Dialog, Step, When};

/// One step of the program, and what each demonstration did for it. At least one did something.
pub(super) struct Slot<'d> {
    first: &'d Move,
    pub each: Vec<Option<&'d Move>>,
}

impl<'d> Slot<'d> {
    pub fn first(&self) -> &'d Move {
        self.first
    }

    /// Each with the index of its demonstration.
    pub fn moves(&self) -> impl Iterator<Item = (usize, &'d Move)> + '_ {
        self.each.iter().enumerate().filter_map(|(demo, one)| Some((demo, (*one)?)))
    }

    pub fn takers(&self) -> Vec<bool> {
        self.each.iter().map(Option::is_some).collect()
    }
}

pub(super) fn side_by_side<'d>(demos: &'d [Demo]) -> Vec<Slot<'d>> {
    let mut slots: Vec<Slot> = Vec::new();
    for (index, demo) in demos.iter().enumerate() {
        let steps: Vec<_> = slots.iter().map(|slot| &slot.first().step).collect();
        let places = places(&steps, demo, &|step, one| step.saves() == one.step.saves());
        let mut added = Vec::new();
        for (at, one) in demo.moves.iter().enumerate() {
            if let Some(place) = places[at] {
                slots[place].each[index] = Some(one);
                continue;
            }
            let start = places[..at].iter().flatten().max().map_or(0, |place| place + 1);
            let end = places[at..].iter().flatten().min().map_or(slots.len(), |place| start.max(*place));
            // A dialog that comes after another's optional step is still answered, as one that came late.
            let opening = places[..at].iter().rposition(Option::is_some).map_or(0, |before| before + 1);
            let place = if demo.moves[opening].step.target.question.is_empty() { end } else { start };
            let each = (0..demos.len()).map(|other| (other == index).then_some(one)).collect();
            added.push((place, Slot { first: one, each }));
        }
        added.sort_by_key(|(place, _)| *place);
        added.into_iter().rev().for_each(|(place, slot)| slots.insert(place, slot));
    }
    slots
}

/// For each move, the step that is the same. The order holds, except among the fields of one form.
pub(super) fn places(
    steps: &[&Step],
    demo: &Demo,
    may_pair: &dyn Fn(&Step, &Move) -> bool,
) -> Vec<Option<usize>> {
    let moves = &demo.moves;
    let row = |step: &&Step| {
        Vec::from_iter(moves.iter().map(|one| may_pair(step, one) && demo.is_the_same(step, one)))
    };
    let same: Vec<_> = steps.iter().map(row).collect();
    // The longest common subsequence, in which a press outweighs any number of fields.
    let worth = |step: usize| if steps[step].enters_a_value() { 1 } else { moves.len() + 1 };
    let mut best = vec![vec![0; moves.len() + 1]; steps.len() + 1];
    for step in (0..steps.len()).rev() {
        for at in (0..moves.len()).rev() {
            let paired = if same[step][at] { best[step + 1][at + 1] + worth(step) } else { 0 };
            best[step][at] = paired.max(best[step + 1][at]).max(best[step][at + 1]);
        }
    }
    let (mut places, mut step, mut at) = (vec![None; moves.len()], 0, 0);
    while step < steps.len() && at < moves.len() {
        if same[step][at] && best[step][at] == best[step + 1][at + 1] + worth(step) {
            places[at] = Some(step);
            (step, at) = (step + 1, at + 1);
        } else if best[step][at] == best[step + 1][at] {
            step += 1;
        } else {
            at += 1;
        }
    }
    let turns_a_page = |step: &usize| !steps[*step].enters_a_value() && steps[*step].widget.is_none();
    for at in 0..moves.len() {
        let from = places[..at].iter().flatten().copied().filter(turns_a_page).max().unwrap_or_default();
        let to = places[at..].iter().flatten().copied().find(turns_a_page).unwrap_or(steps.len());
        let is_free = |step: &usize| same[*step][at] && !turns_a_page(step) && !places.contains(&Some(*step));
        places[at] = places[at].or_else(|| (from..to).find(is_free));
    }
    places
}

/// The step numbered `at`, with all that any demonstration knew about it.
pub(super) fn joined(demos: &[Demo], slot: &Slot, at: usize) -> Result<Step> {
    let mut step = Step { id: format!("step_{at:03}"), ..slot.first().step.clone() };
    if step.saves() && slot.each.iter().any(Option::is_none) {
        let reason = format!(
            "only {} saved with the step to {}",
            labels(demos, |it| slot.each[it].is_some()),
            step.intent
        );
        return Err(doubt("different_saves", reason, super::confirm::SAME_SAVE));
    }
    for (demo, Move { step: own, .. }) in slot.moves() {
        if own.param != step.param || (step.param.is_none() && own.text != step.text) {
            let reason =
                format!("{} does {:?} where another does {:?}", demos[demo].label, own.intent, step.intent);
            return Err(doubt("different_values", reason, "Record each with the same --param names."));
        }
        if own.shows.len() > step.shows.len() {
            step.shows.clone_from(&own.shows);
        }
        if let Some((row, theirs)) = step.target.row.as_mut().zip(own.target.row.as_ref()) {
            let known = row.facts.clone();
            row.facts
                .extend(theirs.facts.iter().filter(|it| known.iter().all(|k| k.name != it.name)).cloned());
            row.pager = row.pager.take().or(theirs.pager.clone());
        }
        gather(&mut step.adds, &own.adds);
        if let Some(dialog) = &own.dialog {
            add_dialog(&mut step, dialog)?;
        }
    }
    Ok(step)
}

/// Whether the step did not know this dialog of the browser's.
pub(super) fn add_dialog(step: &mut Step, new: &Dialog) -> Result<bool> {
    let Some(first) = &mut step.dialog else {
        step.dialog = Some(new.clone());
        return Ok(true);
    };
    let is_it = |known: &&Dialog| fits(&known.message, &new.message) || fits(&new.message, &known.message);
    let types = |it: &Dialog| (it.param.clone(), it.text.clone().filter(|_| it.param.is_none()));
    match std::iter::once(&*first).chain(&first.others).find(is_it) {
        Some(known) if known.response == new.response && types(known) == types(new) => return Ok(false),
        None if first.text.is_none() && new.text.is_none() => {}
        _ => {
            let reason = format!("the dialog {} was answered in two ways", quoted(&new.message));
            return Err(doubt("different_answers", reason, "Record it again, with one answer."));
        }
    }
    first.others.push(new.clone());
    Ok(true)
}

/// On each demonstration's own screens, the joined steps must confirm the record wherever its own steps did.
pub(super) fn prove(demos: &[Demo], slots: &[Slot], steps: &[Step]) -> Result<()> {
    for (index, demo) in demos.iter().enumerate() {
        let mut inputs = demo.inputs.clone();
        for (step, one) in steps.iter().zip(slots).filter_map(|(step, slot)| Some((step, slot.each[index]?)))
        {
            let tree = demo.tree(one);
            let confirms = |step: &Step| identity::confirm(tree, &step.shows, &inputs);
            let is_repeated = matches!(step.when, Some(When::EachLine { .. }));
            if let Some(stop) = confirms(step).err().filter(|_| !is_repeated && confirms(&one.step).is_ok()) {
                let reason = format!("in {}, at the step to {}, {}", demo.label, step.intent, stop.reason);
                return Err(doubt("different_screens", reason, "Record each by the same way to the record."));
            }
            let Some(wanted) = &step.target.row else { continue };
            for fact in &wanted.facts {
                let said =
                    row::around(tree, one.node, wanted).and_then(|at| row::cell_text(tree, at, &fact.cell));
                inputs.facts.insert(fact.name.clone(), said.unwrap_or_default());
            }
        }
    }
    Ok(())
}
