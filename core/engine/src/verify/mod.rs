//! A check around a write that someone else's code makes, and its two documents.
//!
//! [`check`] turns a verify.yaml into a [`crate::judge::Check`]. [`baseline`] keeps a read of the store
//! from before the write, and [`receipt`] states a judgement without any value. Both are in the
//! formats of the Python openadapt-flow. Nothing is compared here: that is the judge's job.

pub mod baseline;
mod contract;
pub mod receipt;
mod rows;

pub use contract::check;

pub use contract::contract_hash;

use hmac::{Hmac, KeyInit, Mac};
use oaf_model::canon;
use serde_json::Value;
use sha2::Sha256;

/// HMAC-SHA256 of a labelled text, in hex. Without the salt, nobody can test a guess against it.
pub fn salted(salt: &[u8], label: &str, parts: &[&str]) -> String {
    // HMAC takes a key of any length.
    let Ok(mut mac) = Hmac::<Sha256>::new_from_slice(salt) else { return String::new() };
    [label, "\0"].iter().chain(parts).for_each(|part| mac.update(part.as_bytes()));
    hex::encode(mac.finalize().into_bytes())
}

pub fn salted_digest(salt: &[u8], label: &str, value: &Value) -> String {
    format!("hmac-sha256:{}", salted(salt, label, &[&canon::utf8(value)]))
}

pub fn tagged(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", canon::sha256(bytes))
}

/// Whole seconds in UTC, as baselines and receipts write a time.
pub fn utc(unix_s: i64) -> String {
    jiff::Timestamp::from_second(unix_s).unwrap_or_default().to_string()
}
