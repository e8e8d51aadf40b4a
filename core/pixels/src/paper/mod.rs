//! A scanned or faxed page: levelled, rid of specks and rules, and cut into phrases that OCR can read.
//!
//! The detector is not used. It is made for screens, and print is found sooner by its patches of ink.

mod marks;
mod plate;

pub use marks::Mark;
pub use plate::Plate;

use crate::ocr::{Line, Ocr};
use crate::{PixelError, Result};
use plate::INK;

/// A letter page at 300 dpi. Larger pictures are scaled down to it.
const MOST_PIXELS: f32 = 8_500_000.0;
/// A page of small print has about 8,000 letters.
const MOST_MARKS: usize = 60_000;
const MOST_PHRASES: usize = 1500;

/// Words that stand together on one line.
#[derive(Clone, Debug)]
pub struct Phrase {
    /// On the levelled page.
    pub place: Mark,
    /// A rule runs through it.
    pub is_struck: bool,
    cleaned: Plate,
    /// With its specks, one of which may be a point or an accent.
    untouched: Plate,
}

impl Phrase {
    /// How it reads when it is prepared in other ways than for [`read`].
    pub fn other_readings(&self, ocr: &mut Ocr) -> Result<Vec<Line>> {
        let [width, height] = self.cleaned.size();
        let wider = self.cleaned.scaled(width * 5 / 4, height);
        recognize(ocr, &[self.cleaned.clone(), self.untouched.blurred(), wider.blurred()])
    }
}

/// The first reading of each phrase.
pub fn read(ocr: &mut Ocr, phrases: &[Phrase]) -> Result<Vec<Line>> {
    recognize(ocr, &Vec::from_iter(phrases.iter().map(|phrase| phrase.cleaned.blurred())))
}

/// The phrases of a page, whichever way up it was fed.
pub fn phrases(ocr: &mut Ocr, page: &Plate) -> Result<Vec<Phrase>> {
    let scale = (MOST_PIXELS / page.grays.len().max(1) as f32).sqrt();
    let scaled = |length: usize| ((length as f32 * scale) as usize).max(1);
    let mut page =
        if scale < 1.0 { page.scaled(scaled(page.width), scaled(page.height)) } else { page.clone() };
    page.bleach();
    let Some((page, letter)) = levelled(page) else { return Ok(Vec::new()) };
    let found = cut(&page, letter)?;
    // From the middle, since a fax machine prints its own line the right way up.
    let is_wordy = |phrase: &&Phrase| (4 * letter..30 * letter).contains(&phrase.place.width());
    let wordy: Vec<_> = found.iter().filter(is_wordy).map(|phrase| phrase.cleaned.blurred()).collect();
    let sample: Vec<_> = (2..5).filter_map(|nth| wordy.get(wordy.len() * nth / 6)).cloned().collect();
    let mut legibility = |sample: &[Plate]| -> Result<f32> {
        let lines = recognize(ocr, sample)?;
        Ok(lines.iter().flat_map(|line| &line.glyphs).map(|glyph| glyph.confidence.powi(8)).sum())
    };
    let upright = legibility(&sample)?;
    if legibility(&Vec::from_iter(sample.into_iter().map(Plate::half_turned)))? > upright {
        return cut(&page.half_turned(), letter);
    }
    Ok(found)
}

/// All in one call, on one sheet, so that they are read side by side.
fn recognize(ocr: &mut Ocr, plates: &[Plate]) -> Result<Vec<Line>> {
    let width = plates.iter().map(|plate| plate.width).max().unwrap_or(0);
    let (mut sheet, mut boxes) = (Plate { width, ..Plate::default() }, Vec::new());
    for plate in plates {
        boxes.push(oaf_desktop::Rect { y: sheet.height as i32, ..plate.frame().rect });
        sheet.grays.extend(Plate::of(width, plate.height, |x, y| plate.at(x, y)).grays);
        sheet.height += plate.height;
    }
    ocr.recognize(&sheet.frame(), &boxes)
}

/// With the height of its letters. `None` if it is blank.
fn levelled(mut page: Plate) -> Option<(Plate, i32)> {
    let mut all = marks::find(&mut page.clone(), 8);
    let letter = marks::letter_height(&all)?;
    all.retain(|mark| (letter / 2..letter * 2).contains(&mark.height().max(mark.width())));
    let some = || all.iter().step_by(all.len() / 3000 + 1);
    let middle = |from: i32, to: i32| (from + to) as f32 / 2.0;
    let feet: Vec<_> = some().map(|mark| [middle(mark.left, mark.right), mark.bottom as f32]).collect();
    let sides: Vec<_> = some().map(|mark| [-middle(mark.top, mark.bottom), mark.right as f32]).collect();
    let (mut slant, sideways) = (marks::slant(&feet, letter), marks::slant(&sides, letter));
    // The letters of a typewriter line up in columns too, but they are higher than they are wide.
    let lying = all.iter().filter(|mark| mark.width() > mark.height()).count();
    if lying * 2 > all.len() && sideways.1 > slant.1 {
        (page, slant) = (page.quarter_turned(), sideways);
    }
    if slant.0.abs() > 0.001 {
        page = page.levelled(slant.0);
    }
    let letter = marks::letter_height(&marks::find(&mut page.clone(), 8))?;
    Some((page, letter))
}

/// Light words on a dark bar become dark ones.
fn turn_bars(page: &mut Plate, letter: i32) {
    for bar in marks::find(&mut page.clone(), 8 * letter * letter) {
        if (letter * 5 / 4..5 * letter).contains(&bar.height())
            && bar.pixels * 10 > bar.width() * bar.height() * 6
        {
            for (x, y) in (bar.top..bar.bottom).flat_map(|y| (bar.left..bar.right).map(move |x| (x, y))) {
                let is_rim =
                    (x - bar.left).min(bar.right - 1 - x).min(y - bar.top).min(bar.bottom - 1 - y) < 3;
                let gray = &mut page.grays[y as usize * page.width + x as usize];
                *gray = if is_rim { 255 } else { !*gray };
            }
        }
    }
}

fn cut(page: &Plate, letter: i32) -> Result<Vec<Phrase>> {
    let mut page = page.clone();
    turn_bars(&mut page, letter);
    let lying = marks::rules(&page, letter as usize * 4, false);
    let upright = marks::rules(&page, letter as usize * 5 / 2, true);
    let untouched = Plate::of(page.width, page.height, |x, y| match page.at(x, y) {
        255 => 255,
        _ if (-1..=1).any(|by| upright.at(x + by, y) == 0) => 255,
        // The tail of a letter may cross a rule.
        _ if (-1..=1).any(|by| lying.at(x, y + by) == 0)
            && page.at(x, y - 4).max(page.at(x, y + 4)) >= INK =>
        {
            255
        }
        gray => gray,
    });
    let mut inked = untouched.clone();
    let all = marks::find(&mut inked, (letter * letter / 90).clamp(1, 12));
    // What is left of a speck is its gray rim.
    let cleaned = Plate::of(page.width, page.height, |x, y| match inked.at(x, y) {
        255 => 255,
        gray if (0..9).any(|each| inked.at(x + each % 3 - 1, y + each / 3 - 1) < INK) => gray,
        _ => 255,
    });
    let places = if all.len() > MOST_MARKS { None } else { Some(gather(all, letter, &upright)) };
    let Some(places) = places.filter(|places| places.len() <= MOST_PHRASES) else {
        return Err(PixelError::Picture("it is too crowded or too noisy to be a page of print".to_owned()));
    };
    let phrase = |place: Mark| {
        let (width, height) = (place.width(), place.height());
        let piece = |plate: &Plate| {
            Plate::of(width as usize + 8, height as usize + 8, |x, y| {
                let is_inside = (3..width + 5).contains(&x) && (3..height + 5).contains(&y);
                if is_inside { plate.at(place.left + x - 4, place.top + y - 4) } else { 255 }
            })
        };
        let middle = place.top + height / 4..place.top + height * 5 / 8;
        let struck = (place.left..place.right).filter(|&x| middle.clone().any(|y| lying.at(x, y) == 0));
        let is_struck = struck.count() as i32 > letter * 2;
        Phrase { place, is_struck, cleaned: piece(&cleaned), untouched: piece(&untouched) }
    };
    Ok(places.into_iter().map(phrase).collect())
}

/// Joins letters from left to right, and then gives each phrase the points and accents that touch it.
fn gather(mut all: Vec<Mark>, letter: i32, upright: &Plate) -> Vec<Mark> {
    all.retain(|mark| mark.height() < letter * 5);
    all.sort_by_key(|mark| mark.left);
    let is_a_letter = |mark: &Mark| mark.height() * 2 >= letter && mark.pixels >= letter;
    let (letters, small): (Vec<_>, Vec<_>) = all.into_iter().partition(is_a_letter);
    let mut places: Vec<Mark> = Vec::new();
    for mark in letters {
        let is_before = |place: &&mut Mark| {
            let row = (mark.top + mark.bottom) / 2;
            mark.left - place.right < place.height().max(letter * 4 / 3) * 7 / 4
                && place.shared_rows(&mark) * 2 > place.height().min(mark.height())
                && (place.right..mark.left).all(|x| upright.at(x, row) != 0)
        };
        match places.iter_mut().filter(is_before).max_by_key(|place| place.shared_rows(&mark)) {
            Some(place) => *place = place.with(mark),
            None => places.push(mark),
        }
        if places.len() > 4 * MOST_PHRASES {
            return places;
        }
    }
    let grown = |place: &Mark| {
        let belongs = |mark: &&Mark| {
            let is_beside = place.shared_rows(mark) > 0
                && mark.left < place.right + letter * 3 / 4
                && mark.right > place.left - letter / 2;
            let is_above = (0..=letter / 4).contains(&(place.top - mark.bottom))
                && mark.left >= place.left
                && mark.right <= place.right;
            (is_beside || is_above) && mark.width() < letter * 2
        };
        small.iter().filter(belongs).fold(*place, |place, mark| place.with(*mark))
    };
    let mut places: Vec<_> = places.iter().filter(|place| place.pixels >= 2 * letter).map(grown).collect();
    places.sort_by_key(|place| place.top + place.bottom);
    places
}
