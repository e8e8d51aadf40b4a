//! A person's signed word on what registered agents may admit, in the reference's format.

use crate::error::{Result, invalid};
use crate::trust::PersonKey;
use jiff::Timestamp;
use oaf_engine::request::address;
use oaf_model::parse;
use oaf_model::workflow::{Action, Workflow};
use oaf_trust::names::same_party;
use oaf_trust::person_signed;
use oaf_trust::principals::{Principals, Role};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;

const SCHEMA: &str = "openadapt-flow/jit-admission-policy/v1";
const DOMAIN: &str = "openadapt-flow.jit.admission-policy/v1";
const READBACK: &str = "independent_readback";

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Policy {
    schema: String,
    pub policy_id: String,
    signer: String,
    signed_at: String,
    expires_at: String,
    allowed_hosts: Vec<String>,
    allowed_actions: Vec<String>,
    allowed_effects: Vec<String>,
    required_readback: String,
    pub min_clean_canaries: usize,
    agent_principals: Vec<String>,
    /// Empty: any.
    flow_policies: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_self_admission: bool,
    /// About repairs, so it is kept and not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    standard_repairs: Option<Value>,
}

impl Default for Policy {
    fn default() -> Self {
        let (policy_id, signer, signed_at, expires_at) = Default::default();
        let (allowed_hosts, allowed_actions, allowed_effects, agent_principals, flow_policies) =
            Default::default();
        Self {
            schema: SCHEMA.to_owned(),
            required_readback: READBACK.to_owned(),
            min_clean_canaries: 3,
            allow_self_admission: false,
            standard_repairs: None,
            policy_id,
            signer,
            signed_at,
            expires_at,
            allowed_hosts,
            allowed_actions,
            allowed_effects,
            agent_principals,
            flow_policies,
        }
    }
}

/// Signs an admission policy. It counts where its signer's key is registered as a `policy_signer`.
pub fn sign_policy(policy: Value, key: &PersonKey) -> Result<Value> {
    let policy = json!(Policy::parse(policy)?);
    Ok(
        json!({"signature": key.0.sign(DOMAIN, &policy, ""), "signer_public_key": key.public_key(), "policy": policy}),
    )
}

impl Policy {
    fn parse(policy: Value) -> Result<Self> {
        let mut policy: Self =
            parse::typed(policy).map_err(|why| invalid(format!("the admission policy: {why}")))?;
        policy.allowed_hosts.iter_mut().for_each(|host| *host = host.trim().to_lowercase());
        let lists = [&policy.allowed_hosts, &policy.allowed_actions, &policy.agent_principals];
        let lack = match policy.life() {
            _ if policy.schema != SCHEMA || policy.required_readback != READBACK => {
                "a schema and a required_readback that this release knows"
            }
            _ if policy.policy_id.is_empty() || policy.signer.is_empty() => "a policy_id and a signer",
            _ if lists.iter().any(|list| list.is_empty()) => {
                "allowed_hosts, allowed_actions and agent_principals"
            }
            _ if !(1..=100).contains(&policy.min_clean_canaries) => "min_clean_canaries from 1 to 100",
            _ if policy.agent_principals.iter().any(|agent| same_party(agent, &policy.signer)) => {
                "a signer who is none of its agents"
            }
            Some(life) if !life.is_empty() => return Ok(policy),
            _ => "signed_at, and a later expires_at, each such as 2030-01-31T12:00:00Z",
        };
        Err(invalid(format!("the admission policy needs {lack}")))
    }

    fn life(&self) -> Option<std::ops::Range<Timestamp>> {
        Some(self.signed_at.parse().ok()?..self.expires_at.parse().ok()?)
    }

    /// The policy, if a registered person signed it, it is in force, and it names `agent`.
    pub fn in_force(signed: &Value, agent: &str, keys: &Path) -> Result<Self> {
        let policy = Self::parse(signed["policy"].clone())?;
        let principals = Principals::load(keys).map_err(invalid)?;
        let signature = signed["signature"].as_str().unwrap_or_default();
        let key = principals.key_of(Role::PolicySigner, &policy.signer);
        let problem = if !key.is_some_and(|key| person_signed(key, DOMAIN, &json!(policy), "", signature)) {
            format!("is not signed by a policy_signer registered as {}", policy.signer)
        } else if !policy.life().is_some_and(|life| life.contains(&Timestamp::now())) {
            format!("holds only from {} until it has expired at {}", policy.signed_at, policy.expires_at)
        } else if !policy.agent_principals.iter().any(|named| named == agent) {
            format!("does not name the agent {agent}")
        } else {
            return Ok(policy);
        };
        Err(invalid(format!("the admission policy {problem}")))
    }

    /// Each way in which a draft goes beyond it.
    pub fn objections(&self, workflow: &Workflow, url: &str, flow_policy: &str) -> Vec<String> {
        let has = |list: &[String], name: &str| list.iter().any(|one| one == name);
        let origin = workflow.window.as_ref().map_or_else(|| address(url).origin, |window| window.origin());
        let shapes = workflow.traffic.save.iter().chain(&workflow.traffic.harmless);
        let mut beyond = Vec::new();
        for origin in shapes.filter_map(|shape| shape.origin.as_ref()).chain([&origin]) {
            let site = origin.split_once("://").filter(|_| workflow.window.is_none());
            let host = site.map_or(origin.as_str(), |(_, host)| host);
            beyond.extend((!has(&self.allowed_hosts, host)).then(|| format!("the host {host}")));
        }
        let steps = workflow.steps.iter().flat_map(|step| std::iter::once(step).chain(&step.then));
        for step in steps.filter(|step| !step.implied) {
            let action = json!(step.action).as_str().unwrap_or_default().to_owned();
            // To the reference, ticking a box is a click.
            let is_allowed = has(&self.allowed_actions, &action)
                || (step.action == Action::SetChecked && has(&self.allowed_actions, "click"));
            beyond.extend((!is_allowed).then(|| format!("the action {action}")));
            let kinds = step.effects.iter().map(|effect| effect.kind.as_str());
            beyond.extend(
                kinds
                    .filter(|kind| !has(&self.allowed_effects, kind))
                    .map(|kind| format!("the effect {kind}")),
            );
        }
        if !self.flow_policies.is_empty() && !has(&self.flow_policies, flow_policy) {
            beyond.push(format!("the policy {flow_policy}"));
        }
        beyond.sort();
        beyond.dedup();
        beyond
    }
}
