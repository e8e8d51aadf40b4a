//! The engine's [`Vision`], by template match and OCR.

use oaf_desktop::{Frame, Rect};
use oaf_engine::anchored::picture::{Picture, Region};
use oaf_engine::anchored::vision::{Line, Place, Vision};
use oaf_pixels::ocr::Ocr;
use oaf_pixels::{image, phash, template};
use std::cell::RefCell;
use std::path::PathBuf;

/// More than any list has rows in view.
const MOST_PLACES: usize = 64;

pub(crate) struct Eyes(RefCell<Ocr>);

impl Eyes {
    /// Loads nothing.
    pub fn new(models: Option<PathBuf>) -> Self {
        Self(RefCell::new(Ocr::new(models)))
    }
}

fn frame(picture: &Picture) -> Frame {
    let [width, height] = picture.size().map(|side| side as u32);
    image::from_gray(picture.greys(), width, height)
}

fn region(rect: Rect) -> Region {
    [rect.x.into(), rect.y.into(), rect.width.into(), rect.height.into()]
}

fn line(read: oaf_pixels::ocr::Line) -> Line {
    let mut start = 0;
    let word = |text: &str| {
        let glyphs = start..start + text.chars().count();
        start = glyphs.end + 1;
        (text.to_owned(), region(read.span(glyphs)))
    };
    let words = read.text.split(' ').map(word).filter(|(text, _)| !text.is_empty()).collect();
    Line { region: region(read.rect), confidence: read.confidence(), text: read.text, words }
}

impl Vision for Eyes {
    fn places(&self, screen: &Picture, part: &Picture, at_any_scale: bool) -> Vec<Place> {
        let (screen, scales) = (frame(screen), if at_any_scale { template::SCALES } else { &[1.0] });
        let found = template::places(&screen, screen.rect, &frame(part), scales).take(MOST_PLACES);
        found
            .map(|one| Place { region: region(one.rect), score: one.score, scale: one.scale.into() })
            .collect()
    }

    fn hash(&self, picture: &Picture) -> Option<u64> {
        phash::of_edges(&frame(picture))
    }

    fn lines(&self, picture: &Picture) -> Result<Vec<Line>, String> {
        let (frame, mut ocr) = (frame(picture), self.0.borrow_mut());
        // A blank picture needs no model, but the answer should not depend on that.
        let lines = ocr.models().and_then(|_| ocr.read(&frame, frame.rect)).map_err(|why| why.to_string())?;
        Ok(lines.into_iter().map(line).collect())
    }
}
