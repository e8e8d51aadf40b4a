//! Hears each input, and notes whose it was and which parameter it entered.

use super::app::Ear;
use super::{Answer, refusal};
use crate::error::Result;
use crate::record::{Recorded, store_log};
use crate::watcher::Watcher;
use oaf_engine::screen::Tree;
use oaf_engine::teach::Notebook;
use oaf_model::recording::{Actor, Event, EventKind};
use oaf_model::screen::{Screen, Uid};
use oaf_web::Happening;
use std::collections::HashMap;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(20);
/// A page that never stops sending requests is read all the same.
const QUIET_LIMIT: Duration = Duration::from_secs(3);
const LATE_WRITE: Duration = Duration::from_secs(6);
const LONGEST_NAME: usize = 32;

/// A document, and a field in it.
pub(super) type Field = (String, Uid);

/// The parameter that a turn is to enter.
#[derive(Clone)]
pub(super) struct Wanted {
    pub name: String,
    pub secret: bool,
}

impl Wanted {
    pub fn new(name: &str, secret: bool) -> Answer<Self> {
        let fits = name.len() <= LONGEST_NAME
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.chars().all(|one| one.is_ascii_lowercase() || one.is_ascii_digit() || one == '_');
        fits.then(|| Self { name: name.to_owned(), secret }).ok_or_else(|| {
            refusal(
                "invalid_param",
                "param is a small letter, then up to 31 small letters, digits and underscores",
            )
        })
    }
}

/// Where a turn's value is to go.
#[derive(Clone, Default, PartialEq)]
pub(super) enum Aim {
    Field(Field),
    /// The first password field that is typed in.
    Password,
    /// The first field that is filled in. For a secret that is a guess, so all that is typed is withheld.
    #[default]
    Unknown,
}

/// One call of the agent, one pause, or the time between them, in which any input is a person's.
#[derive(Clone, Default)]
pub(super) struct Turn {
    by_agent: bool,
    aim: Aim,
    wanted: Option<Wanted>,
    pub is_filled: bool,
    pub inputs: usize,
}

impl Turn {
    pub fn new(actor: Actor, aim: Aim, wanted: Option<Wanted>) -> Self {
        Self { by_agent: actor == Actor::Agent, aim, wanted, ..Self::default() }
    }
}

/// The latest typing, which the page may yet report more of.
struct Typing {
    event: Event,
    screen: Screen,
    is_of_this_turn: bool,
    is_wanted: bool,
}

impl Typing {
    fn field(&self) -> Field {
        (self.screen.document.clone(), self.event.uid)
    }
}

pub(super) struct Listener {
    recorder: Ear,
    pub turn: Turn,
    typing: Option<Typing>,
    /// A field keeps its parameter when a person corrects it.
    marks: HashMap<Field, Wanted>,
    secrets: HashMap<Field, String>,
    /// What the agent typed as no parameter.
    pub literals: Vec<String>,
    has_heard_inputs: bool,
}

impl Listener {
    pub fn new(recorder: Ear) -> Self {
        Self {
            recorder,
            turn: Turn::default(),
            typing: None,
            marks: HashMap::new(),
            secrets: HashMap::new(),
            literals: Vec::new(),
            has_heard_inputs: false,
        }
    }

    /// Forgets what was heard so far, and says whether that held an input.
    pub fn start_afresh(&mut self, verify: Option<&str>, params: Vec<String>) -> Result<bool> {
        self.begin(Turn::default());
        let (store, mut notebook) = (verify.map(store_log).transpose()?, Notebook::new(params, Vec::new()));
        *self.recorder.parts().0 = Watcher::start(store.as_ref().map(|store| &store.source), &mut notebook)?;
        *self.recorder.parts().1 = notebook;
        Ok(self.has_heard_inputs)
    }

    pub fn begin(&mut self, turn: Turn) {
        self.catch_up();
        self.turn = turn;
        self.typing.iter_mut().for_each(|typing| typing.is_of_this_turn = false);
    }

    pub fn params(&mut self) -> oaf_model::Params {
        self.recorder.parts().1.params()
    }

    pub fn secrets(&self) -> Vec<String> {
        self.secrets.values().filter(|secret| !secret.is_empty()).cloned().collect()
    }

    pub fn catch_up(&mut self) {
        let began = Instant::now();
        while self.listen() && began.elapsed() < QUIET_LIMIT {}
    }

    /// Waits for a save that is still under way.
    pub fn write(mut self) -> Result<Recorded> {
        let began = Instant::now();
        while began.elapsed() < LATE_WRITE && (self.listen() || !self.recorder.is_at_rest()) {}
        self.recorder.write()
    }

    /// Whether anything happened.
    pub fn listen(&mut self) -> bool {
        let began = Instant::now();
        match self.recorder.next(TICK) {
            Some(Happening::Did { event, screen }) => self.did(event, screen),
            Some(Happening::Retyped { text }) => self.retyped(text),
            None => {
                // A browser that has gone answers at once.
                std::thread::sleep(TICK.saturating_sub(began.elapsed()));
                return self.recorder.note(None);
            }
            other => drop(self.recorder.note(other)),
        }
        true
    }

    fn did(&mut self, mut event: Event, screen: Screen) {
        event.actor = Some(if self.turn.by_agent { Actor::Agent } else { Actor::Person });
        (self.has_heard_inputs, self.turn.inputs) = (true, self.turn.inputs + 1);
        let field = (screen.document.clone(), event.uid);
        let is_entry = matches!(event.kind, EventKind::Type | EventKind::Select | EventKind::Check);
        let is_wanted = is_entry && self.claim(&mut event, &screen, &field);
        let mark = self.marks.get(&field).cloned();
        // A mask's keys come as an event of their own.
        if event.kind == EventKind::Part && self.secrets.contains_key(&field) {
            event.text = None;
        }
        if is_entry {
            event.secret |= mark.as_ref().is_some_and(|mark| mark.secret);
            event.param = mark.as_ref().filter(|_| event.secret).map(|mark| mark.name.clone());
            self.took(field, &event, is_wanted);
        }
        if event.kind == EventKind::Type {
            let (event, screen) = (event.clone(), screen.clone());
            self.typing = Some(Typing { event, screen, is_of_this_turn: true, is_wanted });
        }
        self.recorder.note(Some(Happening::Did { event, screen }));
        if let Some(mark) = mark.filter(|_| is_entry) {
            self.recorder.parts().1.mark(&mark.name);
        }
    }

    /// Whether this entry is the one that the turn is for.
    fn claim(&mut self, event: &mut Event, screen: &Screen, field: &Field) -> bool {
        let Some(wanted) = self.turn.wanted.clone() else { return self.turn.by_agent };
        let tree = Tree::new(screen);
        let control = |uid| tree.by_uid(uid).and_then(|at| tree.control(at));
        let is_a_password = event.secret || control(event.uid).is_some_and(|control| control.secret);
        let is_aimed_at = match &self.turn.aim {
            _ if self.turn.by_agent => true,
            Aim::Field((document, uid)) => {
                // One radio button stands for its group, and a page may draw a field anew.
                let names = control(*uid).zip(control(event.uid));
                let is_alike =
                    names.is_some_and(|(one, other)| !one.field.is_empty() && one.field == other.field);
                let is_gone = *document != field.0 || control(*uid).is_none();
                (*document == field.0 && (*uid == event.uid || is_alike))
                    || (is_gone && wanted.secret && is_a_password && !self.turn.is_filled)
            }
            Aim::Password => is_a_password,
            Aim::Unknown if wanted.secret && !is_a_password => {
                event.secret = event.kind == EventKind::Type;
                return event.secret;
            }
            Aim::Unknown => wanted.secret == is_a_password,
        };
        if is_aimed_at {
            self.turn.aim = Aim::Field(field.clone());
            // What was a secret once stays one.
            let secret = wanted.secret || self.secrets.contains_key(field);
            self.marks.insert(field.clone(), Wanted { secret, ..wanted });
        }
        is_aimed_at
    }

    fn retyped(&mut self, text: String) {
        let Some(mut typing) = self.typing.take() else { return };
        typing.event.text = Some(text.clone());
        // The page takes edits of one field for one entry, whoever makes them.
        let is_anothers = !self.turn.by_agent || self.turn.aim == Aim::Field(typing.field());
        if !typing.is_of_this_turn && is_anothers {
            return self.did(typing.event, typing.screen);
        }
        self.took(typing.field(), &typing.event, typing.is_wanted && typing.is_of_this_turn);
        self.typing = Some(typing);
        self.recorder.note(Some(Happening::Retyped { text }));
    }

    fn took(&mut self, field: Field, event: &Event, is_wanted: bool) {
        let text = event.text.clone().unwrap_or_default();
        if is_wanted {
            self.turn.is_filled = !text.is_empty();
        }
        if event.secret {
            self.secrets.insert(field, text);
        }
    }
}
