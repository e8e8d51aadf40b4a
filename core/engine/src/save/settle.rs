//! Coming back to a save that may have left: reading the store again, or taking a person's finding.

use super::{Attempt, Claim, Refusal};
use crate::judge::Check;
use crate::ports::{Ledger, LedgerError};
use oaf_model::ledger::{Entry, Finding};
use oaf_model::report::{Cause, Outcome, Stop};

impl Attempt {
    /// Takes over a request as it stands, and reserves nothing. `Busy` unless its owner is gone.
    pub fn adopt(ledger: &mut dyn Ledger, request_id: &str) -> Result<Self, Refusal> {
        let claim = Claim { request_id: request_id.to_owned(), ..Claim::default() };
        if !ledger.hold(request_id, claim.wait)? {
            return Err(Refusal::Busy(claim.request_id));
        }
        let history = ledger.history(request_id).inspect_err(|_| ledger.release(request_id))?;
        Ok(Self { claim, history, fresh: false, is_plain: false, follows_a_retry: false })
    }

    /// Puts back the values that the ledger has forgotten. The fingerprint must vouch for `check`.
    pub fn recall(&mut self, check: &Check) {
        for logged in &mut self.history {
            if let Entry::Intent { intent } = &mut logged.entry {
                (intent.effects, intent.audit) = (check.effects.clone(), check.audit.clone());
            }
        }
    }

    /// Makes the next [`Attempt::read_back`] replace a verdict that did not confirm the save.
    pub fn reopen(&mut self, ledger: &mut dyn Ledger) -> Result<(), LedgerError> {
        let standing = self.standing();
        if standing.outcome() == Outcome::ReconciliationRequired && !standing.awaits_read_back() {
            self.append(ledger, Entry::Reopened, None)?;
        }
        Ok(())
    }

    /// Passes over a save that stopped because the record holds its values already. False for any other.
    pub fn skip(&mut self, ledger: &mut dyn Ledger) -> Result<bool, LedgerError> {
        if self.standing().is_needless() && !self.standing().finished {
            self.append(ledger, Entry::Finished, None)?;
        }
        Ok(self.standing().is_skipped())
    }

    /// Ends the save for good, if `stop` is still the last that the ledger knows of it.
    pub fn pass_over(&mut self, ledger: &mut dyn Ledger, stop: &Stop) -> Result<(), LedgerError> {
        let standing = self.standing();
        if standing.intent.is_some() || standing.finished || standing.stop != Some(stop) {
            return Err(LedgerError::Overtaken);
        }
        self.append(ledger, Entry::Stopped { stop: stop.clone().because(Cause::PassedOver) }, None)?;
        self.append(ledger, Entry::Finished, None)
    }

    /// What a person must sign to settle this save.
    pub fn finding(&self, saved: bool) -> Finding {
        Finding {
            request_id: self.request_id().to_owned(),
            fingerprint: self.standing().fingerprint.unwrap_or_default().to_owned(),
            position: self.position(),
            saved,
            ..Finding::default()
        }
    }

    /// Records a signed [`Attempt::finding`]. One of "not saved" frees the request id.
    pub fn settle(&mut self, ledger: &mut dyn Ledger, finding: Finding) -> Result<(), LedgerError> {
        if finding.position != self.position() {
            return Err(LedgerError::Overtaken);
        }
        self.append(ledger, Entry::Found { finding: Box::new(finding) }, None)
    }

    /// The position of the newest entry that this attempt knows.
    pub fn newest(&self) -> u64 {
        self.position()
    }
}
