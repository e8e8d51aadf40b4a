//! Finds the lines of text. Most of a screen is empty, so it is first cut into the blocks that show something, and the
//! model sees only those, packed on a sheet.

use super::models::{Input, Model};
use super::recognize::{background, is_ink};
use crate::Result;
use crate::image::{crop, gray, size};
use oaf_desktop::{Frame, Rect};
use std::ops::Range;

/// Neighbouring grays that differ by less are a gradient, or the noise of compression.
const EDGE: u8 = 20;
/// Kept around what a block shows. Twice the first is wider than a space, so no line is cut.
const MARGIN: [usize; 2] = [12, 6];
/// What is no thicker than this is the end or the side of a box.
const RULE: usize = 2;
/// The model's sides are multiples of this.
const GRID: usize = 32;
/// A sheet is closed at this many pixels, which bounds the model's memory.
const SHEET: usize = 1 << 20;
/// PP-OCR's own thresholds: for a pixel to be in a line's core, and for the mean of a core.
const IN_CORE: f32 = 0.3;
const SURE: f32 = 0.5;

/// Cuts along empty rows and columns, again and again, until none is left.
pub(super) fn blocks(frame: &Frame) -> Vec<Frame> {
    let ((width, height), grays) = (size(frame), gray(frame));
    let (mut blocks, mut open) = (Vec::new(), vec![(0..width, 0..height)]);
    while let Some((xs, ys)) = open.pop() {
        let (mut columns, mut rows) = (vec![false; xs.len()], vec![false; ys.len()]);
        let row = |y: usize| &grays[y * width..][xs.clone()];
        for y in ys.clone().skip(1).filter(|&y| xs.len() > 1 && row(y) != row(y - 1)) {
            // A change along both axes: a straight rule has none, so tables and boxes do not hold blocks together.
            let steps = row(y)
                .iter()
                .zip(row(y - 1))
                .map(|(&here, &above)| i16::from(here).wrapping_sub(above.into()));
            let mut any = false;
            for ((column, left), right) in columns[1..].iter_mut().zip(steps.clone()).zip(steps.skip(1)) {
                let is_corner = left.abs_diff(right) > EDGE.into();
                *column |= is_corner;
                any |= is_corner;
            }
            rows[y - ys.start] = any;
        }
        let (across, down) = (runs(&columns, xs.start, MARGIN[0]), runs(&rows, ys.start, MARGIN[1]));
        match (&across[..], &down[..]) {
            ([xs], [ys]) if extent(&columns).min(extent(&rows)) > RULE => {
                let (x, y) = (
                    frame.rect.x.saturating_add(xs.start as i32),
                    frame.rect.y.saturating_add(ys.start as i32),
                );
                blocks.push(crop(frame, Rect { x, y, width: xs.len() as u32, height: ys.len() as u32 }));
            }
            ([_], [_]) => {}
            (_, [ys]) => open.extend(across.iter().map(|xs| (xs.clone(), ys.clone()))),
            _ => open.extend(down.into_iter().map(|ys| (xs.clone(), ys))),
        }
    }
    blocks
}

/// From the first that is busy to the last.
fn extent(busy: &[bool]) -> usize {
    busy.iter().rposition(|&busy| busy).unwrap_or(0) - busy.iter().position(|&busy| busy).unwrap_or(0)
}

/// The stretches that are within `margin` of something busy, counted from `start`.
fn runs(busy: &[bool], start: usize, margin: usize) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for at in (0..busy.len()).filter(|&at| busy[at]) {
        let near = start + at.saturating_sub(margin)..start + (at + margin).min(busy.len());
        match runs.last_mut() {
            Some(last) if last.end >= near.start => last.end = near.end,
            _ => runs.push(near),
        }
    }
    runs
}

/// For each block, its lines, from its own corner.
pub(super) fn boxes(model: &Model, blocks: &[&Frame]) -> Result<Vec<Vec<Rect>>> {
    let slot =
        |index: usize| (size(blocks[index]).0.next_multiple_of(4), size(blocks[index]).1.next_multiple_of(4));
    let mut waiting: Vec<_> = (0..blocks.len()).collect();
    waiting.sort_by_key(|&index| std::cmp::Reverse(slot(index).1));
    let area: usize = waiting.iter().map(|&index| slot(index).0 * slot(index).1).sum();
    let widest = waiting.iter().map(|&index| slot(index).0).max().unwrap_or(0);
    let width = widest.max(area.min(SHEET).isqrt()).next_multiple_of(GRID);
    let mut found = vec![Vec::new(); blocks.len()];
    while !waiting.is_empty() {
        // Shelves, the tallest blocks first. Each shelf takes every block that still fits.
        let (mut placed, mut height) = (Vec::new(), 0);
        while let Some(&tallest) = waiting.first().filter(|_| height * width < SHEET) {
            let mut x = 0;
            waiting.retain(|&index| {
                let fits = x + slot(index).0 <= width;
                if fits {
                    placed.push((index, x, height));
                    x += slot(index).0;
                }
                !fits
            });
            height += slot(tallest).1;
        }
        let height = height.next_multiple_of(GRID);
        let mut sheet = Input::new(1, width, height);
        // A later block is drawn over the filling of an earlier one.
        for &(index, x, y) in &placed {
            sheet.draw(0, [x, y, width - x, (slot(index).1 + GRID).min(height - y)], blocks[index]);
        }
        let heat = model.run(&sheet, |shape| shape == [1, 1, height, width])?;
        for (index, x, y) in placed {
            let (wide, high) = size(blocks[index]);
            let own =
                heat.chunks(width).skip(y).take(high).flat_map(|row| &row[x..x + wide]).copied().collect();
            let grays = gray(blocks[index]);
            found[index] = cores(own, wide).into_iter().map(|core| around(core, &grays, wide)).collect();
        }
    }
    Ok(found)
}

/// Left, top, right and bottom; the last two lie just outside.
type Sides = [usize; 4];

/// The model marks the middle of each line.
fn cores(mut heat: Vec<f32>, width: usize) -> Vec<Sides> {
    let mut cores = Vec::new();
    for seed in 0..heat.len() {
        if heat[seed] <= IN_CORE {
            continue;
        }
        let ([mut left, mut top, mut right, mut bottom], mut total, mut count) =
            ([usize::MAX, usize::MAX, 0, 0], 0.0, 0.0);
        let mut open = vec![seed];
        while let Some(at) = open.pop() {
            if !heat.get(at).is_some_and(|&value| value > IN_CORE) {
                continue;
            }
            (total, count) = (total + std::mem::take(&mut heat[at]), count + 1.0);
            let (x, y) = (at % width, at / width);
            (left, top, right, bottom) = (left.min(x), top.min(y), right.max(x + 1), bottom.max(y + 1));
            let beside = [(x > 0).then(|| at - 1), (x + 1 < width).then_some(at + 1)];
            open.extend(beside.into_iter().chain([at.checked_sub(width), Some(at + width)]).flatten());
        }
        if count >= 6.0 && total / count >= SURE {
            cores.push([left, top, right, bottom]);
        }
    }
    cores
}

/// Grows a core to its whole line, stopping short of a border or of the next line.
fn around([mut left, mut top, mut right, mut bottom]: Sides, grays: &[u8], width: usize) -> Rect {
    let height = grays.len() / width;
    let reach = (bottom - top).min(right - left).max(6);
    let at = |x: usize, y: usize| grays[y * width + x];
    let near = left.saturating_sub(reach / 2)..(right + reach / 2).min(width);
    let paper = background((top..bottom).flat_map(|y| near.clone().map(move |x| at(x, y))));
    let ink_in_row = |y: usize| near.clone().filter(|&x| is_ink(at(x, y), paper)).count();
    // How many of these rows, going outwards, belong to the line.
    let rows_taken = |rows: &mut dyn Iterator<Item = usize>| {
        let mut blanks = 0;
        let belongs = |&y: &usize| {
            let ink = ink_in_row(y);
            // One blank row may lie under an accent or over an underscore.
            let is_beyond = ink == near.len() || (ink > 0 && blanks > 1);
            blanks += usize::from(ink == 0);
            !is_beyond
        };
        rows.take(reach).take_while(belongs).count()
    };
    top -= rows_taken(&mut (0..top).rev());
    bottom += rows_taken(&mut (bottom..height));
    let is_open = |x: &usize| !(top..bottom).all(|y| is_ink(at(*x, y), paper));
    left -= (0..left).rev().take(reach).take_while(is_open).count();
    right += (right..width).take(reach).take_while(is_open).count();
    Rect { x: left as i32, y: top as i32, width: (right - left) as u32, height: (bottom - top) as u32 }
}
