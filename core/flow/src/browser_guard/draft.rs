//! Records the agent's run on a connection of its own, so that a failed recording cannot end the guarding,
//! and compiles a verified one into a draft.

use super::BrowserGuardOptions;
use super::config::Config;
use super::log::Log;
use crate::error::{Result, unavailable};
use crate::guard::Task;
use crate::{CompileOptions, Draft, RecordOptions, Recorded, Recorder};
use oaf_model::guard::Teach;
use serde_json::{Value, json};
use std::path::Path;
use std::sync::mpsc::{self, TryRecvError};
use std::thread::JoinHandle;
use std::time::Duration;

const START_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Lesson {
    /// Closes when the recorder listens, or has failed.
    ready: mpsc::Receiver<()>,
    /// Dropped to end the recording.
    going: mpsc::Sender<()>,
    recording: JoinHandle<Result<Recorded>>,
}

impl Lesson {
    pub fn start(
        teach: &Teach,
        config: &Config,
        task: &Task,
        guard: &BrowserGuardOptions,
        out: &Path,
    ) -> Self {
        let mut params = task.params();
        params.retain(|name, _| {
            task.record.contains_key(name) || teach.inputs.as_ref().is_none_or(|inputs| inputs.contains(name))
        });
        let mut options = RecordOptions::new(&config.app_url, out.join("recording"));
        options.params = params.iter().map(|(name, value)| format!("{name}={value}")).collect();
        options.secrets.clone_from(&guard.secrets);
        options.encrypt = true;
        options.verify = Some(config.verify_path.display().to_string());
        (options.browser_cdp_endpoint, options.browser_page_url) =
            (Some(guard.cdp.clone()), guard.page_url.clone());
        let ((starting, ready), (going, ended)) = (mpsc::channel(), mpsc::channel());
        let recording = std::thread::spawn(move || {
            let mut recorder = Recorder::start(&options)?;
            drop::<mpsc::Sender<()>>(starting);
            recorder.listen_until(|| ended.try_recv() != Err(TryRecvError::Empty));
            recorder.finish()
        });
        Self { ready, going, recording }
    }

    pub fn wait_until_ready(&self) {
        let _ = self.ready.recv_timeout(START_LIMIT);
    }

    pub fn finish(self) -> Result<Recorded> {
        drop(self.going);
        self.recording.join().unwrap_or_else(|_| Err(unavailable("the recorder failed")))
    }
}

/// `None` unless the run was verified.
pub(super) fn hand_off(teach: &Teach, recorded: Option<Result<Recorded>>, log: &mut Log) -> Option<Value> {
    let recorded = recorded.unwrap_or_else(|| Err(unavailable("no tab showed the app")));
    match &recorded {
        Ok(recorded) => log.summary.recording = Some(recorded.path.clone()),
        Err(why) => log.summary.notes.push(format!("the run was not recorded: {why}")),
    }
    let outcome = |status, detail: &str| json!({"status": status, "detail": detail});
    let run = &log.summary;
    let had_a_slip =
        run.blocked.iter().chain(&run.would_block).any(|item| item["code"] != "write_unattributed");
    log.is_verified().then(|| match recorded {
        Err(why) => outcome("no_recording", &why.to_string()),
        Ok(_) if !run.scope_blocked.is_empty() => outcome("refused", "the run went outside the task's scope"),
        Ok(_) if had_a_slip => {
            outcome("refused", "the run had a save refused, which a program would try again")
        }
        Ok(recorded) => {
            compile(teach, &recorded.path).unwrap_or_else(|why| outcome("refused", &why.to_string()))
        }
    })
}

fn compile(teach: &Teach, recording: &Path) -> Result<Value> {
    let name = teach.name.as_deref().unwrap_or("guarded_save");
    let mut draft = Draft::compile(&CompileOptions::new(recording, teach.dir.join(name), name))?;
    draft.workflow.origin = Some(oaf_engine::first_run::AGENT_RUN.to_owned());
    let (steps, checks, params) = (draft.steps(), draft.checks(), draft.params());
    let bundle = draft.accept()?.display().to_string();
    let canary: String = params.iter().map(|name| format!(" --canary-param {name}=VALUE")).collect();
    Ok(json!({
        "status": "draft",
        "detail": format!("{bundle} does not run until it is admitted"),
        "bundle": bundle,
        "steps": steps.len(),
        "checks": checks,
        "next_steps": [format!("openadapt-flow compile-agent admit {bundle} --admit-as NAME{canary}")],
    }))
}
