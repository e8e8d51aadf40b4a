//! The state folder. The ledger decides; these files show its state in the Python openadapt-flow's
//! layout, and `tasks/` is also where that program and this one see each other's saves.

use super::{Refusal, Result};
use oaf_engine::guard::RecordPrint;
use oaf_engine::save::Standing;
use oaf_engine::verify::receipt::Execution;
use oaf_model::ledger::{Entry, Logged};
use oaf_model::parse;
use oaf_model::report::Outcome;
use oaf_store::files;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub(super) const NOTES_SCHEMA: &str = "openadapt.guard-notes/v1";

/// What a guard must remember across a restart. It holds no record value.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Notes {
    pub schema_version: String,
    pub guard_id: String,
    pub agent_id: String,
    pub state: String,
    /// The ledger's keyed hash of the task and its checks.
    pub fingerprint: String,
    /// The stored record and the ledger's newest position when the guard began.
    pub record: RecordPrint,
    pub since: u64,
    /// The id and digest of the request for approval.
    pub request: Option<(String, String)>,
    /// As `guard.json` shows it.
    pub approval: Option<Value>,
    pub signer: Option<String>,
    /// Who answered under a grant, as a receipt names them.
    pub delegate: Option<Value>,
    /// Another guard was begun on this task before.
    pub is_a_retry: bool,
    /// The ledger position of the verdict that the receipt is about.
    pub receipt_at: u64,
    pub execution: Option<Execution>,
}

impl Notes {
    /// The guard may yet be given a permit.
    pub fn is_open(&self) -> bool {
        matches!(self.state.as_str(), "begun" | "waiting_for_approval")
    }
}

#[derive(Clone, Debug)]
pub(super) struct Folder(pub PathBuf);

impl Folder {
    pub fn guard(&self, guard_id: &str) -> PathBuf {
        self.0.join(guard_id)
    }

    pub fn ledger(&self) -> PathBuf {
        self.0.join("ledger.db")
    }

    fn task(&self, task_id: &str) -> PathBuf {
        self.0.join("tasks").join(format!("{task_id}.json"))
    }

    fn latest(&self, task_id: &str) -> PathBuf {
        self.0.join("latest").join(format!("{task_id}.json"))
    }

    /// A file that is there but cannot be read still takes the task.
    pub fn task_state(&self, task_id: &str) -> Option<Value> {
        let path = self.task(task_id);
        if path.symlink_metadata().is_err_and(|why| why.kind() == ErrorKind::NotFound) {
            return None;
        }
        Some(read(&path).filter(Value::is_object).unwrap_or_else(|| json!({"state": "unknown"})))
    }

    /// Refuses a task under which a save may have left, by the ledger or by another program's file.
    pub fn check_free(&self, task_id: &str, history: &[Logged]) -> Result<()> {
        let standing = Standing::of(history);
        let file = self.task_state(task_id);
        let saved = match &file {
            _ if standing.intent.is_some() => !is_in_doubt(&standing, file.as_ref()),
            Some(file) if !is_ours(file, history) => file["verdict"] == "VERIFIED",
            _ => return Ok(()),
        };
        Err(if saved {
            Refusal::new(
                "already_saved",
                format!("task {task_id} has been saved; a new entry needs a new id"),
            )
        } else {
            let fix = "look at the record, then settle it with `openadapt-flow reconcile`";
            Refusal::new(
                "needs_reconciliation",
                format!("task {task_id} may have been saved and is not verified; {fix}"),
            )
        })
    }

    /// Creates the task's file. False if another has. The caller holds the task and has no intent.
    pub fn claim(&self, task_id: &str, guard_id: &str, history: &[Logged]) -> Result<bool> {
        self.free(task_id, history)?;
        let path = self.task(task_id);
        let bytes = files::pretty(&json!({"guard_id": guard_id, "state": "committed", "verdict": null}))?;
        Ok(files::create_dir(files::parent(&path))
            .and_then(|()| files::create(&path, &bytes))
            .map_err(files::cannot("write", &path))?)
    }

    /// Removes the task's file if this ledger's guard made it and no save stands behind it.
    pub fn free(&self, task_id: &str, history: &[Logged]) -> Result<()> {
        if Standing::of(history).intent.is_none()
            && self.task_state(task_id).is_some_and(|file| is_ours(&file, history))
        {
            let path = self.task(task_id);
            std::fs::remove_file(&path).map_err(files::cannot("remove", &path))?;
        }
        Ok(())
    }

    pub fn show_task(&self, task_id: &str, state: &Value) -> Result<()> {
        write(&self.task(task_id), state)
    }

    /// Points [`Folder::latest_notes`] at this guard.
    pub fn mark_latest(&self, task_id: &str, guard_id: &str) -> Result<()> {
        write(&self.latest(task_id), &json!({"schema_version": NOTES_SCHEMA, "guard_id": guard_id}))
    }

    pub fn latest_notes(&self, task_id: &str) -> Option<Notes> {
        self.notes(read(&self.latest(task_id))?["guard_id"].as_str()?)
    }

    pub fn notes(&self, guard_id: &str) -> Option<Notes> {
        hex::decode(guard_id.strip_prefix("guard-")?).ok()?;
        let notes: Notes = serde_json::from_value(read(&self.guard(guard_id).join("notes.json"))?).ok()?;
        (notes.schema_version == NOTES_SCHEMA && notes.guard_id == guard_id).then_some(notes)
    }

    pub fn keep(&self, notes: &Notes) -> Result<()> {
        write(&self.guard(&notes.guard_id).join("notes.json"), notes)
    }
}

/// Whether a person has yet to settle a save. A task's file may lag behind the ledger, but only it
/// knows when the store confirmed a save and the receipt still fell short.
pub(super) fn is_in_doubt(standing: &Standing, file: Option<&Value>) -> bool {
    match standing.outcome() {
        Outcome::Verified => {
            file.and_then(|file| file["verdict"].as_str()).is_some_and(|verdict| verdict != "VERIFIED")
        }
        outcome => outcome == Outcome::ReconciliationRequired,
    }
}

/// The guard whose folder a ledger entry names.
pub(super) fn guard_of(run_dir: &str) -> &str {
    run_dir.rsplit(['/', '\\']).next().unwrap_or_default()
}

fn is_ours(file: &Value, history: &[Logged]) -> bool {
    history.iter().any(|logged| matches!(&logged.entry, Entry::Reserved { run_dir, .. } if file["guard_id"] == guard_of(run_dir)))
}

pub(super) fn read(path: &Path) -> Option<Value> {
    serde_json::from_slice(&files::read(path, parse::MAX_BYTES).ok()?).ok()
}

pub(super) fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    let bytes = files::pretty(value)?;
    Ok(files::create_dir(files::parent(path))
        .and_then(|()| files::replace(path, &bytes))
        .map_err(files::cannot("write", path))?)
}
