//! `api`: saving by the app's own request.

use crate::terminal::{self, shell_word};
use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::api::{self, ApiStep, Listing};
use std::path::{Path, PathBuf};
use std::time::Duration;

const ANSWER_LIMIT: Duration = Duration::from_secs(900);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Work out the save's request from the recording
    Propose {
        /// The folder that `compile` wrote
        bundle: PathBuf,
        /// The recording that the bundle was compiled from
        #[arg(long, value_name = "DIR")]
        recording: PathBuf,
    },
    /// Show all that a run would send, or why nothing is proposed
    Show {
        /// The folder that `compile` wrote
        bundle: PathBuf,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Say yes to the proposed request, at a terminal
    Admit {
        /// The folder that `compile` wrote
        bundle: PathBuf,
        /// The id of the step that saves
        #[arg(long, value_name = "STEP")]
        step: Option<String>,
        /// Your name, for the record; by default, your user name
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
        /// Refuse unless the request names its record by this parameter
        #[arg(long, value_name = "KEY=PARAM")]
        identity: Vec<String>,
    },
}

pub fn main(command: Command) -> Outcome {
    match command {
        Command::Propose { bundle, recording } => {
            let listing = api::propose(&bundle, &recording)?;
            list(&bundle, &listing);
            Ok(if listing.api_steps.is_empty() { STOPPED } else { DONE })
        }
        Command::Show { bundle, json } => {
            let listing = api::show(&bundle)?;
            if json {
                say!("{}", serde_json::to_string_pretty(&listing)?)
            } else {
                list(&bundle, &listing)
            }
            Ok(DONE)
        }
        Command::Admit { bundle, step, by, identity } => admit(&bundle, step, by, &identity),
    }
}

fn admit(bundle: &Path, step: Option<String>, by: Option<String>, identity: &[String]) -> Outcome {
    let listing = api::show(bundle)?;
    let is_meant =
        |one: &&ApiStep| one.status == "proposed" && step.as_ref().is_none_or(|id| *id == one.step_id);
    let Some(proposed) = listing.api_steps.iter().find(is_meant) else {
        let others = listing.api_steps.iter().map(|one| format!("that of {} is {}", one.step_id, one.status));
        let why: Vec<_> = others.chain(listing.not_proposed_because.iter().cloned()).collect();
        return Err(format!("no such request is waiting to be admitted: {}", why.join("; ")).into());
    };
    for pair in identity {
        let (_, param) = pair.split_once('=').ok_or("--identity takes KEY=PARAM")?;
        if !proposed.names_the_record_by(param) {
            return Err(format!("the request does not name its record by the parameter {param}").into());
        }
    }
    if !terminal::has_a_person() {
        return Err("a person admits a direct request; run this at a terminal".into());
    }
    let by =
        by.or_else(|| ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok()));
    let by = by.unwrap_or_else(|| "the person at the terminal".to_owned());
    describe(proposed);
    if !terminal::confirm("Let runs save by this request?", ANSWER_LIMIT, &|| false) {
        say!("Not admitted. The bundle is as it was.");
        return Ok(STOPPED);
    }
    say!("Admitted. The bundle's digest is now {}.", api::admit(bundle, proposed, &by)?);
    Ok(DONE)
}

fn list(bundle: &Path, listing: &Listing) {
    listing.api_steps.iter().for_each(describe);
    listing.not_proposed_because.iter().for_each(|why| say!("No direct request is proposed, because {why}."));
    if listing.api_steps.iter().any(|step| step.status == "proposed") {
        say!(
            "Runs take the screen until you admit it: openadapt-flow api admit {}",
            shell_word(&bundle.to_string_lossy())
        );
    }
}

fn describe(step: &ApiStep) {
    say!("{} ({}): {}", step.step_id, step.status.replace('_', "-"), step.intent);
    // A field's name must not pass for a line of its own.
    step.description.iter().for_each(|line| say!("  {}", line.replace('\n', "\\n")));
    step.checks.iter().for_each(|check| say!("  Then checks that {check}."));
}
