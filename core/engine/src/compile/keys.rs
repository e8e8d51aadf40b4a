//! Finds the surrogate key of the record among a row's columns or a request's fields.

mod indirect;

use super::entered::Entered;
use super::find_save::Save;
use super::record::Key;
use super::{CompileError, Demo};
use crate::fence::values_at;
use crate::names::{
    abbreviates, is_a_bare_key, is_a_counter, is_a_key, is_a_reference, is_derived, kinship, names_a_party,
};
use crate::request::{looks_like_an_id, page_address};
use crate::text::{is_a_date, is_an_id};
use crate::value::{display, equals};
use oaf_model::check::{Lookup, ValueExpr};
use oaf_model::recording::{ChangeKind, NamedRow};
use oaf_model::traffic::{Request, Slot};
use serde_json::Value;

/// A way to know the record's surrogate key in a run.
pub(super) struct Link {
    pub expr: ValueExpr,
    /// The key in the demonstration.
    pub text: String,
    /// What the key is a key of.
    names: Vec<String>,
    /// The table whose key it is, where the store says.
    pub table: Option<String>,
    /// It identifies the record, rather than something that was merely picked, such as a clinic.
    pub is_the_record: bool,
    /// It comes from a field of the page, which cannot vouch for the request that sends it.
    pub is_hidden: bool,
}

pub(super) struct Links {
    pub keys: Vec<Key>,
    /// The most trusted first: the store, then the page's address, then its hidden fields.
    pub all: Vec<Link>,
    /// The page of the save.
    pub page: Request,
}

impl Links {
    /// `url` and `page` are those of the screen on which the save was made.
    pub fn new(demo: &Demo, save: &Save, keys: Vec<Key>, url: &str, page: &Request) -> Self {
        let mut all = Vec::new();
        // A log or an index repeats the record's name, but under keys of its own.
        let repeats_another = |named: &&NamedRow| {
            let holds_it = |other: &NamedRow| other.row.get(&other.by) == named.row.get(&named.by);
            is_derived(&named.table)
                && demo.named_rows().iter().any(|other| !is_derived(&other.table) && holds_it(other))
        };
        for named in demo.named_rows().iter().filter(|named| !repeats_another(named)) {
            all.extend(demo.entered.iter().flat_map(|one| through_the_store(named, one, save, &keys)));
        }
        all.extend(demo.made.iter().map(|made| Link {
            expr: made.expr(),
            text: made.text.clone(),
            names: vec![made.new.table.clone()],
            table: Some(made.new.table.clone()),
            is_the_record: true,
            is_hidden: false,
        }));
        all.extend(on_the_page(demo, &keys, url, page));
        all.retain(|link| !link.text.is_empty());
        all.extend(indirect::links(demo, save, &all, page));
        if !all.iter().any(|link| link.is_the_record && !link.is_hidden) {
            all.extend(keys.iter().filter_map(|key| short_key(key, save)));
        }
        all.sort_by_key(|link| (link.expr.lookup.is_none(), link.is_hidden));
        Self { keys, all, page: page.clone() }
    }

    /// Whether `expr` is one of the values that name the record.
    pub fn is_key(&self, expr: &ValueExpr) -> bool {
        self.keys.iter().any(|key| key.is(expr))
    }
}

/// The keys of the row that an entered value names.
fn through_the_store(named: &NamedRow, one: &Entered, save: &Save, keys: &[Key]) -> Vec<Link> {
    let Some((by, expr)) = named.row.get(&named.by).and_then(|by| Some((by, one.expr_for(by)?))) else {
        return Vec::new();
    };
    let is_the_record = keys.iter().any(|key| equals(&key.text, by));
    let in_table = |kind| save.rows.iter().any(|row| row.table == named.table && row.kind == kind);
    // An earlier entry that happens to hold the same value is not something that was picked.
    if in_table(ChangeKind::Added) || !(is_the_record || (one.expr.param.is_some() && one.is_telling())) {
        return Vec::new();
    }
    let pointing: Vec<_> =
        save.rows.iter().flat_map(|row| &row.references).filter(|one| one.table == named.table).collect();
    let identifies = |(column, cell): &(&String, &Value)| {
        let text = display(cell);
        let is_a_number =
            is_an_id(&text) && text.len() > 3 && !is_a_date(&text) && !is_a_key(column) && cell.is_string();
        named.key == std::slice::from_ref(*column)
            || pointing.iter().any(|one| one.to == **column)
            || (is_the_record && (is_a_bare_key(column) || (is_a_number && !in_table(ChangeKind::Changed))))
    };
    // A form often calls the key what the column that points to it is called.
    let names: Vec<_> = one
        .expr
        .param
        .iter()
        .chain([&named.table])
        .chain(pointing.iter().map(|one| &one.column))
        .cloned()
        .collect();
    let link = |(column, cell): (&String, &Value)| {
        let lookup = Lookup::new(&named.table, &named.by, column);
        let expr = ValueExpr { lookup: Some(lookup), ..expr.clone() };
        let table = Some(named.table.clone());
        Link { expr, text: display(cell), names: names.clone(), table, is_the_record, is_hidden: false }
    };
    named.row.iter().filter(|(column, _)| **column != named.by).filter(identifies).map(link).collect()
}

/// A record that was opened by its own primary key, where that is too short to be known by its value alone.
fn short_key(key: &Key, save: &Save) -> Option<Link> {
    let param = key.expr.param.clone().filter(|_| key.text.chars().count() <= 2)?;
    let mut edited = save.rows.iter().filter(|row| row.kind == ChangeKind::Changed);
    let row = edited.find(|row| match row.key.as_slice() {
        [column] => row.row.get(column).is_some_and(|cell| equals(&key.text, cell)),
        _ => false,
    })?;
    Some(Link {
        expr: key.expr.clone(),
        text: key.text.clone(),
        names: vec![param, row.table.clone()],
        table: Some(row.table.clone()),
        is_the_record: true,
        is_hidden: false,
    })
}

/// The keys in the page's address, and the hidden field that is called after the record.
fn on_the_page(demo: &Demo, keys: &[Key], url: &str, page: &Request) -> Vec<Link> {
    let address = page_address(url);
    let link = |(slot, name, value): (Slot, String, Value)| {
        let text = display(&value);
        let is_given = demo.entered.iter().any(|one| one.is_telling() && one.expr_for(&value).is_some());
        let is_hidden = values_at(&slot, &address).is_empty();
        let mut params = keys.iter().flat_map(|key| &key.expr.param);
        let is_called_so =
            is_a_bare_key(&name) || names_a_party(&name) || params.any(|param| kinship(param, &name) > 0);
        let names_a_record =
            is_called_so || (!is_hidden && (is_a_key(&name) || matches!(slot, Slot::Segment(_))));
        (names_a_record && looks_like_an_id(&text) && !is_a_date(&text) && !is_given).then(|| {
            let expr = ValueExpr { page: Some(slot), ..ValueExpr::default() };
            Link { expr, text, names: vec![name], table: None, is_the_record: true, is_hidden }
        })
    };
    slots(page).into_iter().filter_map(link).collect()
}

/// A column or a part of a request that might hold a key.
pub(super) struct Spot<'a> {
    pub name: String,
    pub value: &'a Value,
    /// The table that the schema says it points to.
    pub references: Option<&'a str>,
    pub is_segment: bool,
}

impl Link {
    /// The spots that hold this key. A small number turns up in many places by chance, so the
    /// smaller it is, the more its name must say. `is_needed`: nothing else names the record here.
    pub fn among(&self, spots: &[Spot], is_needed: bool) -> Sighted {
        let table = self.table.as_deref();
        let holds_it = |spot: &Spot| {
            let points_elsewhere = spot.references.zip(table).is_some_and(|(other, ours)| other != ours);
            equals(&self.text, spot.value) && !spot.value.is_boolean() && !points_elsewhere
        };
        let could_be_a_key =
            |spot: &Spot| spot.is_segment || spot.references.is_some() || is_a_key(&spot.name);
        let is_named = |spot: &Spot| {
            let names = || {
                spot.references
                    .into_iter()
                    .chain([spot.name.rsplit('.').next().unwrap_or_default(), &spot.name])
            };
            let closest = names().flat_map(|name| self.names.iter().map(|own| kinship(own, name))).max();
            let hints = |name: &str| {
                self.names.iter().any(|own| abbreviates(name, own))
                    || (self.is_the_record && names_a_party(name))
            };
            (spot.references.is_some() && table.is_some())
                || closest == Some(2)
                || (closest == Some(1) && could_be_a_key(spot))
                || (self.is_the_record && is_a_bare_key(&spot.name))
                || names().any(hints)
        };
        let (named, others): (Vec<_>, Vec<_>) =
            (0..spots.len()).filter(|&at| holds_it(&spots[at])).partition(|&at| is_named(&spots[at]));
        let others: Vec<_> = others
            .into_iter()
            .filter(|&at| could_be_a_key(&spots[at]) || !is_a_counter(&spots[at].name))
            .collect();
        let is_likely =
            |spot: &Spot| is_needed || self.text != "1" || spot.is_segment || is_a_reference(&spot.name);
        let is_the_only_one = match others.as_slice() {
            [only] => is_likely(&spots[*only]) && named.iter().all(|&at| spots[at].is_segment),
            _ => false,
        };
        let is_unclear = self.is_the_record && self.text.len() <= 3 && named.is_empty() && others.len() > 1;
        let takes_others = self.text.len() > 3 || (self.is_the_record && is_the_only_one);
        Sighted { spots: if takes_others { [named, others].concat() } else { named }, is_unclear }
    }

    pub fn unclear(&self, place: &str) -> CompileError {
        CompileError(format!(
            "this record's key is {}, which also stands elsewhere in {place}, so it is unclear what ties the save to the record; record again on another record",
            self.text
        ))
    }
}

pub(super) struct Sighted {
    pub spots: Vec<usize>,
    /// Several spots hold the key, and no name says which is meant.
    pub is_unclear: bool,
}

/// Each part of a request with a name to go by. A segment goes by the one before it.
pub(super) fn slots(request: &Request) -> Vec<(Slot, String, Value)> {
    let segments = request.path.iter().enumerate().filter(|(_, part)| !part.is_empty()).map(|(at, part)| {
        let name = at.checked_sub(1).map(|before| request.path[before].clone()).unwrap_or_default();
        (Slot::Segment(at), name, Value::from(part.as_str()))
    });
    let mut slots: Vec<_> = segments.collect();
    for (name, value) in &request.fields {
        // A name with several values, such as a checkbox behind a hidden default, holds no one value.
        let is_single = request.fields.iter().all(|(other, also)| other != name || also == value);
        let slot = Slot::Field(name.clone());
        if is_single && !value.is_null() && slots.iter().all(|(known, ..)| *known != slot) {
            slots.push((slot, name.clone(), value.clone()));
        }
    }
    slots
}
