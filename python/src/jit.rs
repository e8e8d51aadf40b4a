//! What `openadapt_flow.jit` calls. Documents cross as JSON text.

use crate::first_run::{AdmitterKey, Callback, bad, locked, raise, work_on};
use openadapt_flow::first_run::jit::{self, Actor, Cache, Capture, Lookup, Op, Refused, Signature};
use openadapt_flow::first_run::{Fault, FaultKind};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

pyo3::import_exception!(openadapt_flow.jit.computer, UnsupportedAction);
pyo3::import_exception!(openadapt_flow.jit.signature, ParamError);
pyo3::import_exception!(openadapt_flow.compile_agent.harness, OutOfScope);

/// A person's name, or else a key and its policy.
type Who = (String, Option<Py<AdmitterKey>>, Option<String>);

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<JitCache>()?;
    module.add_class::<JitCapture>()?;
    module.add_function(wrap_pyfunction!(jit_key, module)?)?;
    module.add_function(wrap_pyfunction!(jit_window, module)?)?;
    module.add_function(wrap_pyfunction!(jit_values, module)?)?;
    module.add_function(wrap_pyfunction!(jit_translate, module)?)
}

fn signature(json: &str) -> PyResult<Signature> {
    serde_json::from_str(json).map_err(bad)
}

#[pyfunction]
fn jit_key(task: &str) -> PyResult<String> {
    signature(task)?.key().map_err(bad)
}

#[pyfunction]
fn jit_window(backend: &str) -> PyResult<String> {
    let window = openadapt_flow::WindowOptions::from_backend(backend.parse().map_err(bad)?);
    Ok(json!(window.map_err(bad)?).to_string())
}

#[pyfunction]
fn jit_values(task: &str, values: &str) -> PyResult<openadapt_flow::Params> {
    let values = values
        .parse()
        .map_err(|why| ParamError::new_err(format!("a value is no text or finite number: {why}")))?;
    signature(task)?.validate(&values).map_err(|why| ParamError::new_err(why.to_string()))
}

#[pyfunction]
fn jit_translate(dialect: &str, native: &str) -> PyResult<String> {
    let native = native.parse().unwrap_or(Value::Null);
    let ops = jit::translate(dialect, &native).map_err(|why| refusal(dialect, Refused::Unsupported(why)))?;
    Ok(json!(ops).to_string())
}

fn refusal(dialect: &str, why: Refused) -> PyErr {
    match why {
        Refused::Unsupported(why) => UnsupportedAction::new_err((dialect.to_owned(), why.action, why.reason)),
        Refused::Fault(fault) => raise(fault),
        why => PyRuntimeError::new_err(why.to_string()),
    }
}

#[pyclass(frozen, module = "openadapt_flow._native")]
struct JitCache {
    cache: Cache,
    reset: Option<Arc<Callback>>,
}

impl JitCache {
    fn work(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Cache) -> openadapt_flow::Result<Value> + Send,
    ) -> PyResult<String> {
        work_on(py, self.cache.compiler(), self.reset.clone(), |compiler, _| {
            work(self.cache.clone().with_compiler(compiler.clone()))
        })
    }

    fn act(
        &self,
        py: Python<'_>,
        (name, key, policy): Who,
        work: impl FnOnce(Cache, Actor<'_>) -> openadapt_flow::Result<Value> + Send,
    ) -> PyResult<String> {
        let policy = policy.map(|policy| policy.parse::<Value>()).transpose().map_err(bad)?;
        let actor =
            key.as_ref().map_or(Actor::Person(&name), |key| Actor::Key(&key.get().0, policy.as_ref()));
        self.work(py, |cache| work(cache, actor))
    }
}

#[pymethods]
impl JitCache {
    #[new]
    fn new(task: &str, options: &str, finds_the_subject: bool, reset: Option<Callback>) -> PyResult<Self> {
        let cache =
            Cache::new(&signature(task)?, &serde_json::from_str(options).map_err(bad)?, finds_the_subject);
        Ok(Self { cache: cache.map_err(bad)?, reset: reset.map(Arc::new) })
    }

    /// A result, or else the request and the agent's run.
    fn lookup(
        &self,
        py: Python<'_>,
        values: &str,
        version: Option<&str>,
        request_id: Option<&str>,
        recorder: Option<&str>,
        may_run: bool,
    ) -> PyResult<(String, Option<JitCapture>)> {
        let (values, mut begun) = (values.parse().map_err(bad)?, None);
        let result = self.work(py, |cache| {
            let found = if may_run {
                cache.lookup(&values, version, request_id, recorder)
            } else {
                cache.capture(&values, version, recorder)
            };
            Ok(match found? {
                Lookup::Done(result) => json!(result),
                Lookup::Miss(capture) => json!(begun.insert(capture).request()),
            })
        })?;
        Ok((
            result,
            begun.map(|capture| JitCapture { cache: self.cache.clone(), capture: Mutex::new(Some(capture)) }),
        ))
    }

    fn state(&self, py: Python<'_>) -> PyResult<String> {
        self.work(py, |cache| Ok(json!(cache.draft().state()?)))
    }

    fn status(&self, py: Python<'_>) -> PyResult<String> {
        self.work(py, |cache| cache.draft().status())
    }

    fn confirm_params(&self, py: Python<'_>, who: Who, names: Vec<String>) -> PyResult<String> {
        self.act(py, who, |cache, actor| cache.draft().confirm_params(actor, &names))
    }

    fn review(&self, py: Python<'_>, person: &str, steps: Vec<String>) -> PyResult<String> {
        self.work(py, |cache| cache.draft().review(person, &steps))
    }

    fn canary(&self, py: Python<'_>, who: Who, values: &str, version: Option<&str>) -> PyResult<String> {
        let values = values.parse().map_err(bad)?;
        self.act(py, who, |cache, actor| Ok(json!(cache.canary(actor, &values, version)?)))
    }

    fn admit(&self, py: Python<'_>, who: Who, distinct: bool) -> PyResult<String> {
        self.act(py, who, |cache, actor| cache.draft().admit(actor, distinct))
    }

    fn reject(&self, py: Python<'_>, who: Who, reason: &str) -> PyResult<String> {
        self.act(py, who, |cache, actor| Ok(json!(cache.draft().reject(actor, reason)?)))
    }
}

#[pyclass(frozen, module = "openadapt_flow._native")]
struct JitCapture {
    cache: Cache,
    capture: Mutex<Option<Box<Capture>>>,
}

impl JitCapture {
    fn with<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut Capture) -> T + Send) -> PyResult<T> {
        py.detach(|| locked(&self.capture).as_deref_mut().map(work)).ok_or_else(ended)
    }
}

fn ended() -> PyErr {
    PyRuntimeError::new_err("this recording has ended")
}

#[pymethods]
impl JitCapture {
    fn perform(&self, py: Python<'_>, dialect: &str, ops: &str) -> PyResult<(Vec<u8>, String, Vec<String>)> {
        let ops: Vec<Op> = serde_json::from_str(ops).map_err(bad)?;
        let sight =
            self.with(py, |capture| capture.computer.perform(&ops))?.map_err(|why| refusal(dialect, why))?;
        Ok((sight.png, sight.text, sight.notes))
    }

    fn screenshot(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.with(py, |capture| capture.computer.screenshot())?.map_err(raise)
    }

    fn pointer(&self, py: Python<'_>) -> PyResult<Option<(i64, i64)>> {
        self.with(py, |capture| capture.computer.pointer().map(Into::into))
    }

    /// `error` is what ended the agent.
    fn finish(&self, py: Python<'_>, error: Option<Bound<'_, PyAny>>) -> PyResult<String> {
        let why = error.map(PyErr::from_value).map(|error| {
            let text = |name| error.value(py).getattr(name).map(|text| text.to_string()).unwrap_or_default();
            if error.is_instance_of::<UnsupportedAction>(py) {
                return Refused::Unsupported(jit::Unsupported::new(&text("action"), &text("reason")));
            }
            Fault::new(
                if error.is_instance_of::<OutOfScope>(py) {
                    FaultKind::OutOfScope
                } else {
                    FaultKind::Failed
                },
                error,
            )
            .into()
        });
        let result =
            py.detach(|| locked(&self.capture).take().map(|capture| self.cache.finish(&capture, why)));
        Ok(json!(result.ok_or_else(ended)?.map_err(bad)?).to_string())
    }
}
