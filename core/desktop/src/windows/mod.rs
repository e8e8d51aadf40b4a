//! Windows 10 and later: UI Automation or MSAA to read, `SendInput` to act, and low-level hooks to listen.
#![allow(unsafe_code)]

mod classic;
mod controls;
mod hooks;
mod input;
mod keys;
mod msaa;
mod session;
mod toplevel;
mod uia;
mod worker;

use crate::element::Reader;
use crate::{Deed, Desk, Frame, Heard, Point, Rect, Result, Stroke, View, Window, WindowId, native};
use oaf_model::screen::Uid;
use session::PhysicalPixels;
use std::time::Duration;

pub struct Windows {
    worker: worker::Worker,
    reader: Reader<controls::Key>,
    hooks: Option<hooks::Hooks>,
}

impl Windows {
    pub fn open() -> Result<Self> {
        session::check_unlocked()?;
        Ok(Self { worker: worker::Worker::default(), reader: Reader::default(), hooks: None })
    }
}

impl Desk for Windows {
    fn windows(&mut self) -> Result<Vec<Window>> {
        let _pixels = PhysicalPixels::enter();
        Ok(toplevel::all())
    }

    fn focused_window(&mut self) -> Result<Option<WindowId>> {
        session::check_unlocked()?;
        Ok(toplevel::foreground().map(toplevel::id))
    }

    fn window_at(&mut self, point: Point) -> Result<Option<WindowId>> {
        let _pixels = PhysicalPixels::enter();
        Ok(toplevel::at(point).map(toplevel::id))
    }

    fn raise(&mut self, window: WindowId) -> Result<()> {
        toplevel::raise(toplevel::drivable(window)?);
        native::await_focus(self, window)
    }

    fn capture(&mut self, area: Rect) -> Result<Frame> {
        session::check_unlocked()?;
        let _pixels = PhysicalPixels::enter();
        native::capture(area, 1)
    }

    fn read(&mut self, windows: &[Window]) -> Result<View> {
        let ids: Vec<_> = windows.iter().map(|window| window.id).collect();
        let roots = self.worker.call(move |controls| controls.read(&ids))?;
        Ok(self.reader.view(windows.iter().zip(roots)))
    }

    fn perform(&mut self, element: Uid, deed: &Deed) -> Result<bool> {
        let Some(key) = self.reader.handle(element).cloned() else { return Ok(false) };
        let deed = deed.clone();
        self.worker.call(move |controls| controls.perform(&key, &deed))
    }

    /// Never on the worker, which might wake and click after we had given up on it.
    fn send(&mut self, to: &Window, stroke: &Stroke) -> Result<()> {
        let _pixels = PhysicalPixels::enter();
        toplevel::drivable(to.id)?;
        input::await_free_keyboard()?;
        native::send(self, to, stroke, input::give)
    }

    /// The app that owns the clipboard is asked for the text, and it may be hung.
    fn clipboard(&mut self) -> Result<Option<String>> {
        self.worker.call(|_| native::clipboard())
    }

    fn set_clipboard(&mut self, text: &str) -> Result<()> {
        let text = text.to_owned();
        self.worker.call(move |_| native::set_clipboard(&text))
    }

    fn listen(&mut self, process: u32) -> Result<()> {
        session::check_rights(process)?;
        self.hooks = Some(hooks::Hooks::install(process)?);
        Ok(())
    }

    fn heard(&mut self, limit: Duration) -> Result<Option<Heard>> {
        native::heard(self.hooks.as_ref().map(|hooks| &hooks.heard), limit)
    }
}
