//! Is this the right record? The answer is read only where the demonstration showed it, so an id
//! in a note, a search box or a side list proves nothing.

use super::{Tree, row};
use crate::fence::values_at;
use crate::inputs::{Inputs, rewrite};
use crate::request::page_address;
use crate::text::{has_digit, mentions, quoted, shows, tidy};
use crate::value::{display, same_number};
use oaf_model::check::Form;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::TEXT;
use oaf_model::target::{Framing, Place, Shown, Subject};

/// One place on the screen that agreed.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub node: usize,
    pub subject: String,
    pub expected: String,
    pub text: String,
}

pub fn describe(tree: &Tree, at: usize, framing: Framing) -> Place {
    let node = tree.node(at);
    let mut place = Place {
        tag: node.tag.clone(),
        id: Some(node.id.clone()).filter(|id| !has_digit(id)).unwrap_or_default(),
        field: field(tree, at).to_owned(),
        label: label(tree, at),
        region: tree.region(at).to_owned(),
        class: tree.class(at),
        path: tree.path(at),
        framing,
        ..Place::default()
    };
    let alike = alike(tree, &place);
    if alike.len() > 1 {
        place.lead = Some(lead(tree, at)).filter(|lead| !has_digit(lead)).unwrap_or_default();
        place.order = alike.iter().position(|&other| other == at).unwrap_or_default();
    }
    let has_an_id = |other: &usize| row::has_an_id(&tree.says(*other));
    place.only_id = has_an_id(&at) && alike.iter().filter(|other| has_an_id(other)).count() == 1;
    place
}

/// The words on the element's line before `value`, or the text just before if it starts the line.
pub fn intro(tree: &Tree, at: usize, value: &str) -> String {
    let own = tree.text(at);
    let inside = crate::text::occurrences(&own, value).next().map(|start| own[..start].trim());
    inside.filter(|words| !words.is_empty()).map_or_else(|| words_before(tree, at), str::to_owned)
}

fn words_before(tree: &Tree, at: usize) -> String {
    let line = tree.lineage(at).find(|&up| !tree.node(up).inline && tree.node(up).role != "cell");
    let line = line.filter(|&line| line < at).or(tree.parent(at)).unwrap_or(at);
    let text =
        (line..at).rev().take(8).map(|other| &tree.node(other).text).find(|text| !text.trim().is_empty());
    text.map(|text| tidy(text)).unwrap_or_default()
}

fn has_intro(tree: &Tree, at: usize, place: &Place) -> bool {
    tree.text(at).starts_with(&place.intro) || words_before(tree, at) == place.intro
}

/// Never goes by the value that is expected there, or it would find what it hopes for.
pub fn find(tree: &Tree, place: &Place) -> Option<usize> {
    let alike = alike(tree, place);
    let only = |among: &[usize], test: &dyn Fn(usize) -> bool| {
        let mut passing = among.iter().copied().filter(|&at| test(at));
        passing.next().filter(|_| passing.next().is_none())
    };
    let is_introduced = |at: usize| !place.intro.is_empty() && has_intro(tree, at, place);
    let has_the_id = |at: usize| place.only_id && row::has_an_id(&tree.says(at));
    let pick = |among: &[usize]| {
        only(among, &is_introduced)
            .or_else(|| only(among, &|at| !place.lead.is_empty() && lead(tree, at) == place.lead))
            .or_else(|| only(among, &|_| true))
            .or_else(|| only(among, &has_the_id))
    };
    let as_taught = pick(&alike).or(alike.get(place.order).copied());
    let fits =
        |&at: &usize| is_introduced(at) || (place.intro.is_empty() && (!place.only_id || has_the_id(at)));
    as_taught.filter(fits).or_else(|| pick(&moved(tree, place))).or(as_taught)
}

/// Where the place may be now that it has been wrapped, moved, restyled or given another id.
fn moved(tree: &Tree, place: &Place) -> Vec<usize> {
    const MOST_NODES: usize = 40;
    let is_a_heading = |tag: &str| tag.len() == 2 && tag.starts_with('h') && has_digit(tag);
    let is_labelled = !(place.field.is_empty() && place.label.is_empty());
    let fits = |at: &usize| {
        let node = tree.node(*at);
        let by_id = !place.id.is_empty() && node.id == place.id;
        let is_marked = || match place {
            _ if is_labelled => true,
            Place { intro, .. } if !intro.is_empty() => has_intro(tree, *at, place),
            Place { only_id: true, .. } if !row::has_an_id(&tree.says(*at)) => false,
            // Another heading with a number in it may be a note's, so its rank must hold too.
            Place { tag, .. } if is_a_heading(tag) => node.tag == *tag || tree.is_the_first_heading(*at),
            Place { class, .. } => !class.is_empty() && tree.class(*at) == *class,
        };
        (node.tag == place.tag || (is_a_heading(&place.tag) && node.role == "heading"))
            && tree.subtree(*at).len() <= MOST_NODES
            && field(tree, *at) == place.field
            && (by_id
                || tree.is_in_region(*at, &place.region)
                    && tree.closest(*at, &["status", "alert", "option", "link"]).is_none()
                    && row::column_heading(tree, *at).is_empty()
                    && label(tree, *at) == place.label
                    && is_marked())
    };
    let mut moved: Vec<_> = tree.all().filter(fits).collect();
    // A wrapper says what it wraps.
    moved.dedup_by(|inner, outer| {
        tree.subtree(*outer).contains(inner) && {
            *outer = *inner;
            true
        }
    });
    moved
}

pub fn confirm(tree: &Tree, shown: &[Shown], inputs: &Inputs) -> Result<Vec<Sighting>, Stop> {
    let mut sightings = Vec::new();
    for Shown { what, places, address } in shown {
        let (subject, expected) = match what {
            Subject::Key(expr) | Subject::Value(expr) => {
                (expr.param.clone().unwrap_or_else(|| "record".to_owned()), tidy(&inputs.resolve(expr)?.text))
            }
            Subject::Fact(name) => (name.clone(), inputs.facts.get(name).cloned().unwrap_or_default()),
        };
        let is_key = matches!(what, Subject::Key(_));
        // A blank is shown as nothing, or as a dash.
        if !is_key && !expected.chars().any(char::is_alphanumeric) {
            continue;
        }
        let in_address = address
            .as_ref()
            .and_then(|slot| values_at(slot, &page_address(&tree.screen.url)).first().map(display));
        if let Some(other) = in_address.as_ref().filter(|found| tidy(found) != expected) {
            return Err(disagreement(what, &subject, &expected, other));
        }
        let before = sightings.len();
        for (place, node) in places.iter().filter_map(|place| Some((place, find(tree, place)?))) {
            let text = tree.says(node);
            let agrees = match what {
                Subject::Key(_) => shows(&text, &expected, &place.framing),
                Subject::Fact(_) => mentions(&text, &expected) || is_cut_from(&expected, &text),
                Subject::Value(_) => {
                    mentions(&text, &expected)
                        || is_cut_from(&text, &expected)
                        || has_the_number(&text, &expected)
                }
            };
            if !agrees {
                return Err(disagreement(what, &subject, &expected, &text));
            }
            sightings.push(Sighting { node, subject: subject.clone(), expected: expected.clone(), text });
        }
        if is_key && sightings.len() == before && in_address.is_none() {
            let stop = Stop::new(StopKind::WrongRecord, "the screen does not say which record is open");
            return Err(stop.expected(quoted(&expected), Vec::new()));
        }
    }
    Ok(sightings)
}

fn disagreement(what: &Subject, subject: &str, expected: &str, found: &str) -> Stop {
    let stop = match what {
        Subject::Key(_) => {
            Stop::new(StopKind::WrongRecord, format!("the open record is not {}", quoted(expected)))
        }
        Subject::Fact(_) => Stop::new(
            StopKind::WrongRecord,
            format!("the open record does not agree with the row that was chosen on {}", quoted(subject)),
        ),
        Subject::Value(_) => {
            Stop::new(StopKind::WrongValue, format!("the page shows another {subject} than was entered"))
        }
    };
    stop.expected(quoted(expected), vec![quoted(found)])
}

/// Whether `short` ends in an ellipsis, after the way that `long` begins.
fn is_cut_from(short: &str, long: &str) -> bool {
    let kept = short.strip_suffix('…').or(short.strip_suffix("...")).map(str::trim_end);
    kept.is_some_and(|kept| {
        long.contains(kept.split_once(": ").map_or(kept, |(_, after_a_label)| after_a_label))
    })
}

/// Whether `text` has the number in any usual spelling, such as `$1,200.50` for `1200.5`.
fn has_the_number(text: &str, number: &str) -> bool {
    let words = text
        .split(|c: char| !c.is_ascii_digit() && !".,-".contains(c))
        .map(|word| word.trim_end_matches(['.', ',']));
    let plain =
        words.flat_map(|word| [Form::Grouped, Form::DecimalComma].map(|form| rewrite(word, form, None)));
    plain.flatten().any(|word| same_number(&word, number))
}

/// The elements with the place's structure, narrowed for as long as any are left.
fn alike(tree: &Tree, place: &Place) -> Vec<usize> {
    let is_named = !(place.id.is_empty() && place.field.is_empty() && place.label.is_empty());
    let fits = |at: &usize| {
        let node = tree.node(*at);
        node.tag == place.tag
            && tree.region(*at) == place.region
            && field(tree, *at) == place.field
            && (place.id.is_empty() || node.id == place.id)
            && (is_named || node.role == "heading" || tree.path(*at) == place.path)
            && label(tree, *at) == place.label
    };
    let mut alike: Vec<_> = tree.all().filter(fits).collect();
    let tests: [&dyn Fn(usize) -> bool; 2] =
        [&|at| tree.path(at) == place.path, &|at| tree.class(at) == place.class];
    for test in tests {
        if alike.iter().any(|&at| test(at)) {
            alike.retain(|&at| test(at));
        }
    }
    alike
}

fn field<'a>(tree: &Tree<'a>, at: usize) -> &'a str {
    tree.control(at).map_or("", |control| &control.field)
}

/// The term, label or header cell just before an element.
fn label(tree: &Tree, at: usize) -> String {
    let introduced = |at: usize| {
        let siblings = tree.children(tree.parent(at)?).take(64).take_while(|&other| other < at);
        let before = siblings.filter(|&other| tree.node(other).tag != TEXT).last()?;
        let is_label = ["dt", "th", "label"].contains(&tree.node(before).tag.as_str());
        (is_label && row::column_heading(tree, at).is_empty()).then(|| tree.text(before))
    };
    let label = if tree.control(at).is_some() { None } else { tree.lineage(at).take(2).find_map(introduced) };
    label.filter(|label| !has_digit(label)).unwrap_or_default()
}

fn lead(tree: &Tree, at: usize) -> String {
    tree.text(at).split(' ').next().unwrap_or_default().to_owned()
}
