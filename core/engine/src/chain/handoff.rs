//! A value goes from one app to the next only by way of a record check: never from the screen.

use crate::judge::{Check, words};
use crate::ports::{Ledger, Query, RecordSource};
use crate::save::{Standing, save_id};
use crate::text::quoted;
use crate::undo::{StoredRow, rows_now, written};
use crate::value::display;
use oaf_model::Params;
use oaf_model::check::{Effect, Form};
use oaf_model::composition::Handoff;
use oaf_model::report::Outcome;
use oaf_model::workflow::{Step, Workflow};

/// What a handoff's `source` stands for.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Param(&'a str),
    Column { table: &'a str, column: &'a str },
}

impl<'a> Source<'a> {
    pub fn of(handoff: &'a Handoff, giver: &'a Workflow) -> Result<Self, String> {
        let (child, name) = (&handoff.from_child, handoff.source.as_str());
        if giver.param_specs.contains_key(name) || giver.secret_params.iter().any(|secret| secret == name) {
            let is_confirmed =
                giver.param_specs.contains_key(name) && giver.steps.iter().any(|it| compares(it, name));
            let why = || format!("no record check of {child} compares {name}, so it cannot be handed on");
            return is_confirmed.then_some(Self::Param(name)).ok_or_else(why);
        }
        let effects = giver.steps.iter().flat_map(|step| &step.effects);
        let mut tables: Vec<_> = effects.map(|effect| effect.table.as_str()).collect();
        tables.sort_unstable();
        tables.dedup();
        let named =
            tables.iter().find_map(|table| Some((*table, name.strip_prefix(table)?.strip_prefix('.')?)));
        match (named, tables.as_slice()) {
            (Some((table, column)), _) if !column.is_empty() => Ok(Self::Column { table, column }),
            (None, [table]) if !name.is_empty() => Ok(Self::Column { table, column: name }),
            _ => Err(format!(
                "{child} has no parameter {}; name a column as {child}.TABLE.COLUMN, from: {}",
                quoted(name),
                tables.join(", ")
            )),
        }
    }
}

fn compares(save: &Step, param: &str) -> bool {
    let mut values = save.effects.iter().flat_map(Effect::values);
    values.any(|value| value.param.as_deref() == Some(param) && value.form != Some(Form::Present))
}

/// Before anything is saved. Only a schema can show a column to be missing.
pub fn check_column(
    wanted: Source,
    giver: &Workflow,
    store: &mut dyn RecordSource,
    params: &Params,
) -> Result<(), String> {
    let Source::Column { table, column } = wanted else { return Ok(()) };
    let effects = giver.steps.iter().flat_map(|step| &step.effects).filter(|effect| effect.table == table);
    let filter = effects.flat_map(|effect| &effect.keyed_by).take(1).map(|key| (key.clone(), "?".to_owned()));
    let probe = [Query { table: table.to_owned(), filter: filter.collect() }];
    let reading = (store.substrate() == "sql").then(|| store.read(&probe, false, params).ok()).flatten();
    match reading
        .iter()
        .flat_map(|reading| &reading.answers)
        .find(|it| it.columns.iter().all(|own| own != column))
    {
        Some(found) => Err(format!(
            "{} has no column {}, only {}",
            words::table(table),
            quoted(column),
            found.columns.join(", ")
        )),
        None => Ok(()),
    }
}

/// From a child whose saves are complete. `first_save` is the ledger's name for the first of them, and
/// `params` what the child was given. The store is read each time, so a row that has gone hands nothing on.
pub fn confirmed_value(
    wanted: Source,
    giver: &Workflow,
    first_save: &str,
    ledger: &mut dyn Ledger,
    store: &mut dyn RecordSource,
    params: &Params,
) -> Result<String, String> {
    let saves: Vec<_> = giver.steps.iter().filter(|step| step.saves()).collect();
    // The last save to touch a row says how it was left.
    for (at, save) in saves.into_iter().enumerate().rev() {
        let history = ledger.history(&save_id(first_save, at + 1)).map_err(|why| why.to_string())?;
        let standing = Standing::of(&history);
        let Some(written) = written(&standing).filter(|_| standing.outcome() == Outcome::Verified) else {
            continue;
        };
        let (table, column) = match wanted {
            Source::Param(name) if compares(save, name) => {
                return params.get(name).cloned().ok_or_else(|| "its value is no longer known".to_owned());
            }
            Source::Column { table, column } if save.effects.iter().any(|it| it.table == table) => {
                (table, column)
            }
            _ => continue,
        };
        let rows = rows_now(&written, store, params).map_err(|stop| stop.reason)?;
        let mut rows: Vec<_> = rows.iter().filter(|row| row.table == table).collect();
        rows.sort_by_key(|row| &row.id);
        rows.dedup_by_key(|row| &row.id);
        let row = match rows.as_slice() {
            [row] => row,
            [] => return Err(format!("the row that it wrote in {} has gone", words::table(table))),
            _ => return Err(format!("it wrote {} rows in {}", rows.len(), words::table(table))),
        };
        if !written.rows.contains(&row.version) {
            // An app may work on a new row by itself. Its key stands while the row still holds the entry.
            let check = Check { effects: written.effects.clone(), audit: written.audit.clone() };
            if !(row.key.iter().any(|key| key == column) && holds_the_entry(row, &check, store, params)?) {
                return Err(format!("the row that it wrote in {} has changed since", words::table(table)));
            }
        }
        let value = row.cells.get(column).map(display).filter(|value| !value.is_empty());
        return value.ok_or_else(|| format!("the row that it wrote has no {}", quoted(column)));
    }
    Err("no record check confirmed it".to_owned())
}

/// A store may give a removed row's key to another.
fn holds_the_entry(
    row: &StoredRow,
    check: &Check,
    store: &mut dyn RecordSource,
    params: &Params,
) -> Result<bool, String> {
    let reading = store.read(&check.queries(), false, params).map_err(|why| why.to_string())?;
    Ok(check.effects.iter().any(|effect| check.selected(effect, &reading).contains(&row.cells)))
}
