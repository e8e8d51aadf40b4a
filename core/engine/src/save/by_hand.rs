//! An entry that a person makes in the app while its request is stopped. It ends the request as a save would.

use super::{Attempt, Store, ledger_stop, source_stop};
use crate::judge::{Baseline, Check, Look, Meanwhile, Neighbour, Suspects};
use crate::ports::{Ledger, Reading};
use oaf_model::ledger::{Entry, Intent};
use oaf_model::report::{Cause, Stop, StopKind};
use serde::{Deserialize, Serialize};

const FORMAT: u8 = 1;

/// The name under which the ledger keeps a save's [`Outset`], until that save is complete.
pub fn outset_name(save_id: &str) -> String {
    format!("{save_id}\u{1f}outset")
}

/// The store when a request was first tried, as hashes.
#[derive(Default, Serialize, Deserialize)]
pub struct Outset {
    format: u8,
    store: String,
    since: u64,
    at_ms: u64,
    /// The length of each baseline's bytes, which follow this line.
    lengths: [usize; 2],
    /// The record's own rows.
    #[serde(skip)]
    record: Option<Baseline>,
    /// The rows of any record that hold the entered values.
    #[serde(skip)]
    alike: Option<Baseline>,
}

impl Outset {
    /// `None` also for one that was taken of another store.
    pub fn load(ledger: &mut dyn Ledger, save_id: &str, store: &Store) -> Result<Option<Self>, Stop> {
        let bytes = ledger.baseline(&outset_name(save_id)).map_err(ledger_stop)?.unwrap_or_default();
        Ok(Self::from_bytes(&bytes).filter(|it| it.format == FORMAT && it.store == store.source.identity()))
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (head, rest) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')? + 1);
        let outset: Self = serde_json::from_slice(head).ok()?;
        let (record, alike) = rest.split_at_checked(outset.lengths[0])?;
        Some(Self { record: Baseline::from_bytes(record), alike: Baseline::from_bytes(alike), ..outset })
    }

    /// Reads what it lacks, and keeps it. Only `widely` reads beyond the record's own rows.
    ///
    /// A failure stops nothing: without an outset, a later attempt takes any equal row as a reason to stop.
    pub fn fill(
        mut self,
        ledger: &mut dyn Ledger,
        save_id: &str,
        check: &Check,
        store: &mut Store,
        widely: bool,
    ) {
        if self.format == 0 {
            let Ok(since) = ledger.head() else { return };
            (self.format, self.since) = (FORMAT, since);
            (self.store, self.at_ms) = (store.source.identity(), store.clock.unix_ms());
        }
        let mut take = |check: &Check| Some(check.baseline(&read(store, check).ok()?));
        let (alike, had) = (check.under_any_record(), (self.record.is_some(), self.alike.is_some()));
        // What was read earlier says more than what could be read now.
        if had == (false, false) && check.names_its_record() {
            self.record = take(check);
        }
        if widely && !had.1 && !alike.effects.is_empty() {
            self.alike = take(&alike);
        }
        if had != (self.record.is_some(), self.alike.is_some()) {
            let parts =
                [&self.record, &self.alike].map(|it| it.as_ref().map(Baseline::to_bytes).unwrap_or_default());
            self.lengths = parts.each_ref().map(Vec::len);
            let head = serde_json::to_vec(&self).unwrap_or_default();
            let _ =
                ledger.keep_baseline(&outset_name(save_id), &[head, vec![b'\n'], parts.concat()].concat());
        }
    }
}

fn read(store: &mut Store, check: &Check) -> Result<Reading, Stop> {
    store.source.read(&check.queries(), false, &store.inputs.params).map_err(source_stop)
}

fn heard(mut found: Meanwhile, check: &Check, store: &mut Store) -> Meanwhile {
    if let Meanwhile::Entered(judgement, _) = &mut found {
        store.hear_objections(check, judgement);
        if !judgement.write_is_right {
            return Meanwhile::Unclear(judgement.reason.clone());
        }
    }
    found
}

/// The entry that a person may have made.
pub struct Sought<'a> {
    pub step_id: &'a str,
    pub check: &'a Check,
    /// Those of the program's later saves, whose entries may have been made too.
    pub later: Vec<Check>,
    /// Some values are guessed, so only an exact match says anything.
    pub is_a_guess: bool,
}

impl Attempt {
    /// Nobody has said that they attended to the request, so a row that is unlike its entry is a colleague's.
    pub fn mark_as_a_plain_retry(&mut self) {
        self.is_plain = true;
    }

    /// Ends this attempt if the entry has been made, and stops it if something like the entry has.
    pub fn look_for_entry(
        &mut self,
        ledger: &mut dyn Ledger,
        Sought { step_id, check, later, is_a_guess }: Sought,
        store: &mut Store,
    ) -> Result<(), Stop> {
        let outset = Outset::load(ledger, self.request_id(), store)?.unwrap_or_default();
        let (alike, nothing) = (check.under_any_record(), Baseline::default());
        let before = outset.record.as_ref().or(outset.alike.as_ref().filter(|_| check.is_covered_by(&alike)));
        let mut intent = Intent {
            step_id: step_id.to_owned(),
            app: self.claim.app.clone(),
            store: self.claim.store.clone(),
            effects: check.effects.clone(),
            since: outset.since,
            at_ms: outset.at_ms,
            by_hand: true,
            ..Intent::default()
        };
        // A person has looked since, and signed that what is there is not this entry.
        let is_excused = self.history.iter().any(|logged| {
            logged.position > outset.since
                && matches!(&logged.entry, Entry::Found { finding } if !finding.saved)
        });
        let was_disputed = self.history.iter().any(|logged| {
            matches!(&logged.entry, Entry::Stopped { stop } if stop.cause == Some(Cause::EnteredMeanwhile))
        });
        let is_wary = !is_excused && (was_disputed || !self.is_plain);
        let suspects = match is_wary {
            _ if is_excused || outset.record.is_none() => Suspects::None,
            true => Suspects::All,
            false => Suspects::Similar,
        };
        let now = read(store, check)?;
        let elsewhere = outset.alike.as_ref().filter(|_| is_wary);
        let now_alike = elsewhere.map(|before| Ok((before, read(store, &alike)?))).transpose()?;
        let mut neighbours = self.neighbours(ledger, &intent).map_err(ledger_stop)?;
        // A save that was not confirmed may still have landed.
        neighbours.iter_mut().for_each(|other| drop(other.credited.take_if(|rows| rows.is_empty())));
        neighbours.extend(later.into_iter().map(|check| Neighbour { check, ..Neighbour::default() }));

        let look = Look { check, before: before.unwrap_or(&nothing), now: &now, neighbours: &neighbours };
        let misfiled = now_alike
            .and_then(|(before, now)| Look { check: &alike, before, now: &now, ..look }.elsewhere(check));
        let found = match (look.under_the_record(suspects), misfiled) {
            (_, Some(table)) => {
                Meanwhile::Unclear(format!("these values are in {table} under another record"))
            }
            (found, _) if before.is_some() => found,
            (Meanwhile::Nothing, _) => Meanwhile::Nothing,
            _ if !check.only_adds() => Meanwhile::Nothing,
            _ => Meanwhile::Unclear(
                "a row with these values is there, and may be older than this request".into(),
            ),
        };
        match heard(found, check, store) {
            Meanwhile::Entered(judgement, credited) => {
                intent.known_rows = look.before.known_rows();
                let baseline = look.before.to_bytes();
                self.append(ledger, Entry::Intent { intent: Box::new(intent) }, Some(&baseline))
                    .map_err(ledger_stop)?;
                self.fresh = false;
                // If the ledger does not take the verdict, an ordinary read-back follows.
                let _ = self.append(ledger, Entry::Judged { judgement, credited }, None);
                Ok(())
            }
            _ if is_a_guess => Ok(()),
            Meanwhile::Unclear(why) if !is_excused => {
                let reason = format!("someone may have made this entry since it was first tried: {why}");
                Err(Stop::new(StopKind::RecordChanged, reason).because(Cause::EnteredMeanwhile))
            }
            _ if is_excused || before.is_none() => {
                Outset::default().fill(ledger, self.request_id(), check, store, outset.alike.is_some());
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
