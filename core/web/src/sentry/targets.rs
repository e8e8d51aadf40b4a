//! Every tab, frame and worker of a guarded browser, and what each tab showed at its latest inputs.

use super::SentryOptions;
use crate::browser::{Browser, auto_attach};
use crate::cdp::{BROWSER, Reply};
use crate::events::{Attached, Event};
use chromiumoxide_cdp::cdp::browser_protocol::{fetch, page};
use chromiumoxide_cdp::cdp::js_protocol::runtime::{self, EvaluateParams, ExecutionContextId};
use oaf_engine::guard::browser::Sight;
use oaf_engine::request::address;
use serde_json::{Value, json};
use std::collections::{HashMap, VecDeque};
use std::sync::mpsc;
use std::time::{Duration, Instant};

/// The binding through which `latch.js` asks. It outlives a guard, so the next one must know its name.
pub(super) const LATCH_BINDING: &str = "openadaptGuard";
const LATCH: &str = include_str!("../page/latch.js");
const MOST_SIGHTS: usize = 12;
const MOST_VISITS: usize = 16;
const SIGHT_SCRIPT: &str = concat!(
    include_str!("../page/dom.js"),
    include_str!("../page/names.js"),
    include_str!("../page/screen.js"),
    include_str!("../page/sight.js"),
    include_str!("../page/guarded.js"),
);

/// One place where script runs.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct World {
    pub session: String,
    pub id: i64,
}

struct Context {
    world: World,
    unique_id: String,
    frame: String,
    is_the_apps: bool,
    /// Our isolated world, and not the page's own.
    is_ours: bool,
}

#[derive(Default)]
struct Target {
    id: String,
    kind: String,
    url: String,
    /// The session of its tab. A service worker or shared worker has none.
    tab: Option<String>,
    has_shown_the_app: bool,
    /// A worker from before we came, whose requests the browser may not show us.
    is_unseen: bool,
}

pub(super) struct Seen {
    pub tab: String,
    pub at: Instant,
    pub sight: Sight,
}

#[derive(Default)]
pub(super) struct Targets {
    sessions: HashMap<String, Target>,
    contexts: Vec<Context>,
    /// The tab of each frame.
    frames: HashMap<String, String>,
    /// The newest first.
    pub sights: VecDeque<Seen>,
    /// The latest sight of each document that the app has sent, the newest document first.
    pub visits: Vec<Sight>,
    /// How many targets have yet to take our scripts.
    pub unready: usize,
    pub activity: u64,
    had_the_app: bool,
}

impl Targets {
    /// Returns a world that needs its latch set.
    pub fn apply(
        &mut self,
        browser: &Browser,
        options: &SentryOptions,
        session: &str,
        event: &Event,
    ) -> Option<World> {
        let is_the_app = |url: &str| options.rules.is_the_app(&address(url).origin);
        let tab = self.tab_of_session(session);
        match event {
            Event::Attached(Attached { session_id, target_info: info, waiting_for_debugger }) => {
                let is_a_tab = session == BROWSER && info.r#type == "page";
                let target = Target {
                    id: info.target_id.clone(),
                    kind: info.r#type.clone(),
                    url: info.url.clone(),
                    tab: if is_a_tab { Some(session_id.clone()) } else { tab },
                    has_shown_the_app: is_a_tab && is_the_app(&info.url),
                    is_unseen: info.r#type.ends_with("worker") && !waiting_for_debugger,
                };
                self.had_the_app |= target.has_shown_the_app;
                self.frames.extend(target.tab.clone().map(|tab| (target.id.clone(), tab)));
                self.sessions.insert(session_id.clone(), target);
            }
            Event::Detached(gone) => {
                self.sessions.remove(&gone.session_id);
                self.contexts.retain(|context| context.world.session != gone.session_id);
                self.frames.retain(|_, tab| *tab != gone.session_id);
            }
            Event::Navigated(frame) => {
                self.activity += 1;
                self.frames.extend(tab.map(|tab| (frame.id.clone(), tab)));
                let target = self.sessions.get_mut(session).filter(|target| target.id == frame.id)?;
                target.url.clone_from(frame.unreachable_url.as_ref().unwrap_or(&frame.url));
                target.has_shown_the_app |= target.kind == "page" && is_the_app(&target.url);
                self.had_the_app |= target.has_shown_the_app;
            }
            Event::ContextCreated(context) => {
                let (is_ours, frame) = (context.name == browser.channel, context.aux_data.frame_id.clone());
                if !is_ours && !context.aux_data.is_default && !frame.is_empty() {
                    return None;
                }
                let world = World { session: session.to_owned(), id: context.id };
                let is_the_apps = is_the_app(&context.origin);
                self.frames.extend(tab.map(|tab| (frame.clone(), tab)).filter(|_| !frame.is_empty()));
                self.contexts.retain(|known| known.world != world);
                let unique_id = context.unique_id.clone();
                self.contexts.push(Context { world: world.clone(), unique_id, frame, is_the_apps, is_ours });
                return (is_the_apps && !is_ours).then_some(world);
            }
            Event::ContextDestroyed(id) => self.contexts.retain(|context| context.unique_id != *id),
            Event::ContextsCleared => self.contexts.retain(|context| context.world.session != session),
            _ => {}
        }
        None
    }

    pub fn saw(&mut self, session: &str, sight: Sight) {
        let Some(tab) = self.tab_of_session(session) else { return };
        if sight.served_at > 0.0 {
            self.visits.retain(|visit| visit.served_at != sight.served_at);
            let place = self.visits.partition_point(|visit| visit.served_at > sight.served_at);
            self.visits.insert(place, sight.clone());
            self.visits.truncate(MOST_VISITS);
        }
        if sight.loaded {
            return;
        }
        self.activity += 1;
        if let Some((oldest, _)) =
            self.sights.iter().enumerate().filter(|(_, seen)| seen.tab == tab).nth(MOST_SIGHTS)
        {
            self.sights.remove(oldest);
        }
        self.sights.push_front(Seen { tab, at: Instant::now(), sight });
        self.sights.truncate(4 * MOST_SIGHTS);
    }

    pub fn tab_of_session(&self, session: &str) -> Option<String> {
        self.sessions.get(session)?.tab.clone()
    }

    pub fn tab_of_frame(&self, frame: &str) -> Option<String> {
        self.frames.get(frame).cloned()
    }

    pub fn frame_of(&self, world: &World) -> String {
        let context = self.contexts.iter().find(|context| context.world == *world);
        context.map(|context| context.frame.clone()).unwrap_or_default()
    }

    /// The address of a tab, or of the worker that a request names as its frame.
    pub fn url_of(&self, tab: Option<&String>, frame: &str) -> String {
        let target = tab.and_then(|tab| self.sessions.get(tab));
        let target = target.or_else(|| self.sessions.values().find(|target| target.id == frame));
        target.map(|target| target.url.clone()).unwrap_or_default()
    }

    pub fn is_unseen(&self, session: &str) -> bool {
        self.sessions.get(session).is_some_and(|target| target.is_unseen)
    }

    pub fn is_a_tab(&self, frame: &str) -> bool {
        self.sessions.values().any(|target| target.id == frame && target.kind == "page")
    }

    pub fn tabs(&self) -> Vec<String> {
        self.sessions.values().filter(|target| target.kind == "page").map(|tab| tab.url.clone()).collect()
    }

    pub fn is_deserted(&self) -> bool {
        self.had_the_app && !self.sessions.values().any(|target| target.has_shown_the_app)
    }

    /// Our world in a frame.
    pub fn page(&self, frame: &str) -> Option<World> {
        let found = self.contexts.iter().rfind(|context| context.is_ours && context.frame == frame);
        found.map(|context| context.world.clone())
    }

    pub fn top_of(&self, tab: &str) -> Option<World> {
        self.page(&self.sessions.get(tab)?.id)
    }

    pub fn any_page(&self) -> Option<World> {
        self.own_worlds().pop()
    }

    pub fn app_pages(&self) -> Vec<World> {
        let tabs = self.sessions.iter().filter(|(_, target)| target.has_shown_the_app);
        tabs.filter_map(|(tab, _)| self.top_of(tab)).collect()
    }

    pub fn own_worlds(&self) -> Vec<World> {
        self.contexts.iter().filter(|context| context.is_ours).map(|context| context.world.clone()).collect()
    }

    /// The worlds of the app's own pages and workers.
    pub fn latches(&self) -> Vec<World> {
        let own = self.contexts.iter().filter(|context| !context.is_ours && context.is_the_apps);
        own.map(|context| context.world.clone()).collect()
    }
}

/// Gives a target our scripts and lets it run. `then` is called once it has them.
pub(super) fn set_up(
    browser: &Browser,
    options: &SentryOptions,
    session: &str,
    kind: &str,
    then: impl FnOnce(Reply) + Send + 'static,
) {
    let (cdp, channel) = (&browser.cdp, &browser.channel);
    let install = |source: String, world_name| {
        let mut script = page::AddScriptToEvaluateOnNewDocumentParams::new(source);
        (script.world_name, script.run_immediately) = (world_name, Some(true));
        cdp.tell(session, script);
    };
    let is_a_document = !kind.ends_with("worker");
    if kind != "worker" {
        // The browser's own interception misses what was loaded before it began, until the target asks for some too.
        cdp.tell(session, fetch::DisableParams::default());
        cdp.tell(session, Browser::intercept(&["none://none".to_owned()]));
    }
    if is_a_document {
        cdp.tell(session, page::EnableParams::default());
    }
    cdp.tell(session, runtime::EnableParams::default());
    cdp.tell(session, runtime::AddBindingParams::new(LATCH_BINDING));
    cdp.tell(session, auto_attach(&["iframe", "worker"]));
    if is_a_document {
        let binding = runtime::AddBindingParams {
            name: channel.clone(),
            execution_context_name: Some(channel.clone()),
        };
        cdp.tell(session, binding.clone());
        let (selector, origins) = (json!(options.selector), json!(options.rules.app_origins));
        let settings = format!("const CHANNEL = '{channel}', SELECTOR = {selector}, ORIGINS = {origins};");
        install(format!("(() => {{ {settings}\n{SIGHT_SCRIPT}}})()"), Some(channel.clone()));
        cdp.tell(session, binding);
        if !options.observe_only {
            // Before the page's own scripts, which may keep the browser's `fetch` for themselves.
            install(format!("if ({origins}.includes(origin)) {LATCH}"), None);
        }
    }
    cdp.ask(session, runtime::RunIfWaitingForDebuggerParams::default(), then);
}

/// Sets a world's latch, and gives it one if it has none.
pub(super) fn set_latch(browser: &Browser, world: &World, is_unseen: bool, shut: &Value) {
    begin(
        browser,
        world,
        format!("{{ const latch = {LATCH}; latch.begin({is_unseen}); latch.shut({shut}) }}"),
    );
}

pub(super) fn latch_call(call: &str) -> String {
    format!("globalThis[Symbol.for('openadapt.latch')]?.{call}")
}

/// An empty text takes the notice away.
pub(super) fn notify(browser: &Browser, page: &World, text: &str) -> mpsc::Receiver<Reply> {
    begin(browser, page, format!("oaf.notice({})", json!(text)))
}

/// Starts a script. Its result need not be waited for.
pub(super) fn begin(browser: &Browser, world: &World, source: String) -> mpsc::Receiver<Reply> {
    let mut evaluate = EvaluateParams::new(source);
    evaluate.context_id = Some(ExecutionContextId::new(world.id));
    let (tell, reply) = mpsc::channel();
    browser.cdp.ask(&world.session, evaluate, move |answer| drop(tell.send(answer)));
    reply
}

pub(super) fn evaluate(browser: &Browser, world: &World, source: String, limit: Duration) -> Option<Value> {
    begin(browser, world, source).recv_timeout(limit).ok()?.ok()
}
