//! A save that has been let out: its sending and its read-back.

use super::store::AGENT;
use crate::guard::{Guard, GuardVerdict, Task};
use crate::{Attestation, Verifier};
use oaf_model::ledger::Delivery;
use oaf_model::report::{Observed, Verdict};
use oaf_web::Outgoing;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// What became of a save that was let out.
pub(super) enum Sent {
    Judged {
        verdict: GuardVerdict,
        write_is_right: bool,
        receipt: Option<PathBuf>,
        read_back: Duration,
    },
    /// The app could not be reached, so the task is free again.
    Not(String),
}

pub(super) fn in_doubt() -> Sent {
    let verdict = GuardVerdict::ReconciliationRequired;
    Sent::Judged { verdict, write_is_right: false, receipt: None, read_back: Duration::ZERO }
}

pub(super) fn send(outgoing: Outgoing, mut guard: Guard) -> Sent {
    let delivery = outgoing.send();
    let began = Instant::now();
    let result = match delivery {
        Delivery::NotSent { stop } if guard.withdraw().is_ok() => return Sent::Not(stop.reason),
        Delivery::Sent { status: None | Some(..400) } => guard.confirm(),
        _ => guard.confirm_after_error(),
    };
    result.map_or_else(
        |_| in_doubt(),
        |result| Sent::Judged {
            verdict: result.verdict(),
            write_is_right: result.write_is_right(),
            receipt: result.receipt_path().map(Path::to_owned),
            read_back: began.elapsed(),
        },
    )
}

/// Waits for the reply to a save that has gone on by itself, and reads it back with no entry in the ledger.
pub(super) fn observe(outgoing: Outgoing, mut verifier: Verifier, dir: &Path, task: &Task) -> Sent {
    let _ = outgoing.send();
    let began = Instant::now();
    verifier.compare_with(task.sources.clone());
    let by = Attestation::new(json!({"executor_kind": "agent", "executor_id": AGENT}), task.authorization());
    let Ok(read) = verifier.verdict(&task.params(), dir.join("baseline.json"), &by) else {
        return in_doubt();
    };
    let shows_a_write = !read.judgement.unexpected.is_empty()
        || read
            .judgement
            .effects
            .iter()
            .any(|effect| matches!(effect.observed, Observed::Present | Observed::Conflicting));
    let verdict = match read.judgement.verdict {
        _ if read.is_verified() => GuardVerdict::Verified,
        Verdict::Refuted if shows_a_write => GuardVerdict::Refuted,
        _ => GuardVerdict::ReconciliationRequired,
    };
    Sent::Judged {
        verdict,
        write_is_right: read.judgement.write_is_right,
        receipt: read.write(dir).ok(),
        read_back: began.elapsed(),
    }
}
