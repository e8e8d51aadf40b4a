//! A yes or no to one save, as files in a run's `item-approval` folder.
//!
//! The saver calls [`ApprovalStore::ask`] and later [`ApprovalStore::consume`]. The approver calls
//! [`ApprovalStore::answer`], usually from another process. A request and its answer are written once.

mod authority;
mod details;
mod documents;
mod listing;

pub use authority::{DESKTOP_ROUTE, NO_STARTER, named_by, policy_ref};
pub use details::Details;
pub use documents::{
    Answer, Attestation, Decision, DeclineReason, Field, FormStateKind, Identity, MAX_LIFE, Provenance,
    Question, Request,
};
pub use listing::Status;

use crate::grant::SignedGrant;
use crate::key::{self, ApproverKey};
use crate::roster::Approvers;
use crate::{Refusal, Result, disk, require};
use documents::ANSWER_SCHEMA;
use jiff::Timestamp;
use oaf_model::canon;
use oaf_store::files::Lock;
use serde::Serialize;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const FOLDER: &str = "item-approval";
const ANSWER_DOMAIN: &str = "openadapt-flow.approval.human-answer/v1";
const MAX_SCREENSHOT_BYTES: usize = 32 << 20;
const POLL: Duration = Duration::from_millis(100);

/// What an approver says about a request that they were shown.
#[derive(Clone, Copy, Debug)]
pub struct Reply<'a> {
    pub request_id: &'a str,
    /// From `show`, so that they answer what they saw.
    pub request_sha256: &'a str,
    /// `None` approves.
    pub decline: Option<DeclineReason>,
    /// `human`, or `automation` for a delegate.
    pub decided_by: &'a str,
    pub route: &'a str,
}

/// Serialises as what `item-approval approve` and `decline` print.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answered {
    pub ok: bool,
    pub request_id: String,
    pub decision: Decision,
    pub answer_sha256: String,
    /// Always false: only a run that still waits can be answered.
    pub resume_required: bool,
}

#[derive(Clone, Debug)]
pub struct ApprovalStore {
    run_dir: PathBuf,
    approvers: Approvers,
    /// The saver's grant, or its lack of one. Others read the copy in the folder.
    own_grant: Option<Option<SignedGrant>>,
}

impl ApprovalStore {
    /// Touches nothing.
    pub fn new(run_dir: &Path, approvers: Approvers) -> Self {
        Self { run_dir: run_dir.to_owned(), approvers, own_grant: None }
    }

    /// Its root and its grant never come from the folder, which an agent may write.
    pub fn of_saver(run_dir: &Path, approvers: Approvers, grant: Option<SignedGrant>) -> Self {
        Self { own_grant: Some(grant), ..Self::new(run_dir, approvers) }
    }

    /// Writes a request that outlasts this process. Keep it, or its id and digest, for [`Self::consume`].
    pub fn ask(&self, question: &Question) -> Result<Request> {
        let request = self.draft(question)?;
        self.publish(&request).map(|()| request)
    }

    /// The same, but the request is open only while the lock is held, so it ends with a run that is killed.
    pub fn ask_and_hold(&self, question: &Question) -> Result<(Request, Lock)> {
        let request = self.draft(question)?;
        let lock = disk::lock(&self.file("open-", &request.request_id, "")?)?;
        self.publish(&request).map(|()| (request, lock))
    }

    /// Tells approvers that nobody waits for the answer any more.
    pub fn abandon(&self, id: &str) -> Result<()> {
        disk::create(&self.file("open-", id, ".lock")?, b"").map(drop)
    }

    fn draft(&self, question: &Question) -> Result<Request> {
        let (details, id) = question.details.stored()?;
        let request = Request::new(question, id, Timestamp::now())?;
        let fits = (1..=MAX_SCREENSHOT_BYTES).contains(&question.screenshot_png.len());
        require(fits, "screenshot_required", "an approval needs a screenshot of at most 32 MiB")?;
        self.write_authority(question)?;
        disk::create(&self.file("details-", &request.request_id, ".json")?, details.as_bytes())?;
        disk::create(&self.run_dir.join(&request.screenshot), question.screenshot_png).map(|_| request)
    }

    fn publish(&self, request: &Request) -> Result<()> {
        self.write(&format!("request-{}.json", request.request_id), request).map(drop)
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
        self.answer_through(reply, &key.public_key(), &|message| Ok(key.sign_bytes(message)))
    }

    /// The same, with a key that is held elsewhere.
    pub fn answer_through(
        &self,
        reply: Reply,
        public_key: &str,
        sign: &dyn Fn(&[u8]) -> Result<String>,
    ) -> Result<Answered> {
        let method = authority::signing_method(reply.route)?.to_owned();
        let signer = self.pinned()?.holder(public_key, "human_approver_unregistered")?;
        let (request, answer) = self.begin_answer(reply)?;
        let signature = sign(&key::message(ANSWER_DOMAIN, &json!(answer), "attestation", canon::ascii))?;
        self.keep_answer(
            &request,
            Answer { attestation: Some(Attestation { signer, method, signature }), ..answer },
        )
    }

    /// The same for a delegate, under the run's grant.
    pub fn answer_as(&self, reply: Reply, delegate: Identity) -> Result<Answered> {
        let (request, answer) = self.begin_answer(reply)?;
        let policy_ref = self.grant().ok().map(|signed| signed.grant.digest());
        self.keep_answer(&request, Answer { approver: Some(delegate.under(policy_ref)), ..answer })
    }

    fn begin_answer(&self, reply: Reply) -> Result<(Request, Answer)> {
        let request = self.request(reply.request_id)?;
        let shown = reply.request_sha256 == request.digest();
        require(shown, "request_digest_mismatch", "this is not the request that was shown; show it again")?;
        let closed = |code, why| Err(Refusal::new(code, format!("this request {why}")));
        match self.status(&request) {
            Status::Waiting => Ok(()),
            Status::Approved => closed("request_approved", "is already approved"),
            Status::Declined => closed("request_declined", "is already declined"),
            Status::Used => closed("request_used", "was approved, and its save has begun"),
            Status::Expired => closed("request_expired", "has expired, or its run has ended; ask again"),
            Status::InvalidAnswer => closed("request_invalid_answer", "has an answer that does not count"),
        }?;
        self.check_evidence(&request)?;
        let answer = Answer {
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
        Ok((request, answer))
    }

    fn keep_answer(&self, request: &Request, answer: Answer) -> Result<Answered> {
        self.check(request, &answer)?;
        let first = self.write(&format!("answer-{}.json", request.request_id), &answer)?;
        require(first, "already_answered", "someone else has just answered this request")?;
        let (request_id, answer_sha256) = (request.request_id.clone(), answer.digest());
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
        self.check_evidence(request)?;
        let first = disk::create(&self.file("consumed-", &request.request_id, "")?, b"consumed\n")?;
        require(first, "approval_already_used", "this approval has already been used").map(|()| answer)
    }

    /// The files that an approver looks at must be the ones that the saver wrote.
    fn check_evidence(&self, request: &Request) -> Result<()> {
        let same = self.request(&request.request_id)? == *request;
        require(same, "request_digest_mismatch", "the request's file has been changed")?;
        self.details(request).and_then(|_| self.screenshot(request)).map(drop)
    }

    fn is_abandoned(&self, request: &Request) -> bool {
        let is_free = |path: PathBuf| path.is_file() && matches!(Lock::try_take(&path), Ok(Some(_)));
        self.file("open-", &request.request_id, ".lock").is_ok_and(is_free)
    }

    /// Whether it counts or not.
    pub fn stored_answer(&self, request: &Request) -> Result<Option<Answer>> {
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
