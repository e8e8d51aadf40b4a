//! A connected browser: its tabs and sessions, and the one way to wait on them.
//!
//! Events are handled in order on the reading thread, which never waits. Callers wait in
//! [`Browser::wait`]. The lock on the tabs is taken before any lock of a [`Listener`].

pub(crate) mod files;
pub(crate) mod frames;

use crate::cdp::{BROWSER, Cdp, Failure, Reply, lock};
use crate::events::{Attached, Event, Target};
use crate::launch::{Process, launch};
use crate::sender::refusal;
use crate::tabs::{Phase, Tab, Tabs};
use crate::transport::{self, Link};
use crate::{BrowserOptions, WebError};
use chromiumoxide_cdp::cdp::browser_protocol::{browser, emulation, fetch, inspector, network, page, target};
use chromiumoxide_cdp::cdp::js_protocol::runtime;
use chromiumoxide_types::Command;
use serde_json::{Value, json};
use std::ops::Deref;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

pub(crate) const COMMAND_LIMIT: Duration = Duration::from_secs(30);
const DEFAULT_VIEWPORT: [u32; 2] = [1280, 800];
/// Some conditions come true by time passing, with no event to say so.
const RECHECK: Duration = Duration::from_millis(25);

const PAGE_SCRIPT: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/names.js"),
    include_str!("page/screen.js"),
    include_str!("page/input.js"),
    include_str!("page/record.js"),
    include_str!("page/gestures.js"),
    include_str!("page/main.js"),
    include_str!("page/readback.js"),
    include_str!("page/anchors.js"),
);

pub(crate) trait Listener: Send + Sync {
    /// Runs on the reading thread, so it must not wait for the browser.
    fn hear(&self, browser: &Arc<Browser>, session: &str, event: Event);
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Run,
    Record,
    /// Someone else drives, and the listener sets the targets up.
    Guard,
}

pub(crate) struct Browser {
    pub cdp: Cdp,
    /// Ours, rather than one that we attached to.
    pub launched: bool,
    /// The tab that a host has lent us.
    pub lent: Option<String>,
    purpose: Purpose,
    /// Names our isolated world and its binding. No other client shares it.
    pub channel: String,
    viewport: Option<[u32; 2]>,
    tabs: Mutex<Tabs>,
    changed: Condvar,
}

/// Owns the connection and a launched browser, and ends both when dropped.
pub(crate) struct Connection {
    browser: Arc<Browser>,
    process: Option<Process>,
    /// Another `Connection` owns both now.
    handed_over: bool,
}

impl Connection {
    pub fn start(
        options: &BrowserOptions,
        purpose: Purpose,
        listener: Arc<dyn Listener>,
    ) -> Result<Self, WebError> {
        let relay = options.relay.clone().map(Link::Relay);
        let (process, link) = match relay.or_else(|| options.cdp_endpoint.clone().map(Link::Endpoint)) {
            Some(link) => (None, link),
            None => launch(options.headed).map(|(process, link)| (Some(process), link))?,
        };
        let (outgoing, queued) = tokio::sync::mpsc::unbounded_channel();
        let launched = process.is_some();
        let browser = Arc::new(Browser {
            cdp: Cdp::new(outgoing),
            launched,
            lent: options.relay.as_ref().map(|relay| relay.tab().to_owned()),
            purpose,
            channel: format!("oaf{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos()),
            viewport: (launched && !options.headed).then(|| options.viewport.unwrap_or(DEFAULT_VIEWPORT)),
            tabs: Mutex::default(),
            changed: Condvar::new(),
        });
        let connection = Self { browser: browser.clone(), process, handed_over: false };
        transport::run(link, queued, move |message| browser.receive(message, &*listener))?;
        if let Err(failure) = connection.call(BROWSER, browser::GetVersionParams::default()) {
            let words =
                connection.process.as_ref().map(Process::last_words).filter(|words| !words.is_empty());
            return Err(WebError(format!(
                "the browser did not start ({}); check that it runs, or name another in OPENADAPT_FLOW_BROWSER",
                words.unwrap_or_else(|| failure.to_string())
            )));
        }
        Ok(connection)
    }

    /// False of a browser that was launched before a host turned no-outbound mode on.
    pub fn is_as_confined_as_asked(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.proxy.is_some()) || !oaf_outbound::is_on()
    }

    pub fn hand_over(&mut self) -> Self {
        self.handed_over = true;
        Self { browser: self.browser.clone(), process: self.process.take(), handed_over: false }
    }

    /// The browser dies first, while its paused requests are still paused.
    pub fn end(&mut self) {
        self.process = None;
        self.cdp.close();
        self.browser.update(|tabs| tabs.closed = true);
    }
}

impl Deref for Connection {
    type Target = Arc<Browser>;

    fn deref(&self) -> &Arc<Browser> {
        &self.browser
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if !self.handed_over {
            self.end();
        }
    }
}

impl Browser {
    pub fn look<T>(&self, read: impl FnOnce(&Tabs) -> T) -> T {
        read(&lock(&self.tabs))
    }

    /// Changes the tabs, or nothing, and has every waiter look again.
    pub fn update<T>(&self, change: impl FnOnce(&mut Tabs) -> T) -> T {
        let result = change(&mut lock(&self.tabs));
        self.changed.notify_all();
        result
    }

    /// Waits until `ready` gives a value.
    pub fn wait<T>(&self, limit: Duration, mut ready: impl FnMut(&Tabs) -> Option<T>) -> Result<T, Failure> {
        let start = Instant::now();
        let mut tabs = lock(&self.tabs);
        loop {
            if let Some(value) = ready(&tabs) {
                return Ok(value);
            }
            if tabs.closed {
                return Err(Failure::Closed);
            }
            let left = limit.checked_sub(start.elapsed()).ok_or(Failure::Late)?;
            tabs =
                self.changed.wait_timeout(tabs, left.min(RECHECK)).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    pub fn call(self: &Arc<Self>, session: &str, command: impl Command) -> Reply {
        self.call_unless(session, command, COMMAND_LIMIT, |_| false)
    }

    /// Gives up with [`Failure::Left`] when the tab goes, or when `hopeless` says so of it.
    pub fn call_unless(
        self: &Arc<Self>,
        session: &str,
        command: impl Command,
        limit: Duration,
        hopeless: impl Fn(&Tab) -> bool,
    ) -> Reply {
        let (sender, reply) = std::sync::mpsc::channel();
        let browser = self.clone();
        self.cdp.ask(session, command, move |answer| browser.update(|_| drop(sender.send(answer))));
        self.wait(limit, |tabs| {
            let gone = || tabs.by_session(session).is_none_or(|tab| tab.crashed || hopeless(tab));
            reply.try_recv().ok().or_else(|| (session != BROWSER && gone()).then_some(Err(Failure::Left)))
        })?
    }

    /// The tabs that are open, ours or not.
    pub fn pages(self: &Arc<Self>) -> Result<Vec<Target>, Failure> {
        let mut reply = self.call(BROWSER, target::GetTargetsParams::default())?;
        let targets: Vec<Target> = serde_json::from_value(reply["targetInfos"].take()).unwrap_or_default();
        Ok(targets.into_iter().filter(|target| target.r#type == "page").collect())
    }

    /// Opens a blank tab. In a browser of our own it is off the record, so nothing typed reaches disk.
    pub fn new_tab(self: &Arc<Self>) -> Result<(), Failure> {
        let mut create = target::CreateTargetParams::new("about:blank");
        if self.launched {
            let context = self.call(BROWSER, target::CreateBrowserContextParams::default())?;
            create.browser_context_id = Some(text(&context["browserContextId"]).into());
            self.update(|tabs| {
                (tabs.private_context, tabs.files) =
                    (Some(text(&context["browserContextId"])), Default::default());
            });
            if self.purpose == Purpose::Run {
                let mut deny =
                    browser::SetDownloadBehaviorParams::new(browser::SetDownloadBehaviorBehavior::Deny);
                deny.browser_context_id.clone_from(&create.browser_context_id);
                self.cdp.tell(BROWSER, deny);
            }
        }
        self.adopt(&text(&self.call(BROWSER, create)?["targetId"]))
    }

    /// Makes a tab ours, and with it every tab that it opens.
    pub fn adopt(self: &Arc<Self>, id: &str) -> Result<(), Failure> {
        let attach = target::AttachToTargetParams { target_id: id.to_owned().into(), flatten: Some(true) };
        let session = text(&self.call(BROWSER, attach)?["sessionId"]);
        self.update(|tabs| {
            tabs.foreign.remove(id);
            tabs.list.push(Tab::new(id.to_owned(), session.clone(), Phase::Loaded));
        });
        self.set_up_tab(&session);
        self.call(BROWSER, auto_attach(&["page"])).map(drop)
    }

    /// Pauses every request to these origins, or with none every request.
    pub fn intercept(origins: &[String]) -> fetch::EnableParams {
        let pattern = |origin| fetch::RequestPattern::builder().url_pattern(format!("{origin}/*")).build();
        let patterns = (!origins.is_empty()).then(|| origins.iter().map(pattern).collect());
        fetch::EnableParams { patterns, handle_auth_requests: None }
    }

    fn receive(self: &Arc<Self>, message: Option<&[u8]>, listener: &dyn Listener) {
        let received = match message {
            Some(message) => self.cdp.receive(message),
            None => Some((BROWSER.to_owned(), Event::Closed)),
        };
        let Some((session, mut event)) = received else { return };
        // All that can be done in someone else's browser. Our own is confined below its pages.
        if let Event::Paused(paused) = &event
            && !self.launched
            && !paused.is_response()
            && self.purpose != Purpose::Run
            && oaf_outbound::check_url(&paused.request.url).is_err()
        {
            return self.cdp.tell(&session, refusal(paused, network::ErrorReason::BlockedByClient));
        }
        if self.purpose != Purpose::Guard {
            let Some(said) = event.for_our_script() else { return };
            event = said;
        }
        lock(&self.tabs).apply(&session, &event, &self.channel);
        match &event {
            Event::Attached(attached) if self.purpose != Purpose::Guard => self.attached(&session, attached),
            Event::Closed => self.cdp.close(),
            Event::FileChooserOpened(field) if self.purpose == Purpose::Record => {
                self.hear_loose_field(&session, *field)
            }
            _ => {}
        }
        listener.hear(self, &session, event);
        self.update(|_| ());
    }

    fn attached(&self, parent: &str, attached: &Attached) {
        let Attached { session_id: session, target_info: target, waiting_for_debugger: is_new } = attached;
        if target.r#type == "worker" {
            return self.cdp.tell(session, runtime::RunIfWaitingForDebuggerParams::default());
        }
        let mut tabs = lock(&self.tabs);
        if tabs.list.is_empty() && !is_new {
            // The answer to `adopt`, which sets the tab up itself.
            return;
        }
        let known = tabs.has_target(&target.target_id);
        let ours = !known && *is_new && (self.launched || tabs.has_target(&target.opener_id));
        let is_frame = parent != BROWSER;
        if is_frame {
            let tab = tabs.frames.get(parent).map_or(parent, String::as_str).to_owned();
            tabs.frames.insert(session.clone(), tab);
        } else if ours {
            tabs.list.push(Tab::new(
                target.target_id.clone(),
                session.clone(),
                Phase::Requested(Instant::now()),
            ));
        } else if !known {
            tabs.foreign.insert(target.target_id.clone());
        }
        drop(tabs);
        if is_frame {
            self.set_up_document(session);
        } else if ours {
            self.set_up_tab(session);
        }
        self.cdp.tell(session, runtime::RunIfWaitingForDebuggerParams::default());
        if !is_frame && !ours {
            self.cdp
                .tell(BROWSER, target::DetachFromTargetParams { session_id: Some(session.clone().into()) });
        }
    }

    fn set_up_tab(&self, session: &str) {
        self.cdp.tell(session, inspector::EnableParams::default());
        if let Some([width, height]) = self.viewport {
            self.cdp.tell(session, emulation::SetDeviceMetricsOverrideParams::new(width, height, 1, false));
        }
        if self.purpose == Purpose::Run || self.viewport.is_some() {
            self.cdp.tell(session, emulation::SetFocusEmulationEnabledParams::new(true));
        }
        self.set_up_document(session);
    }

    /// For a tab, or for a frame that has a process of its own.
    fn set_up_document(&self, session: &str) {
        // No body is ever asked for, so none need be kept.
        let network = network::EnableParams::builder().max_total_buffer_size(1).max_resource_buffer_size(1);
        self.cdp.tell(session, network.build());
        if self.purpose == Purpose::Record && !self.launched {
            // The browser's own interception misses a page that was loaded before it began.
            self.cdp.tell(session, Self::intercept(&[]));
        }
        self.install_script(session);
    }

    fn install_script(&self, session: &str) {
        let (channel, recording) = (&self.channel, self.purpose == Purpose::Record);
        let install = |body: &str, world_name| {
            let source =
                format!("(() => {{ const CHANNEL = '{channel}', RECORDING = {recording};\n{body}}})()");
            let mut script = page::AddScriptToEvaluateOnNewDocumentParams::new(source);
            (script.world_name, script.run_immediately) = (world_name, Some(true));
            self.cdp.tell(session, script);
        };
        self.cdp.tell(session, page::EnableParams { enable_file_chooser_opened_event: Some(recording) });
        self.cdp.tell(session, runtime::EnableParams::default());
        let binding = runtime::AddBindingParams {
            name: channel.clone(),
            execution_context_name: Some(channel.clone()),
        };
        self.cdp.tell(session, binding.clone());
        if recording {
            install(include_str!("page/witness.js"), None);
        }
        if recording || self.lent.is_none() {
            // A worker that is left out would wait for us all the same, for ever.
            self.cdp.tell(session, auto_attach(&["iframe", "worker"]));
        }
        install(PAGE_SCRIPT, Some(channel.clone()));
        self.cdp.tell(session, binding);
    }
}

/// New targets of this type wait for us, so that our script is there before theirs.
pub(crate) fn auto_attach(kinds: &[&str]) -> target::SetAutoAttachParams {
    let filter = serde_json::from_value(kinds.iter().map(|kind| json!({"type": kind})).collect()).ok();
    target::SetAutoAttachParams {
        auto_attach: true,
        wait_for_debugger_on_start: true,
        flatten: Some(true),
        filter,
    }
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
