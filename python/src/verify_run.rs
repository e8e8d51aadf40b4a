//! What `openadapt_flow.verify_run` calls. Documents cross as JSON text.

use crate::intake::Sources;
use openadapt_flow::{Attestation, Error, ErrorKind, Verifier, params_from_json};
use pyo3::prelude::*;
use pyo3::types::PyString;
use serde_json::Value;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pyo3::import_exception!(openadapt_flow.verify_run, VerifyRunError);

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<VerifyConfig>()?;
    module.add_function(wrap_pyfunction!(write_receipt, module)?)?;
    module.add_function(wrap_pyfunction!(check_receipt, module)?)?;
    module.add_function(wrap_pyfunction!(check_receipt_file, module)?)?;
    module.add_function(wrap_pyfunction!(evidence_problem, module)?)
}

#[pyclass(frozen, module = "openadapt_flow._native")]
pub struct VerifyConfig(pub openadapt_flow::VerifyConfig);

#[pymethods]
impl VerifyConfig {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| openadapt_flow::VerifyConfig::load(path)).map(Self).map_err(refusal)
    }

    #[staticmethod]
    fn parse(config: &str) -> PyResult<Self> {
        openadapt_flow::VerifyConfig::from_value(value(config)?).map(Self).map_err(refusal)
    }

    fn settings(&self) -> String {
        self.0.to_value().to_string()
    }

    fn capture_baseline<'py>(
        &self,
        py: Python<'py>,
        params: &str,
        out: PathBuf,
    ) -> PyResult<Bound<'py, PyString>> {
        let baseline = self.run(py, |verifier| verifier.capture_baseline(&params_from_json(params)?, out))?;
        Ok(PyString::new(py, baseline.json()))
    }

    /// The receipt, whether the intended write is right, and why. `path` is the baseline, or else a private folder.
    fn verdict(
        &self,
        py: Python<'_>,
        params: &str,
        attestation: &str,
        path: PathBuf,
        is_baseline: bool,
        sources: Option<Py<Sources>>,
    ) -> PyResult<(String, Option<bool>, String)> {
        let by: Attestation = serde_json::from_str(attestation).map_err(refusal)?;
        let verdict = self.run(py, |verifier| {
            verifier.compare_with(sources.map(|sources| sources.get().0.clone()));
            match (params_from_json(params)?, is_baseline) {
                (params, true) => verifier.verdict(&params, path, &by),
                (params, false) => verifier.verdict_without_baseline(&params, path, &by),
            }
        })?;
        Ok((verdict.receipt().to_string(), verdict.write_is_right(), verdict.summary()))
    }
}

impl VerifyConfig {
    /// Runs `work` without the GIL, and raises what a signal handler raised meanwhile.
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Verifier) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let raised = Arc::new(OnceLock::new());
        let seen = Arc::clone(&raised);
        let result = py.detach(|| {
            let mut verifier = Verifier::new(&self.0, None)?;
            verifier.cancel_when(move || {
                if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                    let _ = seen.set(error);
                }
                seen.get().is_some()
            });
            work(&mut verifier)
        });
        result.map_err(|error| raised.get().map_or_else(|| refusal(error), |raised| raised.clone_ref(py)))
    }
}

/// Why the receipt has no seal, if that alone failed.
#[pyfunction]
fn write_receipt(py: Python<'_>, document: &str, out_dir: PathBuf) -> PyResult<Option<String>> {
    let document = value(document)?;
    match py.detach(|| openadapt_flow::write_receipt(&document, out_dir)) {
        Err(why) if why.kind() == ErrorKind::Unavailable => Ok(Some(why.to_string())),
        written => written.map(|_| None).map_err(refusal),
    }
}

#[pyfunction]
fn check_receipt(document: &str, keys: &str, accept: Vec<String>) -> PyResult<String> {
    Ok(openadapt_flow::check_receipt(&value(document)?, value(keys)?, &accept).to_string())
}

#[pyfunction]
fn check_receipt_file(py: Python<'_>, path: PathBuf, keys: PathBuf, accept: Vec<String>) -> PyResult<String> {
    let check = py.detach(|| openadapt_flow::check_receipt_file(path, keys, &accept));
    Ok(check.map_err(refusal)?.to_string())
}

#[pyfunction]
fn evidence_problem(evidence: &str, receipt: &str) -> PyResult<Option<&'static str>> {
    Ok(openadapt_flow::evidence_problem(&value(evidence)?, &value(receipt)?))
}

fn value(json: &str) -> PyResult<Value> {
    serde_json::from_str(json).map_err(refusal)
}

fn refusal(why: impl ToString) -> PyErr {
    VerifyRunError::new_err(why.to_string())
}
