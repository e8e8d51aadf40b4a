//! `openadapt_flow.runtime.effects`, and the record sources that Python supplies. Values cross as JSON.

use openadapt_flow::effects::{self, HttpCall, Reader, ReaderOptions, Transport};
use openadapt_flow::{HostSource, Objection, Params, Record, RecordSource};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    static FACTORY: Once = Once::new();
    FACTORY.call_once(|| openadapt_flow::register_source_factory(Box::new(source_for)));
    module.add_class::<EffectReader>()?;
    module.add_function(wrap_pyfunction!(check_effect, module)?)?;
    module.add_function(wrap_pyfunction!(check_value, module)?)?;
    module.add_function(wrap_pyfunction!(effect_contract_hash, module)?)?;
    module.add_function(wrap_pyfunction!(record_matches, module)?)?;
    module.add_function(wrap_pyfunction!(resolve_effect, module)?)?;
    module.add_function(wrap_pyfunction!(resolve_value, module)?)?;
    module.add_function(wrap_pyfunction!(single_query, module)?)
}

/// The arguments of an `EffectReader`.
#[derive(FromPyObject)]
pub struct Source(String, Params, Params, Option<Py<PyAny>>, Option<Py<PyAny>>);

impl Source {
    pub fn open(self) -> PyResult<Box<dyn RecordSource>> {
        self.reader().map(Reader::into_source)
    }

    fn reader(self) -> PyResult<Reader> {
        let Self(config, params, headers, send, host) = self;
        let mut options = ReaderOptions::default();
        (options.config, options.params, options.headers) = (parsed(&config)?, params, headers);
        options.transport = send.map(|send| Transport::new(Box::new(move |call| sent(&send, call))));
        options.host = host.map(|host| Box::new(PythonSource(host)) as _);
        Reader::open(options).map_err(value_error)
    }
}

#[pyclass(frozen, module = "openadapt_flow._native")]
struct EffectReader(Mutex<Reader>);

#[pymethods]
impl EffectReader {
    #[new]
    fn new(
        py: Python<'_>,
        config: &str,
        params: Params,
        headers: Params,
        send: Option<Py<PyAny>>,
        host: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let source = Source(config.to_owned(), params, headers, send, host);
        Ok(Self(Mutex::new(py.detach(|| source.reader())?)))
    }

    /// The substrate and the tier.
    fn describe(&self, py: Python<'_>) -> (String, u8) {
        py.detach(|| {
            let reader = lock(&self.0);
            (reader.substrate().to_owned(), reader.tier())
        })
    }

    fn state(&self, py: Python<'_>) -> String {
        py.detach(|| lock(&self.0).state().to_string())
    }

    fn verify(&self, py: Python<'_>, effect: &str, before: &str) -> PyResult<String> {
        let raised = Arc::new(Mutex::new(None));
        let noted = Arc::clone(&raised);
        let is_canceled = move || {
            let mut noted = lock(&noted);
            *noted = noted.take().or_else(|| Python::attach(|py| py.check_signals().err()));
            noted.is_some()
        };
        let verdict = py.detach(|| {
            let (effect, before) = (parsed(effect)?, parsed(before)?);
            lock(&self.0)
                .verify(effect, &before, is_canceled)
                .map(|verdict| verdict.to_string())
                .map_err(value_error)
        });
        lock(&raised).take().map_or(verdict, Err)
    }
}

#[pyfunction]
fn check_effect(effect: &str) -> PyResult<()> {
    effects::check_shape(parsed(effect)?).map_err(value_error)
}

#[pyfunction]
fn check_value(expr: &str) -> PyResult<()> {
    effects::check_value(parsed(expr)?).map_err(value_error)
}

#[pyfunction]
fn effect_contract_hash(effect: &str) -> PyResult<String> {
    effects::contract_hash(parsed(effect)?).map_err(value_error)
}

#[pyfunction]
fn record_matches(record: &str, selector: Params) -> PyResult<bool> {
    Ok(effects::record_matches(&serde_json::from_str(record).map_err(value_error)?, &selector))
}

#[pyfunction]
fn resolve_effect(effect: &str, params: Params) -> PyResult<String> {
    Ok(effects::resolve(parsed(effect)?, params).map_err(value_error)?.to_string())
}

#[pyfunction]
fn resolve_value(expr: &str, params: Params) -> PyResult<String> {
    effects::resolve_value(parsed(expr)?, params).map_err(value_error)
}

#[pyfunction]
fn single_query(query: &str) -> PyResult<&str> {
    effects::single_query(query).map_err(value_error)
}

fn source_for(config: &Value) -> Option<Result<Box<dyn HostSource>, String>> {
    let host = in_python(|py| {
        let host = py.import("openadapt_flow._hosts")?.call_method1("source_for", (config.to_string(),));
        match host {
            Err(error) if error.is_instance_of::<PyValueError>(py) => Ok(Err(error.value(py).to_string())),
            host => Ok(Ok(host?.extract::<Option<Py<PyAny>>>()?)),
        }
    });
    Some(host.flatten().transpose()?.map(|host| Box::new(PythonSource(host)) as _))
}

/// An object with the methods of `_hosts.Host`.
struct PythonSource(Py<PyAny>);

impl HostSource for PythonSource {
    fn substrate(&self) -> String {
        in_python(|py| self.0.getattr(py, "substrate")?.extract(py)).unwrap_or_default()
    }

    fn tier(&self) -> u8 {
        in_python(|py| self.0.getattr(py, "tier")?.extract(py)).unwrap_or(4)
    }

    fn records(&mut self, params: &Params) -> Result<Vec<Record>, String> {
        let text: String = in_python(|py| self.0.call_method1(py, "records", (params,))?.extract(py))?;
        serde_json::from_str(&text)
            .map_err(|_| "the Python source did not return a list of records".to_owned())
    }

    fn objection(&mut self, effect: &Value, before: Option<&[Record]>) -> Option<Objection> {
        let question = (effect.to_string(), json!(before).to_string());
        match in_python(|py| self.0.call_method1(py, "objection", question)?.extract(py)) {
            Ok(None) => None,
            Ok(Some((true, why))) => Some(Objection::Refuted(why)),
            Ok(Some((false, why))) | Err(why) => Some(Objection::CannotTell(why)),
        }
    }
}

fn sent(send: &Py<PyAny>, call: HttpCall) -> Result<effects::HttpReply, String> {
    in_python(|py| {
        let body = PyBytes::new(py, &call.body);
        send.call1(py, (call.method, call.url, call.headers, body, call.timeout.as_secs_f64()))?.extract(py)
    })
}

/// Only our own `Unreadable` is quoted, since another exception's text may hold a password or a record.
fn in_python<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, String> {
    Python::attach(|py| {
        call(py).map_err(|error| {
            let name = error.get_type(py).name().map(|name| name.to_string()).unwrap_or_default();
            let module = error.get_type(py).module().map(|name| name.to_string()).unwrap_or_default();
            if error.is_instance_of::<PyKeyboardInterrupt>(py) {
                // It was meant for whoever is waiting on this read.
                let _ = py.import("_thread").and_then(|thread| thread.call_method0("interrupt_main"));
            }
            match (module.as_str(), name.as_str()) {
                ("openadapt_flow._hosts", "Unreadable") => error.value(py).to_string(),
                _ => format!("the Python code raised {name}"),
            }
        })
    })
}

fn parsed(text: &str) -> PyResult<Value> {
    serde_json::from_str(text).map_err(value_error)
}

fn value_error(why: impl ToString) -> PyErr {
    PyValueError::new_err(why.to_string())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
