//! Comparing an entered value with a stored or sent one, by the type of the latter.

pub(crate) mod dates;
pub(crate) mod forms;
pub(crate) mod markup;
pub mod numbers;
mod shape;

use oaf_model::check::{Form, ValueExpr};
use serde_json::Value;
use shape::Shape;
use std::borrow::Cow;
use unicode_normalization::UnicodeNormalization;

/// A number with more digits than JSON numbers keep is an object with this one member, its digits.
pub const LONG_NUMBER: &str = "$number";

pub fn long_number(value: &Value) -> Option<&str> {
    value.as_object().filter(|members| members.len() == 1)?.get(LONG_NUMBER)?.as_str()
}

/// A text whose letter case says nothing is an object with this one member.
pub const ANY_CASE: &str = "$any_case";

fn any_case(value: &Value) -> Option<&str> {
    value.as_object().filter(|members| members.len() == 1)?.get(ANY_CASE)?.as_str()
}

/// A value that a check or the fence expects.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expected {
    pub text: String,
    /// The form that widens the comparison, when more than the text itself will do.
    pub loosely: Option<Form>,
    /// For several values in one cell. Then `text` only describes them.
    shape: Option<Shape>,
}

impl Expected {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// `resolved` holds only literals.
    pub fn of(resolved: &ValueExpr) -> Self {
        let parts: Vec<_> = resolved.parts.iter().map(Self::of).collect();
        let members: Vec<_> =
            resolved.members.iter().map(|(path, one)| (path.clone(), Self::of(one))).collect();
        let (text, shape) = match (parts.is_empty(), members.is_empty()) {
            (true, true) => {
                return Self::in_form(resolved.literal.clone().unwrap_or_default(), resolved.form);
            }
            (false, _) => (parts.iter().map(|part| part.text.as_str()).collect(), Shape::text(&parts)),
            (true, false) => {
                let listed: Vec<_> =
                    members.iter().map(|(path, one)| format!("{path}: {}", one.text)).collect();
                (listed.join(", "), Shape::Members(members))
            }
        };
        Self { text, loosely: Some(Form::Within), shape: Some(shape) }
    }

    /// `text` is already in `form`; only the forms that widen the comparison still matter.
    pub fn in_form(text: impl Into<String>, form: Option<Form>) -> Self {
        let loosely = match form {
            Some(Form::Decimal | Form::DecimalComma | Form::Grouped) => Some(Form::Decimal),
            Some(Form::OptionValue | Form::OptionLabel | Form::OptionId) => None,
            Some(Form::Hundredths | Form::Upper | Form::Lower | Form::Bare) => None,
            Some(Form::DateFromMonthFirst | Form::DateFromDayFirst) => None,
            _ => form,
        };
        Self { text: text.into(), loosely, shape: None }
    }

    pub fn number_if(is_a_number: bool, text: impl Into<String>) -> Self {
        Self::in_form(text, is_a_number.then_some(Form::Decimal))
    }

    pub fn is(&self, found: &Value) -> bool {
        match (found, self.loosely, &self.shape) {
            (_, _, Some(shape)) => shape.fits(found),
            (Value::String(text), ..) => self.is_text(text),
            (other, Some(Form::Present), _) => !other.is_null(),
            (Value::Array(_) | Value::Object(_), Some(Form::RichText), _) => {
                markup::plain(found) == crate::text::tidy(&self.text)
            }
            (other, ..) => equals(&self.text, other),
        }
    }

    pub fn is_text(&self, found: &str) -> bool {
        match (&self.shape, self.loosely) {
            (Some(shape), _) => shape.fits(&found.into()),
            (_, Some(form)) => forms::allows(form, &self.text, found),
            _ => same_text(&self.text, found),
        }
    }
}

/// The JSON object or list that a text holds.
pub(crate) fn container(text: &str) -> Option<Value> {
    text.starts_with(['{', '[']).then(|| serde_json::from_str(text).ok())?
}

/// Numbers as exact decimals when the stored value is a number; text otherwise exactly, so `071` is not `"71"`.
pub fn equals(entered: &str, stored: &Value) -> bool {
    match stored {
        Value::Null => entered.is_empty(),
        Value::Bool(flag) => boolean(entered) == Some(*flag),
        Value::Number(number) => {
            let number = number.to_string();
            // SQLite and MySQL keep booleans as 0 and 1.
            same_number(entered, &number) || matches!((entered, &*number), ("true", "1") | ("false", "0"))
        }
        Value::String(text) => same_text(entered, text),
        container => match (long_number(container), any_case(container)) {
            (Some(digits), _) => same_number(entered, digits),
            (_, Some(text)) => same_text(&entered.to_lowercase(), &text.to_lowercase()),
            _ => serde_json::from_str::<Value>(entered).is_ok_and(|parsed| parsed == *container),
        },
    }
}

pub fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// NFC with LF line ends.
pub fn normal_text(text: &str) -> Cow<'_, str> {
    if text.is_ascii() && !text.contains('\r') {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.replace("\r\n", "\n").replace('\r', "\n").nfc().collect())
}

pub fn same_text(a: &str, b: &str) -> bool {
    a == b || normal_text(a) == normal_text(b) || same_moment(a, b)
}

pub fn same_number(a: &str, b: &str) -> bool {
    Decimal::parse(a).is_some_and(|a| Some(a) == Decimal::parse(b))
}

/// ISO dates and times that differ only in spelling: `T` or a space, zero seconds, a zero time.
fn same_moment(a: &str, b: &str) -> bool {
    fn digits(text: &str) -> Option<String> {
        const FULL: &str = "0000-00-00T00:00:00.000000000";
        let in_form = text.bytes().zip(FULL.bytes()).all(|(found, form)| match form {
            b'0' => found.is_ascii_digit(),
            b'T' => found == b'T' || found == b' ',
            _ => found == form,
        });
        let whole = matches!(text.len(), 10 | 16 | 19 | 21..=29);
        (in_form && whole).then(|| text.replace(' ', "T") + &FULL[text.len()..])
    }
    digits(a).is_some_and(|a| Some(a) == digits(b))
}

/// A cell as a person would read it.
pub fn display(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => long_number(other).or(any_case(other)).map_or_else(|| other.to_string(), str::to_owned),
    }
}

/// An exact decimal of any size: `digits` times ten to the `power`, with no zero at either end.
#[derive(Clone, Debug, PartialEq)]
pub struct Decimal {
    negative: bool,
    digits: String,
    power: i64,
}

impl Decimal {
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, power) = match text.split_once(['e', 'E']) {
            Some((mantissa, power)) => (mantissa, i64::from(power.parse::<i16>().ok()?)),
            None => (text, 0),
        };
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = format!("{whole}{fraction}");
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = all.trim_start_matches('0');
        let digits = significant.trim_end_matches('0');
        if digits.is_empty() {
            return Some(Self { negative: false, digits: String::new(), power: 0 });
        }
        let power = power + (significant.len() - digits.len()) as i64 - fraction.len() as i64;
        Some(Self { negative: mantissa.starts_with('-'), digits: digits.to_owned(), power })
    }

    /// The sign, the whole part and the digits after the point.
    fn written(&self) -> (&str, String, String) {
        let zeros = |count: i64| "0".repeat(usize::try_from(count).unwrap_or_default());
        let padded = format!(
            "{}{}{}",
            zeros(1 - self.power - self.digits.len() as i64),
            self.digits,
            zeros(self.power)
        );
        let (whole, fraction) = padded.split_at(padded.len() - zeros(-self.power).len());
        (if self.negative { "-" } else { "" }, whole.to_owned(), fraction.to_owned())
    }

    /// This number times one hundred, if that is whole.
    pub fn hundredths(&self) -> Option<String> {
        if self.digits.is_empty() {
            return Some("0".to_owned());
        }
        let zeros = "0".repeat(usize::try_from(self.power + 2).ok()?);
        Some(format!("{}{}{zeros}", if self.negative { "-" } else { "" }, self.digits))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn compares_by_the_stored_type() {
        let equal = [
            ("20.50", json!(20.5)),
            ("20", json!(20.0)),
            ("0.00001", json!(1e-5)),
            ("true", json!(true)),
            ("true", json!(1)),
            ("", json!(null)),
            ("e\u{301}\nb", json!("é\r\nb")),
            ("2026-03-04T10:30", json!("2026-03-04 10:30:00")),
        ];
        for (entered, stored) in equal {
            assert!(equals(entered, &stored), "{entered} {stored}");
        }
        let different = [
            ("071", json!("71")),
            ("20.50", json!("20.5")),
            ("9007199254740993", json!(9_007_199_254_740_992_u64)),
            ("a", json!("a ")),
            ("", json!(0)),
            ("-1", json!(1)),
            ("2026-03-04", json!("2026-03-04 00:00:01")),
        ];
        for (entered, stored) in different {
            assert!(!equals(entered, &stored), "{entered} {stored}");
        }
    }

    #[test]
    fn hundredths_are_exact() {
        let cents = |text| Decimal::parse(text).and_then(|number| number.hundredths());
        assert_eq!(cents("19.95").as_deref(), Some("1995"));
        assert_eq!(cents("-20").as_deref(), Some("-2000"));
        assert_eq!(cents("0.001"), None);
    }
}
