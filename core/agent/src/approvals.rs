//! Whether anyone could approve a server's saves, and the tools of an agent that a person has let answer.

use crate::catalog::Entry;
use crate::service::{Failure, Service};
use crate::tools::{Arguments, pick, saving, text, tool};
use crate::{Log, Production, book};
use openadapt_flow::trust::{Answer, Delegate, Request, Status};
use openadapt_flow::{ApprovalMode, Approver, Proposal};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;

/// How a run gets its yes.
#[derive(Clone, Copy, PartialEq)]
pub enum Approval {
    NotNeeded,
    CanBeAsked,
    NobodyToAsk,
}

impl Approval {
    /// Found for each run, so that an approver who is set up later needs no restart.
    pub fn of(production: &Production, entry: &Entry) -> Self {
        match entry.approval_mode {
            ApprovalMode::NotGated => Self::NotNeeded,
            _ if check(production, entry).is_ok() => Self::CanBeAsked,
            _ => Self::NobodyToAsk,
        }
    }
}

/// With it, a run that needs a yes fills the form and pauses at its save.
pub struct Nobody;

impl Approver for Nobody {
    fn approve(&mut self, _: &Proposal) -> bool {
        false
    }

    fn was_answered(&self) -> bool {
        false
    }
}

fn check(production: &Production, entry: &Entry) -> openadapt_flow::Result<Vec<String>> {
    let mut run = production.run.clone();
    (run.bundle, run.approval_mode) = (entry.dir.clone(), Some(entry.approval_mode));
    run.check_approvers()
}

pub fn warn_if_nobody_could_answer(production: &Production, entries: &[Entry], log: Log) {
    let is_gated = |entry: &&Entry| entry.workflow.is_ok() && entry.approval_mode != ApprovalMode::NotGated;
    let warnings = entries.iter().filter(is_gated).flat_map(|entry| {
        check(production, entry)
            .unwrap_or_else(|why| vec![format!("runs that need a yes will stop at their save: {why}")])
    });
    warnings.collect::<BTreeSet<_>>().iter().for_each(|warning| log(&format!("warning: {warning}")));
}

pub fn is_waiting(run_dir: &Path) -> bool {
    Request::list(run_dir).last().is_some_and(|request| request.status == Status::Waiting)
}

pub fn has_asked(run_dir: &Path) -> bool {
    !Request::list(run_dir).is_empty()
}

/// The agent's id, if it may answer.
pub fn delegate(service: &Service) -> Option<&str> {
    service.production().filter(|production| production.delegated).map(|_| service.agent_id())
}

pub fn list(service: &Service) -> Vec<Value> {
    if delegate(service).is_none() {
        return Vec::new();
    }
    let run_id = json!({"type": "string", "pattern": book::RUN_ID, "description": "A run in this server's runs folder."});
    let answer = json!({
        "run_id": run_id,
        "request_id": {"type": "string", "pattern": "^[0-9a-f]{32}$"},
        "request_sha256": {"type": "string", "pattern": "^sha256:[0-9a-f]{64}$"},
        "decision": {"type": "string", "enum": ["approve", "decline"]},
        "decline_reason": {"type": "string", "enum": ["wrong_values", "wrong_record", "screen_problem"]},
    });
    let about = "Approve or decline one waiting save, under a grant that a person signed. You cannot answer a run \
        that you started. A decline needs a decline_reason.";
    let required = ["run_id", "request_id", "request_sha256", "decision"];
    vec![
        tool(
            "list_approval_requests",
            "List a run's saves that wait for a yes.",
            json!({"run_id": run_id}),
            &["run_id"],
        ),
        saving(tool("answer_approval_request", about, answer, &required), true),
    ]
}

pub fn call(service: &Service, name: &str, arguments: &Arguments) -> Result<Value, Failure> {
    let run_dir = service.runs_dir.join(text(arguments, "run_id"));
    // A link could lead out of the runs folder.
    if !run_dir.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return Err("this server knows no run with that run_id");
    }
    if name == "list_approval_requests" {
        let open = |request: &Request| matches!(request.status, Status::Waiting | Status::Approved);
        let requests = Request::list(&run_dir).into_iter().filter(open).map(|request| row(service, &request));
        return Ok(json!({"ok": true, "requests": requests.collect::<Value>()}));
    }
    let mut answer = Answer::new(text(arguments, "request_id"), text(arguments, "request_sha256"));
    answer.decline = arguments.get("decline_reason").and_then(Value::as_str).map(str::to_owned);
    if answer.decline.is_some() != (text(arguments, "decision") == "decline") {
        return Err("a decline needs a decline_reason, and an approval takes none; nothing was answered");
    }
    Ok(match answer.submit_as(&run_dir, &Delegate::over_mcp(service.agent_id())) {
        Ok(stored) => {
            let stored: Value = serde_json::from_str(&stored).unwrap_or_default();
            pick(&stored, &["ok", "request_id", "decision", "answer_sha256"])
        }
        Err(why) => {
            let message = "The answer was refused. You may answer only an open request of another agent's run, \
                and only as far as a person's grant allows.";
            let refusal = json!({"ok": false, "code": why.code, "message": message});
            service.options.protect(refusal, json!({"detail": why.message}))
        }
    })
}

fn row(service: &Service, request: &Request) -> Value {
    let all = json!(request);
    let open = [
        "request_id",
        "request_sha256",
        "status",
        "step_id",
        "step_index",
        "step_class",
        "created_at",
        "expires_at",
    ];
    let mut row = pick(&all, &open);
    row["mode"] = json!(ApprovalMode::EachItem);
    service.options.protect(row, all)
}
