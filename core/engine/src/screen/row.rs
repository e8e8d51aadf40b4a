//! Rows of a list, whether a table's, a list's or a set of cards, and the cells within them.

use super::Tree;
use crate::inputs::Inputs;
use crate::text::{shows, tidy};
use oaf_model::screen::TEXT;
use oaf_model::target::{Cell, Row};

pub const ROW_ROLES: [&str; 5] = ["row", "listitem", "option", "treeitem", "article"];
const CELL_ROLES: [&str; 4] = ["cell", "gridcell", "rowheader", "columnheader"];

/// The row that `control` lies in, going by the shape of the demonstration's row.
pub fn around(tree: &Tree, control: usize, row: &Row) -> Option<usize> {
    tree.lineage(control).filter(|&at| tree.node(at).tag == row.tag).nth(row.nesting)
}

/// The shape of `row` as seen from `control`, with no keys yet.
pub fn describe(tree: &Tree, control: usize, row: usize) -> Row {
    let tag = tree.node(row).tag.clone();
    let nesting =
        tree.lineage(control).take_while(|&at| at != row).filter(|&at| tree.node(at).tag == tag).count();
    Row { tag, nesting, ..Row::default() }
}

/// Whether the row says exactly what every key asks for.
pub fn has_keys(tree: &Tree, at: usize, row: &Row, inputs: &Inputs) -> bool {
    row.keys.iter().all(|key| {
        let (Some(text), Ok(value)) = (cell_text(tree, at, &key.cell), inputs.resolve(&key.value)) else {
            return false;
        };
        shows(&text, &tidy(&value.text), &key.framing)
    })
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
    Cell { path: chain.iter().skip(usize::from(!heading.is_empty())).map(step).collect(), heading }
}

pub fn cell_text(tree: &Tree, row: usize, cell: &Cell) -> Option<String> {
    let mut at = row;
    if !cell.heading.is_empty() {
        at = cells(tree, row).find(|&one| column_heading(tree, one) == cell.heading)?;
    }
    for (tag, order) in &cell.path {
        at = tree.children(at).filter(|&child| tree.node(child).tag == *tag).nth(*order)?;
    }
    Some(tree.text(at))
}

/// Each separate text of a row, with the element that holds it.
pub fn parts(tree: &Tree, row: usize) -> Vec<(usize, String)> {
    let texts =
        tree.subtree(row).filter(|&at| tree.node(at).tag == TEXT && !tree.node(at).text.trim().is_empty());
    let mut holders: Vec<_> = texts.filter_map(|at| tree.holder(at, row)).collect();
    holders.sort_unstable();
    holders.dedup();
    holders.into_iter().map(|at| (at, tree.text(at))).collect()
}

/// The heading of the column that `inside` lies in. Empty outside tables, and when it is not unique.
pub fn column_heading(tree: &Tree, inside: usize) -> String {
    let heading = || {
        let cell = tree.closest(inside, &CELL_ROLES)?;
        let row = tree.closest(cell, &["row"])?;
        let table = tree.closest(row, &["table", "grid", "treegrid"])?;
        let rows = tree.subtree(table).filter(|&at| tree.node(at).role == "row");
        let heads =
            |&head: &usize| cells(tree, head).filter(|&at| tree.node(at).role == "columnheader").count() > 1;
        let head = rows.take(3).take_while(|&at| at < row).find(heads)?;
        // Sort arrows and their rank numbers come and go.
        let word = |at| tree.text(at).trim_matches(|c: char| !c.is_alphabetic() && c != '#').to_lowercase();
        let headings: Vec<_> = cells(tree, head).map(word).collect();
        let own: Vec<_> = cells(tree, row).collect();
        let heading = headings.get(own.iter().position(|&at| at == cell)?)?;
        (own.len() == headings.len() && headings.iter().filter(|other| *other == heading).count() == 1)
            .then(|| heading.clone())
    };
    heading().unwrap_or_default()
}

fn cells<'t>(tree: &'t Tree, row: usize) -> impl Iterator<Item = usize> + 't {
    tree.children(row).filter(|&at| CELL_ROLES.contains(&tree.node(at).role.as_str()))
}
