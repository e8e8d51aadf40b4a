//! What a grant lets a delegate do, checked by the saver on an answer that anybody may have written.

use jiff::{SignedDuration, Timestamp};
use oaf_trust::ApproverKey;
use oaf_trust::approval::{ApprovalStore, Identity, Question, Reply, Request};
use oaf_trust::grant::{CLINICAL_WRITE, Grant, IRREVERSIBLE, Kind, SignedGrant};
use oaf_trust::principals::{Principals, Role};
use oaf_trust::roster::Approvers;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;

const DOMAIN: &str = "openadapt-flow.approval.approver-grant/v1";

/// Ada is on the roster, and Pat signs grants.
struct Office {
    dir: tempfile::TempDir,
    pat: ApproverKey,
    approvers: Approvers,
}

impl Office {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let [ada, pat, bot] = [(); 3].map(|()| ApproverKey::generate().unwrap());
        let approvers = Approvers::find(Some(dir.path()), Some(&ada.public_key()), &|_| None).unwrap();
        approvers.init("ada", &ada).unwrap();
        Principals::register(dir.path(), Role::PolicySigner, "pat", &pat.public_key()).unwrap();
        Principals::register(dir.path(), Role::Agent, "checker", &bot.public_key()).unwrap();
        Self { dir, pat, approvers }
    }

    fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Signed whether it holds or not.
    fn grant(&self, key: &ApproverKey, change: impl FnOnce(&mut Value)) -> SignedGrant {
        let allowed = json!({"consequential": ["agent", "system"]});
        let draft = json!({
            "grant_id": "g", "signer": "pat", "signed_at": hours(-2), "expires_at": hours(2),
            "delegates": ["checker", "filer", "ada"], "approver_policy": {"allowed": allowed},
        });
        fs::write(self.path().join("draft.json"), draft.to_string()).unwrap();
        let mut grant = json!(Grant::load(&self.path().join("draft.json")).unwrap());
        change(&mut grant);
        let signature = key.sign(DOMAIN, &grant, "");
        let signed = json!({"grant": grant, "signer_public_key": key.public_key(), "signature": signature});
        serde_json::from_value(signed).unwrap()
    }

    fn saver(&self, grant: SignedGrant) -> ApprovalStore {
        ApprovalStore::of_saver(self.path(), self.approvers.clone(), Some(grant))
    }

    /// A request of a run that `filer` started, and `checker`'s yes to it.
    fn answered(&self, grant: SignedGrant, step_class: Option<&'static str>) -> oaf_trust::Result<Request> {
        let saver = self.saver(grant);
        let request = saver.ask(&Question {
            run_id: "run".into(),
            workflow_name: "add-claim".into(),
            step_id: "save".into(),
            started_by: Some("agent:Filer".into()),
            screenshot_png: b"picture",
            form_state_sha256: format!("sha256:{}", "0".repeat(64)),
            step_class,
            ..Question::default()
        })?;
        let (request_id, request_sha256) = (&request.request_id, &request.digest());
        let reply =
            Reply { request_id, request_sha256, decline: None, decided_by: "automation", route: "local_cli" };
        let checker = Identity::delegate(Kind::Agent, "checker", None, "local_cli")?;
        ApprovalStore::new(self.path(), self.approvers.clone())
            .answer_as(reply, checker)
            .map(|_| request.clone())
    }
}

fn hours(from_now: i64) -> String {
    (Timestamp::now() + SignedDuration::from_hours(from_now)).to_string()
}

#[test]
fn the_grant_is_checked_when_the_yes_is_spent() {
    let office = Office::new();
    let (pat, sound) = (&office.pat, office.grant(&office.pat, |_| ()));
    let request = office.answered(sound.clone(), None).unwrap();
    let mut widened = sound.clone();
    widened.grant.delegates.push("another".into());
    for (grant, code) in [
        (office.grant(pat, |it| it["expires_at"] = hours(-1).into()), "approver_grant_expired"),
        (office.grant(pat, |it| it["signed_at"] = hours(1).into()), "approver_grant_not_yet_valid"),
        (office.grant(pat, |it| it["expires_at"] = hours(24 * 368).into()), "approver_grant_unreadable"),
        (office.grant(pat, |it| it["signer"] = "eve".into()), "approver_grant_signer_unregistered"),
        (office.grant(pat, |it| it["workflows"] = json!(["other"])), "workflow_not_in_grant"),
        (office.grant(pat, |it| it["grant_id"] = "other".into()), "policy_ref_mismatch"),
        (office.grant(&ApproverKey::generate().unwrap(), |_| ()), "approver_grant_signer_key_mismatch"),
        (widened, "approver_grant_signature_invalid"),
    ] {
        assert_eq!(office.saver(grant).consume(&request).unwrap_err().code, code);
    }
    assert_eq!(office.saver(sound).consume(&request).unwrap().by(), Some("checker"));
}

#[test]
fn a_delegate_passes_for_nobody_that_it_can_be_told_from() {
    let office = Office::new();
    let grant = office.grant(&office.pat, |_| ());
    let request = office.answered(grant.clone(), None).unwrap();
    let path = office.path().join(format!("item-approval/answer-{}.json", request.request_id));
    let sound: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    for (place, value, code) in [
        ("/decided_by", json!("human"), "answer_fields_inconsistent"),
        ("/route", json!("decision_portal"), "route_not_allowed"),
        ("/approver", Value::Null, "not_decided_by_a_person"),
        ("/approver/kind", json!("person"), "not_decided_by_a_person"),
        ("/approver/kind", json!("system"), "approver_kind_not_allowed"),
        ("/approver/kind", json!("rule"), "approver_invalid"),
        ("/approver/auth", json!("signed_webhook"), "answer_fields_inconsistent"),
        ("/approver/id", json!("ada"), "approver_invalid"),
        ("/approver/id", json!("Checker"), "delegate_not_in_grant"),
        ("/approver/id", json!("filer"), "self_approval"),
        ("/approver/on_behalf_of", json!("FILER"), "self_approval"),
    ] {
        let mut answer = sound.clone();
        *answer.pointer_mut(place).unwrap() = value;
        fs::write(&path, answer.to_string()).unwrap();
        assert_eq!(office.saver(grant.clone()).consume(&request).unwrap_err().code, code, "{answer}");
    }
}

#[test]
fn a_class_of_save_must_be_granted_and_a_clinical_one_opted_into() {
    let office = Office::new();
    let refusal = |class| office.answered(office.grant(&office.pat, |_| ()), Some(class)).unwrap_err().code;
    assert_eq!(refusal(IRREVERSIBLE), "approver_kind_not_allowed");
    assert_eq!(refusal(CLINICAL_WRITE), "clinical_write_needs_opt_in");
    let opted_in = office.grant(&office.pat, |it| {
        it["approver_policy"]["allowed"][CLINICAL_WRITE] = json!(["agent"]);
        it["approver_policy"]["clinical_write_opt_in_sha256"] = format!("sha256:{}", "a".repeat(64)).into();
    });
    office.answered(opted_in, Some(CLINICAL_WRITE)).unwrap();
}

#[test]
fn a_name_has_one_key_and_a_key_one_role() {
    let office = Office::new();
    let (pats, new) = (office.pat.public_key(), ApproverKey::generate().unwrap().public_key());
    let register = |role, name, key| Principals::register(office.path(), role, name, key);
    register(Role::PolicySigner, "pat", &pats).unwrap();
    for (role, name, key) in [
        (Role::PolicySigner, "pat", &new),
        (Role::Agent, "Pat", &new),
        (Role::Agent, "other", &pats),
        (Role::PolicySigner, "agent:other", &new),
    ] {
        assert_eq!(register(role, name, key).unwrap_err().code, "principal_invalid", "{name}");
    }
    assert_eq!(Principals::load(office.path()).unwrap().holder(&pats), Some((Role::PolicySigner, "pat")));
}
