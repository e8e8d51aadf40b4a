//! `sanitize` and its review, and `redact-report`.

mod viewer;

use crate::approval::confirm_in_person;
use crate::terminal::shell_word;
use crate::{DONE, Outcome, STOPPED};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use openadapt_flow::mend::Preview;
use openadapt_flow::redact::{self, Kind, ReportOptions, SanitizeOptions};
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Make a copy of a recording, bundle or run folder with no personal data
    Sanitize {
        path: PathBuf,
        /// A new folder for the copy
        #[arg(long)]
        out: PathBuf,
        #[arg(long, value_parser = PossibleValuesParser::new(["recording", "bundle", "run"]).map(|name| match name.as_str() {
            "recording" => Kind::Recording,
            "bundle" => Kind::Bundle,
            _ => Kind::Run,
        }))]
        kind: Kind,
        /// A file of further texts and rectangles to hide
        #[arg(long, value_name = "FILE")]
        redactions: Option<PathBuf>,
        /// Replace an earlier copy
        #[arg(long)]
        overwrite: bool,
    },
    /// Show that copy beside its original, in a browser
    ReviewSanitized {
        path: PathBuf,
        #[arg(long)]
        original: PathBuf,
        /// On 127.0.0.1 [default: any free one]
        #[arg(long)]
        port: Option<u16>,
        /// Only print the address
        #[arg(long)]
        no_open: bool,
    },
    /// Approve that copy, and freeze it as an archive
    ApproveSanitized {
        path: PathBuf,
        #[arg(long)]
        original: PathBuf,
        /// Your name, for the record
        #[arg(long)]
        reviewer: String,
    },
    /// Unpack such an archive, if it is the one that was approved
    MaterializeApproved {
        /// COPY.approved.zip
        #[arg(long)]
        archive: PathBuf,
        /// The copy's .openadapt-approval.json
        #[arg(long)]
        approval: PathBuf,
        /// A new folder
        #[arg(long)]
        out: PathBuf,
        /// The archive's digest, from a source that you trust
        #[arg(long, value_name = "HEX")]
        expect_archive_sha256: Option<String>,
    },
    /// Take secrets and personal data out of a run's report, and keep the original
    RedactReport {
        run_dir: PathBuf,
        /// Further names of secrets [default: $OPENADAPT_FLOW_REPORT_REDACTION or ~/.openadapt/report-redaction.json]
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
        /// Leave personal data in
        #[arg(long)]
        secrets_only: bool,
        #[arg(long)]
        json: bool,
    },
}

pub fn main(verb: Verb) -> Outcome {
    let (failed, outcome) = match verb {
        Verb::Sanitize { path, out, kind, redactions, overwrite } => {
            let mut options = SanitizeOptions::new(path, kind, out);
            (options.redactions, options.overwrite) = (redactions, overwrite);
            ("sanitize", sanitize(&options))
        }
        Verb::ReviewSanitized { path, original, port, no_open } => {
            let page = redact::review_page(&path, &original).map_err(Into::into);
            ("review", page.and_then(|page| viewer::serve(&page, port.unwrap_or(0), !no_open)))
        }
        Verb::ApproveSanitized { path, original, reviewer } => {
            let approved = redact::approve(&path, &original, &reviewer).map(|it| {
                say!("Approved {} sha256={} size={} bytes.", it.archive.display(), it.sha256, it.size);
                DONE
            });
            ("approval", approved.map_err(Into::into))
        }
        Verb::MaterializeApproved { archive, approval, out, expect_archive_sha256: pin } => {
            let unpacked = redact::materialize(&archive, &approval, &out, pin.as_deref()).map(|it| {
                say!("Materialized {}; reviewer={} sha256={}.", out.display(), it.reviewer, it.sha256);
                DONE
            });
            ("materialize", unpacked.map_err(Into::into))
        }
        Verb::RedactReport { run_dir, policy, secrets_only, json } => {
            let mut options = ReportOptions::default();
            (options.policy, options.secrets_only) = (policy, secrets_only);
            return report(&run_dir, &options, json).or_else(|why| {
                warn!("not redacted: {why}");
                Ok(STOPPED)
            });
        }
    };
    // As in the reference, these say so on standard output, and exit 1.
    outcome.or_else(|why| {
        say!("{failed} failed: {why}");
        Ok(STOPPED)
    })
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}

fn sanitize(options: &SanitizeOptions) -> Outcome {
    let done = redact::sanitize(options)?;
    say!("Sanitized {} file(s) into {}. The copy cannot be run.", done.files.len(), options.out.display());
    if !done.left_out.is_empty() {
        say!("Left out: {}", done.left_out.join(", "));
    }
    if !done.blanked.is_empty() {
        say!("Blanked, since OCR could not check them (see `doctor`): {}", done.blanked.join(", "));
    }
    let (copy, original) = (word(&options.out), word(&options.source));
    say!("Read it before you share it: openadapt-flow review-sanitized {copy} --original {original}");
    Ok(DONE)
}

fn report(run_dir: &Path, options: &ReportOptions, json: bool) -> Outcome {
    let done = redact::redact_report(run_dir, options)?;
    match &done.kept {
        _ if json => say!("{}", serde_json::to_string_pretty(&done)?),
        None => say!("nothing to redact in {}", run_dir.display()),
        Some(kept) => {
            for (name, found) in done.redactions.iter().filter(|(_, found)| !found.is_empty()) {
                say!("redacted {} value(s) in {name}:", found.len());
                for [pointer, reason] in
                    found.iter().map(|one| ["pointer", "reason"].map(|key| one[key].as_str()))
                {
                    say!("  {}  {}", pointer.unwrap_or_default(), reason.unwrap_or_default());
                }
            }
            say!("The original is in {}. Share the report, not its folder.", kept.display());
            if openadapt_flow::encryption::is_sealed(run_dir) {
                say!(
                    "It is still encrypted. To share it: openadapt-flow unseal {} -o FILE",
                    word(&run_dir.join("report.html"))
                );
            }
            if !done.moved_seals.is_empty() {
                say!(
                    "Its seal went with it. To seal this one: openadapt-flow local-seal run {}",
                    word(run_dir)
                );
            }
        }
    }
    Ok(DONE)
}

#[derive(clap::Args)]
pub struct ApproveScreen {
    /// From the agent's needs_repair
    token_id: String,
    /// Your name, for the record
    #[arg(long, value_name = "NAME")]
    by: String,
    /// The server's --repair-dir, or else .repair in its runs folder
    #[arg(long, value_name = "DIR")]
    repair_dir: PathBuf,
    /// The server reads that file itself
    #[arg(long, hide = true)]
    repair_access: Option<PathBuf>,
}

pub fn approve_screen(args: &ApproveScreen) -> Outcome {
    let preview = Preview::new(&args.repair_dir, &args.token_id)?;
    let screen = preview.screen()?;
    say!("{}\n\nThe picture is {}", screen.text, preview.picture_path().display());
    if !confirm_in_person("The agent would get this text and that picture.")? {
        say!("Not approved.");
        return Ok(STOPPED);
    }
    preview.approve(&screen, &args.by)?;
    say!("Approved, for this screen only.");
    Ok(DONE)
}
