//! Stands between a browser that someone else drives and the network, for a guard.
//!
//! Every request of every tab, frame and worker pauses here. One that may be a save is at once pointed
//! at a port that Chromium refuses (see `sender.rs`), so it cannot leave if we die while it is examined.

mod outgoing;
mod targets;
mod watch;

pub use outgoing::{Block, Outgoing};

use crate::browser::{Browser, Connection, Purpose};
use crate::cdp::{BROWSER, lock};
use crate::{BrowserOptions, WebError};
use oaf_engine::guard::browser::{Kind, Rules};
use oaf_model::config::SaveSender;
use oaf_model::traffic::Request;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use watch::Watch;

/// For the tabs that are open to take our scripts. One with a dialog up never answers.
const SET_UP_LIMIT: Duration = Duration::from_secs(10);
const PARTING_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default)]
pub struct SentryOptions {
    pub endpoint: String,
    pub rules: Rules,
    /// Where a page shows the open record.
    pub selector: Option<String>,
    /// Hold nothing.
    pub observe_only: bool,
    pub save_sender: SaveSender,
    /// How long a save's reply is waited for.
    pub reply_limit: Duration,
}

/// One request, as the sentry has sorted it.
pub struct Sorted {
    pub kind: Kind,
    pub request: Request,
    pub resource_type: String,
    /// Set if it awaits a ruling.
    pub outgoing: Option<Outgoing>,
}

pub struct Sentry {
    browser: Connection,
    watch: Arc<Watch>,
    sorted: mpsc::Receiver<Sorted>,
}

impl Sentry {
    /// Returns once no request can leave unseen.
    pub fn attach(options: SentryOptions) -> Result<Self, WebError> {
        let browser =
            BrowserOptions { cdp_endpoint: Some(options.endpoint.clone()), ..BrowserOptions::default() };
        let (tell, sorted) = mpsc::channel();
        let watch = Arc::new(Watch { options, tell, state: Mutex::default() });
        let browser = Connection::start(&browser, Purpose::Guard, Arc::new(watch.clone()))?;
        browser.call(BROWSER, Browser::intercept(&[]))?;
        browser.call(BROWSER, crate::browser::auto_attach(&["page", "service_worker", "shared_worker"]))?;
        let _ = browser.wait(SET_UP_LIMIT, |_| (lock(&watch.state).targets.unready == 0).then_some(()));
        Ok(Self { browser, watch, sorted })
    }

    pub fn next(&self, wait: Duration) -> Option<Sorted> {
        self.sorted.recv_timeout(wait).ok()
    }

    /// The addresses of the tabs that show the app.
    pub fn app_tabs(&self) -> Vec<String> {
        let mut tabs = lock(&self.watch.state).targets.tabs();
        tabs.retain(|url| self.watch.shows_the_app(url));
        tabs
    }

    /// Whether the browser has gone, or every tab that has shown the app.
    pub fn is_deserted(&self) -> bool {
        self.browser.look(|tabs| tabs.closed) || lock(&self.watch.state).targets.is_deserted()
    }

    /// How many inputs and page loads there have been.
    pub fn activity(&self) -> u64 {
        lock(&self.watch.state).targets.activity
    }

    /// Whether the selector is one that a browser takes.
    pub fn check_selector(&self) -> Result<(), WebError> {
        let Some(selector) = &self.watch.options.selector else { return Ok(()) };
        let Some(page) = lock(&self.watch.state).targets.any_page() else { return Ok(()) };
        let probe = format!("void document.querySelector({})", serde_json::json!(selector));
        match targets::evaluate(&self.browser, &page, probe, PARTING_LIMIT) {
            Some(reply) if reply.get("exceptionDetails").is_some() => {
                Err(WebError(format!("screen_selector {selector:?} is not a CSS selector")))
            }
            _ => Ok(()),
        }
    }

    /// Shows `text` on every page of the app.
    pub fn announce(&self, text: &str) {
        let state = lock(&self.watch.state);
        for page in state.targets.app_pages() {
            targets::notify(&self.browser, &page, text);
        }
    }

    /// Lets go of the browser. A page that had a save refused answers its own retries with `last_word`.
    pub fn leave(self, last_word: &Block) {
        let (opened, worlds) = {
            let mut state = lock(&self.watch.state);
            state.last_word = Some(last_word.clone());
            let opened: Vec<_> =
                state.shut.iter().filter(|address| !state.refused.contains(*address)).cloned().collect();
            (opened, state.targets.latches())
        };
        let end =
            targets::latch_call(&format!("end({}, {})", serde_json::json!(opened), last_word.for_script()));
        let mut calls: Vec<_> = worlds.into_iter().map(|world| (world, end.clone())).collect();
        calls.extend(
            lock(&self.watch.state)
                .targets
                .own_worlds()
                .into_iter()
                .map(|world| (world, "oaf.stop()".to_owned())),
        );
        let replies: Vec<_> =
            calls.into_iter().map(|(world, call)| targets::begin(&self.browser, &world, call)).collect();
        self.sorted.try_iter().filter_map(|sorted| sorted.outgoing).for_each(|late| late.refuse(last_word));
        let deadline = std::time::Instant::now() + PARTING_LIMIT;
        for reply in replies {
            let _ = reply.recv_timeout(deadline.saturating_duration_since(std::time::Instant::now()));
        }
        // Every answer that was sent before this one has been taken.
        let _ = self.browser.pages();
    }
}
