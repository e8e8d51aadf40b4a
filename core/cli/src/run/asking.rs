//! The flags about approvals that `run`, `resume` and `attend` share, and asking at the terminal.

use super::show_progress;
use crate::signals::Signals;
use crate::terminal;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use openadapt_flow::{ApprovalMode, ApprovalOptions, Approver, Hooks, Progress, Proposal};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

const DEFAULT_WAIT: Duration = Duration::from_secs(900);

#[derive(clap::Args, Default)]
pub struct Asking {
    /// each_item asks before each save [default for `run`]
    #[arg(long, value_name = "MODE", value_parser = PossibleValuesParser::new(["each_item", "problems_only", "not_gated"]).map(|mode| match mode.as_str() {
        "not_gated" => ApprovalMode::NotGated,
        "problems_only" => ApprovalMode::ProblemsOnly,
        _ => ApprovalMode::EachItem,
    }))]
    pub approval_mode: Option<ApprovalMode>,
    /// How long to wait for that yes [default: 900]
    #[arg(long, value_name = "SECONDS")]
    approval_wait: Option<f64>,
    /// Take only a signed answer, from the roster with this root [default: $OPENADAPT_APPROVER_ROOT]
    #[arg(long, value_name = "HEX")]
    approver_root: Option<String>,
    /// The folder with that roster [default: $OPENADAPT_JIT_KEY_DIR or ~/.openadapt/jit]
    #[arg(long, value_name = "DIR")]
    key_dir: Option<PathBuf>,
    /// Who started this run, and so may not approve it
    #[arg(long, value_name = "NAME")]
    started_by: Option<String>,
    /// A signed grant that lets named agents or systems answer
    #[arg(long, value_name = "GRANT")]
    approver_policy: Option<PathBuf>,
}

impl Asking {
    pub fn options(&self) -> Result<ApprovalOptions, Box<dyn Error>> {
        let wait = self.approval_wait.map(Duration::try_from_secs_f64).transpose();
        let mut options = ApprovalOptions::default();
        options.wait = wait.map_err(|_| "--approval-wait must be zero or more seconds")?;
        (options.approver_root, options.key_dir) = (self.approver_root.clone(), self.key_dir.clone());
        options.started_by.clone_from(&self.started_by);
        options.grant.clone_from(&self.approver_policy);
        Ok(options)
    }
}

/// A yes at the terminal must not stand in for one that had to be signed, and a starter must not give itself one.
pub fn may_ask_here(options: &ApprovalOptions) -> bool {
    terminal::has_a_person()
        && options.approver_root.is_none()
        && options.key_dir.is_none()
        && options.started_by.is_none()
        && options.grant.is_none()
}

pub fn wait(options: &ApprovalOptions) -> Duration {
    options.wait.unwrap_or(DEFAULT_WAIT)
}

/// A run's hooks on the command line: they show progress, heed signals, and ask at the terminal where that counts.
pub struct Attendant {
    approver: Option<AtTheTerminal>,
    progress: Box<dyn FnMut(Progress<'_>)>,
    canceled: Box<dyn Fn() -> bool>,
}

impl Attendant {
    pub fn new(options: &ApprovalOptions, run_dir: Option<&Path>) -> std::io::Result<Self> {
        let (signals, how) = (Arc::new(Signals::catch()?), crate::approval::how_to_answer(run_dir));
        let here = AtTheTerminal { wait: wait(options), signals: Arc::clone(&signals), timed_out: false };
        Ok(Self {
            approver: may_ask_here(options).then_some(here),
            progress: Box::new(move |progress| match progress {
                Progress::AwaitingAnswer => say!("  {how}"),
                other => show_progress(other),
            }),
            canceled: Box::new(move || signals.raised()),
        })
    }

    pub fn canceled(&self) -> &dyn Fn() -> bool {
        &*self.canceled
    }

    pub fn hush(&mut self) {
        self.progress = Box::new(|_| {});
    }

    pub fn hooks(&mut self) -> Hooks<'_> {
        let hooks = Hooks::default().progress(&mut *self.progress).canceled(&*self.canceled);
        match &mut self.approver {
            Some(approver) => hooks.approver(approver),
            None => hooks,
        }
    }
}

struct AtTheTerminal {
    wait: Duration,
    signals: Arc<Signals>,
    timed_out: bool,
}

impl Approver for AtTheTerminal {
    // On standard error, so that the question shows even when the output goes to a file.
    fn approve(&mut self, proposal: &Proposal) -> bool {
        warn!("\nReady to save {} (request {}).", proposal.workflow_name, proposal.request_id);
        proposal.record.iter().for_each(|(_, text)| warn!("  Open record: {text}"));
        // Further lines are indented, so that a value cannot pose as another field.
        proposal
            .values
            .iter()
            .for_each(|(label, text)| warn!("  {label}: {}", text.replace('\n', "\n    | ")));
        proposal.notes.iter().for_each(|note| warn!("  Note: {note}"));
        proposal.problems.iter().for_each(|problem| warn!("  Problem: {problem}"));
        let asked = Instant::now();
        let yes = terminal::confirm("Save?", self.wait, &|| self.signals.raised());
        self.timed_out = asked.elapsed() >= self.wait;
        yes
    }

    fn was_answered(&self) -> bool {
        !self.timed_out
    }
}
