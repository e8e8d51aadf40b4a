//! Reads the reference's earlier encrypted bundle, in which each file is a JSON envelope and there is no index.
//! The bundle's digest, which is inside the workflow, covers the templates.

use super::key::{Cost, wrong_key};
use super::{Key, SUFFIX, altered};
use crate::bundle::{CONTINUES, DEPLOY};
use crate::files;
use base64::prelude::{BASE64_STANDARD, Engine};
use oaf_model::parse;
use serde::Deserialize;
use std::io;
use std::path::Path;

pub(super) const WORKFLOW: &str = "workflow.json.enc";

#[derive(Deserialize)]
struct Envelope {
    version: u64,
    kdf_n: u64,
    kdf_r: u64,
    kdf_p: u64,
    salt: String,
    nonce: String,
    ciphertext: String,
}

pub(super) fn check(root: &Path) -> io::Result<()> {
    read(root, "workflow.json", parse::MAX_BYTES * 2).map(drop)
}

pub(super) fn read(root: &Path, name: &str, limit: usize) -> io::Result<Vec<u8>> {
    let is_run = name.starts_with("templates/") || ["workflow.json", DEPLOY, CONTINUES].contains(&name);
    let aad = match name {
        // This form leaves the manifest and the compiler's notes plain.
        _ if !is_run => return files::read_stored(&root.join(name), limit),
        _ if root.join(name).exists() => {
            return Err(io::Error::other(format!(
                "{name} is not encrypted as its bundle is, so it is not trusted; move it out of the bundle"
            )));
        }
        "workflow.json" => "openadapt-flow/bundle",
        _ => "openadapt-flow/template",
    };
    let stored = files::read_stored(&root.join(format!("{name}{SUFFIX}")), limit)?;
    if stored.starts_with(super::set::MAGIC) {
        return Err(altered(super::set::HEADER, "was removed"));
    }
    let damaged = || altered(name, "was changed");
    let envelope =
        serde_json::from_slice::<Envelope>(&stored).ok().filter(|it| it.version == 1).ok_or_else(damaged)?;
    let decode = |text: &str| BASE64_STANDARD.decode(text).map_err(|_| damaged());
    let (salt, body) =
        (decode(&envelope.salt)?, [decode(&envelope.nonce)?, decode(&envelope.ciphertext)?].concat());
    let cost = Cost { n: envelope.kdf_n, r: envelope.kdf_r, p: envelope.kdf_p };
    Key::try_each(|key| key.derive(&salt, cost)?.decrypt(aad, &body).ok_or_else(wrong_key))
        .map_err(io::Error::other)
}
