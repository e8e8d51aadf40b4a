//! `visualize`.

use crate::{DONE, Outcome};
use openadapt_flow::Drawing;
use std::path::PathBuf;

const LOCAL: &str = "operator-local";

#[derive(clap::Args)]
pub struct Args {
    /// The folder that `compile` wrote
    bundle: PathBuf,
    /// A page, a Mermaid diagram, or nodes and edges
    #[arg(long, default_value = "html", value_parser = ["html", "mermaid", "json"])]
    format: String,
    /// Write this file, in place of standard output
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Any but the first leaves out every name, recorded text and value
    #[arg(long, default_value = LOCAL, value_parser = [LOCAL, "remote-safe", "public-synthetic", "sanitized-derivative"])]
    profile: String,
}

pub fn main(args: &Args) -> Outcome {
    let drawing =
        if args.profile == LOCAL { Drawing::of(&args.bundle) } else { Drawing::bare(&args.bundle) }?;
    let text = match args.format.as_str() {
        "mermaid" => drawing.mermaid(),
        "json" => drawing.json(),
        _ => drawing.html(),
    };
    let Some(out) = &args.out else {
        say!("{}", text.trim_end());
        return Ok(DONE);
    };
    let bundle = args.bundle.canonicalize()?;
    let is_a_drawing = |kind: &std::ffi::OsStr| kind == "html" || kind == "mmd";
    if out.canonicalize().is_ok_and(|it| it.starts_with(bundle)) && !out.extension().is_some_and(is_a_drawing)
    {
        return Err(format!("{} is a file of the bundle; choose another --out", out.display()).into());
    }
    openadapt_flow::host::program::write_output(out, &text)?;
    say!("Wrote {}.", out.display());
    Ok(DONE)
}
