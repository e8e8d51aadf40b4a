//! What is asked of a screenshot where no structure answers. The engine has no model and no FFT of its own.

use super::picture::{Picture, Region};
use crate::text::has_digit;

/// A line that the model is less sure of confirms no record.
const SURE: f32 = 0.9;

pub trait Vision {
    /// Where `part` correlates with the screen, the best first.
    fn places(&self, screen: &Picture, part: &Picture, at_any_scale: bool) -> Vec<Place>;
    /// The perceptual hash that bundles keep of a region.
    fn hash(&self, picture: &Picture) -> Option<u64>;
    /// In reading order. Only this loads the OCR models, and an error says how to get them.
    fn lines(&self, picture: &Picture) -> Result<Vec<Line>, String>;
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub region: Region,
    /// 1 for the same picture.
    pub score: f32,
    pub scale: f64,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub region: Region,
    pub text: String,
    /// That of its weakest character.
    pub confidence: f32,
    pub words: Vec<(String, Region)>,
}

impl Line {
    pub(crate) fn could_be_a_look_alike(&self) -> bool {
        has_a_look_alike(&self.text) || (has_digit(&self.text) && self.confidence < SURE)
    }
}

/// Whether it has a number that OCR cannot tell from another: the model is often sure of `O` against `0`, and wrong.
pub(crate) fn has_a_look_alike(text: &str) -> bool {
    let is_twinned = |c: char| "0Oo1lIi|".contains(c);
    text.split_whitespace().any(|word| crate::text::is_an_id(word) && word.contains(is_twinned))
}

pub(crate) fn text_of(lines: &[Line]) -> String {
    lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join(" ")
}
