//! The pause that a stopped run leaves, in files with the reference's names. A killed run's is worked out.

use super::Capability;
use crate::attention::{self, Category};
use crate::run::Manifest;
use crate::trust::{Refusal, Result};
use crate::{RunResult, clock, files};
use jiff::{SignedDuration, Timestamp};
use oaf_engine::attend::{Action, Stage, State};
use oaf_engine::ports::Ledger;
use oaf_engine::save::{Standing, undone_save};
use oaf_model::ledger::{Entry, Logged};
use oaf_model::report::{Outcome, REPORT_FORMAT, Report};
use oaf_model::{canon, parse};
use oaf_store::files::pretty;
use oaf_store::run_folder::{self, CAPABILITY, Life, PAUSE, RunFolder};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;
const STALE_AFTER_S: i64 = 7 * DAY_S;
/// A capability lasts this long. Then the queue shows a new one.
const DAY_S: i64 = 24 * 3600;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Pending,
    Approved,
    Rejected,
}

/// `pending_escalation.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pause {
    pause_format: u32,
    run_id: String,
    pub status: Status,
    pub category: Category,
    step_id: String,
    reason: String,
    created_at: String,
    stale_after_s: i64,
    pub stage: Stage,
    /// The process ended without a report.
    pub killed: bool,
    /// `None` for a killed run.
    pub outcome: Option<Outcome>,
    identity_status: Option<String>,
}

impl Pause {
    /// `None` for a run that finished.
    pub fn after(report: &Report, manifest: &Manifest, stage: Stage) -> Option<Self> {
        let (category, status) = attention::standing(report).filter(|_| !report.execution_completed)?;
        let identity = report.results.iter().rev().find_map(|result| result.identity.as_ref());
        Some(Self {
            status: if status == "rejected" { Status::Rejected } else { Status::Pending },
            category: if stage.is_in_doubt() || stage.wrote_nothing() {
                category
            } else {
                Category::OperatorReview
            },
            step_id: report.halt.as_ref().map(|halt| halt.state_id.clone()).unwrap_or_default(),
            reason: report.summary.clone(),
            created_at: clock::now(),
            killed: false,
            outcome: Some(report.transaction_outcome),
            identity_status: identity.map(|identity| identity.status.clone()),
            ..Self::of_a_killed_run(manifest, stage)
        })
    }

    fn of_a_killed_run(manifest: &Manifest, stage: Stage) -> Self {
        Self {
            pause_format: FORMAT,
            run_id: manifest.run_id.clone(),
            status: Status::Pending,
            category: if stage.is_in_doubt() {
                Category::EffectIndeterminate
            } else {
                Category::OperatorReview
            },
            step_id: String::new(),
            reason: "The run ended without a report.".to_owned(),
            created_at: manifest.started_at.clone(),
            stale_after_s: STALE_AFTER_S,
            stage,
            killed: true,
            outcome: None,
            identity_status: None,
        }
    }

    /// The files to be written with the report.
    pub fn files(&self, manifest: &Manifest) -> Vec<(&'static str, Vec<u8>)> {
        let capability = self.capability(manifest, None);
        let files = [(CAPABILITY, pretty(&capability)), (PAUSE, pretty(self))];
        files.into_iter().map(|(name, bytes)| (name, bytes.unwrap_or_default())).collect()
    }

    /// Names this pause of this run, whatever is decided about it.
    fn id(&self, manifest: &Manifest) -> String {
        let pause = Self { status: Status::Pending, ..self.clone() };
        canon::sha256(canon::utf8(&json!([pause, manifest.digest()])))
    }

    pub(super) fn created_at(&self) -> Timestamp {
        self.created_at.parse().unwrap_or_default()
    }

    fn capability(&self, manifest: &Manifest, first_expiry: Option<Timestamp>) -> Capability {
        let later =
            |at: Timestamp, days: i64| at.checked_add(SignedDuration::from_secs(days * DAY_S)).unwrap_or(at);
        let first = first_expiry.unwrap_or_else(|| later(self.created_at(), 1));
        let renewals = (Timestamp::now().duration_since(first).as_secs() + DAY_S).max(0) / DAY_S;
        let expires_at = clock::written(later(first, renewals));
        Capability {
            digest: format!("sha256:{}", canon::sha256(format!("{} {expires_at}", self.id(manifest)))),
            expires_at,
            allowed_actions: self.stage.actions(manifest.is_checked, self.killed),
            delivery_state: match self.stage.state {
                State::NotSent | State::Disputed | State::Needless => "not_delivered",
                State::Sent | State::Done => "delivered",
                State::MaybeSent => "unknown",
            },
            source_identity_required: true,
            source_identity_status: self.identity_status.clone(),
        }
    }
}

/// What the ledger knows of a pause's request, and the folder does not.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Since {
    Finished,
    Undone,
    /// A person said no to a later run of it.
    Rejected,
    InDoubt,
}

/// A run folder that has a pause.
pub(crate) struct Paused {
    pub dir: PathBuf,
    pub manifest: Manifest,
    pub pause: Pause,
}

impl Paused {
    /// Writes nothing in the folder.
    pub fn open(dir: &Path) -> Result<Self> {
        let none = |why: String| Refusal::new("no_pause", why);
        let manifest = Manifest::read(dir).map_err(|why| none(why.to_string()))?;
        // Asked first, since a run writes its files before it lets go.
        let life = manifest.life(dir);
        if life == Life::UnderWay {
            return Err(Refusal::new("busy", "this run is under way; ask again when it has ended"));
        }
        let path = dir.join(PAUSE);
        let written = path.exists().then(|| files::read(&path, parse::file::<Pause>)).transpose();
        let has_finished = || {
            run_folder::read(dir)
                .is_ok_and(|it| it.execution_completed && it.started_at == manifest.started_at)
        };
        let pause = match written {
            Ok(Some(pause)) if pause.pause_format > FORMAT => {
                return Err(none(format!(
                    "{} is from a newer release; upgrade openadapt-flow",
                    path.display()
                )));
            }
            Ok(Some(pause)) if pause.run_id == manifest.run_id => pause,
            _ if life == Life::Killed && !has_finished() => {
                Pause::of_a_killed_run(&manifest, manifest.stage().unwrap_or_default())
            }
            Ok(_) => return Err(none(format!("{} has no pause, so nothing is left to do", dir.display()))),
            Err(why) => return Err(none(why.to_string())),
        };
        Ok(Self { dir: dir.to_owned(), manifest, pause })
    }

    pub fn id(&self) -> String {
        self.pause.id(&self.manifest)
    }

    pub fn capability(&self) -> Capability {
        let kept =
            files::read(&self.dir.join(CAPABILITY), parse::document).ok().filter(|_| !self.pause.killed);
        let expiry = kept.as_ref().map(|kept| &kept["expires_at"]).and_then(Value::as_str);
        self.pause.capability(&self.manifest, expiry.and_then(|at| at.parse().ok()))
    }

    /// Other runs may have used the request id since this one stopped.
    pub fn since(&self) -> Option<Since> {
        let (mut ledger, id) = (self.manifest.open_ledger().ok()?, &self.manifest.request_id);
        let (now, then) = (Stage::of(&mut ledger, id, self.manifest.saves).ok()?, self.pause.stage);
        if now.is_in_doubt() {
            return (!then.is_in_doubt()).then_some(Since::InDoubt);
        }
        if now.state != State::Done {
            let undone = undone_save(&mut ledger, id, now.saves_made).ok()?.map(|_| Since::Undone);
            return undone.or(self.is_rejected_later(&ledger.history(id).ok()?).then_some(Since::Rejected));
        }
        // A run that was killed after its own last save has yet to tell anyone.
        let last = ledger.history(&oaf_engine::save::save_id(id, self.manifest.saves)).ok()?;
        (!self.is_at(Standing::of(&last).run_dir) || then.state != State::Done).then_some(Since::Finished)
    }

    pub(super) fn is_at(&self, run_dir: &str) -> bool {
        Path::new(run_dir).canonicalize().ok() == self.dir.canonicalize().ok()
    }

    fn is_rejected_later(&self, history: &[Logged]) -> bool {
        let folders = history.iter().rev().filter_map(|logged| match &logged.entry {
            Entry::Reserved { run_dir, .. } => Some(run_dir),
            _ => None,
        });
        let mut later = folders.take_while(|dir| !self.is_at(dir)).flat_map(|dir| Self::open(Path::new(dir)));
        later.any(|it| it.manifest.request_id == self.manifest.request_id && it.check_open().is_err())
    }

    pub fn check_open(&self) -> Result<()> {
        if self.pause.status == Status::Rejected {
            return Err(Refusal::new("pause_rejected", "a person said no to this run, and that is final"));
        }
        Ok(())
    }

    /// An old, undone or refused entry may no longer be wanted. It can still be rejected or reconciled.
    pub fn check_fresh(&self) -> Result<()> {
        let since = self.since();
        if since == Some(Since::Rejected) {
            return Err(Refusal::new("pause_rejected", "a person said no to a later run of this request"));
        }
        if since == Some(Since::Undone) {
            let why =
                "a save of this run has been undone; if the entry is still wanted, give it a new request id";
            return Err(Refusal::new("save_undone", why));
        }
        if Timestamp::now().duration_since(self.pause.created_at()).as_secs() > self.pause.stale_after_s {
            let why =
                "this pause is stale; if the entry is still wanted, run it again with the same request id";
            return Err(Refusal::new("pause_expired", why));
        }
        Ok(())
    }

    pub fn allows(&self, action: Action) -> bool {
        self.pause.stage.actions(self.manifest.is_checked, self.pause.killed).contains(&action)
    }

    pub fn set_status(&mut self, status: Status) -> Result<()> {
        self.pause.status = status;
        super::write(&self.dir.join(PAUSE), &self.pause)
    }

    /// The run's report, or what is known of a run that left none.
    pub fn report(&self) -> Report {
        let manifest = &self.manifest;
        let own = run_folder::read(&self.dir).ok().filter(|report| report.started_at == manifest.started_at);
        own.unwrap_or_else(|| Report {
            report_format: REPORT_FORMAT,
            workflow_name: manifest.workflow_name.clone(),
            started_at: manifest.started_at.clone(),
            params: manifest.params.clone(),
            execution_profile: manifest.options(&self.dir).profile,
            idempotency_key: Some(manifest.request_id.clone()),
            bundle_content_digest: Some(manifest.bundle_content_digest.clone()),
            external_network_calls: "unknown".to_owned(),
            ..Report::default()
        })
    }

    /// Puts `report` in the place of the present one, which is kept. No `pause` ends the run.
    pub fn replace_report(&self, report: Report, pause: Option<&Pause>) -> Result<RunResult> {
        let folder = RunFolder::create(&self.dir)?;
        let name = report.screen_png.as_deref().map(Path::new).and_then(Path::file_name);
        let picture =
            name.and_then(|name| oaf_store::files::read(&self.dir.join(name), parse::MAX_BYTES).ok());
        let files = pause.map(|pause| pause.files(&self.manifest)).unwrap_or_default();
        let result = RunResult::keep_with(&folder, report, picture, &files);
        if result.is_kept() {
            Ok(result)
        } else {
            Err(Refusal::new("write_failed", result.warnings().join("; ")))
        }
    }
}
