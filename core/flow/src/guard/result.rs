//! What a guarded write came to.

use oaf_model::config::ApprovalMode;
use oaf_model::report::{Judgement, Observed, Verdict};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GuardVerdict {
    /// The store shows this write, and nothing else that it should not.
    Verified,
    /// The store shows a write, but not only the intended one.
    Refuted,
    /// The store does not show the write, or could not be read. It may still land.
    ReconciliationRequired,
}

impl GuardVerdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Verified => "VERIFIED",
            Self::Refuted => "REFUTED",
            Self::ReconciliationRequired => "RECONCILIATION_REQUIRED",
        }
    }
}

/// No result allows another try.
#[derive(Clone, Debug)]
#[must_use = "a write that is not verified needs a person"]
pub struct GuardResult {
    pub(super) guard_id: String,
    pub(super) task_id: String,
    pub(super) approval_mode: ApprovalMode,
    /// The ledger's, if it has one.
    pub(super) judgement: Option<Judgement>,
    pub(super) receipt: Option<(PathBuf, Value)>,
    /// The code and cause of what kept the verdict from the ledger or from a receipt.
    pub(super) failure: Option<(&'static str, String)>,
}

impl GuardResult {
    /// The receipt must agree, since it also weighs how independent the record source is.
    pub fn verdict(&self) -> GuardVerdict {
        let shows_a_write = |judgement: &Judgement| {
            judgement
                .effects
                .iter()
                .any(|effect| matches!(effect.observed, Observed::Present | Observed::Conflicting))
        };
        match self.judgement.as_ref().map(|judgement| (judgement.verdict, shows_a_write(judgement))) {
            Some((Verdict::Confirmed, _)) if self.outcome() == Some("verified") => GuardVerdict::Verified,
            Some((Verdict::Refuted, true)) => GuardVerdict::Refuted,
            _ => GuardVerdict::ReconciliationRequired,
        }
    }

    /// The receipt's outcome, such as `verified`.
    pub fn outcome(&self) -> Option<&str> {
        self.receipt.as_ref()?.1["receipt"]["outcome"].as_str()
    }

    /// The intended write is there and right, whatever else changed.
    pub fn write_is_right(&self) -> bool {
        self.judgement.as_ref().is_some_and(|judgement| judgement.write_is_right)
            && !matches!(self.source_status(), Some("refuted" | "not_checked"))
    }

    fn source_status(&self) -> Option<&str> {
        self.receipt.as_ref()?.1["receipt"]["checked"]["source"].as_str()
    }

    /// What the read-back found. It may quote record values, so it is not kept on disk.
    pub fn detail(&self) -> &str {
        let judged = self.judgement.as_ref().map(|judgement| judgement.reason.as_str());
        let of_source = match self.source_status() {
            Some("refuted") => Some("the saved record differs from its source document"),
            Some("not_checked") => {
                Some("the save landed, but it could not be compared with its source document")
            }
            _ => None,
        };
        let judged =
            of_source.filter(|_| self.judgement.as_ref().is_some_and(|it| it.write_is_right)).or(judged);
        self.failure.as_ref().map(|(_, why)| why.as_str()).or(judged).unwrap_or_default()
    }

    pub fn approval_mode(&self) -> ApprovalMode {
        self.approval_mode
    }

    pub fn what_to_do(&self) -> &'static str {
        what_to_do(self.verdict(), self.write_is_right())
    }

    pub fn receipt_path(&self) -> Option<&Path> {
        self.receipt.as_ref().map(|(path, _)| path.as_path())
    }

    /// All of the above, with the ids and the receipt.
    pub fn to_json(&self) -> String {
        json!({
            "verdict": self.verdict().as_str(),
            "guard_id": self.guard_id,
            "task_id": self.task_id,
            "approval_mode": self.approval_mode,
            "outcome": self.outcome(),
            "receipt_path": self.receipt_path().map(Path::to_string_lossy),
            "receipt": self.receipt.as_ref().map(|(_, receipt)| receipt),
            "reason": self.failure.as_ref().map(|(code, _)| code),
            "retry_allowed": false,
            "write_is_right": self.write_is_right(),
            "detail": self.detail(),
            "what_to_do": self.what_to_do(),
        })
        .to_string()
    }
}

/// The next step for a person, in a sentence or two.
pub fn what_to_do(verdict: GuardVerdict, write_is_right: bool) -> &'static str {
    match (verdict, write_is_right) {
        (GuardVerdict::Verified, _) => "The store shows the save. Nothing more is needed.",
        (GuardVerdict::Refuted, true) => {
            "The save itself is right, but something else changed too. Do not save again; check the other change."
        }
        (_, true) => {
            "The save was read back, but that is not enough to verify it. Do not save again; check the record."
        }
        (GuardVerdict::Refuted, false) => {
            "The store holds something other than the intended save. Do not save again; correct the record."
        }
        _ => {
            "The save was not read back, and may still land. Do not save again; check the record, then reconcile the task."
        }
    }
}
