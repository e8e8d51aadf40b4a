//! Numbers commands and matches replies to them. Nothing here waits.

use crate::events::Event;
use chromiumoxide_types::Command;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use tokio::sync::mpsc::UnboundedSender;

/// The session of the browser itself, as against that of a tab.
pub(crate) const BROWSER: &str = "";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Failure {
    #[error("the browser has closed")]
    Closed,
    #[error("the browser did not answer in time")]
    Late,
    /// The page was replaced, or began to be, before it answered.
    #[error("another page has loaded")]
    Left,
    #[error("the browser refused a command: {0}")]
    Refused(String),
    #[error("the page could not be read: {0}")]
    Script(String),
    #[error("{0}")]
    App(String),
}

pub(crate) type Reply = Result<Value, Failure>;
type Callback = Box<dyn FnOnce(Reply) + Send>;

pub(crate) struct Cdp(Mutex<Option<Open>>);

struct Open {
    outgoing: UnboundedSender<String>,
    last_id: u64,
    waiting: HashMap<u64, Callback>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Envelope {
    id: Option<u64>,
    result: Value,
    error: Option<Value>,
    method: String,
    session_id: String,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cdp {
    pub fn new(outgoing: UnboundedSender<String>) -> Self {
        Self(Mutex::new(Some(Open { outgoing, last_id: 0, waiting: HashMap::new() })))
    }

    /// Sends a command whose reply does not matter.
    pub fn tell(&self, session: &str, command: impl Command) {
        self.ask(session, command, drop);
    }

    /// `then` runs on the reading thread, after every earlier event, and must not wait.
    pub fn ask(&self, session: &str, command: impl Command, then: impl FnOnce(Reply) + Send + 'static) {
        let mut message = json!({"method": command.identifier(), "params": command});
        if session != BROWSER {
            message["sessionId"] = session.into();
        }
        let mut guard = lock(&self.0);
        let Some(open) = guard.as_mut() else {
            drop(guard);
            return then(Err(Failure::Closed));
        };
        open.last_id += 1;
        message["id"] = open.last_id.into();
        open.waiting.insert(open.last_id, Box::new(then));
        let _ = open.outgoing.send(message.to_string());
    }

    /// Delivers a reply, or returns an event with its session.
    pub fn receive(&self, message: &[u8]) -> Option<(String, Event)> {
        let repaired = without_lone_surrogates(message);
        let message = repaired.as_deref().unwrap_or(message);
        let envelope: Envelope = serde_json::from_slice(message).ok()?;
        let Some(id) = envelope.id else {
            return Some((envelope.session_id, Event::decode(&envelope.method, message)?));
        };
        let then = lock(&self.0).as_mut()?.waiting.remove(&id)?;
        then(match envelope.error {
            Some(error) => Err(Failure::Refused(error["message"].as_str().unwrap_or_default().to_owned())),
            None => Ok(envelope.result),
        });
        None
    }

    /// Ends the connection once what was sent has gone, and fails every open command.
    pub fn close(&self) {
        let open = lock(&self.0).take();
        open.into_iter()
            .flat_map(|open| open.waiting.into_values())
            .for_each(|then| then(Err(Failure::Closed)));
    }
}

/// A page's strings may hold half a surrogate pair, which must not cost us the whole message.
fn without_lone_surrogates(message: &[u8]) -> Option<Vec<u8>> {
    let unit = |at: usize| {
        let digits = message.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut repaired: Option<Vec<u8>> = None;
    let mut at = 0;
    while at < message.len() {
        if message[at] != b'\\' {
            at += 1;
            continue;
        }
        match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => at += 10,
            Some(0xD800..=0xDFFF) => {
                repaired.get_or_insert_with(|| message.to_vec())[at..at + 6].copy_from_slice(b"\\ufffd");
            }
            _ => {}
        }
        at += 2;
    }
    repaired
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        assert_eq!(without_lone_surrogates(br#""\ud83d\ude00 \\ud83d""#), None);
        assert_eq!(without_lone_surrogates(br#""\ud83d \ude00""#).unwrap(), br#""\ufffd \ufffd""#);
    }
}
