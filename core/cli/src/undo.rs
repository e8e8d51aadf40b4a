//! `undo`: taking a save back. Its exit statuses are the reference's.

use crate::approval::person_key;
use crate::run::show_progress;
use crate::run_flags::ReferenceFlags;
use crate::signals::Signals;
use crate::terminal::{self, shell_word};
use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::ApprovalOptions;
use openadapt_flow::undo::{self, Declaration, Offer, Setting, Steps, Undos};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// `undo run` did not begin.
const NOT_RUN: u8 = 3;
const ANSWER_LIMIT: Duration = Duration::from_secs(900);

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Take a save back, after a person's yes
    #[command(subcommand)]
    Undo(Box<Command>),
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add to a bundle the steps that take one of its saves back
    Declare(Declare),
    /// Propose to undo an edit by putting the earlier values back
    Propose(Propose),
    /// Make a proposed undo available
    Accept {
        /// The folder that `compile` wrote
        bundle: PathBuf,
        /// The undo's id
        #[arg(long, value_name = "UNDO_ID")]
        undo: String,
    },
    /// Show which of a run's saves can be undone
    List {
        #[command(flatten)]
        run: OfRun,
        /// Print the offers as JSON
        #[arg(long)]
        json: bool,
    },
    /// Say yes to one undo, at a terminal or with a key
    Approve(Approve),
    /// Run an approved undo, once, and read it back
    Run(Box<Execute>),
}

#[derive(clap::Args)]
pub struct Declare {
    /// The folder that `compile` wrote
    bundle: PathBuf,
    /// A name for the undo
    #[arg(long, value_name = "UNDO_ID")]
    id: String,
    /// The id of the step that saves
    #[arg(long, value_name = "STEP")]
    undoes: String,
    /// What a person reads before approving
    #[arg(long)]
    intent: String,
    /// A bundle compiled from a recording of the undo
    #[arg(long, value_name = "DIR", required_unless_present = "from_file", conflicts_with = "from_file")]
    from_bundle: Option<PathBuf>,
    /// A JSON list of steps, as in a workflow.json
    #[arg(long, value_name = "FILE")]
    from_file: Option<PathBuf>,
    /// A JSON list of further record checks for the undo's save
    #[arg(long, value_name = "FILE")]
    effects_file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Propose {
    /// The folder that `compile` wrote
    bundle: PathBuf,
    /// Only show the proposals
    #[arg(long)]
    no_write: bool,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    /// The reference's flags for trying candidates on a test copy.
    #[arg(long, hide = true, aliases = ["recording", "from-recording", "ignore-field", "work-dir", "report"])]
    config: Vec<String>,
}

#[derive(clap::Args)]
pub struct OfRun {
    /// The run's folder
    run_dir: PathBuf,
    /// [default: the bundle that ran]
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Which {
    #[command(flatten)]
    run: OfRun,
    /// The undo's id
    #[arg(long, value_name = "UNDO_ID")]
    undo: String,
    /// The folder with approvers.json, if the run did not name one
    #[arg(long, value_name = "DIR")]
    key_dir: Option<PathBuf>,
    /// The public key that the roster must descend from, if the run did not name one
    #[arg(long, value_name = "HEX")]
    approver_root: Option<String>,
}

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    which: Which,
    /// Kept with the approval
    #[arg(long, default_value = "")]
    note: String,
    /// Sign with this key from the roster, in place of a yes at the terminal
    #[arg(long, value_name = "FILE")]
    approver_key: Option<PathBuf>,
    /// Refuse any offer but this one, as `undo list` printed it
    #[arg(long, value_name = "HEX")]
    offer_digest: Option<String>,
}

#[derive(clap::Args)]
pub struct Execute {
    #[command(flatten)]
    which: Which,
    /// A deploy file to use in place of the run's
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The app's address, in place of the run's
    #[arg(long)]
    url: Option<String>,
    /// Show the browser
    #[arg(long)]
    headed: bool,
    /// Use a browser that is already open
    #[arg(long, value_name = "URL")]
    browser_cdp_endpoint: Option<String>,
    /// Which of its tabs
    #[arg(long, value_name = "URL")]
    browser_page_url: Option<String>,
    #[command(flatten)]
    reference: ReferenceFlags,
}

impl OfRun {
    fn open(&self) -> openadapt_flow::Result<Undos> {
        Undos::open(&self.run_dir, self.bundle.as_deref())
    }

    fn command(&self, verb: &str, undo_id: &str) -> String {
        let word = |path: &Path| shell_word(&path.to_string_lossy());
        let bundle = self.bundle.as_deref().map(|bundle| format!(" --bundle {}", word(bundle)));
        format!(
            "openadapt-flow undo {verb} {}{} --undo {undo_id}",
            word(&self.run_dir),
            bundle.unwrap_or_default()
        )
    }
}

impl Which {
    fn roster(&self) -> ApprovalOptions {
        let mut roster = ApprovalOptions::default();
        (roster.key_dir, roster.approver_root) = (self.key_dir.clone(), self.approver_root.clone());
        roster
    }
}

pub fn main(Verb::Undo(command): Verb) -> Outcome {
    let (outcome, status) = match *command {
        Command::Declare(args) => return declare(args),
        Command::Propose(args) => return propose(&args),
        Command::Accept { bundle, undo } => (accept(&bundle, &undo), STOPPED),
        Command::List { run, json } => (list(&run, json), STOPPED),
        Command::Approve(args) if args.approver_key.is_none() && !terminal::has_a_person() => {
            return Err("an undo needs a person's yes; run this at a terminal, or add --approver-key".into());
        }
        Command::Approve(args) => (approve(&args), STOPPED),
        Command::Run(args) => (run(*args), NOT_RUN),
    };
    outcome.or_else(|why| {
        warn!("undo REFUSED: {}. Nothing was written.", why.to_string().trim_end_matches('.'));
        Ok(status)
    })
}

fn declare(args: Declare) -> Outcome {
    let steps = args
        .from_bundle
        .map(Steps::Bundle)
        .or(args.from_file.map(Steps::File))
        .ok_or("give --from-bundle")?;
    let mut declaration = Declaration::new(args.id, args.undoes, args.intent, steps);
    declaration.effects_file = args.effects_file;
    let digest = undo::declare(&args.bundle, &declaration)?;
    say!("Declared {} for {}. The bundle's digest is now {digest}.", declaration.id, declaration.undoes);
    Ok(DONE)
}

fn propose(args: &Propose) -> Outcome {
    if !args.config.is_empty() {
        return Err("nothing is tried on a test copy or worked out from traffic. `undo propose BUNDLE` proposes to put \
            fields back; for anything else, record the undo as a task and use `undo declare --from-bundle`"
            .into());
    }
    let proposed = undo::propose(&args.bundle, !args.no_write)?;
    if args.json {
        say!("{:#}", serde_json::json!(proposed));
    } else {
        proposed.left_out.iter().for_each(|why| say!("No proposal for {why}."));
        for (id, intent) in &proposed.undos {
            say!("Proposed {id}: {intent}. It has not been tried.");
            if !args.no_write {
                say!(
                    "Next: openadapt-flow undo accept {} --undo {id}",
                    shell_word(&args.bundle.to_string_lossy())
                );
            }
        }
    }
    if proposed.undos.is_empty() { Err("there is nothing to propose".into()) } else { Ok(DONE) }
}

fn accept(bundle: &Path, id: &str) -> Outcome {
    say!("Accepted {id}. The bundle's digest is now {}.", undo::accept(bundle, id, &login())?);
    Ok(DONE)
}

fn list(run: &OfRun, json: bool) -> Outcome {
    let all = run.open()?.list();
    let (offers, lacks) = (all.iter().flatten(), all.iter().filter_map(|one| one.as_ref().err()));
    if json {
        say!("{:#}", serde_json::json!(offers.collect::<Vec<_>>()));
        lacks.for_each(|why| warn!("{why}."));
        return Ok(DONE);
    }
    for offer in offers {
        say!("{}", described(offer));
        offer.result.iter().for_each(|result| say!("  Result: {}. {}", result.status, result.reason));
        if !offer.result.as_ref().is_some_and(|result| result.is_verified()) {
            say!("  Next: {}", run.command("approve", &offer.undo_id));
        }
    }
    lacks.for_each(|why| say!("{why}."));
    if all.is_empty() {
        say!("This run wrote nothing, so there is nothing to undo.");
    }
    Ok(DONE)
}

fn approve(args: &Approve) -> Outcome {
    let mut undos = args.which.run.open()?;
    let offer = undos.offer(&args.which.undo)?;
    if args.offer_digest.as_ref().is_some_and(|digest| *digest != offer.offer_digest) {
        return Err("the offer has changed; look at it again with `undo list`".into());
    }
    if offer.result.as_ref().is_some_and(|result| result.is_verified()) {
        return Err("this undo has already run".into());
    }
    warn!("{}", described(&offer));
    let approver = match &args.approver_key {
        Some(key) => undos.approve(&offer, &person_key(Some(key))?, &args.which.roster(), &args.note)?,
        None if terminal::confirm("Approve this undo?", ANSWER_LIMIT, &|| false) => {
            undos.approve_in_person(&offer, &login(), &args.note).map(|()| login())?
        }
        None => return Err("the undo was not approved".into()),
    };
    say!("Approved by {approver}.\nNext: {}", args.which.run.command("run", &offer.undo_id));
    Ok(DONE)
}

fn run(args: Execute) -> Outcome {
    let signals = Signals::catch()?;
    let (canceled, mut progress) = (|| signals.raised(), show_progress);
    let mut setting = Setting::default();
    let options = &mut setting.options;
    options.bundle = args.which.run.bundle.clone().unwrap_or_default();
    (options.config, options.url, options.headed) = (args.config, args.url, args.headed);
    (options.browser_cdp_endpoint, options.browser_page_url) =
        (args.browser_cdp_endpoint, args.browser_page_url);
    options.approvals = args.which.roster();
    args.reference.apply(options)?;
    setting.progress = Some(&mut progress);
    setting.canceled = Some(&canceled);
    let result = args.which.run.open()?.run(&args.which.undo, setting)?;
    say!(
        "{}: {}\nReport: {}",
        result.status,
        result.reason,
        Path::new(&result.undo_run_dir).join("report.html").display()
    );
    Ok(if result.is_verified() { DONE } else { STOPPED })
}

fn described(offer: &Offer) -> String {
    let saved = offer.saved.iter().map(|claim| format!("The save: {claim}"));
    let restored = offer.restores.iter().map(|(field, value)| format!("Puts back {field}: {value}"));
    let lines = [format!("{} undoes {}: {}", offer.undo_id, offer.undoes, offer.intent)].into_iter();
    let lines = lines.chain(saved).chain(restored).chain([format!("Offer digest: {}", offer.offer_digest)]);
    // Further lines are indented, so that a value cannot pose as another field.
    lines.map(|line| line.replace('\n', "\n    | ")).collect::<Vec<_>>().join("\n  ")
}

fn login() -> String {
    let name = ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    name.filter(|name| !name.is_empty()).unwrap_or_else(|| "a person at the terminal".to_owned())
}
