//! Reaches a tab through a CDP session that a host holds, such as one of Playwright's.
//!
//! The host sends what [`Relay::next`] gives it on its browser session, and hands back the answers and
//! the [`Relay::EVENTS`]. It knows no child sessions, so ours travel inside `Target.sendMessageToTarget`,
//! which is answered at once: a command that stalls in the page never holds up the host.

use crate::cdp::{BROWSER, lock};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

type Receiver = Box<dyn FnMut(Option<&[u8]>) + Send>;

/// One tab of a host's browser. It serves one run or one recording.
#[derive(Clone)]
pub struct Relay(Arc<Shared>);

struct Shared {
    tab: String,
    state: Mutex<State>,
    queued: Condvar,
    /// Taken before `state`, and held while a message is delivered, so that messages keep their order.
    receiver: Mutex<Option<Receiver>>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<RelayCall>,
    /// The session that each frame's session was announced on.
    parents: HashMap<String, String>,
    /// Our tab and the tabs that it has opened.
    tabs: HashSet<String>,
    /// The tabs that were open before us have all been listed.
    hears_new_tabs: bool,
    closed: bool,
}

/// A command for the host's browser session.
#[derive(Debug)]
#[non_exhaustive]
pub struct RelayCall {
    pub method: String,
    pub params: Value,
    id: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Notice {
    session_id: String,
    message: String,
    target_info: Value,
}

impl std::fmt::Debug for Relay {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Relay").field(&self.0.tab).finish()
    }
}

impl Relay {
    /// The events of the browser session that the host must pass to [`Relay::heard`].
    pub const EVENTS: [&str; 5] = [
        "Fetch.requestPaused",
        "Target.attachedToTarget",
        "Target.detachedFromTarget",
        "Target.receivedMessageFromTarget",
        "Target.targetCreated",
    ];

    /// `tab` is the page's CDP target id.
    pub fn new(tab: impl Into<String>) -> Self {
        let tab = tab.into();
        let state = Mutex::new(State { tabs: HashSet::from([tab.clone()]), ..State::default() });
        Self(Arc::new(Shared { tab, state, queued: Condvar::new(), receiver: Mutex::new(None) }))
    }

    /// The next command to send, if one comes in time.
    pub fn next(&self, wait: Duration) -> Option<RelayCall> {
        let waited =
            self.0.queued.wait_timeout_while(lock(&self.0.state), wait, |state| state.queue.is_empty());
        waited.unwrap_or_else(PoisonError::into_inner).0.queue.pop_front()
    }

    /// `answer` is the command's result as JSON, or the browser's complaint.
    pub fn answered(&self, call: &RelayCall, answer: Result<&str, &str>) {
        let mut receiver = lock(&self.0.receiver);
        lock(&self.0.state).hears_new_tabs |= call.method == "Target.setDiscoverTargets";
        let message = match answer {
            // The real answer comes as an event.
            Ok(_) if call.method == "Target.sendMessageToTarget" => return,
            Ok(result) => format!(r#"{{"id":{},"result":{result}}}"#, call.id),
            Err(why) => json!({"id": call.id, "error": {"message": why}}).to_string(),
        };
        receiver.iter_mut().for_each(|receive| receive(Some(message.as_bytes())));
    }

    /// `params` is the event's content as JSON.
    pub fn heard(&self, method: &str, params: &str) {
        let mut receiver = lock(&self.0.receiver);
        let message = lock(&self.0.state).flatten(BROWSER, method, params);
        self.0.queued.notify_all();
        if let (Some(receive), Some(message)) = (receiver.as_mut(), message) {
            receive(Some(message.as_bytes()));
        }
    }

    /// The host's session has ended.
    pub fn close(&self) {
        let mut receiver = lock(&self.0.receiver);
        lock(&self.0.state).closed = true;
        receiver.take().into_iter().for_each(|mut receive| receive(None));
    }

    pub(crate) fn tab(&self) -> &str {
        &self.0.tab
    }

    pub(crate) fn connect(&self, mut receive: Receiver) {
        let mut receiver = lock(&self.0.receiver);
        let closed = lock(&self.0.state).closed;
        if closed { receive(None) } else { *receiver = Some(receive) }
    }

    /// Queues one of our messages, which names its session in the flat way.
    pub(crate) fn send(&self, message: &str) {
        let mut message: Value = serde_json::from_str(message).unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (mut session, mut method) = (text(&message["sessionId"]), text(&message["method"]));
        let (id, mut params) = (message["id"].as_u64().unwrap_or_default(), message["params"].take());
        if let Some(flatten) = params.get_mut("flatten") {
            *flatten = false.into();
        }
        // The browser attaches by itself only in the flat way, so we attach to each tab as it is announced.
        if session == BROWSER && method == "Target.setAutoAttach" {
            method = "Target.setDiscoverTargets".to_owned();
            params = json!({"discover": true, "filter": [{"type": "page"}]});
        }
        let mut state = lock(&self.0.state);
        let mut inner_id = id;
        while session != BROWSER {
            let inner = json!({"id": std::mem::take(&mut inner_id), "method": method, "params": params});
            params = json!({"sessionId": session, "message": inner.to_string()});
            method = "Target.sendMessageToTarget".to_owned();
            session = state.parents.get(&session).cloned().unwrap_or_default();
        }
        state.queue.push_back(RelayCall { method, params, id });
        self.0.queued.notify_all();
    }
}

impl State {
    /// The event as a flat connection would have carried it.
    fn flatten(&mut self, session: &str, method: &str, params: &str) -> Option<String> {
        let notice = || serde_json::from_str::<Notice>(params).ok();
        match method {
            "Target.receivedMessageFromTarget" => {
                let Notice { session_id, message, .. } = notice()?;
                #[derive(Deserialize)]
                struct Event<'a> {
                    method: &'a str,
                    params: &'a RawValue,
                }
                match serde_json::from_str::<Event>(&message) {
                    Ok(event) => self.flatten(&session_id, event.method, event.params.get()),
                    // An answer is known by its id alone.
                    Err(_) => Some(message.clone()),
                }
            }
            "Target.targetCreated" => {
                let target = notice()?.target_info;
                let id = target["targetId"].as_str()?;
                if self.hears_new_tabs && self.tabs.contains(target["openerId"].as_str()?) {
                    self.tabs.insert(id.to_owned());
                    let params = json!({"targetId": id, "flatten": false});
                    self.queue.push_back(RelayCall { method: "Target.attachToTarget".into(), params, id: 0 });
                }
                None
            }
            "Target.attachedToTarget" if session == BROWSER => {
                let Notice { session_id, target_info, .. } = notice()?;
                let is_new = self.hears_new_tabs;
                let params =
                    json!({"sessionId": session_id, "targetInfo": target_info, "waitingForDebugger": is_new});
                Some(json!({"method": method, "params": params}).to_string())
            }
            _ => {
                if method == "Target.attachedToTarget" {
                    self.parents.insert(notice()?.session_id, session.to_owned());
                }
                Some(format!(
                    r#"{{"sessionId":{},"method":{},"params":{params}}}"#,
                    json!(session),
                    json!(method)
                ))
            }
        }
    }
}
