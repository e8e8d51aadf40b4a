//! What the sentry does on the reading thread: it sorts each request, and lets it go or makes it safe.

use super::outgoing::{Block, Outgoing, Way};
use super::targets::{self, LATCH_BINDING, Targets, World};
use super::{SentryOptions, Sorted};
use crate::browser::{Browser, Listener};
use crate::cdp::{BROWSER, lock};
use crate::events::{Call, Event, Paused};
use crate::sender::defusal;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::ContinueRequestParams;
use oaf_engine::guard::browser::{Kind, SOCKET, Sight};
use oaf_engine::request::{self, Raw, address};
use oaf_model::config::SaveSender;
use oaf_model::ledger::Delivery;
use oaf_model::traffic::Request;
use serde::Deserialize;
use serde_json::json;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, mpsc};

pub(super) struct Watch {
    pub options: SentryOptions,
    pub tell: mpsc::Sender<Sorted>,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub targets: Targets,
    /// The addresses where a save has been tried, and those where one was refused.
    pub shut: BTreeSet<String>,
    pub refused: BTreeSet<String>,
    /// Who waits for a request to pause again, or for a script's own write to end.
    pub awaited: HashMap<String, mpsc::Sender<Delivery>>,
    /// The requests whose answer is ours to give.
    defused: BTreeSet<String>,
    /// The save that a script has been told to send.
    pub cleared: Option<Request>,
    /// The browser's name for the save that was sent, which a redirect may send on.
    pub sent: Option<String>,
    pub last_word: Option<Block>,
}

/// What `latch.js` says.
#[derive(Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
enum FromLatch {
    Ask(Asked),
    Done { id: u64, status: Option<u16> },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    id: u64,
    method: String,
    url: String,
    r#type: String,
    body: String,
    /// An input caused it, so it is no retry, and can be held as any other request is.
    prompted: bool,
}

/// An address as the latch compares it.
pub(super) fn latch_address(url: &str) -> String {
    url.split(['?', '#']).next().unwrap_or_default().to_owned()
}

impl Watch {
    pub fn shows_the_app(&self, url: &str) -> bool {
        self.options.rules.is_the_app(&address(url).origin)
    }

    fn paused(self: &Arc<Self>, browser: &Arc<Browser>, paused: Paused) {
        let (request, mut state) = (paused.parse(), lock(&self.state));
        let tab = state.targets.tab_of_frame(&paused.frame_id);
        let sources = [paused.request.header("origin"), paused.request.header("referer")];
        let from_the_app = self.shows_the_app(&state.targets.url_of(tab.as_ref(), &paused.frame_id))
            || sources.into_iter().flatten().any(|url| self.shows_the_app(url));
        let kind = match paused.request.url.starts_with("http") {
            true => self.options.rules.sort(&request, from_the_app, paused.redirected_request_id.is_some()),
            false => Kind::Elsewhere,
        };
        let mut sorted =
            Sorted { kind, request, resource_type: paused.resource_type.clone(), outgoing: None };
        if matches!(kind, Kind::Read | Kind::NotASave | Kind::Elsewhere) {
            browser.cdp.tell(BROWSER, ContinueRequestParams::new(paused.request_id));
            return drop(self.tell.send(sorted));
        }
        let is_ours_to_send = paused.request.body().1 && self.options.save_sender == SaveSender::Engine;
        let (tell, again) = mpsc::channel();
        state.awaited.insert(paused.request_id.clone(), tell);
        let way = if self.options.observe_only {
            browser.cdp.tell(BROWSER, watched(&paused));
            Way::Gone
        } else if let Some(defuse) = defusal(&paused).filter(|_| is_ours_to_send && kind == Kind::Save) {
            browser.cdp.tell(BROWSER, defuse);
            state.defused.insert(paused.request_id.clone());
            Way::Defused
        } else {
            Way::Held
        };
        if kind == Kind::Save && !paused.is_navigation() {
            self.shut(browser, &mut state, &paused.request.url);
        }
        let has_leave = kind == Kind::Save
            && (state.cleared.take_if(|cleared| *cleared == sorted.request).is_some()
                || (paused.redirected_request_id.is_some()
                    && state.sent.is_some()
                    && state.sent == paused.network_id));
        let (url, frame, last_word) =
            (paused.request.url.clone(), paused.frame_id.clone(), state.last_word.clone());
        drop(state);
        let (browser, watch) = (browser.clone(), self.clone());
        let outgoing = Outgoing { browser, watch, tab, frame, url, paused: Some(paused), way, again };
        if has_leave || last_word.is_some() {
            let _ = crate::transport::spawn(move || match last_word.filter(|_| !has_leave) {
                Some(block) => outgoing.refuse(&block),
                None => drop(outgoing.send()),
            });
        } else {
            sorted.outgoing = Some(outgoing);
            let _ = self.tell.send(sorted);
        }
    }

    fn paused_again(&self, browser: &Browser, paused: Paused) {
        let waiter = lock(&self.state).awaited.remove(&paused.request_id);
        let is_defused = lock(&self.state).defused.remove(&paused.request_id);
        let delivery = match &paused.response_error_reason {
            Some(reason) => Delivery::Unknown { why: format!("the save got no reply ({reason})") },
            None => Delivery::Sent { status: paused.response_status_code },
        };
        if waiter.is_none_or(|waiter| waiter.send(delivery).is_err()) || !is_defused {
            browser.cdp.tell(BROWSER, ContinueRequestParams::new(paused.request_id));
        }
    }

    /// From now on a script's writes to this address wait for our answer.
    fn shut(&self, browser: &Browser, state: &mut State, url: &str) {
        let address = latch_address(url);
        if !self.options.observe_only && state.shut.insert(address.clone()) {
            for world in state.targets.latches() {
                targets::begin(browser, &world, targets::latch_call(&format!("shut({})", json!([address]))));
            }
        }
    }

    fn asked(self: &Arc<Self>, browser: &Arc<Browser>, world: World, asked: Asked) {
        // Socket.IO and its like put a number before their JSON.
        let body = match asked.method.as_str() {
            SOCKET => asked.body.trim_start_matches(|c: char| c.is_ascii_digit()).trim_end_matches('\u{1e}'),
            _ => &asked.body,
        };
        let (method, url, content_type) = (&asked.method, &asked.url, &asked.r#type);
        let request =
            request::parse(Raw { method, url, content_type, body: body.as_bytes(), navigation: false });
        let kind = self.options.rules.sort(&request, true, false);
        let go =
            || targets::begin(browser, &world, targets::latch_call(&format!("answer({}, null)", asked.id)));
        if asked.prompted || self.options.observe_only || !matches!(kind, Kind::Save | Kind::OtherOrigin) {
            return drop(go());
        }
        let mut state = lock(&self.state);
        self.shut(browser, &mut state, url);
        let (tell, again) = mpsc::channel();
        state.awaited.insert(format!("{world:?} {}", asked.id), tell);
        let outgoing = Outgoing {
            browser: browser.clone(),
            watch: self.clone(),
            tab: state.targets.tab_of_session(&world.session),
            frame: state.targets.frame_of(&world),
            url: asked.url,
            paused: None,
            way: Way::Asked { world, id: asked.id, request: request.clone() },
            again,
        };
        let resource_type = if asked.method == SOCKET { "WebSocket" } else { "Fetch" }.to_owned();
        let _ = self.tell.send(Sorted { kind, request, resource_type, outgoing: Some(outgoing) });
    }

    fn called(self: &Arc<Self>, browser: &Arc<Browser>, session: &str, call: &Call) {
        let world = World { session: session.to_owned(), id: call.execution_context_id };
        if call.name == browser.channel {
            let sight = serde_json::from_str::<Sight>(&call.payload)
                .ok()
                .filter(|sight| !sight.screen.nodes.is_empty());
            return sight.into_iter().for_each(|sight| lock(&self.state).targets.saw(session, sight));
        }
        match serde_json::from_str(&call.payload).ok().filter(|_| call.name == LATCH_BINDING) {
            Some(FromLatch::Ask(asked)) => self.asked(browser, world, asked),
            Some(FromLatch::Done { id, status }) => {
                let delivery = match status {
                    Some(0) => Delivery::Unknown { why: "the save got no reply".to_owned() },
                    status => Delivery::Sent { status },
                };
                let waiter = lock(&self.state).awaited.remove(&format!("{world:?} {id}"));
                waiter.into_iter().for_each(|waiter| drop(waiter.send(delivery.clone())));
            }
            None => {}
        }
    }

    fn set_up(self: &Arc<Self>, browser: &Arc<Browser>, session: &str, kind: &str) {
        lock(&self.state).targets.unready += 1;
        let (watch, waking) = (self.clone(), browser.clone());
        targets::set_up(browser, &self.options, session, kind, move |_| {
            lock(&watch.state).targets.unready -= 1;
            waking.update(|_| ());
        });
    }
}

/// Lets a request go, and has its reply shown to us.
pub(super) fn watched(paused: &Paused) -> ContinueRequestParams {
    let mut proceed = ContinueRequestParams::new(paused.request_id.clone());
    proceed.intercept_response = Some(true);
    proceed
}

impl Listener for Arc<Watch> {
    fn hear(&self, browser: &Arc<Browser>, session: &str, event: Event) {
        let mut state = lock(&self.state);
        let world = state.targets.apply(browser, &self.options, session, &event);
        if let Some(world) = world.filter(|_| !self.options.observe_only) {
            targets::set_latch(browser, &world, state.targets.is_unseen(session), &json!(state.shut));
        }
        drop(state);
        match event {
            Event::Attached(new) => self.set_up(browser, &new.session_id, &new.target_info.r#type),
            // The page may be from before we came.
            Event::Navigated(frame) if frame.is_restored => self.set_up(browser, session, "page"),
            Event::Paused(paused) if paused.is_response() => self.paused_again(browser, paused),
            Event::Paused(paused) => self.paused(browser, paused),
            Event::Called(call) => self.called(browser, session, &call),
            _ => {}
        }
    }
}
