//! The Needs Attention queue: the runs in a folder that did not end `VERIFIED`, or were killed.
//!
//! An [`Item`] holds no value, path, name or screen text, so it may leave this computer.

use crate::attended::{self, Capability, Paused, Since, Status};
use crate::run::Manifest;
use oaf_model::report::{Cause, Outcome, Report, StopKind, Verdict};
use oaf_model::{canon, parse};
use oaf_store::run_folder::{self, PAUSE, REPORT_JSON};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::{Component, Path, PathBuf};

/// How far below the runs folder a run is looked for.
const DEPTH: usize = 2;
const ID_CHARS: usize = 24;

/// What kind of stop it was. The names are the reference's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Category {
    /// The record is missing, or not the one asked for.
    Identity,
    /// Several records fit.
    Disambiguation,
    /// The app wants someone to sign in.
    HumanRequired,
    /// A control is missing or doubled, or the page did something untaught.
    Resolution,
    /// A field or the request did not hold what was entered.
    Postcondition,
    UnmetGuard,
    /// A save left, and the store disagrees with it.
    EffectRefuted,
    /// A save left, and the store gave no verdict.
    EffectIndeterminate,
    /// The save is right, but something else changed too.
    EffectEscalated,
    EffectUnverifiable,
    PlaceholderEffect,
    /// Any other stop before the save.
    Halt,
    OperatorReview,
}

/// One run that a person should know about.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Item {
    /// The first 24 hex digits of the SHA-256 of the run folder's path within the runs folder.
    pub id: String,
    pub created_at: Option<String>,
    pub category: Category,
    pub headline: &'static str,
    pub next_action: &'static str,
    /// `pending` while a person must look, `approved` once it may be resumed, `rejected` once one said no,
    /// and otherwise how the run ended: `failed`, `halted` or `completed_unverified`.
    pub status: &'static str,
    pub human_required: bool,
    /// A person must look before this entry is tried again. No browser is kept waiting.
    pub durably_paused: bool,
    pub observed_text_count: usize,
    pub completed_intent_count: usize,
    encrypted_pause: bool,
    before_artifact_id: Option<String>,
    after_artifact_id: Option<String>,
    /// `None` while the run is under way, for one that left no pause of ours, and once nothing is left to decide.
    pub capability: Option<Capability>,
    /// The status of the newest decision about this pause, such as `escalated`.
    #[serde(skip)]
    pub last_decision: Option<String>,
    /// Its request has since been finished or rejected elsewhere, or undone.
    #[serde(skip)]
    is_over: bool,
}

/// The queue, newest first. A folder that cannot be read has none.
pub fn list(runs: impl AsRef<Path>) -> Vec<Item> {
    let runs = runs.as_ref();
    let mut items: Vec<_> = run_folders(runs, DEPTH).iter().filter_map(|run| item(runs, run)).collect();
    items.retain(|item| !item.is_over);
    items.sort_by(|a, b| (&b.created_at, &b.id).cmp(&(&a.created_at, &a.id)));
    items
}

/// The run folder and the item that have this id.
pub fn resolve(runs: impl AsRef<Path>, id: &str) -> Option<(PathBuf, Item)> {
    let run = folder(&runs, id)?;
    item(runs, &run).map(|item| (run, item))
}

/// The run folder that has this id, even if it needs no attention any more.
pub fn folder(runs: impl AsRef<Path>, id: &str) -> Option<PathBuf> {
    let runs = runs.as_ref();
    run_folders(runs, DEPTH).into_iter().find(|run| id_of(runs, run).as_deref() == Some(id))
}

/// The item of one run, whose path must begin with `runs`. A verified run has none, and nor has one that is
/// under way for the first time.
pub fn item(runs: impl AsRef<Path>, run: impl AsRef<Path>) -> Option<Item> {
    let (id, run) = (id_of(runs.as_ref(), run.as_ref())?, run.as_ref());
    if !is_a_run(run) {
        return None;
    }
    let (paused, report) = (Paused::open(run).ok(), run_folder::read(run).ok());
    let (category, status) = match (paused.as_ref().map(of_pause).or_else(|| other_pause(run)), &report) {
        // Whatever it said, a report that cannot be read proves nothing.
        (_, None) if run.join(REPORT_JSON).exists() => (Category::OperatorReview, "pending"),
        (Some(pause), _) => pause,
        (None, Some(report)) => standing(report)?,
        (None, None) => return None,
    };
    let since = paused.as_ref().filter(|_| status != "rejected").and_then(Paused::since);
    let (category, status) = match since {
        Some(Since::InDoubt) => (Category::EffectIndeterminate, "pending"),
        Some(_) => (category, "halted"),
        None => (category, status),
    };
    let (headline, next_action) = match since {
        Some(Since::Finished) => ("This request has since been finished.", "Do not enter it again."),
        Some(Since::Undone) => ("A save of this run has been undone.", "A new entry needs a new request id."),
        Some(Since::Rejected) => ("A person said no to a later run of this request.", "Do not enter it."),
        _ => category.words(),
    };
    let is_over = matches!(since, Some(Since::Finished | Since::Undone | Since::Rejected));
    let halt = report.as_ref().and_then(|report| report.halt.as_ref());
    Some(Item {
        id,
        created_at: (report.as_ref().map(|report| &report.started_at))
            .or(paused.as_ref().map(|paused| &paused.manifest.started_at))
            .cloned()
            .filter(|at| is_a_time(at)),
        category,
        headline,
        next_action,
        status,
        human_required: category == Category::HumanRequired,
        durably_paused: matches!(status, "pending" | "approved"),
        observed_text_count: halt.map_or(0, |halt| halt.observed_texts.len()),
        completed_intent_count: halt.map_or(0, |halt| halt.completed_intents.len()),
        encrypted_pause: false,
        before_artifact_id: None,
        after_artifact_id: None,
        capability: paused.as_ref().filter(|_| !is_over).map(Paused::capability),
        is_over,
        last_decision: paused.as_ref().and_then(attended::last_decision),
    })
}

/// Clients try a failed or cancelled run again by themselves, so it does not count as waiting for a person.
fn of_pause(Paused { pause, .. }: &Paused) -> (Category, &'static str) {
    let status = match (pause.status, pause.outcome) {
        (Status::Rejected, _) => "rejected",
        (Status::Approved, _) => "approved",
        (_, Some(Outcome::FailedPlatform)) => "failed",
        (_, Some(Outcome::Canceled)) => "halted",
        _ => "pending",
    };
    (pause.category, status)
}

pub(crate) fn standing(report: &Report) -> Option<(Category, &'static str)> {
    let declined = report.approval.as_ref().is_some_and(|approval| approval.decision == "declined");
    let category = match (report.transaction_outcome, &report.stop) {
        (Outcome::Verified, _) => return None,
        (Outcome::CompletedUnverified, _) => return Some((Category::OperatorReview, "completed_unverified")),
        (Outcome::FailedPlatform, _) => return Some((Category::OperatorReview, "failed")),
        (Outcome::ReconciliationRequired, _) => match &report.record_check {
            Some(found) if found.write_is_right => Category::EffectEscalated,
            Some(found) if found.verdict == Verdict::Refuted => Category::EffectRefuted,
            _ => Category::EffectIndeterminate,
        },
        (Outcome::Canceled, _) => return Some((Category::OperatorReview, "halted")),
        (_, None) if report.report_format > 0 => Category::Halt,
        (_, None) => return Some((Category::OperatorReview, "halted")),
        (_, Some(stop)) => match (stop.kind, stop.cause) {
            (_, Some(Cause::SignIn)) => Category::HumanRequired,
            (_, Some(Cause::EnteredMeanwhile)) => Category::OperatorReview,
            (StopKind::WrongRecord, Some(Cause::SeveralRecords)) => Category::Disambiguation,
            (StopKind::WrongRecord, _) => Category::Identity,
            (StopKind::Screen, _) => Category::Resolution,
            (StopKind::WrongValue, _) => Category::Postcondition,
            (StopKind::Declined, _) if declined => return Some((Category::Halt, "rejected")),
            _ => Category::Halt,
        },
    };
    Some((category, "pending"))
}

/// The reference's, or that of a run which is being resumed.
fn other_pause(run: &Path) -> Option<(Category, &'static str)> {
    let bytes = oaf_store::files::read(&run.join(PAUSE), parse::MAX_BYTES).ok()?;
    let pause: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let status = ["approved", "rejected"].into_iter().find(|status| pause["status"] == *status);
    Some((
        Category::deserialize(&pause["category"]).unwrap_or(Category::OperatorReview),
        status.unwrap_or("pending"),
    ))
}

impl Category {
    fn words(self) -> (&'static str, &'static str) {
        const SEE_THE_SCREEN: &str = "Open the run's report on this computer, and look at the last screen.";
        const SEE_THE_RECORD: &str = "Look at the record in the app before it is entered again.";
        match self {
            Self::Identity => ("The app did not show the record that was asked for.", SEE_THE_SCREEN),
            Self::Disambiguation => ("Several records fit, so none was opened.", SEE_THE_SCREEN),
            Self::HumanRequired => {
                ("The app is waiting for a person.", "Sign in to the app, then continue the run.")
            }
            Self::Resolution | Self::UnmetGuard => {
                ("The screen is not the one that was taught.", SEE_THE_SCREEN)
            }
            Self::Postcondition => ("The app did not take what was entered.", SEE_THE_SCREEN),
            Self::EffectRefuted => {
                ("A save was sent, and the app's records disagree with it.", SEE_THE_RECORD)
            }
            Self::EffectIndeterminate => ("A save may have landed, and nothing confirms it.", SEE_THE_RECORD),
            Self::EffectEscalated => {
                ("A save was sent, and the records are not as expected.", SEE_THE_RECORD)
            }
            Self::EffectUnverifiable | Self::PlaceholderEffect => {
                ("This save has no record check that can be used.", "Set up the record check.")
            }
            Self::Halt => ("The run stopped before it saved.", SEE_THE_SCREEN),
            Self::OperatorReview => {
                ("The run did not end with a checked save.", "Open the run's report on this computer.")
            }
        }
    }
}

fn id_of(runs: &Path, run: &Path) -> Option<String> {
    let name = |part| if let Component::Normal(name) = part { Some(name.to_string_lossy()) } else { None };
    let parts: Vec<_> = run.strip_prefix(runs).ok()?.components().map(name).collect::<Option<_>>()?;
    let relative = if parts.is_empty() { ".".to_owned() } else { parts.join("/") };
    Some(canon::sha256(relative).chars().take(ID_CHARS).collect())
}

/// Follows no link, since one could lead out of the runs folder.
fn run_folders(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if is_a_run(folder) && !folder.join(oaf_store::run_folder::LIST).exists() {
        return vec![folder.to_owned()];
    }
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let inner = entries.filter(|entry| depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()));
    inner.flat_map(|entry| run_folders(&entry.path(), depth - 1)).collect()
}

fn is_a_run(folder: &Path) -> bool {
    [REPORT_JSON, PAUSE, Manifest::FILE]
        .iter()
        .any(|name| folder.join(name).symlink_metadata().is_ok_and(|file| file.is_file()))
}

fn is_a_time(text: &str) -> bool {
    text.parse::<jiff::Timestamp>().is_ok()
}
