//! A run that stops leaves the app running. What it entered must not wait there for somebody's next OK.

use super::input::key;
use super::{Result, WindowSurface};
use crate::bound::Reading;
use crate::dress::ECHO;
use oaf_desktop::WindowId;
use oaf_engine::ports::{Gesture, Input};
use oaf_model::screen::{Control, Uid};

#[derive(Default)]
pub struct Traces {
    /// Each field that was changed since the last press, with what it held.
    fields: Vec<(Uid, Control)>,
    /// The dialogs that were open before the first input.
    found: Option<Vec<WindowId>>,
    /// Those that have taken an input since.
    used: Vec<WindowId>,
    /// What named the record when the last of those fields was changed.
    record: Vec<Uid>,
    seen: Reading,
    /// How many dialogs lay over the window at the last input.
    modals: usize,
    pub has_saved: bool,
}

impl Traces {
    pub fn note(&mut self, now: &Reading, input: &Input) {
        let found = self.found.get_or_insert_with(|| now.dialogs());
        self.modals = now.modals();
        let window = now.view.places.get(&input.uid).map(|place| place.window);
        self.used.extend(window.filter(|id| now.dialogs().contains(id) && !found.contains(id)));
        let control = now.node(input.uid).and_then(|node| node.control.as_deref());
        match (&input.gesture, control.filter(|control| control.kind != "button")) {
            (Gesture::Approach, _) => {
                self.record.clone_from(&input.watch);
                self.seen.clone_from(now);
            }
            (Gesture::Hover | Gesture::ScrollTo(_), _) => {}
            // After a press, the same field may be another record's.
            (Gesture::Press { .. }, _) | (_, None) => {
                (self.fields, self.record, self.seen) = Default::default()
            }
            (_, Some(control)) => {
                if self.fields.iter().all(|(uid, _)| *uid != input.uid) {
                    self.fields.push((input.uid, control.clone()));
                }
                self.record.extend(&input.watch);
                self.seen.clone_from(now);
            }
        }
    }
}

impl WindowSurface {
    /// Gives no input once anything is not as the run left it, such as a dialog that it did not use.
    pub(super) fn put_back(&mut self) -> Result<()> {
        let traces = std::mem::take(&mut self.traces);
        let Some(found) = traces.found.as_ref().filter(|_| !traces.has_saved) else {
            return Ok(());
        };
        self.settle()?;
        let is_known = |id: &WindowId| found.contains(id) || traces.used.contains(id);
        if !self.now.dialogs().iter().all(is_known) || self.now.modals() > traces.modals {
            return Ok(());
        }
        // Any other change may mean that another record is open, which must not get this one's values.
        let is_ours = |uid: &Uid| traces.fields.iter().any(|(field, _)| field == uid);
        let tree = traces.seen.tree();
        let others = tree.all().filter(|&at| tree.is_field(at) || tree.node(at).uid > ECHO);
        let mut marks = others.map(|at| tree.node(at).uid).chain(traces.record.iter().copied());
        if !marks.all(|uid| is_ours(&uid) || self.now.state(uid) == traces.seen.state(uid)) {
            return Ok(());
        }
        // In a dialog too, since some apply their fields however they are closed.
        for (uid, was) in traces.fields.iter().cloned().rev() {
            let Some(now) = self.now.node(uid).and_then(|node| node.control.as_deref()) else { continue };
            match was.kind.as_str() {
                "checkbox" if now.checked != was.checked => {
                    let (document, gesture) = (String::new(), Gesture::Click);
                    self.give(&Input { document, uid, gesture, watch: Vec::new(), dialog: None })?;
                }
                _ if now.value == was.value => continue,
                "select" => self.choose(uid, &was.value)?,
                _ => self.set_text(uid, &was.value, was.secret, false)?,
            }
            self.settle()?;
        }
        for dialog in self.now.dialogs().into_iter().rev().filter(|id| traces.used.contains(id)) {
            let inside = self.now.view.places.iter().find(|(_, place)| place.window == dialog);
            let Some((&uid, _)) = inside.filter(|_| self.now.dialogs().last() == Some(&dialog)) else {
                break;
            };
            self.send(uid, &key("Escape", &[]))?;
            self.read_until(|now| now.window(dialog).is_none())?;
        }
        Ok(())
    }
}
