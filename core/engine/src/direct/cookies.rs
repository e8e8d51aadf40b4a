//! The cookies of one origin, kept as a saved session keeps them.

use jiff::fmt::rfc2822;
use serde_json::{Value, json};
use url::Url;

const MOST_COOKIES: usize = 300;

/// Those that a request to `url` carries, the longest path first.
pub(super) fn for_address<'c>(cookies: &'c [Value], url: &Url, now_s: f64) -> Vec<(&'c str, &'c str)> {
    let text = |cookie: &'c Value, key: &str| cookie[key].as_str().unwrap_or_default();
    let applies = |cookie: &&'c Value| {
        let path = text(cookie, "path");
        let is_under = |rest: &str| rest.is_empty() || rest.starts_with('/') || path.ends_with('/');
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        is_of_host(text(cookie, "domain"), url)
            && url.path().strip_prefix(path).is_some_and(is_under)
            && (cookie["secure"] != true || url.scheme() == "https" || is_local)
            && (cookie["session"] == true || cookie["expires"].as_f64().is_none_or(|end| end > now_s))
    };
    let mut found: Vec<_> = cookies.iter().filter(applies).collect();
    found.sort_by_key(|cookie| std::cmp::Reverse(text(cookie, "path").len()));
    found.into_iter().map(|cookie| (text(cookie, "name"), text(cookie, "value"))).collect()
}

/// Takes one `Set-Cookie` header of the reply to `url`.
pub(super) fn note(cookies: &mut Vec<Value>, url: &Url, line: &str, now_s: f64) {
    let mut parts = line.split(';').map(|part| part.split_once('=').unwrap_or((part, "")));
    let Some((name, value)) = parts.next() else { return };
    let given: Vec<_> = parts.map(|(key, value)| (key.trim().to_ascii_lowercase(), value.trim())).collect();
    let attribute = |key: &str| given.iter().rfind(|(own, _)| own == key).map(|(_, value)| *value);
    let domain = match attribute("domain").filter(|domain| !domain.is_empty() && url.domain().is_some()) {
        Some(domain) => format!(".{}", domain.trim_start_matches('.').to_ascii_lowercase()),
        None => url.host_str().unwrap_or_default().to_owned(),
    };
    let folder = url.path().rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty());
    let path = attribute("path").filter(|path| path.starts_with('/')).or(folder).unwrap_or("/");
    let date = |text: &str| {
        let parser = rfc2822::DateTimeParser::new().relaxed_weekday(true);
        parser.parse_timestamp(text.replace('-', " ")).ok().map(|time| time.as_second() as f64)
    };
    let lasts = attribute("max-age").and_then(|seconds| seconds.parse::<i64>().ok());
    let end = lasts.map(|seconds| now_s + seconds as f64).or_else(|| date(attribute("expires")?));
    if !is_of_host(&domain, url) {
        return;
    }
    let name = name.trim();
    cookies.retain(|old| !(old["name"] == name && old["domain"] == domain && old["path"] == path));
    if end.is_none_or(|end| end > now_s) && cookies.len() < MOST_COOKIES {
        cookies.push(json!({
            "name": name, "value": value.trim(), "domain": domain, "path": path,
            "expires": end.unwrap_or(-1.0), "session": end.is_none(),
            "secure": attribute("secure").is_some(), "httpOnly": attribute("httponly").is_some(),
        }));
    }
}

fn is_of_host(domain: &str, url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == domain.trim_start_matches('.') || (domain.starts_with('.') && host.ends_with(domain))
}
