//! Text that OCR has read, and whether a value in it can be believed.

use crate::document::Cell;
use crate::limits::{TIME_FOR_OCR, too_slow};
use crate::values::{Shape, Spec, pattern};
use crate::{Error, Result};
use oaf_pixels::PixelError;
use oaf_pixels::ocr::{Line, Ocr};
use oaf_pixels::paper::{self, Phrase, Plate};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// The least confidence in each character: in the best reading of it, and in the worst.
const SURE: [f32; 2] = [0.97, 0.7];
const LOOK_ALIKES: &str = "0OoQD1lIi|5Ss8B2Zz6G";

#[derive(Debug)]
pub(crate) struct Scan {
    phrase: Phrase,
    first: Line,
    /// Only a phrase that holds a wanted value is read again.
    others: OnceLock<Option<Vec<Line>>>,
}

pub(crate) fn cells(plate: &Plate, began: Instant) -> Result<Vec<Cell>> {
    let failed = |why: PixelError| match why {
        PixelError::Picture(_) => Error::Unreadable(why.to_string()),
        _ => Error::NoOcr(why.to_string()),
    };
    let (mut ocr, mut cells) = (Ocr::new(None), Vec::new());
    for phrases in paper::phrases(&mut ocr, plate).map_err(failed)?.chunks(32) {
        if began.elapsed() > TIME_FOR_OCR {
            return Err(too_slow(TIME_FOR_OCR));
        }
        for (phrase, first) in phrases.iter().zip(paper::read(&mut ocr, phrases).map_err(failed)?) {
            let (first, place) = (narrowed(first), phrase.place);
            // Ink reaches from the capitals' top to the baseline, or to the tails below it.
            let has_tails = first.text.contains(|c| "gjpqy(),@".contains(c));
            let size = place.height() as f32 / if has_tails { 0.95 } else { 0.75 };
            cells.push(Cell {
                text: first.text.clone(),
                left: place.left as f32,
                right: place.right as f32,
                y: place.top as f32 + 0.75 * size,
                size,
                doubt: phrase.is_struck.then_some("it is struck out"),
                scan: Some(Arc::new(Scan { phrase: phrase.clone(), first, others: OnceLock::new() })),
                ..Cell::default()
            });
        }
    }
    cells.retain(|cell| cell.text.contains(char::is_alphanumeric));
    Ok(cells)
}

/// The model also knows the wide forms of ASCII's characters.
fn narrowed(mut line: Line) -> Line {
    for glyph in line.glyphs.iter_mut().filter(|glyph| ('！'..='～').contains(&glyph.character)) {
        glyph.character = char::from_u32(u32::from(glyph.character) - 0xfee0).unwrap_or(glyph.character);
    }
    line.text = line.glyphs.iter().map(|glyph| glyph.character).collect();
    line
}

impl Scan {
    /// Why the value at these bytes of the first reading may be misread.
    pub fn doubt(&self, span: Range<usize>, spec: &Spec) -> Option<String> {
        let text = &self.first.text;
        let (before, value, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
        if let Some(why) = unsettled(value, spec).or_else(|| blotted(value, spec)) {
            return Some(why);
        }
        let read_again = || self.phrase.other_readings(&mut Ocr::new(None)).ok();
        let others = self.others.get_or_init(|| Some(read_again()?.into_iter().map(narrowed).collect()));
        let Some(others) = others else { return Some("it could not be read a second time".to_owned()) };
        // A label may read differently, as long as it keeps its length and leaves the value whole.
        let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
        let mut chances = Vec::new();
        for line in others.iter().chain([&self.first]) {
            let is_in_place = |(at, _): &(usize, &str)| {
                let rest = &line.text[at + value.len()..];
                letters(&line.text[..*at]) == letters(before)
                    && letters(rest) == letters(after)
                    && (spec.shape().is_one_word() || !after.is_empty() || rest.is_empty())
            };
            let Some((at, _)) = line.text.match_indices(value).find(is_in_place) else {
                return Some(format!("the scan also reads as {:?}", line.text));
            };
            chances.push(&line.glyphs[line.text[..at].chars().count()..]);
        }
        let is_unsure = |(at, c): &(usize, char)| {
            let each = || chances.iter().map(|glyphs| glyphs[*at].confidence);
            *c != ' ' && (each().all(|chance| chance < SURE[0]) || each().any(|chance| chance < SURE[1]))
        };
        value.chars().enumerate().find(is_unsure).map(|(_, c)| format!("the scan is unclear at {c:?}"))
    }
}

/// OCR is often sure of `O` against `0` and wrong, so only what is known of the value can settle them.
fn unsettled(value: &str, spec: &Spec) -> Option<String> {
    let fits_example = pattern(value) == pattern(&spec.example) && !value.contains(['l', 'i']);
    let is_a_code = |word: &&str| {
        let is_mixed = word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_alphabetic);
        let has_inner_capital = ["aA", "AAa"].iter().any(|odd| pattern(word).contains(odd));
        let is_odd =
            is_mixed || (has_inner_capital && word.contains(['I', 'l'])) || ["l", "O"].contains(word);
        is_odd && word.contains(|c| LOOK_ALIKES.contains(c))
    };
    let odd_word = || value.split([' ', ',']).find(is_a_code);
    match spec.shape() {
        _ if fits_example && spec.shape() != Shape::Email => None,
        Shape::Date | Shape::Number | Shape::Choice => None,
        Shape::Phone if value.chars().filter(char::is_ascii_digit).count() >= 10 => None,
        Shape::Code | Shape::Phone if !spec.example.is_empty() => {
            Some(format!("it is scanned, and not shaped like the recorded {:?}", spec.example))
        }
        Shape::Code | Shape::Phone => value
            .contains(|c| LOOK_ALIKES.contains(c))
            .then(|| "no recorded example settles its look-alikes".into()),
        Shape::Email => {
            value.contains(['0', '1', 'I', 'O']).then(|| "it is scanned, and has look-alikes".into())
        }
        Shape::Name | Shape::Text => {
            let is_small = |word: &&str| spec.shape() == Shape::Name && word.starts_with('l');
            let word = odd_word().or_else(|| value.split([' ', '-']).find(is_small));
            word.map(|word| format!("it is scanned, and {word:?} has look-alikes"))
        }
    }
}

/// One blot makes `à` of `a` and `;` of `,`, in every reading alike. Other shapes have no room for such a mark.
fn blotted(value: &str, spec: &Spec) -> Option<String> {
    if !matches!(spec.shape(), Shape::Name | Shape::Text | Shape::Email) {
        return None;
    }
    let is_usual = |(at, mark): &(usize, char)| {
        let (before, after) = (&value[..*at], &value[at + mark.len_utf8()..]);
        let ends_a_word = before.ends_with(|c: char| c.is_alphanumeric() || ")%".contains(c));
        let joins = |is_part: fn(char) -> bool| before.ends_with(is_part) && after.starts_with(is_part);
        match mark {
            '.' | '_' if spec.shape() == Shape::Email => joins(char::is_alphanumeric),
            '.' | ',' | ':' if joins(char::is_numeric) => true,
            '.' if after.is_empty() => ends_a_word && spec.example.ends_with('.'),
            '.' => {
                ends_a_word && after.strip_prefix(' ').is_some_and(|it| it.starts_with(char::is_uppercase))
            }
            ',' => ends_a_word && after.starts_with(' '),
            '-' | '\'' => joins(char::is_alphanumeric),
            _ => mark.is_ascii_alphanumeric() || " /()&%+#@$?<>".contains(*mark),
        }
    };
    let (_, mark) = value.char_indices().find(|it| !is_usual(it))?;
    Some(format!("it is scanned, and a blot may have made {mark:?}"))
}
