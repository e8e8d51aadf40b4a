//! Running a bundle.

use crate::boundary::{Version, call, free, handle, lock, options, produce};
use crate::engine::oaf_engine;
use crate::host::{Host, oaf_host};
use crate::result::{oaf_result, parsed};
use crate::status::{OAF_CALLBACK_FAILED, OAF_INVALID_INPUT, OAF_WRONG_STATE, oaf_error, oaf_status};
use flow::{ApprovalMode, Hooks, Params, Profile, Progress, Run};
use serde::Deserialize;
use serde_json::{Value, json};
use std::ffi::c_char;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

/// One run of a bundle. While one thread executes it, others may ask for its status or cancel it.
pub struct oaf_run {
    /// `None` once it has begun.
    ready: Mutex<Option<(Run, Host)>>,
    status: Mutex<Value>,
    canceled: AtomicBool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunOptions {
    #[serde(default, rename = "version")]
    _version: Version,
    bundle: PathBuf,
    #[serde(default)]
    params: Params,
    request_id: Option<String>,
    config: Option<PathBuf>,
    url: Option<String>,
    run_dir: Option<PathBuf>,
    profile: Option<Profile>,
    policy: Option<String>,
    approval_mode: Option<ApprovalMode>,
    #[serde(default)]
    replay: bool,
    #[serde(default)]
    headed: bool,
    browser_cdp_endpoint: Option<String>,
    browser_page_url: Option<String>,
    pin_digest: Option<String>,
}

/// Checks the bundle, the parameters and the set-up, and writes nothing. Options: "bundle", "params" (an object of
/// texts), "request_id", "approval_mode" and more. Unless that is "not_gated", `host` needs an approver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_run_new(
    engine: *const oaf_engine,
    options_json: *const c_char,
    host: *const oaf_host,
    out: *mut *mut oaf_run,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let (engine, given, host): (_, RunOptions, _) =
                (handle(engine, "engine")?, options(options_json)?, Host::copy_of(host));
            let mut options = flow::RunOptions::new(given.bundle);
            (options.params, options.request_id, options.approval_mode) =
                (given.params, given.request_id, given.approval_mode);
            (options.config, options.url, options.run_dir, options.ledger) =
                (given.config, given.url, given.run_dir, engine.ledger.clone());
            (options.profile, options.policy, options.pin_digest) =
                (given.profile, given.policy, given.pin_digest);
            (options.replay, options.headed) = (given.replay, given.headed);
            (options.browser_cdp_endpoint, options.browser_page_url) =
                (given.browser_cdp_endpoint, given.browser_page_url);
            let run = host.blame(host.source().map_or_else(
                || Run::prepare(&options),
                |source| Run::prepare_with_source(&options, source),
            ))?;
            if run.approval_mode() != ApprovalMode::NotGated && host.approver().is_none() {
                let why =
                    "each save needs a yes; give the host an approver, or set `approval_mode` to not_gated";
                return Err(oaf_error::new(OAF_INVALID_INPUT, why));
            }
            Ok(oaf_run {
                ready: Mutex::new(Some((run, host))),
                status: Mutex::new(json!({"state": "ready"})),
                canceled: AtomicBool::new(false),
            })
        })
    }
}

/// Runs it, once, and blocks until it ends. Result: "outcome", "summary", "next_step", "request_id", "run_dir" and the
/// whole "report". After any error but OAF_PANIC, this call saved nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_run_execute(
    run: *const oaf_run,
    out: *mut *mut oaf_result,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let run = handle(run, "run")?;
            let begun = || {
                oaf_error::new(
                    OAF_WRONG_STATE,
                    "this run has already been executed; make a new one, with the same request id",
                )
            };
            let (prepared, host) = lock(&run.ready).take().ok_or_else(begun)?;
            *lock(&run.status) = json!({"state": "running"});
            let _ending = Ending(run);
            let mut progress = |progress: Progress<'_>| {
                let status = match progress {
                    Progress::Step { number, of, intent } => {
                        json!({"state": "running", "step": number, "steps": of, "intent": intent})
                    }
                    Progress::ReadingBack => json!({"state": "reading_back"}),
                    _ => return,
                };
                lock(&run.status).clone_from(&status);
                host.tell(status);
            };
            let (canceled, mut approver) = (|| run.canceled.load(Ordering::SeqCst), host.approver());
            let mut hooks = Hooks::default().progress(&mut progress).canceled(&canceled);
            if let Some(approver) = &mut approver {
                hooks = hooks.approver(approver.as_mut());
            }
            let warnings = prepared.warnings().to_vec();
            let result = prepared.execute(hooks)?;
            *lock(&run.status) =
                json!({"state": "finished", "outcome": result.outcome(), "summary": result.summary()});
            // Once a save may have left, the caller needs the outcome more than the error.
            let failure = host.take_failure();
            if let Some(why) = failure.as_ref().filter(|_| result.outcome().nothing_written()) {
                return Err(oaf_error::new(OAF_CALLBACK_FAILED, format!("{why}; nothing was written")));
            }
            Ok(oaf_result::new(json!({
                "outcome": result.outcome(),
                "summary": result.summary(),
                "next_step": result.next_step(),
                "nothing_written": result.outcome().nothing_written(),
                "request_id": result.request_id(),
                "run_dir": result.run_dir().to_string_lossy(),
                "warnings": warnings.iter().chain(result.warnings()).chain(&failure).collect::<Vec<_>>(),
                "report": parsed(&result.report_json()),
            })))
        })
    }
}

/// A run that ends in an error or a panic must not go on saying that it is running.
struct Ending<'a>(&'a oaf_run);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        let mut status = lock(&self.0.status);
        if status["state"] != "finished" {
            *status = json!({"state": "failed"});
        }
    }
}

/// Result: "state" is "ready", "running" (with "step", "steps" and "intent" once one has begun), "reading_back",
/// "finished" (with "outcome") or "failed".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_run_status(
    run: *const oaf_run,
    out: *mut *mut oaf_result,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe { produce(out, error, || Ok(oaf_result::new(lock(&handle(run, "run")?.status).clone()))) }
}

/// Asks the run to stop, and returns at once. Before the save its outcome is "CANCELED"; after, it still reads back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_run_cancel(run: *const oaf_run, error: *mut *mut oaf_error) -> oaf_status {
    unsafe { call(error, || handle(run, "run").map(|run| run.canceled.store(true, Ordering::SeqCst))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_run_free(run: *mut oaf_run) {
    unsafe { free(run) }
}
