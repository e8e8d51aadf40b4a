//! Running a bundle for each row of a list. Each row is an ordinary [`Run`] whose request id comes from the row,
//! so to run the list again enters only what is left.
//!
//! ```no_run
//! use openadapt_flow::worklist::{ListOptions, Worklist};
//! use openadapt_flow::{ApprovalMode, Hooks, RunOptions};
//!
//! let mut options = RunOptions::new("bundle");
//! options.approval_mode = Some(ApprovalMode::NotGated);
//! let mut list = ListOptions::new("claims.xlsx");
//! list.format.key = vec!["Claim no".into()];
//! let result = Worklist::prepare(&options, &list)?.execute(Hooks::default(), &mut |_| {})?;
//! assert!(result.is_success(), "{}", result.summary());
//! # Ok::<(), openadapt_flow::Error>(())
//! ```

mod for_each;
pub(crate) mod hosted;
mod results;
mod workers;

pub use for_each::{ForEach, is_for_each};
pub use oaf_engine::worklist::{ListFormat, Status};
pub use results::{ListResult, Row};

use crate::error::{Result, invalid, unavailable};
use crate::{Hooks, Run, RunOptions};
use oaf_engine::ports::Ledger;
use oaf_engine::save::outset_name;
use oaf_engine::worklist::{self as engine, List, Listed, Place, Planned, Purpose, Sheet, Task};
use oaf_model::Params;
use oaf_model::config::OnHalt;
use oaf_model::workflow::Workflow;
use oaf_store::bundle;
use oaf_store::ledger::SqlLedger;
use oaf_store::run_folder::RunFolder;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const LARGEST_FILE: usize = 64 << 20;
const MOST_WORKERS: usize = 32;

/// What a caller says about a list. [`RunOptions::params`] are the same for every row, and
/// [`RunOptions::request_id`] names the list: under a new name, the same rows are new entries.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ListOptions {
    /// CSV, xlsx or JSON. Without one, the rows are those that the bundle holds.
    pub file: Option<PathBuf>,
    /// Refuse a `for-each` bundle whose relation has another name.
    pub relation: Option<String>,
    pub format: ListFormat,
    /// How many rows are under way together, each in a browser of its own: one unless given.
    pub workers: Option<usize>,
    /// Go on past a row that stops with nothing written.
    pub keep_going: bool,
    /// Rows that another program entered count as done, since it was an earlier recording of this task.
    pub same_task: bool,
    /// In place of `results.csv` in the run folder.
    pub results: Option<PathBuf>,
}

impl ListOptions {
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: Some(file.into()), ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// This row's save waits for a signed answer in its run folder.
    AwaitingAnswer(&'a Row),
    /// This row's run has ended, and so `done` of the `due` that this execution has to run.
    Ended { row: &'a Row, done: usize, due: usize },
}

/// A list whose every row has been checked against its bundle.
pub struct Worklist {
    options: RunOptions,
    listing: ListOptions,
    /// That of the first row. It is never executed.
    sample: Run,
    name: String,
    /// Where the rows come from, as the ledger remembers it.
    origin: String,
    task: Task,
    list: List,
    places: Vec<Place>,
    planned: Vec<Planned>,
    workers: usize,
    warnings: Vec<String>,
}

impl Worklist {
    /// Writes nothing, anywhere.
    pub fn prepare(options: &RunOptions, listing: &ListOptions) -> Result<Self> {
        let asked = listing.workers.unwrap_or(1);
        if !(1..=MOST_WORKERS).contains(&asked) {
            return Err(invalid(format!("--workers must be 1 to {MOST_WORKERS}")));
        }
        if options.save_healed_to.is_some() {
            return Err(invalid("--save-healed-to is for a single run; run one row with --param"));
        }
        let read = |dir: &Path| bundle::read(dir).map_err(|why| invalid(why).at(crate::Gate::Bundle));
        let (named, mut bundle) = (read(&options.bundle)?.workflow, read(&options.repaired()?.bundle)?);
        // Values are written as the repair in use takes them.
        (bundle.workflow.for_each, bundle.workflow.data_sources) = (named.for_each, named.data_sources);
        let purpose = Purpose {
            whole: &bundle.workflow,
            parts: bundle.composed.as_ref().map_or(&[][..], |it| &it.programs),
            constants: &options.params,
            has_defaults: options.replay,
            batch: options.request_id.as_deref(),
        };
        let source = listing.file.as_ref().unwrap_or(&options.bundle);
        let in_list = |why: String| invalid(format!("the list {} cannot be run: {why}", source.display()));
        let sheet = listing.file.as_deref().map(|file| read_sheets(file, &listing.format)).transpose()?;
        let list =
            for_each::rows(sheet, listing.relation.as_deref(), &purpose, &listing.format).map_err(in_list)?;

        let first = list.entries.first().map(|entry| entry.params.clone()).unwrap_or_default();
        let sample = Run::prepare(&RunOptions { params: first, ..options.clone() })?;
        let mut changed = Params::new();
        let mut places = Vec::new();
        for entry in &list.entries {
            places.push(
                sample
                    .place_of(&entry.params)
                    .map_err(|why| in_list(format!("row {}: {why}", entry.number)))?,
            );
            changed.extend(
                entry
                    .params
                    .clone()
                    .into_iter()
                    .filter(|(name, value)| bundle.workflow.params.get(name) != Some(value)),
            );
        }
        if let Some(name) = sample.would_ignore(&changed) {
            return Err(in_list(format!(
                "nothing in this program uses {name}; record the task again, and enter that value"
            )));
        }

        let mut warnings = [sample.warnings(), &list.warnings].concat();
        let limit = sample.most_workers().filter(|(most, _)| *most < asked);
        warnings.extend(limit.map(|(most, why)| format!("--workers is {most} and not {asked}, as {why}")));
        let origin = source.canonicalize().unwrap_or_else(|_| source.clone()).display().to_string();
        let task = Task { id: task_of(&bundle.workflow), is_any: listing.same_task };
        let mut worklist = Self {
            options: options.clone(),
            listing: listing.clone(),
            name: bundle.workflow.name.clone(),
            planned: list.entries.iter().map(Planned::untried).collect(),
            workers: limit.map_or(asked, |(most, _)| most),
            sample,
            origin,
            task,
            list,
            places,
            warnings,
        };
        if let Some(results) =
            listing.results.clone().or(options.run_dir.as_ref().map(|dir| dir.join(results::CSV)))
        {
            results::check_target(&results, source)?;
        }
        options.run_dir.iter().try_for_each(|dir| results::check_folder(dir, source))?;
        let ledger = worklist.sample.ledger_path()?;
        if oaf_store::ledger::exists(&ledger) {
            worklist.consult(&mut SqlLedger::open(&ledger).map_err(unavailable)?)?;
        }
        Ok(worklist)
    }

    fn consult(&mut self, ledger: &mut SqlLedger) -> Result<()> {
        let wanted: Vec<_> =
            self.list.entries.iter().flat_map(|entry| [&*entry.name, &*entry.content]).collect();
        let earlier = ledger.listed_like(&wanted).map_err(unavailable)?;
        self.planned =
            engine::plan(ledger, &self.list, &self.places, &earlier, &self.task).map_err(invalid)?;
        let lists: BTreeSet<_> =
            earlier.iter().map(|it| &*it.list).chain([&*self.origin]).filter(|it| !it.is_empty()).collect();
        let before = ledger.listed_in(&Vec::from_iter(lists)).map_err(unavailable)?;
        self.warnings.extend(
            engine::vanished(ledger, &self.list, &self.planned, &before, &self.task).map_err(invalid)?,
        );
        Ok(())
    }

    /// Each row as it was read, and where it stands.
    pub fn rows(&self) -> Vec<Row> {
        self.list.entries.iter().zip(&self.planned).map(|(entry, planned)| Row::of(entry, planned)).collect()
    }

    /// Pairs of a column and the parameter that it fills.
    pub fn columns(&self) -> &[(String, String)] {
        &self.list.columns
    }

    /// What a person should see before the first save, such as identical rows and rows that have vanished.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// An error means that no row began. Of `hooks`, the approver and the cancel hook are used, both on this
    /// thread: the approver is asked about one save at a time.
    pub fn execute(self, hooks: Hooks<'_>, tell: &mut dyn FnMut(Event<'_>)) -> Result<ListResult> {
        if hooks.backend.is_some() {
            return Err(invalid("a list opens its own browsers, so it takes no backend"));
        }
        let dir = self
            .options
            .run_dir
            .clone()
            .map_or_else(|| RunFolder::default_path().map_err(unavailable), Ok)?;
        self.sample.check_approval(&dir, &hooks)?;
        self.remember(&mut SqlLedger::open(&self.sample.ledger_path()?).map_err(unavailable)?)?;
        crate::encryption::protect_if(self.sample.is_private(), &dir)?;
        let mut result = ListResult::begin(
            &self.name,
            &dir,
            self.listing.results.clone(),
            self.rows(),
            self.warnings.clone(),
        )?;
        let keep_going = self.listing.keep_going || self.sample.list_rules().on_halt == OnHalt::SkipUnwritten;
        let ended = workers::run(&self, keep_going, &mut result, hooks, tell);
        Ok(result.end(ended))
    }

    /// Before any save, so that a later list can tell an edit from a new spelling, even after a crash.
    fn remember(&self, ledger: &mut SqlLedger) -> Result<()> {
        let mut listed = Vec::new();
        for ((entry, planned), place) in self.list.entries.iter().zip(&self.planned).zip(&self.places) {
            if planned.is_due && planned.is_edited {
                // What the store held for the earlier values says nothing of these.
                ledger.keep_baseline(&outset_name(&planned.request_id), &[]).map_err(unavailable)?;
            }
            listed.extend(entry.twin.is_none().then(|| Listed {
                name: entry.name.clone(),
                request: planned.request_id.clone(),
                fingerprint: ledger.fingerprint(&place.inputs),
                batch: self.list.batch.clone(),
                scope: self.list.scope.clone(),
                record: entry.record.clone(),
                keying: self.list.keying.clone(),
                task: self.task.id.clone(),
                content: entry.content.clone(),
                list: self.origin.clone(),
                row: entry.number,
            }));
        }
        ledger.keep_list(&self.origin, &listed).map_err(unavailable)
    }
}

fn read_sheets(file: &Path, format: &ListFormat) -> Result<Vec<Sheet>> {
    let cannot = |why: String| invalid(format!("cannot read the list {}: {why}", file.display()));
    let bytes = oaf_store::files::read(file, LARGEST_FILE).map_err(|why| cannot(why.to_string()))?;
    oaf_records::read_list(&file.to_string_lossy(), &bytes, format).map_err(cannot)
}

/// Not its name or its digest, which compiling again, a repair and `for-each` may change.
fn task_of(workflow: &Workflow) -> String {
    let id = if workflow.recording_id.is_empty() { &workflow.name } else { &workflow.recording_id };
    oaf_model::canon::sha256(id)
}
