//! One cycle: the jobs in hand, then the inbox, one at a time.

use super::heartbeat::Cycle;
use super::job::Job;
use super::{Log, Root, Service, entry, inbox, rest};
use crate::error::{Result, unavailable};
use crate::{Hooks, Outcome, Progress, RunResult, WarmBrowser};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

/// With the usual poll, about an hour of a fault in the app or the set-up.
const MOST_TRIES: u32 = 12;
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq)]
enum Next {
    Done,
    /// A person must look.
    Failed,
    /// Nothing was sent, for a cause that is not the job's.
    Again,
}

pub(super) struct Worker<'a> {
    service: &'a Service,
    root: &'a Root,
    stop: &'a dyn Fn() -> bool,
    browser: WarmBrowser,
    /// When each waiting job may be tried again.
    due: BTreeMap<String, Instant>,
    /// The bundles that have a waiting job in this cycle. No later job may overtake it: both may edit one record.
    behind: BTreeSet<String>,
    cycle: Cycle,
}

impl<'a> Worker<'a> {
    pub fn new(service: &'a Service, root: &'a Root, stop: &'a dyn Fn() -> bool) -> Self {
        let (browser, due, behind, cycle) = Default::default();
        Self { service, root, stop, browser, due, behind, cycle }
    }

    pub fn cycle(&mut self, log: &mut Log) -> Cycle {
        self.behind.clear();
        // After a fault in our own folders, to go on could change the order of jobs.
        if let Err(why) = self.jobs_in_hand(log) {
            self.cycle.failed_to(
                "work on the jobs in processing/ (is each folder a job's, and is the key set?)",
                &why,
            );
        } else if let Err(why) = self.new_jobs(log) {
            self.cycle.failed_to("work on the inbox", &why);
        }
        std::mem::take(&mut self.cycle)
    }

    fn jobs_in_hand(&mut self, log: &mut Log) -> io::Result<()> {
        let (folders, stop) = (inbox::entries(&self.root.jobs("processing"))?, self.stop);
        for folder in folders.iter().filter(|folder| folder.is_dir()).take_while(|_| !stop()) {
            Job::open(folder)?.map_or(Ok(()), |job| self.work_on(job, log))?;
        }
        Ok(())
    }

    fn new_jobs(&mut self, log: &mut Log) -> io::Result<()> {
        let ((arrivals, odd), stop) = (inbox::look(&self.root.jobs("inbox"))?, self.stop);
        self.cycle
            .errors
            .extend((odd > 0).then(|| format!("{odd} links or folders in the inbox are left alone")));
        if !arrivals.is_empty() {
            rest(inbox::QUIET, stop);
        }
        for arrival in arrivals.iter().take_while(|_| !stop()).filter(|arrival| arrival.is_unchanged()) {
            match Job::take(self.root, arrival) {
                Ok(job) => {
                    log.write("job_taken", json!({ "job": job.id }));
                    self.work_on(job, log)?;
                }
                Err(why) => self.cycle.failed_to("take a file from the inbox", &why),
            }
        }
        Ok(())
    }

    fn work_on(&mut self, mut job: Job, log: &mut Log) -> io::Result<()> {
        if job.status.tries == 0
            && let Err(why) = job.protect_input()
        {
            self.cycle.failed_to("encrypt a job's file", &why);
        }
        let (began, order) = (Instant::now(), entry::Order::of(&mut job, self.root));
        let bundle = order.as_ref().ok().map(|order| order.bundle.clone());
        let is_behind = bundle.as_ref().is_some_and(|bundle| self.behind.contains(bundle));
        let next = if is_behind || self.due.get(&job.id).is_some_and(|due| began < *due) {
            Next::Again
        } else {
            let next = self.try_once(&mut job, order, log)?;
            let state = match next {
                Next::Done => "done",
                Next::Failed => "failed",
                Next::Again => "processing",
            };
            self.due.remove(&job.id);
            if next == Next::Again {
                let wait = self.service.poll.saturating_mul(1 << job.status.tries.min(MOST_TRIES)) / 2;
                self.due.insert(job.id.clone(), Instant::now() + wait.min(LONGEST_WAIT));
                job.write_status()?;
            } else {
                job.file_under(self.root, state)?;
            }
            let (status, ms) = (&job.status, began.elapsed().as_millis() as u64);
            let fields = json!({
                "job": job.id, "bundle": bundle, "outcome": status.outcome, "state": state, "try": status.tries, "ms": ms,
            });
            log.write("job_ended", fields);
            next
        };
        match next {
            Next::Done => self.cycle.done += 1,
            Next::Failed => self.cycle.failed += 1,
            Next::Again => {
                self.cycle.waiting += 1;
                self.behind.extend(bundle);
            }
        }
        Ok(())
    }

    fn try_once(&mut self, job: &mut Job, order: Result<entry::Order>, log: &mut Log) -> io::Result<Next> {
        // Counted beforehand, so that a job which kills the process is put aside in the end.
        job.status.tries = job.status.tries.saturating_add(1);
        job.write_status()?;
        let run_dir = self.root.runs().join(&job.id);
        let ended = (job.status.tries <= MOST_TRIES)
            .then(|| catch_unwind(AssertUnwindSafe(|| self.run(job, order?, log))).ok())
            .flatten();
        let (next, outcome, message) = match ended {
            Some(Ok(Ok(result))) => {
                let next = match result.outcome() {
                    _ if result.is_success() => Next::Done,
                    Outcome::FailedPlatform => Next::Again,
                    Outcome::Canceled if (self.stop)() => Next::Again,
                    _ => Next::Failed,
                };
                job.status.may_have_saved = next == Next::Done || result.outcome() == Outcome::ReconciliationRequired;
                let advice = if result.is_success() { String::new() } else { format!(" {}", result.next_step()) };
                (next, result.outcome().as_str(), format!("{}{advice}", result.summary()))
            }
            Some(Ok(Err(entry::Held(why)))) => (Next::Failed, "HELD", why),
            Some(Err(why)) => {
                let next = if why.may_pass() { Next::Again } else { Next::Failed };
                if job.status.may_have_saved {
                    let why = format!("{why}. An earlier try was cut off, and may have saved: see its run folder");
                    (next, Outcome::ReconciliationRequired.as_str(), why)
                } else {
                    (next, "REFUSED", why.to_string())
                }
            }
            None => (
                Next::Failed,
                Outcome::ReconciliationRequired.as_str(),
                "the service broke down on this job, and may have saved it; `reconcile` with its request id tells".to_owned(),
            ),
        };
        (job.status.outcome, job.status.message) = (Some(outcome.to_owned()), message);
        job.status.run_dir = run_dir.exists().then_some(run_dir);
        // A stop is no fault of the job's.
        job.status.tries -= u32::from(next == Next::Again && (self.stop)());
        Ok(if next == Next::Again && job.status.tries >= MOST_TRIES { Next::Failed } else { next })
    }

    fn run(
        &mut self,
        job: &mut Job,
        order: entry::Order,
        log: &mut Log,
    ) -> Result<std::result::Result<RunResult, entry::Held>> {
        let run = match order.prepare(job, self.root, &self.service.runs)? {
            Ok(run) => run,
            Err(held) => return Ok(Err(held)),
        };
        let was_in_doubt = std::mem::replace(&mut job.status.may_have_saved, true);
        job.write_status().map_err(unavailable)?;
        let mut progress = |progress: Progress<'_>| {
            if matches!(progress, Progress::AwaitingAnswer) {
                log.write("awaiting_approval", json!({ "job": job.id }));
            }
        };
        let hooks = Hooks::default().browser(&mut self.browser).canceled(self.stop).progress(&mut progress);
        let ran = run.execute(hooks);
        // An error means that this try did not begin.
        job.status.may_have_saved = was_in_doubt || ran.is_ok();
        ran.map(Ok)
    }
}
