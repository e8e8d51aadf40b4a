//! A request that awaits the guard's ruling: where it came from, and its refusal or its one sending.

use super::targets::{self, Seen, World};
use super::watch::{Watch, latch_address, watched};
use crate::browser::Browser;
use crate::cdp::{BROWSER, lock};
use crate::events::Paused;
use crate::sender::{REPAUSE_WAIT, Save, refusal};
use crate::transport::block_on;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::{FulfillRequestParams, HeaderEntry};
use chromiumoxide_cdp::cdp::browser_protocol::network::ErrorReason;
use chromiumoxide_cdp::cdp::browser_protocol::page::CaptureScreenshotParams;
use oaf_engine::guard::browser::{Sight, Sights};
use oaf_model::ledger::Delivery;
use oaf_model::traffic::Request;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::sync::{Arc, mpsc};
use std::time::Duration;

const STATUS: u16 = 409;
/// A page that is busy, or on its way to another, is not waited for beyond this.
const LOOK_LIMIT: Duration = Duration::from_secs(2);
const PICTURE_LIMIT: Duration = Duration::from_secs(10);
/// A form's request follows its sight within this time, a dialog in between or not.
const FORM_LIFE: Duration = Duration::from_secs(5);

/// What a page gets in place of the app's reply.
#[derive(Clone, Debug)]
pub struct Block {
    pub code: &'static str,
    pub message: String,
    pub what_to_do: &'static str,
}

impl Block {
    fn text(&self) -> String {
        format!("OpenAdapt blocked this save: {}. {}", self.message, self.what_to_do)
    }

    fn json(&self) -> String {
        let Self { code, message, what_to_do } = self;
        json!({"openadapt_guard": {"blocked": true, "code": code, "message": message, "what_to_do": what_to_do}}).to_string()
    }

    fn html(&self) -> String {
        let text = self.text().replace('&', "&amp;").replace('<', "&lt;");
        include_str!("../page/blocked.html").replace("TEXT", &text)
    }

    fn headers(&self, content_type: &str) -> [(&'static str, String); 3] {
        let guard = format!("blocked; code={}", self.code);
        [
            ("X-OpenAdapt-Guard", guard),
            ("Content-Type", content_type.to_owned()),
            ("Cache-Control", "no-store".to_owned()),
        ]
    }

    pub(super) fn for_script(&self) -> Value {
        json!({"status": STATUS, "headers": self.headers("application/json"), "body": self.json()})
    }
}

pub(super) enum Way {
    /// The browser can no longer send it.
    Defused,
    /// The browser holds it, and would send it if we died.
    Held,
    /// It has been let go, since we only observe.
    Gone,
    /// A script waits for our word before it makes the request.
    Asked { world: World, id: u64, request: Request },
}

pub struct Outgoing {
    pub(super) browser: Arc<Browser>,
    pub(super) watch: Arc<Watch>,
    /// The session of its tab. A service worker's request has none.
    pub(super) tab: Option<String>,
    pub(super) frame: String,
    pub(super) url: String,
    pub(super) paused: Option<Paused>,
    pub(super) way: Way,
    /// Tells when it has paused again, or when the script's request has ended.
    pub(super) again: mpsc::Receiver<Delivery>,
}

impl Outgoing {
    fn is_navigation(&self) -> bool {
        self.paused.as_ref().is_some_and(Paused::is_navigation)
    }

    /// A worker that serves many tabs is taken to act for the one with the latest input.
    fn tab(&self) -> Option<String> {
        self.tab
            .clone()
            .or_else(|| lock(&self.watch.state).targets.sights.front().map(|seen| seen.tab.clone()))
    }

    fn top(&self) -> Option<World> {
        let tab = self.tab();
        let targets = &lock(&self.watch.state).targets;
        tab.map_or_else(|| targets.app_pages().pop(), |tab| targets.top_of(&tab))
    }

    fn read<T: DeserializeOwned>(&self, world: Option<World>, call: &str) -> Option<T> {
        let reply = targets::evaluate(&self.browser, &world?, format!("oaf.{call}()"), LOOK_LIMIT)?;
        serde_json::from_str(reply["result"]["value"].as_str()?).ok()
    }

    pub fn sights(&self) -> Sights {
        let sights = if self.is_navigation() { self.sights_of_a_form() } else { self.sights_of_a_script() };
        Sights { visits: lock(&self.watch.state).targets.visits.clone(), ..sights }
    }

    fn sights_of_a_script(&self) -> Sights {
        // The answer also shows that every earlier input has been heard.
        let frame = lock(&self.watch.state).targets.page(&self.frame);
        let top = self.top();
        let own: Option<Sight> = self.read(frame.filter(|frame| Some(frame) != top.as_ref()), "look");
        let (now, around) = match (own, self.read(top, "look")) {
            (None, top) => (top, None),
            both => both,
        };
        let tab = self.tab();
        let seen = &lock(&self.watch.state).targets.sights;
        let inputs =
            seen.iter().filter(|seen| Some(&seen.tab) == tab.as_ref()).map(|seen| seen.sight.clone());
        Sights { inputs: inputs.collect(), now, around, ..Sights::default() }
    }

    /// The form may be in another tab than the one that loads its answer. Each sight serves one request.
    fn sights_of_a_form(&self) -> Sights {
        let found = self.browser.wait(LOOK_LIMIT, |_| {
            let sights = &mut lock(&self.watch.state).targets.sights;
            let newest = |fits: &dyn Fn(&Seen) -> bool| {
                sights.iter().position(|seen| seen.at.elapsed() < FORM_LIFE && fits(seen))
            };
            // A form in a shadow root is heard only by the press that sends it.
            let own = newest(&|seen| {
                Some(&seen.tab) == self.tab.as_ref() && (seen.sight.submitted || seen.sight.pressed)
            });
            let Seen { tab, sight, .. } =
                own.or(newest(&|seen| seen.sight.submitted)).and_then(|at| sights.remove(at))?;
            sights.retain(|seen| seen.tab != tab);
            Some((tab, sight))
        });
        let Ok((tab, sight)) = found else { return Sights::default() };
        // The page around a frame is not the one whose load is held, so it still answers.
        let targets = &self.watch.state;
        let is_framed =
            !sight.screen.nodes[0].frame.is_empty() && !lock(targets).targets.is_a_tab(&self.frame);
        let top = lock(targets).targets.top_of(&tab).filter(|_| is_framed);
        Sights { inputs: vec![sight], around: self.read(top, "look"), ..Sights::default() }
    }

    /// The tab as a PNG.
    pub fn picture(&self) -> Option<Vec<u8>> {
        let (tell, reply) = mpsc::channel();
        self.browser.cdp.ask(&self.top()?.session, CaptureScreenshotParams::default(), move |answer| {
            drop(tell.send(answer))
        });
        BASE64_STANDARD.decode(reply.recv_timeout(PICTURE_LIMIT).ok()?.ok()?["data"].as_str()?).ok()
    }

    /// Answers it in the app's place. Nothing is sent.
    pub fn refuse(self, block: &Block) {
        lock(&self.watch.state).refused.insert(latch_address(&self.url));
        let is_noticed = self.paused.as_ref().is_none_or(|paused| {
            !oaf_engine::fence::is_read(&paused.request.method)
                && !matches!(&*paused.resource_type, "Document" | "Ping")
        });
        if let Some(top) = self.top().filter(|_| is_noticed && !matches!(self.way, Way::Gone)) {
            // The notice is there by the time the page has its reply, unless the browser could still send the request.
            let limit = if matches!(self.way, Way::Held) { Duration::ZERO } else { LOOK_LIMIT };
            let _ = targets::notify(&self.browser, &top, &block.text()).recv_timeout(limit);
        }
        let paused = match (&self.way, &self.paused) {
            (Way::Asked { world, id, .. }, _) => return self.answer(world, *id, &block.for_script()),
            (Way::Defused, Some(paused)) => {
                let _ = self.again.recv_timeout(REPAUSE_WAIT);
                paused
            }
            (Way::Held, Some(paused)) => paused,
            _ => return,
        };
        let (kind, body) = match paused.is_navigation() {
            true => ("text/html; charset=utf-8", block.html()),
            false => ("application/json", block.json()),
        };
        let mut headers = Vec::from(block.headers(kind));
        // A page of another origin may read the refusal too.
        if let Some(origin) = paused.request.header("origin") {
            headers.extend([
                ("Access-Control-Allow-Origin", origin.to_owned()),
                ("Access-Control-Allow-Credentials", "true".to_owned()),
                ("Access-Control-Expose-Headers", "X-OpenAdapt-Guard".to_owned()),
            ]);
        }
        let mut reply = FulfillRequestParams::new(paused.request_id.clone(), STATUS);
        reply.response_headers =
            Some(headers.into_iter().map(|(name, value)| HeaderEntry::new(name, value)).collect());
        reply.body = Some(BASE64_STANDARD.encode(body).into());
        self.browser.cdp.tell(BROWSER, reply);
    }

    /// Sends it, once, and waits for the reply.
    pub fn send(self) -> Delivery {
        let limit = self.watch.options.reply_limit;
        let (top, tab) = (self.top(), self.tab());
        top.iter().for_each(|top| drop(targets::notify(&self.browser, top, "")));
        lock(&self.watch.state).sent = self.paused.as_ref().and_then(|paused| paused.network_id.clone());
        match (&self.way, &self.paused) {
            (Way::Asked { world, id, request }, _) => {
                lock(&self.watch.state).cleared = Some(request.clone());
                self.answer(world, *id, &Value::Null);
            }
            (Way::Held, Some(paused)) => self.browser.cdp.tell(BROWSER, watched(paused)),
            (Way::Defused, Some(paused)) => {
                let languages =
                    self.read(top.filter(|_| !paused.is_navigation()), "languages").unwrap_or_default();
                let (page_url, in_main_frame) = {
                    let targets = &lock(&self.watch.state).targets;
                    (targets.url_of(tab.as_ref(), &self.frame), targets.is_a_tab(&self.frame))
                };
                let save = Save {
                    paused: paused.clone(),
                    body: paused.request.body().0,
                    page_url,
                    in_main_frame,
                    languages,
                };
                return self.send_for_the_browser(&save, limit);
            }
            _ => {}
        }
        let delivery = self.again.recv_timeout(limit);
        lock(&self.watch.state).cleared = None;
        delivery.unwrap_or_else(|_| Delivery::Unknown { why: "the save got no reply in time".to_owned() })
    }

    fn send_for_the_browser(&self, save: &Save, limit: Duration) -> Delivery {
        let unsent = |why: String| Err(crate::sender::not_sent(&why));
        let reply = match url::Url::parse(&self.url) {
            Ok(url) => block_on(save.exchange(url, limit)).unwrap_or_else(unsent),
            Err(why) => unsent(why.to_string()),
        };
        let _ = self.again.recv_timeout(REPAUSE_WAIT);
        match reply {
            Ok(reply) => {
                let status = u16::try_from(reply.response_code).ok();
                self.browser.cdp.tell(BROWSER, reply);
                Delivery::Sent { status }
            }
            Err(delivery) => {
                // The page may well try again.
                lock(&self.watch.state).refused.insert(latch_address(&self.url));
                self.browser.cdp.tell(BROWSER, refusal(&save.paused, ErrorReason::ConnectionFailed));
                delivery
            }
        }
    }

    fn answer(&self, world: &World, id: u64, refusal: &Value) {
        targets::begin(&self.browser, world, targets::latch_call(&format!("answer({id}, {refusal})")));
    }
}
