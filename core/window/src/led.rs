//! A window whose inputs an agent gives. What each meant is known, so nothing is listened for.

use crate::dress::forget_selection;
use crate::{WindowSurface, title};
use oaf_desktop::{Desk, Rect};
use oaf_engine::fence::Fence;
use oaf_engine::ports::{Gesture, Input, Surface, SurfaceError};
use oaf_engine::save::SavePermit;
use oaf_model::ledger::Delivery;
use oaf_model::recording::{Event, EventKind};
use oaf_model::screen::{Screen, Uid};
use oaf_model::window::WindowSpec;
use std::collections::BTreeSet;
use std::sync::Arc;

type Result<T> = std::result::Result<T, SurfaceError>;

pub struct LedWindow {
    surface: WindowSurface,
    spec: WindowSpec,
    titles: BTreeSet<String>,
    values: Vec<String>,
}

fn missed<T>(why: &str) -> Result<T> {
    Err(SurfaceError::Missed(why.to_owned()))
}

impl LedWindow {
    /// `values` are those of the parameters that were declared with one.
    pub fn open(desk: Box<dyn Desk>, spec: WindowSpec, values: Vec<String>) -> Result<Self> {
        let surface = WindowSurface::new(desk, spec.clone()).expecting(values.clone());
        let mut led = Self { surface, spec, titles: BTreeSet::new(), values };
        led.raise()?;
        led.observe()?;
        let name = led.surface.shown().windows.first().and_then(|main| main.app_names.first()).cloned();
        if led.spec.app.is_empty() {
            led.spec.app = name.unwrap_or_default();
        }
        Ok(led)
    }

    fn raise(&mut self) -> Result<()> {
        self.surface.open("", Arc::new(Fence::new("", Default::default())))
    }

    /// A value that is about to be entered. A shut list may not show its options, and pixels may be misread.
    pub fn expect(&mut self, value: &str) -> Result<()> {
        self.values.push(value.to_owned());
        self.surface.expect_too(value)
    }

    pub fn observe(&mut self) -> Result<Screen> {
        let screen = self.surface.observe()?;
        self.titles.extend(self.surface.shown().windows.first().map(|main| main.title.clone()));
        Ok(screen)
    }

    pub fn focused(&mut self) -> Result<Option<Uid>> {
        self.observe()?;
        let view = &self.surface.shown().view;
        // A key goes to the window itself if nothing in it has the focus.
        let front = view.screen.nodes.iter().rfind(|node| ["main", "dialog"].contains(&node.tag.as_str()));
        Ok(view.focused.or(front.map(|node| node.uid)))
    }

    /// The point is measured from the corner of the main window.
    pub fn at(&mut self, [x, y]: [i64; 2]) -> Result<Option<Uid>> {
        self.observe()?;
        let (shown, main) = (self.surface.shown(), self.main());
        let from = |origin: i32, by: i64| origin.saturating_add(i32::try_from(by).unwrap_or(i32::MAX));
        let point = [from(main.x, x), from(main.y, y)];
        let top = shown.windows.iter().rfind(|window| window.rect.contains(point));
        Ok(top.and_then(|window| shown.hit(window.id, point)))
    }

    /// Left, top, right and bottom in the last observation, as fractions of the main window.
    pub fn share_of_view(&self, uid: Uid) -> [f64; 4] {
        let main = self.main();
        let place = self.surface.shown().view.places.get(&uid).map(|place| place.rect.within(main));
        let Some(rect) = place.filter(|rect| !rect.is_empty()) else { return [0.0; 4] };
        let (left, top) = (rect.x.abs_diff(main.x), rect.y.abs_diff(main.y));
        let share = |part: u32, whole: u32| f64::from(part) / f64::from(whole);
        let (right, bottom) = (share(left + rect.width, main.width), share(top + rect.height, main.height));
        [share(left, main.width), share(top, main.height), right, bottom]
    }

    /// Gives an input that is aimed at the last observation, and returns it as a recorder would have heard it.
    pub fn act(&mut self, input: &Input) -> Result<(Event, Screen)> {
        let heard = self.heard(input)?;
        self.surface.act(input).map(|_| heard)
    }

    /// The input that may save, of which [`LedWindow::heard`] has been asked.
    pub fn save(&mut self, permit: SavePermit, input: &Input) -> Delivery {
        self.surface.save(permit, input)
    }

    /// A program scrolls by itself, so this is no event.
    pub fn scroll(&mut self, input: &Input) -> Result<()> {
        self.raise()?;
        self.surface.act(input).map(drop)
    }

    pub fn screenshot(&mut self) -> Option<Vec<u8>> {
        self.surface.screenshot()
    }

    /// Takes back what was entered and not saved.
    pub fn withdraw(&mut self) {
        if self.raise().is_ok() {
            self.surface.withdraw();
        }
    }

    /// What a recorder would hear of the input. Brings the window to the front for it.
    pub fn heard(&mut self, input: &Input) -> Result<(Event, Screen)> {
        let shown = self.surface.shown();
        let control =
            shown.node(input.uid).and_then(|node| node.control.as_deref()).cloned().unwrap_or_default();
        let mut event = Event { uid: input.uid, kind: EventKind::Click, ..Event::default() };
        match (&input.gesture, control.kind.as_str()) {
            (Gesture::Click, "checkbox") => {
                (event.kind, event.text) = (EventKind::Check, Some((!control.checked).to_string()));
            }
            (Gesture::Click, "radio") => {
                (event.kind, event.text) = (EventKind::Select, Some(control.value.clone()))
            }
            (Gesture::Click, "select") => return missed("type the option to choose"),
            (Gesture::Click, _) => {}
            (Gesture::DoubleClick, _) => event.kind = EventKind::DoubleClick,
            (Gesture::Choose(value), _) => {
                (event.kind, event.text) = (EventKind::Select, Some(value.clone()))
            }
            (Gesture::SetText { text, secret }, _) => {
                (event.kind, event.text, event.secret) = (EventKind::Type, Some(text.clone()), *secret);
            }
            (Gesture::Press { key, modifiers }, _) => {
                (event.kind, event.key, event.modifiers) =
                    (EventKind::Key, Some(key.clone()), modifiers.clone());
            }
            _ => return missed("an agent can only click, type and press keys in a window"),
        }
        let mut screen = shown.view.screen.clone();
        // The row may have been selected already, and the engine trusts only what a click brings.
        if matches!(event.kind, EventKind::Click | EventKind::DoubleClick) && shown.item(input.uid).is_some()
        {
            forget_selection(&mut screen);
        }
        // The agent's own window may have come to the front between two calls.
        self.raise().map(|()| (event, screen))
    }

    /// How a run finds the window again, and its size.
    pub fn finish(&mut self) -> (WindowSpec, [u32; 2]) {
        // The last input may have closed it.
        let _ = self.observe();
        let (mut spec, main) = (self.spec.clone(), self.main());
        if spec.title.is_empty() {
            spec.title = title::pattern(&Vec::from_iter(self.titles.clone()), &self.values);
        }
        spec.unsaved_signs = self.surface.shown().buttons(true);
        (spec, [main.width, main.height])
    }

    fn main(&self) -> Rect {
        self.surface.shown().windows.first().map(|main| main.rect).unwrap_or_default()
    }
}
