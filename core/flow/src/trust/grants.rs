//! Signing and checking a person's grant to delegates.

use super::{PersonKey, Refusal, Result, pretty};
use oaf_trust::grant::{self, SignedGrant};
use serde_json::json;
use std::path::Path;

/// A grant that has been read, so that what is shown is what is signed.
#[derive(Clone, Debug)]
pub struct Grant(grant::Grant);

impl Grant {
    /// Reads one that is yet to be signed.
    pub fn load(path: &Path) -> Result<Self> {
        grant::Grant::load(path).map(Self)
    }

    /// Reads a signed one, and refuses it unless it holds just now for a signer registered in `key_dir`.
    pub fn verify(path: &Path, key_dir: &Path) -> Result<Self> {
        let not_one =
            || Refusal::new("approver_grant_unreadable", format!("{} is not a grant", path.display()));
        SignedGrant::load(path)?.ok_or_else(not_one)?.verify(key_dir).cloned().map(Self)
    }

    pub fn to_json(&self) -> String {
        pretty(&json!(self.0))
    }

    /// The digest by which answers name it.
    pub fn policy_ref(&self) -> String {
        self.0.digest()
    }

    /// Writes it to `out`, signed. `key` must be its signer's, as registered in `key_dir`.
    pub fn sign(&self, key: &PersonKey, key_dir: &Path, out: &Path) -> Result<()> {
        self.0.clone().sign(&key.0, key_dir)?.save(out)
    }
}
