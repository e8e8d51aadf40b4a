//! What a request's ledger entries add up to. The outcome is decided here and nowhere else.

use oaf_model::ledger::{Delivery, Entry, Finding, Intent, Logged, Reached};
use oaf_model::report::{Cause, Judgement, Outcome, Stop, StopKind, Verdict};

/// The newest attempt at a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standing<'a> {
    pub fingerprint: Option<&'a str>,
    pub run_dir: &'a str,
    /// Set while a save may have left.
    pub intent: Option<&'a Intent>,
    pub delivery: Option<&'a Delivery>,
    pub judgement: Option<&'a Judgement>,
    pub credited: &'a [String],
    pub stop: Option<&'a Stop>,
    pub finished: bool,
    /// The verdict is to be replaced by a new read.
    pub reopened: bool,
    pub finding: Option<&'a Finding>,
    pub reached: Option<&'a Reached>,
}

impl<'a> Standing<'a> {
    pub fn of(history: &'a [Logged]) -> Self {
        let mut standing = Self::default();
        for Logged { entry, .. } in history {
            match entry {
                Entry::Reserved { fingerprint, run_dir } => {
                    standing = Self { fingerprint: Some(fingerprint), run_dir, ..Self::default() }
                }
                Entry::Stopped { stop } => standing.stop = Some(stop),
                Entry::Intent { intent } => standing.intent = Some(intent),
                Entry::Delivered { delivery: Delivery::NotSent { stop } } => {
                    (standing.intent, standing.stop) = (None, Some(stop))
                }
                Entry::Delivered { delivery } => standing.delivery = Some(delivery),
                Entry::Judged { judgement, credited } => {
                    (standing.judgement, standing.credited) = (Some(&**judgement), credited);
                    standing.reopened = false;
                }
                Entry::Reached { reached } => standing.reached = Some(reached),
                Entry::Finished => standing.finished = true,
                Entry::Reopened => standing.reopened = true,
                Entry::Found { finding } => {
                    // A person's word is not a read-back, so "saved" is never `Verified`.
                    (standing.finding, standing.finished) = (Some(&**finding), finding.saved);
                    standing.intent = standing.intent.filter(|_| finding.saved);
                }
            }
        }
        standing
    }

    pub fn outcome(&self) -> Outcome {
        if self.finished {
            return Outcome::CompletedUnverified;
        }
        if self.intent.is_some() {
            // Once a save may have left, an empty read-back proves nothing: it may land late.
            let confirmed = self.judgement.is_some_and(|judgement| judgement.verdict == Verdict::Confirmed);
            return if confirmed { Outcome::Verified } else { Outcome::ReconciliationRequired };
        }
        match self.stop.map(|stop| stop.kind) {
            Some(StopKind::WrongRecord) => Outcome::RejectedPolicy,
            Some(StopKind::Canceled) => Outcome::Canceled,
            Some(StopKind::Platform) | None => Outcome::FailedPlatform,
            Some(_) => Outcome::HaltedBeforeEffect,
        }
    }

    /// A save may have left, and the store has not yet been read with a result.
    pub fn awaits_read_back(&self) -> bool {
        self.intent.is_some_and(|intent| !intent.effects.is_empty())
            && self.finding.is_none()
            && (self.reopened
                || self.judgement.is_none_or(|judgement| judgement.verdict == Verdict::Indeterminate))
    }

    /// The record held the values already, so no save left.
    pub fn is_needless(&self) -> bool {
        self.intent.is_none() && self.stop.is_some_and(|stop| stop.kind == StopKind::AlreadyThere)
    }

    /// A person, or a chain's plan, has let the program go on without this save.
    pub fn is_skipped(&self) -> bool {
        let is_passed =
            self.intent.is_none() && self.stop.is_some_and(|stop| stop.cause == Some(Cause::PassedOver));
        self.finished && (self.is_needless() || is_passed)
    }

    pub fn is_complete(&self) -> bool {
        matches!(self.outcome(), Outcome::Verified | Outcome::CompletedUnverified)
    }

    pub(super) fn is_unsettled(&self, has_live_owner: bool) -> bool {
        let under_way = has_live_owner && self.intent.is_none() && self.stop.is_none() && !self.finished;
        under_way || self.outcome() == Outcome::ReconciliationRequired
    }
}
