//! What the Python package needs beyond the public API: a workflow that is edited in memory, and a tab
//! of the host's own browser. It may change in any release.

pub mod program;
mod replay;

pub use crate::record::script::{ScriptCall, ScriptRecorder};
pub use crate::worklist::hosted::replay_rows;
pub use oaf_web::{Relay, RelayCall};
pub(crate) use replay::Setting;
pub use replay::{Authorization, Prepared, Replay};
