//! All that an agent touches: the page as text, and inputs by ref.

use super::Request;
use super::compiler::Cancel;
use super::session::{Line, Session};
use crate::authoring::app::Driver;
use crate::sources::lock;
use oaf_engine::first_run::{Listing, Refs};
use oaf_engine::inputs::secret_variable;
use oaf_engine::ports::{Gesture, Input, SurfaceError};
use oaf_engine::screen::Tree;
use oaf_engine::text::{quoted, tidy};
use oaf_engine::value::boolean;
use oaf_model::screen::Screen;
use std::sync::{Arc, Mutex};

const MODIFIERS: [&str; 4] = ["Control", "Alt", "Meta", "Shift"];
const KEYS: [&str; 13] = [
    "Enter",
    "Tab",
    "Escape",
    "Backspace",
    "Delete",
    "ArrowUp",
    "ArrowDown",
    "ArrowLeft",
    "ArrowRight",
    "Home",
    "End",
    "PageUp",
    "PageDown",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// The ref names nothing on the page as it is now.
    StaleRef,
    /// The input cannot be given, or did not land.
    Missed,
    /// The text or the site is no part of the task. Nothing was done.
    OutOfScope,
    /// The gate refused a save. The run is over.
    Refused,
    /// The model's cost or its turns reached their cap.
    OverBudget,
    /// The browser, the model or the agent failed, or the run has ended.
    Failed,
}

/// Why an input was not given, or an agent gave up.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    kind: FaultKind,
    message: String,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub fn kind(&self) -> FaultKind {
        self.kind
    }
}

pub(super) fn failed(why: impl ToString) -> Fault {
    Fault::new(FaultKind::Failed, why)
}

fn missed(why: impl ToString) -> Fault {
    Fault::new(FaultKind::Missed, why)
}

/// What followed an input.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Acted {
    pub page: Listing,
    /// What the gate did meanwhile.
    pub notes: Vec<String>,
    /// A PNG, after the save.
    pub picture: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Default, serde::Serialize)]
pub(super) struct Stats {
    observations: usize,
    actions: usize,
    screenshots_requested: usize,
    screenshots_at_gate: usize,
}

#[derive(Default)]
pub(super) struct State {
    refs: Refs,
    pub stats: Stats,
    /// How many of the gate's notes the agent has had.
    told: usize,
}

/// One run's browser. A clone is the same run, and calls take turns.
#[derive(Clone)]
pub struct Harness {
    pub(super) line: Line,
    pub(super) driver: Driver,
    pub(super) state: Arc<Mutex<State>>,
    pub(super) run: Arc<super::record::Underway>,
    pub(super) cancel: Cancel,
}

impl Harness {
    pub fn request(&self) -> &Request {
        &self.run.request
    }

    /// The host wants the run to end.
    pub fn is_canceled(&self) -> bool {
        (self.cancel)()
    }

    pub fn observe(&self) -> Result<Listing, Fault> {
        let mut state = lock(&self.state);
        state.stats.observations += 1;
        self.list(&mut state)
    }

    /// A PNG.
    pub fn screenshot(&self) -> Result<Vec<u8>, Fault> {
        lock(&self.state).stats.screenshots_requested += 1;
        self.driver.screenshot().ok_or_else(|| failed("the browser gave no screenshot"))
    }

    pub fn click(&self, reference: &str) -> Result<Acted, Fault> {
        self.give(Some(reference), |_, _| Ok(Some(Gesture::Click)))
    }

    pub fn double_click(&self, reference: &str) -> Result<Acted, Fault> {
        self.give(Some(reference), |_, _| Ok(Some(Gesture::DoubleClick)))
    }

    /// Makes a field hold `text`: the field at `reference`, or else the one in focus. In a select it is an
    /// option, in a checkbox `true` or `false`, and `{secret}` in a password field is the operator's password.
    pub fn type_text(&self, text: &str, reference: Option<&str>) -> Result<Acted, Fault> {
        self.give(reference, |tree, at| entering(tree, at, text))
    }

    /// Presses a key where the focus is, such as `Enter` or `Control+s`.
    pub fn press(&self, key: &str) -> Result<Acted, Fault> {
        let gesture = pressing(key)?;
        let is_a_space = key == " " || key.eq_ignore_ascii_case("space");
        self.give(None, |tree, at| match &gesture {
            _ if is_a_space && tree.is_field(at) && tree.node(at).role != "textbox" => {
                Ok(Some(Gesture::Click))
            }
            Gesture::Press { key, modifiers }
                if key.chars().count() == 1
                    && tree.is_field(at)
                    && modifiers.iter().all(|one| one == "Shift") =>
            {
                Err(Fault::new(FaultKind::OutOfScope, "text is typed whole, and not key by key"))
            }
            _ => Ok(Some(gesture.clone())),
        })
    }

    fn give(
        &self,
        reference: Option<&str>,
        gesture: impl Fn(&Tree, usize) -> Result<Option<Gesture>, Fault>,
    ) -> Result<Acted, Fault> {
        self.give_at(reference, None, gesture)
    }

    /// `found`: an element of a document, in place of the one in focus.
    pub(super) fn give_at(
        &self,
        reference: Option<&str>,
        found: Option<&(String, oaf_model::screen::Uid)>,
        gesture: impl Fn(&Tree, usize) -> Result<Option<Gesture>, Fault>,
    ) -> Result<Acted, Fault> {
        let mut state = lock(&self.state);
        let had_saved = self.catch_up()?;
        let focused = if reference.is_none() { self.driver.find(None).map_err(failed)? } else { None };
        let screen = self.driver.observe().map_err(failed)?;
        let uid = match reference {
            Some(reference) => {
                let mut controls = state.refs.list(&screen).controls.into_iter();
                let stale =
                    || format!("{} is not on the page as it is now; observe again", quoted(reference));
                let found =
                    controls.find(|control| control.reference == reference.trim_matches(['[', ']', ' ']));
                found.ok_or_else(|| Fault::new(FaultKind::StaleRef, stale()))?.uid
            }
            None => match found {
                Some((document, uid)) if *document == screen.document => *uid,
                Some(_) => return Err(missed("another page has loaded")),
                None => focused.unwrap_or_default(),
            },
        };
        let tree = Tree::new(&screen);
        let at = tree.by_uid(uid).ok_or_else(|| missed("nothing has the focus"))?;
        let landed = gesture(&tree, at)?.map(|gesture| {
            let input =
                Input { document: screen.document.clone(), uid, gesture, watch: Vec::new(), dialog: None };
            self.admit_and_give(screen.clone(), input)
        });
        let landed = landed.transpose()?;
        state.stats.actions += 1;
        // A hold may outlast the browser's own deadlines, so it comes before any error of theirs.
        self.catch_up()?;
        let _ = self.driver.observe();
        let saves = self.catch_up()? && !had_saved;
        match landed {
            Some(Err(SurfaceError::Missed(why))) if !saves => return Err(missed(why)),
            Some(Err(why)) if !saves => return Err(failed(why)),
            _ => {}
        }
        let held = self.ask(|session| session.gate.held_back().to_vec())?;
        let mut notes: Vec<_> =
            held.iter().skip(state.told).map(|note| format!("Held back {note}")).collect();
        state.told = held.len();
        notes.extend(saves.then(|| match self.driver {
            Driver::Web(_) => "The save was sent. There can be no other.".to_owned(),
            Driver::Window(_) => "That was the save. If the app has yet to write it, do that now.".to_owned(),
        }));
        let picture = saves.then(|| self.driver.screenshot()).flatten();
        state.stats.screenshots_at_gate += usize::from(picture.is_some());
        Ok(Acted { page: self.list(&mut state)?, notes, picture })
    }

    fn admit_and_give(&self, screen: Screen, mut input: Input) -> Result<Result<(), SurfaceError>, Fault> {
        let picture = self.run.has_a_hold.then(|| self.driver.screenshot()).flatten();
        let url = screen.url.clone();
        self.ask(move |session| (session.question.0.url, session.question.1) = (url, picture))?;
        let given = match self.driver {
            Driver::Window(_) => self.ask(move |session| session.give_in_window(&screen, input))?,
            // Not on the session's thread, which must rule on the requests that the input causes.
            Driver::Web(_) => self
                .ask(move |session| session.gate.admit(&screen, &mut input).map(|()| input))?
                .map(|input| self.driver.act(&input)),
        };
        given.map_err(|why| Fault::new(FaultKind::OutOfScope, why))
    }

    /// Whether the save has left. Fails once the gate has refused one.
    fn catch_up(&self) -> Result<bool, Fault> {
        let (has_saved, refusal) = self.ask(|session| {
            session.catch_up();
            (session.has_saved(), session.gate.refusal().map(|stop| session.gate.conceal(&stop.reason)))
        })?;
        refusal.map_or(Ok(has_saved), |why| {
            Err(Fault::new(FaultKind::Refused, format!("the save was refused: {why}")))
        })
    }

    fn list(&self, state: &mut State) -> Result<Listing, Fault> {
        let mut page = state.refs.list(&self.driver.observe().map_err(failed)?);
        self.ask(move |session| {
            let names =
                page.controls.iter_mut().flat_map(|control| [&mut control.name, &mut control.context]);
            for text in names.chain([&mut page.text, &mut page.url, &mut page.title]) {
                *text = session.gate.conceal(text);
            }
            page
        })
    }

    fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Session) -> T + Send + 'static,
    ) -> Result<T, Fault> {
        if self.is_canceled() {
            return Err(failed("the run was interrupted"));
        }
        self.line.ask(job).ok_or_else(|| failed("the run has ended"))
    }
}

/// `None` when the field holds it already.
pub(crate) fn entering(tree: &Tree, at: usize, text: &str) -> Result<Option<Gesture>, Fault> {
    let control = tree.control(at).filter(|_| tree.is_field(at)).ok_or_else(|| missed("that is no field"))?;
    Ok(match control.kind.as_str() {
        "checkbox" | "radio" => {
            let wanted = boolean(text).ok_or_else(|| missed("give true or false, or click it"))?;
            (wanted != control.checked).then_some(Gesture::Click)
        }
        "file" => return Err(missed("an agent cannot upload a file; record this task yourself")),
        kind if kind.starts_with("select") => {
            let by_label = control
                .options
                .iter()
                .find(|option| option.label.to_lowercase() == tidy(text).to_lowercase());
            let option = by_label.or_else(|| control.options.iter().find(|option| option.value == text));
            let option = option.ok_or_else(|| missed(format!("it has no option {}", quoted(text))))?;
            Some(Gesture::Choose(option.value.clone()))
        }
        _ if control.secret && ["{secret}", "{password}"].contains(&text) => {
            let name = [&control.field, &tree.node(at).id].into_iter().find(|name| !name.is_empty());
            let variable = secret_variable(name.map_or("password", String::as_str));
            let text = crate::files::env(&variable).filter(|secret| !secret.is_empty());
            let text = text.ok_or_else(|| failed(format!("the app asks for a password; set {variable}")))?;
            Some(Gesture::SetText { text, secret: true })
        }
        _ => Some(Gesture::SetText { text: text.to_owned(), secret: false }),
    })
}

pub(super) fn pressing(keys: &str) -> Result<Gesture, Fault> {
    let named = |names: &[&str], word: &str| {
        let word = match word.to_lowercase().as_str() {
            "ctrl" => "Control",
            "cmd" => "Meta",
            "return" => "Enter",
            "esc" => "Escape",
            _ => word,
        };
        names.iter().find(|name| name.eq_ignore_ascii_case(word)).map(|name| (*name).to_owned())
    };
    let (modifiers, key) = keys.rsplit_once('+').filter(|(_, key)| !key.is_empty()).unwrap_or(("", keys));
    let modifiers: Option<_> = modifiers.split_terminator('+').map(|word| named(&MODIFIERS, word)).collect();
    let key = if key.eq_ignore_ascii_case("space") { " " } else { key };
    let key = named(&KEYS, key).or_else(|| (key.chars().count() == 1).then(|| key.to_owned()));
    let gesture = key.zip(modifiers).map(|(key, modifiers)| Gesture::Press { key, modifiers });
    gesture.ok_or_else(|| {
        missed(format!("{} is no key; use one character, or one of {}", quoted(keys), KEYS.join(", ")))
    })
}
