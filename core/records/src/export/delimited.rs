//! The cells of a CSV file, whichever of the usual marks separates them.

use super::grid::Row;
use super::half_written;
use crate::{Result, unreadable};
use oaf_model::source::Export;
use serde_json::Value;
use std::collections::BTreeMap;

pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";
const ROWS_TO_JUDGE_BY: usize = 100;

/// The mark between cells, and the text without any line that names it.
pub(super) fn delimiter<'a>(text: &'a str, options: &Export) -> Result<(u8, &'a str)> {
    // Excel reads, and some exporters write, a first line such as `sep=;`.
    let (hint, text) = match text.trim_start_matches('"').as_bytes() {
        [b's', b'e', b'p', b'=', mark, b'\r' | b'\n' | b'"', ..] => {
            (Some(*mark), text.trim_start_matches(|c| c != '\r' && c != '\n'))
        }
        _ => (None, text),
    };
    let given = options.delimiter.map(|mark| mark as u8).or(hint);
    Ok((given.map_or_else(|| likeliest_delimiter(text), Ok)?, text))
}

pub(super) fn rows(text: &str, options: &Export) -> Result<Vec<Row>> {
    let (delimiter, text) = delimiter(text, options)?;
    // The parser takes a quote that is never closed to run to the end. It would swallow this last row.
    let closed = format!("{text}\n\0");
    let (mut rows, mut counted, mut number) = (Vec::new(), 0, 1);
    for record in reader(&closed, delimiter).into_records() {
        let record = record.map_err(|_| half_written())?;
        // The parser's own position is before any blank lines that it skipped.
        let from = record.position().map_or(counted, |position| position.byte() as usize);
        let blank = closed.as_bytes()[from..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        number += closed.as_bytes()[counted..from + blank].iter().filter(|byte| **byte == b'\n').count();
        counted = from + blank;
        rows.push(Row { number, cells: record.iter().map(cell).collect() });
    }
    if rows.pop().is_none_or(|last| last.cells != ["\0"]) {
        return Err(unreadable("the export has a quote that is never closed; it may be half written"));
    }
    if let [.., before, last] = rows.as_slice()
        && !text.ends_with(['\r', '\n'])
        && options.footer_rows.unwrap_or(0) == 0
        && last.cells.len() < before.cells.len()
        && !last.is_blank()
    {
        return Err(half_written());
    }
    Ok(rows)
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes())
}

/// `="007"` is how exporters keep a spreadsheet from dropping the zeros.
fn cell(text: &str) -> Value {
    let guarded = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    guarded.filter(|inner| !inner.contains('"')).unwrap_or(text).into()
}

/// The mark that gives the most rows one width.
fn likeliest_delimiter(text: &str) -> Result<u8> {
    let mut scores = DELIMITERS.map(|mark| {
        let mut rows_by_width = BTreeMap::<usize, usize>::new();
        for record in reader(text, mark).into_records().take(ROWS_TO_JUDGE_BY).flatten() {
            *rows_by_width.entry(record.len()).or_default() += 1;
        }
        let split = rows_by_width.into_iter().filter(|(width, _)| *width > 1);
        (split.map(|(width, rows)| (rows, width)).max(), mark)
    });
    scores.sort();
    match scores {
        [.., (None, _)] => Ok(b','),
        [.., (second, _), (best, mark)] if best > second => Ok(mark),
        _ => Err(unreadable("the export could be split at more than one mark; set `export.delimiter`")),
    }
}
