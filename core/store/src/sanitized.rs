//! What keeps a redacted copy from being taken for the real thing.

use crate::{StoreError, files};
use oaf_model::parse;
use serde_json::Value;
use std::path::{Path, PathBuf};

pub const MANIFEST: &str = ".openadapt-sanitization.json";
/// Set in a copy's main documents too, since `cp DIR/*` leaves the manifest behind.
pub const MARK: &str = "sanitized";
/// Under a run folder: what `redact-report` replaced, in a folder for each time.
pub const UNREDACTED: &str = "private/unredacted";
/// In a redacted report: the name of the folder that has its original.
pub const ORIGINAL: &str = "unredacted_copy";

/// `document` is the workflow of the bundle `dir`, or the `meta.json` of the recording.
pub(crate) fn refuse(dir: &Path, document: &Value) -> Result<(), StoreError> {
    let manifest = files::read(&dir.join(MANIFEST), parse::MAX_BYTES).ok();
    let is_preserved =
        |bytes: Vec<u8>| parse::document(&bytes).is_ok_and(|it| it["execution_semantics"] == "preserved");
    if document[MARK] != true && manifest.is_none_or(is_preserved) {
        return Ok(());
    }
    Err(StoreError(format!(
        "{} is a sanitized copy, with placeholders in place of values; use the original",
        dir.display()
    )))
}

/// The original of the redacted `report` at `path`, if it is still beside it.
pub fn original_report(path: &Path, report: &Value) -> Option<PathBuf> {
    let folder =
        report[ORIGINAL].as_str().filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric()))?;
    Some(files::parent(path).join(UNREDACTED).join(folder).join(path.file_name()?))
        .filter(|path| path.is_file())
}
