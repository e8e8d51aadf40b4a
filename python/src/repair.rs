//! What `repair.RepairStore` calls. Results are JSON.

use openadapt_flow::repair::{Registration, RepairStore};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::json;
use std::path::PathBuf;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(repair_register, module)?)?;
    module.add_function(wrap_pyfunction!(repair_candidates, module)?)?;
    module.add_function(wrap_pyfunction!(repair_pointer, module)?)?;
    module.add_function(wrap_pyfunction!(repair_bundle_path, module)?)
}

#[derive(FromPyObject)]
struct Proposal {
    proposed: PathBuf,
    prior: Option<PathBuf>,
    source: String,
    evidence: Vec<PathBuf>,
    note: String,
}

#[pyfunction]
fn repair_register(py: Python<'_>, store: PathBuf, proposal: Proposal) -> PyResult<String> {
    let mut asked = Registration::new(proposal.proposed);
    asked.source = serde_json::from_value(proposal.source.into()).map_err(refused)?;
    (asked.prior, asked.evidence, asked.note) = (proposal.prior, proposal.evidence, proposal.note);
    py.detach(|| RepairStore::new(store).register(&asked)).map(|one| json!(one).to_string()).map_err(refused)
}

#[pyfunction]
fn repair_candidates(py: Python<'_>, store: PathBuf) -> PyResult<String> {
    py.detach(|| RepairStore::new(store).list()).map(|all| json!(all).to_string()).map_err(refused)
}

#[pyfunction]
fn repair_pointer(py: Python<'_>, store: PathBuf) -> PyResult<String> {
    py.detach(|| RepairStore::new(store).pointer()).map(|it| json!(it).to_string()).map_err(refused)
}

#[pyfunction]
fn repair_bundle_path(py: Python<'_>, store: PathBuf, digest: &str) -> PyResult<Option<PathBuf>> {
    py.detach(|| RepairStore::new(store).bundle_path(digest)).map_err(refused)
}

fn refused(why: impl ToString) -> PyErr {
    PyValueError::new_err(why.to_string())
}
