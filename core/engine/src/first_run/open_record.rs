//! Which record does a control act on? With no demonstration to say where the app names it, this goes by
//! the page's structure. Side lists, other rows, messages and typed text prove nothing.

use super::{Known, folded};
use crate::names::has_word;
use crate::screen::Tree;
use crate::screen::row::{ROW_ROLES, column_heading};
use crate::text::{has_digit, occurrences, quoted, without_numbers};
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::{TEXT, Uid};

const ASIDE_ROLES: [&str; 9] =
    ["navigation", "complementary", "contentinfo", "status", "alert", "log", "menu", "listbox", "tooltip"];
/// In a class, an id or a heading, these mark a part of the page that speaks of other records.
const ASIDE_WORDS: [&str; 9] =
    ["sidebar", "aside", "recent", "recently", "related", "similar", "history", "previous", "past"];
const MOST_NAME_WORDS: usize = 4;

/// A text that may name the open record.
struct Place {
    /// The lowest rank at which any record is named decides.
    rank: u8,
    node: usize,
    text: String,
}

/// The elements that name the right record for the control at `at`. `typed`: the fields that the agent filled.
pub(super) fn confirm(
    tree: &Tree,
    at: usize,
    typed: &[Uid],
    wanted: &[String],
    known: &Known,
) -> Result<Vec<Uid>, Stop> {
    decide(tree, places(tree, at, typed), wanted, known)
}

/// In a window, the selected rows name the record too. Neither they nor the rest may name another.
pub(super) fn confirm_in_window(
    tree: &Tree,
    at: usize,
    typed: &[Uid],
    wanted: &[String],
    known: &Known,
) -> Result<Vec<Uid>, Stop> {
    let selected = |scope: std::ops::Range<usize>| {
        let is_one =
            |&row: &usize| tree.node(row).selected && ROW_ROLES.contains(&tree.node(row).role.as_str());
        scope.filter(is_one).collect::<Vec<_>>()
    };
    let near = tree.closest(at, &["dialog"]).map(|dialog| selected(tree.subtree(dialog)));
    let rows = near.filter(|rows| !rows.is_empty()).unwrap_or_else(|| selected(tree.all()));
    let of_row = |node| vec![Place { rank: 0, node, text: folded(&tree.text(node)) }];
    let all = rows.into_iter().map(of_row).chain([places(tree, at, typed)]);
    let (named, stops): (Vec<_>, Vec<_>) =
        all.map(|places| decide(tree, places, wanted, known)).partition(Result::is_ok);
    let stops = stops.into_iter().filter_map(Result::err);
    match stops.max_by_key(|stop| stop.found.len()).filter(|stop| named.is_empty() || !stop.found.is_empty())
    {
        Some(stop) => Err(stop),
        None => Ok(named.into_iter().flatten().flatten().collect()),
    }
}

/// The stop has what it `found` only if that is another record.
fn decide(tree: &Tree, mut places: Vec<Place>, wanted: &[String], known: &Known) -> Result<Vec<Uid>, Stop> {
    places.sort_by_key(|place| place.rank);
    let all: Vec<_> = wanted.iter().map(|text| folded(text)).collect();
    let mut sightings = Vec::new();
    for (text, as_given) in all.iter().zip(wanted) {
        let decides = places.iter().find_map(|place| {
            let own = occurrences(&place.text, text).next();
            let before = &place.text[..own.unwrap_or(place.text.len())];
            let other = names_another(before, text, &all, known);
            (own.is_some() || other).then_some((place, other))
        });
        match decides {
            Some((place, false)) => sightings.push(tree.node(place.node).uid),
            found => {
                let reason = match found {
                    Some((place, _)) => format!(
                        "the open record is {}, not {}",
                        quoted(&tree.says(place.node)),
                        quoted(as_given)
                    ),
                    None => format!("the page does not show {} as the open record", quoted(as_given)),
                };
                let found = found.iter().map(|(place, _)| quoted(&tree.says(place.node))).collect();
                return Err(Stop { found, ..Stop::new(StopKind::WrongRecord, reason) });
            }
        }
    }
    Ok(sightings)
}

/// By a name from the store, or by an id that is built like the wanted one.
fn names_another(text: &str, wanted: &str, all: &[String], known: &Known) -> bool {
    fn words(text: &str) -> Vec<&str> {
        text.split(' ').map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())).collect()
    }
    let (found, ids) = (words(text), words(wanted));
    let is_alike = |word: &str, id: &str| match without_numbers(id).as_str() {
        "#" => id.len() > 4 && word.len() == id.len() && without_numbers(word) == "#",
        shape => {
            has_digit(id) && id.contains(char::is_alphabetic) && without_numbers(word).starts_with(shape)
        }
    };
    let is_wanted = |word: &str| all.iter().any(|one| words(one).contains(&word));
    found
        .iter()
        .any(|word| ids.iter().any(|id| is_alike(word, id)) && !is_wanted(word) && !known.is_own(word))
        || (1..=MOST_NAME_WORDS)
            .any(|length| found.windows(length).any(|name| known.is_a_rival(&name.join(" "))))
}

fn places(tree: &Tree, at: usize, typed: &[Uid]) -> Vec<Place> {
    let mut places = Vec::new();
    let own_row = tree
        .closest(at, &ROW_ROLES)
        .filter(|&row| tree.subtree(row).skip(1).all(|inner| tree.node(inner).role != "row"));
    let own_dialog = tree.closest(at, &["dialog", "alertdialog"]);
    let is_within =
        |part: Option<usize>, node: usize| part.is_some_and(|part| tree.subtree(part).contains(&node));
    let mut next = 0;
    for node in tree.all() {
        if node < next {
            continue;
        }
        let is_around = tree.subtree(node).contains(&at);
        let is_near = is_within(own_row, node) || is_within(own_dialog, node);
        if !is_around && !is_within(own_row, node) && is_elsewhere(tree, node, at) {
            next = tree.subtree(node).end;
        } else if let Some(control) = tree.control(node).filter(|_| tree.is_field(node)) {
            let chosen = control.options.iter().find(|option| option.value == control.value);
            let is_filled_by_the_app = !typed.contains(&tree.node(node).uid)
                && !control.secret
                && !["textarea", "editable", "search", "checkbox", "radio"].contains(&control.kind.as_str())
                && !has_word(&format!("{} {}", control.field, control.label), &super::entries::SEARCH_WORDS)
                && !has_word(&format!("{} {}", control.field, control.label), &super::entries::NOTE_WORDS)
                && control.field != "q";
            let is_in_the_form = tree.form(node) == tree.form(at) && !tree.node(node).hidden;
            match chosen {
                Some(option) if is_in_the_form => {
                    places.push(Place { rank: 1, node, text: folded(&option.label) })
                }
                None if is_in_the_form && is_filled_by_the_app => {
                    places.push(Place { rank: 2, node, text: folded(&control.value) })
                }
                _ => {}
            }
        } else if tree.node(node).tag == TEXT && !tree.node(node).text.trim().is_empty() {
            let heading = tree
                .closest(node, &["heading"])
                .or_else(|| tree.lineage(node).find(|&up| tree.node(up).tag == "legend"));
            let line = own_row.filter(|_| is_within(own_row, node)).or(heading);
            let line = line.or_else(|| tree.lineage(node).find(|&up| !tree.node(up).inline)).unwrap_or(0);
            let is_new = places.last().is_none_or(|place| place.node != line);
            let is_aside = heading.is_none()
                && has_word(&tree.section(node), &ASIDE_WORDS)
                && tree.section(node) != tree.section(at);
            if is_new && !is_aside {
                let rank = if is_near {
                    0
                } else if heading.is_some() {
                    1
                } else {
                    2
                };
                // A block that also holds other blocks speaks only for its own words.
                let is_a_line = is_within(own_row, node)
                    || tree
                        .subtree(line)
                        .skip(1)
                        .all(|inner| tree.node(inner).inline || tree.node(inner).tag == "br");
                let holder = if is_a_line { line } else { tree.parent(node).unwrap_or(line) };
                let text = if is_a_line { tree.text(line) } else { tree.node(node).text.clone() };
                places.push(Place { rank, node: holder, text: folded(&text) });
            }
        }
    }
    places
}

/// Whether a part of the page that does not hold the control at `at` is about something else.
fn is_elsewhere(tree: &Tree, part: usize, at: usize) -> bool {
    let node = tree.node(part);
    let is_a_link = |inner: usize| tree.node(inner).role == "link";
    // A term with its value states a fact of the open record, as a row under column headings does not.
    let states_a_fact = || {
        let mut inside = tree.subtree(part);
        let is_a_term = |inner: usize| {
            tree.node(inner).tag == "th"
                || (tree.node(inner).text.trim_end().ends_with(':') && inner <= part + 3)
        };
        inside.clone().any(is_a_term)
            && inside.all(|inner| !is_a_link(inner) && column_heading(tree, inner).is_empty())
    };
    // Another record's card has a button or a field like the one that is used.
    let is_a_twin = || {
        let own =
            tree.parent(part).and_then(|parent| tree.lineage(at).find(|&up| tree.parent(up) == Some(parent)));
        own.is_some_and(|own| (&tree.node(own).tag, tree.class(own)) == (&node.tag, tree.class(part)))
            && tree.subtree(part).any(|inner| {
                tree.node(inner).tag == tree.node(at).tag
                    && (tree.is_field(inner) || tree.is_pressable(inner))
                    && tree.name(inner) == tree.name(at)
            })
    };
    node.tag != TEXT
        && (ASIDE_ROLES.contains(&node.role.as_str())
            || has_word(&format!("{} {}", node.class, node.id), &ASIDE_WORDS)
            || (ROW_ROLES.contains(&node.role.as_str()) && !states_a_fact())
            || (is_a_link(part) && tree.closest(part, &["heading"]).is_none())
            || is_a_twin())
}
