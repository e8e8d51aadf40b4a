//! Linux: windows, pixels and input through X11, and controls through AT-SPI.

mod atspi;
mod bus;
mod clipboard;
mod display;
mod input;
mod keys;
mod listen;
mod windows;

use crate::{
    Deed, Desk, DeskError, Frame, Heard, Point, Rect, Result, Stroke, View, Window, WindowId, would_reach,
};
use atspi::Accessibility;
use display::{Display, HangUp, PATIENCE};
use input::Hands;
use listen::Listener;
use oaf_model::screen::Uid;
use std::sync::Arc;
use std::time::Duration;
use x11rb::connection::RequestConnection;
use x11rb::protocol::xtest;

pub struct LinuxDesk {
    display: Arc<Display>,
    hands: Hands,
    /// Joined on first use, since pixels need none.
    accessibility: Option<Accessibility>,
    listener: Option<Listener>,
    offered_text: Option<HangUp>,
}

impl LinuxDesk {
    pub fn open() -> Result<Self> {
        const WAYLAND: &str = "this is a Wayland session, which lets no program check where input goes: \
            log in to an X11 session (\"on Xorg\"), or run the app under Xvfb or Xephyr";
        let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let broken = |why: &str| Err(DeskError::Broken(why.to_owned()));
        if !is_set("DISPLAY") {
            let no_display = "there is no desktop here: set DISPLAY to the X display that shows the app";
            return broken(if is_set("WAYLAND_DISPLAY") { WAYLAND } else { no_display });
        }
        let display = Arc::new(Display::open(Some(PATIENCE))?);
        if display.x.extension_information("XWAYLAND")?.is_some() {
            return broken(WAYLAND);
        }
        if display.x.extension_information(xtest::X11_EXTENSION_NAME)?.is_none() {
            return broken("the X server takes no input from programs: turn on its XTEST extension");
        }
        Ok(Self { display, hands: Hands::default(), accessibility: None, listener: None, offered_text: None })
    }
}

impl Drop for LinuxDesk {
    fn drop(&mut self) {
        let _ = self.hands.give_keys_back(&self.display);
    }
}

impl Desk for LinuxDesk {
    fn windows(&mut self) -> Result<Vec<Window>> {
        self.display.windows()
    }

    fn focused_window(&mut self) -> Result<Option<WindowId>> {
        self.display.focused_window()
    }

    fn window_at(&mut self, point: Point) -> Result<Option<WindowId>> {
        self.display.window_at(point)
    }

    fn raise(&mut self, window: WindowId) -> Result<()> {
        self.display.raise(window)
    }

    fn capture(&mut self, area: Rect) -> Result<Frame> {
        self.display.capture(area)
    }

    fn read(&mut self, windows: &[Window]) -> Result<View> {
        let accessibility = match &mut self.accessibility {
            Some(joined) => joined,
            none => none.insert(Accessibility::join(&self.display)?),
        };
        accessibility.read(windows)
    }

    fn perform(&mut self, element: Uid, deed: &Deed) -> Result<bool> {
        self.accessibility.as_mut().map_or(Ok(false), |accessibility| accessibility.perform(element, deed))
    }

    fn send(&mut self, to: &Window, stroke: &Stroke) -> Result<()> {
        // A screen lock takes the keyboard, and leaves the focus where it was.
        if stroke.point().is_none() {
            let covers = |other: &Window| other.is_popup && other.rect.within(to.rect) == to.rect;
            if self.windows()?.iter().any(|other| other.process != to.process && covers(other)) {
                return Err(DeskError::Missed("another window covers the app".to_owned()));
            }
        }
        let (display, mut hands) = (Arc::clone(&self.display), std::mem::take(&mut self.hands));
        let sent = hands.give(&display, stroke, &mut || would_reach(self, to, stroke));
        self.hands = hands;
        sent
    }

    fn clipboard(&mut self) -> Result<Option<String>> {
        clipboard::text()
    }

    fn set_clipboard(&mut self, text: &str) -> Result<()> {
        self.offered_text = Some(clipboard::offer(text)?);
        Ok(())
    }

    fn listen(&mut self, process: u32) -> Result<()> {
        self.listener = Some(Listener::start(process)?);
        Ok(())
    }

    fn heard(&mut self, limit: Duration) -> Result<Option<Heard>> {
        self.listener.as_ref().map_or(Ok(None), |listener| listener.next(limit))
    }
}
