//! Each gesture, as strokes of the pointer and the keyboard.

use super::{Result, WindowSurface, failed, missed};
use crate::bound::Reading;
use oaf_desktop::{Button, Deed, DeskError, Point, Stroke};
use oaf_engine::ports::{Gesture, Input, SurfaceError};
use oaf_engine::text::{quoted, tidy};
use oaf_model::screen::Uid;
use oaf_model::window::DesktopKind;

/// About three lines.
const PIXELS_A_NOTCH: i64 = 60;
const MOST_NOTCHES: i64 = 30;
const MOST_SCROLLS: usize = 200;

pub fn key(key: &str, modifiers: &[&str]) -> Stroke {
    Stroke::Key { key: key.to_owned(), modifiers: modifiers.iter().map(|&name| name.to_owned()).collect() }
}

fn unable<T>(what: &str) -> Result<T> {
    Err(SurfaceError::Unexpected(format!("{what} cannot be done in this window")))
}

impl Reading {
    fn point(&self, uid: Uid) -> Option<Point> {
        self.view.places.get(&uid).filter(|place| !place.rect.is_empty()).map(|place| place.rect.center())
    }

    fn has_focus(&self, uid: Uid) -> bool {
        let tree = self.tree();
        let pair = tree.by_uid(uid).zip(self.view.focused.and_then(|focused| tree.by_uid(focused)));
        pair.is_some_and(|(at, focused)| tree.subtree(at).contains(&focused))
    }

    fn is_in_a_popup(&self, uid: Uid) -> bool {
        self.view.places.get(&uid).and_then(|place| self.window(place.window)).is_some_and(|it| it.is_popup)
    }

    /// The items of the menus and lists that have dropped down.
    fn offered(&self) -> impl Iterator<Item = Uid> + '_ {
        let nodes = self.view.screen.nodes.iter();
        let items =
            nodes.filter(|node| ["option", "menuitem", "cell", "treeitem"].contains(&node.role.as_str()));
        items.map(|node| node.uid).filter(|&uid| self.is_in_a_popup(uid))
    }
}

impl WindowSurface {
    /// The last observation.
    pub(crate) fn shown(&self) -> &Reading {
        &self.shown
    }

    pub(crate) fn expect_too(&mut self, value: &str) -> Result<()> {
        if self.values.iter().all(|known| known != value) {
            self.values.push(value.to_owned());
            self.desk.expect(&self.values);
        }
        self.read()
    }

    pub(super) fn give(&mut self, input: &Input) -> Result<()> {
        let uid = input.uid;
        let typed = self.typed.take();
        // A list of completions would swallow the next click.
        if let Some((field, _)) = typed.as_ref().filter(|_| !matches!(input.gesture, Gesture::Press { .. }))
            && self.now.offered().next().is_some()
            && !self.now.is_in_a_popup(uid)
        {
            self.send(*field, &key("Escape", &[]))?;
            return missed("a list of suggestions covers the control");
        }
        match &input.gesture {
            Gesture::Click => self.click(uid, Button::Left, 1),
            Gesture::DoubleClick => self.click(uid, Button::Left, 2),
            Gesture::RightClick => self.click(uid, Button::Right, 1),
            // A tooltip would hide a part of the picture, which would then differ from the one that was approved.
            Gesture::Approach if self.desk.reads_pixels() => self.in_view(uid).map(drop),
            // An approach does not leave the last field, since an app may write at that.
            Gesture::Hover | Gesture::Approach => {
                self.in_view(uid).and_then(|at| self.send(uid, &Stroke::Move(at)))
            }
            Gesture::SetText { text, secret } => {
                let is_a_retry = typed.is_some_and(|typed| typed == (uid, text.clone()));
                self.set_text(uid, text, *secret, is_a_retry)
            }
            Gesture::TypeKeys(text) => self.set_text(uid, text, false, false),
            Gesture::Choose(value) => self.choose(uid, value),
            Gesture::Press { key, modifiers } => {
                self.focus(uid)?;
                self.send(uid, &Stroke::Key { key: key.clone(), modifiers: modifiers.clone() })
            }
            Gesture::ScrollTo(to) => {
                let above = self.now.node(uid).and_then(|node| node.scroll).unwrap_or_default().above;
                let by = i64::from(*to) - i64::from(above);
                let notches = (by.abs() / PIXELS_A_NOTCH).clamp(1, MOST_NOTCHES) * by.signum();
                let at = self.in_view(uid)?;
                self.send(uid, &Stroke::Scroll { at, notches: notches as i32 })
            }
            Gesture::ChooseAll(_) => unable("choosing several options at once"),
            Gesture::Upload(_) | Gesture::Download => unable("an upload or a download"),
            Gesture::DragOnto(_) => unable("dragging"),
        }
    }

    fn click(&mut self, uid: Uid, button: Button, count: u8) -> Result<()> {
        let at = self.in_view(uid)?;
        self.send(uid, &Stroke::Click { at, button, count })
    }

    fn perform(&mut self, uid: Uid, deed: &Deed) -> Result<bool> {
        // A deed needs no focus, but whoever has taken it may be at work in the app.
        if self.desk.focused_window().map_err(failed)?.is_some_and(|id| self.now.window(id).is_none()) {
            return missed("another window has the focus");
        }
        let done = self.desk.perform(uid, deed);
        self.given += usize::from(!matches!(done, Ok(false) | Err(DeskError::Missed(_))));
        done.map_err(failed)
    }

    /// A control that had to be scrolled to is a miss, since a list may reuse it for another record.
    pub(super) fn in_view(&mut self, uid: Uid) -> Result<Point> {
        if let Some(at) = self.now.point(uid) {
            self.dismiss_tooltip(uid, at)?;
            return Ok(at);
        }
        if self.perform(uid, &Deed::ScrollIntoView)? {
            self.settle()?;
        }
        for _ in 0..MOST_SCROLLS {
            let Some((at, notches)) = self.way_to(uid) else { break };
            let before = self.now.view.places.clone();
            self.send(uid, &Stroke::Scroll { at, notches })?;
            self.settle()?;
            if self.now.view.places == before {
                break;
            }
        }
        missed("the control is out of view")
    }

    /// Where and which way to turn the wheel.
    fn way_to(&self, uid: Uid) -> Option<(Point, i32)> {
        let tree = self.now.tree();
        let at = tree.by_uid(uid).filter(|_| self.now.point(uid).is_none())?;
        let point = |at: usize| self.now.point(tree.node(at).uid);
        let around = tree.lineage(at).find(|&up| point(up).is_some())?;
        // The wheel would change a field under the pointer.
        let is_inert = |&other: &usize| tree.subtree(other).all(|inside| !tree.is_field(inside));
        let last = tree.subtree(around).skip(1).filter(is_inert).rfind(|&other| point(other).is_some())?;
        Some((point(last)?, if at > last { 2 } else { -2 }))
    }

    fn dismiss_tooltip(&mut self, uid: Uid, at: Point) -> Result<()> {
        let covers = self.now.windows.iter().any(|window| window.is_popup && window.rect.contains(at));
        let own = self.now.view.places.get(&uid).and_then(|place| self.now.window(place.window));
        match own.filter(|own| covers && !own.is_popup && self.now.offered().next().is_none()) {
            Some(own) => {
                let corner = [own.rect.x.saturating_add(1), own.rect.y.saturating_add(1)];
                self.send(uid, &Stroke::Move(corner)).and(missed("a tooltip covers the control"))
            }
            None => Ok(()),
        }
    }

    /// A key for the window itself goes wherever the focus is.
    pub(super) fn focus(&mut self, uid: Uid) -> Result<()> {
        let Some(node) = self.now.node(uid) else { return missed("the control has gone") };
        if ["main", "dialog"].contains(&node.tag.as_str()) || self.now.has_focus(uid) {
            return Ok(());
        }
        let takes_a_click = ["textbox", "cell", "row", "option", "treeitem"].contains(&node.role.as_str());
        let asks_first = self.desk.reads_pixels() || !takes_a_click;
        if !(asks_first && self.perform(uid, &Deed::Focus)?) {
            if !takes_a_click {
                return missed("the control does not take the focus");
            }
            self.click(uid, Button::Left, 1)?;
        }
        let dialogs = self.now.dialogs();
        // Some toolkits name only the list around it, and some nothing. Keys must not go to another control.
        let has_it = self.read_until(|now| {
            let other = now.view.focused.and_then(|focused| now.node(focused));
            now.has_focus(uid) || other.is_none_or(|other| other.control.is_none())
        })?;
        if has_it && self.now.dialogs() == dialogs {
            Ok(())
        } else {
            missed("the control does not take the focus")
        }
    }

    pub(super) fn set_text(&mut self, uid: Uid, text: &str, secret: bool, is_a_retry: bool) -> Result<()> {
        let control =
            self.now.node(uid).and_then(|node| node.control.as_deref()).cloned().unwrap_or_default();
        self.focus(uid)?;
        // As keys, a line break or a tab could send the form or leave the field.
        let has_controls = text.contains(char::is_control);
        // Keys come first, since some apps keep a value only after a real edit. A field may complete them, though.
        let is_set = (has_controls || (!secret && (is_a_retry || self.desk.reads_pixels())))
            && self.perform(uid, &Deed::SetText(text.to_owned()))?;
        if !is_set {
            if has_controls {
                return unable("entering a value with a line break or a tab");
            }
            let select_all = match (self.spec.kind, control.kind.as_str()) {
                (DesktopKind::Macos, _) => vec![key("a", &["Meta"])],
                (DesktopKind::Windows, "textarea") => {
                    vec![key("End", &["Control"]), key("Home", &["Control", "Shift"])]
                }
                (DesktopKind::Windows, _) => vec![key("End", &[]), key("Home", &["Shift"])],
                _ => vec![key("a", &["Control"])],
            };
            let entry = if text.is_empty() { key("Backspace", &[]) } else { Stroke::Text(text.to_owned()) };
            select_all.iter().chain([&entry]).try_for_each(|stroke| self.send(uid, stroke))?;
        }
        // An empty password field looks like any other.
        if control.secret || (secret && self.desk.reads_pixels()) {
            self.passwords.insert(uid, text.to_owned());
        }
        if secret && !control.secret {
            self.secret_fields.push(uid);
        }
        self.typed = Some((uid, text.to_owned()));
        Ok(())
    }

    pub(super) fn choose(&mut self, uid: Uid, value: &str) -> Result<()> {
        if self.perform(uid, &Deed::Choose(value.to_owned()))? {
            return Ok(());
        }
        self.click(uid, Button::Left, 1)?;
        if !self.read_until(|now| now.offered().next().is_some())? {
            return missed("the list does not open");
        }
        self.settle()?;
        let says_it = |item: &Uid| self.now.state(*item).is_some_and(|(_, says, _)| says == tidy(value));
        if let [only] = self.now.offered().filter(says_it).collect::<Vec<_>>()[..] {
            return self.click(only, Button::Left, 1).or_else(|_| self.click(only, Button::Left, 1));
        }
        self.send(uid, &key("Escape", &[]))?;
        Err(SurfaceError::Unexpected(format!("the list does not have exactly one option {}", quoted(value))))
    }
}
