//! What `runtime.durable` calls.

use openadapt_flow::Hooks;
use openadapt_flow::attended::{self, Request, Setting};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::json;
use std::path::PathBuf;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(attended_action, module)?)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Asked {
    action: String,
    capability_digest: String,
    idempotency_key: String,
    operator: String,
    decided_by: String,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Deployed {
    config: Option<PathBuf>,
    url: Option<String>,
    headed: bool,
    canceled: Py<PyAny>,
}

/// No code and the decision as JSON, or a refusal's code and message.
#[pyfunction]
fn attended_action(
    py: Python<'_>,
    run_dir: PathBuf,
    request: Asked,
    setting: Deployed,
) -> PyResult<(Option<&'static str>, String)> {
    let Asked { action, capability_digest, idempotency_key, operator, decided_by } = request;
    let action =
        serde_json::from_value(action.into()).map_err(|why| PyValueError::new_err(why.to_string()))?;
    let mut request = Request::new(action, &capability_digest, &idempotency_key, &operator);
    request.decided_by = decided_by;
    let Deployed { config, url, headed, canceled } = setting;
    let decided = py.detach(|| {
        let canceled = || Python::attach(|py| canceled.call0(py)?.is_truthy(py)).unwrap_or(true);
        let mut setting = Setting::default();
        (setting.config, setting.url, setting.headed) = (config, url, headed);
        setting.hooks = Hooks::default().canceled(&canceled);
        attended::act(&run_dir, &request, setting)
    });
    Ok(decided
        .map_or_else(|why| (Some(why.code), why.message), |decision| (None, json!(decision).to_string())))
}
