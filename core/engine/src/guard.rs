//! What a guard decides before someone else's write: is the right record open, is the screen the one
//! that was approved, and is the stored record as it was. The save itself goes through [`crate::save`].

pub mod browser;
mod record;
mod screen;

pub use record::{RecordPrint, already_there, lacking_column};
pub use screen::{Identity, Scope, check_identity, screen_state};

use crate::judge::Check;
use crate::ports::{Proposal, Reading};
use oaf_model::Params;

/// What a host's own approver is asked.
pub fn proposal(
    task_id: &str,
    record: &Params,
    values: &Params,
    check: &Check,
    reading: &Reading,
) -> Proposal {
    Proposal {
        workflow_name: "guarded-save".to_owned(),
        request_id: task_id.to_owned(),
        record: record.clone().into_iter().collect(),
        values: values.clone().into_iter().collect(),
        notes: crate::run::store::notes(check, reading),
        ..Proposal::default()
    }
}
