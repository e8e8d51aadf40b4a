//! A person's signed leave for named agents or systems to answer requests for approval.

use crate::key::{ApproverKey, person_signed};
use crate::principals::{Principals, Role};
use crate::{Refusal, Result, disk, names, require};
use jiff::{SignedDuration, Timestamp};
use oaf_model::{canon, parse};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

const SCHEMA: &str = "openadapt-flow/approver-grant/v1";
const POLICY_SCHEMA: &str = "openadapt.approver-policy/v1";
const DOMAIN: &str = "openadapt-flow.approval.approver-grant/v1";
const UNREADABLE: &str = "approver_grant_unreadable";
/// Whole days are counted, so anything short of one more passes.
const MOST_DAYS: i64 = 366;

pub const CLINICAL_WRITE: &str = "clinical_write";
pub const IRREVERSIBLE: &str = "irreversible";
pub const CONSEQUENTIAL: &str = "consequential";
const CLASSES: [&str; 5] = ["read_only", "reversible", CONSEQUENTIAL, IRREVERSIBLE, CLINICAL_WRITE];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Person,
    Rule,
    Agent,
    System,
}

/// Which kinds of approver may answer for each class of save. By default, only people.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    schema_version: String,
    pub allowed: BTreeMap<String, Vec<Kind>>,
    pub clinical_write_opt_in_sha256: Option<String>,
}

impl Default for Policy {
    fn default() -> Self {
        let allowed = CLASSES.map(|class| (class.to_owned(), vec![Kind::Person])).into();
        Self { schema_version: POLICY_SCHEMA.to_owned(), allowed, clinical_write_opt_in_sha256: None }
    }
}

impl Policy {
    pub fn admits_delegates(&self) -> bool {
        self.allowed.values().flatten().any(|kind| *kind != Kind::Person)
    }

    fn allows(&self, class: &str, kind: Kind) -> bool {
        self.allowed.get(class).is_some_and(|kinds| kinds.contains(&kind))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    #[serde(default = "schema")]
    schema: String,
    pub grant_id: String,
    pub signer: String,
    #[serde(default = "now")]
    pub signed_at: String,
    pub expires_at: String,
    pub approver_policy: Policy,
    pub delegates: Vec<String>,
    /// None stands for all.
    #[serde(default)]
    pub workflows: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedGrant {
    pub grant: Grant,
    signer_public_key: String,
    signature: String,
}

impl Grant {
    /// Reads one that is yet to be signed. It gets the defaults for what it leaves out.
    pub fn load(path: &Path) -> Result<Self> {
        let mut grant: Self = typed(path, read(path)?)?;
        for (class, kinds) in Policy::default().allowed {
            grant.approver_policy.allowed.entry(class).or_insert(kinds);
        }
        grant.check().map_err(disk::about(UNREADABLE, path)).map(|()| grant)
    }

    /// Refuses a signature that would not count.
    pub fn sign(self, key: &ApproverKey, key_dir: &Path) -> Result<SignedGrant> {
        let signature = key.sign(DOMAIN, &json!(self), "");
        let signed = SignedGrant { grant: self, signer_public_key: key.public_key(), signature };
        signed.verify(key_dir)?;
        Ok(signed)
    }

    /// The `policy_ref` of each answer that is given under it.
    pub fn digest(&self) -> String {
        format!("sha256:{}", canon::sha256(format!("{DOMAIN}\0{}", canon::ascii(&json!(self)))))
    }

    /// Whether this delegate may answer for such a save, in a run that `starters` began.
    pub fn lets(&self, kind: Kind, id: &str, workflow: &str, class: &str, starters: &[&str]) -> Result<()> {
        let policy = &self.approver_policy;
        require(
            class != CLINICAL_WRITE || policy.clinical_write_opt_in_sha256.is_some(),
            "clinical_write_needs_opt_in",
            "only a person may approve a clinical write, as the grant has no clinical_write_opt_in_sha256",
        )?;
        let message = format!("the grant does not let {} answer for the class {class}", json!(kind));
        require(policy.allows(class, kind), "approver_kind_not_allowed", message)?;
        let is_named = self.delegates.iter().any(|delegate| delegate == id);
        require(is_named, "delegate_not_in_grant", format!("the grant does not name {id}"))?;
        let is_covered = self.workflows.is_empty() || self.workflows.iter().any(|name| name == workflow);
        require(is_covered, "workflow_not_in_grant", format!("the grant does not cover {workflow}"))?;
        require(
            !starters.iter().any(|starter| names::is_unidentified(starter)),
            "self_approval_unprovable",
            "an agent with no name started this run, and any delegate might be it; ask a person",
        )?;
        not_a_starter(id, starters)
    }

    fn life(&self) -> Result<(Timestamp, Timestamp)> {
        let times = self.signed_at.parse().ok().zip(self.expires_at.parse().ok());
        let message = "write signed_at and expires_at with a time zone, as in 2030-01-31T17:00:00Z";
        times.ok_or_else(|| Refusal::new(UNREADABLE, message))
    }

    fn check(&self) -> Result<()> {
        let (signed, expires) = self.life()?;
        let longest = SignedDuration::from_hours(24 * (MOST_DAYS + 1));
        let Policy { schema_version, allowed, clinical_write_opt_in_sha256: opt_in } = &self.approver_policy;
        let mut parties: Vec<_> = self.delegates.iter().map(|name| name.to_lowercase()).collect();
        parties.push(self.signer.to_lowercase());
        let is_digest = |text: &String| text.strip_prefix("sha256:").is_some_and(disk::is_hex32);
        let is_complete = allowed.len() == CLASSES.len() && CLASSES.iter().all(|c| allowed.contains_key(*c));
        let needs = [
            (self.schema == SCHEMA && schema_version == POLICY_SCHEMA, "a schema that this release reads"),
            (signed < expires, "an expires_at that is later than signed_at"),
            (expires.duration_since(signed) < longest, "a life of at most 366 days"),
            (
                names::is_id(&self.grant_id) && parties.iter().all(|name| names::is_id(name)),
                "ids and names of ASCII letters, digits and ._:@/-",
            ),
            (!self.delegates.is_empty() && is_distinct(&parties), "delegates, each once, and not its signer"),
            (
                is_complete && allowed.values().all(|kinds| !kinds.is_empty() && is_distinct(kinds)),
                "distinct kinds for just read_only, reversible, consequential, irreversible and clinical_write",
            ),
            (self.approver_policy.admits_delegates(), "an approver_policy that allows an agent or a system"),
            (
                opt_in.as_ref().map_or(allowed.get(CLINICAL_WRITE) == Some(&vec![Kind::Person]), is_digest),
                "a clinical_write_opt_in_sha256 (sha256: and 64 hex digits) to delegate clinical_write",
            ),
        ];
        needs.iter().try_for_each(|(met, need)| require(*met, UNREADABLE, format!("a grant needs {need}")))
    }
}

impl SignedGrant {
    /// Reads without verifying. `None` for a bare policy that allows only people, which changes nothing.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        let document = read(path)?;
        if document.get("grant").is_some() {
            return typed(path, document).map(Some);
        }
        let is_unsigned =
            document.get("delegates").is_some() || typed::<Policy>(path, document)?.admits_delegates();
        let message = format!("{} is not signed; see `openadapt-flow approver-grant sign`", path.display());
        require(!is_unsigned, "approver_policy_unsigned", message).map(|()| None)
    }

    /// The grant, if it holds just now and its signer is registered in `key_dir`.
    pub fn verify(&self, key_dir: &Path) -> Result<&Grant> {
        let (grant, principals) = (&self.grant, Principals::load(key_dir)?);
        grant.check()?;
        let Some(public) = principals.key_of(Role::PolicySigner, &grant.signer) else {
            let (name, dir) = (&grant.signer, key_dir.display());
            let message =
                format!("{name} is not a policy_signer in {dir}; see `openadapt-flow jit register`");
            return Err(Refusal::new("approver_grant_signer_unregistered", message));
        };
        let message = format!("this is not the key that {} has registered", grant.signer);
        require(public == self.signer_public_key, "approver_grant_signer_key_mismatch", message)?;
        let is_signed = person_signed(public, DOMAIN, &json!(grant), "", &self.signature);
        require(is_signed, "approver_grant_signature_invalid", "the grant has changed since it was signed")?;
        let ((signed, expires), now) = (grant.life()?, Timestamp::now());
        let message = format!("the grant expired at {}", grant.expires_at);
        require(now < expires, "approver_grant_expired", message)?;
        let message = format!("the grant holds only from {}", grant.signed_at);
        require(signed <= now, "approver_grant_not_yet_valid", message).map(|()| grant)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        disk::replace(path, self)
    }
}

pub(crate) fn not_a_starter(name: &str, starters: &[&str]) -> Result<()> {
    let is_own = starters.iter().any(|starter| names::same_party(starter, name));
    require(!is_own, "self_approval", "whoever started a run cannot answer it; ask another approver")
}

fn read(path: &Path) -> Result<Value> {
    disk::read(path, UNREADABLE)?.ok_or_else(|| disk::about(UNREADABLE, path)("there is no such file"))
}

fn typed<T: serde::de::DeserializeOwned>(path: &Path, document: Value) -> Result<T> {
    parse::typed(document).map_err(disk::about(UNREADABLE, path))
}

fn is_distinct<T: PartialEq>(items: &[T]) -> bool {
    items.iter().enumerate().all(|(at, item)| items.iter().take(at).all(|other| other != item))
}

fn schema() -> String {
    SCHEMA.to_owned()
}

fn now() -> String {
    disk::to_seconds(Timestamp::now())
}
