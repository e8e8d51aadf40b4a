//! Typing into a field and copying from it. Each key waits for the picture to show that the last one arrived,
//! so none goes to another field, and a frozen session is found out.

use super::field::{Contents, contents};
use super::glyphs::APART;
use super::identifiers::{has_a_bare_stroke, needs_proof};
use super::plane::{Area, Plane};
use super::scene::Field;
use super::{Held, PixelDesk};
use crate::image::moved;
use oaf_desktop::{Button, DeskError, Point, Result, Stroke};
use oaf_model::screen::Uid;
use std::time::{Duration, Instant, SystemTime};

const TO_ANSWER: Duration = Duration::from_secs(10);
/// A copy is asked for again after this long, since our own mark may have overtaken it.
const TO_COPY: Duration = Duration::from_millis(400);
const BLINK: Duration = Duration::from_millis(700);
/// A caret stays lit for a while after a key, and then for most of its cycle.
const TO_GO_DARK: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(15);
const MOST_COPIES: usize = 4;
const MOST_LOOKS: usize = 8;
const NO_ANSWER: &str =
    "the remote session does not answer: it is frozen or disconnected, or something in it holds the focus";

impl PixelDesk {
    fn give(&mut self, stroke: &Stroke) -> Result<()> {
        self.view = None;
        self.inner.send(&self.window, stroke)
    }

    fn press(&mut self, key: &str, modifiers: &[&str]) -> Result<()> {
        self.give(&Stroke::Key {
            key: key.to_owned(),
            modifiers: modifiers.iter().map(|&name| name.to_owned()).collect(),
        })
    }

    fn on_the_desktop(&self, [x, y]: Point) -> Point {
        [x.saturating_add(self.window.rect.x), y.saturating_add(self.window.rect.y)]
    }

    fn picture(&mut self, area: Area) -> Result<Plane> {
        Ok(Plane::new(&self.inner.capture(moved(area.rect(), self.window.rect.x, self.window.rect.y))?))
    }

    /// The first picture of the field that passes `test`.
    fn watch(
        &mut self,
        field: &Field,
        limit: Duration,
        test: fn(&Contents) -> bool,
    ) -> Result<Option<(Plane, Contents)>> {
        let began = Instant::now();
        loop {
            let is_late = began.elapsed() > limit;
            let plane = self.picture(field.area)?;
            let contents = contents(&plane, plane.all, self.cap);
            if test(&contents) || is_late {
                return Ok(test(&contents).then_some((plane, contents)));
            }
            std::thread::sleep(POLL);
        }
    }

    fn await_field(&mut self, field: &Field, test: fn(&Contents) -> bool) -> Result<(Plane, Contents)> {
        self.watch(field, TO_ANSWER, test)?.ok_or(DeskError::Missed(NO_ANSWER.to_owned()))
    }

    /// Gives no key: a window manager may hold a click back, and a key would overtake it.
    pub(super) fn focus(&mut self, field: &Field) -> Result<()> {
        let plane = self.picture(field.area)?;
        let before = contents(&plane, plane.all, self.cap);
        if before.caret.is_none() || self.focused != Some(field.handle) {
            let at = self.on_the_desktop(field.area.middle());
            self.give(&Stroke::Click { at, button: Button::Left, count: 1 })?;
            // A field without the focus may still show its selection, which must not pass for a new one.
            if before.is_selected {
                self.await_field(field, |now| now.caret.is_some())?;
            } else {
                self.await_field(field, |now| now.caret.is_some() || now.is_selected)?;
            }
        }
        self.focused = Some(field.handle);
        Ok(())
    }

    /// False if the field has no text.
    fn select_all(&mut self, field: &Field) -> Result<bool> {
        self.focus(field)?;
        self.press("a", &["Control"])?;
        let shown =
            self.await_field(field, |now| now.is_selected || (now.caret.is_some() && now.lines.is_empty()))?;
        Ok(shown.1.is_selected)
    }

    pub(super) fn set_text(&mut self, field: &Field, text: &str) -> Result<()> {
        let is_untried = !self.is_saving
            && self.lacks_clipboard != Some(true)
            && !self.tells_strokes_apart.contains_key(&field.handle);
        if is_untried && needs_proof(text) && has_a_bare_stroke(text) {
            let mut drawn = Vec::new();
            for sample in ["xIx", "xlx"] {
                self.enter(field, sample)?;
                let held =
                    self.held.remove(&field.handle).filter(|held| held.text.as_deref() == Some(sample));
                drawn.extend(held.and_then(|held| held.looks.into_iter().next()));
            }
            self.tells_strokes_apart
                .insert(field.handle, matches!(&drawn[..], [one, other] if one.distance(other) >= APART));
        }
        self.enter(field, text)
    }

    fn enter(&mut self, field: &Field, text: &str) -> Result<()> {
        self.held.remove(&field.handle);
        // One copy that came to nothing may have been a slow link's fault.
        self.lacks_clipboard = self.lacks_clipboard.filter(|lacks| !lacks || !needs_proof(text));
        self.select_all(field)?;
        self.stirred = Some(Instant::now());
        if text.is_empty() {
            return self.press("Backspace", &[]);
        }
        self.give(&Stroke::Text(text.to_owned()))?;
        // Some of the keys have arrived, so from here on nothing counts as a miss.
        let mut read_back = || {
            self.watch(field, BLINK, |now| !now.is_selected)?;
            self.press("a", &["Control"])?;
            self.await_field(field, |now| now.is_selected)?;
            self.copy_selection(&Field { ink: None, ..field.clone() }, text)
        };
        read_back().map_err(|why| DeskError::Broken(why.to_string()))
    }

    pub(super) fn copy(&mut self, field: &Field) -> Result<()> {
        // Whatever comes of it, a field that looks the same is not tried again.
        let untold = || Held { text: None, looks: field.ink.iter().cloned().collect() };
        let likely = self.held.entry(field.handle).or_insert_with(untold).text.clone().unwrap_or_default();
        if self.select_all(field)? { self.copy_selection(field, &likely) } else { Ok(()) }
    }

    fn copy_selection(&mut self, field: &Field, likely: &str) -> Result<()> {
        let mut text = None;
        // A slow link may lose a copy, or deliver the last field's only now. So a surprise must come twice.
        for _ in 0..if self.lacks_clipboard == Some(true) { 0 } else { MOST_COPIES } {
            let before = text.replace(self.through_the_clipboard()?);
            if before == text || text.as_ref().is_some_and(|text| text.as_deref() == Some(likely)) {
                break;
            }
        }
        let text = text.flatten();
        self.lacks_clipboard = Some(text.is_none() && self.lacks_clipboard != Some(false));
        self.press("End", &[])?;
        let mut shown = self.await_field(field, |now| !now.is_selected)?;
        // The caret may hide the edge of the last glyph.
        if text.as_deref().is_some_and(needs_proof) {
            shown = self
                .watch(field, TO_GO_DARK, |now| now.caret.is_none() && !now.is_selected)?
                .unwrap_or(shown);
        }
        let ink = shown.1.ink(&shown.0);
        // A long text scrolls, and then a part of it is all that the field shows.
        let spare = shown.1.lines.first().map(|line| field.area.width() - line.width());
        let is_telling = |text: &&String| {
            !has_a_bare_stroke(text) || self.tells_strokes_apart.get(&field.handle) == Some(&true)
        };
        if let Some((text, ink)) =
            text.as_ref().filter(is_telling).zip(ink.as_ref()).filter(|_| spare > Some(2 * self.cap))
        {
            self.eyes.identifiers.learn(text, ink);
        }
        let earlier = self.held.remove(&field.handle).filter(|held| held.text == text);
        let looks =
            ink.into_iter().chain(field.ink.clone()).chain(earlier.into_iter().flat_map(|held| held.looks));
        self.held.insert(field.handle, Held { text, looks: looks.take(MOST_LOOKS).collect() });
        Ok(())
    }

    /// The selected text. What was on the clipboard proves nothing, so it is first replaced by a mark of our own.
    fn through_the_clipboard(&mut self) -> Result<Option<String>> {
        let users = self.inner.clipboard()?.unwrap_or_default();
        let mark =
            format!("openadapt-flow {}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        self.inner.set_clipboard(&mark)?;
        let copied = self.await_copy(&mark, &users);
        self.inner.set_clipboard(&users)?;
        copied
    }

    fn await_copy(&mut self, mark: &str, users: &str) -> Result<Option<String>> {
        let (began, mut asked) = (Instant::now(), None::<Instant>);
        let (mut echoes, mut patience) = (0, TO_COPY / 2);
        while began.elapsed() < TO_ANSWER {
            if asked.is_none_or(|asked| asked.elapsed() > patience) {
                // Each new copy cuts short the transfer of the last.
                patience *= 2;
                self.press("c", &["Control"])?;
                asked = Some(Instant::now());
            }
            std::thread::sleep(POLL);
            match self.inner.clipboard()?.filter(|text| text != mark && !text.is_empty()) {
                // A clipboard manager may bring the old text back, so that must come twice.
                Some(text) if text == users && echoes == 0 => {
                    self.inner.set_clipboard(mark)?;
                    (echoes, asked) = (1, None);
                }
                Some(text) => return Ok(Some(text.replace("\r\n", "\n"))),
                None => {}
            }
        }
        Ok(None)
    }

    /// Copies each watched field again. If there is none, the target must answer to the pointer.
    pub(super) fn prove(&mut self, target: Uid, watched: &[Uid]) -> Result<()> {
        self.is_saving = true;
        let place = self.view.as_ref().and_then(|view| view.places.get(&target)).map(|place| place.rect);
        let mut fields: Vec<_> = watched.iter().filter_map(|&uid| self.field(uid)).collect();
        fields.retain(|field| field.ink.is_some() && field.is_in_front);
        fields.sort_by_key(|field| field.handle);
        fields.dedup_by_key(|field| field.handle);
        for field in &fields {
            self.copy(field)?;
        }
        let Some(place) = place.filter(|_| fields.is_empty()) else {
            return if fields.is_empty() {
                Err(DeskError::Missed("the control has gone".to_owned()))
            } else {
                Ok(())
            };
        };
        let (own, corner) =
            (Area::of(moved(place, -self.window.rect.x, -self.window.rect.y)), self.on_the_desktop([1, 1]));
        self.stirred = Some(Instant::now());
        let (began, mut is_on_it) = (Instant::now(), false);
        // Two changes, each as the pointer comes or goes: one alone may be a blink.
        let mut answers = 0;
        while began.elapsed() < TO_ANSWER {
            let (before, moved_at) = (self.picture(own)?, Instant::now());
            is_on_it = !is_on_it;
            self.give(&Stroke::Move(if is_on_it { place.center() } else { corner }))?;
            while moved_at.elapsed() < BLINK {
                std::thread::sleep(POLL);
                if self.picture(own)?.change(&before, before.all, 2).is_some_and(|change| change.width() > 4)
                {
                    answers += 1;
                    break;
                }
            }
            if answers == 2 {
                return Ok(());
            }
        }
        Err(DeskError::Missed(NO_ANSWER.to_owned()))
    }
}
