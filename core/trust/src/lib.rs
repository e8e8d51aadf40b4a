//! Signatures: seals on reports and receipts, and people's approvals of saves.
//!
//! Start with [`seal`] or [`approval::ApprovalStore`]. Every file is byte-compatible with the Python
//! openadapt-flow; `docs/seals.md` and `docs/approvals.md` describe them.
//! Only [`timestamp::request`] uses the network.

pub mod approval;
mod disk;
pub mod finding;
pub mod grant;
mod key;
pub mod names;
pub mod patch;
pub mod principals;
pub mod receipt;
mod registry;
pub mod roster;
pub mod seal;
pub mod session;
pub mod setup;
pub mod timestamp;

pub use key::{ApproverKey, SealKey, person_signed, seal_signed};
pub use oaf_model::verify::Env;
pub use registry::{KeyStatus, PinnedKey, Registry};

use oaf_model::canon;
use serde_json::{Value, json};

pub type Result<T> = std::result::Result<T, Refusal>;

/// Why something was refused. Serialises as `{"ok": false, "code", "message"}`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// For scripts, such as `revoked_key`.
    pub code: &'static str,
    pub message: String,
}

impl Refusal {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn to_json(&self) -> String {
        json!(self).to_string()
    }
}

impl serde::Serialize for Refusal {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        json!({"ok": false, "code": self.code, "message": self.message}).serialize(serializer)
    }
}

impl From<oaf_store::StoreError> for Refusal {
    fn from(error: oaf_store::StoreError) -> Self {
        Self::new("write_failed", error.0)
    }
}

/// This process's environment, for the `env` arguments.
pub fn process_env(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn require(holds: bool, code: &'static str, otherwise: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Refusal::new(code, otherwise)) }
}

/// A variable that is set and not blank.
fn setting(env: Env, name: &str) -> Option<String> {
    env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn without(document: &Value, key: &str) -> Value {
    let mut rest = document.clone();
    if let Some(members) = rest.as_object_mut() {
        members.remove(key);
    }
    rest
}

fn tagged_digest(document: &Value) -> String {
    format!("sha256:{}", canon::sha256(canon::utf8(document)))
}
