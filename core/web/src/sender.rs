//! Sends the save in the browser's place, exactly once.
//!
//! Chromium sends a POST again when a reused connection closes with no reply, and lets paused
//! requests go when its client dies. So the save goes like this:
//!
//! 1. The paused request is pointed at a port that Chromium refuses to open. From then on the
//!    browser cannot send it, whatever becomes of us.
//! 2. We send it, on a fresh connection, with no retry.
//! 3. The refused request pauses again with its error, and is answered with the real reply.

use crate::browser::Browser;
use crate::cdp::{BROWSER, Failure};
use crate::events::Paused;
use crate::transport::{block_on, http_client, root_cause};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::{
    ContinueRequestParams, FailRequestParams, FulfillRequestParams, HeaderEntry,
};
use chromiumoxide_cdp::cdp::browser_protocol::network::ErrorReason;
use oaf_model::ledger::Delivery;
use oaf_model::report::{Stop, StopKind};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;
use url::Url;

pub(crate) const REPLY_LIMIT: Duration = Duration::from_secs(30);
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A request that the page has cancelled never pauses again.
pub(crate) const REPAUSE_WAIT: Duration = Duration::from_secs(2);
const MOST_REPLY_BYTES: usize = 64 << 20;
/// On the Fetch standard's list of bad ports.
const REFUSED_PORT: u16 = 1;
/// These describe one connection, and are not passed on to another.
const CONNECTION_HEADERS: [&str; 6] =
    ["host", "connection", "keep-alive", "content-length", "transfer-encoding", "accept-encoding"];

pub(crate) struct Save {
    pub paused: Paused,
    pub body: Vec<u8>,
    pub page_url: String,
    pub in_main_frame: bool,
    pub languages: Vec<String>,
}

/// Fails a paused request. An aborted navigation leaves the page where it is.
pub(crate) fn refusal(paused: &Paused, otherwise: ErrorReason) -> FailRequestParams {
    let reason = if paused.is_navigation() { ErrorReason::Aborted } else { otherwise };
    FailRequestParams::new(paused.request_id.clone(), reason)
}

/// Step 1.
pub(crate) fn defusal(paused: &Paused) -> Option<ContinueRequestParams> {
    let mut dead_end = Url::parse(&paused.request.url).ok()?;
    let _ = dead_end.set_port(Some(REFUSED_PORT));
    let mut defuse = ContinueRequestParams::new(paused.request_id.clone());
    (defuse.url, defuse.intercept_response) = (Some(dead_end.into()), Some(true));
    Some(defuse)
}

impl Save {
    /// `paused_again` tells when the defused request is ready for its answer.
    pub fn send(&self, browser: &Arc<Browser>, paused_again: &Receiver<()>) -> Delivery {
        self.send_if(browser, paused_again, || Ok(()))
    }

    /// `leave` is asked once the browser can no longer send the request, so it may take its time.
    pub fn send_if(
        &self,
        browser: &Arc<Browser>,
        paused_again: &Receiver<()>,
        leave: impl FnOnce() -> Result<(), Stop>,
    ) -> Delivery {
        let fail = || browser.cdp.tell(BROWSER, refusal(&self.paused, ErrorReason::ConnectionFailed));
        let (Ok(url), Some(defuse)) = (Url::parse(&self.paused.request.url), defusal(&self.paused)) else {
            fail();
            return not_sent("its address cannot be read");
        };
        let defused = match browser.call(BROWSER, defuse) {
            Ok(_) => Ok(true),
            // The page has cancelled it, as a second submit does. This one is still the save.
            Err(Failure::Refused(_)) => {
                browser.call(BROWSER, refusal(&self.paused, ErrorReason::Aborted)).map(|_| false).or_else(
                    |failure| if matches!(failure, Failure::Refused(_)) { Ok(false) } else { Err(failure) },
                )
            }
            Err(failure) => Err(failure),
        };
        let awaits_answer = match defused {
            Ok(awaits_answer) => awaits_answer,
            Err(failure) => return Delivery::Unknown { why: format!("{failure} while it held the save") },
        };
        let reply = leave().map_err(|stop| Delivery::NotSent { stop }).and_then(|()| {
            block_on(self.exchange(url, REPLY_LIMIT)).unwrap_or_else(|why| Err(not_sent(&why)))
        });
        if awaits_answer {
            let _ = paused_again.recv_timeout(REPAUSE_WAIT);
        }
        match reply {
            Ok(reply) => {
                let status = u16::try_from(reply.response_code).ok();
                browser.cdp.tell(BROWSER, reply);
                Delivery::Sent { status }
            }
            Err(delivery) => {
                fail();
                delivery
            }
        }
    }

    pub async fn exchange(&self, url: Url, limit: Duration) -> Result<FulfillRequestParams, Delivery> {
        let unsent = |error| not_sent(&root_cause(error));
        let unknown = |why: String| Delivery::Unknown { why: format!("the save got no whole reply ({why})") };
        let client = http_client(&url).map_err(|why| not_sent(&why))?;
        let client = client.connect_timeout(CONNECT_LIMIT).timeout(limit).build().map_err(unsent)?;
        let method = self.paused.request.method.parse().map_err(|_| not_sent("its method is not valid"))?;
        let request = client.request(method, url.clone()).headers(self.headers(&url));
        let request = request.body(self.body.clone()).build().map_err(unsent)?;
        let mut response = client
            .execute(request)
            .await
            .map_err(|error| if error.is_connect() { unsent(error) } else { unknown(root_cause(error)) })?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| unknown(root_cause(error)))? {
            body.extend_from_slice(&chunk);
            if body.len() > MOST_REPLY_BYTES {
                return Err(unknown("it is over 64 MiB".into()));
            }
        }
        let passed_on =
            response.headers().iter().filter(|(name, _)| !CONNECTION_HEADERS.contains(&name.as_str()));
        let headers = passed_on.map(|(name, value)| {
            let value = String::from_utf8_lossy(value.as_bytes());
            // The browser would resolve a relative address against the refused port.
            let absolute = (name == "location").then(|| url.join(&value).ok()).flatten();
            HeaderEntry::new(name.as_str(), absolute.map_or_else(|| value.into_owned(), String::from))
        });
        let mut reply = FulfillRequestParams::new(self.paused.request_id.clone(), response.status().as_u16());
        reply.response_headers = Some(headers.collect());
        // The browser refuses a status for which it knows no phrase.
        reply.response_phrase = Some(response.status().canonical_reason().unwrap_or("Unknown").to_owned());
        reply.body = Some(BASE64_STANDARD.encode(body).into());
        Ok(reply)
    }

    /// The browser's headers, and those that it adds only after the point where it paused.
    fn headers(&self, url: &Url) -> HeaderMap {
        let mut headers = HeaderMap::new();
        let mut add = |name: &str, value: &str| {
            if let (Ok(name), Ok(value)) =
                (name.parse::<HeaderName>(), HeaderValue::from_bytes(value.as_bytes()))
            {
                headers.entry(name).or_insert(value);
            }
        };
        for (name, value) in &self.paused.request.headers {
            if !CONNECTION_HEADERS.contains(&name.to_ascii_lowercase().as_str()) {
                add(name, value);
            }
        }
        if self.body.is_empty() && matches!(self.paused.request.method.as_str(), "POST" | "PUT" | "PATCH") {
            add("content-length", "0");
        }
        if !self.languages.is_empty() {
            add("accept-language", &accept_language(&self.languages));
        }
        if url.scheme() == "https" || oaf_outbound::loopback(url).is_some() {
            let (mode, destination) = match (self.paused.is_navigation(), self.in_main_frame) {
                (true, true) => ("navigate", "document"),
                (true, false) => ("navigate", "iframe"),
                _ if self.paused.resource_type == "Ping" => ("no-cors", "empty"),
                _ => ("cors", "empty"),
            };
            add("sec-fetch-site", self.site(url));
            add("sec-fetch-mode", mode);
            add("sec-fetch-dest", destination);
            if self.paused.is_navigation() {
                add("sec-fetch-user", "?1");
            }
        }
        headers
    }

    /// With no list of public suffixes, hosts are one site if they are equal or have one parent.
    fn site(&self, url: &Url) -> &'static str {
        let request = &self.paused.request;
        let sources = [request.header("origin"), request.header("referer"), Some(&self.page_url)];
        let Some(from) = sources.into_iter().flatten().find_map(|source| Url::parse(source).ok()) else {
            return "cross-site";
        };
        let site = |url: &Url| {
            let parent = url.domain().and_then(|name| name.split_once('.')).map(|(_, parent)| parent);
            parent.filter(|parent| parent.contains('.')).or(url.host_str()).map(str::to_owned)
        };
        if from.origin() == url.origin() {
            "same-origin"
        } else if from.scheme() == url.scheme() && site(&from) == site(url) {
            "same-site"
        } else {
            "cross-site"
        }
    }
}

pub(crate) fn not_sent(why: &str) -> Delivery {
    let reason = format!("the app could not be reached to send the save ({why})");
    Delivery::NotSent { stop: Stop::new(StopKind::Platform, reason) }
}

/// As Chromium writes it: each language, then its base language, at falling weights.
fn accept_language(languages: &[String]) -> String {
    let mut listed: Vec<&str> = Vec::new();
    for language in languages {
        for name in [language.as_str(), language.split('-').next().unwrap_or_default()] {
            if !listed.contains(&name) {
                listed.push(name);
            }
        }
    }
    let weighted = listed.iter().enumerate().map(|(place, name)| match place {
        0 => (*name).to_owned(),
        _ => format!("{name};q=0.{}", 10 - place.min(9)),
    });
    weighted.collect::<Vec<_>>().join(",")
}
