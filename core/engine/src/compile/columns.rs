//! Which column of each saved row holds what a run knows.

use super::Demo;
use super::entered::{Entered, bind};
use super::find_save::{Save, cells};
use super::keys::{Link, Links, Spot};
use crate::names::{is_a_bare_key, kinship};
use crate::value::{Decimal, display};
use oaf_model::check::{Form, ValueExpr};
use oaf_model::recording::{ChangeKind, RowChange};
use serde_json::Value;
use std::collections::BTreeMap;

pub(super) type Fields = BTreeMap<String, ValueExpr>;

/// A row that the save wrote, with the columns that hold what the run knows.
pub(super) struct Explained<'r> {
    pub change: &'r RowChange,
    /// The columns that say which record it belongs to.
    pub identity: Fields,
    /// The columns that took an entered value.
    pub values: Fields,
    /// A key of the record that stands in several of its columns.
    pub unclear: Option<&'r Link>,
}

pub(super) fn explain_all<'r>(demo: &Demo, links: &'r Links, save: &'r Save) -> Vec<Explained<'r>> {
    let mut rows: Vec<_> = save.rows.iter().map(|change| explain(demo, links, save, change)).collect();
    drop_running_totals(demo, &mut rows);
    drop_history(&mut rows);
    for one in demo
        .entered
        .iter()
        .filter(|one| one.expr.param.is_some() && one.choice.is_none() && !links.is_key(&one.expr))
    {
        if rows.iter().flat_map(|row| row.values.values()).all(|expr| expr.param != one.expr.param) {
            find_within(one, &mut rows);
        }
    }
    rows
}

/// A note that is kept with a prefix, or after earlier ones. A log may quote it too, at greater length.
fn find_within(one: &Entered, rows: &mut [Explained]) {
    let holders = rows.iter().enumerate().flat_map(|(at, row)| {
        cells(row.change)
            .filter(|(_, cell)| one.is_within(cell))
            .map(move |(column, cell)| (at, column, cell))
    });
    let best = holders.min_by_key(|(at, column, cell)| {
        (one.kinship(column) == 0, rows[*at].values.is_empty(), display(cell).len())
    });
    if let Some((at, column, _)) = best.filter(|(at, column, _)| !rows[*at].values.contains_key(*column)) {
        rows[at].values.insert(column.clone(), ValueExpr { form: Some(Form::Within), ..one.expr.clone() });
    }
}

/// A new row that repeats what an edit changed is history, and is written only when that field differs.
fn drop_history(rows: &mut [Explained]) {
    let edits = rows.iter().filter(|row| row.change.kind == ChangeKind::Changed && !row.identity.is_empty());
    let edited: Vec<_> = edits
        .flat_map(|row| row.values.values().map(|expr| (expr.param.clone(), expr.literal.clone())))
        .collect();
    for row in rows.iter_mut().filter(|row| row.change.kind == ChangeKind::Added) {
        if row.values.values().all(|expr| edited.contains(&(expr.param.clone(), expr.literal.clone()))) {
            row.values.clear();
        }
    }
}

/// A balance that stood at zero equals the amount after one entry, but will not after the next.
fn drop_running_totals(demo: &Demo, rows: &mut [Explained]) {
    let in_new_rows: Vec<_> = rows
        .iter()
        .filter(|row| row.change.kind == ChangeKind::Added)
        .flat_map(|row| row.values.values().cloned())
        .collect();
    for Explained { change, values, .. } in
        rows.iter_mut().filter(|row| row.change.kind == ChangeKind::Changed)
    {
        let is_a_sum = |column: &String| {
            change.row.get(column).is_some_and(|cell| Decimal::parse(&display(cell)).is_some())
        };
        let is_its_field = |column: &String, expr: &ValueExpr| {
            demo.entered.iter().any(|one| one.expr.param == expr.param && one.kinship(column) == 2)
        };
        values.retain(|column, expr| {
            !is_a_sum(column)
                || is_its_field(column, expr)
                || in_new_rows
                    .iter()
                    .all(|other| (&other.param, &other.literal) != (&expr.param, &expr.literal))
        });
    }
}

/// Whether a column holds the key of another row that the same save added.
fn points_to_a_new_row(save: &Save, change: &RowChange, column: &str, cell: &Value) -> bool {
    let others =
        save.rows.iter().filter(|other| other.kind == ChangeKind::Added && other.table != change.table);
    let mut with_that_key = others.filter(|other| {
        other.key.first().and_then(|key| other.row.get(key)).is_some_and(|key| display(key) == display(cell))
    });
    with_that_key.any(|other| kinship(column, &other.table) > 0 || is_a_bare_key(column))
}

fn explain<'r>(demo: &Demo, links: &'r Links, save: &Save, change: &'r RowChange) -> Explained<'r> {
    let mut row = Explained { change, identity: Fields::new(), values: Fields::new(), unclear: None };
    let is_added = change.kind == ChangeKind::Added;
    // A new row's own key is the store's choice, unless it was typed or is the record's.
    let is_generated = |column: &String, cell: &Value| {
        let is_the_records = !is_a_bare_key(column) && kinship(column, &change.table) < 2
            || change.references.iter().any(|one| one.column == *column);
        is_added
            && change.key == std::slice::from_ref(column)
            && !is_the_records
            && cell.as_i64().is_some_and(|key| key < 1000)
    };
    let places: Vec<_> = change
        .row
        .iter()
        .filter(|(column, cell)| !is_generated(column, cell))
        .map(|(column, cell)| (column.clone(), cell.clone()))
        .collect();
    let is_written = |column: &String| is_added || change.columns.contains(column);
    let entered: Vec<&Entered> = demo.entered.iter().collect();
    let mut kept = Fields::new();
    for binding in bind(&entered, &places) {
        let (column, one) = (places[binding.place].0.clone(), binding.entered);
        let signs_in = one.expr.param.is_none()
            && one.event.is_some_and(|event| {
                demo.recording.events.iter().skip(event).take(4).any(|next| next.secret)
            });
        if links.is_key(&one.expr) && (is_added || !is_written(&column)) {
            row.identity.insert(column, binding.expr);
        } else if signs_in && (one.kinship(&column) < 2 || column.to_lowercase().contains("user")) {
            // Who is signed in is no part of the entry.
        } else if is_written(&column) {
            row.values.insert(column, binding.expr);
        } else if one.kinship(&column) > 0 {
            kept.insert(column, binding.expr);
        }
    }
    for link in &links.all {
        let is_own_table = link.expr.lookup.as_ref().is_some_and(|lookup| lookup.table == change.table);
        let spots = places.iter().map(|(column, cell)| {
            // A row's own key goes by its table's name, and is no other table's key.
            let is_own_key = change.key == std::slice::from_ref(column)
                && is_a_bare_key(column)
                && change.references.iter().all(|one| one.column != *column);
            let is_another_tables = is_own_key && (is_added || (link.expr.lookup.is_some() && !is_own_table));
            let is_taken = row.identity.contains_key(column)
                || row.values.contains_key(column)
                || points_to_a_new_row(save, change, column, cell);
            Spot {
                name: if is_own_key { format!("{}_id", change.table) } else { column.clone() },
                value: if is_another_tables || is_taken { &Value::Null } else { cell },
                references: change
                    .references
                    .iter()
                    .find(|one| one.column == *column)
                    .map(|one| one.table.as_str()),
                is_segment: false,
            }
        });
        let is_settled =
            link.is_the_record && !row.identity.is_empty() && (link.expr.page.is_some() || is_own_table);
        let sighted = link.among(&spots.collect::<Vec<_>>(), row.identity.is_empty());
        row.unclear = row.unclear.or(sighted.is_unclear.then_some(link));
        for at in sighted.spots.into_iter().filter(|_| !is_settled) {
            let column = &places[at].0;
            let is_identity = link.is_the_record && (is_added || !is_written(column));
            if is_identity || is_written(column) {
                if is_identity { &mut row.identity } else { &mut row.values }
                    .insert(column.clone(), link.expr.clone());
            }
        }
    }
    // A value that was entered again as it stood is still part of the entry.
    if !row.values.is_empty() {
        row.values.extend(kept);
    }
    row
}
