//! A stopped run may be finished by hand. So each run notes the store at its outset, and one that comes
//! back to a request looks for a person's entry before it makes its own.

use super::Runner;
use crate::judge::Check;
use crate::save::{Outset, Sought, Store, save_id};
use oaf_model::report::{Cause, Stop, StopKind};
use oaf_model::screen::Choice;
use oaf_model::workflow::{Step, Workflow};

impl<'a> Runner<'a> {
    /// For this save and each later one, since a person may make them all.
    pub(super) fn note_outset(&mut self) {
        if self.came_back || self.world.source.is_none() {
            return;
        }
        let checks = self.known_check().into_iter().chain(self.later_checks());
        for (number, check) in (1..).zip(checks) {
            // Where the audit reads the whole store anyway, one more scan costs little.
            self.fill_outset(
                &save_id(self.attempt.request_id(), number),
                &check,
                check.reads_everything(),
                true,
            );
        }
    }

    /// The wider read is left until a run has stopped, so that a healthy one stays keyed.
    pub(super) fn widen_outset(&mut self, stop: &Stop) {
        let is_pressed = matches!(stop.kind, StopKind::Canceled | StopKind::Platform)
            && stop.cause != Some(Cause::AppUnreachable);
        let may_hide_an_entry = self.came_back && !self.found_no_entry;
        let Some(check) = self.known_check().filter(|_| !may_hide_an_entry) else { return };
        // Neither our own draft nor the change that this stop reports is somebody's entry.
        let afresh = self.fence.let_a_draft_out()
            || (stop.kind == StopKind::RecordChanged && stop.cause.is_none() && !check.only_adds());
        if afresh || !is_pressed {
            let save = self.attempt.request_id().to_owned();
            self.fill_outset(&save, &check, true, afresh);
        }
    }

    fn fill_outset(&mut self, save: &str, check: &Check, widely: bool, afresh: bool) {
        let Some(source) = self.world.source.as_deref_mut().filter(|_| !check.effects.is_empty()) else {
            return;
        };
        let mut store = Store { source, inputs: &self.inputs, clock: self.world.clock, pace: self.job.pace };
        let kept = if afresh { Ok(None) } else { Outset::load(self.world.ledger, save, &store) };
        if let Ok(kept) = kept {
            kept.unwrap_or_default().fill(self.world.ledger, save, check, &mut store, widely);
        }
    }

    /// Before a part's first step. A check that needs something from the screen waits for the save step.
    pub(super) fn look_early(&mut self) -> Result<(), Stop> {
        self.check_not_undone()?;
        let reads_the_screen = self.world.source.as_ref().is_some_and(|source| source.tier() > 2);
        if !self.came_back || !self.attempt.is_fresh() || reads_the_screen {
            return Ok(());
        }
        (self.inputs.page, self.found_no_entry) = (None, false);
        self.look_up_keys()?;
        if self.job.workflow.save_step().is_none_or(|save| Check::is_known(save, &self.inputs)) {
            return self.look_for_entry(false);
        }
        // An option is usually stored as it was asked for. A number might be another option's value.
        let seen = self.inputs.choices.clone();
        for (name, text) in self.inputs.params.iter().filter(|(_, text)| text.contains(char::is_alphabetic)) {
            self.inputs
                .choices
                .entry(name.clone())
                .or_insert_with(|| Choice { value: text.clone(), label: text.clone() });
        }
        let looked = self.look_up_keys().and_then(|_| self.look_for_entry(true));
        self.inputs.choices = seen;
        looked
    }

    /// Afterwards the attempt is no longer fresh if a person has made the entry.
    fn look_for_entry(&mut self, is_a_guess: bool) -> Result<(), Stop> {
        let Some(save) =
            self.job.workflow.save_step().filter(|save| self.came_back && !save.effects.is_empty())
        else {
            return Ok(());
        };
        if !Check::is_known(save, &self.inputs) {
            return Ok(());
        }
        let (check, later) = (Check::as_far_as_known(save, &self.inputs), self.later_checks());
        let Some(source) = self.world.source.as_deref_mut() else { return Ok(()) };
        let mut store = Store { source, inputs: &self.inputs, clock: self.world.clock, pace: self.job.pace };
        let sought = Sought { step_id: &save.id, check: &check, later, is_a_guess };
        let looked = self.attempt.look_for_entry(self.world.ledger, sought, &mut store);
        self.found_no_entry = looked.is_ok() && !is_a_guess;
        looked
    }

    /// The same at the save step, where every value is known.
    pub(super) fn is_made_by_hand(&mut self, save: &Step) -> Result<bool, Stop> {
        if self.came_back {
            self.resolve_check(save)?;
            self.look_for_entry(false)?;
        }
        Ok(!self.attempt.is_fresh())
    }

    fn known_check(&self) -> Option<Check> {
        self.job.workflow.save_step().map(|save| Check::as_far_as_known(save, &self.inputs))
    }

    fn later_checks(&mut self) -> Vec<Check> {
        let later: &'a [Workflow] = self.job.parts.get(self.done.len() + 1..).unwrap_or_default();
        if later.is_empty() {
            return Vec::new();
        }
        let (current, inputs) = (self.job.workflow, self.inputs.clone());
        self.inputs.page = None;
        let check_of = |part| {
            self.job.workflow = part;
            // A key that cannot be found is one more unknown value.
            let _ = self.look_up_keys();
            self.known_check().unwrap_or_default()
        };
        let checks = later.iter().map(check_of).collect();
        (self.job.workflow, self.inputs) = (current, inputs);
        checks
    }
}
