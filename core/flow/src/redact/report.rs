//! Redacts a run's report where it lies, and keeps the original beside it.

use super::contents::taught;
use super::tree::Tree;
use super::{Painter, page, secrets};
use crate::clock;
use crate::error::{Result, invalid};
use oaf_model::{canon, parse};
use oaf_redact::{Redaction, Redactor};
use oaf_store::files::{self, Lock, cannot};
use oaf_store::run_folder::{REPORT_HTML, REPORT_JSON, SEAL};
use oaf_store::sanitized::{self, ORIGINAL, UNREDACTED};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const LISTED: &str = "redactions";
/// The second is the reference's.
const REPORTS: [&str; 2] = [REPORT_JSON, "report.pre-seal.json"];
const SEALS: [&str; 3] = [SEAL, "seal.tsa.json", "seal.tsr"];
const MOST_FILE_BYTES: usize = 128 << 20;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReportOptions {
    /// A file with further names of secrets.
    pub policy: Option<PathBuf>,
    /// Leave personal data in.
    pub secrets_only: bool,
}

#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct RedactedReport {
    pub run_dir: PathBuf,
    pub changed: bool,
    /// The folder with the originals.
    pub kept: Option<PathBuf>,
    /// They covered the original, and went with it.
    pub moved_seals: Vec<String>,
    /// For each file, objects with a JSON `pointer`, a `reason` and `by`.
    pub redactions: BTreeMap<String, Vec<Value>>,
}

/// The JSON pointer of each secret in a run's report.
pub fn secrets_in_report(run_dir: &Path) -> Result<Vec<String>> {
    let mut report = crate::read_document(run_dir.join(REPORT_JSON))?;
    report.as_object_mut().and_then(|members| members.remove(LISTED));
    let found = secrets(None)?.redact(&mut report).into_iter();
    Ok(found.filter(|found| found.is_surely_a_secret()).map(|found| found.pointer).collect())
}

/// Redacts `report.json`, its page and its picture. Every command on this computer goes on reading the original.
pub fn redact_report(run_dir: &Path, options: &ReportOptions) -> Result<RedactedReport> {
    let secrets = secrets(options.policy.as_deref())?;
    let problem = match () {
        () if !run_dir.join(REPORT_JSON).is_file() => Some("has no report.json"),
        () if run_dir.join("seal.anchor.json").exists() => {
            Some("is anchored in a public log, which names its report")
        }
        () if Path::new(UNREDACTED).ancestors().take(2).any(|kept| run_dir.join(kept).is_symlink()) => {
            Some("has a link where the original would be kept")
        }
        () => None,
    };
    if let Some(problem) = problem {
        return Err(invalid(format!("{} {problem}", run_dir.display())));
    }
    let _turn = Lock::take(&run_dir.join(".lock")).map_err(cannot("write to", run_dir)).map_err(invalid)?;
    let read = |name: &str| files::read(&run_dir.join(name), MOST_FILE_BYTES);
    let shown =
        [REPORT_JSON, oaf_store::observation::FILE].map(|name| Some((name.to_owned(), read(name).ok()?)));
    let redactor =
        taught(Redactor::new().with_secrets(secrets.clone()), &shown.into_iter().flatten().collect());
    let redact = |report: &mut Value| match options.secrets_only {
        true => secrets.redact(report),
        false => redactor.document(report),
    };

    let stamp = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%3fZ").to_string();
    let (mut done, mut new) =
        (RedactedReport { run_dir: run_dir.to_owned(), ..Default::default() }, Tree::new());
    for name in REPORTS.into_iter().filter(|name| run_dir.join(name).is_file()) {
        let path = run_dir.join(name);
        let mut report = crate::files::read(&path, parse::document)?;
        let first = sanitized::original_report(&path, &report).map(|_| report[ORIGINAL].clone());
        let members =
            report.as_object_mut().ok_or_else(|| invalid(format!("{} is not a report", path.display())))?;
        let mut listed =
            members.remove(LISTED).and_then(|earlier| earlier.as_array().cloned()).unwrap_or_default();
        members.remove(ORIGINAL);
        let entry = |found: Redaction| json!({"pointer": found.pointer, "reason": found.reason, "by": "redact-report"});
        let found: Vec<_> = redact(&mut report).into_iter().map(entry).collect();
        if !found.is_empty() {
            listed.extend(found.iter().cloned());
            (report[LISTED], report[ORIGINAL]) =
                (listed.into(), first.unwrap_or_else(|| stamp.as_str().into()));
            new.insert(name.to_owned(), files::pretty(&report).map_err(invalid)?);
        }
        done.redactions.insert(name.to_owned(), found);
    }
    if new.is_empty() {
        return Ok(done);
    }

    let mut gone = vec![REPORT_HTML.to_owned(), "REPORT.md".to_owned()];
    if let Some(report) = new.get(REPORT_JSON).and_then(|bytes| parse::document(bytes).ok()) {
        let name = report["screen_png"]
            .as_str()
            .filter(|name| name.ends_with(".png") && !name.contains(['/', '\\', ':']));
        let mut picture = name.and_then(|name| read(name).ok());
        if let Some(name) = name.filter(|_| !options.secrets_only) {
            picture = picture.and_then(|png| Some(Painter::default().redact(&redactor, &png, &[]).ok()?.png));
            new.extend(picture.clone().map(|png| (name.to_owned(), png)));
            gone.push(name.to_owned());
        }
        new.extend(
            page(report.clone(), picture.as_deref()).map(|page| (REPORT_HTML.to_owned(), page.into_bytes())),
        );
    }
    done.moved_seals =
        SEALS.into_iter().filter(|name| run_dir.join(name).is_file()).map(str::to_owned).collect();
    gone.extend(done.moved_seals.iter().cloned());
    let kept = run_dir.join(UNREDACTED).join(stamp);
    replace(run_dir, &kept, &new, &gone, &done).map_err(cannot("write to", run_dir)).map_err(invalid)?;
    Ok(RedactedReport { changed: true, kept: Some(kept), ..done })
}

/// Every original is safe before anything is replaced, and the report, which says that it is done, comes last.
fn replace(
    dir: &Path,
    kept: &Path,
    new: &Tree,
    gone: &[String],
    done: &RedactedReport,
) -> std::io::Result<()> {
    files::create_dir(kept)?;
    let mut changes = BTreeMap::new();
    for name in new.keys().chain(gone).filter(|name| dir.join(name).is_file()) {
        let original = files::read(&dir.join(name), MOST_FILE_BYTES)?;
        files::replace(&kept.join(name), &original)?;
        changes.extend(done.redactions.get(name).zip(new.get(name)).map(|(found, after)| {
            let (before, after) = (canon::sha256(&original), canon::sha256(after));
            (name, json!({"sha256_before": before, "sha256_after": after, "redactions": found}))
        }));
    }
    let record = json!({
        "schema": "openadapt.report-redaction/v1", "redacted_at": clock::now(), "files": changes,
        "moved_seals": done.moved_seals,
    });
    files::replace(&kept.join("redaction.json"), format!("{record:#}\n").as_bytes())?;
    let removed = gone.iter().filter(|name| !new.contains_key(*name)).map(|name| dir.join(name));
    removed.filter(|path| path.is_file()).try_for_each(std::fs::remove_file)?;
    let (reports, companions): (Vec<_>, Vec<_>) =
        new.iter().partition(|(name, _)| REPORTS.contains(&name.as_str()));
    companions.into_iter().chain(reports).try_for_each(|(name, bytes)| files::replace(&dir.join(name), bytes))
}
