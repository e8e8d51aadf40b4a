//! The MCP server behind `openadapt-flow serve`, and the skills that describe a workflow to an agent.
//!
//! Read `contract` first: it is all that an agent is told of a run. `service` starts runs, `book`
//! remembers requests, `results` follows what people decide about them, `tools` names the calls, and `mcp` carries them.
//! Whether a save happens, and what came of it, is the engine's decision.

mod approvals;
mod attended_tools;
mod authoring;
mod book;
mod browsers;
mod card;
mod catalog;
mod contract;
mod emit;
mod engine;
mod form;
mod guard_tools;
mod mcp;
mod older_tools;
mod one_task;
mod repair_tools;
mod results;
mod sandbox;
mod schema;
mod service;
mod tools;
mod triage;

pub use emit::{Skill, emit_mcp, emit_skill};
pub use one_task::serve_task;
pub use repair_tools::Repairing;
pub use triage::{Stage, TriageLesson, Tutorial, start_triage_for, triage_run};

use guard_tools::GuardTools;
use oaf_store::files;
use openadapt_flow::trust::UNIDENTIFIED_AGENT;
use openadapt_flow::{ApprovalMode, ApprovalOptions, Policy, RunOptions};
use sandbox::Sandbox;
use serde_json::Value;
use service::{Service, Source};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tools::Tools;

/// Takes one line for the operator. It may name a path, but never a record's value.
pub type Log = fn(&str);

/// What a server offers.
pub enum Mode {
    Sandbox { simulated: bool },
    Production(Box<Production>),
    Guard(Guarding),
    Authoring(Box<openadapt_flow::authoring::Options>),
}

pub struct Production {
    /// One bundle, or a folder of them.
    pub bundles: PathBuf,
    /// Without it the server only reads.
    pub allow_run: bool,
    /// Offers the tools that carry a person's decision about a paused run.
    pub attended: bool,
    /// The agent, named by `run.approvals.started_by`, may answer approval requests under a grant.
    pub delegated: bool,
    pub repairing: Option<Repairing>,
    /// What holds for every run: the address, deploy file, policy, profile, approval mode and ledger.
    pub run: RunOptions,
    /// An input that is left out takes the demonstration's value.
    pub recorded_defaults: bool,
    /// A caller of the older run tools may name the app's address.
    pub url_override: bool,
}

pub struct Guarding {
    pub verify: PathBuf,
    pub tasks: PathBuf,
    pub state: PathBuf,
    pub approval: ApprovalMode,
    pub approvals: ApprovalOptions,
}

pub struct ServeOptions {
    pub runs_dir: Option<PathBuf>,
    /// A run that has not reached its save by then is cancelled.
    pub timeout: Duration,
    /// How many runs go on at once.
    pub parallel: usize,
    pub headed: bool,
    /// Let values, paths and screen text go to the client.
    pub export_protected: bool,
    pub log: Log,
}

impl ServeOptions {
    /// Adds what may name values and paths, if the operator lets it out.
    fn protect(&self, mut answer: Value, protected: Value) -> Value {
        if self.export_protected {
            answer["protected"] = protected;
        }
        answer
    }
}

/// Serves one client on standard input and output, until it leaves or `stop` says so. Every save
/// that has left by then is read back first.
pub fn serve(mode: Mode, options: ServeOptions, stop: &dyn Fn() -> bool) -> Result<(), String> {
    let closing = Closing::default();
    let (source, entries, runs_dir) = match mode {
        Mode::Guard(guarding) => {
            return mcp::serve(Arc::new(GuardTools::new(guarding, options)?), &closing, stop);
        }
        Mode::Authoring(mut app) => {
            app.record.out = runs_dir(&options, RUNS_VARIABLE, "runs")?.join("authoring");
            return mcp::serve(Arc::new(authoring::AuthoringTools::new(*app, options)?), &closing, stop);
        }
        Mode::Sandbox { simulated } => {
            let runs_dir = runs_dir(&options, "OPENADAPT_AGENT_SANDBOX_DIR", "agent-sandbox")?;
            (Source::Sandbox(Sandbox::new(simulated)), vec![Sandbox::entry()], runs_dir)
        }
        Mode::Production(mut production) => {
            production.run.approvals.started_by.get_or_insert_with(|| UNIDENTIFIED_AGENT.to_owned());
            let runs_dir = runs_dir(&options, RUNS_VARIABLE, "runs")?;
            let entries = catalog::discover(&production, options.log)?;
            check(&production, &entries, &options, &runs_dir)?;
            (Source::Bundles(production), entries, runs_dir)
        }
    };
    let service = Arc::new(Service::new(options, source, entries, runs_dir, closing.clone())?);
    mcp::serve(Arc::new(service) as Arc<dyn Tools>, &closing, stop)
}

const RUNS_VARIABLE: &str = "OPENADAPT_AGENT_RUNS_DIR";

fn runs_dir(options: &ServeOptions, variable: &str, in_home: &str) -> Result<PathBuf, String> {
    let named = options.runs_dir.clone().or_else(|| files::path_from_env(variable));
    // A client's config file is not read by a shell, so a tilde arrives as it was written.
    let expand = |path: PathBuf| match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    };
    let path = named.map(expand).or_else(|| Some(files::home()?.join(in_home)));
    std::path::absolute(path.ok_or("there is no home folder; give --runs-dir")?)
        .map_err(|why| format!("--runs-dir: {why}"))
}

/// Tells the operator now what an agent would otherwise be the first to find.
fn check(
    production: &Production,
    entries: &[catalog::Entry],
    options: &ServeOptions,
    runs_dir: &Path,
) -> Result<(), String> {
    production.run.policy.as_deref().map(Policy::load).transpose().map_err(|why| why.to_string())?;
    if entries.is_empty() {
        (options.log)(&format!("warning: there is no bundle in {}", production.bundles.display()));
    }
    if !production.allow_run {
        return Ok(());
    }
    let is_default = options.runs_dir.is_none() && files::path_from_env(RUNS_VARIABLE).is_none();
    let older = Path::new("runs").join(book::FOLDER).canonicalize();
    if is_default && older.is_ok_and(|older| runs_dir.join(book::FOLDER).canonicalize().ok() != Some(older)) {
        return Err("./runs holds the requests of an earlier server, and another folder would forget them; \
            choose the folder with --runs-dir"
            .to_owned());
    }
    production.repairing.iter().try_for_each(|repairing| repairing.check(options.log))?;
    approvals::warn_if_nobody_could_answer(production, entries, options.log);
    Ok(())
}

/// Set once the server is to end. No save begins after that.
#[derive(Clone, Default)]
struct Closing(Arc<AtomicBool>);

impl Closing {
    fn set(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    fn is_set(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
