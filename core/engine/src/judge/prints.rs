//! Rows as hashes.

use crate::value::{display, normal_text};
use oaf_model::records::Table;
use serde_json::Value;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct RowPrint {
    pub key: u64,
    pub whole: u64,
    /// Without the columns that a side effect may change.
    pub unallowed: u64,
    /// Without those, and without the columns that the save may change.
    pub undeclared: u64,
    /// The version, or else the last author, where the frame names one.
    pub stamp: u64,
}

/// Each name also stands for the fields nested in it.
#[derive(Default)]
pub(super) struct Columns {
    /// Changing all the time, so left out of every hash.
    pub routine: Vec<String>,
    pub allowed: Vec<String>,
    /// What the effects speak of. These count even when they are routine.
    pub named: Vec<String>,
    /// What the save may change in its own row.
    pub declared: Vec<String>,
    pub stamp: Option<String>,
}

impl Columns {
    pub fn counts(&self, column: &str) -> bool {
        !covers(&self.routine, column) || covers(&self.named, column)
    }

    /// Whether a change to it in the saved row is a stray one.
    pub fn is_fixed(&self, column: &str) -> bool {
        self.counts(column) && !covers(&self.allowed, column) && !covers(&self.declared, column)
    }
}

fn covers(names: &[String], column: &str) -> bool {
    let mut rests = names.iter().filter_map(|name| column.strip_prefix(name.as_str()));
    rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// For keys that are hashes already.
#[derive(Default)]
pub(super) struct AsIs(u64);

impl Hasher for AsIs {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxh3_64_with_seed(bytes, self.0);
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub(super) type ByKey<T> = HashMap<u64, T, BuildHasherDefault<AsIs>>;

pub(super) struct Prints {
    pub rows: Vec<RowPrint>,
    /// No key was repeated. Repeats are numbered apart.
    pub unique: bool,
    /// For each column, the sum of its cells' [`share`]s.
    pub totals: Vec<u64>,
}

pub(super) fn prints(table: &Table, key: &[String], columns: &Columns) -> Prints {
    let role = |column: &String| {
        let counted = columns.counts(column);
        let keyed = if key.is_empty() { counted } else { key.contains(column) };
        let unallowed = counted && !covers(&columns.allowed, column);
        let stamp = columns.stamp.as_ref() == Some(column);
        (seed(column), [keyed, counted, unallowed, columns.is_fixed(column), stamp].map(u64::from))
    };
    let roles: Vec<_> = table.columns.iter().map(role).collect();
    let mut seen: ByKey<u64> = ByKey::with_capacity_and_hasher(table.rows.len(), Default::default());
    let (mut hashes, mut totals) = (vec![0; roles.len()], vec![0_u64; roles.len()]);
    let print = |row: &Vec<Value>| {
        // A sum, so that neither the order of columns nor a column of blanks matters.
        let mut sums = [0_u64; 5];
        for ((cell, (seed, counts)), hash) in row.iter().zip(&roles).zip(&mut hashes) {
            *hash = cell_hash(cell, *seed);
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum = sum.wrapping_add(*hash * count));
        }
        let [mut key, whole, unallowed, undeclared, stamp] = sums;
        let repeats = *seen.entry(key).and_modify(|repeats| *repeats += 1).or_default();
        if repeats > 0 {
            key = xxh3_64_with_seed(&key.to_le_bytes(), repeats);
        }
        totals
            .iter_mut()
            .zip(&hashes)
            .for_each(|(total, hash)| *total = total.wrapping_add(share(key, *hash)));
        RowPrint { key, whole, unallowed, undeclared, stamp }
    };
    let rows: Vec<_> = table.rows.iter().map(print).collect();
    Prints { unique: seen.len() == rows.len(), rows, totals }
}

/// What one cell adds to its column's total. It depends on the row, so that a swap shows.
pub(super) fn share(key: u64, cell: u64) -> u64 {
    cell.wrapping_mul(key | 1)
}

pub(super) fn seed(column: &str) -> u64 {
    xxh3_64(column.as_bytes())
}

/// The key of the row whose `column` holds `id`, as text and as a number.
pub(super) fn key_hashes(column: &str, id: &Value) -> [u64; 2] {
    let text = Value::from(display(id));
    let number = display(id).parse().map_or_else(|_| text.clone(), Value::Number);
    [text, number].map(|id| cell_hash(&id, seed(column)))
}

/// Equal for cells that a form would send back alike: null and empty, `20` and `20.0`, CRLF and LF.
pub(crate) fn cell_hash(cell: &Value, seed: u64) -> u64 {
    let hash = |bytes: &[u8], kind: u64| xxh3_64_with_seed(bytes, seed ^ kind);
    match cell {
        Value::Null => 0,
        Value::String(text) if text.is_empty() => 0,
        Value::String(text) => hash(normal_text(text).as_bytes(), 0),
        Value::Number(number) => match (number.as_i128(), number.as_f64().unwrap_or_default()) {
            (Some(whole), _) => hash(&whole.to_le_bytes(), 1),
            (None, float) if float.fract() == 0.0 && float.abs() < 1e30 => {
                hash(&(float as i128).to_le_bytes(), 1)
            }
            (None, float) => hash(&float.to_le_bytes(), 2),
        },
        other => hash(oaf_model::canon::utf8(other).as_bytes(), 3),
    }
}
