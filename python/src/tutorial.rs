//! What `tutorial`, `mockmed` and `demo_driver` call.

use oaf_agent::{Stage, TriageLesson, Tutorial};
use oaf_clinic::{Triage, triage};
use openadapt_flow::{Hooks, Params, Run};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::collections::HashMap;
use std::path::PathBuf;

pyo3::import_exception!(openadapt_flow.tutorial, TutorialError);

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<TriageApp>()?;
    module.add_function(wrap_pyfunction!(triage_names, module)?)?;
    module.add_function(wrap_pyfunction!(triage_record, module)?)?;
    module.add_function(wrap_pyfunction!(triage_run, module)?)?;
    module.add_function(wrap_pyfunction!(triage_tutorial, module)?)
}

fn failed(why: impl ToString) -> PyErr {
    TutorialError::new_err(why.to_string())
}

#[pyclass]
struct TriageApp(Option<Triage>);

#[pymethods]
impl TriageApp {
    #[new]
    fn new(port: u16) -> PyResult<Self> {
        Ok(Self(Some(Triage::start(port)?)))
    }

    fn url(&self) -> PyResult<String> {
        Ok(self.app()?.url())
    }

    fn snapshot(&self) -> PyResult<String> {
        Ok(self.app()?.snapshot().to_string())
    }

    fn reset(&self) -> PyResult<()> {
        self.app().map(Triage::reset)
    }

    fn stop(&mut self) {
        self.0 = None;
    }
}

impl TriageApp {
    fn app(&self) -> PyResult<&Triage> {
        self.0.as_ref().ok_or_else(|| PyRuntimeError::new_err("the app has been stopped"))
    }
}

#[pyfunction]
fn triage_names() -> HashMap<&'static str, &'static str> {
    HashMap::from([
        ("workflow", triage::WORKFLOW_NAME),
        ("note", triage::NOTE),
        ("policy", triage::POLICY),
        ("entry_query", triage::ENTRY_QUERY),
        ("false_banner_query", triage::FALSE_BANNER_QUERY),
    ])
}

/// With a parameter's name and value, the demonstration begins at the sign-in screen.
#[pyfunction]
fn triage_record(
    py: Python<'_>,
    url: &str,
    out: PathBuf,
    headed: bool,
    param: Option<(String, String)>,
) -> PyResult<()> {
    let lesson = match param {
        Some((name, note)) => TriageLesson::from_sign_in(url, &out, headed, &name, &note),
        None => TriageLesson::new(url, &out, headed),
    };
    py.detach(|| lesson.record()).map_err(failed)
}

/// The report. `bundle` is a folder, and the digest that it must have.
#[pyfunction]
fn triage_run(
    py: Python<'_>,
    url: &str,
    query: &str,
    bundle: (PathBuf, String),
    run_dir: PathBuf,
    params: Params,
    headed: bool,
) -> PyResult<String> {
    let mut options = oaf_agent::triage_run(url, query, &bundle.0, &run_dir, params);
    (options.pin_digest, options.headed) = (Some(bundle.1), headed);
    py.detach(|| Run::prepare(&options)?.execute(Hooks::default()).map(|result| result.report_json()))
        .map_err(failed)
}

/// For each run: its folder, its report, and how many records the app's store held after it.
#[pyfunction]
fn triage_tutorial(
    py: Python<'_>,
    out: PathBuf,
    name: String,
    headed: bool,
    break_it: bool,
) -> PyResult<Vec<(PathBuf, String, usize)>> {
    let (app, mut runs) = (Triage::start(0)?, Vec::new());
    let tutorial = Tutorial { out, name, headed, break_it };
    let as_expected = py.detach(|| {
        tutorial.run(&app, &mut |stage| {
            if let Stage::Ran { result, records, .. } = stage {
                runs.push((result.run_dir().to_owned(), result.report_json(), records));
            }
        })
    });
    match as_expected.map_err(failed)? {
        true => Ok(runs),
        false => Err(failed(format!(
            "a run did not end as it should; see the reports in {}",
            tutorial.out.display()
        ))),
    }
}
