//! Error numbers, which never change, and the error that goes with one.

use crate::boundary::{c_text, free, lend};
use std::ffi::{CString, c_char};

/// Whether a call worked: OAF_OK or an error number. A number keeps its meaning for good, and more may be added.
pub type oaf_status = i32;

pub const OAF_OK: oaf_status = 0;
/// A required pointer was NULL.
pub const OAF_NULL_ARGUMENT: oaf_status = 1;
pub const OAF_INVALID_UTF8: oaf_status = 2;
/// Not a JSON object, deeper than 128 levels, or larger than 16 MiB.
pub const OAF_INVALID_JSON: oaf_status = 3;
/// The options' "version" is not one that this library reads.
pub const OAF_UNSUPPORTED_VERSION: oaf_status = 4;
/// An option, a parameter or a file is wrong.
pub const OAF_INVALID_INPUT: oaf_status = 5;
/// The handle is not ready for this call, or is past it.
pub const OAF_WRONG_STATE: oaf_status = 6;
/// The ledger or a guard does not allow it. oaf_error_code() says why. Do not write.
pub const OAF_REFUSED: oaf_status = 7;
/// The browser, the app, the record source or the ledger cannot be reached.
pub const OAF_UNAVAILABLE: oaf_status = 8;
/// One of your callbacks failed, or gave an unusable reply, before any save.
pub const OAF_CALLBACK_FAILED: oaf_status = 9;
/// A person has yet to answer. Do not write; wait, and commit again.
pub const OAF_WAITING_FOR_APPROVAL: oaf_status = 10;
/// A fault in the library. It is the one error after which oaf_run_execute() itself may have saved; the ledger knows.
/// No error says that an earlier save, or your own write, did not land.
pub const OAF_PANIC: oaf_status = 11;

/// Why a call failed.
pub struct oaf_error {
    pub(crate) status: oaf_status,
    code: CString,
    message: CString,
}

impl oaf_error {
    pub(crate) fn new(status: oaf_status, message: impl AsRef<str>) -> Self {
        Self { status, code: name(status).to_owned(), message: c_text(message) }
    }
}

impl From<flow::Error> for oaf_error {
    fn from(error: flow::Error) -> Self {
        let status = match error.kind() {
            flow::ErrorKind::Invalid => OAF_INVALID_INPUT,
            flow::ErrorKind::Refused => OAF_REFUSED,
            _ => OAF_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }
}

impl From<flow::guard::Refusal> for oaf_error {
    fn from(refusal: flow::guard::Refusal) -> Self {
        let code = refusal.code.to_string();
        let status = match code.as_str() {
            "wrong_state" | "nothing_to_resume" => OAF_WRONG_STATE,
            "config_invalid" | "task_invalid" | "task_unreadable" | "screenshot_required" => {
                OAF_INVALID_INPUT
            }
            "baseline_unreadable" | "ledger_unavailable" => OAF_UNAVAILABLE,
            _ => OAF_REFUSED,
        };
        Self { status, code: c_text(code), message: c_text(refusal.message) }
    }
}

fn name(status: oaf_status) -> &'static std::ffi::CStr {
    match status {
        OAF_OK => c"ok",
        OAF_NULL_ARGUMENT => c"null_argument",
        OAF_INVALID_UTF8 => c"invalid_utf8",
        OAF_INVALID_JSON => c"invalid_json",
        OAF_UNSUPPORTED_VERSION => c"unsupported_version",
        OAF_INVALID_INPUT => c"invalid_input",
        OAF_WRONG_STATE => c"wrong_state",
        OAF_REFUSED => c"refused",
        OAF_UNAVAILABLE => c"unavailable",
        OAF_CALLBACK_FAILED => c"callback_failed",
        OAF_WAITING_FOR_APPROVAL => c"waiting_for_approval",
        OAF_PANIC => c"panic",
        _ => c"unknown",
    }
}

/// The name of an error number, such as "invalid_json". Never freed.
#[unsafe(no_mangle)]
pub extern "C" fn oaf_status_name(status: oaf_status) -> *const c_char {
    name(status).as_ptr()
}

/// A fixed word for the cause. A guard gives its own, such as "identity_mismatch" or "already_saved".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_error_code(error: *const oaf_error) -> *const c_char {
    unsafe { lend(error, |error| &error.code) }
}

/// The cause and the fix, for a person. It may quote record values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_error_message(error: *const oaf_error) -> *const c_char {
    unsafe { lend(error, |error| &error.message) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_error_free(error: *mut oaf_error) {
    unsafe { free(error) }
}
