//! Works out what a save did from one later read of the store, for a recording made without one.
//! The result is the log that the recorder would have kept, so the usual proposal follows from it.

use super::entered::{Entered, bind};
use super::{CompileError, Demo, Result, find_save};
use crate::names::is_bookkeeping;
use oaf_model::recording::{Change, ChangeKind, Recording, RowChange, StoreLog};
use oaf_model::records::Table;
use oaf_model::workflow::ParamKind;
use serde_json::Value;

/// The log has no source yet. `tables` is the store at some time after the demonstration.
pub fn hindsight(recording: &Recording, mut tables: Vec<Table>) -> Result<StoreLog> {
    let recording = &Recording { store: None, ..recording.clone() };
    let program = super::compile(recording, "", false)?;
    if !crate::run::parts(&program).is_empty() {
        return Err(CompileError(
            "the recording shows several saves; record again with --verify, so that the store shows each"
                .into(),
        ));
    }
    let specs = program.param_specs;
    let demo = Demo::of(recording);
    let save = find_save::find(&demo)?.ok_or_else(|| CompileError("the recording shows no save".into()))?;
    let is_key = |one: &&Entered| {
        one.expr
            .param
            .as_ref()
            .and_then(|name| specs.get(name))
            .is_some_and(|spec| spec.kind == ParamKind::EntityRef)
    };
    let in_time = demo.entered.iter().filter(|one| one.event.is_none_or(|event| event < save.after_events));
    let (keys, values): (Vec<_>, Vec<_>) = in_time.partition(is_key);

    let (at, row) = saved_row(&tables, &keys, &values)?;
    let (table, cells) = (&tables[at], &tables[at].rows[row]);
    let mut change = RowChange {
        table: table.name.clone(),
        key: table.key.clone(),
        references: table.references.clone(),
        row: table.record(cells),
        ..RowChange::default()
    };
    if is_the_record_itself(&tables, table, cells, &keys) {
        let places: Vec<_> = change.row.clone().into_iter().collect();
        let written = bind(&values, &places).into_iter().map(|found| places[found.place].0.clone());
        change.kind = ChangeKind::Changed;
        change.columns =
            written.chain(table.columns.iter().filter(|name| is_bookkeeping(name)).cloned()).collect();
    } else {
        tables[at].rows.remove(row);
    }
    let texts: Vec<_> =
        demo.entered.iter().map(|one| one.text.clone()).filter(|text| !text.is_empty()).collect();
    let seen = Change {
        after_events: save.after_events,
        after_exchanges: save.exchange.map_or(recording.exchanges.len(), |at| at + 1),
        during: save.exchange,
        rows: vec![change],
    };
    Ok(StoreLog {
        changes: vec![seen],
        named: crate::teach::named_rows(&tables, &texts),
        ..StoreLog::default()
    })
}

/// How many of `entered` the row holds.
fn held(entered: &[&Entered], row: &[Value]) -> usize {
    entered
        .iter()
        .filter(|one| one.is_telling() && row.iter().any(|cell| one.expr_for(cell).is_some()))
        .count()
}

/// The row that holds most of what was entered; of several in one table, the last.
fn saved_row(tables: &[Table], keys: &[&Entered], values: &[&Entered]) -> Result<(usize, usize)> {
    let best_of = |(at, table): (usize, &Table)| {
        let scored =
            table.rows.iter().enumerate().map(|(row, cells)| ((held(values, cells), held(keys, cells)), row));
        scored.max().map(|(score, row)| (score, at, row))
    };
    let mut best: Vec<_> =
        tables.iter().enumerate().filter_map(best_of).filter(|(score, ..)| score.0 > 0).collect();
    best.sort_by_key(|(score, ..)| std::cmp::Reverse(*score));
    match best.as_slice() {
        [] => Err(CompileError(
            "no row there holds what was entered; name the store that the demonstration saved to, or record again with --verify".into(),
        )),
        [(score, one, _), (next, other, _), ..] if score == next => Err(CompileError(format!(
            "both {} and {} hold what was entered; record again with --verify, so that the store shows what the save does",
            tables[*one].name, tables[*other].name
        ))),
        [(_, at, row), ..] => Ok((*at, *row)),
    }
}

/// The opened record was there before the save. So a row is that record if it has the record's id as
/// its own key, or if no other row has that id at all.
fn is_the_record_itself(tables: &[Table], table: &Table, row: &[Value], keys: &[&Entered]) -> bool {
    let is_referred_to = |column: &String| {
        tables
            .iter()
            .flat_map(|other| &other.references)
            .any(|one| one.table == table.name && one.to == *column)
    };
    let mut cells =
        table.columns.iter().zip(row).filter(|(_, cell)| held(keys, std::slice::from_ref(cell)) > 0);
    let holders = || tables.iter().flat_map(|table| &table.rows).filter(|row| held(keys, row) > 0).count();
    cells.any(|(column, _)| {
        table.key == std::slice::from_ref(column) || is_referred_to(column) || holders() == 1
    })
}
