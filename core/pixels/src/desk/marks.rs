//! Gathers blots into lines of text, icons and check boxes.

use super::plane::{Area, INK, Plane};
use super::regions::Blot;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    Icon,
    CheckBox { checked: bool },
}

#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub kind: Kind,
    /// Of a text or an icon; of a check box, its label's.
    pub area: Area,
    /// With the icon or the box that goes with it.
    pub whole: Area,
    pub region: usize,
}

/// No line runs across a `wall`, such as the edge of a table's column.
pub fn find(plane: &Plane, blots: &[Blot], cap: i32, walls: &[Area]) -> Vec<Mark> {
    let is_a_rule = |area: Area| {
        area.height() > 5 * cap
            || (area.width() <= 3 && area.height() > 2 * cap)
            || (area.height() <= 3 && area.width() > 3 * cap)
    };
    let mut blots: Vec<_> = blots.iter().filter(|blot| !is_a_rule(blot.area)).collect();
    blots.sort_by_key(|blot| (blot.region, blot.area.left));
    let mut marks = Vec::new();
    for on_one in blots.chunk_by(|a, b| a.region == b.region) {
        let mut lines: Vec<(Area, Vec<Area>)> = Vec::new();
        // Dots and dashes join a line once its letters have given it a height.
        let (letters, dots): (Vec<_>, Vec<_>) =
            on_one.iter().map(|blot| blot.area).partition(|area| area.height() * 2 > cap);
        for area in letters {
            let line = lines
                .iter()
                .position(|(line, _)| line.is_level_with(area) && is_near(*line, area, cap, walls));
            add(&mut lines, line, area);
        }
        for area in dots {
            let is_on =
                |line: Area| line.grown(0, cap / 3).is_level_with(area) && is_near(line, area, cap, walls);
            let is_faint = || plane.contrast(area, plane.at(area.left - 2, area.top)) < 2 * INK;
            if let Some(line) = lines
                .iter()
                .position(|(line, _)| is_on(*line) && (line.grown(2, cap).holds(area) || !is_faint()))
            {
                add(&mut lines, Some(line), area);
            }
        }
        lines.sort_by_key(|(line, _)| line.left);
        let mut joined: Vec<(Area, Vec<Area>)> = Vec::new();
        for (area, parts) in lines {
            match joined
                .iter_mut()
                .find(|(line, _)| line.is_level_with(area) && is_near(*line, area, cap, walls))
            {
                Some(line) => *line = (line.0.with(area), [&line.1[..], &parts].concat()),
                None => joined.push((area, parts)),
            }
        }
        marks.extend(
            joined.into_iter().filter_map(|(whole, parts)| mark(plane, whole, parts, on_one[0].region, cap)),
        );
    }
    marks
}

fn add(lines: &mut Vec<(Area, Vec<Area>)>, to: Option<usize>, area: Area) {
    match to.map(|to| &mut lines[to]) {
        Some((line, parts)) => {
            *line = line.with(area);
            parts.push(area);
        }
        None => lines.push((area, vec![area])),
    }
}

fn is_near(line: Area, area: Area, cap: i32, walls: &[Area]) -> bool {
    let (from, to) = (line.right.min(area.right), line.left.max(area.left));
    let parts = |wall: &Area| (from..=to).contains(&wall.left) && wall.rows().contains(&area.top);
    to - from <= cap && (to <= from || !walls.iter().any(parts))
}

fn mark(plane: &Plane, whole: Area, mut parts: Vec<Area>, region: usize, cap: i32) -> Option<Mark> {
    parts.sort_by_key(|part| part.left);
    parts.dedup_by(|next, stack| {
        next.left < stack.right - 1 && {
            *stack = stack.with(*next);
            true
        }
    });
    let is_an_icon = |area: Area| {
        area.height() * 10 >= cap * 12 && (7..=15).contains(&(area.width() * 10 / area.height()))
    };
    if is_an_icon(whole) && (parts.len() == 1 || whole.height() * 2 > cap * 3) {
        return Some(Mark { kind: Kind::Icon, area: whole, whole, region });
    }
    let mut kind = Kind::Text;
    let mut text = &parts[..];
    let is_a_box = (cap..=2 * cap).contains(&text[0].height()) && check_box(plane, text[0]).is_some();
    let leading = (1..text.len().min(6)).find(|&count| {
        is_a_box || is_solid(plane, text[0], cap) || stands_out(&text[..count], &text[count..], cap)
    });
    if let Some(count) = leading {
        let icon = Area::around(text[..count].iter().copied())?;
        kind = check_box(plane, icon).filter(|_| icon.height() <= 2 * cap).unwrap_or(kind);
        text = &text[count..];
    }
    if let [rest @ .., last] = text
        && !rest.is_empty()
        && (stands_out(&[*last], rest, cap) || is_an_arrow(plane, *last, cap))
    {
        text = rest;
    }
    let area = Area::around(text.iter().copied())?;
    (area.height() * 3 >= cap * 2 && !is_an_arrow(plane, area, cap)).then_some(Mark {
        kind,
        area,
        whole,
        region,
    })
}

/// An icon is centred on its line, so it reaches both above the capitals and below the baseline.
fn stands_out(icon: &[Area], text: &[Area], cap: i32) -> bool {
    let least = if icon.len() == 1 { cap * 11 } else { cap * 14 };
    let Some(icon) = Area::around(icon.iter().copied()) else { return false };
    let mut bottoms: Vec<_> =
        text.iter().filter(|part| part.height() * 2 > cap).map(|part| part.bottom).collect();
    bottoms.sort_unstable();
    let Some(&baseline) = bottoms.get(bottoms.len() / 3) else { return false };
    let top = text
        .iter()
        .filter(|part| part.bottom <= baseline + 1)
        .map(|part| part.top)
        .fold(baseline - cap, i32::min);
    let (above, below) = (top - icon.top, icon.bottom - baseline);
    let is_centred = below >= 1
        && ((above >= 1 && below - above <= 1) || above > cap / 4 || icon.height() * 10 > cap * 16);
    is_centred && icon.height() * 10 >= least && (7..=15).contains(&(icon.width() * 10 / icon.height()))
}

fn is_solid(plane: &Plane, area: Area, cap: i32) -> bool {
    let paper = plane.at(area.left - 2, area.top);
    let inked = area.points().filter(|&[x, y]| (plane.at(x, y) - paper).abs() > INK).count() as i32;
    (cap..=area.height() * 8 / 5).contains(&area.width())
        && area.height() * 3 >= cap * 2
        && inked * 100 >= area.width() * area.height() * 85
}

/// The solid triangle of a list that drops down.
pub fn is_an_arrow(plane: &Plane, area: Area, cap: i32) -> bool {
    let paper = plane.at(area.left - 2, area.bottom);
    let inked = |y: i32| area.columns().filter(|&x| (plane.at(x, y) - paper).abs() > INK).count() as i32;
    (3..cap).contains(&area.height())
        && (14..=25).contains(&(area.width() * 10 / area.height()))
        && inked(area.top).max(inked(area.top + 1)) >= area.width() - 1
        && inked(area.bottom - 1) * 2 < area.width()
}

fn check_box(plane: &Plane, area: Area) -> Option<Kind> {
    let paper = plane.at(area.left - 2, area.middle()[1]);
    let is_ink = |x: i32, y: i32| (plane.at(x, y) - paper).abs() > INK / 2;
    let sides = area.grown(-2, -2);
    let is_square = (area.width() - area.height()).abs() <= 1
        && sides.columns().all(|x| is_ink(x, area.top) && is_ink(x, area.bottom - 1))
        && sides.rows().all(|y| is_ink(area.left, y) && is_ink(area.right - 1, y));
    let inside = area.grown(-3, -3);
    is_square.then(|| Kind::CheckBox { checked: plane.contrast(inside, plane.paper(inside)) > 2 * INK })
}
