//! One guard, from its beginning to the permit: steps 1 to 5 of the life of a save.

use super::folder::{self, Notes};
use super::{GuardResult, GuardedSave, Pending, Refusal, Result, Task, ledger_refusal};
use crate::approval::Went;
use crate::verify::Verifier;
use oaf_engine::guard::{RecordPrint, already_there, check_identity, lacking_column};
use oaf_engine::inputs::Inputs;
use oaf_engine::judge::Check;
use oaf_engine::ports::{Ledger, Reading};
use oaf_engine::save::{self, Attempt, Claim, Prepared};
use oaf_engine::verify::receipt::Execution;
use oaf_model::canon;
use oaf_model::report::{Stop, StopKind};
use oaf_store::ledger::SqlLedger;
use serde_json::json;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How long to wait for another guard that is between taking the same task and committing it.
const WAIT_FOR_RIVAL: Duration = Duration::from_secs(30);
/// A baseline older than this is read again before the intent.
const BASELINE_LIFE: Duration = Duration::from_secs(5);

/// What the caller sees just now.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Observation {
    /// When given, the open record is checked again, and so is what a person approved.
    pub screen_text: Option<String>,
    /// What a person is shown. Needed once, for a signed approval.
    pub screenshot_png: Vec<u8>,
    /// The caller's own account of why it saves, for that person.
    pub reason: Option<String>,
}

impl Observation {
    pub fn of(screen_text: impl Into<String>) -> Self {
        Self { screen_text: Some(screen_text.into()), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "only `Go` allows the write"]
pub enum Commit {
    /// Write now, once, and then call [`Guard::confirm`].
    Go,
    /// Do not write. Commit again once a person has answered.
    Waiting(Pending),
}

/// One guarded write. Keep it alive until it is confirmed: that is how others know that its owner is.
pub struct Guard {
    pub(super) owner: GuardedSave,
    pub(super) task: Task,
    pub(super) check: Check,
    pub(super) inputs: Inputs,
    pub(super) verifier: Verifier,
    pub(super) execution: Execution,
    pub(super) store_id: String,
    pub(super) ledger: SqlLedger,
    pub(super) notes: Notes,
    pub(super) identity: &'static str,
    pub(super) approved_by_host: bool,
    pub(super) approved_screen: Option<String>,
    /// Set while this guard holds the task.
    pub(super) attempt: Option<Attempt>,
    pub(super) prepared: Option<(Prepared, Instant)>,
    /// This very value was given the permit, rather than resuming after one that was.
    pub(super) has_permit: bool,
    pub(super) result: Option<GuardResult>,
}

impl Guard {
    pub fn id(&self) -> &str {
        &self.notes.guard_id
    }

    /// The folder with its request for approval and its receipt.
    pub fn dir(&self) -> PathBuf {
        self.owner.folder.guard(self.id())
    }

    /// `begun`, `waiting_for_approval`, `committed`, `confirmed`, `withdrawn`, `declined` or `refused_...`.
    pub fn state(&self) -> &str {
        &self.notes.state
    }

    pub fn agent_id(&self) -> &str {
        &self.notes.agent_id
    }

    /// The content of `guard.json`.
    pub fn to_json(&self) -> String {
        self.view(None).to_string()
    }

    /// The slow part of [`Guard::commit`]: the approval and the baseline. Call it first if the screen
    /// is to be read once more after them. `Some` while a person has yet to answer.
    pub fn prepare(&mut self, seen: &Observation) -> Result<Option<Pending>> {
        if !self.notes.is_open() {
            return Err(self.wrong_state("begun"));
        }
        self.check_screen(seen)?;
        if !self.is_approved(seen)? {
            return self.pending().map(Some).ok_or_else(|| self.wrong_state("begun"));
        }
        if self.approved_screen.as_ref().zip(self.screen_digest(seen)).is_some_and(|(then, now)| *then != now)
        {
            let why = "the screen is no longer the one that was approved; begin again";
            return Err(self.refuse("refused_approval", Refusal::new("screen_changed", why)));
        }
        if self.prepared.as_ref().is_none_or(|(_, at)| at.elapsed() > BASELINE_LIFE) {
            self.read_baseline()?;
        }
        Ok(None)
    }

    /// Asks for leave to write. It never waits for a signed answer; [`Guard::wait_for_answer`] does.
    pub fn commit(&mut self, seen: &Observation) -> Result<Commit> {
        if let Some(pending) = self.prepare(seen)? {
            return Ok(Commit::Waiting(pending));
        }
        self.spend_approval().map_err(|why| self.refuse("refused_approval", why))?;
        if let Err(why) = self.commit_intent() {
            let state =
                if why.code == "already_committed" { "refused_duplicate" } else { "refused_baseline" };
            return Err(self.refuse(state, why));
        }
        self.has_permit = true;
        // The ledger has the intent, so a view that cannot be written must not turn this into a refusal.
        let _ = self.enter("committed", None);
        Ok(Commit::Go)
    }

    /// All that a read-back needs is on disk before the intent, and so is the file that others look for.
    fn commit_intent(&mut self) -> Result<()> {
        let Some((prepared, _)) = self.prepared.take() else { return Err(self.wrong_state("begun")) };
        let (queries, out) = (self.check.queries(), self.dir().join("baseline.json"));
        let written = self.verifier.write_baseline(
            &mut self.execution,
            &queries,
            &self.task.params(),
            Ok(&prepared.reading),
            &out,
        );
        written.map_err(|why| Refusal::new("write_failed", why.to_string()))?;
        self.notes.execution = Some(self.execution.clone());
        self.owner.folder.keep(&self.notes)?;
        let history = self.ledger.history(self.task.id()).map_err(ledger_refusal)?;
        if !self.owner.folder.claim(self.task.id(), &self.notes.guard_id, &history)? {
            return Err(already_committed());
        }
        let Some(attempt) = &mut self.attempt else { return Err(self.wrong_state("begun")) };
        // The caller's own write is the one input that this permit pays for.
        let _permit = attempt
            .commit(&mut self.ledger, prepared, Vec::new())
            .map_err(|stop| ledger_refusal(stop.reason))?;
        Ok(())
    }

    pub(super) fn check_screen(&mut self, seen: &Observation) -> Result<()> {
        let text = match &seen.screen_text {
            Some(text) => text,
            None if self.identity == "verified" => return Ok(()),
            None => {
                return Err(Refusal::new(
                    "identity_unreadable",
                    "a resumed guard must see the screen again; give its text",
                ));
            }
        };
        let identity = check_identity(&self.task.record, text, self.owner.scope.as_ref());
        self.identity = identity.status;
        let refusal = match identity.status {
            "verified" => return Ok(()),
            "mismatch" => Refusal::new(
                "identity_mismatch",
                format!("the screen does not show the task's {}", identity.missing.join(", ")),
            ),
            _ => Refusal::new(
                "identity_unreadable",
                "the screen text is empty, or none of it is in the identity scope",
            ),
        };
        Err(self.refuse("refused_identity", refusal))
    }

    pub(super) fn read(&mut self) -> Result<Reading> {
        let mut store = self.verifier.store(&self.inputs);
        let reading = store
            .read(&self.check)
            .map_err(|why| unreadable(format!("the record source could not be read: {why}")))?;
        // Only a schema can show a field to be missing; a list may just not have it yet.
        match lacking_column(&self.check, &reading).filter(|_| store.source.substrate() == "sql") {
            Some(field) => {
                Err(unreadable(format!("a check names {field}, but the query returns no such column")))
            }
            None => Ok(reading),
        }
    }

    pub(super) fn check_record(&mut self, reading: &Reading) -> Result<()> {
        let others = self.ledger.requests_on(&self.store_id, self.notes.since).map_err(ledger_refusal)?;
        let now = RecordPrint::take(&self.check, &self.task.record, reading);
        let refusal = match self.notes.record.change(&now, others.iter().any(|id| id != self.task.id())) {
            Some(why) => {
                Refusal::new("record_changed", format!("{why}; look at the record, and begin again"))
            }
            None if already_there(&self.check, reading) => Refusal::new(
                "already_there",
                "the store already holds these values, so a save could not be told from none; to add a second such row, set count_new_only",
            ),
            None => return Ok(()),
        };
        Err(self.refuse("refused_baseline", refusal))
    }

    /// After an unreadable store the guard stays open and its approval unspent, so it can commit again.
    fn read_baseline(&mut self) -> Result<()> {
        let attempt = match self.attempt.take() {
            Some(attempt) => attempt,
            None => self.take_task()?,
        };
        let mut store = self.verifier.store(&self.inputs);
        let prepared = attempt.prepare(&mut self.ledger, "save", &self.check, Some(&mut store));
        self.attempt = Some(attempt);
        let prepared =
            prepared.map_err(|stop| unreadable(stop.reason)).inspect_err(|why| self.let_go(why.code))?;
        self.check_record(&prepared.reading)?;
        self.prepared = Some((prepared, Instant::now()));
        Ok(())
    }

    /// The task is taken only now, so that a guard which was begun and left blocks no other.
    fn take_task(&mut self) -> Result<Attempt> {
        let start = Instant::now();
        loop {
            let history = self.ledger.history(self.task.id()).map_err(ledger_refusal)?;
            if self.owner.folder.check_free(self.task.id(), &history).is_err() {
                break;
            }
            let claim = self.claim();
            match Attempt::open_corrected(&mut self.ledger, claim) {
                Ok(attempt) if attempt.is_fresh() => return Ok(attempt),
                Ok(attempt) => attempt.close(&mut self.ledger),
                Err(save::Refusal::Busy(_)) if start.elapsed() < WAIT_FOR_RIVAL => continue,
                Err(why @ (save::Refusal::Busy(_) | save::Refusal::Ledger(_))) => {
                    return Err(super::refused(why));
                }
                Err(_) => {}
            }
            break;
        }
        Err(self.refuse("refused_duplicate", already_committed()))
    }

    pub(super) fn fingerprint(&self) -> String {
        self.ledger.fingerprint(&self.claim().inputs)
    }

    fn claim(&self) -> Claim {
        let inputs =
            json!(["guard", self.task.params(), self.check.effects, self.check.audit, self.store_id]);
        Claim {
            request_id: self.task.id().to_owned(),
            inputs: canon::utf8(&inputs).into_bytes(),
            store: self.store_id.clone(),
            run_dir: self.dir().display().to_string(),
            wait: Duration::from_millis(50),
            ..Claim::default()
        }
    }

    /// Ends a guard that has no permit.
    pub(super) fn refuse(&mut self, state: &str, refusal: Refusal) -> Refusal {
        self.let_go(refusal.code);
        // Two processes may have resumed one guard, and the winner's files must stand.
        if self.owner.folder.task_state(self.task.id()).is_some_and(|file| file["guard_id"] == self.id()) {
            state.clone_into(&mut self.notes.state);
        } else {
            let _ = self.enter(state, Some(refusal.code));
            self.abandon_request();
            if state != "withdrawn" {
                self.note(Went::Stopped);
            }
        }
        refusal
    }

    pub(super) fn let_go(&mut self, why: &str) {
        self.prepared = None;
        let Some(mut attempt) = self.attempt.take() else { return };
        attempt.stop(&mut self.ledger, Stop::new(StopKind::Canceled, why));
        if let Ok(history) = self.ledger.history(self.task.id()) {
            // If this fails, the next guard on the task removes the file.
            let _ = self.owner.folder.free(self.task.id(), &history);
        }
        attempt.close(&mut self.ledger);
    }

    pub(super) fn enter(&mut self, state: &str, reason: Option<&str>) -> Result<()> {
        state.clone_into(&mut self.notes.state);
        self.owner.folder.keep(&self.notes)?;
        folder::write(&self.dir().join("guard.json"), &self.view(reason))
    }

    pub(super) fn wrong_state(&self, needed: &str) -> Refusal {
        Refusal::new(
            "wrong_state",
            format!("this guard is {}, and the call needs one that is {needed}", self.state()),
        )
    }

    fn view(&self, reason: Option<&str>) -> serde_json::Value {
        json!({
            "schema_version": "openadapt.guarded-save/v1",
            "guard_id": self.id(),
            "task_id": self.task.id(),
            "state": self.state(),
            "identity": self.identity,
            "approval_mode": self.owner.approval,
            "approval": self.notes.approval,
            "source_check": self.task.sources.as_ref().map(crate::intake::Sources::status),
            "source_held_fields": self.task.unconfirmed(),
            "params_sha256": self.task.params_sha256(),
            "verdict": self.result.as_ref().map(|result| result.verdict().as_str()),
            "outcome": self.result.as_ref().and_then(GuardResult::outcome),
            "reason": reason,
            "model_calls": 0,
        })
    }
}

fn already_committed() -> Refusal {
    Refusal::new("already_committed", "another guard got the permit for this task first")
}

pub(super) fn unreadable(why: impl ToString) -> Refusal {
    Refusal::new("baseline_unreadable", why.to_string())
}
