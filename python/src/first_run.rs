//! What `openadapt_flow.compile_agent` and `jit.authority` call. Documents cross as JSON text.

use openadapt_flow::first_run::{
    self, Acted, Admitter, Agent, ClaudeAgent, Compiler, Fault, FaultKind, Harness, Hold, Request,
    ScriptedAgent, Stages, TaskOptions, Usage,
};
use openadapt_flow::trust::PersonKey;
use openadapt_flow::{Params, params_from_json};
use pyo3::exceptions::{PyException, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pyo3::import_exception!(openadapt_flow.jit.lifecycle, AdmissionError);
pyo3::import_exception!(openadapt_flow.jit.authority, AuthorityError);
pyo3::import_exception!(openadapt_flow.compile_agent.harness, BudgetExceeded);
pyo3::import_exception!(openadapt_flow.compile_agent.harness, GateRefused);
pyo3::import_exception!(openadapt_flow.compile_agent.harness, OutOfScope);
pyo3::import_exception!(openadapt_flow.compile_agent.harness, StaleRef);

pub type Callback = Py<PyAny>;
/// The page as JSON, the gate's notes, and a picture.
type Sight = (String, Vec<String>, Option<Vec<u8>>);

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<FirstRun>()?;
    module.add_class::<FirstRunHarness>()?;
    module.add_class::<AdmitterKey>()?;
    module.add_function(wrap_pyfunction!(check_agent, module)?)?;
    module.add_function(wrap_pyfunction!(register_principal, module)?)
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn bad(why: impl ToString) -> PyErr {
    PyValueError::new_err(why.to_string())
}

fn values(json: &str) -> PyResult<Params> {
    params_from_json(json).map_err(bad)
}

/// What a callback raised, or Ctrl-C. It ends the work, and is raised again once that has wound up.
#[derive(Clone, Default)]
pub struct Raised(Arc<Mutex<Option<PyErr>>>);

impl Raised {
    fn catch<T>(&self, call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Option<T> {
        Python::attach(|py| call(py).map_err(|error| _ = locked(&self.0).get_or_insert(error)).ok())
    }

    /// Anything but `True` is a no.
    fn agrees(&self, ask: &Callback, stage: &str, shown: &Value) -> bool {
        self.catch(|py| ask.call1(py, (stage, shown.to_string()))?.extract(py)).unwrap_or(false)
    }

    fn hold(&self, ask: Option<Callback>) -> Option<Hold> {
        let raised = self.clone();
        ask.map(|ask| {
            Box::new(move |save: &first_run::GateRequest| raised.agrees(&ask, "hold", &json!(save))) as _
        })
    }
}

#[pyclass(frozen, module = "openadapt_flow._native")]
struct FirstRun {
    compiler: Compiler,
    reset: Option<Arc<Callback>>,
}

impl FirstRun {
    fn work(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Compiler, &Raised) -> openadapt_flow::Result<Value> + Send,
    ) -> PyResult<String> {
        work_on(py, &self.compiler, self.reset.clone(), work)
    }
}

pub fn work_on(
    py: Python<'_>,
    compiler: &Compiler,
    reset: Option<Arc<Callback>>,
    work: impl FnOnce(&Compiler, &Raised) -> openadapt_flow::Result<Value> + Send,
) -> PyResult<String> {
    let raised = Raised::default();
    let (signals, resets) = (raised.clone(), raised.clone());
    let canceled = move || signals.catch(|py| py.check_signals()).is_none() || locked(&signals.0).is_some();
    let mut compiler = compiler.clone().with_cancel(canceled);
    if let Some(reset) = reset {
        compiler =
            compiler.with_reset(move || resets.catch(|py| reset.call0(py).map(drop)).ok_or_else(String::new));
    }
    let done = py.detach(|| work(&compiler, &raised));
    let error = locked(&raised.0).take();
    error.map_or_else(
        || done.map(|done| done.to_string()).map_err(|why| AdmissionError::new_err(why.to_string())),
        Err,
    )
}

#[pymethods]
impl FirstRun {
    #[new]
    fn new(task: &str, reset: Option<Callback>) -> PyResult<Self> {
        let task: TaskOptions = serde_json::from_str(task).map_err(bad)?;
        Ok(Self { compiler: Compiler::new(&task).map_err(bad)?, reset: reset.map(Arc::new) })
    }

    #[staticmethod]
    fn load(dir: PathBuf, reset: Option<Callback>) -> PyResult<Self> {
        Ok(Self { compiler: Compiler::load(dir).map_err(bad)?, reset: reset.map(Arc::new) })
    }

    fn view(&self) -> String {
        let task = &self.compiler;
        let dir = task.dir().to_string_lossy();
        json!({"dir": dir, "params": task.params(), "has_a_draft": task.has_a_draft(), "cli": task.cli_line()}).to_string()
    }

    fn record(
        &self,
        py: Python<'_>,
        drive: Callback,
        principal: Option<String>,
        params: &str,
        hold: Option<Callback>,
    ) -> PyResult<String> {
        let params = values(params)?;
        self.work(py, |compiler, raised| {
            let mut agent = PythonAgent { drive, principal, raised: raised.clone() };
            Ok(json!(compiler.record(&mut agent, &params, raised.hold(hold), None)?))
        })
    }

    fn proposed(&self, py: Python<'_>) -> PyResult<String> {
        self.work(py, |compiler, _| compiler.proposed())
    }

    fn confirm_checks(&self, py: Python<'_>, person: &str, drop_fields: Vec<String>) -> PyResult<String> {
        self.work(py, |compiler, _| Ok(json!(compiler.confirm_checks(person, &drop_fields)?)))
    }

    /// With `first`, every stage: it is `drive`, its principal, the parameters, `hold`, `confirm` and `drop_fields`.
    #[allow(clippy::type_complexity, reason = "they are the arguments of the Python function")]
    fn admit(
        &self,
        py: Python<'_>,
        key: Option<(Py<AdmitterKey>, Option<String>)>,
        person: Option<(String, Callback)>,
        canaries: Vec<String>,
        first: Option<(Callback, Option<String>, String, Option<Callback>, Callback, Vec<String>)>,
    ) -> PyResult<String> {
        let canaries = canaries.iter().map(|row| values(row)).collect::<PyResult<Vec<_>>>()?;
        let policy = key
            .as_ref()
            .and_then(|(_, policy)| policy.as_deref())
            .map(str::parse::<Value>)
            .transpose()
            .map_err(bad)?;
        let params = first.as_ref().map(|first| values(&first.2)).transpose()?.unwrap_or_default();
        self.work(py, |compiler, raised| {
            let mut review = |stage: &str, shown: &Value| {
                person.as_ref().is_some_and(|(_, ask)| raised.agrees(ask, stage, shown))
            };
            let admitter = match (&key, &person) {
                (Some((key, _)), _) => Admitter::Key(&key.get().0, policy.as_ref()),
                (_, Some((name, _))) => Admitter::Person(name, &mut review),
                _ => Admitter::Nobody,
            };
            let Some((drive, principal, _, hold, confirm, drop_fields)) = first else {
                return Ok(json!(compiler.admit(admitter, &canaries)?));
            };
            let mut confirm = |proposed: &Value| {
                raised
                    .catch(|py| confirm.call1(py, (proposed.to_string(),))?.extract::<Option<String>>(py))
                    .flatten()
            };
            let mut stages = Stages::default();
            (stages.hold, stages.drop_fields) = (raised.hold(hold), drop_fields);
            stages.confirm_checks = Some(&mut confirm);
            stages.admitter = admitter;
            stages.canaries = canaries;
            let mut agent = PythonAgent { drive, principal, raised: raised.clone() };
            Ok(json!(compiler.compile(Some(&mut agent), &params, stages)?))
        })
    }

    fn emit(&self, py: Python<'_>) -> PyResult<String> {
        self.work(py, |compiler, _| compiler.emit())
    }

    fn run(&self, py: Python<'_>, params: &str, request_id: Option<&str>) -> PyResult<String> {
        let params = values(params)?;
        self.work(py, |compiler, _| Ok(json!(compiler.run(&params, request_id, None)?)))
    }
}

struct PythonAgent {
    drive: Callback,
    principal: Option<String>,
    raised: Raised,
}

impl Agent for PythonAgent {
    fn drive(&mut self, request: &Request, harness: &Harness, usage: &mut Usage) -> Result<(), Fault> {
        let spent = Arc::<Mutex<Usage>>::default();
        let handle = FirstRunHarness { harness: harness.clone(), spent: spent.clone() };
        let ended = Python::attach(|py| match self.drive.call1(py, (json!(request).to_string(), handle)) {
            Ok(ledger) => Ok(ledger.extract::<String>(py).ok()),
            Err(error) => {
                let kind = if error.is_instance_of::<OutOfScope>(py) {
                    FaultKind::OutOfScope
                } else {
                    FaultKind::Failed
                };
                let fault = Fault::new(kind, &error);
                if !error.is_instance_of::<PyException>(py) {
                    *locked(&self.raised.0) = Some(error);
                }
                Err(fault)
            }
        });
        let said = ended.as_ref().ok().and_then(|ledger| serde_json::from_str(ledger.as_ref()?).ok());
        *usage = said.unwrap_or_else(|| locked(&spent).clone());
        ended.map(drop)
    }

    fn principal(&self) -> Option<String> {
        self.principal.clone()
    }
}

#[pyclass(frozen, module = "openadapt_flow._native")]
struct FirstRunHarness {
    harness: Harness,
    /// What a built-in agent has spent, which is wanted also when it fails.
    spent: Arc<Mutex<Usage>>,
}

#[pymethods]
impl FirstRunHarness {
    fn observe(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| self.harness.observe()).map(|page| json!(page).to_string()).map_err(raise)
    }

    fn screenshot(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        py.detach(|| self.harness.screenshot()).map_err(raise)
    }

    fn click(&self, py: Python<'_>, reference: &str) -> PyResult<Sight> {
        sight(py.detach(|| self.harness.click(reference)))
    }

    fn type_text(&self, py: Python<'_>, text: &str, reference: Option<&str>) -> PyResult<Sight> {
        sight(py.detach(|| self.harness.type_text(text, reference)))
    }

    fn press(&self, py: Python<'_>, key: &str) -> PyResult<Sight> {
        sight(py.detach(|| self.harness.press(key)))
    }

    /// Lets a built-in agent work, and returns what it spent.
    fn drive(&self, py: Python<'_>, settings: &str) -> PyResult<String> {
        let (mut agent, mut usage) = (built_in(settings)?, Usage::default());
        let ended = py.detach(|| agent.drive(self.harness.request(), &self.harness, &mut usage));
        locked(&self.spent).clone_from(&usage);
        ended.map(|()| usage.to_json().to_string()).map_err(raise)
    }

    /// The ref of the one control of this name on `page`.
    #[staticmethod]
    fn find(page: &str, name: &str, near: Option<&str>) -> PyResult<Option<String>> {
        let page: first_run::Listing = serde_json::from_str(page).map_err(bad)?;
        Ok(page.find(name, near).map(|control| control.reference.clone()))
    }
}

fn sight(acted: Result<Acted, Fault>) -> PyResult<Sight> {
    acted.map(|acted| (json!(acted.page).to_string(), acted.notes, acted.picture)).map_err(raise)
}

pub fn raise(fault: Fault) -> PyErr {
    let why = fault.to_string();
    match fault.kind() {
        FaultKind::StaleRef => StaleRef::new_err(why),
        FaultKind::Missed => PyValueError::new_err(why),
        FaultKind::OutOfScope => OutOfScope::new_err(why),
        FaultKind::Refused => GateRefused::new_err(why),
        FaultKind::OverBudget => BudgetExceeded::new_err(why),
        _ => PyRuntimeError::new_err(why),
    }
}

fn built_in(settings: &str) -> PyResult<Box<dyn Agent + Send>> {
    let settings: Value = settings.parse().map_err(bad)?;
    Ok(match settings.get("steps") {
        Some(_) => Box::new(ScriptedAgent::new(settings).map_err(bad)?),
        None => Box::new(serde_json::from_value::<ClaudeAgent>(settings).map_err(bad)?),
    })
}

#[pyfunction]
fn check_agent(settings: &str) -> PyResult<()> {
    built_in(settings)?.check().map_err(bad)
}

fn no_authority(why: impl ToString) -> PyErr {
    AuthorityError::new_err(why.to_string())
}

#[pyfunction]
fn register_principal(key_dir: PathBuf, role: &str, name: &str, public_key: &str) -> PyResult<()> {
    first_run::register_principal(Some(&key_dir), role, name, public_key).map_err(no_authority)
}

#[pyclass(frozen, module = "openadapt_flow._native")]
pub struct AdmitterKey(pub PersonKey);

#[pymethods]
impl AdmitterKey {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, passphrase: Option<&str>, create: bool) -> PyResult<Self> {
        let key = py.detach(|| match (create, passphrase) {
            (true, Some(passphrase)) => PersonKey::create_with(&path, passphrase),
            (true, None) => PersonKey::create(&path),
            (false, Some(passphrase)) => PersonKey::load_with(&path, passphrase),
            (false, None) => PersonKey::load(&path),
        });
        key.map(Self).map_err(no_authority)
    }

    fn public_key(&self) -> String {
        self.0.public_key()
    }

    /// Its role and its name.
    fn holder(&self, key_dir: PathBuf) -> PyResult<(&'static str, String)> {
        first_run::whose_key(&self.0, Some(&key_dir)).map_err(no_authority)
    }

    fn sign_policy(&self, policy: &str) -> PyResult<String> {
        let signed = first_run::sign_policy(policy.parse().map_err(bad)?, &self.0);
        signed.map(|signed| signed.to_string()).map_err(no_authority)
    }
}
