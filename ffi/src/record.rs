//! Recording, and compiling what was recorded.

use crate::boundary::{Version, alone, call, free, handle, lock, options, present, produce};
use crate::result::oaf_result;
use crate::status::{OAF_UNAVAILABLE, OAF_WRONG_STATE, oaf_error, oaf_status};
use flow::{Draft, Gap, Hand, Recorder};
use serde::Deserialize;
use serde_json::json;
use std::ffi::c_char;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A browser that a thread of the library's listens to.
pub struct oaf_recorder {
    /// `None` once finished.
    hand: Mutex<Option<Hand>>,
    listener: Mutex<Option<JoinHandle<Recorder>>>,
    stop: Arc<AtomicBool>,
}

impl oaf_recorder {
    fn stop_listening(&self) -> Option<std::thread::Result<Recorder>> {
        self.stop.store(true, Ordering::SeqCst);
        let listener = lock(&self.listener).take();
        listener.map(JoinHandle::join)
    }
}

impl Drop for oaf_recorder {
    fn drop(&mut self) {
        self.stop_listening();
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordOptions {
    #[serde(default, rename = "version")]
    _version: Version,
    url: String,
    out: PathBuf,
    verify: Option<String>,
    #[serde(default)]
    params: Vec<String>,
    #[serde(default)]
    secrets: Vec<String>,
    #[serde(default)]
    headless: bool,
    browser_cdp_endpoint: Option<String>,
    browser_page_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
#[allow(dead_code, reason = "`version` is only allowed for")]
enum Act {
    Click { selector: String, version: Option<Version> },
    Type { selector: String, text: String, version: Option<Version> },
    Choose { selector: String, option: String, version: Option<Version> },
    Press { key: String, version: Option<Version> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CompileOptions {
    #[serde(default, rename = "version")]
    _version: Version,
    recording: PathBuf,
    out: PathBuf,
    name: String,
    #[serde(default)]
    no_audit: bool,
    #[serde(default)]
    accept_checks: bool,
}

fn finished() -> oaf_error {
    oaf_error::new(OAF_WRONG_STATE, "this recording is finished")
}

/// Opens the app, and returns once every input will be heard. A person may then show the task, or
/// oaf_recorder_act() may. Options: "url", "out", and optionally "verify", "params", "secrets", "headless".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_recorder_start(
    options_json: *const c_char,
    out: *mut *mut oaf_recorder,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let given: RecordOptions = options(options_json)?;
            let mut options = flow::RecordOptions::new(given.url, given.out);
            (options.verify, options.params, options.secrets, options.headless) =
                (given.verify, given.params, given.secrets, given.headless);
            (options.browser_cdp_endpoint, options.browser_page_url) =
                (given.browser_cdp_endpoint, given.browser_page_url);
            options.encrypt = true;
            let mut recorder = Recorder::start(&options)?;
            let (hand, stop) = (recorder.hand(), Arc::new(AtomicBool::new(false)));
            let stopped = Arc::clone(&stop);
            let listener = std::thread::Builder::new().name("oaf-recorder".to_owned()).spawn(move || {
                recorder.listen_until(|| stopped.load(Ordering::SeqCst));
                recorder
            });
            let listener = listener
                .map_err(|why| oaf_error::new(OAF_UNAVAILABLE, format!("cannot start a thread: {why}")))?;
            Ok(oaf_recorder { hand: Mutex::new(Some(hand)), listener: Mutex::new(Some(listener)), stop })
        })
    }
}

/// Gives the page one real input, which is recorded. "action" is "click", "type" (with "text") or "choose" (with
/// "option"), each with a CSS "selector" that has one visible match; or "press" (with "key").
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_recorder_act(
    recorder: *const oaf_recorder,
    options_json: *const c_char,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        call(error, || {
            let (recorder, act) = (handle(recorder, "recorder")?, options(options_json)?);
            let hand = alone(&recorder.hand, "recorder")?;
            let hand = hand.as_ref().ok_or_else(finished)?;
            Ok(match act {
                Act::Click { selector, .. } => hand.click(&selector),
                Act::Type { selector, text, .. } => hand.type_text(&selector, &text),
                Act::Choose { selector, option, .. } => hand.choose(&selector, &option),
                Act::Press { key, .. } => hand.press(&key),
            }?)
        })
    }
}

/// Waits up to `timeout_ms` for the person to close the browser. `closed` says whether they have.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_recorder_wait(
    recorder: *const oaf_recorder,
    timeout_ms: u32,
    closed: *mut bool,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        call(error, || {
            let recorder = handle(recorder, "recorder")?;
            present(closed, "closed")?;
            let (began, limit) = (Instant::now(), Duration::from_millis(timeout_ms.into()));
            let has_ended = || lock(&recorder.listener).as_ref().is_none_or(JoinHandle::is_finished);
            while !has_ended() && began.elapsed() < limit {
                std::thread::sleep(Duration::from_millis(20));
            }
            closed.write(has_ended());
            Ok(())
        })
    }
}

/// Stops listening and writes the recording. Result: "path", "inputs", "warnings".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_recorder_finish(
    recorder: *const oaf_recorder,
    out: *mut *mut oaf_result,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let recorder = handle(recorder, "recorder")?;
            alone(&recorder.hand, "recorder")?.take().ok_or_else(finished)?;
            let listened = recorder.stop_listening().ok_or_else(finished)?;
            let recorded = listened.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).finish()?;
            Ok(oaf_result::new(
                json!({"path": recorded.path.to_string_lossy(), "inputs": recorded.inputs, "warnings": recorded.warnings}),
            ))
        })
    }
}

/// Closes the browser. A recording that was not finished is discarded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_recorder_free(recorder: *mut oaf_recorder) {
    unsafe { free(recorder) }
}

/// Compiles "recording" into the bundle "out", called "name". The bundle is written only with "accept_checks": true,
/// so call it without that first to show a person the result's "steps", "checks" and "gaps".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_compile(
    options_json: *const c_char,
    out: *mut *mut oaf_result,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let given: CompileOptions = options(options_json)?;
            let mut options = flow::CompileOptions::new(given.recording, given.out, given.name);
            options.no_audit = given.no_audit;
            let draft = Draft::compile(&options)?;
            let gap = |gap: &Gap| {
                json!({
                    "severity": gap.severity.as_str(),
                    "code": gap.code,
                    "step_id": gap.step_id,
                    "message": gap.message,
                })
            };
            let mut result = json!({
                "steps": draft.steps(),
                "checks": draft.checks(),
                "gaps": draft.gaps().iter().map(gap).collect::<Vec<_>>(),
                "params": draft.params(),
                "secret_variables": draft.secret_variables(),
            });
            result["bundle"] = json!(
                given
                    .accept_checks
                    .then(|| draft.accept())
                    .transpose()?
                    .as_deref()
                    .map(|path| path.to_string_lossy())
            );
            Ok(oaf_result::new(result))
        })
    }
}
