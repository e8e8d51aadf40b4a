//! The store before the save, as hashes: small enough to commit with the intent, and free of values.

mod written;

use super::prints::{ByKey, Prints, RowPrint, cell_hash, prints, seed, share};
use super::{AUDIT_LOG, Check, Selector};
use oaf_model::records::Table;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

const FORMAT: u8 = 2;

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
    /// For each effect on this table, the keys of the rows that it selected.
    selected: Vec<BTreeSet<u64>>,
    /// The rows that held at least one of the values by which an effect picks a row to change.
    related: BTreeSet<u64>,
    /// Each cell's hash in the rows that the save may change, so that a stray change can be named.
    cells: BTreeMap<u64, BTreeMap<String, u64>>,
    /// One hash for each column, to the same end in all other rows.
    totals: BTreeMap<String, u64>,
    #[serde(skip)]
    rows: Vec<RowPrint>,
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
    /// The keys of the rows that are gone.
    pub removed: BTreeMap<u64, Owner>,
    /// The rows that refute an effect, by index.
    pub disputed: BTreeSet<usize>,
    totals: Vec<u64>,
    before: Option<&'a TablePrint>,
}

impl TablePrint {
    fn take(check: &Check, name: &str, table: &Table) -> Self {
        let columns = check.columns(name);
        let mut key = key_columns(check, name, table);
        let mut all = prints(table, &key, &columns);
        if !all.unique && !key.is_empty() {
            key.clear();
            all = prints(table, &key, &columns);
        }
        let totals = table.columns.iter().cloned().zip(all.totals).collect();
        let mut print =
            Self { name: name.to_owned(), key, row_count: all.rows.len(), totals, ..Self::default() };
        for effect in check.effects_on(name) {
            let (selector, may_change) = (Selector::of(table, effect), !check.wants_a_new_row(effect));
            let mut selected = BTreeSet::new();
            for (row, &RowPrint { key, .. }) in table.rows.iter().zip(&all.rows) {
                if may_change && selector.matches_in_part(row) {
                    print.related.insert(key);
                }
                if selector.matches(row) && selected.insert(key) && may_change {
                    let hash = |(column, cell): (&String, _)| (column.clone(), cell_hash(cell, seed(column)));
                    print
                        .cells
                        .entry(key)
                        .or_insert_with(|| table.columns.iter().zip(row).map(hash).collect());
                }
            }
            print.selected.push(selected);
        }
        Self { rows: all.rows, ..print }
    }
}

impl Baseline {
    pub(super) fn take(check: &Check, views: &[(String, Cow<Table>)]) -> Self {
        Self { tables: views.iter().map(|(name, table)| TablePrint::take(check, name, table)).collect() }
    }

    /// The ids of the rows that the effects selected before the save.
    pub fn known_rows(&self) -> Vec<String> {
        let ids = |table: &TablePrint| {
            let keys: BTreeSet<_> = table.selected.iter().flatten().collect();
            Vec::from_iter(keys.into_iter().map(|key| row_id(&table.name, *key)))
        };
        self.tables.iter().flat_map(ids).collect()
    }

    pub(super) fn tables_with_rows(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().filter(|table| table.row_count > 0).map(|table| table.name.as_str())
    }

    pub(super) fn compare<'a>(&'a self, check: &Check, name: &'a str, table: &'a Table) -> Comparison<'a> {
        let before = self.tables.iter().find(|before| before.name == name && before.row_count > 0);
        let key = before.map_or_else(|| key_columns(check, name, table), |before| before.key.clone());
        let earlier = before.map_or(&[][..], |before| &before.rows);
        let Prints { rows, totals, .. } = prints(table, &key, &check.columns(name));
        // Most reads return the rows in the same order, and those need no index.
        let in_step = earlier.iter().zip(&rows).take_while(|(then, now)| then.key == now.key).count();
        let mut left: ByKey<_> = earlier[in_step..].iter().map(|row| (row.key, row)).collect();
        let state = |(at, print): (usize, RowPrint)| {
            let fate = match if at < in_step { earlier.get(at) } else { left.remove(&print.key) } {
                None => Fate::Added,
                Some(before) if before.whole == print.whole => Fate::Same,
                Some(&before) => Fate::Changed { before },
            };
            RowState { print, fate, owner: Owner::Nobody }
        };
        let rows = rows.into_iter().enumerate().map(state).collect();
        let mut comparison = Comparison {
            name,
            table,
            rows,
            removed: BTreeMap::new(),
            disputed: BTreeSet::new(),
            totals,
            before,
        };
        if key.is_empty() {
            comparison.pair_edits(check, &mut left);
        }
        comparison.removed = left.into_keys().map(|key| (key, Owner::Nobody)).collect();
        comparison
    }

    /// A format byte, a line of JSON about the tables, then five little-endian hashes for each row.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![FORMAT];
        bytes.extend(serde_json::to_vec(&self.tables).unwrap_or_default());
        bytes.push(b'\n');
        for row in self.tables.iter().flat_map(|table| &table.rows) {
            let hashes = [row.key, row.whole, row.unallowed, row.undeclared, row.stamp];
            bytes.extend(hashes.map(u64::to_le_bytes).as_flattened());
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
                stamp: hashes.next()?,
            })
        };
        for table in &mut tables {
            table.rows = (0..table.row_count).map(|_| row()).collect::<Option<_>>()?;
        }
        Some(Self { tables })
    }
}

impl Comparison<'_> {
    /// Without a key, an edit looks like one row gone and another new. They are one row if the same
    /// effect selects both and they differ only where the save may change them.
    fn pair_edits(&mut self, check: &Check, gone: &mut ByKey<&RowPrint>) {
        let selected = self.before.iter().flat_map(|before| &before.selected);
        for (effect, keys) in check.effects_on(self.name).zip(selected) {
            if check.wants_a_new_row(effect) || effect.expected_count == 0 {
                continue;
            }
            let selector = Selector::of(self.table, effect);
            for key in keys {
                let Some(&&before) = gone.get(key) else { continue };
                let is_it = |&at: &usize| {
                    self.rows[at].fate == Fate::Added && self.rows[at].print.undeclared == before.undeclared
                };
                let found = self.matching(&selector).find(is_it);
                if let Some(at) = found {
                    self.rows[at].fate = Fate::Changed { before };
                    gone.remove(key);
                }
            }
        }
    }

    pub fn cell(&self, at: usize, field: &str) -> Option<&Value> {
        self.table.rows[at].get(self.table.column(field)?)
    }

    /// The keys of the rows that the `nth` effect on this table selected before the save.
    pub fn selected_before(&self, nth: usize) -> Option<&BTreeSet<u64>> {
        self.before?.selected.get(nth)
    }

    pub fn was_selected(&self, key: u64) -> bool {
        self.before.is_some_and(|before| before.selected.iter().any(|keys| keys.contains(&key)))
    }

    pub fn was_related(&self, key: u64) -> bool {
        self.before.is_some_and(|before| before.related.contains(&key))
    }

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
        let gone = self.removed.iter().filter(|(_, owner)| **owner == Owner::ThisSave);
        // A new row's state is noted too, so that an undo can tell whether it has changed since.
        claimed
            .flat_map(|(at, row)| {
                (row.fate == Fate::Added).then(|| self.id(at)).into_iter().chain([self.version(at)])
            })
            .chain(gone.map(|(key, _)| self.removal(*key)))
            .collect()
    }

    /// Names the removal of a row, which only one save can claim.
    pub fn removal(&self, key: u64) -> String {
        format!("{}@gone", row_id(self.name, key))
    }

    /// The columns in which a selected row differs from its baseline.
    pub fn changed_columns(&self, at: usize) -> Vec<&str> {
        let Some(before) = self.cells_before(at) else { return Vec::new() };
        let cells = self.table.columns.iter().zip(&self.table.rows[at]);
        let differs = |(column, cell): &(&String, &Value)| {
            before.get(*column).copied().unwrap_or_default() != cell_hash(cell, seed(column))
        };
        cells.filter(differs).map(|(column, _)| column.as_str()).collect()
    }

    /// The columns in which rows other than this save's have changed. Unknown once a row is gone.
    pub fn columns_changed_elsewhere(&self) -> Vec<&str> {
        let Some(before) = self.before.filter(|_| self.removed.is_empty()) else { return Vec::new() };
        let mut totals = self.totals.clone();
        for (at, row) in self.rows.iter().enumerate() {
            let then = self.cells_before(at).filter(|_| row.owner == Owner::ThisSave);
            if row.fate != Fate::Added && then.is_none() {
                continue;
            }
            for ((column, cell), total) in
                self.table.columns.iter().zip(&self.table.rows[at]).zip(&mut totals)
            {
                let then = then.and_then(|cells| cells.get(column)).copied().unwrap_or_default();
                *total = total
                    .wrapping_add(share(row.print.key, then.wrapping_sub(cell_hash(cell, seed(column)))));
            }
        }
        let differs = |(column, total): &(&String, u64)| before.totals.get(*column).unwrap_or(&0) != total;
        self.table.columns.iter().zip(totals).filter(differs).map(|(column, _)| column.as_str()).collect()
    }

    fn cells_before(&self, at: usize) -> Option<&BTreeMap<String, u64>> {
        let Fate::Changed { before } = self.rows[at].fate else { return None };
        self.before?.cells.get(&before.key)
    }
}

pub(super) fn row_id(table: &str, key: u64) -> String {
    format!("{table}/{key:016x}")
}

fn key_columns(check: &Check, name: &str, table: &Table) -> Vec<String> {
    let of_frame =
        check.frame().and_then(|frame| frame.identity_field.as_ref()).filter(|_| name != AUDIT_LOG);
    let of_effects = check.effects_on(name).map(|effect| &effect.identity_field);
    let mut named =
        of_frame.into_iter().chain(of_effects.filter(|field| *field != "id" || table.key.is_empty()));
    let named = named.find(|field| table.column(field).is_some());
    named.map_or_else(|| table.key.clone(), |field| vec![field.clone()])
}
