//! `compose` and `process`.

use crate::{DONE, Outcome, terminal};
use openadapt_flow::Compose;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A bundle and what to call it; they run in the order given
    #[arg(long, value_name = "NAME=BUNDLE", value_parser = pair)]
    child: Vec<(String, String)>,
    /// Give B's parameter y what A confirmed: its parameter x, or the column x of the row that it wrote
    #[arg(long, value_name = "A.x=B.y", value_parser = pair)]
    handoff: Vec<(String, String)>,
    /// Run this child after those, wherever it was given
    #[arg(long, value_name = "NAME=A,B", value_parser = pair)]
    after: Vec<(String, String)>,
    /// Go on without this child if it ends HALTED, or FAILED, having written nothing
    #[arg(long, value_name = "NAME=OUTCOME", value_parser = pair)]
    allow_halt: Vec<(String, String)>,
    /// A new folder for the bundle
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The program's name [default: composed]
    #[arg(long)]
    name: Option<String>,
}

#[derive(clap::Args)]
pub struct ProcessArgs {
    #[command(flatten)]
    plan: Args,
    /// A parameter that a run gives; it is checked that some child takes it
    #[arg(long, value_name = "NAME")]
    input: Vec<String>,
    /// The whole contract as a file, in place of the other flags
    #[arg(long, value_name = "FILE", conflicts_with_all = ["child", "handoff", "after", "allow_halt", "input", "name"])]
    spec: Option<PathBuf>,
    #[arg(long, hide = true)]
    admission: Vec<String>,
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(left, right)| (left.to_owned(), right.to_owned())).ok_or("it has no =")
}

pub fn pass_over_admissions(given: &[String]) {
    if !given.is_empty() {
        warn!(
            "warning: --admission is not read. A checked save needs none, and the bundle is pinned by its digest."
        );
    }
}

impl Args {
    fn plan(&self) -> Compose {
        let plan = Compose::new(self.name.as_deref().unwrap_or("composed"));
        let plan = self.child.iter().fold(plan, |plan, (name, bundle)| plan.child(name, bundle));
        let plan = self.handoff.iter().fold(plan, |plan, (from, to)| plan.handoff(from, to));
        let earlier =
            self.after.iter().flat_map(|(name, all)| all.split(',').map(move |one| (name, one.trim())));
        let plan = earlier.fold(plan, |plan, (name, earlier)| plan.after(name, earlier));
        self.allow_halt.iter().fold(plan, |plan, (name, outcome)| plan.allow_halt(name, outcome))
    }

    fn write(&self, plan: &Compose) -> Outcome {
        let params = plan.write(&self.out)?;
        say!("Composed {}: {}.", plan.name(), plan.order()?.join(", then "));
        self.handoff.iter().for_each(|(from, to)| say!("  {to} comes from {from}, once that is confirmed"));
        params.iter().for_each(|(param, takers)| say!("  --param {param} goes to {}", takers.join(" and ")));
        let flags: String = params.iter().map(|(param, _)| format!(" --param {param}=VALUE")).collect();
        say!("Next: openadapt-flow run {}{flags}", terminal::shell_word(&self.out.to_string_lossy()));
        Ok(DONE)
    }
}

pub fn main(args: &Args) -> Outcome {
    args.write(&args.plan())
}

pub fn process(args: &ProcessArgs) -> Outcome {
    pass_over_admissions(&args.admission);
    let plan = match &args.spec {
        Some(spec) => Compose::from_process_spec(spec)?,
        None => args.input.iter().fold(args.plan.plan().pinned(), |plan, name| plan.input(name)),
    };
    args.plan.write(&plan)
}
