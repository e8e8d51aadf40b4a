//! What a verify.yaml demands of one write, as a check and as digests.

use super::{salted, tagged};
use crate::inputs::Inputs;
use crate::judge::{AUDIT_LOG, Check};
use oaf_model::canon;
use oaf_model::check::{Audit, Effect, EffectKind, ValueExpr};
use oaf_model::source::SourceConfig;
use oaf_model::verify::{AttributionKind, VerifyConfig};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The effects and the frame with this write's values. `executor_id` is never taken for someone else.
pub fn check(config: &VerifyConfig, inputs: &Inputs, executor_id: Option<&str>) -> Result<Check, String> {
    let surfaces = &config.verifier.surfaces;
    let mut effects = config.effects.clone();
    for effect in effects.iter_mut().filter(|effect| effect.table.is_empty() && !surfaces.is_empty()) {
        let only = surfaces.keys().next().filter(|_| surfaces.len() == 1).map(String::as_str);
        let Some(name) = surface(effect).or(only).filter(|name| surfaces.contains_key(*name)) else {
            let names = Vec::from_iter(surfaces.keys().map(String::as_str)).join(", ");
            return Err(format!("each effect needs `probe: surface=NAME`, with one of: {names}"));
        };
        effect.table = name.to_owned();
    }
    let is_read = |name: &String| effects.iter().any(|effect| effect.table.split('.').next() == Some(name));
    let mut lists: Vec<_> = surfaces.keys().filter(|name| !is_read(name)).cloned().collect();

    let mut frame = config.frame.clone().unwrap_or_default();
    if let Some(rule) = &mut frame.attribution {
        // The check is stored in the ledger, and a source's config may hold secrets.
        rule.read = None;
        rule.own_actors.extend(executor_id.map(ValueExpr::literal));
        frame.ignore_fields.extend(rule.server_set.iter().cloned());
        lists.extend((rule.kind == AttributionKind::AuditRead).then(|| AUDIT_LOG.to_owned()));
    }
    if writes_its_own_alibi(config) {
        frame.attribution = None;
    }
    let audit = Audit { frame: Some(frame), lists, ..Audit::default() };
    let check = Check::resolve(&effects, Some(&audit), inputs).map_err(|stop| stop.reason)?;
    let rule = check.frame().and_then(|frame| frame.attribution.as_ref());
    if rule.is_some_and(|rule| rule.own_actors.iter().any(|actor| actor.literal.as_deref() == Some(""))) {
        return Err(
            "a name in the frame's `self` is empty, so this run's changes cannot be told apart".into()
        );
    }
    Ok(check)
}

/// The kind of source behind a list: a surface's own, or else that of the `whole`.
pub(super) fn substrate_of(list: &str, source: &SourceConfig, whole: &str) -> String {
    source.surfaces.get(list).map_or_else(|| whole.to_owned(), |one| one.kind.normal().as_str().to_owned())
}

pub(super) fn surface(effect: &Effect) -> Option<&str> {
    effect.probe.as_deref()?.trim().strip_prefix("surface=")?.split('|').next().map(str::trim)
}

/// A field that the write itself sets is no evidence of who wrote.
pub(super) fn writes_its_own_alibi(config: &VerifyConfig) -> bool {
    let Some((frame, rule)) =
        config.frame.as_ref().and_then(|frame| Some((frame, frame.attribution.as_ref()?)))
    else {
        return false;
    };
    let mut written =
        config.effects.iter().flat_map(Effect::fields).chain(frame.target_fields.iter().flatten());
    rule.kind == AttributionKind::RecordField
        && written.any(|field| *field == rule.actor_field || Some(field) == rule.version_field.as_ref())
}

/// The digest of one effect, in which each parameter's value is salted.
pub(super) fn effect_digest(effect: &Effect, params: &Value, salt: &[u8]) -> String {
    let value = |expr: &ValueExpr| match &expr.param {
        Some(name) => {
            let digest = salted(salt, &format!("effect_param:{name}"), &[&canon::utf8(&params[name])]);
            json!({"opaque_param": name, "sha256": digest})
        }
        None => json!(expr.literal),
    };
    digest(effect, &value)
}

/// The reference's digest of a resolved effect.
pub fn contract_hash(effect: &Effect) -> String {
    digest(effect, &|expr| json!(expr.literal.as_deref().unwrap_or_default()))
}

fn digest(effect: &Effect, value: &dyn Fn(&ValueExpr) -> Value) -> String {
    let record = |fields: &BTreeMap<String, ValueExpr>| -> Value {
        fields.iter().map(|(field, expr)| (field.clone(), value(expr))).collect()
    };
    let mut terms = json!({
        "kind": effect.kind,
        "match": record(&effect.selector),
        "field": effect.field,
        "value": effect.value.as_ref().map(value),
        "expected_count": effect.expected_count,
        "idempotency_key": effect.idempotency_key.as_ref().map(value),
        "key_field": effect.key_field,
        "forbid_collateral_loss": effect.forbid_collateral_loss,
    });
    let flags = [
        ("count_new_only", effect.count_new_only),
        ("forbid_collateral_change", effect.forbid_collateral_change),
    ];
    for (key, _) in flags.into_iter().filter(|(_, set)| *set) {
        terms[key] = true.into();
    }
    if effect.kind == EffectKind::ExactNewSet {
        terms["new_records"] = effect.new_records.iter().map(record).collect();
        terms["identity_field"] = json!(effect.identity_field);
    }
    tagged(canon::ascii(&terms))
}
