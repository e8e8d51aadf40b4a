//! Our checks around a write that the caller's own code makes. See `docs/guard.md`.
//!
//! ```no_run
//! use openadapt_flow::guard::{Commit, GuardOptions, GuardVerdict, GuardedSave, Observation, Task};
//! use openadapt_flow::{ApprovalMode, VerifyConfig};
//!
//! let mut options = GuardOptions::new("guard-state");
//! options.approval = ApprovalMode::NotGated;
//! let saves = GuardedSave::new(&VerifyConfig::load("verify.yaml")?, &options)?;
//! let mut guard = saves.begin(&Task::load("task.json")?, "Customer C-2247", "billing-agent")?;
//! if guard.commit(&Observation::of("Customer C-2247"))? == Commit::Go {
//!     // Your one write goes here.
//!     let result = guard.confirm()?;
//!     assert_eq!(result.verdict(), GuardVerdict::Verified, "{}", result.detail());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The lock and the verdict are the ledger's, as for a compiled run. After a [`Refusal`] from `begin`
//! or `commit`, do not write. Its code is `config_invalid` for a fault in the set-up.

mod asking;
mod confirm;
mod finding;
mod folder;
mod handle;
mod result;
mod task;

pub use crate::trust::{Refusal, Result};
pub use asking::Pending;
pub use finding::{Finding, Requests};
pub use handle::{Commit, Guard, Observation};
pub use oaf_engine::guard::Identity;
pub use result::{GuardResult, GuardVerdict, what_to_do};
pub use task::Task;

use crate::approval::{Answerers, Saves, step_class};
use crate::sources::lock;
use crate::trust::{PersonKey, Roster};
use crate::verify::{Verifier, VerifyConfig};
use folder::{Folder, NOTES_SCHEMA, Notes, guard_of};
use oaf_engine::guard::{RecordPrint, Scope};
use oaf_engine::ports::{Approver, Ledger, Objection, Query, Reading, RecordSource, SourceError};
use oaf_engine::save::{self, Standing};
use oaf_model::Params;
use oaf_model::check::Effect;
use oaf_model::config::ApprovalMode;
use oaf_store::ledger::SqlLedger;
use oaf_trust::grant::SignedGrant;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GuardOptions {
    /// Remembers which tasks have been saved, and holds each guard's files.
    pub state_dir: PathBuf,
    /// `EachItem` by default.
    pub approval: ApprovalMode,
    /// A regular expression for the part of the screen text that names the open record.
    pub identity_scope: Option<String>,
    /// A ledger to share, in place of `ledger.db` in `state_dir`.
    pub ledger: Option<PathBuf>,
    /// Whose signed answers count. By default the environment says, or else `approver setup`.
    pub roster: Option<Roster>,
    /// A signed grant that lets named agents or systems answer.
    pub grant: Option<PathBuf>,
}

impl GuardOptions {
    pub fn new(state_dir: impl Into<PathBuf>) -> Self {
        let (state_dir, approval) = (state_dir.into(), ApprovalMode::EachItem);
        Self { state_dir, approval, identity_scope: None, ledger: None, roster: None, grant: None }
    }
}

/// Guards writes to one store. Cheap to clone, and any number of threads and processes may share its folder.
#[derive(Clone)]
pub struct GuardedSave {
    config: VerifyConfig,
    folder: Folder,
    ledger: PathBuf,
    approval: ApprovalMode,
    scope: Option<Scope>,
    roster: Option<Roster>,
    grant: Option<SignedGrant>,
    source: Option<SharedSource>,
    approver: Option<Arc<Mutex<Box<dyn Approver>>>>,
}

impl GuardedSave {
    /// Writes nothing.
    pub fn new(config: &VerifyConfig, options: &GuardOptions) -> Result<Self> {
        // Absolute, so that a change of working folder cannot lead to another ledger.
        let absolute =
            |path: &PathBuf| std::path::absolute(path).map_err(|why| bad_config(format!("{path:?}: {why}")));
        let folder = Folder(absolute(&options.state_dir)?);
        Ok(Self {
            config: config.clone(),
            ledger: options
                .ledger
                .as_deref()
                .map_or(Ok(folder.ledger()), oaf_store::ledger::settled)
                .map_err(|why| bad_config(format!("the ledger's name: {why}")))?,
            folder,
            approval: options.approval,
            scope: scope(options.identity_scope.as_deref())?,
            roster: options.roster.clone(),
            grant: options.grant.as_deref().map(SignedGrant::load).transpose().map_err(bad_config)?.flatten(),
            source: None,
            approver: None,
        })
    }

    /// Reads `source` in place of the config's `verifier`. Its identity must outlast a restart.
    #[must_use]
    pub fn with_source(self, source: Box<dyn RecordSource>) -> Self {
        let (substrate, identity) = (source.substrate().to_owned(), source.identity());
        Self {
            source: Some(SharedSource { substrate, identity, source: Arc::new(Mutex::new(source)) }),
            ..self
        }
    }

    /// Asks `approver`, on the thread that commits, in place of a signed answer file.
    #[must_use]
    pub fn with_approver(self, approver: Box<dyn Approver>) -> Self {
        Self { approver: Some(Arc::new(Mutex::new(approver))), ..self }
    }

    /// Whether this task may wait for a signed answer. If so and nobody could give one, a refusal with the fix.
    pub fn needs_signed_answer(&self, task: &Task) -> Result<bool> {
        if !self.is_gated(task) || self.approver.is_some() {
            return Ok(false);
        }
        self.check_answerers(None).map(|_| true)
    }

    /// Refuses if a save by `agent_id` may need a signed answer, and nobody could give one. Returns warnings.
    pub fn check_approvers(&self, agent_id: &str) -> Result<Vec<String>> {
        if self.approval == ApprovalMode::NotGated || self.approver.is_some() {
            return Ok(Vec::new());
        }
        self.check_answerers(Some(&asking::actor(agent_id))).map(Vec::from_iter)
    }

    /// The content of `tasks/ID.json`, or `None` if no permit stands for the task.
    pub fn task_state(&self, task_id: &str) -> Option<String> {
        task::check_id(task_id).ok()?;
        self.folder.task_state(task_id).map(|state| state.to_string())
    }

    /// Checks that the task is new, that its record is open, and that the store can be read.
    pub fn begin(&self, task: &Task, screen_text: &str, agent_id: &str) -> Result<Guard> {
        let mut ledger = self.open_ledger()?;
        self.folder.check_free(task.id(), &ledger.history(task.id()).map_err(ledger_refusal)?)?;
        let notes = Notes {
            schema_version: NOTES_SCHEMA.to_owned(),
            guard_id: format!("guard-{}", crate::clock::random_hex::<16>().map_err(ledger_refusal)?),
            agent_id: agent_id.to_owned(),
            is_a_retry: self.folder.latest_notes(task.id()).is_some(),
            since: ledger.head().map_err(ledger_refusal)?,
            execution: Some(crate::verify::new_execution().map_err(ledger_refusal)?),
            ..Notes::default()
        };
        let mut guard = self.guard(task, ledger, notes)?;
        if oaf_store::vault::Key::current().is_some() {
            oaf_store::vault::protect(&self.folder.guard(guard.id()))?;
        }
        guard.check_screen(&Observation::of(screen_text))?;
        let reading = guard.read().map_err(|why| guard.refuse("refused_baseline", why))?;
        guard.notes.record = RecordPrint::take(&guard.check, &task.record, &reading);
        guard.notes.fingerprint = guard.fingerprint();
        guard.enter("begun", None)?;
        self.folder.mark_latest(task.id(), guard.id())?;
        Ok(guard)
    }

    /// The task's guard after a restart, with its request for approval if it made one.
    /// One that was given its permit is never given another: it can only [`Guard::confirm`].
    pub fn resume(&self, task: &Task) -> Result<Guard> {
        let mut ledger = self.open_ledger()?;
        let history = ledger.history(task.id()).map_err(ledger_refusal)?;
        let standing = Standing::of(&history);
        let notes = if standing.intent.is_some() {
            let state = if standing.judgement.is_some() { "confirmed" } else { "committed" }.to_owned();
            self.folder.notes(guard_of(standing.run_dir)).map(|notes| Notes { state, ..notes })
        } else {
            self.folder.latest_notes(task.id()).filter(Notes::is_open)
        };
        if standing.intent.is_none() || notes.is_none() {
            self.folder.check_free(task.id(), &history)?;
        }
        let nothing = || {
            Refusal::new("nothing_to_resume", format!("task {} has no guard under way; begin one", task.id()))
        };
        let mut guard = self.guard(task, ledger, notes.ok_or_else(nothing)?)?;
        if guard.notes.fingerprint != guard.fingerprint() {
            let why = "the task's values, its checks, its store or its ledger are not those that its guard began with";
            return Err(Refusal::new("task_changed", why));
        }
        if !guard.notes.is_open() {
            guard.identity = "verified";
        }
        Ok(guard)
    }

    /// Reads the store again for a task that is not verified. Whatever it shows, the id stays used.
    pub fn reconcile(&self, task: &Task) -> Result<GuardResult> {
        self.resume(task)?.read_again()
    }

    /// [`Requests::settle`] on this folder's ledger.
    pub fn settle(&self, task_id: &str, finding: Finding, key: &PersonKey) -> Result<()> {
        Requests::open(Some(&self.folder.0), Some(&self.ledger))?.settle(
            task_id,
            finding,
            &self.roster()?,
            key,
        )
    }

    fn guard(&self, task: &Task, ledger: SqlLedger, notes: Notes) -> Result<Guard> {
        let source = self.source.clone().map(|source| Box::new(source) as Box<dyn RecordSource>);
        let mut verifier =
            Verifier::new(&self.config, source).and_then(Verifier::opened).map_err(handle::unreadable)?;
        verifier.compare_with(task.documents());
        let check = verifier.check(&task.params(), Some(&notes.agent_id)).map_err(task::invalid)?;
        let execution =
            notes.execution.clone().ok_or_else(|| ledger_refusal("the guard's notes are damaged"))?;
        let inputs = crate::verify::inputs(&task.params(), &execution);
        Ok(Guard {
            store_id: verifier.store(&inputs).source.identity(),
            owner: self.clone(),
            task: task.clone(),
            check,
            inputs,
            verifier,
            execution,
            ledger,
            notes,
            identity: "unchecked",
            approved_by_host: false,
            approved_screen: None,
            attempt: None,
            prepared: None,
            has_permit: false,
            result: None,
        })
    }

    fn open_ledger(&self) -> Result<SqlLedger> {
        SqlLedger::open(&self.ledger).map_err(ledger_refusal)
    }

    fn is_gated(&self, task: &Task) -> bool {
        self.approval != ApprovalMode::NotGated || task.is_unconfirmed()
    }

    fn answerers(&self) -> Result<Answerers> {
        Ok(Answerers { roster: self.roster()?, grant: self.grant.clone() })
    }

    fn check_answerers(&self, started_by: Option<&str>) -> Result<Option<String>> {
        self.answerers()?.check(&Saves {
            workflow: asking::WORKFLOW,
            classes: vec![self.step_class()],
            started_by,
        })
    }

    fn step_class(&self) -> &'static str {
        step_class(false, &self.config.0.effects)
    }

    fn roster(&self) -> Result<Roster> {
        self.roster.clone().map_or_else(|| Roster::find(None, None), Ok)
    }
}

/// Whether the text, or the part of it that `identity_scope` matches, shows each expected value whole.
pub fn check_identity(
    expected_record: &Params,
    screen_text: &str,
    identity_scope: Option<&str>,
) -> Result<Identity> {
    Ok(oaf_engine::guard::check_identity(expected_record, screen_text, scope(identity_scope)?.as_ref()))
}

fn scope(pattern: Option<&str>) -> Result<Option<Scope>> {
    pattern.map(Scope::new).transpose().map_err(bad_config)
}

/// The caller's one source, which its guards read in turn.
#[derive(Clone)]
struct SharedSource {
    substrate: String,
    identity: String,
    source: Arc<Mutex<Box<dyn RecordSource>>>,
}

impl RecordSource for SharedSource {
    fn substrate(&self) -> &str {
        &self.substrate
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn read(
        &mut self,
        queries: &[Query],
        all: bool,
        params: &Params,
    ) -> std::result::Result<Reading, SourceError> {
        lock(&self.source).read(queries, all, params)
    }

    fn objection(&mut self, effect: &Effect) -> Option<Objection> {
        lock(&self.source).objection(effect)
    }
}

fn bad_config(why: impl ToString) -> Refusal {
    Refusal::new("config_invalid", why.to_string())
}

fn ledger_refusal(why: impl ToString) -> Refusal {
    Refusal::new("ledger_unavailable", why.to_string())
}

fn refused(refusal: save::Refusal) -> Refusal {
    match refusal {
        save::Refusal::Busy(_) => Refusal::new("owner_alive", refusal.to_string()),
        _ => ledger_refusal(refusal),
    }
}
