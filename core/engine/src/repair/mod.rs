//! Is a repaired program fit to take the place of the prior one?
//!
//! [`compare`] lists what differs. A [`Trial`] runs the campaigns: the engine's own locating, identity
//! check and judge, on kept screens and on altered copies of them.

mod align;
mod campaign;
mod compare;
mod screens;
mod stores;
mod walk;

pub use campaign::Case;
pub use compare::{Change, Dimension, Side, Weakening, compare};
pub use walk::{Trial, laid_out};
