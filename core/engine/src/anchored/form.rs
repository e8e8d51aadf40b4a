//! What a run has put into which field, so that it can be read back at once and again at the save.

use crate::inputs::Inputs;
use crate::screen::Tree;
use crate::screen::locate::{describe, locate};
use crate::text::{quoted, tidy};
use crate::value::{Decimal, same_number, same_text};
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::{Choice, Control, Uid};
use oaf_model::target::Target;

#[derive(Debug, Default)]
pub(crate) struct Form(Vec<Entry>);

#[derive(Debug)]
struct Entry {
    document: String,
    uid: Uid,
    /// Finds the field again if the page redraws it.
    target: Target,
    /// `None` after an input whose result the bundle does not know; the next look fills it in.
    value: Option<String>,
    secret: bool,
    /// The record check compares it, so it is no search box that the page may empty.
    is_saved: bool,
    /// A button was pressed after it was entered.
    was_sent: bool,
}

impl Form {
    pub fn note(&mut self, tree: &Tree, at: usize, value: Option<String>, secret: bool, is_saved: bool) {
        let (document, uid) = (tree.screen.document.clone(), tree.node(at).uid);
        let radio = tree.control(at).filter(|control| control.kind == "radio").map(|control| &control.field);
        self.0.retain(|old| old.document == document && old.uid != uid && Some(&old.target.field) != radio);
        self.0.push(Entry {
            document,
            uid,
            target: describe(tree, at),
            value,
            secret,
            is_saved,
            was_sent: false,
        });
    }

    pub fn has(&self, document: &str, uid: Uid) -> bool {
        self.0.iter().any(|entry| entry.document == document && entry.uid == uid)
    }

    /// A key has edited that field or, with none, a suggestion has completed the last one.
    pub fn edited(&mut self, uid: Option<Uid>) {
        if let Some(entry) = self.0.iter_mut().rfind(|entry| uid.is_none_or(|uid| uid == entry.uid)) {
            entry.value = None;
        }
    }

    pub fn pressed(&mut self) {
        self.0.iter_mut().for_each(|entry| entry.was_sent = true);
    }

    pub fn catch_up(&mut self, tree: &Tree) {
        self.0.retain(|entry| entry.document == tree.screen.document);
        for entry in self.0.iter_mut().filter(|entry| entry.value.is_none()) {
            entry.value = tree.by_uid(entry.uid).and_then(|at| tree.control(at)).map(state);
        }
    }

    /// Whether the field that was entered last holds its value. It may have moved the task on, and be gone.
    pub fn check_last(&self, tree: &Tree, inputs: &Inputs) -> Result<(), Stop> {
        self.0.last().map_or(Ok(None), |entry| entry.check(tree, inputs)).map(drop)
    }

    /// Checks every field that is still there and that `button` would send, and returns them.
    pub fn check(&self, tree: &Tree, button: Option<usize>, inputs: &Inputs) -> Result<Vec<Uid>, Stop> {
        let form = button.and_then(|at| tree.form(at));
        let is_apart = |entry: &Entry| {
            let at = entry.find(tree, inputs);
            let is_empty = at.and_then(|at| tree.control(at)).is_some_and(|control| control.value.is_empty());
            let is_elsewhere = form.is_some() && at.is_some_and(|at| tree.form(at) != form);
            entry.was_sent && (is_elsewhere || (is_empty && !entry.is_saved))
        };
        self.0
            .iter()
            .filter(|entry| !is_apart(entry))
            .filter_map(|entry| entry.check(tree, inputs).transpose())
            .collect()
    }
}

impl Entry {
    fn find(&self, tree: &Tree, inputs: &Inputs) -> Option<usize> {
        let again = || {
            locate(tree, &self.target, inputs)
                .ok()
                .map(|found| found.node)
                .filter(|_| self.target.role != "radio")
        };
        (self.document == tree.screen.document).then(|| tree.by_uid(self.uid).or_else(again))?
    }

    fn check(&self, tree: &Tree, inputs: &Inputs) -> Result<Option<Uid>, Stop> {
        let (Some(at), Some(wanted)) = (self.find(tree, inputs), &self.value) else { return Ok(None) };
        let found = tree.control(at).map(state).unwrap_or_default();
        if is_the_same(wanted, &found) {
            return Ok(Some(tree.node(at).uid));
        }
        let field = if self.target.name.is_empty() {
            "a field".to_owned()
        } else {
            format!("the {} field", quoted(&self.target.name))
        };
        let stop =
            Stop::new(StopKind::WrongValue, format!("{field} does not hold the value that was entered"));
        Err(if self.secret { stop } else { stop.expected(quoted(wanted), vec![quoted(&found)]) })
    }
}

pub(crate) fn is_a_toggle(control: &Control) -> bool {
    ["checkbox", "radio"].contains(&control.kind.as_str())
}

fn state(control: &Control) -> String {
    if is_a_toggle(control) { control.checked.to_string() } else { control.value.clone() }
}

/// A page may add decimals to an amount, or punctuation to a telephone number, as it is typed.
fn is_the_same(entered: &str, found: &str) -> bool {
    let is_masked = || {
        let is_an_amount = Decimal::parse(entered).is_some() && found.contains(['.', ',']);
        let mut rest = found.chars().filter(|c| !" -()/".contains(*c) || entered.contains(*c));
        !is_an_amount && !found.starts_with('-') && rest.by_ref().eq(entered.chars())
    };
    same_text(&tidy(entered), &tidy(found))
        || (found.contains('.') && same_number(entered, found))
        || is_masked()
}

/// The one option that typing `text` into a list means.
pub(crate) fn option_for<'a>(list: &'a Control, text: &str) -> Result<&'a Choice, Stop> {
    let wanted = tidy(text).to_lowercase();
    let label = |option: &Choice| tidy(&option.label).to_lowercase();
    let tests: [&dyn Fn(&Choice) -> bool; 3] =
        [&|option| label(option) == wanted, &|option| option.value == text, &|option| match label(option)
            .strip_prefix(&wanted)
        {
            Some(rest) if is_a_number_or_id(&wanted) => rest.starts_with(' '),
            rest => rest.is_some() && !wanted.is_empty(),
        }];
    let mut fitting =
        tests.iter().map(|test| list.options.iter().filter(|option| test(option)).collect::<Vec<_>>());
    if let Some([only]) = fitting.find(|all| !all.is_empty()).as_deref() {
        return Ok(only);
    }
    let stop = Stop::new(StopKind::WrongValue, format!("the list has no single option for {}", quoted(text)));
    Err(stop
        .expected(quoted(text), list.options.iter().take(12).map(|option| quoted(&option.label)).collect()))
}

fn is_a_number_or_id(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_digit())
}
