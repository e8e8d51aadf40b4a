//! A person settles a save that the store did not confirm, for a guard's task or a run's request id.

use super::folder::{Folder, guard_of, is_in_doubt};
use super::{Refusal, Result, ledger_refusal, refused, task};
use crate::trust::{PersonKey, Roster};
use oaf_engine::attend::{Stage, State};
use oaf_engine::ports::Ledger;
use oaf_engine::save::{Attempt, Standing, save_id};
use oaf_model::report::Outcome;
use oaf_store::ledger::{self, SqlLedger};
use serde_json::json;
use std::path::Path;

/// What a person saw in the app.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// The entry is there. Its id stays used.
    Saved,
    /// The entry is not there and will not arrive. Its id may be used again.
    NotSaved,
}

/// A ledger, opened to look at and settle its requests.
pub struct Requests {
    ledger: SqlLedger,
    folder: Option<Folder>,
}

impl Requests {
    /// The `ledger` that is named; or else that of a guard's `state_dir`; or else the one that runs use.
    pub fn open(state_dir: Option<&Path>, ledger: Option<&Path>) -> Result<Self> {
        let folder = state_dir.map(|dir| Folder(dir.to_owned()));
        let path = ledger.map(Path::to_owned).or_else(|| folder.as_ref().map(Folder::ledger));
        let path = path.map_or_else(|| ledger::default_path().map_err(ledger_refusal), Ok)?;
        if !ledger::exists(&path) {
            return Err(Refusal::new(
                "nothing_to_reconcile",
                format!("there is no ledger at {}", path.display()),
            ));
        }
        Ok(Self { ledger: SqlLedger::open(&path).map_err(ledger_refusal)?, folder })
    }

    /// How a request stands: `{"request_id", "outcome", "id_is_free", "owner_is_alive", "finding"}`.
    pub fn standing(&mut self, id: &str) -> Result<String> {
        let (save, all_verified) = self.last_save(id)?;
        let history = self.history(&save)?;
        let standing = Standing::of(&history);
        let found_unsaved = standing.finding.is_some_and(|finding| !finding.saved);
        // Only a save that another is to follow notes where it has led.
        let is_half_done = if standing.is_complete() { standing.reached.is_some() } else { save != id };
        let outcome = match standing.outcome() {
            _ if is_half_done => json!(Outcome::ReconciliationRequired),
            _ if found_unsaved => json!("FOUND_NOT_SAVED"),
            Outcome::Verified if !all_verified => json!(Outcome::CompletedUnverified),
            outcome => json!(outcome),
        };
        let owned = self.ledger.is_held(id).map_err(ledger_refusal)?;
        // A live owner that has no intent yet may still save, so nothing is known.
        let is_under_way = owned && standing.intent.is_none() && standing.stop.is_none() && !found_unsaved;
        let state = json!({
            "request_id": id,
            "outcome": (!is_under_way).then_some(outcome),
            "id_is_free": save == id && standing.intent.is_none() && !is_under_way,
            "owner_is_alive": owned,
            "finding": standing.finding,
        });
        Ok(state.to_string())
    }

    /// Whether a save may have left under this id, and is neither verified nor settled.
    pub fn is_in_doubt(&mut self, id: &str) -> Result<bool> {
        let (save, _) = self.last_save(id)?;
        self.save_is_in_doubt(&save)
    }

    /// The ledger's name for the last save that a request has begun, and whether all before it are verified.
    fn last_save(&mut self, id: &str) -> Result<(String, bool)> {
        let (mut number, mut all_verified) = (1, true);
        while !self.ledger.history(&save_id(id, number + 1)).map_err(ledger_refusal)?.is_empty() {
            all_verified &= Standing::of(&self.history(&save_id(id, number))?).outcome() == Outcome::Verified;
            number += 1;
        }
        Ok((save_id(id, number), all_verified))
    }

    fn save_is_in_doubt(&mut self, id: &str) -> Result<bool> {
        let history = self.history(id)?;
        let file = self.folder.as_ref().and_then(|folder| folder.task_state(id));
        Ok(is_in_doubt(&Standing::of(&history), file.as_ref()))
    }

    /// Records a finding, signed with the key of someone on the roster. Refused while the owner lives,
    /// since it may yet write.
    pub fn settle(&mut self, id: &str, finding: Finding, roster: &Roster, key: &PersonKey) -> Result<()> {
        let (save, _) = self.last_save(id)?;
        self.settle_save(&save, finding, roster, key)
    }

    pub(crate) fn settle_save(
        &mut self,
        id: &str,
        finding: Finding,
        roster: &Roster,
        key: &PersonKey,
    ) -> Result<()> {
        self.history(id)?;
        let mut attempt = Attempt::adopt(&mut self.ledger, id).map_err(refused)?;
        let settled = self.record(&mut attempt, finding == Finding::Saved, roster, key);
        attempt.close(&mut self.ledger);
        settled
    }

    pub(crate) fn has_finding(&mut self, id: &str, finding: Finding) -> Result<bool> {
        let history = self.ledger.history(id).map_err(ledger_refusal)?;
        Ok(Standing::of(&history).finding.is_some_and(|found| found.saved == (finding == Finding::Saved)))
    }

    fn record(&mut self, attempt: &mut Attempt, saved: bool, roster: &Roster, key: &PersonKey) -> Result<()> {
        let id = attempt.request_id().to_owned();
        let is_disputed =
            Stage::of(&mut self.ledger, &id, 1).map_err(ledger_refusal)?.state == State::Disputed;
        if is_disputed && saved {
            let why = "the entry in the app is not the one that was asked for; correct it and continue, or reject the run";
            return Err(Refusal::new("entry_differs", why));
        }
        if !is_disputed && !self.save_is_in_doubt(&id)? {
            return Err(Refusal::new("nothing_to_reconcile", format!("{id} has no save in doubt")));
        }
        let standing = attempt.standing();
        if !saved && standing.judgement.is_some_and(|judgement| judgement.write_is_right) {
            return Err(Refusal::new(
                "save_was_read_back",
                format!("the store has shown the save of {id}, so its id stays used"),
            ));
        }
        let guard_id = guard_of(standing.run_dir).to_owned();
        let finding = oaf_trust::finding::sign(attempt.finding(saved), &roster.0, &key.0)?;
        attempt.settle(&mut self.ledger, finding).map_err(ledger_refusal)?;

        let Some(folder) = self.folder.as_ref().filter(|folder| folder.notes(&guard_id).is_some()) else {
            return Ok(());
        };
        self.ledger.forget_values(&id, attempt.newest()).map_err(ledger_refusal)?;
        if saved {
            let verdict = folder.task_state(&id).map(|file| file["verdict"].clone());
            folder.show_task(
                &id,
                &json!({"guard_id": guard_id, "state": "confirmed", "verdict": verdict, "finding": "saved"}),
            )
        } else {
            folder.free(&id, &self.ledger.history(&id).map_err(ledger_refusal)?)
        }
    }

    fn history(&mut self, id: &str) -> Result<Vec<oaf_model::ledger::Logged>> {
        if self.folder.is_some() {
            task::check_id(id)?;
        }
        let history = self.ledger.history(id).map_err(ledger_refusal)?;
        if history.is_empty() {
            let why = "a task that another program committed stays taken";
            return Err(Refusal::new(
                "nothing_to_reconcile",
                format!("this ledger does not know {id}; {why}"),
            ));
        }
        Ok(history)
    }
}
