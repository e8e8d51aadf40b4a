//! A host's own HTTP client, for a source that needs its cookies, certificates or proxy.

use std::sync::Arc;
use std::time::Duration;

/// One request. A redirect must be handed back, not followed.
#[non_exhaustive]
#[derive(Default)]
pub struct HttpCall {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub timeout: Duration,
}

/// The status, the headers and the decoded body.
pub type HttpReply = (u16, Vec<(String, String)>, Vec<u8>);

type Send = dyn Fn(HttpCall) -> Result<HttpReply, String> + std::marker::Send + Sync;

/// Sends requests in place of our client. An error must hold no secret and no record value.
#[derive(Clone)]
pub struct Transport(Arc<Send>);

impl Transport {
    pub fn new(send: Box<Send>) -> Self {
        Self(send.into())
    }

    pub fn send(&self, call: HttpCall) -> Result<HttpReply, String> {
        (self.0)(call)
    }
}

impl PartialEq for Transport {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Transport {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Transport")
    }
}
