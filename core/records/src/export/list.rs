//! The cells of a worklist: CSV, xlsx or JSON. What they mean is the engine's business.

mod styled;

use super::{delimited, grid};
use crate::sparse;
use encoding_rs::Encoding;
use oaf_engine::value::display;
use oaf_engine::worklist::{Cell, Holds, Line, ListFormat, MOST_ROWS, Sheet};
use oaf_model::parse;
use oaf_model::source::Export;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// Blank ones count, and a spreadsheet may save a million of them.
const MOST_LINES: usize = 20 * MOST_ROWS;
const MOST_CELLS: usize = 100 * MOST_ROWS;

/// `name` is the file's, for its extension.
pub fn read_list(name: &str, bytes: &[u8], format: &ListFormat) -> Result<Vec<Sheet>, String> {
    if format.delimiter.is_some_and(|mark| !mark.is_ascii() || "\"\r\n".contains(mark)) {
        return Err("--delimiter must be one ASCII character, such as ; or a tab".to_owned());
    }
    if format.decimal_mark.is_some_and(|mark| !".,".contains(mark)) {
        return Err("--decimal-mark must be . or ,".to_owned());
    }
    let options = Export {
        delimiter: format.delimiter,
        sheet: format.sheet.clone(),
        // A short last row is the engine's to judge.
        footer_rows: Some(1),
        ..Export::default()
    };
    match bytes {
        [b'P', b'K', 3, 4, ..] => return styled::sheets(bytes, &options),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            return Err(
                "it is an old or password-protected workbook; save it as plain xlsx or as CSV".to_owned()
            );
        }
        _ => {}
    }
    let text = decode(bytes, format.encoding.as_deref())?;
    let extension = name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    let looks_like_json = text.trim_start().trim_start_matches(['[', ' ', '\r', '\n', '\t']).starts_with('{');
    if looks_like_json || ["json", "jsonl", "ndjson"].contains(&extension.as_str()) {
        let records = records(&text)?;
        sparse::check_records(&records).map_err(reworded)?;
        return Ok(vec![Sheet::of_records(records)?]);
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let text = within_limits(&text, format.delimiter)?;
    let (delimiter, text) = delimited::delimiter(text, &options).map_err(reworded)?;
    let options = Export { delimiter: Some(delimiter.into()), ..options };
    let rows = delimited::rows(&well_quoted(text, delimiter.into())?, &options).map_err(reworded)?;
    let line = |grid::Row { number, cells }| Line {
        number,
        cells: cells.iter().map(|cell| Cell::text(display(cell))).collect(),
        is_hidden: false,
    };
    let lines = rows.into_iter().map(line).collect();
    Ok(vec![Sheet { lines, delimiter: Some(delimiter), ..Sheet::default() }])
}

/// An empty cell is one byte in the file and ninety in memory, so the marks are counted before any is parsed.
fn within_limits(text: &str, delimiter: Option<char>) -> Result<&str, String> {
    let Some(mark) = too_many(text, delimiter) else { return Ok(text) };
    // A spreadsheet whose columns were formatted to the bottom saves a million rows of marks alone.
    let filled = text.trim_end_matches([mark, '\n']).len();
    let kept = text[filled..].find('\n').map(|end| &text[..=filled + end]);
    kept.filter(|kept| too_many(kept, delimiter).is_none())
        .ok_or_else(|| format!("it has over {MOST_LINES} lines or {MOST_CELLS} cells; split it"))
}

/// The mark of cells, or else of lines, that is over its limit.
fn too_many(text: &str, delimiter: Option<char>) -> Option<char> {
    let mut counts = [0; 256];
    for byte in text.as_bytes() {
        counts[usize::from(*byte)] += 1;
    }
    let marks = delimiter.into_iter().chain(delimited::DELIMITERS.map(char::from));
    let mut limits = marks.map(|mark| (mark, MOST_CELLS)).chain([('\n', MOST_LINES)]);
    limits.find(|(mark, most)| counts[*mark as usize] > *most).map(|(mark, _)| mark)
}

/// The readers speak of a record source and its keys.
fn reworded(error: oaf_engine::ports::SourceError) -> String {
    let (oaf_engine::ports::SourceError::Config(why) | oaf_engine::ports::SourceError::Unreadable(why)) =
        error;
    why.replace("`export.delimiter`", "--delimiter")
        .replace("`export.sheet`", "--sheet")
        .replace("the export", "the list")
}

fn decode(bytes: &[u8], label: Option<&str>) -> Result<String, String> {
    let encoding = label.map_or(Some(encoding_rs::UTF_8), |label| Encoding::for_label(label.as_bytes()));
    match encoding.ok_or("--encoding must name an encoding, such as windows-1252")?.decode(bytes) {
        (text, encoding, true) => Err(format!(
            "line {} is not {} text; save the list as \"CSV UTF-8\", or give --encoding, such as windows-1252",
            text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1,
            encoding.name()
        )),
        (text, ..) if text.contains('\0') => Err(format!(
            "line {} holds a NUL character; remove it, or if the list is UTF-16, give --encoding utf-16",
            text.split('\0').next().unwrap_or_default().matches('\n').count() + 1
        )),
        (text, ..) => Ok(text.into_owned()),
    }
}

/// The parser takes a stray quote to run on to the next one, which would swallow the rows between them.
/// It also takes a quote after a space for text, so such spaces are dropped.
fn well_quoted(text: &str, delimiter: char) -> Result<String, String> {
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    while !rest.is_empty() {
        let mut length = 0;
        if rest.trim_start_matches(' ').starts_with("=\"") {
            rest = rest.trim_start_matches(' ');
        }
        if rest.trim_start_matches(' ').starts_with('"') {
            let opened = rest.trim_start_matches(' ');
            match quoted_length(opened, delimiter) {
                Some(quoted) => (rest, length) = (opened, quoted),
                None if opened.len() < rest.len() => {}
                None => {
                    return Err(format!(
                        "line {} has a quote that does not enclose a whole cell; put that cell in quotes, and double \
                         each quote in it",
                        out.matches('\n').count() + 1
                    ));
                }
            }
        }
        let end = rest[length..].find([delimiter, '\n']).map_or(rest.len(), |at| length + at + 1);
        out.push_str(&rest[..end]);
        rest = &rest[end..];
    }
    Ok(out)
}

/// Of the quoted cell that `text` begins with, if nothing follows it in its cell.
fn quoted_length(text: &str, delimiter: char) -> Option<usize> {
    let mut end = 0;
    while text[end..].starts_with('"') {
        end += text[end + 1..].find('"')? + 2;
    }
    let after = text[end..].trim_start_matches(' ');
    (after.is_empty() || after.starts_with([delimiter, '\n'])).then_some(end)
}

type Members<'a> = BTreeMap<String, &'a RawValue>;

/// A list of objects, an object that holds one such list, or objects one after another.
fn records(text: &str) -> Result<Vec<BTreeMap<String, Cell>>, String> {
    let documents = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut items = documents
        .take(MOST_LINES)
        .collect::<Result<Vec<_>, _>>()
        .map_err(|why| format!("it is not JSON: {why}"))?;
    if let [only] = items[..] {
        let list = |raw| serde_json::from_str::<Vec<&RawValue>>(raw).ok();
        let members: Members = serde_json::from_str(only.get()).unwrap_or_default();
        let is_of_objects =
            |items: &Vec<&RawValue>| items.first().is_some_and(|first| first.get().starts_with('{'));
        let mut inner = members.values().filter_map(|raw| list(raw.get())).filter(is_of_objects);
        items = match (list(only.get()).or_else(|| inner.next()), inner.next()) {
            (Some(_), Some(_)) => return Err("it holds several lists; keep one".to_owned()),
            (list, _) => list.unwrap_or(items),
        };
    }
    if items.len() > MOST_ROWS {
        return Err(format!("it has over {MOST_ROWS} rows; split it"));
    }
    let record = |(raw, number): (&RawValue, usize)| {
        // Only this reader refuses a name that comes twice.
        parse::document(raw.get().as_bytes()).map_err(|why| format!("row {number}: {why}"))?;
        let members: Members = serde_json::from_str(raw.get())
            .map_err(|_| format!("row {number} is not an object, such as {{\"amount\": \"19.90\"}}"))?;
        Ok(members.into_iter().map(|(name, raw)| (name, cell(raw.get()))).collect())
    };
    items.into_iter().zip(1..).map(record).collect()
}

/// A number keeps its spelling.
fn cell(json: &str) -> Cell {
    match json.as_bytes().first() {
        Some(b'"') => Cell::text(serde_json::from_str::<String>(json).unwrap_or_default()),
        Some(b'n') => Cell::default(),
        Some(b't' | b'f') => Cell::text(json),
        Some(b'[') if parse::lines(json).is_some_and(|lines| !lines.is_empty()) => Cell::text(json),
        Some(b'[' | b'{') => {
            Cell { text: json.to_owned(), holds: Holds::Nothing("is a list or an object, not one value") }
        }
        _ => Cell { text: json.to_owned(), holds: Holds::Number(json.to_owned()) },
    }
}
