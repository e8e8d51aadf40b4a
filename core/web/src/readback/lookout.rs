//! Keeps the reading browser from writing, and notes what may have left its page incomplete.

use crate::browser::{Browser, Listener};
use crate::cdp::{BROWSER, lock};
use crate::events::{Event, Network, Paused};
use crate::sender::refusal;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::ContinueRequestParams;
use chromiumoxide_cdp::cdp::browser_protocol::network::ErrorReason;
use chromiumoxide_cdp::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use oaf_engine::fence::is_read;
use oaf_engine::text::fits;
use oaf_engine::value::display;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

pub(super) struct Lookout {
    /// Of the record's page and of the sign-in page.
    origins: [String; 2],
    read_posts: Vec<String>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The name and password, from the press of the button until the password has gone out.
    credentials: Option<(String, String)>,
    /// The page's own requests for data that are under way.
    fetches: HashSet<String>,
    trouble: Option<Trouble>,
}

/// Why a page may not have got its data, the gravest last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(super) enum Trouble {
    #[error("the app refused one of the page's own requests")]
    Refused,
    #[error("the page's {0} was held back; if it only reads, list it in `read_post_paths`")]
    Held(String),
    #[error("one of the page's own requests failed")]
    Failed,
}

impl Lookout {
    pub fn new(origins: [String; 2], read_posts: Vec<String>) -> Self {
        Self { origins, read_posts, state: Mutex::default() }
    }

    pub fn allow_sign_in(&self, credentials: Option<(String, String)>) {
        lock(&self.state).credentials = credentials;
    }

    pub fn forget_troubles(&self) {
        *lock(&self.state) = State::default();
    }

    pub fn trouble(&self) -> Option<Trouble> {
        lock(&self.state).trouble.clone()
    }

    fn passes(&self, paused: &Paused) -> bool {
        if is_read(&paused.request.method) {
            return true;
        }
        let request = paused.parse();
        let path = format!("/{}", request.path.join("/"));
        let is_the_app = self.origins.contains(&request.origin);
        let is_listed = |pattern: &String| {
            let same = |address: &str| fits(pattern.trim_end_matches('/'), address.trim_end_matches('/'));
            (is_the_app && same(&path))
                || (pattern.starts_with("http") && same(&format!("{}{path}", request.origin)))
        };
        if request.method == "POST" && self.read_posts.iter().any(is_listed) {
            return true;
        }
        let mut state = lock(&self.state);
        if let Some((name, password)) = state.credentials.as_ref().filter(|_| is_the_app) {
            let carries = |text: &String| request.fields.iter().any(|(_, value)| display(value) == *text);
            if carries(password) || paused.request.header("authorization").is_some() {
                state.credentials = None;
                return true;
            }
            // Some pages send a digest of the password, or the name first.
            if carries(name) {
                return true;
            }
        }
        if paused.resource_type != "Ping" {
            let shape =
                request.path.iter().map(|part| if oaf_engine::text::has_digit(part) { "*" } else { part });
            let origin = if is_the_app { "" } else { &request.origin };
            let held =
                Trouble::Held(format!("{} {origin}/{}", request.method, shape.collect::<Vec<_>>().join("/")));
            state.trouble = state.trouble.take().max(Some(held));
        }
        false
    }

    /// Follows the requests by which a page gets its data from the app.
    fn began(&self, paused: &Paused) {
        let request = &paused.request;
        let is_to_the_app = self.origins.iter().any(|origin| request.url.starts_with(&format!("{origin}/")));
        if matches!(paused.resource_type.as_str(), "XHR" | "Fetch")
            && (is_to_the_app || request.method == "POST")
        {
            lock(&self.state).fetches.extend(paused.network_id.clone());
        }
    }

    fn ended(&self, network: &Network, trouble: Option<Trouble>) {
        let mut state = lock(&self.state);
        if state.fetches.remove(&network.request_id) {
            state.trouble = state.trouble.take().max(trouble);
        }
    }
}

impl Listener for Lookout {
    fn hear(&self, browser: &Arc<Browser>, session: &str, event: Event) {
        match event {
            Event::Paused(paused) if self.passes(&paused) => {
                self.began(&paused);
                browser.cdp.tell(BROWSER, ContinueRequestParams::new(paused.request_id));
            }
            Event::Paused(paused) => {
                browser.cdp.tell(BROWSER, refusal(&paused, ErrorReason::BlockedByClient))
            }
            // What the next page posts is no part of the sign-in.
            Event::Navigated(frame) if browser.look(|tabs| tabs.has_target(&frame.id)) => {
                self.allow_sign_in(None)
            }
            Event::ResponseStarted(network) => match network.response.status {
                408 | 429 | 500.. => self.ended(&network, Some(Trouble::Failed)),
                400 | 401 | 403 => self.ended(&network, Some(Trouble::Refused)),
                _ => {}
            },
            // A page often calls off a request of its own, in favour of a newer one.
            Event::RequestFailed(network) if !network.canceled => self.ended(&network, Some(Trouble::Failed)),
            Event::RequestFinished(network) | Event::RequestFailed(network) => self.ended(&network, None),
            Event::DialogOpened(dialog) => {
                let accept = dialog.r#type == "beforeunload";
                browser.cdp.tell(session, HandleJavaScriptDialogParams::new(accept));
            }
            _ => {}
        }
    }
}
