//! `openadapt_flow.emit`.

use oaf_agent::Skill;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::io;
use std::path::PathBuf;

#[pyfunction]
fn emit_skill(bundle: PathBuf, out: PathBuf) -> PyResult<PathBuf> {
    oaf_agent::emit_skill(&bundle, &out, Skill::Command).map_err(raise)
}

#[pyfunction]
fn emit_mcp(bundle: PathBuf, out: PathBuf) -> PyResult<PathBuf> {
    oaf_agent::emit_mcp(&bundle, &out).map_err(raise)
}

fn raise(why: io::Error) -> PyErr {
    if why.kind() == io::ErrorKind::InvalidInput {
        PyValueError::new_err(why.to_string())
    } else {
        why.into()
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(emit_skill, module)?)?;
    module.add_function(wrap_pyfunction!(emit_mcp, module)?)
}
