//! `openadapt_flow.authoring`. Arguments and answers cross as JSON.

use crate::host::Relay;
use openadapt_flow::RecordOptions;
use openadapt_flow::authoring::{Options, Place, Session};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<AuthoringSession>()
}

#[pyclass(frozen, module = "openadapt_flow._native")]
struct AuthoringSession(Mutex<Session>);

#[pymethods]
impl AuthoringSession {
    #[new]
    fn new(
        py: Python<'_>,
        relay: &Relay,
        url: String,
        out: PathBuf,
        verify: Option<String>,
    ) -> PyResult<Self> {
        let mut options = Options::default();
        (options.record, options.relay) = (RecordOptions::new(url, out), Some(relay.0.clone()));
        options.record.verify = verify;
        let session = py.detach(|| Session::open(&options));
        session.map(|session| Self(session.into())).map_err(|why| PyRuntimeError::new_err(why.to_string()))
    }

    fn lend(&self, py: Python<'_>, relay: &Relay) {
        self.with(py, |session| session.lend(relay.0.clone()));
    }

    fn has_a_page(&self, py: Python<'_>) -> bool {
        self.with(py, |session| session.has_a_page())
    }

    fn folder(&self, py: Python<'_>) -> PathBuf {
        self.with(py, |session| session.folder().to_owned())
    }

    /// Returns the answer, or an object with `refused`.
    fn call(&self, py: Python<'_>, name: &str, arguments: &str) -> PyResult<String> {
        let arguments: Value =
            arguments.parse().map_err(|_| PyValueError::new_err("the arguments are not JSON"))?;
        let given = |name: &str| arguments[name].as_str();
        let (text, param, node_id) = (given("text").unwrap_or_default(), given("param"), given("node_id"));
        let point = ["x", "y"].map(|name| arguments[name].as_i64().unwrap_or(-1));
        let answer = self.with(py, |session| match name {
            "start_record" => session.start_record(),
            "click" => session.click(node_id.map_or(Place::Point(point), Place::Node)),
            "type" => session.type_text(text, param, node_id),
            "pause_for_input" => session.pause_for_input(param, arguments["secret"] == true, node_id),
            "continue_input" => session.continue_input(),
            "stop_record" => session.stop_record(),
            "halt" => session.halt(),
            "compile" => session.compile(given("bundle").map(Path::new), text),
            "admit" => session.question().and_then(|question| session.admit(&question, text)),
            _ => session.observe(),
        });
        let refused =
            |why: openadapt_flow::authoring::Refusal| json!({"refused": [why.message, why.code, why.detail]});
        Ok(answer.unwrap_or_else(refused).to_string())
    }
}

impl AuthoringSession {
    fn with<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut Session) -> T + Send) -> T {
        py.detach(|| work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}
