//! Hands one run to the engine, and puts what came of it in the contract's terms.

use crate::book::LedgerName;
use crate::contract::{Ending, Reason};
use oaf_engine::ports::Ledger;
use oaf_engine::save::Standing;
use oaf_model::report::{Report, StopKind, Verdict};
use oaf_store::ledger::SqlLedger;
use oaf_store::run_folder;
use openadapt_flow::attention::{self, Category};
use openadapt_flow::{Hooks, Outcome, Run, RunOptions};
use serde_json::json;
use std::path::Path;

/// An error means that this call sent nothing. An earlier one under the same id may have.
pub fn execute(options: &RunOptions, hooks: Hooks<'_>) -> openadapt_flow::Result<Report> {
    let result = Run::prepare(options)?.execute(hooks)?;
    // The default says that a person must look.
    Ok(serde_json::from_str(&result.report_json()).unwrap_or_default())
}

/// The ending that the report in a run folder tells, if it has one.
pub fn stored_ending(runs_dir: &Path, run_id: &str) -> Option<Ending> {
    Some(ending(&run_folder::read(&runs_dir.join(run_id)).ok()?, runs_dir, run_id))
}

pub fn ending(report: &Report, runs_dir: &Path, run_id: &str) -> Ending {
    let item = attention::item(runs_dir, runs_dir.join(run_id));
    let reason = reason(report, item.as_ref());
    let needs_a_person = reason.is_in_doubt() || reason.outcome() == "needs_review";
    let execution = ["VERIFIED", "COMPLETED_UNVERIFIED", "FAILED"]
        .into_iter()
        .find(|one| *one == report.execution_outcome);
    let technical = json!({
        "execution_outcome": execution.unwrap_or("HALTED"),
        "transaction_outcome": report.transaction_outcome,
    });
    let checked_how = report.readback.as_ref().filter(|_| !reason.proves_no_write());
    Ending::from(reason)
        .with("technical", technical)
        .with("needs_attention_id", item.filter(|_| needs_a_person).map(|item| item.id))
        .with("seconds", (report.total_ms / 100.0).round() / 10.0)
        .with("model_calls", report.model_calls)
        .checked(checked_how.map_or("", |readback| &readback.checked_how))
}

fn reason(report: &Report, item: Option<&attention::Item>) -> Reason {
    let (stop, approval) = (report.stop.as_ref(), report.approval.as_ref());
    let is_paused = item.is_some_and(|item| item.durably_paused);
    match report.transaction_outcome {
        Outcome::Verified if report.success => Reason::SavedAndChecked,
        Outcome::Verified => Reason::ResultUnreadable,
        Outcome::CompletedUnverified => Reason::NotChecked,
        outcome if !outcome.nothing_written() => Reason::SaveNotConfirmed,
        _ if item.is_some_and(|item| item.status == "rejected") => Reason::StoppedByPerson,
        _ if stop.is_some_and(|stop| stop.kind == StopKind::Declined) => Reason::ApprovalNeeded,
        // It was cut short while it waited, so nobody has let the request lapse.
        Outcome::Canceled if !is_paused => Reason::Canceled,
        _ if approval.is_some_and(|approval| approval.decision == "approval_required") => {
            Reason::ApprovalNeeded
        }
        Outcome::FailedPlatform if !is_paused => match stop.and_then(|stop| stop.cause) {
            Some(oaf_model::report::Cause::AppUnreachable) => Reason::AppUnreachable,
            _ => Reason::PlatformError,
        },
        _ => match item.map(|item| item.category) {
            Some(Category::Identity | Category::Disambiguation) => Reason::RecordNotConfirmed,
            Some(Category::HumanRequired) => Reason::PersonNeeded,
            Some(Category::EffectUnverifiable | Category::PlaceholderEffect) => Reason::RecordCheckNotSetUp,
            Some(Category::UnmetGuard | Category::Postcondition | Category::Resolution) => {
                Reason::UnexpectedScreen
            }
            _ => Reason::StoppedForReview,
        },
    }
}

/// Whether the same request, sent again, would read the store again.
pub fn lacks_a_verdict(report: &Report) -> bool {
    report.transaction_outcome == Outcome::ReconciliationRequired
        && report.record_check.as_ref().is_none_or(|found| found.verdict == Verdict::Indeterminate)
}

impl LedgerName {
    /// Makes the ledger if need be.
    pub fn open(path: &Path) -> Result<Self, String> {
        let ledger = SqlLedger::open(path).map_err(|why| why.to_string())?;
        Ok(Self {
            path: oaf_store::ledger::settled(path).map_err(|why| why.to_string())?,
            identity: identity(&ledger),
        })
    }

    /// Whether this very ledger proves that no save has left under the id, and that none is about to.
    pub fn shows_unsaved(&self, request_id: &str) -> bool {
        self.reopen().is_some_and(|mut ledger| {
            ledger.is_held(request_id).is_ok_and(|is_held| !is_held)
                && ledger
                    .history(request_id)
                    .is_ok_and(|history| Standing::of(&history).outcome().nothing_written())
        })
    }

    /// Whether a save under the id may have left, from the run in this folder.
    pub fn shows_a_save_by(&self, request_id: &str, run_dir: &Path) -> bool {
        let history =
            self.reopen().and_then(|mut ledger| ledger.history(request_id).ok()).unwrap_or_default();
        let standing = Standing::of(&history);
        !standing.outcome().nothing_written()
            && Path::new(standing.run_dir).file_name() == run_dir.file_name()
    }

    fn reopen(&self) -> Option<SqlLedger> {
        let ledger =
            oaf_store::ledger::exists(&self.path).then(|| SqlLedger::open(&self.path).ok()).flatten();
        ledger.filter(|ledger| identity(ledger) == self.identity)
    }
}

fn identity(ledger: &SqlLedger) -> String {
    ledger.fingerprint(b"which ledger is this")
}
