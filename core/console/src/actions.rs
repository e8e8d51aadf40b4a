//! Attended actions. Each runs on a thread of its own, since it may open a browser and wait for a yes.

use crate::index::Folder;
use crate::reply::{Answer, conflict, sentence};
use crate::{App, lock};
use openadapt_flow::Hooks;
use openadapt_flow::attended::{self, Action, Request, Setting};
use openadapt_flow::guard::Finding;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Each may have a browser.
const MAX_AT_ONCE: usize = 8;
/// How long a settled run stays in the queue, to show what came of the action.
const RESULT_LIFE: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub enum Progress {
    UnderWay,
    Done(String),
    Refused(String),
}

struct Job {
    key: String,
    progress: Progress,
    since: Instant,
    thread: Option<JoinHandle<()>>,
}

/// The newest action on each run, by the run's id.
#[derive(Default)]
pub struct Actions {
    jobs: Mutex<HashMap<String, Job>>,
    closing: AtomicBool,
}

impl Job {
    fn is_under_way(&self) -> bool {
        matches!(self.progress, Progress::UnderWay)
    }
}

impl Actions {
    pub fn progress(&self, run: &str) -> Option<Progress> {
        let jobs = lock(&self.jobs);
        let job = jobs.get(run).filter(|job| job.is_under_way() || job.since.elapsed() < RESULT_LIFE)?;
        Some(job.progress.clone())
    }

    /// Cancels what has not reached its save, and waits, so that a save which has left is read back.
    pub fn close(&self) {
        self.closing.store(true, Ordering::SeqCst);
        let threads: Vec<_> = lock(&self.jobs).values_mut().filter_map(|job| job.thread.take()).collect();
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

/// Returns once the action has begun. The same key again begins nothing.
pub fn start(app: &Arc<App>, folder: Arc<Folder>, request: Request, finding: Option<Finding>) -> Answer<()> {
    if finding.is_some() && request.action != Action::Reconcile {
        return Err(conflict("only reconcile takes a finding"));
    }
    let mut jobs = lock(&app.actions.jobs);
    jobs.retain(|_, job| job.is_under_way() || job.since.elapsed() < RESULT_LIFE);
    match jobs.get(&folder.id) {
        Some(job) if job.key == request.idempotency_key => return Ok(()),
        Some(job) if job.is_under_way() => return Err(conflict("an action on this run is under way")),
        _ if app.actions.closing.load(Ordering::SeqCst) => return Err(conflict("the console is closing")),
        _ if jobs.values().filter(|job| job.is_under_way()).count() >= MAX_AT_ONCE => {
            return Err(conflict(format!("{MAX_AT_ONCE} actions are under way; wait for one to end")));
        }
        _ => {}
    }
    let (id, key, app) = (folder.id.clone(), request.idempotency_key.clone(), Arc::clone(app));
    let work = move || {
        let progress = act(&app, &folder, &request, finding);
        if let Some(job) = lock(&app.actions.jobs).get_mut(&folder.id) {
            (job.progress, job.since) = (progress, Instant::now());
        }
    };
    let thread = std::thread::Builder::new().name("attended".into()).spawn(work);
    let thread = Some(thread.map_err(|why| conflict(format!("the action could not begin: {why}")))?);
    jobs.insert(id, Job { key, progress: Progress::UnderWay, since: Instant::now(), thread });
    Ok(())
}

fn act(app: &App, folder: &Folder, request: &Request, finding: Option<Finding>) -> Progress {
    let (options, canceled) = (&app.options, || app.actions.closing.load(Ordering::SeqCst));
    let mut setting = Setting::default();
    (setting.config, setting.url, setting.headed) =
        (options.config.clone(), options.url.clone(), options.headed);
    setting.approvals = options.approvals.clone();
    setting.finding = finding.zip(app.key());
    setting.hooks = Hooks::default().canceled(&canceled);
    match attended::act(&folder.path, request, setting) {
        Ok(decision) => Progress::Done(sentence(&decision.message)),
        Err(refusal) => Progress::Refused(sentence(&refusal.message)),
    }
}
