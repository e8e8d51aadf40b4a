//! Nearly every change of a byte breaks JSON, so this changes one of its values instead.

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};

/// For `fuzz_mutator!`.
pub fn mutate_json(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let parsed = serde_json::from_slice::<Value>(&data[..size]).ok().filter(|_| rng.u8(..20) > 0);
    let Some(mut document) = parsed else { return fuzzer_mutate(data, size, max_size) };
    let other = pick(&mut document, &mut rng).clone();
    change(pick(&mut document, &mut rng), other, &mut rng);
    let text = document.to_string();
    if text.len() > max_size {
        return size;
    }
    data[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}

/// Goes down at random, so a short list is changed as often as a long one beside it.
fn pick<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let length = value.as_array().map(Vec::len).or(value.as_object().map(|it| it.len())).unwrap_or(0);
    if length == 0 || rng.u8(..12) == 0 {
        return value;
    }
    let at = rng.usize(..length);
    match value {
        Value::Array(items) => pick(&mut items[at], rng),
        Value::Object(members) => pick(members.values_mut().nth(at).expect("it is within the length"), rng),
        scalar => scalar,
    }
}

fn change(value: &mut Value, other: Value, rng: &mut Rng) {
    let numbers =
        json!([0, 1, 2, 3, 7, 40, -1, i32::MIN, u32::MAX, i64::MIN, i64::MAX, u64::MAX, 0.5, 1e300]);
    let texts =
        json!(["", " ", "é", "İ😀", "*", "{", "{line}", "{member}", "..", "/", "0", "1e999", "%", "a.0.b"]);
    match (&mut *value, rng.u8(..10)) {
        (_, 0) => *value = other,
        (Value::Null, _) => *value = other,
        (Value::Bool(flag), _) => *flag = !*flag,
        (Value::Number(_), _) => *value = numbers[rng.usize(..14)].clone(),
        (Value::String(_), 1..=3) => *value = texts[rng.usize(..14)].clone(),
        (Value::String(_), 4..=6) if other.is_string() => *value = other,
        (Value::String(text), 7) => text.push_str(texts[rng.usize(..14)].as_str().unwrap_or_default()),
        (Value::String(text), _) => {
            let (mut bytes, size) = ([text.as_bytes(), &[0; 16]].concat(), text.len());
            let size = fuzzer_mutate(&mut bytes, size, size + 16);
            *text = String::from_utf8_lossy(&bytes[..size]).into_owned();
        }
        (Value::Array(items), how) if !items.is_empty() => {
            let (one, another) = (rng.usize(..items.len()), rng.usize(..items.len()));
            match how {
                1..=3 => drop(items.remove(one)),
                4..=5 => items.truncate(one),
                6..=7 => items.insert(another, items[one].clone()),
                _ => items.swap(one, another),
            }
        }
        (Value::Array(items), _) => items.push(other),
        (Value::Object(members), 1..=6) => {
            let key = rng.choice(members.keys()).cloned().unwrap_or_default();
            members.remove(&key);
        }
        (Value::Object(members), _) => members.extend(other.as_object().cloned().unwrap_or_default()),
    }
}
