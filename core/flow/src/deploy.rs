//! The deploy file as a host sees it.

use crate::error::{Result, invalid};
use crate::files;
use crate::gate::Gate;
use oaf_model::source::{SourceConfig, SourceKind};
use oaf_model::{canon, parse};
use std::path::Path;

/// Checks a deploy file as a run would, and returns a warning for each key that is not used.
pub fn check_deployment(config: impl AsRef<Path>) -> Result<Vec<String>> {
    Ok(files::read(config.as_ref(), parse::deployment)?.1)
}

/// Refuses a deploy file whose bytes do not have this SHA-256.
pub fn check_deployment_digest(config: impl AsRef<Path>, sha256: &str) -> Result<()> {
    let config = config.as_ref();
    let found = files::read(config, |bytes| Ok(canon::sha256(bytes)))?;
    if found.eq_ignore_ascii_case(sha256.trim_start_matches("sha256:")) {
        return Ok(());
    }
    Err(invalid(format!("the SHA-256 of {} is {found}, not {sha256}", config.display())).at(Gate::Pin))
}

/// Keys of the record source that come before the deploy file's.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SourceOverride {
    /// Such as `rest`. Another kind than the deploy file's keeps none of its keys.
    pub kind: Option<String>,
    pub base_url: Option<String>,
    pub root: Option<String>,
}

impl SourceOverride {
    pub(crate) fn apply(&self, source: &mut SourceConfig) {
        let kind = self.kind.clone().map(SourceKind::from);
        if let Some(kind) = kind.filter(|kind| kind.normal() != source.kind.normal()) {
            *source = SourceConfig { kind, ..SourceConfig::default() };
        }
        source.base_url = self.base_url.clone().or(source.base_url.take());
        source.root = self.root.clone().or(source.root.take());
    }
}
