//! The cells of one sheet of an xlsx workbook.

use super::grid::Row;
use super::room::Room;
use super::{half_written, typed};
use crate::{Result, cell, invalid, unreadable};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use oaf_model::source::Export;
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::Cursor;

const MOST_SHEETS: usize = 200;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub(super) fn rows(bytes: &[u8], options: &Export) -> Result<Vec<Row>> {
    let mut sheets = sheets(bytes, options)?;
    if sheets.len() > 1 {
        return Err(invalid("the workbook has several sheets with data; name one in `export.sheet`"));
    }
    sheets.pop().map_or(Ok(Vec::new()), |(_, rows)| rows)
}

/// The name and rows of each wanted sheet that has any.
pub(super) fn sheets(bytes: &[u8], options: &Export) -> Result<Vec<(String, Result<Vec<Row>>)>> {
    let mut room = Room::of(bytes)?;
    let mut workbook = Workbook::new(Cursor::new(bytes)).map_err(|_| half_written())?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let wanted = sheets.filter(|sheet| match &options.sheet {
        Some(name) => sheet.name.trim().to_lowercase() == name.trim().to_lowercase(),
        None => sheet.visible == SheetVisible::Visible,
    });
    let names: Vec<String> = wanted.map(|sheet| sheet.name.clone()).collect();
    if names.is_empty() {
        return Err(invalid("the workbook has no such sheet; correct `export.sheet`"));
    }
    if names.len() > MOST_SHEETS {
        return Err(invalid(format!(
            "the workbook has over {MOST_SHEETS} sheets; name one in `export.sheet`"
        )));
    }
    let mut found = Vec::new();
    for name in names {
        let rows = sheet(&mut workbook, &name, &mut room);
        found.extend((!rows.as_ref().is_ok_and(Vec::is_empty)).then_some((name, rows)));
    }
    Ok(found)
}

fn sheet(workbook: &mut Workbook<'_>, name: &str, room: &mut Room) -> Result<Vec<Row>> {
    let merged = workbook.merge_cells_by_sheet_name(name).map_err(|_| half_written())?;
    let mut cells = workbook.worksheet_cells_reader(name).map_err(|_| half_written())?;
    let mut rows = BTreeMap::<u32, Vec<Value>>::new();
    while let Some(cell) = cells.next_cell_with_formula().map_err(|_| half_written())? {
        let (row, column) = cell.pos;
        // A shared formula is written out for each of its cells.
        room.take(0, cell.formula.as_ref().map_or(0, String::len))?;
        match value(cell.value) {
            Some(value) => put(room, rows.entry(row).or_default(), column, value)?,
            None if cell.formula.is_none() => {}
            None => {
                return Err(unreadable(format!(
                    "row {} of the export has a formula without its result; export values instead",
                    u64::from(row) + 1
                )));
            }
        }
    }
    // A cell that is merged downwards holds its value for each of those rows.
    for area in merged.iter().filter(|area| area.start.0 < area.end.0) {
        let (top, column) = area.start;
        let Some(value) = rows.get(&top).and_then(|row| row.get(column as usize)).cloned() else { continue };
        for (_, row) in rows.range_mut(top..=area.end.0) {
            put(room, row, column, value.clone())?;
        }
    }
    Ok(rows.into_iter().map(|(at, cells)| Row { number: at as usize + 1, cells }).collect())
}

fn put(room: &mut Room, row: &mut Vec<Value>, column: u32, value: Value) -> Result<()> {
    let width = row.len().max(column as usize + 1);
    room.take((width - row.len()).max(1), value.as_str().map_or(0, str::len))?;
    row.resize(width, "".into());
    row[column as usize] = value;
    Ok(())
}

pub(super) fn value(stored: DataRef<'_>) -> Option<Value> {
    Some(match stored {
        DataRef::Empty => return None,
        DataRef::Int(number) => number.into(),
        DataRef::Float(number) if number.fract() == 0.0 && number.abs() < 9e15 => (number as i64).into(),
        // A spreadsheet shows 15 digits. Those past them are noise from sums.
        DataRef::Float(number) => cell::float(format!("{number:.14e}").parse().unwrap_or(number)),
        DataRef::Bool(flag) => flag.into(),
        DataRef::SharedString(text) => text.into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.into(),
        DataRef::DateTime(moment) => date(&moment).unwrap_or_else(|| cell::float(moment.as_f64())),
        DataRef::Error(error) => error.to_string().into(),
    })
}

fn date(moment: &ExcelDateTime) -> Option<Value> {
    if moment.is_duration() || moment.as_f64() < 1.0 {
        let seconds = Some((moment.as_f64() * 86_400.0).round() as i64).filter(|seconds| *seconds >= 0)?;
        return Some(format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60).into());
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}")
        .parse()
        .ok()
        .map(typed::iso)
}
