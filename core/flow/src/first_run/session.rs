//! Run 1's recorder, on a thread of its own: each request is ruled on at once, also while the agent thinks.

mod window;

use crate::authoring::app::{Driver, Ear};
use oaf_engine::fence::Ruling;
use oaf_engine::first_run::Gate;
use oaf_engine::judge::Check;
use oaf_engine::save::{Attempt, SavePermit};
use oaf_model::ledger::Delivery;
use oaf_model::report::{Stop, StopKind};
use oaf_model::traffic::Request;
use oaf_store::ledger::SqlLedger;
use oaf_web::Happening;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(20);
/// A page that never stops sending requests is read all the same.
const QUIET_LIMIT: Duration = Duration::from_secs(3);
/// A person may take long over a hold.
const LONGEST_JOB: Duration = Duration::from_secs(4 * 3600);
/// How long a page gets to send a save that it has put off, once the agent has ended.
const LATE_SAVE: Duration = Duration::from_millis(1500);
const LATE_WRITE: Duration = Duration::from_secs(8);

/// A save that has passed the gate's own checks.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct GateRequest {
    /// What the agent pressed.
    pub control: String,
    pub identity: Vec<String>,
    pub url: String,
    /// The screen just before that.
    pub screenshot: Option<PathBuf>,
}

/// Has the last word on the save. It is called on the session's thread, and the save cannot leave meanwhile.
pub type Hold = Box<dyn FnMut(&GateRequest) -> bool + Send>;

pub(super) struct Session {
    pub recorder: Ear,
    pub driver: Driver,
    pub gate: Gate,
    pub ledger: SqlLedger,
    pub attempt: Attempt,
    pub hold: Option<Hold>,
    /// What the hold would be asked now, and the picture for it.
    pub question: (GateRequest, Option<Vec<u8>>),
    pub dir: PathBuf,
    /// Set once a save has passed the gate.
    pub delivery: Option<Delivery>,
}

type Job = Box<dyn FnOnce(&mut Option<Session>) + Send>;

/// The way to a session's thread. When the last is dropped, the session ends with its browser.
#[derive(Clone)]
pub(super) struct Line(Sender<Job>);

impl Line {
    /// `None` once the session has ended.
    pub fn ask<T: Send + 'static>(&self, job: impl FnOnce(&mut Session) -> T + Send + 'static) -> Option<T> {
        self.send(|session| session.as_mut().map(job))
    }

    /// Takes the session back, once what is under way has come to rest.
    pub fn end(&self) -> Option<Session> {
        self.ask(Session::come_to_rest)?;
        self.send(Option::take)
    }

    fn send<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Option<Session>) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let (tell, answer) = mpsc::channel();
        self.0.send(Box::new(move |session| drop(tell.send(job(session))))).ok()?;
        answer.recv_timeout(LONGEST_JOB).ok()?
    }
}

impl Session {
    pub fn spawn(self) -> std::io::Result<Line> {
        let (line, jobs) = mpsc::channel();
        std::thread::Builder::new().name("first-run".to_owned()).spawn(move || self.serve(&jobs))?;
        Ok(Line(line))
    }

    fn serve(self, jobs: &Receiver<Job>) {
        let mut own = Some(self);
        while let Some(session) = &mut own {
            match jobs.try_recv() {
                Ok(job) => job(&mut own),
                Err(TryRecvError::Empty) => _ = session.listen(),
                Err(TryRecvError::Disconnected) => return,
            }
        }
    }

    pub fn has_saved(&self) -> bool {
        matches!(self.delivery, Some(Delivery::Sent { .. } | Delivery::Unknown { .. }))
    }

    /// Takes all that has happened so far.
    pub fn catch_up(&mut self) {
        let began = Instant::now();
        while self.listen() && began.elapsed() < QUIET_LIMIT {}
    }

    fn come_to_rest(&mut self) {
        let began = Instant::now();
        while self.delivery.is_none() && self.gate.refusal().is_none() && began.elapsed() < LATE_SAVE {
            self.listen();
        }
        let began = Instant::now();
        while self.has_saved() && began.elapsed() < LATE_WRITE {
            if !self.listen() && self.recorder.is_at_rest() {
                break;
            }
        }
    }

    /// Whether anything happened.
    fn listen(&mut self) -> bool {
        let began = Instant::now();
        let page = if let Driver::Web(page) = &self.driver { Some(page.clone()) } else { None };
        match self.recorder.next(TICK) {
            Some(Happening::Request { id, request, hold }) => match (self.gate.rule(&request), page) {
                (Ruling::Hold, Some(page)) => _ = page.refuse(hold),
                (Ruling::Save, Some(page)) => self.save(&page, id, request, hold),
                _ => _ = self.recorder.note(Some(Happening::Request { id, request, hold })),
            },
            // On a page, the program ends with its save.
            Some(Happening::Did { .. } | Happening::Retyped { .. } | Happening::Dialog(_))
                if self.has_saved() && page.is_some() => {}
            did @ Some(Happening::Did { .. } | Happening::Retyped { .. }) => {
                let is_corrected = matches!(did, Some(Happening::Retyped { .. }));
                self.recorder.note(did);
                if is_corrected {
                    self.recorder.parts().1.unmark();
                }
                self.gate.entering().into_iter().for_each(|name| self.recorder.parts().1.mark(name));
            }
            None => {
                // A browser that has gone answers at once.
                std::thread::sleep(TICK.saturating_sub(began.elapsed()));
                return self.recorder.note(None);
            }
            other => _ = self.recorder.note(other),
        }
        true
    }

    fn save(&mut self, page: &oaf_web::Driver, id: u64, request: Request, hold: oaf_web::Hold) {
        let delivery = page.send_once(hold, || {
            let permit = self.permit()?;
            self.recorder.note(Some(Happening::Request { id, request, hold: Default::default() }));
            Ok(permit)
        });
        let status = if let Delivery::Sent { status } = delivery { status } else { None };
        self.recorder.note(Some(Happening::Answered { id, status, hold: Default::default() }));
        self.delivered(delivery);
    }

    /// The intent has no record check, since only this save will show where the app keeps each value.
    fn permit(&mut self) -> Result<SavePermit, Stop> {
        if !self.hold_allows() {
            return Err(Stop::new(StopKind::Declined, "the hold did not allow the save"));
        }
        let prepared = self.attempt.prepare(&mut self.ledger, "first_run", &Check::default(), None)?;
        self.attempt.commit(&mut self.ledger, prepared, Vec::new())
    }

    fn delivered(&mut self, delivery: Delivery) {
        if self.attempt.standing().intent.is_some() {
            self.attempt.delivered(&mut self.ledger, delivery.clone());
        }
        if let Delivery::NotSent { stop } = &delivery {
            self.gate.refuse(stop.clone());
        }
        self.delivery = Some(delivery);
    }

    fn hold_allows(&mut self) -> bool {
        let Some(hold) = &mut self.hold else { return true };
        let ((question, picture), path) = (&mut self.question, self.dir.join("before-save.png"));
        question.screenshot =
            picture.take().and_then(|png| oaf_store::files::replace(&path, &png).ok()).map(|()| path);
        question.control = self.gate.control();
        hold(question)
    }
}
