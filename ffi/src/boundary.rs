//! Where C's pointers become Rust values and back, and where panics stop.

use crate::sigpipe;
use crate::status::*;
use serde::Deserialize;
use serde::de::{self, DeserializeOwned};
use std::collections::HashSet;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

/// The version of the JSON that goes in and comes out.
pub(crate) const JSON_VERSION: u64 = 1;
const MOST_OPTION_BYTES: usize = 16 << 20;

pub(crate) type Outcome<T> = Result<T, oaf_error>;

/// Runs the body of a call that has no output.
pub(crate) unsafe fn call(error: *mut *mut oaf_error, body: impl FnOnce() -> Outcome<()>) -> oaf_status {
    let panicked = |_| {
        Err(oaf_error::new(
            OAF_PANIC,
            "the library failed inside; ask oaf_request_status whether a save may have left",
        ))
    };
    let outcome = sigpipe::held(|| catch_unwind(AssertUnwindSafe(body)));
    let Err(failure) = outcome.unwrap_or_else(panicked) else { return OAF_OK };
    let status = failure.status;
    if !error.is_null() {
        // SAFETY: a non-null `error` points to writable storage, by the conventions.
        unsafe { error.write(Box::into_raw(Box::new(failure))) };
    }
    status
}

/// Runs the body of a call that makes a handle. `out` is checked first, so that no save is made whose result is lost.
pub(crate) unsafe fn produce<T>(
    out: *mut *mut T,
    error: *mut *mut oaf_error,
    body: impl FnOnce() -> Outcome<T>,
) -> oaf_status {
    // SAFETY: a non-null `out` points to writable storage, by the conventions.
    unsafe {
        call(error, || {
            present(out, "out")?;
            flow::no_outbound::check()?;
            out.write(Box::into_raw(Box::new(body()?)));
            Ok(())
        })
    }
}

pub(crate) fn present<T>(pointer: *const T, name: &str) -> Outcome<()> {
    if pointer.is_null() {
        Err(oaf_error::new(OAF_NULL_ARGUMENT, format!("`{name}` is NULL")))
    } else {
        Ok(())
    }
}

pub(crate) unsafe fn handle<'a, T>(pointer: *const T, name: &str) -> Outcome<&'a T> {
    // SAFETY: a non-null handle came from `produce` and has not been freed.
    present(pointer, name).map(|()| unsafe { &*pointer })
}

pub(crate) unsafe fn free<T>(pointer: *mut T) {
    if !pointer.is_null() {
        // SAFETY: it came from `Box::into_raw`, and the caller gives it up.
        let _ = sigpipe::held(|| catch_unwind(AssertUnwindSafe(|| drop(unsafe { Box::from_raw(pointer) }))));
    }
}

/// Text that a handle lends, or the empty text for NULL.
pub(crate) unsafe fn lend<T>(pointer: *const T, part: impl FnOnce(&T) -> &CString) -> *const c_char {
    // SAFETY: as for `handle`.
    unsafe { pointer.as_ref() }.map_or(c"".as_ptr(), |owner| part(owner).as_ptr())
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Outcome<&'a str> {
    present(pointer, name)?;
    // SAFETY: non-null text ends with a NUL and outlives the call.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map_err(|why| oaf_error::new(OAF_INVALID_UTF8, format!("`{name}` is not UTF-8: {why}")))
}

pub(crate) unsafe fn bytes<'a>(pointer: *const u8, length: usize, name: &str) -> Outcome<&'a [u8]> {
    if length == 0 {
        return Ok(&[]);
    }
    if length > MOST_OPTION_BYTES * 4 {
        return Err(oaf_error::new(OAF_INVALID_INPUT, format!("`{name}` is larger than 64 MiB")));
    }
    // SAFETY: a non-null pointer covers `length` bytes for the length of the call.
    present(pointer, name).map(|()| unsafe { std::slice::from_raw_parts(pointer, length) })
}

/// The `version` member of an options object, which [`options`] has already checked.
#[derive(Default, Deserialize)]
pub(crate) struct Version(#[allow(dead_code, reason = "only its presence is allowed for")] u64);

pub(crate) unsafe fn options<T: DeserializeOwned>(pointer: *const c_char) -> Outcome<T> {
    // SAFETY: passed on from the caller.
    let text = unsafe { text(pointer, "options") }?.trim_start_matches('\u{feff}');
    if text.len() > MOST_OPTION_BYTES {
        return Err(oaf_error::new(OAF_INVALID_JSON, "the options are larger than 16 MiB"));
    }
    // The parser refuses more than 128 levels of nesting.
    let members: serde_json::Map<_, _> = serde_json::from_str(text).map_err(|why| {
        oaf_error::new(OAF_INVALID_JSON, format!("the options are not a JSON object: {why}"))
    })?;
    if let Some(version) = members.get("version").filter(|version| **version != JSON_VERSION) {
        let why =
            format!("the options have version {version}, and this library reads version {JSON_VERSION}");
        return Err(oaf_error::new(OAF_UNSUPPORTED_VERSION, why));
    }
    serde_json::from_str(text)
        .and_then(|UniqueKeys| serde_json::from_str(text))
        .map_err(|why| oaf_error::new(OAF_INVALID_INPUT, format!("in the options: {why}")))
}

/// Any JSON in which no object repeats a key. Of two amounts, the parser would silently take the last.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: de::Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> de::Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        to.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((key, Self)) = members.next_entry::<String, Self>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("the key {key:?} is given twice")));
            }
        }
        Ok(self)
    }
}

pub(crate) fn c_text(text: impl AsRef<str>) -> CString {
    CString::new(text.as_ref().replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// For state that is valid after any panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a handle that one call uses at a time. It never waits, so a callback cannot deadlock on it.
pub(crate) fn alone<'a, T>(mutex: &'a Mutex<T>, name: &str) -> Outcome<MutexGuard<'a, T>> {
    mutex.try_lock().map_err(|why| match why {
        TryLockError::WouldBlock => {
            oaf_error::new(OAF_WRONG_STATE, format!("another call is using this {name}"))
        }
        TryLockError::Poisoned(_) => {
            oaf_error::new(OAF_WRONG_STATE, format!("this {name} failed inside earlier; free it"))
        }
    })
}
