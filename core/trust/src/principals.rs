//! `principals.json`: the keys that a person has registered for signing grants, for scripts and for agents.

use crate::disk::{self, is_hex32};
use crate::{Result, names, require};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

const SCHEMA: &str = "openadapt-flow/jit-principals/v1";
const FILE: &str = "principals.json";
const UNREADABLE: &str = "principals_unreadable";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A person who signs grants and admission policies.
    PolicySigner,
    AdmitterKey,
    Agent,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::PolicySigner => "policy_signer",
            Self::AdmitterKey => "admitter_key",
            Self::Agent => "agent",
        }
    }
}

/// Each map is from a name to its public key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Principals {
    schema: Option<String>,
    policy_signers: BTreeMap<String, String>,
    admitter_keys: BTreeMap<String, String>,
    agents: BTreeMap<String, String>,
    /// Kept as it is. Only the roster makes an approver.
    approvers: BTreeMap<String, String>,
}

impl Principals {
    /// Empty if there is no file.
    pub fn load(key_dir: &Path) -> Result<Self> {
        let path = key_dir.join(FILE);
        let all: Self = disk::read(&path, UNREADABLE)?.unwrap_or_default();
        all.check().map_err(disk::about(UNREADABLE, &path)).map(|()| all)
    }

    /// Doing it twice changes nothing. A name never gets another key.
    pub fn register(key_dir: &Path, role: Role, name: &str, public_key: &str) -> Result<()> {
        let (path, public_key) = (key_dir.join(FILE), public_key.trim().to_lowercase());
        let _lock = disk::lock(&path)?;
        let mut all = Self { schema: Some(SCHEMA.to_owned()), ..Self::load(key_dir)? };
        let keys = match role {
            Role::PolicySigner => &mut all.policy_signers,
            Role::AdmitterKey => &mut all.admitter_keys,
            Role::Agent => &mut all.agents,
        };
        let same = *keys.entry(name.to_owned()).or_insert_with(|| public_key.clone()) == public_key;
        let message = format!("{name} has another key; first remove it from {}", path.display());
        require(same, "principal_invalid", message)?;
        all.check().and_then(|()| disk::replace(&path, &all))
    }

    pub fn holder(&self, public_key: &str) -> Option<(Role, &str)> {
        self.all().find(|(_, _, key)| *key == public_key).map(|(role, name, _)| (role, name))
    }

    pub fn key_of(&self, role: Role, name: &str) -> Option<&str> {
        self.all().find(|entry| (entry.0, entry.1) == (role, name)).map(|(_, _, key)| key)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (Role, &str, &str)> {
        let roles = [
            (Role::PolicySigner, &self.policy_signers),
            (Role::AdmitterKey, &self.admitter_keys),
            (Role::Agent, &self.agents),
        ];
        roles.into_iter().flat_map(|(role, keys)| keys.iter().map(move |(name, key)| (role, &**name, &**key)))
    }

    fn check(&self) -> Result<()> {
        let must = |holds, why: String| require(holds, "principal_invalid", why);
        let is_known = self.schema.as_ref().is_none_or(|schema| schema == SCHEMA);
        must(is_known, format!("this release reads only {SCHEMA}"))?;
        for (at, (role, name, key)) in self.all().enumerate() {
            must(names::is_principal(name), "a name is up to 128 ASCII letters, digits and ._:@-".into())?;
            must(is_hex32(key), format!("{name} needs a public key of 64 hex digits"))?;
            let may_sign = role != Role::PolicySigner || !names::is_a_program(name);
            must(may_sign, format!("{name} is a name for a program; a policy signer is a person"))?;
            let is_new = self.all().take(at).all(|old| !old.1.eq_ignore_ascii_case(name) && old.2 != key);
            must(is_new, format!("{name}, or its key, is registered already; each has one role"))?;
        }
        Ok(())
    }
}
