//! Checks an effect receipt: its signature or local seal, and that its evidence agrees with it.
//!
//! The signature inside a receipt names the vendor's service as its issuer, so we never make one.

use crate::disk::{self, about, is_hex32, is_seconds};
use crate::key::seal_signed;
use crate::registry::{KeyStatus, Registry};
use crate::seal::{self, Seal};
use crate::{Result, without};
use jiff::Timestamp;
use oaf_model::verify::is_opaque_id;
use oaf_model::{canon, parse};
use serde::Serialize;
use serde_json::{Map, Value};
use std::path::Path;

const RECEIPT_SCHEMA: &str = "openadapt.effect-receipt/v1";
const SIGNATURE_SCHEMA: &str = "openadapt.effect-seal-signature/v1";
const VENDOR: &str = "openadapt-cloud:unattested-verifier";
const SIGNATURE_KEYS: &str =
    "schema issuer algorithm key_id receipt_schema receipt_sha256 run_id issued_at signature";
const IDS: &str = "receipt_id execution_id workflow_version qualification_id environment_id runner_id nonce";
const DIGESTS: &str = "workflow_digest evidence_digest executor_ref_sha256";
const REPEATED: &str = "schema_version executor_kind effect_verdict verification_tier outcome";
const OTHER_KEYS: &str = "oracle_tier contracts delivery_uncertain compensation_effect_verified issued_at \
    checked_how checked remediates correlation_id seal_signature";

/// A reason for refusing, as `verify-run --check` names it.
type Checked<T = ()> = std::result::Result<T, &'static str>;

/// Serialises as what `verify-run --check` prints.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ReceiptCheck {
    /// It is genuine, and its outcome is verified or one that the caller accepts.
    pub ok: bool,
    /// It is genuine.
    pub verified: bool,
    /// It claims a verified outcome, whether or not it is genuine.
    pub verified_outcome: bool,
    pub reason: &'static str,
    /// As far as the check got: `outcome` and its neighbours, `evidence_bound`, `issuer`, `key_id`.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

/// Checks a receipt by the vendor's signature in it.
pub fn check(document: &Value, registry: &Registry, accept_outcomes: &[String]) -> ReceiptCheck {
    check_with(document, registry, accept_outcomes, || Err("unsigned"))
}

/// The same, but a receipt without that signature may have a local seal beside it.
pub fn check_file(path: &Path, registry: &Registry, accept_outcomes: &[String]) -> Result<ReceiptCheck> {
    let bytes = oaf_store::files::read(path, disk::MAX_BYTES).map_err(about("subject_unreadable", path))?;
    let document = parse::document(&bytes).map_err(about("malformed", path))?;
    let local_seal = || {
        let seal = Seal::load(&seal::path_for(path))?;
        seal.verify(&canon::sha256(&bytes), registry).map(|()| seal.key_id)
    };
    Ok(check_with(&document, registry, accept_outcomes, || {
        local_seal().map_err(|refusal| match refusal.code {
            "subject_mismatch" => "receipt_mismatch",
            "key_mismatch" => "bad_signature",
            "ambiguous_key" => "bad_registry",
            code => code,
        })
    }))
}

fn check_with(
    document: &Value,
    registry: &Registry,
    accept_outcomes: &[String],
    local_seal: impl FnOnce() -> Checked<String>,
) -> ReceiptCheck {
    let (receipt, evidence) = (document.get("receipt").unwrap_or(document), &document["evidence"]);
    let mut check = ReceiptCheck::default();
    let judge = || -> Checked {
        holds(receipt["schema_version"] == RECEIPT_SCHEMA, "no_effect_receipt")?;
        check.details.extend(REPEATED.split(' ').map(|key| (key.to_owned(), receipt[key].clone())));
        holds(is_well_formed(receipt) && outcome_is_earned(receipt), "malformed")?;
        check.verified_outcome = claims_verified(receipt);
        check.details.insert("evidence_bound".into(), evidence.is_object().into());
        let (issuer, key_id) = match &receipt["seal_signature"] {
            Value::Null => ("local", local_seal()?),
            signature => (VENDOR, vendor_key(signature, receipt, registry)?),
        };
        check.details.extend([("issuer".into(), issuer.into()), ("key_id".into(), key_id.into())]);
        if evidence.is_null() { Ok(()) } else { evidence_agrees(evidence, receipt) }
    };
    let verdict = { judge }();
    check.verified = verdict.is_ok();
    let accepted = accept_outcomes.iter().any(|outcome| receipt["outcome"] == *outcome);
    check.ok = check.verified && (check.verified_outcome || accepted);
    check.reason = match verdict {
        Err(reason) => reason,
        Ok(()) if check.verified_outcome => "verified",
        Ok(()) => "outcome_not_verified",
    };
    check
}

fn vendor_key(signature: &Value, receipt: &Value, registry: &Registry) -> Checked<String> {
    let fixed = [
        ("schema", SIGNATURE_SCHEMA),
        ("issuer", VENDOR),
        ("algorithm", "ed25519"),
        ("receipt_schema", RECEIPT_SCHEMA),
    ];
    let well_formed = has_only(signature, &[SIGNATURE_KEYS])
        && SIGNATURE_KEYS.split(' ').all(|key| signature[key].is_string())
        && fixed.iter().all(|(key, value)| signature[key] == *value)
        && is_seconds(text(&signature["issued_at"]));
    holds(well_formed, "malformed")?;
    let digest = canon::sha256(canon::utf8(&without(receipt, "seal_signature")));
    let bound = signature["receipt_sha256"] == digest && signature["run_id"] == receipt["execution_id"];
    holds(bound, "receipt_mismatch")?;
    let key = registry.key(text(&signature["key_id"]));
    let key =
        key.map_err(|refusal| if refusal.code == "unknown_key" { refusal.code } else { "bad_registry" })?;
    // The vendor retires keys by revoking them, and what they signed before then stands.
    let in_time = key.revoked_at.as_deref().is_some_and(|at| text(&signature["issued_at"]) < at);
    holds(key.status == KeyStatus::Active || in_time, "revoked_key")?;
    holds(seal_signed(&key.public_key, SIGNATURE_SCHEMA, signature), "bad_signature")?;
    Ok(key.key_id.clone())
}

fn is_well_formed(receipt: &Value) -> bool {
    has_only(receipt, &[IDS, DIGESTS, REPEATED, OTHER_KEYS])
        && IDS.split(' ').all(|key| is_opaque_id(text(&receipt[key])))
        && DIGESTS.split(' ').all(|key| is_digest("sha256:", &receipt[key]))
        && is_seconds(text(&receipt["issued_at"]))
        && receipt["outcome"].is_string()
        && receipt["contracts"].is_object()
        && is_one_of(&receipt["executor_kind"], "flow_replay agent script human unknown")
        && is_one_of(&receipt["effect_verdict"], "CONFIRMED REFUTED INDETERMINATE")
        && is_one_of(&receipt["verification_tier"], "independent_readback screen_readback unchecked")
}

fn claims_verified(receipt: &Value) -> bool {
    is_one_of(&receipt["outcome"], "verified rolled_back_verified")
}

/// The outcome follows from the receipt's own findings.
fn outcome_is_earned(receipt: &Value) -> bool {
    let (outcome, parts) = (&receipt["outcome"], &receipt["checked"]);
    let every_part_held = parts["delta"] == "held"
        && parts["frame"] == "held"
        && is_one_of(&parts["source"], "held instruction")
        && (parts["coverage"].is_null() || parts["coverage"]["policy"] == "met");
    let passed = |name| receipt["contracts"][format!("{name}_passed")] == true;
    let proven = receipt["effect_verdict"] == "CONFIRMED"
        && receipt["verification_tier"] == "independent_readback"
        && matches!(receipt["oracle_tier"].as_u64(), Some(2 | 3))
        && ["authorization", "identity", "postcondition", "effect"].into_iter().all(passed)
        && (parts.is_null() || every_part_held);
    (proven || !claims_verified(receipt))
        && (outcome == "rolled_back_verified") == (receipt["compensation_effect_verified"] == true)
        && (outcome != "reconciliation_required" || receipt["delivery_uncertain"] == true)
}

/// Whether the evidence is the receipt's own, salted and in time. The error is a reason of `--check`.
pub fn evidence_agrees(evidence: &Value, receipt: &Value) -> Checked {
    let (readback, authorization) = (&evidence["readback"], &evidence["authorization"]);
    let said_twice = [
        (&evidence["effect_verdict"], &receipt["effect_verdict"]),
        (&evidence["executor"]["kind"], &receipt["executor_kind"]),
        (&readback["verification_tier"], &receipt["verification_tier"]),
        (&readback["checked_how"], &receipt["checked_how"]),
        (&evidence["checked"], &receipt["checked"]),
        (&evidence["frame"]["status"], &receipt["checked"]["frame"]),
    ];
    let bound = receipt["evidence_digest"] == crate::tagged_digest(evidence);
    holds(bound && said_twice.iter().all(|(here, there)| here == there), "evidence_mismatch")?;

    let has_baseline = !readback["baseline_sha256"].is_null();
    let salted = |value| is_digest("hmac-sha256:", value);
    let all_salted = evidence["salting"]["scheme"] == "openadapt.run-salt/v1"
        && is_digest("sha256:", &evidence["salting"]["salt_commitment"])
        && salted(&evidence["executor"]["run_record_sha256"])
        && salted(&authorization["reference_sha256"])
        && (!has_baseline || salted(&readback["baseline_sha256"]));
    holds(all_salted, "unsalted")?;

    let seconds = |value| text(value).parse().ok().map(Timestamp::as_second);
    let age = seconds(&readback["read_at"]).zip(seconds(&readback["baseline_read_at"])).map(|(a, b)| a - b);
    let window = 0..=readback["max_execution_window_s"].as_i64().unwrap_or(-1);
    let fresh = age.is_some_and(|age| window.contains(&age));
    holds(if has_baseline { fresh } else { readback["baseline_read_at"].is_null() }, "baseline_window")?;
    let admitted = receipt["contracts"]["authorization_passed"] == false;
    holds(authorization["self_approved"] != true || admitted, "self_approved")?;
    holds(seconds(&receipt["issued_at"]) >= seconds(&readback["read_at"]), "issued_before_read")
}

fn holds(condition: bool, otherwise: &'static str) -> Checked {
    condition.then_some(()).ok_or(otherwise)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_one_of(value: &Value, words: &str) -> bool {
    words.split(' ').any(|word| value == word)
}

fn is_digest(tag: &str, value: &Value) -> bool {
    text(value).strip_prefix(tag).is_some_and(is_hex32)
}

fn has_only(value: &Value, lists: &[&str]) -> bool {
    let known = |key: &String| lists.iter().flat_map(|list| list.split(' ')).any(|known| known == key);
    value.as_object().is_some_and(|members| members.keys().all(known))
}
