//! The open app. Its listener has a thread of its own, so a person's requests go on between calls.

use super::app::{self, Driver};
use super::listener::{Aim, Listener, Turn, Wanted};
use super::{Answer, Options, Refusal, Take, refusal};
use crate::RecordOptions;
use crate::error::{Result, unavailable};
use crate::first_run::harness::entering;
use oaf_engine::ports::{Gesture, Input, SurfaceError};
use oaf_engine::request::address;
use oaf_engine::screen::Tree;
use oaf_model::recording::Actor;
use oaf_model::screen::{Screen, Uid};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::time::Duration;

/// Long enough for a read of a large store.
const LONGEST_JOB: Duration = Duration::from_secs(300);
pub(super) const RECORDING: &str = "recording";

type Job = Box<dyn FnOnce(&mut Option<Listener>) + Send>;

/// A clone is the same page.
#[derive(Clone)]
pub(super) struct Page {
    pub driver: Driver,
    jobs: Sender<Job>,
    id: String,
    dir: PathBuf,
}

pub(super) fn unusable(why: impl ToString) -> Refusal {
    refusal("browser_failed", "the app's page cannot be read; it may be closed, loading or showing a dialog")
        .because(why)
}

fn missed(why: impl ToString) -> Refusal {
    let message = "the input did not land: the node is covered, disabled, no field, or has no such option; observe again";
    refusal("input_missed", message).because(why)
}

pub(super) fn is_a_field(screen: &Screen, uid: Uid) -> bool {
    let tree = Tree::new(screen);
    tree.by_uid(uid).is_some_and(|at| tree.is_field(at))
}

impl Page {
    pub fn open(options: &Options, id: String) -> Result<Self> {
        let dir = options.record.out.join(&id);
        let record = RecordOptions { out: dir.join(RECORDING), ..options.record.clone() };
        let (driver, recorder) = app::open(&record, options.relay.clone())?;
        let (jobs, waiting) = mpsc::channel();
        let thread = std::thread::Builder::new().name("authoring".to_owned());
        thread.spawn(move || serve(Listener::new(recorder), &waiting)).map_err(unavailable)?;
        Ok(Self { driver, jobs, id, dir })
    }

    pub fn take(&self) -> Take {
        Take { id: self.id.clone(), dir: self.dir.clone(), moved_to: None }
    }

    pub fn ask<T: Send + 'static>(&self, job: impl FnOnce(&mut Listener) -> T + Send + 'static) -> Answer<T> {
        self.send(|listener| listener.as_mut().map(job)).ok_or_else(|| unusable("the recorder has ended"))
    }

    /// Dropping the listener closes a browser that was launched.
    pub fn end(self) -> Option<Listener> {
        self.send(Option::take)
    }

    pub fn screen(&self) -> Answer<Screen> {
        self.driver.observe().map_err(unusable)
    }

    pub fn begin(&self, turn: Turn) -> Answer<()> {
        self.driver.let_go();
        self.ask(|listener| listener.begin(turn))
    }

    /// The turn so far, once the page has loaded and its inputs are heard.
    pub fn settle(&self) -> Answer<Turn> {
        // An input may have closed the last tab, and has been made all the same.
        let _ = self.driver.observe();
        self.ask(|listener| {
            listener.catch_up();
            listener.turn.clone()
        })
    }

    /// Where a person will enter a value, when the agent has named no field.
    pub fn likely_aim(&self, secret: bool) -> Answer<Aim> {
        let (focused, screen) = (self.driver.find(None).map_err(unusable)?, self.screen()?);
        let mut controls =
            screen.nodes.iter().filter(|node| !node.hidden).filter_map(|node| node.control.as_ref());
        if secret && controls.any(|control| control.secret) {
            return Ok(Aim::Password);
        }
        let focused = focused.filter(|&uid| is_a_field(&screen, uid));
        Ok(focused.map_or(Aim::Unknown, |uid| Aim::Field((screen.document, uid))))
    }

    pub fn click(&self, screen: &Screen, uid: Uid) -> Answer<()> {
        self.give(screen, uid, Gesture::Click, None).map(drop)
    }

    /// Whether an input was recorded. In a field of one line, a final line break is Enter.
    pub fn type_text(
        &self,
        screen: &Screen,
        uid: Uid,
        text: &str,
        wanted: Option<Wanted>,
        app: &str,
    ) -> Answer<bool> {
        let tree = Tree::new(screen);
        let at = tree.by_uid(uid).ok_or_else(|| missed("nothing has the focus"))?;
        let is_prose =
            tree.control(at).is_some_and(|control| ["textarea", "editable"].contains(&control.kind.as_str()));
        let line = text.strip_suffix('\n').filter(|_| !is_prose).map(|line| line.trim_end_matches('\r'));
        let (text, mut recorded) = (line.unwrap_or(text), false);
        let gesture = if text.is_empty() { None } else { entering(&tree, at, text).map_err(missed)? };
        if let Some(gesture) = gesture {
            if matches!(gesture, Gesture::SetText { secret: true, .. })
                && address(&screen.url).origin != address(app).origin
            {
                return Err(refusal("other_site", "the operator's password is only for the app's own site"));
            }
            let literal = (wanted.is_none() && tree.control(at).is_some_and(|control| !control.secret))
                .then(|| text.to_owned());
            recorded = self.give(screen, uid, gesture, wanted)?;
            self.ask(|listener| listener.literals.extend(literal))?;
        }
        if line.is_some() {
            let enter = Gesture::Press { key: "Enter".to_owned(), modifiers: Vec::new() };
            recorded |= self.give(screen, uid, enter, None)?;
        }
        Ok(recorded)
    }

    fn give(&self, screen: &Screen, uid: Uid, gesture: Gesture, wanted: Option<Wanted>) -> Answer<bool> {
        let document = screen.document.clone();
        let types = matches!(gesture, Gesture::SetText { .. });
        let aim = if types { Aim::Field((document.clone(), uid)) } else { Aim::Unknown };
        self.begin(Turn::new(Actor::Agent, aim, wanted))?;
        let landed = self.driver.act(&Input { document, uid, gesture, watch: Vec::new(), dialog: None });
        let turn = self.settle()?;
        self.begin(Turn::default())?;
        match landed {
            Ok(()) => Ok(turn.inputs > 0),
            Err(SurfaceError::Missed(why)) => Err(missed(why)),
            Err(why) => {
                let message = "the page failed during the input, which may have taken effect; observe before you repeat it";
                Err(refusal("browser_failed", message).because(why))
            }
        }
    }

    fn send<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Option<Listener>) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let (tell, answer) = mpsc::channel();
        self.jobs.send(Box::new(move |listener| drop(tell.send(job(listener))))).ok()?;
        answer.recv_timeout(LONGEST_JOB).ok()?
    }
}

fn serve(listener: Listener, jobs: &Receiver<Job>) {
    let mut own = Some(listener);
    while let Some(listener) = &mut own {
        match jobs.try_recv() {
            Ok(job) => job(&mut own),
            Err(TryRecvError::Empty) => drop(listener.listen()),
            Err(TryRecvError::Disconnected) => return,
        }
    }
}
