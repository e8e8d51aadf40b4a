//! The gate in a desktop window, where no request can be held back. The first press after a value counts as the
//! save, so it needs the right record and every input. After it, the agent may only make the app write.

use super::{Gate, Purpose};
use crate::first_run::entries::is_respelt;
use crate::first_run::{check_record, folded, open_record};
use crate::names::{DELETING, has_word};
use crate::ports::{Gesture, Input};
use crate::screen::Tree;
use crate::screen::row::ROW_ROLES;
use crate::text::mentions;
use oaf_model::recording::Change;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::{Screen, Uid};

const CLOSING: [&str; 3] = ["close", "done", "cancel"];

/// What becomes of an input to a window.
#[derive(Clone, Debug, PartialEq)]
pub enum Press {
    Give,
    /// Give it with the permit.
    Save,
    /// Not given, for this reason. The agent may go on.
    NotNow(String),
}

impl Gate {
    /// As [`Gate::admit`]. `has_left`: the save's press has been given. `is_written`: the store has shown it.
    pub fn admit_in_window(
        &mut self,
        screen: &Screen,
        input: &mut Input,
        has_left: bool,
        is_written: bool,
    ) -> Result<Press, String> {
        let tree = Tree::new(screen);
        let at = tree.by_uid(input.uid).ok_or("the control has gone")?;
        let not_now = |why: &str| Ok(Press::NotNow(why.to_owned()));
        let (role, row) = (tree.node(at).role.as_str(), tree.closest(at, &ROW_ROLES));
        let (enters, moves_the_focus) = match &input.gesture {
            Gesture::Press { key, modifiers } => {
                (false, key == "Tab" && modifiers.iter().all(|it| it == "Shift"))
            }
            Gesture::Click if ["textbox", "tab"].contains(&role) => (false, true),
            _ if tree.is_field(at) => (true, false),
            _ if !tree.is_pressable(at) && row.is_none() => return not_now("there is no control there"),
            _ => (false, false),
        };
        let deletes = match &input.gesture {
            Gesture::Press { key, .. } => key == "Delete",
            _ => !enters && row.is_none() && has_word(&tree.name(at), &DELETING),
        };
        if deletes && !self.task.phrases.iter().any(|phrase| has_word(phrase, &DELETING)) {
            return Err("it deletes something, and the prompt does not ask for that".to_owned());
        }
        let is_on_a_row =
            row.is_some() && role != "button" && !matches!(input.gesture, Gesture::Press { .. });
        if has_left {
            let press = (input.uid, input.gesture.clone());
            if enters
                || is_on_a_row
                || self.pressed.contains(&press)
                || (is_written && !closes(&tree, at, input))
            {
                return not_now("a task has one save only");
            }
            self.pressed.push(press);
            return Ok(Press::Give);
        }
        self.admit(screen, input)?;
        let typed: Vec<_> = self.entries.iter().map(|entry| entry.uid).collect();
        let record = open_record::confirm_in_window(&tree, at, &typed, &self.task.on_screen, &self.known);
        input.watch = record.clone().unwrap_or_default();
        let is_data =
            enters && self.entries.iter().all(|it| it.uid != input.uid || it.purpose == Purpose::Data);
        self.has_data |= is_data;
        match record {
            // An app may keep a value as soon as its field is left.
            Err(stop) if is_data && !stop.found.is_empty() => Ok(self.end(stop)),
            _ if enters || moves_the_focus || !self.has_data => Ok(Press::Give),
            _ if is_on_a_row => {
                let says = folded(&tree.text(row.unwrap_or(at)));
                let mut given = self.task.inputs.values().chain(&self.task.on_screen);
                match given.any(|value| mentions(&says, &folded(value))) {
                    true => Ok(Press::Give),
                    false => not_now("that row shows nothing of the task, and may be another record"),
                }
            }
            Err(stop) => Ok(self.end(stop)),
            Ok(_) => Ok(match self.filled_fields(&tree) {
                Ok(fields) => {
                    // A window repeats its selection in these, and a row says the same whether it is selected or not.
                    let selection = screen.nodes.iter().filter(|node| node.id.starts_with("selected_"));
                    input.watch.extend(selection.map(|node| node.uid).chain(fields));
                    self.pressed = vec![(input.uid, input.gesture.clone())];
                    Press::Save
                }
                Err(why) => {
                    self.last_held = Some(Stop::new(StopKind::WrongValue, why.clone()));
                    Press::NotNow(format!("that may save, and {why}"))
                }
            }),
        }
    }

    /// Whether the store shows more than the logs and stamps that an app keeps by itself.
    pub fn is_a_write(&self, changes: &[Change]) -> bool {
        let check = check_record(&self.task, &self.known, changes);
        check.created + check.changed + check.removed > 0
    }

    fn end(&mut self, stop: Stop) -> Press {
        self.refuse(stop.clone());
        Press::NotNow(stop.reason)
    }

    /// Those in view that hold the task's data. One on another tab is left to the read-back.
    fn filled_fields(&self, tree: &Tree) -> Result<Vec<Uid>, String> {
        if let Some(name) = self.unentered().next() {
            return Err(format!("the input {name} was not entered"));
        }
        let shown = self.data().filter_map(|entry| Some((entry, tree.by_uid(entry.uid)?)));
        let holds = |(entry, at): (&super::Entry, usize)| match tree.control(at) {
            Some(control) if is_respelt(&entry.value, &control.value) => Ok(entry.uid),
            _ => Err(format!("{} does not hold what was entered", tree.name(at))),
        };
        shown.map(holds).collect()
    }
}

/// Whether the input can only dismiss a dialog. The OK of a form could make its entry again.
fn closes(tree: &Tree, at: usize, input: &Input) -> bool {
    let Some(dialog) = tree.closest(at, &["dialog"]) else { return false };
    matches!(&input.gesture, Gesture::Press { key, .. } if key == "Escape")
        || (input.gesture == Gesture::Click && has_word(&tree.name(at), &CLOSING))
        || !tree.subtree(dialog).any(|inside| tree.is_field(inside))
}
