//! What a run asks the record source before it saves.

use super::Runner;
use crate::fence::values_at;
use crate::inputs::Inputs;
use crate::judge::{Check, Selector, cell_hash, expected, missing_field, words};
use crate::names::is_bookkeeping;
use crate::ports::{Query, Reading, RecordSource, SourceError};
use crate::save::source_stop;
use crate::text::{count, quoted};
use crate::value::{Expected, display};
use oaf_model::check::{Audit, Effect, EffectKind, Lookup, ValueExpr};
use oaf_model::records::{Record, Table};
use oaf_model::report::{Stop, StopKind};
use oaf_model::traffic::{Held, Traffic};
use oaf_model::workflow::{Step, Workflow};

/// Fails only for a fault in the set-up, such as a table or column that the store lacks.
/// A source that is merely down is for the run to report.
pub fn preflight(workflow: &Workflow, source: &mut dyn RecordSource, inputs: &Inputs) -> Result<(), String> {
    let effects: Vec<_> = workflow.steps.iter().flat_map(|step| &step.effects).collect();
    let probe = |table: &str, column: Option<&String>| Query {
        table: table.to_owned(),
        filter: column.map(|column| (column.clone(), "?".to_owned())).into_iter().collect(),
    };
    let of_effects = effects.iter().map(|effect| probe(&effect.table, effect.keyed_by.first()));
    let steps = lookups(workflow).flat_map(|(_, lookup)| lookup.steps());
    let queries: Vec<_> = of_effects.chain(steps.map(|step| probe(&step.table, Some(&step.by)))).collect();
    let reading = match source.read(&queries, false, &inputs.params) {
        Ok(reading) => reading,
        Err(SourceError::Config(why)) => return Err(why),
        Err(SourceError::Unreadable(_)) => return Ok(()),
    };
    for (effect, table) in effects.iter().zip(&reading.answers) {
        // Only a schema can show a field to be missing; a list may just not have it yet.
        if let Some(field) = missing_field(effect, table).filter(|_| source.substrate() == "sql") {
            return Err(format!(
                "a check names the field {}, but {} has only {}",
                quoted(field),
                words::table(&effect.table),
                table.columns.join(", ")
            ));
        }
    }
    Ok(())
}

fn lookups(workflow: &Workflow) -> impl Iterator<Item = (&ValueExpr, &Lookup)> {
    let of_effects = workflow.steps.iter().flat_map(|step| &step.effects).flat_map(Effect::values);
    let allowances = workflow.steps.iter().flat_map(|step| &step.audit).flat_map(|audit| &audit.allowed);
    let shapes = workflow.traffic.save.iter().chain(&workflow.traffic.harmless);
    let carried = shapes.flat_map(|shape| &shape.carries).filter_map(|carried| match &carried.holds {
        Held::Value(expr) => Some(expr),
        _ => None,
    });
    of_effects
        .chain(allowances.flat_map(|one| one.selector.values()))
        .chain(carried)
        .filter_map(|expr| Some((expr, expr.lookup.as_ref()?)))
}

fn keys_in(table: &Table, lookup: &Lookup, value: &Expected) -> Vec<String> {
    let selector = Selector::new(table, [(&lookup.by, value.clone())]);
    let key = |row: &Vec<_>| row.get(table.column(&lookup.column)?).map(display);
    table.rows.iter().filter(|row| selector.matches(row)).filter_map(key).collect()
}

impl Runner<'_> {
    /// Finds the surrogate key of each record that this run's values name, and returns those records.
    pub(super) fn look_up_keys(&mut self) -> Result<Vec<(String, Record)>, Stop> {
        let mut wanted = Vec::new();
        for (expr, lookup) in lookups(self.job.workflow) {
            if let Some(one) = self
                .inputs
                .before_lookup(expr)
                .ok()
                .map(|value| (lookup, value))
                .filter(|one| !wanted.contains(one))
            {
                wanted.push(one);
            }
        }
        let Some(source) = self.world.source.as_deref_mut().filter(|_| !wanted.is_empty()) else {
            return Ok(Vec::new());
        };
        let query = |(lookup, value): &(&Lookup, Expected)| Query {
            table: lookup.table.clone(),
            filter: Vec::from_iter(value.loosely.is_none().then(|| (lookup.by.clone(), value.text.clone()))),
        };
        let queries: Vec<_> = wanted.iter().map(query).collect();
        let reading = source.read(&queries, false, &self.inputs.params).map_err(source_stop)?;
        self.inputs.keys.clear();
        let mut records = Vec::new();
        for ((lookup, value), table) in wanted.into_iter().zip(&reading.answers) {
            let selector = Selector::new(table, [(&lookup.by, value.clone())]);
            let mut keys = keys_in(table, lookup, &value);
            // Two records with one id must stay a stop, whatever the page picks.
            for step in lookup.steps().skip(1) {
                let [key] = keys.as_slice() else { break };
                let value = Expected::text(key);
                let queries = [query(&(step, value.clone()))];
                let next = source.read(&queries, false, &self.inputs.params).map_err(source_stop)?;
                keys = next.answers.iter().flat_map(|table| keys_in(table, step, &value)).collect();
                if let Some((slot, page)) = lookup.picked_by.as_ref().zip(self.inputs.page.as_ref()) {
                    let picked = values_at(slot, page).first().map(display);
                    keys.retain(|key| picked.as_ref().is_none_or(|picked| picked == key));
                }
            }
            records.extend(
                table
                    .rows
                    .iter()
                    .find(|row| selector.matches(row))
                    .map(|row| (lookup.table.clone(), table.record(row))),
            );
            self.inputs.keys.push((lookup.clone(), value.text, keys));
        }
        Ok(records)
    }

    /// Notes the record, and the row that the save will change, before the form is drawn from them. A record that
    /// is missing is left for the screen to show.
    pub(super) fn read_opened(&mut self) -> Result<(), Stop> {
        let Some(step) = self.job.workflow.save_step() else { return Ok(()) };
        if self.results.iter().any(|done| done.identity.is_some()) {
            return Ok(());
        }
        self.records = self.look_up_keys()?;
        let unresolved = Check { effects: step.effects.clone(), audit: None };
        let changes: Vec<_> = changing(&unresolved).cloned().collect();

        if changes.is_empty() {
            return Ok(());
        }
        let selectors: Vec<_> = changes.into_iter().map(|effect| Effect { value: None, ..effect }).collect();
        if let (Ok(check), Some(source)) =
            (Check::resolve(&selectors, None, &self.inputs), self.world.source.as_deref_mut())
        {
            let reading = source.read(&check.queries(), false, &self.inputs.params).map_err(source_stop)?;
            self.opened = rows_to_change(&check, &reading).ok();
        }
        Ok(())
    }
}

/// The effects about a row that exists before the save.
fn changing(check: &Check) -> impl Iterator<Item = &Effect> {
    let may_add = |effect: &Effect| {
        check
            .effects
            .iter()
            .any(|other| other.kind == EffectKind::RecordWritten && other.table == effect.table)
    };
    check.effects.iter().filter(move |effect| {
        effect.kind == EffectKind::FieldEquals && !effect.keyed_by.is_empty() && !may_add(effect)
    })
}

pub(crate) fn selected(check: &Check, effect: &Effect, reading: &Reading) -> Vec<Record> {
    check.selected(effect, reading)
}

/// Stops a save that the store already rules out. Returns the rows that it will change.
pub(super) fn allows_the_save(
    check: &Check,
    opened: Option<&[Record]>,
    reading: &Reading,
) -> Result<Vec<Record>, Stop> {
    let rows = rows_to_change(check, reading)?;
    unchanged(check, opened, &rows)?;
    not_already_there(check, reading)?;
    Ok(rows)
}

/// The row that the save is to remove, if the check picks just one. Where the request names that row by
/// its key, several are a stop: nothing says which is meant, and the fence could not check the key.
pub(super) fn row_to_remove(
    check: &Check,
    traffic: &Traffic,
    reading: &Reading,
) -> Result<Option<Record>, Stop> {
    let removes = |effect: &&Effect| effect.expected_count == 0 && !effect.count_new_only;
    let Some(effect) = check.effects.iter().find(removes) else { return Ok(None) };
    let mut carries = traffic.save.iter().flat_map(|shape| &shape.carries);
    let is_by_key = carries.any(|carried| carried.identity && matches!(carried.holds, Held::Stored(_)));
    match only_row(check, effect, reading) {
        Err(stop) if is_by_key && changing(check).next().is_none() => Err(stop),
        row => Ok(row.ok()),
    }
}

/// One row for each effect that changes one.
fn rows_to_change(check: &Check, reading: &Reading) -> Result<Vec<Record>, Stop> {
    changing(check).map(|effect| only_row(check, effect, reading)).collect()
}

fn only_row(check: &Check, effect: &Effect, reading: &Reading) -> Result<Record, Stop> {
    <[Record; 1]>::try_from(selected(check, effect, reading)).map(|[row]| row).map_err(|rows| {
        let (table, rows) = (words::table(&effect.table), count(rows.len(), "row"));
        Stop::new(StopKind::WrongRecord, format!("{table} has {rows} for this record instead of 1"))
            .expected(words::claim(effect), Vec::new())
    })
}

/// A form sends back every field that it was drawn with, which would undo a colleague's edit.
fn unchanged(check: &Check, opened: Option<&[Record]>, now: &[Record]) -> Result<(), Stop> {
    let mut rows = changing(check).zip(opened.unwrap_or_default()).zip(now);
    rows.try_for_each(|((effect, before), now)| {
        same_row(&effect.table, before, now, &check.effects, check.audit.as_ref())
    })
}

/// The record that was confirmed on screen must still be the one in the store.
pub(super) fn same_records(
    step: &Step,
    opened: &[(String, Record)],
    now: &[(String, Record)],
) -> Result<(), Stop> {
    let mut rows =
        opened.iter().zip(now).filter(|((table, _), (same, _))| table == same && opened.len() == now.len());
    rows.try_for_each(|((table, before), (_, now))| {
        same_row(table, before, now, &step.effects, step.audit.as_ref())
    })
}

/// Leaves aside the columns that the app keeps up by itself.
fn same_row(
    table: &str,
    before: &Record,
    now: &Record,
    effects: &[Effect],
    audit: Option<&Audit>,
) -> Result<(), Stop> {
    let allowed = audit
        .iter()
        .flat_map(|audit| &audit.allowed)
        .filter(|one| one.table == table)
        .flat_map(|one| &one.columns);
    let ignored: Vec<_> = allowed
        .chain(effects.iter().filter(|effect| effect.table == table).flat_map(|effect| &effect.may_change))
        .collect();
    let hash = |row: &Record, column: &String| row.get(column).map_or(0, |cell| cell_hash(cell, 0));
    let differs = |column: &&String| {
        !ignored.contains(column) && !is_bookkeeping(column) && hash(before, column) != hash(now, column)
    };
    let Some(column) = before.keys().chain(now.keys()).find(differs) else { return Ok(()) };
    let show = |row: &Record| quoted(&row.get(column).map(display).unwrap_or_default());
    let reason = format!("someone changed {column} of this record while its form was open");
    Err(Stop::new(StopKind::RecordChanged, reason).expected(show(before), vec![show(now)]))
}

fn holds_already(check: &Check, effect: &Effect, reading: &Reading) -> bool {
    let rows = selected(check, effect, reading);
    match (effect.kind, &effect.field, &effect.value, rows.as_slice()) {
        (EffectKind::FieldEquals, Some(field), Some(value), [row]) => {
            row.get(field).is_some_and(|cell| expected(value).is(cell))
        }
        (EffectKind::RecordWritten, ..) => rows.len() == effect.expected_count,
        _ => false,
    }
}

/// When the store already satisfies every claim, no read-back could tell this save from none.
pub(crate) fn not_already_there(check: &Check, reading: &Reading) -> Result<(), Stop> {
    let (adds, others): (Vec<_>, Vec<_>) =
        check.effects.iter().partition(|effect| check.wants_a_new_row(effect));
    // Beside a changed row, a new one is a history entry, and no reason to save the same values again.
    let is_a_change = adds.is_empty() || changing(check).next().is_some();
    if is_a_change && !others.is_empty() && others.iter().all(|effect| holds_already(check, effect, reading))
    {
        return Err(Stop::new(StopKind::AlreadyThere, "the record already holds these values"));
    }
    Ok(())
}

/// What an approver should know about the store as it is.
pub(crate) fn notes(check: &Check, reading: &Reading) -> Vec<String> {
    let twins = check
        .effects
        .iter()
        .filter(|effect| effect.count_new_only && !selected(check, effect, reading).is_empty());
    let twins = twins.map(|effect| {
        format!("A row with these values is already in {}. This adds another.", words::table(&effect.table))
    });
    let replaced = changing(check).filter_map(|effect| {
        let (field, rows) = (effect.field.as_ref()?, selected(check, effect, reading));
        Some(format!("{field} is now {}.", quoted(&display(rows.first()?.get(field)?))))
    });
    twins.chain(replaced).collect()
}
