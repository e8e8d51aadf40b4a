//! What a run came to.

use crate::error::{Result, invalid};
use oaf_model::report::{Cause, Outcome, Report};
use oaf_store::run_folder::{self, Panel, REPORT_HTML, RunFolder};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct RunResult {
    report: Report,
    dir: PathBuf,
    picture: Option<Vec<u8>>,
    warnings: Vec<String>,
    is_kept: bool,
}

impl RunResult {
    /// A folder that cannot be written does not change what happened to the record.
    pub(crate) fn keep(folder: &RunFolder, report: Report, picture: Option<Vec<u8>>) -> Self {
        Self::keep_with(folder, report, picture, &[])
    }

    pub(crate) fn keep_with(
        folder: &RunFolder,
        report: Report,
        picture: Option<Vec<u8>>,
        pause: &[(&str, Vec<u8>)],
    ) -> Self {
        let picture = picture.and_then(|png| crate::redact::picture_to_keep(&report, png));
        let page = crate::redact::page_to_keep(&report, picture.as_deref());
        let sealed = folder.write_then(&report, picture.as_deref(), pause, || {
            let path = folder.path().join(REPORT_HTML);
            let failed = page.and_then(|page| oaf_store::files::replace(&path, page.as_bytes()).err());
            crate::trust::seal_report(folder.path())
                .or(failed.map(|why| format!("{REPORT_HTML} is not redacted: {why}")))
        });
        let is_kept = sealed.is_ok();
        let warning = sealed.unwrap_or_else(|why| Some(format!("the report was not written: {why}")));
        let warnings = warning.into_iter().collect();
        Self { report, dir: folder.path().to_owned(), picture, warnings, is_kept }
    }

    /// Whether the report reached its folder.
    pub(crate) fn is_kept(&self) -> bool {
        self.is_kept
    }

    pub(crate) fn report(&self) -> &Report {
        &self.report
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.report.execution_completed
    }

    pub(crate) fn warned(mut self, warning: Option<String>) -> Self {
        self.warnings.extend(warning);
        self
    }

    /// The result kept in a run folder, or in its `report.json`.
    pub fn load(run: impl AsRef<Path>) -> Result<Self> {
        let run = run.as_ref();
        let dir = if run.is_dir() { run } else { oaf_store::files::parent(run) };
        Ok(Self {
            report: run_folder::read(run).map_err(invalid)?,
            dir: dir.to_owned(),
            picture: None,
            warnings: Vec::new(),
            is_kept: true,
        })
    }

    pub fn outcome(&self) -> Outcome {
        self.report.transaction_outcome
    }

    /// `Verified`, or a finished run under the demo profile.
    pub fn is_success(&self) -> bool {
        self.report.success
    }

    /// The run failed because the app's first page did not load.
    pub fn app_was_unreachable(&self) -> bool {
        self.report.stop.as_ref().is_some_and(|stop| stop.cause == Some(Cause::AppUnreachable))
    }

    /// The outcome in one plain sentence.
    pub fn summary(&self) -> &str {
        &self.report.summary
    }

    /// What a person should do now.
    pub fn next_step(&self) -> &str {
        &self.report.next_step
    }

    /// For a stop, what was expected and found; and any request that the fence held back.
    pub fn details(&self) -> Vec<String> {
        let stop = self.report.stop.iter();
        let expected = stop
            .clone()
            .filter(|stop| !stop.expected.is_empty())
            .map(|stop| format!("Expected: {}", stop.expected));
        let found = stop.flat_map(|stop| &stop.found).map(|found| format!("Found: {found}"));
        let held = self
            .report
            .fence
            .iter()
            .flat_map(|fence| &fence.held_back)
            .map(|held| format!("Held back: {held}"));
        expected.chain(found).chain(held).collect()
    }

    pub fn request_id(&self) -> &str {
        self.report.idempotency_key.as_deref().unwrap_or_default()
    }

    /// The whole story, as text for a terminal.
    pub fn explain(&self) -> String {
        run_folder::explain(&self.report)
    }

    /// The content of `report.json`.
    pub fn report_json(&self) -> String {
        serde_json::to_string_pretty(&self.report).unwrap_or_default()
    }

    pub fn run_dir(&self) -> &Path {
        &self.dir
    }

    pub fn report_page(&self) -> PathBuf {
        self.dir.join(REPORT_HTML)
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// One web page that shows runs side by side, each with a heading and a caption. Its links work
/// from the folder that holds the run folders.
pub fn side_by_side(title: &str, intro: &str, runs: &[(&str, &str, &RunResult)]) -> String {
    let panels = runs.iter().map(|(heading, caption, run)| Panel {
        heading: (*heading).to_owned(),
        caption: (*caption).to_owned(),
        report: &run.report,
        screen_png: run.picture.as_deref(),
        link: format!("{}/{REPORT_HTML}", run.dir.file_name().unwrap_or_default().to_string_lossy()),
    });
    run_folder::side_by_side(title, intro, &panels.collect::<Vec<_>>())
}
