//! What a person may do about a run that stopped, and what their word makes of its report.

use crate::ports::{Ledger, LedgerError};
use crate::save::{Standing, save_id};
use oaf_model::ledger::Delivery;
use oaf_model::report::{Cause, Observed, Outcome, Report};
use serde::{Deserialize, Serialize};

/// What a person does about a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Check what they did in the app, and do what is left.
    Continue,
    /// Go on without one of several saves, whose values the record holds already.
    Skip,
    /// End a run that has written nothing.
    Reject,
    /// Ask for a new demonstration.
    Teach,
    /// Ask for help.
    Escalate,
    /// Read the store again, or record a signed finding.
    Reconcile,
}

impl Action {
    pub const ALL: &'static [Self] =
        &[Self::Continue, Self::Skip, Self::Reject, Self::Teach, Self::Escalate, Self::Reconcile];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Continue => "continue",
            Self::Skip => "skip",
            Self::Reject => "reject",
            Self::Teach => "teach",
            Self::Escalate => "escalate",
            Self::Reconcile => "reconcile",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    NotSent,
    /// Not sent, and something like the entry has appeared in the store.
    Disputed,
    /// Not sent, since the record holds its values already. The program has other saves.
    Needless,
    /// Sent, and not confirmed.
    Sent,
    #[default]
    MaybeSent,
    /// Every save is complete.
    Done,
}

/// How far a request has come: its first save that is not complete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    pub saves_made: usize,
    pub state: State,
}

impl Stage {
    pub fn of(ledger: &mut dyn Ledger, request_id: &str, saves: usize) -> Result<Self, LedgerError> {
        for saves_made in 0..saves.max(1) {
            let history = ledger.history(&save_id(request_id, saves_made + 1))?;
            let standing = Standing::of(&history);
            let is_disputed = standing.stop.is_some_and(|stop| stop.cause == Some(Cause::EnteredMeanwhile));
            let state = match (standing.intent, standing.delivery) {
                _ if standing.is_complete() => continue,
                (Some(_), Some(Delivery::Sent { .. })) => State::Sent,
                (Some(_), _) => State::MaybeSent,
                (None, _) if is_disputed && standing.finding.is_none() => State::Disputed,
                (None, _) if saves > 1 && standing.is_needless() => State::Needless,
                (None, _) => State::NotSent,
            };
            return Ok(Self { saves_made, state });
        }
        Ok(Self { saves_made: saves, state: State::Done })
    }

    /// The ledger's name for that save.
    pub fn save_id(self, request_id: &str) -> String {
        save_id(request_id, self.saves_made + 1)
    }

    pub fn is_in_doubt(self) -> bool {
        matches!(self.state, State::Sent | State::MaybeSent)
    }

    pub fn wrote_nothing(self) -> bool {
        self.saves_made == 0 && matches!(self.state, State::NotSent | State::Disputed | State::Needless)
    }

    /// Without a record check, a person's entry could not be told from none. A killed run has yet to read back.
    pub fn actions(self, is_checked: bool, was_killed: bool) -> Vec<Action> {
        let offered = [
            (
                Action::Continue,
                self.state == State::Done || (is_checked && (was_killed || !self.is_in_doubt())),
            ),
            (Action::Skip, self.state == State::Needless),
            (Action::Reconcile, self.is_in_doubt() || self.state == State::Disputed),
            (Action::Reject, self.wrote_nothing()),
            (Action::Teach, true),
            (Action::Escalate, true),
        ];
        offered.into_iter().filter(|(_, is_offered)| *is_offered).map(|(action, _)| action).collect()
    }
}

pub fn note_rejection(report: &mut Report) {
    let summary = "A person rejected this run, and it wrote nothing.";
    conclude(report, Outcome::Canceled, summary, "Nothing. It cannot be resumed.");
}

/// `stage` is the request's after a signed finding about its save `number`.
pub fn note_finding(report: &mut Report, number: usize, saved: bool, stage: Stage) {
    if let Some(entry) = report.change_ledger.get_mut(number - 1).filter(|_| !saved) {
        (entry.status, entry.may_need_undo) = ("refuted".to_owned(), false);
    }
    if let Some(entry) = report.effect_journal.get_mut(number - 1).filter(|_| !saved) {
        entry.observed_effect = Observed::Absent;
    }
    let found = if saved { "is in the app" } else { "is not in the app" };
    let (outcome, summary) = match stage.state {
        State::Done => (Outcome::CompletedUnverified, format!("A person signed that the entry {found}.")),
        _ if stage.wrote_nothing() => {
            (Outcome::HaltedBeforeEffect, format!("A person signed that the entry {found}."))
        }
        _ => (Outcome::ReconciliationRequired, format!("A person signed that save {number} {found}.")),
    };
    let next = if stage.state == State::Done { "Nothing." } else { "Resume this run to make what is left." };
    conclude(report, outcome, &summary, next);
}

fn conclude(report: &mut Report, outcome: Outcome, summary: &str, next_step: &str) {
    let is_finished = outcome == Outcome::CompletedUnverified;
    report.transaction_outcome = outcome;
    report.execution_outcome = if is_finished { outcome.as_str() } else { "HALTED" }.to_owned();
    (report.summary, report.next_step) = (summary.to_owned(), next_step.to_owned());
    (report.success, report.production_eligible, report.transaction_platform_fault) = (false, false, false);
    (report.execution_completed, report.canceled) = (is_finished, outcome == Outcome::Canceled);
    report.halt.get_or_insert_default().reason = summary.to_owned();
    report.halt.take_if(|_| is_finished);
    if let Some(envelope) = &mut report.outcome_envelope {
        envelope.outcome.clone_from(&report.execution_outcome);
        (envelope.production_eligible, envelope.execution_completed) = (false, is_finished);
    }
}
