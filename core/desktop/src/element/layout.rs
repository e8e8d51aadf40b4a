//! What the boxes say that a toolkit does not: the order of reading, and which text labels which field.

use super::{Element, Role};
use crate::types::Rect;

/// How far from its field a label may be, in heights of that label.
const FARTHEST_LEFT: i64 = 12;
const FARTHEST_ABOVE: i64 = 1;

/// Left, top, right and bottom.
fn edges(rect: Rect) -> [i64; 4] {
    let (x, y) = (i64::from(rect.x), i64::from(rect.y));
    [x, y, x + i64::from(rect.width), y + i64::from(rect.height)]
}

/// Drops empty groups and needless wrappers, and puts the rest in reading order.
pub fn arrange<H>(element: &mut Element<H>) {
    let children = std::mem::take(&mut element.children).into_iter().filter_map(|mut child| {
        arrange(&mut child);
        let is_bare = child.role == Role::Group && child.scroll.is_none() && !child.focused;
        if is_bare && child.children.len() <= 1 { child.children.pop() } else { Some(child) }
    });
    element.children = children.collect();
    let is_laid_out = matches!(element.role, Role::Group | Role::Section | Role::Dialog);
    if is_laid_out && element.children.iter().all(|child| !child.rect.is_empty()) {
        sort_into_lines(&mut element.children);
    }
}

fn sort_into_lines<H>(elements: &mut [Element<H>]) {
    elements.sort_by_key(|element| element.rect.y);
    let mut rest = elements;
    while let Some(first) = rest.first() {
        let middle = first.rect.center()[1];
        let count = rest.iter().take_while(|other| other.rect.y <= middle).count();
        let (line, later) = rest.split_at_mut(count);
        line.sort_by_key(|element| element.rect.x);
        rest = later;
    }
}

/// Gives each field that has no label its own name, or else the text to its left or above it.
pub fn label_fields<H>(root: &mut Element<H>) {
    let mut neighbours = Vec::new();
    gather(root, &mut neighbours);
    label(root, &neighbours);
}

/// The boxes of texts, and with no words those of fields and buttons, which part a text from what lies beyond.
fn gather<H>(element: &Element<H>, found: &mut Vec<(Rect, String)>) {
    match element.role {
        Role::Label if !element.words().trim().is_empty() => {
            found.push((element.rect, element.words().to_owned()));
        }
        role if role.is_a_field() || role == Role::Button => found.push((element.rect, String::new())),
        Role::Table | Role::List | Role::Tree | Role::Menu => {}
        _ => element.children.iter().for_each(|child| gather(child, found)),
    }
}

fn label<H>(element: &mut Element<H>, neighbours: &[(Rect, String)]) {
    let is_a_toggle = matches!(element.role, Role::CheckBox | Role::Radio);
    let is_named = !element.name.trim().is_empty() && element.name != element.value;
    if element.role.is_a_field() && is_named && (is_a_toggle || element.label.is_empty()) {
        element.label.clone_from(&element.name);
    } else if element.role.is_a_field() && element.label.is_empty() {
        element.label = nearest(element.rect, neighbours).unwrap_or_default().to_owned();
    }
    // A field in a list goes by its row and column.
    let neighbours =
        if matches!(element.role, Role::Table | Role::List | Role::Tree) { &[] } else { neighbours };
    element.children.iter_mut().for_each(|child| label(child, neighbours));
}

fn nearest(field: Rect, neighbours: &[(Rect, String)]) -> Option<&str> {
    const OVERLAP: i64 = 3;
    let [left, top, right, bottom] = edges(field);
    let closest = |gap: &dyn Fn([i64; 4]) -> Option<i64>, farthest: i64| {
        let others = neighbours.iter().filter(|(rect, _)| !rect.is_empty() && *rect != field);
        let gaps = others.filter_map(|one| Some((gap(edges(one.0)).filter(|gap| *gap >= -OVERLAP)?, one)));
        let (gap, (rect, words)) = gaps.min_by_key(|(gap, (rect, _))| (*gap, rect.y, rect.x))?;
        (!words.is_empty() && gap <= farthest * i64::from(rect.height)).then_some(words.as_str())
    };
    let beside =
        |[_, y, end, base]: [i64; 4]| (top..bottom).contains(&((y + base) / 2)).then_some(left - end);
    let above = |[x, _, end, base]: [i64; 4]| (x < right && end > left).then_some(top - base);
    closest(&beside, FARTHEST_LEFT).or_else(|| closest(&above, FARTHEST_ABOVE))
}
