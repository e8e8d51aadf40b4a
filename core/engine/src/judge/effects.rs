//! Judges one effect, and marks the rows that confirm it as this save's.

use super::baseline::{Comparison, Fate, Owner};
use super::neighbours::{removes, value_of};
use super::{Check, Selector, expected, tests, words};
use crate::text::{count, quoted};
use crate::value::{Expected, display};
use oaf_model::check::{Effect, EffectKind, Form};
use oaf_model::report::{EffectFinding, FieldCheck, Observed, Verdict};
use std::collections::BTreeSet;

pub(super) fn unknown(effect: &Effect, reason: &str) -> EffectFinding {
    EffectFinding {
        kind: effect.kind.as_str().to_owned(),
        claim: words::claim(effect),
        reason: reason.to_owned(),
        ..EffectFinding::default()
    }
}

/// `effect` is the `nth` on its table.
pub(super) fn judge(check: &Check, effect: &Effect, nth: usize, table: &mut Comparison) -> EffectFinding {
    let wanted: Vec<_> =
        tests(effect).chain(effect.field.iter().zip(effect.value.iter().map(expected))).collect();
    if let Some(missing) = missing_field(effect, table.table) {
        return unknown(effect, &format!("{} has no field {}", words::table(table.name), quoted(missing)));
    }
    let selector = Selector::of(table.table, effect);
    // A row that another save added is not evidence, unless the claim is about how many there are in all.
    let counts_all = effect.kind == EffectKind::RecordWritten && !effect.count_new_only;
    let is_new = |at: &usize| table.rows[*at].fate == Fate::Added;
    let ours = |at: &usize| counts_all || table.rows[*at].owner != Owner::AnotherSave || !is_new(at);
    let mut rows: Vec<_> = table.matching(&selector).filter(ours).collect();
    // Where no effect asks for a new row, a second match is an edit that was saved as a copy.
    let asked_for = |at: &usize| {
        let mut writes =
            check.effects_on(table.name).filter(|other| other.field.is_none() && other.expected_count > 0);
        is_new(at) && writes.any(|other| Selector::of(table.table, other).matches(&table.table.rows[*at]))
    };
    let only_new = effect.count_new_only
        || check.wants_a_new_row(effect)
        || (effect.kind == EffectKind::FieldEquals && rows.iter().any(asked_for));
    if only_new {
        rows.retain(is_new);
    } else if rows.iter().any(is_new) {
        rows.retain(|&at| !is_an_earlier_entry(check, effect, table, at));
    }
    let shown = rows.first().copied().or_else(|| nearest(table, &wanted));
    let fields = field_checks(table, shown, &wanted);
    let fault = match effect.kind {
        EffectKind::RecordWritten => {
            miscount(rows.len(), effect.expected_count, only_new, table.name, &fields)
        }
        EffectKind::FieldEquals => miscount(rows.len(), 1, only_new, table.name, &fields).or_else(|| {
            difference(&fields).map(|how| format!("the row is in {}, but {how}", words::table(table.name)))
        }),
        EffectKind::ExactNewSet => other_set(effect, table, &rows),
    };
    let fault = fault.or_else(|| overwritten(check, table, &rows));
    if fault.is_none() {
        for &at in &rows {
            let row = &mut table.rows[at];
            if row.fate != Fate::Same && row.owner == Owner::Nobody {
                row.owner = Owner::ThisSave;
            }
        }
        if removes(effect) {
            claim_removed(table, nth);
        }
    } else {
        // These rows refute the effect, and need no second mention as strays.
        table.disputed.extend(&rows);
    }
    let (verdict, observed) = match (&fault, rows.len()) {
        (None, _) => (Verdict::Confirmed, Observed::Present),
        (Some(_), 0) => (Verdict::Refuted, Observed::Absent),
        (Some(_), _) => (Verdict::Refuted, Observed::Conflicting),
    };
    let reason = fault.unwrap_or_else(|| "the store shows it".to_owned());
    EffectFinding { verdict, observed, observed_count: rows.len(), fields, ..unknown(effect, &reason) }
}

/// An untouched row that fits `match` but holds other values, so a new row beside it is no duplicate.
///
/// Unless the check asks for a new row outright, that row may be an edit that was saved as a copy.
fn is_an_earlier_entry(check: &Check, effect: &Effect, table: &Comparison, at: usize) -> bool {
    let row = &table.table.rows[at];
    let differs = |other: &Effect| {
        Selector::of(table.table, other).matches(row) && !value_of(table, other).matches(row)
    };
    check.effects_on(table.name).any(|other| other.kind == EffectKind::ExactNewSet) && effect.expected_count == 1
        // A second row under one key is a duplicate, whatever it holds.
        && effect.idempotency_key.is_none()
        && table.rows[at].fate == Fate::Same
        && check.effects_on(table.name).any(differs)
}

/// A row that had none of the values in `match` was another record until the save wrote over it.
/// A `field_equals` on the only field named may just be the edit, and `target_fields` says outright what may change.
fn overwritten(check: &Check, table: &Comparison, rows: &[usize]) -> Option<String> {
    let was_another = |&at: &usize| matches!(table.rows[at].fate, Fate::Changed { before } if !table.was_related(before.key));
    let named: BTreeSet<_> = check.effects_on(table.name).flat_map(Effect::fields).collect();
    let is_the_edit = named.len() == 1 && check.effects_on(table.name).any(|effect| effect.field.is_some());
    let is_open = !is_the_edit && check.frame().is_none_or(|frame| frame.target_fields.is_none());
    (is_open && rows.iter().any(was_another))
        .then(|| format!("another record in {} was overwritten with these values", words::table(table.name)))
}

/// Only rows that are gone. One that was edited out of `match` needs an effect that says what it became.
fn claim_removed(table: &mut Comparison, nth: usize) {
    for key in table.selected_before(nth).cloned().unwrap_or_default() {
        if let Some(owner @ Owner::Nobody) = table.removed.get_mut(&key) {
            *owner = Owner::ThisSave;
        }
    }
}

/// A field that the effect names and the table lacks. An empty list from a source with no schema lacks none.
pub(crate) fn missing_field<'e>(effect: &'e Effect, table: &oaf_model::records::Table) -> Option<&'e String> {
    effect.fields().find(|field| !table.columns.is_empty() && table.column(field).is_none())
}

fn miscount(
    found: usize,
    wanted: usize,
    only_new: bool,
    table: &str,
    nearest: &[FieldCheck],
) -> Option<String> {
    let (noun, table) = (if only_new { "new row" } else { "row" }, words::table(table));
    match (found, difference(nearest)) {
        _ if found == wanted => None,
        (0, Some(difference)) => Some(format!("a {noun} is in {table}, but {difference}")),
        (0, None) => Some(format!("no such {noun} is in {table}")),
        _ => Some(format!("{table} has {} with these values instead of {wanted}", count(found, noun))),
    }
}

fn difference(fields: &[FieldCheck]) -> Option<String> {
    let field = fields.iter().find(|field| !field.matched)?;
    let found = match field.observed.as_deref()? {
        "" => "empty".to_owned(),
        text => quoted(text),
    };
    Some(format!("its {} is {found} instead of {}", field.field, quoted(&field.expected)))
}

/// Each listed record needs a new row of its own. One row may fit several, so this is a matching.
fn other_set(effect: &Effect, table: &Comparison, rows: &[usize]) -> Option<String> {
    fn seat(record: usize, fits: &[Vec<usize>], seated: &mut [Option<usize>], tried: &mut [bool]) -> bool {
        if let Some(&row) = fits[record].iter().find(|&&row| seated[row].is_none()) {
            seated[row] = Some(record);
            return true;
        }
        fits[record].iter().any(|&row| {
            let free = !std::mem::replace(&mut tried[row], true)
                && seated[row].is_none_or(|other| seat(other, fits, seated, tried));
            if free {
                seated[row] = Some(record);
            }
            free
        })
    }
    if rows.len() != effect.new_records.len() {
        return miscount(rows.len(), effect.new_records.len(), true, table.name, &[]);
    }
    let fitting = |record: &std::collections::BTreeMap<_, _>| {
        let selector = Selector::holding(table.table, record);
        (0..rows.len()).filter(|&row| selector.matches(&table.table.rows[rows[row]])).collect()
    };
    let fits: Vec<_> = effect.new_records.iter().map(fitting).collect();
    let mut seated = vec![None; rows.len()];
    let all_seated =
        (0..fits.len()).all(|record| seat(record, &fits, &mut seated, &mut vec![false; rows.len()]));
    (!all_seated).then(|| format!("the new rows in {} are not the intended ones", words::table(table.name)))
}

/// The unexplained new row that comes closest, to show a person how it differs.
fn nearest(table: &Comparison, wanted: &[(&String, Expected)]) -> Option<usize> {
    let strays = (0..table.rows.len())
        .filter(|&at| table.rows[at].fate == Fate::Added && table.rows[at].owner == Owner::Nobody);
    let agreeing =
        |at: usize| field_checks(table, Some(at), wanted).iter().filter(|field| field.matched).count();
    strays
        .take(1000)
        .map(|at| (agreeing(at), at))
        .filter(|(agreeing, _)| *agreeing > 0)
        .max()
        .map(|(_, at)| at)
}

fn field_checks(table: &Comparison, row: Option<usize>, wanted: &[(&String, Expected)]) -> Vec<FieldCheck> {
    let check = |(field, value): &(&String, Expected)| {
        let cell = row.and_then(|at| table.table.rows[at].get(table.table.column(field)?));
        FieldCheck {
            field: (*field).clone(),
            expected: value.text.clone(),
            // A secret is only ever checked for being there, and must not reach the report.
            observed: cell.map(|cell| {
                if value.loosely == Some(Form::Present) && value.is(cell) {
                    value.text.clone()
                } else {
                    display(cell)
                }
            }),
            matched: cell.is_some_and(|cell| value.is(cell)),
        }
    };
    wanted.iter().map(check).collect()
}
