//! The engine: what an app's runs and guards have in common.

use crate::boundary::{Version, c_text, free, handle, options, produce};
use crate::result::{oaf_result, parsed};
use crate::status::{OAF_INVALID_INPUT, oaf_error, oaf_status};
use serde::Deserialize;
use std::ffi::{CString, c_char};
use std::path::PathBuf;
use std::sync::LazyLock;

/// Grows when functions are added. None is ever removed or changed.
pub const OAF_ABI_VERSION: u32 = 1;

/// Says where request ids are remembered. Any number of threads may share one, and it may be freed
/// before the handles that were made with it.
pub struct oaf_engine {
    pub(crate) ledger: Option<PathBuf>,
    pub(crate) state_dir: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct EngineOptions {
    #[serde(rename = "version")]
    _version: Version,
    ledger: Option<PathBuf>,
    state_dir: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequestOptions {
    #[serde(default, rename = "version")]
    _version: Version,
    request_id: Option<String>,
    task_id: Option<String>,
}

/// The OAF_ABI_VERSION of the library. A program works with any library whose number is at least its header's.
#[unsafe(no_mangle)]
pub extern "C" fn oaf_abi_version() -> u32 {
    OAF_ABI_VERSION
}

/// The release, such as "2.4.0+rs.1". Never freed.
#[unsafe(no_mangle)]
pub extern "C" fn oaf_version() -> *const c_char {
    static VERSION: LazyLock<CString> = LazyLock::new(|| c_text(flow::VERSION));
    VERSION.as_ptr()
}

/// Options, all optional: "ledger" (the file that remembers request ids) and "state_dir" (the guards' folder).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_engine_new(
    options_json: *const c_char,
    out: *mut *mut oaf_engine,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let given: EngineOptions = options(options_json)?;
            // A later change of working folder must not lead to another ledger.
            let absolute = |path: Option<PathBuf>| {
                let whole = path.map(std::path::absolute).transpose();
                whole.map_err(|why| {
                    oaf_error::new(
                        OAF_INVALID_INPUT,
                        format!("`ledger` and `state_dir` must be paths: {why}"),
                    )
                })
            };
            let ledger = if given.ledger.as_deref().is_some_and(oaf_store::ledger::is_url) {
                given.ledger
            } else {
                absolute(given.ledger)?
            };
            Ok(oaf_engine { ledger, state_dir: absolute(given.state_dir)? })
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_engine_free(engine: *mut oaf_engine) {
    unsafe { free(engine) }
}

/// What the ledger says of a run's "request_id" or a guard's "task_id". It holds after a crash or an OAF_PANIC.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_request_status(
    engine: *const oaf_engine,
    options_json: *const c_char,
    out: *mut *mut oaf_result,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let (engine, asked): (_, RequestOptions) = (handle(engine, "engine")?, options(options_json)?);
            let (id, state_dir) = match (&asked.request_id, &asked.task_id) {
                (Some(id), None) => (id, None),
                (None, Some(id)) => (id, Some(engine.state_dir()?)),
                _ => return Err(oaf_error::new(OAF_INVALID_INPUT, "give either `request_id` or `task_id`")),
            };
            let standing = flow::guard::Requests::open(state_dir, engine.ledger.as_deref())?.standing(id)?;
            Ok(oaf_result::new(parsed(&standing)))
        })
    }
}

impl oaf_engine {
    pub(crate) fn state_dir(&self) -> Result<&std::path::Path, oaf_error> {
        self.state_dir.as_deref().ok_or_else(|| {
            oaf_error::new(OAF_INVALID_INPUT, "a guard needs an engine that was made with a `state_dir`")
        })
    }
}
