//! The signature on a site patch. It is made with a seal key, and checked against a registry of those.

use crate::{KeyStatus, Refusal, Registry, Result, SealKey, require, seal_signed};
use oaf_model::parse;
use oaf_model::patch::{Change, MOST_CHANGES, PATCH_SCHEMA, Patch};
use serde_json::{Value, json};

pub fn sign(changes: Vec<Change>, salt: u32, key: &SealKey) -> Patch {
    let patch =
        Patch { schema: PATCH_SCHEMA.to_owned(), salt, changes, key_id: key.id(), ..Patch::default() };
    Patch { signature: key.sign(PATCH_SCHEMA, &json!(patch)), ..patch }
}

/// A patch has no date, so a key that was ever revoked counts for none.
pub fn open(document: Value, trusted: &Registry) -> Result<Patch> {
    let other = format!("this release reads only patches of the schema {PATCH_SCHEMA}");
    require(document["schema"] == PATCH_SCHEMA, "malformed", other)?;
    let key = trusted.key(document["key_id"].as_str().unwrap_or_default())?;
    require(key.status == KeyStatus::Active, "revoked_key", format!("{} is revoked", key.key_id))?;
    let is_signed = seal_signed(&key.public_key, PATCH_SCHEMA, &document);
    require(is_signed, "bad_signature", "the patch was changed after it was signed")?;
    let patch: Patch = parse::typed(document).map_err(|why| Refusal::new("malformed", why.0))?;
    let fits = (1..=MOST_CHANGES).contains(&patch.changes.len());
    require(fits, "malformed", format!("a patch has 1 to {MOST_CHANGES} changes")).map(|()| patch)
}
