//! What `openadapt_flow.offline_seal` calls. Documents cross as JSON text.

use openadapt_flow::trust::{self, Keys, Refusal, Sealer};
use pyo3::prelude::*;
use std::path::PathBuf;

pyo3::import_exception!(openadapt_flow.offline_seal, LocalSealError);
pyo3::import_exception!(openadapt_flow.offline_seal, RegistryError);

/// The key that sealed, or else the code of the refusal.
type Checked = (Option<String>, Option<&'static str>);

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(seal_keys, module)?)?;
    module.add_function(wrap_pyfunction!(seal_run, module)?)?;
    module.add_function(wrap_pyfunction!(sign_file, module)?)?;
    module.add_function(wrap_pyfunction!(load_registry, module)?)?;
    module.add_function(wrap_pyfunction!(verify_seal, module)?)?;
    module.add_function(wrap_pyfunction!(verify_sealed_run, module)?)
}

#[pyfunction]
fn seal_keys(py: Python<'_>, home: Option<PathBuf>) -> PyResult<String> {
    call(py, || Ok(Sealer::find(home.as_deref(), None)?.keys().to_json()))
}

#[pyfunction]
fn seal_run(py: Python<'_>, run_dir: PathBuf, home: Option<PathBuf>) -> PyResult<String> {
    call(py, || Sealer::find(home.as_deref(), None)?.seal_run(&run_dir))
}

#[pyfunction]
fn sign_file(
    py: Python<'_>,
    path: PathBuf,
    kind: &str,
    run_id: Option<&str>,
    home: Option<PathBuf>,
) -> PyResult<String> {
    call(py, || Sealer::find(home.as_deref(), None)?.sign_file(&path, kind, run_id))
}

#[pyfunction]
fn load_registry(py: Python<'_>, path: PathBuf) -> PyResult<String> {
    call(py, || Ok(Keys::load(&path)?.to_json()))
}

#[pyfunction]
fn verify_seal(py: Python<'_>, registry: &str, seal: &str, subject_sha256: &str) -> PyResult<Checked> {
    call(py, || Ok(checked(Keys::from_json(registry)?.verify_digest(seal, subject_sha256))))
}

#[pyfunction]
fn verify_sealed_run(py: Python<'_>, registry: &str, run_dir: PathBuf) -> PyResult<Checked> {
    call(py, || Ok(checked(Keys::from_json(registry)?.verify(&run_dir, None))))
}

fn checked(result: trust::Result<String>) -> Checked {
    result.map_or_else(|refusal| (None, Some(refusal.code)), |key_id| (Some(key_id), None))
}

fn call<T: Send>(py: Python<'_>, work: impl FnOnce() -> trust::Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(|Refusal { code, message }| match code {
        "bad_registry" => RegistryError::new_err((code, message)),
        _ => LocalSealError::new_err((code, message)),
    })
}
