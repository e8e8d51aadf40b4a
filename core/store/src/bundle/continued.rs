//! `continues.json`: a bundle that stands in for another is known by that one's name and recording, so
//! that a request id means the same under both. Only the repair store's copies have it.

use crate::files::{self, cannot};
use crate::{StoreError, check_format};
use oaf_model::parse;
use oaf_model::workflow::Workflow;
use serde_json::json;
use std::path::Path;

pub const CONTINUES: &str = "continues.json";
const FORMAT: u32 = 1;

/// The file's bytes, in a bundle that stands in for `prior`.
pub fn continuing(prior: &Workflow) -> Result<Vec<u8>, StoreError> {
    files::pretty(
        &json!({"continues_format": FORMAT, "name": prior.name, "recording_id": prior.recording_id}),
    )
}

pub(super) fn apply(dir: &Path, workflow: &mut Workflow) -> Result<(), StoreError> {
    let path = dir.join(CONTINUES);
    if !files::exists(&path) {
        return Ok(());
    }
    let bytes = files::read(&path, parse::MAX_BYTES).map_err(cannot("read", &path))?;
    let prior = parse::document(&bytes).map_err(cannot("read", &path))?;
    check_format(&path, "file", &prior["continues_format"], FORMAT)?;
    let text = |key: &str| prior[key].as_str().unwrap_or_default().to_owned();
    (workflow.name, workflow.recording_id) = (text("name"), text("recording_id"));
    Ok(())
}
