//! The engine's [`Surface`] over one window. No request can be seen, so the permit gates the input itself.

mod input;
mod put_back;

use crate::bound::{Bound, Reading};
use crate::dress::{ECHO, dress};
use crate::title;
use oaf_desktop::{Desk, DeskError, Stroke};
use oaf_engine::fence::Fence;
use oaf_engine::ports::{Gesture, Input, Surface, SurfaceError};
use oaf_engine::save::SavePermit;
use oaf_engine::text::{quoted, tidy};
use oaf_model::ledger::Delivery;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::{Screen, Uid};
use oaf_model::window::WindowSpec;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

type Result<T> = std::result::Result<T, SurfaceError>;

const BETWEEN_READINGS: Duration = Duration::from_millis(40);
const TO_SETTLE: Duration = Duration::from_secs(2);
/// A reading of controls that ended no longer ago is as new as another would be.
const FRESH: Duration = Duration::from_millis(25);

pub struct WindowSurface {
    desk: Box<dyn Desk>,
    spec: WindowSpec,
    values: Vec<String>,
    bound: Option<Bound>,
    /// The latest reading, and when it ended.
    now: Reading,
    read_at: Instant,
    /// What the engine was last shown.
    shown: Reading,
    /// How many inputs may have reached the app, and how many had at the last settled reading.
    given: usize,
    settled: usize,
    /// The last text that was typed, and where.
    typed: Option<(Uid, String)>,
    /// A password field does not show what it holds.
    passwords: BTreeMap<Uid, String>,
    /// The fields that hold a secret in plain sight.
    secret_fields: Vec<Uid>,
    traces: put_back::Traces,
}

fn failed(error: DeskError) -> SurfaceError {
    match error {
        DeskError::Missed(why) => SurfaceError::Missed(why),
        DeskError::Broken(why) => SurfaceError::Broken(why),
    }
}

fn missed<T>(why: &str) -> Result<T> {
    Err(SurfaceError::Missed(why.to_owned()))
}

impl WindowSurface {
    /// The window is chosen by [`Surface::open`].
    pub fn new(desk: Box<dyn Desk>, spec: WindowSpec) -> Self {
        let (values, now, shown, passwords, secret_fields, traces) = Default::default();
        let (bound, typed, read_at) = (None, None, Instant::now());
        Self {
            desk,
            spec,
            values,
            bound,
            now,
            read_at,
            shown,
            given: 0,
            settled: 0,
            typed,
            passwords,
            secret_fields,
            traces,
        }
    }

    /// The values that the run enters or looks for. None may be a secret.
    pub fn expecting(mut self, mut values: Vec<String>) -> Self {
        values.sort();
        values.dedup();
        self.desk.expect(&values);
        Self { values, ..self }
    }

    fn read(&mut self) -> Result<()> {
        let bound =
            self.bound.as_ref().ok_or(SurfaceError::Broken("no window has been chosen".to_owned()))?;
        let began = Instant::now();
        self.now = loop {
            let windows = bound.family(self.desk.as_mut()).map_err(failed)?;
            if windows.is_empty() {
                return Err(SurfaceError::Broken("the app's window has closed".to_owned()));
            }
            match self.desk.read(&windows) {
                // A dialog may close as it is read.
                Err(DeskError::Missed(_)) if began.elapsed() < TO_SETTLE => {
                    std::thread::sleep(BETWEEN_READINGS)
                }
                view => break Reading { view: view.map_err(failed)?, windows },
            }
        };
        dress(&mut self.now, &self.values);
        for node in &mut self.now.view.screen.nodes {
            if let Some((control, typed)) = node.control.as_mut().zip(self.passwords.get(&node.uid)) {
                control.value.clone_from(typed);
            }
        }
        self.read_at = Instant::now();
        Ok(())
    }

    /// Reads until `test` holds, and says whether it came to.
    fn read_until(&mut self, mut test: impl FnMut(&Reading) -> bool) -> Result<bool> {
        let began = Instant::now();
        // However slow a reading is, a second one is made.
        for tries in 0.. {
            std::thread::sleep(BETWEEN_READINGS);
            self.read()?;
            if test(&self.now) {
                return Ok(true);
            }
            if tries > 0 && began.elapsed() > TO_SETTLE {
                break;
            }
        }
        Ok(false)
    }

    fn settle(&mut self) -> Result<()> {
        self.settled = self.given;
        // A reader of pixels waits for the picture itself.
        if self.desk.reads_pixels() {
            return self.read();
        }
        let mut last = None;
        self.read_until(|now| last.replace(now.clone()).as_ref() == Some(now)).map(drop)
    }

    /// Misses unless the window still is what the input was aimed at.
    fn recheck(&mut self, input: &Input) -> Result<()> {
        if self.desk.reads_pixels() || self.read_at.elapsed() > FRESH {
            self.read()?;
        }
        let (now, shown) = (&self.now, &self.shown);
        if now.dialogs() != shown.dialogs() || now.modals() != shown.modals() {
            return missed("a dialog opened or closed just before the input");
        }
        let is_the_same = |uid: &Uid| now.state(*uid).is_some() && now.state(*uid) == shown.state(*uid);
        if !is_the_same(&input.uid) || now.item(input.uid) != shown.item(input.uid) {
            return missed("the control changed just before the input");
        }
        if !input.watch.iter().all(is_the_same) {
            return missed("the record or the form changed just before the input");
        }
        let ready = tidy(&self.spec.readiness_text).to_lowercase();
        let tree = now.tree();
        if !ready.is_empty()
            && !tree.all().take(1).any(|root| tree.text(root).to_lowercase().contains(&ready))
        {
            return missed(&format!("the window does not show {}", quoted(&self.spec.readiness_text)));
        }
        Ok(())
    }

    /// The app's next save would take an earlier edit along, whoever made it.
    fn refuse_unsaved_work(&self) -> Result<()> {
        let enabled = self.now.buttons(false);
        let by_button = self.spec.unsaved_signs.iter().find(|sign| enabled.contains(sign));
        let sign = match by_button {
            Some(button) => format!("{} is enabled", quoted(button)),
            None if self.now.windows.first().is_some_and(|main| title::is_marked(&main.title)) => {
                "its title is marked".to_owned()
            }
            None => return Ok(()),
        };
        Err(SurfaceError::Unexpected(format!(
            "the app holds an unsaved change ({sign}), which would be saved along with this entry; save or discard it first"
        )))
    }

    fn raise(&mut self) -> Result<()> {
        let front = self.now.windows.iter().rfind(|window| !window.is_popup);
        front.map_or(Ok(()), |front| self.desk.raise(front.id).map_err(failed))
    }

    /// All that may come before the one input of a save.
    fn ready_to_save(&mut self, input: &Input) -> Result<()> {
        let mut watched: Vec<_> = input.watch.iter().map(|uid| uid & !ECHO).collect();
        // A secret must not pass through the clipboard.
        watched.retain(|uid| !self.passwords.contains_key(uid));
        self.desk.confirm(input.uid, &watched).map_err(failed)?;
        if matches!(input.gesture, Gesture::Press { .. }) {
            self.focus(input.uid)?;
        }
        self.read()?;
        // Scrolling to the button, or moving off a tooltip, must not count as a save that may have been made.
        if !matches!(input.gesture, Gesture::Press { .. }) && self.in_view(input.uid).is_err() {
            self.settle()?;
            self.in_view(input.uid)?;
        }
        self.recheck(input)
    }
}

impl Surface for WindowSurface {
    fn open(&mut self, _url: &str, _fence: Arc<Fence>) -> Result<()> {
        if self.bound.is_some() {
            return self.read().and_then(|()| self.raise());
        }
        let bound = Bound::new(self.desk.as_mut(), &self.spec).map_err(failed)?;
        let family = bound.family(self.desk.as_mut()).map_err(failed)?;
        (self.now.windows, self.bound) = (family, Some(bound));
        self.raise()?;
        self.read()?;
        self.refuse_unsaved_work()
    }

    fn observe(&mut self) -> Result<Screen> {
        if self.settled != self.given {
            self.settle()?;
        } else if self.read_at.elapsed() > FRESH {
            self.read()?;
        }
        self.shown.clone_from(&self.now);
        Ok(self.now.view.screen.clone())
    }

    fn wait_for_change(&mut self, limit: Duration) {
        std::thread::sleep(limit.min(2 * BETWEEN_READINGS));
    }

    fn act(&mut self, input: &Input) -> Result<[i64; 2]> {
        self.recheck(input)?;
        self.traces.note(&self.now, input);
        self.give(input)?;
        Ok(self
            .shown
            .view
            .places
            .get(&input.uid)
            .map(|place| place.rect.center().map(i64::from))
            .unwrap_or_default())
    }

    fn save(&mut self, _permit: SavePermit, input: &Input) -> Delivery {
        let unsent =
            |why: SurfaceError| Delivery::NotSent { stop: Stop::new(StopKind::Screen, why.to_string()) };
        if let Err(why) = self.ready_to_save(input) {
            return unsent(why);
        }
        let before = self.given;
        let given = self.give(input).and_then(|()| match input.gesture {
            // An app that saves by itself does so as the field is left.
            Gesture::SetText { .. } | Gesture::TypeKeys(_) => self.send(input.uid, &input::key("Tab", &[])),
            _ => Ok(()),
        });
        match given {
            Err(why) if self.given == before => unsent(why),
            given => {
                self.traces.has_saved = true;
                given.map_or_else(
                    |why| Delivery::Unknown { why: format!("{why} during the save") },
                    |()| Delivery::Sent { status: None },
                )
            }
        }
    }

    /// Of the window alone: whatever lies over it is greyed out.
    fn screenshot(&mut self) -> Option<Vec<u8>> {
        self.read().ok()?;
        let main = self.now.windows.first()?;
        let mut frame = self.desk.capture(main.rect).ok()?;
        let all = self.desk.windows().ok()?;
        let over = all.iter().skip_while(|window| window.id != main.id);
        let foreign = over.filter(|window| self.now.window(window.id).is_none()).map(|window| window.rect);
        let secrets = self.secret_fields.iter().filter_map(|uid| Some(self.now.view.places.get(uid)?.rect));
        let whole = frame.rect;
        for rect in foreign.chain(secrets).map(|rect| rect.within(whole)) {
            for line in 0..rect.height {
                let start = (rect.y.abs_diff(whole.y) + line) as usize * whole.width as usize
                    + rect.x.abs_diff(whole.x) as usize;
                frame.rgb.get_mut(start * 3..(start + rect.width as usize) * 3)?.fill(128);
            }
        }
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, whole.width, whole.height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        encoder.write_header().ok()?.write_image_data(&frame.rgb).ok()?;
        Some(png)
    }

    fn next_fence(&mut self, _fence: Arc<Fence>) -> Result<()> {
        self.traces = put_back::Traces::default();
        Ok(())
    }

    /// The approver may have gone to a terminal or a browser to answer. A window that has come up since is not that.
    fn was_answered(&mut self) {
        let focused = self.desk.focused_window().ok().flatten().filter(|id| self.now.window(*id).is_none());
        if focused.zip(self.bound.as_ref()).is_some_and(|(id, bound)| bound.earlier.contains(&id)) {
            let _ = self.raise();
        }
    }

    fn withdraw(&mut self) {
        let _ = self.put_back();
    }

    /// The app lives on, but no input of ours is left to reach it.
    fn close(&mut self) -> bool {
        true
    }
}

impl WindowSurface {
    /// To the window of the element, and to no other.
    fn send(&mut self, uid: Uid, stroke: &Stroke) -> Result<()> {
        let window = self.now.view.places.get(&uid).and_then(|place| self.now.window(place.window));
        let Some(window) = window.cloned() else { return missed("the control has gone") };
        let focused = self.desk.focused_window().map_err(failed)?;
        // The focus may be moved between the app's own windows, but is never taken from another's.
        if !window.is_popup
            && focused != Some(window.id)
            && focused.is_none_or(|id| self.now.window(id).is_some())
        {
            self.desk.raise(window.id).map_err(failed)?;
        }
        let sent = self.desk.send(&window, stroke);
        self.given += usize::from(!matches!(sent, Err(DeskError::Missed(_))));
        sent.map_err(failed)
    }
}
