//! How the latest saves of a program, or of a store's guards, went under `problems_only`.
//! After a bad stretch, every save is shown to a person.

use oaf_model::report::{Outcome, Report};
use oaf_store::files::{self, Lock};
use oaf_store::ledger::{self, SqlLedger};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const TRACK_RECORD_FORMAT: u32 = 1;
const RUNS_KEPT: usize = 20;
const MOST_PROBLEMS: usize = 5;
const MOST_IN_A_ROW: usize = 3;
const MOST_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Went {
    Well,
    Stopped,
    /// A save in doubt, or a changed screen.
    Badly,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    track_record_format: u32,
    /// Oldest first.
    runs: Vec<Went>,
}

pub(crate) enum TrackRecord {
    File(PathBuf),
    /// A note in a ledger that machines share.
    Note {
        ledger: PathBuf,
        name: String,
    },
}

impl TrackRecord {
    /// Beside the ledger, so that whoever shares one shares the other.
    pub fn of(ledger: &Path, digest: &str) -> Self {
        if ledger::is_url(ledger) {
            return Self::Note { ledger: ledger.to_owned(), name: format!("track record {digest}") };
        }
        let mut folder = ledger.as_os_str().to_owned();
        folder.push("-track-records");
        Self::File(PathBuf::from(folder).join(format!("{digest}.json")))
    }

    pub fn standing_problem(&self) -> Option<String> {
        let Some(runs) = self.runs() else {
            return Some("How the last runs went cannot be read.".to_owned());
        };
        let is_a_problem = |went: &&Went| **went != Went::Well;
        if runs.contains(&Went::Badly) {
            return Some(format!("One of the last {RUNS_KEPT} runs was in doubt, or met a changed screen."));
        }
        let many = runs.iter().filter(is_a_problem).count() >= MOST_PROBLEMS
            || runs.iter().rev().take_while(is_a_problem).count() >= MOST_IN_A_ROW;
        many.then(|| "Several recent runs stopped.".to_owned())
    }

    /// Returns a warning if the run could not be noted.
    pub fn note(&self, report: &Report) -> Option<String> {
        let went = match report.transaction_outcome {
            _ if report.idempotent_replay && report.success => return None,
            Outcome::Canceled => return None,
            Outcome::ReconciliationRequired => Went::Badly,
            _ if report.heal_count > 0 => Went::Badly,
            _ if report.success => Went::Well,
            _ => Went::Stopped,
        };
        self.add(went)
    }

    pub fn add(&self, went: Went) -> Option<String> {
        let with_it = |runs: Option<Vec<Went>>| {
            let mut runs = runs.unwrap_or_else(|| vec![Went::Badly]);
            runs.push(went);
            runs.drain(..runs.len().saturating_sub(RUNS_KEPT));
            serde_json::to_vec(&Stored { track_record_format: TRACK_RECORD_FORMAT, runs })
        };
        match self {
            Self::File(path) => {
                let write = || {
                    files::create_dir(files::parent(path))?;
                    let _lock = Lock::take(&path.with_extension("lock"))?;
                    files::replace(path, &with_it(self.runs())?)
                };
                write().err().map(|why| format!("{} was not written: {why}", path.display()))
            }
            Self::Note { ledger, name } => SqlLedger::open(ledger)
                .and_then(|mut ledger| ledger.change_note(name, |kept| (with_it(runs_in(kept)).ok(), ())))
                .err()
                .map(|why| format!("how this run went was not noted: {why}")),
        }
    }

    fn runs(&self) -> Option<Vec<Went>> {
        let kept = match self {
            Self::File(path) => path.exists().then(|| files::read(path, MOST_BYTES)).transpose().ok()?,
            Self::Note { ledger, name } => SqlLedger::open(ledger).ok()?.note(name).ok()?,
        };
        runs_in(kept.as_deref())
    }
}

/// `None` if they cannot be read.
fn runs_in(kept: Option<&[u8]>) -> Option<Vec<Went>> {
    let Some(bytes) = kept else { return Some(Vec::new()) };
    let stored: Stored = serde_json::from_slice(bytes).ok()?;
    (stored.track_record_format == TRACK_RECORD_FORMAT).then_some(stored.runs)
}
