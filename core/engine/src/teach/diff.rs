//! What differs between two reads of the store, and which of its rows an entered value names.

use crate::judge::cell_hash;
use crate::names::{is_a_key, kinship};
use crate::value::{display, equals};
use oaf_model::recording::{ChangeKind, NamedRow, RowChange};
use oaf_model::records::{Record, Reference, Table};
use serde_json::Value;
use std::collections::{HashMap, HashSet};

/// More than one save would change. It bounds a recording made while a bulk job ran.
const MOST_ROWS: usize = 1000;

pub(super) fn rows(before: &[Table], after: &[Table]) -> Vec<RowChange> {
    let absent = Table::default();
    let named = |tables: &'_ [Table], name: &str| tables.iter().position(|table| table.name == name);
    let mut changes = Vec::new();
    for table in after {
        changes.extend(of_table(named(before, &table.name).map_or(&absent, |at| &before[at]), table));
    }
    for gone in before.iter().filter(|table| named(after, &table.name).is_none()) {
        changes.extend(of_table(gone, &Table { name: gone.name.clone(), ..Table::default() }));
    }
    changes
}

fn of_table(before: &Table, after: &Table) -> Vec<RowChange> {
    if before == after {
        return Vec::new();
    }
    let (mut gone, new) = (only_in(before, after), only_in(after, before));
    let key = if after.key.is_empty() { shared_key(after, &gone, &new) } else { after.key.clone() };
    let change = |kind, columns, row| RowChange {
        table: after.name.clone(),
        kind,
        key: key.clone(),
        references: after.references.clone(),
        columns,
        row,
    };
    let mut changes = Vec::new();
    for row in new {
        let same_key =
            |old: &Record| !key.is_empty() && key.iter().all(|column| old.get(column) == row.get(column));
        changes.push(match gone.iter().position(same_key).map(|at| gone.swap_remove(at)) {
            Some(old) => {
                let hash =
                    |row: &Record, column: &String| row.get(column).map_or(0, |cell| cell_hash(cell, 0));
                let columns = after
                    .columns
                    .iter()
                    .filter(|column| hash(&old, column) != hash(&row, column))
                    .cloned()
                    .collect();
                change(ChangeKind::Changed, columns, row)
            }
            None => change(ChangeKind::Added, Vec::new(), row),
        });
    }
    changes.extend(gone.into_iter().map(|row| change(ChangeKind::Removed, Vec::new(), row)));
    changes
}

/// The rows of `table` that `other` lacks, counting repeats.
fn only_in(table: &Table, other: &Table) -> Vec<Record> {
    fn hashes(table: &Table) -> impl Iterator<Item = u64> {
        let seeds: Vec<_> =
            table.columns.iter().map(|column| xxhash_rust::xxh3::xxh3_64(column.as_bytes())).collect();
        table.rows.iter().map(move |row| {
            row.iter().zip(&seeds).fold(0_u64, |sum, (cell, seed)| sum.wrapping_add(cell_hash(cell, *seed)))
        })
    }
    let mut spare: HashMap<u64, usize> = HashMap::new();
    hashes(other).for_each(|hash| *spare.entry(hash).or_default() += 1);
    let mut is_in_other =
        |hash| spare.get_mut(&hash).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    table
        .rows
        .iter()
        .zip(hashes(table))
        .filter(|(_, hash)| !is_in_other(*hash))
        .take(MOST_ROWS)
        .map(|(row, _)| table.record(row))
        .collect()
}

/// In a list with no `id`: a unique column that a vanished row shares with a new one.
fn shared_key(table: &Table, gone: &[Record], new: &[Record]) -> Vec<String> {
    let shared = |column: &String| {
        gone.iter().any(|old| {
            new.iter().any(|row| {
                old.get(column).is_some_and(|cell| !cell.is_null() && Some(cell) == row.get(column))
            })
        })
    };
    let candidates =
        table.columns.iter().enumerate().filter(|(at, column)| shared(column) && is_unique(table, *at));
    let reads_as_an_id = |at: usize| {
        table.rows.first().is_some_and(|row| crate::request::looks_like_an_id(&display(&row[at])))
    };
    let is_a_date =
        |at: usize| table.rows.first().and_then(|row| row[at].as_str()).is_some_and(crate::text::is_a_date);
    let best =
        candidates.min_by_key(|(at, column)| (!is_a_key(column), is_a_date(*at), !reads_as_an_id(*at)));
    best.map(|(_, column)| column.clone()).into_iter().collect()
}

/// Nearly unique is enough: a store with a few doubled records still names the others by this column.
fn is_unique(table: &Table, column: usize) -> bool {
    let distinct: HashSet<_> = table.rows.iter().map(|row| cell_hash(&row[column], 0)).collect();
    distinct.len() * 4 >= table.rows.len() * 3
}

pub(crate) fn named_rows(tables: &[Table], entered: &[String]) -> Vec<NamedRow> {
    let mut spellings: Vec<_> = entered
        .iter()
        .filter(|text| text.len() < 200)
        .flat_map(|text| [text.clone(), text.to_uppercase()])
        .collect();
    spellings.sort();
    spellings.dedup();
    let mut named = Vec::new();
    for (table, (at, by)) in
        tables.iter().flat_map(|table| table.columns.iter().enumerate().map(move |column| (table, column)))
    {
        for text in &spellings {
            let holds =
                |row: &&Vec<Value>| (row[at].is_string() || row[at].is_i64()) && equals(text, &row[at]);
            let mut rows = table.rows.iter().filter(holds);
            if let (Some(row), None) = (rows.next(), rows.next())
                && is_unique(table, at)
            {
                named.push(NamedRow {
                    table: table.name.clone(),
                    by: by.clone(),
                    key: table.key.clone(),
                    row: table.record(row),
                });
            }
        }
    }
    named
}

/// The rows between a named record and what was written: each points to the record, and a written row points to it.
pub(super) fn rows_between(tables: &[Table], named: &[NamedRow], written: &[&RowChange]) -> Vec<NamedRow> {
    let points = |references: &[Reference], column: &String, table: &str| match references
        .iter()
        .find(|one| one.column == *column)
    {
        Some(reference) => reference.table == table,
        None => is_a_key(column) && kinship(column, table) > 0,
    };
    let is_pointed_to = |table: &Table, key: &Value| {
        written.iter().any(|change| {
            let mut holders = change.row.iter().filter(|(_, cell)| equals(&display(key), cell));
            holders.any(|(column, _)| points(&change.references, column, &table.name))
        })
    };
    let mut between = Vec::new();
    for (record, table) in named.iter().flat_map(|record| tables.iter().map(move |table| (record, table))) {
        let ([own], [key]) = (record.key.as_slice(), table.key.as_slice()) else { continue };
        let (Some(id), Some(key_at)) = (record.row.get(own).map(display), table.column(key)) else {
            continue;
        };
        let columns = table.columns.iter().enumerate().filter(|_| table.name != record.table);
        for (at, by) in columns.filter(|(_, column)| points(&table.references, column, &record.table)) {
            for row in
                table.rows.iter().filter(|row| equals(&id, &row[at]) && is_pointed_to(table, &row[key_at]))
            {
                let (name, row) = (table.name.clone(), table.record(row));
                let one = NamedRow { table: name, by: by.clone(), key: table.key.clone(), row };
                between.extend((!between.contains(&one)).then_some(one));
            }
        }
    }
    between
}
