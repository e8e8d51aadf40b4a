//! Turns the bytes of a file that a user brings into one of our formats.
//!
//! Messages name the key and its line. The caller adds the file's name.

mod deploy;
pub(crate) mod problem;
mod syntax;

pub use deploy::{deployment, deployment_yaml};
pub use problem::nearest;
pub use syntax::{MAX_BYTES, text};

use crate::Params;
use problem::Problem;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(pub String);

/// Reads YAML or JSON.
pub fn document(bytes: &[u8]) -> Result<Value, ParseError> {
    syntax::value(&syntax::limited_text(bytes)?)
}

/// Fits a value to a format.
pub fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ParseError> {
    problem::convert(&value).map_err(|problem| problem.in_file(""))
}

/// [`document`] and then [`typed`], with line numbers in the messages.
pub fn file<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ParseError> {
    let text = syntax::limited_text(bytes)?;
    problem::convert(&syntax::value(&text)?).map_err(|problem| problem.in_file(&text))
}

/// Reads a JSON list of objects of scalars, which is how a parameter holds the lines of a form.
pub fn lines(text: &str) -> Option<Vec<Params>> {
    let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
    let is_flat = |item: &RawValue| {
        let members = serde_json::from_str::<BTreeMap<String, &RawValue>>(item.get());
        members.is_ok_and(|members| members.values().all(|value| !value.get().starts_with('[')))
    };
    items.into_iter().map(|item| is_flat(item).then(|| params(item.get().as_bytes()).ok())?).collect()
}

/// Reads an object of scalars. A number keeps its spelling, so `19.90` is typed as `19.90`.
pub fn params(bytes: &[u8]) -> Result<Params, ParseError> {
    let text = syntax::limited_text(bytes)?;
    let not_an_object =
        || ParseError(r#"expected names with their values, such as {"amount": "19.90"}"#.into());
    let not_a_scalar = |name: &str| {
        let message = r#"a parameter must be text, a number, true or false (write "" for an empty one)"#;
        Problem::at(&[name], message).in_file(&text)
    };
    if syntax::is_json(&text) {
        if !text.trim_start().starts_with('{') {
            return Err(not_an_object());
        }
        let syntax::Members::<Box<RawValue>>(members) = syntax::json(&text)?;
        let spelt = |(name, raw): (String, Box<RawValue>)| match raw.get().chars().next() {
            Some('[') if lines(raw.get()).is_some_and(|all| !all.is_empty()) => {
                Ok((name, raw.get().to_owned()))
            }
            Some('n' | '[' | '{') => Err(not_a_scalar(&name)),
            Some('"') => Ok((name, syntax::json(raw.get())?)),
            _ => Ok((name, raw.get().to_owned())),
        };
        return members.into_iter().map(spelt).collect();
    }
    // Once for the types and once for the spellings.
    let syntax::Strict(Value::Object(members)) = syntax::yaml(&text, true)? else {
        return Err(not_an_object());
    };
    let nested_or_null = |value: &Value| matches!(value, Value::Null | Value::Array(_) | Value::Object(_));
    if let Some((name, _)) = members.iter().find(|(_, value)| nested_or_null(value)) {
        return Err(not_a_scalar(name));
    }
    let mut params: BTreeMap<String, String> = syntax::yaml(&text, true)?;
    params.extend(members.into_iter().filter_map(|(name, value)| Some((name, value.as_bool()?.to_string()))));
    Ok(params)
}
