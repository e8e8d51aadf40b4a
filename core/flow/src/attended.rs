//! What a person can do about a run that stopped. See `docs/pauses.md`.
//!
//! A [`Refusal`]'s code may leave this computer. Its message may name paths.

mod journal;
mod pause;
mod resume;

pub use oaf_engine::attend::Action;
pub(crate) use pause::{Pause, Paused, Since, Status};
pub use resume::{Approval, Resume, approve};

use crate::run::Manifest;
use crate::trust::{PersonKey, Refusal, Result};
use crate::{ApprovalMode, Params, RunResult};
use journal::{Journal, PREPARED};
use oaf_model::canon;
use oaf_store::files::{self, Lock};
use oaf_store::run_folder::{Life, REPORT_JSON, life};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Locked while a decision is carried out.
const TURN: &str = ".attending";
const KEY_CHARS: std::ops::RangeInclusive<usize> = 16..=200;
const MOST_OPERATOR_BYTES: usize = 256;

/// What may be done about one pause.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Capability {
    /// It changes with the pause, and when it expires.
    pub digest: String,
    pub expires_at: String,
    pub allowed_actions: Vec<Action>,
    /// Of the save at which the run stands: `not_delivered`, `delivered` or `unknown`.
    pub delivery_state: &'static str,
    pub source_identity_required: bool,
    /// `verified` or `mismatch`, if the run got as far as a record.
    pub source_identity_status: Option<String>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    pub action: Action,
    pub capability_digest: String,
    /// 16 to 200 of `A-Za-z0-9._:-`. The same key gives the same decision.
    pub idempotency_key: String,
    pub operator: String,
    /// `human`, `automation` or `unknown`.
    pub decided_by: String,
}

impl Request {
    pub fn new(action: Action, capability_digest: &str, idempotency_key: &str, operator: &str) -> Self {
        Self {
            action,
            capability_digest: capability_digest.to_owned(),
            idempotency_key: idempotency_key.to_owned(),
            operator: operator.to_owned(),
            decided_by: "unknown".to_owned(),
        }
    }

    fn check(&self) -> Result<()> {
        let key = &self.idempotency_key;
        let is_plain = key.chars().all(|c| c.is_ascii_alphanumeric() || "._:-".contains(c));
        let why = if !is_plain || !KEY_CHARS.contains(&key.len()) {
            "an idempotency key is 16 to 200 letters, digits and any of . _ : -"
        } else if self.operator.trim().is_empty() || self.operator.len() > MOST_OPERATOR_BYTES {
            "a decision needs its operator's name, of at most 256 bytes"
        } else if !["human", "automation", "unknown"].contains(&self.decided_by.as_str()) {
            "decided_by is human, automation or unknown"
        } else {
            return Ok(());
        };
        Err(Refusal::new("bad_request", why))
    }
}

/// What the caller brings to an action that needs the app or its store. What is unset is the run's own.
#[derive(Default)]
#[non_exhaustive]
pub struct Setting<'a> {
    pub config: Option<PathBuf>,
    pub url: Option<String>,
    pub headed: bool,
    /// Any that are given must be the run's own.
    pub params: Params,
    /// It may only be stricter than the run's own.
    pub approval_mode: Option<ApprovalMode>,
    pub approvals: crate::ApprovalOptions,
    /// For `Reconcile`: what a person saw in the app, and their key. Without it the store is read again.
    pub finding: Option<(crate::guard::Finding, &'a PersonKey)>,
    pub hooks: crate::Hooks<'a>,
}

/// Holds no value, path or screen text, so it may leave this computer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    pub decision_id: String,
    pub action: Action,
    /// `completed`, `halted`, `rejected`, `needs_demonstration` or `escalated`.
    pub status: String,
    pub message: String,
    pub report_success: Option<bool>,
    /// Always `None`: a run goes on as far as it can.
    pub next_transition: Option<String>,
    /// Of the `report.json` that the decision led to.
    pub transition_receipt_digest: Option<String>,
}

/// Writes nothing. A rejected run keeps its capability, so that its decision can be asked for again.
pub fn capability(run_dir: &Path) -> Option<Capability> {
    Paused::open(run_dir).ok().map(|paused| paused.capability())
}

/// `given`, with the approval options that the run began with.
pub fn approvals(run_dir: &Path, given: &crate::ApprovalOptions) -> Result<crate::ApprovalOptions> {
    Manifest::read(run_dir)
        .map_err(|why| Refusal::new("no_pause", why.to_string()))?
        .approvals(run_dir, given)
}

/// Whether a live process is running it, or carrying out a decision about it.
pub fn is_under_way(run_dir: &Path) -> bool {
    life(&run_dir.join(TURN)) == Life::UnderWay
        || Manifest::read(run_dir).is_ok_and(|manifest| manifest.life(run_dir) == Life::UnderWay)
}

/// Refuses a request that [`act`] would, and does nothing. `Some` if this key has been decided.
pub fn check(run_dir: &Path, request: &Request) -> Result<Option<Decision>> {
    request.check()?;
    match Journal::read(run_dir)?.earlier(request)? {
        Some(noted) => Ok(Some(noted.decision.clone()).filter(|decision| decision.status != PREPARED)),
        None => admit(run_dir, request).map(|_| None),
    }
}

/// Carries out one decision, once. A second caller waits up to a minute for the first.
pub fn act(run_dir: &Path, request: &Request, setting: Setting<'_>) -> Result<Decision> {
    request.check()?;
    let _turn = take_turn(run_dir)?;
    let mut journal = Journal::read(run_dir)?;
    let earlier = journal.earlier(request)?.map(|noted| noted.decision.clone());
    let (at, paused) = match earlier {
        Some(decision) if decision.status != PREPARED => return Ok(decision),
        Some(cut_short) => {
            let at =
                journal.decisions.iter().position(|noted| noted.decision == cut_short).unwrap_or_default();
            (at, left_to_do(run_dir, request.action, &journal.decisions[at].pause_id)?)
        }
        None => {
            let paused = admit(run_dir, request)?;
            let at = journal.prepare(request, paused.id())?;
            journal.write(run_dir)?;
            (at, Some(paused))
        }
    };
    if let Some(Err(refusal)) = paused.map(|paused| carry_out(&paused, request.action, setting)) {
        // Nothing came of it, so the key stays free for when the cause is put right.
        journal.decisions.remove(at);
        let _ = journal.write(run_dir);
        return Err(refusal);
    }
    let decision = conclude(run_dir, &journal.decisions[at].decision)?;
    journal.decisions[at].decision = decision.clone();
    // It has happened all the same, and a repeat of the key finds that out.
    let _ = journal.write(run_dir);
    Ok(decision)
}

fn admit(run_dir: &Path, request: &Request) -> Result<Paused> {
    let paused = Paused::open(run_dir)?;
    if paused.capability().digest != request.capability_digest {
        let why = "the pause has changed, or its capability has expired; look at the queue again";
        return Err(Refusal::new("capability_mismatch", why));
    }
    check_action(&paused, request.action).map(|()| paused)
}

fn check_action(paused: &Paused, action: Action) -> Result<()> {
    paused.check_open()?;
    if !paused.allows(action) {
        let offered: Vec<_> = paused.capability().allowed_actions.iter().map(|it| it.as_str()).collect();
        let why = format!("this pause does not allow {}, only {}", action.as_str(), offered.join(", "));
        return Err(Refusal::new("action_not_allowed", why));
    }
    match action {
        Action::Continue | Action::Skip => paused.check_fresh(),
        Action::Reject => paused.check_unwritten(),
        _ => Ok(()),
    }
}

/// The pause on which to finish a decision whose process died. `None` if it had got to its end.
fn left_to_do(run_dir: &Path, action: Action, pause_id: &str) -> Result<Option<Paused>> {
    match Paused::open(run_dir) {
        Ok(paused) if paused.id() == pause_id && action == Action::Reject => {
            let is_done = paused.pause.status == Status::Rejected && paused.report().canceled;
            Ok((!is_done).then_some(paused))
        }
        // The skip itself is in the ledger before the run begins.
        Ok(paused) if paused.pause.killed && paused.id() != pause_id && action == Action::Skip => Ok(None),
        Ok(paused) if paused.id() == pause_id || paused.pause.killed => {
            check_action(&paused, action).map(|()| Some(paused))
        }
        Err(refusal) if refusal.code == "busy" => Err(refusal),
        _ if action == Action::Reject => {
            Err(Refusal::new("capability_mismatch", "the run went on before it could be rejected"))
        }
        _ => Ok(None),
    }
}

fn carry_out(paused: &Paused, action: Action, setting: Setting<'_>) -> Result<()> {
    match (action, setting.finding) {
        (Action::Reject, _) => paused.reject().map(drop),
        (Action::Reconcile, Some((finding, key))) => {
            paused.settle(finding, &paused.roster(&setting.approvals)?, key).map(drop)
        }
        (Action::Continue | Action::Skip | Action::Reconcile, _) => {
            let run = paused.prepare(&setting, Some(action))?;
            if action == Action::Skip {
                paused.skip()?;
            }
            let result = paused.go_on(run, setting.hooks)?;
            let unkept = || {
                Refusal::new("write_failed", format!("{} {}", result.summary(), result.warnings().join("; ")))
            };
            result.is_kept().then_some(()).ok_or_else(unkept)
        }
        _ => Ok(()),
    }
}

fn conclude(run_dir: &Path, prepared: &Decision) -> Result<Decision> {
    let decided = |status| Decision::new(prepared.decision_id.clone(), prepared.action, status);
    match prepared.action {
        Action::Reject => Ok(decided("rejected")),
        Action::Teach => Ok(decided("needs_demonstration")),
        Action::Escalate => Ok(decided("escalated")),
        _ => {
            let result = RunResult::load(run_dir).map_err(cannot)?;
            let digest = crate::files::read(&run_dir.join(REPORT_JSON), |bytes| Ok(canon::sha256(bytes)));
            Ok(Decision {
                report_success: Some(result.is_success()),
                transition_receipt_digest: digest.ok().map(|digest| format!("sha256:{digest}")),
                ..decided(if result.is_finished() { "completed" } else { "halted" })
            })
        }
    }
}

/// The status of the newest decision about this pause.
pub(crate) fn last_decision(paused: &Paused) -> Option<String> {
    let id = paused.id();
    let newest = Journal::read(&paused.dir).ok()?.decisions.into_iter().rfind(|noted| noted.pause_id == id);
    newest.map(|noted| noted.decision.status)
}

fn take_turn(run_dir: &Path) -> Result<Lock> {
    // So that no other folder gains a lock file.
    Manifest::read(run_dir).map_err(|why| Refusal::new("no_pause", why.to_string()))?;
    let busy = |why| Refusal::new("busy", files::cannot("decide about", run_dir)(why).0);
    Lock::take(&run_dir.join(TURN)).map_err(busy)
}

fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    Ok(files::replace(path, &files::pretty(value)?).map_err(files::cannot("write", path))?)
}

fn cannot(why: impl ToString) -> Refusal {
    Refusal::new("cannot_resume", why.to_string())
}
