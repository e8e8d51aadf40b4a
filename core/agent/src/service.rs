//! Starts runs and answers for them. A run has a thread of its own, so it outlives the call that began it.

mod attempt;

use crate::approvals::Approval;
use crate::attended_tools::UnderWay;
use crate::book::{Again, Begun, Book, LedgerName, Record};
use crate::browsers::Browsers;
use crate::catalog::Entry;
use crate::contract::{Ending, Reason, Subject};
use crate::results;
use crate::sandbox::Sandbox;
use crate::{Closing, Production, ServeOptions, approvals, lock};
use oaf_store::files;
use openadapt_flow::attended;
use serde_json::{Map, Value, json};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Each holds a thread and an open file while it waits for a browser.
const MOST_UNFINISHED: usize = 128;
/// How often to look at a run that another server owns.
const LOOK_AGAIN: Duration = Duration::from_millis(100);
/// In the folder of a run that did not begin: why. It may name paths and values.
pub const REFUSAL_FILE: &str = "refusal.txt";

/// Why a call has no result, in fixed words.
pub type Failure = &'static str;

pub enum Source {
    Bundles(Box<Production>),
    Sandbox(Sandbox),
}

pub struct Service {
    pub options: ServeOptions,
    pub source: Source,
    pub entries: Vec<Arc<Entry>>,
    pub runs_dir: PathBuf,
    pub decisions: UnderWay,
    pub held: crate::repair_tools::Held,
    book: Book,
    browsers: Browsers,
    closing: Closing,
    unfinished: Mutex<usize>,
    ended: Condvar,
}

/// One call's request for a run.
pub struct Order {
    pub entry: Arc<Entry>,
    pub inputs: Map<String, Value>,
    pub request_id: Option<String>,
    pub url: Option<String>,
}

impl Service {
    pub fn new(
        options: ServeOptions,
        source: Source,
        entries: Vec<Entry>,
        runs_dir: PathBuf,
        closing: Closing,
    ) -> Result<Self, String> {
        let is_attached = entries.iter().any(|entry| entry.deployment.backend.browser_cdp_endpoint.is_some());
        let service = Self {
            browsers: if is_attached { Browsers::attached() } else { Browsers::new(options.parallel) },
            decisions: UnderWay::default(),
            held: Default::default(),
            book: Book::at(&runs_dir),
            entries: entries.into_iter().map(Arc::new).collect(),
            options,
            source,
            runs_dir,
            closing,
            unfinished: Mutex::default(),
            ended: Condvar::new(),
        };
        if service.may_run() {
            let cannot = |why| format!("cannot use the runs folder {}: {why}", service.runs_dir.display());
            service.book.create().map_err(cannot)?;
        }
        Ok(service)
    }

    pub fn production(&self) -> Option<&Production> {
        if let Source::Bundles(production) = &self.source { Some(production) } else { None }
    }

    pub fn may_run(&self) -> bool {
        self.production().is_none_or(|production| production.allow_run)
    }

    pub fn requires_all_inputs(&self) -> bool {
        self.production().is_none_or(|production| !production.recorded_defaults)
    }

    pub fn is_closing(&self) -> bool {
        self.closing.is_set()
    }

    pub fn is_attended(&self) -> bool {
        self.production().is_some_and(|production| production.attended)
    }

    /// Who starts this server's runs.
    pub fn agent_id(&self) -> &str {
        let named = self.production().and_then(|production| production.run.approvals.started_by.as_deref());
        named.unwrap_or(openadapt_flow::trust::UNIDENTIFIED_AGENT)
    }

    pub fn subject(&self) -> Subject {
        let mode = match self.production() {
            Some(production) if production.attended => "attended",
            Some(_) => "production",
            None => "sandbox",
        };
        Subject { mode: mode.to_owned(), ..Subject::default() }
    }

    pub fn subject_of(&self, run_id: &str) -> Option<Subject> {
        self.book.read(run_id).map(|record| record.subject)
    }

    /// Begins the run, or finds the one that this request already has, and waits for its result.
    pub fn run(self: &Arc<Self>, mut order: Order, wait: Duration) -> Result<Value, Failure> {
        let entry = Arc::clone(&order.entry);
        let subject = Subject {
            request_id: order.request_id.clone(),
            workflow: Some(entry.card.name.clone()),
            approval_mode: Some(entry.approval_mode),
            ..self.subject()
        };
        let record = Record::new(subject).map_err(|why| self.broken(why))?;
        let refuse = |ending: Ending| self.book.keep(record.clone(), &ending).map_err(|why| self.broken(why));
        if entry.workflow.is_err() {
            return refuse(Reason::WorkflowUnavailable.into());
        }
        let params = match entry.card.accept(&mut order.inputs, self.requires_all_inputs()) {
            Ok(params) => params,
            Err(problems) => {
                return refuse(Ending::from(Reason::InvalidInput).with("invalid_inputs", problems));
            }
        };
        let place = self.take_place()?;
        let mut fresh = record.clone();
        let ledger = self.ledger(&entry).map_err(|why| self.broken(why))?;
        fresh.ledger = Some(ledger.clone());
        let again = |earlier: &Record| match self.is_being_decided(earlier) {
            true => Again::Replay,
            false => results::again(&self.runs_dir, earlier, &ledger, self.approval(&entry)),
        };
        let begun = self.book.begin(fresh, &order.inputs, again).map_err(|why| self.broken(why))?;
        let replayed = !matches!(begun, Begun::New(_));
        let run = match begun {
            Begun::New(owned) | Begun::Resumed(owned) => {
                let record = owned.record.clone();
                let work = move || place.0.work(owned, &order, params);
                std::thread::Builder::new().spawn(work).map_err(|why| self.broken(why))?;
                record
            }
            Begun::Known(record) => {
                drop(place);
                record
            }
            Begun::Conflict { first_run_id, newest } => {
                // Only our own ledger shows whether a person has continued the run.
                let nothing_written = newest.ledger.is_some()
                    && newest.result().is_some()
                    && !self.is_being_decided(&newest)
                    && Reason::of(&results::now(&self.runs_dir, &newest)).proves_no_write();
                let conflict = Ending::from(Reason::RequestIdConflict).with("first_run_id", first_run_id);
                return refuse(conflict.with("record_changed", nothing_written.then_some("no")));
            }
            Begun::RetryLimit => return refuse(Reason::RetryLimit.into()),
        };
        // The run may be saving by now, so a failure to look must not say that nothing was started.
        let found = self.get(run.run_id(), wait).unwrap_or_default();
        let mut result = found.unwrap_or_else(|| Ending::from(Reason::Interrupted).result(&run.subject));
        if replayed {
            result["replayed"] = json!(true);
        }
        Ok(result)
    }

    /// `None` if the book has no such run.
    pub fn get(&self, run_id: &str, wait: Duration) -> Result<Option<Value>, Failure> {
        let began = Instant::now();
        loop {
            let unfinished = *lock(&self.unfinished);
            let Some((record, is_owned)) = self.book.look(run_id).map_err(|why| self.broken(why))? else {
                return Ok(None);
            };
            if !is_owned && !self.is_being_decided(&record) {
                return Ok(Some(self.held.offer(results::now(&self.runs_dir, &record))));
            }
            let left = wait.saturating_sub(began.elapsed());
            if left.is_zero() || (unfinished == 0 && self.closing.is_set()) {
                let is_waiting = approvals::is_waiting(&self.runs_dir.join(run_id));
                let reason = if is_waiting { Reason::WaitingForApproval } else { Reason::Running };
                return Ok(Some(Ending::from(reason).result(&record.subject)));
            }
            drop(
                self.ended.wait_timeout_while(lock(&self.unfinished), left.min(LOOK_AGAIN), |now| {
                    *now == unfinished
                }),
            );
        }
    }

    /// Returns once every run has ended. Each is told to stop, and one whose save has left reads it back first.
    pub fn close(&self) {
        self.closing.set();
        drop(
            self.ended
                .wait_while(lock(&self.unfinished), |now| *now > 0)
                .unwrap_or_else(PoisonError::into_inner),
        );
        self.browsers.close();
        self.held.close();
        if let Source::Sandbox(sandbox) = &self.source {
            sandbox.close();
        }
    }

    /// The server does not end before `work` has.
    pub fn in_the_background(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) + Send + 'static,
    ) -> Result<(), Failure> {
        let place = self.take_place()?;
        std::thread::Builder::new().spawn(move || work(&place.0)).map(drop).map_err(|why| self.broken(why))
    }

    fn approval(&self, entry: &Entry) -> Approval {
        self.production().map_or(Approval::NotNeeded, |production| Approval::of(production, entry))
    }

    /// A person's decision is being carried out, here or by the console or the command.
    fn is_being_decided(&self, record: &Record) -> bool {
        attended::is_under_way(&self.runs_dir.join(record.run_id()))
    }

    /// The runs folder's own ledger, unless the operator names one.
    fn ledger(&self, entry: &Entry) -> Result<LedgerName, String> {
        let Some(production) = self.production() else { return Ok(LedgerName::default()) };
        let named = production
            .run
            .ledger
            .clone()
            .or_else(|| entry.deployment.runtime.ledger.as_ref().map(PathBuf::from));
        let path = named.or_else(|| files::path_from_env("OPENADAPT_FLOW_LEDGER"));
        LedgerName::open(&path.unwrap_or_else(|| self.book.own_ledger()))
    }

    fn take_place(self: &Arc<Self>) -> Result<Place, Failure> {
        let mut unfinished = lock(&self.unfinished);
        if self.closing.is_set() {
            return Err(
                "the server is closing, so this call started nothing; send the same request to the next one",
            );
        }
        if *unfinished >= MOST_UNFINISHED {
            return Err(
                "too many runs are waiting, so this call started nothing; send the same request later",
            );
        }
        *unfinished += 1;
        Ok(Place(Arc::clone(self)))
    }

    fn broken(&self, why: impl std::fmt::Display) -> Failure {
        (self.options.log)(&format!("the record of runs cannot be used: {why}"));
        "the server cannot use its record of runs, so this call started nothing; its log has the cause"
    }
}

/// Counts as an unfinished run until it is dropped.
struct Place(Arc<Service>);

impl Drop for Place {
    fn drop(&mut self) {
        *lock(&self.0.unfinished) -= 1;
        self.0.ended.notify_all();
    }
}
