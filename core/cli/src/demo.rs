//! `demo`: the three commands, for real, against the built-in clinic.

use crate::signals::Signals;
use crate::{DONE, Outcome, STOPPED, compile, run};
use oaf_clinic::{Clinic, Fault};
use openadapt_flow::{
    ApprovalMode, CompileOptions, Draft, Hand, Hooks, RecordOptions, Recorder, Run, RunOptions, RunResult,
};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder for the page and its evidence [default: ./openadapt-demo, then -2, -3, ...]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the page, but do not open it
    #[arg(long)]
    no_open: bool,
    /// Show the browser's window
    #[arg(long)]
    headed: bool,
    /// Every stage is printed anyway.
    #[arg(long, short, hide = true)]
    verbose: bool,
}

pub fn main(args: &Args) -> Outcome {
    let out = folder(args.out.as_deref(), "openadapt-demo")?;
    openadapt_flow::find_browser()?;
    openadapt_flow::host::program::create_private_dir(&out)?;
    let signals = Signals::catch()?;
    let database = out.join("clinic.db");
    let clinic = Clinic::start(&database, 0)?;

    say!("1. Recording: a script adds one claim for patient K-2041, as a person would.");
    let mut options = RecordOptions::new(clinic.url(), out.join("recording"));
    options.params = ["member", "amount", "note"].map(String::from).to_vec();
    (options.verify, options.headless) = (Some(format!("sqlite:{}", database.display())), !args.headed);
    let mut recorder = Recorder::start(&options)?;
    let hand = recorder.hand();
    let person = std::thread::spawn(move || add_a_claim(&hand));
    recorder.listen_until(|| person.is_finished() || signals.raised());
    recorder.finish()?;
    person.join().map_err(|_| "the demonstration failed")??;

    say!("\n2. Compiling.");
    let draft = Draft::compile(&CompileOptions::new(&options.out, out.join("bundle"), "add-claim"))?;
    compile::show(&draft);
    let bundle = draft.accept()?;

    let add = |name: &str, values: [&str; 3]| -> openadapt_flow::Result<RunResult> {
        let mut options = RunOptions::new(&bundle);
        options.params = ["member", "amount", "note"]
            .into_iter()
            .zip(values)
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        (options.request_id, options.run_dir, options.ledger) =
            (Some(name.into()), Some(out.join(name)), Some(out.join("ledger.db")));
        (options.approval_mode, options.headed, options.screenshot) =
            (Some(ApprovalMode::NotGated), args.headed, true);
        let (canceled, mut progress) = (|| signals.raised(), run::show_progress);
        let hooks = Hooks::default().progress(&mut progress).canceled(&canceled);
        Run::prepare(&options)?.execute(hooks).inspect(run::show_result)
    };
    say!("\n3. Running it for another patient, K-3307, whose number two others extend.");
    let honest = add("honest", ["K-3307", "19.95", "Follow-up in two weeks"])?;
    say!("\n4. Running it again, on an app that says \"Saved\" and drops the note.");
    clinic.set_fault(Fault::DropNote);
    let dropped = add("dropped-note", ["K-3307", "42.50", "Allergic to penicillin"])?;

    let intro = "One task was shown once, then run twice with no model. Both screens say \"Saved\". Only the app's own records tell the two apart.";
    let runs = [
        ("The honest app", "It stores what was entered.", &honest),
        (
            "The app that drops the note",
            "It says \"Saved\", and stores the claim without its note.",
            &dropped,
        ),
    ];
    let page = out.join("index.html");
    openadapt_flow::host::program::write_private(
        &page,
        &openadapt_flow::side_by_side("Two saves that look alike", intro, &runs),
    )?;
    say!("\nBoth runs side by side: {}", page.display());
    let has_a_display = cfg!(any(windows, target_os = "macos"))
        || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    if has_a_display && !args.no_open && crate::terminal::has_a_person() {
        let _ = open::that_detached(&page);
    }
    let as_expected =
        honest.is_success() && dropped.outcome() == openadapt_flow::Outcome::ReconciliationRequired;
    Ok(if as_expected { DONE } else { STOPPED })
}

fn add_a_claim(hand: &Hand) -> openadapt_flow::Result<()> {
    hand.type_text("#member", "K-2041")?;
    hand.click("#search")?;
    hand.click("a.open")?;
    hand.type_text("#amount", "18.75")?;
    hand.type_text("#note", "Annual check-up")?;
    hand.click("#save")
}

/// The given folder if it is new or empty, or else the first free one of `name`, `name-2` and so on.
pub fn folder(given: Option<&Path>, name: &str) -> Result<PathBuf, String> {
    match given {
        Some(path) if path.is_file() || path.read_dir().is_ok_and(|mut entries| entries.next().is_some()) => {
            Err(format!("{} is not empty; give --out a new folder", path.display()))
        }
        Some(path) => Ok(path.to_owned()),
        None => {
            let names = (1..10_000)
                .map(|number| if number == 1 { name.to_owned() } else { format!("{name}-{number}") });
            names
                .map(PathBuf::from)
                .find(|path| !path.exists())
                .ok_or_else(|| "give --out a new folder".to_owned())
        }
    }
}
