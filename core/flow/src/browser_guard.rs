//! Guards the saves of an agent's own browser. See `docs/browser-guard.md`.
//!
//! ```no_run
//! use openadapt_flow::browser_guard::{BrowserGuardOptions, Ending, guard_browser};
//!
//! let options = BrowserGuardOptions::new("http://127.0.0.1:9222", "guard.yaml", "task.json", "runs/task-0001");
//! let run = guard_browser(&options, &|| false, &|news| eprintln!("{news}"))?;
//! assert_eq!(run.ending(), Ending::Verified, "{}", run.summary());
//! # Ok::<(), openadapt_flow::Error>(())
//! ```

mod config;
mod draft;
mod log;
mod ruling;
mod sending;
mod store;

pub use log::{Ending, GuardRun};

use crate::error::{Result, invalid, unavailable};
use crate::guard::Task;
use config::Config;
use draft::Lesson;
use oaf_model::config::ApprovalMode;
use oaf_web::{Block, Sentry, SentryOptions};
use ruling::Referee;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(25);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// In a browser that is never quiet, the guard stays for this many times the config's `linger_s`.
const MOST_LINGERS: u32 = 10;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BrowserGuardOptions {
    /// The browser's debugging endpoint, on this machine.
    pub cdp: String,
    /// A guard.yaml.
    pub config: PathBuf,
    /// An `openadapt.guard-task/v1` file.
    pub task: PathBuf,
    /// A new or empty folder.
    pub out: PathBuf,
    /// The tab to wait for and to record. Every tab is guarded.
    pub page_url: Option<String>,
    pub observe_only: bool,
    /// In place of the config's.
    pub approval: Option<ApprovalMode>,
    /// A signed grant that lets named agents or systems answer.
    pub grant: Option<PathBuf>,
    pub timeout: Option<Duration>,
    /// How long to wait for the browser, and for a tab on the app. 60 s by default.
    pub attach_wait: Duration,
    /// Fields whose values are not recorded.
    pub secrets: Vec<String>,
    /// Make no draft program, though the config asks for one.
    pub no_teach: bool,
    /// In place of the ledger that runs share.
    pub ledger: Option<PathBuf>,
}

impl BrowserGuardOptions {
    pub fn new(
        cdp: impl Into<String>,
        config: impl Into<PathBuf>,
        task: impl Into<PathBuf>,
        out: impl Into<PathBuf>,
    ) -> Self {
        Self {
            cdp: cdp.into(),
            config: config.into(),
            task: task.into(),
            out: out.into(),
            page_url: None,
            observe_only: false,
            approval: None,
            grant: None,
            timeout: None,
            attach_wait: Duration::from_secs(60),
            secrets: Vec::new(),
            no_teach: false,
            ledger: None,
        }
    }
}

/// Guards one task until its save has been read back, the app's tabs have closed, the time is up, or `stop`
/// says so. `tell` gets lines for a person; the one that starts with `attached` says that the agent may begin.
pub fn guard_browser(
    options: &BrowserGuardOptions,
    stop: &dyn Fn() -> bool,
    tell: &dyn Fn(&str),
) -> Result<GuardRun> {
    let began = Instant::now();
    let mut config = Config::load(options)?;
    let task = Task::load(&options.task).map_err(|refusal| invalid(refusal.message))?;
    let unchecked =
        |name| format!("intended_fields.{name} is no text, number or boolean, so no save is held to it");
    config.warnings.extend(task.uncompared().map(unchecked));
    oaf_web::check_endpoint(&options.cdp).map_err(invalid)?;
    let out = std::path::absolute(&options.out).map_err(invalid)?;
    if out.exists() && !out.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(invalid(format!(
            "{} is not an empty folder; give each task its own --out",
            out.display()
        )));
    }
    let mut referee = Referee::new(&config, &task, &out, options, tell)?;
    let mode = if config.observe_only { "observe-only" } else { "fail-closed" };
    let approval = serde_json::json!(config.approval);
    let approval = approval.as_str().unwrap_or_default();
    tell(&format!("waiting for the agent's tab on {} ({mode}, approval {approval})", config.app_origin()));
    let is_late = |limit: Option<Duration>| limit.is_some_and(|limit| began.elapsed() >= limit);
    let sentry = attach(options, &config, &task, &|| {
        stop() || is_late(Some(options.attach_wait)) || is_late(options.timeout)
    })?;
    let last_word = Block {
        code: "guard_ended",
        message: "the guard has ended, and this page had a save refused".to_owned(),
        what_to_do: "Nothing was sent to the app. Reload the page before the next task.",
    };
    let has_its_tab =
        || sentry.app_tabs().iter().any(|url| options.page_url.as_ref().is_none_or(|wanted| url == wanted));
    let start_lesson =
        || config.teach.as_ref().map(|teach| Lesson::start(teach, &config, &task, options, &out));
    let mut lesson = None;
    let mut found = has_its_tab();
    if let Err(why) = sentry.check_selector().map_err(invalid).and_then(|()| referee.open()) {
        sentry.leave(&last_word);
        return Err(why);
    }
    if found {
        lesson = start_lesson().inspect(Lesson::wait_until_ready);
    }
    tell(match config.observe_only {
        true => "attached; every save is let through, and logged",
        false => "attached; saves are held until the right record is on screen",
    });

    let mut quiet: Option<(Instant, Instant, u64)> = None;
    let ended = loop {
        let sorted = sentry.next(TICK);
        let is_idle = sorted.is_none();
        sorted.into_iter().for_each(|sorted| referee.rule(sorted));
        referee.tend(&sentry);
        if !found && has_its_tab() {
            (found, lesson) = (true, start_lesson());
        }
        if referee.has_a_verdict() {
            let (now, activity) = (Instant::now(), sentry.activity());
            let (first, last, seen) = quiet.get_or_insert((now, now, activity));
            if *seen != activity {
                (*last, *seen) = (now, activity);
            }
            let has_lingered =
                last.elapsed() >= config.linger || first.elapsed() >= MOST_LINGERS * config.linger;
            if has_lingered || sentry.is_deserted() || stop() {
                break "read_back";
            }
        } else if referee.is_saving() {
            // A save that has left is read back whatever else happens.
        } else if is_idle && sentry.is_deserted() {
            break "tab_closed";
        } else if stop() {
            break "stopped";
        } else if is_late(options.timeout) {
            break "timeout";
        } else if !found && is_late(Some(options.attach_wait)) {
            break "no_tab";
        }
    };
    let recorded = lesson.map(Lesson::finish);
    sentry.leave(&last_word);
    let mut log = referee.close();
    if ended == "no_tab" && log.summary.saves_held == 0 {
        log.discard();
        let wanted = options.page_url.as_deref().unwrap_or(config.app_origin());
        return Err(unavailable(format!(
            "no tab showed {wanted} in time; open one there, or raise --attach-wait"
        )));
    }
    let handoff = config.teach.as_ref().and_then(|teach| draft::hand_off(teach, recorded, &mut log));
    Ok(log.finish(ended, began.elapsed(), handoff))
}

fn attach(
    options: &BrowserGuardOptions,
    config: &Config,
    task: &Task,
    give_up: &dyn Fn() -> bool,
) -> Result<Sentry> {
    let sentry = SentryOptions {
        endpoint: options.cdp.clone(),
        rules: config.rules(task),
        selector: config.screen_selector.clone(),
        observe_only: config.observe_only,
        save_sender: config.save_sender,
        reply_limit: config.response_wait,
    };
    loop {
        match Sentry::attach(sentry.clone()) {
            Err(_) if !give_up() => std::thread::sleep(RETRY_PAUSE),
            attached => return attached.map_err(unavailable),
        }
    }
}
