//! The page on which a run stopped, and the way from presses on it to a candidate.

use super::{Scratch, write_evidence};
use crate::clock::SystemClock;
use crate::error::{Result, invalid};
use crate::repair::{Candidate, Registration, RepairStore, Source};
use crate::{Hooks, Run, RunOptions, RunResult};
use oaf_engine::first_run::Refs;
use oaf_engine::run::{Offer, STORE_CHANGED, Stuck};
use oaf_model::workflow::Workflow;
use oaf_store::{bundle, observation};
use std::path::{Path, PathBuf};

const MOST_ACTIONS: usize = 3;

/// A stopped run's page, behind a fence that lets no write out. Dropping it ends its browser.
pub struct HeldPage {
    pub(super) stuck: Stuck,
    /// The run's own, for probes.
    options: RunOptions,
    prior: Workflow,
    /// With the repairs of the steps before the lost one.
    program: Workflow,
    pub(super) run_dir: Option<PathBuf>,
    pub(super) actions_left: usize,
    is_mended: bool,
    /// Set while the last text that was given out is a redacted one.
    pub(super) redacted_refs: Option<Refs>,
}

/// Where an agent clicks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Click {
    /// A point of [`HeldPage::picture`].
    At([i64; 2]),
    /// A ref of [`HeldPage::text`].
    Ref(String),
}

impl Click {
    /// From an object with `x` and `y`, or with `ref`.
    pub fn from_json(click: &serde_json::Value) -> Result<Self> {
        match (click["x"].as_i64().zip(click["y"].as_i64()), click["ref"].as_str()) {
            (Some((x, y)), None) => Ok(Self::At([x, y])),
            (None, Some(reference)) => Ok(Self::Ref(reference.to_owned())),
            _ => Err(invalid("a click needs either whole numbers x and y, or a ref")),
        }
    }
}

impl Run {
    /// As [`Run::execute`], and keeps the page if the run stopped on one before its first save. That needs a
    /// browser of our own, and a save that the fence can see.
    pub fn execute_and_hold(self, hooks: Hooks<'_>) -> Result<(RunResult, Option<HeldPage>)> {
        let (options, prior) = self.set_up();
        let (result, stuck) = self.execute_keeping(hooks)?;
        let run_dir = std::path::absolute(result.run_dir()).ok();
        Ok((result, stuck.map(|stuck| HeldPage::new(stuck, options, prior, run_dir))))
    }
}

impl HeldPage {
    pub(super) fn new(stuck: Stuck, options: RunOptions, prior: Workflow, run_dir: Option<PathBuf>) -> Self {
        Self {
            stuck,
            options,
            program: prior.clone(),
            prior,
            run_dir,
            actions_left: MOST_ACTIONS,
            is_mended: false,
            redacted_refs: None,
        }
    }

    /// The id of the step that lost its control. An error says why this stop is not for repair.
    pub fn lost_step(&self) -> Result<&str> {
        self.stuck.lost().map(|step| step.id.as_str()).map_err(invalid)
    }

    /// A PNG. It shows the record.
    pub fn picture(&mut self) -> Result<Vec<u8>> {
        self.stuck.picture().map_err(invalid)
    }

    /// The page as lines of text, in which each control has a ref. It shows the record.
    pub fn text(&mut self) -> Result<String> {
        self.redacted_refs = None;
        self.stuck.listing().map(|listing| listing.text).map_err(invalid)
    }

    /// Shows the lost control, or one that leads to it. True once the program can get past its step.
    pub fn click(&mut self, click: &Click) -> Result<bool> {
        let uid = match click {
            Click::At(point) => self.stuck.control_at(*point).map_err(invalid)?,
            Click::Ref(reference) => {
                let listing = match self.redacted_refs {
                    Some(_) => self.redacted_listing()?.0,
                    None => self.stuck.listing().map_err(invalid)?,
                };
                let named = listing.controls.into_iter().find(|control| control.reference == *reference);
                named.ok_or_else(|| invalid("that ref is not on the page as it is now"))?.uid
            }
        };
        let offer = self.offers()?.into_iter().find(|offer| offer.uid == uid);
        self.take(&offer.ok_or_else(|| {
            invalid("that control is another record's or another step's, or cannot be used")
        })?)
    }

    /// Probes the repair that the clicks have shown, and registers it as a candidate in `agent`'s name.
    /// `None`: a later step has lost its control too, and this is now that step's page.
    pub fn propose(
        &mut self,
        store: &RepairStore,
        agent: &str,
        mut hooks: Hooks<'_>,
    ) -> Result<Option<Candidate>> {
        self.register(store, Source::Teach, &shown_by(agent), &mut hooks)
    }

    pub(super) fn offers(&mut self) -> Result<Vec<Offer>> {
        match self.actions_left {
            _ if self.is_mended => Err(invalid("the repair needs no further click")),
            0 => Err(invalid("the repair has used all its actions, and the step still lacks its control")),
            _ => self.stuck.offers().map_err(invalid),
        }
    }

    pub(super) fn take(&mut self, offer: &Offer) -> Result<bool> {
        let mut run = Run::prepare(&self.options)?;
        self.actions_left = self.actions_left.saturating_sub(1);
        let before = run.task_tables();
        let taken = self.stuck.take(offer, &SystemClock::new());
        if before.zip(run.task_tables()).is_some_and(|(before, after)| before != after) {
            self.actions_left = 0;
            return Err(invalid(STORE_CHANGED));
        }
        self.is_mended = taken.map_err(invalid)?;
        Ok(self.is_mended)
    }

    pub(super) fn register(
        &mut self,
        store: &RepairStore,
        source: Source,
        note: &str,
        hooks: &mut Hooks<'_>,
    ) -> Result<Option<Candidate>> {
        let scratch = Scratch::new()?;
        let Some(mut registration) = self.prove(&scratch.join("repair"), note, hooks)? else {
            return Ok(None);
        };
        registration.source = source;
        store.register(&registration).map(Some)
    }

    /// Probes the repair, and if it passes writes it and its evidence into `dir`.
    pub(super) fn prove(
        &mut self,
        dir: &Path,
        note: &str,
        hooks: &mut Hooks<'_>,
    ) -> Result<Option<Registration>> {
        let program = self.stuck.repaired(&self.program).map_err(invalid)?;
        if !self.is_mended {
            return Err(invalid("no click has brought the program past its lost step"));
        }
        let mut probed = Run::prepare(&self.options)?.probe(&program, Some(&self.prior), hooks)?;
        if let Some(stop) = &probed.stop {
            let later = probed.stuck.take().filter(|later| later.lost().is_ok() && self.actions_left > 0);
            self.stuck = later.ok_or_else(|| invalid(format!("the probe failed: {}", stop.reason)))?;
            (self.program, self.is_mended) = (program, false);
            return Ok(None);
        }
        // The bundle's own, and not one that this run was given in its place.
        let (deployment, _) =
            crate::files::read(&self.options.bundle.join(bundle::DEPLOY), oaf_model::parse::deployment)?;
        let (mut registration, evidence) = (Registration::new(dir.join("proposed")), dir.join("probe"));
        let encrypted = oaf_store::vault::is_sealed(&self.options.bundle);
        crate::encryption::protect_if(encrypted, &evidence)?;
        let written =
            bundle::write_as(&registration.proposed, &program, &deployment, encrypted).map_err(invalid)?;
        write_evidence(&evidence, &probed, written.digest())?;
        let stopped = self.run_dir.clone().filter(|run| run.join(observation::FILE).is_file());
        registration.evidence = stopped.into_iter().chain([evidence]).collect();
        registration.prior = Some(self.options.bundle.clone());
        registration.note = format!("{note}; a probe reached the save");
        Ok(Some(registration))
    }
}

pub(super) fn shown_by(agent: &str) -> String {
    format!("shown on the stopped page by {:.256}", agent.escape_debug().to_string())
}
