//! Which column of each saved row holds what a run knows.

mod documents;
mod template;

use super::Demo;
use super::entered::{Entered, bind};
use super::find_save::{Save, cells};
use super::keys::{Link, Links, Spot};
use super::other_writes::is_same_row;
use crate::names::{is_a_bare_key, is_derived, kinship};
use crate::value::{Decimal, Expected, display};
use oaf_model::check::{Form, ValueExpr};
use oaf_model::recording::{ChangeKind, RowChange};
use oaf_model::source::SourceKind;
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

impl Explained<'_> {
    fn holds(&self, param: &Option<String>) -> bool {
        self.values
            .values()
            .chain(self.identity.values())
            .flat_map(ValueExpr::leaves)
            .any(|expr| expr.param == *param)
    }
}

/// A value is looked for as a whole cell, then inside a document, then inside a text.
pub(super) fn explain_all<'r>(demo: &Demo, links: &'r Links, save: &'r Save) -> Vec<Explained<'r>> {
    let mut rows: Vec<_> = save.rows.iter().map(|change| explain(demo, links, save, change)).collect();
    drop_running_totals(demo, &mut rows);
    drop_history(&mut rows);
    rows.sort_by_key(|row| is_derived(&row.change.table));
    let own = rows.iter().take_while(|row| !is_derived(&row.change.table)).count();
    // A log counts only for what no table of records holds.
    for end in [own, rows.len()] {
        find_in_documents(demo, links, save, &mut rows[..end]);
        find_in_texts(demo, &mut rows[..end]);
        for one in missing(demo, &rows[..end]) {
            if one.choice.is_none() && !links.is_key(&one.expr) {
                find_within(one, &mut rows[..end]);
            }
        }
    }
    let (records, derived) = rows.split_at_mut(own);
    for row in derived.iter_mut().filter(|_| records.iter().any(|row| !row.values.is_empty())) {
        let is_news =
            |expr: &ValueExpr| expr.param.is_some() && !records.iter().any(|row| row.holds(&expr.param));
        if !row.values.values().flat_map(ValueExpr::leaves).any(is_news) {
            row.values.clear();
        }
    }
    rows
}

/// The parameters that no row is known to hold.
fn missing<'d>(demo: &'d Demo, rows: &[Explained]) -> Vec<&'d Entered> {
    let is_missing =
        |one: &&Entered| one.expr.param.is_some() && !rows.iter().any(|row| row.holds(&one.expr.param));
    demo.entered.iter().filter(is_missing).collect()
}

fn count_of(missing: &[&Entered], exprs: &[&ValueExpr]) -> usize {
    let leaves: Vec<_> = exprs.iter().flat_map(|expr| expr.leaves()).collect();
    missing.iter().filter(|one| leaves.iter().any(|expr| expr.param == one.expr.param)).count()
}

fn find_in_documents(demo: &Demo, links: &Links, save: &Save, rows: &mut [Explained]) {
    for at in 0..rows.len() {
        let (missing, opened) = (missing(demo, rows), documents::open(rows[at].change));
        if missing.is_empty() || opened.origins.is_empty() {
            continue;
        }
        let Explained { mut identity, values, .. } = explain(demo, links, save, &opened.change);
        // A document is written whole, so the record's id in it is no edit.
        let is_the_id =
            |(name, expr): &(String, ValueExpr)| opened.origins.contains_key(name) && links.is_key(expr);
        let (ids, mut values): (Fields, Fields) = values.into_iter().partition(is_the_id);
        identity.extend(ids);
        if count_of(&missing, &Vec::from_iter(values.values().chain(identity.values()))) == 0 {
            continue;
        }
        let row = &mut rows[at];
        if !row.identity.is_empty() {
            identity.clone_from(&row.identity);
        }
        // One cell takes one claim, so in a new row the id goes with the values beside it.
        if row.change.kind == ChangeKind::Added {
            values.extend(
                identity
                    .iter()
                    .filter(|(name, _)| opened.origins.contains_key(*name))
                    .map(|(name, expr)| (name.clone(), expr.clone())),
            );
        }
        (row.identity, row.values) = (opened.close(identity), opened.close(values));
    }
}

/// A text that holds several values, or that is all there is to a new record.
fn find_in_texts(demo: &Demo, rows: &mut [Explained]) {
    for at in 0..rows.len() {
        let change = rows[at].change;
        let (is_added, is_a_block) = (change.kind == ChangeKind::Added, is_a_block(demo, change));
        for (column, text) in cells(change).filter_map(|(column, cell)| Some((column, cell.as_str()?))) {
            let is_taken = rows[at].values.contains_key(column) || rows[at].identity.contains_key(column);
            if is_taken || column.starts_with('_') {
                continue;
            }
            let missing = missing(demo, rows);
            let is_needed = |expr: &ValueExpr| is_a_block || count_of(&missing, &[expr]) > 1;
            let expr = template::of(demo, text, is_added).filter(is_needed);
            rows[at].values.extend(expr.map(|expr| (column.clone(), expr)));
        }
    }
}

/// Whether a row is a block of a text file, which has neither a key nor fields.
pub(super) fn is_a_block(demo: &Demo, change: &RowChange) -> bool {
    let is_text = demo.recording.store.as_ref().is_some_and(|store| store.source.kind == SourceKind::Text);
    is_text && change.key.is_empty() && change.row.get("text").is_some_and(Value::is_string)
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
    let Some((at, column, cell)) = best.filter(|(at, column, _)| !rows[*at].values.contains_key(*column))
    else {
        return;
    };
    // In a cell that held something before, the app may put the new words anywhere.
    let fits = |form: &Form| {
        rows[at].change.kind == ChangeKind::Added && Expected::in_form(&one.text, Some(*form)).is(cell)
    };
    let form = [Form::AtEnd, Form::AtStart].into_iter().find(fits).unwrap_or(Form::Within);
    let expr = one.expr_for(cell).unwrap_or_else(|| ValueExpr { form: Some(form), ..one.expr.clone() });
    rows[at].values.insert(column.clone(), expr);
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
    for mut binding in bind(&entered, &places) {
        let (column, one) = (places[binding.place].0.clone(), binding.entered);
        // A name that was kept as it is may be respelt in another run, or be taken by then.
        if one.kind == "file" {
            binding.expr.form = Some(Form::FileName);
        }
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
        let is_own_table = link.table.as_ref() == Some(&change.table);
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
    // An older row may hold the same values as the one that an earlier save made.
    for made in demo.made.iter().filter(|made| !is_added && is_same_row(&made.row, change)) {
        row.identity.insert(made.new.key.clone(), made.expr());
    }
    // A file's name may be respelt, so it counts only for what the file itself does not say.
    for fields in [&mut row.identity, &mut row.values] {
        let is_a_path = |column: &String| ["_name", "_folder"].contains(&column.as_str());
        let inside: Vec<_> = fields
            .iter()
            .filter(|(column, _)| !is_a_path(column))
            .map(|(_, expr)| expr.param.clone())
            .collect();
        fields.retain(|column, expr| !is_a_path(column) || !inside.contains(&expr.param));
    }
    // A value that was entered again as it stood is still part of the entry.
    if !row.values.is_empty() {
        row.values.extend(kept);
    }
    row
}
