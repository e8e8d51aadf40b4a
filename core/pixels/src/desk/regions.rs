//! Parts a picture into regions of even colour, and the blots of ink that lie on them.

use super::plane::{Area, Plane};
use std::collections::BTreeMap;

/// Neighbours on a gradient differ by no more than this, and the two sides of an edge do.
const EVEN: u8 = 6;
/// A stripe or the current line is tinted by no more than this.
const TINT: i32 = 30;
const LONGEST_STROKE: usize = 48;
/// Greyed text is fainter than other ink.
const FAINT: i32 = 24;

#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub area: Area,
    pub gray: i32,
    /// Its outline is a rectangle.
    pub is_box: bool,
    /// As white and as even as a field is, which a button is not.
    pub is_paper: bool,
}

/// A glyph, several that touch, or a part of an icon.
#[derive(Clone, Copy, Debug)]
pub struct Blot {
    pub area: Area,
    pub region: usize,
}

pub fn find(plane: &Plane) -> (Vec<Region>, Vec<Blot>) {
    let grays = &plane.grays;
    let (numbers, patches) = plane.patches(false, |a, b| grays[a].abs_diff(grays[b]) <= EVEN);
    let number = |x: i32, y: i32| {
        let is_inside = plane.all.holds(Area::pixel(x, y));
        if is_inside { numbers[(y * plane.all.right + x) as usize] as usize } else { 0 }
    };
    let mut found: BTreeMap<usize, Region> = BTreeMap::new();
    for (own, &(area, count)) in (1..).zip(&patches) {
        let (short, long) = (area.width().min(area.height()), area.width().max(area.height()));
        // A border is a patch too, but a thin one.
        if short >= 10 && long >= 24 && count >= 150.max(5 * long) {
            found.insert(own, describe(plane, area, &|x, y| number(x, y) == own));
        }
    }
    // A stripe, or the current line of an editor, is part of the sheet that it touches.
    let mut sheets: Vec<_> = (0..=patches.len()).collect();
    let is_a_tint = |region: &Region| region.is_box && (255 - TINT..250).contains(&region.gray);
    for (&own, tint) in found.iter().filter(|(_, region)| is_a_tint(region)) {
        for (edge, beyond) in
            [(tint.area.top - 1, tint.area.top - 2), (tint.area.bottom, tint.area.bottom + 1)]
        {
            let other = number(tint.area.right - 2, beyond);
            let is_open = |x: &i32| {
                number(*x, beyond) == other
                    && (edge - 1..=edge + 1).all(|y| plane.at(*x, y) >= tint.gray - 12)
            };
            let is_around = |sheet: &Region| {
                sheet.gray >= 250
                    && sheet.area.left <= tint.area.left + 2
                    && sheet.area.right >= tint.area.right - 2
            };
            if found.get(&other).is_some_and(is_around)
                && tint.area.columns().filter(is_open).count() as i32 * 3 >= tint.area.width() * 2
            {
                let (from, to) = (sheets[own], sheets[other]);
                for joined in found.keys() {
                    sheets[*joined] = if sheets[*joined] == from { to } else { sheets[*joined] };
                }
            }
        }
    }
    let (mut regions, mut owners) = (Vec::new(), vec![0; sheets.len()]);
    for (&own, region) in found.iter().filter(|(own, _)| sheets[**own] == **own) {
        let mut whole = *region;
        for (&part, stripe) in found.iter().filter(|(part, _)| sheets[**part] == own) {
            owners[part] = regions.len() as u32 + 1;
            if part != own {
                whole = Region { area: whole.area.with(stripe.area), is_box: true, is_paper: true, ..whole };
            }
        }
        regions.push(whole);
    }
    let owners: Vec<u32> = numbers.iter().map(|&number| owners[number as usize]).collect();
    (regions, blots(plane, &owners))
}

fn describe(plane: &Plane, area: Area, is_own: &dyn Fn(i32, i32) -> bool) -> Region {
    let Area { left, top, right, bottom } = area;
    let across = |y: i32, inward: i32| {
        area.columns().filter(|&x| (0..3).any(|step| is_own(x, y + step * inward))).count()
    };
    let down = |x: i32, inward: i32| {
        area.rows().filter(|&y| (0..3).any(|step| is_own(x + step * inward, y))).count()
    };
    let outline = across(top, 1) + across(bottom - 1, -1) + down(left, 1) + down(right - 1, -1);
    let gray_of = |y: i32| {
        let mut own: Vec<_> = area.columns().filter(|&x| is_own(x, y)).map(|x| plane.at(x, y)).collect();
        own.sort_unstable();
        own.get(own.len() / 2).copied().unwrap_or_default()
    };
    let [high, gray, low] = [top + 3, area.middle()[1], bottom - 3].map(gray_of);
    Region {
        area,
        gray,
        is_box: outline as i32 * 2 >= (area.width() + area.height()) * 3,
        is_paper: gray >= 250 && (high - low).abs() <= 3,
    }
}

/// Ink has one region on all four sides of it. A border lies between two.
fn blots(plane: &Plane, owners: &[u32]) -> Vec<Blot> {
    let (width, height) = (plane.all.right as usize, plane.all.bottom as usize);
    let mut lies_on = vec![0; owners.len()];
    for y in 0..height {
        let mut last = y * width;
        for at in (y * width..(y + 1) * width).filter(|&at| owners[at] != 0) {
            if at > last + 1 && owners[at] == owners[last] {
                let paper = i32::from(plane.grays[last]);
                let is_ink = |between: &usize| (i32::from(plane.grays[*between]) - paper).abs() > FAINT;
                (last + 1..at).filter(is_ink).for_each(|between| lies_on[between] = owners[at]);
            }
            last = at;
        }
    }
    // The line of a grid that has a gap has one region on both sides, too.
    for run in lies_on.chunk_by_mut(|a, b| a == b).filter(|run| run.len() > LONGEST_STROKE) {
        run.fill(0);
    }
    for rows in [(0..height).collect::<Vec<_>>(), (0..height).rev().collect()] {
        let mut nearest = vec![0; width];
        for (x, at) in rows.into_iter().flat_map(|y| (0..width).map(move |x| (x, y * width + x))) {
            if owners[at] != 0 {
                nearest[x] = owners[at];
            } else if lies_on[at] != nearest[x] {
                lies_on[at] = 0;
            }
        }
    }
    let (numbers, patches) = plane.patches(true, |a, b| lies_on[a] != 0 && lies_on[a] == lies_on[b]);
    let blot = |(index, (area, _)): (usize, (Area, i32))| {
        let mut top_row = area.columns().map(|x| area.top as usize * width + x as usize);
        let first = top_row.find(|&at| numbers[at] as usize == index + 1)?;
        Some(Blot { area, region: lies_on[first] as usize - 1 })
    };
    patches.into_iter().enumerate().filter_map(blot).collect()
}

/// The height of a capital letter, which every other length is measured in.
pub fn capital(blots: &[Blot]) -> i32 {
    let is_a_glyph = |area: &Area| (6..=48).contains(&area.height()) && area.width() <= 4 * area.height();
    let mut heights: Vec<_> =
        blots.iter().map(|blot| blot.area).filter(is_a_glyph).map(Area::height).collect();
    heights.sort_unstable();
    heights.get(heights.len() * 5 / 6).copied().unwrap_or(10).max(8)
}
