//! Hit, miss or wait: the one place that decides whether the agent is called.

use super::super::compiler::{stamp, write};
use super::super::{Compiler, Fault, Harness, ReplayResult, Request, Status, TaskOptions, Usage};
use super::draft::{Draft, Evidence};
use super::{Computer, Refused, Signature};
use crate::error::{Result, invalid};
use oaf_engine::first_run::jit::{ids_in, subject};
use oaf_engine::first_run::placeholders;
use oaf_model::Params;
use oaf_store::files::Lock;
use serde::Serialize;
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct JitResult {
    /// A run's outcome, `needs_human_admit`, `refused`, `unsupported`, `scope_refused`, `readback_refused` or `capture_failed`.
    pub status: String,
    pub task_key: String,
    /// `hit`, `miss`, `pending` or `canary`.
    pub cache: &'static str,
    pub agent_called: bool,
    pub model_calls: Option<u64>,
    pub run_dir: Option<PathBuf>,
    pub candidate: Option<Value>,
    /// Written for each run of a program that is not verified.
    pub inbox_item: Option<PathBuf>,
    pub detail: Option<String>,
    pub halt_reason: Option<String>,
}

pub enum Lookup {
    /// The agent must not be called.
    Done(Box<JitResult>),
    /// Call the agent, and then [`Cache::finish`].
    Miss(Box<Capture>),
}

/// An agent's run that is under way. No other can begin for this task until it is dropped.
pub struct Capture {
    pub computer: Computer,
    harness: Harness,
    compiler: Compiler,
    /// See [`Cache::spent_id`].
    spent_id: Option<PathBuf>,
    _turn: Lock,
}

impl Capture {
    pub fn request(&self) -> &Request {
        self.harness.request()
    }
}

/// One task's program, or the want of one. Its state is on disk.
#[derive(Clone)]
pub struct Cache {
    compiler: Compiler,
    signature: Signature,
    key: String,
    finds_the_subject: bool,
}

impl Cache {
    /// `task.prompt` is the instruction. With `finds_the_subject`, an empty `on_screen` is looked up in the store.
    pub fn new(signature: &Signature, task: &TaskOptions, finds_the_subject: bool) -> Result<Self> {
        let (key, mut task) = (signature.key()?, task.clone());
        let named = placeholders(&task.prompt);
        if let Some(name) = named.iter().find(|name| !signature.params.contains_key(**name)) {
            return Err(invalid(format!("the instruction has {{{name}}}, which is no parameter")));
        }
        let others = signature.params.keys().filter(|name| !named.contains(name.as_str()));
        let others: String = others.map(|name| format!("\n{name}: {{{name}}}")).collect();
        task.prompt.push_str(&others);
        task.task_id = Some(signature.task_id.clone());
        let mut compiler = Compiler::checked(&task)?;
        compiler.dir = compiler.task.cache_dir.join(&key);
        compiler.bundle = compiler.dir.join("program/bundle");
        Ok(Self { compiler, signature: signature.clone(), key, finds_the_subject })
    }

    pub fn compiler(&self) -> &Compiler {
        &self.compiler
    }

    /// Takes [`Cache::compiler`] back, after [`Compiler::with_reset`] or [`Compiler::with_cancel`].
    #[must_use]
    pub fn with_compiler(self, compiler: Compiler) -> Self {
        Self { compiler, ..self }
    }

    pub fn draft(&self) -> Draft {
        Draft::from(self.compiler.clone())
    }

    /// Runs the admitted program, or opens the app for the agent if there is no program and no reason against it.
    /// `version` is what the app reports now.
    pub fn lookup(
        &self,
        values: &Value,
        version: Option<&str>,
        request_id: Option<&str>,
        recorder: Option<&str>,
    ) -> Result<Lookup> {
        let params = self.signature.validate(values)?;
        let spent_id = request_id.map(|id| self.spent_id(id));
        if spent_id.as_ref().is_some_and(|file| file.exists()) {
            let why = "the agent's first run has sent this request id's save, so nothing was done";
            return Ok(Lookup::Done(Box::new(self.result("refused", "pending", why))));
        }
        match self.answer(&params, version, request_id)? {
            Some(result) => Ok(Lookup::Done(Box::new(result))),
            None => self
                .miss(&params, version, recorder, spent_id)
                .or_else(|why| Ok(Lookup::Done(Box::new(self.result("refused", "miss", &why.to_string()))))),
        }
    }

    /// As [`Cache::lookup`], but it never runs a program.
    pub fn capture(&self, values: &Value, version: Option<&str>, recorder: Option<&str>) -> Result<Lookup> {
        self.miss(&self.signature.validate(values)?, version, recorder, None)
    }

    /// An empty file that is there once a first run has sent the save of this request. It outlasts the program.
    fn spent_id(&self, request_id: &str) -> PathBuf {
        self.compiler.dir.join("first-requests-v1").join(oaf_model::canon::sha256(request_id))
    }

    /// The result if there is a program.
    fn answer(
        &self,
        params: &Params,
        version: Option<&str>,
        request_id: Option<&str>,
    ) -> Result<Option<JitResult>> {
        let draft = self.draft();
        if !self.compiler.has_a_draft() {
            return Ok(None);
        }
        if !draft.claims_admission() {
            return Ok(Some(self.waits("pending", "a draft waits for its admission, so nothing was done")));
        }
        let run = self.fits(version).and_then(|()| self.compiler.admission());
        let run = run.and_then(|_| self.compiler.run(params, request_id, None));
        Ok(Some(self.of_run(
            "hit",
            run.unwrap_or_else(|why| ReplayResult {
                status: "refused".to_owned(),
                detail: Some(why.to_string()),
                ..ReplayResult::default()
            }),
        )))
    }

    fn miss(
        &self,
        params: &Params,
        version: Option<&str>,
        recorder: Option<&str>,
        spent_id: Option<PathBuf>,
    ) -> Result<Lookup> {
        let refused = |cache, why: &str| Ok(Lookup::Done(Box::new(self.result("refused", cache, why))));
        let draft = self.draft();
        let Some(turn) = draft.turn()? else {
            return refused(
                "pending",
                "another caller is working on this task's first program, so nothing was done",
            );
        };
        if self.compiler.has_a_draft() {
            return Ok(Lookup::Done(Box::new(
                self.waits("pending", "the task has a program already, so nothing was done"),
            )));
        }
        if draft.evidence()?.save_sent {
            return refused(
                "pending",
                "an earlier first run sent a save and left no program; look in the app, then reject that run",
            );
        }
        if let Err(why) = self.is_its_environment(version) {
            return refused("miss", &why.to_string());
        }
        // The loop is the host's, which can stop between two actions.
        let mut compiler = self.compiler.clone().with_cancel(|| false);
        if self.finds_the_subject && compiler.task.on_screen.is_empty() {
            let mut source =
                crate::files::open_source(&crate::record::store_log(&compiler.task.verify)?.source)?;
            let reading = source
                .read(&[], true, params)
                .map_err(|why| invalid(format!("the record source cannot be read: {why}")))?;
            compiler.task.on_screen.extend(subject(&compiler.task.prompt, params, &reading.everything));
        }
        // It is on disk before the save leaves, so that not even a crash lets the agent be called again.
        let mut sent = Evidence::default();
        (sent.save_sent, sent.made_for) = (true, Some(self.purpose(version)));
        let file = spent_id.clone();
        let hold = Box::new(move |_: &_| {
            draft.keep(&sent).is_ok() && file.iter().all(|file| write(file, "").is_ok())
        });
        let harness = compiler.begin(params, Some(hold), recorder)?;
        Ok(Lookup::Miss(Box::new(Capture {
            computer: Computer::new(harness.clone()),
            harness,
            compiler,
            spent_id,
            _turn: turn,
        })))
    }

    /// Closes the browser and judges the store. `ended`: why the agent gave up, if it did.
    pub fn finish(&self, capture: &Capture, ended: Option<Refused>) -> Result<JitResult> {
        let is_unsupported = matches!(ended, Some(Refused::Unsupported(_)));
        let fault = ended.map(|why| match why {
            Refused::Fault(fault) => fault,
            Refused::Unsupported(why) => Fault::new(super::super::FaultKind::Failed, why),
        });
        let first = capture.compiler.finish(&capture.harness, &Usage::default(), fault)?;
        if first.run1["save_sent"] == false {
            self.draft().keep(&Evidence::default())?;
            capture.spent_id.iter().for_each(|file| drop(std::fs::remove_file(file)));
        }
        let mut detail = first.detail.unwrap_or_default();
        for (flag, keyword) in [
            ("--allow-text", "constants"),
            ("--allow-origin", "allow_origins"),
            ("--allow-post", "allow_posts"),
        ] {
            detail = detail.replace(flag, &format!("`{keyword}`"));
        }
        let result = match first.status {
            Status::Draft => {
                self.waits("miss", "the agent's save is in the store, and its draft waits for admission")
            }
            Status::RefusedWrongRecord | Status::ScopeRefused => {
                self.result("scope_refused", "miss", &detail)
            }
            Status::ReadbackRefused | Status::RecordCheckFailed => {
                self.result("readback_refused", "miss", &detail)
            }
            _ => self.result(if is_unsupported { "unsupported" } else { "capture_failed" }, "miss", &detail),
        };
        Ok(JitResult { agent_called: true, model_calls: None, ..result })
    }

    /// Runs the draft once, which is a real save.
    pub fn canary(&self, by: super::Actor<'_>, values: &Value, version: Option<&str>) -> Result<JitResult> {
        let params = self.signature.validate(values)?;
        self.fits(version)?;
        Ok(self.of_run("canary", self.draft().canary(by, &params)?))
    }

    /// All that the key leaves out and that could mean another record. The instruction may be reworded.
    fn purpose(&self, version: Option<&str>) -> Value {
        let task = &self.compiler.task;
        let ids: std::collections::BTreeSet<_> = ids_in(&task.prompt).collect();
        let window = Some(&task.window).filter(|window| !window.is_unset());
        json!({"url": task.url, "window": window, "environment_id": version, "expect": task.expect, "on_screen": task.on_screen, "ids in the instruction": ids})
    }

    fn fits(&self, version: Option<&str>) -> Result<()> {
        self.is_its_environment(version)?;
        let (draft, now) = (self.draft(), self.purpose(version));
        let pinned = &self.signature.record_check;
        if pinned.is_some() && *pinned != Some(Draft::record_check(&self.compiler.workflow()?)) {
            return Err(invalid("the program's record check is not the one in the task's signature"));
        }
        let then = draft.evidence()?.made_for.unwrap_or_default();
        let differs = now.as_object().into_iter().flatten().find(|(name, value)| then[name] != **value);
        differs.map_or(Ok(()), |(name, _)| {
            Err(invalid(format!("the program was made for another {name}; give this task its own task_id, or reject that program")))
        })
    }

    fn is_its_environment(&self, version: Option<&str>) -> Result<()> {
        let origin = self.compiler.task.app();
        let now = version.map_or(origin.clone(), |version| format!("{origin}#{version}"));
        let other = self.signature.environment.as_ref().filter(|wanted| **wanted != now);
        other.map_or(Ok(()), |wanted| Err(invalid(format!("the task is for {wanted}, and the app is {now}"))))
    }

    fn of_run(&self, cache: &'static str, run: ReplayResult) -> JitResult {
        let mut result = self.result(&run.status, cache, "");
        (result.run_dir, result.detail, result.halt_reason) = (run.run_dir, run.detail, run.halt_reason);
        result.model_calls = run.model_calls.or(result.model_calls);
        if !run.verified {
            // The outcome stands, whether or not it can be filed.
            let file = stamp()
                .map(|stamp| self.compiler.task.cache_dir.join(format!("inbox/{}-{stamp}.json", self.key)));
            let mut item = json!(result);
            item["schema"] = "openadapt.jit-inbox/v1".into();
            result.inbox_item = file.ok().filter(|file| write(file, format!("{item:#}\n")).is_ok());
        }
        result
    }

    fn waits(&self, cache: &'static str, why: &str) -> JitResult {
        JitResult { candidate: self.draft().status().ok(), ..self.result("needs_human_admit", cache, why) }
    }

    fn result(&self, status: &str, cache: &'static str, detail: &str) -> JitResult {
        let (status, task_key, detail) = (status.to_owned(), self.key.clone(), Some(detail.to_owned()));
        JitResult { status, task_key, cache, detail, model_calls: Some(0), ..JitResult::default() }
    }
}
