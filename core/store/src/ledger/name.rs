//! A ledger's name: a path or a URL. A URL's password is kept apart from all that is shown or stored.

use super::sql::Fallible;
use crate::{StoreError, files};
use percent_encoding::percent_decode_str;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

const VARIABLE: &str = "OPENADAPT_FLOW_LEDGER";
const PASSWORD_VARIABLE: &str = "OPENADAPT_FLOW_LEDGER_PASSWORD";
const DEFAULT_SCHEMA: &str = "openadapt_flow";
/// How connection settings begin, in a URL's query or as `key=value` pairs.
const SETTINGS: [&str; 11] = [
    "application_name",
    "connect_timeout",
    "database",
    "dbname",
    "host",
    "options",
    "port",
    "schema",
    "server",
    "ssl",
    "user",
];
/// Stands for `key=value` pairs, any of which may be a password.
const PAIRS: &str = "host=...";

/// The passwords that this process was given, by the name without them, so that a stored name opens again.
static GIVEN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// `OPENADAPT_FLOW_LEDGER`, or else `~/.openadapt/flow/ledger.db`.
pub fn default_path() -> Result<PathBuf, StoreError> {
    files::path_from_env(VARIABLE)
        .or_else(|| Some(files::home()?.join("flow").join("ledger.db")))
        .ok_or_else(|| StoreError("there is no home folder for the ledger; set OPENADAPT_FLOW_LEDGER".into()))
}

pub fn is_url(name: &Path) -> bool {
    Url::of(name).is_some() || is_pairs(name)
}

pub fn has_password(name: &Path) -> bool {
    Url::of(name).is_some_and(|url| url.password.is_some())
}

/// Whether there may be a ledger of this name. Only opening one tells for a URL.
pub fn exists(name: &Path) -> bool {
    is_url(name) || name.exists()
}

/// The name to store and show. It holds no password, and means the same from any working folder.
pub fn settled(name: &Path) -> std::io::Result<PathBuf> {
    if is_url(name) { Ok(shown(name).into()) } else { std::path::absolute(name) }
}

pub(super) fn shown(name: &Path) -> String {
    if is_pairs(name) {
        return PAIRS.to_owned();
    }
    let Some(url) = Url::of(name) else { return name.display().to_string() };
    let shown = url.with(&url.options);
    if let Some(password) = url.password {
        GIVEN.lock().unwrap_or_else(PoisonError::into_inner).insert(shown.clone(), password);
    }
    shown
}

pub(super) struct Server {
    pub url: String,
    pub password: Option<String>,
    /// Safe between double quotes.
    pub schema: String,
}

impl Server {
    /// `None` for a file.
    pub fn of(name: &Path) -> Fallible<Option<Self>> {
        if !is_url(name) {
            return Ok(None);
        }
        let url = Url::of(name).filter(|url| url.scheme == "postgresql");
        let url =
            url.ok_or("a ledger is a file or a postgresql:// URL, such as postgresql://USER@HOST/DATABASE")?;
        let (schemas, options): (Vec<_>, Vec<_>) =
            url.options.iter().cloned().partition(|it| it.starts_with("schema="));
        let schema = schemas.last().and_then(|it| it.strip_prefix("schema=")).unwrap_or(DEFAULT_SCHEMA);
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        if !(1..=63).contains(&schema.len()) || !schema.chars().all(is_plain) {
            return Err("`schema` must be 1 to 63 lower-case letters, digits and underscores".into());
        }
        // This notes the password of the variable's URL, which may name the same ledger.
        let _ = files::path_from_env(VARIABLE).map(|named| shown(&named));
        let given =
            GIVEN.lock().unwrap_or_else(PoisonError::into_inner).get(&url.with(&url.options)).cloned();
        let from_env = std::env::var(PASSWORD_VARIABLE).ok().filter(|it| !it.is_empty());
        let password = url.password.clone().or(given).or(from_env);
        Ok(Some(Self { url: url.with(&options), password, schema: schema.to_owned() }))
    }
}

/// Taken apart as text, so that a password with an unescaped `/`, `#` or `@` is still found.
struct Url {
    scheme: String,
    /// The user, host, port and database.
    place: String,
    options: Vec<String>,
    password: Option<String>,
}

impl Url {
    fn of(name: &Path) -> Option<Self> {
        let text = name.to_string_lossy();
        let text = text.trim();
        let (scheme, rest) =
            text.split_at(text.find("://").filter(|_| text.starts_with("jdbc:")).or(text.find(':'))?);
        let rest = &rest[1..];
        let scheme = match scheme.to_ascii_lowercase() {
            scheme if scheme == "postgres" => "postgresql".to_owned(),
            scheme => scheme,
        };
        // Python's `Path` makes one slash of two, and on Windows turns them round.
        let rest = match rest.strip_prefix("//") {
            Some(rest) if scheme.len() > 1 && !scheme.contains(['/', '\\']) => rest.to_owned(),
            None if scheme == "postgresql" => rest.replace('\\', "/").strip_prefix('/')?.to_owned(),
            _ => return None,
        };
        let (mut kept, mut password) = (String::new(), None);
        let mut rest = rest.as_str();
        while let Some(at) = rest.find(['?', '&']) {
            kept.push_str(&rest[..=at]);
            rest = &rest[at + 1..];
            let (option, after) = rest.split_at(rest.find('&').unwrap_or(rest.len()));
            if let Some((_, value)) = option.split_once('=').filter(|(key, _)| names_a_password(key)) {
                (password, rest) = (Some(value.to_owned()), after);
            }
        }
        kept.push_str(rest);
        // A setting may hold an `@` too, as in the path of a certificate.
        let query = kept.match_indices('?').map(|(at, _)| at).find(|at| begins_a_setting(&kept[at + 1..]));
        let query = kept.split_off(query.unwrap_or(kept.len()));
        if let Some((user, given, host)) = kept
            .rsplit_once('@')
            .and_then(|(who, host)| who.split_once(':').map(|(user, given)| (user, given, host)))
        {
            password = Some(given.to_owned());
            kept = format!("{user}@{host}");
        }
        kept.push_str(&query);
        let (place, options) = kept.split_once('?').unwrap_or((&kept, ""));
        Some(Self {
            scheme,
            place: place.to_owned(),
            options: options.split('&').filter(|it| !it.is_empty()).map(str::to_owned).collect(),
            password: password
                .filter(|it| !it.is_empty())
                .map(|it| percent_decode_str(&it).decode_utf8_lossy().into_owned()),
        })
    }

    fn with(&self, options: &[String]) -> String {
        let mark = if options.is_empty() { "" } else { "?" };
        format!("{}://{}{mark}{}", self.scheme, self.place, options.join("&"))
    }
}

/// Taken for a file's name, `host=db password=...` would give each machine a ledger of its own.
fn is_pairs(name: &Path) -> bool {
    let text = name.to_string_lossy();
    let pairs = text.split([' ', ';']).filter(|it| begins_a_setting(it)).count();
    text == PAIRS || (pairs > 1 && !name.is_file())
}

fn begins_a_setting(text: &str) -> bool {
    text.trim_start_matches('&').split_once('=').is_some_and(|(key, _)| {
        let key = key.to_lowercase();
        key.chars().all(|c| c.is_ascii_lowercase() || c == '_')
            && (names_a_password(&key) || SETTINGS.iter().any(|known| key.starts_with(known)))
    })
}

fn names_a_password(key: &str) -> bool {
    let key = percent_decode_str(key).decode_utf8_lossy().to_lowercase();
    ["password", "passwd", "pwd", "sslpassword"].contains(&key.as_str())
}
