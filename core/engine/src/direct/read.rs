//! For an app that scripts draw: signs in as they do, and confirms the record in what they read.

use super::Result;
use super::fill::Values;
use super::visit::Visit;
use crate::names::{holds_credentials, is_bookkeeping, words};
use crate::text::quoted;
use crate::value::{display, equals};
use oaf_model::direct::Template;
use serde_json::{Map, Value};

const MOST_SHOWN: usize = 8;
const MOST_SHOWN_CHARS: usize = 60;

impl Visit<'_> {
    pub fn sign_in_by(&mut self, template: &Template, values: Values) -> Result<()> {
        let call = self.fill(template, values)?;
        self.tried_a_password = true;
        let (_, reply) = self.fetch(call)?;
        let reply = serde_json::from_slice(&reply.body).unwrap_or_default();
        let members = objects(&reply).into_iter().flatten();
        self.bearer = token(members.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))));
        Ok(())
    }

    /// With no record to confirm, the reads still show that the session lives.
    pub fn try_session(&mut self, reads: &[Template], values: Values) -> Result<()> {
        for read in reads {
            let (_, reply) = self.fill(read, values).and_then(|call| self.fetch(call))?;
            serde_json::from_slice::<Value>(&reply.body)
                .map_err(|_| "a read got no JSON, so the session may have ended")?;
        }
        Ok(())
    }

    /// What the app says about the record that has all of `keys`. `stored` are its keys in the store.
    pub fn confirm(
        &mut self,
        reads: &[Template],
        keys: &[String],
        stored: &[String],
        values: Values,
    ) -> Result<String> {
        let holds = |object: &Map<String, Value>, wanted: &[String]| {
            wanted.iter().all(|key| object.values().any(|value| !value.is_boolean() && equals(key, value)))
        };
        let (named, mut failure) = (quoted(&keys.join(" ")), None);
        for read in reads {
            let answer = self.fill(read, values).and_then(|call| self.fetch(call));
            let answer = answer.map(|(_, reply)| serde_json::from_slice(&reply.body).unwrap_or_default());
            let document: Value = answer.unwrap_or_else(|why| {
                failure.get_or_insert(why);
                Value::Null
            });
            // A sign-in that leads to data has been taken.
            self.tried_a_password &= document.is_null();
            let mut found = objects(&document);
            found.retain(|object| holds(object, keys));
            found.dedup();
            // The store has shown that one record has these keys, so the others that name it only refer to it.
            let record = match found.as_slice() {
                [] => continue,
                [_, _, ..] if stored.is_empty() => {
                    return Err(format!("the app lists {named} more than once"));
                }
                all => all.iter().find(|object| holds(object, stored)),
            };
            return record
                .map(|it| shown(it))
                .ok_or_else(|| format!("the app and its store disagree about {named}"));
        }
        Err(failure.unwrap_or_else(|| format!("nothing that the app's page reads shows {named}")))
    }
}

/// The one value that is called a token and is no refresh or CSRF token.
pub(super) fn token<'t>(named: impl Iterator<Item = (&'t str, &'t str)>) -> Option<String> {
    let is_it = |name: &str| {
        let name = words(name).concat().to_lowercase();
        (name.ends_with("token") || name == "jwt")
            && !["refresh", "csrf", "xsrf"].iter().any(|it| name.contains(it))
    };
    let mut found =
        named.filter(|(name, _)| is_it(name)).map(|(_, value)| value.trim_matches('"').to_owned());
    found.next().filter(|_| found.next().is_none())
}

/// The parser bounds the depth.
fn objects(value: &Value) -> Vec<&Map<String, Value>> {
    match value {
        Value::Object(members) => [members].into_iter().chain(members.values().flat_map(objects)).collect(),
        Value::Array(items) => items.iter().flat_map(objects).collect(),
        _ => Vec::new(),
    }
}

fn shown(record: &Map<String, Value>) -> String {
    let is_telling = |(name, text): &(&String, String)| {
        let is_opaque = text.len() >= 24 && !text.contains(' ');
        !(text.is_empty()
            || text.len() > MOST_SHOWN_CHARS
            || is_opaque
            || holds_credentials(name)
            || is_bookkeeping(name))
    };
    let plain = record.iter().filter(|(_, value)| value.is_string() || value.is_number());
    let texts = plain.map(|(name, value)| (name, display(value))).filter(is_telling);
    texts.take(MOST_SHOWN).map(|(name, text)| format!("{name} {text}")).collect::<Vec<_>>().join(", ")
}
