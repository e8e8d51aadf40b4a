//! Reads one line of text.

use super::models::{Input, Model};
use super::{Glyph, Line, Pictured};
use crate::Result;
use crate::image::{gray, resized, size};
use oaf_desktop::{Frame, Rect};
use rayon::prelude::*;

/// The model's height, and the width of each column that it gives a class.
const HEIGHT: usize = 48;
const COLUMN: usize = 8;
/// A line is padded to a multiple of this and batched only with its equals, so its reading never depends on the others.
const WIDTH_STEP: usize = 16;
/// Bounds the model's memory: the widths of a batch together, and of one line, which is squeezed to fit.
const BATCH_WIDTH: usize = 1024;
const MOST_WIDTH: usize = 8192;
/// Ink that is lower than this is a dash or small letters, and is not blown up to a capital's height.
const LEAST_HEIGHT: usize = 10;

/// The commonest gray, give or take some noise.
pub(super) fn background(grays: impl Iterator<Item = u8>) -> u8 {
    let mut counts = [0_usize; 256];
    grays.for_each(|value| counts[usize::from(value)] += 1);
    let near = |value: usize| {
        counts[value.saturating_sub(3)..(value + 4).min(256)].iter().sum::<usize>() + counts[value]
    };
    (0..256).max_by_key(|&value| near(value)).unwrap_or(0) as u8
}

pub(super) fn is_ink(gray: u8, paper: u8) -> bool {
    gray.abs_diff(paper) > 32
}

/// A line's ink with an even margin, so that it is the same picture however loosely its box was drawn.
pub(super) struct Strip {
    pub picture: Frame,
    /// From the picture's corner.
    ink: Rect,
}

impl Pictured for &Strip {
    fn picture(&self) -> &Frame {
        &self.picture
    }
}

impl Strip {
    /// `None` if the box is blank.
    pub fn new(cut: &Frame) -> Option<Self> {
        let ((width, height), grays) = (size(cut), gray(cut));
        // In a tight box bold ink can outnumber the paper, but not at the rim.
        let is_rim =
            |at: usize| at < width || at + width >= grays.len() || [0, width - 1].contains(&(at % width));
        let paper = background(
            (0..grays.len())
                .filter(|&at| is_rim(at))
                .map(|at| grays[at])
                .chain(grays.iter().copied().step_by(4)),
        );
        let inked = |x: usize, y: usize| is_ink(grays[y * width + x], paper);
        let row_has_ink = |y: &usize| (0..width).any(|x| inked(x, *y));
        let (top, bottom) = ((0..height).find(row_has_ink)?, (0..height).rfind(row_has_ink)? + 1);
        let column_has_ink = |x: &usize| (top..bottom).any(|y| inked(*x, y));
        let (left, right) = ((0..width).find(column_has_ink)?, (0..width).rfind(column_has_ink)? + 1);

        let body = (bottom - top).max(LEAST_HEIGHT);
        let (side, above) = (body / 3, body / 4 + (body - (bottom - top)) / 2);
        let (wide, high) = (right - left + 2 * side, body + 2 * (body / 4));
        let color = cut.rgb.as_chunks::<3>().0[grays.iter().position(|&value| value == paper).unwrap_or(0)];
        let mut rgb = color.repeat(wide * high);
        // With one more pixel all round, for the faint edges of the glyphs.
        let (from, to) = (left.saturating_sub(1), (right + 1).min(width));
        for y in top.saturating_sub(1)..(bottom + 1).min(height) {
            let row = &cut.rgb[(y * width + from) * 3..(y * width + to) * 3];
            rgb[((y + above - top) * wide + from + side - left) * 3..][..row.len()].copy_from_slice(row);
        }
        let rect = Rect {
            x: cut.rect.x.saturating_add(left as i32 - side as i32),
            y: cut.rect.y.saturating_add(top as i32 - above as i32),
            width: wide as u32,
            height: high as u32,
        };
        let ink = Rect {
            x: side as i32,
            y: above as i32,
            width: (right - left) as u32,
            height: (bottom - top) as u32,
        };
        Some(Self { picture: Frame { rect, rgb }, ink })
    }

    /// At the model's height. Any narrower would be quicker, but the model would drop an `l` from `fill`.
    fn width(&self) -> usize {
        let (width, height) = size(&self.picture);
        (width * HEIGHT / height).clamp(WIDTH_STEP, MOST_WIDTH)
    }

    fn padded_width(&self) -> usize {
        self.width().next_multiple_of(WIDTH_STEP)
    }

    /// Greedy CTC: the likeliest class of each column, less blanks and repeats.
    fn decode(&self, columns: &[f32], alphabet: &[char]) -> Line {
        let character = |class: usize| class.checked_sub(1).map(|index| alphabet[index]);
        let mut seen: Vec<(Glyph, [usize; 2])> = Vec::new();
        let mut before = 0;
        for (at, chances) in columns.chunks(alphabet.len() + 1).enumerate() {
            let class = if chances[0] > 0.5 { 0 } else { likeliest(chances, &[]) };
            let is_repeat = std::mem::replace(&mut before, class) == class;
            let Some(read) = character(class) else { continue };
            let other = likeliest(chances, &[0, class]);
            let runner_up = character(other).map(|character| (character, chances[other]));
            let glyph = Glyph { character: read, confidence: chances[class], rect: self.ink, runner_up };
            match seen.last_mut() {
                Some((last, [_, end])) if is_repeat => {
                    *end = at;
                    *last = if glyph.confidence > last.confidence { glyph } else { *last };
                }
                _ => seen.push((glyph, [at, at])),
            }
        }
        let is_shown = |(glyph, _): &(Glyph, _)| !glyph.character.is_whitespace();
        seen.truncate(seen.iter().rposition(is_shown).map_or(0, |last| last + 1));
        seen.drain(..seen.iter().position(is_shown).unwrap_or(0));

        // Two glyphs meet halfway between their columns.
        let (left, right) = (self.ink.x, self.ink.x + self.ink.width as i32);
        let pixels_per_column = (COLUMN * size(&self.picture).0) as f32 / self.width() as f32;
        let between = |pair: &[(Glyph, [usize; 2])]| {
            let middle = (pair[0].1[1] + pair[1].1[0] + 1) as f32 / 2.0;
            ((middle * pixels_per_column).round() as i32).clamp(left, right)
        };
        let edges: Vec<_> = [left].into_iter().chain(seen.windows(2).map(between)).chain([right]).collect();
        let placed = |((glyph, _), sides): (&(Glyph, _), &[i32])| Glyph {
            rect: Rect { x: sides[0], width: sides[1].abs_diff(sides[0]), ..self.ink },
            ..*glyph
        };
        let glyphs: Vec<_> = seen.iter().zip(edges.windows(2)).map(placed).collect();
        Line { rect: self.ink, text: glyphs.iter().map(|glyph| glyph.character).collect(), glyphs }
    }
}

fn likeliest(chances: &[f32], except: &[usize]) -> usize {
    let mut best = (0, f32::MIN);
    for (class, &chance) in chances.iter().enumerate() {
        if chance > best.1 && !except.contains(&class) {
            best = (class, chance);
        }
    }
    best.0
}

/// Each from its strip's corner.
pub(super) fn lines(model: &Model, strips: &[&&Strip]) -> Result<Vec<Line>> {
    let mut order: Vec<_> = strips.iter().enumerate().collect();
    order.sort_by_key(|(_, strip)| std::cmp::Reverse(strip.padded_width()));
    let equals = order.chunk_by(|a, b| a.1.padded_width() == b.1.padded_width());
    let batches: Vec<_> =
        equals.flat_map(|all| all.chunks((BATCH_WIDTH / all[0].1.padded_width()).max(1))).collect();
    let read = |batch: &&[(usize, &&&Strip)]| -> Result<Vec<(usize, Line)>> {
        let (width, classes) = (batch[0].1.padded_width(), model.alphabet.len() + 1);
        let mut input = Input::new(batch.len(), width, HEIGHT);
        for (index, (_, strip)) in batch.iter().enumerate() {
            input.draw(
                index,
                [0, 0, width, HEIGHT],
                &resized(&strip.picture, strip.width() as u32, HEIGHT as u32),
            );
        }
        let output = model.run(&input, |shape| shape == [batch.len(), width / COLUMN, classes])?;
        let each = batch.iter().zip(output.chunks(width / COLUMN * classes));
        Ok(each.map(|((index, strip), columns)| (*index, strip.decode(columns, &model.alphabet))).collect())
    };
    let read: Result<Vec<_>> = rten::thread_pool().run(|| batches.par_iter().map(read).collect());
    let mut lines = read?.concat();
    lines.sort_by_key(|(index, _)| *index);
    Ok(lines.into_iter().map(|(_, line)| line).collect())
}
