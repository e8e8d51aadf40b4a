//! One task's settings and folder.

use super::{CompileResult, Status, admission};
use crate::error::{Result, invalid};
use crate::{WindowOptions, clock};
use oaf_engine::first_run::placeholders;
use oaf_engine::request::address;
use oaf_model::config::Deployment;
use oaf_model::workflow::Workflow;
use oaf_model::{Params, canon, parse};
use oaf_store::bundle;
use oaf_store::files::{self, Lock, cannot};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const SPEC_FILE: &str = "compile_agent.json";
const SPEC_SCHEMA: &str = "openadapt.compile-agent/v1";
const BUNDLE: &str = "program/bundle";
pub(super) const PROPOSED: &str = "compiled/verify.proposed.yaml";
pub(super) const CONFIRMED: &str = "compiled/verify.yaml";

pub(super) type Cancel = Arc<dyn Fn() -> bool + Send + Sync>;
type Reset = Arc<dyn Fn() -> std::result::Result<(), String> + Send + Sync>;

/// What the operator says about a task. `prompt`, `expect` and `on_screen` may name a parameter as `{name}`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TaskOptions {
    #[serde(skip_serializing)]
    pub prompt: String,
    pub url: String,
    /// A desktop app, in place of `url`.
    #[serde(skip_serializing_if = "WindowOptions::is_unset")]
    pub window: WindowOptions,
    /// The app's store: `sqlite:PATH`, a URL, or the path of a verify.yaml.
    pub verify: String,
    /// Fields that run 1's record must have.
    pub expect: Params,
    /// Texts by which the screen names the record.
    pub on_screen: Vec<String>,
    #[serde(skip_serializing)]
    pub task_id: Option<String>,
    /// The policy that the program must meet to be admitted.
    pub policy: String,
    /// Holds a folder for each task.
    pub cache_dir: PathBuf,
    pub key_dir: Option<PathBuf>,
    pub headless: bool,
    pub allow_origins: Vec<String>,
    /// More that the agent may type. It may be a password, so it is not kept.
    #[serde(skip_serializing)]
    pub constants: Vec<String>,
    /// Paths or RPC methods of posts that never write. `*` stands for any text.
    pub allow_posts: Vec<String>,
}

impl TaskOptions {
    pub fn new(prompt: impl Into<String>, url: impl Into<String>, verify: impl Into<String>) -> Self {
        Self {
            prompt: prompt.into(),
            url: url.into(),
            verify: verify.into(),
            policy: "clinical-write".to_owned(),
            cache_dir: ".openadapt-compile-agent".into(),
            headless: true,
            ..Self::default()
        }
    }

    /// Its origin, or what stands for one.
    pub(super) fn app(&self) -> String {
        self.window.spec().map_or_else(|_| address(&self.url).origin, |window| window.origin())
    }
}

/// Takes one task from a prompt to an admitted program, stage by stage. Its state is on disk.
#[derive(Clone)]
pub struct Compiler {
    pub(super) task: TaskOptions,
    pub(super) task_id: String,
    pub(super) params: Vec<String>,
    pub(super) dir: PathBuf,
    pub(super) bundle: PathBuf,
    pub(super) reset: Option<Reset>,
    pub(super) cancel: Cancel,
}

impl Compiler {
    /// Writes nothing.
    pub fn new(task: &TaskOptions) -> Result<Self> {
        if task.expect.is_empty() || task.on_screen.iter().all(|text| text.trim().is_empty()) {
            return Err(invalid(
                "a task needs a field of the record that it writes (--expect FIELD=VALUE), and a text by which the screen names that record (--on-screen TEXT)",
            ));
        }
        let compiler = Self::checked(task)?;
        let dir = compiler.task.cache_dir.join(compiler.key());
        let compiler = Self { bundle: dir.join(BUNDLE), dir, ..compiler };
        // The key covers neither the record nor the app, and another task's program must not answer for this one.
        let meaning =
            |task: &TaskOptions| json!([task.prompt, task.url, task.window, task.expect, task.on_screen]);
        if compiler.has_a_draft() && meaning(&Self::load(&compiler.dir)?.task) != meaning(&compiler.task) {
            return Err(invalid(format!(
                "{} holds a program for another prompt, app or record; give this task its own --task-id",
                compiler.dir.display()
            )));
        }
        Ok(compiler)
    }

    /// It has no folder yet.
    pub(super) fn checked(task: &TaskOptions) -> Result<Self> {
        let mut task = task.clone();
        task.on_screen.retain(|text| !text.trim().is_empty());
        check(&task)?;
        task.key_dir = task.key_dir.as_deref().map(absolute).transpose()?;
        task.cache_dir = absolute(&task.cache_dir)?;
        if Path::new(&task.verify).is_file() {
            task.verify = absolute(task.verify.as_ref())?.display().to_string();
        }
        let compiler = Self::of(task, PathBuf::new());
        check_task_id(&compiler.task_id)?;
        Ok(compiler)
    }

    /// From a task's folder, or from the folder of a draft bundle that was made in another way.
    pub fn load(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = absolute(dir.as_ref())?.components().collect::<PathBuf>();
        if !dir.join(SPEC_FILE).exists() {
            let not_one =
                |_| invalid(format!("{} is no task's folder: it has no {SPEC_FILE}", dir.display()));
            let workflow = bundle::read(&dir).map_err(not_one)?.workflow;
            let task = TaskOptions {
                task_id: Some(workflow.name.clone()),
                ..TaskOptions::new(workflow.name, "", "")
            };
            let beside = PathBuf::from(format!("{}.task", dir.display()));
            return Ok(Self {
                params: workflow.params.into_keys().collect(),
                bundle: dir,
                ..Self::of(task, beside)
            });
        }
        let spec = crate::read_document(dir.join(SPEC_FILE))?;
        if spec["schema"] != SPEC_SCHEMA {
            return Err(invalid(format!(
                "{}: this release reads only {SPEC_SCHEMA}",
                dir.join(SPEC_FILE).display()
            )));
        }
        let text = |name: &str| spec["task"][name].as_str().map(str::to_owned);
        let task: TaskOptions = parse::typed(spec.clone()).map_err(cannot("read", &dir)).map_err(invalid)?;
        let task =
            TaskOptions { prompt: text("instruction").unwrap_or_default(), task_id: text("task_id"), ..task };
        Ok(Self::of(task, dir))
    }

    pub(super) fn of(task: TaskOptions, dir: PathBuf) -> Self {
        let params: Vec<_> = placeholders(&task.prompt).into_iter().map(str::to_owned).collect();
        let blanks = params.iter().map(|name| (name.clone(), String::new())).collect();
        let plain = oaf_engine::first_run::fill(&task.prompt, &blanks).to_lowercase();
        let words = plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let slug = Some(words.take(6).collect::<Vec<_>>().join("-")).filter(|slug| !slug.is_empty());
        let task_id = task
            .task_id
            .clone()
            .unwrap_or_else(|| format!("compile-agent.{:.100}", slug.as_deref().unwrap_or("task")));
        Self { task, task_id, params, bundle: dir.join(BUNDLE), dir, reset: None, cancel: Arc::new(|| false) }
    }

    /// `reset` puts a test copy of the app back as it was. It is called before run 1, each canary and each run.
    #[must_use]
    pub fn with_reset(
        self,
        reset: impl Fn() -> std::result::Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self { reset: Some(Arc::new(reset)), ..self }
    }

    /// Asked between inputs. A save that has left is still read back.
    #[must_use]
    pub fn with_cancel(self, canceled: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { cancel: Arc::new(canceled), ..self }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn bundle(&self) -> &Path {
        &self.bundle
    }

    pub fn prompt(&self) -> &str {
        &self.task.prompt
    }

    pub fn task_id(&self) -> &str {
        &self.task_id
    }

    pub fn params(&self) -> &[String] {
        &self.params
    }

    /// The task's id, and a digest of that and its parameters' names.
    pub fn key(&self) -> String {
        let schema: Params = self.params.iter().map(|name| (name.clone(), "string".to_owned())).collect();
        let digest = canon::sha256(canon::ascii(&json!({"task_id": self.task_id, "params": schema})));
        format!("{}-{digest:.12}", self.task_id)
    }

    /// Whether run 1 has left a program, admitted or not.
    pub fn has_a_draft(&self) -> bool {
        self.bundle.exists()
    }

    pub fn is_admitted(&self) -> bool {
        self.admission().is_ok()
    }

    pub(super) fn reset_app(&self) -> Result<()> {
        self.reset
            .as_ref()
            .map_or(Ok(()), |reset| reset().map_err(|why| invalid(format!("reset failed: {why}"))))
    }

    pub(super) fn check_params(&self, given: &Params) -> Result<()> {
        let takes = || {
            format!(
                "this task takes {}",
                if self.params.is_empty() { "none".to_owned() } else { self.params.join(", ") }
            )
        };
        if let Some(name) = given.keys().find(|name| !self.params.contains(name)) {
            return Err(invalid(format!(
                "unknown parameter {name:?}, for which the prompt has no {{{name}}}: {}",
                takes()
            )));
        }
        let missing = self.params.iter().find(|name| !given.contains_key(*name));
        missing.map_or(Ok(()), |name| Err(invalid(format!("missing parameter {name}: {}", takes()))))
    }

    pub(super) fn admission(&self) -> Result<Value> {
        admission::read(&self.bundle, &self.workflow()?, self.task.key_dir.as_deref())
    }

    pub(super) fn workflow(&self) -> Result<Workflow> {
        if !self.has_a_draft() {
            return Err(invalid(format!(
                "{} has no program yet; let an agent do the task first",
                self.dir.display()
            )));
        }
        Ok(bundle::read(&self.bundle).map_err(invalid)?.workflow)
    }

    pub(super) fn deployment(&self) -> Result<Deployment> {
        Ok(crate::files::read(&self.bundle.join(bundle::DEPLOY), parse::deployment)?.0)
    }

    /// What is kept about the task, or null.
    pub(super) fn spec(&self) -> Value {
        crate::read_document(self.dir.join(SPEC_FILE)).unwrap_or_default()
    }

    /// `nonce` keys run 1's request ids.
    pub(super) fn write_spec(&self, nonce: &str, recorded_by: Option<&str>) -> Result<()> {
        let mut spec = json!(self.task);
        spec["schema"] = SPEC_SCHEMA.into();
        spec["task"] = json!({"task_id": self.task_id, "instruction": self.task.prompt, "params": self.params, "key": self.key()});
        (spec["nonce"], spec["recorded_by"]) = (nonce.into(), recorded_by.into());
        write(&self.dir.join(SPEC_FILE), format!("{spec:#}\n"))
    }

    /// Keeps other processes from changing the task meanwhile.
    pub(super) fn lock(&self) -> Result<Lock> {
        let taken = files::create_dir(&self.dir).and_then(|()| Lock::try_take(&self.dir.join(".lock")));
        let taken = taken.map_err(cannot("write", &self.dir)).map_err(invalid)?;
        taken.ok_or_else(|| {
            invalid(format!("another process is working on {}; wait for it", self.dir.display()))
        })
    }

    pub(super) fn result(&self, status: Status, detail: impl Into<Option<String>>) -> CompileResult {
        let if_there = |name| Some(self.dir.join(name)).filter(|path| path.exists() && self.has_a_draft());
        CompileResult {
            status,
            dir: self.dir.clone(),
            task_key: self.key(),
            detail: detail.into(),
            run1: json!({}),
            record_check: None,
            proposed_checks: if_there(PROPOSED),
            confirmed_checks: if_there(CONFIRMED).filter(|_| self.confirmed_by().is_some()),
            admission: None,
            emitted: json!({}),
        }
    }
}

pub(super) fn check_task_id(id: &str) -> Result<()> {
    if !id.starts_with(|c: char| c.is_ascii_alphanumeric())
        || id.len() > 128
        || id.contains(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
    {
        return Err(invalid(
            "a task id is up to 128 letters, digits and ._- and starts with a letter or digit",
        ));
    }
    Ok(())
}

fn check(task: &TaskOptions) -> Result<()> {
    let is_no_site = |url: &&String| !address(url).origin.starts_with("http");
    if !task.window.is_unset() {
        task.window.spec()?;
        if !task.url.is_empty() {
            return Err(invalid("a task has a url or a window, and not both"));
        }
    } else if let Some(url) = task.allow_origins.iter().chain([&task.url]).find(is_no_site) {
        return Err(invalid(format!(
            "{url:?} is no web app; give an address that begins with http:// or https://"
        )));
    }
    if task.prompt.trim().is_empty() {
        return Err(invalid("a task needs a prompt"));
    }
    let params = placeholders(&task.prompt);
    let mut named = task.on_screen.iter().chain(task.expect.values()).flat_map(|text| placeholders(text));
    if let Some(name) = named.find(|name| !params.contains(name)) {
        return Err(invalid(format!("{{{name}}} is no parameter of the prompt")));
    }
    if let Some(name) = params.iter().find(|name| ["reset", "task_dir", "request_id"].contains(name)) {
        return Err(invalid(format!("the parameter name {name} is reserved; choose another")));
    }
    params.iter().try_for_each(|name| crate::compile::check_param_name(name))?;
    crate::Policy::load(&task.policy).map(drop)
}

pub(super) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(cannot("use", path)).map_err(invalid)
}

pub(super) fn write(path: &Path, text: impl AsRef<str>) -> Result<()> {
    crate::host::program::write_private(path, text.as_ref())
}

/// A name for a new folder, which sorts by time.
pub(super) fn stamp() -> Result<String> {
    Ok(format!("{}-{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S"), clock::random_hex::<3>()?))
}
