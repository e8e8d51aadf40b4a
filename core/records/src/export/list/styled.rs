//! A sheet as a person sees it: numbers in their formats, and which rows are hidden.

use super::super::room::Room;
use super::super::{grid, workbook, xml};
use super::reworded;
use calamine::{DataRef, Reader, Xlsx};
use oaf_engine::value::display;
use oaf_engine::worklist::{Cell, Holds, Line, Sheet};
use oaf_model::source::Export;
use quick_xml::events::Event;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{Cursor, Read};
use zip::ZipArchive;

const MOST_SHEETS: usize = 20;
/// No spreadsheet program writes a longer one.
const LONGEST_FORMAT: usize = 1024;
/// A spreadsheet keeps 15 digits of a number, and makes the rest zeros.
const LEAST_ROUNDED: f64 = 1e15;

pub(super) fn sheets(bytes: &[u8], options: &Export) -> Result<Vec<Sheet>, String> {
    let damaged = || "it is not a whole xlsx workbook; save it again as xlsx or as CSV".to_owned();
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|_| damaged())?;
    Room::of(bytes).map_err(reworded)?;
    Xlsx::new(Cursor::new(bytes)).map_err(|_| damaged())?;
    let sheets = workbook::sheets(bytes, options).map_err(reworded)?;
    if sheets.len() > MOST_SHEETS {
        return Err(format!("it has over {MOST_SHEETS} sheets; name one with --sheet"));
    }
    sheets
        .into_iter()
        .map(|(name, rows)| sheet(bytes, &mut archive, name, rows.map_err(reworded)?).ok_or_else(damaged))
        .collect()
}

fn sheet(
    bytes: &[u8],
    archive: &mut ZipArchive<Cursor<&[u8]>>,
    name: String,
    rows: Vec<grid::Row>,
) -> Option<Sheet> {
    let (mut styled, hidden) = (styled_cells(bytes, &name)?, hidden_rows(archive, &name)?);
    let mut lines = Vec::new();
    for row in rows {
        let cell = |(at, value): (usize, &serde_json::Value)| {
            styled.remove(&(row.number, at)).unwrap_or_else(|| match value.is_number() {
                true => Cell { text: display(value), holds: Holds::Number(display(value)) },
                false => Cell::text(display(value)),
            })
        };
        let cells = row.cells.iter().enumerate().map(cell).collect();
        lines.push(Line { number: row.number, cells, is_hidden: hidden.contains(&row.number) });
    }
    Some(Sheet { name, lines, ..Sheet::default() })
}

/// The dates and the numbers, by row and column.
fn styled_cells(bytes: &[u8], sheet: &str) -> Option<BTreeMap<(usize, usize), Cell>> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).ok()?;
    let mut cells = workbook.worksheet_cells_reader(sheet).ok()?;
    let mut found = BTreeMap::new();
    while let Some((cell, style)) = cells.next_cell_with_style_id().ok()? {
        let format = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
        let format = Some(format.map_or("", |format| format.format_code.as_str()))
            .filter(|code| code.len() <= LONGEST_FORMAT)?;
        let text = workbook::value(cell.get_value().clone()).as_ref().map(display).unwrap_or_default();
        let shown = match cell.get_value() {
            DataRef::DateTime(_) | DataRef::DateTimeIso(_) => Cell { text, holds: Holds::Date },
            DataRef::Float(number) if number.abs() >= LEAST_ROUNDED => Cell {
                text,
                holds: Holds::Nothing(
                    "is a number of over 15 digits, which a sheet rounds; enter it again as text",
                ),
            },
            DataRef::Float(_) | DataRef::Int(_) => number(text, format),
            _ => continue,
        };
        let (row, column) = cell.get_position();
        found.insert((row as usize + 1, column as usize), shown);
    }
    Some(found)
}

/// Follows a format as far as it adds to the digits, as `00000` and `0.00` do. It never rounds.
fn number(plain: String, format: &str) -> Cell {
    // Each character of the format's first section, and whether it stands for itself.
    let (mut marks, mut rest) = (Vec::new(), format.chars());
    while let Some(mark) = rest.next().filter(|mark| *mark != ';') {
        match mark {
            '"' => marks.extend(rest.by_ref().take_while(|c| *c != '"').map(|c| (c, true))),
            '\\' => marks.extend(rest.next().map(|c| (c, true))),
            '_' | '*' => drop(rest.next()),
            '[' => drop(rest.find(|c| *c == ']')),
            _ => marks.push((mark, "-+()/ :$".contains(mark))),
        }
    }
    let codes: String = marks.iter().filter(|(_, is_literal)| !is_literal).map(|(mark, _)| mark).collect();
    if codes.contains('%') {
        let holds =
            Holds::Nothing("is a percentage, which the sheet keeps as a fraction; write the number to enter");
        return Cell { text: plain, holds };
    }
    let is_a_pattern =
        !codes.is_empty() && codes.chars().all(|c| "0#".contains(c)) && !format.contains(['<', '>']);
    let text = if is_a_pattern && plain.bytes().all(|byte| byte.is_ascii_digit()) {
        let (mut digits, mut places, mut shown) = (plain.chars().rev(), codes.len(), Vec::new());
        for (mark, is_literal) in marks.into_iter().rev() {
            if is_literal {
                shown.push(mark);
                continue;
            }
            places -= 1;
            shown.extend(digits.next().or(Some('0').filter(|_| mark == '0')));
            if places == 0 {
                shown.extend(digits.by_ref());
            }
        }
        shown.into_iter().rev().collect()
    } else {
        let decimals =
            codes.split_once('.').map_or(0, |(_, after)| after.chars().take_while(|c| *c == '0').count());
        match plain.split_once('.').unwrap_or((&plain, "")) {
            (whole, fraction) if decimals > 0 && !plain.contains('e') => {
                format!("{whole}.{fraction:0<decimals$}")
            }
            _ => plain.clone(),
        }
    };
    Cell { text, holds: Holds::Number(plain) }
}

/// Those that a person or a filter has hidden, which the workbook's reader does not tell.
fn hidden_rows(archive: &mut ZipArchive<Cursor<&[u8]>>, sheet: &str) -> Option<BTreeSet<usize>> {
    let mut part = |path: &str| {
        let mut text = String::new();
        archive.by_name(path).ok()?.read_to_string(&mut text).ok()?;
        Some(text.trim_start_matches('\u{feff}').to_owned())
    };
    let mut look_up = |path: &str, list: &str, (by, wanted): (&str, &str), field: &str| {
        let records = xml::records(&part(path)?, Some(list)).ok()?;
        records
            .iter()
            .find(|record| record.get(by).is_some_and(|value| value == wanted))?
            .get(field)
            .map(display)
    };
    let id = look_up("xl/workbook.xml", "sheets.sheet", ("name", sheet), "id")?;
    let target = look_up("xl/_rels/workbook.xml.rels", "Relationship", ("Id", &id), "Target")?;
    let text = part(&target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned))?;
    let (mut reader, mut number, mut hidden) = (quick_xml::Reader::from_str(&text), 0_usize, BTreeSet::new());
    loop {
        match reader.read_event().ok()? {
            Event::Start(row) | Event::Empty(row) if row.local_name().as_ref() == "row" => {
                let attribute =
                    |name| row.try_get_attribute(name).ok().flatten().map(|it| it.value.into_owned());
                number =
                    attribute("r").and_then(|text| text.parse().ok()).unwrap_or(number.saturating_add(1));
                hidden
                    .extend(attribute("hidden").filter(|flag| flag == "1" || flag == "true").map(|_| number));
            }
            Event::Eof => return Some(hidden),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_format_adds_what_a_person_sees_and_never_rounds() {
        let cases = [
            ("501", "00000", "00501"),
            ("123456", "00000", "123456"),
            ("12345678", r"000\-00\-0000", "012-34-5678"),
            ("41", r#""K-"0000"#, "K-0041"),
            ("42.5", "\"$\"#,##0.00_);(#,##0.00)", "42.50"),
            ("1.239", "0.00", "1.239"),
            ("1300", "#,##0", "1300"),
            ("7", "General", "7"),
        ];
        for (plain, format, shown) in cases {
            assert_eq!(super::number(plain.to_owned(), format).text, shown, "{format}");
        }
    }
}
