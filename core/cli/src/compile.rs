//! `compile` and `lint`.

use crate::terminal::{self, shell_word};
use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::{CompileOptions, Draft, Severity};
use std::path::PathBuf;
use std::time::Duration;

const ANSWER_LIMIT: Duration = Duration::from_secs(900);

#[derive(clap::Args)]
pub struct Args {
    /// The folder that `record` wrote
    recording: PathBuf,
    /// The folder to write the bundle to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// What to call the program
    #[arg(long)]
    name: String,
    /// Accept the proposed record checks without being asked
    #[arg(long)]
    accept_checks: bool,
    /// Do not compare other rows and tables, for a store that others write to as well
    #[arg(long)]
    no_audit: bool,
    /// Make parameters of these typed values, by the names that an earlier compile proposed
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    accept_params: Vec<String>,
    /// A JSON file that gives each proposed name an action: confirm, rename, secret or constant
    #[arg(long, value_name = "FILE", conflicts_with = "accept_params")]
    params_from: Option<PathBuf>,
    /// The reference asks about parameters here; we never do.
    #[arg(long, hide = true)]
    no_confirm_params: bool,
}

#[derive(clap::Args)]
pub struct LintArgs {
    /// The folder that `compile` wrote
    bundle: PathBuf,
    /// Exit 1 for a warning too
    #[arg(long)]
    strict: bool,
}

pub fn main(args: Args) -> Outcome {
    let mut options = CompileOptions::new(args.recording, args.out, args.name);
    options.no_audit = args.no_audit;
    let accepted = args.accept_params.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
    accepted.for_each(|name| options.accept_param(name));
    if let Some(path) = args.params_from {
        options.read_param_decisions(path)?;
    }
    let draft = Draft::compile(&options)?;
    show(&draft);
    let proposed = draft.proposed_params();
    if !proposed.is_empty() && !args.no_confirm_params {
        say!("To vary a typed value, compile again with --accept-params and any of: {}", proposed.join(", "));
    }
    let checked = !draft.checks().is_empty();
    if checked && !args.accept_checks {
        if !terminal::has_a_person() {
            return Err("the checks above need a yes; run this at a terminal, or add --accept-checks".into());
        }
        if !terminal::confirm("Are these the right checks?", ANSWER_LIMIT, &|| false) {
            return Err("the checks were not accepted, so no bundle was written".into());
        }
    }
    let params: String =
        draft.params().iter().map(|name| format!(" --param {}=VALUE", shell_word(name))).collect();
    let secrets = draft.secret_variables();
    let folder = draft.accept()?;
    let bundle = shell_word(&folder.to_string_lossy());
    say!("Wrote {bundle}.");
    if openadapt_flow::api::show(&folder).is_ok_and(|listing| !listing.api_steps.is_empty()) {
        say!("It could save by the app's own request, with no browser: openadapt-flow api show {bundle}");
    }
    if !secrets.is_empty() {
        say!("A run needs {} in its environment.", secrets.join(" and "));
    }
    say!("Next: openadapt-flow {} {bundle}{params} --request-id ID", if checked { "run" } else { "replay" });
    Ok(DONE)
}

pub fn show(draft: &Draft) {
    say!("Steps:");
    draft.steps().iter().zip(1..).for_each(|(step, number)| say!("  {number}. {step}"));
    let (checks, gaps) = (draft.checks(), draft.gaps());
    if !checks.is_empty() {
        let saves = draft.steps().iter().filter(|step| step.ends_with("(this saves)")).count();
        let when = if saves > 1 { format!("each of the {saves} saves") } else { "the save".to_owned() };
        say!("After {when}, each run checks in {}:", draft.record_source());
        checks.iter().for_each(|check| say!("  - {check}."));
    }
    if !gaps.is_empty() {
        say!("Worth knowing:");
        gaps.iter().for_each(|gap| say!("  - {}", gap.message));
    }
}

pub fn lint(args: &LintArgs) -> Outcome {
    let gaps = openadapt_flow::lint(&args.bundle)?;
    gaps.iter().for_each(|gap| say!("{gap}"));
    if gaps.iter().all(|gap| gap.severity == Severity::Info) {
        say!("No gaps: the record and every entered value are checked.");
    }
    let failing = if args.strict { Severity::Warning } else { Severity::Error };
    Ok(if gaps.iter().any(|gap| gap.severity <= failing) { STOPPED } else { DONE })
}
