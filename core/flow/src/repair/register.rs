//! Taking a proposed bundle, its prior and its evidence into the store.

use super::candidate::SCHEMA;
use super::{AUTOMATION, Candidate, Change, RepairStore, Source, State, Weakening};
use crate::error::{Result, invalid};
use crate::run::Manifest;
use crate::{clock, files};
use oaf_engine::inputs::Inputs;
use oaf_engine::repair::{Side, compare};
use oaf_model::config::Deployment;
use oaf_model::observation::{Observation, View};
use oaf_model::workflow::Workflow;
use oaf_model::{canon, parse};
use oaf_store::bundle::{self, CONTINUES, DEPLOY};
use oaf_store::repairs::{Files, Shelf, files_of, files_sha256};
use oaf_store::{observation, recording, vault};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::{Path, PathBuf};

/// In a bundle that `--save-healed-to` wrote.
const ORIGIN: &str = "repair-origin.json";
const WORKFLOW: &str = "workflow.json";
/// No run acts on these, so a difference in them is none of the program's.
const NEVER_RUN: [&str; 2] = ["manifest.json", "api_proposal.json"];
const MOST_STEPS: usize = 1000;
const MOST_EVIDENCE: usize = 32;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Registration {
    pub proposed: PathBuf,
    /// By default the bundle of the first run among the evidence. If a repair of it is active, that is the prior.
    pub prior: Option<PathBuf>,
    pub source: Source,
    /// Folders of runs that stopped or healed, and of recordings. By default the run that wrote `proposed`.
    pub evidence: Vec<PathBuf>,
    pub note: String,
}

impl Registration {
    pub fn new(proposed: impl Into<PathBuf>) -> Self {
        Self { proposed: proposed.into(), ..Self::default() }
    }
}

#[derive(Serialize, Deserialize)]
struct Origin {
    origin_format: u32,
    prior: PathBuf,
    run_dir: PathBuf,
}

/// So that `repair register HEALED` needs no more. Without the note, it asks for `--prior`.
pub(crate) fn note_origin(healed: &Path, prior: &Path, run_dir: &Path) {
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let origin = Origin { origin_format: 1, prior: absolute(prior), run_dir: absolute(run_dir) };
    if let Ok(bytes) = oaf_store::files::pretty(&origin) {
        let _ = oaf_store::files::replace(&healed.join(ORIGIN), &bytes);
    }
}

impl RepairStore {
    /// The same two bundles give the same candidate again, unless that was rejected or rolled back.
    pub fn register(&self, asked: &Registration) -> Result<Candidate> {
        let (proposed, mut proposed_files) = self.take_in(&asked.proposed)?;
        if proposed.is_anchored() {
            return Err(invalid(
                "a bundle of the Python openadapt-flow cannot be a repair; record the task again",
            ));
        }
        let origin = files::read(&asked.proposed.join(ORIGIN), parse::file::<Origin>).ok();
        let (mut folders, mut source) = (asked.evidence.clone(), asked.source);
        if let Some(origin) = &origin {
            folders.extend(Some(origin.run_dir.clone()).filter(|run| run.join(observation::FILE).is_file()));
            source = if source == Source::Manual { Source::Heal } else { source };
        }
        let of_a_run = || folders.iter().find_map(|run| Some(Manifest::read(run).ok()?.bundle.into()));
        let named = asked.prior.clone().or(origin.map(|origin| origin.prior)).or_else(of_a_run);
        let named = named.ok_or_else(|| invalid("give the bundle that this one repairs with --prior"))?;
        let (prior_dir, follows) = self.prior_in_use(&named, &proposed)?;
        let (prior, prior_files) = self.take_in(&prior_dir)?;
        proposed_files.remove(CONTINUES);
        let own = bundle::read_sealed(&asked.proposed).map_err(invalid)?.raw;
        if own["name"] != prior.name.as_str() || own["recording_id"] != prior.recording_id.as_str() {
            proposed_files.insert(CONTINUES.to_owned(), bundle::continuing(&prior).map_err(invalid)?);
        }
        let (was, is) = (deployment(&prior_files)?, deployment(&proposed_files)?);
        if was.runtime.ledger != is.runtime.ledger {
            return Err(invalid(format!(
                "the two deploy files differ in runtime.ledger, so every used request id would look new; \
                 copy the prior's into {}",
                asked.proposed.join(DEPLOY).display()
            )));
        }
        if was == is && prior.digest() == proposed.digest() {
            return Err(invalid("the proposed bundle is the same as the prior one"));
        }
        let (binding_changes, contract_weakenings) = comparison(&prior_files, &proposed_files)?;
        let evidence = folders.iter().map(|folder| screens_of(folder)).collect::<Result<Vec<_>>>()?;
        let mut new = Candidate {
            schema_version: SCHEMA.to_owned(),
            created_at: clock::now(),
            source,
            note: asked.note.clone(),
            workflow_name: prior.name.clone(),
            prior_content_digest: prior.digest().to_owned(),
            proposed_content_digest: proposed.digest().to_owned(),
            prior_files_sha256: files_sha256(&prior_files),
            proposed_files_sha256: files_sha256(&proposed_files),
            follows,
            changes_deployment: was != is,
            binding_changes,
            contract_weakenings,
            ..Candidate::default()
        };

        let _turn = self.shelf.take_turn().map_err(invalid)?;
        let pair = |it: &Candidate| json!([it.prior_files_sha256, it.proposed_files_sha256, it.follows]);
        let earlier: Vec<_> = self.list()?.into_iter().filter(|it| pair(it) == pair(&new)).collect();
        new.candidate_id = format!("rc-{:.12}", canon::sha256(format!("{}{}", pair(&new), earlier.len())));
        let open = earlier.into_iter().find(|it| !matches!(it.state, State::Rejected | State::RolledBack));
        let mut one = open.unwrap_or(new);
        let encrypted = folders.iter().chain([&prior_dir, &asked.proposed]).any(|it| vault::is_sealed(it));
        self.shelf.put_bundle(&prior_files, vault::is_sealed(&prior_dir)).map_err(invalid)?;
        self.shelf.put_bundle(&proposed_files, encrypted).map_err(invalid)?;
        if State::BEFORE_APPROVAL.contains(&one.state) {
            evidence.iter().try_for_each(|screens| self.attach(&mut one, screens, encrypted))?;
        }
        self.keep(&one).map(|()| one)
    }

    /// Adds the screens of a run or a recording. If they are new, the campaigns must be run again.
    pub fn add_evidence(&self, id: &str, folder: &Path) -> Result<Candidate> {
        let screens = screens_of(folder)?;
        self.change(id, |one| {
            one.expect(State::BEFORE_APPROVAL, "given more evidence")?;
            self.attach(one, &screens, vault::is_sealed(folder))
        })
    }

    fn attach(&self, one: &mut Candidate, screens: &Observation, is_sealed: bool) -> Result<()> {
        let sha256 =
            self.shelf.put_evidence(screens, is_sealed || self.is_encrypted(one)).map_err(invalid)?;
        if one.evidence.contains(&sha256) {
            return Ok(());
        }
        if one.evidence.len() >= MOST_EVIDENCE {
            return Err(invalid(format!("a candidate takes at most {MOST_EVIDENCE} runs and recordings")));
        }
        one.evidence.push(sha256);
        (one.replay_campaign, one.fault_campaign) = (None, None);
        if matches!(one.state, State::ReplayPassed | State::FaultPassed) {
            one.move_to(State::Reviewed, AUTOMATION, "it has new evidence");
        }
        Ok(())
    }

    /// What a person is shown must be what the two bundles really differ in.
    pub(super) fn check_comparison(&self, one: &Candidate) -> Result<()> {
        let copy = |sha256: &str| self.shelf.checked_bundle(sha256).map(|(_, files)| files).map_err(invalid);
        let (changes, weakenings) =
            comparison(&copy(&one.prior_files_sha256)?, &copy(&one.proposed_files_sha256)?)?;
        if changes != one.binding_changes || weakenings != one.contract_weakenings {
            return Err(invalid(format!(
                "{} does not list what its bundles differ in; reject it, and register them again",
                one.candidate_id
            )));
        }
        Ok(())
    }

    fn take_in(&self, dir: &Path) -> Result<(Workflow, Files)> {
        let read = bundle::read(dir).map_err(invalid)?;
        let lack = |why: &str| Err(invalid(format!("{} {why}", dir.display())));
        let store = std::path::absolute(self.dir()).unwrap_or_default();
        if read.composed.is_some() {
            return lack("is made of other bundles; repair the one that has changed, and join them again");
        } else if read.workflow.steps.len() > MOST_STEPS {
            return lack(&format!("has more than the limit of {MOST_STEPS} steps"));
        } else if std::path::absolute(dir).is_ok_and(|dir| store.starts_with(dir)) {
            return lack("holds the repair store; choose a store outside the bundle");
        }
        let mut contents = files_of(dir).map_err(invalid)?;
        contents.retain(|name, _| name != ORIGIN && !name.starts_with("repair/"));
        Ok((read.workflow, contents))
    }

    /// The bundle that runs in place of `named`, and its candidate. A repair is compared with what it would replace.
    fn prior_in_use(&self, named: &Path, proposed: &Workflow) -> Result<(PathBuf, Option<String>)> {
        let (all, mut named) = (self.list()?, named.to_owned());
        let is_a_copy = Shelf::around(&named).is_some();
        let copies: Vec<_> =
            all.iter().filter(|it| is_a_copy && named.ends_with(&it.proposed_files_sha256)).collect();
        // The evidence may be the very run that ended a canary.
        if let Some(ended) = copies.last().filter(|_| !copies.iter().any(|it| it.is_in_use())) {
            named = self.prior_bundle(ended);
        }
        let own = bundle::read(&named).map_err(invalid)?.workflow;
        let mut chain = super::in_use::chain(&all, own.digest());
        let is_beyond = |it: &mut &Candidate| {
            it.proposed_content_digest != own.digest()
                && (it.state != State::Active || it.proposed_content_digest == proposed.digest())
        };
        chain.pop_if(is_beyond);
        match chain.last() {
            Some(last) => {
                let (dir, _) = self.shelf.checked_bundle(&last.proposed_files_sha256).map_err(invalid)?;
                Ok((dir, Some(last.candidate_id.clone())))
            }
            None => Ok((named, None)),
        }
    }
}

fn comparison(prior: &Files, proposed: &Files) -> Result<(Vec<Change>, Vec<Weakening>)> {
    let side = |all: &Files| -> Result<Side> {
        let document =
            |name: &str| all.get(name).map_or(Ok(json!({})), |bytes| parse::document(bytes).map_err(invalid));
        let is_other =
            |name: &str| ![WORKFLOW, DEPLOY, CONTINUES].contains(&name) && !NEVER_RUN.contains(&name);
        let others = all.iter().filter(|(name, _)| is_other(name));
        let files = others.map(|(name, bytes)| (name.clone(), canon::sha256(bytes))).collect();
        Ok(Side { workflow: document(WORKFLOW)?, deploy: document(DEPLOY)?, files })
    };
    Ok(compare(&side(prior)?, &side(proposed)?))
}

pub(super) fn deployment(bundle: &Files) -> Result<Deployment> {
    let read = bundle.get(DEPLOY).map(|bytes| parse::deployment(bytes)).transpose();
    let read = read.map_err(|why| invalid(format!("{DEPLOY}: {why}")))?;
    Ok(Deployment { deploy_format: 0, ..read.unwrap_or_default().0 })
}

fn screens_of(folder: &Path) -> Result<Observation> {
    if folder.join(observation::FILE).exists() {
        return observation::read(folder).map_err(invalid);
    }
    if !oaf_store::files::exists(&folder.join("meta.json")) {
        return Err(invalid(format!(
            "{} has no screens; give the folder of a run that stopped on a screen or healed, or of a recording",
            folder.display()
        )));
    }
    let shown = recording::read(folder).map_err(invalid)?;
    let inputs = Inputs::of(shown.meta.params);
    let view = |mut screen| {
        oaf_engine::run::conceal(&mut screen, &inputs);
        View { screen, ..View::default() }
    };
    let views = shown.screens.into_iter().map(view).collect();
    Ok(Observation { params: inputs.params, views, ..Observation::default() })
}
