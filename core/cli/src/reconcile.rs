//! `reconcile`: see how an uncertain save stands, read the store again, or record what a person found.

use crate::approval::{RosterArgs, person_key};
use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::VerifyConfig;
use openadapt_flow::guard::{GuardOptions, GuardVerdict, GuardedSave, Refusal, Requests, Task};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A guard's task id, or a run's request id or folder. Alone, an id prints how it stands, and a folder's
    /// store is read again
    #[arg(required_unless_present = "task", conflicts_with = "task")]
    id: Option<String>,
    /// The guard's state folder. Leave it out for a run
    #[arg(long)]
    state_dir: Option<PathBuf>,
    /// [default: ledger.db in the state folder, or else the ledger that runs use]
    #[arg(long)]
    ledger: Option<PathBuf>,
    /// Read the store again for this guard task file
    #[arg(long, requires_all = ["verify", "state_dir"])]
    task: Option<PathBuf>,
    /// The task's verify.yaml
    #[arg(long, requires = "task")]
    verify: Option<PathBuf>,
    /// What you saw in the app. not-saved lets the id be used again
    #[arg(long, value_parser = ["saved", "not-saved"], conflicts_with = "task")]
    finding: Option<String>,
    /// Your key, which must be on the approver roster [default: the one from `approver setup`]
    #[arg(long, requires = "finding")]
    approver_key: Option<PathBuf>,
    #[command(flatten)]
    roster: RosterArgs,
}

pub fn main(args: &Args) -> Outcome {
    let coded = |Refusal { code, message }| format!("{message} ({code})");
    if let (Some(task), Some(verify), Some(state_dir)) = (&args.task, &args.verify, &args.state_dir) {
        let mut options = GuardOptions::new(state_dir);
        options.ledger.clone_from(&args.ledger);
        let saves = GuardedSave::new(&VerifyConfig::load(verify)?, &options)?;
        let result = Task::load(task).and_then(|task| saves.reconcile(&task)).map_err(coded)?;
        say!("{}", result.to_json());
        return Ok(if result.verdict() == GuardVerdict::Verified { DONE } else { STOPPED });
    }
    let id = args.id.as_deref().unwrap_or_default();
    let finding =
        args.finding.as_deref().map(|word| (crate::resume::finding(word), args.approver_key.as_deref()));
    if args.state_dir.is_none() && args.ledger.is_none() && crate::resume::is_a_run_folder(Path::new(id)) {
        return crate::resume::reconcile(Path::new(id), finding, args.roster.options());
    }
    let mut requests = Requests::open(args.state_dir.as_deref(), args.ledger.as_deref()).map_err(coded)?;
    if let Some((finding, key)) = finding {
        let signing = args.roster.roster().and_then(|roster| Ok((roster, person_key(key)?)));
        signing.and_then(|(roster, key)| requests.settle(id, finding, &roster, &key)).map_err(coded)?;
    }
    say!("{}", requests.standing(id).map_err(coded)?);
    Ok(if requests.is_in_doubt(id).map_err(coded)? { STOPPED } else { DONE })
}
