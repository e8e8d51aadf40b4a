//! Proposes the record check from what the save did to the store.

use super::entered::{Entered, bind};
use super::find_save::{Save, cells, is_a_session};
use super::keys::{Links, Spot};
use super::{CompileError, Demo, Result};
use crate::judge::words;
use crate::names::{is_a_bare_key, is_bookkeeping, kinship};
use crate::value::{Decimal, display};
use oaf_model::check::{Allowance, Audit, Effect, EffectKind, Form, Risk, ValueExpr};
use oaf_model::recording::{ChangeKind, RowChange};
use serde_json::Value;
use std::collections::BTreeMap;

type Fields = BTreeMap<String, ValueExpr>;

#[derive(Default)]
pub(super) struct Proposed {
    pub effects: Vec<Effect>,
    pub audit: Option<Audit>,
    /// The parameters that the store keeps as numbers.
    pub numbers: Vec<String>,
}

/// A row that the save wrote, with the columns that hold what the run knows.
struct Explained<'r> {
    change: &'r RowChange,
    /// The columns that say which record it belongs to.
    identity: Fields,
    /// The columns that took an entered value.
    values: Fields,
}

pub(super) fn propose(demo: &Demo, save: &Save, links: &Links, audit: bool) -> Result<Proposed> {
    let Some(store) = &demo.recording.store else { return Ok(Proposed::default()) };
    let mut rows: Vec<_> = save.rows.iter().map(|change| explain(demo, links, save, change)).collect();
    drop_running_totals(demo, &mut rows);
    let wrote_a_value = rows.iter().any(|row| !row.values.is_empty());
    let values_are_filed = rows.iter().any(|row| !row.values.is_empty() && !row.identity.is_empty());
    let is_saved = |row: &&Explained| match (row.values.is_empty(), row.identity.is_empty()) {
        (false, _) => true,
        // The lines hold the values, and a new head row says whose they are.
        (true, false) if wrote_a_value => !values_are_filed && row.change.kind == ChangeKind::Added,
        // With no value entered, as in "open it and press Approve", the save is what happened to the record.
        (true, no_identity) => !no_identity,
    };
    let (saved, beside): (Vec<_>, Vec<_>) = rows.iter().partition(is_saved);
    let mut proposed = Proposed::default();
    for row in &saved {
        let as_number = |(column, expr): &(&String, &ValueExpr)| {
            let is_a_number =
                row.change.row.get(*column).is_some_and(Value::is_number) && expr.form.is_none();
            expr.lookup.is_none()
                && (is_a_number || matches!(expr.form, Some(Form::Decimal | Form::Hundredths)))
        };
        proposed
            .numbers
            .extend(row.values.iter().filter(as_number).filter_map(|(_, expr)| expr.param.clone()));
    }
    if store.effects.is_empty() {
        for row in &saved {
            let effects =
                if row.change.kind == ChangeKind::Added { vec![added(row)] } else { changed(row, links)? };
            for effect in effects {
                if proposed.effects.contains(&effect) {
                    let table = words::table(&effect.table);
                    return Err(CompileError(format!(
                        "the demonstration itself wrote the same row to {table} twice; remove one, and record again"
                    )));
                }
                proposed.effects.push(effect);
            }
        }
        if proposed.effects.is_empty() {
            let tables: Vec<_> = save.rows.iter().map(|row| words::table(&row.table)).collect();
            return Err(CompileError(format!(
                "the save changed {}, but no added or changed row there holds what was entered; write the check in a verify.yaml and record with --verify verify.yaml",
                tables.join(", ")
            )));
        }
    } else {
        proposed.effects = own_effects(demo, &store.effects, &saved)?;
    }
    proposed.effects.iter_mut().for_each(|effect| effect.risk = Risk::Irreversible);
    // What the user's own checks leave out must be allowed like any other side effect.
    let is_checked = |row: &&Explained| {
        proposed.effects.iter().any(|effect| effect.table == row.change.table || effect.table.is_empty())
    };
    let beside: Vec<_> = beside.into_iter().chain(saved.into_iter().filter(|row| !is_checked(row))).collect();
    proposed.audit = audit.then(|| Audit {
        allowed: allowances(&beside, &save.routine, &proposed.effects),
        ..Audit::default()
    });
    Ok(proposed)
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

fn explain<'r>(demo: &Demo, links: &Links, save: &Save, change: &'r RowChange) -> Explained<'r> {
    let mut row = Explained { change, identity: Fields::new(), values: Fields::new() };
    let is_added = change.kind == ChangeKind::Added;
    // A new row's own key is the store's choice, unless it is text that was typed.
    let is_generated = |column: &String, cell: &Value| {
        is_added && change.key == std::slice::from_ref(column) && cell.as_i64().is_some_and(|key| key < 1000)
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
            let is_own_key = change.key == std::slice::from_ref(column) && is_a_bare_key(column);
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
        for at in link
            .among(&spots.collect::<Vec<_>>(), row.identity.is_empty())
            .into_iter()
            .filter(|_| !is_settled)
        {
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

fn added(row: &Explained) -> Effect {
    let selector: Fields = row.identity.clone().into_iter().chain(row.values.clone()).collect();
    let narrowing = |(_, expr): &(&String, &ValueExpr)| expr.param.is_some();
    let keyed_by = if row.identity.is_empty() {
        row.values.iter().find(narrowing).map(|(column, _)| column.clone()).into_iter().collect()
    } else {
        row.identity.keys().cloned().collect()
    };
    Effect {
        count_new_only: true,
        keyed_by,
        ..Effect::new(EffectKind::RecordWritten, &row.change.table, selector)
    }
}

fn changed(row: &Explained, links: &Links) -> Result<Vec<Effect>> {
    let change = row.change;
    let literal =
        |column: &String| Some((column.clone(), ValueExpr::literal(display(change.row.get(column)?))));
    let mut selector = row.identity.clone();
    if selector.is_empty() {
        if change.key.is_empty() || links.keys.iter().any(|key| key.expr.param.is_some()) {
            return Err(CompileError(format!(
                "the save changed a row of {}, but nothing ties that row to the record that was opened; write the check in a verify.yaml and record with --verify verify.yaml",
                words::table(&change.table)
            )));
        }
        selector = change.key.iter().filter_map(literal).collect();
    }
    let mut values = row.values.clone();
    if values.is_empty() {
        let is_a_state = |(column, cell): &(&String, &Value)| {
            !is_bookkeeping(column)
                && (cell.is_boolean()
                    || cell.as_i64().is_some_and(|flag| flag <= 1)
                    || cell.as_str().is_some_and(|text| !crate::text::has_digit(text)))
        };
        values = cells(change).filter(is_a_state).filter_map(|(column, _)| literal(column)).collect();
    }
    let may_change: Vec<_> =
        change.columns.iter().filter(|column| !values.contains_key(*column)).cloned().collect();
    let effect = |(field, value)| Effect {
        field: Some(field),
        value: Some(value),
        identity_field: if let [key] = change.key.as_slice() { key.clone() } else { "id".to_owned() },
        keyed_by: selector.keys().cloned().collect(),
        may_change: may_change.clone(),
        ..Effect::new(EffectKind::FieldEquals, &change.table, selector.clone())
    };
    Ok(values.into_iter().map(effect).collect())
}

/// The checks of the user's verify.yaml, told which columns the app sets by itself.
fn own_effects(demo: &Demo, effects: &[Effect], saved: &[&Explained]) -> Result<Vec<Effect>> {
    let params = &demo.recording.meta.params;
    if let Some(name) = effects
        .iter()
        .flat_map(Effect::values)
        .filter_map(|expr| expr.param.as_ref())
        .find(|name| !params.contains_key(*name))
    {
        return Err(CompileError(format!(
            "a check in the verify.yaml uses the parameter {name}, which the recording lacks; record again with --param {name}"
        )));
    }
    let by_the_app: Vec<_> = saved
        .iter()
        .flat_map(|row| row.change.columns.iter().filter(|column| !row.values.contains_key(*column)))
        .cloned()
        .collect();
    Ok(effects
        .iter()
        .map(|effect| Effect {
            may_change: [effect.may_change.clone(), by_the_app.clone()].concat(),
            ..effect.clone()
        })
        .collect())
}

fn allowances(beside: &[&Explained], routine: &[RowChange], effects: &[Effect]) -> Vec<Allowance> {
    let with_the_save = beside.iter().map(|row| (row.change, is_a_session(row.change), row.identity.clone()));
    // Rows never come and go freely in a table that holds the save.
    let is_free = |change: &&RowChange| {
        change.kind == ChangeKind::Changed && change.columns.iter().all(|column| is_bookkeeping(column))
            || effects.iter().all(|effect| effect.table != change.table && !effect.table.is_empty())
    };
    let mut allowed: Vec<Allowance> = Vec::new();
    for (change, routine, identity) in
        with_the_save.chain(routine.iter().filter(is_free).map(|change| (change, true, Fields::new())))
    {
        let selector = if change.kind == ChangeKind::Changed && !routine { identity } else { Fields::new() };
        let wanted = Allowance { table: change.table.clone(), selector, routine, ..Allowance::default() };
        let at = allowed
            .iter()
            .position(|one| {
                (&one.table, &one.selector, one.routine) == (&wanted.table, &wanted.selector, routine)
            })
            .unwrap_or_else(|| {
                allowed.push(wanted);
                allowed.len() - 1
            });
        let one = &mut allowed[at];
        match change.kind {
            // Sessions end as well as begin, whichever the demonstration happened to show.
            _ if is_a_session(change) => (one.added, one.removed) = (1, 1),
            ChangeKind::Added => one.added += 1,
            ChangeKind::Removed => one.removed += 1,
            ChangeKind::Changed => {}
        }
        one.changed += usize::from(change.kind == ChangeKind::Changed);
        one.columns.extend(change.columns.iter().cloned());
        one.columns.sort();
        one.columns.dedup();
    }
    allowed
}
