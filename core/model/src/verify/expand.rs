//! `${NAME}` and `${NAME:-default}` in any text of a value.

use super::Env;
use crate::parse::problem::{Problem, convert};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::BTreeSet;

/// Far more settings than any file has that are not text and yet come from a variable.
const MAX_COERCIONS: usize = 200;

/// Expands every text in place. Keys, and what a variable holds, are not expanded.
pub(super) fn expand(value: &mut Value, env: Env) -> Result<(), Problem> {
    let mut missing = BTreeSet::new();
    walk(value, env, &mut missing);
    match Vec::from_iter(missing).as_slice() {
        [] => Ok(()),
        [name] => Err(Problem::at(&[], format!("the environment variable {name} is not set"))),
        names => {
            Err(Problem::at(&[], format!("these environment variables are not set: {}", names.join(", "))))
        }
    }
}

/// Fits `value` to `T`. Text that stands where text does not fit, as in `timeout_s: ${WAIT}`, is
/// expanded and then read as a number or a boolean. All other text stays as it is.
pub(super) fn coerce<T: DeserializeOwned>(mut value: Value, env: Env) -> Result<T, Problem> {
    for _ in 0..MAX_COERCIONS {
        let problem = match convert(&value) {
            Ok(fitted) => return Ok(fitted),
            Err(problem) => problem,
        };
        let misfit = problem.path.iter().try_fold(&mut value, |value, part| match value {
            Value::Array(items) => items.get_mut(part.parse::<usize>().ok()?),
            other => other.get_mut(part),
        });
        let unknown_key = problem.message.starts_with("unknown key");
        let Some(misfit) = misfit.filter(|misfit| misfit.is_string() && !unknown_key) else {
            return Err(problem);
        };
        let written = misfit.clone();
        expand(misfit, env)?;
        if let Some(scalar @ (Value::Number(_) | Value::Bool(_))) =
            misfit.as_str().and_then(|text| text.to_lowercase().parse().ok())
        {
            *misfit = scalar;
        }
        if *misfit == written {
            return Err(problem);
        }
    }
    convert(&value)
}

fn walk(value: &mut Value, env: Env, missing: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => *text = substitute(text, env, missing),
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, env, missing)),
        Value::Object(members) => members.values_mut().for_each(|member| walk(member, env, missing)),
        _ => {}
    }
}

fn substitute(text: &str, env: Env, missing: &mut BTreeSet<String>) -> String {
    let mut out = String::new();
    // A reference ends at the first closing brace, so each piece holds at most one.
    for piece in text.split_inclusive('}') {
        let found = piece.strip_suffix('}').and_then(|body| {
            body.match_indices("${").find_map(|(at, _)| Some((&body[..at], reference(&body[at + 2..])?)))
        });
        let Some((before, (name, default))) = found else {
            out += piece;
            continue;
        };
        out += before;
        match env(name).as_deref().or(default) {
            Some(value) => out += value,
            None => drop(missing.insert(name.to_owned())),
        }
    }
    out
}

/// The name and the default, if what is between the braces is a reference.
fn reference(inside: &str) -> Option<(&str, Option<&str>)> {
    let end = inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(inside.len());
    let (name, rest) = inside.split_at(end);
    let default = rest.strip_prefix(":-");
    (name.starts_with(|c: char| !c.is_ascii_digit()) && (rest.is_empty() || default.is_some()))
        .then_some((name, default))
}
