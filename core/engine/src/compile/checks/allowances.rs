//! What else the store may show after a save: logs, revisions, indexes, sessions and drafts.

use crate::compile::columns::{Explained, Fields};
use crate::compile::find_save::{Save, is_a_session};
use crate::names::{is_a_save_stamp, is_an_index, is_bookkeeping};
use crate::text::has_digit;
use crate::value::{boolean, display};
use oaf_model::check::{Allowance, Effect, EffectKind, ValueExpr};
use oaf_model::recording::{ChangeKind, RowChange};

pub(super) fn all(
    beside: &[&Explained],
    saved: &[&Explained],
    save: &Save,
    effects: &[Effect],
) -> Vec<Allowance> {
    let mut scratch = scratch(saved, save, effects);
    let is_ignored =
        |table: &String| scratch.iter().any(|one| one.table == *table && one.selector.is_empty());
    let mut allowed = counted(beside, &save.routine, effects);
    allowed.retain(|one| !is_ignored(&one.table));
    allowed.append(&mut scratch);
    allowed
}

/// Drafts and search indexes come and go in numbers that depend on timing and on the words entered.
fn scratch(saved: &[&Explained], save: &Save, effects: &[Effect]) -> Vec<Allowance> {
    let indexes = save.rows.iter().filter(|row| is_an_index(&row.table));
    let mut scratch = Vec::new();
    for row in save.drafts.iter().chain(indexes) {
        let holds_the_save =
            effects.iter().any(|effect| effect.table == row.table || effect.table.is_empty());
        let selector = if holds_the_save {
            let beside_it: Vec<_> =
                saved.iter().copied().filter(|one| one.change.table == row.table).collect();
            mark(row, &beside_it).map(|mark| Fields::from([mark]))
        } else {
            (row.kind != ChangeKind::Changed || is_an_index(&row.table)).then(Fields::new)
        };
        let one = selector.map(|selector| Allowance {
            table: row.table.clone(),
            selector,
            scratch: true,
            ..Allowance::default()
        });
        scratch.extend(one.filter(|one| !scratch.contains(one)));
    }
    scratch
}

/// What tells a draft, or the state of a screen, from the records in its table.
fn mark(draft: &RowChange, saved: &[&Explained]) -> Option<(String, ValueExpr)> {
    let in_saved = |column: &String| {
        Vec::from_iter(saved.iter().map(|one| one.change.row.get(column).map(display).unwrap_or_default()))
    };
    let telling: Vec<_> = draft
        .row
        .iter()
        .map(|(column, cell)| (column, display(cell)))
        .filter(|(column, text)| !text.is_empty() && !in_saved(column).contains(text))
        .collect();
    let is_a_draft = |text: &str| text.to_lowercase().contains("draft");
    let by_name = telling.iter().filter(|(column, _)| is_a_draft(column)).find_map(|(column, text)| {
        match boolean(text) {
            Some(_) => Some((*column, ValueExpr::literal(text))),
            None => in_saved(column).iter().all(String::is_empty).then_some((*column, super::present())),
        }
    });
    let by_word = || telling.iter().find(|(_, text)| text.eq_ignore_ascii_case("draft"));
    let by_key = || {
        telling.iter().find(|(column, text)| draft.key == std::slice::from_ref(*column) && !has_digit(text))
    };
    let fixed = || by_word().or_else(by_key).map(|(column, text)| (*column, ValueExpr::literal(text)));
    by_name.or_else(fixed).filter(|_| !saved.is_empty()).map(|(column, expr)| (column.clone(), expr))
}

fn counted(beside: &[&Explained], routine: &[RowChange], effects: &[Effect]) -> Vec<Allowance> {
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
        if !one.selector.is_empty() {
            one.columns.extend(change.row.keys().filter(|column| is_a_save_stamp(column)).cloned());
        }
        one.columns.sort();
        one.columns.dedup();
    }
    // History may take a row for each field, and the demonstration need not have changed them all.
    let edited = effects.iter().filter(|effect| effect.kind == EffectKind::FieldEquals).count();
    let is_by_field = |table: &String| {
        beside.iter().any(|row| {
            row.change.table == *table
                && row.change.row.values().any(|cell| {
                    effects.iter().any(|effect| effect.field.as_deref() == cell.as_str() && cell.is_string())
                })
        })
    };
    for one in allowed.iter_mut().filter(|one| !one.routine && one.added > 0 && is_by_field(&one.table)) {
        one.added = one.added.max(edited);
    }
    allowed
}
