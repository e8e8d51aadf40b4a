//! `intake`: from a document to a params file, with a person's word on whatever is unclear.

use crate::terminal::{has_a_person, shell_word};
use crate::{DONE, Outcome, REFUSED};
use openadapt_flow::intake::{Document, Extraction, Intake, IntakeOptions};
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The program whose parameters are wanted
    bundle: PathBuf,
    /// A PDF, a TIFF, PNG or JPEG picture, a mail (.eml), or text
    document: PathBuf,
    /// The params file to write; its provenance goes beside it
    #[arg(long, value_name = "JSON", default_value = "params.json")]
    out: PathBuf,
    /// Another label that documents use for a parameter (repeatable)
    #[arg(long, value_name = "NAME=LABEL", value_parser = alias)]
    alias: Vec<(String, String)>,
    /// Take the proposed value, which you have checked (repeatable)
    #[arg(long, value_name = "NAME")]
    accept: Vec<String>,
    /// Hold a value that has less confidence than this
    #[arg(long, default_value_t = IntakeOptions::default().threshold)]
    threshold: f64,
    /// How the document writes 03/04/1980: MM/DD/YYYY or DD/MM/YYYY. With no name, for every date (repeatable)
    #[arg(long, value_name = "NAME=MM/DD/YYYY")]
    date_format: Vec<String>,
    /// Never ask at the terminal
    #[arg(long)]
    no_input: bool,
    /// Print the numbered lines, with values hidden, for an agent to point at
    #[arg(long, conflicts_with = "agent_response")]
    agent_request: bool,
    /// Read the values from the lines that an agent has named
    #[arg(long, value_name = "JSON")]
    agent_response: Option<PathBuf>,
}

fn alias(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, label)| !name.is_empty() && !label.trim().is_empty());
    pair.map(|(name, label)| (name.to_owned(), label.to_owned())).ok_or("write it as NAME=LABEL")
}

pub fn main(args: Args) -> Outcome {
    let mut options = IntakeOptions::default();
    let formats = args.date_format.iter().map(|given| given.split_once('=').unwrap_or(("", given)));
    options.date_formats =
        formats.map(|(name, format)| (name.trim().to_owned(), format.to_owned())).collect();
    (options.aliases, options.threshold) = (args.alias, args.threshold);
    let intake = Intake::for_bundle(&args.bundle, &options)?;
    if args
        .out
        .canonicalize()
        .is_ok_and(|out| args.document.canonicalize().is_ok_and(|document| out == document))
    {
        return Err("--out names the document itself; choose another file".into());
    }
    let document = Document::read(&args.document)?;
    if args.agent_request {
        say!("{:#}", intake.agent_request(&document));
        return Ok(DONE);
    }
    let mut found = match &args.agent_response {
        Some(path) => intake.apply_agent_response(&document, &openadapt_flow::read_document(path)?)?,
        None => intake.extract(&document),
    };
    args.accept.iter().try_for_each(|name| found.confirm(name, None))?;
    if !args.no_input && has_a_person() {
        ask(&mut found, &document.lines());
    }
    let held = found.held().join(", ");
    if !held.is_empty() {
        say!("{:#}", found.to_value());
        warn!(
            "Not written. Held for a person: {held}. Check each against the document, then answer at a terminal or give --accept NAME."
        );
        if args.out.exists() {
            warn!("{} is from an earlier call, so do not run it for this document.", args.out.display());
        }
        return Ok(REFUSED);
    }
    let provenance = found.write(&args.out)?;
    let [bundle, out] = [&args.bundle, &args.out].map(|path| shell_word(&path.to_string_lossy()));
    say!("Wrote {} and {}.", args.out.display(), provenance.display());
    say!("Run: openadapt-flow run {bundle} --params-file {out}");
    Ok(DONE)
}

/// Until every value is settled, or the input ends.
fn ask(found: &mut Extraction, lines: &[String]) {
    while let Some(field) =
        found.held().first().and_then(|name| found.fields().iter().find(|it| it.name == *name)).cloned()
    {
        warn!("{}: {}", field.name, field.error.as_deref().unwrap_or("its label is only similar"));
        if let Some((number, line)) =
            field.source_line.and_then(|number| Some((number, lines.get(number - 1)?)))
        {
            warn!("  line {number}: {line}");
        }
        let proposed = field.value.map(|value| format!(" [{}]", value.escape_debug())).unwrap_or_default();
        let _ = write!(std::io::stderr(), "{}{proposed}: ", field.name.escape_debug());
        let mut answer = String::new();
        if !std::io::stdin().read_line(&mut answer).is_ok_and(|length| length > 0) {
            return warn!("");
        }
        if let Err(why) = found.confirm(&field.name, Some(answer.trim()).filter(|answer| !answer.is_empty()))
        {
            warn!("{why}");
        }
    }
}
