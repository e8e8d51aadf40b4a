//! Which control a click went to. A reading takes time and a person may be faster, so one that could be out of
//! date counts only if a later one agrees.

use super::Sight;
use super::scribe::Scribe;
use crate::bound::Reading;
use oaf_desktop::{Point, WindowId};
use oaf_model::screen::Uid;

/// An app is taken to have drawn what an input brings this many milliseconds after it.
pub const TO_DRAW: u64 = 250;

impl Reading {
    /// The smallest element at the point, or the control that it is a part of.
    pub(crate) fn hit(&self, window: WindowId, point: Point) -> Option<Uid> {
        let tree = self.tree();
        let area = |at: usize| {
            let place = self.view.places.get(&tree.node(at).uid)?;
            let size = u64::from(place.rect.width) * u64::from(place.rect.height);
            (place.window == window && place.rect.contains(point)).then_some(size)
        };
        // An editor lies over its cell, and a dialog that is drawn in the window over all else.
        let layer = |at: usize| (tree.lineage(at).find(|&up| tree.node(up).modal), tree.is_field(at));
        let under = tree.all().filter_map(|at| Some((layer(at), std::cmp::Reverse(area(at)?), at)));
        let (.., at) = under.max()?;
        let is_a_control =
            |&up: &usize| tree.is_pressable(up) || tree.is_field(up) || tree.node(up).role == "cell";
        Some(tree.node(tree.lineage(at).find(is_a_control).unwrap_or(at)).uid)
    }
}

impl<'a> Scribe<'a> {
    /// The last reading that was over before the input.
    pub fn before(&self, input: usize) -> Option<&'a Sight> {
        self.sights.iter().rfind(|sight| sight.ended <= self.strokes[input].at_ms)
    }

    /// The last reading made wholly between the input and the next.
    pub fn after(&self, input: usize) -> Option<&'a Sight> {
        let next = self.strokes.get(input + 1).map_or(u64::MAX, |next| next.at_ms);
        self.sights.iter().rfind(|sight| sight.began > self.strokes[input].at_ms && sight.ended <= next)
    }

    /// The readings that ended after the input.
    pub fn later(&self, input: usize) -> impl Iterator<Item = &'a Sight> + use<'a> {
        let at_ms = self.strokes[input].at_ms;
        self.sights.iter().filter(move |sight| sight.ended > at_ms)
    }

    pub fn aim(&self, input: usize, point: Point) -> Option<(&'a Sight, Uid)> {
        let window = self.strokes[input].window;
        let hit = |sight: &'a Sight| Some((sight, sight.reading.hit(window, point)?));
        let next = self.later(input).next();
        let Some((sight, uid)) = self.before(input).and_then(hit) else {
            // Its window had only just opened.
            let (sight, uid) = self.later(input).take(2).find_map(hit)?;
            let reading = &sight.reading;
            let took_the_focus = reading.view.focused == Some(uid) && reading.node(uid)?.role == "textbox";
            let is_a_menu = reading.window(window)?.is_popup && sight.began <= self.strokes[input].at_ms;
            return (took_the_focus || is_a_menu).then_some((sight, uid));
        };
        let item = sight.reading.item(uid);
        let said =
            |sight: &Sight, uid| (uid, sight.reading.item(uid), sight.reading.state(uid).map(|it| it.0));
        let then = next.and_then(hit);
        if then.is_some_and(|(later, other)| said(later, other) == said(sight, uid)) {
            return Some((sight, uid));
        }
        // Typing moves no button, but it may filter a list.
        let stirred = if item.is_some() { input.checked_sub(1) } else { self.moved };
        let age = stirred.map_or(Some(u64::MAX), |at| sight.began.checked_sub(self.strokes[at].at_ms));
        let is_another_item = item.is_some()
            && then.is_some_and(|(later, other)| {
                later.began <= self.strokes[input].at_ms
                    && later.reading.item(other).is_some_and(|it| Some(it) != item)
            });
        let has_closed = self.later(input).take(2).any(|later| later.reading.window(window).is_none());
        match age {
            Some(age) if !is_another_item && (age >= TO_DRAW || has_closed) => Some((sight, uid)),
            _ => then.filter(|(later, other)| {
                later.reading.view.focused == Some(*other)
                    && later.reading.node(*other).is_some_and(|node| node.role == "textbox")
            }),
        }
    }
}
