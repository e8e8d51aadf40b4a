//! A picture is drawn anew from its flat areas and the words that may stay. So what OCR misses is lost, not passed.

use crate::error::{Result, invalid};
use oaf_desktop::{Frame, Rect};
use oaf_pixels::image;
use oaf_pixels::ocr::{Line, Ocr};
use oaf_redact::{Redactor, Span};
use std::ops::Range;

/// So many pixels of one colour in a row are a background or a border. No letter, bar code or photograph has them.
const FLAT: usize = 32;
/// A word that is read less surely may be another.
const SURE: f32 = 0.8;
const MOST_READINGS: usize = 3;
const BLACK: [u8; 3] = [0; 3];
const GREY: [u8; 3] = [200; 3];

pub(crate) struct Painted {
    pub png: Vec<u8>,
    /// It has no words, since it could not be read.
    pub is_blanked: bool,
}

/// Remembers what it has read, so a series of like pictures costs little more than one.
#[derive(Default)]
pub(crate) struct Painter(Ocr);

impl Painter {
    /// `areas` are blacked out whatever they show.
    pub fn redact(&mut self, redactor: &Redactor, png: &[u8], areas: &[Rect]) -> Result<Painted> {
        let frame = image::from_png(png).map_err(invalid)?;
        let mut blank = flattened(&frame);
        let read = self.with_words(redactor, &frame, blank.clone(), areas);
        areas.iter().for_each(|&area| fill(&mut blank, area, BLACK));
        Ok(Painted {
            is_blanked: read.is_none(),
            png: image::to_png(&read.unwrap_or(blank)).map_err(invalid)?,
        })
    }

    /// Whether reading it finds nothing to hide.
    pub fn is_clean(&mut self, redactor: &Redactor, png: &[u8]) -> Result<bool> {
        let frame = image::from_png(png).map_err(invalid)?;
        Ok(self.left_in(redactor, &frame).map_err(invalid)?.is_empty())
    }

    fn with_words(
        &mut self,
        redactor: &Redactor,
        frame: &Frame,
        mut out: Frame,
        areas: &[Rect],
    ) -> Option<Frame> {
        let mut hidden = areas.to_vec();
        for line in self.read(frame).ok()? {
            let spans = redactor.find_on_screen(&line.text);
            for (word, glyphs) in words(&line) {
                let is_sure = line.glyphs.get(glyphs.clone())?.iter().all(|glyph| glyph.confidence >= SURE);
                let is_found =
                    spans.iter().any(|span| span.range.start < word.end && word.start < span.range.end);
                match is_sure && !is_found {
                    true => copy(frame, &mut out, around(&line, glyphs)),
                    false => hidden.push(around(&line, glyphs)),
                }
            }
        }
        for _ in 0..MOST_READINGS {
            hidden.iter().for_each(|&area| fill(&mut out, area, BLACK));
            hidden = self.left_in(redactor, &out).ok()?;
            if hidden.is_empty() {
                return Some(out);
            }
        }
        None
    }

    fn left_in(&mut self, redactor: &Redactor, frame: &Frame) -> oaf_pixels::Result<Vec<Rect>> {
        let mut left = Vec::new();
        for line in self.read(frame)? {
            let glyph = |byte: usize| line.text[..byte].chars().count();
            let area = |span: Span| around(&line, glyph(span.range.start)..glyph(span.range.end));
            left.extend(redactor.find(&line.text).into_iter().map(area));
        }
        Ok(left)
    }

    fn read(&mut self, frame: &Frame) -> oaf_pixels::Result<Vec<Line>> {
        self.0.models().and_then(|_| self.0.read(frame, frame.rect))
    }
}

/// The bytes and the glyphs of each.
fn words(line: &Line) -> Vec<(Range<usize>, Range<usize>)> {
    let (mut words, mut byte, mut glyph) = (Vec::new(), 0, 0);
    for word in line.text.split(' ') {
        let (bytes, glyphs) = (byte..byte + word.len(), glyph..glyph + word.chars().count());
        (byte, glyph) = (bytes.end + 1, glyphs.end + 1);
        words.extend((!word.is_empty()).then_some((bytes, glyphs)));
    }
    words
}

/// With room for the error in a glyph's sides.
fn around(line: &Line, glyphs: Range<usize>) -> Rect {
    let Rect { x, width, .. } = line.span(glyphs);
    image::grown(Rect { x, width, ..line.rect }, line.rect.height as i32 / 5 + 1, 1)
}

/// Each pixel that is in no flat run takes the colour of the one above it.
fn flattened(frame: &Frame) -> Frame {
    let width = (frame.rect.width as usize).max(1);
    let (mut rgb, mut above) = (Vec::with_capacity(frame.rgb.len()), vec![GREY; width]);
    for row in frame.rgb.as_chunks::<3>().0.chunks(width) {
        let mut x = 0;
        for run in row.chunk_by(|one, next| one == next) {
            if run.len() >= FLAT {
                above[x..x + run.len()].fill(run[0]);
            }
            x += run.len();
        }
        rgb.extend_from_slice(above.as_flattened());
    }
    Frame { rect: frame.rect, rgb }
}

/// The bytes of each row of the area, in a frame whose corner is at 0, 0.
fn rows(whole: Rect, area: Rect) -> impl Iterator<Item = Range<usize>> {
    let Rect { x, y, width, height } = image::overlap(whole, area);
    (y as usize..y as usize + height as usize).map(move |row| {
        let start = (row * whole.width as usize + x as usize) * 3;
        start..start + width as usize * 3
    })
}

fn fill(frame: &mut Frame, area: Rect, colour: [u8; 3]) {
    rows(frame.rect, area).for_each(|row| frame.rgb[row].as_chunks_mut().0.fill(colour));
}

fn copy(from: &Frame, to: &mut Frame, area: Rect) {
    rows(from.rect, area).for_each(|row| to.rgb[row.clone()].copy_from_slice(&from.rgb[row]));
}
