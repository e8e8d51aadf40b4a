//! Which of a run's saves can be undone. The ledger says so, since a report may be out of date or missing.

use super::declare::taught;
use crate::error::{Result, invalid, unavailable};
use crate::run::{Manifest, claimed_inputs};
use oaf_engine::inputs::Inputs;
use oaf_engine::judge::words;
use oaf_engine::ports::Ledger;
use oaf_engine::save::{Standing, save_id, undo_id};
use oaf_engine::undo;
use oaf_model::ledger::Logged;
use oaf_model::report::{ChangeEntry, Outcome};
use oaf_model::workflow::{UndoStep, Workflow};
use oaf_model::{Params, canon, parse};
use oaf_store::ledger::SqlLedger;
use oaf_store::run_folder::REPORT_JSON;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::{Path, PathBuf};

pub(super) const RESULT: &str = "result.json";

/// One undo of one confirmed save.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Offer {
    pub undo_id: String,
    pub undoes: String,
    pub intent: String,
    pub source: String,
    ledger_entry: ChangeEntry,
    /// What the save wrote, in plain words.
    pub saved: Vec<String>,
    /// Each field that it puts back, with the earlier value.
    pub restores: Params,
    /// Empty for a run that was killed before its report.
    pub report_sha256: String,
    pub bundle_content_digest: String,
    /// Covers all of the above, and the request.
    pub offer_digest: String,
    pub result: Option<UndoResult>,
    /// Which save, counting from zero.
    #[serde(skip)]
    pub(super) save: usize,
    #[serde(skip)]
    pub(super) values: Params,
}

/// `result.json`
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct UndoResult {
    pub(super) undo_format: u32,
    pub undo_id: String,
    pub undoes: String,
    /// `verified` or `not_verified`.
    pub status: String,
    pub reason: String,
    pub approver: String,
    pub offer_digest: String,
    pub started_at: String,
    pub finished_at: String,
    pub undo_run_dir: String,
    pub transaction_outcome: String,
    pub effect_results: Vec<String>,
}

impl UndoResult {
    pub fn is_verified(&self) -> bool {
        self.status == "verified"
    }
}

/// A run, with its bundle's undos.
pub struct Undos {
    pub(super) run_dir: PathBuf,
    pub(super) bundle: PathBuf,
    pub(super) task: Workflow,
    pub(super) manifest: Manifest,
    pub(super) ledger: SqlLedger,
    /// The run's, as it used them.
    pub(super) params: Params,
    /// One for each save.
    pub(super) histories: Vec<Vec<Logged>>,
}

impl Undos {
    /// The bundle is the run's own unless another folder is given. It may have gained undos since the run.
    pub fn open(run_dir: &Path, bundle: Option<&Path>) -> Result<Self> {
        let manifest = Manifest::read(run_dir)?;
        let bundle = bundle.unwrap_or(Path::new(&manifest.bundle)).to_owned();
        let (task, mut ledger) = (taught(&bundle)?, manifest.open_ledger()?);
        let histories = histories(&mut ledger, &manifest, &task)?;
        let mut given = if manifest.options(run_dir).replay { task.params.clone() } else { Params::new() };
        given.extend(manifest.params.clone());
        let params =
            Inputs::for_program(&task, given, &|name| Some(name.to_owned())).map(|inputs| inputs.params);
        let is_the_runs = |params: &Params| {
            let fingerprint = ledger.fingerprint(&claimed_inputs(&task, params));
            histories.first().is_some_and(|first| Standing::of(first).fingerprint == Some(&fingerprint))
        };
        let params = params.ok().filter(is_the_runs).ok_or_else(|| {
            invalid(format!(
                "{} was not a run of {} with these values; give the run's own bundle",
                run_dir.display(),
                bundle.display()
            ))
        })?;
        Ok(Self { run_dir: run_dir.to_owned(), bundle, task, manifest, ledger, params, histories })
    }

    /// Each declared undo's offer, or why it has none. A confirmed save with no undo is named too.
    pub fn list(&mut self) -> Vec<Result<Offer>> {
        let ids: Vec<_> = self.task.undo_steps.iter().map(|undo| undo.id.clone()).collect();
        let mut all: Vec<_> = ids.iter().map(|id| self.offer(id)).collect();
        for (save, history) in self.task.steps.iter().filter(|step| step.saves()).zip(&self.histories) {
            if Standing::of(history).intent.is_some()
                && self.task.undo_steps.iter().all(|undo| undo.undoes != save.id)
            {
                let why = format!(
                    "{} ({}) has no undo; add one with `undo declare` or `undo propose`",
                    save.id, save.intent
                );
                all.push(Err(invalid(why)));
            }
        }
        all
    }

    pub fn offer(&mut self, undo_id: &str) -> Result<Offer> {
        let is_live = self.ledger.is_held(&self.manifest.request_id).map_err(unavailable)?;
        let undo = self.undo(undo_id)?;
        let not_offered = |why: &str| invalid(format!("{undo_id} is not offered: {why}"));
        if undo.awaits_acceptance() {
            return Err(not_offered("it is only proposed; make it available with `undo accept`"));
        }
        if is_live {
            return Err(not_offered("the run, or an undo of it, is still under way"));
        }
        let mut saves = (1..).zip(&self.task.steps).filter(|(_, step)| step.saves()).enumerate();
        let found = saves.find(|(_, (_, step))| step.id == undo.undoes);
        let (save, (position, step)) = found.ok_or_else(|| not_offered("its step is no save"))?;
        let standings: Vec<_> =
            self.histories.iter().skip(save).map(|history| Standing::of(history)).collect();
        let intent = confirmed(&standings).map_err(|why| not_offered(&why.replace("{}", &step.id)))?;
        if intent.step_id != step.id {
            return Err(not_offered("the bundle's steps have changed since the run"));
        }
        let values = undo::values(undo, &self.params, &intent.effects, &intent.replaced)
            .map_err(|why| not_offered(&why))?;
        let restored = undo.restore.iter().flat_map(|restore| &restore.fields);
        let report = oaf_store::files::read(&self.run_dir.join(REPORT_JSON), parse::MAX_BYTES);
        let mut offer = Offer {
            undo_id: undo.id.clone(),
            undoes: undo.undoes.clone(),
            intent: undo.intent.clone(),
            source: undo.source.clone(),
            ledger_entry: ChangeEntry {
                position,
                step_id: step.id.clone(),
                intent: step.intent.clone(),
                attempt_state: "delivered".to_owned(),
                status: "confirmed".to_owned(),
                may_need_undo: true,
            },
            saved: intent.effects.iter().map(words::claim).collect(),
            restores: restored
                .filter_map(|(field, name)| Some((field.clone(), values.get(name)?.clone())))
                .collect(),
            report_sha256: report.map(canon::sha256).unwrap_or_default(),
            bundle_content_digest: self.task.digest().to_owned(),
            offer_digest: String::new(),
            result: None,
            save,
            values,
        };
        offer.offer_digest = canon::sha256(canon::utf8(&json!([offer, offer.values, self.request_id(save)])));
        offer.result = crate::files::read(&self.folder(&offer).join(RESULT), parse::file).ok();
        Ok(offer)
    }

    pub(super) fn undo(&self, id: &str) -> Result<&UndoStep> {
        // The id names a folder.
        let found = self.task.undo_steps.iter().find(|undo| undo.id == id && undo::is_a_plain_id(id));
        found.ok_or_else(|| {
            invalid(format!("this bundle has no undo {id:?}; `undo list` shows those that it has"))
        })
    }

    pub(super) fn folder(&self, offer: &Offer) -> PathBuf {
        self.run_dir.join("undo").join(&offer.undo_id)
    }

    pub(super) fn request_id(&self, save: usize) -> String {
        undo_id(&self.manifest.request_id, save + 1)
    }
}

pub(super) fn histories(
    ledger: &mut dyn Ledger,
    run: &Manifest,
    task: &Workflow,
) -> Result<Vec<Vec<Logged>>> {
    (1..=run.saves.clamp(1, task.steps.len().max(1)))
        .map(|number| ledger.history(&save_id(&run.request_id, number)).map_err(unavailable))
        .collect()
}

/// The intent of the first of these saves, or why it cannot be undone, with `{}` for its name.
fn confirmed<'a>(
    standings: &[Standing<'a>],
) -> std::result::Result<&'a oaf_model::ledger::Intent, &'static str> {
    let Some((own, intent)) = standings.first().and_then(|own| Some((own, own.intent?))) else {
        return Err("{} wrote nothing, so there is nothing to take back");
    };
    match own.outcome() {
        Outcome::Verified if standings.iter().all(|one| one.intent.is_none() || one.is_complete()) => {
            Ok(intent)
        }
        Outcome::Verified => {
            Err("a save after {} is in doubt, and may yet land on its row; `reconcile` the run first")
        }
        Outcome::CompletedUnverified => Err("{} was not read back, so it is unknown which row it wrote"),
        _ => Err("it is unknown what {} wrote, so an undo could hit another row; `reconcile` the run first"),
    }
}
