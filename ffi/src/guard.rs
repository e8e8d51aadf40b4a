//! The guarded save: our checks around a write that the host makes.

use crate::boundary::{Outcome, Version, alone, bytes, call, free, handle, options, present, produce};
use crate::engine::oaf_engine;
use crate::host::{Host, oaf_host};
use crate::result::{oaf_result, parsed};
use crate::status::{OAF_INVALID_INPUT, OAF_WAITING_FOR_APPROVAL, oaf_error, oaf_status};
use crate::verify::config;
use flow::ApprovalMode;
use flow::guard::{Commit, Finding, Guard, GuardResult, GuardedSave, Observation, Pending, Task};
use flow::trust::{PersonKey, Roster};
use serde::Deserialize;
use serde_json::{Value, json};
use std::ffi::c_char;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

/// One guarded write: begin, commit, make your write, confirm. Keep it until it is confirmed.
pub struct oaf_guard(pub(crate) Mutex<(Guard, Host)>);

/// One object serves begin, resume and reconcile, so that a host can keep it and pass it again.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GuardOptions {
    #[serde(default, rename = "version")]
    _version: Version,
    verify: Value,
    task: Value,
    #[serde(default)]
    screen_text: String,
    agent_id: Option<String>,
    #[serde(default)]
    approval_mode: ApprovalMode,
    identity_scope: Option<String>,
    key_dir: Option<PathBuf>,
    approver_root: Option<String>,
    approver_policy: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CommitOptions {
    #[serde(default, rename = "version")]
    _version: Version,
    screen_text: Option<String>,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfirmOptions {
    #[serde(default, rename = "version")]
    _version: Version,
    #[serde(default)]
    write_failed: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SettleOptions {
    #[serde(default, rename = "version")]
    _version: Version,
    task_id: String,
    saved: bool,
    approver_key: PathBuf,
    key_dir: Option<PathBuf>,
    approver_root: Option<String>,
}

struct Asked {
    saves: GuardedSave,
    task: Task,
    given: GuardOptions,
    host: Host,
}

unsafe fn asked(
    engine: *const oaf_engine,
    options_json: *const c_char,
    host: *const oaf_host,
) -> Outcome<Asked> {
    // SAFETY: passed on from the caller.
    let (engine, given, host): (_, GuardOptions, _) =
        unsafe { (handle(engine, "engine")?, options(options_json)?, Host::copy_of(host)) };
    let mut options = flow::guard::GuardOptions::new(engine.state_dir()?);
    (options.ledger, options.approval, options.identity_scope) =
        (engine.ledger.clone(), given.approval_mode, given.identity_scope.clone());
    options.grant.clone_from(&given.approver_policy);
    if given.key_dir.is_some() || given.approver_root.is_some() {
        options.roster = Some(Roster::find(given.key_dir.as_deref(), given.approver_root.as_deref())?);
    }
    let mut saves = GuardedSave::new(&config(&given.verify, &host)?, &options)?;
    if let Some(source) = host.source() {
        saves = saves.with_source(source);
    }
    if let Some(approver) = host.approver() {
        saves = saves.with_approver(approver);
    }
    let task = match &given.task {
        Value::String(path) => Task::load(path)?,
        Value::Object(members) => {
            let mut members = members.clone();
            members.entry("schema_version").or_insert_with(|| "openadapt.guard-task/v1".into());
            Task::from_json(&Value::Object(members).to_string())?
        }
        _ => {
            return Err(oaf_error::new(
                OAF_INVALID_INPUT,
                "`task` must be a task file's path or its content",
            ));
        }
    };
    Ok(Asked { saves, task, given, host })
}

fn verdict(result: &GuardResult, host: &Host) -> oaf_result {
    oaf_result::new(json!({
        "outcome": result.verdict().as_str(),
        "summary": result.detail(),
        "next_step": result.what_to_do(),
        "write_is_right": result.write_is_right(),
        "receipt_path": result.receipt_path().map(|path| path.to_string_lossy()),
        "warnings": host.take_failure().as_slice(),
        "details": parsed(&result.to_json()),
    }))
}

/// Checks that the task is new, that "screen_text" shows its record, and that the store can be read. "verify" and
/// "task" are each a file's path or its content. Unless "approval_mode" is "not_gated", the save needs a yes from
/// `host`'s approver, or else a signed answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_guard_begin(
    engine: *const oaf_engine,
    options_json: *const c_char,
    host: *const oaf_host,
    out: *mut *mut oaf_guard,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let Asked { saves, task, given, host } = asked(engine, options_json, host)?;
            saves.needs_signed_answer(&task)?;
            let guard = host.blame(saves.begin(
                &task,
                &given.screen_text,
                given.agent_id.as_deref().unwrap_or("unidentified-agent"),
            ))?;
            Ok(oaf_guard(Mutex::new((guard, host))))
        })
    }
}

/// The task's guard after a restart, from the options that began it. One that had committed can only be confirmed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_guard_resume(
    engine: *const oaf_engine,
    options_json: *const c_char,
    host: *const oaf_host,
    out: *mut *mut oaf_guard,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let Asked { saves, task, host, .. } = asked(engine, options_json, host)?;
            Ok(oaf_guard(Mutex::new((host.blame(saves.resume(&task))?, host))))
        })
    }
}

unsafe fn observation(options_json: *const c_char, png: *const u8, length: usize) -> Outcome<Observation> {
    // SAFETY: passed on from the caller.
    let (given, png): (CommitOptions, _) =
        unsafe { (options(options_json)?, bytes(png, length, "screenshot_png")?) };
    let mut seen = Observation::default();
    (seen.screen_text, seen.reason, seen.screenshot_png) = (given.screen_text, given.reason, png.to_vec());
    Ok(seen)
}

fn waiting(pending: &Pending) -> oaf_error {
    let why = format!("do not write yet; a person must answer the request in {}", pending.run_dir.display());
    oaf_error::new(OAF_WAITING_FOR_APPROVAL, why)
}

/// The slow part of oaf_guard_commit(), with the same arguments: the approval and the baseline. It gives no leave to
/// write. Call it first, then read the screen again and commit, since the screen may change while an approver thinks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_guard_prepare(
    guard: *const oaf_guard,
    options_json: *const c_char,
    screenshot_png: *const u8,
    screenshot_length: usize,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        call(error, || {
            let guard = handle(guard, "guard")?;
            let seen = observation(options_json, screenshot_png, screenshot_length)?;
            let (guard, host) = &mut *alone(&guard.0, "guard")?;
            host.blame(guard.prepare(&seen))?.map_or(Ok(()), |pending| Err(waiting(&pending)))
        })
    }
}

/// Asks for leave to write. Write once on OAF_OK, and never on anything else. Options, both optional: "screen_text"
/// as it is now, and "reason". A signed approval needs the screenshot; otherwise its length may be 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_guard_commit(
    guard: *const oaf_guard,
    options_json: *const c_char,
    screenshot_png: *const u8,
    screenshot_length: usize,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        call(error, || {
            let guard = handle(guard, "guard")?;
            let seen = observation(options_json, screenshot_png, screenshot_length)?;
            let (guard, host) = &mut *alone(&guard.0, "guard")?;
            match host.blame(guard.commit(&seen))? {
                Commit::Go => Ok(()),
                Commit::Waiting(pending) => Err(waiting(&pending)),
            }
        })
    }
}

/// Waits up to `timeout_ms` for a signed answer. Once `answered` is true, commit again to learn what it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_guard_wait(
    guard: *const oaf_guard,
    timeout_ms: u32,
    answered: *mut bool,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        call(error, || {
            let guard = alone(&handle(guard, "guard")?.0, "guard")?;
            present(answered, "answered")?;
            answered.write(guard.0.wait_for_answer(Duration::from_millis(timeout_ms.into())));
            Ok(())
        })
    }
}

/// Result: "guard_id", "state", and while a person has yet to answer, "pending".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_guard_status(
    guard: *const oaf_guard,
    out: *mut *mut oaf_result,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let (guard, _) = &*alone(&handle(guard, "guard")?.0, "guard")?;
            let pending = guard.pending().map(|one| {
                json!({
                    "request_id": one.request_id,
                    "request_sha256": one.request_sha256,
                    "run_dir": one.run_dir.to_string_lossy(),
                })
            });
            Ok(oaf_result::new(json!({"guard_id": guard.id(), "state": guard.state(), "pending": pending})))
        })
    }
}

/// Reads the store back. Call it after every write, with "write_failed": true if yours reported an error.
/// The outcome is "VERIFIED", "REFUTED" or "RECONCILIATION_REQUIRED", and none allows another write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_guard_confirm(
    guard: *const oaf_guard,
    options_json: *const c_char,
    out: *mut *mut oaf_result,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let (guard, given): (_, ConfirmOptions) = (handle(guard, "guard")?, options(options_json)?);
            let (guard, host) = &mut *alone(&guard.0, "guard")?;
            Ok(verdict(
                &if given.write_failed { guard.confirm_after_error() } else { guard.confirm() }?,
                host,
            ))
        })
    }
}

/// Ends the guard and frees its task. After a commit, call it only if your write was never even begun.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_guard_withdraw(
    guard: *const oaf_guard,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe { call(error, || Ok(alone(&handle(guard, "guard")?.0, "guard")?.0.withdraw()?)) }
}

/// A guard that is freed between its commit and its confirm leaves its task in doubt, as a crash would.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_guard_free(guard: *mut oaf_guard) {
    unsafe { free(guard) }
}

/// Reads the store again for a task in doubt, from the options that began it. Whatever it shows, the id stays used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_guard_reconcile(
    engine: *const oaf_engine,
    options_json: *const c_char,
    host: *const oaf_host,
    out: *mut *mut oaf_result,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let Asked { saves, task, host, .. } = asked(engine, options_json, host)?;
            Ok(verdict(&saves.reconcile(&task)?, &host))
        })
    }
}

/// Records what a person found in the app for "task_id", signed with their "approver_key". "saved": false frees the id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_guard_settle(
    engine: *const oaf_engine,
    options_json: *const c_char,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        call(error, || {
            let (engine, given): (_, SettleOptions) = (handle(engine, "engine")?, options(options_json)?);
            let roster = Roster::find(given.key_dir.as_deref(), given.approver_root.as_deref())?;
            let finding = if given.saved { Finding::Saved } else { Finding::NotSaved };
            let mut requests =
                flow::guard::Requests::open(Some(engine.state_dir()?), engine.ledger.as_deref())?;
            Ok(requests.settle(&given.task_id, finding, &roster, &PersonKey::load(&given.approver_key)?)?)
        })
    }
}
