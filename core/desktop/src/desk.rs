//! The trait that each system, the relay and the pixel reader fill.

use crate::types::{Deed, Frame, Heard, Point, Rect, Stroke, View, Window, WindowId};
use oaf_model::screen::Uid;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum DeskError {
    /// Nothing was done: the window went, is covered or has lost the focus.
    #[error("{0}")]
    Missed(String),
    /// The desktop cannot be driven, or an input may have been cut short. Names the fix, if there is one.
    #[error("{0}")]
    Broken(String),
}

pub type Result<T> = std::result::Result<T, DeskError>;

/// A desktop. Every call has a deadline of its own.
pub trait Desk: Send {
    /// From back to front.
    fn windows(&mut self) -> Result<Vec<Window>>;
    /// The window that keys would go to.
    fn focused_window(&mut self) -> Result<Option<WindowId>>;
    /// The window that a click would go to.
    fn window_at(&mut self, point: Point) -> Result<Option<WindowId>>;
    /// Brings it to the front and gives it the focus.
    fn raise(&mut self, window: WindowId) -> Result<()>;
    fn capture(&mut self, area: Rect) -> Result<Frame>;
    /// The main window first, then its dialogs and menus from back to front.
    fn read(&mut self, windows: &[Window]) -> Result<View>;
    /// On an element of the latest reading. False if it cannot, so that strokes must do it.
    fn perform(&mut self, element: Uid, deed: &Deed) -> Result<bool>;
    /// Gives the stroke only if it would reach `to`: see [`would_reach`]. Long text is checked as it goes.
    fn send(&mut self, to: &Window, stroke: &Stroke) -> Result<()>;
    fn clipboard(&mut self) -> Result<Option<String>>;
    fn set_clipboard(&mut self, text: &str) -> Result<()>;
    /// From now on keeps what is done to the windows of this process, and to no other.
    fn listen(&mut self, process: u32) -> Result<()>;
    /// The oldest input that was kept, waiting up to `limit` for one.
    fn heard(&mut self, limit: Duration) -> Result<Option<Heard>>;
    /// The values that readings will be compared with. A reader of pixels shows no identifier among
    /// them that it cannot tell from a look-alike.
    fn expect(&mut self, _values: &[String]) {}
    /// Just before a save: proves that the picture is live, and learns anew what these elements hold.
    /// It may move the pointer and the focus, so a reading must follow.
    fn confirm(&mut self, _target: Uid, _watched: &[Uid]) -> Result<()> {
        Ok(())
    }
    /// Whether a reading is made from a capture alone. It is then too slow to keep up with a person,
    /// so a recorder keeps frames for [`Desk::read_frame`].
    fn reads_pixels(&self) -> bool {
        false
    }
    /// Reads a capture of the window that was made earlier, giving no input. Frames come in order.
    fn read_frame(&mut self, _window: &Window, _frame: &Frame) -> Result<View> {
        Err(DeskError::Broken("this desktop is not read from its pixels".to_owned()))
    }
}

/// The check that a system's [`Desk::send`] makes just before each input.
pub fn would_reach(desk: &mut dyn Desk, to: &Window, stroke: &Stroke) -> Result<()> {
    let focused = desk.focused_window()?;
    if focused != Some(to.id) && !(to.is_popup && focused.is_some() && focused == to.owner) {
        return Err(DeskError::Missed("another window has the focus".to_owned()));
    }
    match stroke.point() {
        Some(point) if desk.window_at(point)? != Some(to.id) => {
            Err(DeskError::Missed("another window covers the control".to_owned()))
        }
        _ => Ok(()),
    }
}
