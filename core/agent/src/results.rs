//! What a run's result is now. A person may have continued, rejected or reconciled it since it was stored.

use crate::approvals::Approval;
use crate::book::{Again, LedgerName, Record};
use crate::contract::{Ending, Reason};
use crate::engine;
use serde_json::Value;
use std::path::Path;

/// The result of a run that nobody is working on.
pub fn now(runs_dir: &Path, record: &Record) -> Value {
    let Some(stored) = record.result() else {
        let reason = if shows_unsaved(record) { Reason::PlatformError } else { Reason::Interrupted };
        let decided = engine::stored_ending(runs_dir, record.run_id()).filter(|now| is_final(now.reason));
        return decided
            .filter(|_| record.ledger.is_some())
            .unwrap_or_else(|| reason.into())
            .result(&record.subject);
    };
    let mut result = since(runs_dir, record, Reason::of(stored))
        .map_or_else(|| stored.clone(), |ending| ending.result(&record.subject));
    if Reason::of(&result).proves_no_write() && has_sent_a_save(runs_dir, record) {
        // It was continued, and that process died before it wrote a report.
        return Ending::from(Reason::Interrupted).result(&record.subject);
    }
    // The reference stored its offer of a repair, whose page has gone.
    result.as_object_mut().map(|members| members.remove("needs_repair"));
    result
}

/// The ending in the run's folder, if that has replaced the stored one.
fn since(runs_dir: &Path, record: &Record, stored: Reason) -> Option<Ending> {
    if record.subject.mode == "sandbox" || stored == Reason::SavedAndChecked {
        return None;
    }
    let now = engine::stored_ending(runs_dir, record.run_id()).filter(|now| now.reason != stored)?;
    let is_believed = match now.reason {
        _ if record.ledger.is_none() && stored.outcome() != "needs_review" => false,
        reason if !reason.proves_no_write() => true,
        // Only a person's finding in the ledger settles a doubt that way.
        _ if !stored.proves_no_write() => shows_unsaved(record),
        Reason::StoppedByPerson => true,
        // A run leaves review by a person's decision, and never by becoming one to retry.
        reason => record.ledger.is_some() && reason.outcome() == "needs_review",
    };
    is_believed.then_some(now)
}

/// What a repeat of a request does, given its newest run, which nobody is working on.
pub fn again(runs_dir: &Path, earlier: &Record, ledger: &LedgerName, approval: Approval) -> Again {
    // Only the ledger that saw the run knows whether its save has left.
    let same_ledger = earlier.ledger.as_ref().is_some_and(|then| then.identity == ledger.identity);
    let stored = earlier.reason();
    let was_asked = || crate::approvals::has_asked(&runs_dir.join(earlier.run_id()));
    match Reason::of(&now(runs_dir, earlier)) {
        reason if is_final(reason) => Again::Replay,
        _ if stored.is_none() && same_ledger => Again::Resume,
        _ if stored.is_none() => Again::Replay,
        reason if reason.allows_another_attempt() => Again::NewAttempt,
        _ if !same_ledger => Again::Replay,
        Reason::Interrupted => Again::Resume,
        _ if earlier.read_again => Again::Resume,
        Reason::ApprovalNeeded if approval == Approval::NotNeeded => Again::NewAttempt,
        Reason::ApprovalNeeded if approval == Approval::CanBeAsked && !was_asked() => Again::NewAttempt,
        // A person has signed that the save is not in the app.
        reason
            if [stored, Some(reason)].contains(&Some(Reason::SaveNotConfirmed)) && shows_unsaved(earlier) =>
        {
            Again::NewAttempt
        }
        _ => Again::Replay,
    }
}

fn is_final(reason: Reason) -> bool {
    matches!(reason, Reason::SavedAndChecked | Reason::StoppedByPerson)
}

pub fn shows_unsaved(record: &Record) -> bool {
    in_ledger(record).is_some_and(|(ledger, id)| ledger.shows_unsaved(id))
}

fn has_sent_a_save(runs_dir: &Path, record: &Record) -> bool {
    in_ledger(record).is_some_and(|(ledger, id)| ledger.shows_a_save_by(id, &runs_dir.join(record.run_id())))
}

fn in_ledger(record: &Record) -> Option<(&LedgerName, &String)> {
    record.ledger.as_ref().zip(record.subject.request_id.as_ref())
}
