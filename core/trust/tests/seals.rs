//! Seals, the registry and receipts.

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signer, SigningKey};
use oaf_model::canon;
use oaf_trust::seal::{self, SubjectKind};
use oaf_trust::{Registry, SealKey, receipt};
use serde_json::{Value, json};
use std::fs;
use std::path::Path;

fn key(home: &Path) -> SealKey {
    SealKey::find(Some(home), None, &|_| None).unwrap()
}

#[test]
fn racers_agree_on_one_key_and_lose_no_pin() {
    let dir = tempfile::tempdir().unwrap();
    let (home, registry) = (dir.path(), &dir.path().join("keys.json"));
    let start = &std::sync::Barrier::new(8);
    let race = move |number: usize| {
        start.wait();
        let shared = key(home).id();
        assert!(Registry::pin(registry, &key(&home.join(number.to_string()))).unwrap());
        shared
    };
    std::thread::scope(|scope| {
        let racers: Vec<_> = (0..8).map(|number| scope.spawn(move || race(number))).collect();
        racers.into_iter().for_each(|racer| assert_eq!(racer.join().unwrap(), key(home).id()));
    });
    assert_eq!(Registry::load(registry).unwrap().keys.len(), 8);
}

#[test]
fn the_environment_chooses_the_key() {
    let dir = tempfile::tempdir().unwrap();
    let spec = format!("file:{}", dir.path().join("k.pem").display());
    let made = SealKey::create(&spec).unwrap();
    assert_eq!(SealKey::create(&spec).err().unwrap().code, "key_exists");
    let find =
        |spec: &str| SealKey::find(None, None, &|name| (name == "OPENADAPT_SEAL_KEY").then(|| spec.into()));
    assert_eq!(find(&spec).unwrap().id(), made.id());
    assert_eq!(
        find("pkcs11:pin-value=1234").err().unwrap().message,
        "pkcs11 keys are not supported; use file:PATH"
    );
    assert_eq!(SealKey::find(None, None, &|_| Some(spec.clone())).err().unwrap().code, "key_config_conflict");
    assert!(seal::enabled(&|_| None) && !seal::enabled(&|_| Some(" OFF".into())));
}

#[test]
fn each_fault_in_a_sealed_run_has_its_code() {
    let dir = tempfile::tempdir().unwrap();
    let (run, pins) = (dir.path(), &dir.path().join("keys.json"));
    let (ours, other) = (key(run), key(&run.join("other")));
    let trusted = Registry::of(&ours);
    let code = |registry: &Registry| seal::verify(run, None, registry).unwrap_err().code;
    fs::write(run.join("report.json"), r#"{"execution_outcome": "HALTED", "name": "Zoë"}"#).unwrap();
    assert_eq!(code(&trusted), "unsigned");
    let made = seal::seal_run(run, &ours).unwrap();
    assert_eq!(made.outcome.as_deref(), Some("HALTED"));
    assert_eq!(seal::verify(run, None, &trusted).unwrap(), made);
    assert_eq!(seal::seal_run(run, &other).unwrap(), made);

    assert_eq!(code(&Registry::of(&other)), "unknown_key");
    assert_eq!(
        code(&Registry::from_value(json!([trusted.keys[0], trusted.keys[0]])).unwrap()),
        "ambiguous_key"
    );
    Registry::pin(pins, &ours).unwrap();
    let at = Registry::revoke(pins, &ours.id(), Some("2990-01-01T00:00:00Z")).unwrap();
    assert_eq!(Registry::revoke(pins, &ours.id(), Some("2999-01-01T00:00:00Z")).unwrap(), at);
    assert!(!Registry::pin(pins, &ours).unwrap());
    assert_eq!(code(&Registry::load(pins).unwrap()), "revoked_key");

    for (member, value, expected) in [
        ("outcome", "VERIFIED", "bad_signature"),
        ("public_key", &other.public_key(), "key_mismatch"),
        ("extra", "", "malformed"),
        ("schema", "openadapt.local-seal/v2", "malformed"),
    ] {
        let mut changed = json!(made);
        changed[member] = value.into();
        fs::write(run.join("seal.json"), changed.to_string()).unwrap();
        assert_eq!(code(&trusted), expected);
    }
    fs::write(run.join("report.json"), "{}").unwrap();
    fs::write(run.join("seal.json"), json!(made).to_string()).unwrap();
    assert_eq!(code(&trusted), "subject_mismatch");
    assert_eq!(seal::seal_run(run, &ours).unwrap_err().code, "already_sealed");
    assert!(seal::seal_file(pins, SubjectKind::File, None, Some(pins), &ours).is_err());
    Registry::load(pins).unwrap();
}

/// A receipt for a verified save, after `change` has had its way with the evidence.
fn receipt_with(change: impl FnOnce(&mut Value)) -> Value {
    let (digest, time) = (format!("sha256:{}", "a".repeat(64)), "2030-01-01T10:00:00Z");
    let salted = format!("hmac-{digest}");
    let checked = json!({"delta": "held", "frame": "held", "source": "instruction"});
    let mut evidence = json!({
        "effect_verdict": "CONFIRMED", "checked": checked, "frame": {"status": "held", "note": "é"},
        "executor": {"kind": "script", "run_record_sha256": salted},
        "authorization": {"reference_sha256": salted},
        "salting": {"scheme": "openadapt.run-salt/v1", "salt_commitment": digest},
        "readback": {"verification_tier": "independent_readback", "baseline_sha256": salted,
            "baseline_read_at": time, "read_at": time, "max_execution_window_s": 3600},
    });
    change(&mut evidence);
    let mut receipt = json!({
        "schema_version": "openadapt.effect-receipt/v1", "outcome": "verified", "issued_at": time,
        "workflow_digest": digest, "executor_ref_sha256": digest, "oracle_tier": 2, "checked": checked,
        "evidence_digest": format!("sha256:{}", canon::sha256(canon::utf8(&evidence))),
        "executor_kind": "script", "effect_verdict": "CONFIRMED", "verification_tier": "independent_readback",
        "contracts": {"authorization_passed": true, "identity_passed": true, "postcondition_passed": true,
            "effect_passed": true},
    });
    for id in
        "receipt_id execution_id workflow_version qualification_id environment_id runner_id nonce".split(' ')
    {
        receipt[id] = "opaque-id".into();
    }
    json!({"receipt": receipt, "evidence": evidence})
}

#[test]
fn a_locally_sealed_receipt_must_still_agree_with_its_evidence() {
    let dir = tempfile::tempdir().unwrap();
    let (ours, path) = (key(dir.path()), &dir.path().join("effect-receipt.json"));
    let check = |document: &Value, sealed: bool| {
        fs::write(path, document.to_string()).unwrap();
        if sealed {
            seal::seal_file(path, SubjectKind::Record, None, None, &ours).unwrap();
        }
        let check = receipt::check_file(path, &Registry::of(&ours), &[]).unwrap();
        assert_eq!(check.ok, check.reason == "verified");
        check.reason
    };
    let mut good = receipt_with(|_| ());
    assert_eq!(check(&good, false), "unsigned");
    assert_eq!(check(&good, true), "verified");
    good["receipt"]["outcome"] = "halted_before_effect".into();
    assert_eq!(check(&good, false), "receipt_mismatch");
    assert_eq!(check(&good, true), "outcome_not_verified");
    good["receipt"]["outcome"] = "verified".into();
    good["receipt"]["checked"]["frame"] = "not_checked".into();
    assert_eq!(check(&good, true), "malformed");
    assert_eq!(check(&json!([]), true), "no_effect_receipt");
    for (section, member, value, reason) in [
        ("frame", "status", json!("refuted"), "evidence_mismatch"),
        ("executor", "run_record_sha256", json!("plain"), "unsalted"),
        ("readback", "baseline_read_at", json!("2030-01-01T08:00:00Z"), "baseline_window"),
        ("authorization", "self_approved", json!(true), "self_approved"),
        ("readback", "read_at", json!("2030-01-01T10:00:01Z"), "issued_before_read"),
    ] {
        assert_eq!(check(&receipt_with(|evidence| evidence[section][member] = value), true), reason);
    }
}

#[test]
fn the_signature_inside_a_receipt_is_checked() {
    let test_key = SigningKey::from_bytes(&[7; 32]);
    let id = format!("seal-ed25519-{:.16}", canon::sha256(test_key.verifying_key()));
    let mut document = receipt_with(|_| ());
    let schema = "openadapt.effect-seal-signature/v1";
    let mut signature = json!({
        "schema": schema, "issuer": "openadapt-cloud:unattested-verifier", "algorithm": "ed25519", "key_id": id,
        "receipt_schema": "openadapt.effect-receipt/v1", "run_id": "opaque-id", "issued_at": "2030-01-01T10:00:00Z",
        "receipt_sha256": canon::sha256(canon::utf8(&document["receipt"])),
    });
    let signed = test_key.sign(format!("{schema}\0{}", canon::utf8(&signature)).as_bytes());
    signature["signature"] = BASE64_STANDARD.encode(signed.to_bytes()).into();
    document["receipt"]["seal_signature"] = signature;
    let reason = |document: &Value, revoked_at: &str| {
        let public = BASE64_STANDARD.encode(test_key.verifying_key());
        let keys =
            json!([{"key_id": id, "public_key": public, "status": "revoked", "revoked_at": revoked_at}]);
        receipt::check(document, &Registry::from_value(keys).unwrap(), &[]).reason
    };
    let later = "2031-01-01T00:00:00Z";
    assert_eq!(reason(&document, later), "verified");
    assert_eq!(reason(&document, "2030-01-01T10:00:00Z"), "revoked_key");
    assert_eq!(receipt::check(&document, &Registry::default(), &[]).reason, "unknown_key");
    document["receipt"]["seal_signature"]["issued_at"] = "2029-01-01T10:00:00Z".into();
    assert_eq!(reason(&document, later), "bad_signature");
    document["receipt"]["nonce"] = "another-nonce".into();
    assert_eq!(reason(&document, later), "receipt_mismatch");
}
