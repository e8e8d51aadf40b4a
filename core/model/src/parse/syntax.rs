//! From bytes to a JSON value: encodings, the two syntaxes, and the limits.

use super::ParseError;
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

/// The largest YAML or JSON document.
pub const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;
/// Parsed, `{"a":0}` takes eighty times the room of its text.
const MAX_CONTAINERS: usize = 500_000;
const MAX_VALUES: usize = 2_000_000;

/// Decodes UTF-8, or UTF-16 with a byte order mark.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>, ParseError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        return Err(ParseError("the file is not UTF-8 text; save it as UTF-8".to_owned()));
    }
    Ok(text)
}

/// [`text`], for a document.
pub(crate) fn limited_text(bytes: &[u8]) -> Result<Cow<'_, str>, ParseError> {
    if bytes.len() > MAX_BYTES {
        return Err(ParseError(format!("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    text(bytes)
}

/// JSON has its own parser, because YAML forbids some characters and long keys that JSON allows.
pub(super) fn is_json(text: &str) -> bool {
    serde_json::from_str::<de::IgnoredAny>(text).is_ok()
}

pub(super) fn value(text: &str) -> Result<Value, ParseError> {
    let value = if is_json(text) { json::<Strict>(text)?.0 } else { yaml::<Strict>(text, false)?.0 };
    if depth(&value) > MAX_DEPTH { Err(too_deep()) } else { Ok(value) }
}

fn too_deep() -> ParseError {
    ParseError(format!("the file nests deeper than the limit of {MAX_DEPTH} levels"))
}

/// Measures JSON before any of it is built.
fn check_extent(json: &str) -> Result<(), ParseError> {
    let (mut depth, mut containers, mut commas) = (0_usize, 0, 0);
    let (mut in_text, mut is_escaped) = (false, false);
    for byte in json.as_bytes() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_text = !in_text,
            _ if in_text => {}
            b'[' | b'{' if depth == MAX_DEPTH => return Err(too_deep()),
            b'[' | b'{' => (depth, containers) = (depth + 1, containers + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => commas += 1,
            _ => {}
        }
        if containers > MAX_CONTAINERS || commas >= MAX_VALUES {
            return Err(ParseError(format!(
                "the file is over the limit of {MAX_CONTAINERS} lists and objects, or {MAX_VALUES} values; split it"
            )));
        }
    }
    Ok(())
}

pub(super) fn json<T: DeserializeOwned>(text: &str) -> Result<T, ParseError> {
    check_extent(text)?;
    serde_json::from_str(text).map_err(|error| ParseError(error.to_string()))
}

/// With `as_typed`, `yes`, `no` and `12e4567` are text, as they are to someone filling in a form.
pub(super) fn yaml<T: DeserializeOwned>(text: &str, as_typed: bool) -> Result<T, ParseError> {
    // The default budget bounds depth, nodes and alias expansion.
    let mut options = serde_saphyr::Options::default();
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::Error;
    options.leading_zero_numbers_as_strings = true;
    options.reject_unsupported_tags = true;
    if as_typed {
        options.strict_booleans = true;
        options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::AsString;
    }
    // A snippet would print neighbouring lines, which may hold a secret.
    options.with_snippet = false;
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        ParseError(format!("not valid YAML or JSON: {cause}"))
    })
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// An object in which no key comes twice. `serde_json` alone would keep the last.
pub(super) struct Members<T>(pub BTreeMap<String, T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Members<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MembersVisitor(PhantomData)).map(Self)
    }
}

struct MembersVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for MembersVisitor<T> {
    type Value = BTreeMap<String, T>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("names with their values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = BTreeMap::new();
        while let Some(key) = map.next_key::<String>()? {
            if members.contains_key(&key) {
                return Err(de::Error::custom(format!("duplicate key `{}`", key.escape_debug())));
            }
            members.insert(key, map.next_value()?);
        }
        Ok(members)
    }
}

/// A value whose objects are all [`Members`].
pub(super) struct Strict(pub Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StrictVisitor).map(Self)
    }
}

struct StrictVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for StrictVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a JSON value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Strict(item)) = seq.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Value, A::Error> {
        let members = MembersVisitor::<Strict>(PhantomData).visit_map(map)?;
        Ok(members.into_iter().map(|(key, member)| (key, member.0)).collect())
    }
}
