//! A program with several saves runs as parts, each with one save, a permit and ledger entries of its own.
//! A part begins only when the one before it is confirmed, and a confirmed one is never done again.

use super::step::{IDLE_FOR_TARGET, aim};
use super::{Runner, surface_stop};
use crate::fence::Fence;
use crate::inputs::NEW_KEY;
use crate::ports::Surface;
use crate::request::{address, page_address};
use crate::save::{ledger_stop, undone_save};
use crate::screen::Tree;
use crate::text::fits;
use crate::value::display;
use oaf_model::check::ValueExpr;
use oaf_model::ledger::Reached;
use oaf_model::report::{Cause, ChangeEntry, Outcome, Report, Stop, StopKind};
use oaf_model::traffic::Held;
use oaf_model::workflow::{Step, Workflow, Written};
use std::sync::Arc;
use std::time::Duration;

const UNDONE: &str = "an earlier save of this request has been undone";

/// Each up to and including a save; none if the program has just one. The last keeps what follows its save.
pub fn parts(whole: &Workflow) -> Vec<Workflow> {
    let saves = whole.steps.iter().filter(|step| step.saves()).count();
    if saves < 2 {
        return Vec::new();
    }
    let mut runs: Vec<Vec<Step>> = whole.steps.split_inclusive(Step::saves).map(<[Step]>::to_vec).collect();
    let trailing: Vec<_> = runs.split_off(saves).into_iter().flatten().collect();
    runs.last_mut().into_iter().for_each(|last| last.extend(trailing.iter().cloned()));
    let part = |steps: Vec<Step>| {
        let own = steps.iter().find_map(|step| step.traffic.clone());
        Workflow { traffic: own.map_or_else(|| whole.traffic.clone(), |own| *own), steps, ..whole.clone() }
    };
    runs.into_iter().map(part).collect()
}

/// A part whose save is confirmed.
pub(super) struct Done {
    report: Report,
    was_skipped: bool,
    reached: Option<Reached>,
}

impl Runner<'_> {
    /// How many of the whole program's steps come before this part's.
    pub(super) fn steps_before(&self) -> usize {
        self.job.parts.iter().take(self.done.len()).map(|part| part.steps.len()).sum()
    }

    /// Makes the next part the current one, if there is one and this one is confirmed.
    pub(super) fn advance(&mut self) -> bool {
        let standing = self.attempt.standing();
        let Some(next) = self.job.parts.get(self.done.len() + 1).filter(|_| standing.is_complete()) else {
            return false;
        };
        let written = crate::undo::written(&standing);
        let (mut report, was_skipped) = (self.report(false), standing.is_skipped());
        let unsent = self.job.workflow.save_step().filter(|_| was_skipped);
        report
            .change_ledger
            .extend(unsent.map(|save| not_reached(save, self.job.workflow.steps.len(), false)));
        let done = Done { report, was_skipped, reached: standing.reached.cloned() };
        let first = self.first.as_ref().unwrap_or(&self.attempt);
        let attempt = match first.open_later(self.world.ledger, self.done.len() + 2) {
            Ok(attempt) => attempt,
            Err(refusal) => {
                self.blocked = Some(refusal.to_string());
                return false;
            }
        };
        let earlier = std::mem::replace(&mut self.attempt, attempt);
        match self.first {
            Some(_) => earlier.close(self.world.ledger),
            // It is held to the end, so that rivals wait for the whole program.
            None => self.first = Some(earlier),
        }
        self.done.push(done);
        written.iter().for_each(|written| self.note_new_rows(written));
        self.job.workflow = next;
        self.job.traffic.save.clone_from(&next.traffic.save);
        if self.world.source.is_none() {
            // A rehearsal does not read the store, so it cannot learn a new row's key.
            let is_new = |expr: &ValueExpr| expr.param.as_ref().is_some_and(|name| name.starts_with(NEW_KEY));
            if let Some(shape) = &mut self.job.traffic.save {
                shape.carries.retain(|carried| !matches!(&carried.holds, Held::Value(expr) if is_new(expr)));
            }
        }
        self.job.traffic.harmless.splice(..0, next.traffic.harmless.iter().cloned());
        self.fence = Arc::new(Fence::new(&address(self.job.url).origin, self.job.traffic.clone()));
        (self.results, self.opened, self.records) = Default::default();
        (self.approved, self.signed_in_at) = (None, 0);
        true
    }

    /// The later saves rest on the earlier ones.
    pub(super) fn check_not_undone(&mut self) -> Result<(), Stop> {
        let Some(first) = self.first.as_ref().filter(|_| self.attempt.is_fresh()) else { return Ok(()) };
        let undone =
            undone_save(self.world.ledger, first.request_id(), self.done.len()).map_err(ledger_stop)?;
        undone.map_or(Ok(()), |_| Err(Stop::new(StopKind::Canceled, UNDONE)))
    }

    /// Learns the keys of the rows that the current part added. A later step that lacks one stops.
    fn note_new_rows(&mut self, written: &Written) {
        let wanted = self.job.workflow.save_step().map_or(&[][..], |save| &save.adds);
        let Some(source) = self.world.source.as_deref_mut().filter(|_| !wanted.is_empty()) else { return };
        let rows = crate::undo::rows_now(written, source, &self.inputs.params).unwrap_or_default();
        for new in wanted {
            let mut own = rows.iter().filter(|row| row.was_added && row.table == new.table);
            if let Some(key) =
                own.next().filter(|_| own.next().is_none()).and_then(|row| row.cells.get(&new.key))
            {
                self.inputs.facts.insert(new.name.clone(), display(key));
            }
        }
    }

    /// Does the part that [`Self::advance`] has just made the current one.
    pub(super) fn next_steps(&mut self, surface: &mut dyn Surface) -> Result<(), Stop> {
        if !self.attempt.is_fresh() {
            return Ok(());
        }
        surface.next_fence(Arc::clone(&self.fence)).map_err(surface_stop)?;
        self.read_opened()?;
        self.signed_in_steps(surface, false)
    }

    /// Notes where a save has led, since another process could not get there without saving.
    pub(super) fn note_place(&mut self, surface: &mut dyn Surface) {
        let goes_on = self.done.len() + 1 < self.job.parts.len();
        let Some(screen) = (goes_on && self.attempt.is_fresh()).then(|| surface.observe().ok()).flatten()
        else {
            return;
        };
        // Loading the save's own address might save again.
        let path = format!("/{}", page_address(&screen.url).path.join("/"));
        let is_the_save = self.job.traffic.save.as_ref().is_some_and(|save| fits(&save.path, &path));
        if !is_the_save && self.inputs.conceal(&screen.url) == screen.url {
            self.attempt
                .reached(self.world.ledger, Reached { url: screen.url, facts: self.inputs.facts.clone() });
        }
    }

    /// From the app's first page, gets to where this part begins without entering anything.
    pub(super) fn retrace(&mut self, surface: &mut dyn Surface, skipped: usize) -> Result<(), Stop> {
        let (Some(last), Some(goal)) = (self.done.last(), self.job.workflow.steps.first()) else {
            return Ok(());
        };
        if let Some(Reached { url, facts }) = last.reached.clone() {
            self.inputs.facts.extend(facts);
            surface.open(&url, Arc::clone(&self.fence)).map_err(surface_stop)?;
            if self.can_do(surface, goal, IDLE_FOR_TARGET) {
                return Ok(());
            }
            surface.open(self.job.url, Arc::clone(&self.fence)).map_err(surface_stop)?;
        }
        let earlier = || self.job.parts.iter().take(self.done.len()).flat_map(|part| &part.steps);
        let is_entered = |step: &Step| step.saves() || earlier().any(|save| save.form.contains(&step.id));
        let way: Vec<_> = earlier().skip(skipped).filter(|step| !is_entered(step)).collect();
        // The rows that were chosen say which record it is, so those steps are never left out.
        let needed = way.iter().rposition(|step| step.target.row.is_some()).map_or(0, |at| at + 1);
        for (at, step) in way.into_iter().enumerate() {
            if at >= needed && self.can_do(surface, goal, Duration::ZERO) {
                break;
            }
            self.step(surface, step, &mut Default::default())?;
        }
        Ok(())
    }

    fn can_do(&mut self, surface: &mut dyn Surface, step: &Step, idle: Duration) -> bool {
        self.until(surface, step, idle, |inputs, screen, _| aim(&Tree::new(screen), step, inputs)).is_ok()
    }

    /// The report of the whole program, from that of the part at which it ended.
    pub(super) fn whole_report(&self, mut report: Report) -> Report {
        if self.job.parts.is_empty() {
            return report;
        }
        let (of, number) = (self.job.parts.len(), self.done.len() + 1);
        let mut position = self.steps_before();
        report.change_ledger.iter_mut().for_each(|entry| entry.position += position);
        for (index, part) in self.job.parts.iter().enumerate().skip(self.done.len()) {
            position += part.steps.len();
            if index >= number {
                report.steps_not_reached.extend(part.steps.iter().map(|step| step.intent.clone()));
            }
            if index >= number || report.change_ledger.is_empty() {
                report
                    .change_ledger
                    .extend(part.save_step().map(|save| not_reached(save, position, self.blocked.is_some())));
            }
        }
        let mut before = self.steps_before();
        for (done, part) in self.done.iter().zip(self.job.parts).rev() {
            before -= part.steps.len();
            prepend(&mut report, &done.report, before);
        }
        let skipped = self.done.iter().filter(|done| done.was_skipped).count();
        let ended = match &self.blocked {
            Some(why) => Some((number, format!("save {} did not begin: {why}", number + 1))),
            None if report.execution_completed => None,
            None => {
                let why = report.stop.as_ref().map(|stop| format!("was not made: {}", stop.reason));
                let why = why.unwrap_or_else(|| format!("is in doubt. {}", report.summary));
                Some((number - 1, format!("save {number} {why}")))
            }
        };
        match ended {
            Some((passed, why)) if passed > skipped => {
                partly_done(&mut report, &format!("{} of {of} saves", passed - skipped), &why)
            }
            Some(_) => {}
            None if report.idempotent_replay || skipped > 0 => {}
            None => report.summary = format!("All {of} saves were made. {}", report.summary),
        }
        report
    }

    /// Notes the store of a child whose turn is still to come, since a person may make its entry too.
    pub fn look_ahead(mut self) {
        // A key that cannot be found is one more unknown value.
        let _ = self.look_up_keys();
        self.note_outset();
    }
}

/// It is `unknown` if the ledger could not be asked: an earlier run may have got further.
pub(crate) fn not_reached(save: &Step, position: usize, unknown: bool) -> ChangeEntry {
    let (state, status) =
        if unknown { ("delivery_uncertain", "unknown") } else { ("not_actuated", "refuted") };
    ChangeEntry {
        position,
        step_id: save.id.clone(),
        intent: save.intent.clone(),
        attempt_state: state.to_owned(),
        status: status.to_owned(),
        may_need_undo: unknown,
    }
}

pub(crate) fn prepend(report: &mut Report, earlier: &Report, steps_before: usize) {
    let moved =
        |entry: &ChangeEntry| ChangeEntry { position: entry.position + steps_before, ..entry.clone() };
    report.results.splice(..0, earlier.results.iter().cloned());
    report.effect_journal.splice(..0, earlier.effect_journal.iter().cloned());
    report.change_ledger.splice(..0, earlier.change_ledger.iter().map(moved));
    report.idempotency_key.clone_from(&earlier.idempotency_key);
    report.idempotent_replay &= earlier.idempotent_replay;
    report.heal_count += earlier.heal_count;
    report.identity_applicable_steps += earlier.identity_applicable_steps;
    report.identity_armed_steps += earlier.identity_armed_steps;
    for (rung, count) in &earlier.rung_counts {
        *report.rung_counts.entry(rung.clone()).or_default() += count;
    }
    if let (Some(all), Some(earlier)) = (&mut report.readback, &earlier.readback) {
        all.saves.splice(..0, earlier.saves.iter().cloned());
    }
    if let (Some(all), Some(earlier)) = (&mut report.fence, &earlier.fence) {
        all.held_back.splice(..0, earlier.held_back.iter().cloned());
    }
    if let (Some(all), Some(earlier)) = (&mut report.outcome_envelope, &earlier.outcome_envelope) {
        let pairs = [
            (&mut all.required_contracts, &earlier.required_contracts),
            (&mut all.passed_contracts, &earlier.passed_contracts),
        ];
        for (sum, part) in pairs {
            sum.authorization += part.authorization;
            sum.identity += part.identity;
            sum.postcondition += part.postcondition;
            sum.effect += part.effect;
        }
    }
    // The whole is no surer than its parts.
    if report.transaction_outcome == Outcome::Verified && earlier.transaction_outcome != Outcome::Verified {
        set_outcome(report, earlier.transaction_outcome, &earlier.execution_outcome);
        report.summary.clone_from(&earlier.summary);
    }
}

/// Something was written, so whatever stopped the rest, the outcome cannot be one that says "nothing".
pub(crate) fn partly_done(report: &mut Report, share: &str, why: &str) {
    let next = match &report.stop {
        Some(stop) if stop.reason == UNDONE => "If the entry is still wanted, give it a new request id.",
        Some(stop) if stop.kind == StopKind::AlreadyThere => "Go on without that save: `attend RUN skip`.",
        _ => {
            "Resume this run, or run again with the same request id. That makes only the saves that are left."
        }
    };
    let is_disputed = report.stop.as_ref().is_some_and(|stop| stop.cause == Some(Cause::EnteredMeanwhile));
    if report.transaction_outcome != Outcome::ReconciliationRequired && !is_disputed {
        next.clone_into(&mut report.next_step);
    }
    set_outcome(report, Outcome::ReconciliationRequired, "HALTED");
    (report.execution_completed, report.transaction_platform_fault) = (false, false);
    report.outcome_envelope.iter_mut().for_each(|envelope| envelope.execution_completed = false);
    report.summary = format!("{share} made, and {}.", why.trim_end_matches('.'));
    report.halt.get_or_insert_default().reason.clone_from(&report.summary);
}

fn set_outcome(report: &mut Report, outcome: Outcome, execution_outcome: &str) {
    (report.transaction_outcome, report.execution_outcome) = (outcome, execution_outcome.to_owned());
    (report.success, report.production_eligible) = (false, false);
    if let Some(envelope) = &mut report.outcome_envelope {
        (envelope.outcome, envelope.production_eligible) = (execution_outcome.to_owned(), false);
    }
}
