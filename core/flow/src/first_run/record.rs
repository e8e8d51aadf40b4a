//! Run 1: the agent does the task behind the gate, the store is compared, and a draft is compiled.

use super::compiler::{stamp, write};
use super::session::Session;
use super::{
    Agent, CompileResult, Compiler, Fault, FaultKind, GateRequest, Harness, Hold, Request, Status, Usage,
};
use crate::authoring::app;
use crate::error::{Result, invalid, refused, unavailable};
use crate::sources::lock;
use crate::{CompileOptions, Draft, RecordOptions, clock, files};
use oaf_engine::first_run::{self, AGENT_RUN, Gate, Known, RecordCheck, Task, fill};
use oaf_engine::request::address;
use oaf_engine::save::{Attempt, Claim};
use oaf_model::report::{Stop, StopKind};
use oaf_model::{Params, canon};
use oaf_store::files::Lock;
use oaf_store::ledger::{self, SqlLedger};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// A run 1 between its beginning and its verdict.
pub(super) struct Underway {
    pub request: Request,
    pub has_a_hold: bool,
    task: Task,
    dir: PathBuf,
    began: Instant,
    lock: Mutex<Option<Lock>>,
}

impl Compiler {
    /// Has `agent` do the task, which writes to the app. `principal` is who it acts as, in place of its own name.
    pub fn record(
        &self,
        agent: &mut dyn Agent,
        params: &Params,
        hold: Option<Hold>,
        principal: Option<&str>,
    ) -> Result<CompileResult> {
        agent.check()?;
        let harness =
            self.begin(params, hold, principal.map(str::to_owned).or_else(|| agent.principal()).as_deref())?;
        let mut usage = Usage::default();
        let ended = agent.drive(harness.request(), &harness, &mut usage);
        self.finish(&harness, &usage, ended.err())
    }

    /// Opens the app for run 1.
    pub fn begin(&self, params: &Params, hold: Option<Hold>, principal: Option<&str>) -> Result<Harness> {
        self.check_params(params)?;
        if let Some((name, _)) = params.iter().find(|(_, value)| value.trim().is_empty()) {
            return Err(invalid(format!(
                "run 1 needs a value for {name}, or nothing would show where it goes"
            )));
        }
        let store = crate::record::store_log(&self.task.verify)?;
        let mut source = files::open_source(&store.source)?;
        let held = self.lock()?;
        if self.has_a_draft() {
            let folder = oaf_store::files::parent(&self.bundle).display();
            return Err(invalid(format!("this task has a program already; to start again, remove {folder}")));
        }
        let nonce = self.spec()["nonce"]
            .as_str()
            .map_or_else(clock::random_hex::<16>, |nonce| Ok(nonce.to_owned()))?;
        self.write_spec(&nonce, principal)?;
        self.reset_app()?;
        let reading = source.read(&[], true, params);
        let reading = reading.map_err(|why| invalid(format!("the record source cannot be read: {why}")))?;
        let (task, dir) = (self.filled(params), self.dir.join("attempts").join(stamp()?));
        oaf_store::files::create_dir(&dir).map_err(invalid)?;
        let mut ledger =
            SqlLedger::open(&ledger::default_path().map_err(unavailable)?).map_err(unavailable)?;
        // After a reset, an earlier attempt's save is gone.
        let inputs =
            canon::utf8(&json!([nonce, params, self.task.expect, self.reset.as_ref().map(|_| &dir)]));
        let claim = Claim {
            request_id: format!("first-run-{:.24}", canon::sha256(&inputs)),
            inputs: inputs.into_bytes(),
            app: self.task.app(),
            run_dir: dir.display().to_string(),
            ..Claim::default()
        };
        let attempt = Attempt::open(&mut ledger, claim).map_err(refused)?;
        if !attempt.is_fresh() {
            return Err(invalid(
                "an earlier run 1 with these values has sent its save, and another could enter it twice; look in the app, then give other values",
            ));
        }
        let mut options = RecordOptions::new(&self.task.url, dir.join("recording"));
        options.params = params.iter().map(|(name, value)| format!("{name}={value}")).collect();
        (options.verify, options.headless) = (Some(self.task.verify.clone()), self.task.headless);
        options.window.clone_from(&self.task.window);
        options.encrypt = true;
        let (driver, recorder) = app::open(&options, None)?;
        task.on_screen.iter().try_for_each(|text| driver.expect(text)).map_err(unavailable)?;
        let question = GateRequest {
            control: String::new(),
            identity: task.on_screen.clone(),
            url: String::new(),
            screenshot: None,
        };
        let run = Underway {
            request: Request {
                task_id: self.task_id.clone(),
                instruction: fill(&self.task.prompt, params),
                inputs: params.clone(),
            },
            has_a_hold: hold.is_some(),
            task: task.clone(),
            dir: dir.clone(),
            began: Instant::now(),
            lock: Mutex::new(Some(held)),
        };
        let gate = Gate::new(task.clone(), Known::of(&task, &reading.everything));
        let session = Session {
            recorder,
            driver: driver.clone(),
            gate,
            ledger,
            attempt,
            hold,
            question: (question, None),
            dir,
            delivery: None,
        };
        let line = session.spawn().map_err(unavailable)?;
        Ok(Harness { line, driver, state: Arc::default(), run: Arc::new(run), cancel: self.cancel.clone() })
    }

    /// Closes the browser, judges the store, and writes the draft if run 1 passed. `fault`: why the agent gave up.
    pub fn finish(&self, harness: &Harness, usage: &Usage, fault: Option<Fault>) -> Result<CompileResult> {
        let mut session = harness.line.end().ok_or_else(|| invalid("this run has ended already"))?;
        session.leave_the_window();
        let (run, has_saved) = (&harness.run, session.has_saved());
        let _held = lock(&run.lock).take();
        let Session { recorder, gate, mut ledger, mut attempt, .. } = session;
        let recording =
            recorder.write().and_then(|kept| oaf_store::recording::read(&kept.path).map_err(invalid));
        let changes = recording.map(|recording| recording.store.unwrap_or_default().changes);
        let check = changes.map(|changes| first_run::check_record(&run.task, gate.known(), &changes));
        let (status, detail) = match &check {
            _ if !has_saved => {
                let (status, why) = why_no_save(&gate, fault.as_ref());
                attempt.stop(&mut ledger, Stop::new(StopKind::Canceled, "run 1 ended with no save"));
                match &check {
                    Ok(check) if check.created + check.changed + check.removed == 0 => {
                        let held =
                            if self.task.window.is_unset() { "left the browser" } else { "was pressed" };
                        (status, format!("{why}. No save {held}"))
                    }
                    _ => (
                        status,
                        format!(
                            "{why}. No save passed the gate, but the store may have changed; look in the app"
                        ),
                    ),
                }
            }
            Ok(check) if check.passed => match self.write_draft(&run.dir, &gate, check) {
                Ok(()) => (
                    Status::Draft,
                    "run 1 left exactly the expected record; a person now confirms the checks".to_owned(),
                ),
                Err(why) => (
                    Status::RecordCheckFailed,
                    format!("run 1 saved its record, but no program was made: {why}"),
                ),
            },
            Ok(check) => (
                Status::ReadbackRefused,
                format!("a save was sent, but {}; look in the app", check.reasons.join(", and ")),
            ),
            Err(why) => (Status::ReadbackRefused, format!("a save was sent, but {why}; look in the app")),
        };
        if status == Status::Draft {
            attempt.finish(&mut ledger);
        }
        attempt.close(&mut ledger);
        let mut result = self.result(status, gate.conceal(&detail));
        result.record_check = check.ok().filter(|_| has_saved);
        result.run1 = json!({
            "attempt": run.dir,
            "request_id": attempt.request_id(),
            "save_sent": has_saved,
            "seconds": (run.began.elapsed().as_secs_f64() * 1000.0).round() / 1000.0,
            "agent": usage.to_json(),
            "agent_error": fault.map(|fault| gate.conceal(&fault.to_string())),
            "harness": lock(&harness.state).stats,
            "held_back": gate.held_back(),
        });
        // The verdict stands, whether or not it can be kept.
        let _ = write(&run.dir.join("result.json"), format!("{:#}\n", json!(result)));
        Ok(result)
    }

    fn write_draft(&self, attempt: &Path, gate: &Gate, check: &RecordCheck) -> Result<()> {
        oaf_store::files::create_dir(oaf_store::files::parent(&self.bundle)).map_err(invalid)?;
        let mut draft =
            Draft::compile(&CompileOptions::new(attempt.join("recording"), &self.bundle, &self.task_id))?;
        first_run::pin(&mut draft.workflow, &self.task.expect, &gate.saved_inputs(), &check.fields)
            .map_err(invalid)?;
        draft.workflow.origin = Some(AGENT_RUN.to_owned());
        draft.deployment.approvers.key_dir = self.task.key_dir.as_ref().map(|dir| dir.display().to_string());
        self.propose(&draft.workflow, &draft.deployment)?;
        draft.accept().map(drop)
    }

    fn filled(&self, params: &Params) -> Task {
        let task = &self.task;
        Task {
            inputs: params.clone(),
            expect: task.expect.iter().map(|(field, value)| (field.clone(), fill(value, params))).collect(),
            on_screen: task.on_screen.iter().map(|text| fill(text, params)).collect(),
            phrases: task.constants.iter().chain([&task.prompt]).cloned().collect(),
            origins: task.allow_origins.iter().chain([&task.url]).map(|url| address(url).origin).collect(),
            harmless_posts: task.allow_posts.clone(),
        }
    }
}

fn why_no_save(gate: &Gate, fault: Option<&Fault>) -> (Status, String) {
    let of_stop = |stop: &Stop| match stop.kind {
        StopKind::WrongRecord => (Status::RefusedWrongRecord, stop.reason.clone()),
        StopKind::Declined => (Status::RefusedByHold, stop.reason.clone()),
        StopKind::WrongValue => (Status::ScopeRefused, stop.reason.clone()),
        _ => (Status::CaptureFailed, stop.reason.clone()),
    };
    match (gate.refusal(), fault, gate.last_held()) {
        (Some(stop), ..) => of_stop(stop),
        (_, Some(fault), _) if fault.kind() == FaultKind::OutOfScope => {
            (Status::ScopeRefused, fault.to_string())
        }
        (_, Some(fault), None) => (Status::CaptureFailed, fault.to_string()),
        (_, Some(fault), Some(_)) => (
            Status::CaptureFailed,
            format!("{fault}. Held back before that: {}", gate.held_back().join("; ")),
        ),
        (.., Some(stop)) => of_stop(stop),
        _ => (Status::CaptureFailed, "the agent ended without saving".to_owned()),
    }
}
