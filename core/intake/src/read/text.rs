//! Plain text, laid out as a typewriter would.

use crate::document::Cell;
use crate::{Error, Result};

/// The width of a character and the distance between lines, where the font's size is 1.
const WIDTH: f32 = 0.6;
const LINE: f32 = 1.2;
/// After an empty line: so far down that what follows is neither the value of a label nor the rest of one.
const APART: f32 = 4.0;
/// Marks that only the HTML reader writes: the end of a paragraph, and the end of a table's cell.
pub(super) const PARAGRAPH: &str = "\u{2029}";
pub(super) const COLUMN: char = '\u{1f}';

/// UTF-8 or, with its mark, UTF-16. A letter in another encoding is damaged, and its value is then held.
pub(super) fn decode(bytes: &[u8]) -> Result<String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if text.trim().is_empty() {
        return Err(Error::Unreadable("it is empty".to_owned()));
    }
    if text.contains('\0') || text.starts_with("{\\rtf") {
        let why = "it is no PDF, TIFF, PNG, JPEG, mail or text; save it as one of these";
        return Err(Error::Unreadable(why.to_owned()));
    }
    Ok(text.into_owned())
}

/// With `heeds_quotes`, what an earlier mail said is in doubt, since the reply may put it right.
pub(crate) fn cells(text: &str, heeds_quotes: bool) -> Vec<Cell> {
    let (mut cells, mut y, mut step, mut is_earlier) = (Vec::new(), 0.0, LINE, false);
    let (mut follows_sender, mut follows_wrote) = (false, false);
    for whole in text.replace("\r\n", "\n").split(['\n', '\r', '\u{c}']) {
        let is_quoted = whole.starts_with('>');
        let line = if is_quoted { whole.trim_start_matches(['>', ' ']) } else { whole };
        if line == PARAGRAPH {
            step = step.max(3.0);
        } else if line.trim().is_empty() {
            step = APART;
        } else if line.trim().len() < 3 || !line.chars().all(|c| "-=_+|*: ".contains(c)) {
            y += std::mem::replace(&mut step, LINE);
            is_earlier |= line.contains("-Original Message-")
                || (follows_sender && line.starts_with("Sent: "))
                || (follows_wrote && !is_quoted);
            follows_sender = line.starts_with("From: ");
            follows_wrote = !is_quoted && line.trim_end().ends_with("wrote:");
            let doubt =
                (heeds_quotes && (is_quoted || is_earlier)).then_some("it is quoted from an earlier mail");
            cells.extend(columns(line).into_iter().map(|cell| Cell { y, size: 1.0, doubt, ..cell }));
        }
    }
    cells
}

/// Tabs and bars number the columns. Without them, three spaces part two.
fn columns(line: &str) -> Vec<Cell> {
    let cell = |text: &str, left: f32, width: usize| Cell {
        text: text.to_owned(),
        left,
        right: left + width as f32 * WIDTH,
        ..Cell::default()
    };
    let barred = line.trim().trim_matches('|').replace(" | ", "\t");
    let parted = if line.contains(" | ") { &barred } else { line };
    if parted.trim().contains('\t') || line.contains(COLUMN) {
        let column = |(nth, text): (usize, &str)| cell(text, nth as f32 * 20.0, text.trim().len().min(20));
        return parted.split(['\t', COLUMN]).enumerate().map(column).collect();
    }
    let (mut cells, mut at) = (Vec::new(), 0);
    for piece in line.split("   ") {
        let (text, length) = (piece.trim_start(), piece.chars().count());
        let width = text.chars().count();
        cells.extend((width > 0).then(|| cell(text, (at + length - width) as f32 * WIDTH, width)));
        at += length + 3;
    }
    cells
}
