//! Makes the program that undoes one run's save, with that run's values and the keys of its rows.

use super::{StoredRow, works_on_a_row};
use crate::judge::Check;
use crate::value::display;
use oaf_model::Params;
use oaf_model::check::{Effect, Form, ValueExpr};
use oaf_model::traffic::Held;
use oaf_model::workflow::{ParamKind, ParamSpec, UndoStep, Workflow, Written};

/// The undo's parameters, from those of the `run` and from what each of the `saved` effects `replaced`.
pub fn values(
    undo: &UndoStep,
    run: &Params,
    saved: &[Effect],
    replaced: &[Option<String>],
) -> Result<Params, String> {
    // The record source's own query may take any of the run's.
    let mut values = run.clone();
    for (own, theirs) in &undo.takes {
        let value = run.get(theirs).ok_or_else(|| format!("the run had no parameter {theirs}"))?;
        values.insert(own.clone(), value.clone());
    }
    for (field, param) in undo.restore.iter().flat_map(|restore| &restore.fields) {
        let is_its = |effect: &&Effect| effect.field.as_ref() == Some(field);
        let own = undo.steps.iter().flat_map(|step| &step.effects).find(is_its);
        let mut edits = saved.iter().zip(replaced);
        let edit = edits.find(|(one, _)| is_its(one) && own.is_some_and(|own| own.table == one.table));
        let before = edit.and_then(|(_, before)| before.clone());
        let before = before.ok_or_else(|| format!("the ledger does not have the earlier {field}"))?;
        if !own.and_then(|effect| effect.value.as_ref()).is_some_and(is_stored_as_entered) {
            return Err(format!("the app rewrites what is entered for {field}, so put it back by hand"));
        }
        values.insert(param.clone(), before);
    }
    Ok(values)
}

/// Whether entering the stored value gives that value again.
fn is_stored_as_entered(expr: &ValueExpr) -> bool {
    use Form::{Decimal, Lower, OptionLabel, OptionValue, Trimmed, Upper};
    let is_plain = |form| matches!(form, Decimal | Lower | OptionLabel | OptionValue | Trimmed | Upper);
    expr.lookup.is_none() && expr.map.is_none() && expr.form.is_none_or(is_plain)
}

/// `rows` are those of `written`, and `values` what [`values`] gave.
pub fn aim(
    task: &Workflow,
    undo: &UndoStep,
    values: &Params,
    written: Written,
    rows: &[StoredRow],
) -> Workflow {
    let spec = |name: &String| {
        let (name, kind) = (name.clone(), ParamKind::String);
        let plain =
            ParamSpec { name: name.clone(), kind, example: None, required: true, choices: Vec::new() };
        (name.clone(), undo.param_specs.get(&name).cloned().unwrap_or(plain))
    };
    let mut program = Workflow {
        name: format!("undo of {}", task.name),
        recording_id: task.recording_id.clone(),
        created_at: task.created_at.clone(),
        viewport: task.viewport,
        params: values.clone(),
        param_specs: values.keys().map(spec).collect(),
        secret_params: undo.secret_params.clone(),
        steps: undo.steps.clone(),
        traffic: undo.traffic.clone(),
        banners: undo.banners.clone(),
        ..Workflow::default()
    };
    let is_alone = |row: &&StoredRow| rows.iter().filter(|other| other.table == row.table).count() == 1;
    for row in rows.iter().filter(|row| row.was_added).filter(is_alone) {
        pin(&mut program, row);
    }
    if let Some(save) = program.steps.iter_mut().find(|step| step.saves()) {
        save.undoes = Some(Box::new(written));
    }
    program
}

/// Puts the row's key wherever the program would have found a key by the row's values, which an
/// older row may share.
fn pin(program: &mut Workflow, row: &StoredRow) {
    let (Some(save), [key]) = (program.steps.iter_mut().find(|step| step.saves()), row.key.as_slice()) else {
        return;
    };
    let cell = |column: &String| row.cells.get(column).map(|cell| ValueExpr::literal(display(cell)));
    let check = Check { effects: save.effects.clone(), audit: None };
    let is_about_it = |effect: &Effect| effect.table == row.table && works_on_a_row(&check, effect);
    let own_effects = || check.effects.iter().filter(|effect| is_about_it(effect));
    let pinned = |expr: &ValueExpr| match &expr.lookup {
        Some(lookup) if lookup.table == row.table && lookup.then.is_none() => cell(&lookup.column),
        _ => cell(key).filter(|_| own_effects().any(|effect| effect.selector.get(key) == Some(expr))),
    };
    let mut is_fenced = false;
    for carried in program.traffic.save.iter_mut().flat_map(|shape| &mut shape.carries) {
        let value = match &carried.holds {
            Held::Value(expr) => pinned(expr),
            Held::Stored(column) if column == key && own_effects().next().is_some() => cell(key),
            _ => None,
        };
        if let Some(value) = value.filter(|_| carried.identity) {
            (carried.holds, is_fenced) = (Held::Value(value), true);
        }
    }
    // Unless the fence holds the request to this key, equal rows must stay a stop.
    if !is_fenced {
        return;
    }
    let allowances = save.audit.iter_mut().flat_map(|audit| &mut audit.allowed).map(|one| &mut one.selector);
    for selector in save.effects.iter_mut().map(|effect| &mut effect.selector).chain(allowances) {
        selector.values_mut().for_each(|expr| *expr = pinned(expr).unwrap_or_else(|| expr.clone()));
    }
    for effect in save.effects.iter_mut().filter(|effect| is_about_it(effect)) {
        effect.selector.extend(cell(key).map(|value| (key.clone(), value)));
    }
    if let Some(last) = program.steps.iter_mut().rev().find_map(|step| step.target.row.as_mut()) {
        last.stored_key = cell(key);
    }
}
