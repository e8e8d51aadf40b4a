//! A [`Desk`] that knows a window only by its pixels, as a remote desktop's client shows them.

mod field;
mod glyphs;
mod hands;
mod icons;
mod identifiers;
mod layout;
mod lists;
mod marks;
mod plane;
mod regions;
mod scene;
mod tables;

use crate::ocr::Ocr;
use glyphs::{Ink, SAME};
use identifiers::{UNCONFIRMED, needs_proof};
use layout::Layout;
use oaf_desktop::element::Reader;
use oaf_desktop::{Deed, Desk, DeskError, Frame, Heard, Point, Rect, Result, Stroke, View, Window, WindowId};
use oaf_model::screen::{Screen, TEXT, Uid};
use plane::{INK, Plane};
use scene::{Eyes, Field, Handle, Scene};
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How long an input may take to show, and how long the picture may then go on moving.
const TO_SHOW: Duration = Duration::from_millis(700);
const TO_SETTLE: Duration = Duration::from_secs(2);
const STILL: Duration = Duration::from_millis(80);
/// A window that changes while it is read is read again, so many times at most.
const MOST_READINGS: usize = 4;

/// What the clipboard said that a field holds, and each way in which the field has shown it.
struct Held {
    text: Option<String>,
    looks: Vec<Ink>,
}

pub struct PixelDesk {
    inner: Box<dyn Desk>,
    eyes: Eyes,
    reader: Reader<Handle>,
    /// Of the latest reading.
    window: Window,
    plane: Plane,
    cap: i32,
    fields: Vec<Field>,
    view: Option<View>,
    held: HashMap<Handle, Held>,
    focused: Option<Handle>,
    /// When the last input was given, if it may have yet to show.
    stirred: Option<Instant>,
    /// A copy has come to nothing, and none has worked.
    lacks_clipboard: Option<bool>,
    /// Of each field that has been tried: whether its font draws `I` and `l` differently.
    tells_strokes_apart: HashMap<Handle, bool>,
    /// Typing may be what saves, so no sample may be typed.
    is_saving: bool,
}

impl PixelDesk {
    /// Without a folder, the OCR models are looked for in the usual places.
    pub fn new(inner: Box<dyn Desk>, models: Option<PathBuf>) -> Self {
        let (mut eyes, reader, window, plane, fields, held): (Eyes, _, _, _, _, _) = Default::default();
        eyes.ocr = Ocr::new(models);
        let (view, focused, stirred, lacks_clipboard, tells_strokes_apart, is_saving) = Default::default();
        Self {
            inner,
            eyes,
            reader,
            window,
            plane,
            cap: 10,
            fields,
            view,
            held,
            focused,
            stirred,
            lacks_clipboard,
            tells_strokes_apart,
            is_saving,
        }
    }

    /// Whether more than a caret's blink, or noise, lies between two pictures.
    fn has_moved(&self, before: &Plane, after: &Plane) -> bool {
        after
            .change(before, after.all, INK)
            .is_some_and(|change| change.width() > 4 || change.height() > 3 * self.cap)
    }

    /// A capture, once the last input has shown and the picture has come to rest.
    fn settled(&mut self) -> Result<Frame> {
        let mut frame = self.inner.capture(self.window.rect)?;
        let Some(stirred) = self.stirred.take() else { return Ok(frame) };
        let (began, mut plane) = (Instant::now(), Plane::new(&frame));
        while began.elapsed() < TO_SETTLE {
            std::thread::sleep(STILL);
            frame = self.inner.capture(self.window.rect)?;
            let before = std::mem::replace(&mut plane, Plane::new(&frame));
            if !self.has_moved(&before, &plane)
                && (self.has_moved(&self.plane, &plane) || stirred.elapsed() > TO_SHOW)
            {
                break;
            }
        }
        Ok(frame)
    }

    fn see(&mut self, frame: &Frame, is_shown: bool) -> Result<View> {
        let plane = Plane::new(frame);
        if let Some(view) =
            self.view.as_ref().filter(|_| plane.all == self.plane.all && plane.grays == self.plane.grays)
        {
            return Ok(view.clone());
        }
        let own = Frame { rect: plane.all.rect(), rgb: frame.rgb.clone() };
        let layout = Layout::new(&plane, &self.fields.iter().map(|field| field.area).collect::<Vec<_>>());
        let mut scene = Scene {
            eyes: &mut self.eyes,
            frame: &own,
            plane: &plane,
            layout: &layout,
            is_shown,
            taken: Vec::new(),
        };
        let fields = scene.fields()?;
        let in_use = |field: &&Field| field.is_in_front && field.contents.caret.is_some();
        let is_new = |field: &&Field| {
            self.fields.iter().any(|was| was.handle == field.handle && was.read != field.read)
        };
        if let Some(field) = fields.iter().find(in_use).or(fields.iter().find(is_new).filter(|_| is_shown)) {
            self.focused = Some(field.handle);
        }
        let value = |field| match is_shown {
            true => as_shown(field, &mut scene.eyes.identifiers),
            false => {
                held(&self.held, field).and_then(|held| held.text.clone()).unwrap_or(field.vetted.clone())
            }
        };
        let values: Vec<_> = fields.iter().zip(fields.iter().map(value)).collect();
        let mut root = scene.root(&values, self.focused)?;
        scene::place(&mut root, frame.rect.x, frame.rect.y);
        // The client's title names the computer, and no record.
        let untitled = Window { title: String::new(), ..self.window.clone() };
        let mut view = self.reader.view([(&untitled, root)]);
        view.screen.title.clone_from(&self.window.title);
        let_any_text_be_pressed(&mut view.screen);
        (self.cap, self.plane, self.fields, self.view) = (layout.cap, plane, fields, Some(view.clone()));
        Ok(view)
    }

    /// A field whose text we entered and that now looks different, or one that may hold an expected identifier.
    fn in_doubt(&self) -> Option<Field> {
        let doubts = |field: &&Field| {
            let looks_expected = self
                .eyes
                .identifiers
                .resembled(&field.read)
                .is_some_and(|value| needs_proof(value) && value != field.vetted);
            let was_copied = self.held.get(&field.handle).is_some_and(|held| held.text.is_some())
                && self.eyes.identifiers.is_part(&field.read);
            field.is_in_front
                && field.ink.is_some()
                && held(&self.held, field).is_none()
                && (looks_expected || was_copied || field.vetted.contains(UNCONFIRMED))
        };
        self.fields.iter().find(doubts).filter(|_| self.lacks_clipboard != Some(true)).cloned()
    }

    fn field(&self, element: Uid) -> Option<Field> {
        let handle = self.reader.handle(element)?;
        self.fields.iter().find(|field| field.handle == *handle).cloned()
    }

    fn aim_at(&mut self, window: &Window) {
        if *window != self.window {
            (self.window, self.view) = (window.clone(), None);
        }
    }
}

/// What was copied from the field, if it still looks the same. The caret and the selection leave traces, so
/// this is not exact, and a save copies again.
fn held<'a>(all: &'a HashMap<Handle, Held>, field: &Field) -> Option<&'a Held> {
    let ink = field.ink.as_ref()?;
    let most = if field.is_in_front { 1.5 * SAME } else { SAME };
    all.get(&field.handle).filter(|held| held.looks.iter().any(|look| look.distance(ink) < most))
}

/// A field of a demonstration holds what the person typed, if it looks like that.
fn as_shown(field: &Field, identifiers: &mut identifiers::Identifiers) -> String {
    let Some(value) = identifiers.resembled(&field.read).map(str::to_owned) else {
        return field.read.clone();
    };
    field.ink.iter().for_each(|ink| identifiers.learn(&value, ink));
    value
}

/// A toolbar, a menu or a link draws no box until the pointer is on it, so a box must not change what a text is.
/// In a dialog, the text around the buttons is its question.
fn let_any_text_be_pressed(screen: &mut Screen) {
    for at in 1..screen.nodes.len() {
        let (node, text) = (
            &screen.nodes[at],
            screen.nodes.get(at + 1).filter(|next| next.tag == TEXT && next.parent == at),
        );
        if let Some(text) = text.filter(|_| {
            ["p", "button"].contains(&node.tag.as_str()) && screen.nodes[node.parent].tag == "main"
        }) {
            let name = text.text.clone();
            let node = &mut screen.nodes[at];
            (node.tag, node.role, node.name, node.control) =
                ("p".to_owned(), "button".to_owned(), name, None);
        }
    }
}

impl Desk for PixelDesk {
    fn read(&mut self, windows: &[Window]) -> Result<View> {
        self.aim_at(windows.first().ok_or(DeskError::Missed("the window has gone".to_owned()))?);
        let mut frame = self.settled()?;
        for _ in 0..MOST_READINGS {
            let view = self.see(&frame, false)?;
            if let Some(field) = self.in_doubt()
                && self.copy(&field).is_ok()
            {
                frame = self.settled()?;
                continue;
            }
            // OCR takes time, and an input may be aimed by this reading at once.
            frame = self.inner.capture(self.window.rect)?;
            if !self.has_moved(&self.plane, &Plane::new(&frame)) {
                return Ok(view);
            }
        }
        let mut view = self.see(&frame, false)?;
        view.screen.busy = true;
        Ok(view)
    }

    fn read_frame(&mut self, window: &Window, frame: &Frame) -> Result<View> {
        self.aim_at(window);
        self.see(frame, true)
    }

    fn reads_pixels(&self) -> bool {
        true
    }

    fn expect(&mut self, values: &[String]) {
        let (icons, texts): (Vec<_>, Vec<_>) =
            values.iter().cloned().partition(|value| icons::is_an_id(value));
        self.eyes.icons.expect(&icons);
        self.eyes.identifiers.expect(&texts);
        self.view = None;
    }

    fn perform(&mut self, element: Uid, deed: &Deed) -> Result<bool> {
        match (self.field(element), deed) {
            (Some(field), Deed::Focus) => self.focus(&field).map(|()| true),
            (Some(field), Deed::SetText(text)) if !text.contains(char::is_control) => {
                self.set_text(&field, text).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    fn confirm(&mut self, target: Uid, watched: &[Uid]) -> Result<()> {
        self.prove(target, watched)
    }

    fn send(&mut self, to: &Window, stroke: &Stroke) -> Result<()> {
        if matches!(stroke, Stroke::Click { .. }) || matches!(stroke, Stroke::Key { key, .. } if key == "Tab")
        {
            (self.focused, self.view) = (None, None);
        }
        self.stirred = Some(Instant::now());
        self.inner.send(to, stroke)
    }

    fn windows(&mut self) -> Result<Vec<Window>> {
        self.inner.windows()
    }

    fn focused_window(&mut self) -> Result<Option<WindowId>> {
        self.inner.focused_window()
    }

    fn window_at(&mut self, point: Point) -> Result<Option<WindowId>> {
        self.inner.window_at(point)
    }

    fn raise(&mut self, window: WindowId) -> Result<()> {
        self.stirred = Some(Instant::now());
        self.inner.raise(window)
    }

    fn capture(&mut self, area: Rect) -> Result<Frame> {
        self.inner.capture(area)
    }

    fn clipboard(&mut self) -> Result<Option<String>> {
        self.inner.clipboard()
    }

    fn set_clipboard(&mut self, text: &str) -> Result<()> {
        self.inner.set_clipboard(text)
    }

    fn listen(&mut self, process: u32) -> Result<()> {
        // Better now than after the whole demonstration.
        self.eyes.ocr.models()?;
        self.inner.listen(process)
    }

    fn heard(&mut self, limit: Duration) -> Result<Option<Heard>> {
        self.inner.heard(limit)
    }
}
