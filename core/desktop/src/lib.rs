//! A computer's windows, pointer and keyboard, behind one trait. Nothing here decides what to do.

mod desk;
pub mod element;
mod types;

pub use desk::{Desk, DeskError, Result, would_reach};
pub use types::{Button, Deed, Frame, Heard, Placed, Point, Rect, Stroke, View, Window, WindowId};

/// This computer's desktop.
pub fn local() -> Result<Box<dyn Desk>> {
    Err(DeskError::Broken("desktop apps can be driven on Linux, Windows and macOS only".to_owned()))
}
