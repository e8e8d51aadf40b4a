//! Puts a saved session into a browser, and takes one out.

use crate::browser::{Browser, Connection, Listener, Purpose, text};
use crate::cdp::{BROWSER, Failure, lock};
use crate::events::Event;
use crate::page::check_address;
use crate::{BrowserOptions, WebError};
use chromiumoxide_cdp::cdp::browser_protocol::{network, page, storage, target};
use chromiumoxide_cdp::cdp::js_protocol::runtime::EvaluateParams;
use oaf_model::session::Session;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const BRIEF_LIMIT: Duration = Duration::from_secs(5);
const RESTORE_STORAGE: &str = include_str!("page/restore_storage.js");

/// A session that a browser starts from and keeps up to date. Clones share it.
#[derive(Clone)]
pub struct Jar(Arc<Mutex<Contents>>);

struct Contents {
    session: Session,
    /// It is in the browser, whose cookies are the newer ones from then on.
    poured: bool,
}

impl std::fmt::Debug for Jar {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Jar")
    }
}

impl Jar {
    pub fn new(session: Session) -> Self {
        Self(Arc::new(Mutex::new(Contents { session, poured: false })))
    }

    pub fn session(&self) -> Session {
        lock(&self.0).session.clone()
    }

    /// For a run that has opened no browser.
    pub fn replace(&self, session: Session) {
        lock(&self.0).session = session;
    }

    /// Notes the cookies, which an app may renew at any time. False if they could not be read.
    pub(crate) fn note_cookies(&self, browser: &Arc<Browser>) -> bool {
        let origin = self.session().origin;
        let Some(cookies) = cookies(browser, origin).filter(|_| lock(&self.0).poured) else { return false };
        lock(&self.0).session.cookies = cookies;
        true
    }

    /// Notes the storages too. Only for just after a sign-in: later they may hold a record's values.
    pub(crate) fn note_all(&self, browser: &Arc<Browser>) {
        let Some((origin, local, of_tab)) = self.note_cookies(browser).then(|| storages(browser)).flatten()
        else {
            return;
        };
        let session = &mut lock(&self.0).session;
        if origin == session.origin {
            (session.local_storage, session.session_storage) = (local, of_tab);
        }
    }
}

impl Browser {
    /// Loads `url`, as the person whose session is in `jar`.
    pub fn navigate_with(self: &Arc<Self>, jar: Option<&Jar>, url: &str) -> Result<(), Failure> {
        let Some(jar) = jar.filter(|jar| !lock(&jar.0).poured) else { return self.navigate(url) };
        let Session { origin, cookies, local_storage, session_storage } = jar.session();
        let tab = active_session(self).ok_or(Failure::Closed)?;
        for mut cookie in cookies {
            if cookie["session"] == true {
                cookie["expires"] = Value::Null;
            }
            // One by one, so that a cookie which the browser now refuses costs only itself.
            if let Ok(cookie) = serde_json::from_value::<network::SetCookieParams>(cookie) {
                self.cdp.tell(&tab, cookie);
            }
        }
        self.call(&tab, network::GetCookiesParams::default())?;
        lock(&jar.0).poured = true;
        let source = format!("({RESTORE_STORAGE})(...{})", json!([origin, local_storage, session_storage]));
        let script = self.call(&tab, page::AddScriptToEvaluateOnNewDocumentParams::new(source))?;
        let loaded = self.navigate(url);
        self.cdp
            .tell(&tab, page::RemoveScriptToEvaluateOnNewDocumentParams::new(text(&script["identifier"])));
        loaded
    }
}

fn active_session(browser: &Browser) -> Option<String> {
    browser.look(|tabs| tabs.active().map(|tab| tab.session.clone()))
}

/// All of a browser that is ours, an identity provider's among them; of someone else's, only the app's.
fn cookies(browser: &Arc<Browser>, origin: String) -> Option<Vec<Value>> {
    let (tab, id, url) = browser
        .look(|tabs| tabs.active().map(|tab| (tab.session.clone(), tab.target.clone(), tab.url.clone())))?;
    let reply = if browser.launched {
        let about = target::GetTargetInfoParams { target_id: Some(id.into()) };
        let about = browser.call_unless(BROWSER, about, BRIEF_LIMIT, |_| false).ok()?;
        let browser_context_id = Some(text(&about["targetInfo"]["browserContextId"]).into());
        browser.call_unless(BROWSER, storage::GetCookiesParams { browser_context_id }, BRIEF_LIMIT, |_| false)
    } else {
        let on_app = url.starts_with(&format!("{origin}/")).then_some(url);
        let urls = Some([origin].into_iter().chain(on_app).collect());
        browser.call_unless(&tab, network::GetCookiesParams { urls }, BRIEF_LIMIT, |_| false)
    };
    serde_json::from_value(reply.ok()?["cookies"].take()).ok()
}

type Storage = std::collections::BTreeMap<String, String>;

fn storages(browser: &Arc<Browser>) -> Option<(String, Storage, Storage)> {
    let mut read = EvaluateParams::new("[location.origin, {...localStorage}, {...sessionStorage}]");
    read.return_by_value = Some(true);
    let mut reply = browser.call_unless(&active_session(browser)?, read, BRIEF_LIMIT, |_| false).ok()?;
    serde_json::from_value(reply["result"]["value"].take()).ok()
}

/// A browser in which a person signs in. Nothing that they type is heard.
pub struct SignInWindow {
    browser: Connection,
    jar: Jar,
}

struct Deaf;

impl Listener for Deaf {
    fn hear(&self, _: &Arc<Browser>, _: &str, _: Event) {}
}

impl SignInWindow {
    pub fn open(options: &BrowserOptions, url: &str) -> Result<Self, WebError> {
        let origin = check_address(url)?.origin().ascii_serialization();
        let jar = Jar::new(Session { origin, ..Session::default() });
        lock(&jar.0).poured = true;
        let browser = Connection::start(options, Purpose::Run, Arc::new(Deaf))?;
        match if browser.launched { None } else { browser.pick_tab(url, None)? } {
            Some(tab) => browser.adopt(&tab.target_id)?,
            None => browser.new_tab().and_then(|()| browser.navigate(url))?,
        }
        Ok(Self { browser, jar })
    }

    /// The session as it is now, or was when the window closed; and whether the window is still open.
    pub fn look(&self) -> (Session, bool) {
        self.jar.note_all(&self.browser);
        (self.jar.session(), self.browser.look(|tabs| !tabs.closed && tabs.active().is_some()))
    }
}
