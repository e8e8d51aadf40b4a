//! The decisions: compile, locate, identity, judge, and the life of a save.
//!
//! No socket, file or real clock is touched here; [`ports`] names what the adapters supply.

pub mod fence;
pub mod ports;
pub mod request;
pub mod save;
pub mod text;
pub mod value;
