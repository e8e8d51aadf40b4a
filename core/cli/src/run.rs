//! `run`, `replay` and `explain`.

pub mod asking;

use crate::run_flags::{self, AtGate, ReferenceFlags};
use crate::{DONE, Outcome, STOPPED};
use asking::{Asking, Attendant};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use openadapt_flow::{ApprovalMode, Params, Profile, Progress, Run, RunOptions, RunResult};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// The folder that `compile` wrote
    bundle: PathBuf,
    /// A parameter's value; `run` needs every one
    #[arg(long, value_name = "NAME=VALUE")]
    param: Vec<String>,
    /// A JSON or YAML file of parameters; --param comes before it
    #[arg(long, value_name = "FILE")]
    params_file: Option<PathBuf>,
    /// Names this entry; one id gives at most one save
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    #[command(flatten)]
    asking: Asking,
    /// demo is a rehearsal, standard needs a record check, and regulated an encrypted bundle too [default: standard]
    #[arg(long, value_parser = PossibleValuesParser::new(["demo", "standard", "regulated"]).map(|name| match name.as_str() {
        "demo" => Profile::Demo,
        "regulated" => Profile::Regulated,
        _ => Profile::Standard,
    }))]
    profile: Option<Profile>,
    /// A deploy file to use in place of BUNDLE/deploy.yaml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The app's address, in place of the deploy file's
    #[arg(long)]
    url: Option<String>,
    /// Where to write the report [default: a new folder in ./runs]
    #[arg(long, value_name = "DIR")]
    run_dir: Option<PathBuf>,
    /// The file or postgresql:// URL that remembers request ids [default: $OPENADAPT_FLOW_LEDGER, or ~/.openadapt/flow/ledger.db]
    #[arg(long, value_name = "FILE")]
    ledger: Option<PathBuf>,
    /// Check the bundle, the parameters and the set-up, and do nothing
    #[arg(long, alias = "explain")]
    dry_run: bool,
    /// Begin with the session saved in this file, and keep it up to date
    #[arg(long, value_name = "FILE")]
    session: Option<PathBuf>,
    /// A program that signs in when the app asks for a password before the save
    #[arg(long, value_name = "BUNDLE")]
    sign_in: Option<PathBuf>,
    /// After a successful run, write a new bundle here with the repairs that it proposed
    #[arg(long, value_name = "DIR")]
    save_healed_to: Option<PathBuf>,
    /// Run the repair of this bundle that is in use there; see `repair`
    #[arg(long, value_name = "DIR")]
    repair_store: Option<PathBuf>,
    /// Show the browser's window
    #[arg(long)]
    headed: bool,
    /// The size of the headless browser [default: the demonstration's]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = viewport)]
    viewport: Option<[u32; 2]>,
    /// Use the running browser at this DevTools address
    #[arg(long, value_name = "URL")]
    browser_cdp_endpoint: Option<String>,
    /// Use this tab of it, rather than a new one
    #[arg(long, value_name = "URL")]
    browser_page_url: Option<String>,
    /// Refuse any bundle but the one with this digest
    #[arg(long, value_name = "SHA256")]
    pin_digest: Option<String>,
    /// Refuse a program that fails this policy: permissive, clinical-write, or a file
    #[arg(long)]
    policy: Option<String>,
    #[command(flatten)]
    after_a_stop: crate::mend::AfterAStop,
    #[command(flatten)]
    reference: ReferenceFlags,
    #[command(flatten)]
    list: crate::worklist::ListFlags,
}

pub fn main(args: Args, replay: bool) -> Outcome {
    run(args, replay).inspect_err(|why| {
        let of_flow = why.downcast_ref().and_then(openadapt_flow::Error::gate);
        if let Some(gate) = of_flow.or(why.downcast_ref().map(|AtGate(gate, _)| *gate)) {
            say!("[REFUSE] {}: this check stopped the run.", gate.title());
        }
    })
}

fn run(args: Args, replay: bool) -> Outcome {
    let mut options = RunOptions::new(args.bundle);
    options.params = params(args.params_file.as_deref(), &args.param)?;
    (options.request_id, options.approval_mode, options.profile) =
        (args.request_id, args.asking.approval_mode, args.profile);
    (options.config, options.url, options.run_dir, options.ledger) =
        (args.config, args.url, args.run_dir, args.ledger);
    (options.browser_cdp_endpoint, options.browser_page_url) =
        (args.browser_cdp_endpoint, args.browser_page_url);
    (options.headed, options.pin_digest, options.replay) = (args.headed, args.pin_digest, replay);
    (options.policy, options.viewport) = (args.policy, args.viewport);
    (options.session, options.sign_in) = (args.session, args.sign_in);
    (options.save_healed_to, options.repair_store) = (args.save_healed_to, args.repair_store);
    options.approvals = args.asking.options()?;
    args.reference.apply(&mut options)?;
    if options.request_id.is_none() {
        options.request_id = options.run_dir.as_deref().and_then(run_flags::reserved_by_the_agent);
    }
    let built_in = oaf_agent::start_triage_for(&mut options)?;
    if built_in.is_some() {
        say!("This bundle was taught on the built-in triage app, so it runs on a new copy of that.");
    }
    if let Some(list) = args.list.options(&options.bundle)? {
        if args.after_a_stop.self_repair {
            return Err("--self-repair is for one entry; run the row that stopped with --param".into());
        }
        return crate::worklist::run(options, &list, args.dry_run, built_in.is_some());
    }
    let run = Run::prepare(&options)?;
    run.warnings().iter().for_each(|warning| warn!("warning: {warning}"));
    let is_gated = run.approval_mode() != ApprovalMode::NotGated;
    if args.dry_run {
        say!("The bundle, the parameters and the set-up are in order. A run would:");
        run.steps().iter().zip(1..).for_each(|(step, number)| say!("  {number}. {step}"));
        if is_gated {
            say!(
                "It would ask before saving, so it needs a terminal, an approver or --approval-mode not_gated."
            );
        }
        say!("This was a dry run. Nothing was written.");
        return Ok(DONE);
    }

    let mut attendant = Attendant::new(&options.approvals, options.run_dir.as_deref())?;
    let result = args.after_a_stop.execute(run, &options, &mut attendant)?;
    Ok(if result.is_success() { DONE } else { STOPPED })
}

fn viewport(size: &str) -> Result<[u32; 2], &'static str> {
    let sides =
        size.split_once(['x', 'X']).and_then(|(wide, high)| Some([wide.parse().ok()?, high.parse().ok()?]));
    sides.ok_or("give a size such as 1280x800")
}

pub fn explain(run: &Path) -> Outcome {
    say!("{}", RunResult::load(run)?.explain().trim_end());
    Ok(DONE)
}

pub fn show_progress(progress: Progress<'_>) {
    match progress {
        Progress::Step { number, of, intent } => say!("  [{number}/{of}] {intent}"),
        Progress::AwaitingAnswer => say!("  {}", crate::approval::how_to_answer(None)),
        Progress::ReadingBack => say!("  reading the record back"),
        _ => {}
    }
}

pub fn show_result(result: &RunResult) {
    say!("{}: {}", result.outcome().as_str(), result.summary());
    result.details().iter().for_each(|detail| say!("  {detail}"));
    if !result.is_success() || result.next_step().len() > "Nothing.".len() {
        say!("What to do: {}", result.next_step());
    }
    result.warnings().iter().for_each(|warning| warn!("warning: {warning}"));
    say!("Request id: {}\nReport: {}", result.request_id(), result.report_page().display());
}

pub fn params(file: Option<&Path>, pairs: &[String]) -> Result<Params, Box<dyn std::error::Error>> {
    let mut given = Params::new();
    for pair in pairs {
        let (name, value) =
            pair.split_once('=').ok_or_else(|| format!("--param takes NAME=VALUE, but got {pair:?}"))?;
        if given.insert(name.to_owned(), value.to_owned()).is_some_and(|earlier| earlier != value) {
            return Err(format!("--param {name} is given twice, with different values").into());
        }
    }
    let mut params = file.map(openadapt_flow::read_params).transpose()?.unwrap_or_default();
    params.extend(given);
    Ok(params)
}
