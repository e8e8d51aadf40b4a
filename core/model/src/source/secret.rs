//! Credentials that a config holds as values. They stay in memory: no file or log gets them.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fmt;

/// What is written in place of a secret.
pub const WITHHELD: &str = "[secret-reference]";

/// Written as [`WITHHELD`], unless it only names a variable, as `${TOKEN}` does.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(WITHHELD)
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(if is_variable(&self.0) { &self.0 } else { WITHHELD })
    }
}

/// The arguments of a database driver. One that holds a password is written as [`WITHHELD`].
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct ConnectArgs(pub BTreeMap<String, Value>);

impl ConnectArgs {
    fn shown(&self) -> BTreeMap<&str, Value> {
        self.0.iter().map(|(key, value)| (key.as_str(), shown(key, value))).collect()
    }
}

impl fmt::Debug for ConnectArgs {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown().fmt(out)
    }
}

impl Serialize for ConnectArgs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.shown().serialize(serializer)
    }
}

fn shown(key: &str, value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::String(text) if is_variable(text) => value.clone(),
        _ if names_a_secret(key) => WITHHELD.into(),
        Value::String(text) if embeds_a_password(text) => WITHHELD.into(),
        Value::Object(members) => members.iter().map(|(key, value)| (key, shown(key, value))).collect(),
        other => other.clone(),
    }
}

fn names_a_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    ["passw", "pwd", "secret", "token", "credential"].iter().any(|word| key.contains(word))
}

/// In a connection string: `scheme://user:password@host`, or `password=...` among other pairs.
fn embeds_a_password(text: &str) -> bool {
    let user = text.split_once("://").and_then(|(_, rest)| Some(rest.rsplit_once('@')?.0));
    let in_url = user.and_then(|user| user.split_once(':')).is_some_and(|(_, secret)| !is_variable(secret));
    let apart = [' ', ';', '&', '?'];
    let in_pair = text.match_indices('=').any(|(at, _)| {
        let key = text[..at].trim_end().rsplit(apart).next().unwrap_or_default();
        let value = text[at + 1..].trim_start().split(apart).next().unwrap_or_default();
        names_a_secret(key) && !is_variable(value)
    });
    in_url || in_pair
}

fn is_variable(text: &str) -> bool {
    let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}
