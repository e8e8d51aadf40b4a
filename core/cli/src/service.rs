//! `service`: unattended runs from an inbox folder.

use crate::run::asking::Asking;
use crate::signals::Signals;
use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::service::{self, Findings, Service};
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the jobs that arrive in ROOT/jobs/inbox, until SIGTERM or Ctrl-C
    Run(Box<RunArgs>),
    /// Print how the service is doing; exit 1 if it is down, stale or stuck
    Health {
        /// The service's folder
        #[arg(long, value_name = "DIR")]
        root: PathBuf,
        /// How old the heartbeat may be
        #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
        max_age: Duration,
        /// How long a job may be in hand
        #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = seconds)]
        stuck_after: Duration,
    },
    /// Watch the service's sockets; exit 1 on a peer that is not allowed (Linux)
    EgressAudit {
        /// The service's folder
        #[arg(long, value_name = "DIR")]
        root: PathBuf,
        /// The process to watch, with its children [default: the heartbeat's]
        #[arg(long)]
        pid: Option<u32>,
        /// How often to look
        #[arg(long, default_value = "10")]
        samples: u32,
        /// The time between looks
        #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
        interval: Duration,
    },
    #[command(hide = true, name = "restart", aliases = ["boot-check", "notices", "pf"])]
    OfTheServiceManager {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        _ignored: Vec<String>,
    },
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// The service's folder, with its bundles under bundles/
    #[arg(long, value_name = "DIR")]
    root: PathBuf,
    /// The time between looks at the inbox
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    poll_seconds: Duration,
    /// End after this many looks
    #[arg(long, value_name = "N")]
    max_cycles: Option<std::num::NonZeroU64>,
    /// Do not turn no-outbound mode on
    #[arg(long)]
    allow_outbound: bool,
    /// Run `bash SCRIPT once` in each cycle, in place of the built-in inbox
    #[arg(long, value_name = "SCRIPT")]
    queue_script: Option<PathBuf>,
    /// What remembers request ids [default: as for `run`]
    #[arg(long, value_name = "FILE")]
    ledger: Option<PathBuf>,
    #[command(flatten)]
    asking: Asking,
}

pub fn main(command: Command) -> Outcome {
    match command {
        Command::Run(args) => run(*args),
        Command::Health { root, max_age, stuck_after } => Ok(show(&service::health(root, max_age, stuck_after)?)),
        Command::EgressAudit { root, pid, samples, interval } => {
            Ok(show(&service::audit_egress(root, pid, samples, interval)?))
        }
        Command::OfTheServiceManager { .. } => {
            Err("restarts, boot checks, notices and firewall rules are left to the service manager, such as systemd".into())
        }
    }
}

fn run(args: RunArgs) -> Outcome {
    let mut service = Service::new(args.root);
    (service.poll, service.max_cycles) = (args.poll_seconds, args.max_cycles.map(Into::into));
    (service.allow_outbound, service.queue_script) = (args.allow_outbound, args.queue_script);
    (service.runs.ledger, service.runs.approval_mode) = (args.ledger, args.asking.approval_mode);
    service.runs.approvals = args.asking.options()?;
    let signals = Signals::catch()?;
    service.run(&|| signals.raised(), &mut |line| say!("{line}"))?;
    Ok(DONE)
}

fn show(findings: &Findings) -> u8 {
    say!("{}", findings.json());
    if findings.is_fine() { DONE } else { STOPPED }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give zero or more seconds")
}
