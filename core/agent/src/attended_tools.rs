//! The tools that carry a person's decision about a paused run. What a decision does is up to `flow::attended`.

use crate::service::{Failure, Service};
use crate::tools::{Arguments, Gate, text, tool};
use crate::{approvals, lock};
use openadapt_flow::attended::{self, Action, Decision, Request, Setting};
use openadapt_flow::attention;
use openadapt_flow::trust::Refusal;
use serde_json::{Value, json};
use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// A call whose save waits for approval is answered after this, well before clients give up on it.
const PATIENCE: Duration = Duration::from_secs(30);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

struct Decides {
    action: Action,
    name: &'static str,
    /// The argument that must be true.
    flag: &'static str,
    about: &'static str,
    question: &'static str,
}

const TOOLS: [Decides; 6] = [
    Decides {
        action: Action::Continue,
        name: "continue_attention",
        flag: "human_completed",
        about: "Go on with a paused run, once a person has dealt with what stopped it. An entry that they made by \
            hand is checked, and not made again.",
        question: "Go on with this run? If you made the entry yourself, it is checked and not made again. \
            Otherwise the run may save it now.",
    },
    Decides {
        action: Action::Skip,
        name: "skip_attention",
        flag: "confirmed_not_applicable",
        about: "Go on without one of several saves, which stopped because the record holds its values already.",
        question: "Leave out the save whose values the record holds already? The run may then make its other saves.",
    },
    Decides {
        action: Action::Reject,
        name: "reject_attention",
        flag: "confirm_run_must_not_proceed",
        about: "End a paused run for good. It is not offered once a save may have been sent.",
        question: "End this run for good? It cannot be continued afterwards.",
    },
    Decides {
        action: Action::Teach,
        name: "teach_attention",
        flag: "request_demonstration",
        about: "Note that the task should be shown again. The run stays paused.",
        question: "Ask for this task to be shown again? The run stays paused.",
    },
    Decides {
        action: Action::Escalate,
        name: "escalate_attention",
        flag: "request_assistance",
        about: "Note that a colleague should look at this run. It stays paused.",
        question: "Hand this run to a colleague? It stays paused.",
    },
    Decides {
        action: Action::Reconcile,
        name: "reconcile_attention",
        flag: "request_reconciliation",
        about: "Read the app's records again for a save that is in doubt. It never sends that save again.",
        question: "Read the app's records again, to see whether the save arrived? It is not sent again.",
    },
];

type Decided = Result<Decision, Refusal>;
/// A run folder, an action, a capability digest and an idempotency key.
type Key = (PathBuf, &'static str, String, String);

/// The decisions that are being carried out, so that a repeat joins the first call.
#[derive(Default)]
pub struct UnderWay(Mutex<HashMap<Key, Arc<OnceLock<Decided>>>>);

pub fn list(service: &Service) -> Vec<Value> {
    let describe = |one: &Decides| {
        let from_the_item =
            |pattern, what| json!({"type": "string", "pattern": pattern, "description": what});
        let arguments = json!({
            "attention_id": from_the_item("^[0-9a-f]{24}$", "An id from list_needs_attention."),
            "capability_digest": from_the_item("^sha256:[0-9a-f]{64}$", "That item's capability.digest."),
            "idempotency_key": {
                "type": "string", "minLength": 16, "maxLength": 200, "pattern": "^[A-Za-z0-9._:-]{16,200}$",
                "description": "Your id for this one decision. Use the same one for every repeat.",
            },
            one.flag: {"type": "boolean", "const": true, "description": "The person has asked for this."},
        });
        let about = format!("{} The person confirms it in a form.", one.about);
        let mut tool = tool(
            one.name,
            &about,
            arguments,
            &["attention_id", "capability_digest", "idempotency_key", one.flag],
        );
        let may_save = matches!(one.action, Action::Continue | Action::Skip);
        tool["annotations"] = json!({
            "readOnlyHint": false,
            "destructiveHint": may_save || one.action == Action::Reject,
            "idempotentHint": true,
            "openWorldHint": may_save || one.action == Action::Reconcile,
        });
        tool
    };
    TOOLS.iter().filter(|_| service.is_attended()).map(describe).collect()
}

pub fn has(name: &str) -> bool {
    TOOLS.iter().any(|one| one.name == name)
}

/// One call, whose arguments fit its tool.
pub struct Call<'a> {
    service: &'a Arc<Service>,
    tool: &'static Decides,
    attention_id: &'a str,
    run_dir: PathBuf,
    request: Request,
}

impl<'a> Call<'a> {
    pub fn new(service: &'a Arc<Service>, name: &str, arguments: &'a Arguments) -> Result<Self, Failure> {
        let tool = TOOLS.iter().find(|one| one.name == name).ok_or("this server has no such tool")?;
        let attention_id = text(arguments, "attention_id");
        let run_dir = attention::folder(&service.runs_dir, attention_id)
            .ok_or("no run that needs attention has that id")?;
        let (digest, key) = (text(arguments, "capability_digest"), text(arguments, "idempotency_key"));
        let mut request = Request::new(tool.action, digest, key, service.agent_id());
        // Only the client says that a person filled in the form.
        "automation".clone_into(&mut request.decided_by);
        Ok(Self { service, tool, attention_id, run_dir, request })
    }

    /// Nobody is asked about a decision that would be refused, or that was made before.
    pub fn gate(&self) -> Result<Gate, Failure> {
        let under_way = lock(&self.service.decisions.0).get(&self.key()).cloned();
        if let Some(decided) = under_way {
            return Ok(Gate::Answered(self.wait_for(&decided)));
        }
        let refusal = match attended::check(&self.run_dir, &self.request) {
            Ok(None) => return Ok(Gate::Ask(self.question())),
            Ok(Some(decision)) => return Ok(Gate::Answered(self.result(&Ok(decision)))),
            Err(refusal) if refusal.code == "busy" => return Ok(Gate::Answered(self.result(&Err(refusal)))),
            Err(refusal) => refusal,
        };
        match attended::capability(&self.run_dir) {
            None => Err("this run has no open pause; call list_needs_attention again"),
            Some(now) if now.digest != self.request.capability_digest => {
                Err("that is not this item's capability digest; call get_attention_item again")
            }
            Some(now) if !now.allowed_actions.contains(&self.tool.action) => {
                Err("this pause does not allow that action; see its capability.allowed_actions")
            }
            Some(_) => Ok(Gate::Answered(self.result(&Err(refusal)))),
        }
    }

    /// The decision has a thread of its own, so it outlives the call.
    pub fn act(&self) -> Result<Value, Failure> {
        let mut under_way = lock(&self.service.decisions.0);
        let decided = under_way.get(&self.key()).cloned().unwrap_or_default();
        if let Entry::Vacant(free) = under_way.entry(self.key()) {
            let (key, request, slot) = (self.key(), self.request.clone(), Arc::clone(&decided));
            self.service.in_the_background(move |service| {
                let work = std::panic::AssertUnwindSafe(|| carry_out(service, &key.0, &request));
                let failed = |_| Err(Refusal::new("server_failed", "the server failed during this decision"));
                slot.get_or_init(|| std::panic::catch_unwind(work).unwrap_or_else(failed));
                lock(&service.decisions.0).remove(&key);
            })?;
            free.insert(Arc::clone(&decided));
        }
        drop(under_way);
        Ok(self.wait_for(&decided))
    }

    fn key(&self) -> Key {
        let Request { capability_digest, idempotency_key, .. } = self.request.clone();
        (self.run_dir.clone(), self.tool.name, capability_digest, idempotency_key)
    }

    /// Names the run by its ids, since a form too leaves this computer.
    fn question(&self) -> String {
        let subject = self.run_dir.file_name().and_then(|name| self.service.subject_of(name.to_str()?));
        let known = subject.and_then(|subject| subject.workflow.zip(subject.request_id));
        let run = known.map(|(workflow, request_id)| format!("Request {request_id} of {workflow}. "));
        let item = attention::item(&self.service.runs_dir, &self.run_dir);
        let headline = item.map_or("", |item| item.headline);
        format!("{}{headline}\n{}\n(Item {})", run.unwrap_or_default(), self.tool.question, self.attention_id)
    }

    fn wait_for(&self, decided: &OnceLock<Decided>) -> Value {
        let began = Instant::now();
        while began.elapsed() < PATIENCE || !approvals::is_waiting(&self.run_dir) {
            if let Some(decided) = decided.get() {
                return self.result(decided);
            }
            std::thread::sleep(LOOK_AGAIN);
        }
        self.answer(json!({
            "status": "prepared",
            "reason": "waiting_for_approval",
            "message": "The run went on, and its save waits for a person's yes. Call get_run, or repeat this call.",
        }))
    }

    fn result(&self, decided: &Decided) -> Value {
        match decided {
            Ok(decision) => self.answer(json!(decision)),
            Err(refusal) => {
                let answer = self.answer(json!({
                    "status": "refused",
                    "code": refusal.code,
                    "message": "The action was refused. Look at the run with get_run, and tell the person the code.",
                }));
                self.service.options.protect(answer, json!({"detail": refusal.message}))
            }
        }
    }

    fn answer(&self, mut answer: Value) -> Value {
        answer["success"] = json!(answer["status"] == "completed" && answer["report_success"] == true);
        (answer["attention_id"], answer["action"]) = (json!(self.attention_id), json!(self.tool.action));
        answer
    }
}

fn carry_out(service: &Service, run_dir: &Path, request: &Request) -> Decided {
    let run = service.production().map(|production| production.run.clone()).unwrap_or_default();
    let act = |hooks: openadapt_flow::Hooks<'_>| {
        let mut setting = Setting::default();
        (setting.config, setting.approvals) = (run.config, run.approvals);
        // Whoever started the run stays its starter, and so cannot answer it.
        setting.approvals.started_by = None;
        (setting.headed, setting.hooks) = (service.options.headed, hooks);
        attended::act(run_dir, request, setting)
    };
    if !matches!(request.action, Action::Continue | Action::Skip | Action::Reconcile) {
        return act(openadapt_flow::Hooks::default());
    }
    let canceled = || Err(Refusal::new("canceled", "no browser was free in time, or the server is closing"));
    service.with_a_browser(approvals::Approval::CanBeAsked, act).unwrap_or_else(canceled)
}
