//! A desktop that shows and drives the windows of some programs only.

use super::broken;
use crate::{Deed, Desk, DeskError, Frame, Heard, Point, Rect, Result, Stroke, View, Window, WindowId};
use oaf_model::screen::Uid;
use std::time::Duration;

pub struct OneApp {
    pub desk: Box<dyn Desk>,
    pub names: Vec<String>,
}

impl OneApp {
    fn is_named(&self, window: &Window) -> bool {
        let bare = |name: &str| name.to_lowercase().trim_end_matches(".exe").to_owned();
        window.app_names.iter().any(|name| self.names.iter().any(|wanted| bare(wanted) == bare(name)))
    }

    /// A menu or a file dialog may go by another name, or by none.
    fn is_lent(&self, window: &Window, all: &[Window]) -> bool {
        let owner = |window: &&Window| all.iter().find(|other| Some(other.id) == window.owner);
        std::iter::successors(Some(window), owner).take(all.len()).any(|window| self.is_named(window))
    }

    /// As the system describes it: what a driver says of a window's owner decides where keys may go.
    fn lent(&mut self, id: WindowId) -> Result<Window> {
        let found = self.windows()?.into_iter().find(|window| window.id == id);
        found.ok_or_else(|| {
            DeskError::Missed("the window has gone, or is not one that the relay lends".to_owned())
        })
    }

    fn while_in_front(&mut self) -> Result<&mut dyn Desk> {
        let focused = self.desk.focused_window()?;
        if self.windows()?.iter().any(|window| Some(window.id) == focused) {
            return Ok(&mut *self.desk);
        }
        Err(DeskError::Missed("another window has the focus".to_owned()))
    }
}

impl Desk for OneApp {
    fn windows(&mut self) -> Result<Vec<Window>> {
        let all = self.desk.windows()?;
        Ok(all.iter().filter(|window| self.is_lent(window, &all)).cloned().collect())
    }

    fn focused_window(&mut self) -> Result<Option<WindowId>> {
        self.desk.focused_window()
    }

    fn window_at(&mut self, point: Point) -> Result<Option<WindowId>> {
        self.desk.window_at(point)
    }

    fn raise(&mut self, window: WindowId) -> Result<()> {
        self.lent(window)?;
        self.desk.raise(window)
    }

    /// Black wherever a lent window is not the one on top.
    fn capture(&mut self, area: Rect) -> Result<Frame> {
        let (frame, all) = (self.desk.capture(area)?, self.desk.windows()?);
        let Rect { x, y, width, height } = frame.rect;
        let within = |start: i32, length: u32, origin: i32, limit: u32| {
            let clip = |at: i64| (at - i64::from(origin)).clamp(0, limit.into()) as usize;
            (clip(start.into()), clip(i64::from(start) + i64::from(length)))
        };
        let mut rgb = vec![0; frame.rgb.len()];
        for window in &all {
            let (left, right) = within(window.rect.x, window.rect.width, x, width);
            let (top, bottom) = within(window.rect.y, window.rect.height, y, height);
            let is_lent = self.is_lent(window, &all);
            for row in (top..bottom).map(|row| row * width as usize) {
                let bytes = 3 * (row + left)..3 * (row + right);
                match rgb.get_mut(bytes.clone()) {
                    Some(shown) if is_lent => shown.copy_from_slice(&frame.rgb[bytes]),
                    Some(hidden) => hidden.fill(0),
                    None => break,
                }
            }
        }
        Ok(Frame { rect: frame.rect, rgb })
    }

    fn read(&mut self, windows: &[Window]) -> Result<View> {
        let windows = windows.iter().map(|window| self.lent(window.id)).collect::<Result<Vec<_>>>()?;
        self.desk.read(&windows)
    }

    fn perform(&mut self, element: Uid, deed: &Deed) -> Result<bool> {
        self.desk.perform(element, deed)
    }

    fn send(&mut self, to: &Window, stroke: &Stroke) -> Result<()> {
        let to = self.lent(to.id)?;
        self.desk.send(&to, stroke)
    }

    fn clipboard(&mut self) -> Result<Option<String>> {
        self.while_in_front()?.clipboard()
    }

    fn set_clipboard(&mut self, text: &str) -> Result<()> {
        self.while_in_front()?.set_clipboard(text)
    }

    fn listen(&mut self, process: u32) -> Result<()> {
        if !self.desk.windows()?.iter().any(|window| window.process == process && self.is_named(window)) {
            return Err(broken("the relay does not lend that program; name it with --app"));
        }
        self.desk.listen(process)
    }

    fn heard(&mut self, limit: Duration) -> Result<Option<Heard>> {
        self.desk.heard(limit)
    }
}
