//! Requests that wait in the ledger for a worker on any machine (`docs/fleet.md`).
//!
//! A scheduler such as Temporal carries only a job's reference, and may hand it out any number of times. Each try
//! takes the job's next turn, and a try whose turn has passed is cancelled before it can save.

use crate::error::{Error, ErrorKind, Result, invalid, refused, unavailable};
use crate::{Gate, Hooks, Outcome, Params, Run, RunOptions, RunResult, WarmBrowser, clock};
use oaf_engine::ports::{Clock, Ledger};
use oaf_engine::save::{Attempt, Refusal, Standing, save_id};
use oaf_model::canon;
use oaf_model::ledger::{Entry, Logged};
use oaf_model::report::{Stop, StopKind};
use oaf_redact::Redactor;
use oaf_store::ledger::{self, SqlLedger};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};

const JOB_FORMAT: u32 = 1;
const MOST_BYTES: usize = 1 << 20;
const REFUSED: &str = "REFUSED";
/// How long after a queue's last try its workers may begin to name the app or the store otherwise.
const NAMING_LIFE_MS: u64 = 600_000;

#[derive(Clone, Serialize, Deserialize)]
struct Job {
    job_format: u32,
    request_id: String,
    /// A keyed hash of the bundle's name and the parameters.
    fingerprint: String,
    bundle: String,
    /// Forgotten when the job is settled.
    params: Option<Params>,
    turn: u64,
    ended: Option<Ended>,
    /// Why a try had no outcome. It may quote the request, so it is kept here and not logged.
    trouble: Option<String>,
}

/// What a job came to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ended {
    /// A run's outcome, or `REFUSED`.
    pub outcome: String,
    /// Why it is not a success.
    pub detail: String,
    pub machine: String,
    pub run_dir: Option<PathBuf>,
}

/// What a worker has of its own.
pub struct Worker {
    pub queue: String,
    /// Its `bundle` is the folder of bundles, and its `run_dir` the folder of runs.
    pub options: RunOptions,
    pub browser: WarmBrowser,
}

pub struct Jobs {
    name: PathBuf,
    ledger: SqlLedger,
}

impl Jobs {
    pub fn open(name: Option<&Path>) -> Result<Self> {
        let named =
            name.map(Path::to_owned).or_else(|| oaf_store::files::path_from_env("OPENADAPT_FLOW_LEDGER"));
        // Each machine's default ledger is its own, and would save again what another has saved.
        let named =
            named.ok_or_else(|| invalid("name the shared ledger with --ledger or OPENADAPT_FLOW_LEDGER"))?;
        let name = ledger::settled(&named).map_err(invalid)?;
        Ok(Self { ledger: SqlLedger::open(&name).map_err(unavailable)?, name })
    }

    /// Returns the job's reference. The same id has the same one, and is tried again unless it has succeeded.
    pub fn submit(&mut self, bundle: &str, request_id: &str, params: &Params) -> Result<String> {
        Run::check_id(request_id)?;
        if bundle.is_empty() || bundle.starts_with('.') || bundle.contains(['/', '\\', ':', '\0']) {
            return Err(invalid(
                "give the bundle by the name of its folder in the workers' --bundles, not by a path",
            ));
        }
        let asked = canon::utf8(&json!([bundle, params]));
        if asked.len() > MOST_BYTES {
            return Err(invalid("a request's parameters may be 1 MiB in all"));
        }
        let reference = self.ledger.fingerprint(format!("job {request_id}").as_bytes());
        let new = Job {
            job_format: JOB_FORMAT,
            request_id: request_id.to_owned(),
            fingerprint: self.ledger.fingerprint(asked.as_bytes()),
            bundle: bundle.to_owned(),
            params: None,
            turn: 0,
            ended: None,
            trouble: None,
        };
        self.change(&reference, |kept| {
            let mut job = kept.unwrap_or_else(|| new.clone());
            let outcome = job.ended.as_ref().map(|ended| ended.outcome.as_str());
            if job.fingerprint != new.fingerprint {
                // A request that was refused may be corrected. If it was run after all, the ledger refuses again.
                if outcome != Some(REFUSED) || job.params.is_some() {
                    return Err(refused(Refusal::OtherInputs(request_id.to_owned())));
                }
                job = Job { turn: job.turn, ..new.clone() };
            } else if outcome == Some(Outcome::Verified.as_str()) {
                return Ok(job);
            }
            Ok(Job { params: Some(params.clone()), ..job })
        })?;
        Ok(reference)
    }

    /// What the job came to. `None` while it waits, even if an earlier submission had an outcome.
    pub fn ended(&mut self, reference: &str) -> Result<Option<Ended>> {
        let job = self.read(reference)?;
        Ok(job.ended.filter(|_| job.params.is_none()))
    }

    /// Makes one try, and returns the job's outcome. An error means that the job is to be tried again, and
    /// quotes nothing of the request.
    pub fn perform(
        &mut self,
        reference: &str,
        worker: &mut Worker,
        canceled: &dyn Fn() -> bool,
    ) -> Result<String> {
        let job = self.take_turn(reference)?;
        let Some(params) = job.params.clone() else { return settled(job) };
        let runs = worker.options.run_dir.clone().unwrap_or_else(|| "runs".into());
        let run_dir = runs.join(format!("{}{}", folder_prefix(reference), job.turn));
        let run_dir = std::path::absolute(run_dir).map_err(invalid)?;
        let options = RunOptions {
            bundle: worker.options.bundle.join(&job.bundle),
            params,
            request_id: Some(job.request_id.clone()),
            run_dir: Some(run_dir.clone()),
            ledger: Some(self.name.clone()),
            ..worker.options.clone()
        };
        let (jobs, was_canceled) = (RefCell::new(&mut *self), Cell::new(false));
        let is_over = || {
            let has_turn = || jobs.borrow_mut().read(reference).is_ok_and(|now| now.turn == job.turn);
            was_canceled.set(was_canceled.get() || canceled() || !has_turn());
            was_canceled.get()
        };
        let ran = Run::prepare(&options).and_then(|run| {
            jobs.borrow_mut().check_naming(&worker.queue, &job.bundle, &run)?;
            jobs.borrow_mut().read_again(&job)?;
            run.execute(Hooks::default().canceled(&is_over).browser(&mut worker.browser))
        });
        // A worker that has stalled meets time limits that say nothing of the app.
        let is_over = is_over();
        let ended = match ran {
            Ok(result) if matches!(result.outcome(), Outcome::Verified | Outcome::CompletedUnverified) => {
                Ended {
                    outcome: result.outcome().as_str().to_owned(),
                    run_dir: Some(run_dir),
                    ..Ended::default()
                }
            }
            _ if is_over => return Err(unavailable("this try was cancelled")),
            Ok(result) => self.after_a_stop(reference, &job, &result, run_dir)?,
            Err(why) if why.gate() == Some(Gate::Bundle) && self.has_run(&worker.queue, &job.bundle)? => {
                self.after_a_refusal(reference, &job, why.in_the_set_up())?
            }
            Err(why) => self.after_a_refusal(reference, &job, why)?,
        };
        self.settle(reference, job.turn, ended)
    }

    /// Settles a job that will not be tried again, so that a try which is frozen somewhere cannot begin a save.
    pub fn give_up(&mut self, reference: &str) -> Result<String> {
        let job = self.take_turn(reference)?;
        if job.params.is_none() {
            return settled(job);
        }
        let (outcome, detail) = match may_have_left(&self.revoke(&job)?) {
            true => (
                Outcome::ReconciliationRequired,
                "no worker finished it, and a save may have left; submit it again to read the store",
            ),
            false => (Outcome::FailedPlatform, "no worker finished it, and nothing was written"),
        };
        let detail =
            job.trouble.map_or_else(|| detail.to_owned(), |why| format!("{detail}. A try said: {why}"));
        let ended = Ended { outcome: outcome.as_str().to_owned(), detail, ..Ended::default() };
        self.settle(reference, job.turn, ended)
    }

    /// A job that ended in doubt and is submitted again reads the store again, since its save may have landed late.
    fn read_again(&mut self, job: &Job) -> Result<()> {
        if job.ended.as_ref().is_none_or(|ended| ended.outcome != Outcome::ReconciliationRequired.as_str()) {
            return Ok(());
        }
        let last = save_id(&job.request_id, self.revoke(job)?.len());
        let mut attempt = Attempt::adopt(&mut self.ledger, &last).map_err(refused)?;
        let reopened = attempt.reopen(&mut self.ledger);
        attempt.close(&mut self.ledger);
        reopened.map_err(unavailable)
    }

    fn after_a_stop(
        &mut self,
        reference: &str,
        job: &Job,
        result: &RunResult,
        run_dir: PathBuf,
    ) -> Result<Ended> {
        let saves = self.revoke(job)?;
        let last = Standing::of(saves.last().map_or(&[], Vec::as_slice));
        let may_pass = last.intent.is_none() && last.stop.is_some_and(|stop| stop.kind == StopKind::Platform);
        // The next try will only read back, if there is an intent.
        if may_pass || last.awaits_read_back() {
            self.note_trouble(reference, job, result.summary());
            return Err(unavailable(format!(
                "the app, the browser, the record source or the ledger failed; see {}",
                run_dir.display()
            )));
        }
        let outcome = if may_have_left(&saves) { Outcome::ReconciliationRequired } else { result.outcome() };
        Ok(Ended {
            outcome: outcome.as_str().to_owned(),
            detail: result.summary().to_owned(),
            run_dir: Some(run_dir),
            ..Ended::default()
        })
    }

    fn after_a_refusal(&mut self, reference: &str, job: &Job, why: Error) -> Result<Ended> {
        let is = |refusal: fn(String) -> Refusal| why == refused(refusal(job.request_id.clone()));
        let to_log = if why.kind() == ErrorKind::Unavailable {
            why.clone()
        } else if why.is_in_the_set_up() {
            // Another worker may do it. To settle it here would let one broken worker refuse the whole queue.
            let values = job.params.iter().flat_map(Params::values).chain([&job.request_id]);
            unavailable(Redactor::new().knowing(values.map(String::as_str)).text(&why.to_string()))
        } else if is(Refusal::Busy) {
            unavailable("another process still has the request")
        } else {
            let mut saves = self.revoke(job)?;
            // Our own save also looks like "other inputs" to a worker that has another version of the bundle.
            if is(Refusal::OtherInputs) {
                saves.retain(|history| Standing::of(history).run_dir.contains(&folder_prefix(reference)));
            }
            // `REFUSED` says that these values were not saved.
            if !may_have_left(&saves) {
                return Ok(Ended {
                    outcome: REFUSED.to_owned(),
                    detail: why.to_string(),
                    ..Ended::default()
                });
            }
            unavailable(
                "a save may have left, and this worker cannot read it back; give every worker the same bundle and settings",
            )
        };
        self.note_trouble(reference, job, &why.to_string());
        Err(to_log)
    }

    /// The ledger may be what failed, and then the log says so.
    fn note_trouble(&mut self, reference: &str, tried: &Job, why: &str) {
        let trouble = Some(format!("{why} (on {})", ledger::machine()));
        let _ = self.change(reference, |job| {
            let job = job.filter(|job| job.turn == tried.turn).ok_or_else(unknown)?;
            Ok(Job { trouble: trouble.clone(), ..job })
        });
    }

    /// Ends an attempt that is still open and has no intent. Returns the entries of each save that has begun.
    fn revoke(&mut self, job: &Job) -> Result<Vec<Vec<Logged>>> {
        let mut saves = Vec::new();
        loop {
            let save = save_id(&job.request_id, saves.len() + 1);
            let mut history = self.ledger.history(&save).map_err(unavailable)?;
            match history.last() {
                None => return Ok(saves),
                Some(Logged { position, entry: Entry::Reserved { .. } }) => {
                    let stop =
                        Stop::new(StopKind::Platform, "the worker that had the request did not finish it");
                    let entry = Entry::Stopped { stop };
                    let position = self.ledger.append(&save, *position, &entry, None).map_err(unavailable)?;
                    history.push(Logged { position, entry });
                }
                Some(_) => {}
            }
            saves.push(history);
        }
    }

    /// Workers that name one store differently would not see each other's saves, and could claim the same row.
    fn check_naming(&mut self, queue: &str, bundle: &str, run: &Run) -> Result<()> {
        let (ours, now) = (run.homes(), clock::SystemClock::new().unix_ms());
        let other = self.ledger.change_note(&naming_note(queue, bundle), |kept| {
            match kept.and_then(|bytes| serde_json::from_slice::<(Vec<(String, String)>, u64)>(bytes).ok()) {
                Some((theirs, at)) if theirs != ours && now < at.saturating_add(NAMING_LIFE_MS) => {
                    (None, Some(theirs))
                }
                _ => (serde_json::to_vec(&(&ours, now)).ok(), None),
            }
        });
        other.map_err(unavailable)?.map_or(Ok(()), |theirs| {
            Err(unavailable(format!(
                "this worker names the app and its store {ours:?}, and another on its queue {theirs:?}; \
                 give both the same addresses, or use two queues"
            )))
        })
    }

    /// Tells a bundle that only this worker lacks from a mistyped name.
    fn has_run(&mut self, queue: &str, bundle: &str) -> Result<bool> {
        Ok(self.ledger.note(&naming_note(queue, bundle)).map_err(unavailable)?.is_some())
    }

    fn take_turn(&mut self, reference: &str) -> Result<Job> {
        self.change(reference, |job| job.map(|job| Job { turn: job.turn + 1, ..job }).ok_or_else(unknown))
    }

    fn settle(&mut self, reference: &str, turn: u64, ended: Ended) -> Result<String> {
        let ended = Some(Ended { machine: ledger::machine(), ..ended });
        settled(self.change(reference, |job| match job {
            Some(job) if job.turn == turn => {
                Ok(Job { params: None, ended: ended.clone(), trouble: None, ..job })
            }
            _ => Err(unavailable("another try has taken the job over")),
        })?)
    }

    fn read(&mut self, reference: &str) -> Result<Job> {
        parse(&self.ledger.note(&note_name(reference)).map_err(unavailable)?.ok_or_else(unknown)?)
    }

    fn change(&mut self, reference: &str, change: impl Fn(Option<Job>) -> Result<Job>) -> Result<Job> {
        let changed = self.ledger.change_note(&note_name(reference), |kept| {
            let job = kept.map(parse).transpose().and_then(&change);
            (job.as_ref().ok().and_then(|job| serde_json::to_vec(job).ok()), job)
        });
        changed.map_err(unavailable)?
    }
}

fn may_have_left(saves: &[Vec<Logged>]) -> bool {
    saves.iter().any(|history| Standing::of(history).intent.is_some())
}

fn settled(job: Job) -> Result<String> {
    job.ended.map(|ended| ended.outcome).ok_or_else(unknown)
}

fn parse(bytes: &[u8]) -> Result<Job> {
    let job = serde_json::from_slice::<Job>(bytes).ok().filter(|job| job.job_format == JOB_FORMAT);
    job.ok_or_else(|| unavailable("the job is from a newer release; upgrade openadapt-flow"))
}

/// How the name of each try's folder begins.
fn folder_prefix(reference: &str) -> String {
    format!("job-{reference:.16}-")
}

fn note_name(reference: &str) -> String {
    format!("job {reference}")
}

fn naming_note(queue: &str, bundle: &str) -> String {
    format!("naming {}", canon::sha256(format!("{queue}\n{bundle}")))
}

fn unknown() -> Error {
    unavailable("this ledger does not have the job; give every worker and submitter the same ledger")
}
