//! From bytes to text and pictures. The content tells the kind; a file's name is never looked at.

mod html;
mod mail;
mod pdf;
mod picture;
pub(crate) mod text;

use crate::document::Cell;
use crate::limits::{Budget, MOST_BYTES};
use crate::{Error, Result};
use oaf_pixels::paper::Plate;

pub(crate) enum Part {
    Text(Vec<Cell>),
    /// A decoration, such as a logo, is passed over where there is no OCR.
    Picture {
        plate: Plate,
        is_decoration: bool,
    },
    Unread(String),
}

/// A document before OCR.
pub struct Parsed {
    pub(crate) kind: &'static str,
    pub(crate) parts: Vec<Part>,
}

/// Within the limits of size, but on the caller's thread. [`crate::Document::read`] is the safe way in.
pub fn parse(bytes: &[u8]) -> Result<Parsed> {
    if bytes.len() > MOST_BYTES {
        return Err(Error::TooMuch(format!("{MOST_BYTES} bytes")));
    }
    let mut reader = Reader { budget: Budget::new(), parts: Vec::new() };
    let kind = reader.any(bytes, 0)?;
    Ok(Parsed { kind, parts: reader.parts })
}

struct Reader {
    budget: Budget,
    parts: Vec<Part>,
}

impl Reader {
    fn any(&mut self, bytes: &[u8], depth: usize) -> Result<&'static str> {
        if mail::is_one(bytes) {
            return self.mail(bytes, depth).map(|()| "email");
        }
        if let Some(kind) = self.binary(bytes)? {
            return Ok(kind);
        }
        let text = text::decode(bytes)?;
        let start = text.trim_start().chars().take(14).collect::<String>().to_lowercase();
        let is_html = start.starts_with("<html") || start == "<!doctype html";
        self.text(&if is_html { html::text(&text) } else { text }, true).map(|()| "text")
    }

    /// `None` if it is no PDF and no picture.
    fn binary(&mut self, bytes: &[u8]) -> Result<Option<&'static str>> {
        if bytes.windows(5).take(1024).any(|start| start == b"%PDF-") {
            return self.pdf(bytes).map(|()| Some("pdf"));
        }
        let Some(plates) = picture::decode(bytes, &mut self.budget)? else { return Ok(None) };
        self.parts.extend(plates.into_iter().map(|plate| Part::Picture { plate, is_decoration: false }));
        Ok(Some("image"))
    }

    fn text(&mut self, text: &str, heeds_quotes: bool) -> Result<()> {
        self.budget.characters(text.chars().count())?;
        self.parts.push(Part::Text(text::cells(text, heeds_quotes)));
        Ok(())
    }
}

fn damaged<E: std::fmt::Display>(what: &'static str) -> impl Fn(E) -> Error {
    move |why| Error::Unreadable(format!("it is not a whole {what} ({why}); ask for it again"))
}
