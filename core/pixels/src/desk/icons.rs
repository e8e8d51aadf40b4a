//! Names an icon by a small picture of it, so that a program carries its templates in its targets.

use super::plane::Area;
use crate::image::{crop, gray, resized};
use crate::template::similarity;
use oaf_desktop::{Frame, Rect};

const PREFIX: &str = "icon-";
const SIDE: u32 = 10;
const ALIKE: f32 = 0.92;
const MOST: usize = 1024;
/// Below this, no other cut will bring an icon up to [`ALIKE`].
const WORTH_CUTTING_AGAIN: f32 = 0.4;

#[derive(Default)]
pub struct Icons {
    /// The program's templates.
    wanted: Vec<(String, Frame)>,
    seen: Vec<(String, Frame)>,
}

/// One letter for each pixel, from `a` for black to `p` for white.
fn template(id: &str) -> Option<Frame> {
    let letters = id.strip_prefix(PREFIX).filter(|letters| letters.len() == (SIDE * SIDE) as usize)?;
    let pixel = |letter: u8| (b'a'..=b'p').contains(&letter).then(|| [(letter - b'a') * 17; 3]);
    let rgb = letters.bytes().map(pixel).collect::<Option<Vec<_>>>()?.concat();
    Some(Frame { rect: Rect { x: 0, y: 0, width: SIDE, height: SIDE }, rgb })
}

pub fn is_an_id(value: &str) -> bool {
    template(value).is_some()
}

fn small(frame: &Frame, icon: Area) -> Frame {
    resized(&crop(frame, icon.rect()), SIDE, SIDE)
}

fn best<'t>(templates: &'t [(String, Frame)], small: &Frame) -> Option<(f32, &'t String)> {
    templates
        .iter()
        .map(|(id, template)| (similarity(template, small), id))
        .max_by(|a, b| a.0.total_cmp(&b.0))
}

impl Icons {
    pub fn expect(&mut self, values: &[String]) {
        self.wanted = values.iter().filter_map(|id| Some((id.clone(), template(id)?))).collect();
    }

    /// The program's template that fits best. A faint edge comes and goes with noise, so each side may be off by a pixel.
    pub fn wanted(&self, frame: &Frame, icon: Area) -> Option<&String> {
        best(&self.wanted, &small(frame, icon)).filter(|(score, _)| *score >= WORTH_CUTTING_AGAIN)?;
        let steps = || Area::pixel(0, 0).grown(1, 1).points();
        let cuts = steps().flat_map(|[left, top]| {
            steps().map(move |[right, bottom]| Area {
                left: icon.left + left,
                top: icon.top + top,
                right: icon.right + right,
                bottom: icon.bottom + bottom,
            })
        });
        let scored = cuts.filter_map(|cut| best(&self.wanted, &small(frame, cut)));
        scored.filter(|(score, _)| *score >= ALIKE).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, id)| id)
    }

    /// The id of the template that fits best, whatever the icon's scale, or else a new one.
    pub fn id(&mut self, frame: &Frame, icon: Area) -> String {
        let small = small(frame, icon);
        let seen = || best(&self.seen, &small).filter(|(score, _)| *score >= ALIKE).map(|(_, id)| id);
        if let Some(id) = self.wanted(frame, icon).or_else(seen) {
            return id.clone();
        }
        let id: String =
            PREFIX.chars().chain(gray(&small).iter().map(|gray| char::from(b'a' + gray / 16))).collect();
        if self.seen.len() < MOST {
            self.seen.extend(template(&id).map(|template| (id.clone(), template)));
        }
        id
    }
}
