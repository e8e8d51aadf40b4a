//! Dates as documents write them.

use jiff::civil::Date;
use regex::Regex;
use std::sync::LazyLock;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// How a source writes `03/04/1980`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    MonthFirst,
    DayFirst,
}

impl DateOrder {
    pub fn name(self) -> &'static str {
        match self {
            Self::MonthFirst => "MM/DD/YYYY",
            Self::DayFirst => "DD/MM/YYYY",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().replace(['.', '-'], "/");
        [Self::MonthFirst, Self::DayFirst].into_iter().find(|order| order.name().eq_ignore_ascii_case(&name))
    }
}

pub(crate) struct Read {
    pub date: Date,
    /// How it was written, and why it was read so.
    pub form: &'static str,
    pub because: Option<String>,
}

pub(crate) enum Unread {
    BothWays,
    Other(&'static str),
}

/// The date at the start of `text`, if an age or a full stop is all that follows.
pub(crate) fn alone(text: &str) -> &str {
    static AGE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?i)(\.|,? +\(?(age:? ?[0-9]{1,3}|[0-9]{1,3} ?(y|y\.?o\.?|y/o|yrs?|years?( old)?))\)?)$")
            .ok()
    });
    AGE.as_ref().and_then(|age| age.find(text)).map_or(text, |age| &text[..age.start()])
}

pub(crate) fn read(text: &str, order: Option<DateOrder>) -> Result<Read, Unread> {
    let lower = text.to_lowercase();
    let parts: Vec<_> =
        lower.split([' ', '/', '-', '.', ',']).filter(|part| !["", "of"].contains(part)).collect();
    let number = |part: &str, digits: std::ops::RangeInclusive<usize>| {
        part.parse::<i16>().ok().filter(|_| digits.contains(&part.len()) && !part.starts_with('+'))
    };
    let day = |part: &str| {
        number(["st", "nd", "rd", "th"].iter().find_map(|end| part.strip_suffix(end)).unwrap_or(part), 1..=2)
    };
    let month = |part: &str| {
        (1..).zip(MONTHS).find(|(_, name)| part.len() > 2 && name.starts_with(part)).map(|it| it.0)
    };
    let not_one = Unread::Other("is not a date");
    let [first, second, third] = parts[..] else { return Err(not_one) };
    let (year, month, day, form, because) = match (number(first, 4..=4), number(third, 4..=4)) {
        (Some(year), _) => {
            let form = if text.contains('-') { "ISO" } else { "YYYY/MM/DD" };
            (year, number(second, 1..=2).or(month(second)), day(third), form, None)
        }
        (_, Some(year)) if month(first).is_some() => (year, month(first), day(second), "month name", None),
        (_, Some(year)) if month(second).is_some() => (year, month(second), day(first), "month name", None),
        (_, Some(year)) => {
            let (a, b) =
                number(first, 1..=2).zip(number(second, 1..=2)).ok_or(Unread::Other("is not a date"))?;
            let (order, because) = match order {
                Some(order) => (order, "declared".to_owned()),
                None if a > 12 => (DateOrder::DayFirst, format!("{a} can only be the day")),
                None if b > 12 => (DateOrder::MonthFirst, format!("{b} can only be the day")),
                None if a == b => (DateOrder::MonthFirst, "day and month are equal".to_owned()),
                None => return Err(Unread::BothWays),
            };
            let (month, day) = if order == DateOrder::MonthFirst { (a, b) } else { (b, a) };
            (year, Some(month), Some(day), order.name(), Some(because))
        }
        _ if number(third, 2..=2).is_some() => return Err(Unread::Other("has no century")),
        _ => return Err(not_one),
    };
    let date = month.zip(day).and_then(|(month, day)| Date::new(year, month as i8, day as i8).ok());
    let why = if order.is_some() {
        "is no day of the calendar in the given format"
    } else {
        "is no day of the calendar"
    };
    let date = date.filter(|_| (1880..2200).contains(&year)).ok_or(Unread::Other(why))?;
    Ok(Read { date, form, because })
}
