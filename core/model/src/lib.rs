//! The formats: what a recording, a bundle, a config file, the ledger and a report hold.
//!
//! Nothing here decides or does I/O. Start with [`workflow::Workflow`].

pub mod anchor;
pub mod canon;
pub mod check;
pub mod composition;
pub mod config;
pub mod direct;
pub mod guard;
pub mod ledger;
pub mod observation;
pub mod parse;
pub mod patch;
pub mod recording;
pub mod records;
pub mod report;
pub mod screen;
pub mod session;
pub mod source;
pub mod target;
pub mod traffic;
pub mod variants;
pub mod verify;
pub mod widget;
pub mod window;
pub mod workflow;

/// Parameter names and their values, always as text.
pub type Params = std::collections::BTreeMap<String, String>;

/// The release, as written into bundles and reports.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// For `skip_serializing_if`: keeps optional fields out of the files.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn yes() -> bool {
    true
}
