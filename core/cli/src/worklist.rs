//! `run --worklist` and `for-each`.

use crate::run::asking::Attendant;
use crate::{DONE, Outcome, STOPPED, terminal};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use openadapt_flow::RunOptions;
use openadapt_flow::worklist::{Event, ForEach, ListFormat, ListOptions, Row, Status, Worklist, is_for_each};
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

const BAR_WIDTH: usize = 24;
const ERASE_LINE: &str = "\r\x1b[2K";

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Reading a list")]
struct Reading {
    /// Fill this parameter from this column [default: the column of the same name]
    #[arg(long, value_name = "COLUMN=PARAM", value_parser = pair)]
    map: Vec<(String, String)>,
    /// The columns that name a row, so that an edited row is a conflict and not a new entry
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    key: Vec<String>,
    /// Enter each of several identical rows, not the first alone
    #[arg(long)]
    allow_identical: bool,
    /// How the list writes its dates, such as DD/MM/YYYY
    #[arg(long, value_name = "[COLUMN=]FORMAT")]
    date_format: Vec<String>,
    /// The list's decimal mark: . or ,
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<char>,
    /// Enter this column's cells exactly as they stand
    #[arg(long, value_name = "COLUMN")]
    as_written: Vec<String>,
    /// How many rows at the end are no entries
    #[arg(long, value_name = "N")]
    footer_rows: Option<usize>,
    /// What to do with the rows that a sheet hides
    #[arg(long, value_name = "WHAT", value_parser = PossibleValuesParser::new(["enter", "skip"]).map(|what| what == "enter"))]
    hidden_rows: Option<bool>,
    /// The sheet of a workbook that has several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The mark between a CSV file's cells
    #[arg(long, value_name = "MARK")]
    delimiter: Option<char>,
    /// Such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.rsplit_once('=').map(|(left, right)| (left.to_owned(), right.trim().to_owned())).ok_or("it has no =")
}

impl From<Reading> for ListFormat {
    fn from(flags: Reading) -> Self {
        let mut format = Self::default();
        (format.map, format.key, format.allow_identical) = (flags.map, flags.key, flags.allow_identical);
        (format.date_formats, format.decimal_mark) = (flags.date_format, flags.decimal_mark);
        (format.as_written, format.footer_rows) = (flags.as_written, flags.footer_rows);
        (format.hidden_rows, format.sheet) = (flags.hidden_rows, flags.sheet);
        (format.delimiter, format.encoding) = (flags.delimiter, flags.encoding);
        format
    }
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Running a list")]
pub struct ListFlags {
    /// Run once for each row of this CSV, xlsx or JSON file; running it again enters only what is left
    #[arg(long, value_name = "[RELATION=]FILE")]
    worklist: Option<PathBuf>,
    /// How many rows are under way together, each in a browser of its own [default: 1]
    #[arg(long, value_name = "N")]
    workers: Option<usize>,
    /// Go on past a row that stops with nothing written
    #[arg(long)]
    keep_going: bool,
    /// Count as done what an earlier recording of this task entered
    #[arg(long)]
    same_task: bool,
    /// Where to write each row's result [default: results.csv in the run folder]
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
    /// Each row is read back before its worker takes the next, which is within any window.
    #[arg(long, hide = true)]
    readback_window: Option<usize>,
    #[command(flatten)]
    reading: Reading,
}

impl ListFlags {
    /// `None` for a single run.
    pub fn options(self, bundle: &Path) -> Result<Option<ListOptions>, &'static str> {
        if self.worklist.is_none() && !is_for_each(bundle) {
            let is_unused =
                self == Self { workers: self.workers.filter(|count| *count == 1), ..Self::default() };
            return if is_unused {
                Ok(None)
            } else {
                Err("the flags for a list, such as --key and --workers, need --worklist")
            };
        }
        let mut list = ListOptions::default();
        let named = self
            .worklist
            .as_ref()
            .filter(|path| !path.exists())
            .and_then(|path| path.to_str()?.split_once('='));
        (list.relation, list.file) = match named {
            Some((relation, file)) => (Some(relation.to_owned()), Some(file.into())),
            None => (None, self.worklist.clone()),
        };
        (list.workers, list.keep_going, list.same_task) = (self.workers, self.keep_going, self.same_task);
        (list.results, list.format) = (self.results, self.reading.into());
        Ok(Some(list))
    }
}

/// `app_is_new`: the app was started for this run, so nothing that the ledger knows is in it.
pub fn run(mut options: RunOptions, listing: &ListOptions, dry_run: bool, app_is_new: bool) -> Outcome {
    if app_is_new && options.request_id.is_none() {
        options.request_id = Some(SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos().to_string());
    }
    let list = Worklist::prepare(&options, listing)?;
    let rows = list.rows();
    if dry_run {
        list.columns().iter().for_each(|(column, param)| say!("The column {column:?} fills {param}."));
        for row in &rows {
            let values: String =
                row.values.iter().map(|(name, value)| format!(" {name}={}", shown(value))).collect();
            say!("  row {} {} {}:{values}", row.number, row.request_id, row.status.as_str());
        }
    }
    list.warnings().iter().for_each(|warning| warn!("warning: {warning}"));
    rows.iter().filter(|row| matches!(row.status, Status::Conflict | Status::Uncertain)).for_each(show);
    let count = |wanted: fn(&Row) -> bool| rows.iter().filter(|row| wanted(row)).count();
    let (done, left) = (count(|row| row.status.is_done()), count(|row| row.status == Status::Left));
    say!("Rows: {} in the list, {done} done before, {left} to enter.", rows.len());
    if dry_run {
        say!("This was a dry run. Nothing was written.");
        return Ok(DONE);
    }

    let (began, has_bar) = (Instant::now(), std::io::stderr().is_terminal());
    let draw = |text: &str| drop(has_bar.then(|| write!(std::io::stderr(), "{ERASE_LINE}{text}")));
    let mut tell = |event: Event<'_>| {
        draw("");
        match event {
            Event::AwaitingAnswer(row) => {
                say!("  row {}: {}", row.number, crate::approval::how_to_answer(row.run_dir.as_deref()));
            }
            Event::Ended { row, done, due } => {
                if !has_bar || !row.status.is_done() {
                    show(row);
                }
                draw(&bar(done, due, began.elapsed().as_secs_f64() / 60.0));
            }
            _ => {}
        }
    };
    let result = list.execute(Attendant::new(&options.approvals, None)?.hooks(), &mut tell)?;
    draw("");
    result.warnings().for_each(|warning| warn!("warning: {warning}"));
    say!("{}: {}", result.outcome().as_str(), result.summary());
    if !result.is_success() {
        say!("What to do: {}", result.next_step());
    }
    say!("Results: {}", result.results_file().display());
    Ok(if result.is_success() { DONE } else { STOPPED })
}

/// In quotes and on one line, so that a value cannot pose as another row.
fn shown(value: &str) -> String {
    serde_json::Value::from(value).to_string()
}

fn show(row: &Row) {
    let folder =
        row.run_dir.as_ref().filter(|_| !row.status.is_done()).map(|dir| format!(" See {}", dir.display()));
    let line = format!(
        "  row {}: {}. {}{}",
        row.number,
        row.status.as_str(),
        row.detail,
        folder.unwrap_or_default()
    );
    say!("{}", line.trim_end());
}

fn bar(done: usize, due: usize, minutes: f64) -> String {
    let (filled, rate) = ("#".repeat(BAR_WIDTH * done / due.max(1)), done as f64 / minutes);
    let left = (due.saturating_sub(done) as f64 / rate).ceil();
    format!("[{filled:-<BAR_WIDTH$}] {done}/{due} rows, {rate:.0} a minute, about {left} min left")
}

#[derive(clap::Args)]
pub struct ForEachArgs {
    /// The program to run for each row
    bundle: PathBuf,
    /// A CSV, xlsx or JSON file of rows
    #[arg(long, value_name = "FILE")]
    records: PathBuf,
    /// A new folder for the bundle
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// What the bundle calls its rows
    #[arg(long, default_value = "worklist")]
    relation: String,
    /// Refuse a longer list, now or when it is run
    #[arg(long, value_name = "N", default_value_t = 1000)]
    max_iterations: usize,
    /// The new program's name [default: NAME-for-each]
    #[arg(long)]
    name: Option<String>,
    /// Only a label in the reference.
    #[arg(long, hide = true)]
    loop_var: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

pub fn for_each(args: ForEachArgs) -> Outcome {
    let mut plan = ForEach::new(args.bundle, args.records);
    (plan.relation, plan.max_iterations, plan.name) = (args.relation, args.max_iterations, args.name);
    plan.format = args.reading.into();
    let (rows, warnings) = plan.write(&args.out)?;
    warnings.iter().for_each(|warning| warn!("warning: {warning}"));
    say!("Wrote {}, with {rows} of the list's rows. Guard it as you do the list.", args.out.display());
    say!("Next: openadapt-flow run {}", terminal::shell_word(&args.out.to_string_lossy()));
    Ok(DONE)
}
