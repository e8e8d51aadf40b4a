//! Reasoning over one observation: finding a control, choosing a row, confirming the record.
//!
//! Each part has a `describe` for compiling and a counterpart for running, side by side, so that
//! the two read a screen the same way. Start with [`Tree`].

pub mod identity;
pub mod locate;
pub mod overlay;
pub mod pager;
pub mod repair;
pub mod row;
mod signals;
mod tree;
mod wording;

pub use tree::Tree;
