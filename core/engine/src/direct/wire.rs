//! Notes how a script sent a request: its encoding, and where each header came from, but no token's value.

use crate::names::has_word;
use crate::request::{Raw, address};
use oaf_model::direct::{Body, Source, Wire};
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// The browser's own, and those of tracing.
const LEFT_OUT: &str = "accept-encoding accept-language baggage cache-control connection content-length cookie \
    dnt host origin pragma priority referer sentry-trace traceparent tracestate user-agent";
const PLAIN: &str = "accept content-type prefer x-http-method-override x-requested-with";
/// A shorter cookie may equal a header by chance.
const LEAST_TOKEN: usize = 8;

/// `reads` are the addresses that scripts have read lately.
pub fn wire<'h>(raw: Raw, headers: impl Iterator<Item = (&'h String, &'h String)>, reads: &[String]) -> Wire {
    let headers: Vec<_> = headers.map(|(name, value)| (name.to_ascii_lowercase(), value.clone())).collect();
    let jar = super::header(&headers, "cookie").unwrap_or_default();
    let kind = raw.content_type.to_ascii_lowercase();
    let body = match serde_json::from_slice::<Value>(raw.body) {
        _ if raw.body.is_empty() => Body::Empty,
        Ok(document) if document.is_object() || document.is_array() => Body::Json(blanked(document)),
        _ if kind.starts_with("application/x-www-form-urlencoded") => Body::Form,
        _ if kind.starts_with("multipart/form-data") => Body::Multipart,
        _ => Body::Other,
    };
    let is_in = |list: &str, name: &str| list.split(' ').any(|listed| listed == name);
    let source = |(name, value): &(String, String)| {
        let is_echoed = |(_, own): &(&str, &str)| {
            own.len() >= LEAST_TOKEN && percent_decode_str(own).decode_utf8_lossy() == *value
        };
        let source = match jar.split(';').filter_map(|pair| pair.trim().split_once('=')).find(is_echoed) {
            _ if is_in(LEFT_OUT, name) || name.starts_with("sec-") => return None,
            // Its boundary is made anew.
            _ if name == "content-type" && body == Body::Multipart => return None,
            Some((cookie, _)) => Source::Cookie(cookie.to_owned()),
            _ if is_in(PLAIN, name) || name.ends_with("-version") => Source::Fixed(value.as_str().into()),
            _ if names_a_csrf_token(name) => Source::PageToken,
            _ if name == "authorization" && value.starts_with("Bearer ") => Source::Bearer,
            _ if names_the_request(name) && is_a_uuid(value) => Source::NewId,
            _ => Source::Unknown,
        };
        Some((name.clone(), source))
    };
    let own = address(raw.url);
    let is_plain = |part: &String| part.len() < 24 || is_a_uuid(part);
    let reads = reads.iter().map(|url| address(url));
    let reads = reads.filter(|read| read.origin == own.origin && read.path.iter().all(is_plain));
    Wire {
        query: own.fields.len(),
        headers: headers.iter().filter_map(source).collect(),
        reads: reads.map(|read| read.path).collect(),
        body,
    }
}

fn blanked(value: Value) -> Value {
    match value {
        Value::Object(members) => members.into_iter().map(|(key, member)| (key, blanked(member))).collect(),
        Value::Array(items) => items.into_iter().map(blanked).collect(),
        Value::String(_) => "".into(),
        Value::Number(_) => 0.into(),
        Value::Bool(_) => false.into(),
        Value::Null => Value::Null,
    }
}

/// As [`crate::request::parse`] names a member of a document.
pub(super) fn member_name(outer: &str, part: &str) -> String {
    if outer.is_empty() { part.to_owned() } else { format!("{outer}.{part}") }
}

pub(super) fn names_a_csrf_token(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    // Some frameworks name the token's field or header in a second meta tag.
    ["csrf", "xsrf", "verificationtoken", "authenticity_token"].iter().any(|word| name.contains(word))
        && !["param", "parameter", "header", "name"].iter().any(|word| name.ends_with(word))
}

pub(super) fn names_the_request(name: &str) -> bool {
    has_word(name, &["idempotency", "request", "correlation", "mutation"])
}

pub(super) fn is_a_uuid(text: &str) -> bool {
    text.len() == 36
        && text.matches('-').count() == 4
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}
