//! A computer's windows, pointer and keyboard, behind one trait. Nothing here decides what to do.

mod desk;
mod types;

pub use desk::{Desk, DeskError, Result, would_reach};
pub use types::{Button, Deed, Frame, Heard, Placed, Point, Rect, Stroke, View, Window, WindowId};
