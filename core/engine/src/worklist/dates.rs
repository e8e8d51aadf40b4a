//! A column of dates, rewritten in the format that the task was shown with. One format must fit the whole column.

use super::columns::bare;
use super::values::{Column, Slot};
use super::{Holds, ListFormat, Notes};
use crate::text::quoted;
pub(super) use crate::value::dates::ISO;
use crate::value::dates::{FORMATS, parse};
use crate::widgets::calendar::write;
use jiff::civil::Date;
use oaf_model::check::Form;
use oaf_model::workflow::Workflow;

/// Eight digits may be a member's number, and `1.2.24` a version.
fn formats_of(example: &str) -> impl Iterator<Item = &'static str> {
    FORMATS
        .into_iter()
        .filter(move |format| !["%Y%m%d", "%d.%m.%y"].contains(format) && parse(format, example).is_some())
}

pub(super) fn is_one(example: &str) -> bool {
    formats_of(example).next().is_some()
}

/// Where the recorded value reads both ways, the way in which the app stored it may tell.
pub(super) fn format_of(program: &Workflow, param: &str, example: &str) -> Option<&'static str> {
    let mut fitting: Vec<_> = formats_of(example).collect();
    let (first, last) = (*fitting.first()?, *fitting.last()?);
    if !is_in_doubt(first) || first == last {
        return Some(first);
    }
    if parse(first, example) == parse(last, example) {
        return None;
    }
    let values = program.steps.iter().flat_map(|step| &step.effects).flat_map(|effect| effect.values());
    let mut stored = values.filter(|expr| expr.param.as_deref() == Some(param));
    let is_day_first = stored.find_map(|expr| match (&expr.date, expr.form) {
        (Some(formats), _) if !is_in_doubt(&formats.stored) => Some(formats.entered.starts_with("%d")),
        (_, Some(Form::DateFromDayFirst)) => Some(true),
        (_, Some(Form::DateFromMonthFirst)) => Some(false),
        _ => None,
    })?;
    fitting.retain(|format| format.starts_with("%d") == is_day_first);
    fitting.pop()
}

/// Its day and its month could change places.
fn is_in_doubt(format: &str) -> bool {
    format.contains("%m") && !format.starts_with("%Y")
}

/// The format that was given for this column, or else for all.
fn declared(column: &Column, format: &ListFormat) -> Option<String> {
    let given = || format.date_formats.iter().map(|given| given.rsplit_once('=').unwrap_or(("", given)));
    let own = given().find(|(name, _)| bare(name) == bare(&column.name));
    let (_, written) = own.or_else(|| given().find(|(name, _)| name.is_empty()))?;
    if written.contains('%') {
        return Some(written.to_owned());
    }
    let marks =
        [("YYYY", "%1"), ("YY", "%y"), ("MMM", "%b"), ("MM", "%m"), ("M", "%m"), ("DD", "%d"), ("D", "%d")];
    Some(
        marks
            .iter()
            .fold(written.to_uppercase(), |text, (from, to)| text.replace(from, to))
            .replace("%1", "%Y"),
    )
}

fn day(text: &str) -> &str {
    let midnight = ["T00:00:00", " 00:00:00", " 0:00:00", "T00:00", " 00:00", " 0:00"];
    midnight.iter().find_map(|time| text.strip_suffix(time)).unwrap_or(text)
}

pub(super) fn read(
    column: &Column,
    slots: &mut [Slot],
    typed: Option<&str>,
    format: &ListFormat,
    notes: &mut Notes,
) {
    let declared = declared(column, format);
    let read = match (typed, &declared) {
        (None, _) => Err((
            0,
            format!(
                "cannot be rewritten for the app, as the task was shown with a date that reads both ways; write the \
             dates as the app takes them and give --as-written {}",
                quoted(&column.name)
            ),
        )),
        (_, Some(declared)) => Ok(declared.as_str()),
        _ => only_format(slots),
    };
    let read = match read {
        Ok(read) => read,
        Err((at, why)) => {
            slots.get(at).iter().for_each(|slot| column.object(notes, slot.row, slot.text(), &why));
            slots.iter_mut().for_each(|slot| *slot.value = None);
            return;
        }
    };
    if declared.is_none() && is_in_doubt(read) {
        let first = if read.starts_with("%d") { "day" } else { "month" };
        notes
            .warnings
            .push(format!("{} is read with the {first} first, as no other way fits every row", column.name));
    }
    for slot in slots {
        let text = day(slot.text());
        let date = if *slot.holds == Holds::Date { None } else { parse(read, text) };
        let why = match (&declared, text.split(['/', '.', '-']).all(|part| part.len() <= 2)) {
            (Some(_), _) => "does not fit --date-format",
            (_, true) => "has no century, so it needs --date-format, such as DD/MM/YY",
            _ => "is not a date such as 2026-03-25, or not written like the others",
        };
        let written =
            date.or_else(|| parse(ISO, text)).zip(typed).and_then(|(date, typed)| write(typed, date));
        slot.settle(column, notes, written.ok_or_else(|| why.to_owned()));
    }
}

/// The format that fits the most cells. The error has the place of a cell that shows the doubt.
fn only_format(slots: &[Slot]) -> Result<&'static str, (usize, String)> {
    let under = |format: &str| -> Vec<Option<Date>> {
        slots.iter().map(|slot| parse(format, day(slot.text()))).collect()
    };
    let iso = under(ISO);
    if iso.iter().all(Option::is_some) {
        return Ok(ISO);
    }
    let formats = FORMATS.into_iter().filter(|format| *format != ISO && !format.contains("%y"));
    let readings: Vec<_> = formats.chain(["%m.%d.%Y"]).map(|format| (format, under(format))).collect();
    let fit = |dates: &[Option<Date>]| dates.iter().flatten().count();
    let most = readings.iter().map(|(_, dates)| fit(dates)).max().filter(|most| *most > 0);
    let mut best = readings.iter().filter(|(_, dates)| Some(fit(dates)) == most);
    let Some((format, dates)) = best.next() else { return Ok(ISO) };
    let other = best.find_map(|(_, others)| dates.iter().zip(others).position(|(one, other)| one != other));
    // A spreadsheet of another country turns only those into dates that it can read the wrong way round.
    let may_be_swapped =
        iso.iter().position(|date| date.is_some_and(|date| date.day() <= 12 && date.day() != date.month()));
    match (other, may_be_swapped.filter(|_| is_in_doubt(format))) {
        (Some(at), _) => Err((
            at,
            "reads both ways; say which with --date-format DD/MM/YYYY or --date-format MM/DD/YYYY".into(),
        )),
        (_, Some(at)) => Err((
            at,
            "is written unlike the other dates, so a spreadsheet may have swapped its day and month; \
            check it, and give the others' format with --date-format"
                .into(),
        )),
        _ => Ok(format),
    }
}
