//! The effect receipt: what was checked and what was found, in counts, field names and salted digests.

use super::contract::{effect_digest, substrate_of, surface, writes_its_own_alibi};
use super::{salted_digest, tagged, utc};
use oaf_model::canon;
use oaf_model::check::{Effect, EffectKind};
use oaf_model::report::{EffectFinding, Judgement, Verdict};
use oaf_model::verify::{VerifyConfig, is_opaque_id};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const SCHEMA: &str = "openadapt.effect-receipt/v1";
const EXECUTOR_KINDS: [&str; 5] = ["flow_replay", "agent", "script", "human", "unknown"];
const APPROVER_KINDS: [&str; 4] = ["person", "rule", "agent", "system"];

/// One checked write. The salt stays on this machine.
#[derive(Clone, Serialize, Deserialize)]
pub struct Execution {
    pub id: String,
    pub salt: [u8; 32],
    /// When the baseline was read, in Unix seconds, and its digest.
    pub baseline: Option<(i64, String)>,
}

impl Execution {
    pub fn baseline_is_fresh(&self, config: &VerifyConfig, now: i64) -> bool {
        let age = self.baseline.as_ref().and_then(|(read_at, _)| u64::try_from(now - read_at).ok());
        age.is_some_and(|age| age <= config.max_execution_window_s)
    }
}

/// Who wrote, and on whose word. It is recorded, and none of it counts as evidence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Attestation {
    /// `executor_kind`, and optionally `executor_id`, `executor_build` and anything else.
    pub run_record: Value,
    /// What allowed the write, such as a ticket's number.
    pub authorization_ref: String,
    /// `kind`, `id` and `policy_ref`.
    pub approver: Option<Value>,
    /// The id of an earlier receipt that this write puts right.
    pub remediates: Option<String>,
    pub correlation_id: Option<String>,
    /// The parameters with their JSON types, for the digests. Without it each counts as text.
    pub typed_params: Option<Value>,
}

impl Attestation {
    pub fn new(run_record: Value, authorization_ref: impl Into<String>) -> Self {
        Self { run_record, authorization_ref: authorization_ref.into(), ..Self::default() }
    }

    pub fn executor_id(&self) -> Option<&str> {
        self.run_record["executor_id"].as_str().filter(|id| !id.is_empty())
    }

    /// Names the first thing that a receipt could not hold.
    pub fn validate(&self) -> Result<(), String> {
        let require = |holds: bool, otherwise: &str| if holds { Ok(()) } else { Err(otherwise.to_owned()) };
        let opaque = "must be 8 to 128 letters, digits and ._:- (an id, not a name or an address)";
        let record = &self.run_record;
        require(
            EXECUTOR_KINDS.iter().any(|kind| record["executor_kind"] == *kind),
            &format!("the run record needs an executor_kind, one of: {}", EXECUTOR_KINDS.join(", ")),
        )?;
        let (id, build) = (&record["executor_id"], &record["executor_build"]);
        require(id.is_null() || id.is_string(), "the run record's executor_id must be text")?;
        let all_text = build.as_object().is_some_and(|build| build.values().all(Value::is_string));
        require(build.is_null() || all_text, "the run record's executor_build must be an object of texts")?;
        require(!self.authorization_ref.trim().is_empty(), "the authorization reference is empty")?;
        for (name, id) in [("remediates", &self.remediates), ("correlation_id", &self.correlation_id)] {
            require(id.as_deref().is_none_or(is_opaque_id), &format!("{name} {opaque}"))?;
        }
        let Some(approver) = &self.approver else { return Ok(()) };
        let has_three = approver.as_object().is_some_and(|members| members.len() == 3);
        require(has_three, "the approver must have exactly kind, id and policy_ref")?;
        require(
            APPROVER_KINDS.iter().any(|kind| approver["kind"] == *kind),
            &format!("the approver's kind must be one of: {}", APPROVER_KINDS.join(", ")),
        )?;
        require(approver["id"].as_str().is_some_and(is_opaque_id), &format!("the approver's id {opaque}"))?;
        let digest = approver["policy_ref"].as_str().and_then(|text| text.strip_prefix("sha256:"));
        let is_hex =
            |hex: &str| hex.len() == 64 && hex.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
        require(digest.is_some_and(is_hex), "the approver's policy_ref must be sha256: and 64 hex digits")
    }
}

/// All that a receipt is made from.
pub struct Facts<'a> {
    pub config: &'a VerifyConfig,
    pub verifier_identity: &'a str,
    pub substrate: &'a str,
    /// 1 is the system of record, and only that can verify.
    pub tier: u8,
    pub params: &'a oaf_model::Params,
    pub execution: &'a Execution,
    pub attestation: &'a Attestation,
    pub judgement: &'a Judgement,
    /// How the stored record compares with the documents that its values came from, if any did.
    pub source: Option<Value>,
    /// When the read-back began and ended, in Unix seconds.
    pub read_at: i64,
    pub issued_at: i64,
    /// Random hex for the receipt's id and its nonce.
    pub random: [String; 2],
}

/// A receipt with its evidence, and why it has its outcome. The reason may quote values; the document never does.
pub fn issue(facts: &Facts) -> (Value, String) {
    let Facts { config, execution, attestation, judgement, .. } = facts;
    let baseline = execution.baseline.as_ref().filter(|_| execution.baseline_is_fresh(config, facts.read_at));
    let (how, strength, readback) = match facts.tier {
        _ if judgement.unreadable => ("unchecked", None, "unchecked"),
        1 => ("system_of_record", Some("independent_system_of_record"), "independent_readback"),
        2 => ("separate_session", Some("independent_session"), "screen_readback"),
        3 => ("reopened", Some("persisted_state_reacquisition"), "screen_readback"),
        _ => ("same_screen", Some("immediate_screen_confirmation"), "screen_readback"),
    };
    let any = |verdict| judgement.effects.iter().any(|finding| finding.verdict == verdict);
    let delta = [Verdict::Indeterminate, Verdict::Refuted].into_iter().find(|verdict| any(*verdict));
    let delta = delta.unwrap_or(Verdict::Confirmed);
    let landed = judgement.write_is_right && readback == "independent_readback";
    let frame = match (judgement.unexpected.is_empty(), judgement.audited && baseline.is_some()) {
        (false, _) => "refuted",
        (true, true) => "held",
        (true, false) => "not_checked",
    };
    let executor = attestation.executor_id().unwrap_or("unidentified");
    let self_approved = attestation.approver.as_ref().map(|approver| approver["id"] == executor);

    let source = facts.source.clone().unwrap_or_else(|| json!({"status": "instruction"}));

    // There is no "halted before effect": a write that we did not hold back may still land.
    let unsettled = |why: &str| ("reconciliation_required", why.to_owned());
    let (outcome, reason) = match judgement.verdict {
        Verdict::Refuted | Verdict::Indeterminate => unsettled(&judgement.reason),
        _ if frame != "held" => unsettled(
            "the store holds these values, but with no usable baseline nothing shows who wrote them",
        ),
        _ if !landed => unsettled("the save shows, but only a read of the system of record can verify it"),
        _ if source["status"] == "refuted" => {
            let names = source.get("mismatched_fields").unwrap_or(&source["params_differ_from_provenance"]);
            unsettled(&format!("the saved record differs from its source document in {names}"))
        }
        _ if source["status"] == "not_checked" => unsettled(&format!(
            "the save landed, but not every value could be compared with its source document: {}",
            source["fields"]
        )),
        _ if self_approved == Some(true) => {
            ("rejected_policy", "the save itself is right, but its executor approved it".to_owned())
        }
        _ => ("verified", judgement.reason.clone()),
    };

    let kind = &attestation.run_record["executor_kind"];
    let build = Some(&attestation.run_record["executor_build"]).filter(|build| !build.is_null());
    let verdict = label(if frame == "refuted" { Verdict::Refuted } else { delta });
    let unproven = if delta == Verdict::Refuted { "refuted" } else { "not_checked" };
    let checked =
        json!({"delta": if landed { "held" } else { unproven }, "frame": frame, "source": source["status"]});
    let terms = json!({"verifier_identity": facts.verifier_identity, "effects": config.effects});
    let contract = canon::sha256(canon::utf8(&terms));
    let params = attestation.typed_params.clone().unwrap_or_else(|| json!(facts.params));
    let effects = config.effects.iter().zip(&judgement.effects);
    let evidence = json!({
        "schema_version": "openadapt.effect-evidence/v1",
        "executor": {
            "kind": kind,
            "ref_sha256": tagged(executor),
            "build_sha256": build.map(|build| tagged(canon::utf8(build))),
            "run_record_sha256": salted_digest(&execution.salt, "run_record", &attestation.run_record),
            "claims_counted_as_evidence": false,
        },
        "authorization": {
            "reference_sha256":
                salted_digest(&execution.salt, "authorization_reference", &json!(attestation.authorization_ref)),
            "evaluated_by_verifier": false,
            "approver": attestation.approver,
            "self_approved": self_approved,
        },
        "salting": {"scheme": "openadapt.run-salt/v1", "salt_commitment": tagged(execution.salt)},
        "contract": {
            "contract_sha256": format!("sha256:{contract}"),
            "minimum_effect_strength": config.minimum_effect_strength,
        },
        "readback": {
            "verifier_identity": facts.verifier_identity,
            "verification_tier": readback,
            "checked_how": how,
            "baseline_sha256": baseline.map(|(_, digest)| digest),
            "baseline_read_at": baseline.map(|(read_at, _)| utc(*read_at)),
            "read_at": utc(facts.read_at),
            "max_execution_window_s": config.max_execution_window_s,
            "effects": Vec::from_iter(effects.map(|(effect, finding)| effect_row(facts, effect, finding, &params))),
        },
        "frame": frame_evidence(config, judgement, frame),
        "source": source,
        "checked": checked,
        "verifier": {"name": "openadapt-flow verify-run", "model_calls": 0},
        "effect_verdict": verdict,
    });

    // We cannot see inside another executor, so the receipt promises neither of these for it.
    let opaque_executor = kind != "flow_replay";
    let mut receipt = json!({
        "schema_version": SCHEMA,
        "receipt_id": format!("receipt-{}", facts.random[0]),
        "nonce": format!("nonce-{}", facts.random[1]),
        "execution_id": execution.id,
        "workflow_digest": format!("sha256:{contract}"),
        "workflow_version": format!("contract-{contract:.16}"),
        "qualification_id": config.qualification_id,
        "environment_id": config.environment_id,
        "runner_id": format!("executor-{:.16}", canon::sha256(executor)),
        "oracle_tier": if judgement.unreadable { 0 } else { 3_u8.saturating_sub(facts.tier) },
        "outcome": outcome,
        "contracts": {
            "authorization_passed": outcome == "verified",
            "identity_passed": landed,
            "postcondition_passed": landed && frame == "held",
            "effect_passed": landed,
            "minimum_effect_strength": config.minimum_effect_strength,
            "observed_effect_strength": strength,
            "model_used": opaque_executor,
            "external_network_used": opaque_executor,
        },
        "delivery_uncertain": outcome == "reconciliation_required",
        "compensation_effect_verified": false,
        "evidence_digest": tagged(canon::utf8(&evidence)),
        "issued_at": utc(facts.issued_at.max(facts.read_at)),
        "executor_kind": kind,
        "executor_ref_sha256": tagged(executor),
        "effect_verdict": verdict,
        "verification_tier": readback,
        "checked_how": how,
        "checked": checked,
    });
    for (key, id) in
        [("remediates", &attestation.remediates), ("correlation_id", &attestation.correlation_id)]
    {
        if let Some(id) = id {
            receipt[key] = json!(id);
        }
    }
    (json!({"schema_version": SCHEMA, "receipt": receipt, "evidence": evidence}), reason)
}

fn effect_row(facts: &Facts, effect: &Effect, finding: &EffectFinding, params: &Value) -> Value {
    let counted = finding.verdict != Verdict::Indeterminate;
    json!({
        "effect_contract_hash": effect_digest(effect, params, &facts.execution.salt),
        "kind": effect.kind,
        "substrate": substrate_of(surface(effect).unwrap_or(&effect.table), &facts.config.verifier, facts.substrate),
        "flow_verification_tier": facts.tier,
        "verdict": label(finding.verdict),
        "observed_effect": finding.observed,
        "observed_count": counted.then_some(finding.observed_count),
        "expected_count": (effect.kind != EffectKind::FieldEquals).then_some(effect.expected_count),
        "unavailable": facts.judgement.unreadable,
        "stale": false,
        "collateral_change_checked": facts.judgement.audited,
    })
}

fn frame_evidence(config: &VerifyConfig, judgement: &Judgement, status: &str) -> Value {
    let (frame, others) = (config.frame.clone().unwrap_or_default(), &judgement.others);
    let attribution = match &frame.attribution {
        Some(_) if writes_its_own_alibi(config) => json!("attribution_refused"),
        Some(rule) => json!(rule.kind),
        None => json!("none"),
    };
    json!({
        "status": status,
        "frame_sha256": tagged(canon::ascii(&json!(frame))),
        "attribution": attribution,
        "records_compared": others.compared,
        "collateral_count": others.collateral,
        "collateral_fields": others.fields,
        "collateral_kinds": others.kinds,
        "concurrent_count": others.concurrent,
        "unattributed_count": others.unattributed,
        "target_changed_by_other": others.on_target,
    })
}

fn label(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Confirmed => "CONFIRMED",
        Verdict::Refuted => "REFUTED",
        Verdict::Indeterminate => "INDETERMINATE",
    }
}
