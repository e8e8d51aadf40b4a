//! `candidates/ID.json`: one proposed bundle, and how far it has come.

use super::{AUTOMATION, Case, Change, Weakening};
use crate::clock;
use crate::error::{Result, invalid};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(super) const SCHEMA: &str = "openadapt.repair-candidate/v1";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    #[default]
    Candidate,
    Reviewed,
    ReplayPassed,
    FaultPassed,
    Approved,
    Staged,
    Canary,
    Active,
    Rejected,
    RolledBack,
}

impl State {
    pub(super) const BEFORE_APPROVAL: &[Self] =
        &[Self::Candidate, Self::Reviewed, Self::ReplayPassed, Self::FaultPassed];

    /// The `repair` command that moves a candidate on from here.
    pub fn next_command(self) -> Option<&'static str> {
        match self {
            Self::Candidate => Some("review"),
            Self::Reviewed | Self::ReplayPassed => Some("campaign"),
            Self::FaultPassed => Some("approve"),
            Self::Approved => Some("stage"),
            Self::Staged => Some("canary"),
            _ => None,
        }
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(json!(self).as_str().unwrap_or_default())
    }
}

/// Where a candidate came from. Each takes the same way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    Heal,
    Teach,
    #[default]
    Manual,
    ModelSuggestion,
    FleetPatch,
    Mined,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    pub schema_version: String,
    pub candidate_id: String,
    pub created_at: String,
    pub source: Source,
    pub note: String,
    pub workflow_name: String,
    pub prior_content_digest: String,
    pub proposed_content_digest: String,
    /// Of every file of the bundle, its deploy file too.
    pub prior_files_sha256: String,
    pub proposed_files_sha256: String,
    /// The candidate whose bundle is this one's prior.
    pub follows: Option<String>,
    /// Runs then use the repair's deploy file, and not the user's own.
    pub changes_deployment: bool,
    /// The hash of each set of screens.
    pub evidence: Vec<String>,
    pub binding_changes: Vec<Change>,
    pub contract_weakenings: Vec<Weakening>,
    pub state: State,
    pub history: Vec<Transition>,
    pub reviewed_by: Option<String>,
    pub replay_campaign: Option<Campaign>,
    pub fault_campaign: Option<Campaign>,
    pub(super) approval: Option<Value>,
    pub canary: CanaryLimit,
    pub canary_metrics: CanaryMetrics,
    pub rejection_reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transition {
    pub from_state: State,
    pub to_state: State,
    pub at: String,
    /// `human` or `automation`.
    pub actor_kind: String,
    pub actor_id: String,
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CampaignKind {
    /// The repair must act on the evidence and on drifted copies of it.
    Replay,
    /// It must refuse on faulted copies.
    Fault,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Campaign {
    pub campaign: CampaignKind,
    pub passed: bool,
    /// Without the cases that were skipped.
    pub total: usize,
    pub failed: usize,
    pub cases: Vec<Case>,
    pub completed_at: String,
}

impl Campaign {
    pub(super) fn of(campaign: CampaignKind, cases: Vec<Case>) -> Self {
        let total = cases.iter().filter(|case| !case.skipped).count();
        let failed = cases.iter().filter(|case| !case.passed).count();
        Self { campaign, passed: failed == 0, total, failed, cases, completed_at: clock::now() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CanaryLimit {
    pub max_runs: u32,
    pub started_at: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CanaryMetrics {
    pub runs_completed: u32,
    pub verified_runs: u32,
    /// A bad run ended the canary.
    pub halted: bool,
    pub halt_reason: Option<String>,
    pub last_run_at: Option<String>,
    /// How many runs in a row have found their record or form changed.
    #[serde(default)]
    pub(super) doubts: u32,
    /// A hash for each run that has been counted.
    pub(super) counted: Vec<String>,
}

impl Candidate {
    /// In its canary, or active.
    pub fn is_in_use(&self) -> bool {
        matches!(self.state, State::Canary | State::Active)
    }

    pub fn approved_by(&self) -> Option<&str> {
        self.approval.as_ref()?["approved_by"].as_str()
    }

    pub(super) fn has_the_prior_of(&self, other: &Self) -> bool {
        self.follows == other.follows && self.prior_content_digest == other.prior_content_digest
    }

    pub(super) fn follower<'c>(&self, all: &'c [Self]) -> Option<&'c Self> {
        all.iter().find(|later| later.is_in_use() && later.follows.as_ref() == Some(&self.candidate_id))
    }

    pub(super) fn expect(&self, states: &[State], done: &str) -> Result<()> {
        let (id, state) = (&self.candidate_id, self.state);
        if states.contains(&state) {
            return Ok(());
        }
        let next = state.next_command().map(|verb| format!("; its next step is `repair {verb} {id}`"));
        Err(invalid(format!(
            "{id} is in the state {state}, so it cannot be {done}{}",
            next.unwrap_or_default()
        )))
    }

    pub(super) fn move_to(&mut self, state: State, by: &str, note: &str) {
        self.history.push(Transition {
            from_state: std::mem::replace(&mut self.state, state),
            to_state: state,
            at: clock::now(),
            actor_kind: if by == AUTOMATION { "automation" } else { "human" }.to_owned(),
            actor_id: by.to_owned(),
            note: note.to_owned(),
        });
    }
}
