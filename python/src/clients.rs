//! What `run_gate`, `policy`, `deployment`, `transaction` and `console.attention` call.
//! Documents cross as JSON text.

use oaf_store::reservations::Reservations as Stored;
use openadapt_flow::{Admission, attention};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde_json::json;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Reservations>()?;
    module.add_function(wrap_pyfunction!(attention_list, module)?)?;
    module.add_function(wrap_pyfunction!(attention_item, module)?)?;
    module.add_function(wrap_pyfunction!(attention_resolve, module)?)?;
    module.add_function(wrap_pyfunction!(admit_bundle, module)?)?;
    module.add_function(wrap_pyfunction!(read_policy, module)?)?;
    module.add_function(wrap_pyfunction!(certify_bundle, module)?)?;
    module.add_function(wrap_pyfunction!(read_deployment, module)?)
}

fn invalid(why: impl ToString) -> PyErr {
    PyValueError::new_err(why.to_string())
}

#[pyfunction]
fn attention_list(py: Python<'_>, runs: PathBuf) -> Vec<String> {
    py.detach(|| attention::list(runs).iter().map(|item| json!(item).to_string()).collect())
}

#[pyfunction]
fn attention_item(runs: PathBuf, run: PathBuf) -> Option<String> {
    attention::item(runs, run).map(|item| json!(item).to_string())
}

#[pyfunction]
fn attention_resolve(py: Python<'_>, runs: PathBuf, id: &str) -> Option<(PathBuf, String)> {
    py.detach(|| attention::resolve(runs, id)).map(|(run, item)| (run, json!(item).to_string()))
}

/// Each gate's name and title, and why it refuses if it does.
#[pyfunction]
fn admit_bundle(
    bundle: PathBuf,
    profile: &str,
    policy: Option<String>,
    digests: Vec<String>,
    has_a_record_source: bool,
) -> PyResult<Vec<(&'static str, &'static str, Option<String>)>> {
    let mut admission = Admission::default();
    admission.profile = serde_json::from_value(profile.into()).map_err(invalid)?;
    (admission.policy, admission.digests, admission.has_a_record_source) =
        (policy, digests, has_a_record_source);
    Ok(admission.check(bundle).into_iter().map(|(gate, why)| (gate.name(), gate.title(), why)).collect())
}

/// The policy's name.
#[pyfunction]
fn read_policy(source: &str) -> PyResult<String> {
    Ok(openadapt_flow::Policy::load(source).map_err(invalid)?.name().to_owned())
}

/// The report as `certify` prints it, and the violations.
#[pyfunction]
fn certify_bundle(bundle: PathBuf, policy: &str) -> PyResult<(String, String)> {
    let found =
        openadapt_flow::Policy::load(policy).and_then(|policy| policy.certify(bundle)).map_err(invalid)?;
    let violations = found.violations().iter();
    let violations =
        violations.map(|one| json!({ "rule": one.rule, "step_id": one.step_id, "reason": one.reason }));
    Ok((found.to_string(), violations.collect::<serde_json::Value>().to_string()))
}

#[pyfunction]
fn read_deployment(path: PathBuf, check: bool) -> PyResult<String> {
    if check {
        openadapt_flow::check_deployment(&path).map_err(invalid)?;
    }
    Ok(openadapt_flow::read_document(path).map_err(invalid)?.to_string())
}

#[pyclass(frozen)]
struct Reservations(Mutex<Stored>);

#[pymethods]
impl Reservations {
    #[new]
    fn new(py: Python<'_>, path: Option<PathBuf>, namespace: &str) -> PyResult<Self> {
        let opened = py.detach(|| Stored::open(path.as_deref(), namespace));
        Ok(Self(Mutex::new(opened.map_err(|why| PyRuntimeError::new_err(why.0))?)))
    }

    fn reserve(&self, py: Python<'_>, key: &str, run_id: &str) -> PyResult<bool> {
        self.with(py, |stored| stored.reserve(key, run_id))
    }

    /// The run id, the time and the outcome.
    fn lookup(&self, py: Python<'_>, key: &str) -> PyResult<Option<(String, String, Option<String>)>> {
        Ok(self.with(py, |stored| stored.lookup(key))?.map(|one| (one.run_id, one.reserved_at, one.outcome)))
    }

    fn record_outcome(&self, py: Python<'_>, key: &str, outcome: Option<&str>, run_id: &str) -> PyResult<()> {
        self.with(py, |stored| stored.record_outcome(key, outcome, run_id))
    }
}

impl Reservations {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Stored) -> Result<T, oaf_store::StoreError> + Send,
    ) -> PyResult<T> {
        py.detach(|| work(&self.0.lock().unwrap_or_else(PoisonError::into_inner)))
            .map_err(|why| PyRuntimeError::new_err(why.0))
    }
}
