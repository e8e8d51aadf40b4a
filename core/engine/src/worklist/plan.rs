//! Which request each row is, and what the ledger says of it.

use super::{Entry, List, rows_named};
use crate::attend::{Stage, State};
use crate::ports::{Ledger, LedgerError};
use crate::save::{Standing, save_id, undone_save};
use oaf_model::ledger::Intent;
use oaf_model::report::{Cause, Outcome, Report, StopKind};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Where a row stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    Entered,
    /// By an earlier run.
    EnteredBefore,
    /// The record held these values, so there was nothing to save.
    AlreadyThere,
    /// A save may have landed. It is never sent again, and a person must look.
    Uncertain,
    /// It stopped before a save. The next run tries it again.
    Stopped,
    /// Its chain went on without a save, as the plan allows. It is not tried again.
    PassedOver,
    /// It is not the row that was entered under its id.
    Conflict,
    /// It repeats an earlier row.
    Identical,
    /// Still to be entered.
    #[default]
    Left,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Entered => "entered",
            Self::EnteredBefore => "entered_before",
            Self::AlreadyThere => "already_there",
            Self::Uncertain => "uncertain",
            Self::Stopped => "stopped",
            Self::PassedOver => "passed_over",
            Self::Conflict => "conflict",
            Self::Identical => "identical",
            Self::Left => "left",
        }
    }

    pub fn is_done(self) -> bool {
        matches!(self, Self::Entered | Self::EnteredBefore | Self::AlreadyThere)
    }

    #[doc(hidden)]
    pub fn after(report: &Report, saves: usize) -> Self {
        let is_needless = report.stop.as_ref().is_some_and(|stop| stop.kind == StopKind::AlreadyThere);
        let lacks_a_save =
            report.change_ledger.iter().any(|save| save.status != "confirmed" && !save.may_need_undo);
        match report.transaction_outcome {
            _ if report.execution_completed && saves > 1 && lacks_a_save => Self::PassedOver,
            _ if report.execution_completed && report.idempotent_replay => Self::EnteredBefore,
            _ if report.execution_completed => Self::Entered,
            // With a stop, some of several saves are made and none is in doubt.
            Outcome::ReconciliationRequired if report.stop.is_none() => Self::Uncertain,
            Outcome::Canceled => Self::Left,
            _ if is_needless && saves == 1 => Self::AlreadyThere,
            _ => Self::Stopped,
        }
    }
}

/// What is kept of a row that was in a list. It holds no values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listed {
    pub name: String,
    /// The name, unless the row was first entered under another.
    pub request: String,
    /// The ledger's, of a run with these values.
    pub fingerprint: String,
    pub keying: String,
    pub task: String,
    pub content: String,
    /// The path of the list that last had it.
    pub list: String,
    pub row: usize,
    pub batch: String,
    pub scope: String,
    pub record: String,
}

/// What enters a list.
pub struct Task {
    /// The same for every bundle made from one demonstration.
    pub id: String,
    /// Any other program that entered these rows did the same task.
    pub is_any: bool,
}

/// What a row's run would tell the ledger.
pub struct Place {
    pub inputs: Vec<u8>,
    /// Each app that it may begin in, with its record source.
    pub homes: Vec<(String, String)>,
    pub saves: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Planned {
    pub request_id: String,
    pub status: Status,
    pub detail: String,
    pub outcome: Option<Outcome>,
    /// Of its newest attempt, or empty.
    pub run_dir: String,
    /// To be entered, or read back again.
    pub is_due: bool,
    /// Its earlier attempt had other values, or another spelling or program.
    pub is_another_run: bool,
    /// Its earlier attempt had other values.
    pub is_edited: bool,
}

impl Planned {
    /// Where the ledger knows nothing of the row.
    pub fn untried(entry: &Entry) -> Self {
        let (status, detail) = entry.twin.map(identical_to).unwrap_or_default();
        Self {
            request_id: entry.name.clone(),
            status,
            detail,
            is_due: status == Status::Left,
            ..Self::default()
        }
    }
}

fn identical_to(row: usize) -> (Status, String) {
    (Status::Identical, format!("It is identical to row {row}."))
}

/// `places` has one for each entry, and `earlier` all that shares a name or a content with one.
pub fn plan(
    ledger: &mut dyn Ledger,
    list: &List,
    places: &[Place],
    earlier: &[Listed],
    task: &Task,
) -> Result<Vec<Planned>, String> {
    let ids = request_ids(ledger, list, earlier).map_err(|why| why.to_string())?;
    let by_run: BTreeMap<_, _> =
        earlier.iter().map(|it| ((&it.request, it.fingerprint.as_str()), it)).collect();
    let mut planned = Vec::new();
    for ((entry, place), request_id) in list.entries.iter().zip(places).zip(&ids) {
        let history = ledger.history(request_id).map_err(|why| why.to_string())?;
        let first = Standing::of(&history);
        let is_same_run =
            first.fingerprint.is_none_or(|earlier| earlier == ledger.fingerprint(&place.inputs));
        let was = first.fingerprint.and_then(|earlier| by_run.get(&(request_id, earlier)));
        let is_same_row = is_same_run || was.is_some_and(|was| was.content == entry.content);
        let is_same_task = is_same_run || task.is_any || was.is_some_and(|was| was.task == task.id);
        let stage = Stage::of(ledger, request_id, place.saves).map_err(|why| why.to_string())?;
        let is_begun = first.intent.is_some() || first.finished;
        if is_begun && is_same_row {
            refuse_if_foreign(entry, &first, is_same_task, place)?;
        }
        let is_undone = is_begun
            && undone_save(ledger, request_id, place.saves).map_err(|why| why.to_string())?.is_some();
        let can_go_on = is_same_run
            && first.intent.is_none_or(|intent| place.homes.iter().any(|(_, store)| *store == intent.store));
        let (mut is_verified, mut is_passed_over) = (true, false);
        for number in 1..=stage.saves_made {
            let history = ledger.history(&save_id(request_id, number)).map_err(|why| why.to_string())?;
            let save = Standing::of(&history);
            is_verified &= save.outcome() == Outcome::Verified;
            is_passed_over |= save.stop.is_some_and(|stop| stop.cause == Some(Cause::PassedOver));
        }
        let (status, detail) = match entry.twin {
            Some(twin) => identical_to(twin),
            None if !is_begun && first.is_needless() && place.saves == 1 && is_same_row && is_same_task => {
                (Status::AlreadyThere, "The record already held these values.".to_owned())
            }
            None if !is_begun => (Status::Left, String::new()),
            None if !is_same_row => (
                Status::Conflict,
                "It was run before with other values. Correct the entry in the app; if this is a new entry, give \
                 it a new key, or the list a new --request-id."
                    .to_owned(),
            ),
            None if is_undone => (Status::Conflict, "It was entered, and then undone.".to_owned()),
            None if stage.state == State::Done && is_passed_over => {
                (Status::PassedOver, "Its chain went on without one of its saves.".to_owned())
            }
            None if stage.state == State::Done => (Status::EnteredBefore, String::new()),
            None if can_go_on && !stage.is_in_doubt() => (Status::Left, "Some of its saves are made.".to_owned()),
            None => (Status::Uncertain, "An earlier run may have saved it. Settle that run with `reconcile`.".to_owned()),
        };
        let is_due = status == Status::Left || (status == Status::Uncertain && can_go_on);
        let outcome = match status {
            Status::EnteredBefore if is_verified => Some(Outcome::Verified),
            Status::EnteredBefore | Status::PassedOver => Some(Outcome::CompletedUnverified),
            Status::Uncertain | Status::Left if is_begun => Some(Outcome::ReconciliationRequired),
            _ => None,
        };
        let (request_id, run_dir) = (request_id.clone(), first.run_dir.to_owned());
        planned.push(Planned {
            request_id,
            status,
            detail,
            outcome,
            run_dir,
            is_due,
            is_another_run: !is_same_run,
            is_edited: !is_same_row,
        });
    }
    Ok(planned)
}

/// To enter such a row might double it, and to pass over it might leave it out.
fn refuse_if_foreign(
    entry: &Entry,
    first: &Standing,
    is_same_task: bool,
    place: &Place,
) -> Result<(), String> {
    let (number, anew) = (entry.number, "to enter the rows anew, name this list with --request-id");
    let is_at_home = |intent: &Intent| {
        let may_be = |store: &String| *store == intent.store || store.is_empty() || intent.store.is_empty();
        place.homes.iter().any(|(app, store)| *app == intent.app && may_be(store))
    };
    match first.intent {
        Some(intent) if !is_at_home(intent) => {
            Err(format!("row {number} was entered in another app or record source ({}); {anew}", intent.app))
        }
        _ if !is_same_task => Err(format!(
            "row {number} was entered by another program. If that was an earlier recording of this task, give \
             --same-task to enter only what is left; {anew}"
        )),
        _ => Ok(()),
    }
}

/// A row's name changes when `--key` is added or dropped. It then takes over, for good, the request that was made
/// with its values under the other naming, and no second row can take the same one.
fn request_ids(ledger: &mut dyn Ledger, list: &List, earlier: &[Listed]) -> Result<Vec<String>, LedgerError> {
    let (ours, others): (Vec<_>, Vec<_>) = earlier.iter().partition(|it| it.keying == list.keying);
    let taken_over = ours.iter().filter(|it| it.request != it.name);
    let taken_over: BTreeMap<_, _> = taken_over.map(|it| (&it.name, &it.request)).collect();
    let mut taken: BTreeSet<_> = ours.iter().map(|it| &it.request).collect();
    let mut alike = BTreeMap::<&String, Vec<&String>>::new();
    others.iter().for_each(|it| alike.entry(&it.content).or_default().push(&it.request));
    let mut progress = |id: &str| {
        ledger.history(id).map(|history| {
            let standing = Standing::of(&history);
            (standing.intent.is_some() || standing.finished, !history.is_empty())
        })
    };
    let mut ids = Vec::new();
    for entry in &list.entries {
        let mut id = taken_over.get(&entry.name).copied().unwrap_or(&entry.name);
        for other in alike.get(&entry.content).into_iter().flatten().filter(|_| entry.twin.is_none()) {
            if !taken.contains(other) && progress(other)? > progress(id)? {
                id = other;
            }
        }
        taken.insert(id);
        ids.push(id.clone());
    }
    Ok(ids)
}

/// Warnings about the rows that were entered from this list, or from one that shares a row with it, and are gone.
/// An edited row looks like one that is gone and one that is new.
pub fn vanished(
    ledger: &mut dyn Ledger,
    list: &List,
    planned: &[Planned],
    before: &[Listed],
    task: &Task,
) -> Result<Vec<String>, String> {
    let is_new = |(_, row): &(&Entry, &Planned)| row.status == Status::Left && row.run_dir.is_empty();
    let (new, records): (Vec<_>, BTreeSet<_>) = list
        .entries
        .iter()
        .zip(planned)
        .filter(is_new)
        .map(|(entry, _)| (entry.number, &entry.record))
        .unzip();
    let mut seen: BTreeSet<_> = planned.iter().map(|row| &row.request_id).collect();
    let mut gone = BTreeMap::<(&String, bool), Vec<usize>>::new();
    for was in before
        .iter()
        .filter(|was| was.batch == list.batch && (list.key.is_empty() || was.keying != list.keying))
    {
        if !seen.insert(&was.request)
            || Standing::of(&ledger.history(&was.request).map_err(|why| why.to_string())?).intent.is_none()
        {
            continue;
        }
        let may_be_here =
            task.is_any || was.task == task.id || (!was.record.is_empty() && records.contains(&was.record));
        if was.scope != list.scope && may_be_here && !new.is_empty() {
            return Err(format!(
                "row {} of {} was entered by a program with other parameters, so it cannot be told which rows are \
                 left. Take out those that are entered, if this is the same task, and name the list with --request-id",
                was.row, was.list
            ));
        }
        gone.entry((&was.list, was.task == task.id)).or_default().push(was.row);
    }
    let then = match new.is_empty() {
        true => String::new(),
        false => format!(
            ". An edited row counts as a new one ({}), and makes a second entry; with --key it is a conflict instead",
            rows_named(&new)
        ),
    };
    let words = |((file, is_ours), mut rows): ((&String, bool), Vec<usize>)| {
        rows.sort_unstable();
        match is_ours {
            true => format!(
                "what was entered from {} of {file} has vanished from the list{then}",
                rows_named(&rows)
            ),
            false => format!(
                "another program has entered {} of {file}, which does not count for this one",
                rows_named(&rows)
            ),
        }
    };
    Ok(gone.into_iter().map(words).collect())
}
