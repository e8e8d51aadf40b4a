//! `report.json`: the reference's keys, then ours. It stays on this computer and may hold values.

use crate::Params;
use crate::check::Risk;
use crate::config::{ApprovalMode, Profile};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const REPORT_FORMAT: u32 = 1;

/// What happened to the record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Outcome {
    /// The store shows this run's write and nothing else that it should not.
    Verified,
    /// The run finished, but nothing was read back, or the profile does not count it.
    CompletedUnverified,
    /// A save may have landed. A person must look.
    #[default]
    ReconciliationRequired,
    /// The record was not the right one. Nothing was written.
    RejectedPolicy,
    /// The run stopped for another reason. Nothing was written.
    HaltedBeforeEffect,
    /// The run was cancelled. Nothing was written.
    Canceled,
    /// The app, the browser or the record source failed. Nothing was written.
    FailedPlatform,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Verified => "VERIFIED",
            Self::CompletedUnverified => "COMPLETED_UNVERIFIED",
            Self::ReconciliationRequired => "RECONCILIATION_REQUIRED",
            Self::RejectedPolicy => "REJECTED_POLICY",
            Self::HaltedBeforeEffect => "HALTED_BEFORE_EFFECT",
            Self::Canceled => "CANCELED",
            Self::FailedPlatform => "FAILED_PLATFORM",
        }
    }

    /// It is proven that no save left, so the request id may be used again.
    pub fn nothing_written(self) -> bool {
        !matches!(self, Self::Verified | Self::CompletedUnverified | Self::ReconciliationRequired)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopKind {
    /// The record is missing, doubled or not the one asked for.
    WrongRecord,
    /// A control is missing or doubled, or the page did something untaught.
    #[default]
    Screen,
    /// A field or the request does not hold what was entered.
    WrongValue,
    /// The stored record changed while its form was open.
    RecordChanged,
    /// The record already holds these values.
    AlreadyThere,
    Declined,
    Canceled,
    /// The app, the browser, the ledger or the record source failed.
    Platform,
}

/// What sets a stop apart from others of its kind, for whoever routes it to a person.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// More than one record fits.
    SeveralRecords,
    /// The app wants someone to sign in.
    SignIn,
    /// The app's first page did not load.
    AppUnreachable,
    /// Something like the entry has appeared in the store since the request was first tried.
    EnteredMeanwhile,
    /// A desktop app's store has shown the run's values before the save step.
    WrittenEarly,
    /// A chain went on without this save, as its plan allows.
    PassedOver,
}

/// Why a run ended before any save.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stop {
    pub kind: StopKind,
    /// A clause with no capital and no full stop, such as "2 rows show K-3307".
    pub reason: String,
    pub expected: String,
    pub found: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

impl Stop {
    pub fn new(kind: StopKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into(), ..Self::default() }
    }

    #[must_use]
    pub fn expected(self, expected: impl Into<String>, found: Vec<String>) -> Self {
        Self { expected: expected.into(), found, ..self }
    }

    #[must_use]
    pub fn because(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Confirmed,
    Refuted,
    #[default]
    Indeterminate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observed {
    Present,
    Absent,
    Conflicting,
    #[default]
    Unknown,
}

/// What the record check found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Judgement {
    pub verdict: Verdict,
    /// A clause that says why, such as "no new row is in claims".
    pub reason: String,
    /// The intended write is there and right, whatever else changed.
    pub write_is_right: bool,
    pub effects: Vec<EffectFinding>,
    /// Whether the rest of the store was compared too.
    pub audited: bool,
    /// Changes that nothing explains. Any one refutes the save.
    pub unexpected: Vec<String>,
    /// Declared side effects that took place.
    pub side_effects: Vec<String>,
    /// The store could not be read.
    pub unreadable: bool,
    pub others: OtherRows,
}

/// What became of the rows beside the save, in counts and field names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OtherRows {
    pub compared: usize,
    /// Changed rows that refute the save.
    pub collateral: usize,
    /// Of those, the ones that the app names no author for.
    pub unattributed: usize,
    /// Of those, saved rows that someone else wrote to.
    pub on_target: usize,
    /// Changed rows that the app puts down to someone else.
    pub concurrent: usize,
    /// `added`, `changed` and `removed`.
    pub kinds: std::collections::BTreeSet<String>,
    pub fields: std::collections::BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EffectFinding {
    pub kind: String,
    /// The claim in plain words.
    pub claim: String,
    pub verdict: Verdict,
    pub observed: Observed,
    pub observed_count: usize,
    pub reason: String,
    /// The row that matched, or else the nearest new one.
    pub fields: Vec<FieldCheck>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FieldCheck {
    pub field: String,
    pub expected: String,
    /// Null when there is no row to show.
    pub observed: Option<String>,
    pub matched: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// Zero in a report that the reference wrote.
    pub report_format: u32,
    pub workflow_name: String,
    pub started_at: String,
    pub transaction_outcome: Outcome,
    /// One plain sentence.
    pub summary: String,
    /// What a person should do now.
    pub next_step: String,
    pub execution_outcome: String,
    pub success: bool,
    pub execution_completed: bool,
    pub production_eligible: bool,
    pub canceled: bool,
    /// This result is an earlier attempt's, and no browser was opened.
    pub idempotent_replay: bool,
    pub transaction_platform_fault: bool,
    pub execution_profile: Option<Profile>,
    pub execution_target_kind: Option<String>,
    pub execution_origin: Option<String>,
    pub execution_entry_url: Option<String>,
    pub params: Params,
    /// The request id.
    pub idempotency_key: Option<String>,
    pub bundle_content_digest: Option<String>,
    pub workflow_contract_sha256: Option<String>,
    pub parameter_schema_sha256: Option<String>,
    /// The steps that were tried, in order.
    pub results: Vec<StepResult>,
    pub effect_journal: Vec<JournalEntry>,
    pub change_ledger: Vec<ChangeEntry>,
    pub halt: Option<Halt>,
    pub outcome_envelope: Option<Envelope>,
    pub readback: Option<Readback>,
    pub approval: Option<Approval>,
    pub model_calls: u32,
    pub est_model_cost_usd: f64,
    pub heal_count: u32,
    pub rung_counts: BTreeMap<String, usize>,
    pub total_ms: f64,
    pub identity_applicable_steps: usize,
    pub identity_armed_steps: usize,
    pub external_network_calls: String,
    /// Always false in our reports: no picture is sent anywhere.
    pub screenshots_may_leave_box: bool,
    /// The intents of the steps that were not reached.
    pub steps_not_reached: Vec<String>,
    pub stop: Option<Stop>,
    pub record_check: Option<Judgement>,
    pub fence: Option<FenceReport>,
    /// Set for a program that has a direct request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direct: Option<crate::direct::Way>,
    /// The folder of the attempt that sent the save, when that was not this one.
    pub earlier_run_dir: Option<String>,
    /// The last screen, as a file in the run folder.
    pub screen_png: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepResult {
    pub step_id: String,
    pub intent: String,
    pub ok: bool,
    pub risk: Risk,
    pub skipped: bool,
    pub error: Option<String>,
    pub elapsed_ms: f64,
    pub before_png: Option<String>,
    pub after_png: Option<String>,
    pub resolution: Option<Resolution>,
    pub identity: Option<Identity>,
    pub input_verified: Option<bool>,
    pub postconditions_ok: Option<bool>,
    /// Set when the control was found by fallback.
    pub heal: Option<crate::target::Heal>,
    /// The step's checks that could not be evaluated. They count neither as passed nor as failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_evaluated: Vec<String>,
    pub effect_verified: Option<bool>,
    pub effect_results: Vec<String>,
    pub effect_contract_hashes: Vec<String>,
    pub effect_evidence: Vec<EffectEvidence>,
    pub effect_field_checks: Vec<FieldCheck>,
    pub server_responses: Vec<ServerResponse>,
    pub delivery_attempted: Option<bool>,
    /// `api` for a save by a direct request, and `api_folded` for a step on the way to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actuation: Option<String>,
    pub safety_halt: bool,
    pub failure_category: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resolution {
    pub rung: String,
    pub point: [i64; 2],
    pub confidence: f64,
    pub elapsed_ms: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    /// `verified` or `mismatch`.
    pub status: String,
    pub mode: String,
    pub coverage: f64,
    pub expected: String,
    pub observed: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EffectEvidence {
    pub effect_contract_hash: String,
    pub substrate: String,
    pub verifier_identity: Option<String>,
    pub verification_tier: Option<u8>,
    pub initial_verdict: Verdict,
    pub final_verdict: Verdict,
    pub observed_effect: Observed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerResponse {
    pub method: String,
    pub status: u16,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JournalEntry {
    pub step_id: String,
    pub intent: String,
    pub consequential: bool,
    /// `not_actuated`, `delivered` or `delivery_uncertain`.
    pub attempt_state: String,
    pub observed_effect: Observed,
    pub effect_verified: Option<bool>,
    pub intended_effect_contract_hashes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangeEntry {
    pub position: usize,
    pub step_id: String,
    pub intent: String,
    pub attempt_state: String,
    /// `confirmed`, `refuted` or `unknown`.
    pub status: String,
    pub may_need_undo: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Halt {
    pub state_id: String,
    pub intent: String,
    pub reason: String,
    pub outcome: String,
    pub observed_texts: Vec<String>,
    pub completed_intents: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Envelope {
    pub version: String,
    pub outcome: String,
    pub profile: Option<Profile>,
    pub production_eligible: bool,
    pub execution_completed: bool,
    pub required_contracts: Contracts,
    pub passed_contracts: Contracts,
    pub evidence_classes: Vec<String>,
    pub model_calls: u32,
    pub external_network_calls: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Contracts {
    pub authorization: usize,
    pub identity: usize,
    pub postcondition: usize,
    pub effect: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Readback {
    pub minimum: Option<String>,
    /// `system_of_record`, `separate_session`, `reopened`, `same_screen` or `unchecked`.
    pub checked_how: String,
    pub saves: Vec<SaveReadback>,
    /// Always false in our reports, which set no minimum.
    pub below_minimum: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SaveReadback {
    pub step_id: String,
    pub checked_how: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approval {
    pub mode: ApprovalMode,
    /// `not_gated`, `approved`, `declined`, `approval_required` (nobody answered) or `stop_before_saving`.
    pub decision: String,
    pub needs_person: bool,
    /// Each answer given by file, with the delegate if one gave it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<serde_json::Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FenceReport {
    /// `request` when the save's own request was checked and sent once, `values` when it was known only by the
    /// values that it carried and sent once, `input` when only the click was gated.
    pub kind: String,
    /// Requests bound for the app that never left, each as method, path and why.
    pub held_back: Vec<String>,
    /// Requests beside the save that wrote, such as drafts, or that passed as reads by their name alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub let_through: Vec<String>,
    /// A draft reached the app, and may still be there if the run stopped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub draft_sent: bool,
}
