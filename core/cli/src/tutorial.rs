//! `tutorial` and `demo-record`, on the built-in triage app.

use crate::terminal::shell_word;
use crate::{DONE, Outcome, STOPPED, compile, demo, run};
use oaf_agent::{Stage, TriageLesson, Tutorial};
use oaf_clinic::{Triage, triage};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder [default: ./openadapt-tutorial, then -2, -3, ...]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The program's name
    #[arg(long, default_value = triage::WORKFLOW_NAME)]
    name: String,
    /// Show the browser's window
    #[arg(long)]
    headed: bool,
    /// Run once more, on an app that says "saved" and stores nothing
    #[arg(long)]
    break_it: bool,
    /// No receipt is written anyway.
    #[arg(long, hide = true)]
    no_receipt: bool,
}

#[derive(clap::Args)]
pub struct RecordArgs {
    /// The folder to write the recording to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The note that is typed
    #[arg(long, value_name = "TEXT", default_value = triage::NOTE)]
    note_text: String,
    /// The name of the parameter that it becomes
    #[arg(long, value_name = "NAME", default_value = triage::PARAM)]
    param_name: String,
    /// Show the browser's window
    #[arg(long)]
    headed: bool,
}

pub fn main(args: Args) -> Outcome {
    let out = demo::folder(args.out.as_deref(), "openadapt-tutorial")?;
    let bundle = shell_word(&out.join("bundle").to_string_lossy());
    say!("Recording: a script adds a triage note to a referral, as a person would.");
    let tutorial = Tutorial { out, name: args.name, headed: args.headed, break_it: args.break_it };
    let as_expected = tutorial.run(&Triage::start(0)?, &mut |stage| match stage {
        Stage::Recorded(folder) => say!("Wrote {}.\n", folder.display()),
        Stage::Compiled(draft) => compile::show(draft),
        Stage::Certified(verdict) => say!("\n{verdict}"),
        Stage::Ran { broken, result, records } => {
            let app =
                if broken { "an app that says \"saved\" and stores nothing" } else { "the healthy app" };
            say!("\nA run with another note, on {app}:");
            run::show_result(result);
            say!("Records in the app's store: {records}");
        }
    })?;
    say!("\nTo run it yourself: openadapt-flow run {bundle} --param note=TEXT");
    Ok(if as_expected { DONE } else { STOPPED })
}

pub fn record(args: &RecordArgs) -> Outcome {
    let app = Triage::start(0)?;
    TriageLesson::from_sign_in(&app.url(), &args.out, args.headed, &args.param_name, &args.note_text)
        .record()?;
    say!("Recording written to {}", args.out.display());
    Ok(DONE)
}
