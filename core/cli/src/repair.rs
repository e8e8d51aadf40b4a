//! `repair`: the way from a proposed bundle to the one in use. Each command names the next.

mod printing;

pub use printing::{after_run, show_registered};

use crate::approval::{confirm_in_person, login_name, person_key};
use crate::{DONE, Outcome, STOPPED, terminal};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use openadapt_flow::ApprovalOptions;
use openadapt_flow::repair::{
    CampaignKind, Candidate, DEFAULT_STORE, Registration, RepairStore, Source, State,
};
use printing::{show, show_campaign, show_next, show_standing};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// The folder of candidates
    #[arg(long, global = true, value_name = "DIR", default_value = DEFAULT_STORE)]
    store: PathBuf,
    /// The public key that the roster must descend from [default: $OPENADAPT_APPROVER_ROOT]
    #[arg(long, global = true, value_name = "HEX")]
    approver_root: Option<String>,
    /// The folder with that roster
    #[arg(long, global = true, value_name = "DIR")]
    key_dir: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Propose a bundle in place of another
    Register {
        /// The repaired bundle
        proposed: PathBuf,
        /// The bundle that it repairs [default: that of the evidence's run]
        #[arg(long, value_name = "BUNDLE")]
        prior: Option<PathBuf>,
        #[arg(long, default_value = "manual", value_parser = PossibleValuesParser::new(["heal", "teach", "manual", "model_suggestion"]).map(|name| match name.as_str() {
            "heal" => Source::Heal,
            "teach" => Source::Teach,
            "model_suggestion" => Source::ModelSuggestion,
            _ => Source::Manual,
        }))]
        source: Source,
        /// A run that stopped or healed, or the new recording; may be repeated
        #[arg(long, value_name = "DIR")]
        evidence: Vec<PathBuf>,
    },
    /// Show what a candidate changes, and note that you have read it
    Review {
        /// The candidate's id, as `repair list` prints it
        id: String,
        /// [default: your login name]
        #[arg(long, value_name = "NAME")]
        reviewed_by: Option<String>,
    },
    /// Try a candidate on its evidence, and on drifted and faulted copies of that
    Campaign {
        /// The candidate's id, as `repair list` prints it
        id: String,
        /// [default: both]
        #[arg(long, value_parser = ["replay", "fault"])]
        kind: Option<String>,
        /// One more run or recording to try it on
        #[arg(long, value_name = "DIR")]
        evidence: Vec<PathBuf>,
    },
    /// Approve a candidate with your key, or with a yes at this terminal
    Approve(Approve),
    /// See the redacted screen that an agent asks for, and let it have that one
    ApproveScreen(crate::redact::ApproveScreen),
    /// Check the approval and both bundles again
    Stage { id: String },
    /// Put a candidate in use, until one bad run or --max-runs verified ones
    Canary {
        /// The candidate's id, as `repair list` prints it
        id: String,
        /// How many verified runs make it active
        #[arg(long, value_name = "N", default_value_t = 5)]
        max_runs: u32,
    },
    /// Count a run of the repaired bundle that was made without --repair-store
    CanaryRecord {
        /// The candidate's id, as `repair list` prints it
        id: String,
        /// The run's folder
        #[arg(long, value_name = "DIR")]
        run_dir: PathBuf,
    },
    /// Put the prior bundle back
    Rollback {
        /// [default: the one in use]
        #[arg(long, value_name = "ID")]
        candidate_id: Option<String>,
        /// Your name, for the record
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
    },
    /// The same as `rollback --candidate-id ID`
    Revert {
        /// The candidate's id, as `repair list` prints it
        id: String,
        /// Your name, for the record
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
    },
    /// Turn down a candidate that is not in use
    Reject {
        /// The candidate's id, as `repair list` prints it
        id: String,
        /// Your name, for the record
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
        /// Why, for the record
        #[arg(long, value_name = "TEXT", default_value = "")]
        reason: String,
    },
    /// Say which repairs are in use
    Status,
    /// List the candidates
    List {
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what a candidate changes, and how far it has come
    Show {
        /// The candidate's id, as `repair list` prints it
        id: String,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    #[command(hide = true, alias = "clear-hold")]
    StandardChanges {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
}

#[derive(clap::Args)]
struct Approve {
    /// The candidate's id, as `repair list` prints it
    id: String,
    /// The name that your key must have on the roster
    #[arg(long, value_name = "NAME")]
    approved_by: Option<String>,
    /// Sign with this key; without one, you are asked at the terminal
    #[arg(long, value_name = "KEY")]
    approver_key: Option<PathBuf>,
    /// Ask nothing, and sign with --approver-key or the key from `approver setup`
    #[arg(long)]
    non_interactive: bool,
    /// Acknowledge a weakening that `repair show` lists; each must be named
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    accept_weakening: Vec<String>,
}

pub fn main(args: Args) -> Outcome {
    let mut roster = ApprovalOptions::default();
    (roster.approver_root, roster.key_dir) = (args.approver_root, args.key_dir);
    let store = RepairStore::new(args.store).with_roster(roster);
    // As in the reference, a refused transition is 1, and bad input to `register` is 2.
    let is_a_transition = !matches!(args.command, Command::Register { .. } | Command::StandardChanges { .. });
    act(&store, args.command).or_else(|why| {
        if !is_a_transition {
            return Err(why);
        }
        warn!("repair REFUSED: {}.", why.to_string().trim_end_matches('.'));
        Ok(STOPPED)
    })
}

fn act(store: &RepairStore, command: Command) -> Outcome {
    let changed = match command {
        Command::Register { proposed, prior, source, evidence } => {
            let mut asked = Registration::new(proposed);
            (asked.prior, asked.source, asked.evidence) = (prior, source, evidence);
            show_registered(store, &store.register(&asked)?);
            return Ok(DONE);
        }
        Command::Review { id, reviewed_by } => store.review(&id, &name(reviewed_by)).inspect(show)?,
        Command::Campaign { id, kind, evidence } => return campaign(store, &id, kind.as_deref(), &evidence),
        Command::ApproveScreen(args) => return crate::redact::approve_screen(&args),
        Command::Approve(args) => approve(store, args)?,
        Command::Stage { id } => store.stage(&id)?,
        Command::Canary { id, max_runs } => store.canary(&id, max_runs)?,
        Command::CanaryRecord { id, run_dir } => {
            let one = store.canary_record(&id, &run_dir)?;
            show_standing(&one);
            return Ok(if one.canary_metrics.halted { STOPPED } else { DONE });
        }
        Command::Rollback { candidate_id, by } => store.rollback(candidate_id.as_deref(), &name(by))?,
        Command::Revert { id, by } => store.rollback(Some(&id), &name(by))?,
        Command::Reject { id, by, reason } => store.reject(&id, &name(by), &reason)?,
        Command::Status => return printing::status(store),
        Command::List { json } => return printing::list(store, json),
        Command::Show { id, json: true } => {
            say!("{:#}", serde_json::json!(store.get(&id)?));
            return Ok(DONE);
        }
        Command::Show { id, json: false } => {
            let one = store.get(&id).inspect(show)?;
            one.replay_campaign.iter().chain(&one.fault_campaign).for_each(show_campaign);
            say!(
                "Its bundles: {} and {}",
                store.prior_bundle(&one).display(),
                store.proposed_bundle(&one).display()
            );
            one
        }
        Command::StandardChanges { args: _ignored } => {
            return Err("no policy approves a repair here, so there are no standard changes and no holds; see `repair list`".into());
        }
    };
    show_standing(&changed);
    show_next(store, &changed);
    Ok(DONE)
}

fn campaign(store: &RepairStore, id: &str, only: Option<&str>, evidence: &[PathBuf]) -> Outcome {
    evidence.iter().try_for_each(|folder| store.add_evidence(id, folder).map(drop))?;
    let mut passed = true;
    for (name, kind) in [("replay", CampaignKind::Replay), ("fault", CampaignKind::Fault)] {
        if only.is_none_or(|only| only == name) {
            passed &= store.campaign(id, kind).inspect(show_campaign)?.passed;
        }
    }
    let one = store.get(id)?;
    show_standing(&one);
    match passed {
        true => show_next(store, &one),
        false => say!("Correct the repair and register it again, or add its screens with --evidence."),
    }
    Ok(if passed { DONE } else { STOPPED })
}

fn approve(store: &RepairStore, mut args: Approve) -> Result<Candidate, Box<dyn std::error::Error>> {
    let one = store.get(&args.id)?;
    let asks = terminal::has_a_person() && !args.non_interactive && one.state == State::FaultPassed;
    if asks {
        show(&one);
        one.replay_campaign.iter().chain(&one.fault_campaign).for_each(show_campaign);
        for weakening in &one.contract_weakenings {
            if !args.accept_weakening.contains(&weakening.id) {
                warn!("{}", printing::weakening(weakening));
                confirm_in_person("Accept this weakening?")?.then_some(()).ok_or("it was not approved")?;
                args.accept_weakening.push(weakening.id.clone());
            }
        }
        confirm_in_person("Approve this repair?")?.then_some(()).ok_or("it was not approved")?;
    }
    // In another state this only gets the refusal, before anyone is asked for a passphrase.
    if one.state != State::FaultPassed {
        let next =
            one.state.next_command().map(|verb| format!("; its next step is `repair {verb} {}`", args.id));
        return Err(format!(
            "it is in the state {}, so it cannot be approved{}",
            one.state,
            next.unwrap_or_default()
        )
        .into());
    }
    if asks && args.approver_key.is_none() {
        return Ok(store.approve_in_person(&args.id, &name(args.approved_by), &args.accept_weakening)?);
    }
    if args.approver_key.is_none() && !args.non_interactive {
        return Err("a repair needs a person's yes; run this at a terminal, or add --approver-key".into());
    }
    let key = person_key(args.approver_key.as_deref())
        .map_err(|why| format!("a name alone approves nothing: {why}"))?;
    let signer = store.approver_name(&one, &key)?;
    if args.approved_by.is_some_and(|name| name != signer) {
        return Err(format!("this key is on the roster as {signer}").into());
    }
    Ok(store.approve(&args.id, &args.accept_weakening, &key)?)
}

fn name(given: Option<String>) -> String {
    given.or_else(login_name).unwrap_or_else(|| "unnamed".to_owned())
}
