//! A table is a row of headings over white paper. Its lines may have gaps, so little is asked of them.

use super::layout::Layout;
use super::marks::{Kind, Mark};
use super::plane::{Area, Plane};

/// A table's lines are lighter than this, and a field's or a frame's border is darker.
pub const BORDER: i32 = 190;
const WHITE: i32 = 250;
const THICKEST_LINE: i32 = 4;

pub struct Table {
    pub area: Area,
    /// None for a plain list.
    pub headings: Vec<Area>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shade {
    White,
    Tint,
    Dark,
}

pub fn find(layout: &Layout, plane: &Plane) -> Vec<Table> {
    let mut rows = rows_of_boxes(layout);
    let inferred: Vec<_> = rows.iter().filter_map(|row| headings_over(layout, plane, row)).collect();
    rows.extend(inferred);
    // Of two rows on one line, the longer comes first.
    rows.sort_by_key(|row| row[0].middle()[1] - (row.len() as i32).min(8) * layout.cap / 4);
    let mut tables: Vec<Table> = Vec::new();
    for headings in rows {
        let is_named = |heading: &&Area| texts(layout).any(|text| heading.holds(text.area));
        let lies_in = |table: &Table| {
            headings.iter().any(|cell| {
                table.area.has_middle_of(*cell) && layout.layer(*cell) == layout.layer(table.area)
            })
        };
        let Some(head) = Area::around(headings.iter().copied()) else { continue };
        if headings.iter().filter(is_named).count() >= 2
            && !tables.iter().any(lies_in)
            && !are_tabs(layout, head)
        {
            tables.extend(
                bottom(layout, plane, head).map(|bottom| Table { area: Area { bottom, ..head }, headings }),
            );
        }
    }
    tables
}

fn texts(layout: &Layout) -> impl Iterator<Item = &Mark> {
    layout.marks.iter().filter(|mark| mark.kind == Kind::Text)
}

/// Each has two or more boxes that touch.
fn rows_of_boxes(layout: &Layout) -> Vec<Vec<Area>> {
    let mut low: Vec<_> = layout
        .regions
        .iter()
        .filter(|region| layout.is_one_line_high(region))
        .map(|region| region.area)
        .collect();
    low.sort_by_key(|area| area.left);
    let mut rows: Vec<Vec<Area>> = Vec::new();
    for area in low {
        let follows = |last: &Area| {
            let is_level = (area.top - last.top).abs() <= 3 && (area.bottom - last.bottom).abs() <= 3;
            is_level && (-1..=layout.cap * 2 / 5).contains(&(area.left - last.right))
        };
        match rows.iter_mut().find(|row| row.last().is_some_and(follows)) {
            Some(row) => row.push(area),
            None => rows.push(vec![area]),
        }
    }
    rows.retain(|row| row.len() > 1);
    rows
}

/// Headings may run into each other, and then the boxes under them give the columns.
fn headings_over(layout: &Layout, plane: &Plane, row: &[Area]) -> Option<Vec<Area>> {
    let top = row.iter().map(|cell| cell.top).max()?;
    let heading = |cell: &Area| {
        let band = Area { top: top - layout.cap * 5 / 2, bottom: top, ..*cell };
        let is_on_a_tint =
            |text: &Area| plane.paper(Area { top: text.bottom - 2, ..text.grown(3, 2) }) < WHITE;
        texts(layout).map(|text| text.area).find(|text| band.holds(*text) && is_on_a_tint(text))
    };
    let words = Area::around(row.iter().map(heading).collect::<Option<Vec<_>>>()?)?;
    Some(row.iter().map(|cell| Area { top: words.top - layout.cap / 2, bottom: top - 1, ..*cell }).collect())
}

/// Beside the other tabs stands the open one, which is part of its page.
fn are_tabs(layout: &Layout, row: Area) -> bool {
    texts(layout).any(|text| {
        let page = layout.regions[text.region];
        let gap = (row.left - text.area.right).max(text.area.left - row.right);
        text.area.is_level_with(row)
            && (0..=3 * layout.cap).contains(&gap)
            && page.gray >= WHITE
            && page.area.top >= row.top - layout.cap
            && page.area.height() > 3 * row.height()
    })
}

/// Follows the paper down from the headings, past lines, stripes and selected rows.
fn bottom(layout: &Layout, plane: &Plane, head: Area) -> Option<i32> {
    let shade = |y: i32| {
        let mut grays: Vec<_> = head.columns().step_by(3).map(|x| plane.at(x, y)).collect();
        grays.sort_unstable();
        match grays.get(grays.len() * 3 / 4).copied().unwrap_or_default() {
            WHITE.. => Shade::White,
            BORDER.. => Shade::Tint,
            _ => Shade::Dark,
        }
    };
    let shades: Vec<_> = (head.bottom..plane.all.bottom).map(shade).collect();
    let bands: Vec<_> = shades.chunk_by(|a, b| a == b).collect();
    let (mut top, mut bottom) = (head.bottom, None);
    for (index, band) in bands.iter().enumerate() {
        let (height, is_near) = (band.len() as i32, top - head.bottom <= 4 * layout.cap);
        let is_before_a_cell = || {
            let starts = |area: Area| {
                (0..=THICKEST_LINE).contains(&(area.top - top)) && (area.left - head.left).abs() <= 3
            };
            layout.regions.iter().any(|region| layout.is_one_line_high(region) && starts(region.area))
        };
        let is_before_paper = bands.get(index + 1).is_some_and(|next| next[0] == Shade::White);
        match band[0] {
            _ if bottom.is_none() && top - head.bottom > THICKEST_LINE + 2 => break,
            Shade::White => bottom = Some(top + height),
            Shade::Dark if height > THICKEST_LINE && height <= 4 * layout.cap => bottom = Some(top + height),
            Shade::Dark if height <= THICKEST_LINE && (is_near || is_before_a_cell()) => {}
            Shade::Tint
                if height <= THICKEST_LINE
                    || (bottom.is_some() && is_before_paper && height <= 3 * layout.cap) => {}
            _ => break,
        }
        top += height;
    }
    bottom.filter(|bottom| bottom - head.bottom > layout.cap)
}
