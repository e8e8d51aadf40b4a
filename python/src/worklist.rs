//! What `api.run_worklist` and `Replayer.run(worklists=)` call.

use crate::host::{PythonApprover, raised};
use openadapt_flow::worklist::{ListOptions, Worklist};
use openadapt_flow::{Hooks, Params, RunOptions, host};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(run_worklist, module)?)?;
    module.add_function(wrap_pyfunction!(replay_rows, module)?)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Request {
    bundle: PathBuf,
    params: Params,
    request_id: Option<String>,
    url: Option<String>,
    run_dir: Option<PathBuf>,
}

impl Request {
    fn options(self) -> RunOptions {
        let mut options = RunOptions::new(self.bundle);
        (options.params, options.request_id) = (self.params, self.request_id);
        (options.url, options.run_dir) = (self.url, self.run_dir);
        options
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Listing {
    worklist: Option<PathBuf>,
    key: Vec<String>,
    columns: Params,
    date_format: Option<String>,
    decimal_mark: Option<char>,
    as_written: Vec<String>,
    footer_rows: Option<usize>,
    hidden_rows: Option<bool>,
    sheet: Option<String>,
    delimiter: Option<char>,
    encoding: Option<String>,
    allow_identical: bool,
    workers: usize,
    keep_going: bool,
    same_task: bool,
    results: Option<PathBuf>,
    config: Option<PathBuf>,
    approval_mode: Option<String>,
    approve: Option<Py<PyAny>>,
    warn: Py<PyAny>,
    canceled: Py<PyAny>,
}

/// Returns the content of `worklist.json`.
#[pyfunction]
fn run_worklist(py: Python<'_>, request: Request, listing: Listing) -> PyResult<String> {
    let (mut options, mut list, it) = (request.options(), ListOptions::default(), listing);
    options.config = it.config;
    options.approval_mode = serde_json::from_value(json!(it.approval_mode))
        .map_err(|why| PyValueError::new_err(format!("approval_mode: {why}")))?;
    (list.file, list.workers, list.results) = (it.worklist, Some(it.workers), it.results);
    (list.keep_going, list.same_task) = (it.keep_going, it.same_task);
    let format = &mut list.format;
    (format.key, format.map, format.allow_identical) =
        (it.key, it.columns.into_iter().collect(), it.allow_identical);
    (format.date_formats, format.decimal_mark) = (it.date_format.into_iter().collect(), it.decimal_mark);
    (format.as_written, format.footer_rows, format.hidden_rows) =
        (it.as_written, it.footer_rows, it.hidden_rows);
    (format.sheet, format.delimiter, format.encoding) = (it.sheet, it.delimiter, it.encoding);
    let (mut approver, warn, canceled) = (it.approve.map(PythonApprover), it.warn, it.canceled);
    py.detach(|| {
        let warn = |text: &str| Python::attach(|py| warn.call1(py, (text,)).map(drop));
        let list = Worklist::prepare(&options, &list).map_err(raised)?;
        list.warnings().iter().try_for_each(|text| warn(text))?;
        let canceled = || Python::attach(|py| canceled.call0(py)?.is_truthy(py)).unwrap_or(true);
        let hooks = Hooks::default().canceled(&canceled);
        let hooks = match &mut approver {
            Some(approver) => hooks.approver(approver),
            None => hooks,
        };
        let result = list.execute(hooks, &mut |_| {}).map_err(raised)?;
        // An exception now would hide what was saved.
        result.warnings().for_each(|text| drop(warn(text)));
        Ok(result.json())
    })
}

/// Calls `run_row` with each row's request id, parameters and folder. Returns the whole list's report, if it is a list.
#[pyfunction]
fn replay_rows(
    request: Request,
    workflow: &str,
    worklists: BTreeMap<String, Vec<Params>>,
    run_row: Bound<'_, PyAny>,
) -> PyResult<Option<String>> {
    let workflow = serde_json::from_str(workflow).map_err(|why| PyValueError::new_err(why.to_string()))?;
    let mut failure = None;
    let mut call = |id: &str, params: &Params, folder: &Path| {
        run_row
            .call1((id, params.clone(), folder))
            .map(drop)
            .map_err(|error| failure.insert(error).to_string())
    };
    let report = host::replay_rows(&request.options(), workflow, worklists, &mut call);
    failure.map_or_else(|| report.map_err(raised), Err)
}
