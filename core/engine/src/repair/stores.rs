//! Made-up stores in which a save has gone wrong, for the judge to refuse.

use crate::judge::Check;
use crate::ports::Reading;
use oaf_model::canon;
use oaf_model::check::{Effect, EffectKind, Form, ValueExpr};
use oaf_model::records::{Record, Table};
use oaf_model::report::Verdict;
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub(super) enum Fault<'p> {
    Unanswered,
    Dropped,
    Doubled,
    /// Another value is stored for this parameter.
    Wrong(&'p str),
}

/// One row of a table, before and after the save.
#[derive(Clone, PartialEq)]
struct Row {
    table: String,
    before: Option<Record>,
    after: Option<Record>,
}

/// Whether the judge would confirm a save with this fault.
pub(super) fn goes_unnoticed(effects: &[Effect], fault: Fault) -> bool {
    let check = Check { effects: with_values(effects, None), audit: None };
    let right = rows(&check.effects);
    let stored = match fault {
        _ if effects.is_empty() => return true,
        Fault::Unanswered => right,
        Fault::Dropped => right.into_iter().map(|row| Row { after: row.before.clone(), ..row }).collect(),
        Fault::Doubled => {
            let twice = right.iter().filter(|row| row.before.is_none());
            right.iter().chain(twice).cloned().collect()
        }
        Fault::Wrong(param) => {
            let mut wrong = rows(&with_values(effects, Some(param)));
            if wrong == right {
                return true;
            }
            let is_missed = |row: &Row| wrong.iter().all(|other| other.before != row.before);
            let untouched: Vec<_> = right.into_iter().filter(is_missed).collect();
            wrong.extend(untouched.into_iter().map(|row| Row { after: row.before.clone(), ..row }));
            wrong
        }
    };
    let after = match fault {
        Fault::Unanswered => Reading::default(),
        _ => reading(&check, &stored, |row| &row.after),
    };
    let baseline = check.baseline(&reading(&check, &stored, |row| &row.before));
    check.judge(&baseline, &after, &[]).0.verdict == Verdict::Confirmed
}

/// Gives each expression a text of its own, as there is no store in which to look up a key.
fn with_values(effects: &[Effect], wrong: Option<&str>) -> Vec<Effect> {
    let mut effects = effects.to_vec();
    for effect in &mut effects {
        let listed = effect.new_records.iter_mut().flat_map(BTreeMap::values_mut);
        let own = effect.selector.values_mut().chain(&mut effect.value).chain(&mut effect.idempotency_key);
        for expr in own.chain(listed) {
            let is_wrong = wrong.is_some() && expr.leaves().iter().any(|leaf| leaf.param.as_deref() == wrong);
            let text = format!("v{:.12}", canon::sha256(json!([&*expr, is_wrong]).to_string()));
            *expr = ValueExpr {
                form: expr.form.filter(|form| *form == Form::Present),
                ..ValueExpr::literal(text)
            };
        }
    }
    effects
}

/// The least that would make the effects true.
fn rows(effects: &[Effect]) -> Vec<Row> {
    let cell = |(field, expr): (&String, &ValueExpr)| (field.clone(), json!(expr.literal));
    let mut rows: Vec<Row> = Vec::new();
    let (changes, others): (Vec<_>, Vec<_>) =
        effects.iter().partition(|it| it.kind == EffectKind::FieldEquals);
    for effect in others.into_iter().chain(changes) {
        let keyed = effect.idempotency_key.iter().map(|key| (&effect.key_field, key));
        let chosen: Record = effect.selector.iter().chain(keyed).map(cell).collect();
        let with =
            |more: Vec<(String, Value)>| Some(chosen.clone().into_iter().chain(more).collect::<Record>());
        let wanted = match effect.kind {
            EffectKind::FieldEquals => {
                let old = effect.field.iter().map(|field| (field.clone(), json!("earlier"))).collect();
                vec![(with(old), with(effect.field.iter().zip(&effect.value).map(cell).collect()))]
            }
            EffectKind::ExactNewSet => {
                effect.new_records.iter().map(|one| (None, with(one.iter().map(cell).collect()))).collect()
            }
            _ if effect.expected_count == 0 && !effect.count_new_only => vec![(with(Vec::new()), None)],
            _ => vec![(None, with(Vec::new())); effect.expected_count.min(100)],
        };
        let earlier = rows.len();
        for (before, after) in wanted {
            let agrees = |row: &Row| {
                let both = row.after.as_ref().zip(after.as_ref()).filter(|_| row.table == effect.table);
                both.is_some_and(|(has, wants)| {
                    wants.iter().all(|(key, it)| has.get(key).is_none_or(|own| own == it))
                })
            };
            match rows[..earlier].iter().position(agrees) {
                Some(at) => {
                    rows[at].after.get_or_insert_default().extend(after.unwrap_or_default());
                    if let Some((own, more)) = rows[at].before.as_mut().zip(before) {
                        own.extend(more);
                    }
                }
                None => rows.push(Row { table: effect.table.clone(), before, after }),
            }
        }
    }
    rows
}

fn reading(check: &Check, rows: &[Row], when: fn(&Row) -> &Option<Record>) -> Reading {
    let table = |name: &str| {
        let own = rows.iter().enumerate().filter(|(_, row)| row.table == name);
        let keyed = own.filter_map(|(at, row)| {
            let mut record = when(row).clone()?;
            record.entry("id".to_owned()).or_insert(json!(at));
            Some(record)
        });
        Table::from_records(name, keyed.collect())
    };
    Reading {
        answers: check.queries().iter().map(|query| table(&query.table)).collect(),
        ..Reading::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn effects(raw: Value) -> Vec<Effect> {
        serde_json::from_value(raw).unwrap()
    }

    #[test]
    fn a_sound_check_notices_every_fault() {
        let (member, note) = (json!({"param": "member"}), json!({"param": "note"}));
        let adds =
            json!([{"kind": "record_written", "count_new_only": true, "match": {"m": member, "n": note}}]);
        let edits = json!([{"kind": "field_equals", "match": {"m": member}, "field": "n", "value": note}]);
        for check in [effects(adds), effects(edits)] {
            let faults = [Fault::Unanswered, Fault::Dropped, Fault::Wrong("member"), Fault::Wrong("note")];
            assert!(faults.iter().all(|fault| !goes_unnoticed(&check, *fault)));
            assert!(goes_unnoticed(&check, Fault::Wrong("amount")));
        }
    }

    #[test]
    fn a_check_that_takes_any_value_does_not() {
        let note = json!({"param": "note", "form": "present"});
        let check =
            effects(json!([{"kind": "record_written", "count_new_only": true, "match": {"n": note}}]));
        assert!(goes_unnoticed(&check, Fault::Wrong("note")) && !goes_unnoticed(&check, Fault::Doubled));
    }
}
