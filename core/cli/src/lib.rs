//! The `openadapt-flow` command. Each verb converts its arguments, delegates, and prints.

#[macro_use]
mod terminal;

mod api;
mod approval;
mod approvers;
mod branches;
mod browser_guard;
mod checks;
mod compile;
mod compile_agent;
mod compose;
mod console;
mod demo;
mod doctor;
mod encryption;
mod help;
mod intake;
mod mend;
mod no_outbound;
mod reconcile;
mod record;
mod redact;
mod repair;
mod resume;
mod run;
mod run_flags;
mod seal;
mod serve;
mod service;
mod sign_in;
mod signals;
mod tutorial;
mod undo;
mod variants;
mod verify_run;
mod visualize;
mod worklist;

use clap::{CommandFactory, FromArgMatches, Parser};
use std::ffi::OsString;
use std::path::PathBuf;

/// The verb did what was asked.
const DONE: u8 = 0;
/// It ran, and the result needs a look.
const STOPPED: u8 = 1;
/// It did not begin, and wrote nothing.
const REFUSED: u8 = 2;

/// The reference's verbs for its vendor's hosted service and its qualification campaigns.
const OUT_OF_SCOPE: [&str; 13] = [
    "connect",
    "connector",
    "countersign",
    "login",
    "propose-qualification",
    "pull",
    "push",
    "qualify",
    "report-break",
    "report-run",
    "serve-execute",
    "serve-reward",
    "validate-hosted",
];

type Outcome = Result<u8, Box<dyn std::error::Error>>;

/// Show a data-entry task once, then run it with a checked save.
#[derive(Parser)]
#[command(name = "openadapt-flow", version = openadapt_flow::VERSION, no_binary_name = true, bin_name = "openadapt-flow", arg_required_else_help = true)]
enum Verb {
    /// Record a task as you do it once, in a browser or a desktop app
    Record(record::Args),
    /// Sign in to an app once, and save the session
    SignIn(sign_in::Args),
    /// Turn a recording into a bundle: a program, and the checks on its save
    Compile(compile::Args),
    #[command(flatten)]
    Branches(branches::Verb),
    /// Name each gap in what a program checks
    Lint(compile::LintArgs),
    /// Draw a program as a page, or as Mermaid
    Visualize(visualize::Args),
    /// Say whether a program meets a policy
    Certify(checks::CertifyArgs),
    /// Write a proposed record check as files to edit
    ScaffoldVerifier(checks::ScaffoldArgs),
    /// Make a new bundle with the record checks of a binding file
    BindRecordChecks(checks::BindArgs),
    /// Run a program: confirm the record, save once, read it back
    Run(run::Args),
    /// Rehearse a program: it does save, but reads nothing back
    Replay(run::Args),
    /// Make a bundle that runs a program for each row of a list
    ForEach(worklist::ForEachArgs),
    /// Fill a program's parameters from a PDF, a fax or a mail
    Intake(intake::Args),
    /// Check a write that your own script or agent makes
    VerifyRun(Box<verify_run::Args>),
    /// Serve workflows to an agent over MCP; with no flags, a sandbox
    Serve(Box<serve::Args>),
    /// Run jobs from an inbox folder, unattended
    #[command(subcommand)]
    Service(service::Command),
    /// Write an Agent Skill for a program
    EmitSkill(serve::SkillArgs),
    /// Write a script that serves one program over MCP
    EmitMcp(serve::ServerArgs),
    /// Explain what happened in a run
    Explain {
        /// A run folder, or its report.json
        run: PathBuf,
    },
    /// Settle a save that the store did not confirm
    Reconcile(reconcile::Args),
    #[command(flatten)]
    Resume(resume::Verb),
    /// Review, try, approve and roll out a repaired bundle
    Repair(repair::Args),
    #[command(flatten)]
    Undo(undo::Verb),
    #[command(flatten)]
    Console(console::Verb),
    #[command(flatten)]
    Approvers(approvers::Verb),
    #[command(flatten)]
    BrowserGuard(browser_guard::Verb),
    #[command(flatten)]
    CompileAgent(compile_agent::Verb),
    /// Join programs into one that goes from app to app
    Compose(compose::Args),
    /// Like `compose`, but refer to each program by its digest rather than copy it
    Process(compose::ProcessArgs),
    #[command(flatten)]
    Variants(variants::Verb),
    #[command(flatten)]
    Mend(mend::Verb),
    #[command(flatten)]
    Redact(redact::Verb),
    /// Say what this computer can drive, and what is missing
    Doctor(doctor::Args),
    /// List or change the addresses that no-outbound mode allows
    #[command(subcommand)]
    NoOutbound(no_outbound::Command),
    /// Lend this desktop to a run or a recording on another computer
    #[command(disable_help_flag = true)]
    Relay {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Save by the request that the app itself sends, with no browser
    #[command(subcommand)]
    Api(api::Command),
    #[command(flatten)]
    Encryption(encryption::Verb),
    /// Sign a report or a file, or check its signature
    LocalSeal(seal::Args),
    /// List or answer requests for approval from a script, in JSON
    #[command(subcommand)]
    ItemApproval(approval::ItemApproval),
    /// Review and admit an agent's programs; manage keys and the approver roster
    #[command(subcommand)]
    Jit(approval::Jit),
    /// Record, compile and run a task on a built-in clinic app
    Demo(demo::Args),
    /// A shorter demo, on a built-in triage app
    Tutorial(tutorial::Args),
    /// Record a scripted task on the tutorial's triage app
    DemoRecord(tutorial::RecordArgs),
}

/// Runs the command and returns its exit status. `args` leaves out the program's name.
pub fn main(args: Vec<OsString>) -> u8 {
    let name = args.first().map(|name| name.to_string_lossy().into_owned()).unwrap_or_default();
    if OUT_OF_SCOPE.contains(&name.as_str()) {
        warn!(
            "`{name}` is out of scope for this implementation, which has no hosted service and no qualification campaigns."
        );
        return REFUSED;
    }
    let matches = help::by_topic(Verb::command()).try_get_matches_from(args);
    let verb = match matches.and_then(|mut matches| Verb::from_arg_matches_mut(&mut matches)) {
        Ok(verb) => verb,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { REFUSED } else { DONE };
        }
    };
    // Scripts written for the reference look for a run's refusal on standard output.
    let is_a_run = matches!(verb, Verb::Run(_) | Verb::Replay(_));
    // The first look fixes the allow list, and the service has one of its own.
    let mode = if matches!(verb, Verb::Service(_)) { Ok(()) } else { openadapt_flow::no_outbound::check() };
    let outcome = match verb {
        // It comes first, since it may be needed to make the allow file.
        Verb::NoOutbound(command) => no_outbound::main(command),
        _ if mode.is_err() => mode.map(|()| REFUSED).map_err(Into::into),
        Verb::Record(args) => record::main(args),
        Verb::SignIn(args) => sign_in::main(args),
        Verb::Compile(args) => compile::main(args),
        Verb::Branches(verb) => branches::main(verb),
        Verb::Lint(args) => compile::lint(&args),
        Verb::Visualize(args) => visualize::main(&args),
        Verb::Certify(args) => checks::certify(&args),
        Verb::ScaffoldVerifier(args) => checks::scaffold(args),
        Verb::BindRecordChecks(args) => checks::bind(&args),
        Verb::Run(args) => run::main(args, false),
        Verb::Replay(args) => run::main(args, true),
        Verb::ForEach(args) => worklist::for_each(args),
        Verb::Intake(args) => intake::main(args),
        Verb::VerifyRun(args) => verify_run::main(*args),
        Verb::Serve(args) => serve::main(*args),
        Verb::Service(command) => service::main(command),
        Verb::EmitSkill(args) => serve::emit_skill(&args),
        Verb::EmitMcp(args) => serve::emit_mcp(&args),
        Verb::Explain { run } => run::explain(&run),
        Verb::Reconcile(args) => reconcile::main(&args),
        Verb::Resume(verb) => resume::main(verb),
        Verb::Repair(args) => repair::main(args),
        Verb::Undo(verb) => undo::main(verb),
        Verb::Console(verb) => console::main(verb),
        Verb::Approvers(verb) => approvers::main(verb),
        Verb::BrowserGuard(verb) => browser_guard::main(verb),
        Verb::CompileAgent(verb) => compile_agent::main(verb),
        Verb::Compose(args) => compose::main(&args),
        Verb::Process(args) => compose::process(&args),
        Verb::Variants(verb) => variants::main(verb),
        Verb::Mend(verb) => mend::main(verb),
        Verb::Redact(verb) => redact::main(verb),
        Verb::Doctor(args) => doctor::main(&args),
        Verb::Relay { args } => Ok(oaf_desktop::relay::main(args)),
        Verb::Api(command) => api::main(command),
        Verb::Encryption(verb) => encryption::main(verb),
        Verb::LocalSeal(args) => seal::main(&args),
        Verb::ItemApproval(verb) => approval::item_approval(verb),
        Verb::Jit(verb) => approval::jit(verb),
        Verb::Demo(args) => demo::main(&args),
        Verb::Tutorial(args) => tutorial::main(args),
        Verb::DemoRecord(args) => tutorial::record(&args),
    };
    if is_a_run && matches!(outcome, Ok(STOPPED)) {
        no_outbound::tell_refusals();
    }
    outcome.unwrap_or_else(|why| {
        let why = why.to_string();
        let message = format!("{name} REFUSED: {}.", why.trim_end_matches('.'));
        if is_a_run {
            say!("{message} Nothing was written.")
        } else {
            warn!("{message}")
        }
        REFUSED
    })
}
