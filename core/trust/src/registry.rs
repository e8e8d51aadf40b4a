//! The public keys whose seals a reader trusts.

use crate::disk::{self, about};
use crate::key::{SealKey, key_id};
use crate::{Refusal, Result, require};
use base64::prelude::{BASE64_STANDARD, Engine};
use oaf_model::parse;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::path::Path;

const BAD: &str = "bad_registry";

/// Serialises as the registry file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Registry {
    pub keys: Vec<PinnedKey>,
    #[serde(flatten)]
    notes: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedKey {
    pub key_id: String,
    pub public_key: String,
    pub status: KeyStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revoked_at: Option<String>,
    /// Whatever else the user wrote here survives a rewrite.
    #[serde(flatten)]
    notes: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyStatus {
    Active,
    Revoked,
}

impl Registry {
    /// Trusts one key alone.
    pub fn of(key: &SealKey) -> Self {
        let (key_id, public_key) = (key.id(), key.public_key());
        let pinned =
            PinnedKey { key_id, public_key, status: KeyStatus::Active, revoked_at: None, notes: Map::new() };
        Self { keys: vec![pinned], notes: Map::new() }
    }

    pub fn load(path: &Path) -> Result<Self> {
        let value = disk::read(path, BAD)?.ok_or("there is no such file").map_err(about(BAD, path))?;
        Self::from_value(value).map_err(about(BAD, path))
    }

    /// From `{"keys": [...]}` or the bare list.
    pub fn from_value(value: Value) -> Result<Self> {
        let value = if value.is_array() { json!({"keys": value}) } else { value };
        let registry: Self = parse::typed(value).map_err(|error| Refusal::new(BAD, error.0))?;
        for PinnedKey { key_id: id, public_key, status, revoked_at, .. } in &registry.keys {
            let fits =
                BASE64_STANDARD.decode(public_key).is_ok_and(|raw| raw.len() == 32 && key_id(&raw) == *id);
            require(fits, BAD, format!("{id} is not the id of its public_key"))?;
            let dated = *status == KeyStatus::Active || revoked_at.as_deref().is_some_and(disk::is_seconds);
            require(dated, BAD, format!("{id} needs a revoked_at such as 2030-01-31T12:00:00Z"))?;
        }
        Ok(registry)
    }

    pub(crate) fn key(&self, id: &str) -> Result<&PinnedKey> {
        let mut found = self.keys.iter().filter(|key| key.key_id == id);
        match (found.next(), found.next()) {
            (Some(key), None) => Ok(key),
            (Some(_), Some(_)) => {
                Err(Refusal::new("ambiguous_key", format!("the registry lists {id} twice")))
            }
            _ => Err(Refusal::new("unknown_key", format!("the registry does not list {id}"))),
        }
    }

    /// Adds the key to the file, making it if need be. False if it was there, even as revoked.
    pub fn pin(path: &Path, key: &SealKey) -> Result<bool> {
        edit(path, |registry| {
            let new = registry.keys.iter().all(|pinned| pinned.key_id != key.id());
            if new {
                registry.keys.extend(Self::of(key).keys);
            }
            Ok(new)
        })
    }

    /// Revokes as of `at`, by default now, and returns the time. An earlier revocation stands.
    pub fn revoke(path: &Path, key_id: &str, at: Option<&str>) -> Result<String> {
        let at = at.map_or(Ok(jiff::Timestamp::now()), str::parse).map(disk::to_seconds);
        let mut at = at.map_err(|_| Refusal::new("malformed", "give the time as 2030-01-31T12:00:00Z"))?;
        Self::load(path)?.key(key_id)?;
        edit(path, |registry| {
            for key in registry.keys.iter_mut().filter(|key| key.key_id == key_id) {
                if key.status == KeyStatus::Revoked {
                    at = key.revoked_at.take().into_iter().fold(at, String::min);
                }
                (key.status, key.revoked_at) = (KeyStatus::Revoked, Some(at.clone()));
            }
            Ok(at)
        })
    }
}

fn edit<T>(path: &Path, change: impl FnOnce(&mut Registry) -> Result<T>) -> Result<T> {
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let _lock = disk::lock(path)?;
    let before = path.metadata().ok();
    let mut registry = if before.is_some() { Registry::load(path)? } else { Registry::default() };
    let result = change(&mut registry)?;
    disk::replace(path, &registry)?;
    // It holds nothing secret, and those who could read it must see a revocation.
    if let Some(before) = before {
        std::fs::set_permissions(path, before.permissions()).map_err(about("write_failed", path))?;
    }
    Ok(result)
}
