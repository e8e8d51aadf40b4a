//! Loading the active tab, waiting for it, and calling the page script in it.

use crate::browser::{Browser, COMMAND_LIMIT, text};
use crate::cdp::Failure;
use crate::events::Target;
use crate::tabs::{Phase, REQUEST_WAIT, Tab};
use chromiumoxide_cdp::cdp::browser_protocol::page::NavigateParams;
use chromiumoxide_cdp::cdp::js_protocol::runtime::EvaluateParams;
use oaf_model::screen::Uid;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, Instant};
use url::Url;

const LOAD_LIMIT: Duration = Duration::from_secs(30);

/// One document of one tab.
#[derive(Clone)]
pub(crate) struct Page {
    pub browser: Arc<Browser>,
    pub session: String,
    context: String,
}

#[derive(Default, Deserialize)]
pub(crate) struct About {
    pub url: String,
    pub viewport: [u32; 2],
    pub languages: Vec<String>,
}

impl Page {
    /// The page that a tab shows, if our script is in it.
    pub fn of(browser: &Arc<Browser>, tab: &Tab) -> Option<Self> {
        Some(Self { browser: browser.clone(), session: tab.session.clone(), context: tab.context.clone()? })
    }

    /// The document that has this session and context.
    pub fn at(browser: &Arc<Browser>, (session, context): (String, String)) -> Self {
        Self { browser: browser.clone(), session, context }
    }

    /// The browser's handle for an element of the latest observation.
    pub fn element(&self, uid: Uid) -> Result<String, Failure> {
        let mut evaluate = EvaluateParams::new(format!("oaf.element({uid})"));
        evaluate.unique_context_id = Some(self.context.clone());
        Ok(text(&self.browser.call(&self.session, evaluate)?["result"]["objectId"]))
    }

    /// Calls a function of the page script. `Left` if the page goes first.
    pub fn call<T: DeserializeOwned>(&self, function: &str, argument: &Value) -> Result<T, Failure> {
        self.call_unless(function, argument, COMMAND_LIMIT, |_| false)
    }

    pub fn call_unless<T: DeserializeOwned>(
        &self,
        function: &str,
        argument: &Value,
        limit: Duration,
        hopeless: impl Fn(&Tab) -> bool,
    ) -> Result<T, Failure> {
        let mut evaluate = EvaluateParams::new(format!(
            "(async () => oaf.toJson(await oaf.{function}({argument}) ?? null))()"
        ));
        evaluate.unique_context_id = Some(self.context.clone());
        evaluate.await_promise = Some(true);
        let replaced = |tab: &Tab| !tab.has_context(&self.context) || hopeless(tab);
        let reply = match self.browser.call_unless(&self.session, evaluate, limit, replaced) {
            Err(Failure::Refused(_)) => Err(Failure::Left),
            reply => reply,
        }?;
        if let Some(thrown) = reply.pointer("/exceptionDetails/exception/description") {
            return Err(Failure::Script(text(thrown).lines().next().unwrap_or_default().to_owned()));
        }
        serde_json::from_str(reply["result"]["value"].as_str().unwrap_or_default())
            .map_err(|error| Failure::Script(error.to_string()))
    }
}

impl Browser {
    /// Loads `url` in the active tab, as far as the first byte of the page.
    pub fn navigate(self: &Arc<Self>, url: &str) -> Result<(), Failure> {
        let (session, old) = self.wait(COMMAND_LIMIT, |tabs| {
            tabs.active().and_then(|tab| Some((tab.session.clone(), tab.context.clone()?)))
        })?;
        let reply = match self.call(&session, NavigateParams::new(url)) {
            Err(Failure::Late) => return Err(no_answer(url, "nothing came in 30 s")),
            reply => reply?,
        };
        if let Some(error) = reply["errorText"].as_str().filter(|error| !error.is_empty()) {
            if error.contains("ERR_SOCKS") {
                // A redirect may have been refused, and only the error page knows where it led.
                let unreachable = |tabs: &crate::tabs::Tabs| tabs.by_session(&session)?.unreachable.clone();
                let last = self.wait(REQUEST_WAIT, unreachable).unwrap_or_else(|_| url.to_owned());
                return Err(no_answer(&last, "a network error"));
            }
            return Err(no_answer(url, error));
        }
        self.wait(LOAD_LIMIT, |tabs| {
            tabs.by_session(&session).is_none_or(|tab| tab.context.as_ref() != Some(&old)).then_some(())
        })
    }

    /// The active page, once it has loaded and its recent requests have ended.
    pub fn settled(self: &Arc<Self>) -> Result<Page, Failure> {
        self.read_settled(|page| Ok(page.clone()))
    }

    /// Settles, then reads, and does both again if the page moved on meanwhile.
    pub fn read_settled<T>(
        self: &Arc<Self>,
        read: impl Fn(&Page) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let deadline = Instant::now() + LOAD_LIMIT;
        // A page that always has some request open is read all the same.
        let mut patience = Instant::now() + REQUEST_WAIT;
        loop {
            let left = deadline.checked_duration_since(Instant::now()).ok_or(Failure::Late);
            let page = left.and_then(|left| {
                self.wait(left, |tabs| {
                    let Some(tab) = tabs.active() else { return Some(Err(Failure::Closed)) };
                    if tab.crashed {
                        return Some(Err(Failure::App("the browser's tab crashed".into())));
                    }
                    if tab.is_navigating() {
                        patience = Instant::now() + REQUEST_WAIT;
                        return None;
                    }
                    (!tab.is_working() || Instant::now() > patience).then(|| Page::of(self, tab))?.map(Ok)
                })
            });
            let page = match page {
                Err(Failure::Late) => return Err(Failure::App("the app's page did not load in 30 s".into())),
                page => page??,
            };
            let result = read(&page);
            let moved_on = self.look(|tabs| {
                tabs.active().is_some_and(|tab| {
                    tab.session != page.session
                        || tab.is_navigating()
                        || (tab.is_working() && Instant::now() < patience)
                })
            });
            if !moved_on && !matches!(result, Err(Failure::Left)) {
                return result;
            }
        }
    }

    /// Fails if the active tab shows the browser's error page or, when that matters, a server error.
    pub fn check_answered(&self, server_errors_matter: bool) -> Result<(), Failure> {
        self.look(|tabs| match tabs.active() {
            Some(tab) if tab.status >= 500 && server_errors_matter => {
                Err(no_answer(tab.unreachable.as_ref().unwrap_or(&tab.url), &format!("HTTP {}", tab.status)))
            }
            Some(Tab { unreachable: Some(url), status: 0, .. }) => Err(no_answer(url, "a network error")),
            Some(Tab { unreachable: Some(url), status: status @ ..500, .. }) => {
                Err(no_answer(url, &format!("HTTP {status}")))
            }
            _ => Ok(()),
        })
    }

    /// The one open tab on the origin of `url`, or the one that `page_url` names.
    pub fn pick_tab(self: &Arc<Self>, url: &str, page_url: Option<&str>) -> Result<Option<Target>, Failure> {
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let pages = self.pages()?;
        if let Some(lent) = &self.lent {
            return pages.into_iter().find(|page| page.target_id == *lent).map(Some).ok_or(Failure::Closed);
        }
        let on_app: Vec<_> = pages.iter().filter(|page| origin(&page.url) == origin(url)).collect();
        let listed = || on_app.iter().map(|page| page.url.as_str()).collect::<Vec<_>>().join(", ");
        let named =
            |wanted| pages.iter().filter(|page| Url::parse(&page.url) == Url::parse(wanted)).collect();
        let found: Vec<_> = page_url.map_or_else(|| on_app.clone(), named);
        let problem = match (found.as_slice(), page_url) {
            ([one], _) => return Ok(Some((*one).clone())),
            ([], None) => return Ok(None),
            ([], Some(wanted)) if on_app.is_empty() => format!("no tab is open at {wanted}; open one there"),
            ([], Some(wanted)) => format!("no tab is open at {wanted}; the app's tabs are at {}", listed()),
            (_, Some(wanted)) => format!("{} tabs are open at {wanted}; close all but one", found.len()),
            (_, None) => format!(
                "{} tabs show the app ({}); close all but one, or name one with --browser-page-url",
                found.len(),
                listed()
            ),
        };
        Err(Failure::App(problem))
    }
}

impl Tab {
    /// Commands to the page now stall until the next page has come.
    pub fn is_leaving(&self) -> bool {
        self.phase == Phase::Fetching
    }
}

/// The query is left out, since it may hold a record's values.
fn no_answer(url: &str, why: &str) -> Failure {
    if let Err(refusal) = oaf_outbound::check_url(url) {
        return Failure::App(refusal.0);
    }
    let address = url.split(['?', '#']).next().unwrap_or_default();
    Failure::App(format!("the app did not answer at {address} ({why})"))
}

pub(crate) fn check_address(url: &str) -> Result<Url, Failure> {
    oaf_outbound::check_url(url).map_err(|refusal| Failure::App(refusal.0))?;
    Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "file")).ok_or_else(|| {
        Failure::App(format!("{url} is not a web address; give one that starts with http:// or https://"))
    })
}
