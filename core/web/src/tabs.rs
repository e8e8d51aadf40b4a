//! What is known about our tabs, as a function of the events so far.

use crate::browser::files::Files;
use crate::browser::frames::FrameDocument;
use crate::events::{Event, Network, Said, Stage};
use chromiumoxide_cdp::cdp::browser_protocol::input::DragData;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

/// A navigation that was asked for and has not begun by now was called off.
const START_WAIT: Duration = Duration::from_secs(1);
/// Scripts that start on `load` get this long; a slow image gets no more.
const LOAD_WAIT: Duration = Duration::from_secs(1);
/// How long one of the page's own requests is waited for.
pub(crate) const REQUEST_WAIT: Duration = Duration::from_secs(2);
/// How long its body is waited for. One that takes longer may be a stream.
const BODY_WAIT: Duration = Duration::from_millis(500);
/// A request that is open for longer is a long poll, and no sign of work.
const REQUEST_BUSY: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Tabs {
    /// Oldest first.
    pub list: Vec<Tab>,
    /// The session of each cross-site frame, with that of its tab.
    pub frames: HashMap<String, String>,
    /// A document's number is its place here, counting from one.
    pub frame_documents: Vec<FrameDocument>,
    /// The browser context of our tabs, in a browser of our own.
    pub private_context: Option<String>,
    pub files: Files,
    /// What the browser's latest drag carries.
    pub dragged: Option<DragData>,
    /// The targets of other people's tabs.
    pub foreign: HashSet<String>,
    /// Counts the events after which the screen may differ.
    pub changes: u64,
    pub landing: Landing,
    pub closed: bool,
}

/// How far the latest input has got.
#[derive(Clone, Default)]
pub(crate) struct Landing {
    pub token: u64,
    pub touched: bool,
    pub landed: bool,
    pub missed: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Requested(Instant),
    Fetching,
    Parsing,
    Parsed(Instant),
    Loaded,
}

pub(crate) struct Tab {
    /// Also the id of its main frame.
    pub target: String,
    pub session: String,
    /// Our isolated world in the main frame.
    pub context: Option<String>,
    /// Our isolated world in each other frame, with that frame's session.
    pub frame_contexts: Vec<(String, String)>,
    pub phase: Phase,
    pub url: String,
    /// The address for which the browser shows its own error page.
    pub unreachable: Option<String>,
    pub status: u16,
    pub crashed: bool,
    coming_status: u16,
    requests: HashMap<String, OpenRequest>,
    /// Addresses that have outlasted their wait, and are not waited for again.
    slow: HashSet<String>,
}

struct OpenRequest {
    address: String,
    /// The frame that it loads, if it loads one.
    frame: Option<String>,
    wait_until: Instant,
    busy_until: Instant,
}

impl Tabs {
    /// The newest live tab.
    pub fn active(&self) -> Option<&Tab> {
        self.list.last()
    }

    /// The tab that has this session, or has a frame that does.
    pub fn by_session(&self, session: &str) -> Option<&Tab> {
        let session = self.frames.get(session).map_or(session, String::as_str);
        self.list.iter().find(|tab| tab.session == session)
    }

    pub fn has_target(&self, target: &str) -> bool {
        self.list.iter().any(|tab| tab.target == target)
    }

    pub fn apply(&mut self, session: &str, event: &Event, world: &str) {
        match event {
            Event::Closed => self.closed = true,
            Event::Detached(gone) => {
                self.list.retain(|tab| tab.session != gone.session_id);
                self.frames.remove(&gone.session_id);
                self.list.iter_mut().for_each(|tab| tab.apply_to_frames(&gone.session_id, event, world));
            }
            Event::FileChooserOpened(field) => self.files.chooser = Some(*field),
            Event::DragCaught(data) => self.dragged = Some(data.clone()),
            Event::DownloadBegan => self.files.downloads_begun += 1,
            Event::DownloadEnded { whole } => {
                self.files.downloads_ended += 1;
                self.files.download_failed |= !whole;
            }
            Event::Said(Said::Landing { token, stage, why }) if *token == self.landing.token => match stage {
                Stage::Touched => self.landing.touched = true,
                Stage::Landed => self.landing.landed = true,
                Stage::Missed => self.landing.missed.clone_from(why),
            },
            _ => {
                let own = self.frames.get(session).map_or(session, String::as_str);
                if let Some(tab) = self.list.iter_mut().find(|tab| tab.session == own) {
                    tab.apply_to_frames(session, event, world);
                    // Of what a cross-site frame does, only its requests are the tab's concern.
                    let is_a_request = matches!(
                        event,
                        Event::RequestStarted(_)
                            | Event::ResponseStarted(_)
                            | Event::RequestFinished(_)
                            | Event::RequestFailed(_)
                            | Event::LoadEnded(_)
                    );
                    if own == session || is_a_request {
                        tab.apply(event, world);
                    }
                    if own == session && matches!(event, Event::Navigated(frame) if frame.id == tab.target) {
                        self.frame_documents.clear();
                    }
                }
            }
        }
        self.changes += u64::from(matches!(
            event,
            Event::Closed
                | Event::Attached(_)
                | Event::Detached(_)
                | Event::Crashed
                | Event::Navigated(_)
                | Event::NavigatedWithin(_)
                | Event::LoadEnded(_)
                | Event::RequestFinished(_)
                | Event::RequestFailed(_)
                | Event::DialogClosed(_)
                | Event::Said(Said::Changed)
        ));
    }
}

impl Tab {
    pub fn new(target: String, session: String, phase: Phase) -> Self {
        Self {
            target,
            session,
            context: None,
            frame_contexts: Vec::new(),
            phase,
            url: String::new(),
            unreachable: None,
            status: 0,
            crashed: false,
            coming_status: 0,
            requests: HashMap::new(),
            slow: HashSet::new(),
        }
    }

    /// A new page is on its way, and commands to this one may stall until it has come.
    pub fn is_navigating(&self) -> bool {
        match self.phase {
            Phase::Requested(since) => since.elapsed() < START_WAIT,
            Phase::Fetching | Phase::Parsing => true,
            Phase::Parsed(_) | Phase::Loaded => false,
        }
    }

    /// Something has begun so recently that it is worth waiting for.
    pub fn is_working(&self) -> bool {
        let now = Instant::now();
        matches!(self.phase, Phase::Parsed(since) if since.elapsed() < LOAD_WAIT)
            || self.requests.values().any(|request| now < request.wait_until)
    }

    pub fn is_busy(&self) -> bool {
        let now = Instant::now();
        self.is_navigating()
            || self.is_working()
            || self.requests.values().any(|request| now < request.busy_until)
    }

    pub fn has_context(&self, context: &str) -> bool {
        self.context.as_deref() == Some(context) || self.frame_contexts.iter().any(|(_, own)| own == context)
    }

    fn apply_to_frames(&mut self, session: &str, event: &Event, world: &str) {
        match event {
            Event::ContextCreated(context)
                if context.name == world && context.aux_data.frame_id != self.target =>
            {
                self.frame_contexts.push((session.to_owned(), context.unique_id.clone()));
            }
            Event::ContextDestroyed(id) => self.frame_contexts.retain(|(_, context)| context != id),
            Event::ContextsCleared | Event::Detached(_) => {
                self.frame_contexts.retain(|(own, _)| own != session)
            }
            _ => {}
        }
    }

    fn apply(&mut self, event: &Event, world: &str) {
        let now = Instant::now();
        match event {
            Event::Crashed => self.crashed = true,
            Event::ContextCreated(context)
                if context.name == world && context.aux_data.frame_id == self.target =>
            {
                self.context = Some(context.unique_id.clone());
            }
            Event::ContextDestroyed(id) if self.context.as_ref() == Some(id) => self.context = None,
            Event::ContextsCleared => self.context = None,
            Event::NavigationRequested(frame)
                if frame.frame_id == self.target
                    && frame.disposition == "currentTab"
                    && self.phase != Phase::Fetching =>
            {
                self.phase = Phase::Requested(now);
            }
            Event::LoadStarted(frame) if frame.frame_id == self.target && self.phase != Phase::Parsing => {
                self.phase = Phase::Fetching;
            }
            Event::Navigated(frame) if frame.id == self.target => {
                self.phase = Phase::Parsing;
                self.url.clone_from(&frame.url);
                self.unreachable.clone_from(&frame.unreachable_url);
                self.status = std::mem::take(&mut self.coming_status);
                self.crashed = false;
                self.requests.clear();
            }
            Event::NavigatedWithin(frame)
                if frame.frame_id == self.target && self.phase != Phase::Parsing =>
            {
                self.phase = Phase::Loaded;
            }
            Event::Parsed if self.phase == Phase::Parsing => self.phase = Phase::Parsed(now),
            Event::Loaded if matches!(self.phase, Phase::Parsed(_)) => self.phase = Phase::Loaded,
            Event::LoadEnded(frame) if frame.frame_id != self.target => {
                self.requests.retain(|_, request| request.frame.as_ref() != Some(&frame.frame_id));
            }
            Event::LoadEnded(_) if !matches!(self.phase, Phase::Requested(_)) => self.phase = Phase::Loaded,
            Event::RequestStarted(network) => self.request_started(network, now),
            Event::ResponseStarted(network) => {
                if network.r#type == "Document" && network.frame_id == self.target {
                    self.coming_status = network.response.status;
                } else if let Some(request) = self.requests.get_mut(&network.request_id) {
                    request.wait_until = request.wait_until.min(now + BODY_WAIT);
                    request.busy_until = request.busy_until.min(now + REQUEST_WAIT);
                }
            }
            Event::RequestFinished(network) | Event::RequestFailed(network) => {
                // A navigation that fails while the old page still loads ends with no other sign.
                let failed_page = matches!(event, Event::RequestFailed(_)) && network.r#type == "Document";
                match self.requests.remove(&network.request_id) {
                    Some(request) if now > request.wait_until => drop(self.slow.insert(request.address)),
                    None if failed_page && self.phase == Phase::Fetching => self.phase = Phase::Parsed(now),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn request_started(&mut self, network: &Network, now: Instant) {
        let frame = (network.r#type == "Document").then(|| network.frame_id.clone());
        let counts = match network.r#type.as_str() {
            "XHR" | "Fetch" => true,
            // A worker's script has no loader, and its end is told to the worker alone.
            "Script" => !network.loader_id.is_empty(),
            "Document" => network.frame_id != self.target,
            _ => false,
        };
        if counts {
            let address = network.request.url.split('?').next().unwrap_or_default().to_owned();
            let wait_until =
                if self.slow.remove(&address) { now + BODY_WAIT / 5 } else { now + REQUEST_WAIT };
            let request = OpenRequest { address, frame, wait_until, busy_until: now + REQUEST_BUSY };
            self.requests.insert(network.request_id.clone(), request);
        }
    }
}
