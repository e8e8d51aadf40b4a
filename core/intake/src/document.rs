//! A document as phrases, each with its place. Text, HTML, PDF and scans all end in this shape.

use crate::limits::contained;
use crate::read::{self, Part};
use crate::scanned::{self, Scan};
use crate::{Error, Result};
use oaf_engine::verify::tagged;
use std::sync::Arc;
use std::time::Instant;
use unicode_normalization::UnicodeNormalization;

/// Words that stand together on one line. Lengths are in any unit, but in the same one throughout a page.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cell {
    pub text: String,
    pub left: f32,
    pub right: f32,
    /// Of its baseline, from the top.
    pub y: f32,
    /// Of its font.
    pub size: f32,
    /// A page, or a part of a mail. This and `line` count through the whole document, from 0.
    pub page: usize,
    pub line: usize,
    /// Why a person may not see what is written here, or should not go by it.
    pub doubt: Option<&'static str>,
    pub scan: Option<Arc<Scan>>,
}

#[derive(Clone, Debug, Default)]
pub struct Document {
    kind: String,
    sha256: String,
    /// In reading order.
    pub(crate) cells: Vec<Cell>,
    /// What could not be read, and so might say something else.
    pub(crate) unread: Vec<String>,
}

impl Document {
    /// Tells the kind by the content. Scanned pages need the OCR models.
    pub fn read(bytes: Vec<u8>) -> Result<Self> {
        let sha256 = tagged(&bytes);
        let parsed = contained(move || read::parse(&bytes))?;
        let mut document = Self { kind: parsed.kind.to_owned(), sha256, ..Self::default() };
        let began = Instant::now();
        for part in parsed.parts {
            match part {
                Part::Text(cells) => document.add(cells),
                Part::Unread(what) => document.unread.push(what),
                Part::Picture { plate, is_decoration } => match scanned::cells(&plate, began) {
                    Ok(cells) => document.add(cells),
                    Err(Error::NoOcr(_) | Error::Unreadable(_)) if is_decoration => {}
                    Err(why) => return Err(why),
                },
            }
        }
        Ok(document)
    }

    /// Text that the caller has read by other means.
    pub fn of_text(kind: &str, text: &str) -> Self {
        let mut document = Self { kind: kind.to_owned(), sha256: tagged(text), ..Self::default() };
        document.add(read::text::cells(text, false));
        document
    }

    /// `pdf`, `image`, `email` or `text`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Of its bytes, with `sha256:` in front.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// Without the empty ones. A citation counts them from 1.
    pub fn lines(&self) -> Vec<String> {
        self.lines_of(|at| self.cells[at].text.clone())
    }

    pub fn unread(&self) -> &[String] {
        &self.unread
    }

    pub(crate) fn lines_of(&self, mut text: impl FnMut(usize) -> String) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for (at, cell) in self.cells.iter().enumerate() {
            match lines.get_mut(cell.line) {
                Some(line) => line.extend([" ", &text(at)]),
                None => lines.push(text(at)),
            }
        }
        lines
    }

    fn add(&mut self, mut cells: Vec<Cell>) {
        cells.iter_mut().filter(|cell| cell.scan.is_none()).for_each(|cell| cell.text = tidied(&cell.text));
        cells.retain(|cell| !cell.text.is_empty());
        let (page, first) = self.cells.last().map_or((0, 0), |last| (last.page + 1, last.line + 1));
        for (line, mut row) in (first..).zip(rows(cells, |cell| (cell.y, cell.size))) {
            row.sort_by(|a, b| a.left.total_cmp(&b.left));
            for at in 1..row.len() {
                // Colons that stand in a column of their own belong to the labels.
                if row[at].text.starts_with(':') && row[at].scan.is_none() {
                    row[at].text = row[at].text[1..].trim_start().to_owned();
                    row[at - 1].text.push(':');
                }
            }
            row.retain(|cell| !cell.text.is_empty());
            self.cells.extend(row.into_iter().map(|cell| Cell { page, line, ..cell }));
        }
    }
}

/// Sorts things into lines by their baseline and size. Within a line they keep their order.
pub(crate) fn rows<T>(things: Vec<T>, place: impl Fn(&T) -> (f32, f32)) -> Vec<Vec<T>> {
    let mut things: Vec<_> = things.into_iter().enumerate().collect();
    things.sort_by(|a, b| place(&a.1).0.total_cmp(&place(&b.1).0));
    let mut rows: Vec<Vec<(usize, T)>> = Vec::new();
    for thing in things {
        let (y, size) = place(&thing.1);
        let is_level = |(top, other): (f32, f32)| y - top <= size.min(other) * 0.6;
        match rows.last_mut().filter(|row| is_level(place(&row[0].1))) {
            Some(row) => row.push(thing),
            None => rows.push(vec![thing]),
        }
    }
    rows.iter_mut().for_each(|row| row.sort_by_key(|(order, _)| *order));
    rows.into_iter().map(|row| row.into_iter().map(|(_, thing)| thing).collect()).collect()
}

/// Without what only typesetting put there.
fn tidied(text: &str) -> String {
    let mut plain = String::new();
    for c in text.nfc() {
        match c {
            '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}' => {}
            '\u{2010}' | '\u{2011}' => plain.push('-'),
            '\u{fb00}'..='\u{fb06}' | '：' => plain.extend([c].into_iter().nfkc()),
            c if c.is_whitespace() => plain.push(' '),
            c => plain.push(c),
        }
    }
    plain.trim().to_owned()
}
