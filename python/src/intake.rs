//! What `openadapt_flow.intake` and `openadapt_flow.provenance` call.

use openadapt_flow::intake::{self, IntakeOptions};
use openadapt_flow::{Error, ErrorKind};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::PathBuf;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Document>()?;
    module.add_class::<Intake>()?;
    module.add_class::<Extraction>()?;
    module.add_class::<Sources>()
}

#[pyclass(frozen, module = "openadapt_flow._native")]
struct Document(intake::Document);

#[pymethods]
impl Document {
    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| intake::Document::read(path)).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn of_text(text: &str) -> Self {
        Self(intake::Document::of_text(text))
    }

    /// Its kind, digest and lines.
    fn describe(&self) -> (String, String, Vec<String>) {
        (self.0.kind().to_owned(), self.0.sha256().to_owned(), self.0.lines())
    }
}

#[pyclass(frozen, module = "openadapt_flow._native")]
struct Intake(intake::Intake);

#[pymethods]
impl Intake {
    #[new]
    fn new(
        specs: &str,
        aliases: Vec<(String, String)>,
        date_formats: Vec<(String, String)>,
        threshold: f64,
    ) -> PyResult<Self> {
        let mut options = IntakeOptions::default();
        (options.aliases, options.date_formats, options.threshold) = (aliases, date_formats, threshold);
        intake::Intake::for_specs(value(specs)?, &options).map(Self).map_err(raise)
    }

    fn extract(
        &self,
        py: Python<'_>,
        document: Py<Document>,
        response: Option<&str>,
    ) -> PyResult<Extraction> {
        let (document, response) = (&document.get().0, response.map(value).transpose()?);
        let found = py.detach(|| match response {
            Some(response) => self.0.apply_agent_response(document, &response),
            None => Ok(self.0.extract(document)),
        });
        found.map(Extraction).map_err(raise)
    }

    fn agent_request(&self, document: Py<Document>) -> String {
        self.0.agent_request(&document.get().0).to_string()
    }
}

#[pyclass(module = "openadapt_flow._native")]
struct Extraction(intake::Extraction);

#[pymethods]
impl Extraction {
    fn confirm(&mut self, name: &str, value: Option<&str>) -> PyResult<()> {
        self.0.confirm(name, value).map_err(raise)
    }

    fn to_json(&self) -> String {
        self.0.to_value().to_string()
    }

    fn provenance(&self) -> String {
        self.0.provenance().to_string()
    }
}

#[pyclass(frozen, module = "openadapt_flow._native")]
pub struct Sources(pub intake::Sources);

#[pymethods]
impl Sources {
    #[staticmethod]
    fn by_labels(py: Python<'_>, provenance: &str, documents: Vec<(String, Py<Document>)>) -> PyResult<Self> {
        let provenance = value(provenance)?;
        let cited: Vec<_> =
            documents.iter().map(|(sha256, document)| (sha256.as_str(), &document.get().0)).collect();
        py.detach(|| intake::Sources::new(provenance, cited)).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn read_by(
        provenance: &str,
        extractor: &str,
        readings: BTreeMap<String, Option<String>>,
    ) -> PyResult<Self> {
        intake::Sources::read_by(value(provenance)?, extractor, readings).map(Self).map_err(raise)
    }

    fn cross_check(&self) -> (&'static str, BTreeMap<String, &'static str>) {
        let results = self.0.cross_check().into_iter().map(|(name, result)| (name.to_owned(), result));
        (self.0.status(), results.collect())
    }
}

fn value(json: &str) -> PyResult<Value> {
    serde_json::from_str(json).map_err(|why| PyValueError::new_err(why.to_string()))
}

fn raise(why: Error) -> PyErr {
    match why.kind() {
        ErrorKind::Unavailable => PyRuntimeError::new_err(why.to_string()),
        _ => PyValueError::new_err(why.to_string()),
    }
}
