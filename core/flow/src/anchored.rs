//! The files of a program in the reference's own format: compiling one, and a first deploy file for one.

mod vision;

pub(crate) use vision::Eyes;

use crate::error::{Result, invalid, unavailable};
use crate::{clock, files};
use oaf_engine::anchored::SALT_VARIABLE;
use oaf_engine::anchored::compile::{Compiled, Demonstration, Overrides, Salt};
use oaf_store::{bundle, recording};
use serde_json::json;
use std::path::Path;

pub(crate) fn compile(demo: &Demonstration, name: &str, overrides: &Overrides) -> Result<Compiled> {
    let salt = match files::env(SALT_VARIABLE).filter(|key| !key.is_empty()) {
        Some(key) => Salt { key: key.into_bytes(), is_stored: false },
        None => {
            Salt { key: oaf_store::files::random::<16>().map_err(unavailable)?.to_vec(), is_stored: true }
        }
    };
    let mut compiled =
        oaf_engine::anchored::compile::compile(demo, name, overrides, &salt).map_err(invalid)?;
    compiled.raw["created_at"] = json!(clock::now());
    Ok(compiled)
}

/// `None` for a recording of our own format.
pub(crate) fn demonstration(folder: &Path) -> Result<Option<Demonstration<'_>>> {
    recording::is_anchored(folder).then(|| recording::read_anchored(folder).map_err(invalid)).transpose()
}

/// Writes a deploy file for a bundle, with `UNRESOLVED` for what only its user knows. It never writes over one.
pub fn draft_deployment(bundle: impl AsRef<Path>, out: impl AsRef<Path>) -> Result<()> {
    let (sealed, out) = (bundle::read_sealed(bundle.as_ref()).map_err(invalid)?, out.as_ref());
    let (name, digest) = (&sealed.raw["name"], json!(sealed.manifest.content_digest));
    let text = format!(
        "# Replace each UNRESOLVED, then remove the `unresolved` list.\n\
         name: {name}\n\
         bundle_digest: {digest}\n\
         unresolved: [backend.url, effects.kind]\n\
         backend:\n  kind: web\n  url: UNRESOLVED\n  headed: false\n\
         effects:\n  # sql (with sqlite_database and sql_query), rest or fhir (with base_url), and so on.\n  kind: UNRESOLVED\n\
         runtime:\n  profile: standard\n  approval_mode: each_item\n\
         policy:\n  policy: clinical-write\n"
    );
    let written = oaf_store::files::create_dir(oaf_store::files::parent(out))
        .and_then(|()| oaf_store::files::create(out, text.as_bytes()));
    match written.map_err(|why| invalid(format!("cannot write {}: {why}", out.display())))? {
        true => Ok(()),
        false => Err(invalid(format!("{} already exists; name a new file", out.display()))),
    }
}
