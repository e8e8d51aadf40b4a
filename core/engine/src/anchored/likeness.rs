//! Finds a target that has no structure and is no longer drawn pixel for pixel: at another scale, or in another font.
//!
//! Its picture or its own label must be there. Only a field may be found by the words that stand beside it.

use super::By;
use super::expect::letters_and_digits;
use super::identity::{Values, as_ocr_sees, has_the_words};
use super::picture::{Likeness, Picture, Region};
use super::vision::{Line, Place, Vision, text_of};
use crate::text::{has_digit, is_an_id, replace_whole};
use oaf_model::anchor::Anchor;

/// The score of a place that is taken unread, which is the reference's; of one whose picture has no word to read;
/// and of one that has the label too.
const SAME: f32 = 0.985;
const ALIKE: f32 = 0.9;
const WORTH_READING: f32 = 0.7;
/// A place that scores within this of the best is its rival.
const LEAD: f32 = 0.05;
const MOST_READ: usize = 40;
/// A field's picture is often two thin lines, which rescale badly and fit anywhere along the field.
const OUTLINE: f32 = 0.5;
const ALONG: i64 = 48;
/// Half the height of a row, and how far a label may stray, in the demonstration's pixels.
const HALF_A_ROW: i64 = 12;
const STRAY: i64 = 8;

/// Where the demonstration's click would land now.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub point: [i64; 2],
    pub scale: f64,
    pub by: By,
}

/// The words nearest to the click in the target's picture.
struct Label {
    text: String,
    width: i64,
    /// From its middle to the click.
    offset: [i64; 2],
    was_clicked: bool,
}

/// What a row says about its record.
pub(super) enum Row {
    Confirmed(String),
    Another,
    /// It could not be read, or may be a look-alike.
    Unknown,
}

pub(super) struct Looking<'a> {
    pub vision: &'a dyn Vision,
    pub screen: &'a Picture,
    pub anchor: &'a Anchor,
    pub values: Values<'a>,
}

impl Looking<'_> {
    /// The error says why text could not be read, when nothing was found without it.
    pub fn spots(&self, template: Option<&Picture>) -> Result<Vec<Spot>, String> {
        let anchor = self.anchor;
        let click = [0, 1].map(|axis| anchor.click_point[axis].saturating_sub(anchor.region[axis]));
        let places = template.map(|part| self.vision.places(self.screen, part, true)).unwrap_or_default();
        let spot = |place: &Place| Spot {
            point: beside([place.region[0], place.region[1]], click, place.scale),
            scale: place.scale,
            by: By::Picture,
        };
        let leaders = |least: f32| -> Vec<_> {
            let best = places.first().map(|place| place.score).filter(|score| *score >= least);
            places
                .iter()
                .filter(|place| best.is_some_and(|best| place.score > best - LEAD))
                .map(spot)
                .collect()
        };
        let lines = match template.map_or(Ok(Vec::new()), |part| self.vision.lines(part)) {
            Ok(lines) => lines,
            Err(why) if anchor.is_a_field => return Err(why),
            Err(why) => return Some(leaders(SAME)).filter(|spots| !spots.is_empty()).ok_or(why),
        };
        if anchor.is_a_field {
            let outlines: Vec<_> = places.iter().filter(|place| place.score >= OUTLINE).map(spot).collect();
            let spots = self.among_landmarks(&outlines)?;
            if !spots.is_empty() {
                return Ok(spots);
            }
        }
        let is_clicked = |line: &Line| distance(line.region, click) <= STRAY / 2;
        // A number that is nearly the same is another record's.
        if !anchor.has_exact_identity() && lines.iter().any(|line| is_clicked(line) && has_digit(&line.text))
        {
            return Ok(Vec::new());
        }
        let [width, height] = template.map(Picture::size).unwrap_or_default();
        // A line that the picture cuts short may be the start of another control's label.
        let is_whole =
            |&[x, y, wide, high]: &Region| x > 3 && y > 0 && x + wide < width - 3 && y + high < height;
        let may_name_it = |line: &&Line| {
            is_whole(&line.region) && (is_clicked(line) || anchor.is_a_field) && !has_digit(&line.text)
        };
        let nearest = lines.iter().filter(may_name_it).min_by_key(|line| distance(line.region, click));
        let label = nearest.map(|line| Label {
            text: as_read(&line.text),
            width: line.region[2],
            offset: [0, 1].map(|axis| click[axis].saturating_sub(middle(line.region)[axis])),
            was_clicked: is_clicked(line),
        });
        let Some(label) = label.filter(|label| label.text.chars().count() > 1) else {
            if anchor.is_a_field && !anchor.landmarks.is_empty() {
                return Ok(Vec::new());
            }
            let spots = leaders(if lines.iter().any(is_clicked) { SAME } else { ALIKE });
            // With no picture to go by, the bundle's own reading of the label is all there is.
            let text = as_read(&anchor.ocr_text);
            let label = Label { text, width: 0, offset: [0, 0], was_clicked: true };
            let is_all = spots.is_empty() && lines.is_empty() && label.text.chars().count() > 1;
            return if is_all { self.labelled(self.screen, [0, 0], &label) } else { Ok(spots) };
        };
        let mut spots = Vec::new();
        for place in places.iter().take_while(|place| place.score >= WORTH_READING).take(MOST_READ) {
            let ([x, y, ..], spot) = (place.region, spot(place));
            let Some(shown) = self.screen.crop(place.region) else { continue };
            let reach = (STRAY as f64 * place.scale) as i64;
            let agrees =
                |read: &Spot| (0..2).all(|axis| (read.point[axis] - spot.point[axis]).abs() <= reach);
            spots.extend(self.labelled(&shown, [x, y], &label)?.iter().any(agrees).then_some(spot));
        }
        if spots.is_empty() { self.labelled(self.screen, [0, 0], &label) } else { Ok(spots) }
    }

    /// Those that stand where every landmark says. None do if there is no landmark.
    pub fn among_landmarks(&self, spots: &[Spot]) -> Result<Vec<Spot>, String> {
        let placed = self
            .anchor
            .landmarks
            .iter()
            .filter_map(|it| Some((&it.ocr_text, [it.dx_px?, it.dy_px?].map(i64::from))));
        // A text with a number in it may be that day's data.
        let mut marks: Vec<_> =
            placed.filter(|(text, _)| !has_digit(text) && !as_read(text).is_empty()).collect();
        marks.sort_by_key(|(_, [dx, dy])| dx.abs() + 4 * dy.abs());
        if marks.is_empty() || spots.is_empty() {
            return Ok(Vec::new());
        }
        let lines = self.vision.lines(self.screen)?;
        let marks: Vec<_> =
            marks.iter().map(|(text, offset)| (middles_of(&as_read(text), &lines), *offset)).collect();
        let mut kept: Vec<Spot> = Vec::new();
        for spot in spots {
            let is_near = |point: &[i64; 2]| {
                let within = |axis: usize, reach: i64| {
                    point[axis].abs_diff(spot.point[axis]) as f64 <= reach as f64 * spot.scale
                };
                within(0, ALONG) && within(1, STRAY)
            };
            let meant = |(middles, offset): &(Vec<[i64; 2]>, [i64; 2])| {
                middles.iter().map(|middle| beside(*middle, *offset, spot.scale)).find(is_near)
            };
            if let Some(points) = marks.iter().map(meant).collect::<Option<Vec<_>>>()
                && !kept.iter().any(|other| is_near(&other.point))
            {
                kept.push(Spot { point: points[0], by: By::Landmarks, ..*spot });
            }
        }
        Ok(kept)
    }

    /// Each line that says just the label, in a part of the screen that starts at `corner`.
    fn labelled(&self, part: &Picture, corner: [i64; 2], label: &Label) -> Result<Vec<Spot>, String> {
        let spot = |line: &Line| {
            let scale = if label.width > 0 { line.region[2] as f64 / label.width as f64 } else { 1.0 };
            let offset = if label.was_clicked { [0, 0] } else { label.offset };
            let point = beside(beside(corner, middle(line.region), 1.0), offset, scale);
            Spot { point, scale, by: By::Ocr }
        };
        let lines = self.vision.lines(part)?;
        let spots = lines.iter().filter(|line| as_read(&line.text) == label.text).map(spot);
        Ok(spots.filter(|spot| (0.4..2.5).contains(&spot.scale)).collect())
    }

    /// Compares the row of a spot with the bundle's picture of it, or else with its words.
    pub fn row(&self, spot: Spot, identifier: Option<&Picture>) -> Row {
        let (anchor, [screen_width, _]) = (self.anchor, self.screen.size());
        let scaled = |length: i64| (length as f64 * spot.scale).round() as i64;
        let across =
            [0, spot.point[1].saturating_sub(scaled(HALF_A_ROW)), screen_width, scaled(2 * HALF_A_ROW)];
        let region = identifier.map_or(across, |picture| {
            let offset =
                [0, 1].map(|axis| anchor.identifier_region[axis].saturating_sub(anchor.click_point[axis]));
            let ([x, y], [width, height]) = (beside(spot.point, offset, spot.scale), picture.size());
            // A strip that starts at the screen's edge does not move sideways with its control.
            let is_a_strip = anchor.identifier_region[0] == 0;
            if is_a_strip {
                [0, y, screen_width, scaled(height)]
            } else {
                [x, y, scaled(width), scaled(height)]
            }
        });
        let Some(shown) = self.screen.crop(self.screen.clipped(region)) else { return Row::Unknown };
        if identifier.is_some_and(|picture| shown.is_like(picture, Likeness::Exact)) {
            return Row::Confirmed(String::new());
        }
        let Ok(lines) = self.vision.lines(&shown) else { return Row::Unknown };
        let text = text_of(&lines);
        let is_the_same = match identifier.map(|picture| self.vision.lines(picture)) {
            // Pictures with no words differ in something that OCR does not see.
            Some(Ok(wanted)) if !wanted.is_empty() => {
                letters_and_digits(&text_of(&wanted)) == letters_and_digits(&text)
            }
            Some(_) => return Row::Unknown,
            None => {
                let entered = self.values.changed().filter(|(_, shown, _)| !is_an_id(shown));
                let as_shown =
                    entered.fold(text.clone(), |text, (_, shown, now)| replace_whole(&text, now, shown));
                has_the_words(anchor, &as_shown) == Some(true)
            }
        };
        match is_the_same {
            true if lines.iter().any(Line::could_be_a_look_alike) => Row::Unknown,
            true => Row::Confirmed(text),
            false => Row::Another,
        }
    }
}

/// Of each run of words that reads as `text`.
fn middles_of(text: &str, lines: &[Line]) -> Vec<[i64; 2]> {
    let runs = lines
        .iter()
        .flat_map(|line| (1..=line.words.len().min(8)).flat_map(|length| line.words.windows(length)));
    let says_it = |run: &&[(String, Region)]| {
        as_read(&run.iter().map(|(word, _)| word.as_str()).collect::<String>()) == text
    };
    let whole = |run: &[(String, Region)]| {
        let ([x, y, _, height], [last, _, width, _]) = (run[0].1, run[run.len() - 1].1);
        middle([x, y, last + width - x, height])
    };
    runs.filter(says_it).map(whole).collect()
}

pub(super) fn as_read(text: &str) -> String {
    as_ocr_sees(&letters_and_digits(text))
}

fn beside(from: [i64; 2], offset: [i64; 2], scale: f64) -> [i64; 2] {
    [0, 1].map(|axis| from[axis].saturating_add((offset[axis] as f64 * scale).round() as i64))
}

fn middle([x, y, width, height]: Region) -> [i64; 2] {
    [x + width / 2, y + height / 2]
}

fn distance([x, y, width, height]: Region, point: [i64; 2]) -> i64 {
    let outside =
        |at: i64, from: i64, length: i64| at.abs_diff(at.clamp(from, from + length)).min(1 << 32) as i64;
    outside(point[0], x, width).max(outside(point[1], y, height))
}
