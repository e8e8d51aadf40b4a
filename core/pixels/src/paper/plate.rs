//! A page in grays, and the ways in which it is turned and cleaned.

use crate::image::{from_gray, gray, resized};
use oaf_desktop::Frame;

/// Darker than this is ink, once the paper is white.
pub(super) const INK: u8 = 128;

/// One byte a pixel, with 0 for black.
#[derive(Clone, Debug, Default)]
pub struct Plate {
    pub(super) width: usize,
    pub(super) height: usize,
    pub(super) grays: Vec<u8>,
}

impl Plate {
    pub fn white(width: usize, height: usize) -> Self {
        Self { width, height, grays: vec![255; width * height] }
    }

    /// From rows of gray or RGB samples of `depth` bits, each perhaps with its opacity. What is missing is white.
    pub fn of_samples(samples: &[u8], [width, height]: [usize; 2], channels: usize, depth: usize) -> Self {
        let mut plate = Self::white(width, height);
        let stride = (width * channels * depth).div_ceil(8);
        if stride == 0 || ![1, 2, 4, 8].contains(&depth) {
            return plate;
        }
        let most = (1_u32 << depth) - 1;
        for (to, row) in plate.grays.chunks_mut(width).zip(samples.chunks_exact(stride)) {
            for (x, to) in to.iter_mut().enumerate() {
                let sample = |channel: usize| {
                    let bit = (x * channels + channel) * depth;
                    (u32::from(row[bit / 8]) >> (8 - depth - bit % 8) & most) * 255 / most
                };
                let luma = if channels < 3 {
                    sample(0)
                } else {
                    (sample(0) * 77 + sample(1) * 150 + sample(2) * 29) >> 8
                };
                let opacity = if channels.is_multiple_of(2) { sample(channels - 1) } else { 255 };
                *to = (255 - (255 - luma) * opacity / 255) as u8;
            }
        }
        plate
    }

    pub fn size(&self) -> [usize; 2] {
        [self.width, self.height]
    }

    pub fn invert(&mut self) {
        self.grays.iter_mut().for_each(|gray| *gray = !*gray);
    }

    /// Blackens a stretch of one row.
    pub fn ink(&mut self, y: usize, from: usize, to: usize) {
        if y < self.height && from < to.min(self.width) {
            self.grays[y * self.width..][from..to.min(self.width)].fill(0);
        }
    }

    /// Draws `picture` within left, top, right and bottom. The matrix `back` leads from here into it.
    /// A stencil only ever darkens.
    pub fn draw(&mut self, picture: &Self, within: [usize; 4], back: [f64; 6], is_stencil: bool) {
        let [a, b, c, d, e, f] = back;
        for y in within[1]..within[3].min(self.height) {
            for x in within[0]..within[2].min(self.width) {
                let (across, down) = (x as f64 + 0.5, y as f64 + 0.5);
                let (u, v) = (a * across + c * down + e, b * across + d * down + f);
                if (0.0..picture.width as f64).contains(&u) && (0.0..picture.height as f64).contains(&v) {
                    let inside = |at: f64, length: usize| (at as f32 - 0.5).clamp(0.0, length as f32 - 1.0);
                    let gray = picture.between(inside(u, picture.width), inside(v, picture.height));
                    let to = &mut self.grays[y * self.width + x];
                    *to = if is_stencil { gray.min(*to) } else { gray };
                }
            }
        }
    }

    pub fn scaled(&self, width: usize, height: usize) -> Self {
        let frame = resized(&self.frame(), width as u32, height as u32);
        Self { width: frame.rect.width as usize, height: frame.rect.height as usize, grays: gray(&frame) }
    }

    pub(super) fn frame(&self) -> Frame {
        from_gray(&self.grays, self.width as u32, self.height as u32)
    }

    /// White outside.
    pub(super) fn at(&self, x: i32, y: i32) -> u8 {
        let is_inside = (0..self.width as i32).contains(&x) && (0..self.height as i32).contains(&y);
        if is_inside { self.grays[y as usize * self.width + x as usize] } else { 255 }
    }

    fn between(&self, x: f32, y: f32) -> u8 {
        let (left, top) = (x.floor(), y.floor());
        let at = |dx: i32, dy: i32| f32::from(self.at(left as i32 + dx, top as i32 + dy));
        let row = |dy: i32| at(0, dy) + (at(1, dy) - at(0, dy)) * (x - left);
        (row(0) + (row(1) - row(0)) * (y - top) + 0.5) as u8
    }

    pub(super) fn of(width: usize, height: usize, gray: impl Fn(i32, i32) -> u8) -> Self {
        let mut grays = Vec::with_capacity(width * height);
        (0..height as i32).for_each(|y| grays.extend((0..width as i32).map(|x| gray(x, y))));
        Self { width, height, grays }
    }

    /// So that what ran at this angle is level. Nothing is cut off.
    pub(super) fn levelled(&self, radians: f32) -> Self {
        let ((sin, cos), wide, high) = (radians.sin_cos(), self.width as f32, self.height as f32);
        let (width, height) = (wide * cos.abs() + high * sin.abs(), wide * sin.abs() + high * cos.abs());
        Self::of(width as usize, height as usize, |x, y| {
            let (x, y) = (x as f32 - width / 2.0, y as f32 - height / 2.0);
            self.between(x * cos - y * sin + wide / 2.0, x * sin + y * cos + high / 2.0)
        })
    }

    pub(super) fn quarter_turned(&self) -> Self {
        Self::of(self.height, self.width, |x, y| self.at(y, self.height as i32 - 1 - x))
    }

    pub(super) fn half_turned(mut self) -> Self {
        self.grays.reverse();
        self
    }

    pub(super) fn blurred(&self) -> Self {
        Self::of(self.width, self.height, |x, y| {
            let at = |dx: i32, dy: i32| u32::from(self.at(x + dx, y + dy));
            let row = |dy: i32| at(-1, dy) + 2 * at(0, dy) + at(1, dy);
            ((row(-1) + 2 * row(0) + row(1)) / 16) as u8
        })
    }

    /// Makes the paper white however it was lit, and the ink black however faint.
    pub(super) fn bleach(&mut self) {
        const TILE: usize = 64;
        let (across, down) = (self.width.div_ceil(TILE), self.height.div_ceil(TILE));
        let mut tiles = vec![[0_u32; 256]; across * down];
        for (at, &gray) in self.grays.iter().enumerate() {
            tiles[at / self.width / TILE * across + at % self.width / TILE][usize::from(gray)] += 1;
        }
        let papers: Vec<_> = tiles.iter().map(|counts| quantile(counts, 0.7)).collect();
        // A dark bar is not a shadow.
        let least = papers.iter().max().map_or(1, |lightest| lightest / 2 + 1);
        let mut counts = [0; 256];
        for (at, gray) in self.grays.iter_mut().enumerate() {
            let paper = papers[at / self.width / TILE * across + at % self.width / TILE].max(least);
            *gray = (u32::from(*gray) * 255 / paper).min(255) as u8;
            counts[usize::from(*gray)] += u32::from(*gray < 170);
        }
        let (black, white) = (quantile(&counts, 0.1).min(120), 230);
        for gray in &mut self.grays {
            *gray = ((u32::from(*gray).clamp(black, white) - black) * 255 / (white - black)) as u8;
        }
    }
}

fn quantile(counts: &[u32; 256], share: f32) -> u32 {
    let (wanted, mut seen) = (counts.iter().sum::<u32>() as f32 * share, 0_u32);
    let reached = |count: &u32| {
        seen += count;
        seen as f32 >= wanted
    };
    counts.iter().position(reached).unwrap_or(255) as u32
}
