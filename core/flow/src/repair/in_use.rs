//! Which bundle a run gets, and what its outcome means for a canary.

use super::register::deployment;
use super::{AUTOMATION, Candidate, RepairStore, State};
use crate::error::{Result, invalid};
use crate::{Gate, RunOptions, clock, files};
use oaf_model::config::{ApproversSection, Deployment};
use oaf_model::report::{Outcome, Report, StopKind};
use oaf_model::{canon, parse};
use oaf_store::bundle::{self, DEPLOY};
use oaf_store::repairs::{BUNDLES, Shelf};
use oaf_store::run_folder;
use serde::Serialize;
use std::path::{Path, PathBuf};

/// So many doubtful runs in a row are one bad one.
const MOST_DOUBTS: u32 = 3;

/// `ACTIVE.json`: the repair that was last put in use, or what is left after a rollback.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Pointer {
    pub workflow_name: String,
    pub candidate_id: String,
    pub active_digest: String,
    /// From the store's folder.
    pub active_bundle: String,
    /// `None` once the first bundle is back.
    pub prior_digest: Option<String>,
    pub prior_bundle: Option<String>,
    /// [`State::Canary`] or [`State::Active`].
    pub mode: State,
    pub activated_at: String,
    pub note: String,
}

/// What a run knows of the store.
#[derive(Clone, Debug, Default)]
pub(crate) struct InUse {
    /// The store, the candidate and the run's own approvers, if the run is one of a canary.
    canary: Option<(RepairStore, String, Option<ApproversSection>)>,
    /// Why the run may read back, but make no save.
    pub withheld: Option<String>,
    warning: Option<String>,
}

#[derive(PartialEq)]
enum Bearing {
    Good,
    Bad,
    /// A colleague's edit stops a run in the same way as a repair that disturbs the form.
    Doubtful,
    None,
}

/// The repairs in use that lead on from the bundle with this digest, in order.
pub(super) fn chain<'c>(all: &'c [Candidate], digest: &str) -> Vec<&'c Candidate> {
    let in_use = || all.iter().filter(|one| one.is_in_use());
    let first = in_use().find(|one| one.follows.is_none() && one.prior_content_digest == digest);
    let first = first.or_else(|| in_use().find(|one| one.proposed_content_digest == digest));
    std::iter::successors(first, |one| one.follower(all)).take(all.len()).collect()
}

impl RunOptions {
    /// These options with the bundle that is in use in place of the one they name.
    pub(crate) fn repaired(&self) -> Result<Self> {
        let mut options = Self { repair: InUse::default(), ..self.clone() };
        // A resumed run names the store's copy, and so may a host.
        let own_shelf = Shelf::around(&self.bundle);
        let Some(dir) = self.repair_store.clone().or(own_shelf.clone().map(|shelf| shelf.0)) else {
            return Ok(options);
        };
        // What is wrong with the bundle is for the run to say.
        let Ok(named) = bundle::read(&self.bundle) else { return Ok(options) };
        if named.composed.is_some() || !dir.is_dir() {
            let why = if dir.is_dir() { "it is made of others" } else { "the repair store does not exist" };
            options.repair.warning = Some(format!("the bundle runs with no repair, as {why}"));
            return Ok(Self { repair_store: None, ..options });
        }
        // Afterwards nothing would keep a healed bundle from replacing the one that was named.
        crate::healed::check(self)?;
        let store = RepairStore::new(dir).with_roster(self.approvals.clone());
        let swapped = store.swap(&mut options, named.workflow.digest(), own_shelf.is_some());
        swapped.map(|()| options).map_err(|why| why.at(Gate::Bundle))
    }
}

impl RepairStore {
    /// The repair that runs in place of `bundle`.
    pub fn in_use(&self, bundle: &Path) -> Result<Option<Candidate>> {
        let named = bundle::read(bundle).map_err(invalid)?.workflow;
        Ok(chain(&self.list()?, named.digest()).last().copied().cloned())
    }

    /// For each task, the repair that its runs get.
    pub fn newest_in_use(&self) -> Result<Vec<Candidate>> {
        let all = self.list()?;
        Ok(all.iter().filter(|one| one.is_in_use() && one.follower(&all).is_none()).cloned().collect())
    }

    pub fn pointer(&self) -> Result<Option<Pointer>> {
        let (all, newest) = (self.list()?, self.newest_in_use()?);
        let used = newest
            .iter()
            .chain(all.iter().filter(|one| newest.is_empty() && one.canary.started_at.is_some()));
        let Some(one) = used.max_by_key(|one| one.canary.started_at.clone()) else { return Ok(None) };
        let copy = |digest: &String, sha256: &String| (digest.clone(), format!("{BUNDLES}/{sha256}"));
        let prior = copy(&one.prior_content_digest, &one.prior_files_sha256);
        let ((active_digest, active_bundle), prior) = match one.is_in_use() {
            true => (copy(&one.proposed_content_digest, &one.proposed_files_sha256), Some(prior)),
            false => (prior, None),
        };
        let ((prior_digest, prior_bundle), last) = (prior.unzip(), one.history.last());
        Ok(Some(Pointer {
            workflow_name: one.workflow_name.clone(),
            candidate_id: one.candidate_id.clone(),
            active_digest,
            active_bundle,
            prior_digest,
            prior_bundle,
            mode: if one.state == State::Canary { State::Canary } else { State::Active },
            activated_at: last.map(|last| last.at.clone()).unwrap_or_default(),
            note: last.map(|last| last.note.clone()).unwrap_or_default(),
        }))
    }

    /// The store's copy of the bundle with this digest; of several, the one in use.
    pub fn bundle_path(&self, digest: &str) -> Result<Option<PathBuf>> {
        let (all, newest) = (self.list()?, self.newest_in_use()?);
        let is_it = |one: &&Candidate| one.proposed_content_digest == digest;
        let as_prior = all.iter().rfind(|one| one.prior_content_digest == digest);
        let in_use = newest.iter().find(is_it).map(|one| self.proposed_bundle(one));
        let other = || all.iter().rfind(is_it).map(|one| self.proposed_bundle(one));
        Ok(in_use.or(as_prior.map(|one| self.prior_bundle(one))).or_else(other))
    }

    /// Counts a run of the repaired bundle that was made without the store. No run counts twice.
    pub fn canary_record(&self, id: &str, run_dir: &Path) -> Result<Candidate> {
        let report = run_folder::read(run_dir).map_err(invalid)?;
        self.change(id, |one| {
            if one.canary_metrics.counted.contains(&run_hash(&report)) {
                return Ok(());
            }
            one.expect(&[State::Canary], "given a canary run")?;
            let lack = |why: &str| Err(invalid(format!("{} {why}", run_dir.display())));
            if report.bundle_content_digest.as_ref() != Some(&one.proposed_content_digest) {
                return lack("was not a run of the repaired bundle");
            }
            if one.canary.started_at.as_ref().is_some_and(|began| report.started_at < *began) {
                return lack("was run before this canary began");
            }
            if bearing(one, &report) == Bearing::None {
                return lack(
                    "says nothing of the repair: it was a rehearsal, a repeat, or stopped from outside",
                );
            }
            self.count(one, &report, run_dir, None)
        })
    }

    fn swap(&self, options: &mut RunOptions, digest: &str, is_a_copy: bool) -> Result<()> {
        let all = self.list()?;
        let mut repairs = chain(&all, digest);
        if is_a_copy {
            let name = options.bundle.canonicalize().unwrap_or_default();
            let own = || all.iter().filter(|one| name.ends_with(&one.proposed_files_sha256));
            let sha256 = name.file_name().unwrap_or_default().to_string_lossy();
            self.shelf.checked_bundle(&sha256).map_err(invalid)?;
            if options.repair_store.is_none() {
                repairs = Vec::from_iter(own().find(|one| one.is_in_use()));
            }
            // Of the copies that are not in use, only one that the user had before any repair may save.
            let is_original = all.iter().any(|one| one.follows.is_none() && one.prior_files_sha256 == sha256);
            if repairs.is_empty() && !is_original {
                let was_used = own().any(|one| one.canary.started_at.is_some());
                let why = if was_used { "was rolled back" } else { "has not been put in use" };
                options.repair.withheld =
                    Some(format!("this repair {why}; run your own bundle with this request id"));
            }
        }
        let Some(&last) = repairs.last() else { return Ok(()) };
        let config = options.config.clone().unwrap_or_else(|| options.bundle.join(DEPLOY));
        let has_one = oaf_store::files::exists(&config);
        let own = has_one.then(|| files::read(&config, parse::deployment)).transpose()?;
        let own = Deployment { deploy_format: 0, ..own.unwrap_or_default().0 };
        // A copy's deploy file is the repair's own, which has no say in who approves it.
        let approvers = (!is_a_copy || options.config.is_some()).then(|| own.approvers.clone());
        repairs.iter().try_for_each(|one| self.check_approval(one, approvers.as_ref()))?;
        if repairs.iter().all(|one| !one.changes_deployment) {
            options.config = options.config.take().or(has_one.then_some(config));
        } else if options.config.is_some() {
            options.repair.warning =
                Some("--config is used in place of the repair's own deploy file".to_owned());
        } else if !self.knows(&repairs, &own)? {
            return Err(invalid(format!(
                "{} was edited after a repair that brings its own, so one of the two would be ignored; give the one to use with --config",
                config.display()
            )));
        }
        if oaf_store::vault::is_sealed(&options.bundle) && !self.is_encrypted(last) {
            return Err(invalid(format!(
                "this bundle is sealed and its repair {} is not; `seal` the repaired bundle, and run that",
                last.candidate_id
            )));
        }
        options.bundle = self.proposed_bundle(last);
        options.repair.canary =
            (last.state == State::Canary).then(|| (self.clone(), last.candidate_id.clone(), approvers));
        Ok(())
    }

    fn knows(&self, repairs: &[&Candidate], own: &Deployment) -> Result<bool> {
        for sha256 in repairs.iter().flat_map(|one| [&one.prior_files_sha256, &one.proposed_files_sha256]) {
            if deployment(&self.shelf.checked_bundle(sha256).map_err(invalid)?.1)? == *own {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A bad run counts even if others have made the repair active since it began.
    fn count(
        &self,
        one: &mut Candidate,
        report: &Report,
        run_dir: &Path,
        approvers: Option<&ApproversSection>,
    ) -> Result<()> {
        let bearing = bearing(one, report);
        let (limit, metrics) = (one.canary.max_runs, &mut one.canary_metrics);
        metrics.counted.push(run_hash(report));
        metrics.runs_completed += 1;
        metrics.verified_runs += u32::from(bearing == Bearing::Good);
        metrics.doubts = if bearing == Bearing::Doubtful { metrics.doubts + 1 } else { 0 };
        metrics.last_run_at = Some(clock::now());
        if bearing == Bearing::Bad || metrics.doubts >= MOST_DOUBTS {
            let why =
                format!("the run in {} ended as {}", run_dir.display(), report.transaction_outcome.as_str());
            (metrics.halted, metrics.halt_reason) = (true, Some(why.clone()));
            one.move_to(State::Staged, AUTOMATION, &why);
        } else if metrics.verified_runs >= limit && one.state == State::Canary {
            self.check_approval(one, approvers)?;
            one.move_to(State::Active, AUTOMATION, "");
        }
        Ok(())
    }
}

/// Counts a run that began in a canary. Returns a warning if that ended the canary, or could not be noted.
pub(crate) fn record(in_use: &InUse, report: &Report, run_dir: &Path) -> Option<String> {
    let Some((store, id, approvers)) = &in_use.canary else { return in_use.warning.clone() };
    let mut ended_it = false;
    let counted = store.change(id, |one| {
        let is_of_this_canary =
            one.canary.started_at.as_ref().is_some_and(|began| *began <= report.started_at);
        if one.is_in_use() && is_of_this_canary && bearing(one, report) != Bearing::None {
            store.count(one, report, run_dir, approvers.as_ref())?;
            ended_it = !one.is_in_use();
        }
        Ok(())
    });
    match counted {
        Err(why) => Some(format!("this run was not counted for the canary of {id}: {why}")),
        Ok(_) if ended_it => {
            Some(format!("this run ended the canary of {id}; the prior bundle is in use again"))
        }
        Ok(_) => in_use.warning.clone(),
    }
}

fn bearing(one: &Candidate, report: &Report) -> Bearing {
    if report.idempotent_replay {
        // A killed run of the repair comes to its verdict only when it is asked for again.
        let earlier =
            report.earlier_run_dir.as_ref().and_then(|dir| crate::run::Manifest::read(Path::new(dir)).ok());
        let was_its_own = earlier.is_some_and(|run| run.bundle_content_digest == one.proposed_content_digest);
        let is_refuted = report.record_check.as_ref().is_some_and(|check| !check.unreadable)
            && report.transaction_outcome == Outcome::ReconciliationRequired;
        return if was_its_own && is_refuted { Bearing::Bad } else { Bearing::None };
    }
    match (report.transaction_outcome, report.stop.as_ref().map(|stop| stop.kind)) {
        // Where a person had made the entry, the repair did not.
        (Outcome::Verified, _)
            if report.effect_journal.iter().all(|it| it.attempt_state == "not_actuated") =>
        {
            Bearing::None
        }
        (Outcome::Verified, _) => Bearing::Good,
        (Outcome::CompletedUnverified, _) if report.change_ledger.is_empty() => Bearing::Good,
        (Outcome::CompletedUnverified, _) => Bearing::None,
        (Outcome::ReconciliationRequired, _)
            if report.change_ledger.iter().any(|it| it.status != "confirmed" && it.may_need_undo) =>
        {
            Bearing::Bad
        }
        (_, Some(StopKind::Declined | StopKind::Canceled | StopKind::AlreadyThere)) => Bearing::None,
        (_, Some(StopKind::RecordChanged)) => Bearing::Doubtful,
        (Outcome::FailedPlatform, _) if !one.changes_deployment => Bearing::None,
        _ => Bearing::Bad,
    }
}

fn run_hash(report: &Report) -> String {
    format!(
        "{:.16}",
        canon::sha256(serde_json::json!([report.idempotency_key, report.started_at]).to_string())
    )
}
