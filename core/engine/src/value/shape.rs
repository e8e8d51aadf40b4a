//! Several values in one cell: within a text, or within a JSON document.

use super::{Decimal, Expected, container, display, normal_text};
use oaf_model::check::Form;
use regex::{Regex, RegexBuilder, escape};
use serde_json::Value;

/// Enough for a value of 1 MiB.
const LARGEST_PATTERN: usize = 256 << 20;

#[derive(Clone, Debug)]
pub enum Shape {
    /// `None` if it is too large, and then nothing fits.
    Text(Option<Regex>),
    /// Each with the path to it.
    Members(Vec<(String, Expected)>),
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a.as_ref().map(Regex::as_str) == b.as_ref().map(Regex::as_str),
            (Self::Members(a), Self::Members(b)) => a == b,
            _ => false,
        }
    }
}

impl Shape {
    /// The whole text is these parts. Apps line text up in columns, so any run of white space is as good as another.
    pub fn text(parts: &[Expected]) -> Self {
        let mut pattern = String::new();
        for part in parts {
            let next = pattern_of(part, pattern.is_empty());
            // An empty value leaves one gap where there were two.
            let joined = next.strip_prefix(GAP).filter(|_| pattern.ends_with(GAP) || pattern.is_empty());
            pattern.push_str(joined.unwrap_or(&next));
        }
        let pattern = format!(r"(?s)\A\s*{}\s*\z", pattern.strip_suffix(GAP).unwrap_or(&pattern));
        Self::Text(RegexBuilder::new(&pattern).size_limit(LARGEST_PATTERN).build().ok())
    }

    pub fn fits(&self, found: &Value) -> bool {
        match self {
            Self::Text(pattern) => {
                pattern.as_ref().is_some_and(|pattern| pattern.is_match(&normal_text(&display(found))))
            }
            Self::Members(members) => {
                let parsed = found.as_str().and_then(container);
                members.iter().all(|(path, expected)| holds(parsed.as_ref().unwrap_or(found), path, expected))
            }
        }
    }
}

const GAP: &str = r"[ \t\n]+";

fn pattern_of(part: &Expected, is_first: bool) -> String {
    match (part.loosely, Decimal::parse(&part.text)) {
        (Some(Form::AnyWord), _) => r"[^ \t\n]+".to_owned(),
        (Some(Form::AnyText), _) => r"[^\n]*".to_owned(),
        (Some(Form::OtherLines), _) if is_first => r"(?:.*\n)?[ \t]*".to_owned(),
        (Some(Form::OtherLines), _) => r"[ \t]*(?:\n.*)?".to_owned(),
        (Some(Form::Decimal), Some(number)) => number_pattern(&number),
        (Some(Form::Date), _) => {
            part.text.split_inclusive(|c: char| !c.is_ascii_digit()).map(unpadded).collect()
        }
        _ => {
            let mut pattern = String::new();
            for c in normal_text(&part.text).chars() {
                match c {
                    ' ' | '\t' | '\n' if pattern.ends_with(GAP) => {}
                    ' ' | '\t' | '\n' => pattern.push_str(GAP),
                    '"' => pattern.push_str(r#"\\?""#),
                    '\\' => pattern.push_str(r"\\\\?"),
                    c => pattern.push_str(&escape(c.encode_utf8(&mut [0; 4]))),
                }
            }
            pattern
        }
    }
}

fn unpadded(part: &str) -> String {
    part.strip_prefix('0').map_or_else(|| escape(part), |rest| format!("0?{}", escape(rest)))
}

/// With any zeros at its end, and with or without commas between thousands.
fn number_pattern(number: &Decimal) -> String {
    let (sign, whole, fraction) = number.written();
    let digit = |(at, digit): (usize, char)| {
        format!("{}{digit}", if at > 0 && (whole.len() - at) % 3 == 0 { ",?" } else { "" })
    };
    let whole: String = whole.char_indices().map(digit).collect();
    match fraction.as_str() {
        "" => format!(r"{sign}{whole}(?:\.0*)?"),
        _ => format!(r"{sign}{whole}\.{fraction}0*"),
    }
}

/// `path` has `/` before each step. In a list a step is a number, or `*` for any item.
fn holds(value: &Value, path: &str, expected: &Expected) -> bool {
    let Some(path) = path.strip_prefix('/') else { return expected.is(value) };
    let (step, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let next = match (value, step) {
        (Value::Array(items), "*") => return items.iter().any(|item| holds(item, rest, expected)),
        _ => value.pointer(&format!("/{step}")),
    };
    holds(next.unwrap_or(&Value::Null), rest, expected)
}
