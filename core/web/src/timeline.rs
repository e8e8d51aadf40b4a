//! Puts a demonstration's inputs, requests and answers in the order in which they happened.
//!
//! Inputs come from the page's process and paused requests from the browser's, so they can cross.
//! The page also announces each request, in step with its inputs, and that fixes the request's place.

use crate::browser::{Browser, Listener};
use crate::cdp::{BROWSER, lock};
use crate::events::{self, Event, HttpRequest, Paused, Said};
use crate::recorder::{Happening, Hold};
use chromiumoxide_cdp::cdp::browser_protocol::fetch::ContinueRequestParams;
use chromiumoxide_cdp::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use oaf_engine::fence::is_read;
use oaf_model::recording::{self, EventKind};
use oaf_model::screen::Screen;
use oaf_model::widget::Widget;
use oaf_model::workflow::{Dialog, DialogResponse};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// How long a request and its announcement wait for each other. A worker's has no announcement.
const PAIRING_WAIT: Duration = Duration::from_millis(300);
const ANSWER_LIMIT: Duration = Duration::from_secs(60);
/// A request that outlives its page is cancelled without a word, unless it is answered soon.
const ORPHAN_LIMIT: Duration = Duration::from_secs(2);
const MOST_READS: usize = 8;

#[derive(Default)]
pub(crate) struct Timeline(Mutex<State>);

#[derive(Default)]
pub(crate) struct State {
    /// Someone takes happenings, so requests can be held for them.
    pub holding: bool,
    /// A `Hand` has been at work, so no person is there to answer dialogs.
    pub driven_until: Option<Instant>,
    /// The request that a `Driver` sends itself, and how to tell it that the request has paused again.
    pub sending: Option<(String, std::sync::mpsc::Sender<()>)>,
    queue: VecDeque<Slot>,
    /// Requests that paused before they were announced.
    early: Vec<(String, Instant, Happening)>,
    unanswered: Vec<Unanswered>,
    pressed: Option<Happening>,
    dialog: events::Dialog,
    last_id: u64,
    /// The latest addresses that scripts have read with no query, for a direct request to read again.
    reads: Vec<String>,
    ended: bool,
}

enum Slot {
    Ready(Box<Happening>),
    Announced { network_id: String, until: Instant },
}

struct Unanswered {
    id: u64,
    request_id: String,
    network_id: Option<String>,
    until: Instant,
}

impl Timeline {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}

/// Whether a request could have written.
fn matters(request: &HttpRequest, kind: &str) -> bool {
    request.url.starts_with("http")
        && (!is_read(&request.method)
            || (request.method == "GET"
                && request.url.contains('?')
                && matches!(kind, "Document" | "XHR" | "Fetch")))
}

impl State {
    pub fn pop(&mut self) -> Option<Happening> {
        let now = Instant::now();
        self.place_early(|_, until| until < now);
        self.give_up(|request| request.until < now);
        loop {
            match self.queue.pop_front()? {
                Slot::Ready(happening) => return Some(*happening),
                Slot::Announced { until, .. } if until < now || self.ended => {}
                waiting => {
                    self.queue.push_front(waiting);
                    return None;
                }
            }
        }
    }

    /// Lets everything that is held go on, and holds nothing more.
    pub fn release(&mut self) {
        self.holding = false;
        self.queue.clear();
        self.early.clear();
    }

    fn push(&mut self, happening: Happening) {
        self.commit_press();
        self.queue.push_back(Slot::Ready(Box::new(happening)));
    }

    /// The page has acted while the button is down, so the press counts whatever follows.
    fn commit_press(&mut self) {
        self.queue.extend(self.pressed.take().map(|click| Slot::Ready(Box::new(click))));
    }

    fn place_early(&mut self, due: impl Fn(&str, Instant) -> bool) -> bool {
        let placed: Vec<_> = self.early.extract_if(.., |(id, until, _)| due(id, *until)).collect();
        let any = !placed.is_empty();
        placed.into_iter().for_each(|(.., request)| self.push(request));
        any
    }

    fn give_up(&mut self, lost: impl Fn(&Unanswered) -> bool) {
        for request in self.unanswered.extract_if(.., |request| lost(request)).collect::<Vec<_>>() {
            self.answer(&request, None, Hold::nothing());
        }
    }

    fn answer(&mut self, request: &Unanswered, status: Option<u16>, hold: Hold) {
        self.place_early(|id, _| Some(id) == request.network_id.as_deref());
        // An answer is no sign that the page acted on a press.
        self.queue.push_back(Slot::Ready(Box::new(Happening::Answered { id: request.id, status, hold })));
    }

    fn hold(&self, browser: &Arc<Browser>, session: &str, proceed: ContinueRequestParams) -> Hold {
        let hold = Hold::new(browser, session, proceed);
        if self.holding { hold } else { Hold::nothing() }
    }

    fn note_read(&mut self, request: &HttpRequest) {
        if request.method == "GET" {
            self.reads.retain(|url| *url != request.url);
            self.reads.push(request.url.clone());
            self.reads.drain(..self.reads.len().saturating_sub(MOST_READS));
        }
    }

    fn announced(&mut self, network_id: String) {
        if !self.place_early(|id, _| id == network_id) {
            self.commit_press();
            self.queue.push_back(Slot::Announced { network_id, until: Instant::now() + PAIRING_WAIT });
        }
    }

    fn request(&mut self, browser: &Arc<Browser>, session: &str, paused: Paused) {
        self.last_id += 1;
        let (id, now) = (self.last_id, Instant::now());
        let mut proceed = ContinueRequestParams::new(paused.request_id.clone());
        proceed.intercept_response = Some(true);
        let (mut request, is_navigation) = (paused.parse(), paused.is_navigation());
        if !is_navigation && !is_read(&request.method) {
            let wire = paused
                .as_raw(|raw| oaf_engine::direct::wire(raw, paused.request.headers.iter(), &self.reads));
            request.wire = Some(Box::new(wire));
        }
        let (request_id, network_id) = (paused.request_id.clone(), paused.network_id.clone());
        let request =
            Happening::Request { id, request, hold: self.hold(browser, session, proceed).of(paused) };
        self.unanswered.push(Unanswered {
            id,
            request_id,
            network_id: network_id.clone(),
            until: now + ANSWER_LIMIT,
        });
        // The page asks for a navigation over the channel that carries its inputs.
        let Some(wanted) = network_id.filter(|_| !is_navigation) else { return self.push(request) };
        let is_its_place =
            |slot: &&mut Slot| matches!(slot, Slot::Announced { network_id, .. } if *network_id == wanted);
        match self.queue.iter_mut().find(is_its_place) {
            Some(slot) => *slot = Slot::Ready(Box::new(request)),
            None => self.early.push((wanted, now + PAIRING_WAIT, request)),
        }
    }

    fn response(&mut self, browser: &Arc<Browser>, session: &str, paused: Paused) {
        if let Some((_, sender)) = self.sending.take_if(|(id, _)| *id == paused.request_id) {
            let _ = sender.send(());
            return;
        }
        let hold = self.hold(browser, session, ContinueRequestParams::new(paused.request_id.clone()));
        if let Some(index) =
            self.unanswered.iter().position(|request| request.request_id == paused.request_id)
        {
            let request = self.unanswered.remove(index);
            self.answer(&request, paused.response_status_code, hold);
        }
    }

    fn said(&mut self, said: Said) {
        match said {
            Said::Did { event, screen } => self.push(Happening::Did { event, screen }),
            Said::Retyped { text } => {
                self.queue.push_back(Slot::Ready(Box::new(Happening::Retyped { text })))
            }
            Said::Pressed { event, screen } => {
                self.commit_press();
                self.pressed = Some(Happening::Did { event, screen });
            }
            Said::Released { clicked: true } => self.commit_press(),
            Said::Released { clicked: false } => self.pressed = None,
            Said::Changed | Said::Landing { .. } => {}
        }
    }

    fn dialog_closed(&mut self, answer: &events::Dialog) {
        let dialog = std::mem::take(&mut self.dialog);
        if matches!(dialog.r#type.as_str(), "" | "beforeunload") {
            return;
        }
        let accepted = answer.result || dialog.r#type == "alert";
        let response = if accepted { DialogResponse::Accept } else { DialogResponse::Dismiss };
        let typed = dialog.r#type == "prompt" && accepted;
        let text = Some(answer.user_input.clone()).filter(|text| typed && *text != dialog.default_prompt);
        let words = dialog.message.to_lowercase();
        let mut words = words.split(|c: char| !c.is_alphabetic());
        let is_secret = text.is_some()
            && words.any(|word| {
                word == "pin"
                    || word.starts_with("passw")
                    || ["passcode", "passphrase", "secret", "token"].contains(&word)
            });
        let text = text.filter(|_| !is_secret);
        let (message, others) = (dialog.message, Vec::new());
        self.push(Happening::Dialog(Dialog { response, message, text, param: None, others }));
        if is_secret {
            let text = Some("a secret typed into a prompt dialog".to_owned());
            self.note(recording::Event { kind: EventKind::Unsupported, text, ..Default::default() });
        }
    }

    /// Adds an event that has no element.
    fn note(&mut self, event: recording::Event) {
        self.push(Happening::Did {
            event,
            screen: Screen { nodes: vec![Default::default()], ..Screen::default() },
        });
    }

    pub fn end(&mut self) {
        if !std::mem::replace(&mut self.ended, true) {
            self.place_early(|_, _| true);
            self.give_up(|_| true);
            self.push(Happening::Closed);
        }
    }
}

impl Listener for Timeline {
    fn hear(&self, browser: &Arc<Browser>, session: &str, event: Event) {
        let (no_tabs, in_main_frame, reported_elsewhere) = browser.look(|tabs| {
            let in_main_frame = matches!(&event, Event::Navigated(frame) if tabs.has_target(&frame.id));
            // When attached, our tabs report their own requests, and the browser only its workers'.
            let elsewhere = matches!(&event, Event::Paused(paused)
                if !browser.launched && session == BROWSER
                    && (paused.network_id.is_some() || tabs.foreign.contains(&paused.frame_id) || tabs.has_target(&paused.frame_id)));
            (tabs.list.is_empty(), in_main_frame, elsewhere)
        });
        let mut state = self.state();
        match event {
            Event::Said(said) => state.said(said),
            Event::Paused(paused) if paused.is_response() => state.response(browser, session, paused),
            Event::Paused(paused)
                if reported_elsewhere || !matters(&paused.request, &paused.resource_type) =>
            {
                if !reported_elsewhere && matches!(paused.resource_type.as_str(), "XHR" | "Fetch") {
                    state.note_read(&paused.request);
                }
                browser.cdp.tell(session, ContinueRequestParams::new(paused.request_id));
            }
            Event::Paused(paused) => state.request(browser, session, paused),
            Event::RequestStarted(network)
                if network.r#type != "Document" && matters(&network.request, &network.r#type) =>
            {
                state.announced(network.request_id);
            }
            Event::RequestFailed(network) => {
                state.give_up(|request| request.network_id.as_ref() == Some(&network.request_id));
            }
            Event::NavigationRequested(_) => state.commit_press(),
            Event::Navigated(_) if in_main_frame => {
                let soon = Instant::now() + ORPHAN_LIMIT;
                state.unanswered.iter_mut().for_each(|request| request.until = request.until.min(soon));
            }
            Event::DialogOpened(dialog) => {
                state.commit_press();
                if state.driven_until.is_some_and(|until| Instant::now() < until) {
                    let prompt_text = Some(dialog.default_prompt.clone());
                    browser.cdp.tell(session, HandleJavaScriptDialogParams { accept: true, prompt_text });
                }
                state.dialog = dialog;
            }
            Event::DialogClosed(answer) => state.dialog_closed(&answer),
            Event::DownloadBegan => {
                state.note(recording::Event {
                    kind: EventKind::Part,
                    widget: Some(Widget::Download),
                    ..Default::default()
                });
            }
            Event::Detached(_) if no_tabs && state.holding => state.end(),
            Event::Closed => state.end(),
            _ => {}
        }
    }
}
