//! Why only some demonstrations took a step: the screen showed it, a value was given, or a choice called for it.

use super::align::Slot;
use super::demo::{Demo, Move, is_asked, labels};
use super::params::{among, is_a_choice};
use super::{Result, all, doubt};
use crate::graph::is_shown;
use oaf_model::workflow::{Step, When};
use std::collections::BTreeSet;
use std::ops::Range;

struct Evidence<'e> {
    demos: &'e [Demo<'e>],
    slots: &'e [Slot<'e>],
}

/// Gives each such step its condition.
pub(super) fn explain<'e>(demos: &'e [Demo<'e>], slots: &'e [Slot<'e>], steps: &mut [Step]) -> Result<()> {
    let (evidence, mut found, mut at) = (Evidence { demos, slots }, Vec::new(), 0);
    while at < slots.len() {
        if slots[at].each.iter().all(Option::is_some) {
            at += 1;
            continue;
        }
        let run = evidence.run(at);
        at = run.end;
        found.push(evidence.explain(run, steps));
    }
    all(found.into_iter()).map(drop)
}

impl<'e> Evidence<'e> {
    /// The step, and those behind it that it brings onto the screen or that share its dialog.
    fn run(&self, first: usize) -> Range<usize> {
        let head = &self.slots[first].first().step;
        let belongs = |at: &usize| {
            let step = &self.slots[*at].first().step;
            let is_another_dialog = is_asked(step) && step.target.question != head.target.question;
            self.slots[*at].takers() == self.slots[first].takers()
                && !self.was_offered(*at)
                && !is_another_dialog
        };
        first..first + 1 + (first + 1..self.slots.len()).take_while(belongs).count()
    }

    /// What a demonstration did from a slot on, up to its next save.
    fn onward(&self, demo: usize, from: usize) -> impl Iterator<Item = &'e Move> + use<'e> {
        let slots = &self.slots[from..];
        let end =
            slots.iter().position(|slot| slot.first().step.saves()).map_or(slots.len(), |save| save + 1);
        slots[..end].iter().filter_map(move |slot| slot.each[demo])
    }

    fn skippers(&self, at: usize) -> Vec<usize> {
        (0..self.demos.len()).filter(|&demo| self.slots[at].each[demo].is_none()).collect()
    }

    /// Whether someone who did not take the step could have, before their next press.
    fn was_offered(&self, at: usize) -> bool {
        let step = &self.slots[at].first().step;
        self.skippers(at).into_iter().any(|demo| {
            let entries = self.onward(demo, at).take_while(|one| one.step.enters_a_value()).count();
            // A dialog of theirs may have been in the way.
            let answers =
                self.onward(demo, at).take_while(|one| !one.step.target.question.is_empty()).count();
            let mut screens = self.onward(demo, at).take(entries.max(answers) + 1);
            step.target.question.is_empty() && screens.any(|one| self.demos[demo].finds(step, one).is_some())
        })
    }

    fn explain(&self, run: Range<usize>, steps: &mut [Step]) -> Result<()> {
        let (first, slot) = (run.start, &self.slots[run.start]);
        let takers = slot.takers();
        let params: Vec<_> = self.demos.iter().map(|demo| &demo.program.params).collect();
        let is_own =
            |name: &String| params.iter().map(|own| own.contains_key(name)).eq(takers.iter().copied());
        let own: Vec<_> =
            steps[run.clone()].iter().filter_map(|step| step.param.clone()).filter(is_own).collect();
        let choices: BTreeSet<_> = steps[..first]
            .iter()
            .filter(|step| is_a_choice(step))
            .filter_map(|step| step.param.clone())
            .collect();
        let in_a_dialog = !steps[first].target.question.is_empty();
        let is_offered = self.was_offered(first);
        let by_choice = among(&params, choices.iter(), &takers).filter(|_| own.is_empty() && !in_a_dialog);
        if let Some(when) = by_choice {
            steps[run].iter_mut().for_each(|step| step.when = Some(when.clone()));
            return Ok(());
        }
        if is_offered && !own.is_empty() {
            for step in &mut steps[run] {
                let alone = step.param.clone().filter(is_own).map(|name| vec![name]);
                step.when = Some(When::Given(alone.unwrap_or_else(|| own.clone())));
            }
            return Ok(());
        }
        let Some(head) = self.head(first).filter(|_| !is_offered) else {
            let reason = format!(
                "only {} had the step to {}, and neither the screen nor a parameter says why",
                labels(self.demos, |demo| takers[demo]),
                steps[first].intent
            );
            let next = "If it was a slip, record that one again. If a choice calls for it, record it again with the same choice.";
            return Err(doubt("unexplained_step", reason, next));
        };
        let id = steps[first].id.clone();
        let asked = std::mem::take(&mut steps[first].target.question);
        for step in &mut steps[run] {
            step.when = Some(When::After(id.clone()));
            if step.target.question == asked {
                step.target.question.clone_from(&head.target.question);
            }
        }
        (steps[first].when, steps[first].target.question) = (head.when, head.target.question);
        Ok(())
    }

    /// The step as the screen decides it, if that gives the right answer on every recorded screen that it would meet.
    fn head(&self, at: usize) -> Option<Step> {
        let slot = &self.slots[at];
        let shows = |demo: usize, head: &Step, one: &Move| {
            is_shown(self.demos[demo].tree(one), head, &self.demos[demo].inputs)
        };
        let is_right = |head: &Step| {
            // The same dialog may be answered at another step.
            let is_misled = |demo: usize| {
                let mut others = self.onward(demo, at).filter(|one| !self.demos[demo].is_the_same(head, one));
                others.any(|one| shows(demo, head, one))
            };
            slot.moves().all(|(demo, one)| shows(demo, head, one))
                && !self.skippers(at).into_iter().any(is_misled)
        };
        slot.moves().filter_map(|(demo, one)| self.demos[demo].as_head(one)).find(is_right)
    }
}
