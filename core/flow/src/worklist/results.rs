//! What a list came to, and its files: `results.csv`, `worklist.json`, and a `report.json` for the whole.

use crate::RunResult;
use crate::error::{Result, invalid};
use oaf_engine::worklist::{Entry, Planned, Status};
use oaf_model::Params;
use oaf_model::report::{Halt, Outcome, Report};
use oaf_store::files::{self, cannot};
use oaf_store::run_folder::{LIST, REPORT_JSON, RunFolder};
use oaf_store::view::spreadsheet;
use serde::Serialize;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Instant;

pub(super) const CSV: &str = "results.csv";
pub(super) const CRASHED: &str = "its run ended unexpectedly; run the list again to read it back";
const LIST_FORMAT: u32 = 1;
const COLUMNS: [&str; 6] = ["row", "result", "outcome", "request_id", "detail", "run_folder"];

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// As a spreadsheet or an editor shows it. JSON objects count from 1.
    pub number: usize,
    /// Its parameters as they are entered, and its key columns.
    pub values: Params,
    pub request_id: String,
    pub status: Status,
    /// Of its newest run.
    pub outcome: Option<Outcome>,
    /// Why it is not done, in plain words.
    pub detail: String,
    #[serde(serialize_with = "lossy")]
    pub run_dir: Option<PathBuf>,
}

fn lossy<S: serde::Serializer>(path: &Option<PathBuf>, out: S) -> std::result::Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(out)
}

impl Row {
    pub(super) fn of(entry: &Entry, planned: &Planned) -> Self {
        Self {
            number: entry.number,
            values: entry.cells.clone(),
            request_id: planned.request_id.clone(),
            status: planned.status,
            outcome: planned.outcome,
            detail: planned.detail.clone(),
            run_dir: (!planned.run_dir.is_empty()).then(|| planned.run_dir.clone().into()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ListResult {
    rows: Vec<Row>,
    report: Report,
    folder: RunFolder,
    results: PathBuf,
    began: Instant,
    /// What was said of the list before its first save.
    notes: Vec<String>,
    warnings: BTreeSet<String>,
}

/// Only an earlier results file is ever replaced.
pub(super) fn check_target(results: &Path, list: &Path) -> Result<()> {
    let (ours, mut start) = (spreadsheet([COLUMNS.map(String::from).into()]), Vec::new());
    let ours = ours.trim_end().as_bytes();
    if results.is_file() && oaf_store::vault::is_sealed(results) {
        start = files::read(results, usize::MAX >> 1).map_err(cannot("read", results)).map_err(invalid)?;
        start.truncate(ours.len());
    } else if results.is_file() {
        let _ = std::fs::File::open(results)
            .and_then(|file| file.take(ours.len() as u64).read_to_end(&mut start));
    }
    let why = match () {
        () if results.canonicalize().is_ok_and(|path| list.canonicalize().is_ok_and(|list| list == path)) => {
            "it is the list itself"
        }
        () if results.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("csv")) => {
            "its name must end in .csv"
        }
        () if results.exists() && start != ours => "another file has that name",
        () => return Ok(()),
    };
    Err(invalid(format!(
        "the results cannot go to {}, as {why}; choose another with --results",
        results.display()
    )))
}

/// A list may well be called `worklist.json`, and lie in the folder that is named for its run.
pub(super) fn check_folder(dir: &Path, list: &Path) -> Result<()> {
    let is_the_list = |name: &&str| {
        dir.join(name).canonicalize().is_ok_and(|path| list.canonicalize().is_ok_and(|list| list == path))
    };
    let is_ours = || {
        let bytes = files::read(&dir.join(LIST), usize::MAX >> 1).unwrap_or_default();
        serde_json::from_slice::<serde_json::Value>(&bytes).is_ok_and(|it| it["worklist_format"].is_u64())
    };
    let is_taken =
        |name: &&str| is_the_list(name) || (*name == LIST && dir.join(LIST).exists() && !is_ours());
    match [LIST, REPORT_JSON].into_iter().find(is_taken) {
        Some(name) => Err(invalid(format!(
            "the run would replace {}; choose another --run-dir",
            dir.join(name).display()
        ))),
        None => Ok(()),
    }
}

impl ListResult {
    /// Writes the files once already, so that an earlier execution's do not pass for those of one that is killed.
    pub(super) fn begin(
        name: &str,
        dir: &Path,
        results: Option<PathBuf>,
        rows: Vec<Row>,
        notes: Vec<String>,
    ) -> Result<Self> {
        let unfinished = "The list has not ended, or was killed. Run it again to see where each row stands.";
        let report = Report {
            workflow_name: name.to_owned(),
            started_at: crate::clock::now(),
            execution_outcome: "HALTED".to_owned(),
            summary: unfinished.to_owned(),
            next_step: "Enter nothing by hand until then.".to_owned(),
            ..Report::default()
        };
        let folder = RunFolder::create(dir).map_err(invalid)?;
        let results = results.unwrap_or_else(|| dir.join(CSV));
        let result =
            Self { rows, report, folder, results, began: Instant::now(), notes, warnings: BTreeSet::new() };
        let mut unknown = result.rows.clone();
        for row in unknown.iter_mut().filter(|row| row.status == Status::Left) {
            (row.status, row.detail) = (Status::Uncertain, unfinished.to_owned());
        }
        result.write(&unknown, false)?;
        Ok(result)
    }

    /// Returns the folder of the row's run.
    pub(super) fn starts(&mut self, at: usize) -> PathBuf {
        let row = &mut self.rows[at];
        row.run_dir.insert(self.folder.path().join(&row.request_id)).clone()
    }

    pub(super) fn note(&mut self, at: usize, ended: Result<RunResult>, saves: usize) -> &Row {
        let row = &mut self.rows[at];
        match ended {
            Ok(run) => {
                (row.status, row.outcome) = (Status::after(run.report(), saves), Some(run.outcome()));
                row.detail = if run.outcome() == Outcome::Verified { "" } else { run.summary() }.to_owned();
                self.warnings.extend(run.warnings().iter().cloned());
            }
            Err(why) => {
                // The ledger refuses a row that another process holds, or has saved since this list was planned.
                let may_be_saved = why.kind() == crate::ErrorKind::Refused || why.to_string() == CRASHED;
                let is_in_doubt = may_be_saved || row.status == Status::Uncertain;
                row.status = if is_in_doubt { Status::Uncertain } else { Status::Stopped };
                row.detail = format!("It did not run: {why}.");
                row.run_dir.take_if(|dir| !dir.exists());
            }
        }
        row
    }

    pub(super) fn end(mut self, early: Option<String>) -> Self {
        let mut counts = BTreeMap::<Status, usize>::new();
        self.rows.iter().for_each(|row| *counts.entry(row.status).or_default() += 1);
        let (all, has) = (self.rows.len(), |status| counts.contains_key(&status));
        let first_open = self.rows.iter().find(|row| !row.status.is_done());
        let mut saved = self.rows.iter().filter(|row| row.status != Status::AlreadyThere).peekable();
        let is_verified = saved.peek().is_some() && saved.all(|row| row.outcome == Some(Outcome::Verified));
        let may_be_in_the_app = |row: &Row| {
            matches!(row.status, Status::Uncertain | Status::Conflict)
                || row.outcome.is_some_and(|it| !it.nothing_written())
        };
        let outcome = match first_open {
            None if is_verified => Outcome::Verified,
            None => Outcome::CompletedUnverified,
            // As for a program with several saves, no other outcome may be given once something was written.
            Some(_) if self.rows.iter().any(may_be_in_the_app) => Outcome::ReconciliationRequired,
            Some(row) => row.outcome.unwrap_or(Outcome::HaltedBeforeEffect),
        };
        let counted: Vec<_> = counts
            .iter()
            .map(|(status, count)| format!("{count} {}", status.as_str().replace('_', " ")))
            .collect();
        let early =
            early.filter(|_| has(Status::Left)).map(|why| format!(" The list ended early, as {why}."));
        let report = &mut self.report;
        report.summary = format!(
            "Of {}: {}.{}",
            oaf_engine::text::count(all, "row"),
            counted.join(", "),
            early.unwrap_or_default()
        );
        let advice = [
            (
                Status::Uncertain,
                "Look for each uncertain row in the app, and settle its run folder with `reconcile`.",
            ),
            (Status::Stopped, "Correct what stopped a row, or go past it with --keep-going."),
            (Status::PassedOver, "If what was passed over is still wanted, run that program by itself."),
            (Status::Conflict, "A row in conflict needs a person."),
            (Status::Identical, "Remove each identical row, or tell it apart."),
        ];
        let advice = advice.into_iter().filter(|(status, _)| has(*status)).map(|(_, advice)| advice);
        let last =
            if first_open.is_some() { "To run the list again enters only what is left." } else { "Nothing." };
        report.next_step = advice.chain([last]).collect::<Vec<_>>().join(" ");
        report.transaction_outcome = outcome;
        (report.success, report.execution_completed) = (first_open.is_none(), first_open.is_none());
        (report.production_eligible, report.canceled) =
            (outcome == Outcome::Verified, outcome == Outcome::Canceled);
        report.total_ms = self.began.elapsed().as_secs_f64() * 1000.0;
        match first_open {
            None => outcome.as_str().clone_into(&mut report.execution_outcome),
            Some(row) => {
                let (state_id, reason) =
                    (format!("row {}", row.number), format!("{} {}", report.summary, row.detail));
                report.halt = Some(Halt { state_id, reason, outcome: "halt".to_owned(), ..Halt::default() });
            }
        }
        let unwritten = self.write(&self.rows, true).err();
        self.warnings.extend(unwritten.map(|why| why.to_string()));
        self
    }

    fn write(&self, rows: &[Row], has_ended: bool) -> Result<()> {
        let names = rows.first().into_iter().flat_map(|row| row.values.keys().cloned());
        let line = |row: &Row| {
            let outcome = row.outcome.map_or("", Outcome::as_str);
            let folder = row.run_dir.as_deref().map(Path::to_string_lossy).unwrap_or_default();
            let ours = [
                &row.number.to_string(),
                row.status.as_str(),
                outcome,
                &row.request_id,
                &row.detail,
                &folder,
            ];
            ours.into_iter().map(str::to_owned).chain(row.values.values().cloned()).collect()
        };
        let header = COLUMNS.into_iter().map(str::to_owned).chain(names).collect();
        let table = spreadsheet(std::iter::once(header).chain(rows.iter().map(line)));
        // A spreadsheet may have the results open, so they come last.
        self.folder.write_list(&self.report, self.document(rows, has_ended).as_bytes()).map_err(invalid)?;
        files::create_dir(files::parent(&self.results))
            .and_then(|()| files::replace(&self.results, table.as_bytes()))
            .map_err(|why| invalid(cannot("write", &self.results)(why)))
    }

    fn document(&self, rows: &[Row], has_ended: bool) -> String {
        let Report { workflow_name, summary, success, .. } = &self.report;
        let document = json!({
            "worklist_format": LIST_FORMAT, "workflow_name": workflow_name, "has_ended": has_ended,
            "success": success, "summary": summary, "warnings": self.notes, "rows": rows,
        });
        format!("{document:#}\n")
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Every row is in the app, by this execution or an earlier one.
    pub fn is_success(&self) -> bool {
        self.report.success
    }

    /// Once any row may be in the app, an unfinished list is `ReconciliationRequired`.
    pub fn outcome(&self) -> Outcome {
        self.report.transaction_outcome
    }

    /// How many rows came to what.
    pub fn summary(&self) -> &str {
        &self.report.summary
    }

    pub fn next_step(&self) -> &str {
        &self.report.next_step
    }

    pub fn run_dir(&self) -> &Path {
        self.folder.path()
    }

    pub fn results_file(&self) -> &Path {
        &self.results
    }

    /// The content of `worklist.json`.
    pub fn json(&self) -> String {
        self.document(&self.rows, true)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    pub(super) fn report(&self) -> &Report {
        &self.report
    }
}
