//! Accounts for every difference that is not this save's: another request's write, a declared side
//! effect, or something that nothing explains.

use super::baseline::{Comparison, Fate, Owner};
use super::{Check, Selector, expected, words};
use crate::text::count;
use crate::value::display;
use oaf_model::check::{Allowance, Effect, EffectKind};
use oaf_model::report::Judgement;

/// Another request whose save overlaps ours.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Neighbour {
    pub check: Check,
    /// The rows that its effects selected before it saved.
    pub known_rows: Vec<String>,
    /// The rows that confirmed it. `None` while it has not been judged.
    pub credited: Option<Vec<String>>,
}

/// Marks the rows that other requests wrote, so that they neither confirm nor refute this one.
pub(super) fn set_aside(check: &Check, table: &mut Comparison, neighbours: &[Neighbour]) {
    let credited: Vec<_> = neighbours.iter().filter_map(|other| other.credited.as_ref()).flatten().collect();
    let is_credited = |table: &Comparison, at| {
        credited.contains(&&table.version(at))
            || (table.rows[at].fate == Fate::Added && credited.contains(&&table.id(at)))
    };
    for at in 0..table.rows.len() {
        if table.rows[at].fate != Fate::Same && is_credited(table, at) {
            table.rows[at].owner = Owner::AnotherSave;
        }
    }
    for other in neighbours.iter().filter(|other| other.credited.is_none()) {
        for effect in other.check.effects_on(table.name).filter(|effect| effect.expected_count > 0) {
            let selector = Selector::of(table.table, effect);
            let mut rows: Vec<_> =
                table.matching(&selector).filter(|&at| table.rows[at].owner == Owner::Nobody).collect();
            let mut owed = effect.expected_count;
            if !other.check.wants_a_new_row(effect) {
                rows.retain(|&at| table.rows[at].fate != Fate::Same && holds_value(table, at, effect));
            } else if effect.kind == EffectKind::FieldEquals {
                continue;
            } else {
                // Its row may have landed before our baseline, and then it explains no other.
                rows.retain(|&at| {
                    !other.known_rows.contains(&table.id(at)) && !credited.contains(&&table.id(at))
                });
                owed = owed
                    .saturating_sub(rows.iter().filter(|&&at| table.rows[at].fate != Fate::Added).count());
                rows.retain(|&at| table.rows[at].fate == Fate::Added);
            }
            let needed = needed_by(check, table);
            for at in rows.into_iter().filter(|at| !needed.contains(at)).take(owed) {
                table.rows[at].owner = Owner::AnotherSave;
            }
        }
    }
}

/// The first rows that would confirm this save. With equal values it cannot matter whose row is whose.
fn needed_by(check: &Check, table: &Comparison) -> Vec<usize> {
    let mut needed = Vec::new();
    for effect in check
        .effects_on(table.name)
        .filter(|effect| effect.kind != EffectKind::FieldEquals || !check.wants_a_new_row(effect))
    {
        let selector = Selector::of(table.table, effect);
        let open = |&at: &usize| {
            table.rows[at].fate != Fate::Same
                && table.rows[at].owner == Owner::Nobody
                && holds_value(table, at, effect)
        };
        needed.extend(table.matching(&selector).filter(open).take(effect.expected_count));
    }
    needed
}

fn holds_value(table: &Comparison, at: usize, effect: &Effect) -> bool {
    Selector::new(table.table, effect.field.iter().zip(effect.value.iter().map(expected)))
        .matches(&table.table.rows[at])
}

pub(super) fn account(
    check: &Check,
    table: &Comparison,
    neighbours: &[Neighbour],
    judgement: &mut Judgement,
) {
    let name = words::table(table.name);
    let audits = check.audit.iter().chain(neighbours.iter().filter_map(|other| other.check.audit.as_ref()));
    let mut spare: Vec<_> =
        audits.flat_map(|audit| &audit.allowed).filter(|one| one.table == table.name).cloned().collect();
    // Without an audit, only what the effects forbid counts, and new rows only within a record's own scope.
    let forbids = |test: fn(&Effect) -> bool| check.audit.is_some() || check.effects_on(table.name).any(test);
    let scoped = check.queries().iter().any(|query| query.table == table.name && !query.filter.is_empty());
    let (mut added, mut changed, mut allowed) = (Vec::new(), Vec::new(), 0);
    for (at, row) in table.rows.iter().enumerate() {
        let cells = &table.table.rows[at];
        match (row.fate, row.owner) {
            (Fate::Same, _) | (_, Owner::AnotherSave) | (Fate::Added, Owner::ThisSave) => {}
            (Fate::Changed { before }, Owner::ThisSave) => {
                if before.undeclared != row.print.undeclared
                    && forbids(|effect| effect.forbid_collateral_change || !effect.keyed_by.is_empty())
                {
                    let columns = check.columns(table.name);
                    let listed = |column: &&str| {
                        [&columns.routine, &columns.allowed, &columns.declared]
                            .iter()
                            .any(|list| list.iter().any(|one| one == column))
                    };
                    let stray: Vec<_> =
                        table.changed_columns(at).into_iter().filter(|column| !listed(column)).collect();
                    let which = if stray.is_empty() { "other fields".to_owned() } else { stray.join(", ") };
                    judgement.unexpected.push(format!("{which} of the saved row in {name} changed too"));
                }
            }
            (Fate::Added, Owner::Nobody) if spend(&mut spare, |one| Some(&mut one.added)) => allowed += 1,
            (Fate::Added, Owner::Nobody) => added.push(at),
            (Fate::Changed { before }, Owner::Nobody) => {
                let fits = |one: &Allowance| {
                    Selector::new(
                        table.table,
                        one.selector.iter().map(|(field, value)| (field, expected(value))),
                    )
                    .matches(cells)
                };
                if before.unallowed == row.print.unallowed
                    && spend(&mut spare, |one| (!one.routine && fits(one)).then_some(&mut one.changed))
                {
                    allowed += 1;
                } else {
                    changed.push(at);
                }
            }
        }
    }
    let removed = (0..table.removed).filter(|_| !spend(&mut spare, |one| Some(&mut one.removed))).count();
    allowed += table.removed - removed;
    if allowed > 0 {
        judgement.side_effects.push(format!("{} in {name}", count(allowed, "row")));
    }
    let were =
        |rows: usize| format!("{} {}", count(rows, "other row"), if rows == 1 { "was" } else { "were" });
    if !added.is_empty() && (check.audit.is_some() || scoped) {
        judgement.unexpected.push(format!("{} added to {name}{}", were(added.len()), keys(table, &added)));
    }
    if !changed.is_empty() && forbids(|effect| effect.forbid_collateral_change) {
        judgement.unexpected.push(format!(
            "{} changed in {name}{}",
            were(changed.len()),
            keys(table, &changed)
        ));
    }
    if removed > 0 && forbids(|effect| effect.forbid_collateral_loss) {
        judgement.unexpected.push(format!("{} removed from {name}", were(removed)));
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
