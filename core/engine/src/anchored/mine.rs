//! Proposes a record check from the row that a demonstration left in the store.

use super::{anchor, opens_a_row};
use crate::names::{is_a_bare_key, is_a_key, is_a_reference, is_bookkeeping, names_a_party};
use crate::text::mentions;
use crate::value::{display, equals};
use oaf_model::check::{Effect, EffectKind, Lookup, Risk, ValueExpr};
use oaf_model::records::{Record, Table};
use oaf_model::workflow::Workflow;
use serde_json::Value;
use std::collections::BTreeMap;

/// From the records before and after the save. Empty unless exactly one was added or changed.
/// `shown` is all that the demonstration's addresses and rows said.
pub(super) fn from_a_change(
    workflow: &Workflow,
    before: &[Record],
    after: &[Record],
    shown: &str,
) -> Vec<Effect> {
    let [row] = after.iter().filter(|row| !before.contains(row)).collect::<Vec<_>>()[..] else {
        return Vec::new();
    };
    let id = row.get("id").filter(|id| !id.is_null());
    let Some((id, old)) = id.and_then(|id| Some((id, before.iter().find(|old| old.get("id") == Some(id))?)))
    else {
        let is_added = after.len() > before.len();
        return for_a_new_row(workflow, &Table::default(), row, &[], shown)
            .into_iter()
            .filter(|_| is_added)
            .collect();
    };
    let selector = BTreeMap::from([("id".to_owned(), ValueExpr::literal(display(id)))]);
    let changed = row.iter().filter(|(column, cell)| old.get(*column) != Some(cell));
    let equal = |(column, cell): (&String, &Value)| {
        let effect = Effect::new(EffectKind::FieldEquals, "", selector.clone());
        Some(Effect {
            field: Some(column.clone()),
            value: Some(entered(workflow, cell)?),
            risk: Risk::Irreversible,
            ..effect
        })
    };
    changed.filter_map(equal).collect()
}

/// From the store at some time after the demonstration: the last row that holds most of what was entered.
pub fn from_a_later_read(workflow: &Workflow, tables: &[Table], shown: &str) -> Option<Effect> {
    let saved = super::payload(workflow);
    let examples: Vec<_> = saved
        .iter()
        .filter_map(|step| step.param.as_ref().map_or(step.text.as_ref(), |name| workflow.params.get(name)))
        .collect();
    let held = |row: &[Value]| {
        examples.iter().filter(|text| !text.is_empty() && row.iter().any(|cell| equals(text, cell))).count()
    };
    let rows = tables.iter().flat_map(|table| table.rows.iter().map(move |row| (table, row)));
    let (table, row) = rows.filter(|(_, row)| held(row) > 0).max_by_key(|(_, row)| held(row))?;
    for_a_new_row(workflow, table, &table.record(row), tables, shown)
}

fn for_a_new_row(
    workflow: &Workflow,
    table: &Table,
    row: &Record,
    tables: &[Table],
    shown: &str,
) -> Option<Effect> {
    let is_fixed = |step| {
        opens_a_row(step) && anchor(step).is_some_and(|it| it.identity_template.structured_params.is_empty())
    };
    // Where a parameter that is not in the row may choose the record, the demonstration's key would be wrong.
    let has_one_record = workflow.steps.iter().any(is_fixed)
        || workflow.params.values().all(|example| row.values().any(|cell| equals(example, cell)));
    let expected = |column: &String, cell: &Value| {
        let text = display(cell);
        let reference = table.references.iter().find(|reference| reference.column == *column);
        let looked_up = reference.and_then(|reference| {
            let owners = tables.iter().find(|other| other.name == reference.table)?;
            let owner = owners.records().find(|owner| owner.get(&reference.to) == Some(cell))?;
            let (by, expr) = owner.iter().find_map(|(by, cell)| {
                Some((by, entered(workflow, cell).filter(|it| it.param.is_some())?))
            })?;
            let lookup = Lookup::new(&reference.table, by, &reference.to);
            Some(ValueExpr { lookup: Some(lookup), ..expr })
        });
        let points_at_the_record = reference.is_some()
            || names_a_party(column)
            || ((is_a_key(column) || is_a_reference(column))
                && shown.split(['/', '=', '&', '?']).any(|part| mentions(part, &text)));
        let was_clicked = text.len() > 2 && workflow.steps.iter().any(|step| step.target.name == text);
        let fixed =
            (was_clicked || (points_at_the_record && has_one_record)).then(|| ValueExpr::literal(&text));
        looked_up
            .or_else(|| entered(workflow, cell).filter(|_| text.len() > 2 || !points_at_the_record))
            .or(fixed)
    };
    let columns = row.iter().filter(|(column, cell)| !cell.is_null() && !is_a_bare_key(column));
    let columns = columns.filter(|(column, cell)| {
        !is_bookkeeping(column) || entered(workflow, cell).is_some_and(|it| it.param.is_some())
    });
    let selector: BTreeMap<_, _> =
        columns.filter_map(|(column, cell)| Some((column.clone(), expected(column, cell)?))).collect();
    (!selector.is_empty()).then(|| Effect {
        count_new_only: true,
        risk: Risk::Irreversible,
        ..Effect::new(EffectKind::RecordWritten, &table.name, selector)
    })
}

/// The parameter or the typed constant that a cell holds.
fn entered(workflow: &Workflow, cell: &Value) -> Option<ValueExpr> {
    let holds = |text: &String| !text.is_empty() && equals(text, cell);
    let mut typed =
        workflow.steps.iter().filter(|step| step.param.is_none()).filter_map(|step| step.text.as_ref());
    let param =
        workflow.params.iter().find(|(_, example)| holds(example)).map(|(name, _)| ValueExpr::param(name));
    param.or_else(|| typed.find(|text| holds(text)).map(ValueExpr::literal))
}
