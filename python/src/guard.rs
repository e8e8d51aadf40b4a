//! What `openadapt_flow.guard` calls. Tasks and results cross as JSON text.

use crate::verify_run::VerifyConfig;
use openadapt_flow::guard::{self, Commit, Finding, GuardOptions, GuardVerdict, Observation, Refusal, Task};
use openadapt_flow::trust::{PersonKey, Roster};
use openadapt_flow::{ApprovalMode, Approver, Params, Proposal};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pyo3::import_exception!(openadapt_flow.guard, GuardRefused);

/// How soon a wait notices Ctrl-C.
const GLANCE: Duration = Duration::from_millis(50);

/// What the Python approver raised, to be raised again once the guard has declined.
type Raised = Arc<Mutex<Option<PyErr>>>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<GuardedSave>()?;
    module.add_class::<Guard>()?;
    module.add_function(wrap_pyfunction!(check_guard_task, module)?)?;
    module.add_function(wrap_pyfunction!(load_guard_task, module)?)?;
    module.add_function(wrap_pyfunction!(check_identity, module)?)?;
    module.add_function(wrap_pyfunction!(guard_next_step, module)?)
}

#[pyclass(frozen, module = "openadapt_flow._native")]
struct GuardedSave {
    saves: guard::GuardedSave,
    raised: Raised,
}

#[pymethods]
impl GuardedSave {
    #[new]
    #[allow(clippy::too_many_arguments, reason = "they are the fields of the Python dataclass")]
    fn new(
        verify: &VerifyConfig,
        state_dir: PathBuf,
        approval: &str,
        key_dir: Option<PathBuf>,
        approver_root: Option<&str>,
        config_only: bool,
        config_head: Option<(usize, String)>,
        identity_scope: Option<String>,
        ledger: Option<PathBuf>,
        approver: Option<Py<PyAny>>,
        approver_policy: Option<PathBuf>,
    ) -> PyResult<Self> {
        let mut options = GuardOptions::new(state_dir);
        (options.identity_scope, options.ledger, options.grant) = (identity_scope, ledger, approver_policy);
        options.approval = match approval {
            "each_item" => ApprovalMode::EachItem,
            "problems_only" => ApprovalMode::ProblemsOnly,
            "not_gated" => ApprovalMode::NotGated,
            _ => return Err(PyValueError::new_err("approval is each_item, problems_only or not_gated")),
        };
        let find = if config_only { Roster::find_pinned } else { Roster::find };
        let roster =
            find(key_dir.as_deref(), approver_root).map_err(|why| PyValueError::new_err(why.message))?;
        options.roster =
            Some(config_head.iter().fold(roster, |roster, (seq, sha256)| roster.extending(*seq, sha256)));
        let (mut saves, raised) =
            (guard::GuardedSave::new(&verify.0, &options).map_err(raise)?, Raised::default());
        if let Some(ask) = approver {
            saves = saves.with_approver(Box::new(PythonApprover { ask, raised: raised.clone() }));
        }
        Ok(Self { saves, raised })
    }

    fn task_state(&self, py: Python<'_>, task_id: &str) -> Option<String> {
        py.detach(|| self.saves.task_state(task_id))
    }

    fn needs_signed_answer(&self, py: Python<'_>, task: GivenTask) -> PyResult<bool> {
        py.detach(|| self.saves.needs_signed_answer(&task.read()?)).map_err(raise)
    }

    fn begin(
        &self,
        py: Python<'_>,
        task: GivenTask,
        screen_text: String,
        agent_id: String,
    ) -> PyResult<Guard> {
        let saves = self.saves.clone();
        let guard = interruptible(py, move || saves.begin(&task.read()?, &screen_text, &agent_id))?;
        Ok(self.handle(guard))
    }

    fn resume(&self, py: Python<'_>, task: GivenTask) -> PyResult<Guard> {
        py.detach(|| self.saves.resume(&task.read()?)).map(|guard| self.handle(guard)).map_err(raise)
    }

    fn reconcile(&self, py: Python<'_>, task: GivenTask) -> PyResult<String> {
        let saves = self.saves.clone();
        interruptible(py, move || Ok(saves.reconcile(&task.read()?)?.to_json()))
    }

    fn settle(&self, py: Python<'_>, task_id: &str, saved: bool, approver_key: PathBuf) -> PyResult<()> {
        let finding = if saved { Finding::Saved } else { Finding::NotSaved };
        py.detach(|| self.saves.settle(task_id, finding, &PersonKey::load(&approver_key)?)).map_err(raise)
    }
}

impl GuardedSave {
    fn handle(&self, guard: guard::Guard) -> Guard {
        Guard { guard: Arc::new(Mutex::new(guard)), raised: self.raised.clone() }
    }
}

/// Its lock is taken only without the GIL, since an approver needs the GIL while the lock is held.
#[pyclass(frozen, module = "openadapt_flow._native")]
struct Guard {
    guard: Arc<Mutex<guard::Guard>>,
    raised: Raised,
}

#[pymethods]
impl Guard {
    fn view(&self, py: Python<'_>) -> String {
        py.detach(|| locked(&self.guard).to_json())
    }

    fn agent_id(&self, py: Python<'_>) -> String {
        py.detach(|| locked(&self.guard).agent_id().to_owned())
    }

    /// Prepares, or commits. Returns the open request's id and digest while a person has yet to answer.
    /// It stays on the caller's thread: the approver runs there, and no permit may go to a caller who left.
    fn ask(
        &self,
        py: Python<'_>,
        screen_text: Option<String>,
        screenshot_png: &[u8],
        reason: Option<String>,
        commit: bool,
    ) -> PyResult<Option<(String, String)>> {
        let mut seen = Observation::default();
        (seen.screen_text, seen.screenshot_png, seen.reason) = (screen_text, screenshot_png.to_vec(), reason);
        let mut pending = py.detach(|| locked(&self.guard).prepare(&seen));
        if let Some(error) = locked(&self.raised).take() {
            return Err(error);
        }
        if commit && pending == Ok(None) {
            py.check_signals()?;
            pending = py.detach(|| locked(&self.guard).commit(&seen)).map(|answer| match answer {
                Commit::Go => None,
                Commit::Waiting(pending) => Some(pending),
            });
        }
        Ok(pending.map_err(raise)?.map(|pending| (pending.request_id, pending.request_sha256)))
    }

    fn wait_for_answer(&self, py: Python<'_>, seconds: f64) -> bool {
        py.detach(|| {
            locked(&self.guard).wait_for_answer(Duration::try_from_secs_f64(seconds).unwrap_or_default())
        })
    }

    fn confirm(&self, py: Python<'_>, write_failed: bool) -> PyResult<String> {
        let guard = self.guard.clone();
        interruptible(py, move || {
            let mut guard = locked(&guard);
            Ok(if write_failed { guard.confirm_after_error() } else { guard.confirm() }?.to_json())
        })
    }

    fn withdraw(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| locked(&self.guard).withdraw()).map_err(raise)
    }
}

struct PythonApprover {
    ask: Py<PyAny>,
    raised: Raised,
}

impl Approver for PythonApprover {
    fn approve(&mut self, proposal: &Proposal) -> bool {
        let named = |pairs: &[(String, String)]| pairs.iter().cloned().collect::<Params>();
        let Proposal { request_id, record, values, notes, problems, replaced, .. } = proposal;
        let parts = (request_id, named(record), named(values), notes, problems, named(replaced));
        // Only `True` itself: a "no" typed at a prompt is truthy too.
        let answer = Python::attach(|py| Ok(self.ask.call1(py, parts)?.extract::<bool>(py).unwrap_or(false)));
        answer.unwrap_or_else(|error| {
            *locked(&self.raised) = Some(error);
            false
        })
    }
}

/// A task as JSON, with the second reading of its documents.
#[derive(FromPyObject)]
struct GivenTask(String, Option<Py<crate::intake::Sources>>);

impl GivenTask {
    fn read(&self) -> guard::Result<Task> {
        let task = Task::from_json(&self.0)?;
        match &self.1 {
            Some(sources) => task.with_sources(sources.get().0.clone()),
            None => Ok(task),
        }
    }
}

#[pyfunction]
fn check_guard_task(task: &str) -> PyResult<()> {
    Task::from_json(task).map(drop).map_err(raise)
}

#[pyfunction]
fn load_guard_task(py: Python<'_>, path: PathBuf) -> PyResult<String> {
    py.detach(|| Task::load(path)).map(|task| task.to_json()).map_err(raise)
}

#[pyfunction]
fn check_identity(
    expected_record: Params,
    screen_text: &str,
    scope: Option<&str>,
) -> PyResult<(&'static str, Vec<String>)> {
    let identity = guard::check_identity(&expected_record, screen_text, scope).map_err(raise)?;
    Ok((identity.status, identity.missing))
}

#[pyfunction]
fn guard_next_step(verdict: &str, write_is_right: bool) -> &'static str {
    let named =
        [GuardVerdict::Verified, GuardVerdict::Refuted].into_iter().find(|known| known.as_str() == verdict);
    guard::what_to_do(named.unwrap_or(GuardVerdict::ReconciliationRequired), write_is_right)
}

/// Ctrl-C ends the wait but not the work, so a read-back still reaches the ledger.
fn interruptible<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> guard::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    let receiver = Mutex::new(receiver);
    loop {
        match py.detach(|| locked(&receiver).recv_timeout(GLANCE)) {
            Ok(result) => return result.map_err(raise),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(PyRuntimeError::new_err(
                    "the guard failed; resume the task to see how it stands",
                ));
            }
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn raise(Refusal { code, message }: Refusal) -> PyErr {
    match code {
        "config_invalid" => PyValueError::new_err(message),
        _ => GuardRefused::new_err((code, message)),
    }
}
