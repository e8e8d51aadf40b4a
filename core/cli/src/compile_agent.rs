//! `compile-agent`: an agent does a task once, and later runs call no model.

mod asking;
mod jit;

use crate::signals::Signals;
use crate::{DONE, Outcome, STOPPED, terminal};
use openadapt_flow::first_run::{
    Admitter, Agent, ClaudeAgent, CompileResult, Compiler, Prices, ScriptedAgent, Stages, Status, TaskOptions,
};
use openadapt_flow::{Params, read_document};
use serde_json::{Value, json};
use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;

/// The draft waits for a person.
const WAITS: u8 = 3;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Have an agent do a task once (a real write), and compile that run into a program
    CompileAgent(Box<Args>),
}

#[derive(clap::Args)]
pub struct Args {
    /// The task, with {name} for each --param; or one of run, admit and serve
    prompt: String,
    /// For run, admit and serve: the task's folder
    task_dir: Option<PathBuf>,
    /// The value of a {name} in the prompt
    #[arg(long, value_name = "NAME=VALUE")]
    param: Vec<String>,
    /// A JSON or YAML file of parameters
    #[arg(long, value_name = "FILE")]
    params_file: Option<PathBuf>,
    /// For run: one id saves at most once
    #[arg(long)]
    request_id: Option<String>,
    /// Where the task begins. The agent and the canaries write there, so use a test copy
    #[arg(long)]
    url: Option<String>,
    /// The app's store: sqlite:PATH, a URL or a verify.yaml
    #[arg(long)]
    verify: Option<String>,
    /// A field that the saved record must have, such as patient_id=7
    #[arg(long, value_name = "FIELD=VALUE")]
    expect: Vec<String>,
    /// A text by which the screen names the record
    #[arg(long, value_name = "TEXT")]
    on_screen: Vec<String>,
    /// Another site that the agent may use, such as a sign-in host
    #[arg(long, value_name = "URL")]
    allow_origin: Vec<String>,
    /// More that the agent may type, beside the inputs and the prompt's words
    #[arg(long, value_name = "TEXT")]
    allow_text: Vec<String>,
    /// The path or RPC method of a post that never writes; * stands for any text
    #[arg(long, value_name = "PATH")]
    allow_post: Vec<String>,
    /// claude, or a JSON file of scripted steps
    #[arg(long, default_value = "claude")]
    agent: String,
    /// selective or every_turn
    #[arg(long)]
    vision: Option<String>,
    /// By default claude-opus-5-5
    #[arg(long)]
    model: Option<String>,
    /// By default medium; empty for a model that takes none
    #[arg(long)]
    effort: Option<String>,
    /// The most that run 1 may cost, by default 2
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// The most calls to the model in run 1, by default 40
    #[arg(long)]
    max_turns: Option<usize>,
    /// US dollars for a million tokens
    #[arg(long, value_name = "INPUT,OUTPUT,CACHE_WRITE,CACHE_READ", value_delimiter = ',')]
    prices: Vec<f64>,
    /// The Messages API's address, by default ANTHROPIC_BASE_URL or Anthropic's
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Names the task and its folder
    #[arg(long)]
    task_id: Option<String>,
    /// Holds a folder for each task
    #[arg(long, default_value = ".openadapt-compile-agent")]
    cache: PathBuf,
    /// Holds principals.json
    #[arg(long)]
    key_dir: Option<PathBuf>,
    /// The policy that the program must meet
    #[arg(long, default_value = "clinical-write")]
    policy: String,
    /// A field to leave out of the checks, since it differs in every save
    #[arg(long, value_name = "FIELD")]
    drop_field: Vec<String>,
    /// What a canary saves. A name that comes again begins another canary
    #[arg(long, value_name = "NAME=VALUE")]
    canary_param: Vec<String>,
    /// The key of a registered admitter, or of an agent with --admission-policy
    #[arg(long, value_name = "PEM", conflicts_with = "admit_as")]
    admit_key: Option<PathBuf>,
    /// A policy from `jit sign-policy`, under which an agent admits
    #[arg(long, value_name = "FILE", requires = "admit_key")]
    admission_policy: Option<PathBuf>,
    /// The person who reviews and admits at this terminal
    #[arg(long, value_name = "NAME")]
    admit_as: Option<String>,
    /// Ask before run 1's save, as is done at a terminal unless --no-hold is given
    #[arg(long, conflicts_with = "no_hold")]
    hold: bool,
    /// Do not ask before run 1's save
    #[arg(long)]
    no_hold: bool,
    /// Show the browser's window
    #[arg(long)]
    show_browser: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[arg(long, hide = true, default_value = "web")]
    backend: String,
    #[arg(long, hide = true)]
    config: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
pub enum Jit {
    #[command(flatten)]
    Draft(jit::Verb),
    /// Sign a policy under which registered agents may admit programs
    SignPolicy {
        /// The policy's JSON file
        policy: PathBuf,
        /// The key of a registered policy_signer
        #[arg(long)]
        key: PathBuf,
        /// Where to write the signed policy
        #[arg(long)]
        out: PathBuf,
        #[arg(long, hide = true)]
        key_dir: Option<PathBuf>,
    },
}

pub fn jit(verb: Jit) -> Outcome {
    let (policy, key, out) = match verb {
        Jit::Draft(verb) => return jit::main(verb),
        Jit::SignPolicy { policy, key, out, .. } => (policy, key, out),
    };
    let signed = openadapt_flow::first_run::sign_policy(
        read_document(policy)?,
        &crate::approval::person_key(Some(&key))?,
    )?;
    warn!("{:#}", signed["policy"]);
    if !crate::approval::confirm_in_person("The agents named here could then admit programs without you.")? {
        return Err("it was not signed".into());
    }
    openadapt_flow::host::program::write_private(&out, &format!("{signed:#}\n"))?;
    say!("wrote {}", out.display());
    Ok(DONE)
}

pub fn main(Verb::CompileAgent(args): Verb) -> Outcome {
    let params = crate::run::params(args.params_file.as_deref(), &args.param)?;
    let compiler = match (args.prompt.as_str(), &args.task_dir) {
        ("run" | "admit" | "serve", Some(dir)) => Compiler::load(dir)?,
        ("run" | "admit" | "serve", None) => {
            return Err(format!("{} needs the task's folder", args.prompt).into());
        }
        (_, Some(_)) => return Err("put the whole prompt in quotes".into()),
        (_, None) => Compiler::new(&args.task()?)?,
    };
    let signals = Arc::new(Signals::catch()?);
    let raised = move || signals.raised();
    match args.prompt.as_str() {
        "serve" => Ok(oaf_agent::serve_task(compiler, &raised).map(|()| DONE)?),
        "run" => {
            let result = compiler.with_cancel(raised).run(&params, args.request_id.as_deref(), None)?;
            args.print(&json!(result));
            Ok(if result.verified { DONE } else { STOPPED })
        }
        _ => {
            let result = args.compile(&compiler.with_cancel(raised), &params)?;
            args.print(&json!(result));
            Ok(match result.status {
                Status::Admitted => DONE,
                Status::Draft | Status::NeedsPerson => WAITS,
                _ => STOPPED,
            })
        }
    }
}

impl Args {
    fn task(&self) -> Result<TaskOptions, Box<dyn Error>> {
        let deployed = self.config.as_ref().map(read_document).transpose()?.unwrap_or_default();
        let backend = deployed["backend"]["kind"].as_str().unwrap_or(&self.backend);
        if backend != "web" {
            return Err(format!("only web apps are supported, and not {backend}").into());
        }
        let (url, verify) = self
            .url
            .as_ref()
            .zip(self.verify.as_ref())
            .ok_or("give the app with --url, and its store with --verify")?;
        let mut task = TaskOptions::new(&self.prompt, url, verify);
        let [expect] = rows("--expect", &self.expect)?
            .try_into()
            .map_err(|_| "give each field of the record once, as --expect FIELD=VALUE")?;
        (task.expect, task.on_screen) = (expect, self.on_screen.clone());
        (task.allow_origins, task.constants) = (self.allow_origin.clone(), self.allow_text.clone());
        (task.allow_posts, task.headless) = (self.allow_post.clone(), !self.show_browser);
        (task.task_id, task.policy) = (self.task_id.clone(), self.policy.clone());
        (task.cache_dir, task.key_dir) = (self.cache.clone(), self.key_dir.clone());
        Ok(task)
    }

    fn agent(&self) -> Result<Box<dyn Agent>, Box<dyn Error>> {
        if self.agent != "claude" {
            return Ok(Box::new(ScriptedAgent::new(read_document(&self.agent)?)?));
        }
        let mut agent = ClaudeAgent::default();
        agent.model = self.model.clone().unwrap_or(agent.model);
        agent.vision = self.vision.clone().unwrap_or(agent.vision);
        agent.effort = self.effort.clone().or(agent.effort);
        agent.max_cost_usd = self.max_cost.unwrap_or(agent.max_cost_usd);
        agent.max_turns = self.max_turns.unwrap_or(agent.max_turns);
        agent.base_url.clone_from(&self.base_url);
        agent.prices = match self.prices[..] {
            [] => None,
            [input, output, cache_write, cache_read] => {
                Some(Prices::new(input, output, cache_write, cache_read))
            }
            _ => return Err("--prices takes four amounts: INPUT,OUTPUT,CACHE_WRITE,CACHE_READ".into()),
        };
        Ok(Box::new(agent))
    }

    fn compile(&self, compiler: &Compiler, params: &Params) -> Result<CompileResult, Box<dyn Error>> {
        let has_a_person = terminal::has_a_person();
        if self.hold && !has_a_person {
            return Err("--hold asks a person at a terminal, and there is none".into());
        }
        let mut agent =
            (self.task_dir.is_none() && !compiler.has_a_draft()).then(|| self.agent()).transpose()?;
        let key =
            self.admit_key.as_deref().map(|path| crate::approval::person_key(Some(path))).transpose()?;
        let policy = self.admission_policy.as_ref().map(read_document).transpose()?;
        let (mut confirm, mut review) = (asking::confirm_checks, asking::review);
        let mut stages = Stages::default();
        if has_a_person {
            stages.confirm_checks = Some(&mut confirm);
            stages.hold = (!self.no_hold).then(|| Box::new(asking::hold) as _);
        }
        stages.admitter = match (&key, &self.admit_as) {
            (Some(key), _) => Admitter::Key(key, policy.as_ref()),
            (_, Some(name)) if has_a_person => Admitter::Person(name, &mut review),
            (_, Some(_)) => {
                warn!("warning: --admit-as needs a person at a terminal, so the draft will wait");
                Admitter::Nobody
            }
            _ => Admitter::Nobody,
        };
        (stages.drop_fields, stages.canaries) =
            (self.drop_field.clone(), rows("--canary-param", &self.canary_param)?);
        if compiler.params().is_empty() && stages.canaries.is_empty() {
            stages.canaries.push(Params::new());
        }
        Ok(compiler.compile(agent.as_mut().map(|agent| agent.as_mut() as _), params, stages)?)
    }

    fn print(&self, result: &Value) {
        if self.json {
            return say!("{result:#}");
        }
        let lines = [
            ("status", "/status"),
            ("stopped", "/halt_reason"),
            ("detail", "/detail"),
            ("dir", "/dir"),
            ("run_dir", "/run_dir"),
            ("request_id", "/request_id"),
            ("model_calls", "/model_calls"),
            ("run 1's model calls", "/run1/agent/model_calls"),
            ("run 1's cost in USD", "/run1/agent/cost_usd"),
            ("skill", "/emitted/skill"),
            ("mcp_server", "/emitted/mcp_server"),
            ("command", "/emitted/cli"),
        ];
        for (name, pointer) in lines {
            match result.pointer(pointer) {
                Some(Value::String(text)) => say!("{name}: {text}"),
                Some(Value::Number(number)) => say!("{name}: {number}"),
                _ => {}
            }
        }
    }
}

/// A name that comes again begins another row.
fn rows(flag: &str, pairs: &[String]) -> Result<Vec<Params>, String> {
    let mut rows: Vec<Params> = Vec::new();
    for pair in pairs {
        let (name, value) =
            pair.split_once('=').ok_or_else(|| format!("{flag} takes NAME=VALUE, but got {pair:?}"))?;
        match rows.last_mut().filter(|row| !row.contains_key(name)) {
            Some(row) => drop(row.insert(name.to_owned(), value.to_owned())),
            None => rows.push(Params::from([(name.to_owned(), value.to_owned())])),
        }
    }
    Ok(rows)
}
