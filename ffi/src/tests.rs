//! What no C program can bring about: a fault inside the library. bindings-tests/c covers the rest.

use crate::boundary::{call, produce};
use crate::engine::*;
use crate::guard::*;
use crate::host::Host;
use crate::result::*;
use crate::status::*;
use flow::guard::{GuardOptions, GuardedSave, Task};
use flow::{ApprovalMode, Params, Query, Reading, RecordSource, SourceError, Table, VerifyConfig};
use serde_json::{Value, json};
use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

struct PanicsWhen(Arc<AtomicBool>);

impl RecordSource for PanicsWhen {
    fn substrate(&self) -> &str {
        "memory"
    }

    fn identity(&self) -> String {
        "rows".into()
    }

    fn read(&mut self, queries: &[Query], _: bool, _: &Params) -> Result<Reading, SourceError> {
        assert!(!self.0.load(Ordering::SeqCst), "the fault under test");
        let empty = Table::from_records("", Vec::new());
        Ok(Reading { answers: vec![empty; queries.len()], everything: Vec::new() })
    }
}

#[test]
fn a_panic_after_the_permit_leaves_the_task_in_doubt_and_its_id_used() {
    let (dir, broken) = (tempfile::tempdir().unwrap(), Arc::new(AtomicBool::new(false)));
    let record = json!({"match": ["customer"], "fields": {"customer": "customer", "amount": "amount"}});
    let config = VerifyConfig::from_value(json!({"verifier": {"kind": "custom"}, "record": record})).unwrap();
    let mut options = GuardOptions::new(dir.path());
    options.approval = ApprovalMode::NotGated;
    let saves = || GuardedSave::new(&config, &options).unwrap();
    let one = |name: &str, value: &str| Params::from([(name.into(), value.into())]);
    let task = Task::new("task-0001", one("customer", "C-7"), one("amount", "20")).unwrap();
    let begin = |broken| saves().with_source(Box::new(PanicsWhen(broken))).begin(&task, "Open: C-7", "agent");
    let (mut guard, mut engine, mut result, mut error) = (null_mut(), null_mut(), null_mut(), null_mut());
    let state = CString::new(json!({"state_dir": dir.path()}).to_string()).unwrap();
    unsafe {
        let begun = || Ok(oaf_guard(Mutex::new((begin(Arc::clone(&broken))?, Host::default()))));
        assert_eq!(produce(&mut guard, null_mut(), begun), OAF_OK);
        assert_eq!(oaf_guard_commit(guard, c"{}".as_ptr(), null(), 0, null_mut()), OAF_OK);
        broken.store(true, Ordering::SeqCst);
        assert_eq!(oaf_guard_confirm(guard, c"{}".as_ptr(), &mut result, &mut error), OAF_PANIC);
        assert!(result.is_null());
        assert_eq!(CStr::from_ptr(oaf_error_code(error)), c"panic");
        oaf_error_free(error);
        assert_eq!(oaf_guard_commit(guard, c"{}".as_ptr(), null(), 0, null_mut()), OAF_WRONG_STATE);
        assert_eq!(oaf_guard_withdraw(guard, null_mut()), OAF_WRONG_STATE);
        oaf_guard_free(guard);

        assert_eq!(oaf_engine_new(state.as_ptr(), &mut engine, null_mut()), OAF_OK);
        let asked = cr#"{"task_id": "task-0001"}"#;
        assert_eq!(oaf_request_status(engine, asked.as_ptr(), &mut result, null_mut()), OAF_OK);
        let standing: Value =
            serde_json::from_slice(CStr::from_ptr(oaf_result_json(result)).to_bytes()).unwrap();
        assert_eq!(standing["outcome"], "RECONCILIATION_REQUIRED");
        assert_eq!((&standing["id_is_free"], &standing["owner_is_alive"]), (&json!(false), &json!(false)));
        oaf_result_free(result);
        oaf_engine_free(engine);
    }
    assert_eq!(begin(Arc::default()).err().unwrap().code, "needs_reconciliation");
}

#[cfg(target_os = "linux")]
#[test]
fn a_call_blocks_sigpipe_and_lends_the_mask_back_to_callbacks() {
    let is_blocked = || unsafe {
        let mut mask = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut mask);
        libc::sigismember(&mask, libc::SIGPIPE) == 1
    };
    let body = || {
        assert!(is_blocked() && std::thread::spawn(is_blocked).join().unwrap());
        assert!(!crate::sigpipe::released(is_blocked) && is_blocked());
        Ok(())
    };
    assert_eq!(unsafe { call(null_mut(), body) }, OAF_OK);
    assert!(!is_blocked());
}
