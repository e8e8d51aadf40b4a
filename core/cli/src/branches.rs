//! `induce`, `disambiguate`, `teach`, `teach-branch` and `mine`.

use crate::terminal::{self, shell_word};
use crate::{DONE, Outcome, REFUSED, STOPPED};
use openadapt_flow::branches::{
    self, Disambiguation, Doubt, InduceOptions, MineOptions, Question, TeachOptions,
};
use openadapt_flow::repair::{DEFAULT_STORE, RepairStore};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::time::Duration;

const ANSWER_LIMIT: Duration = Duration::from_secs(900);

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Make one program of several recordings, or say what to record next
    Induce(InduceArgs),
    /// Ask what a single recording left open
    Disambiguate(DisambiguateArgs),
    /// Add a branch from a stopped run and a recording of its fix
    Teach(TeachArgs),
    /// Add a branch from several stops with one fix, as a repair candidate
    TeachBranch(TeachBranchArgs),
    /// Propose branches from a folder of many recordings
    Mine(MineArgs),
}

#[derive(clap::Args)]
pub struct InduceArgs {
    /// Two or more folders that `record` wrote
    #[arg(required = true)]
    recordings: Vec<PathBuf>,
    /// The folder to write the bundle to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// What to call the program
    #[arg(long, default_value = "induced-program")]
    name: String,
    /// Say which recordings show something that no other does
    #[arg(long)]
    held_out: bool,
    /// Also write the result as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// At a terminal, accept the proposed record checks without being asked
    #[arg(long)]
    accept_checks: bool,
    /// Do not compare other rows and tables, for a store that others write to as well
    #[arg(long)]
    no_audit: bool,
    /// The reference's ways to settle a doubt without a recording.
    #[arg(long, hide = true, aliases = ["accept-narrated", "accepted-by"])]
    probe_on: Vec<String>,
}

#[derive(clap::Args)]
pub struct DisambiguateArgs {
    /// The folder that `compile` wrote
    bundle: PathBuf,
    /// Ask each question here
    #[arg(long)]
    interactive: bool,
    /// A JSON file that gives question ids the keys of their answers
    #[arg(long, value_name = "FILE")]
    answers: Option<PathBuf>,
    /// Change the bundle as the answers ask
    #[arg(long)]
    write: bool,
}

#[derive(clap::Args)]
pub struct Bundles {
    /// The program that lacks the branch
    #[arg(long, value_name = "DIR")]
    bundle: PathBuf,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

#[derive(clap::Args)]
pub struct TeachArgs {
    /// The folder of the run that stopped
    run: PathBuf,
    /// A recording that gets past that stop
    #[arg(long, value_name = "RECORDING")]
    fix: PathBuf,
    #[command(flatten)]
    bundles: Bundles,
    /// The reference keeps a library of skills; we do not.
    #[arg(long, hide = true, alias = "library")]
    skill_id: Vec<String>,
}

#[derive(clap::Args)]
pub struct TeachBranchArgs {
    /// A run that stopped and a recording of its fix. Give two or more
    #[arg(long, num_args = 2, value_names = ["RUN", "FIX"], required = true)]
    example: Vec<PathBuf>,
    /// A run of the same bundle that went well
    #[arg(long, value_name = "RUN")]
    normal_run: Vec<PathBuf>,
    #[command(flatten)]
    bundles: Bundles,
    /// The repair store
    #[arg(long, value_name = "DIR", default_value = DEFAULT_STORE)]
    store: PathBuf,
}

#[derive(clap::Args)]
pub struct MineArgs {
    /// A folder of recordings of people doing the task
    folder: PathBuf,
    #[command(flatten)]
    bundles: Bundles,
    /// How many recordings must show a branch
    #[arg(long, value_name = "N", default_value_t = 2)]
    min_support: usize,
    /// The repair store
    #[arg(long, value_name = "DIR", default_value = DEFAULT_STORE)]
    store: PathBuf,
}

pub fn main(verb: Verb) -> Outcome {
    match verb {
        Verb::Induce(args) => induce(args),
        Verb::Disambiguate(args) => disambiguate(&args),
        Verb::Teach(TeachArgs { run, fix, bundles, .. }) => {
            let mut options = TeachOptions::new(bundles.bundle, bundles.out);
            options.examples.push((run, fix));
            teach(&options)
        }
        Verb::TeachBranch(TeachBranchArgs { example, normal_run, bundles, store }) => {
            let mut options = TeachOptions::new(bundles.bundle, bundles.out);
            options.examples =
                example.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
            if options.examples.iter().all(|(run, _)| *run == options.examples[0].0) {
                return Err("give --example for two runs or more; `teach` takes a single one".into());
            }
            (options.normal_runs, options.store) = (normal_run, Some(store));
            teach(&options)
        }
        Verb::Mine(args) => mine(args),
    }
}

fn induce(args: InduceArgs) -> Outcome {
    if !args.probe_on.is_empty() {
        return Err(
            "only a recording settles a doubt here, so there is no --probe-on or --accept-narrated".into()
        );
    }
    let mut options = InduceOptions::new(args.recordings, args.out, args.name);
    (options.no_audit, options.held_out) = (args.no_audit, args.held_out);
    let induction = branches::induce(&options)?;
    if let Some(path) = &args.report {
        let draft = induction.draft.as_ref();
        let report = json!({
            "induction_format": 1,
            "certified": draft.is_some(),
            "steps": draft.map(|draft| draft.steps()),
            "params": draft.map(|draft| draft.params()),
            "checks": draft.map(|draft| draft.checks()),
            "uncertainties": induction.doubts,
            "held_out": Vec::from_iter(induction.held_out.iter().map(|(it, covered)| json!({"recording": it.to_string_lossy(), "covered": covered}))),
        });
        openadapt_flow::host::program::write_output(path, &format!("{report:#}\n"))?;
    }
    let Some(draft) = induction.draft else {
        show_doubts("induce", &induction.doubts);
        return Ok(REFUSED);
    };
    crate::compile::show(&draft);
    for (recording, is_covered) in &induction.held_out {
        let verdict = if *is_covered {
            "the others give the same steps"
        } else {
            "it shows something that the others do not"
        };
        say!("Held out {}: {verdict}.", recording.display());
    }
    let must_ask = !draft.checks().is_empty() && !args.accept_checks && terminal::has_a_person();
    if must_ask && !terminal::confirm("Are these the right checks?", ANSWER_LIMIT, &|| false) {
        return Err("the checks were not accepted, so no bundle was written".into());
    }
    let params = draft.params().join(", ");
    say!("Wrote {}.", word(&draft.accept()?));
    if !params.is_empty() {
        say!("Its parameters are: {params}.");
    }
    Ok(DONE)
}

fn show_doubts(verb: &str, doubts: &[Doubt]) {
    say!("{verb} REFUSED: no bundle was written.");
    for doubt in doubts {
        say!(
            "  - ({}) {}.\n    Record next: {}",
            doubt.code,
            doubt.reason.trim_end_matches('.'),
            doubt.record_next
        );
    }
}

fn disambiguate(args: &DisambiguateArgs) -> Outcome {
    let mut open = Disambiguation::of(&args.bundle)?;
    let asked = open.questions();
    if let Some(path) = &args.answers {
        for (id, key) in openadapt_flow::read_params(path)? {
            open.answer(&id, &key)?;
            say!("{id}: {key}");
        }
    } else if args.interactive {
        for question in &asked {
            show_question(question);
            say!("Answer, or nothing to leave it open:");
            let mut key = String::new();
            std::io::stdin().read_line(&mut key)?;
            if !key.trim().is_empty() {
                open.answer(&question.id, key.trim())?;
            }
        }
    }
    let left = open.questions();
    left.iter().filter(|_| !args.interactive).for_each(show_question);
    if args.write && (args.answers.is_some() || left != asked) {
        open.write(&args.bundle)?;
        say!("Wrote {}.", word(&args.bundle));
    } else if left != asked {
        say!("The bundle is unchanged; add --write to keep these answers.");
    }
    let pressing = left.iter().filter(|question| question.consequential).count();
    say!("Open questions: {}, of which {pressing} must be answered.", left.len());
    Ok(if pressing > 0 { REFUSED } else { DONE })
}

fn show_question(question: &Question) {
    say!(
        "{}{}\n  {}",
        question.id,
        if question.consequential { " (CONSEQUENTIAL)" } else { "" },
        question.prompt
    );
    question.options.iter().for_each(|(key, meaning)| say!("  ({key}) {meaning}"));
}

fn teach(options: &TeachOptions) -> Outcome {
    let taught = branches::teach(options)?;
    if !taught.doubts.is_empty() {
        show_doubts(if options.store.is_some() { "teach-branch" } else { "teach" }, &taught.doubts);
        return Ok(STOPPED);
    }
    say!("Wrote {}, which adds:", word(&options.out));
    taught.added.iter().for_each(|added| say!("  - {added}"));
    if let Some((store, candidate)) = options.store.as_ref().zip(taught.candidate.as_ref()) {
        crate::repair::show_registered(&RepairStore::new(store), candidate);
    }
    Ok(DONE)
}

fn mine(args: MineArgs) -> Outcome {
    let mut options = MineOptions::new(args.folder, args.bundles.bundle, args.bundles.out);
    (options.min_support, options.store) = (args.min_support, args.store);
    let mining = branches::mine(&options)?;
    say!("Recordings that the program already covers: {}.", mining.covered);
    for branch in &mining.branches {
        let fate = match &branch.candidate_id {
            Some(id) => format!("candidate {id}"),
            None if branch.disputed => "not proposed, since people answered it in different ways".to_owned(),
            None => format!("not proposed, since --min-support is {}", options.min_support),
        };
        say!("Seen in {}, {fate}:", branch.recordings.len());
        branch.added.iter().for_each(|added| say!("  - {added}"));
    }
    mining.set_aside.iter().for_each(|(recording, why)| say!("Set aside {recording}: {why}."));
    say!("Wrote {}. No program has changed.", word(&options.out.join("mining.json")));
    if mining.branches.iter().any(|branch| branch.candidate_id.is_some()) {
        say!("Next: openadapt-flow repair list --store {}", word(&options.store));
    }
    Ok(DONE)
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
