//! Part 3 of the life of a save: asking for a yes that is bound to what the screen shows.

use super::saving::Look;
use super::step::value;
use super::{Runner, store};
use crate::ports::{Proposal, Surface};
use crate::save::source_stop;
use crate::value::display;
use oaf_model::canon;
use oaf_model::config::ApprovalMode;
use oaf_model::records::Record;
use oaf_model::report::{Report, Stop, StopKind};
use oaf_model::workflow::Step;
use std::time::Duration;

const ASK_AGAIN: Duration = Duration::from_millis(100);

impl Runner<'_> {
    pub(super) fn ask(&mut self, surface: &mut dyn Surface, step: &Step, look: &Look) -> Result<(), Stop> {
        // Nobody should be asked about a save that the store already rules out.
        let check = self.resolve_check(step)?;
        let (mut rows, mut notes, mut repeats_a_row) = (Vec::new(), Vec::new(), false);
        if let Some(source) = self.world.source.as_deref_mut() {
            let reading = source.read(&check.queries(), false, &self.inputs.params).map_err(source_stop)?;
            rows = store::allows_the_save(&check, self.opened.as_deref(), &reading)?;
            notes = store::notes(&check, &reading);
            repeats_a_row = notes.len() > rows.len();
        }
        let mut proposal = Proposal { notes, ..self.proposal(step, look, &rows) };
        proposal.problems = self.problems(look, check.effects.is_empty(), repeats_a_row);
        if self.job.approval_mode == ApprovalMode::ProblemsOnly && proposal.problems.is_empty() {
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

    fn proposal(&self, step: &Step, look: &Look, stored: &[Record]) -> Proposal {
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
        let label = |entry: &Step| entry.field_label.clone().unwrap_or_default();
        let before = |entry: &Step| {
            let takes_it =
                |value: &oaf_model::check::ValueExpr| entry.param.is_some() && value.param == entry.param;
            let effect = step.effects.iter().find(|effect| effect.value.as_ref().is_some_and(takes_it))?;
            Some((label(entry), display(stored.iter().find_map(|row| row.get(effect.field.as_ref()?))?)))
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

    /// Why a person should look, even where only problems are shown to one.
    fn problems(&self, look: &Look, unchecked: bool, repeats_a_row: bool) -> Vec<String> {
        let repaired = look.aim.heal.is_some() || self.results.iter().any(|result| result.heal.is_some());
        let mut earlier = self.first.iter().chain([&self.attempt]);
        let all = [
            (unchecked, "The save will not be read back."),
            (
                look.aim.row.is_none() && look.aim.sightings.is_empty(),
                "The screen does not say which record is open.",
            ),
            (repaired, "The screen has changed since the task was shown."),
            (repeats_a_row, "A row with these values is already there."),
            (earlier.any(|attempt| attempt.is_a_retry()), "This request was tried before."),
        ];
        let found = all.into_iter().filter(|(is_so, _)| *is_so).map(|(_, problem)| problem.to_owned());
        found.chain(self.job.standing_problem.clone()).collect()
    }

    pub(super) fn amend_approval(&self, report: &mut Report) {
        let is_problems_only = self.job.approval_mode == ApprovalMode::ProblemsOnly;
        let Some(approval) = report.approval.as_mut().filter(|_| is_problems_only) else { return };
        (approval.mode, approval.needs_person) = (ApprovalMode::ProblemsOnly, self.approved.is_some());
        if self.approved.is_none() && self.attempt.standing().intent.is_some() {
            approval.decision = if report.success { "no_person" } else { "problem" }.to_owned();
            report.outcome_envelope.iter_mut().for_each(|all| all.required_contracts.authorization = 0);
        }
    }
}

fn not_approved(why: Option<String>) -> Stop {
    let why = why.map(|why| format!(" ({why})")).unwrap_or_default();
    Stop::new(StopKind::Declined, format!("the save was not approved{why}"))
}
