//! The stored record at one moment, as hashes, to tell later whether someone changed it.

use crate::judge::{Check, Selector, cell_hash, expected, missing_field};
use crate::ports::Reading;
use oaf_model::Params;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordPrint {
    /// The rows of the record that the save may change.
    rows: Vec<u64>,
    /// How many rows already look like the ones that the save is to write.
    twins: usize,
}

impl RecordPrint {
    /// `record` holds the values that say which record is meant.
    pub fn take(check: &Check, record: &Params, reading: &Reading) -> Self {
        let mut print = Self::default();
        for effect in &check.effects {
            let Some(table) = check.answer(effect, reading) else { continue };
            let whole = Selector::of(table, effect);
            print.twins += table.rows.iter().filter(|row| whole.matches(row)).count();
            if check.wants_a_new_row(effect) {
                continue;
            }
            // A selector may also name the new values, which the row does not hold yet.
            let mut tests: Vec<_> =
                effect.selector.iter().map(|(field, value)| (field, expected(value))).collect();
            tests.retain(|(_, value)| record.values().any(|known| *known == value.text));
            let selector = if tests.is_empty() { whole } else { Selector::new(table, tests) };
            let allowances = check.audit.iter().flat_map(|audit| &audit.allowed);
            let routine = allowances.filter(|one| one.routine && one.table == effect.table);
            let frames = check.audit.iter().flat_map(|audit| &audit.frame);
            let ignored: Vec<_> = routine
                .flat_map(|one| &one.columns)
                .chain(frames.flat_map(|frame| &frame.ignore_fields))
                .collect();
            let hash = |row: &Vec<Value>| {
                let cells = table.columns.iter().zip(row).filter(|(column, _)| !ignored.contains(column));
                cells
                    .map(|(column, cell)| cell_hash(cell, xxh3_64(column.as_bytes())))
                    .fold(0, u64::wrapping_add)
            };
            print.rows.extend(table.rows.iter().filter(|row| selector.matches(row)).map(hash));
        }
        print.rows.sort_unstable();
        print
    }

    /// Why the save must stop, if it must. A new twin is excused when other requests have saved meanwhile.
    pub fn change(&self, now: &Self, others_saved: bool) -> Option<&'static str> {
        if self.rows.iter().any(|row| now.rows.binary_search(row).is_err()) {
            return Some("someone changed the stored record after the guard began");
        }
        (now.twins > self.twins && !others_saved)
            .then_some("a row like the intended one appeared after the guard began")
    }
}

/// Whether the store already shows the result, so that no read-back could tell this save from none.
pub fn already_there(check: &Check, reading: &Reading) -> bool {
    crate::run::store::not_already_there(check, reading).is_err()
}

/// A field that a check names and its table lacks, so that no write could be confirmed.
pub fn lacking_column<'c>(check: &'c Check, reading: &Reading) -> Option<&'c String> {
    check.effects.iter().find_map(|effect| missing_field(effect, check.answer(effect, reading)?))
}
