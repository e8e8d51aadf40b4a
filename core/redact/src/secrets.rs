//! Sessions, tokens and passwords: in addresses, headers and JSON members, and by their own shapes.

use crate::{Kind, Span, compiled, is_listed, settled};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

/// A name with one of these in it is a credential's, whatever the app.
const TELLING_PARTS: &str = "token csrf xsrf secret passw sessid sessionid session_id apikey api_key api-key \
    signature credential";
const PARAMS: &str = "pwd sig";
/// Some apps mean something else by these.
const KEEPABLE: &str = "auth code session sid state";
const HEADERS: &str = "authorization proxy-authorization cookie set-cookie x-api-key x-auth-token x-csrf-token \
    x-xsrf-token x-amz-security-token";
const MEMBERS: &str = "access_token api_key client_secret csrf_token csrf_token_form id_token jsessionid password \
    phpsessid refresh_token token token_main";

/// An address's host, or a parameter's name. Either may be inside another address, and so escaped.
static HOST_OR_PARAM: LazyLock<Regex> = LazyLock::new(|| {
    compiled(r"://(?:[^/\s@]{1,256}@)?([\w.:-]+)|(?i)(?:^|[?&#;\s]|%3f|%26|%23)([\w.\[\]-]{1,64})(?:=|%3d)")
});
static END_OF_VALUE: LazyLock<Regex> = LazyLock::new(|| compiled(r#"(?i)[?&#;\s"'<>]|%26|%23|%3f|%3b|$"#));
static HEADER: LazyLock<Regex> = LazyLock::new(|| compiled(r"([A-Za-z][A-Za-z0-9-]*)[ \t]*:[ \t]*"));
static SHAPES: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let shapes = [
        ("bearer", r"\bBearer +([\w.~+/=-]{8,})"),
        ("jwt", r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
        ("aws_access_key", r"\bA[KS]IA[A-Z0-9]{16}\b"),
        ("github_token", r"\b(?:gh[a-z]|github_pat)_\w{22,}"),
        ("slack_token", r"\bxox[a-z]-[\w-]{10,}"),
        ("api_key", r"\b[sr]k[-_](?:ant|live|test|proj)[-_][\w-]{12,}"),
        ("private_key", r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*-----|$)"),
        ("url_password", r#"://[^/\s:@]{0,256}:([^/\s<"]{1,256})@"#),
    ];
    shapes.into_iter().map(|(name, pattern)| (name, compiled(pattern))).collect()
});

/// The names that a site adds to the built-in ones, as in `report-redaction.json`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Secrets {
    params: Vec<String>,
    headers: Vec<String>,
    /// By host, with or without its port.
    apps: BTreeMap<String, App>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct App {
    params: Vec<String>,
    keep: Vec<String>,
}

/// Where something was taken out of a document, and why. Never the value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Redaction {
    pub pointer: String,
    pub reason: String,
}

impl Redaction {
    /// `state=NY` and `code=99213` are taken out to be safe.
    pub fn is_surely_a_secret(&self) -> bool {
        !self.reason.strip_prefix("url_param:").is_some_and(|name| is_listed(KEEPABLE, name))
    }
}

impl Secrets {
    pub fn from_policy(policy: Value) -> Result<Self, String> {
        if !policy.is_object() {
            return Err("a policy is an object with params, headers or apps".to_owned());
        }
        let secrets: Self = serde_json::from_value(policy).map_err(|why| why.to_string())?;
        let mut kept = secrets.apps.values().flat_map(|app| &app.keep);
        match kept.find(|name| !is_listed(KEEPABLE, &name.trim().to_lowercase())) {
            Some(name) => Err(format!("{name} cannot be kept; keep takes only these: {KEEPABLE}")),
            None => Ok(secrets),
        }
    }

    /// Takes the secrets out of a document, and nothing else.
    pub fn redact(&self, document: &mut Value) -> Vec<Redaction> {
        let mut found = Vec::new();
        self.visit(document, "", "", &mut found);
        found.dedup();
        found
    }

    fn visit(&self, value: &mut Value, name: &str, pointer: &str, found: &mut Vec<Redaction>) {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.visit(item, name, &format!("{pointer}/{index}"), found);
                }
            }
            Value::Object(members) => {
                let pair = members.get("name").and_then(Value::as_str).map(str::to_lowercase);
                for (key, member) in members.iter_mut() {
                    let name = pair.clone().filter(|_| key == "value").unwrap_or_else(|| key.to_lowercase());
                    self.visit(member, &name, &below(pointer, key), found);
                }
            }
            Value::String(text) => {
                let reasons = RefCell::new(Vec::new());
                *text = settled(text, |text| {
                    let secrets = self.find_in_member(name, text).into_iter();
                    let (ranges, why): (Vec<_>, Vec<_>) = secrets.unzip();
                    reasons.borrow_mut().extend(why);
                    crate::merged(
                        text,
                        ranges.into_iter().map(|range| Span { range, kind: Kind::Secret }).collect(),
                    )
                });
                let reasons = reasons.into_inner().into_iter();
                found.extend(reasons.map(|reason| Redaction { pointer: pointer.to_owned(), reason }));
            }
            _ => {}
        }
    }

    fn find_in_member(&self, name: &str, text: &str) -> Vec<(Range<usize>, String)> {
        if self.is_a_header(name) {
            return in_header(name, text, 0);
        }
        if is_listed(MEMBERS, name) {
            return is_open(text).then(|| (0..text.len(), format!("key:{name}"))).into_iter().collect();
        }
        self.find(text)
    }

    /// The bytes of each secret, and the reason.
    pub(crate) fn find(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let (bytes, mut found) = (text.as_bytes(), Vec::new());
        let mut done = 0;
        for (name, whole) in HEADER.captures_iter(bytes).filter_map(|all| all.get(1).zip(all.get(0))) {
            let (name, start) = (text[name.range()].to_lowercase(), whole.end());
            if start > done && self.is_a_header(&name) {
                done =
                    text[start..].find(['\r', '\n', '\'', '"']).map_or(text.len(), |length| start + length);
                found.extend(in_header(&name, &text[start..done], start));
            }
        }
        let (mut app, mut done) = (None, 0);
        for all in HOST_OR_PARAM.captures_iter(bytes) {
            if let Some(host) = all.get(1).map(|host| &text[host.range()]) {
                let named =
                    |wanted: &str| self.apps.iter().find(|(host, _)| host.eq_ignore_ascii_case(wanted));
                app = named(host).or_else(|| named(host.split(':').next()?)).map(|(_, app)| app);
            }
            let Some((name, whole)) = all.get(2).zip(all.get(0)) else { continue };
            let (name, start) = (text[name.range()].to_lowercase(), whole.end());
            if start > done && self.is_a_param(&name, app) {
                done = END_OF_VALUE.find_at(bytes, start).map_or(text.len(), |end| end.start());
                found.extend(is_open(&text[start..done]).then(|| (start..done, format!("url_param:{name}"))));
            }
        }
        for (name, shape) in SHAPES.iter() {
            let secrets = shape.captures_iter(bytes).filter_map(|all| all.get(1).or(all.get(0)));
            found.extend(secrets.map(|secret| (secret.range(), format!("pattern:{name}"))));
        }
        found
    }

    fn is_a_header(&self, name: &str) -> bool {
        is_listed(HEADERS, name) || has(&self.headers, name)
    }

    fn is_a_param(&self, name: &str, app: Option<&App>) -> bool {
        let is_built_in = TELLING_PARTS.split(' ').any(|part| name.contains(part))
            || is_listed(PARAMS, name)
            || is_listed(KEEPABLE, name);
        (is_built_in || has(&self.params, name) || app.is_some_and(|app| has(&app.params, name)))
            && !app.is_some_and(|app| has(&app.keep, name))
    }
}

/// The scheme of an authorization and the names of cookies stay. `value` begins at `start`.
fn in_header(name: &str, value: &str, start: usize) -> Vec<(Range<usize>, String)> {
    let mut parts = Vec::new();
    if name.ends_with("cookie") && value.contains('=') {
        let mut at = 0;
        for pair in value.split(';').take(if name == "cookie" { usize::MAX } else { 1 }) {
            parts.extend(pair.find('=').map(|sign| at + sign + 1..at + pair.len()));
            at += pair.len() + 1;
        }
    } else {
        let scheme = value.find(' ').filter(|&end| name.ends_with("authorization") && end < 16);
        parts.push(scheme.map_or(0, |end| end + 1)..value.len());
    }
    parts.retain(|part| is_open(&value[part.clone()]));
    parts.into_iter().map(|part| (start + part.start..start + part.end, format!("header:{name}"))).collect()
}

fn is_open(value: &str) -> bool {
    !value.trim().is_empty() && !crate::PLACEHOLDERS.contains(&value.trim())
}

fn has(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed.trim().eq_ignore_ascii_case(name))
}

/// The JSON pointer of a member.
pub(crate) fn below(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}
