//! What is wrong and where: a key's path, its line, and the nearest known name.

use super::ParseError;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;
use serde_saphyr::granit_parser::{Event, Parser};

#[derive(Debug)]
pub(crate) struct Problem {
    /// Keys and list positions, from the top.
    pub path: Vec<String>,
    pub message: String,
}

impl Problem {
    pub fn at(path: &[&str], message: impl Into<String>) -> Self {
        Self { path: path.iter().map(|&part| part.to_owned()).collect(), message: message.into() }
    }

    #[must_use]
    pub fn under(mut self, parents: &[&str]) -> Self {
        self.path.splice(0..0, parents.iter().map(|&part| part.to_owned()));
        self
    }

    /// `text` is the file, or empty when the value came from none.
    pub fn in_file(self, text: &str) -> ParseError {
        let mut place = String::new();
        for part in &self.path {
            match part.parse::<usize>() {
                Ok(_) => place += &format!("[{part}]"),
                Err(_) => place += &format!("{}{part}", if place.is_empty() { "" } else { "." }),
            }
        }
        if let Some(line) = line_of(text, &self.path) {
            place += &format!(" (line {line})");
        }
        let whole = if place.is_empty() { self.message } else { format!("{place}: {}", self.message) };
        ParseError(whole.replace(char::is_control, "\u{fffd}"))
    }
}

pub(crate) fn convert<T: DeserializeOwned>(value: &Value) -> Result<T, Problem> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let parts = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
            Segment::Unknown => None,
        });
        Problem { path: parts.collect(), message: reword(&error.inner().to_string()) }
    })
}

/// The known name that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.trim().to_lowercase();
    let length = name.chars().count();
    let allowed = if length > 5 { 2 } else { 1 };
    known
        .into_iter()
        .filter(|known| known.chars().count().abs_diff(length) <= allowed)
        .map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, known)| known)
}

/// Serde speaks of fields, variants and Rust types, and lists every name that it knows.
fn reword(message: &str) -> String {
    for (prefix, noun) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some((name, known)) =
            message.strip_prefix(prefix).and_then(|rest| rest.rsplit_once("`, expected "))
        {
            return match nearest(name, known.split('`').skip(1).step_by(2)) {
                Some(near) => format!("unknown {noun} `{name}`; did you mean `{near}`?"),
                None => format!("unknown {noun} `{name}`; expected {known}"),
            };
        }
    }
    if let Some(key) = message.strip_prefix("missing field ") {
        return format!("the key {key} is missing");
    }
    let Some((found, wanted)) = message.rsplit_once(", expected ") else { return message.to_owned() };
    let wanted = match wanted {
        "f64" | "f32" => "a number",
        "usize" | "u64" | "u32" | "u16" | "u8" => "a whole number that is not negative",
        "a string" => "text in quotes",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        _ if wanted == "a map" || wanted.starts_with("struct ") => "keys with their values",
        _ => wanted,
    };
    // Text is not repeated, since it may be a secret.
    match found.split_once(": ").map_or(found, |(_, found)| found) {
        text if text.starts_with("string ") => format!("expected {wanted}, found text"),
        "sequence" => format!("expected {wanted}, found a list"),
        other => format!("expected {wanted}, found {other}"),
    }
}

/// The line of the deepest part of `path` that the file spells out.
fn line_of(text: &str, path: &[String]) -> Option<usize> {
    /// An open list or mapping, with the number of nodes seen in it and whether `path` goes on there.
    struct Open {
        mapping: bool,
        nodes: usize,
        on_path: bool,
    }
    let mut open: Vec<Open> = Vec::new();
    let mut line = None;
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
            open.pop();
        }
        if !event.is_node() {
            continue;
        }
        if let Some((inner, outer)) = open.split_last_mut() {
            if !inner.mapping || inner.nodes.is_multiple_of(2) {
                let index = inner.nodes.to_string();
                let name = if inner.mapping { event.scalar().map(|(key, _)| key) } else { Some(&*index) };
                inner.on_path = outer.last().is_none_or(|parent| parent.on_path)
                    && path.get(outer.len()).is_some_and(|part| Some(part.as_str()) == name);
                if inner.on_path {
                    line = Some(span.start.line());
                }
            }
            inner.nodes += 1;
        }
        let mapping = matches!(event, Event::MappingStart { .. });
        if mapping || matches!(event, Event::SequenceStart { .. }) {
            open.push(Open { mapping, nodes: 0, on_path: false });
        }
    }
    line
}
