//! What a call that worked has to say.

use crate::boundary::{JSON_VERSION, c_text, free, lend};
use serde_json::Value;
use std::ffi::{CString, c_char};

/// A JSON object, with its two most needed members at hand for programs that have no JSON parser.
pub struct oaf_result {
    json: CString,
    outcome: CString,
    summary: CString,
}

impl oaf_result {
    pub(crate) fn new(object: Value) -> Self {
        let member = |name| c_text(object.get(name).and_then(Value::as_str).unwrap_or_default());
        Self { outcome: member("outcome"), summary: member("summary"), json: versioned(object) }
    }
}

pub(crate) fn versioned(mut object: Value) -> CString {
    if let Some(members) = object.as_object_mut() {
        members.insert("version".to_owned(), JSON_VERSION.into());
    }
    c_text(object.to_string())
}

/// JSON text from the engine, as a member of a result.
pub(crate) fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

/// The whole result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_result_json(result: *const oaf_result) -> *const c_char {
    unsafe { lend(result, |result| &result.json) }
}

/// What happened to the record, such as "VERIFIED" or "RECONCILIATION_REQUIRED". Empty if the result is not about one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_result_outcome(result: *const oaf_result) -> *const c_char {
    unsafe { lend(result, |result| &result.outcome) }
}

/// The outcome in plain words, or the empty text. It may quote record values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_result_summary(result: *const oaf_result) -> *const c_char {
    unsafe { lend(result, |result| &result.summary) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_result_free(result: *mut oaf_result) {
    unsafe { free(result) }
}
