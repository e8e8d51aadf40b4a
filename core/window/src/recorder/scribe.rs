//! Turns strokes into the events that a web page would have reported.

use super::Sight;
use crate::dress::forget_selection;
use oaf_desktop::{Button, Heard, Point, Stroke};
use oaf_engine::text::tidy;
use oaf_model::recording::{Event, EventKind};
use oaf_model::screen::{Choice, Control, Screen, Uid};
use oaf_model::widget::Widget;

const DOUBLE_CLICK_MS: u64 = 450;
const DOUBLE_CLICK_PIXELS: u32 = 4;
/// A click on one of these went to a scroll bar, or to the space between controls.
const HOLDERS: [&str; 10] =
    ["table", "listbox", "tree", "main", "dialog", "toolbar", "tablist", "menubar", "menu", "group"];

pub struct Scribe<'a> {
    pub strokes: &'a [Heard],
    pub sights: &'a [Sight],
    pub is_pixels: bool,
    /// The last input that may have moved or replaced controls.
    pub moved: Option<usize>,
    /// The last that may have moved the focus, and where to if that is known.
    pub focus: Option<(usize, Option<Uid>)>,
    /// Each entry with the time of its last input, for the readings that are too old to show it.
    entered: Vec<(u64, Event)>,
    events: Vec<(Event, Screen)>,
}

pub fn events(strokes: &[Heard], sights: &[Sight], is_pixels: bool) -> Vec<(Event, Screen)> {
    let (entered, events) = Default::default();
    let mut scribe = Scribe { strokes, sights, is_pixels, moved: None, focus: None, entered, events };
    let mut input = 0;
    while let Some(heard) = strokes.get(input) {
        input = 1 + match heard.stroke {
            Stroke::Click { at, button, .. } => scribe.click(input, at, button),
            Stroke::Key { .. } | Stroke::Text(_) => scribe.keys(input),
            Stroke::Scroll { .. } | Stroke::Move(_) => *scribe.moved.insert(input),
        };
    }
    scribe.events
}

pub fn event(kind: EventKind, uid: Uid, text: Option<String>) -> Event {
    Event { kind, uid, text, ..Event::default() }
}

pub fn control(screen: &mut Screen, uid: Uid) -> Option<&mut Control> {
    screen.nodes.iter_mut().find(|node| node.uid == uid)?.control.as_deref_mut()
}

impl<'a> Scribe<'a> {
    /// The reading, with the entries that it was too early for.
    pub fn screen(&self, sight: &Sight) -> Screen {
        let mut screen = sight.reading.view.screen.clone();
        for (_, entry) in self.entered.iter().filter(|(at_ms, _)| at_ms + super::aim::TO_DRAW > sight.began) {
            let text = entry.text.clone().unwrap_or_default();
            match control(&mut screen, entry.uid) {
                Some(toggle) if ["checkbox", "radio"].contains(&toggle.kind.as_str()) => {
                    toggle.checked = text != "false"
                }
                Some(field) => field.value = text,
                None => {}
            }
        }
        screen
    }

    /// `inputs` are the first and the last that it took.
    pub fn did(&mut self, inputs: [usize; 2], event: Event, screen: Screen) {
        match event.kind {
            EventKind::Type | EventKind::Select | EventKind::Check => {
                self.entered.push((self.strokes[inputs[1]].at_ms, event.clone()));
            }
            // It may have emptied the form.
            _ if self.moved == Some(inputs[1]) => self.entered.clear(),
            _ => {}
        }
        self.events.push((Event { t: self.strokes[inputs[0]].at_ms as f64 / 1000.0, ..event }, screen));
    }

    /// What the last event went to, if it was a single click.
    pub fn just_clicked(&self) -> Option<Uid> {
        self.events.last().filter(|(event, _)| event.kind == EventKind::Click).map(|(event, _)| event.uid)
    }

    pub fn unsupported(&mut self, inputs: [usize; 2], what: &str) -> usize {
        (self.moved, self.focus) = (Some(inputs[1]), Some((inputs[1], None)));
        self.did(inputs, event(EventKind::Unsupported, 0, Some(what.to_owned())), Screen::default());
        inputs[1]
    }

    pub fn too_fast(&mut self, inputs: [usize; 2], what: &str) -> usize {
        let seconds = self.strokes[inputs[0]].at_ms / 1000;
        let what = format!(
            "{what} that came faster than the window could be read ({seconds} s in; pause before it)"
        );
        self.unsupported(inputs, &what)
    }

    /// Whether the input is a further click of a double click.
    pub fn repeats(&self, input: usize) -> bool {
        let Some([first, second]) = input.checked_sub(1).and_then(|at| self.strokes.get(at..=input)) else {
            return false;
        };
        let left = |heard: &Heard| match heard.stroke {
            Stroke::Click { at, button: Button::Left, .. } => Some(at),
            _ => None,
        };
        let is_near =
            |(a, b): (Point, Point)| (0..2).all(|axis| a[axis].abs_diff(b[axis]) <= DOUBLE_CLICK_PIXELS);
        second.at_ms.saturating_sub(first.at_ms) <= DOUBLE_CLICK_MS
            && first.window == second.window
            && left(first).zip(left(second)).is_some_and(is_near)
    }

    /// Returns the last input that it accounts for.
    fn click(&mut self, input: usize, point: Point, button: Button) -> usize {
        let Some((sight, uid)) = self.aim(input, point) else { return self.too_fast([input; 2], "a click") };
        let is_double =
            self.repeats(input + 1) || matches!(self.strokes[input].stroke, Stroke::Click { count: 2.., .. });
        let last = (input..).find(|&at| !self.repeats(at + 1)).unwrap_or(input);
        let tree = sight.reading.tree();
        let Some(at) = tree.by_uid(uid) else { return input };
        let (node, mut click) = (tree.node(at), event(EventKind::Click, uid, None));
        let is_a_holder = HOLDERS.contains(&node.role.as_str())
            || (node.tag == "div" && node.role.is_empty() && tree.subtree(at).len() > 1);
        let is_current =
            input.checked_sub(1).is_none_or(|at| sight.began >= self.strokes[at].at_ms + super::aim::TO_DRAW);
        let last = match node.role.as_str() {
            _ if button == Button::Right => {
                click.widget = Some(Widget::RightButton);
                input
            }
            _ if node.disabled && is_current => return input,
            _ if is_a_holder => {
                self.focus = Some((last, None));
                return *self.moved.insert(last);
            }
            "textbox" => {
                self.focus = Some((last, Some(uid)));
                self.did([input, last], click, self.screen(sight));
                return last;
            }
            "checkbox" | "radio" | "combobox" if node.control.is_some() => {
                return self.work(input, sight, uid);
            }
            "button" | "link" | "menuitem" | "tab" => input,
            _ => {
                click.kind = if is_double { EventKind::DoubleClick } else { EventKind::Click };
                last
            }
        };
        self.press([input, last], click, sight)
    }

    /// An input that may change anything.
    pub fn press(&mut self, inputs: [usize; 2], event: Event, sight: &Sight) -> usize {
        let mut screen = self.screen(sight);
        // The row may have been selected already, and the engine trusts only what a click brings.
        let is_in_a_row = sight.reading.item(event.uid).is_some();
        // Nor may a reading from before the last press say what is selected after it.
        let is_stale = self.moved.is_some_and(|at| sight.began < self.strokes[at].at_ms);
        if is_stale || (event.kind != EventKind::Key && is_in_a_row) {
            forget_selection(&mut screen);
        }
        screen.nodes.iter_mut().filter(|node| node.uid == event.uid).for_each(|node| node.disabled = false);
        (self.moved, self.focus) = (Some(inputs[1]), Some((inputs[1], None)));
        self.did(inputs, event, screen);
        inputs[1]
    }

    /// A checkbox, a radio button or a list is recorded by its new value.
    pub fn work(&mut self, input: usize, sight: &'a Sight, uid: Uid) -> usize {
        let mut screen = self.screen(sight);
        let Some(control) = control(&mut screen, uid) else { return input };
        let (mut last, mut kind) = (input, EventKind::Select);
        let text = match control.kind.as_str() {
            "checkbox" => {
                kind = EventKind::Check;
                (!control.checked).to_string()
            }
            "radio" => control.value.clone(),
            _ => {
                last = (input..).find(|&at| !self.is_choosing(at + 1, sight)).unwrap_or(input);
                let Some(value) = self.chosen(last, uid) else {
                    return self.too_fast([input, last], "a choice");
                };
                if control.options.iter().all(|option| option.value != value) {
                    control.options.push(Choice { label: tidy(&value), value: value.clone() });
                }
                value
            }
        };
        self.focus = Some((last, Some(uid)));
        self.did([input, last], event(kind, uid, Some(text)), screen);
        last
    }

    /// Whether the input goes on choosing in a list that was shut in `shut`.
    fn is_choosing(&self, input: usize, shut: &Sight) -> bool {
        let Some(heard) = self.strokes.get(input) else { return false };
        let is_open =
            || self.before(input).is_some_and(|it| it.reading.windows.iter().any(|window| window.is_popup));
        match &heard.stroke {
            Stroke::Key { key, modifiers } if ["Enter", "Escape"].contains(&key.as_str()) => {
                modifiers.is_empty() && is_open()
            }
            Stroke::Key { key, .. } => {
                key.starts_with("Arrow") || key.starts_with("Page") || key == "Home" || key == "End"
            }
            Stroke::Text(_) => true,
            _ => {
                let window = self.sights.iter().find_map(|sight| sight.reading.window(heard.window));
                shut.reading.window(heard.window).is_none() && window.is_none_or(|window| window.is_popup)
            }
        }
    }

    fn chosen(&self, last: usize, uid: Uid) -> Option<String> {
        let drawn = self.strokes[last].at_ms + super::aim::TO_DRAW;
        let shown =
            self.after(last).filter(|it| it.began >= drawn).or(self.later(last).find(|it| it.began >= drawn));
        let clicked = || {
            let (sight, item) =
                self.aim(last, self.strokes[last].stroke.point()?).filter(|(_, item)| *item != uid)?;
            Some(sight.reading.state(item)?.1)
        };
        let value = |sight: Option<&Sight>| sight?.reading.value(uid).map(str::to_owned);
        value(shown).or_else(clicked).or_else(|| value(self.after(last)))
    }
}
