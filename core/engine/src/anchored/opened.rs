//! Carries the row that was opened forward to the save, whose own anchor seldom names a record.

use crate::inputs::Inputs;
use crate::names::{is_a_bare_key, is_a_key, names_a_party};
use crate::screen::Tree;
use crate::text::{is_an_id, mentions, quoted, without_numbers};
use oaf_model::check::Effect;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::{TEXT, Uid};

/// A row that was confirmed against its anchor.
#[derive(Debug, Default)]
pub(crate) struct Opened {
    pub text: String,
    /// The numbers that it showed.
    ids: Vec<String>,
    /// What each of its cells said.
    cells: Vec<String>,
    /// The document that showed the row.
    listed_in: String,
    /// Each of those that a later document has shown as the open record, with that document.
    seen: Vec<(String, String)>,
}

impl Opened {
    pub fn new(tree: &Tree, row: Option<Uid>, text: String) -> Self {
        let parts = row.and_then(|uid| tree.by_uid(uid)).into_iter().flat_map(|at| tree.children(at));
        let cells = parts.map(|at| tree.text(at)).filter(|cell| cell.len() > 3).collect();
        let ids = row.iter().flat_map(|_| ids_in(&text)).map(str::to_owned).collect();
        Self { text, ids, cells, listed_in: tree.screen.document.clone(), seen: Vec::new() }
    }

    pub fn has_a_number(&self) -> bool {
        !self.ids.is_empty()
    }

    /// Notes where the screen shows the record, and returns those elements.
    pub fn notice(&mut self, tree: &Tree) -> Vec<Uid> {
        let (document, mut holders) = (&tree.screen.document, Vec::new());
        let numbers = self.ids.iter().map(|id| (id, false));
        for (value, in_headings) in numbers.chain(self.cells.iter().map(|cell| (cell, true))) {
            let found =
                shown_at(tree, value).into_iter().filter(|at| !in_headings || is_a_heading(tree, *at));
            let count = holders.len();
            holders.extend(found.map(|at| tree.node(at).uid));
            let sighting = (document.clone(), value.clone());
            // The list's own heading may repeat the search, and go when a form opens in its place.
            if holders.len() > count && *document != self.listed_in && !self.seen.contains(&sighting) {
                self.seen.push(sighting);
            }
        }
        holders
    }

    /// Stops if the screen has turned to another record, or shows another's number in place of this one's.
    pub fn confirm(&self, tree: &Tree) -> Result<(), Stop> {
        let is_gone = |value: &String| shown_at(tree, value).is_empty();
        let lost =
            self.seen.iter().any(|(document, value)| *document == tree.screen.document && is_gone(value));
        let headings: Vec<_> = tree
            .all()
            .filter(|at| tree.node(*at).role == "heading" && is_about_the_page(tree, *at))
            .map(|at| tree.text(at))
            .collect();
        let banner = tree.all().filter(|at| tree.node(*at).tag == TEXT && is_about_the_page(tree, *at));
        let is_of_its_kind = |other: &str| self.ids.iter().any(|id| same_series(id, other));
        let others: Vec<_> =
            banner.flat_map(|at| ids_in(&tree.node(at).text)).filter(|id| is_of_its_kind(id)).collect();
        if !lost && (others.is_empty() || !self.ids.iter().all(is_gone)) {
            return Ok(());
        }
        let found = if others.is_empty() {
            headings.iter().map(|one| quoted(one)).collect()
        } else {
            others.into_iter().map(quoted).collect()
        };
        let stop = Stop::new(StopKind::WrongRecord, "the screen does not show the record that was opened");
        Err(stop.expected(quoted(&self.text), found))
    }
}

/// A hidden field that has the name of a key in the record check must hold that key.
pub(crate) fn check_hidden_keys(
    tree: &Tree,
    button: Option<usize>,
    effects: &[Effect],
    inputs: &Inputs,
) -> Result<(), Stop> {
    let form = button.and_then(|at| tree.form(at)).map_or(0..0, |form| tree.subtree(form));
    let hidden: Vec<_> =
        form.filter_map(|at| tree.control(at)).filter(|control| control.kind == "hidden").collect();
    let selectors =
        effects.iter().filter(|effect| effect.expected_count > 0).flat_map(|effect| &effect.selector);
    for (column, expr) in
        selectors.filter(|(name, _)| names_a_party(name) || (is_a_key(name) && !is_a_bare_key(name)))
    {
        let Ok(expected) = inputs.resolve(expr) else { continue };
        // One of another pattern is another way to name the record, such as a token.
        let is_another = |value: &str| {
            !expected.is_text(value) && without_numbers(value) == without_numbers(&expected.text)
        };
        if let Some(field) = hidden.iter().find(|field| field.field == *column && is_another(&field.value)) {
            let reason = format!("the form names another record in its field {}", quoted(column));
            return Err(Stop::new(StopKind::WrongRecord, reason)
                .expected(quoted(&expected.text), vec![quoted(&field.value)]));
        }
    }
    Ok(())
}

fn ids_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    words.filter(|word| word.len() > 3 && is_an_id(word) && !word.contains(':'))
}

/// As `K-3307` and `K-2041-B` are. Bare numbers must be long, and equally so, to be more than a year or a count.
fn same_series(a: &str, b: &str) -> bool {
    let prefix = |id: &str| id.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default().to_owned();
    prefix(a) == prefix(b)
        && (!prefix(a).is_empty()
            || (a.len() == b.len() && a.len() > 5 && without_numbers(a) == without_numbers(b)))
}

fn shown_at(tree: &Tree, value: &str) -> Vec<usize> {
    let is_locked =
        |at: &usize| tree.control(*at).is_some_and(|field| field.read_only && mentions(&field.value, value));
    let mut places = tree.holders(tree.all(), value);
    places.extend(tree.all().filter(is_locked));
    places.retain(|at| is_about_the_page(tree, *at));
    places
}

fn is_a_heading(tree: &Tree, at: usize) -> bool {
    tree.closest(at, &["heading"]).is_some()
}

/// Not in a side list, a link or a table of many records.
fn is_about_the_page(tree: &Tree, at: usize) -> bool {
    let has_columns =
        |table: usize| tree.subtree(table).take(40).any(|at| tree.node(at).role == "columnheader");
    (is_a_heading(tree, at) || tree.closest(at, &["listitem", "link"]).is_none())
        && tree.closest(at, &["navigation", "complementary"]).is_none()
        && !tree.closest(at, &["table", "grid"]).is_some_and(has_columns)
}
