//! Finds and reads lines of text, with PP-OCR's two models on `rten`.

mod detect;
mod models;
mod recognize;

pub use models::{FOLDER_VARIABLE, offer_models};

use crate::Result;
use crate::image::{crop, moved};
use oaf_desktop::{Frame, Rect};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Glyph {
    pub character: char,
    pub confidence: f32,
    /// Its sides are good to about a sixth of the line's height.
    pub rect: Rect,
    /// What else it may be. The model is often sure of `O` against `0` and wrong, so this proves nothing.
    pub runner_up: Option<(char, f32)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    /// Of its ink; if it has none, of the box that was read.
    pub rect: Rect,
    pub text: String,
    /// One for each character of the text.
    pub glyphs: Vec<Glyph>,
}

impl Line {
    /// That of the weakest glyph that is not a space.
    pub fn confidence(&self) -> f32 {
        self.glyphs
            .iter()
            .filter(|glyph| glyph.character != ' ')
            .fold(1.0, |least, glyph| glyph.confidence.min(least))
    }

    /// Where these glyphs are. Empty if there are none.
    pub fn span(&self, glyphs: Range<usize>) -> Rect {
        let glyphs = self.glyphs.get(glyphs).unwrap_or_default();
        let (Some(first), Some(last)) = (glyphs.first(), glyphs.last()) else { return Rect::default() };
        Rect { width: last.rect.x.abs_diff(first.rect.x) + last.rect.width, ..first.rect }
    }

    fn moved(mut self, dx: i32, dy: i32) -> Self {
        self.rect = moved(self.rect, dx, dy);
        self.glyphs.iter_mut().for_each(|glyph| glyph.rect = moved(glyph.rect, dx, dy));
        self
    }
}

/// Each model is loaded when it is first needed, and then shared by the whole process.
#[derive(Default)]
pub struct Ocr {
    folder: Option<PathBuf>,
    boxes: Memo<Vec<Rect>>,
    lines: Memo<Line>,
}

impl Ocr {
    /// Without a folder, the models are looked for in the usual places.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, ..Self::default() }
    }

    /// The folder that has the models. Loads nothing.
    pub fn models(&self) -> Result<PathBuf> {
        models::locate(self.folder.as_deref())
    }

    /// A box around each line of text, in reading order. Only the blocks that have not been seen before cost anything.
    pub fn detect(&mut self, frame: &Frame, area: Rect) -> Result<Vec<Rect>> {
        let blocks = detect::blocks(&crop(frame, area));
        let folder = self.folder.as_deref();
        let found = self.boxes.each(&blocks, |new| detect::boxes(&*models::detector(folder)?, new))?;
        let placed = |(block, boxes): (&Frame, Vec<Rect>)| {
            let Rect { x, y, .. } = block.rect;
            boxes.into_iter().map(move |rect| moved(rect, x, y))
        };
        Ok(in_reading_order(blocks.iter().zip(found).flat_map(placed).collect()))
    }

    /// One line for each box. A box holds one line of text or none, with any margin but no border.
    pub fn recognize(&mut self, frame: &Frame, boxes: &[Rect]) -> Result<Vec<Line>> {
        let strips: Vec<_> = boxes.iter().map(|&rect| recognize::Strip::new(&crop(frame, rect))).collect();
        let inked: Vec<_> = strips.iter().flatten().collect();
        let folder = self.folder.as_deref();
        let read = self.lines.each(&inked, |new| recognize::lines(&*models::recognizer(folder)?, new))?;
        let mut read = inked
            .iter()
            .zip(read)
            .map(|(strip, line)| line.moved(strip.picture.rect.x, strip.picture.rect.y));
        let line = |(strip, &rect): (&Option<_>, _)| {
            strip.as_ref().and_then(|_| read.next()).unwrap_or(Line { rect, ..Line::default() })
        };
        Ok(strips.iter().zip(boxes).map(line).collect())
    }

    /// Every line of text in the area, in reading order.
    pub fn read(&mut self, frame: &Frame, area: Rect) -> Result<Vec<Line>> {
        let boxes = self.detect(frame, area)?;
        let mut lines = self.recognize(frame, &boxes)?;
        lines.retain(|line| !line.text.is_empty());
        Ok(lines)
    }
}

fn in_reading_order(mut boxes: Vec<Rect>) -> Vec<Rect> {
    boxes.sort_by_key(|rect| rect.center()[1]);
    let mut rest = &mut boxes[..];
    while let Some(&first) = rest.first() {
        let level =
            rest.iter().take_while(|rect| rect.center()[1].abs_diff(first.center()[1]) <= first.height / 2);
        let count = level.count();
        let (row, below) = rest.split_at_mut(count);
        row.sort_by_key(|rect| rect.x);
        rest = below;
    }
    boxes
}

trait Pictured {
    fn picture(&self) -> &Frame;
}

impl Pictured for Frame {
    fn picture(&self) -> &Frame {
        self
    }
}

/// What was worked out from a picture, by its exact pixels, wherever it is shown.
#[derive(Default)]
struct Memo<T>(HashMap<u128, T>);

impl<T: Clone> Memo<T> {
    const MOST: usize = 8192;

    /// `work` is given the pictures that are new, each once, and is not called if there are none.
    fn each<P: Pictured>(&mut self, all: &[P], work: impl FnOnce(&[&P]) -> Result<Vec<T>>) -> Result<Vec<T>> {
        if self.0.len() > Self::MOST {
            self.0.clear();
        }
        let key = |frame: &Frame| xxhash_rust::xxh3::xxh3_128_with_seed(&frame.rgb, frame.rect.width.into());
        let keys: Vec<_> = all.iter().map(|item| key(item.picture())).collect();
        let new: BTreeMap<_, _> =
            keys.iter().copied().zip(all).filter(|(key, _)| !self.0.contains_key(key)).collect();
        if !new.is_empty() {
            let (keys, items): (Vec<_>, Vec<_>) = new.into_iter().unzip();
            self.0.extend(keys.into_iter().zip(work(&items)?));
        }
        Ok(keys.iter().filter_map(|key| self.0.get(key).cloned()).collect())
    }
}
