//! The canonical JSON that digests cover: sorted keys, no spaces, numbers as Python prints them.

use serde_json::Value;
use sha2::{Digest, Sha256};

/// Canonical JSON with non-ASCII characters left as UTF-8.
pub fn utf8(value: &Value) -> String {
    let mut out = String::new();
    write(value, &mut out);
    out
}

/// Canonical JSON in which everything but printable ASCII is a `\uXXXX` escape.
pub fn ascii(value: &Value) -> String {
    let mut out = String::new();
    for character in utf8(value).chars() {
        if character < '\x7f' {
            out.push(character);
        } else {
            out.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    out
}

/// SHA-256 in lowercase hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes.as_ref()))
}

fn write(value: &Value, out: &mut String) {
    match value {
        Value::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                write(item, out);
            }
            out.push(']');
        }
        Value::Object(members) => {
            // Another crate in the build may switch serde_json to insertion order.
            let mut sorted: Vec<_> = members.iter().collect();
            sorted.sort_by_key(|(key, _)| *key);
            out.push('{');
            for (index, (key, member)) in sorted.into_iter().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                out.push_str(&Value::from(key.as_str()).to_string());
                out.push(':');
                write(member, out);
            }
            out.push('}');
        }
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) => out.push_str(&python_float(float)),
            None => out.push_str(&number.to_string()),
        },
        scalar => out.push_str(&scalar.to_string()),
    }
}

/// Rust's `{:?}` switches to an exponent at the same sizes as Python, which also signs and pads it.
fn python_float(float: f64) -> String {
    let text = format!("{float:?}");
    match text.split_once('e').map(|(digits, power)| (digits, power.parse::<i32>())) {
        Some((digits, Ok(power))) => format!("{digits}e{power:+03}"),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn prints_as_python_does() {
        let value = json!({"é": [5.0, 1e-5, 1e16, 0.0001, 7, "a\n"], "b": null});
        assert_eq!(super::utf8(&value), r#"{"b":null,"é":[5.0,1e-05,1e+16,0.0001,7,"a\n"]}"#);
        assert_eq!(super::ascii(&json!("é😀\x7f\x01")), r#""\u00e9\ud83d\ude00\u007f\u0001""#);
    }
}
