//! Part 3 of the life of a save: asking for a yes that is bound to what the screen shows.

use super::saving::Look;
use super::step::value;
use super::{Runner, store};
use crate::approval::{Doubts, needs_a_yes, replaced_by};
use crate::judge::Check;
use crate::ports::{Proposal, Reading, RecordSource, Surface};
use crate::save::source_stop;
use oaf_model::canon;
use oaf_model::config::ApprovalMode;
use oaf_model::report::{Report, Stop, StopKind};
use oaf_model::workflow::Step;
use std::time::Duration;

const ASK_AGAIN: Duration = Duration::from_millis(100);

impl Runner<'_> {
    pub(super) fn ask(&mut self, surface: &mut dyn Surface, step: &Step, look: &Look) -> Result<(), Stop> {
        // Nobody should be asked about a save that the store already rules out.
        let check = self.resolve_check(step)?;
        let read =
            |source: &mut (dyn RecordSource + '_)| source.read(&check.queries(), false, &self.inputs.params);
        let reading = self.world.source.as_deref_mut().map(read).transpose().map_err(source_stop)?;
        let mut proposal = self.proposal(step, look, &check, reading.as_ref());
        if let Some(reading) = &reading {
            store::allows_the_save(&check, self.opened.as_deref(), reading)?;
            store::row_to_remove(&check, &self.job.traffic, reading)?;
            proposal.notes = store::notes(&check, reading);
        }
        proposal.problems = self.doubts(look).problems(&check, reading.as_ref());
        if !needs_a_yes(self.job.approval_mode, &proposal) {
            return Ok(());
        }
        if self.world.approver.as_ref().is_some_and(|approver| approver.wants_a_picture()) {
            proposal.screenshot_png = self.screenshot(surface);
        }
        for turn in 0.. {
            self.approved =
                self.world.approver.as_deref_mut().map_or(Some(false), |approver| approver.poll(&proposal));
            self.check_cancel()?;
            match (self.approved, turn) {
                (Some(_), _) => break,
                (None, 0_u64) => (self.world.progress)(super::Progress::AwaitingAnswer),
                (None, _) => self.world.clock.sleep(ASK_AGAIN),
            }
        }
        surface.was_answered();
        let why_not = self.world.approver.as_ref().and_then(|approver| approver.why_not());
        if self.approved == Some(true) { Ok(()) } else { Err(not_approved(why_not)) }
    }

    /// Uses the yes up, just before the intent. It may have lapsed since it was given.
    pub(super) fn spend_approval(&mut self) -> Result<(), Stop> {
        let approver = self.world.approver.as_deref_mut().filter(|_| self.approved == Some(true));
        let Some(Err(why)) = approver.map(|approver| approver.spend()) else { return Ok(()) };
        self.approved = Some(false);
        Err(not_approved(Some(why)))
    }

    fn proposal(&self, step: &Step, look: &Look, check: &Check, stored: Option<&Reading>) -> Proposal {
        let mut record: Vec<_> = look.aim.row.iter().map(|row| ("row".to_owned(), row.clone())).collect();
        for seen in &look.aim.sightings {
            if record.iter().all(|(_, text)| *text != seen.text) {
                record.push((seen.subject.clone(), self.inputs.conceal(&seen.text)));
            }
        }
        let steps = &self.job.workflow.steps;
        let is_saved =
            |entry: &&Step| entry.param.is_some() || entry.id == step.id || step.form.contains(&entry.id);
        let entries = steps.iter().filter(|entry| entry.enters_a_value() && !entry.secret).filter(is_saved);
        let entries = entries.filter(|entry| !self.passes_over(entry));
        let label = |entry: &Step| entry.field_label.clone().unwrap_or_default();
        let before = |entry: &Step| {
            Some((label(entry), replaced_by(entry.param.as_ref()?, &step.effects, check, stored?)?))
        };
        // A password's value is left out, since a digest of it could be guessed at.
        let form: Vec<_> = look.form.iter().map(|(name, held)| (name, self.inputs.conceal(held))).collect();
        Proposal {
            workflow_name: self.job.workflow.name.clone(),
            request_id: self.first.as_ref().unwrap_or(&self.attempt).request_id().to_owned(),
            step_id: step.id.clone(),
            step_index: self.steps_before() + steps.iter().take_while(|other| other.id != step.id).count(),
            step_intent: step.intent.clone(),
            form_sha256: canon::sha256(canon::utf8(&serde_json::json!([record, form]))),
            record,
            values: entries.clone().map(|entry| (label(entry), value(entry, &self.inputs))).collect(),
            replaced: entries.filter_map(before).collect(),
            ..Proposal::default()
        }
    }

    fn doubts(&self, look: &Look) -> Doubts {
        Doubts {
            record_unseen: look.aim.row.is_none() && look.aim.sightings.is_empty(),
            screen_changed: look.aim.heal.is_some() || self.results.iter().any(|one| one.heal.is_some()),
            tried_before: self.first.iter().chain([&self.attempt]).any(|attempt| attempt.is_a_retry()),
            standing: self.job.standing_problem.clone(),
            ..Doubts::default()
        }
    }

    /// Under `problems_only`, only the saves that were put to somebody needed a yes, in any part of the program.
    pub(super) fn amend_approval(&self, report: &mut Report) {
        let is_problems_only = self.job.approval_mode == ApprovalMode::ProblemsOnly;
        let Some(approval) = report.approval.as_mut().filter(|_| is_problems_only) else { return };
        let mut asked = usize::from(self.approved == Some(false));
        if let Some(envelope) = &mut report.outcome_envelope {
            asked += envelope.passed_contracts.authorization;
            envelope.required_contracts.authorization = asked;
        }
        (approval.mode, approval.needs_person) = (ApprovalMode::ProblemsOnly, asked > 0);
        if self.approved.is_none() && self.attempt.standing().intent.is_some() {
            let went_well = if asked > 0 { "approved" } else { "no_person" };
            approval.decision = if report.success { went_well } else { "problem" }.to_owned();
        }
    }
}

fn not_approved(why: Option<String>) -> Stop {
    let why = why.map(|why| format!(" ({why})")).unwrap_or_default();
    Stop::new(StopKind::Declined, format!("the save was not approved{why}"))
}
