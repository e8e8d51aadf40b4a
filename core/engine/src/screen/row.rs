//! Rows of a list, whether a table's, a list's or a set of cards, and the cells within them.

use super::Tree;
use crate::inputs::Inputs;
use crate::text::{has_digit, is_an_id, shows, tidy, without_numbers};
use oaf_model::screen::TEXT;
use oaf_model::target::{Cell, Part, Row, Target};
use std::rc::Rc;

pub const ROW_ROLES: [&str; 5] = ["row", "listitem", "option", "treeitem", "article"];
const CELL_ROLES: [&str; 4] = ["cell", "gridcell", "rowheader", "columnheader"];
/// How many wrappers may have come between a card and its control.
const MOST_NEW_WRAPPERS: usize = 3;
/// Anything larger is a list or a page, and is not searched for a cell that has moved.
const MOST_CARD_NODES: usize = 2000;

/// The row that `control` lies in, going by the shape of the demonstration's row.
pub fn around(tree: &Tree, control: usize, row: &Row) -> Option<usize> {
    let alike = || tree.lineage(control).filter(|&at| tree.node(at).tag == row.tag);
    let as_taught = alike().nth(row.nesting);
    if ["tr", "li"].contains(&row.tag.as_str()) || row.keys.iter().all(|key| is_the_whole_row(&key.cell)) {
        return as_taught;
    }
    // Nearest first: with a wrapper gone, the taught depth would be the whole list.
    let has_keys = |&at: &usize| row.keys.iter().all(|key| cell(tree, at, &key.cell).is_some());
    let nearest = alike().take(row.nesting + 1 + MOST_NEW_WRAPPERS).find(has_keys)?;
    let same_keys =
        |&at: &usize| row.keys.iter().all(|key| cell(tree, at, &key.cell) == cell(tree, nearest, &key.cell));
    as_taught.filter(|at| *at < nearest).filter(same_keys).or(Some(nearest))
}

fn is_the_whole_row(cell: &Cell) -> bool {
    cell.part.is_none() && cell.heading.is_empty()
}

/// The shape of `row` as seen from `control`, with no keys yet.
pub fn describe(tree: &Tree, control: usize, row: usize) -> Row {
    let tag = tree.node(row).tag.clone();
    let nesting =
        tree.lineage(control).take_while(|&at| at != row).filter(|&at| tree.node(at).tag == tag).count();
    Row { tag, nesting, ..Row::default() }
}

/// Each element of the row's kind that says exactly what every key asks for.
pub fn matching(tree: &Tree, target: &Target, inputs: &Inputs) -> Vec<usize> {
    let Some(row) = &target.row else { return Vec::new() };
    let values = row.keys.iter().map(|key| Some((key, tidy(&inputs.resolve(&key.value).ok()?.text))));
    let Some(keys) = values.collect::<Option<Vec<_>>>() else { return Vec::new() };
    let has_keys = |&at: &usize| {
        keys.iter().all(|(key, value)| {
            cell_text(tree, at, &key.cell).is_some_and(|text| shows(&text, value, &key.framing))
        })
    };
    let mut rows: Vec<_> = tree.all().filter(|&at| tree.node(at).tag == row.tag).filter(has_keys).collect();
    if let Some(key) = row.stored_key.as_ref().and_then(|key| inputs.resolve(key).ok()) {
        // Counted, since each row may also carry its record's key, and the two may be equal.
        let most = rows.iter().map(|&at| times_carried(tree, at, &key.text)).max();
        rows.retain(|&at| Some(times_carried(tree, at, &key.text)) == most);
    }
    rows
}

/// How often the links, ids and unseen values in a row name `key`.
fn times_carried(tree: &Tree, row: usize, key: &str) -> usize {
    let is_whole = |text: &str, at: usize| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + key.len()..].starts_with(char::is_alphanumeric)
    };
    let texts = tree.subtree(row).flat_map(|at| {
        let node = tree.node(at);
        let value = tree.control(at).filter(|_| node.hidden || node.role != "textbox").map(|one| &one.value);
        [&node.href, &node.id, &node.test_id].into_iter().chain(value)
    });
    texts.map(|text| text.match_indices(key).filter(|(at, _)| is_whole(text, *at)).count()).sum()
}

/// The rows of `own`'s list that have its keys, itself included.
pub fn twins(tree: &Tree, own: usize, target: &Target, inputs: &Inputs) -> Vec<usize> {
    let item = |row: usize| {
        tree.lineage(row).find(|&at| tree.parent(at).is_none_or(|up| tree.children(up).nth(1).is_some()))
    };
    let own = item(own);
    let mut items: Vec<_> = matching(tree, target, inputs).into_iter().filter_map(item).collect();
    items.retain(|&at| tree.parent(at) == own.and_then(|own| tree.parent(own)));
    items.dedup();
    items
}

/// Whether the asked record's row is on the screen, with or without the target in it.
pub fn is_shown(tree: &Tree, target: &Target, inputs: &Inputs) -> bool {
    matching(tree, target, inputs).into_iter().any(|at| tree.is_in_region(at, &target.region))
}

/// An id or a field name inside a row, with `#` for the record's number and for any other.
pub fn without_record(signal: &str, inputs: &Inputs) -> String {
    let mut signal = signal.to_owned();
    for key in inputs.params.values().filter(|value| is_an_id(value) && value.contains(char::is_alphabetic)) {
        if let Some(start) = signal.to_ascii_lowercase().find(&key.to_ascii_lowercase()) {
            signal.replace_range(start..start + key.len(), "#");
        }
    }
    without_numbers(&signal)
}

/// The cells that chose the row. A virtual list may hand them to another record at any moment.
pub fn key_cells(tree: &Tree, row: Option<usize>, target: &Target) -> Vec<usize> {
    let keys = target.row.iter().flat_map(|wanted| &wanted.keys);
    keys.filter_map(|key| cell(tree, row?, &key.cell)).collect()
}

pub fn describe_cell(tree: &Tree, row: usize, part: usize) -> Cell {
    let mut chain: Vec<_> = tree.lineage(part).take_while(|&at| at != row).collect();
    chain.reverse();
    let heading = chain.first().map(|&cell| column_heading(tree, cell)).unwrap_or_default();
    let step = |&at: &usize| {
        let tag = &tree.node(at).tag;
        let earlier = tree
            .parent(at)
            .into_iter()
            .flat_map(|parent| tree.children(parent))
            .take_while(|&other| other < at);
        (tag.clone(), earlier.filter(|&other| tree.node(other).tag == *tag).count())
    };
    let path: Vec<_> = chain.iter().skip(usize::from(!heading.is_empty())).map(step).collect();
    let top = chain.first().copied().filter(|_| !heading.is_empty());
    let column =
        top.and_then(|top| Some([cells(tree, row).position(|at| at == top)?, cells(tree, row).count()]));
    let part = describe_part(tree, top.unwrap_or(row), part).filter(|_| !path.is_empty());
    Cell { heading, path, column, part }
}

fn describe_part(tree: &Tree, top: usize, at: usize) -> Option<Part> {
    let all = holders(tree, top);
    let order = all.iter().position(|&one| one == at)?;
    let is_alone =
        |test: &dyn Fn(usize) -> bool| test(at) && all.iter().filter(|&&one| test(one)).count() == 1;
    let (own_label, own_class) = (label(tree, top, at), tree.class(at));
    Some(Part {
        only_id: is_alone(&|one| has_an_id(&tree.says(one))),
        label: if is_alone(&|one| label(tree, top, one) == own_label) { own_label } else { String::new() },
        class: if is_alone(&|one| wears(tree, one, &own_class)) { own_class } else { String::new() },
        order: [order, all.len()],
    })
}

pub fn cell_text(tree: &Tree, row: usize, wanted: &Cell) -> Option<String> {
    cell(tree, row, wanted).map(|at| tree.says(at))
}

pub fn cell(tree: &Tree, row: usize, wanted: &Cell) -> Option<usize> {
    let top = if wanted.heading.is_empty() { row } else { column(tree, row, wanted)? };
    let child = |at: usize, (tag, order): &(String, usize)| {
        tree.children(at).filter(|&child| tree.node(child).tag == *tag).nth(*order)
    };
    let by_path = wanted.path.iter().try_fold(top, child);
    let Some(part) = &wanted.part else { return by_path };
    if tree.subtree(top).len() > MOST_CARD_NODES {
        return by_path.filter(|&at| tree.subtree(at).len() <= MOST_CARD_NODES);
    }
    let all = holders(tree, top);
    let only = |test: &dyn Fn(usize) -> bool| {
        let mut passing = all.iter().copied().filter(|&one| test(one));
        passing.next().filter(|_| passing.next().is_none())
    };
    if !part.label.is_empty() {
        let labelled = only(&|one| label(tree, top, one) == part.label);
        // A reworded label leaves the text where it was, among as many others.
        return labelled.or(by_path.filter(|_| all.len() == part.order[1]));
    }
    let has_id = |one: usize| has_an_id(&tree.says(one));
    let by_path = by_path.filter(|at| all.contains(at));
    only(&|one| wears(tree, one, &part.class))
        .or(by_path.filter(|&at| !part.only_id || has_id(at)))
        .or_else(|| only(&|one| part.only_id && has_id(one)))
        .or(by_path)
        .or_else(|| all.get(part.order[0]).copied().filter(|_| all.len() == part.order[1] && all.len() > 1))
        .or_else(|| all.first().copied().filter(|_| all.len() == 1 && top != row))
}

fn column(tree: &Tree, row: usize, wanted: &Cell) -> Option<usize> {
    let headings = headings(tree, row);
    let headings = headings.as_ref().map_or(&[][..], |columns| &columns.1);
    if let Some(place) = headings.iter().position(|heading| *heading == wanted.heading) {
        return cells(tree, row).nth(place).filter(|&at| column_heading(tree, at) == wanted.heading);
    }
    // A narrow window hides the headings, and a new release may add a word to one.
    let [place, count] = wanted.column?;
    let is_reworded = |heading: &String| super::wording::shares_a_word(heading, &wanted.heading);
    let reworded = headings.iter().filter(|heading| is_reworded(heading)).count() == 1
        && headings.get(place).is_some_and(is_reworded);
    let is_bare = headings.is_empty() && cells(tree, row).all(|at| tree.node(at).role != "columnheader");
    cells(tree, row).nth(place).filter(|_| cells(tree, row).count() == count && (is_bare || reworded))
}

/// Each separate text of a row, with the element that holds it.
pub fn parts(tree: &Tree, row: usize) -> Vec<(usize, String)> {
    let texts = holders(tree, row).into_iter().filter(|&at| !tree.is_field(at));
    texts.map(|at| (at, tree.text(at))).collect()
}

/// The elements that hold a text, and the text fields.
fn holders(tree: &Tree, top: usize) -> Vec<usize> {
    let holder = |at: usize| match tree.node(at) {
        node if node.tag == TEXT && !node.text.trim().is_empty() => tree.holder(at, top),
        node => (node.role == "textbox" && !node.hidden).then_some(at),
    };
    let mut holders: Vec<_> = tree.subtree(top).filter_map(holder).collect();
    holders.sort_unstable();
    holders.dedup();
    holders
}

pub(super) fn has_an_id(text: &str) -> bool {
    let words = text.split(' ').map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    words.into_iter().any(|word| word.len() > 2 && is_an_id(word) && !word.contains(':'))
}

/// Whether the element, or one inside it that says the same, has these classes.
fn wears(tree: &Tree, at: usize, class: &str) -> bool {
    let has_them = |inner: usize| {
        let own = &tree.node(inner).class;
        class.split(' ').all(|wanted| own.split(' ').any(|one| one == wanted))
    };
    !class.is_empty()
        && tree.subtree(at).take(4).any(|inner| has_them(inner) && tree.says(inner) == tree.says(at))
}

/// What introduces a text within its card: a term before it, or words up to a colon.
fn label(tree: &Tree, top: usize, at: usize) -> String {
    let own = tree.text(at);
    let before = || {
        let text = (top..at).rev().take(8).find(|&other| !tree.node(other).text.trim().is_empty())?;
        let words = tidy(&tree.node(text).text);
        let is_a_term =
            tree.lineage(text).take(3).any(|up| ["dt", "th", "label"].contains(&&*tree.node(up).tag));
        (is_a_term || words.ends_with(':')).then(|| words.trim_end_matches(':').to_owned())
    };
    let label = own.split_once(": ").map(|(label, _)| label.to_owned()).or_else(before);
    label.filter(|label| !has_digit(label) && label.len() <= 40).unwrap_or_default()
}

/// The heading of the column that `inside` lies in. Empty outside tables, and when it is not unique.
pub fn column_heading(tree: &Tree, inside: usize) -> String {
    let heading = || {
        let cell = tree.closest(inside, &CELL_ROLES)?;
        let row = tree.closest(cell, &["row"])?;
        let columns = headings(tree, row)?;
        let headings = &columns.1;
        let heading = headings.get(cells(tree, row).position(|at| at == cell)?)?;
        let is_unique = headings.iter().filter(|other| *other == heading).count() == 1;
        (cells(tree, row).count() == headings.len() && is_unique).then(|| heading.clone())
    };
    heading().unwrap_or_default()
}

/// The row of headings above `row`, and its words.
fn headings(tree: &Tree, row: usize) -> Option<Rc<(usize, Vec<String>)>> {
    let table = tree.closest(row, &["table", "grid", "treegrid"])?;
    let read = || {
        let rows = tree.subtree(table).filter(|&at| tree.node(at).role == "row");
        let heads =
            |&head: &usize| cells(tree, head).filter(|&at| tree.node(at).role == "columnheader").count() > 1;
        // Sort arrows and their rank numbers come and go.
        let word = |at| tree.text(at).trim_matches(|c: char| !c.is_alphabetic() && c != '#').to_lowercase();
        let head = rows.take(3).find(heads);
        Rc::new(head.map(|head| (head, cells(tree, head).map(word).collect())).unwrap_or_default())
    };
    let columns = Rc::clone(tree.columns.borrow_mut().entry(table).or_insert_with(read));
    (columns.0 < row).then_some(columns)
}

fn cells<'t>(tree: &'t Tree, row: usize) -> impl Iterator<Item = usize> + 't {
    tree.children(row).filter(|&at| CELL_ROLES.contains(&tree.node(at).role.as_str()))
}
