//! Refuses checks that would pass without proving anything, or that could never pass.

use super::{Attribution, AttributionKind};
use crate::check::{Effect, EffectKind};
use crate::parse::problem::Problem;

/// The longest wait that a file may ask for: a day.
const MAX_SECONDS: f64 = 86_400.0;

pub(super) fn seconds(key: &str, value: f64) -> Result<(), Problem> {
    require((0.0..=MAX_SECONDS).contains(&value), key, &format!("must be from 0 to {MAX_SECONDS} seconds"))
}

pub(super) fn require(holds: bool, key: &str, otherwise: &str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::at(&[key], otherwise)) }
}

pub(super) fn effects(effects: &[Effect]) -> Result<(), Problem> {
    effects.iter().enumerate().try_for_each(|(index, one)| {
        effect(one).map_err(|problem| problem.under(&["effects", &index.to_string()]))
    })
}

fn effect(effect: &Effect) -> Result<(), Problem> {
    seconds("timeout_s", effect.timeout_s)?;
    require(effect.readback.is_none(), "readback", "a look at the screen is not a record check; remove it")?;
    require(
        !effect.needs_operator_confirmation,
        "needs_operator_confirmation",
        "this check is a draft; review it, then remove this key",
    )?;
    if effect.kind == EffectKind::ExactNewSet {
        let (count, listed) = (effect.expected_count, effect.new_records.len());
        require(count == listed, "expected_count", &format!("is {count}, but `new_records` lists {listed}"))?;
        let all_say_something = effect.new_records.iter().all(|record| !record.is_empty());
        require(all_say_something, "new_records", "an empty record would match any; name its fields")?;
        require(
            !effect.identity_field.is_empty(),
            "identity_field",
            "name the field that identifies a record",
        )?;
    } else {
        let any_record = "is empty, so any record would pass; name the fields that pick out the record";
        require(!effect.selector.is_empty() || effect.idempotency_key.is_some(), "match", any_record)?;
        require(effect.new_records.is_empty(), "new_records", "is checked only by kind exact_new_set")?;
    }
    if effect.kind == EffectKind::FieldEquals {
        let named = effect.field.as_ref().is_some_and(|field| !field.is_empty());
        require(named, "field", "field_equals needs the field to compare")?;
        require(effect.value.is_some(), "value", "field_equals needs the value to expect")?;
        require(effect.expected_count == 1, "expected_count", "field_equals checks exactly one record")
    } else {
        require(effect.field.is_none(), "field", "is compared only by kind field_equals")?;
        require(effect.value.is_none(), "value", "is compared only by kind field_equals")
    }
}

pub(super) fn attribution(rule: &Attribution) -> Result<(), Problem> {
    require(!rule.actor_field.is_empty(), "actor_field", "name the field that says who wrote")?;
    require(!rule.own_actors.is_empty(), "self", "list the names under which this run writes")?;
    let audit = rule.kind == AttributionKind::AuditRead;
    let audit_only = "goes with kind audit_read, which needs it";
    require(rule.read.is_some() == audit, "read", audit_only)?;
    require(rule.record_field.is_some() == audit, "record_field", audit_only)?;
    if audit {
        require(rule.version_field.is_none(), "version_field", "goes with kind record_field")?;
        return require(rule.server_set.is_empty(), "server_set", "goes with kind record_field");
    }
    // A field that a client can write proves nothing about who wrote.
    rule.version_field.iter().chain([&rule.actor_field]).try_for_each(|field| {
        let message = format!("must list `{field}`, as a field that only the server sets");
        require(rule.server_set.contains(field), "server_set", &message)
    })
}
