//! Keys that lead to the record by way of another row: its chart, which points to it, or its account, to which it points.

use super::{Link, slots};
use crate::compile::Demo;
use crate::compile::find_save::{Save, cells};
use crate::names::{is_a_key, kinship};
use crate::value::{display, equals};
use oaf_model::check::{Lookup, ValueExpr};
use oaf_model::recording::{ChangeKind, NamedRow, RowChange};
use oaf_model::traffic::Request;

/// None where a saved row names the record outright. `known` are the links through the store and the page.
pub(super) fn links(demo: &Demo, save: &Save, known: &[Link], page: &Request) -> Vec<Link> {
    let has_a_value = |row: &&RowChange| {
        cells(row).any(|(_, cell)| demo.entered.iter().any(|one| one.is_data && one.is_within(cell)))
    };
    let mut rows: Vec<_> = save.rows.iter().filter(has_a_value).collect();
    if rows.is_empty() {
        rows.extend(&save.rows);
    }
    let direct = || known.iter().filter(|link| link.is_the_record && link.expr.lookup.is_some());
    let record_of = |link: &Link| {
        let lookup = link.expr.lookup.as_ref()?;
        let is_it = |named: &&NamedRow| {
            (&named.table, &named.by) == (&lookup.table, &lookup.by)
                && named.row.get(&lookup.column).is_some_and(|key| equals(&link.text, key))
        };
        demo.named_rows().iter().find(is_it)
    };
    let is_named_in = |link: &Link, row: &RowChange| {
        let id = record_of(link).and_then(|named| named.row.get(&named.by));
        row.row.values().any(|cell| Some(cell) == id)
            || link.table.as_ref().is_some_and(|table| points(row, table, &link.text).is_some())
    };
    if direct().any(|link| rows.iter().any(|row| is_named_in(link, row))) {
        return Vec::new();
    }
    let mut links = Vec::new();
    for (link, record) in direct().filter_map(|link| Some((link, record_of(link)?))) {
        links.extend(demo.named_rows().iter().filter_map(|child| by_a_child(link, child, &rows, page)));
        links.extend(by_a_parent(link, record, &rows));
    }
    links
}

/// The column in which `row` holds `key` as a key of `table`.
fn points<'r>(row: &'r RowChange, table: &str, key: &str) -> Option<&'r String> {
    let is_for_it = |column: &String| match row.references.iter().find(|one| one.column == *column) {
        _ if row.table == table && row.key == std::slice::from_ref(column) => true,
        Some(reference) => reference.table == table,
        None => kinship(column, table) > 0,
    };
    row.row.iter().find(|(column, cell)| equals(key, cell) && is_for_it(column)).map(|(column, _)| column)
}

fn by_a_child(link: &Link, child: &NamedRow, rows: &[&RowChange], page: &Request) -> Option<Link> {
    let ([column], first) = (child.key.as_slice(), link.expr.lookup.as_ref()?) else { return None };
    let key = display(child.row.get(column)?);
    let is_its = child.table != first.table && equals(&link.text, child.row.get(&child.by)?);
    let pointing = rows.iter().find_map(|row| points(row, &child.table, &key)).filter(|_| is_its)?;
    let names = vec![child.table.clone(), pointing.clone()];
    // A record may have several such rows. The page then says which, and the store that it is the record's.
    let is_kin = |name: &str| names.iter().any(|own| kinship(own, name) > 0);
    let picker = slots(page).into_iter().find(|(_, name, value)| equals(&key, value) && is_kin(name));
    let lookup = Lookup {
        then: Some(Box::new(Lookup::new(&child.table, &child.by, column))),
        picked_by: picker.map(|(slot, ..)| slot),
        ..first.clone()
    };
    Some(onward(link, lookup, key, names, Some(child.table.clone())))
}

fn by_a_parent(link: &Link, record: &NamedRow, rows: &[&RowChange]) -> Vec<Link> {
    let foreign = record.row.iter().filter(|(column, cell)| {
        is_a_key(column) && !record.key.contains(column) && **column != record.by && !cell.is_null()
    });
    let onward = |(column, cell): (&String, &serde_json::Value)| {
        let key = display(cell);
        let table = rows.iter().find_map(|row| {
            let is_the_parent = row.kind == ChangeKind::Changed
                && kinship(column, &row.table) > 0
                && matches!(row.key.as_slice(), [own] if row.row.get(own) == Some(cell));
            let shares_it =
                row.row.iter().any(|(other, also)| kinship(other, column) == 2 && equals(&key, also));
            (is_the_parent || shares_it).then(|| is_the_parent.then(|| row.table.clone()))
        })?;
        let lookup = Lookup::new(&record.table, &record.by, column);
        Some(onward(link, lookup, key, vec![column.clone()], table))
    };
    foreign.filter_map(onward).collect()
}

fn onward(link: &Link, lookup: Lookup, text: String, names: Vec<String>, table: Option<String>) -> Link {
    let expr = ValueExpr { lookup: Some(lookup), ..link.expr.clone() };
    Link { expr, text, names, table, is_the_record: true, is_hidden: false }
}
