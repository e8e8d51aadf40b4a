//! CSV that a spreadsheet opens with its letters intact, and with no cell taken for a formula.

use oaf_engine::value::Decimal;

pub fn spreadsheet(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line =
        |cells: Vec<String>| cells.iter().map(|text| cell(text)).collect::<Vec<_>>().join(",") + "\r\n";
    std::iter::once("\u{feff}".to_owned()).chain(rows.into_iter().map(line)).collect()
}

/// Where the separator is `;` or a tab, a spreadsheet begins a new cell at one even between quotes.
fn cell(text: &str) -> String {
    let (mut safe, mut may_begin) = (String::from('"'), Decimal::parse(text).is_none());
    for c in text.chars() {
        if may_begin && "=+-@＝＋－＠".contains(c) {
            safe.push('\'');
        }
        may_begin = ";\t\r\n".contains(c) || (may_begin && (c.is_whitespace() || c == '"'));
        safe.extend((c == '"').then_some(c).into_iter().chain([c]));
    }
    safe + "\""
}
