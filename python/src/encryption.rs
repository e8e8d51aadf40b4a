//! Keys that a caller passes, and sealed folders.

use crate::host::raised;
use openadapt_flow::encryption;
use openadapt_flow::host::program;
use pyo3::prelude::*;
use std::path::PathBuf;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(with_key, module)?)?;
    module.add_function(wrap_pyfunction!(is_sealed, module)?)?;
    module.add_function(wrap_pyfunction!(read_private, module)?)
}

/// Calls `work` with `key`, if there is one, in place of the environment's.
#[pyfunction]
fn with_key<'py>(key: Option<String>, work: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    match key.filter(|key| !key.is_empty()) {
        Some(key) => encryption::with_key(&key, || work.call0()).map_err(raised)?,
        None => work.call0(),
    }
}

#[pyfunction]
fn is_sealed(path: PathBuf) -> bool {
    encryption::is_sealed(path)
}

#[pyfunction]
fn read_private(py: Python<'_>, path: PathBuf) -> PyResult<String> {
    py.detach(|| program::read_private(&path).map_err(raised))
}
