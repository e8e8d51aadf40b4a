//! The patches of ink on a page: letters, specks and rules.

use super::plate::{INK, Plate};

/// Right and bottom lie just outside.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
    pub(super) pixels: i32,
}

impl Mark {
    pub fn width(&self) -> i32 {
        self.right - self.left
    }

    pub fn height(&self) -> i32 {
        self.bottom - self.top
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self {
            left: self.left.min(other.left),
            top: self.top.min(other.top),
            right: self.right.max(other.right),
            bottom: self.bottom.max(other.bottom),
            pixels: self.pixels + other.pixels,
        }
    }

    /// How many rows they share. Negative is the gap between them.
    pub(super) fn shared_rows(&self, other: &Self) -> i32 {
        self.bottom.min(other.bottom) - self.top.max(other.top)
    }
}

/// Every patch of more than `speck` pixels. The others are wiped out.
pub(super) fn find(plate: &mut Plate, speck: i32) -> Vec<Mark> {
    let (mut marks, mut seen, mut patch) = (Vec::new(), vec![false; plate.grays.len()], Vec::new());
    let place = |x: i32, y: i32| y as usize * plate.width + x as usize;
    let mut wiped = Vec::new();
    for seed in 0..seen.len() {
        if plate.grays[seed] >= INK || std::mem::replace(&mut seen[seed], true) {
            continue;
        }
        let pixel = |(x, y): (i32, i32)| Mark { left: x, top: y, right: x + 1, bottom: y + 1, pixels: 1 };
        patch.clear();
        patch.push(((seed % plate.width) as i32, (seed / plate.width) as i32));
        let mut next = 0_usize;
        while let Some(&(x, y)) = patch.get(next) {
            next += 1;
            for (x, y) in (0..9).map(|each| (x + each % 3 - 1, y + each / 3 - 1)) {
                if plate.at(x, y) < INK && !std::mem::replace(&mut seen[place(x, y)], true) {
                    patch.push((x, y));
                }
            }
        }
        match patch.len() as i32 > speck {
            true => marks.extend(patch.iter().copied().map(pixel).reduce(Mark::with)),
            false => wiped.extend(patch.iter().map(|&(x, y)| place(x, y))),
        }
    }
    wiped.into_iter().for_each(|at| plate.grays[at] = 255);
    marks
}

/// The height of a usual letter. Each mark counts by its size, so that specks do not.
pub(super) fn letter_height(marks: &[Mark]) -> Option<i32> {
    let could_be = |mark: &&Mark| (6..200).contains(&mark.height()) && mark.width() < 4 * mark.height();
    let mut heights: Vec<_> = marks.iter().filter(could_be).map(Mark::height).collect();
    heights.sort_unstable();
    let mut left = heights.iter().sum::<i32>() / 2;
    heights.into_iter().find(|height| {
        left -= height;
        left <= 0
    })
}

/// The angle at which the points line up best, and how well.
pub(super) fn slant(points: &[[f32; 2]], letter: i32) -> (f32, f32) {
    let sharpness = |radians: f32| {
        let (sin, cos) = radians.sin_cos();
        let mut rows: Vec<_> = points.iter().map(|[x, y]| y * cos - x * sin).collect();
        rows.sort_by(f32::total_cmp);
        let reach = letter as f32 / 6.0;
        let near = |(at, row): (usize, &f32)| -> f32 {
            rows[at + 1..]
                .iter()
                .take(150)
                .map(|other| reach - (other - row))
                .take_while(|by| *by > 0.0)
                .sum()
        };
        (radians, rows.iter().enumerate().map(near).sum::<f32>())
    };
    let best = |around: f32, step: f32, steps: i32| {
        let tried = (-steps..=steps).map(|each| sharpness(around + (each as f32 * step).to_radians()));
        tried.fold(sharpness(around), |best, next| if next.1 > best.1 { next } else { best })
    };
    best(best(0.0, 0.25, 48).0, 0.04, 6)
}

/// The ink in straight stretches of at least `least` pixels, as a plate of its own.
pub(super) fn rules(plate: &Plate, least: usize, is_upright: bool) -> Plate {
    let mut found = Plate::white(plate.width, plate.height);
    let (lines, length) = if is_upright { (plate.width, plate.height) } else { (plate.height, plate.width) };
    for line in 0..lines {
        let place =
            |along: usize| if is_upright { along * plate.width + line } else { line * plate.width + along };
        let mut start = 0;
        for along in 0..=length {
            // A thin rule is only gray once it has been levelled.
            if along < length && plate.grays[place(along)] < 200 {
                continue;
            }
            if along - start >= least {
                (start..along).for_each(|along| found.grays[place(along)] = 0);
            }
            start = along + 1;
        }
    }
    found
}
