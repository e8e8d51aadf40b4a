//! What `openadapt_flow.temporal` calls.

use openadapt_flow::jobs::{self, Worker};
use openadapt_flow::{ErrorKind, Params, RunOptions, WarmBrowser};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde_json::json;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Jobs>()?;
    module.add_class::<JobWorker>()
}

#[pyclass(frozen, module = "openadapt_flow._native")]
struct Jobs(Mutex<jobs::Jobs>);

#[pyclass(frozen, module = "openadapt_flow._native")]
struct JobWorker(Mutex<Worker>);

#[pymethods]
impl Jobs {
    #[new]
    fn new(py: Python<'_>, ledger: Option<PathBuf>) -> PyResult<Self> {
        py.detach(|| Ok(Self(Mutex::new(jobs::Jobs::open(ledger.as_deref()).map_err(raised)?))))
    }

    fn submit(&self, py: Python<'_>, bundle: &str, request_id: &str, params: Params) -> PyResult<String> {
        py.detach(|| locked(&self.0).submit(bundle, request_id, &params).map_err(raised))
    }

    fn ended(&self, py: Python<'_>, reference: &str) -> PyResult<String> {
        py.detach(|| Ok(json!(locked(&self.0).ended(reference).map_err(raised)?).to_string()))
    }

    fn perform(
        &self,
        py: Python<'_>,
        reference: &str,
        worker: Py<JobWorker>,
        canceled: Py<PyAny>,
    ) -> PyResult<String> {
        let worker = &worker.get().0;
        py.detach(|| {
            let canceled = || Python::attach(|py| canceled.call0(py)?.is_truthy(py)).unwrap_or(true);
            locked(&self.0).perform(reference, &mut locked(worker), &canceled).map_err(raised)
        })
    }

    fn give_up(&self, py: Python<'_>, reference: &str) -> PyResult<String> {
        py.detach(|| locked(&self.0).give_up(reference).map_err(raised))
    }
}

#[pymethods]
impl JobWorker {
    #[new]
    fn new(
        queue: String,
        bundles: PathBuf,
        runs_dir: PathBuf,
        approval_mode: Option<String>,
    ) -> PyResult<Self> {
        let mut options = RunOptions::new(bundles);
        options.run_dir = Some(runs_dir);
        options.approval_mode = serde_json::from_value(json!(approval_mode))
            .map_err(|why| PyValueError::new_err(format!("approval_mode: {why}")))?;
        Ok(Self(Mutex::new(Worker { queue, options, browser: WarmBrowser::new() })))
    }

    /// Ends its browser.
    fn close(&self, py: Python<'_>) {
        py.detach(|| locked(&self.0).browser = WarmBrowser::new());
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn raised(error: openadapt_flow::Error) -> PyErr {
    match error.kind() {
        ErrorKind::Invalid | ErrorKind::Refused => PyValueError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}
