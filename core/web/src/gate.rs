//! Answers for the browser during a run: each paused request by the fence, each dialog by the program.

mod saving;

pub(crate) use saving::{await_clean_up, give_saving_input};

use crate::browser::{Browser, Listener};
use crate::cdp::{BROWSER, lock};
use crate::events::{self, Event, Paused};
use crate::sender::{Save, not_sent, refusal};
use crate::transport::spawn;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::ContinueRequestParams;
use chromiumoxide_cdp::cdp::browser_protocol::network::ErrorReason;
use chromiumoxide_cdp::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use oaf_engine::fence::{Fence, Passage, Ruling};
use oaf_engine::text::{fits, quoted};
use oaf_model::config::SaveSender;
use oaf_model::ledger::Delivery;
use oaf_model::workflow::{Dialog, DialogResponse};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

/// How long after its input a dialog is still expected, though other inputs have followed.
const LATE_DIALOG: Duration = Duration::from_secs(3);

pub(crate) struct Gate {
    sender: SaveSender,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(crate) struct State {
    pub fence: Option<Arc<Fence>>,
    pub languages: Vec<String>,
    /// The first dialog that the program was not taught, as a reason to stop.
    pub surprise: Option<String>,
    /// What became of the save that the fence let out.
    pub delivery: Option<Delivery>,
    /// A save that is no request has been given its input.
    pub saved_unseen: bool,
    dialog: Option<(Dialog, Instant)>,
    in_flight: Option<InFlight>,
}

struct InFlight {
    request_id: String,
    network_id: Option<String>,
    /// Tells our sender that the request has paused again. None when the browser sends it.
    paused_again: Option<mpsc::Sender<()>>,
}

impl State {
    pub fn has_saved(&self) -> bool {
        self.saved_unseen || self.fence.as_ref().is_some_and(|fence| fence.passage() == Passage::Left)
    }

    pub fn expect(&mut self, dialog: Option<&Dialog>) {
        let earlier = self.dialog.take().filter(|(_, since)| since.elapsed() < LATE_DIALOG);
        self.dialog = dialog.map(|dialog| (dialog.clone(), Instant::now())).or(earlier);
    }

    fn accepts(&mut self, dialog: &events::Dialog) -> bool {
        if dialog.r#type == "beforeunload" {
            return true;
        }
        let mut known = self.dialog.iter().flat_map(|(first, _)| std::iter::once(first).chain(&first.others));
        if let Some(taught) = known.find(|taught| fits(&taught.message, &dialog.message)) {
            return taught.response == DialogResponse::Accept;
        }
        // Shut before the page goes on, so that it cannot save after an untaught warning.
        if let Some(fence) = &self.fence {
            fence.disarm();
        }
        if !self.has_saved() {
            let reason = format!(
                "the page raised a dialog that the demonstration did not: {}",
                quoted(&dialog.message)
            );
            self.surprise.get_or_insert(reason);
        }
        false
    }
}

impl Gate {
    pub fn new(sender: SaveSender) -> Self {
        Self { sender, state: Arc::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn request(&self, browser: &Arc<Browser>, paused: Paused) {
        let fence = self.state().fence.clone();
        match fence.map_or(Ruling::Hold, |fence| fence.rule(&paused.parse())) {
            Ruling::Pass => browser.cdp.tell(BROWSER, ContinueRequestParams::new(paused.request_id)),
            Ruling::Hold => browser.cdp.tell(BROWSER, refusal(&paused, ErrorReason::BlockedByClient)),
            Ruling::Save => self.send_save(browser, paused),
        }
    }

    fn send_save(&self, browser: &Arc<Browser>, paused: Paused) {
        // The browser would fail it too, but its failure would not prove that nothing left.
        if let Err(why) = oaf_outbound::check_url(&paused.request.url) {
            browser.cdp.tell(BROWSER, refusal(&paused, ErrorReason::BlockedByClient));
            self.state().delivery = Some(not_sent(&why.0));
            return;
        }
        let (body, whole) = browser.whole_body(&paused.request);
        let ours = whole && self.sender == SaveSender::Engine;
        let (tell, paused_again) = mpsc::channel();
        self.state().in_flight = Some(InFlight {
            request_id: paused.request_id.clone(),
            network_id: paused.network_id.clone(),
            paused_again: ours.then_some(tell),
        });
        if !ours {
            let mut proceed = ContinueRequestParams::new(paused.request_id);
            proceed.intercept_response = Some(true);
            return browser.cdp.tell(BROWSER, proceed);
        }
        let (page_url, in_main_frame) = browser.look(|tabs| {
            (tabs.active().map(|tab| tab.url.clone()).unwrap_or_default(), tabs.has_target(&paused.frame_id))
        });
        let refuse = refusal(&paused, ErrorReason::Failed);
        let save = Save { paused, body, page_url, in_main_frame, languages: self.state().languages.clone() };
        let (state, sending) = (self.state.clone(), browser.clone());
        let started = spawn(move || {
            let delivery = save.send(&sending, &paused_again);
            sending.update(|_| lock(&state).delivery = Some(delivery));
        });
        if let Err(error) = started {
            browser.cdp.tell(BROWSER, refuse);
            self.state().delivery = Some(Delivery::Unknown { why: error.0 });
        }
    }

    fn response(&self, browser: &Browser, paused: Paused) {
        let mut state = self.state();
        if let Some(save) = state.in_flight.take_if(|save| save.request_id == paused.request_id) {
            if let Some(sender) = save.paused_again {
                let _ = sender.send(());
                return;
            }
            state.delivery = Some(match paused.response_error_reason {
                Some(reason) => Delivery::Unknown { why: format!("the save got no reply ({reason})") },
                None => Delivery::Sent { status: paused.response_status_code },
            });
        }
        browser.cdp.tell(BROWSER, ContinueRequestParams::new(paused.request_id));
    }

    fn cancelled(&self, network_id: &str) {
        let mut state = self.state();
        let save = state.in_flight.take_if(|save| save.network_id.as_deref() == Some(network_id));
        if save.is_some_and(|save| save.paused_again.is_none()) {
            state.delivery = Some(Delivery::Unknown { why: "the page gave up on the save's reply".into() });
        }
    }
}

impl Listener for Gate {
    fn hear(&self, browser: &Arc<Browser>, session: &str, event: Event) {
        match event {
            Event::Paused(paused) if paused.is_response() => self.response(browser, paused),
            Event::Paused(paused) => self.request(browser, paused),
            Event::RequestFailed(network) => self.cancelled(&network.request_id),
            Event::DialogOpened(dialog) => {
                let accept = self.state().accepts(&dialog);
                let taught = self.state().dialog.as_ref().and_then(|(taught, _)| taught.text.clone());
                let prompt_text = taught.or(Some(dialog.default_prompt));
                let answer = HandleJavaScriptDialogParams { accept, prompt_text };
                browser.cdp.tell(session, answer);
            }
            _ => {}
        }
    }
}
