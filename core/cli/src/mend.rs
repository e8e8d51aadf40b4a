//! `probe`, `fleet`, and what `run` does with the page of a stop.

use crate::run::{params, show_progress};
use crate::signals::Signals;
use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::first_run::ScriptedAgent;
use openadapt_flow::mend::{self, HeldPage};
use openadapt_flow::repair::{Candidate, DEFAULT_STORE, RepairStore};
use openadapt_flow::trust::{Keys, Sealer};
use openadapt_flow::{Hooks, Run, RunOptions, RunResult};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Take a program or a repair candidate up to its save, and write nothing
    Probe {
        /// A bundle's folder, or a candidate's id
        target: String,
        /// For a bundle: the one that it repairs. Without it, every press is on trial
        #[arg(long, value_name = "BUNDLE")]
        prior: Option<PathBuf>,
        #[command(flatten)]
        site: Site,
    },
    /// Carry a repair to another site, as a signed patch that holds no text
    #[command(subcommand)]
    Fleet(Fleet),
}

#[derive(clap::Subcommand)]
pub enum Fleet {
    /// Write a candidate's patch, signed with this computer's seal key
    Export {
        /// The candidate's id, as `repair list` prints it
        candidate_id: String,
        /// The patch file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Sign with the key at file:PATH instead
        #[arg(long)]
        key: Option<String>,
        /// The store of repair candidates
        #[arg(long, value_name = "DIR", default_value = DEFAULT_STORE)]
        store: PathBuf,
    },
    /// Follow a patch on this site's app, and make a candidate of it
    Import {
        /// The file that `fleet export` wrote
        patch: PathBuf,
        /// The program that has stopped working here
        #[arg(long)]
        bundle: PathBuf,
        /// The signers to trust, as `local-seal key` prints them
        #[arg(long, value_name = "FILE")]
        keys: PathBuf,
        #[command(flatten)]
        site: Site,
    },
}

/// Where a probe runs, and with what.
#[derive(clap::Args)]
pub struct Site {
    /// A parameter's value [default: the demonstration's]
    #[arg(long, value_name = "NAME=VALUE")]
    param: Vec<String>,
    /// A JSON or YAML file of parameters; --param comes before it
    #[arg(long, value_name = "FILE")]
    params_file: Option<PathBuf>,
    /// A deploy file to use in place of the bundle's, which for a repair is the prior's
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The app's address, in place of the deploy file's
    #[arg(long)]
    url: Option<String>,
    /// Begin with the session saved in this file
    #[arg(long, value_name = "FILE")]
    session: Option<PathBuf>,
    /// A program that signs in when the app asks for a password
    #[arg(long, value_name = "BUNDLE")]
    sign_in: Option<PathBuf>,
    /// Show the browser's window
    #[arg(long)]
    headed: bool,
    /// The store of repair candidates
    #[arg(long, value_name = "DIR", default_value = DEFAULT_STORE)]
    store: PathBuf,
}

impl Site {
    fn open(self, bundle: &Path) -> Result<(RunOptions, RepairStore), Box<dyn Error>> {
        let mut options = RunOptions::new(bundle);
        options.params = params(self.params_file.as_deref(), &self.param)?;
        (options.config, options.url, options.headed) = (self.config, self.url, self.headed);
        (options.session, options.sign_in) = (self.session, self.sign_in);
        Ok((options, RepairStore::new(self.store)))
    }
}

pub fn main(verb: Verb) -> Outcome {
    let signals = Signals::catch()?;
    let (canceled, mut progress) = (|| signals.raised(), show_progress);
    let hooks = Hooks::default().canceled(&canceled).progress(&mut progress);
    match verb {
        Verb::Probe { target, prior, site } => {
            let (options, store) = site.open(Path::new(&target))?;
            let probe = match options.bundle.is_dir() || prior.is_some() {
                true => mend::probe(&options, prior.as_deref(), hooks)?,
                false => mend::probe_candidate(&store, &target, &options, hooks)?,
            };
            match &probe.failure {
                Some(why) => say!("PROBE FAILED: {why}."),
                None if probe.checked_the_request => {
                    say!("PROBE PASSED: the save's request was right, and was held back.")
                }
                None => say!(
                    "PROBE PASSED: it reached the save with the right record and values, and did not press it."
                ),
            }
            probe.held_back.iter().for_each(|held| say!("  Held back: {held}"));
            Ok(if probe.failure.is_none() { DONE } else { STOPPED })
        }
        Verb::Fleet(Fleet::Export { candidate_id, out, key, store }) => {
            let key = Sealer::find(None, key.as_deref())?;
            mend::export_patch(&RepairStore::new(store), &candidate_id, &key, &out)?;
            say!("Patch written to {}, signed by {}.", out.display(), key.key_id());
            say!("The other site needs that key, which `local-seal key` prints.");
            Ok(DONE)
        }
        Verb::Fleet(Fleet::Import { patch, bundle, keys, site }) => {
            let (options, store) = site.open(&bundle)?;
            let candidate = mend::import_patch(&patch, &Keys::load(&keys)?, &options, &store, hooks)?;
            Ok(if show(&store, &candidate) { DONE } else { STOPPED })
        }
    }
}

/// Whether its campaigns passed.
fn show(store: &RepairStore, candidate: &Candidate) -> bool {
    crate::repair::show_registered(store, candidate);
    let passed = [&candidate.replay_campaign, &candidate.fault_campaign]
        .iter()
        .all(|it| it.as_ref().is_some_and(|it| it.passed));
    match passed {
        true => say!("It passed a probe and both campaigns. No run uses it until a person approves it."),
        false => say!("It passed a probe and failed a campaign; `repair show` says why."),
    }
    passed
}

#[derive(clap::Args)]
pub struct AfterAStop {
    /// If a control is lost before any write, have an agent propose a repair for a person to approve
    #[arg(long)]
    pub self_repair: bool,
    /// That agent: claude, or a file with a script of clicks [default: claude]
    #[arg(long, value_name = "AGENT", requires = "self_repair")]
    repair_agent: Option<PathBuf>,
    /// Keep the page of a stop open this long, with the fence shut, for an agent to show a repair on
    #[arg(long, value_name = "SECONDS", default_value = "0", hide_default_value = true, value_parser = hold_time)]
    hold_on_halt: Duration,
}

pub fn hold_time(seconds: &str) -> Result<Duration, &'static str> {
    let seconds = seconds.parse().ok().filter(|seconds| (0.0..=1800.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give 0 to 1800 seconds")
}

impl AfterAStop {
    fn is_asked(&self) -> bool {
        self.self_repair || !self.hold_on_halt.is_zero()
    }

    /// Executes the run, shows its result, and then does with its page what was asked. That changes no result.
    pub fn execute(
        &self,
        run: Run,
        options: &RunOptions,
        attendant: &mut crate::run::asking::Attendant,
    ) -> Result<RunResult, Box<dyn Error>> {
        let script = self.repair_agent.as_ref().filter(|agent| agent.as_os_str() != "claude");
        let script =
            script.map(|file| ScriptedAgent::new(openadapt_flow::read_document(file)?)).transpose()?;
        let (result, page) = match self.is_asked() {
            true => run.execute_and_hold(attendant.hooks())?,
            false => (run.execute(attendant.hooks())?, None),
        };
        crate::run::show_result(&result);
        if !self.self_repair || page.is_none() {
            crate::repair::after_run(options, &result);
        }
        let store = RepairStore::new(options.repair_store.clone().unwrap_or_else(|| DEFAULT_STORE.into()));
        match page {
            Some(page) if self.self_repair => {
                say!("Looking for a repair. This run stays stopped.");
                match page.self_repair(script.as_ref(), &store, attendant.hooks()) {
                    Ok(candidate) => _ = show(&store, &candidate),
                    Err(why) => say!("No repair: {why}."),
                }
            }
            Some(page) => {
                if let Err(why) = self.lend(page, &store, attendant.canceled()) {
                    warn!("warning: the page was not held: {why}");
                }
            }
            None if self.is_asked() && !result.is_success() => say!(
                "No repair: that needs a stop on a page before any write, in a browser that the run launched, \
                 and a save that the fence can see."
            ),
            None => {}
        }
        Ok(result)
    }

    #[cfg(unix)]
    fn lend(
        &self,
        page: HeldPage,
        store: &RepairStore,
        canceled: &dyn Fn() -> bool,
    ) -> Result<(), Box<dyn Error>> {
        say!("The page stays open for {:?}, and can save nothing. See repair-hold.json.", self.hold_on_halt);
        Ok(page.lend(self.hold_on_halt, store, canceled)?)
    }

    #[cfg(not(unix))]
    fn lend(&self, _: HeldPage, _: &RepairStore, _: &dyn Fn() -> bool) -> Result<(), Box<dyn Error>> {
        Err("--hold-on-halt needs a Unix socket; use `serve --repair-access` on this system".into())
    }
}
