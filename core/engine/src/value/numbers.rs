//! Numbers as people and spreadsheets write them.

use super::Decimal;

pub(crate) const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];

/// `text` with `mark` as its decimal mark, written plainly: `(€1.234,50)` is `-1234.50`.
pub fn plain_number(text: &str, mark: char) -> Option<String> {
    let text = text.replace(CURRENCIES, "").replace('\u{2212}', "-");
    let owed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).or(text.strip_suffix('-'));
    let (sign, digits) = match owed.or(text.trim().strip_prefix('-')) {
        Some(digits) => ("-", digits.trim()),
        None => ("", text.trim().trim_start_matches('+')),
    };
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let groups: Vec<&str> = whole.split([',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}']).collect();
    let is_grouped = match groups.as_slice() {
        [first, middle @ .., last] => {
            matches!(first.as_bytes(), [b'1'..=b'9', rest @ ..] if rest.len() < 3)
                && middle.iter().all(|group| matches!(group.len(), 2 | 3))
                && last.len() == 3
        }
        _ => true,
    };
    let point = if fraction.is_empty() { "" } else { "." };
    let plain = format!("{sign}{}{point}{fraction}", groups.concat());
    (is_grouped && !digits.starts_with(['-', '+']) && Decimal::parse(&plain).is_some()).then_some(plain)
}

/// The one spelling of a number that has no exponent and no needless zero.
pub(crate) fn shortest(text: &str) -> Option<String> {
    let number = Decimal::parse(text).filter(|number| number.power.abs() < 100)?;
    let (sign, whole, fraction) = number.written();
    Some(format!("{sign}{whole}{}{fraction}", if fraction.is_empty() { "" } else { "." }))
}
