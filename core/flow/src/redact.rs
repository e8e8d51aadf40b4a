//! Takes personal data out of what is made to leave this computer. See `docs/redaction.md`.
//!
//! [`sanitize`] makes a redacted copy of a folder, a person reads its [`review_page`], and [`approve`] freezes it
//! as an archive, which [`materialize`] unpacks elsewhere. [`redact_report`] redacts one report where it lies.

mod approval;
mod contents;
mod copy;
mod picture;
mod report;
mod review;
mod tree;

pub use approval::{Approved, approve, materialize};
pub use copy::{Kind, SanitizeOptions, Sanitized, sanitize};
pub(crate) use picture::Painter;
pub use report::{RedactedReport, ReportOptions, redact_report, secrets_in_report};
pub use review::{review_page, review_token};

use crate::error::{Result, invalid};
use crate::files::env;
use oaf_model::report::Report;
use oaf_redact::{Redactor, Secrets};
use oaf_store::{files, view};
use serde_json::{Value, json};
use std::path::Path;

/// `OPENADAPT_FLOW_SCRUB`. Whatever asks for redaction by name gets it in every mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scrub {
    /// What is sent to a model is redacted.
    Auto,
    /// So are a run's picture and page, and no grant shares a screen as it is.
    On,
    Off,
}

impl Scrub {
    /// A misspelt value counts as `on`.
    pub fn from_env() -> Self {
        match env("OPENADAPT_FLOW_SCRUB").unwrap_or_default().trim().to_lowercase().as_str() {
            "" | "auto" => Self::Auto,
            "off" | "0" | "false" | "no" => Self::Off,
            _ => Self::On,
        }
    }

    fn covers_pictures(self) -> bool {
        let flag = env("OPENADAPT_FLOW_SCRUB_IMAGES").unwrap_or_default().trim().to_lowercase();
        self == Self::On || self == Self::Auto && !["", "0", "false", "no", "off"].contains(&flag.as_str())
    }
}

/// A control's name, as a model may see it.
pub(crate) fn for_a_model(text: &str) -> String {
    if Scrub::from_env() == Scrub::Off { text.to_owned() } else { Redactor::new().text(text) }
}

/// A run's last screen, as its folder may keep it.
pub(crate) fn picture_to_keep(report: &Report, png: Vec<u8>) -> Option<Vec<u8>> {
    if !Scrub::from_env().covers_pictures() {
        return Some(png);
    }
    let mut redactor = Redactor::new();
    redactor.learn(&json!(report));
    Painter::default().redact(&redactor, &png, &[]).ok().map(|painted| painted.png)
}

/// A run's page, if its folder may keep only a redacted one.
pub(crate) fn page_to_keep(report: &Report, png: Option<&[u8]>) -> Option<String> {
    (Scrub::from_env() == Scrub::On).then(|| {
        let (mut redactor, mut report) = (Redactor::new(), json!(report));
        redactor.learn(&report);
        redactor.document(&mut report);
        page(report, png).unwrap_or_default()
    })
}

/// The page of a redacted report, unless the report no longer reads as one of ours.
fn page(report: Value, png: Option<&[u8]>) -> Option<String> {
    serde_json::from_value(report).ok().map(|report| view::page(&report, png))
}

/// The site's own names for secrets. A policy that cannot be read must not become the default one.
fn secrets(policy: Option<&Path>) -> Result<Secrets> {
    let at_home = || {
        let home = files::path_from_env("OPENADAPT_HOME").or_else(files::home)?;
        Some(home.join("report-redaction.json")).filter(|path| path.exists())
    };
    let named =
        policy.map(Path::to_owned).or_else(|| files::path_from_env("OPENADAPT_FLOW_REPORT_REDACTION"));
    let Some(path) = named.or_else(at_home) else { return Ok(Secrets::default()) };
    Secrets::from_policy(crate::read_document(&path)?)
        .map_err(|why| invalid(format!("{}: {why}", path.display())))
}
