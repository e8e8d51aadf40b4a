//! Sets aside the rows that other requests wrote, so that they neither confirm nor refute this one.

use super::baseline::{Comparison, Fate, Owner, row_id};
use super::{Check, Selector, expected};
use oaf_model::check::{Effect, EffectKind};
use std::collections::HashSet;

/// Another request whose save overlaps ours.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Neighbour {
    pub check: Check,
    /// The rows that its effects selected before it saved.
    pub known_rows: Vec<String>,
    /// The rows that confirmed it. `None` while it has not been judged.
    pub credited: Option<Vec<String>>,
}

pub(super) fn set_aside(check: &Check, table: &mut Comparison, neighbours: &[Neighbour]) {
    let credited: HashSet<_> =
        neighbours.iter().filter_map(|other| other.credited.as_ref()).flatten().collect();
    for at in 0..table.rows.len() {
        let fate = table.rows[at].fate;
        if (fate != Fate::Same && credited.contains(&table.version(at)))
            || (fate == Fate::Added && credited.contains(&table.id(at)))
        {
            table.rows[at].owner = Owner::AnotherSave;
        }
    }
    let gone = table.removed.keys().filter(|key| credited.contains(&table.removal(**key)));
    let gone: Vec<_> = gone.map(|key| (*key, Owner::AnotherSave)).collect();
    table.removed.extend(gone);
    for other in neighbours.iter().filter(|other| other.credited.is_none()) {
        explain(check, table, other, &credited);
    }
}

/// Gives a request that has no verdict yet as many rows as it intends to write, and no more.
fn explain(check: &Check, table: &mut Comparison, other: &Neighbour, credited: &HashSet<&String>) {
    let known: HashSet<_> = other.known_rows.iter().collect();
    let effects: Vec<_> = other.check.effects_on(table.name).collect();
    if effects.iter().any(|effect| removes(effect)) {
        let gone = table.removed.keys().filter(|key| known.contains(&row_id(table.name, **key)));
        let gone: Vec<_> =
            gone.filter(|key| !table.was_selected(**key)).map(|key| (*key, Owner::AnotherSave)).collect();
        table.removed.extend(gone);
    }
    let rejected = rejected_by(&other.check, table);
    // Several of its effects may be about one row.
    let mut given = Vec::new();
    for effect in effects.into_iter().filter(|effect| effect.expected_count > 0) {
        let adds = other.check.wants_a_new_row(effect);
        if adds && effect.kind == EffectKind::FieldEquals {
            continue;
        }
        let mut rows = fitting(table, effect);
        let mut owed =
            effect.expected_count.saturating_sub(rows.iter().filter(|at| given.contains(*at)).count());
        rows.retain(|at| table.rows[*at].owner == Owner::Nobody && !rejected.contains(at));
        if adds {
            rows.retain(|&at| !known.contains(&table.id(at)) && !credited.contains(&table.id(at)));
        }
        // Its write may have landed before our baseline, and then it explains no other.
        let is_fresh = |at: &usize| match table.rows[*at].fate {
            Fate::Same => false,
            fate => fate == Fate::Added || !adds,
        };
        owed = owed.saturating_sub(rows.iter().filter(|at| !is_fresh(at)).count());
        rows.retain(is_fresh);
        let needed = needed_by(check, table);
        for at in rows.into_iter().filter(|at| !needed.contains(at)).take(owed) {
            table.rows[at].owner = Owner::AnotherSave;
            given.push(at);
        }
    }
}

/// Whether `effect` says that rows which were there are there no longer.
pub(super) fn removes(effect: &Effect) -> bool {
    effect.kind == EffectKind::RecordWritten && effect.expected_count == 0 && !effect.count_new_only
}

/// The first rows that would confirm this save. With equal values it cannot matter whose row is whose.
fn needed_by(check: &Check, table: &Comparison) -> Vec<usize> {
    let own = |effect: &&Effect| effect.kind != EffectKind::FieldEquals || !check.wants_a_new_row(effect);
    let rejected = rejected_by(check, table);
    let open = |at: &usize| {
        let row = &table.rows[*at];
        row.fate != Fate::Same && row.owner == Owner::Nobody && !rejected.contains(at)
    };
    let first = |effect: &Effect| fitting(table, effect).into_iter().filter(open).take(effect.expected_count);
    check.effects_on(table.name).filter(own).flat_map(first).collect()
}

/// The rows that cannot be a request's write, because one of its effects would be refuted by them.
fn rejected_by(check: &Check, table: &Comparison) -> HashSet<usize> {
    let mut rejected = HashSet::new();
    for effect in check.effects_on(table.name) {
        let (selector, only_new) = (Selector::of(table.table, effect), check.wants_a_new_row(effect));
        let fits: HashSet<_> =
            fitting(table, effect).into_iter().filter(|_| effect.expected_count > 0).collect();
        let judged = table.matching(&selector).filter(|&at| !only_new || table.rows[at].fate == Fate::Added);
        rejected.extend(judged.filter(|at| !fits.contains(at)));
    }
    rejected
}

/// The rows that hold all that `effect` says of them.
fn fitting(table: &Comparison, effect: &Effect) -> Vec<usize> {
    let (selector, value) = (Selector::of(table.table, effect), value_of(table, effect));
    let listed: Vec<_> =
        effect.new_records.iter().map(|record| Selector::holding(table.table, record)).collect();
    let fits = |&at: &usize| {
        let row = &table.table.rows[at];
        value.matches(row) && (listed.is_empty() || listed.iter().any(|record| record.matches(row)))
    };
    table.matching(&selector).filter(fits).collect()
}

pub(super) fn value_of(table: &Comparison, effect: &Effect) -> Selector {
    Selector::new(table.table, effect.field.iter().zip(effect.value.iter().map(expected)))
}
