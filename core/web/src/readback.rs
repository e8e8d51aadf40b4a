//! `ui_readback`: the record's own page, read in a second browser with a session of its own.
//!
//! It is the weaker check, because it believes what the app shows. `lookout` keeps this browser from
//! writing, and `sight` says what a page means.

mod lookout;
mod sight;

use crate::BrowserOptions;
use crate::browser::{Browser, Connection, Purpose};
use crate::cdp::{BROWSER, Failure};
use crate::tabs::Tab;
use chromiumoxide_cdp::cdp::browser_protocol::network::{
    SetBypassServiceWorkerParams, SetCacheDisabledParams,
};
use lookout::Lookout;
use oaf_engine::inputs::Inputs;
use oaf_engine::ports::{Query, Reading, RecordSource, SourceError};
use oaf_model::Params;
use oaf_model::check::ValueExpr;
use oaf_model::records::{Record, Table};
use oaf_model::source::UiReadback;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use sight::Sight;
use std::sync::Arc;
use std::time::{Duration, Instant};
use url::Url;

type Result<T> = std::result::Result<T, SourceError>;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// A page must say the same twice, this far apart, since a list may be drawn a few rows at a time.
const STEADY: Duration = Duration::from_millis(100);
/// Polling with a wrong password would lock the account, so a refusal stands for this long.
const REFUSAL_STANDS: Duration = Duration::from_secs(120);
const LONGEST_WAIT_S: f64 = 600.0;

/// Not `Debug`, because it holds a password.
pub struct PageReader {
    config: UiReadback,
    origin: String,
    sign_in_origin: String,
    username: String,
    password: String,
    /// Started at the first read, and again if it dies.
    session: Option<Session>,
    refusal: Option<(Instant, SourceError)>,
}

struct Session {
    browser: Connection,
    lookout: Arc<Lookout>,
}

impl From<Failure> for SourceError {
    fn from(failure: Failure) -> Self {
        unreadable(failure.to_string())
    }
}

impl PageReader {
    /// Checks the config and takes the credentials from the environment. No browser starts yet.
    pub fn open(config: &UiReadback) -> Result<Self> {
        check(config)?;
        for url in [&config.record_url, &config.sign_in.url] {
            oaf_outbound::check_url(url).map_err(|why| invalid(why.0))?;
        }
        let secret = |key: &str, variable: &str| {
            std::env::var(variable).ok().filter(|value| !value.is_empty()).ok_or_else(|| {
                invalid(format!("the environment variable that `sign_in.{key}` names is not set; set it"))
            })
        };
        Ok(Self {
            origin: origin("record_url", &config.record_url)?,
            sign_in_origin: origin("sign_in.url", &config.sign_in.url)?,
            username: secret("username_env", &config.sign_in.username_env)?,
            password: secret("password_env", &config.sign_in.password_env)?,
            config: config.clone(),
            session: None,
            refusal: None,
        })
    }

    fn records(&mut self, params: &Params) -> Result<Vec<Record>> {
        let inputs = Inputs::of(params.clone());
        let text = |expr: &ValueExpr| inputs.resolve(expr).map_err(|stop| invalid(stop.reason));
        let mut url = self.config.record_url.clone();
        for (name, expr) in &self.config.url_params {
            let value = text(expr)?.text;
            if matches!(value.as_str(), "" | "." | "..") {
                return Err(invalid(format!("the value for {{{name}}} is empty or only dots; pass another")));
            }
            url = url.replace(&format!("{{{name}}}"), &utf8_percent_encode(&value, RESERVED).to_string());
        }
        let identity = self.config.identity.value.as_ref().map(text).transpose()?.unwrap_or_default().text;

        let alive = self.session.take().filter(|session| {
            session.browser.look(|tabs| !tabs.closed && tabs.active().is_some_and(|tab| !tab.crashed))
        });
        let mut may_renew = alive.is_some();
        let mut session = alive.map_or_else(|| self.signed_in(), Ok)?;
        loop {
            match self.visit(&session, &url, &identity, params).transpose() {
                Some(records) => {
                    self.session = Some(session);
                    return records;
                }
                None if std::mem::take(&mut may_renew) => session = self.signed_in()?,
                None => return Err(self.refused("the app asks to sign in again at the record's page".into())),
            }
        }
    }

    /// `None` when the app asks to sign in.
    fn visit(
        &self,
        session: &Session,
        url: &str,
        identity: &str,
        params: &Params,
    ) -> Result<Option<Vec<Record>>> {
        // Going to the same address with a fragment would keep the old page.
        session.browser.navigate("about:blank")?;
        session.lookout.forget_troubles();
        // The browser's message has the path, which may hold a record's values.
        let no_answer = |_| unreadable(format!("the app did not answer at {}", self.origin));
        session.browser.navigate(url).map_err(no_answer)?;
        let mut earlier = None;
        self.until(session, |sight| {
            let (status, busy) = session.browser.look(|tabs| {
                (tabs.active().map_or(0, |tab| tab.status), tabs.active().is_some_and(Tab::is_busy))
            });
            let steady = earlier.replace(sight.clone()).as_ref() == Some(&sight);
            if status == 401 || (sight.asks_for_password && !sight.signed_in && !sight.ready) {
                return Ok(Ok(None));
            }
            if status >= 400 && !matches!(status, 404 | 410) {
                return Ok(Err(unreadable(format!("the record's page answered HTTP {status}"))));
            }
            if sight.origin != self.origin {
                return Err("the record's page led to another site".to_owned());
            }
            let records = sight.records(&self.config, identity, params, session.lookout.trouble())?;
            if steady && !busy {
                Ok(Ok(Some(records)))
            } else {
                Err("the record's page kept changing".into())
            }
        })?
    }

    fn signed_in(&mut self) -> Result<Session> {
        if let Some((_, refusal)) = self.refusal.as_ref().filter(|(at, _)| at.elapsed() < REFUSAL_STANDS) {
            return Err(refusal.clone());
        }
        let (session, form) = (self.start()?, self.config.sign_in.clone());
        session.browser.navigate(&form.url)?;
        self.until(&session, |sight| match sight.asks_for_name && sight.asks_for_password {
            true => Ok(()),
            false => Err("the sign-in page does not show `username_selector` and `password_selector`".into()),
        })?;
        // One document from the look at its origin to the last key.
        let page = session.browser.settled()?;
        if page.call::<Sight>("readRecordPage", &json!(self.config))?.origin != self.sign_in_origin {
            return Err(unreadable("the sign-in page led to another site, which gets no credentials"));
        }
        for (selector, text) in
            [(&form.username_selector, &self.username), (&form.password_selector, &self.password)]
        {
            if !page.call::<bool>("fillSignIn", &json!({"selector": selector, "text": text}))? {
                return Err(unreadable("the sign-in form did not take the credentials"));
            }
        }
        session.lookout.allow_sign_in(Some((self.username.clone(), self.password.clone())));
        if page.call("pressSignIn", &json!(form.submit_selector)) == Ok(false) {
            return Err(unreadable("the sign-in page has no `submit_selector` that can be pressed"));
        }
        let entered = self.until(&session, |sight| if sight.signed_in { Ok(()) } else { Err(String::new()) });
        session.lookout.allow_sign_in(None);
        if entered.is_err() {
            let also = session.lookout.trouble().map(|trouble| format!(" ({trouble})")).unwrap_or_default();
            let why = format!("the sign-in failed{also}; check the credentials and `signed_in_selector`");
            return Err(self.refused(why));
        }
        Ok(session)
    }

    fn refused(&mut self, why: String) -> SourceError {
        self.refusal.insert((Instant::now(), unreadable(why))).1.clone()
    }

    fn start(&self) -> Result<Session> {
        let config = &self.config;
        let origins = [self.origin.clone(), self.sign_in_origin.clone()];
        let lookout = Arc::new(Lookout::new(origins, config.read_post_paths.clone()));
        let options = BrowserOptions { headed: !config.headless, ..BrowserOptions::default() };
        let browser =
            Connection::start(&options, Purpose::Run, lookout.clone()).map_err(|why| unreadable(why.0))?;
        browser.new_tab()?;
        browser.call(BROWSER, Browser::intercept(&[]))?;
        let page = browser.settled()?;
        browser.call(&page.session, SetCacheDisabledParams::new(true))?;
        browser.call(&page.session, SetBypassServiceWorkerParams::new(true))?;
        let form = &config.sign_in;
        let selectors: Vec<_> = [&form.username_selector, &form.password_selector, &form.submit_selector]
            .into_iter()
            .chain([&form.signed_in_selector, &config.ready_selector, &config.row_selector])
            .chain(config.not_found_selector.iter().chain(&config.empty_selector))
            .chain(config.fields.values().chain([&config.identity.reader]).map(|reader| &reader.selector))
            .collect();
        match page.call::<Option<String>>("badSelector", &json!(selectors))? {
            Some(selector) => Err(invalid(format!("{selector:?} is not a CSS selector"))),
            None => Ok(Session { browser, lookout }),
        }
    }

    /// Looks at the page until `accept` does. Its last complaint is the error.
    fn until<T>(
        &self,
        session: &Session,
        mut accept: impl FnMut(Sight) -> std::result::Result<T, String>,
    ) -> Result<T> {
        let (start, config) = (Instant::now(), json!(self.config));
        // However slow the machine, two looks are needed to see that a page is steady.
        let mut looks = 0;
        loop {
            looks += 1;
            match accept(session.browser.read_settled(|page| page.call("readRecordPage", &config))?) {
                Ok(value) => return Ok(value),
                Err(why) if looks > 2 && start.elapsed().as_secs_f64() > self.config.navigation_timeout_s => {
                    return Err(unreadable(why));
                }
                Err(_) => std::thread::sleep(STEADY),
            }
        }
    }
}

impl RecordSource for PageReader {
    fn substrate(&self) -> &str {
        "ui-readback"
    }

    fn identity(&self) -> String {
        self.config.record_url.split(['?', '#']).next().unwrap_or_default().to_owned()
    }

    fn tier(&self) -> u8 {
        2
    }

    fn read(&mut self, queries: &[Query], everything: bool, params: &Params) -> Result<Reading> {
        if let Some(Query { table, .. }) = queries.iter().find(|query| !query.table.is_empty()) {
            return Err(invalid(format!(
                "a page has one list and no table `{table}`; remove the check's `table`"
            )));
        }
        let list = Table::from_records("", self.records(params)?);
        let everything = if everything { vec![list.clone()] } else { Vec::new() };
        Ok(Reading { answers: vec![list; queries.len()], everything })
    }
}

fn check(config: &UiReadback) -> Result<()> {
    let form = &config.sign_in;
    let needed =
        [&config.ready_selector, &config.row_selector, &config.identity.reader.selector].into_iter().chain([
            &form.username_selector,
            &form.password_selector,
            &form.submit_selector,
            &form.signed_in_selector,
        ]);
    let unfilled = config
        .url_params
        .keys()
        .fold(config.record_url.clone(), |url, name| url.replace(&format!("{{{name}}}"), ""));
    let problems = [
        (needed.map(|one| one.trim()).any(str::is_empty), "a selector is empty; only a field's may be"),
        (config.fields.is_empty(), "`fields` is empty; name what to read from each row"),
        (unfilled.contains('{'), "each {name} in `record_url` needs a value in `url_params`"),
        (
            config.url_params.keys().any(|name| !config.record_url.contains(&format!("{{{name}}}"))),
            "each name in `url_params` must be in `record_url` as {name}",
        ),
        (config.reference.is_some(), "`reference` is not supported; read a page that a parameter names"),
        (config.identity.value.is_none(), "`identity.value` must say whose record the page shows"),
        (
            config.identity.field.as_ref().is_some_and(|field| config.fields.contains_key(field)),
            "`identity.field` is also one of `fields`; rename one",
        ),
        (config.browser != "chromium", "`browser` must be chromium, which also covers Chrome and Edge"),
        (
            !(0.1..=LONGEST_WAIT_S).contains(&config.navigation_timeout_s),
            "`navigation_timeout_s` must be from 0.1 to 600",
        ),
    ];
    problems.iter().find(|(found, _)| *found).map_or(Ok(()), |(_, why)| Err(invalid(*why)))
}

fn origin(key: &str, address: &str) -> Result<String> {
    let url = Url::parse(address).ok().filter(|url| {
        let is_fixed = url.host_str().is_some_and(|host| !host.contains('{'));
        matches!(url.scheme(), "http" | "https")
            && is_fixed
            && url.username().is_empty()
            && url.password().is_none()
    });
    url.map(|url| url.origin().ascii_serialization()).ok_or_else(|| {
        invalid(format!("`{key}` must be an http or https address with a fixed host and no credentials"))
    })
}

fn invalid(why: impl std::fmt::Display) -> SourceError {
    SourceError::Config(format!("ui_readback: {why}"))
}

fn unreadable(why: impl Into<String>) -> SourceError {
    SourceError::Unreadable(why.into())
}
