//! What is kept on disk: the ledger, recordings, bundles and run folders.
//!
//! This crate stores and shows; it decides nothing. `docs/formats.md` describes the files.

pub mod bundle;
pub mod edit;
pub mod files;
mod folder;
pub mod ledger;
pub mod observation;
pub mod recording;
pub mod repairs;
pub mod reservations;
pub mod run_folder;
pub mod sanitized;
pub mod vault;
pub mod view;

pub use folder::scratch_in;

/// Says which file, what is wrong and what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub String);

/// Refuses a format version other than 1 to `ours`. The reference writes none.
fn check_format(
    path: &std::path::Path,
    what: &str,
    found: &serde_json::Value,
    ours: u32,
) -> Result<(), StoreError> {
    let problem = match found.as_u64() {
        None | Some(0) => "has no format version, so the Python openadapt-flow made it or it was edited; \
            this release cannot use it, so record and compile the task again"
            .to_owned(),
        Some(format) if format > ours.into() => {
            format!("has format {format}, which is newer than this release reads; upgrade openadapt-flow")
        }
        Some(_) => return Ok(()),
    };
    Err(StoreError(format!("the {what} {} {problem}", path.display())))
}
