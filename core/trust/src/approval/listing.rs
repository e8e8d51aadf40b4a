//! What `item-approval show` prints.

use super::{Answer, ApprovalStore, Decision, Request};
use crate::Result;
use crate::disk::about;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    Waiting,
    Approved,
    Declined,
    /// The approval has been spent on a save.
    Used,
    /// Its time is up, or whoever asked has stopped waiting.
    Expired,
    /// There is an answer, but it does not count.
    InvalidAnswer,
}

impl ApprovalStore {
    pub fn status(&self, request: &Request) -> Status {
        if self.is_consumed(request) {
            return Status::Used;
        }
        match self.decision(request) {
            Ok(None) if self.is_abandoned(request) => Status::Expired,
            Ok(None) => Status::Waiting,
            Ok(Some(Answer { decision: Decision::Approve, .. })) => Status::Approved,
            Ok(Some(_)) => Status::Declined,
            Err(refusal) if refusal.code == "request_expired" => Status::Expired,
            Err(_) => Status::InvalidAnswer,
        }
    }

    /// The requests that can be read, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        let entries = std::fs::read_dir(self.run_dir.join(super::FOLDER)).into_iter().flatten().flatten();
        let read = |entry: std::fs::DirEntry| {
            self.request(entry.file_name().to_str()?.strip_prefix("request-")?.strip_suffix(".json")?).ok()
        };
        let mut requests: Vec<_> = entries.filter_map(read).collect();
        requests.sort_by(|a, b| (&a.created_at, &a.request_id).cmp(&(&b.created_at, &b.request_id)));
        requests
    }

    /// The waiting and approved requests, or `all`, as `openadapt.item-approval-list/v1`.
    pub fn show(&self, all: bool) -> Result<Value> {
        let run_dir = self.run_dir.canonicalize().map_err(about("run_unknown", &self.run_dir))?;
        let row = |request: Request| {
            let status = self.status(&request);
            let answer = self.stored_answer(&request).ok().flatten();
            let row = json!({
                "request_id": request.request_id,
                "request_sha256": request.digest(),
                "status": status,
                "run_id": request.run_id,
                "step_id": request.step_id,
                "step_index": request.step_index,
                "step_intent": request.step_intent,
                "step_class": request.class(),
                "mode": request.mode,
                "screenshot": run_dir.join(&request.screenshot).to_string_lossy(),
                "screenshot_sha256": request.screenshot_sha256,
                "created_at": request.created_at,
                "expires_at": request.expires_at,
                "qualification_case_kind": request.qualification_case_kind,
                "api_request": request.api_request,
                "decided_by": answer.as_ref().map(decided_by),
            });
            (all || matches!(status, Status::Waiting | Status::Approved)).then_some(row)
        };
        Ok(json!({
            "schema": "openadapt.item-approval-list/v1",
            "run_dir": run_dir.to_string_lossy(),
            "requests": self.requests().into_iter().filter_map(row).collect::<Vec<_>>(),
        }))
    }
}

fn decided_by(answer: &Answer) -> Value {
    let who = answer
        .delegate()
        .map_or_else(|| json!({"kind": "person", "id": answer.approver_id}), |who| json!(who));
    json!({
        "decision": answer.decision,
        "kind": who["kind"],
        "id": who["id"],
        "policy_ref": who["policy_ref"],
        "auth_method": answer.auth_method,
        "route": answer.route,
        "answered_at": answer.answered_at,
    })
}
