//! The request and the answer, as they are stored and signed.

use super::{Details, NO_STARTER};
use crate::grant::{CONSEQUENTIAL, Kind};
use crate::{Refusal, Result, disk, names, require, tagged_digest};
use jiff::{SignedDuration, Timestamp};
use oaf_model::canon;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::time::Duration;

pub(super) const REQUEST_SCHEMA: &str = "openadapt.item-approval-request/v1";
pub(super) const ANSWER_SCHEMA: &str = "openadapt.item-approval-answer/v1";

/// The longest that a request stays open.
pub const MAX_LIFE: Duration = Duration::from_secs(4 * 3600);
const MAX_FIELDS: usize = 24;

/// What to ask. In the request, a text that is too long for the format is cut, and ends in "…".
#[derive(Clone, Debug, Default)]
pub struct Question<'a> {
    pub run_id: String,
    pub workflow_name: String,
    pub step_id: String,
    pub step_index: usize,
    pub step_intent: String,
    /// Who started the run, and so may not answer.
    pub started_by: Option<String>,
    pub bundle_content_digest: Option<String>,
    pub runtime_inputs_digest: Option<String>,
    pub screenshot_png: &'a [u8],
    pub form_state_kind: FormStateKind,
    /// `sha256:` and the digest of what the form holds.
    pub form_state_sha256: String,
    pub details: Details,
    /// By default `consequential`.
    pub step_class: Option<&'static str>,
    pub provenance: Option<Provenance>,
    /// By default, and at most, [`MAX_LIFE`].
    pub life: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FormStateKind {
    #[default]
    Dom,
    ScreenText,
    /// Read, but not written by us.
    ApiRequest,
}

/// One value of a save, and what the store holds in its place, if anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub label: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Who wants the save, and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provenance {
    pub actor: String,
    pub reason: Option<String>,
    pub seen_text: Option<String>,
    /// Lines of what the agent saw that read like orders to it.
    pub instruction_like: Vec<String>,
    pub task_scope: Option<String>,
}

/// One save that waits for a yes. The answer names [`Request::digest`], so it covers all of this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub schema_version: String,
    pub request_id: String,
    pub run_id: String,
    pub workflow_name: String,
    pub step_id: String,
    pub step_index: usize,
    pub step_intent: String,
    pub mode: String,
    pub bundle_content_digest: Option<String>,
    pub runtime_inputs_digest: Option<String>,
    /// Relative to the run folder.
    pub screenshot: String,
    pub screenshot_sha256: String,
    pub form_state_kind: FormStateKind,
    pub form_state_sha256: String,
    pub created_at: String,
    pub expires_at: String,
    pub qualification_case_kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_class: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_request: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
}

impl Request {
    pub fn digest(&self) -> String {
        tagged_digest(&json!(self))
    }

    pub fn class(&self) -> &str {
        self.step_class.as_deref().unwrap_or(CONSEQUENTIAL)
    }

    pub fn started_by(&self) -> Option<&str> {
        self.provenance.as_ref().map(|by| by.actor.as_str()).filter(|actor| *actor != NO_STARTER)
    }

    pub(super) fn new(question: &Question, id: String, now: Timestamp) -> Result<Self> {
        let life = question.life.unwrap_or(MAX_LIFE).clamp(Duration::from_millis(1), MAX_LIFE);
        let request = Self {
            schema_version: REQUEST_SCHEMA.to_owned(),
            screenshot: screenshot_name(&id),
            request_id: id,
            run_id: cut(&question.run_id, 256),
            workflow_name: cut(&question.workflow_name, 512),
            step_id: cut(&question.step_id, 256),
            step_index: question.step_index,
            step_intent: cut(&question.step_intent, 1024),
            mode: "each_item".to_owned(),
            bundle_content_digest: question.bundle_content_digest.clone(),
            runtime_inputs_digest: question.runtime_inputs_digest.clone(),
            screenshot_sha256: canon::sha256(question.screenshot_png),
            form_state_kind: question.form_state_kind,
            form_state_sha256: question.form_state_sha256.clone(),
            created_at: disk::to_micros(now),
            expires_at: disk::to_micros(now + life),
            fields: fit_fields(&question.details.fields),
            step_class: question.step_class.filter(|class| *class != CONSEQUENTIAL).map(str::to_owned),
            provenance: question.provenance.as_ref().map(fit_provenance),
            ..Self::default()
        };
        request.check().map(|()| request)
    }

    pub(super) fn check(&self) -> Result<()> {
        let (created, expires) = self.life()?;
        let longest = SignedDuration::from_secs(MAX_LIFE.as_secs().cast_signed() + 1);
        let names = [&self.run_id, &self.workflow_name, &self.step_id];
        let mut digests = self.bundle_content_digest.iter().chain(&self.runtime_inputs_digest);
        let faults = [
            (self.schema_version == REQUEST_SCHEMA, "a schema_version that this release reads"),
            (self.screenshot == screenshot_name(&self.request_id), "its own screenshot"),
            (created < expires && expires.duration_since(created) <= longest, "a life of at most 4 hours"),
            (names.iter().all(|name| !name.is_empty()), "a run_id, a workflow_name and a step_id"),
            (self.provenance.as_ref().is_none_or(|by| !by.actor.is_empty()), "an actor in its provenance"),
            (digests.all(|digest| disk::is_hex32(digest)), "digests of 64 hex digits"),
            (
                self.form_state_sha256.strip_prefix("sha256:").is_some_and(disk::is_hex32),
                "a form_state_sha256",
            ),
            ((self.form_state_kind == FormStateKind::ApiRequest) == self.api_request.is_some(), "a form"),
        ];
        faults
            .iter()
            .try_for_each(|(fine, need)| require(*fine, "request_invalid", format!("a request needs {need}")))
    }

    fn life(&self) -> Result<(Timestamp, Timestamp)> {
        let times = self.created_at.parse().ok().zip(self.expires_at.parse().ok());
        times.ok_or_else(|| Refusal::new("request_invalid", "the request's times cannot be read"))
    }

    /// Checks that the request is still open, and was when it was answered.
    pub(super) fn check_time(&self, answered_at: Option<&str>, now: Timestamp) -> Result<()> {
        let (created, expires) = self.life()?;
        if let Some(text) = answered_at {
            let answered: Timestamp = text
                .parse()
                .map_err(|_| Refusal::new("answer_time_invalid", "the answer's time cannot be read"))?;
            require(created <= answered, "answer_predates_request", "the answer is older than the request")?;
            require(answered <= expires, "answer_after_expiry", "the answer came after the request expired")?;
        }
        require(now <= expires, "request_expired", "the request has expired; ask again")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    Decline,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeclineReason {
    WrongValues,
    WrongRecord,
    ScreenProblem,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub schema_version: String,
    pub request_id: String,
    pub request_sha256: String,
    pub decision: Decision,
    pub decline_reason: Option<DeclineReason>,
    pub decided_by: String,
    pub route: String,
    pub approver_kind: String,
    pub approver_id: Option<String>,
    pub auth_method: String,
    pub answered_at: String,
    /// Set for a delegate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approver: Option<Identity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attestation: Option<Attestation>,
}

impl Answer {
    pub fn digest(&self) -> String {
        tagged_digest(&json!(self))
    }

    pub fn delegate(&self) -> Option<&Identity> {
        self.approver.as_ref().filter(|who| who.kind != Kind::Person)
    }

    /// The delegate's id, or the signer's name.
    pub fn by(&self) -> Option<&str> {
        match self.delegate() {
            Some(delegate) => delegate.id.as_deref(),
            None => self.attestation.as_ref().map(|attestation| attestation.signer.as_str()),
        }
    }
}

/// Who a delegate says that it is. The format gives it no signature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    schema_version: String,
    pub kind: Kind,
    auth: String,
    pub id: Option<String>,
    auth_method: String,
    /// The grant's digest.
    pub policy_ref: Option<String>,
    pub on_behalf_of: Option<String>,
}

impl Identity {
    pub fn delegate(kind: Kind, id: &str, on_behalf_of: Option<&str>, route: &str) -> Result<Self> {
        let fits = kind == Kind::Agent || (kind == Kind::System && route != "mcp");
        require(fits, "approver_invalid", "a delegate is an agent or, except over MCP, a system")?;
        let is_named = names::is_id(id) && on_behalf_of.is_none_or(names::is_id);
        require(is_named, "approver_invalid", "an id is up to 256 ASCII letters, digits and ._:@/-")?;
        Ok(Self {
            schema_version: "openadapt.approver-identity/v1".to_owned(),
            kind,
            auth: if route == "mcp" { "mcp_session" } else { "local_cli" }.to_owned(),
            id: Some(id.to_owned()),
            auth_method: "none".to_owned(),
            policy_ref: None,
            on_behalf_of: on_behalf_of.map(str::to_owned),
        })
    }

    pub(super) fn under(self, policy_ref: Option<String>) -> Self {
        Self { policy_ref, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attestation {
    /// A name on the roster.
    pub signer: String,
    pub method: String,
    pub signature: String,
}

fn screenshot_name(id: &str) -> String {
    format!("{}/{id}.png", super::FOLDER)
}

fn cut(text: &str, limit: usize) -> String {
    if text.chars().count() <= limit {
        text.to_owned()
    } else {
        text.chars().take(limit - 1).chain(['…']).collect()
    }
}

fn cut_some(text: &Option<String>, limit: usize) -> Option<String> {
    text.as_deref().map(|text| cut(text, limit))
}

fn fit_fields(fields: &[Field]) -> Vec<Field> {
    let shown = if fields.len() > MAX_FIELDS { MAX_FIELDS - 1 } else { fields.len() };
    let fit = |field: &Field| Field {
        label: cut(if field.label.is_empty() { "(no label)" } else { &field.label }, 128),
        before: cut_some(&field.before, 512),
        after: cut_some(&field.after, 512),
    };
    let rest = Field { label: format!("… and {} more fields", fields.len() - shown), ..Field::default() };
    fields.iter().take(shown).map(fit).chain((shown < fields.len()).then_some(rest)).collect()
}

fn fit_provenance(full: &Provenance) -> Provenance {
    Provenance {
        actor: cut(&full.actor, 128),
        reason: cut_some(&full.reason, 512),
        seen_text: cut_some(&full.seen_text, 2000),
        instruction_like: full.instruction_like.iter().take(8).map(|line| cut(line, 300)).collect(),
        task_scope: cut_some(&full.task_scope, 512),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_counts_only_within_the_requests_life() {
        let at = |hour: &str| format!("2030-01-01T{hour}:00:00+00:00");
        let request = Request { created_at: at("08"), expires_at: at("12"), ..Request::default() };
        let check = |answered, now| request.check_time(Some(&at(answered)), at(now).parse().unwrap());
        assert_eq!(check("09", "11"), Ok(()));
        for (answered, now, code) in [
            ("07", "11", "answer_predates_request"),
            ("13", "11", "answer_after_expiry"),
            ("09", "13", "request_expired"),
            ("noon", "11", "answer_time_invalid"),
        ] {
            assert_eq!(check(answered, now).unwrap_err().code, code);
        }
    }
}
