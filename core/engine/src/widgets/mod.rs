//! Controls that take several inputs for one value.
//!
//! [`fold`] rewrites a demonstration so that each such value is one entry, whatever keys and clicks
//! gave it. Each kind has a file, which holds that part beside what a run needs to know of the kind.

pub(crate) mod calendar;
pub(crate) mod drag;
pub(crate) mod mask;
pub(crate) mod several;
pub(crate) mod suggestion;
mod switch;

use crate::inputs::Inputs;
use crate::screen::locate::{Found, describe, locate};
use crate::screen::{Tree, row};
use oaf_model::recording::{Event, EventKind};
use oaf_model::report::Stop;
use oaf_model::screen::Screen;
use oaf_model::widget::{Suggestion, Widget};
use oaf_model::workflow::Step;

/// A demonstration that is being rewritten. No event is removed, since requests refer to them by number.
struct Tape<'a> {
    events: &'a mut [Event],
    /// The screen just before each event.
    trees: &'a [Tree<'a>],
    /// Each a field's name or id, or `NAME=VALUE`.
    params: &'a mut Vec<String>,
}

/// `params` gains a name for each uploaded file that has none.
pub fn fold(events: &mut [Event], screens: &[Screen], params: &mut Vec<String>) {
    let trees: Vec<_> = screens.iter().map(Tree::new).collect();
    let count = events.len().min(trees.len());
    let mut tape = Tape { events: &mut events[..count], trees: &trees, params };
    for kind in [
        switch::fold,
        calendar::fold,
        suggestion::fold,
        mask::fold,
        drag::fold,
        fold_file,
        fold_download,
        fold_tab,
    ] {
        for at in 0..count {
            kind(&mut tape, at);
        }
    }
    // The keys that were pressed may be a secret's.
    tape.events.iter_mut().filter(|event| event.kind == EventKind::Part).for_each(|event| event.text = None);
}

/// A file is always a parameter, and the click that opened its chooser is no step.
fn fold_file(tape: &mut Tape, at: usize) -> Option<()> {
    let event = Some(&tape.events[at]).filter(|event| event.widget == Some(Widget::File))?;
    if event.param.is_none() {
        let given = tape.given().find(|(_, path)| Some(file_name(path)) == event.text.as_deref());
        let given = given.map(|(name, _)| name.to_owned());
        let (tree, node) = (&tape.trees[at], tape.node(at)?);
        let is_plain = |name: &&String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        };
        let own = tree.control(node).filter(|_| tree.is_field(node)).map(|control| &control.field);
        let stem = own.filter(is_plain).map_or("file", String::as_str);
        let is_taken = |name: &String| {
            tape.params.iter().any(|param| param.split('=').next() == Some(name))
                && !tape.events[..at].iter().any(|e| e.uid == event.uid && e.param.as_ref() == Some(name))
        };
        let mut names = std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}{number}")));
        let name = given.or_else(|| names.find(|name| !is_taken(name)))?;
        tape.params.retain(|param| param.split('=').next() != Some(&name));
        tape.params.push(name.clone());
        tape.events[at].param = Some(name);
    }
    let opener = tape.events[at].other;
    let earlier = tape.events[..at].iter_mut().rev();
    for click in earlier.take_while(|event| event.kind == EventKind::Click && event.uid == opener) {
        click.kind = EventKind::Part;
    }
    Some(())
}

/// The browser's word that a download began goes to the click before it.
fn fold_download(tape: &mut Tape, at: usize) -> Option<()> {
    let download = tape.events[at].widget.take_if(|widget| *widget == Widget::Download)?;
    let click = (0..at).rfind(|&back| tape.events[back].kind != EventKind::Part)?;
    tape.is_click(click).then(|| tape.events[click].widget = Some(download))
}

/// A Tab that chose nothing only moved the focus.
fn fold_tab(tape: &mut Tape, at: usize) -> Option<()> {
    tape.is_key(at, &["Tab"]).then(|| tape.events[at].kind = EventKind::Part)
}

pub(crate) fn suggested(taught: &Suggestion, inputs: &Inputs) -> Result<String, Stop> {
    Ok(inputs.resolve(&taught.value.clone().unwrap_or_default())?.text)
}

/// The control of a step, which for a suggestion is found by its text.
pub(crate) fn find(tree: &Tree, step: &Step, inputs: &Inputs) -> Result<Found, Stop> {
    let Some(Widget::Suggestion(taught)) = &step.widget else { return locate(tree, &step.target, inputs) };
    let node = suggestion::find(tree, &step.target, taught, &suggested(taught, inputs)?)?;
    let row = step.target.row.as_ref().and_then(|wanted| row::around(tree, node, wanted));
    Ok(Found { node, row, confidence: 1.0 })
}

/// A run's value in the style of the demonstration's, which the checks were made for. The error says what would do.
pub(crate) fn as_demonstrated(widget: &Widget, example: &str, value: &str) -> Result<String, String> {
    match widget {
        Widget::File => Ok(file_name(value).to_owned()),
        Widget::Calendar(taught) => {
            let style = if calendar::parse(calendar::ISO, example).is_some() {
                calendar::ISO
            } else {
                &taught.format
            };
            let date = calendar::wanted(&taught.format, value);
            date.and_then(|date| calendar::write(style, date))
                .ok_or_else(|| format!("a date such as {example}"))
        }
        Widget::Amount(amount) if crate::value::Decimal::parse(example).is_some() => {
            mask::number(value, *amount).ok_or_else(|| format!("a number such as {example}"))
        }
        Widget::Punctuated => Ok(mask::punctuated_like(example, value).unwrap_or_else(|| value.to_owned())),
        _ => Ok(value.to_owned()),
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

impl<'a> Tape<'a> {
    fn node(&self, at: usize) -> Option<usize> {
        self.trees[at].by_uid(self.events[at].uid)
    }

    fn is_key(&self, at: usize, keys: &[&str]) -> bool {
        let event = &self.events[at];
        event.kind == EventKind::Key
            && event.modifiers.is_empty()
            && event.key.as_deref().is_some_and(|key| keys.contains(&key))
    }

    fn is_click(&self, at: usize) -> bool {
        self.events[at].kind == EventKind::Click && self.events[at].widget.is_none()
    }

    /// The screen of event `to`, if it shows the same page as that of `from`.
    fn same_page(&self, from: usize, to: usize) -> Option<&'a Tree<'a>> {
        self.trees.get(to).filter(|tree| tree.screen.document == self.trees[from].screen.document)
    }

    /// A node of one screen on another.
    fn on(&self, from: usize, node: usize, to: usize) -> Option<usize> {
        self.same_page(from, to)?.by_uid(self.trees[from].node(node).uid)
    }

    /// What a field holds on another screen, even if the page has drawn it anew.
    fn value_on(&self, from: usize, field: usize, to: usize) -> Option<&'a str> {
        let tree = self.same_page(from, to)?;
        let redrawn = || locate(tree, &describe(&self.trees[from], field), &Inputs::default()).ok();
        let at = self.on(from, field, to).or_else(|| redrawn().map(|found| found.node))?;
        tree.control(at).map(|control| control.value.as_str())
    }

    /// The parameters that were given with their values.
    fn given(&self) -> impl Iterator<Item = (&str, &str)> {
        self.params.iter().filter_map(|param| param.split_once('='))
    }

    /// The parameter whose field changed between two screens. A widget often fills a hidden one.
    fn param_changed(&self, from: usize, to: usize) -> Option<(String, &'a str)> {
        let (before, after) = (&self.trees[from], self.same_page(from, to)?);
        after.all().find_map(|at| {
            let (control, id) = (after.control(at)?, &after.node(at).id);
            let name = self.params.iter().find(|name| **name == control.field || *name == id)?;
            let old = before.control(before.by_uid(after.node(at).uid)?)?;
            let is_entered = self.events.iter().any(|event| event.param.as_ref() == Some(name));
            (old.value != control.value && !is_entered).then(|| (name.clone(), control.value.as_str()))
        })
    }
}

/// A field for one line of text.
fn is_a_line(tree: &Tree, at: usize) -> bool {
    tree.control(at).is_some_and(|control| {
        ["text", "search", "email", "tel", "url"].contains(&control.kind.as_str()) && !control.secret
    })
}

/// The nearest element around a node that is drawn over the page.
fn overlay(tree: &Tree, at: usize) -> Option<usize> {
    tree.lineage(at).find(|&up| tree.node(up).overlays)
}

/// The tidy lines of an element's text.
fn lines(tree: &Tree, top: usize) -> Vec<String> {
    let mut lines: Vec<(Option<usize>, String)> = Vec::new();
    for at in tree.subtree(top) {
        let node = tree.node(at);
        let block = tree.lineage(at).find(|&up| up == top || !tree.node(up).inline);
        match lines.last_mut() {
            Some((open, line)) if *open == block => line.push_str(&node.text),
            _ => lines.push((block, node.text.clone())),
        }
    }
    lines.iter().map(|(_, line)| crate::text::tidy(line)).filter(|line| !line.is_empty()).collect()
}
