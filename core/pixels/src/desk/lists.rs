//! A list's selected row cuts its paper into pieces, each of which could pass for a field or a list of its own.

use super::layout::{Layout, SELECTED};
use super::plane::Area;
use super::regions::Region;

/// The outline of a focused row lies within its band.
const SLACK: i32 = 4;

/// Each stack of white pieces and dark bands that has both. `known` has the fields of the picture before,
/// since selected text makes such a band too.
pub fn with_a_selection(layout: &Layout, all: Area, known: &[Area]) -> Vec<Area> {
    let is_a_band = |region: &Region| region.gray < 255 - 2 * SELECTED && layout.is_one_line_high(region);
    let mut pieces: Vec<_> =
        layout.regions.iter().filter(|region| region.gray >= 250 || is_a_band(region)).collect();
    pieces.retain(|piece| {
        let is_a_title = |bar: Area| bar.has_middle_of(piece.area);
        piece.area.width() * 50 <= all.width() * 49
            && !layout.dialogs.iter().any(|dialog| dialog.title_bar.is_some_and(is_a_title))
    });
    pieces.sort_by_key(|piece| piece.area.top);
    let mut stacks: Vec<(Area, [bool; 2])> = Vec::new();
    for piece in pieces {
        let (area, kind) = (piece.area, usize::from(is_a_band(piece)));
        let is_above = |stack: &Area| {
            stack.has_sides_of(area, SLACK) && (-1..=SLACK).contains(&(area.top - stack.bottom))
        };
        let at = stacks.iter().position(|(stack, _)| is_above(stack)).unwrap_or_else(|| {
            stacks.push((area, [false; 2]));
            stacks.len() - 1
        });
        (stacks[at].0, stacks[at].1[kind]) = (stacks[at].0.with(area), true);
    }
    let is_a_list = |area: &Area| {
        let is_a_field = |field: &Area| field.grown(SLACK, SLACK).holds(*area);
        layout.table_of(*area).is_none() && !known.iter().any(is_a_field)
    };
    stacks.into_iter().filter(|(_, has)| *has == [true; 2]).map(|(area, _)| area).filter(is_a_list).collect()
}
