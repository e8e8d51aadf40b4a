//! Accounts for every difference that is neither this save's nor another request's: a declared side
//! effect, someone else's work, or something that nothing explains.

use super::authors::{Author, Authors};
use super::baseline::{Comparison, Fate, Owner};
use super::{Check, Neighbour, Selector, words};
use crate::text::count;
use crate::value::display;
use oaf_model::check::{Allowance, Effect};
use oaf_model::report::Judgement;
use std::collections::HashSet;

pub(super) fn account(
    check: &Check,
    table: &Comparison,
    neighbours: &[Neighbour],
    authors: &Authors,
    judgement: &mut Judgement,
) {
    let (name, columns) = (words::table(table.name), check.columns(table.name));
    let audits = check.audit.iter().chain(neighbours.iter().filter_map(|other| other.check.audit.as_ref()));
    let mut spare: Vec<_> =
        audits.flat_map(|audit| &audit.allowed).filter(|one| one.table == table.name).cloned().collect();
    // Without an audit, only what the effects forbid counts, and new rows only within a record's own scope.
    let forbids = |test: fn(&Effect) -> bool| check.audit.is_some() || check.effects_on(table.name).any(test);
    let scoped = check.queries().iter().any(|query| query.table == table.name && !query.filter.is_empty());
    let (mut added, mut changed, mut allowed) = (Vec::new(), Vec::new(), 0);
    judgement.others.compared += table.rows.len() + table.removed.len();
    for (at, row) in table.rows.iter().enumerate() {
        if row.fate == Fate::Same || row.owner == Owner::AnotherSave {
            continue;
        }
        let author = authors.of_row(table, at);
        match (row.fate, row.owner) {
            (_, Owner::ThisSave) if matches!(author, Author::Other | Author::Both) => {
                judgement.others.on_target += 1;
                let change = format!("someone else wrote to the saved row in {name}");
                note(judgement, change, "changed", [author], table.changed_columns(at));
            }
            (Fate::Changed { before }, Owner::ThisSave)
                if before.undeclared != row.print.undeclared
                    && forbids(|effect| effect.forbid_collateral_change || !effect.keyed_by.is_empty()) =>
            {
                let mut stray = table.changed_columns(at);
                stray.retain(|column| columns.is_fixed(column));
                let which = if stray.is_empty() { "other fields".to_owned() } else { stray.join(", ") };
                note(
                    judgement,
                    format!("{which} of the saved row in {name} changed too"),
                    "changed",
                    [author],
                    stray,
                );
            }
            (_, Owner::ThisSave) => {}
            _ if table.disputed.contains(&at) => {}
            _ if author == Author::Other => judgement.others.concurrent += 1,
            (Fate::Changed { before }, _) => {
                let fits = |one: &Allowance| {
                    Selector::holding(table.table, &one.selector).matches(&table.table.rows[at])
                };
                if before.unallowed == row.print.unallowed
                    && spend(&mut spare, |one| (!one.routine && fits(one)).then_some(&mut one.changed))
                {
                    allowed += 1;
                } else {
                    changed.push(at);
                }
            }
            _ if spend(&mut spare, |one| Some(&mut one.added)) => allowed += 1,
            _ => added.push(at),
        }
    }
    let mut removed = Vec::new();
    for (&key, _) in table.removed.iter().filter(|(_, owner)| **owner == Owner::Nobody) {
        match authors.of_key(key) {
            Author::Other => judgement.others.concurrent += 1,
            _ if spend(&mut spare, |one| Some(&mut one.removed)) => allowed += 1,
            author => removed.push(author),
        }
    }
    if allowed > 0 {
        judgement.side_effects.push(format!("{} in {name}", count(allowed, "row")));
    }

    let were =
        |rows: usize| format!("{} {}", count(rows, "other row"), if rows == 1 { "was" } else { "were" });
    let by = |rows: &[usize]| Vec::from_iter(rows.iter().map(|&at| authors.of_row(table, at)));
    if !added.is_empty() && (check.audit.is_some() || scoped) {
        let change = format!("{} added to {name}{}", were(added.len()), keys(table, &added));
        let fields = table.table.columns.iter().map(String::as_str).filter(|column| columns.counts(column));
        note(judgement, change, "added", by(&added), fields);
    }
    if !changed.is_empty() && forbids(|effect| effect.forbid_collateral_change) {
        let change = format!("{} changed in {name}{}", were(changed.len()), keys(table, &changed));
        let fields = table.columns_changed_elsewhere().into_iter().filter(|column| columns.counts(column));
        note(judgement, change, "changed", by(&changed), fields);
    }
    if !removed.is_empty() && forbids(|effect| effect.forbid_collateral_loss) {
        note(judgement, format!("{} removed from {name}", were(removed.len())), "removed", removed, []);
    }
}

/// The app's log may show a write of ours that the records do not, such as one outside the list that is read.
pub(super) fn account_for_log(tables: &[Comparison], authors: &Authors, judgement: &mut Judgement) {
    if authors.ours.is_empty() {
        return;
    }
    let mut seen = HashSet::new();
    for table in tables {
        let rows =
            table.rows.iter().filter(|row| row.fate != Fate::Same || table.was_selected(row.print.key));
        seen.extend(rows.map(|row| row.print.key).chain(table.removed.keys().copied()));
    }
    let unseen = authors.ours.iter().filter(|keys| !keys.iter().any(|key| seen.contains(key))).count();
    if unseen > 0 {
        let change = format!("the audit log says that this run also wrote {}", count(unseen, "other record"));
        note(judgement, change, "changed", vec![Author::Us; unseen], []);
    }
}

/// Records a change that refutes the save, with the author of each row in it.
fn note<'f>(
    judgement: &mut Judgement,
    change: String,
    kind: &str,
    authors: impl IntoIterator<Item = Author>,
    fields: impl IntoIterator<Item = &'f str>,
) {
    judgement.unexpected.push(change);
    let others = &mut judgement.others;
    others.kinds.insert(kind.to_owned());
    others.fields.extend(fields.into_iter().map(str::to_owned));
    for author in authors {
        others.collateral += 1;
        others.unattributed += usize::from(author == Author::Unknown);
    }
}

/// Takes one from the first allowance that has any left. A routine one never runs out.
fn spend(spare: &mut [Allowance], counter: impl Fn(&mut Allowance) -> Option<&mut usize>) -> bool {
    spare.iter_mut().any(|allowance| {
        let cost = usize::from(!allowance.routine);
        counter(allowance).filter(|left| **left > 0).map(|left| *left -= cost).is_some()
    })
}

/// Such as " (id 7, 8)". Only numbers are shown, since a text key may be a session token.
fn keys(table: &Comparison, rows: &[usize]) -> String {
    let [key] = table.table.key.as_slice() else { return String::new() };
    let cell = |&at: &usize| {
        table.table.rows[at].get(table.table.column(key)?).filter(|cell| cell.is_number()).map(display)
    };
    let keys: Vec<_> = rows.iter().take(5).filter_map(cell).collect();
    if keys.is_empty() { String::new() } else { format!(" ({key} {})", keys.join(", ")) }
}
