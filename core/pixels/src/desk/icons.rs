//! Names an icon by a small picture of it, so that a program carries its templates in its targets.

use super::plane::Area;
use crate::image::{crop, gray, resized};
use crate::template::similarity;
use oaf_desktop::{Frame, Rect};

const PREFIX: &str = "icon-";
const SIDE: u32 = 10;
const ALIKE: f32 = 0.92;
const MOST: usize = 1024;

/// The templates of a program, and then those seen since.
#[derive(Default)]
pub struct Icons(Vec<(String, Frame)>);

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

impl Icons {
    pub fn expect(&mut self, values: &[String]) {
        self.0 = values.iter().filter_map(|id| Some((id.clone(), template(id)?))).collect();
    }

    /// The id of the template that fits best, whatever the icon's scale, or else a new one.
    pub fn id(&mut self, frame: &Frame, icon: Area) -> String {
        let small = resized(&crop(frame, icon.rect()), SIDE, SIDE);
        let scored = self.0.iter().map(|(id, template)| (similarity(template, &small), id));
        if let Some((_, id)) = scored.filter(|(score, _)| *score >= ALIKE).max_by(|a, b| a.0.total_cmp(&b.0))
        {
            return id.clone();
        }
        let id: String =
            PREFIX.chars().chain(gray(&small).iter().map(|gray| char::from(b'a' + gray / 16))).collect();
        if self.0.len() < MOST {
            self.0.extend(template(&id).map(|template| (id.clone(), template)));
        }
        id
    }
}
