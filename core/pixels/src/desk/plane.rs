//! A frame in grays, and boxes counted from its corner.

use crate::image::{gray, size};
use oaf_desktop::{Frame, Rect};
use std::ops::Range;

/// A pixel that differs from its paper by more than this is ink. Compression noise stays below it.
pub const INK: i32 = 32;

/// `right` and `bottom` lie just outside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Area {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
}

impl Area {
    pub fn pixel(x: i32, y: i32) -> Self {
        Self { left: x, top: y, right: x + 1, bottom: y + 1 }
    }

    pub fn of(rect: Rect) -> Self {
        let Rect { x, y, width, height } = rect;
        Self { left: x, top: y, right: x + width as i32, bottom: y + height as i32 }
    }

    /// The smallest that holds them all.
    pub fn around(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().reduce(Self::with)
    }

    pub fn rect(self) -> Rect {
        let (width, height) = (self.width().max(0) as u32, self.height().max(0) as u32);
        Rect { x: self.left, y: self.top, width, height }
    }

    pub fn width(self) -> i32 {
        self.right - self.left
    }

    pub fn height(self) -> i32 {
        self.bottom - self.top
    }

    pub fn columns(self) -> Range<i32> {
        self.left..self.right
    }

    pub fn rows(self) -> Range<i32> {
        self.top..self.bottom
    }

    pub fn points(self) -> impl Iterator<Item = [i32; 2]> {
        self.rows().flat_map(move |y| self.columns().map(move |x| [x, y]))
    }

    pub fn middle(self) -> [i32; 2] {
        [(self.left + self.right) / 2, (self.top + self.bottom) / 2]
    }

    pub fn with(self, other: Self) -> Self {
        let (left, top) = (self.left.min(other.left), self.top.min(other.top));
        Self { left, top, right: self.right.max(other.right), bottom: self.bottom.max(other.bottom) }
    }

    pub fn grown(self, dx: i32, dy: i32) -> Self {
        Self { left: self.left - dx, top: self.top - dy, right: self.right + dx, bottom: self.bottom + dy }
    }

    pub fn has_middle_of(self, other: Self) -> bool {
        let [x, y] = other.middle();
        self.columns().contains(&x) && self.rows().contains(&y)
    }

    pub fn holds(self, other: Self) -> bool {
        self.with(other) == self
    }

    /// Whether they stand on one line of text.
    pub fn is_level_with(self, other: Self) -> bool {
        let shared = self.bottom.min(other.bottom) - self.top.max(other.top);
        shared * 2 >= self.height().min(other.height())
    }

    pub fn has_sides_of(self, other: Self, slack: i32) -> bool {
        (self.left - other.left).abs() <= slack && (self.right - other.right).abs() <= slack
    }
}

#[derive(Clone, Default)]
pub struct Plane {
    pub all: Area,
    pub grays: Vec<u8>,
}

impl Plane {
    pub fn new(frame: &Frame) -> Self {
        let (width, height) = size(frame);
        Self { all: Area { left: 0, top: 0, right: width as i32, bottom: height as i32 }, grays: gray(frame) }
    }

    /// Beyond the edge, the nearest pixel's.
    pub fn at(&self, x: i32, y: i32) -> i32 {
        let (x, y) = (x.min(self.all.right - 1).max(0), y.min(self.all.bottom - 1).max(0));
        self.grays.get((y * self.all.right + x) as usize).map_or(0, |&gray| gray.into())
    }

    /// The gray that most of the area has, or is near.
    pub fn paper(&self, area: Area) -> i32 {
        let mut counts = [0; 256];
        area.points().for_each(|[x, y]| counts[self.at(x, y) as usize] += 1);
        let near = |gray: usize| counts[gray.saturating_sub(3)..(gray + 4).min(256)].iter().sum::<i32>();
        (0..256).max_by_key(|&gray| near(gray) + counts[gray]).unwrap_or(0) as i32
    }

    pub fn contrast(&self, area: Area, paper: i32) -> i32 {
        area.points().map(|[x, y]| (self.at(x, y) - paper).abs()).max().unwrap_or(0)
    }

    /// Around the pixels of `area` that differ by more than `noise`.
    pub fn change(&self, other: &Self, area: Area, noise: i32) -> Option<Area> {
        if self.all != other.all {
            return Some(area);
        }
        if self.grays == other.grays {
            return None;
        }
        let differs = |&[x, y]: &[i32; 2]| (self.at(x, y) - other.at(x, y)).abs() > noise;
        Area::around(area.points().filter(differs).map(|[x, y]| Area::pixel(x, y)))
    }

    /// Numbers each connected patch from 1, and returns the numbers with each patch's box and size.
    /// `joins` is asked about neighbours, and about a pixel and itself to start a patch.
    pub fn patches(
        &self,
        corners: bool,
        joins: impl Fn(usize, usize) -> bool,
    ) -> (Vec<u32>, Vec<(Area, i32)>) {
        const STEPS: [[i32; 2]; 8] = [[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, 1], [1, -1], [-1, -1]];
        let (width, height) = (self.all.right, self.all.bottom);
        let (mut numbers, mut patches) = (vec![0; self.grays.len()], Vec::new());
        let mut open = Vec::new();
        for start in 0..numbers.len() {
            if numbers[start] != 0 || !joins(start, start) {
                continue;
            }
            let (number, first) = (patches.len() as u32 + 1, [start as i32 % width, start as i32 / width]);
            let (mut area, mut count) = (Area::pixel(first[0], first[1]), 0);
            numbers[start] = number;
            open.push(first);
            while let Some([x, y]) = open.pop() {
                (area, count) = (area.with(Area::pixel(x, y)), count + 1);
                for [dx, dy] in &STEPS[..if corners { 8 } else { 4 }] {
                    let next = ((y + dy) * width + x + dx) as usize;
                    let is_inside = (0..width).contains(&(x + dx)) && (0..height).contains(&(y + dy));
                    if is_inside && numbers[next] == 0 && joins((y * width + x) as usize, next) {
                        numbers[next] = number;
                        open.push([x + dx, y + dy]);
                    }
                }
            }
            patches.push((area, count));
        }
        (numbers, patches)
    }
}
