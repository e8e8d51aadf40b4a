//! Takes a request apart into path segments and named fields, whatever its encoding.

mod calls;
mod graphql;

pub use calls::{asks_to_write, batched, call_name, calls, deletes, graphql_operation, label, reads};

use oaf_model::traffic::Request;
use serde_json::Value;
use url::Url;

/// The name of the one field that holds a body we cannot take apart.
pub const WHOLE_BODY: &str = "(body)";

/// A request as the browser shows it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Raw<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub content_type: &'a str,
    pub body: &'a [u8],
    pub navigation: bool,
}

/// Never fails: an address that does not parse gives a request that fits no shape.
pub fn parse(raw: Raw<'_>) -> Request {
    let mut request = address(raw.url);
    request.method = raw.method.to_ascii_uppercase();
    request.navigation = raw.navigation;
    let body = String::from_utf8_lossy(raw.body);
    let content_type = raw.content_type.to_ascii_lowercase();
    let fields = &mut request.fields;
    if let Some(json) = json_container(&body) {
        flatten(String::new(), json, fields);
    } else if content_type.starts_with("application/x-www-form-urlencoded") {
        url::form_urlencoded::parse(raw.body).for_each(|(name, value)| push(&name, &value, fields));
    } else if let Some(boundary) = boundary(raw.content_type) {
        multipart(&body, boundary, fields);
    } else if !body.is_empty() {
        fields.push((WHOLE_BODY.to_owned(), Value::from(body)));
    }
    describe_documents(fields, content_type.starts_with("application/graphql"));
    request
}

/// Adds what each GraphQL document among the fields asks for.
fn describe_documents(fields: &mut Vec<(String, Value)>, body_is_one: bool) {
    let mut described = Vec::new();
    for (name, value) in fields.iter() {
        let prefix = name.strip_suffix("query").filter(|prefix| prefix.is_empty() || prefix.ends_with('.'));
        let prefix = prefix.or((body_is_one && name == WHOLE_BODY).then_some(""));
        if let (Some(prefix), Some(text)) = (prefix, value.as_str()) {
            let chosen = fields.iter().find(|(other, _)| other.strip_prefix(prefix) == Some("operationName"));
            let chosen = chosen.and_then(|(_, chosen)| chosen.as_str()).filter(|chosen| !chosen.is_empty());
            graphql::describe(name, text, chosen, &mut described);
        }
    }
    fields.extend(described);
}

/// The origin, path and query of an address.
pub fn address(url: &str) -> Request {
    let mut request = Request::default();
    if let Ok(url) = Url::parse(url) {
        request.origin = url.origin().ascii_serialization();
        let decode = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
        request.path = url.path_segments().into_iter().flatten().map(decode).collect();
        url.query_pairs().for_each(|(name, value)| push(&name, &value, &mut request.fields));
    }
    request
}

/// The parts of a page's address. Single-page apps keep theirs after the `#`.
pub fn page_address(url: &str) -> Request {
    let mut page = address(url);
    if let Some((_, fragment)) = url.split_once('#') {
        let route = address(&format!("http://page/{}", fragment.trim_start_matches(['!', '/'])));
        page.path.extend(route.path);
        page.fields.extend(route.fields);
    }
    page
}

/// Whether a path segment names a record rather than a route: `7` or `K-2041`, but not `v2` or `form1.aspx`.
pub fn looks_like_an_id(segment: &str) -> bool {
    let digits = segment.bytes().filter(u8::is_ascii_digit).count();
    digits > 0 && (digits == segment.len() || digits >= 3)
}

fn json_container(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['{', '[']).then(|| serde_json::from_str(text).ok())?
}

/// Some apps put JSON inside one form field, so its members are listed as well.
fn push(name: &str, value: &str, fields: &mut Vec<(String, Value)>) {
    fields.push((name.to_owned(), Value::from(value)));
    if let Some(json) = json_container(value) {
        flatten(name.to_owned(), json, fields);
    }
}

fn flatten(name: String, value: Value, fields: &mut Vec<(String, Value)>) {
    let child = |part: &str| if name.is_empty() { part.to_owned() } else { format!("{name}.{part}") };
    match value {
        Value::Object(members) => {
            members.into_iter().for_each(|(key, member)| flatten(child(&key), member, fields))
        }
        Value::Array(items) => {
            items
                .into_iter()
                .enumerate()
                .for_each(|(index, item)| flatten(child(&index.to_string()), item, fields));
        }
        scalar => fields.push((name, scalar)),
    }
}

fn boundary(content_type: &str) -> Option<&str> {
    let (_, rest) = content_type.split_once("boundary=")?;
    rest.split(';').next().map(|boundary| boundary.trim().trim_matches('"'))
}

/// Only what a browser writes is read here: CRLF, quoted names, no nested parts.
fn multipart(body: &str, boundary: &str, fields: &mut Vec<(String, Value)>) {
    for part in body.split(&format!("--{boundary}")) {
        let Some((headers, content)) = part.split_once("\r\n\r\n") else { continue };
        let quoted = |key: &str| headers.split_once(key)?.1.split('"').next();
        if let Some(name) = quoted("; name=\"") {
            let content = content.strip_suffix("\r\n").unwrap_or(content);
            push(name, quoted("; filename=\"").unwrap_or(content), fields);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn fields(content_type: &str, body: &str) -> Value {
        let raw = Raw {
            method: "post",
            url: "http://a/x%20y/?q=1",
            content_type,
            body: body.as_bytes(),
            navigation: false,
        };
        let request = parse(raw);
        assert_eq!(request.path, ["x y", ""]);
        json!(request.fields)
    }

    #[test]
    fn reads_each_encoding() {
        let form = fields("application/x-www-form-urlencoded; charset=UTF-8", "a=%C3%A9+b");
        assert_eq!(form, json!([["q", "1"], ["a", "é b"]]));
        assert_eq!(fields("text/plain", r#"{"a":[{"b":2.5}]}"#), json!([["q", "1"], ["a.0.b", 2.5]]));
        let body = "--B\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\nx\r\n\r\ny\r\n--B--\r\n";
        assert_eq!(fields("multipart/form-data; boundary=B", body), json!([["q", "1"], ["a", "x\r\n\r\ny"]]));
        assert_eq!(fields("text/xml", "<a/>"), json!([["q", "1"], ["(body)", "<a/>"]]));
    }
}
