//! The store before the save, as hashes: small enough to commit with the intent, and free of values.

use super::{Check, Selector};
use crate::value::normal_text;
use oaf_model::records::Table;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const FORMAT: u8 = 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baseline {
    tables: Vec<TablePrint>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct TablePrint {
    name: String,
    /// Empty: a row is known by all that it holds.
    key: Vec<String>,
    row_count: usize,
    /// For rows that an effect selects, each cell's hash, so that a stray change can be named.
    selected: BTreeMap<u64, BTreeMap<String, u64>>,
    #[serde(skip)]
    rows: Vec<RowPrint>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct RowPrint {
    pub key: u64,
    pub whole: u64,
    /// Without the columns that a side effect may change.
    pub unallowed: u64,
    /// Without those, and without the columns that the effects speak of.
    pub undeclared: u64,
}

pub(super) struct Columns {
    /// Changing all the time, so left out of every hash.
    pub routine: Vec<String>,
    pub allowed: Vec<String>,
    pub declared: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fate {
    Same,
    Added,
    Changed { before: RowPrint },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Owner {
    Nobody,
    ThisSave,
    AnotherSave,
}

pub(super) struct RowState {
    pub print: RowPrint,
    pub fate: Fate,
    pub owner: Owner,
}

/// One table now, set against its baseline.
pub(super) struct Comparison<'a> {
    pub name: &'a str,
    pub table: &'a Table,
    /// One for each row of `table`.
    pub rows: Vec<RowState>,
    pub removed: usize,
    before: Option<&'a TablePrint>,
}

impl Baseline {
    pub(super) fn take(check: &Check, views: &[(String, Cow<Table>)]) -> Self {
        let print = |(name, table): &(String, Cow<Table>)| {
            let columns = check.columns(name);
            let mut key = key_columns(check, name, table);
            let (mut rows, unique) = prints(table, &key, &columns);
            if !unique && !key.is_empty() {
                key.clear();
                rows = prints(table, &key, &columns).0;
            }
            let selectors: Vec<_> =
                check.effects_on(name).map(|effect| Selector::of(table, effect)).collect();
            let chosen =
                table.rows.iter().zip(&rows).filter(|(row, _)| selectors.iter().any(|one| one.matches(row)));
            let cells = |row: &[Value]| {
                table.columns.iter().cloned().zip(row.iter().map(|cell| cell_hash(cell, 0))).collect()
            };
            let selected = chosen.map(|(row, print)| (print.key, cells(row))).collect();
            TablePrint { name: name.clone(), key, row_count: rows.len(), selected, rows }
        };
        Self { tables: views.iter().map(print).collect() }
    }

    /// The ids of the rows that the effects selected before the save.
    pub fn known_rows(&self) -> Vec<String> {
        self.tables
            .iter()
            .flat_map(|table| table.selected.keys().map(|key| row_id(&table.name, *key)))
            .collect()
    }

    pub(super) fn tables_with_rows(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().filter(|table| table.row_count > 0).map(|table| table.name.as_str())
    }

    pub(super) fn compare<'a>(&'a self, check: &Check, name: &'a str, table: &'a Table) -> Comparison<'a> {
        let before = self.tables.iter().find(|before| before.name == name && before.row_count > 0);
        let key = before.map_or_else(|| key_columns(check, name, table), |before| before.key.clone());
        let mut earlier: HashMap<_, _> =
            before.iter().flat_map(|before| &before.rows).map(|row| (row.key, *row)).collect();
        let state = |print: RowPrint| {
            let fate = match earlier.remove(&print.key) {
                None => Fate::Added,
                Some(before) if before.whole == print.whole => Fate::Same,
                Some(before) => Fate::Changed { before },
            };
            RowState { print, fate, owner: Owner::Nobody }
        };
        let rows = prints(table, &key, &check.columns(name)).0.into_iter().map(state).collect();
        Comparison { name, table, rows, removed: earlier.len(), before }
    }

    /// A format byte, a line of JSON about the tables, then four little-endian hashes for each row.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![FORMAT];
        bytes.extend(serde_json::to_vec(&self.tables).unwrap_or_default());
        bytes.push(b'\n');
        for row in self.tables.iter().flat_map(|table| &table.rows) {
            bytes.extend(
                [row.key, row.whole, row.unallowed, row.undeclared].map(u64::to_le_bytes).as_flattened(),
            );
        }
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.strip_prefix(&[FORMAT])?;
        let (head, rest) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')?);
        let mut tables: Vec<TablePrint> = serde_json::from_slice(head).ok()?;
        let mut hashes = rest[1..].as_chunks::<8>().0.iter().map(|chunk| u64::from_le_bytes(*chunk));
        let mut row = || {
            Some(RowPrint {
                key: hashes.next()?,
                whole: hashes.next()?,
                unallowed: hashes.next()?,
                undeclared: hashes.next()?,
            })
        };
        for table in &mut tables {
            table.rows = (0..table.row_count).map(|_| row()).collect::<Option<_>>()?;
        }
        Some(Self { tables })
    }
}

impl Comparison<'_> {
    /// The rows that `selector` matches, by index.
    pub fn matching<'s>(&'s self, selector: &'s Selector) -> impl Iterator<Item = usize> + 's {
        (0..self.rows.len()).filter(|&at| selector.matches(&self.table.rows[at]))
    }

    /// Names the row in any read, whatever it holds.
    pub fn id(&self, at: usize) -> String {
        row_id(self.name, self.rows[at].print.key)
    }

    /// Names this state of the row. Many saves may change one row in turn, but only one adds it.
    pub fn version(&self, at: usize) -> String {
        format!("{}@{:016x}", self.id(at), self.rows[at].print.whole)
    }

    pub fn claimed_ids(&self) -> Vec<String> {
        let claimed = self.rows.iter().enumerate().filter(|(_, row)| row.owner == Owner::ThisSave);
        claimed
            .map(|(at, row)| if row.fate == Fate::Added { self.id(at) } else { self.version(at) })
            .collect()
    }

    /// The columns in which a selected row differs from its baseline.
    pub fn changed_columns(&self, at: usize) -> Vec<&str> {
        let Some(before) = self.before.and_then(|before| before.selected.get(&self.rows[at].print.key))
        else {
            return Vec::new();
        };
        let cells = self.table.columns.iter().zip(&self.table.rows[at]);
        let differs = |(column, cell): &(&String, &Value)| {
            before.get(*column).copied().unwrap_or_default() != cell_hash(cell, 0)
        };
        cells.filter(differs).map(|(column, _)| column.as_str()).collect()
    }
}

fn row_id(table: &str, key: u64) -> String {
    format!("{table}/{key:016x}")
}

fn key_columns(check: &Check, name: &str, table: &Table) -> Vec<String> {
    let mut named = check.effects_on(name).map(|effect| &effect.identity_field);
    let named = named.find(|field| (*field != "id" || table.key.is_empty()) && table.column(field).is_some());
    named.map_or_else(|| table.key.clone(), |field| vec![field.clone()])
}

/// Each row's hashes, and whether the keys were unique. Repeats of a key are numbered apart.
fn prints(table: &Table, key: &[String], columns: &Columns) -> (Vec<RowPrint>, bool) {
    let role = |column: &String| {
        let counted = u64::from(!columns.routine.contains(column) || columns.declared.contains(column));
        let unallowed = counted * u64::from(!columns.allowed.contains(column));
        let keyed = if key.is_empty() { counted } else { u64::from(key.contains(column)) };
        (
            xxh3_64(column.as_bytes()),
            [keyed, counted, unallowed, unallowed * u64::from(!columns.declared.contains(column))],
        )
    };
    let roles: Vec<_> = table.columns.iter().map(role).collect();
    let mut seen = HashSet::with_capacity(table.rows.len());
    let mut repeats: HashMap<u64, u64> = HashMap::new();
    let print = |row: &Vec<Value>| {
        // A sum, so that neither the order of columns nor a column of blanks matters.
        let mut sums = [0_u64; 4];
        for (cell, (seed, counts)) in row.iter().zip(&roles) {
            let hash = cell_hash(cell, *seed);
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum = sum.wrapping_add(hash * count));
        }
        let [mut key, whole, unallowed, undeclared] = sums;
        if !seen.insert(key) {
            let nth = repeats.entry(key).and_modify(|nth| *nth += 1).or_insert(1);
            key = xxh3_64_with_seed(&key.to_le_bytes(), *nth);
        }
        RowPrint { key, whole, unallowed, undeclared }
    };
    let prints = table.rows.iter().map(print).collect();
    (prints, repeats.is_empty())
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
