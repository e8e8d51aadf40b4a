//! The engine's [`Surface`] over a [`Backend`]. An element is a point that was found on the latest screenshot.

use super::{Backend, Done, Settling};
use oaf_engine::anchored::{Anchors, By, Candidate, Search};
use oaf_engine::fence::Fence;
use oaf_engine::ports::{Gesture, Input, Surface, SurfaceError};
use oaf_engine::save::SavePermit;
use oaf_model::canon;
use oaf_model::ledger::Delivery;
use oaf_model::screen::{Control, Node, Screen, Uid};
use std::sync::Arc;
use std::time::Duration;

pub(crate) struct BackendSurface<'a> {
    backend: &'a mut dyn Backend,
    /// A uid is a place in this list, counting from one.
    points: Vec<[i64; 2]>,
    /// The fields that were clicked since the page last may have changed, if the backend can read them.
    fields: Vec<Uid>,
    /// Zero when a key has moved it out of sight.
    focus: Uid,
    /// Counts the inputs that may have brought another page.
    page: usize,
    picture: Vec<u8>,
}

impl<'a> BackendSurface<'a> {
    pub fn new(backend: &'a mut dyn Backend) -> Self {
        Self { backend, points: Vec::new(), fields: Vec::new(), focus: 0, page: 0, picture: Vec::new() }
    }

    fn point(&self, uid: Uid) -> Option<[i64; 2]> {
        self.points.get((uid as usize).checked_sub(1)?).copied()
    }

    fn value(&mut self, uid: Uid) -> Option<String> {
        let point = self.point(uid)?;
        self.backend.value_at(point)
    }

    fn candidate(&mut self, point: [i64; 2], by: By) -> Candidate {
        if !self.points.contains(&point) {
            self.points.push(point);
        }
        let uid = self.points.iter().position(|known| *known == point).map_or(0, |at| at as Uid + 1);
        Candidate {
            uid,
            by,
            identities: self.backend.identity_at(point).into_iter().collect(),
            ..Candidate::default()
        }
    }

    fn turn_the_page(&mut self) {
        self.page += 1;
        self.fields.clear();
    }

    fn give(&mut self, input: &Input) -> Done {
        match &input.gesture {
            gesture @ (Gesture::Click | Gesture::DoubleClick) => {
                let point = self.point(input.uid).ok_or("there is nothing to click")?;
                match self.value(input.uid) {
                    Some(_) if self.fields.contains(&input.uid) => {}
                    Some(_) => self.fields.push(input.uid),
                    None => self.turn_the_page(),
                }
                self.focus = input.uid;
                self.backend.click(point, *gesture == Gesture::DoubleClick)
            }
            Gesture::SetText { text, .. } => {
                if input.uid != self.focus {
                    self.give(&Input { gesture: Gesture::Click, ..input.clone() })?;
                }
                if self.value(input.uid).is_some_and(|held| !held.is_empty()) {
                    self.backend.press(if cfg!(target_os = "macos") { "Meta+a" } else { "Control+a" })?;
                    self.backend.press("Delete")?;
                }
                // Typed as a key, a line break or a tab could send the form or leave the field.
                match text.contains(char::is_control) {
                    true => Err("a value with a line break or a tab cannot be typed safely on this backend"
                        .to_owned()),
                    false => self.backend.type_text(text),
                }
            }
            Gesture::Press { key, modifiers } => {
                match key.as_str() {
                    "Tab" => self.focus = 0,
                    "Enter" => self.turn_the_page(),
                    _ => {}
                }
                self.backend.press(&[&modifiers[..], std::slice::from_ref(key)].concat().join("+"))
            }
            Gesture::Approach => Ok(()),
            _ => Err("this backend can only click, type, press keys and scroll".to_owned()),
        }
    }
}

impl Surface for BackendSurface<'_> {
    /// The host has opened the app, and no request of it can be seen.
    fn open(&mut self, _url: &str, _fence: Arc<Fence>) -> Result<(), SurfaceError> {
        Ok(())
    }

    fn observe(&mut self) -> Result<Screen, SurfaceError> {
        self.picture = Settling::default().screenshot(self.backend).map_err(SurfaceError::Broken)?;
        // The hash lets the engine see that the screen has changed.
        let mut nodes = vec![Node {
            uid: Uid::MAX,
            tag: "screen".into(),
            id: canon::sha256(&self.picture),
            ..Node::default()
        }];
        for uid in self.fields.clone() {
            let control = self
                .value(uid)
                .map(|value| Box::new(Control { kind: "text".into(), value, ..Control::default() }));
            nodes.extend(control.is_some().then(|| Node {
                uid,
                tag: "input".into(),
                control,
                ..Node::default()
            }));
        }
        Ok(Screen {
            document: self.page.to_string(),
            url: self.backend.url().unwrap_or_default(),
            nodes,
            ..Screen::default()
        })
    }

    fn wait_for_change(&mut self, limit: Duration) {
        std::thread::sleep(limit);
    }

    fn act(&mut self, input: &Input) -> Result<[i64; 2], SurfaceError> {
        self.give(input).map_err(SurfaceError::Broken)?;
        Ok(self.point(input.uid).unwrap_or_default())
    }

    fn save(&mut self, _permit: SavePermit, input: &Input) -> Delivery {
        match self.give(input) {
            Ok(()) => {
                let _ = self.observe();
                Delivery::Sent { status: None }
            }
            Err(why) => Delivery::Unknown { why: format!("{why} during the save") },
        }
    }

    fn screenshot(&mut self) -> Option<Vec<u8>> {
        Some(self.picture.clone()).filter(|picture| !picture.is_empty())
    }

    fn anchors(&mut self) -> Option<&mut dyn Anchors> {
        Some(self)
    }

    /// The page is the host's, and lives on.
    fn close(&mut self) -> bool {
        false
    }
}

impl Anchors for BackendSurface<'_> {
    fn find(&mut self, search: &Search) -> Result<Vec<Candidate>, SurfaceError> {
        let point =
            (search.locator != Default::default()).then(|| self.backend.locate(&search.locator)).flatten();
        Ok(point.map(|point| self.candidate(point, By::Selector)).into_iter().collect())
    }

    fn at(&mut self, point: [i64; 2]) -> Result<Vec<Candidate>, SurfaceError> {
        Ok(vec![self.candidate(point, By::Picture)])
    }

    fn focused(&mut self) -> Result<Option<Candidate>, SurfaceError> {
        Ok(Some(Candidate { uid: self.focus, ..Candidate::default() }))
    }

    fn scroll(&mut self, by: [i32; 2]) -> Result<(), SurfaceError> {
        if by == [0, 0] {
            return Ok(());
        }
        // The fields are no longer at their points.
        self.turn_the_page();
        self.backend.scroll(by).map_err(SurfaceError::Broken)
    }

    fn sees_the_page(&self) -> bool {
        false
    }
}
