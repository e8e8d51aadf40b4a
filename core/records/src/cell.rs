//! Stored values that JSON has no type for, each turned into a cell that equals nothing else.

use oaf_engine::value::{Decimal, LONG_NUMBER, same_number};
use serde_json::{Number, Value, json};

pub(crate) fn blob(bytes: &[u8]) -> Value {
    Value::String(format!("0x{}", hex::encode(bytes)))
}

/// The bytes that a text stands for, if it is written as a blob.
pub(crate) fn unblob(text: &str) -> Option<Vec<u8>> {
    hex::decode(text.strip_prefix("0x")?).ok()
}

pub(crate) fn text(bytes: &[u8]) -> Value {
    std::str::from_utf8(bytes).map_or_else(|_| json!({ "invalid_utf8": blob(bytes) }), Value::from)
}

/// JSON has no NaN or infinity, and null would equal an empty field.
pub(crate) fn float(number: f64) -> Value {
    if number.is_finite() { number.into() } else { json!({ "float": number.to_string() }) }
}

/// A decimal as a JSON number where that loses no digit, and else in the engine's long form.
pub(crate) fn number(digits: &str) -> Option<Value> {
    Decimal::parse(digits)?;
    let whole = digits.parse::<i64>().map(Number::from).or_else(|_| digits.parse::<u64>().map(Number::from));
    let near = whole.ok().or_else(|| Number::from_f64(digits.parse().ok()?));
    let exact = near.filter(|near| same_number(digits, &near.to_string()));
    Some(exact.map_or_else(|| json!({ LONG_NUMBER: digits }), Value::Number))
}
