//! Approver keys, the roster, and the life of one approval.

use oaf_trust::approval::{
    ApprovalStore, DESKTOP_ROUTE, DeclineReason, Details, Field, Question, Reply, Request, Status,
};
use oaf_trust::roster::Approvers;
use oaf_trust::{ApproverKey, Result};
use std::fs;
use std::path::Path;
use std::time::Duration;

/// A roster with Ada as its root and Ben added, and a run that Ada started.
struct Office {
    dir: tempfile::TempDir,
    ada: ApproverKey,
    ben: ApproverKey,
    approvers: Approvers,
    store: ApprovalStore,
}

impl Office {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let (ada, ben) = (ApproverKey::generate().unwrap(), ApproverKey::generate().unwrap());
        let approvers = Approvers::find(Some(dir.path()), Some(&ada.public_key()), &|_| None).unwrap();
        approvers.init("ada", &ada).unwrap();
        approvers.add("ben", &ben.public_key(), &ada).unwrap();
        Self { store: ApprovalStore::new(dir.path(), approvers.clone()), dir, ada, ben, approvers }
    }

    fn ask(&self, life: Option<Duration>) -> Request {
        let field = Field { label: "Café".into(), before: None, after: Some("😀".repeat(600)) };
        let question = Question {
            run_id: "run".into(),
            workflow_name: "add-claim".into(),
            step_id: "save".into(),
            started_by: Some("Ada".into()),
            screenshot_png: b"picture",
            form_state_sha256: format!("sha256:{}", "0".repeat(64)),
            details: Details { fields: vec![field; 30], ..Details::default() },
            life,
            ..Question::default()
        };
        self.store.ask(&question).unwrap()
    }

    fn answer(&self, request: &Request, decline: Option<DeclineReason>, key: &ApproverKey) -> Result<()> {
        let (request_id, request_sha256) = (&request.request_id, &request.digest());
        let reply = Reply { request_id, request_sha256, decline, decided_by: "human", route: DESKTOP_ROUTE };
        self.store.answer(reply, key).map(drop)
    }
}

#[track_caller]
fn code<T>(result: Result<T>) -> &'static str {
    result.err().expect("it should be refused").code
}

fn edit(path: &Path, from: &str, to: &str) {
    fs::write(path, fs::read_to_string(path).unwrap().replace(from, to)).unwrap();
}

#[test]
fn a_key_opens_with_its_passphrase_here_and_in_openssl() {
    let office = Office::new();
    let (path, plain) = (office.dir.path().join("ada.pem"), office.dir.path().join("plain.pem"));
    let env = |_: &str| Some("pass phrasé".to_owned());
    assert_eq!(code(office.ada.save(&path, &|_| None)), "approver_key_unusable");
    office.ada.save(&path, &env).unwrap();
    assert_eq!(ApproverKey::load(&path, &env).unwrap().public_key(), office.ada.public_key());
    assert_eq!(code(ApproverKey::load(&path, &|_| Some("wrong".into()))), "approver_key_unusable");
    let mut openssl = std::process::Command::new("openssl");
    openssl.args(["pkey", "-passin", "pass:pass phrasé", "-in"]).arg(&path).arg("-out").arg(&plain);
    assert!(openssl.status().unwrap().success());
    assert!(ApproverKey::load(&plain, &env).err().unwrap().message.contains("no passphrase"));
}

#[test]
fn the_roster_takes_only_sound_changes_and_notices_lost_ones() {
    let Office { dir, ada, ben, approvers, .. } = Office::new();
    let (stranger, path) = (ApproverKey::generate().unwrap(), dir.path().join("approvers.json"));
    assert_eq!(code(approvers.init("cy", &stranger)), "approver_roster_exists");
    assert_eq!(code(approvers.add("cy", &stranger.public_key(), &stranger)), "approver_signer_unregistered");
    assert_eq!(code(approvers.add("Agent:x", &stranger.public_key(), &ada)), "approver_invalid");
    assert_eq!(code(approvers.add("cy", &ben.public_key(), &ada)), "approver_invalid");
    assert_eq!(code(approvers.remove("ada", &ada.public_key(), &ben)), "approver_invalid");
    let rooted = |root| Approvers { root, ..approvers.clone() }.list();
    assert_eq!(code(rooted(None)), "approver_root_unpinned");
    assert_eq!(code(rooted(Some(ben.public_key()))), "approver_root_mismatch");

    let with_ben = fs::read(&path).unwrap();
    approvers.remove("ben", &ben.public_key(), &ada).unwrap();
    assert_eq!(Vec::from_iter(approvers.list().unwrap()), [("ada".to_owned(), ada.public_key())]);
    edit(&path, "\"ben\"", "\"cy\"");
    assert_eq!(code(approvers.list()), "approver_roster_unreadable");
    fs::write(&path, with_ben).unwrap();
    assert_eq!(code(approvers.list()), "approver_roster_rolled_back");
}

#[test]
fn an_approval_is_spent_exactly_once() {
    let office = Office::new();
    let (store, request) = (&office.store, office.ask(None));
    assert_eq!(store.request(&request.request_id).unwrap(), request);
    assert_eq!(store.wait(&request, Duration::from_millis(5)).unwrap(), None);
    assert_eq!(code(store.consume(&request)), "approval_wait_timed_out");
    assert_eq!(store.show(false).unwrap()["requests"][0]["request_sha256"], request.digest());
    office.answer(&request, None, &office.ben).unwrap();
    assert_eq!(code(office.answer(&request, None, &office.ben)), "request_approved");
    let results: Vec<_> = std::thread::scope(|scope| {
        let racers: Vec<_> = (0..8).map(|_| scope.spawn(|| store.consume(&request))).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    let refusals: Vec<_> = results.into_iter().filter_map(Result::err).map(|refusal| refusal.code).collect();
    assert_eq!(refusals, ["approval_already_used"; 7]);
    assert!(store.show(false).unwrap()["requests"][0].is_null());
    assert_eq!(store.show(true).unwrap()["requests"][0]["status"], "used");
}

#[test]
fn an_answer_that_would_not_count_is_not_written() {
    let office = Office::new();
    let request = office.ask(None);
    assert_eq!(code(office.answer(&request, None, &office.ada)), "self_approval");
    assert_eq!(
        code(office.answer(&request, None, &ApproverKey::generate().unwrap())),
        "human_approver_unregistered"
    );
    let other = Request { step_index: 9, ..request.clone() };
    assert_eq!(code(office.answer(&other, None, &office.ben)), "request_digest_mismatch");
    fs::write(office.dir.path().join(&request.screenshot), "another picture").unwrap();
    assert_eq!(code(office.answer(&request, None, &office.ben)), "frame_digest_mismatch");
    assert_eq!(office.store.status(&request), Status::Waiting);
    assert_eq!(code(office.store.request("../approvers")), "request_unknown");

    let brief = office.ask(Some(Duration::ZERO));
    assert_eq!(code(office.store.wait(&brief, Duration::from_secs(60))), "request_expired");
    assert_eq!(code(office.answer(&brief, None, &office.ben)), "request_expired");
}

#[test]
fn only_an_untouched_yes_from_a_current_approver_is_spent() {
    let office = Office::new();
    let (store, declined, approved) = (&office.store, office.ask(None), office.ask(None));
    office.answer(&declined, Some(DeclineReason::WrongRecord), &office.ben).unwrap();
    office.answer(&approved, None, &office.ben).unwrap();
    assert_eq!(code(store.consume(&declined)), "declined");
    let file = office.dir.path().join(format!("item-approval/answer-{}.json", declined.request_id));
    edit(&file, r#""decline","decline_reason":"wrong_record""#, r#""approve","decline_reason":null"#);
    assert_eq!(code(store.consume(&declined)), "human_answer_signature_invalid");
    assert_eq!(
        code(store.consume(&Request { fields: Vec::new(), ..approved.clone() })),
        "request_digest_mismatch"
    );

    let under = |approvers| code(ApprovalStore::new(office.dir.path(), approvers).consume(&approved));
    assert_eq!(under(Office::new().approvers), "approver_root_mismatch");
    assert_eq!(under(Approvers { root: None, ..office.approvers.clone() }), "approver_root_unpinned");
    assert_eq!(store.status(&approved), Status::Approved);
    office.approvers.remove("ben", &office.ben.public_key(), &office.ada).unwrap();
    assert_eq!(code(store.consume(&approved)), "human_approver_unregistered");
}
