//! Rules on each request of a first run, whatever the control that caused it says.
//!
//! Reads, sign-ins and searches pass. A write that carries an entered value is the save, and leaves once:
//! on the right record, and with every input. Any other write is held back.

mod harmless;
mod right;
mod window;

pub use window::Press;

use super::entries::{self, Entry, Purpose};
use super::{Known, Task, folded};
use crate::fence::Ruling;
use crate::names::kinship;
use crate::ports::{Gesture, Input};
use crate::request::{address, label, reads};
use crate::screen::Tree;
use crate::screen::row::ROW_ROLES;
use crate::text::{mentions, quoted};
use crate::value::boolean;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::{Screen, Uid};
use oaf_model::traffic::Request;
use std::collections::BTreeSet;

const MOST_NOTES: usize = 20;

/// The agent's latest input, with the screen just before it.
struct Moment {
    screen: Screen,
    at: usize,
    /// A click or a key. What a page sends while a field is filled is a draft.
    may_save: bool,
    /// The input of the task that it enters.
    enters: Option<String>,
}

/// Not `Debug`, since it holds passwords.
pub struct Gate {
    task: Task,
    known: Known,
    entries: Vec<Entry>,
    /// The inputs that the agent chose by a click on what shows them.
    clicked: BTreeSet<String>,
    moment: Option<Moment>,
    save: Option<Request>,
    /// Ends the run.
    refusal: Option<Stop>,
    /// Why the latest write that followed a click or a key was held back.
    last_held: Option<Stop>,
    held_back: Vec<String>,
    /// In a window: something has been entered that the app could write.
    has_data: bool,
    /// In a window: the save's press, and those after it.
    pressed: Vec<(Uid, Gesture)>,
}

impl Gate {
    pub fn new(task: Task, known: Known) -> Self {
        let (entries, clicked, held_back) = Default::default();
        Self {
            task,
            known,
            entries,
            clicked,
            moment: None,
            save: None,
            refusal: None,
            last_held: None,
            held_back,
            has_data: false,
            pressed: Vec::new(),
        }
    }

    /// Says why the agent may not give this input, or else readies the gate for it and adds what it must watch.
    pub fn admit(&mut self, screen: &Screen, input: &mut Input) -> Result<(), String> {
        let tree = Tree::new(screen);
        let at = tree.by_uid(input.uid).unwrap_or_default();
        let Some(node) = screen.nodes.get(at) else { return Err("the page is empty".to_owned()) };
        let leads_to = Some(&node.href).filter(|href| {
            href.starts_with("http") && matches!(input.gesture, Gesture::Click | Gesture::DoubleClick)
        });
        for origin in [&screen.url].into_iter().chain(leads_to).map(|url| address(url).origin) {
            if !self.task.origins.contains(&origin) {
                return Err(format!(
                    "{origin} is not the app; the operator can allow it with --allow-origin"
                ));
            }
        }
        let control = tree.control(at).cloned().unwrap_or_default();
        let entered = match (&input.gesture, control.kind.as_str()) {
            (Gesture::SetText { text, secret }, _) => {
                Some(self.may_type(text, *secret, control.secret).map(|()| (text.clone(), text.clone()))?)
            }
            (Gesture::Choose(value), _) => control
                .options
                .iter()
                .find(|one| one.value == *value)
                .map(|one| (value.clone(), one.label.clone())),
            (Gesture::Click, "radio") => Some((control.value.clone(), tree.name(at))),
            (Gesture::Click, "checkbox") => Some(((!control.checked).to_string(), String::new())),
            _ => None,
        };
        let may_save = entered.is_none();
        let mut enters = None;
        if let Some((value, label)) = entered {
            self.entries.retain(|old| (&old.document, old.uid) != (&screen.document, input.uid));
            enters = self.input_for(&tree, at, &value, &label).filter(|_| !control.secret);
            // A count may equal a key by chance.
            let names_a_record = label.len() > 2 && (self.task.shows(&label) || self.known.is_own(&label));
            let purpose = entries::purpose(&tree, at, names_a_record);
            if !value.is_empty() && control.kind != "checkbox" {
                let (document, field) = (screen.document.clone(), control.field);
                self.entries.push(Entry {
                    document,
                    uid: input.uid,
                    field,
                    value,
                    input: enters.clone(),
                    purpose,
                });
            }
        } else {
            let around = folded(&tree.text(tree.closest(at, &ROW_ROLES).unwrap_or(at)));
            let shown =
                self.task.inputs.iter().filter(|(_, value)| at > 0 && mentions(&around, &folded(value)));
            self.clicked.extend(shown.map(|(name, _)| name.clone()));
            input.watch = self.on_screen(&tree, at).unwrap_or_default();
        }
        self.moment = Some(Moment { screen: screen.clone(), at, may_save, enters });
        Ok(())
    }

    /// The input of the task that the latest input entered.
    pub fn entering(&self) -> Option<&str> {
        self.moment.as_ref()?.enters.as_deref()
    }

    /// What the latest input went to.
    pub fn control(&self) -> String {
        self.moment.as_ref().map(|moment| Tree::new(&moment.screen).name(moment.at)).unwrap_or_default()
    }

    /// `text` without any password that was typed.
    pub fn conceal(&self, text: &str) -> String {
        let passwords = self.entries.iter().filter(|entry| entry.purpose == Purpose::Password);
        let secrets = passwords.enumerate().map(|(number, entry)| (number.to_string(), entry.value.clone()));
        crate::inputs::Inputs { secrets: secrets.collect(), ..Default::default() }.conceal(text)
    }

    pub fn known(&self) -> &Known {
        &self.known
    }

    /// The inputs that the save carried as data.
    pub fn saved_inputs(&self) -> BTreeSet<String> {
        let carried = |entry: &&Entry| {
            !self.pressed.is_empty() || self.save.as_ref().is_some_and(|save| entry.is_carried(save))
        };
        self.data().filter(carried).filter_map(|entry| entry.input.clone()).collect()
    }

    pub fn refusal(&self) -> Option<&Stop> {
        self.refusal.as_ref()
    }

    pub fn last_held(&self) -> Option<&Stop> {
        self.last_held.as_ref()
    }

    /// The app's requests that were held back, each with the reason.
    pub fn held_back(&self) -> &[String] {
        &self.held_back
    }

    /// Ends the run: no write leaves from now on.
    pub fn refuse(&mut self, stop: Stop) {
        self.refusal.get_or_insert(stop);
    }

    pub fn rule(&mut self, request: &Request) -> Ruling {
        let carries_data = self.data().any(|entry| entry.shows_in(request));
        let may_save = self.moment.as_ref().is_some_and(|moment| moment.may_save);
        if !self.task.origins.contains(&request.origin) {
            if reads(request) && !self.entries.iter().any(|entry| entry.shows_in(request)) {
                return Ruling::Pass;
            }
            let reason = format!("{} is not the app; --allow-origin would allow it", request.origin);
            return if carries_data || request.navigation {
                self.hold(request, Stop::new(StopKind::Screen, reason))
            } else {
                Ruling::Hold
            };
        }
        // What the first page sends as it loads is no doing of the agent's.
        if self.moment.is_none() {
            return Ruling::Pass;
        }
        // A form may be sent by GET.
        let is_a_read = match &self.save {
            _ if !reads(request) => false,
            Some(save) => (&save.path, &save.fields) != (&request.path, &request.fields),
            None => {
                !(carries_data
                    && may_save
                    && request.method == "GET"
                    && (request.navigation || self.right_record(request).is_err()))
            }
        };
        if is_a_read {
            return Ruling::Pass;
        }
        if self.is_a_search(request) {
            let is_a_term = |entry: &&mut Entry| entry.purpose == Purpose::Data && entry.shows_in(request);
            self.entries.iter_mut().filter(is_a_term).for_each(|entry| entry.purpose = Purpose::Lookup);
            return Ruling::Pass;
        }
        if self.is_harmless(request, carries_data) {
            return Ruling::Pass;
        }
        let held = |reason| Stop::new(StopKind::Screen, reason);
        if self.save.is_some() || self.refusal.is_some() {
            return self.hold(request, held("a task has one save only"));
        }
        if !may_save || harmless::is_a_draft(request) {
            return self.note(request, "a draft, a preview or a post of the page's own; if it never writes, name it with --allow-post");
        }
        let verdict = self.right_record(request).and_then(|()| self.right_values(request));
        match verdict {
            Ok(()) if carries_data || self.data().all(|entry| entry.input.is_none()) => {
                self.save = Some(request.clone());
                Ruling::Save
            }
            Ok(()) => self.hold(
                request,
                held("it carries none of the inputs; if it never writes, name it with --allow-post"),
            ),
            // A page may post a half-filled form by script, to check it or to keep it.
            Err(stop)
                if carries_data
                    && !reads(request)
                    && (stop.kind == StopKind::WrongRecord || request.navigation) =>
            {
                self.refusal = Some(stop.clone());
                self.hold(request, stop)
            }
            Err(stop) => self.hold(request, stop),
        }
    }

    fn hold(&mut self, request: &Request, stop: Stop) -> Ruling {
        self.note(request, &stop.reason);
        self.last_held = Some(stop);
        Ruling::Hold
    }

    fn note(&mut self, request: &Request, why: &str) -> Ruling {
        let note = self.conceal(&format!("{}: {why}", label(request)));
        if self.held_back.len() < MOST_NOTES && !self.held_back.contains(&note) {
            self.held_back.push(note);
        }
        Ruling::Hold
    }

    fn data(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.purpose == Purpose::Data)
    }

    /// A page cannot talk the agent into typing anything that the operator did not give.
    fn may_type(&self, text: &str, is_a_secret: bool, into_a_password: bool) -> Result<(), String> {
        let input = self.task.inputs.iter().find(|(_, value)| *value == text);
        if let Some((name, _)) = input.filter(|_| into_a_password) {
            return Err(format!(
                "{name} is a parameter, which is kept on disk; type {{secret}} into a password field"
            ));
        }
        let is_a_phrase =
            self.task.phrases.iter().any(|phrase| phrase == text || mentions(&folded(phrase), &folded(text)));
        let is_given = text.is_empty()
            || is_a_secret
            || input.is_some()
            || is_a_phrase
            || self.task.shows(text)
            || self.task.expect.values().any(|value| value == text);
        is_given.then_some(()).ok_or_else(|| {
            let text = if into_a_password { "that password".to_owned() } else { quoted(text) };
            format!("{text} is not an input of the task, nor in its prompt; the operator can allow it with --allow-text")
        })
    }

    /// Among inputs of one value: the one that is named like the field, or else one that is still to be entered.
    fn input_for(&self, tree: &Tree, at: usize, value: &str, label: &str) -> Option<String> {
        let control = tree.control(at)?;
        let kin = |name: &str| kinship(name, &control.field).max(kinship(name, &control.label));
        let fits = |(name, given): &(&String, &String)| match control.kind.as_str() {
            "checkbox" => boolean(given).is_some() && boolean(given) == boolean(value) && kin(name) > 0,
            _ => !given.is_empty() && (*given == value || (label != value && folded(given) == folded(label))),
        };
        let is_new = |name: &String| self.entries.iter().all(|entry| entry.input.as_ref() != Some(name));
        self.task
            .inputs
            .iter()
            .filter(fits)
            .rev()
            .max_by_key(|(name, _)| (kin(name), is_new(name)))
            .map(|(name, _)| name.clone())
    }
}
