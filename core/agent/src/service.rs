//! Starts runs and answers for them. A run has a thread of its own, so it outlives the call that began it.

use crate::book::{Again, Begun, Book, LedgerName, Owned, Record};
use crate::browsers::Browsers;
use crate::catalog::Entry;
use crate::contract::{Ending, Reason, Subject};
use crate::sandbox::Sandbox;
use crate::{Closing, Production, ServeOptions, engine, lock};
use oaf_model::report::Report;
use oaf_store::files;
use openadapt_flow::{ApprovalMode, ErrorKind, Gate, Params};
use serde_json::{Map, Value, json};
use std::panic::{AssertUnwindSafe, catch_unwind};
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
        // Runs in a browser that is not ours would share its session, and perhaps its tab.
        let is_attached = entries.iter().any(|entry| entry.deployment.backend.browser_cdp_endpoint.is_some());
        let service = Self {
            browsers: Browsers::new(if is_attached { 1 } else { options.parallel }),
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

    pub fn subject(&self) -> Subject {
        let mode = if self.production().is_some() { "production" } else { "sandbox" };
        Subject { mode: mode.to_owned(), ..Subject::default() }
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
        let again = |earlier: &Record| again(earlier, &ledger, entry.approval_mode);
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
            Begun::Conflict { first_run_id, nothing_written } => {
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
            if !is_owned {
                return Ok(Some(self.result_of(&record)));
            }
            let left = wait.saturating_sub(began.elapsed());
            if left.is_zero() || (unfinished == 0 && self.closing.is_set()) {
                return Ok(Some(Ending::from(Reason::Running).result(&record.subject)));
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
        if let Source::Sandbox(sandbox) = &self.source {
            sandbox.close();
        }
    }

    /// The result of a run that nobody is working on.
    fn result_of(&self, record: &Record) -> Value {
        let Some(stored) = record.result() else {
            let reason = if shows_unsaved(record) { Reason::PlatformError } else { Reason::Interrupted };
            return Ending::from(reason).result(&record.subject);
        };
        if record.ledger.is_none() && Reason::of(stored).outcome() == "needs_review" {
            // The reference lets a person continue or reject a paused run, and only its folder shows that.
            let now = engine::stored_ending(&self.runs_dir, record.run_id());
            if let Some(now) =
                now.filter(|now| !now.reason.proves_no_write() || now.reason == Reason::StoppedByPerson)
            {
                return now.result(&record.subject);
            }
        }
        let mut result = stored.clone();
        // The reference's offer of a repair names tools that this server lacks.
        result.as_object_mut().map(|members| members.remove("needs_repair"));
        result
    }

    fn work(&self, mut owned: Owned, order: &Order, params: Params) {
        let attempt = AssertUnwindSafe(|| self.attempt(&owned.record, order, &params));
        let (mut ending, read_again) =
            catch_unwind(attempt).unwrap_or((Reason::ResultUnreadable.into(), true));
        match &self.source {
            Source::Sandbox(sandbox) => ending = sandbox.mark(ending, &params),
            Source::Bundles(_) => owned.record.read_again = read_again,
        }
        if let Err(why) = self.book.finish(owned, &ending) {
            self.broken(why);
        }
    }

    /// With the ending comes whether sending the request again could settle a doubt.
    fn attempt(&self, record: &Record, order: &Order, params: &Params) -> (Ending, bool) {
        if matches!(&self.source, Source::Sandbox(sandbox) if sandbox.simulated) {
            return (Sandbox::simulate(params), false);
        }
        let refused = match self.execute(record, order, params) {
            Ok(report) => {
                return (
                    engine::ending(&report, &self.runs_dir, record.run_id()),
                    engine::lacks_a_verdict(&report),
                );
            }
            Err(refused) => refused,
        };
        // This call sent nothing, but an earlier one under the same id may have.
        let is_known =
            self.production().is_none() || record.subject.request_id.is_none() || shows_unsaved(record);
        if is_known || refused.reason == Reason::RequestIdConflict {
            (refused, !is_known)
        } else {
            (Reason::SaveNotConfirmed.into(), true)
        }
    }

    fn execute(&self, record: &Record, order: &Order, params: &Params) -> Result<Report, Ending> {
        let began = Instant::now();
        let canceled = || self.closing.is_set() || began.elapsed() > self.options.timeout;
        let mut loan = self.browsers.borrow(&canceled).ok_or(Reason::Canceled)?;
        let mut options = self.production().map(|production| production.run.clone()).unwrap_or_default();
        options.params.clone_from(params);
        options.request_id.clone_from(&order.request_id);
        options.run_dir = Some(self.runs_dir.join(record.run_id()));
        (options.approval_mode, options.headed) = (Some(order.entry.approval_mode), self.options.headed);
        if let Source::Sandbox(sandbox) = &self.source {
            let ran = sandbox.run(options, &mut loan.browser, &canceled);
            return ran.map_err(|why| self.note_refusal(record, &why, Reason::PlatformError.into()));
        }
        if let Ok(workflow) = &order.entry.workflow {
            // The card describes the bundle as it was when the server started.
            options.pin_digest = Some(workflow.digest().to_owned());
            for (name, recorded) in workflow.params.iter().filter(|_| !self.requires_all_inputs()) {
                options.params.entry(name.clone()).or_insert_with(|| recorded.clone());
            }
        }
        options.bundle.clone_from(&order.entry.dir);
        options.url = order.url.clone().or(options.url);
        options.ledger = record.ledger.as_ref().map(|ledger| ledger.path.clone());
        engine::execute(&options, &mut loan.browser, &canceled).map_err(|why| {
            let ending = match why.kind() {
                ErrorKind::Refused => Reason::RequestIdConflict.into(),
                ErrorKind::Invalid => Ending::from(Reason::NotReadyToRun)
                    .with("failed_checks", [why.gate().map_or("other", Gate::code)]),
                _ => Reason::PlatformError.into(),
            };
            self.note_refusal(record, &why, ending)
        })
    }

    /// The cause may name a value, and a client keeps the server's log, so it goes in the run's folder.
    fn note_refusal(&self, record: &Record, why: &dyn std::fmt::Display, ending: Ending) -> Ending {
        let path = self.runs_dir.join(record.run_id()).join(REFUSAL_FILE);
        let kept = files::create_dir(files::parent(&path))
            .and_then(|()| files::replace(&path, format!("{why}\n").as_bytes()));
        let cause = kept.map_or_else(
            |why| format!("its folder cannot be written: {why}"),
            |()| format!("see {}", path.display()),
        );
        (self.options.log)(&format!("{} did not begin; {cause}", record.run_id()));
        ending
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

/// What a repeat of a request does, given its newest run, which nobody is working on.
fn again(earlier: &Record, ledger: &LedgerName, approval_mode: ApprovalMode) -> Again {
    // Only the ledger that saw the run knows whether its save has left.
    let same_ledger = earlier.ledger.as_ref().is_some_and(|then| then.identity == ledger.identity);
    match earlier.reason() {
        Some(reason) if reason.allows_another_attempt() => Again::NewAttempt,
        _ if !same_ledger => Again::Replay,
        None => Again::Resume,
        Some(_) if earlier.read_again => Again::Resume,
        Some(Reason::ApprovalNeeded) if approval_mode == ApprovalMode::NotGated => Again::NewAttempt,
        // A person has signed that the save is not in the app.
        Some(Reason::SaveNotConfirmed) if shows_unsaved(earlier) => Again::NewAttempt,
        Some(_) => Again::Replay,
    }
}

fn shows_unsaved(record: &Record) -> bool {
    record
        .ledger
        .as_ref()
        .zip(record.subject.request_id.as_ref())
        .is_some_and(|(ledger, id)| ledger.shows_unsaved(id))
}
