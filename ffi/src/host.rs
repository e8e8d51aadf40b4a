//! The host app's callbacks, as a record source, an approver and a listener.

use crate::boundary::{Outcome, call, free, handle, lock, produce, text};
use crate::result::versioned;
use crate::sigpipe;
use crate::status::{OAF_CALLBACK_FAILED, OAF_INVALID_INPUT, OAF_NULL_ARGUMENT, oaf_error, oaf_status};
use flow::{Approver, Params, Proposal, Query, Reading, Record, RecordSource, SourceError, Table};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};

/// Reads your app's store. `request_json` has "params", "tables" and "everything". Give oaf_reply_set() a JSON list of
/// every record in scope, or an object of such lists by table name, and return 0. Return anything else, with a message
/// as the reply, if you cannot give them all: a part would be taken for the whole.
pub type oaf_read_fn = Option<
    unsafe extern "C" fn(user_data: *mut c_void, request_json: *const c_char, reply: *mut oaf_reply) -> i32,
>;

/// Decides on one save. `proposal_json` has "record", "values" and "notes". Return OAF_APPROVE or OAF_DECLINE.
/// Anything else is a failure, whose message is the reply.
pub type oaf_approve_fn = Option<
    unsafe extern "C" fn(user_data: *mut c_void, proposal_json: *const c_char, reply: *mut oaf_reply) -> i32,
>;

/// Told of each step of a run, with what oaf_run_status() would say.
pub type oaf_progress_fn = Option<unsafe extern "C" fn(user_data: *mut c_void, status_json: *const c_char)>;

/// Not 0 or 1, so that neither a default nor a stray `true` approves a save.
pub const OAF_APPROVE: i32 = 100;
pub const OAF_DECLINE: i32 = 0;

/// A set of callbacks. A call that takes one copies it, so it may be changed or freed afterwards; each `user_data`
/// must last until that call has returned and the run or guard that it made has been freed.
pub struct oaf_host(Mutex<Host>);

/// Where a callback leaves its answer. Valid only during that callback.
pub struct oaf_reply(Mutex<Option<Result<String, String>>>);

#[derive(Clone, Copy)]
struct Callback<F> {
    function: F,
    user_data: *mut c_void,
}

// SAFETY: the pointer is only handed back, on whichever thread the host itself calls from.
unsafe impl<F> Send for Callback<F> {}

type Asking = Callback<unsafe extern "C" fn(*mut c_void, *const c_char, *mut oaf_reply) -> i32>;

#[derive(Clone, Default)]
pub(crate) struct Host {
    read: Option<(Asking, String)>,
    approve: Option<Asking>,
    progress: Option<Callback<unsafe extern "C" fn(*mut c_void, *const c_char)>>,
    /// How the latest callback failed, if it did.
    failure: Arc<Mutex<Option<String>>>,
}

impl Host {
    pub(crate) unsafe fn copy_of(host: *const oaf_host) -> Self {
        // SAFETY: NULL means no callbacks, and anything else is a live handle.
        let host = unsafe { host.as_ref() }.map(|host| lock(&host.0).clone());
        Self { failure: Arc::default(), ..host.unwrap_or_default() }
    }

    pub(crate) fn source(&self) -> Option<Box<dyn RecordSource>> {
        self.read.is_some().then(|| Box::new(self.clone()) as _)
    }

    pub(crate) fn approver(&self) -> Option<Box<dyn Approver>> {
        self.approve.is_some().then(|| Box::new(self.clone()) as _)
    }

    pub(crate) fn tell(&self, status: Value) {
        if let Some(Callback { function, user_data }) = self.progress {
            let status = versioned(status);
            // SAFETY: the host vouched for the pair, and the text outlives the call.
            sigpipe::released(|| unsafe { function(user_data, status.as_ptr()) });
        }
    }

    pub(crate) fn take_failure(&self) -> Option<String> {
        lock(&self.failure).take()
    }

    /// An error that a failed callback led to is reported as that.
    pub(crate) fn blame<T>(&self, outcome: Result<T, impl Into<oaf_error>>) -> Outcome<T> {
        let failure = self.take_failure();
        outcome.map_err(|error| {
            failure.map_or_else(|| error.into(), |why| oaf_error::new(OAF_CALLBACK_FAILED, why))
        })
    }

    fn note<T>(&self, outcome: Result<T, String>) -> Result<T, String> {
        *lock(&self.failure) = outcome.as_ref().err().cloned();
        outcome
    }
}

/// What the callback returned and replied, or how it failed.
fn ask(callback: Asking, what: &str, question: Value, answers: &[i32]) -> Result<(i32, String), String> {
    let (question, mut reply) = (versioned(question), oaf_reply(Mutex::new(None)));
    // SAFETY: the host vouched for the pair, and both arguments outlive the call.
    let answer = sigpipe::released(|| unsafe {
        (callback.function)(callback.user_data, question.as_ptr(), &raw mut reply)
    });
    let reply = lock(&reply.0)
        .take()
        .transpose()
        .map_err(|why| format!("the {what} callback gave a bad reply: {why}"))?;
    match reply {
        _ if answers.contains(&answer) => Ok((answer, reply.unwrap_or_default())),
        Some(message) => Err(format!("the {what} callback failed: {message}")),
        None => Err(format!("the {what} callback failed with {answer}")),
    }
}

impl RecordSource for Host {
    fn substrate(&self) -> &str {
        "host"
    }

    fn identity(&self) -> String {
        format!("host:{}", self.read.as_ref().map_or("", |(_, name)| name))
    }

    fn read(&mut self, queries: &[Query], everything: bool, params: &Params) -> Result<Reading, SourceError> {
        let Some((callback, _)) = self.read else {
            return Err(SourceError::Config("no record source callback is set".to_owned()));
        };
        let table = |query: &Query| {
            let filter: Params = query.filter.iter().cloned().collect();
            json!({"name": query.table, "filter": filter})
        };
        let tables: Vec<_> = queries.iter().map(table).collect();
        let request = json!({"params": params, "tables": tables, "everything": everything});
        let reading = ask(callback, "record source", request, &[0])
            .and_then(|(_, reply)| reading(&reply, queries, everything));
        self.note(reading).map_err(SourceError::Unreadable)
    }
}

fn reading(reply: &str, queries: &[Query], everything: bool) -> Result<Reading, String> {
    let reply = reply.trim_start_matches('\u{feff}').trim_start();
    let lists = if reply.starts_with('[') {
        // A bare list is the table that was asked for. If there were several, the others are missed below.
        let name = queries.first().map(|query| query.table.clone()).unwrap_or_default();
        serde_json::from_str(reply).map(|list| BTreeMap::from([(name, list)]))
    } else {
        serde_json::from_str::<BTreeMap<String, Vec<Record>>>(reply)
    };
    // The parser's own words could quote a record.
    let lists = lists.map_err(|why| {
        format!(
            "the record source callback must reply with a JSON list of objects, or an object of such lists \
             (line {}, column {})",
            why.line(),
            why.column()
        )
    })?;
    let tables: Vec<_> =
        lists.into_iter().map(|(name, records)| Table::from_records(&name, records)).collect();
    let answer = |query: &Query| match tables.as_slice() {
        [only] if query.table.is_empty() => Ok(only.clone()),
        all => all
            .iter()
            .find(|table| table.name == query.table)
            .cloned()
            .ok_or_else(|| format!("the record source callback gave no table {:?}", query.table)),
    };
    let answers = queries.iter().map(answer).collect::<Result<_, _>>()?;
    Ok(Reading { answers, everything: if everything { tables } else { Vec::new() } })
}

impl Approver for Host {
    fn approve(&mut self, proposal: &Proposal) -> bool {
        let pairs = |pairs: &[(String, String)]| {
            pairs.iter().map(|(label, text)| json!({"label": label, "text": text})).collect::<Vec<_>>()
        };
        let question = json!({
            "workflow_name": proposal.workflow_name,
            "request_id": proposal.request_id,
            "record": pairs(&proposal.record),
            "values": pairs(&proposal.values),
            "notes": proposal.notes,
        });
        let answer = self
            .approve
            .map(|callback| self.note(ask(callback, "approver", question, &[OAF_APPROVE, OAF_DECLINE])));
        matches!(answer, Some(Ok((OAF_APPROVE, _))))
    }
}

fn callback<F>(function: Option<F>, user_data: *mut c_void) -> Outcome<Callback<F>> {
    let missing = || oaf_error::new(OAF_NULL_ARGUMENT, "the callback is NULL");
    Ok(Callback { function: function.ok_or_else(missing)?, user_data })
}

/// An empty set of callbacks. Wherever a call takes a host, NULL means the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_host_new(out: *mut *mut oaf_host, error: *mut *mut oaf_error) -> oaf_status {
    unsafe { produce(out, error, || Ok(oaf_host(Mutex::default()))) }
}

/// Reads records through `read` in place of the configured source. `name` names the store, and must be the same
/// after a restart.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_host_set_record_source(
    host: *const oaf_host,
    name: *const c_char,
    read: oaf_read_fn,
    user_data: *mut c_void,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        call(error, || {
            let (host, name, read) = (handle(host, "host")?, text(name, "name")?, callback(read, user_data)?);
            if name.is_empty() {
                return Err(oaf_error::new(OAF_INVALID_INPUT, "the record source's `name` is empty"));
            }
            lock(&host.0).read = Some((read, name.to_owned()));
            Ok(())
        })
    }
}

/// Has `approve` decide on each save, unless the approval mode is "not_gated".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_host_set_approver(
    host: *const oaf_host,
    approve: oaf_approve_fn,
    user_data: *mut c_void,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        call(error, || {
            lock(&handle(host, "host")?.0).approve = Some(callback(approve, user_data)?);
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_host_set_progress(
    host: *const oaf_host,
    progress: oaf_progress_fn,
    user_data: *mut c_void,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        call(error, || {
            lock(&handle(host, "host")?.0).progress = Some(callback(progress, user_data)?);
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_host_free(host: *mut oaf_host) {
    unsafe { free(host) }
}

/// Copies `reply_text` as the callback's reply, in place of any earlier one. If it is NULL or not UTF-8, the callback has failed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_reply_set(reply: *mut oaf_reply, reply_text: *const c_char) -> oaf_status {
    unsafe {
        call(std::ptr::null_mut(), || {
            let (reply, given) = (handle(reply, "reply")?, text(reply_text, "reply_text"));
            *lock(&reply.0) = Some(
                given
                    .as_ref()
                    .map(|text| (*text).to_owned())
                    .map_err(|_| "it is NULL or not UTF-8".to_owned()),
            );
            given.map(drop)
        })
    }
}
