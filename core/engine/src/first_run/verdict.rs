//! Did run 1 leave exactly the expected record, and will the program's checks hold later runs to it?

use super::{Known, Task};
use crate::judge::words;
use crate::names::{
    has_word, holds_credentials, is_a_key, is_an_edit_stamp, is_bookkeeping, is_derived, kinship,
};
use crate::text::{count, quoted};
use crate::value::{display, equals};
use oaf_model::check::{Effect, EffectKind, ValueExpr};
use oaf_model::recording::{Change, ChangeKind, RowChange};
use oaf_model::workflow::{ParamKind, Workflow};
use std::collections::BTreeSet;

/// The verdict on run 1. It names tables and fields, and no stored value.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct RecordCheck {
    pub passed: bool,
    pub reasons: Vec<String>,
    /// Rows, leaving out logs, sessions and time stamps.
    pub created: usize,
    pub changed: usize,
    pub removed: usize,
    /// The saved record's fields.
    pub fields: Vec<String>,
}

pub fn check_record(task: &Task, known: &Known, changes: &[Change]) -> RecordCheck {
    let mut rows: Vec<RowChange> = Vec::new();
    for row in changes.iter().flat_map(|change| &change.rows) {
        let is_it = |old: &&mut RowChange| {
            old.table == row.table
                && !row.key.is_empty()
                && row.key.iter().all(|key| old.row.get(key) == row.row.get(key))
        };
        match rows.iter_mut().find(is_it).filter(|_| row.kind == ChangeKind::Changed) {
            Some(old) => {
                old.columns.extend(row.columns.iter().cloned());
                old.row = row.row.clone();
            }
            None => rows.push(row.clone()),
        }
    }
    let holds_an_input = |row: &RowChange| {
        let mut cells = row
            .row
            .iter()
            .filter(|(column, _)| row.kind == ChangeKind::Added || row.columns.contains(column));
        cells.any(|(_, cell)| {
            task.inputs.values().any(|value| !value.is_empty() && !known.is_own(value) && equals(value, cell))
        })
    };
    let points_to_the_record = |row: &RowChange| {
        row.row.iter().any(|(column, cell)| known.is_its_kind(column) && known.is_own(&display(cell)))
    };
    let is_expected = |row: &RowChange| {
        row.kind != ChangeKind::Removed
            && task.expect.iter().all(|(field, value)| match row.row.get(field) {
                Some(cell) => equals(value, cell),
                None => known.held.contains(field) && points_to_the_record(row),
            })
    };
    if rows.iter().any(|row| is_expected(row) && !is_routine(row)) {
        rows.retain(|row| !is_routine(row));
    } else {
        // The task may itself be to add to a log.
        rows.retain(|row| !is_routine(row) || (is_expected(row) && holds_an_input(row)));
    }
    let of_kind = |kind| rows.iter().filter(|row| row.kind == kind).count();
    let (created, changed, removed) =
        (of_kind(ChangeKind::Added), of_kind(ChangeKind::Changed), of_kind(ChangeKind::Removed));
    let mut check = RecordCheck { created, changed, removed, ..RecordCheck::default() };
    let Some(saved) = rows.iter().filter(|row| is_expected(row)).max_by_key(|row| holds_an_input(row)) else {
        let wanted: Vec<_> =
            task.expect.iter().map(|(field, value)| format!("{field} = {}", quoted(value))).collect();
        check.reasons.push(format!("no record with {} was added or changed", wanted.join(", ")));
        return check;
    };
    check.fields = saved.row.keys().cloned().collect();
    // The lines of an order, or the balance in the row of the one whom the record is about.
    let belongs = |row: &RowChange| match row.kind {
        _ if row.table == saved.table => false,
        ChangeKind::Added => points_to(row, saved) || points_to(saved, row),
        ChangeKind::Changed => points_to(saved, row),
        ChangeKind::Removed => false,
    };
    let strays: Vec<_> = rows.iter().filter(|row| !std::ptr::eq(*row, saved) && !belongs(row)).collect();
    for (kind, table) in strays.iter().map(|row| (row.kind, &row.table)).collect::<BTreeSet<_>>() {
        let number = strays.iter().filter(|row| (row.kind, &row.table) == (kind, table)).count();
        let how = match kind {
            ChangeKind::Added => "added to",
            ChangeKind::Changed => "changed in",
            ChangeKind::Removed => "removed from",
        };
        check.reasons.push(format!("{} {how} {}", count(number, "other row"), words::table(table)));
    }
    check.passed = check.reasons.is_empty();
    check
}

/// What an app keeps up beside its records.
fn is_routine(row: &RowChange) -> bool {
    const TRACES: [&str; 9] = [
        "session",
        "sequence",
        "event",
        "activity",
        "activitie",
        "notification",
        "trail",
        "recent",
        "idempotency",
    ];
    let is_a_stamp =
        |column: &String| is_bookkeeping(column) || is_an_edit_stamp(column) || holds_credentials(column);
    is_derived(&row.table)
        || holds_credentials(&row.table)
        || has_word(&row.table, &TRACES)
        || (row.kind == ChangeKind::Changed && row.columns.iter().all(is_a_stamp))
}

fn points_to(from: &RowChange, to: &RowChange) -> bool {
    let [key] = to.key.as_slice() else { return false };
    from.row.iter().any(|(column, cell)| {
        let declared = from.references.iter().find(|reference| reference.column == *column);
        let is_a_link =
            declared.map_or(is_a_key(column) && kinship(column, &to.table) > 0, |one| one.table == to.table);
        is_a_link && to.row.get(key).is_some_and(|own| equals(&display(own), cell))
    })
}

/// Holds the checks to `expect`, and fails unless they read back each of `saved_inputs`.
/// `expect` is as the operator wrote it, with any `{name}`.
pub fn pin(
    workflow: &mut Workflow,
    expect: &oaf_model::Params,
    saved_inputs: &BTreeSet<String>,
    fields: &[String],
) -> Result<(), String> {
    let is_one_record = workflow.param_specs.values().all(|spec| spec.kind != ParamKind::EntityRef);
    let effects = workflow.steps.iter_mut().flat_map(|step| &mut step.effects);
    let mut adding: Vec<_> = effects
        .filter(|effect| effect.kind == EffectKind::RecordWritten && effect.expected_count == 1)
        .collect();
    if let [effect] = adding.as_mut_slice() {
        for (field, value) in expect
            .iter()
            .filter(|(field, value)| fields.contains(field) && super::placeholders(value).is_empty())
        {
            let is_traced = effect
                .selector
                .get(field)
                .is_some_and(|expr| expr.leaves().iter().any(|leaf| leaf.param.is_some()));
            if is_one_record && !is_traced {
                effect.selector.insert(field.clone(), ValueExpr::literal(value));
            }
        }
    }
    let read_back = read_back(workflow);
    if let Some(name) = saved_inputs.iter().find(|name| !read_back.contains(*name)) {
        return Err(format!("the saved record does not hold the input {name} as it was entered"));
    }
    let mut others = workflow.params.clone();
    others.values_mut().for_each(|value| value.push('?'));
    match crate::lint::ignored_param(workflow, &others, &serde_json::Value::Null) {
        Some(name) => {
            Err(format!("the agent never entered or chose the input {name}, so a later run could not set it"))
        }
        None => Ok(()),
    }
}

/// Fails if edited checks leave out a field that names the record or holds an input.
pub fn check_edit(proposed: &[Effect], edited: &[Effect], expect: &oaf_model::Params) -> Result<(), String> {
    for effect in proposed {
        let is_like = |other: &&Effect| {
            (other.kind, &other.table, other.expected_count, other.count_new_only, &other.field, &other.value)
                == (
                    effect.kind,
                    &effect.table,
                    effect.expected_count,
                    effect.count_new_only,
                    &effect.field,
                    &effect.value,
                )
        };
        if !edited.iter().any(|other| is_like(&other)) {
            return Err(format!("this check cannot be left out: {}", words::claim(effect)));
        }
        for (field, expr) in &effect.selector {
            let is_needed = effect.keyed_by.contains(field)
                || expect.contains_key(field)
                || expr.leaves().iter().any(|leaf| leaf.param.is_some());
            if is_needed && edited.iter().filter(is_like).all(|other| other.selector.get(field) != Some(expr))
            {
                return Err(format!(
                    "{field} names the record or holds an input, so it cannot be dropped or changed"
                ));
            }
        }
    }
    Ok(())
}

fn read_back(workflow: &Workflow) -> BTreeSet<String> {
    let values = workflow.steps.iter().flat_map(|step| &step.effects).flat_map(Effect::values);
    values.filter_map(|expr| expr.param.clone()).collect()
}
