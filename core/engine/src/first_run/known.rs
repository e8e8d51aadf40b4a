//! What the store says about the task's record before the run: its keys, and other records' names.

use super::{Task, folded};
use crate::names::{abbreviates, is_a_bare_key, is_a_key, kinship, names_a_party, undecorated};
use crate::text::{has_digit, is_an_id, mentions, quoted};
use crate::value::{display, equals};
use oaf_model::records::Table;
use oaf_model::traffic::Request;
use serde_json::Value;
use std::collections::HashSet;

/// All texts are in lower case.
#[derive(Debug, Default)]
pub struct Known {
    /// The record's key, and the ids and names in its row.
    own: HashSet<String>,
    /// The same of other records of its kind.
    others: HashSet<String>,
    /// What other records have where this one has a text of `on_screen`.
    rivals: HashSet<String>,
    /// Names of its kind: its table, and the column that points to it.
    kinds: Vec<String>,
    /// The fields of `expect` that its own row holds.
    pub(super) held: Vec<String>,
}

impl Known {
    pub fn of(task: &Task, tables: &[Table]) -> Self {
        let mut known = Self::default();
        let shown: Vec<_> = task.on_screen.iter().map(|text| folded(text)).collect();
        let is_shown = |cell: &Value| {
            let text = cell.as_str().filter(|text| (2..=80).contains(&text.len()));
            text.is_some_and(|text| shown.iter().any(|one| mentions(one, &folded(text))))
        };
        let columns = || tables.iter().flat_map(|table| (0..table.columns.len()).map(move |at| (table, at)));
        for (table, at) in columns().filter(|(table, at)| table.rows.iter().any(|row| is_shown(&row[*at]))) {
            let others = table.rows.iter().map(|row| &row[at]).filter(|cell| !is_shown(cell));
            known.rivals.extend(others.filter_map(Value::as_str).filter(|text| text.len() > 2).map(folded));
        }
        let mut records = Vec::new();
        for (field, value) in &task.expect {
            for (table, at) in columns().filter(|(table, at)| table.columns[*at] == *field) {
                let points = names_a_party(field) || (is_a_key(field) && !table.key.contains(field));
                if let Some(target) = pointed_to(tables, table, field) {
                    records.extend(only_row(target.0, target.1, |cell| equals(value, cell)));
                } else if points {
                    known.others.extend(table.rows.iter().map(|row| folded(&display(&row[at]))));
                } else if is_an_id(value)
                    && (!value.bytes().all(|byte| byte.is_ascii_digit()) || table.key.contains(field))
                {
                    records.extend(only_row(table, at, |cell| equals(value, cell)));
                }
            }
            if is_a_key(field) || names_a_party(field) {
                known.kinds.push(field.clone());
                known.own.insert(folded(value));
            }
        }
        if records.is_empty() {
            let is_its_id = |cell: &Value| is_shown(cell) && cell.as_str().is_some_and(is_an_id);
            records.extend(columns().filter_map(|(table, at)| only_row(table, at, is_its_id)));
        }
        for (table, own) in records {
            known.kinds.push(table.name.clone());
            for (at, column) in table.columns.iter().enumerate() {
                let cell = &table.rows[own][at];
                if task.expect.get(column).is_some_and(|value| equals(value, cell)) {
                    known.held.push(column.clone());
                }
                if table.key.contains(column) || is_shown(cell) || cell.as_str().is_some_and(is_an_id) {
                    known.own.insert(folded(&display(cell)));
                    known.others.extend(table.rows.iter().map(|row| folded(&display(&row[at]))));
                }
            }
        }
        known.others.retain(|other| !other.is_empty() && !known.own.contains(other));
        known
    }

    pub(super) fn is_own(&self, text: &str) -> bool {
        self.own.contains(&folded(text))
    }

    pub(super) fn is_a_rival(&self, words: &str) -> bool {
        self.rivals.contains(words)
    }

    /// Whether a field, a column or a word of a path speaks of this kind of record.
    pub(super) fn is_its_kind(&self, name: &str) -> bool {
        let last = |kind: &String| kind.rsplit(['_', '.']).next().unwrap_or(kind).to_owned();
        self.kinds.iter().any(|kind| {
            kinship(name, kind) == 2 || kinship(name, &last(kind)) == 2 || abbreviates(name, &last(kind))
        })
    }

    /// Where an address or a body names another record, if it does.
    pub(super) fn other_record_in(&self, task: &Task, request: &Request) -> Option<String> {
        let is_other = |text: &str| self.others.contains(&folded(text));
        let in_path = request.path.windows(2).find(|pair| self.is_its_kind(&pair[0]) && is_other(&pair[1]));
        let in_field = request.fields.iter().find(|(name, value)| {
            let (name, text) = (name.rsplit(['.', '$']).next().unwrap_or(name), display(value));
            // A bare `id` inside a document, or beside a path that speaks of something else, is not the record's.
            let is_its_path = || {
                request.path.iter().rfind(|part| !part.is_empty()).is_some_and(|part| self.is_its_kind(part))
            };
            let differs = |(field, wanted): (&String, &String)| {
                kinship(name, field) == 2
                    && (is_a_key(field) || names_a_party(field) || is_an_id(wanted))
                    && has_digit(&text) == has_digit(wanted)
                    && !equals(wanted, value)
                    && !mentions(&folded(&text), &folded(wanted))
            };
            let names_another = is_other(&text)
                && (self.is_its_kind(name)
                    || self.is_its_kind(&undecorated(name))
                    || (is_a_bare_key(name) && is_its_path()));
            !text.is_empty() && !self.is_own(&text) && (names_another || task.expect.iter().any(differs))
        });
        let in_field = in_field.map(|(name, value)| format!("{name} is {}", quoted(&display(value))));
        in_field.or_else(|| in_path.map(|pair| format!("the address has /{}", pair.join("/"))))
    }
}

/// The table and the column that `field` points to, as declared or by its name.
fn pointed_to<'t>(tables: &'t [Table], from: &Table, field: &str) -> Option<(&'t Table, usize)> {
    let declared = from.references.iter().find(|reference| reference.column == field);
    tables.iter().filter(|table| table.name != from.name).find_map(|table| {
        match (declared, table.key.as_slice()) {
            (Some(reference), _) => table.column(&reference.to).filter(|_| table.name == reference.table),
            (None, [key]) if is_a_key(field) && kinship(field, &table.name) == 2 => table.column(key),
            _ => None,
        }
        .map(|column| (table, column))
    })
}

fn only_row(table: &Table, column: usize, fits: impl Fn(&Value) -> bool) -> Option<(&Table, usize)> {
    let mut rows = (0..table.rows.len()).filter(|&row| fits(&table.rows[row][column]));
    rows.next().filter(|_| rows.next().is_none()).map(|row| (table, row))
}
