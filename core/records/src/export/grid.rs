//! Finding the table in the rows of a CSV file or a sheet: its header, its records and its footer.

use super::half_written;
use crate::envelope::is_among;
use crate::{Result, sparse, sql, unreadable};
use oaf_engine::value::display;
use oaf_model::records::Table;
use oaf_model::source::Export;
use serde_json::Value;
use std::collections::BTreeSet;
use unicode_normalization::UnicodeNormalization;

const ROWS_TO_FIND_A_HEADER_IN: usize = 50;
const TOTALS: &[&str] = &["total", "totals", "grand_total", "sum"];
const ALARMS: &str = "error failed failure sorry unauthorized forbidden denied expired unavailable";

pub(super) struct Row {
    /// As an editor or a spreadsheet shows it.
    pub number: usize,
    pub cells: Vec<Value>,
}

impl Row {
    fn filled(&self) -> impl Iterator<Item = &Value> {
        self.cells.iter().filter(|cell| !is_empty(cell))
    }

    pub fn is_blank(&self) -> bool {
        self.filled().next().is_none()
    }

    /// Every cell is a name: not a number, a date, or a label for the cell beside it.
    fn could_be_header(&self) -> bool {
        let is_name = |text: &str| text.contains(char::is_alphabetic) && !text.trim_end().ends_with(':');
        self.filled().all(|cell| cell.as_str().is_some_and(is_name))
    }

    /// With no rows below it, only its wording tells a header from a message.
    fn could_be_message(&self) -> bool {
        let cells: Vec<String> = self.filled().map(display).collect();
        let Some(first) = cells.first().map(|cell| cell.trim()) else { return true };
        let is_alarm = |text: &str| is_among(text.trim().trim_end_matches('.'), ALARMS);
        let is_phrase = first.contains(' ');
        // A sentence has a space after its comma, and a header seldom has.
        let runs_on =
            cells.len() == 2 && cells.iter().any(|cell| cell.starts_with(' ') && cell.trim().contains(' '));
        first.contains(": ")
            || first.starts_with(['<', '{'])
            || (cells.len() <= 2 && first.rsplit(' ').next().is_some_and(is_alarm))
            || (cells.len() == 1 && is_phrase)
            || runs_on
    }
}

fn is_empty(cell: &Value) -> bool {
    cell.as_str().is_some_and(|text| text.trim().is_empty())
}

/// `Member No`, `MEMBER_NO` and ` member-no ` are all `member_no`.
pub(super) fn column_name(header: &str) -> String {
    let header = header.nfc().collect::<String>().to_lowercase();
    let words = header.split(|c: char| c.is_whitespace() || "-_\u{feff}\u{200b}".contains(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

pub(super) fn table(mut rows: Vec<Row>, options: &Export) -> Result<Table> {
    rows.retain(|row| !row.is_blank());
    let at = header_position(&rows, options)?;
    let mut rows = rows.split_off(at);
    let header = rows.remove(0);
    if rows.is_empty() && options.columns.is_empty() && header.could_be_message() {
        return Err(unreadable(format!(
            "row {} of the export may be a message and not a header; export it again, or name its columns \
             in `export.columns`",
            header.number
        )));
    }
    let names: Vec<String> = header.cells.iter().map(|cell| column_name(&display(cell))).collect();
    let named: Vec<usize> = (0..names.len()).filter(|at| !names[*at].is_empty()).collect();
    let mut seen = BTreeSet::new();
    if let Some(at) = named.iter().find(|at| !seen.insert(&names[**at])) {
        return Err(unreadable(format!("column {} of the export has the name of an earlier column", at + 1)));
    }
    drop_footer(&mut rows, named.len(), options)?;
    sparse::check(rows.len(), named.len(), rows.iter().map(|row| row.cells.len()).sum())?;
    // A header that is spaced out for the eye shows that the cells below it are too.
    let is_padded = |cell: &Value| cell.as_str().is_some_and(|text| text != text.trim());
    let is_spaced_out = named.len() > 1 && header.filled().skip(1).all(is_padded);
    let mut records = Vec::with_capacity(rows.len());
    for mut row in rows.into_iter().filter(|row| row.cells != header.cells) {
        let is_stray = |(at, cell): (usize, &Value)| at > *named.last().unwrap_or(&0) && !is_empty(cell);
        if row.cells.iter().enumerate().any(is_stray) {
            return Err(unreadable(format!(
                "row {} of the export has more cells than the header in row {}; check `export.delimiter` and \
                 `export.header_row`",
                row.number, header.number
            )));
        }
        let cell = |at: &usize| match row.cells.get_mut(*at).map(Value::take) {
            Some(Value::String(text)) if is_spaced_out => unpadded(&text).into(),
            cell => cell.unwrap_or_else(|| "".into()),
        };
        records.push(named.iter().map(cell).collect());
    }
    let columns: Vec<String> = named.iter().map(|at| names[*at].clone()).collect();
    Ok(Table { key: sql::id_key(&columns), columns, rows: records, ..Table::default() })
}

/// After a space, a quote is not special to the parser.
fn unpadded(text: &str) -> String {
    let quoted = text.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.map_or_else(|| text.trim().to_owned(), |inner| inner.replace("\"\"", "\""))
}

fn header_position(rows: &[Row], options: &Export) -> Result<usize> {
    if let Some(number) = options.header_row {
        let at = rows.iter().position(|row| row.number == number);
        return at.ok_or_else(|| {
            unreadable(format!("row {number} of the export is empty; correct `export.header_row`"))
        });
    }
    let first = &rows[..rows.len().min(ROWS_TO_FIND_A_HEADER_IN)];
    let has =
        |row: &Row, name: &String| row.filled().any(|cell| column_name(&display(cell)) == column_name(name));
    let declared = first.iter().position(|row| options.columns.keys().all(|name| has(row, name)));
    if let Some(at) = declared.filter(|_| !options.columns.is_empty()) {
        return Ok(at);
    }
    let widths: Vec<usize> = first.iter().map(|row| row.filled().count()).collect();
    let widest = widths.iter().copied().max().ok_or_else(half_written)?;
    // Titles are narrower than the table. A header lacks at most the name of a column of row numbers.
    let lacks_only_the_first = |at: usize| {
        widths[at] > 1 && widths[at] + 1 == widest && first[at].cells.first().is_some_and(is_empty)
    };
    let at = (0..first.len()).find(|at| widths[*at] == widest || lacks_only_the_first(*at));
    let is_rival = |at: usize| widths[at] > 1 && widths[at] * 2 > widest && first[at].could_be_header();
    at.filter(|at| first[*at].could_be_header() && !(0..*at).any(is_rival)).ok_or_else(|| {
        unreadable("it is not clear which row of the export names its columns; set `export.header_row`")
    })
}

fn drop_footer(rows: &mut Vec<Row>, width: usize, options: &Export) -> Result<()> {
    if let Some(count) = options.footer_rows {
        rows.truncate(rows.len().saturating_sub(count));
        return Ok(());
    }
    let Some(last) = rows.last() else { return Ok(()) };
    let label = last.filled().next().map(|cell| column_name(display(cell).trim().trim_end_matches(':')));
    let filled = last.filled().count();
    if label.is_some_and(|label| TOTALS.contains(&label.as_str())) || (filled == 1 && width > 2) {
        return Err(unreadable(format!(
            "row {} of the export may be a footer; set `export.footer_rows` to 1, or to 0 if it is a record",
            last.number
        )));
    }
    Ok(())
}
