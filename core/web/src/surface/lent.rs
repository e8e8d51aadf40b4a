//! A run in a tab that a host has lent us. It starts from the page as it is, and leaves it usable if that is safe.

use super::{BRIEF_LIMIT, WebSurface};
use crate::browser::Browser;
use crate::cdp::{BROWSER, Failure};
use crate::page::{About, Page};
use oaf_engine::fence::{Fence, Passage};
use oaf_engine::request::address;
use oaf_model::ledger::Delivery;
use serde_json::Value;
use std::sync::Arc;

impl WebSurface {
    /// Goes to `url` only if the tab shows something other than the app.
    pub(super) fn open_lent(&mut self, tab: String, url: &str, fence: Arc<Fence>) -> Result<(), Failure> {
        let origins = fence.origins();
        self.gate.state().fence = Some(fence);
        self.browser.call(BROWSER, Browser::intercept(&origins))?;
        self.browser.adopt(&tab)?;
        self.borrowed = Some(tab);
        // The browser's interception misses a loaded page until its loaders are made anew. Any
        // interception of the page's own has that done, for its workers too; this one matches nothing.
        let session = self.browser.settled()?.session;
        self.browser.call(&session, Browser::intercept(&["none:".to_owned()]))?;
        let about = || self.browser.read_settled(|page| page.call::<About>("about", &Value::Null));
        let shown = about()?;
        if address(&shown.url).origin != address(url).origin {
            self.browser.navigate(url)?;
            about()?;
        }
        self.gate.state().languages = shown.languages;
        self.browser.check_answered(true)
    }

    /// Takes our script out of a lent tab and says so, unless the page might yet send a save of this run:
    /// one that was held back, failed or never came. Such a page must be discarded.
    pub(super) fn give_back(&self) -> bool {
        if self.browser.lent.is_none() {
            return false;
        }
        // What the page does with the save's answer still happens behind the fence.
        let _ = self.browser.settled();
        let is_harmless = {
            let state = self.gate.state();
            let went_well = match state.delivery {
                Some(Delivery::Sent { status }) => status.is_none_or(|status| status < 400),
                Some(_) => false,
                None => state.saved_unseen || !self.spent_permit,
            };
            let held_nothing = |fence: &Arc<Fence>| {
                fence.held_back().is_empty() && !matches!(fence.passage(), Passage::Refused(_))
            };
            went_well && state.fence.as_ref().is_none_or(held_nothing)
        };
        if is_harmless {
            let pages: Vec<_> = self
                .browser
                .look(|tabs| tabs.list.iter().filter_map(|tab| Page::of(&self.browser, tab)).collect());
            for page in pages {
                let _ = page.call_unless::<Value>("stop", &Value::Null, BRIEF_LIMIT, |_| false);
            }
        }
        is_harmless
    }
}
