//! Finds the one control that a [`Target`] describes, or says why there is no clear winner.

use super::{Tree, row};
use crate::inputs::Inputs;
use crate::request::{address, looks_like_an_id};
use crate::text::{count, fits, has_digit, quoted, without_numbers};
use oaf_model::report::{Stop, StopKind};
use oaf_model::target::Target;

// What each signal is worth. The first four can each name a control alone; the rest break ties.
const TEST_ID: u32 = 40;
const NAME: u32 = 40;
const ID: u32 = 35;
const FIELD: u32 = 35;
/// Equal but for digits, as "Inbox (3)" and "Inbox (4)".
const NEAR_NAME: u32 = 20;
const VALUE: u32 = 15;
const LINK: u32 = 15;
/// An id with digits is often generated, and may move to another control.
const NUMBERED_ID: u32 = 6;
const SECTION: u32 = 8;
const REGION: u32 = 8;
const CLASS: u32 = 3;
const PATH: u32 = 3;
/// A winner that has changed since the demonstration must lead by this much.
const MARGIN: u32 = 8;
const MOST_LISTED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Found {
    pub node: usize,
    pub row: Option<usize>,
    /// The share of the signals that still agree.
    pub confidence: f64,
}

struct Candidate {
    node: usize,
    row: Option<usize>,
    score: u32,
    possible: u32,
    /// Which of the four naming signals agree.
    naming: [bool; 4],
}

/// The signals of a node as it is now. `compile` then takes the demonstration's data out of them.
pub fn describe(tree: &Tree, at: usize) -> Target {
    let node = tree.node(at);
    let control = tree.control(at);
    let fixed_value = control.filter(|control| !tree.is_field(at) || control.kind == "checkbox");
    let is_radio = control.is_some_and(|control| control.kind == "radio" && !control.field.is_empty());
    Target {
        role: role(tree, at).to_owned(),
        test_id: node.test_id.clone(),
        // A radio group is found as a whole, by its field.
        id: if is_radio { String::new() } else { node.id.clone() },
        field: control.map(|control| control.field.clone()).unwrap_or_default(),
        value: fixed_value.map(|control| control.value.clone()).unwrap_or_default(),
        name: if is_radio { String::new() } else { name(tree, at) },
        link: link_pattern(&node.href),
        section: tree.section(at),
        region: tree.region(at).to_owned(),
        class: tree.class(at),
        path: tree.path(at),
        row: None,
    }
}

pub fn locate(tree: &Tree, target: &Target, inputs: &Inputs) -> Result<Found, Stop> {
    let wanted_name = inputs.fill(&target.name);
    let like = |at: &usize| role(tree, *at) == target.role && !tree.node(*at).hidden;
    let mut candidates: Vec<_> =
        tree.all().filter(like).filter_map(|at| weigh(tree, at, target, &wanted_name)).collect();
    if let Some(wanted) = &target.row {
        let (right, others): (Vec<_>, Vec<_>) = candidates
            .into_iter()
            .partition(|one| one.row.is_some_and(|at| row::has_keys(tree, at, wanted, inputs)));
        if right.is_empty() {
            return Err(no_such_row(tree, target, inputs, &others));
        }
        candidates = right;
    }
    candidates.sort_by_key(|candidate| std::cmp::Reverse(candidate.score));
    let Some((best, rest)) = candidates.split_first() else {
        let others = tree.all().filter(like).map(|at| quoted(&name(tree, at))).take(MOST_LISTED).collect();
        let stop = Stop::new(StopKind::Screen, format!("{} is not on the screen", label(target, inputs)));
        return Err(stop.expected(label(target, inputs), others));
    };
    let rivals: Vec<_> = rest.iter().filter(|other| is_rival(tree, best, other)).collect();
    if rivals.is_empty() {
        let confidence = f64::from(best.score) / f64::from(best.possible.max(1));
        return Ok(Found { node: best.node, row: best.row, confidence });
    }
    let tied = rivals.len() + 1;
    let list = |one: &Candidate| match one.row {
        Some(row) => quoted(&tree.text(row)),
        None => format!("{} under {}", quoted(&name(tree, one.node)), quoted(&tree.section(one.node))),
    };
    let listed = std::iter::once(best).chain(rivals.iter().copied()).take(MOST_LISTED).map(list).collect();
    Err(if rivals.iter().any(|rival| rival.row != best.row) {
        let keys = keys(target, inputs);
        Stop::new(StopKind::WrongRecord, format!("{} show {keys}", count(tied, "row")))
            .expected(format!("one row with {keys}"), listed)
    } else {
        let label = label(target, inputs);
        Stop::new(StopKind::Screen, format!("{tied} controls could be {label}")).expected(label, listed)
    })
}

/// Such as `the "Save" button`.
pub fn label(target: &Target, inputs: &Inputs) -> String {
    let noun = match target.role.as_str() {
        "textbox" => "field",
        "combobox" => "list",
        "radio" => "choice",
        role => role,
    };
    match [&inputs.fill(&target.name), &target.field, &target.id].into_iter().find(|name| !name.is_empty()) {
        Some(name) => format!("the {} {noun}", quoted(name)),
        None => format!("the {noun}"),
    }
}

fn weigh(tree: &Tree, at: usize, target: &Target, wanted_name: &str) -> Option<Candidate> {
    let seen = describe(tree, at);
    let row = match &target.row {
        Some(row) if seen.region == target.region => Some(row::around(tree, at, row)?),
        // The same id in a side list is not the row that was meant.
        Some(_) => return None,
        None => None,
    };
    // Within a row, numbers in ids and field names belong to the record.
    let same = |wanted: &str, seen: &str| {
        !wanted.is_empty() && (wanted == seen || (row.is_some() && wanted == without_numbers(seen)))
    };
    let named = !wanted_name.is_empty() && fits(&wanted_name.to_lowercase(), &seen.name.to_lowercase());
    // In a name with no parameter, a number in brackets is a count; any other may be a record's.
    let near = !named
        && target.name == wanted_name
        && wanted_name.ends_with(')')
        && without_numbers(wanted_name) == without_numbers(&seen.name);
    let numbered = has_digit(&target.id);
    let naming = [
        same(&target.test_id, &seen.test_id),
        named || near,
        !numbered && same(&target.id, &seen.id),
        same(&target.field, &seen.field),
    ];
    let (same_class, same_path, same_link) = (
        target.class == seen.class,
        target.path == seen.path,
        !target.link.is_empty() && same_route(&target.link, &seen.link),
    );
    let section = if row.is_some() { row::column_heading(tree, at) } else { seen.section };
    let same_section = fits(&target.section, &section);

    let has_a_name = !(target.test_id.is_empty() && wanted_name.is_empty() && target.field.is_empty())
        || !(target.id.is_empty() || numbered);
    let other_value = !target.value.is_empty() && target.value != seen.value;
    let other_link = !target.link.is_empty() && !same_link;
    let plausible = match naming {
        [_, true, _, _] => true,
        [false, _, false, false] => {
            !has_a_name
                && same_path
                && !other_link
                && (same_class || row.is_some())
                && (same_section || row.is_none())
        }
        _ => !other_value && !other_link,
    };
    let signals = [
        (!target.test_id.is_empty(), naming[0], TEST_ID),
        (!wanted_name.is_empty(), naming[1], NEAR_NAME),
        (!wanted_name.is_empty(), named, NAME - NEAR_NAME),
        (!target.id.is_empty(), same(&target.id, &seen.id), if numbered { NUMBERED_ID } else { ID }),
        (!target.field.is_empty(), naming[3], FIELD),
        (!target.value.is_empty(), !other_value, VALUE),
        (!target.link.is_empty(), same_link, LINK),
        (!target.section.is_empty(), same_section, SECTION),
        (true, target.region == seen.region, REGION),
        (true, same_class, CLASS),
        (true, same_path, PATH),
    ];
    let total = |all: bool| {
        signals.iter().filter(|(used, agrees, _)| *used && (all || *agrees)).map(|signal| signal.2).sum()
    };
    plausible.then(|| Candidate { node: at, row, score: total(false), possible: total(true), naming })
}

fn is_rival(tree: &Tree, best: &Candidate, other: &Candidate) -> bool {
    let lead = best.score - other.score;
    if best.row != other.row {
        return lead < MARGIN;
    }
    let contradicts = other.naming.iter().zip(best.naming).any(|(theirs, ours)| *theirs && !ours);
    let unchanged = best.score == best.possible && lead > 0;
    !interchangeable(tree, best.node, other.node) && (contradicts || !(unchanged || lead >= MARGIN))
}

/// Two controls that do the same thing, such as Save above and below a form.
pub(crate) fn interchangeable(tree: &Tree, a: usize, b: usize) -> bool {
    match (tree.control(a), tree.control(b)) {
        (Some(first), Some(second))
            if tree.form(a) == tree.form(b) && first.kind == second.kind && first.field == second.field =>
        {
            match first.kind.as_str() {
                "radio" => !first.field.is_empty(),
                "submit" => {
                    tree.form(a).is_some() && first.value == second.value && name(tree, a) == name(tree, b)
                }
                _ => false,
            }
        }
        _ => {
            let href = &tree.node(a).href;
            href.starts_with("http") && !href.ends_with('#') && *href == tree.node(b).href
        }
    }
}

fn no_such_row(tree: &Tree, target: &Target, inputs: &Inputs, others: &[Candidate]) -> Stop {
    let keys = keys(target, inputs);
    let bare = target.row.as_ref().is_some_and(|wanted| {
        tree.all().any(|at| {
            tree.node(at).tag == wanted.tag
                && tree.region(at) == target.region
                && row::has_keys(tree, at, wanted, inputs)
        })
    });
    if bare {
        return Stop::new(StopKind::Screen, format!("the row with {keys} lacks {}", label(target, inputs)));
    }
    let mut rows: Vec<_> = others.iter().filter_map(|other| other.row).collect();
    rows.dedup();
    let listed = rows.into_iter().take(MOST_LISTED).map(|at| quoted(&tree.text(at))).collect();
    Stop::new(StopKind::WrongRecord, format!("no row shows exactly {keys}"))
        .expected(format!("one row with {keys}"), listed)
}

fn keys(target: &Target, inputs: &Inputs) -> String {
    let values =
        target.row.iter().flat_map(|row| &row.keys).filter_map(|key| inputs.resolve(&key.value).ok());
    values.map(|value| quoted(&value.text)).collect::<Vec<_>>().join(" and ")
}

fn role<'a>(tree: &Tree<'a>, at: usize) -> &'a str {
    let node = tree.node(at);
    if node.role.is_empty() { &node.tag } else { &node.role }
}

/// A plain element that was clicked goes by its text, if that is short.
fn name(tree: &Tree, at: usize) -> String {
    const MOST_NODES: usize = 12;
    let name = tree.name(at);
    let by_text = name.is_empty() && tree.control(at).is_none() && tree.subtree(at).len() <= MOST_NODES;
    if by_text { crate::text::tidy(&tree.text(at).replace('*', " ")) } else { name }
}

fn link_pattern(href: &str) -> String {
    let path = address(href).path;
    path.iter().flat_map(|part| ["/", if looks_like_an_id(part) { "*" } else { part }]).collect()
}

fn same_route(pattern: &str, link: &str) -> bool {
    let (wanted, seen) = (pattern.split('/'), link.split('/'));
    wanted.clone().count() == seen.clone().count()
        && wanted.zip(seen).all(|(wanted, seen)| wanted == "*" || wanted == seen)
}
