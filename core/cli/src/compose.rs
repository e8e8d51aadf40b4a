//! `compose`.

use crate::{DONE, Outcome, terminal};
use openadapt_flow::Compose;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A bundle and what to call it; they run in the order given
    #[arg(long, required = true, value_name = "NAME=BUNDLE", value_parser = pair)]
    child: Vec<(String, String)>,
    /// Give B's parameter y what A confirmed: its parameter x, or the column x of the row that it wrote
    #[arg(long, value_name = "A.x=B.y", value_parser = pair)]
    handoff: Vec<(String, String)>,
    /// A new folder for the bundle
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The program's name
    #[arg(long, default_value = "composed")]
    name: String,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(left, right)| (left.to_owned(), right.to_owned())).ok_or("it has no =")
}

pub fn main(args: &Args) -> Outcome {
    let plan =
        args.child.iter().fold(Compose::new(&args.name), |plan, (name, bundle)| plan.child(name, bundle));
    let params =
        args.handoff.iter().fold(plan, |plan, (from, to)| plan.handoff(from, to)).write(&args.out)?;
    let order: Vec<_> = args.child.iter().map(|(name, _)| name.as_str()).collect();
    say!("Composed {}: {}.", args.name, order.join(", then "));
    args.handoff.iter().for_each(|(from, to)| say!("  {to} comes from {from}, once that is confirmed"));
    params.iter().for_each(|(param, takers)| say!("  --param {param} goes to {}", takers.join(" and ")));
    let flags: String = params.iter().map(|(param, _)| format!(" --param {param}=VALUE")).collect();
    say!("Next: openadapt-flow run {}{flags}", terminal::shell_word(&args.out.to_string_lossy()));
    Ok(DONE)
}
