//! What lies within a field's box: its text, apart from the caret, the selection and any icon.

use super::glyphs::Ink;
use super::marks::is_an_arrow;
use super::plane::{Area, INK, Plane};

/// Text with less contrast than this is a hint, such as "Search".
const HINT: i32 = 150;

#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub lines: Vec<Area>,
    pub caret: Option<Area>,
    pub is_selected: bool,
}

impl Contents {
    /// With a rim of its own paper, which a selection's block already has.
    pub fn with_margin(&self, text: Area) -> Area {
        if self.is_selected { text } else { text.grown(1, 1) }
    }

    pub fn ink(&self, plane: &Plane) -> Option<Ink> {
        Area::around(self.lines.iter().copied())
            .map(|text| Ink::cut(plane, self.with_margin(text), self.caret))
    }
}

pub fn contents(plane: &Plane, field: Area, cap: i32) -> Contents {
    let inside = field.grown(-1, -1);
    let paper = plane.paper(Area { left: inside.right - 3, ..inside }).max(plane.paper(inside));
    let is_a_corner = |x: i32, y: i32| {
        (x - inside.left).min(inside.right - 1 - x) + (y - inside.top).min(inside.bottom - 1 - y) < 3
    };
    let is_ink = |x: i32, y: i32| (plane.at(x, y) - paper).abs() > INK && !is_a_corner(x, y);
    let stacks = runs(inside, &is_ink);
    if let Some(block) = stacks.iter().find_map(|stack| selection(*stack, cap, &is_ink)) {
        return Contents { lines: vec![block], caret: None, is_selected: true };
    }
    let caret = caret(plane, inside, paper, cap);
    let is_text = |x: i32, y: i32| {
        is_ink(x, y) && !caret.is_some_and(|caret| caret.grown(0, 2).holds(Area::pixel(x, y)))
    };
    let mut stacks = runs(inside, &is_text);
    stacks.retain(|stack| stack.width() > 1 || plane.contrast(*stack, paper) > 2 * INK);
    let is_an_icon = |end: Area, next: Option<&Area>| {
        let is_apart = next.is_none_or(|next| (next.left - end.right).max(end.left - next.right) * 3 >= cap);
        let is_round = end.height() * 10 >= cap * 12 && (8..=13).contains(&(end.width() * 10 / end.height()));
        is_apart && (is_round || is_an_arrow(plane, end, cap))
    };
    if stacks.last().is_some_and(|&last| {
        inside.right - last.right < 2 * cap && is_an_icon(last, stacks.iter().rev().nth(1))
    }) {
        stacks.pop();
    }
    if stacks.first().is_some_and(|&first| is_an_icon(first, stacks.get(1))) {
        stacks.remove(0);
    }
    let strongest = stacks.iter().map(|stack| plane.contrast(*stack, paper));
    let is_a_hint = strongest.filter(|contrast| *contrast >= HINT).count() * 4 < stacks.len();
    let text = Area::around(stacks).filter(|_| !is_a_hint);
    Contents {
        lines: text.map(|text| lines(text, cap, &is_text)).unwrap_or_default(),
        caret,
        is_selected: false,
    }
}

/// The ink of each run of columns that have any.
fn runs(area: Area, is_ink: &dyn Fn(i32, i32) -> bool) -> Vec<Area> {
    let column = |x: i32| Area::around(area.rows().filter(|&y| is_ink(x, y)).map(|y| Area::pixel(x, y)));
    let mut runs: Vec<_> = area.columns().filter_map(column).collect();
    runs.dedup_by(|next, run| {
        next.left == run.right && {
            *run = run.with(*next);
            true
        }
    });
    runs
}

fn lines(text: Area, cap: i32, is_ink: &dyn Fn(i32, i32) -> bool) -> Vec<Area> {
    let row = |y: i32| Area::around(text.columns().filter(|&x| is_ink(x, y)).map(|x| Area::pixel(x, y)));
    let mut lines: Vec<_> = text.rows().filter_map(row).collect();
    let is_one = |next: Area, line: Area| next.top == line.bottom || (next.bottom - line.top) * 2 <= cap * 3;
    lines.dedup_by(|next, line| {
        is_one(*next, *line) && {
            *line = line.with(*next);
            true
        }
    });
    lines
}

/// Selected text lies on a solid block that is taller than its letters.
fn selection(stack: Area, cap: i32, is_ink: &dyn Fn(i32, i32) -> bool) -> Option<Area> {
    let is_solid =
        |y: &i32| stack.columns().filter(|&x| is_ink(x, *y)).count() as i32 * 10 >= stack.width() * 9 - 10;
    let block =
        Area { top: stack.rows().find(is_solid)?, bottom: stack.rows().rfind(is_solid)? + 1, ..stack };
    let is_square = block.height() >= stack.height() - 3;
    (block.width() >= 5 && block.height() * 10 >= cap * 13 && is_square).then_some(block.grown(0, -1))
}

/// A thin upright bar, taller than any glyph.
fn caret(plane: &Plane, inside: Area, paper: i32, cap: i32) -> Option<Area> {
    let bar = |x: i32| {
        let inked = inside.rows().filter(|&y| (plane.at(x, y) - paper).abs() > INK + INK / 2);
        let mut bars: Vec<_> = inked.map(|y| Area::pixel(x, y)).collect();
        bars.dedup_by(|next, bar| {
            next.top == bar.bottom && {
                *bar = bar.with(*next);
                true
            }
        });
        bars.into_iter().find(|bar| bar.height() * 100 >= cap * 135)
    };
    let mut bars: Vec<_> = inside.columns().filter_map(bar).collect();
    bars.dedup_by(|next, bar| {
        next.left == bar.right && {
            *bar = bar.with(*next);
            true
        }
    });
    bars.into_iter().filter(|bar| bar.width() <= 3).max_by_key(|bar| bar.height())
}
