//! `Workflow`, `compile_recording`, `Recorder`, `Replayer` and `api.run`. Values cross as JSON.

use crate::backend::PythonBackend;
use crate::effects::Source;
use openadapt_flow::host::{self, Authorization, Prepared, Replay, ScriptCall, program};
use openadapt_flow::{
    Approver, CompileOptions, Draft, ErrorKind, Hooks, Params, Proposal, RecordOptions, Run, RunOptions,
};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Relay>()?;
    module.add_class::<RelayCall>()?;
    module.add_class::<ScriptRecorder>()?;
    module.add_function(wrap_pyfunction!(read_workflow, module)?)?;
    module.add_function(wrap_pyfunction!(check_bundle_digest, module)?)?;
    module.add_function(wrap_pyfunction!(validate_workflow, module)?)?;
    module.add_function(wrap_pyfunction!(save_workflow, module)?)?;
    module.add_function(wrap_pyfunction!(write_private, module)?)?;
    module.add_function(wrap_pyfunction!(compile_recording, module)?)?;
    module.add_function(wrap_pyfunction!(find_browser, module)?)?;
    module.add_function(wrap_pyfunction!(replay_workflow, module)?)?;
    module.add_function(wrap_pyfunction!(run_bundle, module)?)
}

#[pyfunction]
fn read_workflow(py: Python<'_>, dir: PathBuf) -> PyResult<String> {
    py.detach(|| Ok(program::read(&dir).map_err(raised)?.to_string()))
}

#[pyfunction]
fn check_bundle_digest(py: Python<'_>, dir: PathBuf) -> PyResult<()> {
    py.detach(|| program::check_digest(&dir).map_err(raised))
}

#[pyfunction]
fn validate_workflow(workflow: &str) -> PyResult<()> {
    program::validate(&parsed(workflow)?).map_err(raised)
}

/// Returns the manifest.
#[pyfunction]
fn save_workflow(
    py: Python<'_>,
    dir: PathBuf,
    origin: Option<PathBuf>,
    workflow: &str,
    reseal: bool,
    encrypt: bool,
) -> PyResult<String> {
    py.detach(|| {
        if encrypt {
            program::encrypt(&dir).map_err(raised)?;
        }
        Ok(program::save(&dir, origin.as_deref(), parsed(workflow)?, reseal).map_err(raised)?.to_string())
    })
}

#[pyfunction]
fn write_private(py: Python<'_>, path: PathBuf, text: &str) -> PyResult<()> {
    py.detach(|| program::write_private(&path, text).map_err(raised))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Overrides {
    risk_overrides: Params,
    param_overrides: Params,
    secret_param_steps: Vec<String>,
    mine_effects: bool,
}

#[pyfunction]
fn compile_recording(
    py: Python<'_>,
    recording: PathBuf,
    out: PathBuf,
    name: String,
    overrides: Overrides,
) -> PyResult<()> {
    let mut options = CompileOptions::new(recording, out, name);
    (options.risk_overrides, options.param_overrides) = (overrides.risk_overrides, overrides.param_overrides);
    (options.secret_param_steps, options.no_checks) = (overrides.secret_param_steps, !overrides.mine_effects);
    py.detach(|| Draft::compile(&options).and_then(Draft::accept).map(drop).map_err(raised))
}

#[pyfunction]
fn find_browser() -> PyResult<std::ffi::OsString> {
    openadapt_flow::find_browser().map(PathBuf::into_os_string).map_err(raised)
}

#[pyclass(frozen, module = "openadapt_flow._native")]
pub struct Relay(pub host::Relay);

#[pyclass(frozen, module = "openadapt_flow._native")]
struct RelayCall(host::RelayCall);

#[pymethods]
impl Relay {
    #[new]
    fn new(tab: String) -> Self {
        Self(host::Relay::new(tab))
    }

    #[staticmethod]
    fn events() -> Vec<&'static str> {
        host::Relay::EVENTS.into()
    }

    /// The call, with its method and its parameters.
    fn next(&self, py: Python<'_>, wait_ms: u64) -> Option<(RelayCall, String, String)> {
        let call = py.detach(|| self.0.next(Duration::from_millis(wait_ms)))?;
        let (method, params) = (call.method.clone(), call.params.to_string());
        Some((RelayCall(call), method, params))
    }

    fn answered(&self, py: Python<'_>, call: &RelayCall, succeeded: bool, answer: &str) {
        py.detach(|| self.0.answered(&call.0, if succeeded { Ok(answer) } else { Err(answer) }));
    }

    fn heard(&self, py: Python<'_>, method: &str, params: &str) {
        py.detach(|| self.0.heard(method, params));
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.0.close());
    }
}

#[pyclass(frozen, module = "openadapt_flow._native")]
struct ScriptRecorder(Mutex<Option<host::ScriptRecorder>>);

#[pymethods]
impl ScriptRecorder {
    #[new]
    fn new(
        py: Python<'_>,
        relay: &Relay,
        url: String,
        out: PathBuf,
        source: Option<Source>,
    ) -> PyResult<Self> {
        py.detach(|| {
            let source = source.map(Source::open).transpose()?;
            let recorder =
                host::ScriptRecorder::start(&RecordOptions::new(url, out), relay.0.clone(), source);
            Ok(Self(Mutex::new(Some(recorder.map_err(raised)?))))
        })
    }

    fn listen(&self, py: Python<'_>) -> bool {
        self.with(py, |recorder| Ok(recorder.listen())).unwrap_or_default()
    }

    /// `text` is what is typed, or the key.
    fn begin(&self, py: Python<'_>, action: &str, text: String, param: Option<String>) -> PyResult<()> {
        let call = match action {
            "click" => ScriptCall::Click,
            "double_click" => ScriptCall::DoubleClick,
            "type" => ScriptCall::Type { text, param },
            "key" => ScriptCall::Press(text),
            _ => ScriptCall::Scroll,
        };
        self.with(py, |recorder| recorder.begin(call))
    }

    fn end(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, host::ScriptRecorder::end)
    }

    /// Returns the warnings.
    fn finish(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        py.detach(|| {
            let recorder =
                self.0.lock().unwrap_or_else(PoisonError::into_inner).take().ok_or_else(finished)?;
            Ok(recorder.finish().map_err(raised)?.warnings)
        })
    }
}

impl ScriptRecorder {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut host::ScriptRecorder) -> openadapt_flow::Result<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| {
            work(self.0.lock().unwrap_or_else(PoisonError::into_inner).as_mut().ok_or_else(finished)?)
                .map_err(raised)
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Request {
    bundle: PathBuf,
    params: Params,
    request_id: Option<String>,
    url: Option<String>,
    run_dir: Option<PathBuf>,
    policy: Option<String>,
    #[pyo3(default)]
    refusal: Option<(String, String)>,
    #[pyo3(default)]
    save_healed_to: Option<PathBuf>,
    /// A base address, headers and a deadline in seconds.
    #[pyo3(default)]
    api_actuator: Option<(String, Params, f64)>,
    /// Says whether the caller has given up.
    canceled: Py<PyAny>,
}

impl Request {
    fn options(&self) -> RunOptions {
        let mut options = RunOptions::new(&self.bundle);
        (options.params, options.request_id) = (self.params.clone(), self.request_id.clone());
        (options.url, options.run_dir, options.policy) =
            (self.url.clone(), self.run_dir.clone(), self.policy.clone());
        options.save_healed_to = self.save_healed_to.clone();
        options.api_actuator = self.api_actuator.clone().map(|(base_url, headers, timeout_s)| {
            let mut actuator = openadapt_flow::api::Actuator::new(base_url);
            (actuator.headers, actuator.timeout_s) = (headers, Some(timeout_s));
            actuator
        });
        options
    }

    fn execute(
        &self,
        run: Run,
        approver: Option<&mut PythonApprover>,
        backend: Option<&mut PythonBackend>,
    ) -> PyResult<String> {
        let canceled = || Python::attach(|py| self.canceled.call0(py)?.is_truthy(py)).unwrap_or(true);
        let mut hooks = Hooks::default().canceled(&canceled);
        if let Some(approver) = approver {
            hooks = hooks.approver(approver);
        }
        if let Some(backend) = backend {
            hooks = hooks.backend(backend);
        }
        Ok(run.execute(hooks).map_err(raised)?.report_json())
    }
}

/// Returns the report. `authorization` is a profile, a digest and the parameters.
#[pyfunction]
fn replay_workflow(
    py: Python<'_>,
    request: Request,
    workflow: &str,
    backend: Bound<'_, PyAny>,
    source: Option<Source>,
    authorization: Option<(String, String, Params)>,
) -> PyResult<String> {
    let relay = backend.cast::<Relay>().ok().map(|relay| relay.get().0.clone());
    let mut own = relay.is_none().then(|| PythonBackend::new(&backend)).transpose()?;
    py.detach(|| {
        let authorization = authorization.map(|(profile, digest, params)| {
            PyResult::Ok(Authorization {
                profile: serde_json::from_value(json!(profile)).map_err(unknown("profile"))?,
                digest,
                params,
            })
        });
        let replay = Replay {
            options: request.options(),
            workflow: parsed(workflow)?,
            relay,
            source: source.map(Source::open).transpose()?,
            authorization: authorization.transpose()?,
            refusal: request.refusal.clone(),
        };
        match replay.prepare().map_err(raised)? {
            Prepared::Ready(run) => {
                let report = request.execute(*run, None, own.as_mut());
                own.as_mut().map_or(Ok(()), PythonBackend::raised).and(report)
            }
            Prepared::Refused(result) => Ok(result.report_json()),
        }
    })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Deployed {
    config: Option<PathBuf>,
    headed: bool,
    approval_mode: Option<String>,
    approve: Option<Py<PyAny>>,
}

/// Returns the report.
#[pyfunction]
fn run_bundle(
    py: Python<'_>,
    request: Request,
    deployed: Deployed,
    source: Option<Source>,
) -> PyResult<String> {
    py.detach(|| {
        let mut options = request.options();
        (options.config, options.headed) = (deployed.config, deployed.headed);
        options.approval_mode =
            serde_json::from_value(json!(deployed.approval_mode)).map_err(unknown("approval_mode"))?;
        let run = match source {
            Some(source) => Run::prepare_with_source(&options, source.open()?),
            None => Run::prepare(&options),
        };
        request.execute(run.map_err(raised)?, deployed.approve.map(PythonApprover).as_mut(), None)
    })
}

/// Takes the members of `api.Proposal`, in order.
pub struct PythonApprover(pub Py<PyAny>);

impl Approver for PythonApprover {
    fn approve(&mut self, proposal: &Proposal) -> bool {
        let Proposal { workflow_name, request_id, record, values, notes, problems, replaced, .. } = proposal;
        let question =
            (workflow_name, request_id, record.clone(), values.clone(), notes, problems, replaced.clone());
        Python::attach(|py| self.0.call1(py, question)?.extract(py)).unwrap_or(false)
    }
}

fn parsed(text: &str) -> PyResult<Value> {
    serde_json::from_str(text).map_err(|why| PyValueError::new_err(why.to_string()))
}

fn unknown(name: &str) -> impl Fn(serde_json::Error) -> PyErr {
    move |why| PyValueError::new_err(format!("{name}: {why}"))
}

fn finished() -> PyErr {
    PyRuntimeError::new_err("this recording is finished; make a new Recorder")
}

pub fn raised(error: openadapt_flow::Error) -> PyErr {
    match error.kind() {
        ErrorKind::Invalid => PyValueError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}
