//! macOS 11 and later: Accessibility to read, Quartz events to act, and an event tap to listen.
#![allow(unsafe_code)]

mod ax;
mod input;
mod keys;
mod permissions;
mod tap;
mod toplevel;
mod tree;

use crate::element::Reader;
use crate::native::{self, Budget};
use crate::{Deed, Desk, Frame, Heard, Point, Rect, Result, Stroke, View, Window, WindowId};
use core_graphics::geometry::{CGPoint, CGRect};
use oaf_model::screen::Uid;
use std::time::Duration;

/// Pixels to a point. The system places everything in points, so the finest monitor's scale serves for all.
#[derive(Clone, Copy)]
struct Scale(u32);

impl Scale {
    fn of_monitors() -> Self {
        let monitors = xcap::Monitor::all().unwrap_or_default();
        let scales = monitors.iter().filter_map(|monitor| monitor.scale_factor().ok());
        Self(scales.map(|scale| scale.round() as u32).max().unwrap_or(1).clamp(1, 4))
    }

    fn pixel(self, point: CGPoint) -> Point {
        [point.x, point.y].map(|points| (points * f64::from(self.0)).floor() as i32)
    }

    fn point(self, [x, y]: Point) -> CGPoint {
        CGPoint::new(f64::from(x) / f64::from(self.0), f64::from(y) / f64::from(self.0))
    }

    fn rect(self, CGRect { origin, size }: CGRect) -> Rect {
        let [x, y] = self.pixel(origin);
        let [width, height] =
            [size.width, size.height].map(|points| (points * f64::from(self.0)).round() as u32);
        Rect { x, y, width, height }
    }
}

pub struct MacOs {
    scale: Scale,
    toplevels: toplevel::Toplevels,
    reader: Reader<ax::Ax>,
    tap: Option<tap::Tap>,
}

impl MacOs {
    pub fn open() -> Result<Self> {
        permissions::check_unlocked()?;
        permissions::check_accessibility()?;
        let scale = Scale::of_monitors();
        Ok(Self { scale, toplevels: toplevel::Toplevels::new(scale), reader: Reader::default(), tap: None })
    }
}

impl Desk for MacOs {
    fn windows(&mut self) -> Result<Vec<Window>> {
        Ok(self.toplevels.all())
    }

    fn focused_window(&mut self) -> Result<Option<WindowId>> {
        permissions::check_unlocked()?;
        toplevel::focused()
    }

    fn window_at(&mut self, point: Point) -> Result<Option<WindowId>> {
        Ok(toplevel::at(self.scale.point(point)))
    }

    fn raise(&mut self, window: WindowId) -> Result<()> {
        toplevel::raise(window)?;
        native::await_focus(self, window)
    }

    fn capture(&mut self, area: Rect) -> Result<Frame> {
        permissions::check_unlocked()?;
        permissions::check_screen_recording()?;
        // A thread that is not AppKit's has no pool of its own.
        objc2::rc::autoreleasepool(|_| native::capture(area, self.scale.0))
    }

    fn read(&mut self, windows: &[Window]) -> Result<View> {
        let mut walk = tree::Walk { scale: self.scale, budget: Budget::new() };
        let roots = windows.iter().map(|window| Ok((window, walk.root(toplevel::root(window.id)?)?)));
        Ok(self.reader.view(roots.collect::<Result<Vec<_>>>()?))
    }

    fn perform(&mut self, element: Uid, deed: &Deed) -> Result<bool> {
        self.reader.handle(element).map_or(Ok(false), |element| tree::perform(element, deed))
    }

    fn send(&mut self, to: &Window, stroke: &Stroke) -> Result<()> {
        // Without the permission, events are dropped in silence.
        permissions::check_accessibility()?;
        let (scale, layout) = (self.scale, keys::Layout::current());
        native::send(self, to, stroke, |stroke| input::give(stroke, scale, &layout))
    }

    fn clipboard(&mut self) -> Result<Option<String>> {
        native::clipboard()
    }

    fn set_clipboard(&mut self, text: &str) -> Result<()> {
        native::set_clipboard(text)
    }

    fn listen(&mut self, process: u32) -> Result<()> {
        permissions::check_input_monitoring()?;
        self.tap = Some(tap::Tap::install(process, self.scale)?);
        Ok(())
    }

    fn heard(&mut self, limit: Duration) -> Result<Option<Heard>> {
        native::heard(self.tap.as_ref().map(|tap| &tap.heard), limit)
    }
}
