//! What keys meant: a field's whole new value, or a step of their own.

use super::Sight;
use super::aim::TO_DRAW;
use super::scribe::{Scribe, control, event};
use oaf_desktop::{Heard, Stroke};
use oaf_model::recording::{Event, EventKind};
use oaf_model::screen::{Node, Uid};

const ITEMS: [&str; 4] = ["cell", "row", "option", "treeitem"];

/// Each run of typed characters.
pub fn typed_texts(strokes: &[Heard]) -> Vec<String> {
    let runs = strokes.split(|heard| !edits(&heard.stroke, false));
    runs.map(|run| Typing::of(run).text).filter(|text| !text.is_empty()).collect()
}

fn is_a_command(modifiers: &[String]) -> bool {
    modifiers.iter().any(|name| name != "Shift")
}

fn edits(stroke: &Stroke, has_lines: bool) -> bool {
    let Stroke::Key { key, modifiers } = stroke else { return matches!(stroke, Stroke::Text(_)) };
    match key.to_lowercase().as_str() {
        "backspace" | "delete" | "insert" | "home" | "end" | "arrowleft" | "arrowright" => true,
        "enter" | "arrowup" | "arrowdown" => has_lines && !is_a_command(modifiers),
        "a" | "c" | "v" | "x" | "y" | "z" => modifiers.iter().all(|name| name != "Alt"),
        _ => false,
    }
}

/// What some keys would leave in a plain field.
#[derive(Default)]
struct Typing {
    text: String,
    /// They began by selecting all that it held.
    replaces: bool,
    /// They moved the caret, or pasted.
    is_unsure: bool,
}

impl Typing {
    fn of(run: &[Heard]) -> Self {
        let (mut typing, mut is_all_selected) = (Self::default(), false);
        for heard in run {
            let (key, is_a_command) = match &heard.stroke {
                Stroke::Key { key, modifiers } => (key.as_str(), is_a_command(modifiers)),
                _ => ("", false),
            };
            if std::mem::take(&mut is_all_selected) && ["", "Backspace", "Delete", "Enter"].contains(&key) {
                typing = Self { replaces: true, ..Self::default() };
                if !key.is_empty() && key != "Enter" {
                    continue;
                }
            }
            match (&heard.stroke, key) {
                (Stroke::Text(text), _) => typing.text.push_str(text),
                (_, "Enter") => typing.text.push('\n'),
                (_, "a" | "A") if is_a_command => is_all_selected = true,
                (_, "Backspace") if !is_a_command && typing.text.pop().is_some() => {}
                _ => typing.is_unsure = true,
            }
        }
        typing
    }
}

impl<'a> Scribe<'a> {
    /// The element that had the focus as the input came, with a reading that shows it.
    fn focused(&self, input: usize) -> Option<(&'a Sight, &'a Node)> {
        let sight = self.before(input)?;
        let uid = match self.focus {
            Some((_, Some(uid))) => uid,
            Some((at, None)) if sight.began <= self.strokes[at].at_ms => return None,
            _ => sight.reading.view.focused?,
        };
        std::iter::once(sight)
            .chain(self.later(input).take(2))
            .find_map(|it| Some((it, it.reading.node(uid)?)))
    }

    /// Returns the last input that it accounts for.
    pub fn keys(&mut self, input: usize) -> usize {
        let focused = self.focused(input);
        let (role, stroke) =
            (focused.map_or("", |(_, node)| node.role.as_str()), &self.strokes[input].stroke);
        let (key, modifiers) = match stroke {
            Stroke::Key { key, modifiers } => (key.as_str(), modifiers.clone()),
            Stroke::Text(text) if text == " " => (" ", Vec::new()),
            _ => ("", Vec::new()),
        };
        let in_a_menu =
            self.before(input).is_some_and(|it| it.reading.windows.iter().any(|window| window.is_popup));
        let moves = key.starts_with("Arrow") || key.starts_with("Page") || key == "Home" || key == "End";
        match (focused, role) {
            _ if key == "Tab" && is_a_command(&modifiers) && !modifiers.contains(&"Control".to_owned()) => {
                input
            }
            _ if key == "Tab" && !is_a_command(&modifiers) => self.tab(input, focused, modifiers),
            (Some((_, node)), "textbox") if edits(stroke, node.tag == "textarea") => self.edit(input),
            (Some((sight, node)), "checkbox" | "radio") if key == " " => self.work(input, sight, node.uid),
            (Some((sight, node)), "combobox") if moves || key.trim().is_empty() => {
                self.work(input, sight, node.uid)
            }
            (Some((sight, node)), "button" | "link")
                if (key == " " || key == "Enter") && modifiers.is_empty() =>
            {
                self.press([input; 2], event(EventKind::Click, node.uid, None), sight)
            }
            _ if moves && (role == "radio" || (ITEMS.contains(&role) || role == "table") && !in_a_menu) => {
                self.walk(input)
            }
            _ if key.is_empty() || (focused.is_none() && !moves && edits(stroke, false)) => self.edit(input),
            _ => {
                // What a shortcut does seldom depends on the focus, which may be elsewhere in a run.
                let is_a_shortcut = key.chars().count() == 1 && is_a_command(&modifiers);
                let own = focused
                    .filter(|_| !is_a_shortcut && (role == "textbox" || ITEMS.contains(&role) && !in_a_menu));
                let Some((sight, uid)) =
                    own.map(|(sight, node)| (sight, node.uid)).or_else(|| self.window(input))
                else {
                    return self.too_fast([input; 2], "a key");
                };
                let press =
                    Event { key: Some(key.to_owned()), modifiers, ..event(EventKind::Key, uid, None) };
                self.press([input; 2], press, sight)
            }
        }
    }

    /// The window that took the key, in a reading with the dialogs that were open then.
    fn window(&self, input: usize) -> Option<(&'a Sight, Uid)> {
        let id = self.strokes[input].window;
        let root = |sight: &'a Sight| {
            let is_it = |node: &&Node| {
                let window = sight.reading.view.places.get(&node.uid).map(|place| place.window);
                let is_a_menu = sight.reading.window(id).is_some_and(|window| window.is_popup);
                ["main", "dialog"].contains(&node.tag.as_str()) && (is_a_menu || window == Some(id))
            };
            Some((sight, sight.reading.view.screen.nodes.iter().rfind(is_it)?.uid))
        };
        let before = self.before(input);
        let is_current =
            |it: &&Sight| self.moved.is_none_or(|at| it.began >= self.strokes[at].at_ms + TO_DRAW);
        let is_in_front =
            |it: &&Sight| it.reading.windows.iter().rfind(|it| !it.is_popup).is_some_and(|it| it.id == id);
        let near = before.into_iter().chain(self.later(input).take(2));
        before.filter(is_current).and_then(root).or_else(|| near.filter(is_in_front).find_map(root))
    }

    /// A run goes straight to each field, so a Tab is a step only if it ends a cell's editor.
    fn tab(&mut self, input: usize, focused: Option<(&'a Sight, &'a Node)>, modifiers: Vec<String>) -> usize {
        let is_gone = |uid| self.after(input).is_some_and(|after| after.reading.node(uid).is_none());
        if let Some((sight, node)) = focused.filter(|(_, node)| node.role == "textbox" && is_gone(node.uid)) {
            let press =
                Event { key: Some("Tab".to_owned()), modifiers, ..event(EventKind::Key, node.uid, None) };
            return self.press([input; 2], press, sight);
        }
        self.focus = Some((input, None));
        input
    }

    /// No record is chosen by its place, so arrows count as a click on where they ended.
    fn walk(&mut self, input: usize) -> usize {
        let goes_on = |at: usize| {
            let key = self.strokes.get(at).map(|heard| &heard.stroke);
            matches!(key, Some(Stroke::Key { key, .. }) if key.starts_with("Arrow") || key.starts_with("Page"))
        };
        let last = (input..).find(|&at| !goes_on(at + 1)).unwrap_or(input);
        let ended = self
            .after(last)
            .and_then(|sight| Some((sight, sight.reading.node(sight.reading.view.focused?)?)));
        match ended {
            Some((sight, node)) if node.role == "radio" => self.work(last, sight, node.uid),
            Some((sight, node)) if ITEMS.contains(&node.role.as_str()) => {
                self.press([input, last], event(EventKind::Click, node.uid, None), sight)
            }
            _ => self.unsupported(
                [input, last],
                "arrow keys in a list that does not say where they led (click the row)",
            ),
        }
    }

    fn edit(&mut self, input: usize) -> usize {
        let focused = self.focused(input);
        let has_lines = focused.is_some_and(|(_, node)| node.tag == "textarea");
        let goes_on = |at: usize| self.strokes.get(at).is_some_and(|heard| edits(&heard.stroke, has_lines));
        let last = (input..).find(|&at| !goes_on(at + 1)).unwrap_or(input);
        let (inputs, typing) = ([input, last], Typing::of(&self.strokes[input..=last]));
        let Some(uid) = self.field(inputs, &typing) else {
            return match focused {
                Some(_) => self.unsupported(inputs, "typing into something that is not a text field"),
                None => self.too_fast(inputs, "typing"),
            };
        };
        let before = self.before(input).filter(|sight| sight.reading.node(uid).is_some());
        let Some(sight) =
            before.or_else(|| self.later(input).find(|sight| sight.reading.node(uid).is_some()))
        else {
            return self.too_fast(inputs, "typing");
        };
        // Typing on a cell opens its editor, as this key does in a run.
        // The last reading may be too old to show that a click gave the cell the focus.
        let clicked = || self.before(input).and_then(|it| Some((it, it.reading.node(self.just_clicked()?)?)));
        let is_a_cell = |(_, node): &(&Sight, &Node)| before.is_none() && node.role == "cell";
        let lies_under = |(shown, cell): &(&Sight, &Node)| {
            let places = shown.reading.view.places.get(&cell.uid).zip(sight.reading.view.places.get(&uid));
            places.is_some_and(|(cell, editor)| editor.rect.contains(cell.rect.center()))
        };
        if let Some((shown, cell)) =
            clicked().filter(is_a_cell).filter(lies_under).or(focused.filter(is_a_cell))
        {
            let open = Event { key: Some("F2".to_owned()), ..event(EventKind::Key, cell.uid, None) };
            self.press([input; 2], open, shown);
        }
        let mut screen = self.screen(sight);
        let Some(control) = control(&mut screen, uid) else { return last };
        if before.is_none() {
            control.value.clear();
        }
        let (held, secret) = (control.value.clone(), control.secret);
        let Some(text) = self.value(last, uid, &typing, before.map(|_| held.as_str()), secret) else {
            return self.too_fast(inputs, "an input after typing");
        };
        self.focus = Some((last, Some(uid)));
        if text != held || !typing.text.is_empty() {
            let amends = !typing.replaces && !held.is_empty() && text != typing.text;
            self.did(inputs, Event { amends, secret, ..event(EventKind::Type, uid, Some(text)) }, screen);
        }
        last
    }

    fn field(&self, [input, last]: [usize; 2], typing: &Typing) -> Option<Uid> {
        let is_a_field = |node: &&Node| node.role == "textbox";
        let shown =
            self.after(last).and_then(|it| it.reading.node(it.reading.view.focused?)).filter(is_a_field);
        let known = self.focused(input).map(|(_, node)| node).filter(is_a_field);
        let changed = self.later(last).take(2).find_map(|later| {
            let was = |uid| self.before(input).and_then(|before| before.reading.value(uid));
            let took_it = |node: &&Node| {
                let value = later.reading.value(node.uid);
                value == Some(&typing.text)
                    && value != was(node.uid)
                    && self.focus.is_none_or(|it| it.1.is_none())
            };
            let mut fields = later.reading.view.screen.nodes.iter().filter(is_a_field).filter(took_it);
            fields.next().filter(|_| fields.next().is_none() && !typing.text.is_empty())
        });
        // A full field may pass the focus on by itself, and a reading may be from before the focus came.
        let is_sure = self.focus.is_some_and(|(_, uid)| uid.is_some());
        known.filter(|_| is_sure).or(changed).or(shown).or(known).map(|node| node.uid)
    }

    /// What the field held after the input `last`.
    fn value(
        &self,
        last: usize,
        uid: Uid,
        typing: &Typing,
        held: Option<&str>,
        secret: bool,
    ) -> Option<String> {
        let typed = Some(typing.text.clone()).filter(|_| !typing.is_unsure);
        let whole = typed.clone().filter(|_| typing.replaces || held == Some(""));
        if secret || (self.is_pixels && whole.is_some()) {
            return whole;
        }
        let drawn = self.strokes[last].at_ms + TO_DRAW;
        let read = |sight: &Sight| {
            let value = sight.reading.value(uid)?;
            // The app may not have taken the last keys yet.
            let lags =
                typed.as_ref().is_some_and(|typed| typed.len() > value.len() && typed.starts_with(value));
            let is_complete = typed.as_ref().is_some_and(|typed| value.ends_with(typed.as_str()));
            (is_complete || (sight.began >= drawn && !lags)).then(|| value.to_owned())
        };
        let later = || self.later(last).filter(|it| it.began > self.strokes[last].at_ms).take(2);
        let kept = || {
            later()
                .filter_map(read)
                .find(|value| typed.as_ref().is_some_and(|it| value.contains(it.as_str())))
        };
        // An editor that has closed leaves its text in the cell.
        let is_shown = |typed: &String| {
            later().any(|it| it.reading.view.screen.nodes.iter().any(|node| node.text == *typed))
        };
        self.after(last).and_then(read).or(whole).or_else(kept).or(typed.clone().filter(is_shown))
    }
}
