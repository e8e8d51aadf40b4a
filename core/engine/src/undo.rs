//! Taking a save back. An undo is a program like any other, so its save has the same life. What is
//! particular to it is here: `declare` ties it to a save, `aim` to the rows that one run wrote, and
//! [`check_rows`] holds it to those rows at the moment of its own save.

mod aim;
mod declare;

pub use aim::{aim, values};
pub use declare::{declare, is_a_plain_id, propose};

use crate::judge::{Check, words};
use crate::ports::RecordSource;
use crate::save::{Standing, source_stop};
use oaf_model::Params;
use oaf_model::check::{Effect, EffectKind};
use oaf_model::records::Record;
use oaf_model::report::{Stop, StopKind};
use oaf_model::workflow::Written;

/// A row that a save wrote, as the store has it now.
#[derive(Clone, Debug)]
pub struct StoredRow {
    pub(crate) table: String,
    pub(crate) key: Vec<String>,
    pub(crate) cells: Record,
    pub(crate) was_added: bool,
    /// The ledger's names for the row, and for this state of it.
    pub(crate) id: String,
    pub(crate) version: String,
}

/// `None` unless a save may have left.
pub fn written(standing: &Standing) -> Option<Written> {
    let intent = standing.intent?;
    Some(Written {
        effects: intent.effects.clone(),
        audit: intent.audit.clone(),
        rows: standing.credited.to_vec(),
    })
}

/// Adds the states in which another save of the same request left these rows. Those are no colleague's edit.
pub fn allow_states(written: &mut Written, credited: &[String]) {
    let is_of_its_row = |name: &&String| {
        !is_a_removal(name)
            && written.rows.iter().any(|own| row_of(own) == row_of(name))
            && row_of(name) != *name
    };
    let states: Vec<_> = credited.iter().filter(is_of_its_row).cloned().collect();
    written.rows.extend(states);
}

/// Those of a save's rows that are still there.
pub(crate) fn rows_now(
    written: &Written,
    source: &mut dyn RecordSource,
    params: &Params,
) -> Result<Vec<StoredRow>, Stop> {
    let check = Check { effects: written.effects.clone(), audit: written.audit.clone() };
    let reading = source.read(&check.queries(), false, params).map_err(source_stop)?;
    Ok(check.credited_rows(&reading, &written.rows))
}

/// A save's rows, if each is as the save left it.
pub fn untouched_rows(
    written: &Written,
    source: &mut dyn RecordSource,
    params: &Params,
) -> Result<Vec<StoredRow>, Stop> {
    let rows = rows_now(written, source, params)?;
    for name in written.rows.iter().filter(|name| !is_a_removal(name)) {
        let is_as_left = |row: &StoredRow| row.id == row_of(name) && written.rows.contains(&row.version);
        if !rows.iter().any(is_as_left) {
            let table = words::table(name.rsplit_once('/').map_or("", |(table, _)| table));
            let reason = format!("the run's row in {table} has been changed or removed since the save");
            return Err(Stop::new(StopKind::RecordChanged, reason));
        }
    }
    Ok(rows)
}

/// Just before an undo saves: the rows are untouched, and its own `check` is about no others.
pub(crate) fn check_rows(
    written: &Written,
    check: &Check,
    source: &mut dyn RecordSource,
    params: &Params,
) -> Result<(), Stop> {
    let own = untouched_rows(written, source, params)?;
    let reading = source.read(&check.queries(), false, params).map_err(source_stop)?;
    let is_on_its_table = |effect: &&Effect| own.iter().any(|row| row.table == effect.table);
    for effect in check.effects.iter().filter(is_on_its_table).filter(|one| works_on_a_row(check, one)) {
        let rows = check.selected(effect, &reading);
        if rows.is_empty() || !rows.iter().all(|row| own.iter().any(|own| own.cells == *row)) {
            let table = words::table(&effect.table);
            let reason = format!("the undo cannot tell the run's own row in {table} from another");
            return Err(Stop::new(StopKind::WrongRecord, reason).expected(words::claim(effect), Vec::new()));
        }
    }
    Ok(())
}

/// Whether the effect changes or removes a row that is there already.
fn works_on_a_row(check: &Check, effect: &Effect) -> bool {
    !check.wants_a_new_row(effect) && (effect.kind == EffectKind::FieldEquals || effect.expected_count == 0)
}

/// A name is `TABLE/KEY`, with `@STATE` or `@gone` after it.
fn row_of(name: &str) -> &str {
    name.rsplit_once('@').filter(|(_, state)| !state.contains('/')).map_or(name, |(row, _)| row)
}

fn is_a_removal(name: &str) -> bool {
    name.ends_with("@gone")
}
