//! `guard`: guard the save of an agent that drives its own browser.

use crate::signals::Signals;
use crate::{DONE, Outcome};
use openadapt_flow::ApprovalMode;
use openadapt_flow::browser_guard::{BrowserGuardOptions, Ending, guard_browser};
use std::path::PathBuf;
use std::time::Duration;

const BLOCKED: u8 = 3;
const UNVERIFIED: u8 = 4;
const NO_SAVE: u8 = 5;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Guard the save of an agent that drives its own Chromium
    #[command(after_help = "Exit status: 0 verified; 2 the config, task or browser cannot be used; \
        3 a save was blocked and none was sent; 4 a save was sent and is not verified; 5 no save was seen.")]
    Guard(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// The browser's debugging endpoint on this machine, such as http://127.0.0.1:9222
    #[arg(long, value_name = "URL")]
    cdp: String,
    /// A guard.yaml
    #[arg(long)]
    config: PathBuf,
    /// The task file, from whoever assigns the work
    #[arg(long)]
    task: PathBuf,
    /// A new folder for this run
    #[arg(long)]
    out: PathBuf,
    /// The tab to wait for and to record. Every tab is guarded
    #[arg(long, value_name = "URL")]
    page_url: Option<String>,
    /// Block nothing: log what would be blocked, and read the save back
    #[arg(long)]
    observe_only: bool,
    /// In place of the config's
    #[arg(long, value_parser = ["not_gated", "each_item", "problems_only"])]
    approval: Option<String>,
    /// A signed grant that lets named agents or systems answer
    #[arg(long, value_name = "FILE")]
    approver_policy: Option<PathBuf>,
    /// End after this long, unless a save is being read back
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long to wait for the browser, and for a tab on the app
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "60")]
    attach_wait: Duration,
    /// A field's name or id whose value is never recorded
    #[arg(long, value_name = "FIELD")]
    secret: Vec<String>,
    /// Make no draft program
    #[arg(long)]
    no_teach: bool,
    /// The file or postgresql:// URL that remembers task ids [default: the ledger that runs use]
    #[arg(long)]
    ledger: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give a number of seconds, 0 or more")
}

pub fn main(Verb::Guard(args): Verb) -> Outcome {
    let mut options = BrowserGuardOptions::new(args.cdp, args.config, args.task, args.out);
    options.approval =
        args.approval.map(|mode| serde_json::from_value::<ApprovalMode>(mode.into())).transpose()?;
    (options.page_url, options.secrets, options.ledger) = (args.page_url, args.secret, args.ledger);
    (options.observe_only, options.no_teach) = (args.observe_only, args.no_teach);
    (options.timeout, options.attach_wait) = (args.timeout, args.attach_wait);
    options.grant = args.approver_policy;
    crate::no_outbound::warn_if_attached(true);
    let signals = Signals::catch()?;
    let run = guard_browser(&options, &|| signals.raised(), &|news| warn!("guard: {news}"))?;
    say!("{}", if args.json { run.to_json() } else { run.summary() });
    Ok(match run.ending() {
        Ending::Verified => DONE,
        Ending::Blocked => BLOCKED,
        Ending::NoSave => NO_SAVE,
        _ => UNVERIFIED,
    })
}
