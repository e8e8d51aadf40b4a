//! Key presses as CDP wants them.

use chromiumoxide_cdp::cdp::browser_protocol::input::{DispatchKeyEventParams, DispatchKeyEventType};

/// In the order of their bits.
const MODIFIERS: [&str; 4] = ["Alt", "Control", "Meta", "Shift"];
const SHIFT: i64 = 8;

/// A key that no page gives a meaning to, as an on-screen keyboard sends around its text.
pub(crate) const NO_KEY: &str = "Unidentified";

/// The down and up events of a key that is named as in `KeyboardEvent.key`.
pub(crate) fn stroke(key: &str, modifiers: &[String]) -> [DispatchKeyEventParams; 2] {
    let held = |name: &&str| modifiers.iter().any(|modifier| modifier == name);
    let bits: i64 = MODIFIERS.iter().zip(0..).filter(|(name, _)| held(name)).map(|(_, bit)| 1 << bit).sum();
    let (code, key_code) = codes(key);
    let text = match key {
        _ if bits & !SHIFT != 0 => None,
        "Enter" => Some("\r"),
        _ => Some(key).filter(|key| key.chars().count() == 1),
    };
    let event = |kind, text: Option<&str>| DispatchKeyEventParams {
        modifiers: Some(bits),
        key: Some(key.to_owned()),
        code: Some(code.clone()),
        windows_virtual_key_code: Some(key_code),
        text: text.map(str::to_owned),
        ..DispatchKeyEventParams::new(kind)
    };
    let down = if text.is_some() { DispatchKeyEventType::KeyDown } else { DispatchKeyEventType::RawKeyDown };
    [event(down, text), event(DispatchKeyEventType::KeyUp, None)]
}

/// `KeyboardEvent.code` and `keyCode` on a US keyboard.
fn codes(key: &str) -> (String, i64) {
    let (code, key_code) = match key {
        "Backspace" => (key, 8),
        "Tab" => (key, 9),
        "Enter" => (key, 13),
        "Escape" => (key, 27),
        " " => ("Space", 32),
        "PageUp" => (key, 33),
        "PageDown" => (key, 34),
        "End" => (key, 35),
        "Home" => (key, 36),
        "ArrowLeft" => (key, 37),
        "ArrowUp" => (key, 38),
        "ArrowRight" => (key, 39),
        "ArrowDown" => (key, 40),
        "Insert" => (key, 45),
        "Delete" => (key, 46),
        "," => ("Comma", 188),
        "-" => ("Minus", 189),
        "." => ("Period", 190),
        "/" => ("Slash", 191),
        NO_KEY => ("", 229),
        _ => ("", 0),
    };
    let function = key.strip_prefix('F').and_then(|number| number.parse::<i64>().ok());
    match (key.to_ascii_uppercase().as_bytes(), function) {
        (_, Some(number @ 1..=24)) => (key.to_owned(), 111 + number),
        (&[letter @ b'A'..=b'Z'], _) => (format!("Key{}", char::from(letter)), letter.into()),
        (&[digit @ b'0'..=b'9'], _) => (format!("Digit{key}"), digit.into()),
        _ => (code.to_owned(), key_code),
    }
}
