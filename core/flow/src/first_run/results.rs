//! What compiling and replaying come to. Both serialise under the reference's names.

use oaf_engine::first_run::RecordCheck;
use serde::Serialize;
use serde_json::Value;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    Admitted,
    /// Run 1 passed. The checks or the admission wait for someone.
    Draft,
    /// The draft is outside an agent's admission policy.
    NeedsPerson,
    RefusedWrongRecord,
    RefusedByHold,
    /// The agent went outside the task: other text, other values or another site.
    ScopeRefused,
    /// The agent ended without a save.
    CaptureFailed,
    /// A save left, and the store does not show exactly the expected record.
    ReadbackRefused,
    /// The record is right, but the run cannot be made into a program that checks it.
    RecordCheckFailed,
    CanaryFailed,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CompileResult {
    pub status: Status,
    pub dir: PathBuf,
    pub task_key: String,
    pub detail: Option<String>,
    /// What run 1 cost, and what the gate did. Empty if this call made no run 1.
    pub run1: Value,
    pub record_check: Option<RecordCheck>,
    pub proposed_checks: Option<PathBuf>,
    pub confirmed_checks: Option<PathBuf>,
    pub admission: Option<Value>,
    /// `skill`, `mcp_server` and `cli`, once admitted.
    pub emitted: Value,
}

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ReplayResult {
    /// A run's outcome, such as `VERIFIED`, or `not_admitted`.
    pub status: String,
    pub verified: bool,
    pub model_calls: Option<u64>,
    pub seconds: f64,
    pub run_dir: Option<PathBuf>,
    pub receipt_outcome: Option<String>,
    /// The run's sealed report.
    pub receipt: Option<PathBuf>,
    pub halt_reason: Option<String>,
    pub detail: Option<String>,
    pub request_id: Option<String>,
    pub approval_mode: Option<crate::ApprovalMode>,
}
