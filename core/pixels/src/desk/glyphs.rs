//! Compares the pixels of two texts. This, and never OCR, tells an identifier from its look-alikes.

use super::plane::{Area, Plane};

/// Two drawings of one text differ by less than this at every spot, as a share of full ink.
pub const SAME: f32 = 0.14;
/// Two texts that differ by this much cannot be brought within [`SAME`] by noise.
pub const APART: f32 = 0.25;

/// How much of each pixel is ink, whatever the colours.
#[derive(Clone, Debug)]
pub struct Ink {
    width: i32,
    height: i32,
    shares: Vec<f32>,
}

impl Ink {
    /// All that lies outside `area`, or in `caret`, counts as paper.
    pub fn cut(plane: &Plane, area: Area, caret: Option<Area>) -> Self {
        let rim = |y: i32| area.columns().map(move |x| plane.at(x, y));
        let mut rim: Vec<_> = rim(area.top).chain(rim(area.bottom - 1)).collect();
        rim.sort_unstable();
        let paper = rim.get(rim.len() / 2).copied().unwrap_or_default();
        let is_caret = |x: i32, y: i32| caret.is_some_and(|caret| caret.grown(0, 2).holds(Area::pixel(x, y)));
        let depth = |[x, y]: [i32; 2]| if is_caret(x, y) { 0.0 } else { (plane.at(x, y) - paper) as f32 };
        let mut shares: Vec<_> = area.points().map(depth).collect();
        let sign = shares.iter().sum::<f32>().signum();
        let mut sorted: Vec<_> = shares.iter().map(|share| share * sign).collect();
        sorted.sort_by(|a, b| b.total_cmp(a));
        // The darkest few, as one alone may be noise.
        let full = sorted.iter().take(8).sum::<f32>() / 8.0;
        shares.iter_mut().for_each(|share| *share *= sign / full.max(1.0));
        Self { width: area.width(), height: area.height(), shares }
    }

    fn at(&self, x: i32, y: i32) -> f32 {
        let is_inside = (0..self.width).contains(&x) && (0..self.height).contains(&y);
        if is_inside { self.shares[(y * self.width + x) as usize] } else { 0.0 }
    }

    /// The mean of two by two pixels, from anywhere along a row. That evens out noise and anti-aliasing.
    fn spot(&self, x: f32, y: i32) -> f32 {
        let (whole, part) = (x.floor() as i32, x - x.floor());
        let column = |x: i32| self.at(x, y) + self.at(x, y + 1);
        (column(whole) * (1.0 - part) + column(whole + 1) + column(whole + 2) * part) / 4.0
    }

    fn bounds(&self) -> Option<Area> {
        let all = Area { left: 0, top: 0, right: self.width, bottom: self.height };
        Area::around(all.points().filter(|&[x, y]| self.at(x, y) > 0.4).map(|[x, y]| Area::pixel(x, y)))
    }

    /// The largest difference at any spot, once the two are laid over each other. All the ink of both counts.
    pub fn distance(&self, other: &Self) -> f32 {
        let (Some(own), Some(others)) = (self.bounds(), other.bounds()) else { return 1.0 };
        if (own.width() - others.width()).abs() > 2 || (own.height() - others.height()).abs() > 2 {
            return 1.0;
        }
        let spots = own.grown(3, 3);
        let pairs = |[dx, dy]: [i32; 2]| {
            let (dx, dy) = ((others.left - own.left) as f32 + dx as f32 / 4.0, others.top - own.top + dy);
            // Each is moved half of the way, so that both are blurred alike.
            let half = (dx - dx.round()) / 2.0;
            spots
                .points()
                .map(move |[x, y]| (self.spot(x as f32 - half, y), other.spot(x as f32 + dx - half, y + dy)))
        };
        let worst = |shift: [i32; 2]| {
            let sums = pairs(shift).fold((0.0, 0.0), |sums, (a, b)| (sums.0 + a, sums.1 + b));
            let gain = (sums.0 / f32::max(sums.1, 0.01)).clamp(0.8, 1.25);
            pairs(shift).map(|(a, b)| (a - b * gain).abs()).fold(0.0, f32::max)
        };
        Area { left: -5, top: -1, right: 6, bottom: 2 }.points().map(worst).fold(1.0, f32::min)
    }
}
