//! Which cells of a table to read: all of a small one, and the rows in view of a large one.

use super::super::bus::{Arg, Bus, Object};
use super::walk::Space;
use super::{ACCESSIBLE, COMPONENT, extents, is_real};
use crate::element::{Element, Role};
use crate::{Rect, Result};
use oaf_model::screen::Scroll;
use std::ops::Range;

pub const TABLE: &str = "org.a11y.atspi.Table";
/// A table with no more cells than this is read whole, so that a twin of a row is seen wherever it is.
const MOST_CELLS: i32 = 1000;
const MOST_COLUMNS: i32 = 100;

/// The table's headings and cells, still to be described. Notes on the table how far it is scrolled.
pub fn cells(
    bus: &mut Bus,
    table: &mut Element<Object>,
    rect: Rect,
    space: Space,
    (rows, columns): (i32, i32),
) -> Result<Vec<Element<Object>>> {
    let (object, is_a_table) = (&table.handle, table.role == Role::Table);
    let columns = if is_a_table { shown_columns(bus, object, space, columns)? } else { vec![(0, None)] };
    let width = columns.len() as i32;
    let in_view = rows_in_view(bus, object, rect, space, rows)?;
    table.scroll = in_view.clone().filter(|(seen, _)| seen.len() < rows as usize).map(|(seen, height)| {
        let pixels = |rows: i32| (f64::from(rows) * f64::from(height) * space.scale) as u32;
        Scroll { above: pixels(seen.start), height: table.rect.height, below: pixels(rows - seen.end) }
    });
    let wanted = match in_view {
        Some((seen, _)) if rows.saturating_mul(width) > MOST_CELLS => seen,
        _ => 0..rows.min(MOST_CELLS / width.max(1)),
    };
    let places = wanted.flat_map(|row| columns.iter().map(move |(column, _)| (row, *column)));
    let ask =
        |(row, column)| (row, bus.call(object, TABLE, "GetAccessibleAt", &[Arg::Int(row), Arg::Int(column)]));
    let asked: Vec<_> = places.map(ask).collect();
    let replies = bus.exchange()?;
    let role = if is_a_table { Role::Cell } else { Role::ListItem };
    let cell = |(row, ticket): (i32, _)| {
        let handle = replies.of(ticket)?.object().filter(is_real)?;
        Some(Element { handle, role, row: Some(row.cast_unsigned()), ..Element::default() })
    };
    let header = |handle| Element { handle, role: Role::ColumnHeader, ..Element::default() };
    let headers = columns.into_iter().filter_map(|(_, header)| header);
    Ok(headers.map(header).chain(asked.into_iter().filter_map(cell)).collect())
}

/// Each with its heading, if it has one. Qt lists hidden columns too, with headings of no width.
fn shown_columns(
    bus: &mut Bus,
    table: &Object,
    space: Space,
    count: i32,
) -> Result<Vec<(i32, Option<Object>)>> {
    let ask = |column| bus.call(table, TABLE, "GetColumnHeader", &[Arg::Int(column)]);
    let asked: Vec<_> = (0..count.min(MOST_COLUMNS)).map(ask).collect();
    let replies = bus.exchange()?;
    let headers: Vec<_> = asked.into_iter().map(|one| replies.of(one)?.object().filter(is_real)).collect();
    let ask = |header: &Option<_>| {
        Some(bus.call(header.as_ref()?, COMPONENT, "GetExtents", &[Arg::Uint(space.kind)]))
    };
    let asked: Vec<_> = headers.iter().map(ask).collect();
    let replies = bus.exchange()?;
    let widths: Vec<_> = asked.into_iter().map(|one| Some(extents(replies.of(one?)?)?.width)).collect();
    let has_headings = widths.iter().flatten().any(|width| *width > 0);
    let is_shown = |(column, _): &(i32, _)| !has_headings || widths[*column as usize] != Some(0);
    Ok((0..).zip(headers).filter(is_shown).collect())
}

/// The rows in view and the height of one, going by the cell in the middle. `None` if there is none there.
fn rows_in_view(
    bus: &mut Bus,
    table: &Object,
    rect: Rect,
    space: Space,
    rows: i32,
) -> Result<Option<(Range<i32>, i32)>> {
    let [x, y] = [rect.x.saturating_add_unsigned(rect.width.min(160) / 2), rect.center()[1]];
    let asked = bus.call(
        table,
        COMPONENT,
        "GetAccessibleAtPoint",
        &[Arg::Int(x), Arg::Int(y), Arg::Uint(space.kind)],
    );
    let cell = bus.exchange()?.of(asked).and_then(|mut body| body.object());
    let Some(cell) = cell.filter(|cell| is_real(cell) && cell != table) else { return Ok(None) };
    let place = bus.call(&cell, COMPONENT, "GetExtents", &[Arg::Uint(space.kind)]);
    let index = bus.call(&cell, ACCESSIBLE, "GetIndexInParent", &[]);
    let replies = bus.exchange()?;
    let (Some(place), Some(index)) =
        (replies.of(place).and_then(extents), replies.of(index).and_then(|mut body| body.int()))
    else {
        return Ok(None);
    };
    let asked = bus.call(table, TABLE, "GetRowAtIndex", &[Arg::Int(index)]);
    let row = bus.exchange()?.of(asked).and_then(|mut body| body.int()).filter(|row| (0..rows).contains(row));
    let height = place.height.clamp(4, 1000) as i32;
    let reach = rect.height.min(10_000) as i32 / 2 / height + 1;
    Ok(row.map(|row| ((row - reach).max(0)..row.saturating_add(reach + 1).min(rows), height)))
}
