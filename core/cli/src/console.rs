//! `console`: the local web page, and the phones that are paired with it.

use crate::approval::{can_open_a_key, login_name, person_key};
use crate::signals::Signals;
use crate::{DONE, Outcome, terminal};
use oaf_console::{Console, Options, Person, Phones};
use openadapt_flow::ApprovalOptions;
use openadapt_flow::trust::{Refusal, Roster};
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

const NO_KEY: &str =
    "no approver is set up. Run `openadapt-flow approver setup`, then start the console again";
const LOCKED: &str =
    "your key is locked. Start the console at a terminal, or set OPENADAPT_JIT_KEY_PASSPHRASE";

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Approve saves and attend to stopped runs on a local web page
    Console(Box<Args>),
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    about_phones: Option<AboutPhones>,
    /// A folder of runs, or a guard's state folder; may be repeated [default: ./runs, and the folders of `serve` and `guarded_save`]
    #[arg(long, value_name = "DIR", aliases = ["runs-dir", "guard-state"])]
    runs: Vec<PathBuf>,
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, default_value_t = 7863)]
    port: u16,
    /// Also listen, with TLS, on this address of this computer, so that a phone can pair [default port: 7864]
    #[arg(long, value_name = "HOST[:PORT]")]
    phone: Option<String>,
    /// Your own certificate chain for --phone [default: a self-signed one]
    #[arg(long, value_name = "PEM", requires_all = ["phone", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "PEM", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Your key [default: the one from `approver setup`]
    #[arg(long, value_name = "PEM")]
    approver_key: Option<PathBuf>,
    /// The folder with approvers.json, if it is not the one from `approver setup`
    #[arg(long, value_name = "DIR")]
    key_dir: Option<PathBuf>,
    /// The public key that this roster must descend from
    #[arg(long, value_name = "HEX")]
    approver_root: Option<String>,
    /// Only show; your key is not opened
    #[arg(long, conflicts_with_all = ["allow_actions", "approver_key"])]
    read_only: bool,
    /// Open on the Needs Attention queue; read-only without --allow-actions
    #[arg(long)]
    attend: bool,
    /// Allow answers and actions, which is the default without --attend. With no key, allow the actions that need none
    #[arg(long)]
    allow_actions: bool,
    /// Print the link, and do not open a browser
    #[arg(long)]
    no_open: bool,
    /// A deploy file for attended actions, in place of each run's own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The app's address for attended actions, in place of each run's own
    #[arg(long)]
    url: Option<String>,
    /// Show the browser's window when a run continues
    #[arg(long)]
    headed: bool,
    /// Refuse any --config but the one with this SHA-256
    #[arg(long, value_name = "HEX", requires = "config")]
    config_sha256: Option<String>,
    /// Not needed: a stopped run names its own bundle.
    #[arg(long, hide = true)]
    bundles: Option<PathBuf>,
    /// Always holds here.
    #[arg(long, hide = true)]
    durable: bool,
    /// The reference's flags for what each run brings along, or what this console does not show.
    #[arg(long = "backend", hide = true, aliases = [
        "effects-kind", "effects-base-url", "effects-root", "api-base-url", "skills", "repair-store", "agent-url",
        "macos-app", "macos-window-title", "linux-app", "linux-window-title", "rdp-host", "rdp-window",
        "rdp-window-title", "rdp-readiness-text",
    ])]
    unused: Vec<String>,
    #[arg(long = "api-actuator", hide = true, action = clap::ArgAction::Count,
        aliases = ["allow-model-grounding", "allow-surface-override", "linux-allow-physical-input"])]
    unused_switches: u8,
    #[arg(long, hide = true, alias = "remote-decision-host", num_args = 0..=1)]
    remote_decisions: Option<Vec<String>>,
}

#[derive(clap::Subcommand)]
enum AboutPhones {
    /// List the paired phones
    Phones,
    /// Shut a phone out, at once
    Revoke {
        /// As `console phones` prints it
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        id: Option<String>,
        /// Every paired phone
        #[arg(long)]
        all: bool,
    },
}

pub fn main(Verb::Console(args): Verb) -> Outcome {
    let Some(verb) = &args.about_phones else { return serve(&args) };
    let phones = Phones::open()?;
    let paired = phones.list();
    match verb {
        AboutPhones::Revoke { id: Some(id), .. } => say!("Revoked {}.", phones.revoke(id)?.name),
        _ if paired.is_empty() => say!("No phone is paired."),
        AboutPhones::Revoke { .. } => {
            for phone in paired {
                say!("Revoked {}.", phones.revoke(&phone.id)?.name);
            }
        }
        AboutPhones::Phones => {
            paired.iter().for_each(|phone| say!("{}  {}  {}", phone.id, phone.paired_at, phone.name));
        }
    }
    Ok(DONE)
}

fn serve(args: &Args) -> Outcome {
    if let Some(file) = args.runs.iter().find(|path| path.is_file()) {
        return Err(format!("--runs takes a folder, and {} is a file", file.display()).into());
    }
    if let Some(missing) = args.config.as_ref().filter(|path| !path.is_file()) {
        return Err(format!("--config: there is no file {}", missing.display()).into());
    }
    if let Some((config, sha256)) = args.config.clone().zip(args.config_sha256.as_ref()) {
        openadapt_flow::check_deployment_digest(config, sha256)?;
    }
    if args.remote_decisions.is_some() {
        return Err("--remote-decisions needs a hosted service, which is out of scope; use --phone".into());
    }
    let folders = if args.runs.is_empty() { oaf_console::default_folders() } else { args.runs.clone() };
    let person = person(args).map_err(|why| why.message)?;
    let mut lines = vec![match &person {
        Ok(person) => format!("You answer as {}.", person.name),
        Err(why) => format!("Note: {why}."),
    }];
    if !args.unused.is_empty() || args.unused_switches > 0 {
        lines.push(
            "Note: each run keeps its own surface and record source, so flags for those, and for skills \
            and repairs, are not used."
                .to_owned(),
        );
    }
    lines.extend(folders.iter().map(|folder| {
        format!("Watching {}{}", folder.display(), if folder.exists() { "" } else { " (not there yet)" })
    }));
    let mut approvals = ApprovalOptions::default();
    (approvals.key_dir, approvals.approver_root) = (args.key_dir.clone(), args.approver_root.clone());
    let signals = Signals::catch()?;
    let console = Console::start(Options {
        folders,
        port: args.port,
        phone: args.phone.clone(),
        certificate: args.tls_cert.clone().zip(args.tls_key.clone()),
        person,
        operator: args.allow_actions.then(|| login_name().unwrap_or_else(|| "unknown".to_owned())),
        queue_first: args.attend,
        config: args.config.clone(),
        url: args.url.clone(),
        headed: args.headed,
        approvals,
    })?;

    lines.insert(0, format!("Open the console: {}", console.link()));
    match console.phone_origin() {
        Some(origin) if console.has_a_phone() => lines.push(format!("Paired phones open {origin}")),
        Some(_) => {
            let pairing = console.pairing()?;
            lines.push(format!("\nTo pair a phone, scan this within 5 minutes:\n{}", pairing.picture()));
            lines.push(format!("{}\nCertificate SHA-256: {}\n", pairing.link, pairing.fingerprint));
        }
        None => {}
    }
    say!("{}\nCtrl-C stops the console.", lines.join("\n"));
    if !args.no_open && terminal::has_a_person() && std::io::stdout().is_terminal() {
        let _ = open::that_detached(console.one_time_link()?);
    }
    while !signals.raised() {
        std::thread::sleep(Duration::from_millis(100));
    }
    console.close();
    Ok(DONE)
}

/// Who answers, or why nobody does. A key that was named, or given a wrong passphrase, is an error.
fn person(args: &Args) -> Result<Result<Person, String>, Refusal> {
    if args.read_only || (args.attend && !args.allow_actions) {
        let fix = if args.read_only { "without --read-only" } else { "with --allow-actions" };
        return Ok(Err(format!("this console is read-only; to answer here, start it {fix}")));
    }
    let lack =
        if args.allow_actions { "this console cannot approve or sign" } else { "this console is read-only" };
    let key = match person_key(args.approver_key.as_deref()) {
        Err(why) if why.code == "approver_not_set_up" => return Ok(Err(format!("{lack}, because {NO_KEY}"))),
        Err(_) if args.approver_key.is_none() && !can_open_a_key() => {
            return Ok(Err(format!("{lack}, because {LOCKED}")));
        }
        key => key?,
    };
    let roster = Roster::find(args.key_dir.as_deref(), args.approver_root.as_deref())?;
    // Where only deploy files name a root, each run checks the key against its own roster.
    let name = match roster.root() {
        Some(_) => roster.name_of(&key)?,
        None => format!("key-{:.8}", key.public_key()),
    };
    Ok(Ok(Person { name, key }))
}
