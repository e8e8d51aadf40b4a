//! `verify-run`: a baseline before someone else's write, a verdict after it, or a check of the receipt.

use crate::signals::Signals;
use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::intake::Sources;
use openadapt_flow::{Attestation, ErrorKind, Params, Verdict, Verifier, read_document, read_params};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// Where to read records, and what the write must do there
    #[arg(long, value_name = "YAML", required_unless_present = "check")]
    verify: Option<PathBuf>,
    /// The values that the write is meant to save
    #[arg(long, value_name = "JSON")]
    params: Option<PathBuf>,
    /// Before the write: read the store into this file
    #[arg(long, value_name = "JSON", conflicts_with = "baseline")]
    capture_baseline: Option<PathBuf>,
    /// After the write: the file from --capture-baseline. Without one, nothing can be verified
    #[arg(long, value_name = "JSON")]
    baseline: Option<PathBuf>,
    /// Who wrote, such as {"executor_kind": "script"}
    #[arg(long, value_name = "JSON", required_unless_present_any = ["check", "capture_baseline"])]
    run_record: Option<PathBuf>,
    /// What allowed the write, such as a ticket's number
    #[arg(long, value_name = "TEXT", required_unless_present_any = ["check", "capture_baseline"])]
    authorization_ref: Option<String>,
    /// The folder for the receipt
    #[arg(long, value_name = "DIR", required_unless_present_any = ["check", "capture_baseline"])]
    out: Option<PathBuf>,
    /// Who approved the write: kind, id and policy_ref
    #[arg(long, value_name = "JSON")]
    approver: Option<PathBuf>,
    /// The earlier receipt that this write puts right
    #[arg(long, value_name = "RECEIPT_ID")]
    remediates: Option<String>,
    /// An id of your own to put in the receipt
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// Where the values came from, as `intake` writes it. The record must then agree with its source
    #[arg(long, value_name = "JSON")]
    provenance: Option<PathBuf>,
    /// A document that --provenance cites (repeatable)
    #[arg(long, value_name = "FILE", requires = "provenance")]
    source: Vec<PathBuf>,
    /// Check this receipt and its seal instead
    #[arg(long, value_name = "JSON", requires = "keys", conflicts_with_all = ["capture_baseline", "baseline"])]
    check: Option<PathBuf>,
    /// The keys to trust, from `local-seal key pin`
    #[arg(long, value_name = "JSON", requires = "check")]
    keys: Option<PathBuf>,
    /// Let --check pass a genuine receipt with this outcome too
    #[arg(long, value_name = "OUTCOME", requires = "check", value_parser = OTHER_OUTCOMES)]
    accept_outcome: Vec<String>,
}

const OTHER_OUTCOMES: [&str; 4] =
    ["halted_before_effect", "reconciliation_required", "rejected_policy", "failed_platform"];

pub fn main(args: Args) -> Outcome {
    let after_a_write = args.out.is_some() && args.check.is_none() && args.capture_baseline.is_none();
    run(args).map_err(|why| match after_a_write {
        true => format!("{why}. The write is unchecked and may have landed, so do not repeat it").into(),
        false => why,
    })
}

fn run(args: Args) -> Outcome {
    if let (Some(receipt), Some(keys)) = (&args.check, &args.keys) {
        let check = openadapt_flow::check_receipt_file(receipt, keys, &args.accept_outcome)?;
        say!("{check:#}");
        return Ok(if check["ok"] == true { DONE } else { STOPPED });
    }
    let mut verifier = Verifier::load(args.verify.clone().unwrap_or_default(), None)?;
    let params = args.params.as_ref().map(read_params).transpose()?.unwrap_or_default();
    if let Some(out) = &args.capture_baseline {
        let baseline = verifier.capture_baseline(&params, out)?;
        if let Some(why) = baseline.problem() {
            let problem = format!("the store could not be read ({why}). A write made now cannot be verified");
            if baseline.store_is_missing() {
                return Err(problem.into());
            }
            warn!("warning: {problem}.");
        }
        say!("baseline written: {} (it holds record values, so keep it private)", out.display());
        return Ok(DONE);
    }
    judge(verifier, &params, args)
}

fn judge(mut verifier: Verifier, params: &Params, args: Args) -> Outcome {
    let run_record = read_document(args.run_record.unwrap_or_default())?;
    let mut by = Attestation::new(run_record, args.authorization_ref.unwrap_or_default());
    by.approver = args.approver.map(read_document).transpose()?;
    by.typed_params = args.params.and_then(|path| read_document(path).ok());
    (by.remediates, by.correlation_id) = (args.remediates, args.correlation_id);
    let out = args.out.unwrap_or_default();
    if out.ancestors().any(Path::is_file) {
        return Err(format!("--out must be a folder, and {} cannot be one", out.display()).into());
    }

    let provenance = args.provenance.map(read_document).transpose()?;
    verifier.compare_with(provenance.map(|provenance| Sources::read(provenance, &args.source)).transpose()?);

    let signals = Signals::catch()?;
    verifier.cancel_when(move || signals.raised());
    let verdict = match &args.baseline {
        Some(baseline) => verifier.verdict(params, baseline, &by),
        None => verifier.verdict_without_baseline(params, &out, &by),
    };
    match verdict {
        Err(why) if why.kind() == ErrorKind::Canceled => {
            warn!("Interrupted. The write may have landed; run the same command again for its verdict.");
            Ok(STOPPED)
        }
        verdict => Ok(report(&verdict?, &out)),
    }
}

fn report(verdict: &Verdict, out: &Path) -> u8 {
    let text = |key: &str| verdict.receipt()["receipt"][key].as_str().unwrap_or_default();
    say!("effect verdict: {}", text("effect_verdict"));
    say!("outcome: {}  executor: {}", text("outcome"), text("executor_kind"));
    if !verdict.is_verified() {
        let write = match verdict.write_is_right() {
            Some(true) => "is there, and right",
            Some(false) => "is not there as intended",
            None => "could not be checked",
        };
        say!("intended write: {write}\nwhy: {}", verdict.summary());
        say!("Look in the app before you write again: a second write could make a duplicate.");
    }
    match verdict.write(out) {
        Ok(path) => say!("receipt: {}", path.display()),
        Err(why) => {
            warn!("{why}");
            // A missing seal takes nothing from the verdict; a missing receipt needs a look.
            if why.kind() != ErrorKind::Unavailable {
                return STOPPED;
            }
        }
    }
    if verdict.is_verified() { DONE } else { STOPPED }
}
