//! Listens to a window and reads it over and over. Only at the end, with the readings from before and after
//! each input at hand, does [`scribe`] say what the input meant.

mod aim;
mod keys;
mod scribe;

use crate::bound::{Bound, Reading};
use crate::dress::dress;
use crate::title;
use oaf_desktop::{Desk, DeskError, Frame, Heard, Result, Stroke};
use oaf_model::recording::Event;
use oaf_model::screen::Screen;
use oaf_model::window::WindowSpec;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Each input keeps a reading, or a picture, in memory.
const MOST_STROKES: usize = 20_000;
const MOST_SIGHTS: usize = 600;

/// A reading and when it was made, in the milliseconds of [`Heard::at_ms`].
struct Sight {
    began: u64,
    ended: u64,
    reading: Reading,
    /// Yet to be read.
    frame: Option<Arc<Frame>>,
}

pub struct WindowRecorder {
    desk: Box<dyn Desk>,
    spec: WindowSpec,
    bound: Bound,
    /// Listening began between these two.
    clock: [Instant; 2],
    strokes: Vec<Heard>,
    sights: Vec<Sight>,
    is_open: bool,
}

/// What a person did in a window.
pub struct Demonstration {
    /// Each with the screen just before it. `t` is in the seconds of [`WindowRecorder::seconds`].
    pub events: Vec<(Event, Screen)>,
    /// How a run finds the window again.
    pub window: WindowSpec,
    pub size: [u32; 2],
}

impl WindowRecorder {
    /// Returns once every input will be heard.
    pub fn start(mut desk: Box<dyn Desk>, spec: &WindowSpec) -> Result<Self> {
        let bound = Bound::new(desk.as_mut(), spec)?;
        let family = bound.family(desk.as_mut())?;
        desk.raise(family.iter().rfind(|window| !window.is_popup).unwrap_or(&bound.main).id)?;
        let before = Instant::now();
        desk.listen(bound.main.process)?;
        let (clock, strokes, sights) = ([before, Instant::now()], Vec::new(), Vec::new());
        let mut recorder = Self { desk, spec: spec.clone(), bound, clock, strokes, sights, is_open: true };
        recorder.look()?;
        Ok(recorder)
    }

    pub fn title(&self) -> &str {
        &self.bound.main.title
    }

    /// False once the window has closed.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn seconds(&self) -> f64 {
        self.clock[0].elapsed().as_secs_f64()
    }

    /// Waits up to `limit` for an input, then reads the window. Says whether there was one.
    pub fn listen(&mut self, limit: Duration) -> Result<bool> {
        let before = self.strokes.len();
        self.hear(limit)?;
        self.look()?;
        self.hear(Duration::ZERO)?;
        self.prune();
        if self.strokes.len() > MOST_STROKES || self.sights.len() > MOST_SIGHTS {
            return Err(DeskError::Broken(
                "the demonstration has too many inputs; show a shorter task".to_owned(),
            ));
        }
        Ok(self.strokes.len() > before)
    }

    fn hear(&mut self, mut limit: Duration) -> Result<()> {
        while let Some(heard) = self.desk.heard(std::mem::take(&mut limit))? {
            let is_elsewhere = self.bound.earlier.contains(&heard.window)
                && heard.window != self.bound.main.id
                && self.sights.iter().all(|sight| sight.reading.window(heard.window).is_none());
            if !is_elsewhere && !matches!(heard.stroke, Stroke::Move(_)) {
                self.strokes.push(heard);
            }
            if self.strokes.len() > MOST_STROKES {
                break;
            }
        }
        Ok(())
    }

    fn look(&mut self) -> Result<()> {
        let began = self.clock[1].elapsed().as_millis() as u64;
        let windows = self.bound.family(self.desk.as_mut())?;
        let Some(main) = windows.first() else {
            self.is_open = false;
            return Ok(());
        };
        let seen = match self.desk.reads_pixels() {
            true => self.desk.capture(main.rect).map(|frame| {
                let same =
                    self.sights.last().and_then(|last| last.frame.clone()).filter(|last| **last == frame);
                (Default::default(), Some(same.unwrap_or_else(|| Arc::new(frame))))
            }),
            false => self.desk.read(&windows).map(|view| (view, None)),
        };
        let (view, frame) = match seen {
            Ok(seen) => seen,
            // A window may close, or its app be busy, as it is read. An input that needed this reading says so.
            Err(_) if !self.sights.is_empty() => return Ok(()),
            Err(why) => return Err(why),
        };
        let ended = self.clock[0].elapsed().as_millis() as u64;
        self.sights.push(Sight { began, ended, reading: Reading { view, windows }, frame });
        Ok(())
    }

    /// Of the readings between two inputs, only the last tells anything.
    fn prune(&mut self) {
        let [.., old, next, _] = self.sights.as_slice() else { return };
        let mut between =
            self.strokes.iter().rev().filter(|heard| (old.began..=next.ended).contains(&heard.at_ms));
        let is_text =
            |heard: Option<&Heard>| heard.is_some_and(|heard| matches!(heard.stroke, Stroke::Text(_)));
        let is_typing = is_text(self.strokes.iter().rfind(|heard| heard.at_ms < old.began))
            && between.clone().all(|heard| is_text(Some(heard)));
        if between.next().is_none() || is_typing {
            self.sights.remove(self.sights.len() - 3);
        }
    }

    /// `values` are those of the parameters that were declared with one.
    pub fn finish(mut self, values: &[String]) -> Result<Demonstration> {
        self.hear(Duration::ZERO)?;
        let mut values = values.to_vec();
        values.extend(keys::typed_texts(&self.strokes));
        self.desk.expect(&values);
        for sight in &mut self.sights {
            if let Some((frame, main)) = sight.frame.take().zip(sight.reading.windows.first()) {
                sight.reading.view = self.desk.read_frame(main, &frame)?;
            }
            dress(&mut sight.reading, &[]);
        }
        let events = scribe::events(&self.strokes, &self.sights, self.desk.reads_pixels());
        let (mut window, main) = (self.spec, self.bound.main);
        if window.title.is_empty() {
            let mains = self.sights.iter().filter_map(|sight| sight.reading.windows.first());
            let titles: Vec<_> = std::iter::once(&main).chain(mains).map(|main| main.title.clone()).collect();
            window.title = title::pattern(&titles, &values);
        }
        if window.app.is_empty() {
            window.app = main.app_names.first().cloned().unwrap_or_default();
        }
        window.unsaved_signs = self.sights.last().map(|last| last.reading.buttons(true)).unwrap_or_default();
        Ok(Demonstration { events, window, size: [main.rect.width, main.rect.height] })
    }
}
