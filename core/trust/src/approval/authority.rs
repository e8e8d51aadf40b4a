//! Whose answer counts: a person on the roster, or a delegate under a grant, and never whoever asked.

use super::documents::{ANSWER_SCHEMA, Identity};
use super::{ANSWER_DOMAIN, Answer, ApprovalStore, Attestation, Decision, Question, Request};
use crate::grant::{Kind, Policy, SignedGrant, not_a_starter};
use crate::key::person_signed;
use crate::principals::{Principals, Role};
use crate::roster::{Approvers, Head};
use crate::{Refusal, Result, disk, names, require};
use jiff::Timestamp;
use oaf_model::canon;
use oaf_store::files;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::Path;

const INITIATOR: &str = "run-initiator.json";
const PIN: &str = "approver-root.json";
const GRANT: &str = "approver-grant.json";
const POLICY: &str = "approver-policy.json";
const INCONSISTENT: &str = "answer_fields_inconsistent";

/// The route of an answer given at this computer.
pub const DESKTOP_ROUTE: &str = "desktop_run_it";
/// The actor of a request whose run nobody is named as having started.
pub const NO_STARTER: &str = "system:run";

#[derive(Serialize, Deserialize)]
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

/// The roster that a run's folder names. It serves to show and to answer; a saver brings its own.
pub fn named_by(run_dir: &Path) -> Option<Approvers> {
    let pin: Pin = disk::read(&run_dir.join(super::FOLDER).join(PIN), "").ok()??;
    Some(Approvers { key_dir: pin.key_dir.into(), root: pin.approver_root, heads: Vec::new() })
}

impl ApprovalStore {
    /// The files that say who may answer. A resumed run keeps its first starter, and may have a new grant.
    pub(super) fn write_authority(&self, question: &Question) -> Result<()> {
        let (approver_root, grant) = (self.approvers.root.clone(), self.own_grant.clone().flatten());
        if approver_root.is_some() || grant.is_some() {
            let head = approver_root.as_ref().map(|_| self.pinned()?.head()).transpose()?;
            self.write(PIN, &Pin { approver_root, key_dir: self.key_dir(), head })?;
        }
        self.write(INITIATOR, &Initiator { started_by: question.started_by.clone() })?;
        let replace = |name, document| {
            let path = self.path(name)?;
            files::replace(&path, canon::utf8(&document).as_bytes())
                .map_err(disk::about("write_failed", &path))
        };
        match &grant {
            Some(grant) => replace(GRANT, json!(grant))?,
            None => drop(std::fs::remove_file(self.path(GRANT)?)),
        }
        replace(POLICY, json!(grant.map_or_else(Policy::default, |signed| signed.grant.approver_policy)))
    }

    pub(super) fn check(&self, request: &Request, answer: &Answer) -> Result<()> {
        let known = answer.schema_version == ANSWER_SCHEMA;
        require(known, "answer_malformed", format!("this release reads only {ANSWER_SCHEMA}"))?;
        let is_its = answer.request_id == request.request_id;
        require(is_its, "request_mismatch", "the answer is to another request")?;
        let bound = answer.request_sha256 == request.digest();
        require(bound, "request_digest_mismatch", "the request has changed since it was answered")?;
        let is_local = answer.auth_method == "none";
        require(is_local, "auth_method_unverified", "a hosted sign-in cannot be checked")?;
        let consistent = (answer.decision == Decision::Decline) == answer.decline_reason.is_some()
            && (answer.approver_kind.as_str(), &answer.approver_id) == ("unauthenticated", &None);
        require(consistent, INCONSISTENT, "the answer contradicts itself")?;

        // The actor is in the request that the saver holds, so no change to the folder can lift the bar.
        let initiator: Option<Initiator> = disk::read(&self.path(INITIATOR)?, "run_initiator_unknown")?;
        let first = initiator.as_ref().and_then(|initiator| initiator.started_by.as_deref());
        let starters: Vec<_> = first.into_iter().chain(request.started_by()).collect();
        match answer.delegate() {
            Some(delegate) => {
                let message = "the run's folder does not say who started it";
                require(initiator.is_some(), "run_initiator_unknown", message)?;
                self.check_delegate(request, answer, delegate, &starters)?;
            }
            None => not_a_starter(self.check_person(answer)?, &starters)?,
        }
        request.check_time(Some(&answer.answered_at), Timestamp::now())
    }

    /// Returns the signer's name.
    fn check_person<'a>(&self, answer: &'a Answer) -> Result<&'a str> {
        let message = "a person's answer is decided by human; an agent or system needs --delegate-kind";
        require(answer.decided_by == "human", "not_decided_by_a_person", message)?;
        let method = signing_method(&answer.route)?;
        let unsigned = || Refusal::new("human_answer_unsigned", "the answer is not signed");
        let Attestation { signer, signature, method: used } =
            answer.attestation.as_ref().ok_or_else(unsigned)?;
        require(used == method, "attestation_method_mismatch", "the signature is for another route")?;
        let stranger =
            || Refusal::new("human_approver_unregistered", "the signer is not on the approver roster");
        let public = self.pinned()?.list()?.remove(signer).ok_or_else(stranger)?;
        let signed = person_signed(&public, ANSWER_DOMAIN, &json!(answer), "attestation", signature);
        require(signed, "human_answer_signature_invalid", "the answer has changed since it was signed")?;
        Ok(signer)
    }

    fn check_delegate(
        &self,
        request: &Request,
        answer: &Answer,
        who: &Identity,
        starters: &[&str],
    ) -> Result<()> {
        let is_automation = answer.decided_by == "automation" && answer.attestation.is_none();
        require(is_automation, INCONSISTENT, "a delegate's answer is decided by automation")?;
        let is_a_route = matches!(answer.route.as_str(), "local_cli" | "mcp" | "webhook");
        require(is_a_route, "route_not_allowed", "a delegate's route is local_cli, mcp or webhook")?;
        let id = who.id.as_deref().unwrap_or_default();
        let claimed = Identity::delegate(who.kind, id, who.on_behalf_of.as_deref(), &answer.route)?;
        let is_plain = claimed.under(who.policy_ref.clone()) == *who;
        require(is_plain, INCONSISTENT, "the delegate claims a proof that cannot be checked")?;

        let signed = self.grant()?;
        let grant = signed.verify(&self.approvers.key_dir)?;
        grant.lets(who.kind, id, &request.workflow_name, request.class(), starters)?;
        who.on_behalf_of.iter().try_for_each(|name| not_a_starter(name, starters))?;
        let is_under_it = who.policy_ref.as_ref().is_none_or(|named| *named == grant.digest());
        require(is_under_it, "policy_ref_mismatch", "the answer was given under another grant")?;

        let people = self.approvers.root.as_ref().map(|_| self.approvers.list()).transpose()?;
        let is_a_person = people.iter().flatten().any(|(name, _)| name.eq_ignore_ascii_case(id));
        require(!is_a_person, "approver_invalid", format!("{id} is a person, whose answer must be signed"))?;
        let is_an_agent = id.to_lowercase().starts_with("agent:")
            || Principals::load(&self.approvers.key_dir)?
                .all()
                .any(|(role, name, _)| role == Role::Agent && names::same_party(name, id));
        let message = format!("{id} is an agent, and cannot answer as a system");
        require(who.kind == Kind::Agent || !is_an_agent, "approver_kind_not_allowed", message)
    }

    /// Not yet verified.
    pub(super) fn grant(&self) -> Result<SignedGrant> {
        let grant = match &self.own_grant {
            Some(own) => own.clone(),
            None => disk::read(&self.path(GRANT)?, "approver_grant_unreadable")?,
        };
        let message = "only a person may answer, as the run was given no grant (--approver-policy)";
        grant.ok_or_else(|| Refusal::new("approver_kind_not_allowed", message))
    }

    /// The caller's roster, which must be the one that the run pinned, and no older.
    pub(super) fn pinned(&self) -> Result<Approvers> {
        let mut approvers = self.approvers.clone();
        let pin: Option<Pin> = disk::read(&self.path(PIN)?, "approver_root_unreadable")?;
        if let (Some(pin), Some(root)) = (pin, &approvers.root) {
            let has_one = pin.approver_root.is_some();
            require(has_one, "approver_root_unpinned", "this run pinned no approver root")?;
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
}

/// The digest by which a receipt says that only people were allowed to approve.
pub fn policy_ref() -> String {
    crate::tagged_digest(&json!(Policy::default()))
}

pub(super) fn signing_method(route: &str) -> Result<&'static str> {
    match route {
        DESKTOP_ROUTE => Ok("desktop_key"),
        "decision_portal" => Ok("portal_key"),
        _ => Err(Refusal::new(
            "route_not_allowed",
            format!("a person's route is {DESKTOP_ROUTE} or decision_portal"),
        )),
    }
}
