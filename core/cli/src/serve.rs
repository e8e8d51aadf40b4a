//! `serve`, `emit-skill` and `emit-mcp`.

mod authoring;
mod lacking;

use crate::signals::Signals;
use crate::{DONE, Outcome};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Parser};
use lacking::Lacking;
use oaf_agent::{Guarding, Mode, Production, Repairing, ServeOptions, Skill};
use openadapt_flow::{ApprovalMode, Profile, RunOptions};
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// attended adds a person's decisions on paused runs. With --bundles and no mode the server only reads [default without --bundles: sandbox]
    #[arg(long, value_name = "sandbox|production|attended", hide_possible_values = true,
        value_parser = ["sandbox", "production", "attended"])]
    mode: Option<String>,
    /// One bundle, or a folder of them
    #[arg(long, value_name = "DIR")]
    bundles: Option<PathBuf>,
    #[command(flatten)]
    run: EachRun,
    /// Holds each run's report and the request ids [default: $OPENADAPT_AGENT_RUNS_DIR or ~/.openadapt/runs]
    #[arg(long, value_name = "DIR")]
    runs_dir: Option<PathBuf>,
    /// Cancel a run that has not reached its save by then
    #[arg(long, value_name = "SECONDS", default_value_t = 600.0)]
    timeout: f64,
    /// How many runs go on at once, each in its own browser
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=32))]
    parallel: u8,
    /// simulated gives fixed results and opens no browser; auto is the same as flow
    #[arg(long, value_name = "ENGINE", value_parser = ["auto", "flow", "simulated"])]
    sandbox_engine: Option<String>,
    /// Let record values, paths and screen text go to the client
    #[arg(long)]
    allow_protected_export: bool,
    /// For made-up data only: an input that is left out takes the demonstration's value
    #[arg(long)]
    allow_synthetic_recorded_defaults: bool,
    /// Let callers of the deprecated run tools name the app's address
    #[arg(long)]
    allow_url_override: bool,
    /// Name the agent, and let it answer the approval requests of other agents' runs, under a person's grant
    #[arg(long, value_name = "ID", requires = "bundles", value_parser = agent_id)]
    delegate_approvals: Option<String>,
    /// A file in which a person lets the agent see stopped pages, and show a repair on them
    #[arg(long, value_name = "FILE", requires = "bundles")]
    repair_access: Option<PathBuf>,
    /// Holds the store of those repairs [default: .repair in the runs folder]
    #[arg(long, value_name = "DIR", requires = "bundles")]
    repair_dir: Option<PathBuf>,
    /// How long a stopped page stays open for a repair
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = crate::mend::hold_time)]
    hold_on_halt: Duration,
    /// Serve only the guard's tools, with this verify file
    #[arg(long, value_name = "VERIFY_YAML", requires_all = ["guard_tasks", "guard_state"],
        conflicts_with_all = ["mode", "bundles", "tutorial", "allow_run", "allow_attended_actions", "approval_mode", "approval_wait", "ledger"])]
    guard: Option<PathBuf>,
    /// The folder of TASK_ID.json files
    #[arg(long, value_name = "DIR", requires = "guard")]
    guard_tasks: Option<PathBuf>,
    /// The folder that remembers which tasks were saved
    #[arg(long, value_name = "DIR", requires = "guard")]
    guard_state: Option<PathBuf>,
    /// [default: each_item]
    #[arg(long, value_name = "MODE", requires = "guard", value_parser = approval_mode())]
    guard_approval: Option<ApprovalMode>,
    #[command(flatten)]
    authoring: authoring::Authoring,
    /// The older name of --mode production
    #[arg(long, hide = true)]
    allow_run: bool,
    /// The older way to ask for the tools of --mode attended
    #[arg(long, hide = true, requires = "bundles")]
    allow_attended_actions: bool,
    /// The older name of --mode sandbox
    #[arg(long, hide = true)]
    tutorial: bool,
    /// The reference's way to give flags to each run.
    #[arg(long, hide = true, allow_hyphen_values = true)]
    extra_run_arg: Vec<String>,
    /// There are no job tools to turn off.
    #[arg(long, hide = true)]
    no_ledger: bool,
    #[command(flatten)]
    lacking: Lacking,
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct ExtraRunArgs {
    #[command(flatten)]
    run: EachRun,
}

#[derive(clap::Args)]
struct EachRun {
    /// Which saves wait for a signed yes [default: the deploy file's, or each_item]
    #[arg(long, value_name = "MODE", value_parser = approval_mode())]
    approval_mode: Option<ApprovalMode>,
    /// How long a save waits for its yes [default: 900]
    #[arg(long, value_name = "SECONDS", value_parser = approval_wait)]
    approval_wait: Option<Duration>,
    /// The agent's name in approval requests. It can never answer its own
    #[arg(long, value_name = "ID", value_parser = agent_id)]
    started_by: Option<String>,
    /// A grant that a person signed, which lets the agents that it names answer this server's saves
    #[arg(long, value_name = "GRANT", alias = "approver-grant")]
    approver_policy: Option<PathBuf>,
    /// The folder of the approver roster
    #[arg(long, value_name = "DIR")]
    key_dir: Option<PathBuf>,
    /// The public key that the roster must descend from, where neither the deploy file nor `approver setup` pins one
    #[arg(long, value_name = "HEX")]
    approver_root: Option<String>,
    /// The app's address, in place of the deploy file's
    #[arg(long)]
    url: Option<String>,
    /// A deploy file to use in place of each bundle's own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Refuse a program that fails this policy: permissive, clinical-write, or a file
    #[arg(long)]
    policy: Option<String>,
    /// A ledger to share with other commands [default: $OPENADAPT_FLOW_LEDGER, or one in the runs folder]
    #[arg(long, value_name = "FILE")]
    ledger: Option<PathBuf>,
    /// Let a model propose a control in place of one that has gone, but never the save
    #[arg(long)]
    allow_model_grounding: bool,
    /// Show the browser's window
    #[arg(long)]
    headed: bool,
    #[arg(long, hide = true, value_parser = PossibleValuesParser::new(["demo", "standard", "regulated"]).map(|name| match name.as_str() {
        "demo" => Profile::Demo,
        "regulated" => Profile::Regulated,
        _ => Profile::Standard,
    }))]
    profile: Option<Profile>,
    /// Both always hold here.
    #[arg(long, hide = true, alias = "durable", action = ArgAction::Count)]
    allow_unencrypted: u8,
}

fn approval_wait(seconds: &str) -> Result<Duration, &'static str> {
    let seconds = seconds.parse().ok().filter(|seconds| (0.0..=14_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give 0 to 14400 seconds")
}

fn agent_id(id: &str) -> Result<String, &'static str> {
    let fits = id.len() <= 256
        && id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && id.chars().all(|one| one.is_ascii_alphanumeric() || "._:@/-".contains(one));
    fits.then(|| id.to_owned()).ok_or("give a name such as agent:billing, of letters, digits and ._:@/-")
}

fn approval_mode() -> impl TypedValueParser<Value = ApprovalMode> {
    PossibleValuesParser::new(["each_item", "problems_only", "not_gated"]).map(|mode| match mode.as_str() {
        "not_gated" => ApprovalMode::NotGated,
        "problems_only" => ApprovalMode::ProblemsOnly,
        _ => ApprovalMode::EachItem,
    })
}

pub fn main(mut args: Args) -> Outcome {
    if let Some(refusal) = args.lacking.0.take() {
        return Err(refusal.into());
    }
    let extra = ExtraRunArgs::try_parse_from(&args.extra_run_arg).map(|extra| extra.run).map_err(|why| {
        format!(
            "--extra-run-arg: {}",
            why.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ")
        )
    })?;
    let timeout = Duration::try_from_secs_f64(args.timeout).ok().filter(|limit| !limit.is_zero());
    let options = ServeOptions {
        runs_dir: args.runs_dir.take(),
        timeout: timeout.ok_or("--timeout must be more than zero seconds")?,
        parallel: args.parallel.into(),
        headed: args.run.headed || extra.headed,
        export_protected: args.allow_protected_export,
        log: |line| warn!("{line}"),
    };
    let mode = mode(args, extra)?;
    let signals = Signals::catch()?;
    oaf_agent::serve(mode, options, &|| signals.raised())?;
    Ok(DONE)
}

fn mode(args: Args, extra: EachRun) -> Result<Mode, &'static str> {
    let mut run = RunOptions::default();
    run.approvals.wait = extra.approval_wait.or(args.run.approval_wait);
    run.approvals.grant = extra.approver_policy.or(args.run.approver_policy);
    run.approvals.key_dir = extra.key_dir.or(args.run.key_dir);
    run.approvals.approver_root = extra.approver_root.or(args.run.approver_root);
    let started_by = extra.started_by.or(args.run.started_by);
    if started_by.as_ref().zip(args.delegate_approvals.as_ref()).is_some_and(|(one, other)| one != other) {
        return Err("--started-by and --delegate-approvals name one agent, so they must agree");
    }
    run.approvals.started_by = started_by.or(args.delegate_approvals.clone());
    if let (Some(verify), Some(tasks), Some(state)) = (args.guard, args.guard_tasks, args.guard_state) {
        return Ok(Mode::Guard(Guarding {
            verify,
            tasks,
            state,
            approval: args.guard_approval.unwrap_or_default(),
            approvals: run.approvals,
        }));
    }
    (run.url, run.config) = (extra.url.or(args.run.url), extra.config.or(args.run.config));
    (run.policy, run.ledger) = (extra.policy.or(args.run.policy), extra.ledger.or(args.run.ledger));
    run.approval_mode = extra.approval_mode.or(args.run.approval_mode);
    run.profile = extra.profile.or(args.run.profile);
    run.allow_model_grounding = extra.allow_model_grounding || args.run.allow_model_grounding;
    if let Some(mode) = args.authoring.mode(&run)? {
        return Ok(mode);
    }
    match (args.mode.as_deref().or(args.tutorial.then_some("sandbox")), args.bundles) {
        (Some("attended"), None) => Err("--mode attended needs --bundles"),
        (Some("production"), None) => Err("--mode production needs --bundles"),
        (Some("sandbox"), Some(_)) => {
            Err("the sandbox has its own workflow; leave out --bundles, or use --mode production")
        }
        (_, None)
            if run.url.is_some() || run.config.is_some() || run.policy.is_some() || run.ledger.is_some() =>
        {
            Err("--url, --config, --policy and --ledger need --bundles; the sandbox has its own app")
        }
        (_, None) if run.allow_model_grounding => Err("--allow-model-grounding needs --bundles"),
        (_, None) if run.approval_mode.is_some_and(|mode| mode != ApprovalMode::NotGated) => {
            Err("the sandbox asks for no approval; leave out --approval-mode")
        }
        (_, None) => Ok(Mode::Sandbox { simulated: args.sandbox_engine.as_deref() == Some("simulated") }),
        (_, Some(_)) if args.sandbox_engine.as_deref() == Some("simulated") => {
            Err("--sandbox-engine simulated is for the sandbox; runs of --bundles are always real")
        }
        (None, Some(_)) if args.delegate_approvals.is_some() && !args.allow_run => {
            Err("--delegate-approvals needs --mode production or --mode attended")
        }
        (mode, Some(bundles)) => Ok(Mode::Production(Box::new(Production {
            bundles,
            allow_run: mode.is_some() || args.allow_run,
            attended: mode == Some("attended") || args.allow_attended_actions,
            delegated: args.delegate_approvals.is_some(),
            repairing: args.repair_access.map(|access| Repairing {
                access,
                dir: args.repair_dir,
                hold: args.hold_on_halt,
            }),
            run,
            recorded_defaults: args.allow_synthetic_recorded_defaults,
            url_override: args.allow_url_override,
        }))),
    }
}

#[derive(clap::Args)]
pub struct SkillArgs {
    /// The folder that `compile` wrote
    bundle: PathBuf,
    /// The folder in which to make the skill's folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Tell the agent to call `serve`'s tools rather than this command, and leave the bundle out
    #[arg(long)]
    mcp: bool,
    /// With --mcp, copy the bundle too; it holds the demonstration's values
    #[arg(long)]
    include_bundle: bool,
}

pub fn emit_skill(args: &SkillArgs) -> Outcome {
    let skill = if args.mcp { Skill::Mcp { include_bundle: args.include_bundle } } else { Skill::Command };
    say!("Skill written to {}", oaf_agent::emit_skill(&args.bundle, &args.out, skill)?.display());
    Ok(DONE)
}

#[derive(clap::Args)]
pub struct ServerArgs {
    /// The folder that `compile` wrote
    bundle: PathBuf,
    /// The Python file to write; the bundle is copied beside it
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn emit_mcp(args: &ServerArgs) -> Outcome {
    say!("MCP server written to {}", oaf_agent::emit_mcp(&args.bundle, &args.out)?.display());
    Ok(DONE)
}
