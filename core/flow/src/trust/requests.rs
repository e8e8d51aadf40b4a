//! Requests for approval as an approver sees them, and the answers to them.

use super::{PersonKey, Result, Roster, named};
use oaf_trust::approval::{self, Answered, ApprovalStore, Field, Identity, Reply, Status};
use oaf_trust::grant::Kind;
use serde::Serialize;
use serde_json::json;
use std::path::{Path, PathBuf};

/// One save that was put to an approver. An answer that names `request_sha256` covers all that is here.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Request {
    pub run_dir: PathBuf,
    pub request_id: String,
    pub request_sha256: String,
    pub status: Status,
    pub workflow_name: String,
    pub step_id: String,
    pub step_index: usize,
    pub step_intent: String,
    pub step_class: String,
    pub started_by: Option<String>,
    /// Which record is open, as label and text.
    pub record: Vec<(String, String)>,
    pub fields: Vec<Field>,
    /// Why this save would be shown to somebody even under `problems_only`.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    /// An agent's own account of why it saves, and of what it saw.
    pub reason: Option<String>,
    pub seen_text: Option<String>,
    pub instruction_like: Vec<String>,
    pub screenshot: PathBuf,
    pub created_at: String,
    pub expires_at: String,
    pub answered_by: Option<String>,
}

impl Request {
    /// The requests in a run's or a guard's folder, oldest first. One that has been tampered with is left out.
    pub fn list(run_dir: impl AsRef<Path>) -> Vec<Self> {
        let run_dir = run_dir.as_ref();
        let Ok(store) = store(run_dir) else { return Vec::new() };
        store.requests().into_iter().filter_map(|request| Self::of(run_dir, &store, request)).collect()
    }

    /// The requests that wait for an answer in `folder`, or in a folder directly under it. Oldest first.
    pub fn waiting(folder: impl AsRef<Path>) -> Vec<Self> {
        let children = folder.as_ref().read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let all =
            children.chain([folder.as_ref().to_owned()]).filter(|dir| dir.is_dir()).flat_map(Self::list);
        let mut waiting: Vec<_> = all.filter(|request| request.status == Status::Waiting).collect();
        waiting.sort_by(|one, other| one.created_at.cmp(&other.created_at));
        waiting
    }

    /// Refuses a picture that has been replaced.
    pub fn screenshot_png(&self) -> Result<Vec<u8>> {
        let store = store(&self.run_dir)?;
        let stored = store.request(&self.request_id)?;
        if stored.digest() != self.request_sha256 {
            return Err(super::Refusal::new(
                "request_digest_mismatch",
                "the request has changed; list it again",
            ));
        }
        store.screenshot(&stored)
    }

    fn of(run_dir: &Path, store: &ApprovalStore, request: approval::Request) -> Option<Self> {
        let (details, status) = (store.details(&request).ok()?, store.status(&request));
        let answer = store.stored_answer(&request).ok().flatten().filter(|_| status != Status::InvalidAnswer);
        // A run's provenance only repeats its details, for readers that know nothing else.
        let account =
            request.provenance.clone().filter(|by| by.task_scope.is_some() || details.record.is_empty());
        let account = account.unwrap_or_default();
        Some(Self {
            run_dir: run_dir.to_owned(),
            request_sha256: request.digest(),
            status,
            step_class: request.class().to_owned(),
            started_by: request.started_by().map(str::to_owned),
            screenshot: run_dir.join(&request.screenshot),
            answered_by: answer.as_ref().and_then(approval::Answer::by).map(str::to_owned),
            request_id: request.request_id,
            workflow_name: request.workflow_name,
            step_id: request.step_id,
            step_index: request.step_index,
            step_intent: request.step_intent,
            record: details.record,
            fields: details.fields,
            problems: details.problems,
            notes: details.notes,
            reason: account.reason,
            seen_text: account.seen_text,
            instruction_like: account.instruction_like,
            created_at: request.created_at,
            expires_at: request.expires_at,
        })
    }
}

fn store(run_dir: &Path) -> Result<ApprovalStore> {
    Roster::of_run(run_dir).map(|roster| ApprovalStore::new(run_dir, roster.0))
}

/// What an approver says about a request that they were shown.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    pub request_id: String,
    pub request_sha256: String,
    /// `wrong_values`, `wrong_record` or `screen_problem`. `None` approves.
    pub decline: Option<String>,
    /// These two are a person's. A [`Delegate`] brings its own.
    pub decided_by: String,
    pub route: String,
}

impl Answer {
    /// A yes from a person at this computer.
    pub fn new(request_id: impl Into<String>, request_sha256: impl Into<String>) -> Self {
        Self {
            request_id: request_id.into(),
            request_sha256: request_sha256.into(),
            decline: None,
            decided_by: "human".to_owned(),
            route: approval::DESKTOP_ROUTE.to_owned(),
        }
    }

    /// [`Roster::answer`] with the roster that the run names.
    pub fn submit(&self, run_dir: &Path, key: &PersonKey) -> Result<String> {
        Roster::of_run(run_dir)?.answer(run_dir, self, key)
    }

    /// [`Roster::answer_as`] with the roster that the run names.
    pub fn submit_as(&self, run_dir: &Path, delegate: &Delegate) -> Result<String> {
        Roster::of_run(run_dir)?.answer_as(run_dir, self, delegate)
    }

    fn reply(&self) -> Result<Reply<'_>> {
        Ok(Reply {
            request_id: &self.request_id,
            request_sha256: &self.request_sha256,
            decline: self.decline.as_deref().map(named).transpose()?,
            decided_by: &self.decided_by,
            route: &self.route,
        })
    }
}

/// An agent or a system that answers under the run's grant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delegate {
    /// `agent` or `system`.
    pub kind: String,
    /// Exactly as the grant names it.
    pub id: String,
    pub on_behalf_of: Option<String>,
    /// `local_cli`, `mcp` or `webhook`.
    pub route: String,
}

impl Delegate {
    /// An agent on this computer.
    pub fn new(id: impl Into<String>) -> Self {
        Self { kind: "agent".to_owned(), id: id.into(), on_behalf_of: None, route: "local_cli".to_owned() }
    }

    pub fn over_mcp(id: impl Into<String>) -> Self {
        Self { route: "mcp".to_owned(), ..Self::new(id) }
    }
}

impl Roster {
    /// The roster that a run's folder names, for showing and answering. The run checks each answer by its own.
    pub fn of_run(run_dir: &Path) -> Result<Self> {
        approval::named_by(run_dir).map_or_else(|| Self::find(None, None), |named| Ok(Self(named)))
    }

    /// The open requests in a run's or a guard's folder, or `all` of them, as `openadapt.item-approval-list/v1`.
    pub fn requests(&self, run_dir: &Path, all: bool) -> Result<String> {
        ApprovalStore::new(run_dir, self.0.clone()).show(all).map(|list| super::pretty(&list))
    }

    /// Signs and stores a person's answer, and returns `{"ok": true, ...}`. One that would not count is refused.
    pub fn answer(&self, run_dir: &Path, answer: &Answer, key: &PersonKey) -> Result<String> {
        ApprovalStore::new(run_dir, self.0.clone()).answer(answer.reply()?, &key.0).map(as_json)
    }

    /// The same with a key that is held elsewhere. `sign` returns `ed25519:` and the signature in hex.
    pub fn answer_through(
        &self,
        run_dir: &Path,
        answer: &Answer,
        public_key: &str,
        sign: &dyn Fn(&[u8]) -> Result<String>,
    ) -> Result<String> {
        ApprovalStore::new(run_dir, self.0.clone())
            .answer_through(answer.reply()?, public_key, sign)
            .map(as_json)
    }

    /// The same for a delegate, whose answer is not signed.
    pub fn answer_as(&self, run_dir: &Path, answer: &Answer, delegate: &Delegate) -> Result<String> {
        let Delegate { kind, id, on_behalf_of, route } = delegate;
        let identity = Identity::delegate(named::<Kind>(kind)?, id, on_behalf_of.as_deref(), route)?;
        let reply = Reply { decided_by: "automation", route, ..answer.reply()? };
        ApprovalStore::new(run_dir, self.0.clone()).answer_as(reply, identity).map(as_json)
    }
}

fn as_json(answered: Answered) -> String {
    json!(answered).to_string()
}
