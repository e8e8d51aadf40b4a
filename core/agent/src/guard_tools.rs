//! The guard's three steps as tools, around a write that the agent makes itself.
//!
//! The operator's task file says which record and which values. The screen text is the agent's own
//! word, and nothing holds its write back, so only the read-back is independent of it.

use crate::schema::fits;
use crate::tools::{Arguments, Tools, check, error, pick, text, tool};
use crate::{Guarding, ServeOptions, lock};
use base64::prelude::{BASE64_STANDARD, Engine};
use openadapt_flow::VerifyConfig;
use openadapt_flow::guard::{Commit, Guard, GuardOptions, GuardedSave, Observation, Refusal, Result, Task};
use openadapt_flow::trust::Roster;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

const OPAQUE_ID: &str = "^[A-Za-z0-9][A-Za-z0-9._:-]{7,127}$";
const UNNAMED: &str = "unidentified-agent";
/// Past this, guards that hold no permit are let go. They resume from their folders.
const MOST_OPEN: usize = 64;

pub struct GuardTools {
    saves: GuardedSave,
    guarding: Guarding,
    options: ServeOptions,
    open: Mutex<HashMap<String, Arc<Mutex<Guard>>>>,
    /// Shared by the calls under way, so that closing can wait for them.
    calls: RwLock<()>,
}

impl GuardTools {
    pub fn new(guarding: Guarding, options: ServeOptions) -> std::result::Result<Self, String> {
        if !guarding.tasks.is_dir() {
            return Err(format!("there is no folder of tasks at {}", guarding.tasks.display()));
        }
        let config = VerifyConfig::load(&guarding.verify).map_err(|why| why.to_string())?;
        let mut guard_options = GuardOptions::new(&guarding.state);
        (guard_options.approval, guard_options.grant) = (guarding.approval, guarding.approvals.grant.clone());
        let (key_dir, root) =
            (guarding.approvals.key_dir.as_deref(), guarding.approvals.approver_root.as_deref());
        let roster = (key_dir.is_some() || root.is_some()).then(|| Roster::find(key_dir, root));
        guard_options.roster = roster.transpose().map_err(|why| why.message)?;
        let saves = GuardedSave::new(&config, &guard_options).map_err(|why| why.message)?;
        let warnings = saves.check_approvers(guarding.approvals.started_by.as_deref().unwrap_or(UNNAMED));
        for warning in warnings.unwrap_or_else(|why| vec![why.message]) {
            (options.log)(&format!("warning: {warning}"));
        }
        Ok(Self { saves, guarding, options, open: Mutex::default(), calls: RwLock::default() })
    }

    fn begin(&self, arguments: &Arguments) -> Result<Value> {
        let task = self.task(text(arguments, "task_id"))?;
        self.saves.needs_signed_answer(&task).inspect_err(|why| (self.options.log)(&why.message))?;
        // The operator's name for the agent counts before its own.
        let named = self.guarding.approvals.started_by.as_deref();
        let agent = named.or(arguments.get("agent_id").and_then(Value::as_str)).unwrap_or(UNNAMED);
        let guard = self.saves.begin(&task, text(arguments, "screen_text"), agent)?;
        let begun = json!({"guard_id": guard.id(), "identity": "verified"});
        let mut open = lock(&self.open);
        if open.len() >= MOST_OPEN {
            open.retain(|_, guard| guard.try_lock().map_or(true, |guard| guard.state() == "committed"));
        }
        open.insert(guard.id().to_owned(), Arc::new(Mutex::new(guard)));
        Ok(begun)
    }

    fn commit(&self, guard: &mut Guard, seen: &Observation) -> Result<Value> {
        Ok(match guard.commit(seen)? {
            Commit::Go => json!({"status": "go", "guard_id": guard.id(), "write_allowed": true}),
            Commit::Waiting(pending) => self.options.protect(
                json!({
                    "status": "waiting_for_approval",
                    "guard_id": guard.id(),
                    "write_allowed": false,
                    "approval_request_id": pending.request_id,
                    "approval_request_sha256": pending.request_sha256,
                }),
                json!({"approval_run_dir": pending.run_dir.to_string_lossy()}),
            ),
        })
    }

    fn confirm(&self, guard: &mut Guard) -> Result<Value> {
        let all: Value = serde_json::from_str(&guard.confirm()?.to_json()).unwrap_or_default();
        let open = [
            "verdict",
            "guard_id",
            "task_id",
            "outcome",
            "reason",
            "retry_allowed",
            "write_is_right",
            "what_to_do",
        ];
        Ok(self.options.protect(pick(&all, &open), pick(&all, &["receipt_path", "detail"])))
    }

    /// `None` if there never was such a guard.
    fn on_guard(&self, id: &str, step: impl FnOnce(&mut Guard) -> Result<Value>) -> Option<Result<Value>> {
        let mut open = lock(&self.open);
        let guard = match open.get(id) {
            Some(guard) => Arc::clone(guard),
            None => match self.resume(id)? {
                Ok(guard) => Arc::clone(open.entry(id.to_owned()).or_insert(Arc::new(Mutex::new(guard)))),
                Err(why) => return Some(Err(why)),
            },
        };
        drop(open);
        let mut guard = lock(&guard);
        let answer = step(&mut guard);
        if !matches!(guard.state(), "begun" | "waiting_for_approval" | "committed") {
            lock(&self.open).remove(id);
        }
        Some(answer)
    }

    /// Finds a guard that has ended, or that an earlier server began.
    fn resume(&self, id: &str) -> Option<Result<Guard>> {
        let view = openadapt_flow::read_document(self.guarding.state.join(id).join("guard.json")).ok()?;
        let resumed = self.task(view["task_id"].as_str()?).and_then(|task| self.saves.resume(&task));
        Some(match resumed {
            Ok(guard) if guard.id() == id => Ok(guard),
            Err(why) if why.code != "nothing_to_resume" => Err(why),
            _ => Err(Refusal::new("wrong_state", "this guard has ended")),
        })
    }

    fn task(&self, id: &str) -> Result<Task> {
        if !fits(OPAQUE_ID, id) {
            return Err(Refusal::new("task_invalid", "that is no task id"));
        }
        let task = Task::load(self.guarding.tasks.join(format!("{id}.json")))?;
        if task.id() == id {
            Ok(task)
        } else {
            Err(Refusal::new("task_invalid", "the file names another task"))
        }
    }
}

impl Tools for GuardTools {
    fn instructions(&self) -> &'static str {
        "Put these three calls around each save that you make in an app. With the record open, call guard_begin. With \
         the form filled, call guard_commit. Save only when its status is go, and only once. Then call guard_confirm. \
         Only VERIFIED means saved and checked. After any other verdict or a refusal, do not save; tell a person."
    }

    fn list(&self) -> Vec<Value> {
        let opaque = json!({"type": "string", "pattern": OPAQUE_ID});
        let guard_id = json!({"type": "string", "pattern": "^guard-[0-9a-f]{32}$"});
        let screen =
            json!({"type": "string", "maxLength": 256 << 10, "description": "The text of the open record."});
        let mut begin = tool(
            "guard_begin",
            "Check that the task is new and that its record is the open one. If refused, do not save.",
            json!({"task_id": opaque, "screen_text": screen, "agent_id": opaque}),
            &["task_id", "screen_text"],
        );
        let mut commit = tool(
            "guard_commit",
            "Ask for leave to save. On go, save once. On waiting_for_approval, call again later. If refused, do not save.",
            json!({
                "guard_id": guard_id,
                "screenshot_png_base64": {"type": "string", "maxLength": 8 << 20},
                "screen_text": screen,
                "reason": {"type": "string", "maxLength": 512, "description": "Why you save, for the person who approves."},
            }),
            &["guard_id"],
        );
        for tool in [&mut begin, &mut commit] {
            tool["annotations"]["readOnlyHint"] = json!(false);
            tool["annotations"]["idempotentHint"] = json!(false);
        }
        let about = "Read the app's records after your save. The verdict is VERIFIED, REFUTED or RECONCILIATION_REQUIRED.";
        vec![begin, commit, tool("guard_confirm", about, json!({"guard_id": guard_id}), &["guard_id"])]
    }

    fn call(&self, name: &str, arguments: Arguments) -> std::result::Result<Value, Value> {
        check(&self.list(), name, &arguments)?;
        let _under_way = self.calls.read().unwrap_or_else(PoisonError::into_inner);
        let id = text(&arguments, "guard_id");
        let answer = match name {
            "guard_begin" => Some(self.begin(&arguments)),
            "guard_commit" => {
                let seen = observation(&arguments)?;
                self.on_guard(id, |guard| self.commit(guard, &seen))
            }
            _ => self.on_guard(id, |guard| self.confirm(guard)),
        };
        let answer =
            answer.ok_or_else(|| error("there is no guard with that guard_id; call guard_begin first"))?;
        let ok = answer.is_ok();
        let mut answer = answer.unwrap_or_else(|why| {
            let refusal =
                json!({"refused": why.code, "message": in_fixed_words(why.code), "write_allowed": false});
            self.options.protect(refusal, json!({"detail": why.message}))
        });
        (answer["ok"], answer["approval_mode"]) = (json!(ok), json!(self.guarding.approval));
        Ok(answer)
    }

    fn close(&self) {
        drop(self.calls.write());
    }
}

fn observation(arguments: &Arguments) -> std::result::Result<Observation, Value> {
    let given = |name: &str| arguments.get(name).and_then(Value::as_str).map(str::to_owned);
    let mut seen = Observation::default();
    (seen.screen_text, seen.reason) = (given("screen_text"), given("reason"));
    let picture = BASE64_STANDARD.decode(text(arguments, "screenshot_png_base64"));
    seen.screenshot_png = picture.map_err(|_| error("screenshot_png_base64 is not base64"))?;
    Ok(seen)
}

/// The guard's own message may name paths and values.
fn in_fixed_words(code: &str) -> &'static str {
    match code {
        "identity_mismatch" => {
            "The screen does not show the task's record. Do not save; open the right record and begin again."
        }
        "identity_unreadable" => {
            "The open record could not be told from the screen text. Do not save; give the record's text."
        }
        "already_saved" | "already_committed" => "This task has had its one save. Do not save again.",
        "needs_reconciliation" => {
            "An earlier save of this task is in doubt. Do not save; a person must look at the record."
        }
        "already_there" => "The app's records already hold these values. Do not save.",
        "record_changed" | "screen_changed" => {
            "The record or the screen has changed. Do not save; look again and begin again."
        }
        "baseline_unreadable" => "The app's records could not be read. Do not save; try again later.",
        "task_unreadable" | "task_invalid" | "task_changed" => {
            "The task's file is missing, wrong or changed. Do not save; tell the operator."
        }
        "screenshot_required" => {
            "A person must see the form. Do not save yet; commit again with a screenshot."
        }
        "declined" => "A person said no to this save. Do not save.",
        "wrong_state" => "This guard is not at that step. Do not save.",
        _ => "The guard cannot allow this save. Do not save; give the operator the refusal's code.",
    }
}
