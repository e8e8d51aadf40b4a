//! Fields that show a value in another way than it is typed.

use super::{Tape, is_a_line};
use crate::text::has_digit;
use crate::value::{Decimal, same_number};
use oaf_model::recording::EventKind;
use oaf_model::widget::{Amount, Widget};

pub(super) fn fold(tape: &mut Tape, at: usize) -> Option<()> {
    let (event, field) = (&tape.events[at], tape.node(at)?);
    let is_plain = event.kind == EventKind::Type && event.widget.is_none() && !event.secret;
    let text = event.text.clone().filter(|_| is_plain && is_a_line(&tape.trees[at], field))?;
    let is_keys = |next: &&oaf_model::recording::Event| next.kind == EventKind::Part && next.uid == event.uid;
    let keys = tape.events.get(at + 1).filter(is_keys).and_then(|next| next.text.clone());
    // Some fields take their style only when the focus leaves them.
    let later = (at + 1..at + 4).filter_map(|later| tape.value_on(at, field, later));
    let mut shown = std::iter::once(text.as_str()).chain(later);
    let typed = keys.as_deref().unwrap_or(&text);
    let is_given = |text: &str| tape.given().any(|(_, value)| value == text);

    let as_amount = |shown: &str| {
        let typed_point = if typed.contains(',') && keys.is_some() { ',' } else { '.' };
        let in_hundredths = || {
            let padded =
                Some(format!("{typed:0>3}")).filter(|digits| digits.bytes().all(|c| c.is_ascii_digit()))?;
            let (whole, cents) = padded.split_at(padded.len() - 2);
            Some((format!("{whole}.{cents}"), None))
        };
        let readings = [Some((typed.replace(typed_point, "."), Some(typed_point))), in_hundredths()];
        readings.into_iter().flatten().find_map(|(number, typed_point)| {
            let shows_it =
                |point: &char| plain(shown, *point).is_some_and(|plain| same_number(&plain, &number));
            let shown_point = ['.', ','].into_iter().find(shows_it).filter(|_| shown != typed)?;
            // A telephone number is digits in groups too.
            let is_money = shown.contains(['.', ',']) && !(typed_point.is_some() && shown.starts_with("00"));
            let typed_point =
                typed_point.map(|point| if typed.contains(point) { point } else { shown_point });
            is_money.then_some((number, Amount { shown_point, typed_point }))
        })
    };
    let (text, widget) = if let Some((number, amount)) = shown.clone().find_map(as_amount) {
        let given = tape.given().find(|(_, value)| same_number(value, &number));
        let kept = is_given(&text).then(|| text.clone());
        (kept.or(given.map(|(_, value)| value.to_owned())).unwrap_or(number), Widget::Amount(amount))
    } else {
        shown.find(|shown| *shown != typed && bare(shown) == typed && has_digit(typed))?;
        (if is_given(typed) { typed.to_owned() } else { text.clone() }, Widget::Punctuated)
    };
    (tape.events[at].text, tape.events[at].widget) = (Some(text), Some(widget));
    Some(())
}

/// The number in a text such as `€ 1.234,50`, written plainly.
pub(crate) fn plain(shown: &str, point: char) -> Option<String> {
    let number = shown.trim_matches(|c: char| !c.is_ascii_digit() && c != point);
    let (whole, fraction) = number.split_once(point).unwrap_or((number, ""));
    let groups: Vec<_> = whole.split(['.', ',', '\'', '’', ' ', '\u{a0}', '\u{202f}']).collect();
    let sign =
        if shown.split(|c: char| c.is_ascii_digit()).next()?.contains(['-', '−']) { "-" } else { "" };
    let plain = format!("{sign}{}{}{fraction}", groups.concat(), if fraction.is_empty() { "" } else { "." });
    let is_grouped = groups.len() == 1 || groups.last().is_some_and(|last| last.len() == 3);
    (is_grouped && Decimal::parse(&plain).is_some()).then_some(plain)
}

/// A run's amount, which is given plainly or as the field shows it.
pub(crate) fn number(value: &str, amount: Amount) -> Option<String> {
    Decimal::parse(value).map(|_| value.to_owned()).or_else(|| plain(value, amount.shown_point))
}

/// The keys that enter an amount.
pub(crate) fn keys(value: &str, amount: Amount) -> Option<String> {
    let number = number(value, amount)?;
    match amount.typed_point {
        Some(point) => Some(number.replace('.', &point.to_string())),
        None => Decimal::parse(&number)?.hundredths(),
    }
}

pub(crate) fn bare(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// `value` with the punctuation of `example`, if it has as many letters and digits.
pub(crate) fn punctuated_like(example: &str, value: &str) -> Option<String> {
    let bare = bare(value);
    let mut given = bare.chars();
    let poured: Option<String> =
        example.chars().map(|c| if c.is_alphanumeric() { given.next() } else { Some(c) }).collect();
    poured.filter(|_| given.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_an_amount_by_its_decimal_mark() {
        assert_eq!(plain("€ 1.234,50", ',').as_deref(), Some("1234.50"));
        assert_eq!(plain("-$1,234.50", '.').as_deref(), Some("-1234.50"));
        assert_eq!(plain("1.234,50", '.'), None);
        assert_eq!(plain("19.95", ','), None);
    }
}
