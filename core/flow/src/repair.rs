//! The one way by which a changed program takes the place of another (`docs/repair.md`).
//!
//! A candidate is registered, reviewed, tried in two campaigns, approved and staged. In its canary it is
//! what [`RunOptions::repair_store`](crate::RunOptions::repair_store) runs, until one bad run ends that.

mod approval;
mod candidate;
mod in_use;
mod register;

pub use candidate::{
    Campaign, CampaignKind, CanaryLimit, CanaryMetrics, Candidate, Source, State, Transition,
};
pub use in_use::Pointer;
pub(crate) use in_use::{InUse, record};
pub use oaf_engine::repair::{Case, Change, Dimension, Weakening};
pub use register::Registration;
pub(crate) use register::note_origin;

use crate::error::{Result, invalid};
use crate::{ApprovalOptions, clock};
use oaf_engine::repair::{Trial, laid_out};
use oaf_engine::text::quoted;
use oaf_model::parse;
use oaf_store::bundle;
use oaf_store::repairs::{ACTIVE, CANDIDATES, Shelf};
use serde_json::json;
use std::path::{Path, PathBuf};

pub const DEFAULT_STORE: &str = "repair-store";
const MOST_CANARY_RUNS: u32 = 1000;
const MOST_NAME_CHARS: usize = 256;
/// Who makes the transitions that need no person.
const AUTOMATION: &str = "openadapt-flow";

/// A folder of candidates. Any number of threads and processes may share it.
#[derive(Clone, Debug)]
pub struct RepairStore {
    shelf: Shelf,
    roster: ApprovalOptions,
}

impl RepairStore {
    /// Touches nothing. The first [`RepairStore::register`] makes the folder.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { shelf: Shelf(dir.into()), roster: ApprovalOptions::default() }
    }

    /// Says where the roster is, for a prior bundle whose deploy file does not.
    #[must_use]
    pub fn with_roster(self, roster: ApprovalOptions) -> Self {
        Self { roster, ..self }
    }

    pub fn dir(&self) -> &Path {
        &self.shelf.0
    }

    /// Oldest first. Refuses a store in which any record was edited.
    pub fn list(&self) -> Result<Vec<Candidate>> {
        if self.dir().join(ACTIVE).exists() {
            self.shelf.read(ACTIVE).map_err(invalid)?;
        }
        let mut all = Vec::new();
        for (id, document) in self.shelf.candidates().map_err(invalid)? {
            let lack = |why: &str| invalid(format!("the candidate {id} in {} {why}", self.dir().display()));
            if document["schema_version"] != candidate::SCHEMA {
                return Err(lack("is from a newer release; upgrade openadapt-flow"));
            }
            if document["candidate_id"] != id.as_str() {
                return Err(lack("is a copy of another; delete its file"));
            }
            all.push(parse::typed::<Candidate>(document).map_err(|why| lack(&format!("is damaged: {why}")))?);
        }
        all.sort_by(|one, other| one.created_at.cmp(&other.created_at));
        Ok(all)
    }

    pub fn get(&self, id: &str) -> Result<Candidate> {
        let found = self.list()?.into_iter().find(|one| one.candidate_id == id);
        found.ok_or_else(|| {
            invalid(format!("{} has no candidate {}; see `repair list`", self.dir().display(), quoted(id)))
        })
    }

    /// The store's own copy.
    pub fn proposed_bundle(&self, candidate: &Candidate) -> PathBuf {
        self.shelf.bundle(&candidate.proposed_files_sha256)
    }

    pub fn prior_bundle(&self, candidate: &Candidate) -> PathBuf {
        self.shelf.bundle(&candidate.prior_files_sha256)
    }

    /// A person has read what it changes.
    pub fn review(&self, id: &str, by: &str) -> Result<Candidate> {
        self.change(id, |one| {
            one.expect(&[State::Candidate], "reviewed")?;
            self.check_comparison(one)?;
            one.reviewed_by = Some(person(by)?);
            one.move_to(State::Reviewed, by, "");
            Ok(())
        })
    }

    /// Keeps the result. One that passes moves the candidate on, if that is its next step.
    pub fn campaign(&self, id: &str, kind: CampaignKind) -> Result<Campaign> {
        let before = self.get(id)?;
        before.expect(State::BEFORE_APPROVAL, "tried")?;
        // Without the lock, so that no run waits for it.
        let result = self.try_out(&before, kind)?;
        self.change(id, |one| {
            one.expect(State::BEFORE_APPROVAL, "tried")?;
            let (from, to, kept) = match kind {
                CampaignKind::Replay => (State::Reviewed, State::ReplayPassed, &mut one.replay_campaign),
                CampaignKind::Fault => (State::ReplayPassed, State::FaultPassed, &mut one.fault_campaign),
            };
            *kept = Some(result.clone());
            if result.passed && one.state == from && one.evidence == before.evidence {
                one.move_to(to, AUTOMATION, "");
            }
            Ok(())
        })?;
        Ok(result)
    }

    /// Checks the approval and both bundles again.
    pub fn stage(&self, id: &str) -> Result<Candidate> {
        self.change(id, |one| {
            one.expect(&[State::Approved], "staged")?;
            self.check_approval(one, None)?;
            one.move_to(State::Staged, AUTOMATION, "");
            Ok(())
        })
    }

    /// Puts it in use. It becomes active after `max_runs` verified runs.
    pub fn canary(&self, id: &str, max_runs: u32) -> Result<Candidate> {
        if !(1..=MOST_CANARY_RUNS).contains(&max_runs) {
            return Err(invalid(format!("a canary has 1 to {MOST_CANARY_RUNS} runs")));
        }
        self.change(id, |one| {
            one.expect(&[State::Staged], "put in use")?;
            self.check_approval(one, None)?;
            let all = self.list()?;
            if let Some(rival) = all.iter().find(|other| other.is_in_use() && other.has_the_prior_of(one)) {
                return Err(invalid(format!(
                    "{} is in use in place of the same bundle; roll that back, or register this repair again once that is active",
                    rival.candidate_id
                )));
            }
            let is_active = |id: &String| all.iter().any(|it| it.candidate_id == *id && it.state == State::Active);
            if let Some(earlier) = one.follows.as_ref().filter(|id| !is_active(id)) {
                return Err(invalid(format!(
                    "it repairs {earlier}, which is not active; wait for that, or register it against the bundle in use"
                )));
            }
            one.canary = CanaryLimit { max_runs, started_at: Some(clock::now()) };
            one.canary_metrics = CanaryMetrics::default();
            one.move_to(State::Canary, AUTOMATION, "");
            Ok(())
        })
    }

    /// Puts the prior bundle back for good. Without an id, of the one task that has a repair in use.
    pub fn rollback(&self, id: Option<&str>, by: &str) -> Result<Candidate> {
        let id = match (id, self.newest_in_use()?.as_slice()) {
            (Some(id), _) => id.to_owned(),
            (None, [only]) => only.candidate_id.clone(),
            (None, []) => return Err(invalid(format!("no repair is in use in {}", self.dir().display()))),
            _ => return Err(invalid("several repairs are in use; name one with --candidate-id")),
        };
        self.change(&id, |one| {
            one.expect(&[State::Canary, State::Active], "rolled back")?;
            if let Some(later) = one.follower(&self.list()?) {
                return Err(invalid(format!("{} builds on it; roll that back first", later.candidate_id)));
            }
            one.move_to(State::RolledBack, &person(by)?, "");
            Ok(())
        })
    }

    pub fn reject(&self, id: &str, by: &str, why: &str) -> Result<Candidate> {
        self.change(id, |one| {
            one.expect(&[State::BEFORE_APPROVAL, &[State::Approved, State::Staged]].concat(), "rejected")?;
            one.rejection_reason = Some(why.to_owned());
            one.move_to(State::Rejected, &person(by)?, why);
            Ok(())
        })
    }

    fn try_out(&self, one: &Candidate, kind: CampaignKind) -> Result<Campaign> {
        let program = |sha256: &str| {
            let read = self.shelf.checked_bundle(sha256).and_then(|(dir, _)| bundle::read(&dir));
            read.map(|it| laid_out(&it.workflow)).map_err(invalid)
        };
        let (prior, proposed) = (program(&one.prior_files_sha256)?, program(&one.proposed_files_sha256)?);
        let evidence = one.evidence.iter().map(|sha256| self.shelf.evidence(sha256).map_err(invalid));
        let evidence = evidence.collect::<Result<Vec<_>>>()?;
        let trial = Trial::new(&prior, &proposed, &evidence);
        Ok(Campaign::of(kind, if kind == CampaignKind::Replay { trial.replay() } else { trial.faults() }))
    }

    /// Reads, edits and writes one candidate under the store's lock.
    fn change(&self, id: &str, edit: impl FnOnce(&mut Candidate) -> Result<()>) -> Result<Candidate> {
        // A mistyped folder must not become a store.
        self.get(id)?;
        let _turn = self.shelf.take_turn().map_err(invalid)?;
        let mut one = self.get(id)?;
        edit(&mut one)?;
        self.keep(&one).map(|()| one)
    }

    /// The candidate's file alone decides what runs, so a crash between the two writes does no harm.
    fn is_encrypted(&self, one: &Candidate) -> bool {
        oaf_store::vault::is_sealed(&self.proposed_bundle(one))
    }

    fn keep(&self, one: &Candidate) -> Result<()> {
        let name = format!("{CANDIDATES}/{}.json", one.candidate_id);
        self.shelf.write(&name, json!(one), self.is_encrypted(one)).map_err(invalid)?;
        self.pointer()?
            .map_or(Ok(()), |pointer| self.shelf.write(ACTIVE, json!(pointer), false).map_err(invalid))
    }
}

fn person(name: &str) -> Result<String> {
    if name.trim().is_empty() || name.chars().count() > MOST_NAME_CHARS || name.contains(char::is_control) {
        return Err(invalid(format!(
            "a person's name must be 1 to {MOST_NAME_CHARS} characters on one line"
        )));
    }
    Ok(name.to_owned())
}
