//! `openadapt_flow.compiler.induction` and `.disambiguation`. Results cross as JSON.

use openadapt_flow::branches::{Disambiguation, InduceOptions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Returns the doubts. With none, the bundle is written.
#[pyfunction]
fn induce(py: Python<'_>, recordings: Vec<PathBuf>, out: PathBuf, name: String) -> PyResult<String> {
    let induced = py.detach(|| {
        let induction = openadapt_flow::branches::induce(&InduceOptions::new(recordings, out, name))?;
        induction.draft.map(|draft| draft.accept()).transpose()?;
        Ok(json!(induction.doubts).to_string())
    });
    induced.map_err(raise)
}

/// Writes the answers into the bundle, and returns the questions that are left.
#[pyfunction]
fn disambiguate(bundle: PathBuf, answers: BTreeMap<String, String>) -> PyResult<String> {
    let mut open = Disambiguation::of(&bundle).map_err(raise)?;
    answers.iter().try_for_each(|(id, key)| open.answer(id, key)).map_err(raise)?;
    if !answers.is_empty() {
        open.write(&bundle).map_err(raise)?;
    }
    Ok(json!(open.questions()).to_string())
}

fn raise(why: openadapt_flow::Error) -> PyErr {
    PyValueError::new_err(why.to_string())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(induce, module)?)?;
    module.add_function(wrap_pyfunction!(disambiguate, module)?)
}
