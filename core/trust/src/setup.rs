//! What `approver setup` leaves in the home folder: this computer's roster, and its first person's key.
//!
//! No variable of ours moves the file, so it can name the root for a run that an agent starts.

use crate::{Refusal, Result, disk, require};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const SCHEMA: &str = "openadapt-flow.approver-setup/v1";
const UNREADABLE: &str = "approver_setup_unreadable";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setup {
    schema_version: String,
    /// The public key that the roster must descend from.
    pub root: String,
    pub key_dir: PathBuf,
    /// Who answers unless another is named, and where their key is.
    pub name: String,
    pub key: PathBuf,
}

impl Setup {
    /// `None` before `approver setup`.
    pub fn find() -> Result<Option<Self>> {
        let Some(path) = path() else { return Ok(None) };
        let found: Option<Self> = disk::read(&path, UNREADABLE)?;
        let is_known =
            found.as_ref().is_none_or(|it| it.schema_version == SCHEMA && disk::is_hex32(&it.root));
        require(is_known, UNREADABLE, format!("{} is not {SCHEMA}", path.display())).map(|()| found)
    }
}

/// Keeps the first set-up, and returns the one that stands.
pub fn keep(root: &str, key_dir: &Path, name: &str, key: &Path) -> Result<Setup> {
    let path = path().ok_or_else(|| Refusal::new("key_unavailable", "there is no home folder"))?;
    let absolute = |path: &Path| path.canonicalize().map_err(disk::about("write_failed", path));
    let (schema_version, root, name) = (SCHEMA.to_owned(), root.to_owned(), name.to_owned());
    let setup = Setup { schema_version, root, key_dir: absolute(key_dir)?, name, key: absolute(key)? };
    disk::create(&path, &oaf_store::files::pretty(&setup)?)?;
    Ok(Setup::find()?.unwrap_or(setup))
}

pub fn path() -> Option<PathBuf> {
    Some(oaf_store::files::home()?.join("approver-setup.json"))
}
