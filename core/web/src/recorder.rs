//! Listens to a demonstration.

mod driver;

pub use driver::Driver;

use crate::browser::frames::{Part, has_frames, joined};
use crate::browser::{Browser, Connection, Purpose};
use crate::cdp::BROWSER;
use crate::events::Paused;
use crate::hand::Hand;
use crate::page::{About, Page, check_address};
use crate::timeline::Timeline;
use crate::{BrowserOptions, WebError};
use chromiumoxide_cdp::cdp::browser_protocol::fetch::ContinueRequestParams;
use oaf_model::recording::{Event, EventKind};
use oaf_model::screen::Screen;
use oaf_model::traffic::Request;
use oaf_model::workflow::Dialog;
use serde_json::Value;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

const STOP_LIMIT: Duration = Duration::from_secs(2);

/// One thing that happened in a demonstration.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum Happening {
    /// An input, with the screen just before it. `i` and `t` are unset, and a password's text is real.
    Did { event: Event, screen: Screen },
    /// A further edit of the field of the latest `Did`, which was a `Type`.
    Retyped { text: String },
    /// A dialog with the person's answer. It belongs to the latest `Did`.
    Dialog(Dialog),
    /// A request that could write. One made while the first page loaded has gone on already.
    Request { id: u64, request: Request, hold: Hold },
    /// Follows every `Request`. There is no status if it failed.
    Answered { id: u64, status: Option<u16>, hold: Hold },
    /// The person closed the last tab, or the browser.
    Closed,
}

/// Keeps a request or its response waiting until it is dropped.
#[derive(Default)]
pub struct Hold(Option<Box<(Arc<Browser>, String, ContinueRequestParams)>>, Option<Box<Paused>>);

impl Hold {
    pub(crate) fn new(browser: &Arc<Browser>, session: &str, proceed: ContinueRequestParams) -> Self {
        Self(Some(Box::new((browser.clone(), session.to_owned(), proceed))), None)
    }

    pub(crate) fn nothing() -> Self {
        Self::default()
    }

    pub(crate) fn of(mut self, paused: Paused) -> Self {
        self.1 = Some(Box::new(paused));
        self
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some((browser, session, proceed)) = self.0.take().map(|held| *held) {
            browser.cdp.tell(&session, proceed);
        }
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Hold")
    }
}

/// A browser in which a person shows a task. Dropping it closes it.
pub struct Recorder {
    browser: Connection,
    timeline: Arc<Timeline>,
    start: About,
    /// The latest reading of each document of a page that has frames from other origins.
    parts: Vec<Part>,
}

impl Recorder {
    /// Returns once the app's page is loaded and listened to.
    pub fn start(options: &BrowserOptions, url: &str) -> Result<Self, WebError> {
        let origin = check_address(url)?.origin().ascii_serialization();
        let timeline = Arc::new(Timeline::default());
        let browser = Connection::start(options, Purpose::Record, timeline.clone())?;
        let mut recorder = Self { browser, timeline, start: About::default(), parts: Vec::new() };
        let browser = &recorder.browser;
        let (open_tab, origins) = match browser.launched {
            true => (None, Vec::new()),
            false => (browser.pick_tab(url, options.page_url.as_deref())?, vec![origin]),
        };
        browser.call(BROWSER, Browser::intercept(&origins))?;
        match &open_tab {
            Some(tab) => browser.adopt(&tab.target_id)?,
            None => browser.new_tab().and_then(|()| browser.navigate_with(options.session.as_ref(), url))?,
        }
        recorder.start = browser.read_settled(|page| page.call("about", &Value::Null))?;
        browser.check_answered(true)?;
        if open_tab.is_none() {
            // A run must start where this did, not where the app sent it.
            url.clone_into(&mut recorder.start.url);
        }
        recorder.timeline.state().holding = true;
        Ok(recorder)
    }

    /// The address that was opened, or that of the tab that was adopted.
    pub fn start_url(&self) -> &str {
        &self.start.url
    }

    pub fn viewport(&self) -> [u32; 2] {
        self.start.viewport
    }

    /// The next happening, in order. An input always comes before the requests that it caused.
    pub fn next(&mut self, wait: Duration) -> Option<Happening> {
        let next = self.browser.wait(wait, |_| self.timeline.state().pop());
        let next = next.ok().or_else(|| {
            // The end of the connection is known a moment before the timeline hears of it.
            let closed = self.browser.look(|tabs| tabs.closed);
            let mut state = self.timeline.state();
            if closed {
                state.end();
            }
            state.pop()
        });
        match next? {
            Happening::Did { event, screen } if has_frames(&screen) => {
                Some(self.on_whole_screen(event, screen))
            }
            other => Some(other),
        }
    }

    /// An input is reported with its own document alone. The others are read now, or else are taken as last seen.
    fn on_whole_screen(&mut self, mut event: Event, screen: Screen) -> Happening {
        let (own, browser) = (Part { screen, place: None }, &self.browser);
        let (document, in_a_frame) = (own.screen.document.clone(), !own.address().is_empty());
        let live = browser.read_frames(in_a_frame);
        let old = std::mem::take(&mut self.parts);
        // The input may have closed its own frame, or begun to replace the page around it.
        let stood = !in_a_frame || live.iter().any(|part| part.screen.document == document);
        let (newer, older) = if stood { (live, old) } else { (old, live) };
        for part in std::iter::once(own).chain(newer).chain(older) {
            if self.parts.iter().all(|known| known.address() != part.address()) {
                self.parts.push(part);
            }
        }
        let top = self.parts.iter().find(|part| part.address().is_empty());
        let screen = browser.stitch(top.map(|top| top.screen.clone()).unwrap_or_default(), &self.parts);
        let number = browser.frame_number(&document).unwrap_or_default();
        for uid in [&mut event.uid, &mut event.other].into_iter().chain(&mut event.hover) {
            *uid = joined(number, *uid);
        }
        if in_a_frame && (number == 0 || screen.nodes.iter().all(|node| node.uid != event.uid)) {
            let text = Some("an input in a frame that cannot be placed in its page".to_owned());
            event = Event { kind: EventKind::Unsupported, text, ..Event::default() };
        }
        Happening::Did { event, screen }
    }

    pub fn hand(&self) -> Hand {
        Hand::new(self.browser.clone(), self.timeline.clone())
    }

    /// Ends a launched browser. An attached one is left as it was, with our listeners off.
    pub fn close(self) {}
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if self.browser.launched {
            // First, so that a page cannot send again what a `Driver` has refused.
            self.browser.end();
        }
        self.timeline.state().release();
        if !self.browser.launched {
            let pages: Vec<_> = self
                .browser
                .look(|tabs| tabs.list.iter().filter_map(|tab| Page::of(&self.browser, tab)).collect());
            for page in pages {
                let _ = page.call_unless::<Value>("stop", &Value::Null, STOP_LIMIT, |_| false);
            }
        }
    }
}
