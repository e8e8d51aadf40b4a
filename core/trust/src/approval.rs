//! A person's signed yes or no to one save, as files in a run's `item-approval` folder.
//!
//! The saver calls [`ApprovalStore::ask`] and later [`ApprovalStore::consume`]. The person calls
//! [`ApprovalStore::answer`], usually from another process. Each file is written once.

mod documents;
mod listing;

pub use documents::{
    Answer, Attestation, Decision, DeclineReason, Field, FormStateKind, MAX_LIFE, Provenance, Question,
    Request,
};
pub use listing::Status;

use crate::disk::{self, about};
use crate::key::{ApproverKey, person_signed};
use crate::roster::{Approvers, Head};
use crate::{Refusal, Result, require};
use documents::ANSWER_SCHEMA;
use jiff::Timestamp;
use oaf_model::canon;
use oaf_store::files;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const FOLDER: &str = "item-approval";
const INITIATOR: &str = "run-initiator.json";
const PIN: &str = "approver-root.json";
const ANSWER_DOMAIN: &str = "openadapt-flow.approval.human-answer/v1";
const MAX_SCREENSHOT_BYTES: usize = 32 << 20;
const POLL: Duration = Duration::from_millis(100);

/// The route of an answer given at this computer.
pub const DESKTOP_ROUTE: &str = "desktop_run_it";

/// What a person says about a request that they were shown.
#[derive(Clone, Copy, Debug)]
pub struct Reply<'a> {
    pub request_id: &'a str,
    /// From `show`, so that they answer what they saw.
    pub request_sha256: &'a str,
    /// `None` approves.
    pub decline: Option<DeclineReason>,
    /// Must be `human`.
    pub decided_by: &'a str,
    /// [`DESKTOP_ROUTE`] or `decision_portal`.
    pub route: &'a str,
}

/// Serialises as what `item-approval approve` and `decline` print.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answered {
    pub ok: bool,
    pub request_id: String,
    pub decision: Decision,
    pub answer_sha256: String,
    /// Always false: nothing here pauses a run for `resume`.
    pub resume_required: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Initiator {
    started_by: Option<String>,
}

/// The roster as it was when the run first asked.
#[derive(Serialize, Deserialize)]
struct Pin {
    approver_root: Option<String>,
    key_dir: String,
    head: Option<Head>,
}

#[derive(Clone, Debug)]
pub struct ApprovalStore {
    run_dir: PathBuf,
    approvers: Approvers,
}

impl ApprovalStore {
    /// Touches nothing. The root comes from the caller, never from the folder, which an agent may write.
    pub fn new(run_dir: &Path, approvers: Approvers) -> Self {
        Self { run_dir: run_dir.to_owned(), approvers }
    }

    /// Writes a request. Keep it, or its id and digest, to pass to [`Self::consume`].
    pub fn ask(&self, question: &Question) -> Result<Request> {
        let request = Request::new(question, hex::encode(files::random::<16>()?), Timestamp::now())?;
        let fits = (1..=MAX_SCREENSHOT_BYTES).contains(&question.screenshot_png.len());
        require(fits, "screenshot_required", "an approval needs a screenshot of at most 32 MiB")?;
        if self.approvers.root.is_some() {
            let head = Some(self.pinned()?.head()?);
            self.write(
                PIN,
                &Pin { approver_root: self.approvers.root.clone(), key_dir: self.key_dir(), head },
            )?;
        }
        let initiator = Initiator { started_by: question.started_by.clone() };
        let same = self.write(INITIATOR, &initiator)? || self.initiator()? == Some(initiator);
        require(same, "initiator_changed", "someone else started this run")?;
        self.write("approver-policy.json", &people_only())?;
        disk::create(&self.run_dir.join(&request.screenshot), question.screenshot_png)?;
        self.write(&format!("request-{}.json", request.request_id), &request).map(|_| request)
    }

    pub fn request(&self, id: &str) -> Result<Request> {
        let code = "request_unknown";
        let found: Option<Request> = disk::read(&self.file("request-", id, ".json")?, code)?;
        let request = found.filter(|request| request.request_id == id);
        let request = request.ok_or_else(|| Refusal::new(code, format!("this run has no request {id}")))?;
        request.check().map_err(|refusal| Refusal { code, ..refusal }).map(|()| request)
    }

    /// Signs and stores a person's answer. One that would not count is refused, and nothing is written.
    pub fn answer(&self, reply: Reply, key: &ApproverKey) -> Result<Answered> {
        let method = signing_method(reply.route)?.to_owned();
        let signer = self.pinned()?.name_of(key, "human_approver_unregistered")?;
        let request = self.request(reply.request_id)?;
        let shown = reply.request_sha256 == request.digest();
        require(shown, "request_digest_mismatch", "this is not the request that was shown; show it again")?;
        let closed = |code, why| Err(Refusal::new(code, format!("this request {why}")));
        match self.status(&request) {
            Status::Waiting => Ok(()),
            Status::Approved => closed("request_approved", "is already approved"),
            Status::Declined => closed("request_declined", "is already declined"),
            Status::Used => closed("request_used", "was approved, and its save has begun"),
            Status::Expired => closed("request_expired", "has expired; ask again"),
            Status::InvalidAnswer => closed("request_invalid_answer", "has an answer that does not count"),
        }?;
        let path = self.run_dir.join(&request.screenshot);
        let screenshot =
            files::read(&path, MAX_SCREENSHOT_BYTES).map_err(about("frame_unreadable", &path))?;
        let same = canon::sha256(screenshot) == request.screenshot_sha256;
        require(
            same,
            "frame_digest_mismatch",
            "the screenshot has been replaced since the request was made",
        )?;

        let mut answer = Answer {
            schema_version: ANSWER_SCHEMA.to_owned(),
            request_id: request.request_id.clone(),
            request_sha256: request.digest(),
            decision: if reply.decline.is_some() { Decision::Decline } else { Decision::Approve },
            decline_reason: reply.decline,
            decided_by: reply.decided_by.to_owned(),
            route: reply.route.to_owned(),
            // These three describe a sign-in to the vendor's service. The signature says who answered.
            approver_kind: "unauthenticated".to_owned(),
            approver_id: None,
            auth_method: "none".to_owned(),
            answered_at: disk::to_micros(Timestamp::now()),
            approver: None,
            attestation: None,
        };
        let signature = key.sign(ANSWER_DOMAIN, &json!(answer), "attestation");
        answer.attestation = Some(Attestation { signer, method, signature });
        self.check(&request, &answer)?;
        let first = self.write(&format!("answer-{}.json", request.request_id), &answer)?;
        require(first, "already_answered", "someone else has just answered this request")?;
        let (request_id, answer_sha256) = (request.request_id, answer.digest());
        Ok(Answered {
            ok: true,
            request_id,
            decision: answer.decision,
            answer_sha256,
            resume_required: false,
        })
    }

    /// The answer, if there is one that counts; `None` while the request is open.
    pub fn decision(&self, request: &Request) -> Result<Option<Answer>> {
        match self.stored_answer(request)? {
            Some(answer) => self.check(request, &answer).map(|()| Some(answer)),
            None => request.check_time(None, Timestamp::now()).map(|()| None),
        }
    }

    /// [`Self::decision`], waiting up to `limit` for one. Wait in short turns to honour a cancel.
    pub fn wait(&self, request: &Request, limit: Duration) -> Result<Option<Answer>> {
        let start = Instant::now();
        loop {
            let (answer, left) = (self.decision(request)?, limit.saturating_sub(start.elapsed()));
            if answer.is_some() || left.is_zero() {
                return Ok(answer);
            }
            std::thread::sleep(POLL.min(left));
        }
    }

    /// Spends the approval. Of all callers in all processes, at most one ever gets `Ok`.
    /// First check that the form still holds what `request.form_state_sha256` says.
    pub fn consume(&self, request: &Request) -> Result<Answer> {
        let unanswered = || Refusal::new("approval_wait_timed_out", "nobody has answered the request");
        let answer = self.decision(request)?.ok_or_else(unanswered)?;
        require(answer.decision == Decision::Approve, "declined", "the approver declined this save")?;
        let first = disk::create(&self.file("consumed-", &request.request_id, "")?, b"consumed\n")?;
        require(first, "approval_already_used", "this approval has already been used").map(|()| answer)
    }

    fn check(&self, request: &Request, answer: &Answer) -> Result<()> {
        let known = answer.schema_version == ANSWER_SCHEMA;
        require(known, "answer_malformed", format!("this release reads only {ANSWER_SCHEMA}"))?;
        require(
            answer.request_id == request.request_id,
            "request_mismatch",
            "the answer is to another request",
        )?;
        let bound = answer.request_sha256 == request.digest();
        require(bound, "request_digest_mismatch", "the request has changed since it was answered")?;
        let person = answer.approver.as_ref().is_none_or(|who| who["kind"] == "person");
        require(
            person,
            "approver_kind_not_allowed",
            "only a person may approve; delegates are not supported",
        )?;
        require(answer.decided_by == "human", "not_decided_by_a_person", "only a person may answer")?;
        let method = signing_method(&answer.route)?;
        require(
            answer.auth_method == "none",
            "auth_method_unverified",
            "a hosted sign-in cannot be checked",
        )?;
        let consistent = (answer.decision == Decision::Decline) == answer.decline_reason.is_some()
            && (answer.approver_kind.as_str(), &answer.approver_id) == ("unauthenticated", &None);
        require(consistent, "answer_fields_inconsistent", "the answer contradicts itself")?;

        let unsigned = || Refusal::new("human_answer_unsigned", "the answer is not signed");
        let Attestation { signer, signature, method: used } =
            answer.attestation.as_ref().ok_or_else(unsigned)?;
        require(used == method, "attestation_method_mismatch", "the signature is for another route")?;
        let stranger =
            || Refusal::new("human_approver_unregistered", "the signer is not on the approver roster");
        let public = self.pinned()?.list()?.remove(signer).ok_or_else(stranger)?;
        let signed = person_signed(&public, ANSWER_DOMAIN, &json!(answer), "attestation", signature);
        require(signed, "human_answer_signature_invalid", "the answer has changed since it was signed")?;

        let started_by = self.initiator()?.and_then(|initiator| initiator.started_by);
        let mut askers = started_by.iter().chain(request.provenance.as_ref().map(|by| &by.actor));
        let own = askers.any(|asker| asker.trim().eq_ignore_ascii_case(signer));
        require(!own, "self_approval", "whoever started a run cannot answer it; ask another approver")?;
        request.check_time(Some(&answer.answered_at), Timestamp::now())
    }

    /// The caller's roster, which must be the one that the run pinned, and no older.
    fn pinned(&self) -> Result<Approvers> {
        let mut approvers = self.approvers.clone();
        let pin: Option<Pin> = disk::read(&self.path(PIN)?, "approver_root_unreadable")?;
        if let (Some(pin), Some(root)) = (pin, &approvers.root) {
            require(
                pin.approver_root.is_some(),
                "approver_root_unpinned",
                "this run pinned no approver root",
            )?;
            let same = pin.approver_root.as_ref() == Some(root);
            require(same, "approver_root_mismatch", "this run pinned another approver root")?;
            let message = format!("this run uses the roster in {}", pin.key_dir);
            require(pin.key_dir == self.key_dir(), "approver_key_dir_mismatch", message)?;
            approvers.heads.extend(pin.head);
        }
        Ok(approvers)
    }

    fn key_dir(&self) -> String {
        let dir = &self.approvers.key_dir;
        dir.canonicalize().as_ref().unwrap_or(dir).to_string_lossy().into_owned()
    }

    fn initiator(&self) -> Result<Option<Initiator>> {
        disk::read(&self.path(INITIATOR)?, "run_initiator_unknown")
    }

    fn stored_answer(&self, request: &Request) -> Result<Option<Answer>> {
        disk::read(&self.file("answer-", &request.request_id, ".json")?, "answer_malformed")
    }

    fn is_consumed(&self, request: &Request) -> bool {
        self.file("consumed-", &request.request_id, "").is_ok_and(|path| path.symlink_metadata().is_ok())
    }

    /// False if the file was already there.
    fn write(&self, name: &str, document: &impl Serialize) -> Result<bool> {
        disk::create(&self.path(name)?, canon::utf8(&json!(document)).as_bytes())
    }

    fn file(&self, prefix: &str, id: &str, suffix: &str) -> Result<PathBuf> {
        let is_id = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        require(is_id, "request_unknown", "a request id is 32 hex digits, as `show` prints it")?;
        self.path(&format!("{prefix}{id}{suffix}"))
    }

    fn path(&self, name: &str) -> Result<PathBuf> {
        let dir = self.run_dir.join(FOLDER);
        require(!dir.is_symlink(), "store_unsafe", format!("{} must not be a link", dir.display()))?;
        Ok(dir.join(name))
    }
}

/// The digest by which a receipt names who was allowed to approve.
pub fn policy_ref() -> String {
    crate::tagged_digest(&people_only())
}

fn people_only() -> serde_json::Value {
    let classes = ["clinical_write", "consequential", "irreversible", "read_only", "reversible"];
    json!({
        "schema_version": "openadapt.approver-policy/v1",
        "allowed": serde_json::Value::from_iter(classes.map(|class| (class, json!(["person"])))),
        "clinical_write_opt_in_sha256": null,
    })
}

fn signing_method(route: &str) -> Result<&'static str> {
    match route {
        DESKTOP_ROUTE => Ok("desktop_key"),
        "decision_portal" => Ok("portal_key"),
        _ => Err(Refusal::new(
            "route_not_allowed",
            format!("the route must be {DESKTOP_ROUTE} or decision_portal"),
        )),
    }
}
