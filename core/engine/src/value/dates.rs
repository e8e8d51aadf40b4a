//! A date that is typed in one format and kept in another.

use jiff::Timestamp;
use jiff::civil::Date;
use oaf_model::check::DateFormats;

pub const ISO: &str = "%Y-%m-%d";
/// Where the day and the month are equal, the first format that fits is taken.
pub const FORMATS: [&str; 18] = [
    ISO,
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%b %d, %Y",
    "%B %d, %Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%a, %d %b %Y",
    "%m/%d/%y",
    "%d/%m/%y",
    "%d.%m.%y",
];
/// Seconds and milliseconds from 1970 to midnight UTC.
const COUNTS: [&str; 2] = ["%s", "%s000"];

pub fn parse(format: &str, text: &str) -> Option<Date> {
    Date::strptime(format, text).ok().filter(|date| date.year() >= 1000)
}

pub fn convert(text: &str, formats: &DateFormats) -> Option<String> {
    let date = parse(&formats.entered, text).or_else(|| parse(ISO, text))?;
    let midnight: Timestamp = format!("{date}T00:00Z").parse().ok()?;
    jiff::fmt::strtime::format(&formats.stored, midnight).ok()
}

/// Each way to read `text` as a date and write it again.
pub fn spellings(text: &str) -> impl Iterator<Item = (DateFormats, String)> {
    let could_be = (6..=30).contains(&text.len());
    let read = FORMATS.into_iter().filter(move |format| could_be && parse(format, text).is_some());
    read.flat_map(move |entered| {
        FORMATS.into_iter().chain(COUNTS).filter_map(move |stored| {
            let formats = DateFormats { entered: entered.to_owned(), stored: stored.to_owned() };
            convert(text, &formats).map(|written| (formats, written))
        })
    })
}

/// Equal but for leading zeros, a month's name cut short, a time of midnight or the name of a time zone.
pub fn same(expected: &str, found: &str) -> bool {
    let local = without_zone(found);
    let day = local.split_once(['T', ' ']).filter(|(_, time)| time.chars().all(|c| "0:.".contains(c)));
    super::same_text(expected, local) || parts(expected).eq(parts(day.map_or(found, |(day, _)| day)))
}

fn without_zone(text: &str) -> &str {
    let Some(time) = text.find(':') else { return text };
    text[time..].find(['Z', '+', '-']).map_or(text, |zone| &text[..time + zone])
}

fn parts(text: &str) -> impl Iterator<Item = String> {
    let parts = text.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|part| !part.is_empty());
    parts.flat_map(|part| part.split('-')).map(|part| match part.starts_with(char::is_alphabetic) {
        true => part.to_lowercase().chars().take(3).collect(),
        false => part.trim_start_matches('0').to_owned(),
    })
}
