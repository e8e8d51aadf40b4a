//! Replies, all with the same protective headers.

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::{Value, json};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src blob: data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub type Reply = Response<Full<Bytes>>;
pub type Answer<T = Reply> = Result<T, Refused>;

pub struct Refused {
    pub status: StatusCode,
    message: String,
}

pub fn refuse(status: StatusCode, message: impl Into<String>) -> Refused {
    Refused { status, message: message.into() }
}

/// The request was understood, and cannot be done as things stand.
pub fn conflict(message: impl Into<String>) -> Refused {
    refuse(StatusCode::CONFLICT, message)
}

impl From<Refused> for Reply {
    fn from(refused: Refused) -> Self {
        let mut reply = json(&json!({"message": sentence(&refused.message)}));
        *reply.status_mut() = refused.status;
        reply
    }
}

pub fn bytes(content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    for (name, value) in HEADERS {
        reply.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    reply
}

pub fn json(value: &Value) -> Reply {
    bytes("application/json", value.to_string())
}

/// A clause with a capital and a full stop.
pub fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
