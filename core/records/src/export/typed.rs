//! The columns that `export.columns` declares: their names, and their numbers and dates in one spelling.

use super::grid::column_name;
use crate::{Result, cell, unreadable};
use jiff::civil::{Date, DateTime, Time};
use oaf_engine::value::display;
use oaf_engine::value::numbers::plain_number;
use oaf_model::records::Table;
use oaf_model::source::{ColumnType, Export};
use serde_json::Value;

fn position(table: &Table, name: &str) -> Option<usize> {
    let alike = || table.columns.iter().position(|column| column_name(column) == column_name(name));
    table.column(name).or_else(alike)
}

pub(super) fn fits(table: &Table, options: &Export) -> bool {
    options.columns.keys().all(|name| position(table, name).is_some())
}

pub(super) fn apply(table: &mut Table, options: &Export) -> Result<()> {
    if table.columns.is_empty() {
        return Ok(());
    }
    for (name, kind) in &options.columns {
        let at = position(table, name).ok_or_else(|| {
            unreadable(format!("the export has no column `{name}`; correct `export.columns`"))
        })?;
        table.key.iter_mut().filter(|key| **key == table.columns[at]).for_each(|key| key.clone_from(name));
        table.columns[at].clone_from(name);
        for (index, cell) in table.rows.iter_mut().filter_map(|row| row.get_mut(at)).enumerate() {
            let text = display(cell);
            let (typed, fix) = match kind {
                ColumnType::Text => (Some(text.into()), ""),
                _ if text.trim().is_empty() => (Some(Value::Null), ""),
                ColumnType::Number if !cell.is_string() => continue,
                ColumnType::Number => {
                    (number(text.trim(), options.decimal_mark), "number; check `export.decimal_mark`")
                }
                ColumnType::Date => {
                    (date(text.trim(), options.date_format.as_deref()), "date; check `export.date_format`")
                }
            };
            *cell = typed.ok_or_else(|| {
                unreadable(format!("`{name}` in record {} of the export is not clearly one {fix}", index + 1))
            })?;
        }
    }
    Ok(())
}

/// `1,234` is a different number under each mark, so it needs to be told.
fn number(text: &str, mark: Option<char>) -> Option<Value> {
    let under = |mark: char| cell::number(&plain_number(text, mark)?);
    match (mark, under('.'), under(',')) {
        (Some(mark), ..) => under(mark),
        (None, Some(point), Some(comma)) => (point == comma).then_some(point),
        (None, point, comma) => point.or(comma),
    }
}

fn date(text: &str, format: Option<&str>) -> Option<Value> {
    let declared = format.and_then(|format| {
        let day = || Date::strptime(format, text).map(DateTime::from);
        DateTime::strptime(format, text).or_else(|_| day()).ok()
    });
    // An offset would be dropped without a word, so such a time stays as it is written.
    if declared.is_none() && text.parse::<jiff::Timestamp>().is_ok() {
        return Some(text.into());
    }
    // `%Y` also reads a year of two digits, as the first century.
    declared.or_else(|| text.parse().ok()).filter(|moment| moment.year() >= 1000).map(iso)
}

pub(super) fn iso(moment: DateTime) -> Value {
    if moment.time() == Time::midnight() { moment.date().to_string() } else { moment.to_string() }.into()
}
