//! Finds a small picture in a large one, by normalised cross-correlation of their grays.
//!
//! Every place is scored at every scale, so no rival is overlooked. The sums come from FFTs of tiles that fit the
//! processor's cache, two tiles to a transform, and a tile of one color is skipped.

use crate::image::{crop, gray, resized, size};
use oaf_desktop::{Frame, Rect};
use rayon::prelude::*;
use rustfft::{Fft, FftPlanner, num_complex::Complex32};
use std::sync::Arc;

/// From 100% to 125%, 150%, 175% and 200%, between 125% and 150%, and back.
pub const SCALES: &[f32] = &[1.0, 1.25, 1.5, 1.75, 2.0, 1.2, 0.8, 1.0 / 1.5, 1.0 / 1.75, 0.5, 1.0 / 1.2];

/// A picture whose grays vary less than this shows nothing, and correlates only by its noise.
const LEAST_VARIANCE: f64 = 1.0;
/// A template scaled below this many pixels a side would match anywhere.
const LEAST_SIDE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Match {
    pub rect: Rect,
    /// 1 for the same picture, whatever its brightness and contrast.
    pub score: f32,
    pub scale: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Found {
    pub best: Option<Match>,
    /// The best at another place.
    pub runner_up: Option<Match>,
}

impl Found {
    /// The best, if it scores `least` and leads by `margin`.
    pub fn only(&self, least: f32, margin: f32) -> Option<Match> {
        self.best.filter(|best| {
            best.score >= least && self.runner_up.is_none_or(|r| best.score - r.score >= margin)
        })
    }
}

/// Finds nothing if the template is blank, or fits the area at no scale.
pub fn find(frame: &Frame, area: Rect, template: &Frame, scales: &[f32]) -> Found {
    let mut places = places(frame, area, template, scales);
    Found { best: places.next(), runner_up: places.next() }
}

/// Every place that scores over 0.3, the best first.
pub fn places(
    frame: &Frame,
    area: Rect,
    template: &Frame,
    scales: &[f32],
) -> impl Iterator<Item = Match> + use<> {
    let haystack = crop(frame, area);
    let (width, height) = size(&haystack);
    let patterns: Vec<_> =
        scales.iter().filter_map(|&scale| Pattern::new(template, scale, width, height)).collect();
    let peaks = match patterns.is_empty() {
        true => Vec::new(),
        false => Tiling::new(&patterns, width, height).peaks(&gray(&haystack), &patterns),
    };
    let placed = |peak: &Peak| {
        let Pattern { width, height, scale, .. } = patterns[peak.pattern];
        let (x, y) =
            (haystack.rect.x.saturating_add(peak.x as i32), haystack.rect.y.saturating_add(peak.y as i32));
        Match {
            rect: Rect { x, y, width: width as u32, height: height as u32 },
            score: peak.score.min(1.0),
            scale,
        }
    };
    let mut left: Vec<_> = peaks.iter().map(placed).collect();
    std::iter::from_fn(move || {
        let best =
            left.iter().copied().reduce(|best, next| if next.score > best.score { next } else { best })?;
        left.retain(|other| !is_the_same_place(best.rect, other.rect));
        Some(best)
    })
}

/// Whether their middles are within a quarter of the first's size. A template is often taller than a row of a list.
fn is_the_same_place(first: Rect, other: Rect) -> bool {
    let ([x, y], [other_x, other_y]) = (first.center(), other.center());
    x.abs_diff(other_x) <= (first.width / 4).max(2) && y.abs_diff(other_y) <= (first.height / 4).max(2)
}

/// The score of two whole pictures, the second scaled to the first. 0 if either is blank.
pub fn similarity(first: &Frame, second: &Frame) -> f32 {
    let second = resized(second, first.rect.width, first.rect.height);
    let (Some(a), Some(b)) = (normalised(first), normalised(&second)) else { return 0.0 };
    a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>().clamp(-1.0, 1.0) as f32
}

/// Its grays, with a mean of 0 and a length of 1.
fn normalised(frame: &Frame) -> Option<Vec<f32>> {
    let grays = gray(frame);
    let count = grays.len() as f64;
    let mean = grays.iter().map(|&value| f64::from(value)).sum::<f64>() / count;
    let energy: f64 = grays.iter().map(|&value| (f64::from(value) - mean).powi(2)).sum();
    let length = energy.sqrt();
    (energy > LEAST_VARIANCE * count)
        .then(|| grays.iter().map(|&v| ((f64::from(v) - mean) / length) as f32).collect())
}

/// The template at one scale.
struct Pattern {
    width: usize,
    height: usize,
    scale: f32,
    values: Vec<f32>,
}

impl Pattern {
    fn new(template: &Frame, scale: f32, most_width: usize, most_height: usize) -> Option<Self> {
        let scaled = |side: u32| (side as f32 * scale).round() as usize;
        let (width, height) = (scaled(template.rect.width), scaled(template.rect.height));
        if !(LEAST_SIDE..=most_width).contains(&width) || !(LEAST_SIDE..=most_height).contains(&height) {
            return None;
        }
        Some(Self {
            width,
            height,
            scale,
            values: normalised(&resized(template, width as u32, height as u32))?,
        })
    }
}

/// A place that scores no less than its eight neighbours.
struct Peak {
    x: usize,
    y: usize,
    pattern: usize,
    score: f32,
}

/// How one side of the area is cut.
struct Axis {
    whole: usize,
    tile: usize,
    /// Tiles overlap by the largest pattern.
    step: usize,
    count: usize,
    fft: Arc<dyn Fft<f32>>,
}

impl Axis {
    fn new(
        whole: usize,
        patterns: impl Iterator<Item = usize> + Clone,
        planner: &mut FftPlanner<f32>,
    ) -> Self {
        let (least, most) = (patterns.clone().min().unwrap_or(1), patterns.max().unwrap_or(1));
        let count =
            |tile: usize| if tile >= whole { 1 } else { (whole - least + 1).div_ceil(tile - most + 1) };
        let quick_sizes = (4..usize::BITS - 4).flat_map(|power| [1 << power, 3 << (power - 1)]);
        let fitting =
            quick_sizes.filter(|&tile| tile >= most).take_while(|&tile| tile <= (most * 4).max(256));
        // Each pattern is transformed too, which is about one more tile's work.
        let tile = fitting.min_by_key(|&tile| (2 * count(tile) + 1) * tile).unwrap_or(most);
        let step = if tile >= whole { tile } else { tile - most + 1 };
        Self { whole, tile, step, count: count(tile), fft: planner.plan_fft_forward(tile) }
    }

    /// How many places of a pattern this long belong to the tile at `start`.
    fn places(&self, start: usize, pattern: usize) -> usize {
        (self.whole + 1).saturating_sub(start + pattern).min(self.step)
    }
}

struct Tiling {
    across: Axis,
    down: Axis,
}

impl Tiling {
    fn new(patterns: &[Pattern], width: usize, height: usize) -> Self {
        let mut planner = FftPlanner::new();
        Self {
            across: Axis::new(width, patterns.iter().map(|pattern| pattern.width), &mut planner),
            down: Axis::new(height, patterns.iter().map(|pattern| pattern.height), &mut planner),
        }
    }

    fn blank(&self) -> Vec<Complex32> {
        vec![Complex32::ZERO; self.across.tile * self.down.tile]
    }

    fn peaks(&self, grays: &[u8], patterns: &[Pattern]) -> Vec<Peak> {
        let corners = (0..self.down.count).flat_map(|row| {
            (0..self.across.count).map(move |column| (column * self.across.step, row * self.down.step))
        });
        let tiles: Vec<_> = corners.map(|(x, y)| Tile::new(self, grays, x, y)).filter(Tile::varies).collect();
        let spectrum = |pattern: &Pattern| {
            let (mut values, mut spectrum) = (self.blank(), self.blank());
            let scale = 1.0 / values.len() as f32;
            for (row, from) in values.chunks_mut(self.across.tile).zip(pattern.values.chunks(pattern.width)) {
                row.iter_mut().zip(from).for_each(|(to, from)| to.re = from * scale);
            }
            transform(&self.across, &mut values, &self.down, &mut spectrum);
            spectrum
        };
        let spectra: Vec<_> = patterns.par_iter().map(spectrum).collect();
        tiles.par_chunks(2).flat_map_iter(|pair| self.peaks_of_pair(pair, patterns, &spectra)).collect()
    }

    /// One tile is the real part and the other the imaginary. A real pattern keeps them apart.
    fn peaks_of_pair(&self, pair: &[Tile], patterns: &[Pattern], spectra: &[Vec<Complex32>]) -> Vec<Peak> {
        let (mut sums, mut spectrum, mut product) = (self.blank(), self.blank(), self.blank());
        for (part, tile) in pair.iter().enumerate() {
            // The patterns sum to 0, so any gray may be taken off. This one keeps the rounding small.
            let base = f32::from(tile.rows[0][0]);
            for (row, from) in sums.chunks_mut(self.across.tile).zip(&tile.rows) {
                for (to, &from) in row.iter_mut().zip(*from) {
                    *(if part == 0 { &mut to.re } else { &mut to.im }) = f32::from(from) - base;
                }
            }
        }
        transform(&self.across, &mut sums, &self.down, &mut spectrum);
        let totals: Vec<_> = pair.iter().map(Totals::new).collect();
        let mut peaks = Vec::new();
        for (index, (pattern, of_pattern)) in patterns.iter().zip(spectra).enumerate() {
            // The inverse transform is the forward one between two conjugations.
            product
                .iter_mut()
                .zip(spectrum.iter().zip(of_pattern))
                .for_each(|(to, (a, b))| *to = a.conj() * b);
            transform(&self.down, &mut product, &self.across, &mut sums);
            for (part, (tile, totals)) in pair.iter().zip(&totals).enumerate() {
                let (wide, high) =
                    (self.across.places(tile.x, pattern.width), self.down.places(tile.y, pattern.height));
                let weights = if part == 0 { [1.0, 0.0] } else { [0.0, -1.0] };
                // A border of zeros gives every place eight neighbours.
                let mut scores = vec![0.0; (wide + 2) * (high + 2)];
                for y in (0..high).filter(|_| wide > 0) {
                    let row = &mut scores[(y + 1) * (wide + 2) + 1..][..wide];
                    totals.score(y, pattern, &sums[y * self.across.tile..][..wide], weights, row);
                }
                let found =
                    |x, y, score| peaks.push(Peak { x: tile.x + x, y: tile.y + y, pattern: index, score });
                each_peak(&scores, wide, found);
            }
        }
        peaks
    }
}

/// A two-dimensional FFT, which leaves its result transposed.
fn transform(rows: &Axis, from: &mut [Complex32], columns: &Axis, to: &mut [Complex32]) {
    rows.fft.process(from);
    // Every tile's side is a multiple of 8.
    for (band, from) in from.chunks_exact(8 * rows.tile).enumerate() {
        let from: [_; 8] = std::array::from_fn(|row| &from[row * rows.tile..][..rows.tile]);
        for (x, to) in (0..rows.tile).zip(to.chunks_exact_mut(columns.tile)) {
            to.as_chunks_mut::<8>().0[band] = std::array::from_fn(|row| from[row][x]);
        }
    }
    columns.fft.process(to);
}

fn each_peak(scores: &[f32], wide: usize, mut found: impl FnMut(usize, usize, f32)) {
    /// Below this a place is no rival to anything.
    const FLOOR: f32 = 0.3;
    let rows: Vec<_> = scores.chunks(wide + 2).collect();
    for (y, near) in rows.windows(3).enumerate() {
        if !near[1].iter().fold(false, |any, &score| any | (score > FLOOR)) {
            continue;
        }
        for (x, &score) in near[1][1..=wide].iter().enumerate().filter(|(_, score)| **score > FLOOR) {
            if near.iter().all(|row| row[x..x + 3].iter().all(|&other| other <= score)) {
                found(x, y, score);
            }
        }
    }
}

struct Tile<'a> {
    x: usize,
    y: usize,
    rows: Vec<&'a [u8]>,
}

impl<'a> Tile<'a> {
    fn new(tiling: &Tiling, grays: &'a [u8], x: usize, y: usize) -> Self {
        let Tiling { across, down } = tiling;
        let rows = grays.chunks(across.whole).skip(y).take(down.tile);
        Self { x, y, rows: rows.map(|row| &row[x..across.whole.min(x + across.tile)]).collect() }
    }

    fn varies(&self) -> bool {
        let first = self.rows[0];
        first.iter().any(|&value| value != first[0]) || self.rows.iter().any(|&row| row != first)
    }
}

/// Summed-area tables of a tile's grays and their squares. These whole numbers are exact in an `f64`.
struct Totals {
    stride: usize,
    sums: Vec<f64>,
    squares: Vec<f64>,
}

impl Totals {
    fn new(tile: &Tile) -> Self {
        let stride = tile.rows[0].len() + 1;
        let table = |of: fn(u64) -> u64| {
            let mut table = vec![0.0; stride * (tile.rows.len() + 1)];
            for (y, row) in tile.rows.iter().enumerate() {
                let (above, here) = table[y * stride..].split_at_mut(stride);
                let mut along = 0;
                for ((to, above), &value) in here[1..].iter_mut().zip(&above[1..]).zip(*row) {
                    along += of(value.into()) as i64;
                    *to = above + along as f64;
                }
            }
            table
        };
        Self { stride, sums: table(|value| value), squares: table(|value| value * value) }
    }

    /// Divides one row of correlations by how much the picture varies under the pattern at each place.
    fn score(&self, y: usize, pattern: &Pattern, sums: &[Complex32], [re, im]: [f32; 2], scores: &mut [f32]) {
        let (wide, count) = (scores.len(), (pattern.width * pattern.height) as f64);
        let (top, bottom) = (y * self.stride, (y + pattern.height) * self.stride);
        let corners = [top, top + pattern.width, bottom, bottom + pattern.width];
        let [a, b, c, d] = corners.map(|at| &self.sums[at..][..wide]);
        let [e, f, g, h] = corners.map(|at| &self.squares[at..][..wide]);
        let (sums, share, least) = (&sums[..wide], 1.0 / count, (LEAST_VARIANCE * count) as f32);
        for x in 0..wide {
            let total = a[x] - b[x] - c[x] + d[x];
            let energy = (e[x] - f[x] - g[x] + h[x] - total * total * share) as f32;
            let score = (sums[x].re * re + sums[x].im * im) / energy.sqrt();
            scores[x] = if energy > least { score } else { 0.0 };
        }
    }
}
