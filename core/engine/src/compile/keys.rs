//! Finds the surrogate key of the record among a row's columns or a request's fields.

use super::Demo;
use super::record::Key;
use crate::names::{is_a_bare_key, is_a_key, kinship};
use crate::request::looks_like_an_id;
use crate::value::{display, equals};
use oaf_model::check::{Lookup, ValueExpr};
use oaf_model::records::Reference;
use oaf_model::traffic::{Request, Slot};
use serde_json::Value;

/// A way to know the record's surrogate key in a run.
pub(super) struct Link {
    pub expr: ValueExpr,
    /// The key in the demonstration.
    pub text: String,
    /// What the key is a key of.
    names: Vec<String>,
    /// It identifies the record, rather than something that was merely picked, such as a clinic.
    pub is_the_record: bool,
    /// It comes from a hidden field, which cannot vouch for the request that sends it.
    pub is_hidden: bool,
}

pub(super) struct Links {
    pub keys: Vec<Key>,
    /// The most trusted first: the store, then the page's address, then its hidden fields.
    pub all: Vec<Link>,
}

impl Links {
    pub fn new(demo: &Demo, keys: Vec<Key>, page: Request) -> Self {
        let mut all = Vec::new();
        for (named, one) in
            demo.named_rows().iter().flat_map(|named| demo.entered.iter().map(move |one| (named, one)))
        {
            let (Some(by), [column]) = (named.row.get(&named.by), named.key.as_slice()) else { continue };
            let is_the_record = keys.iter().any(|key| equals(&key.text, by));
            let Some(expr) = one.expr_for(by).filter(|_| {
                *column != named.by && (is_the_record || (one.expr.param.is_some() && one.is_telling()))
            }) else {
                continue;
            };
            let lookup = Lookup { table: named.table.clone(), by: named.by.clone(), column: column.clone() };
            let text = named.row.get(column).map(display).unwrap_or_default();
            let names = one.expr.param.iter().chain([&named.table]).cloned().collect();
            all.push(Link {
                expr: ValueExpr { lookup: Some(lookup), ..expr },
                text,
                names,
                is_the_record,
                is_hidden: false,
            });
        }
        for (slot, name, value) in slots(&page) {
            let text = display(&value);
            let is_given = demo.entered.iter().any(|one| one.is_telling() && one.expr_for(&value).is_some());
            let names_a_record = matches!(slot, Slot::Segment(_))
                || is_a_key(&name)
                || keys
                    .iter()
                    .any(|key| key.expr.param.as_ref().is_some_and(|param| kinship(param, &name) > 0));
            if looks_like_an_id(&text) && names_a_record && !is_given {
                let is_hidden = matches!(&slot, Slot::Field(field) if !demo.trees.iter().any(|tree| tree.screen.url.contains(&format!("{field}={text}"))));
                all.push(Link {
                    expr: ValueExpr { page: Some(slot), ..ValueExpr::default() },
                    text,
                    names: vec![name],
                    is_the_record: true,
                    is_hidden,
                });
            }
        }
        all.retain(|link| !link.text.is_empty());
        all.sort_by_key(|link| (link.expr.lookup.is_none(), link.is_hidden));
        Self { keys, all }
    }

    /// Whether `expr` is one of the values that name the record.
    pub fn is_key(&self, expr: &ValueExpr) -> bool {
        self.keys.iter().any(|key| match &key.expr.param {
            Some(param) => expr.param.as_ref() == Some(param),
            None => expr.literal == key.expr.literal,
        })
    }
}

impl Link {
    /// The places that hold this key. A small number turns up in many places by chance, so the
    /// name must agree too, unless only one place could be a key at all.
    pub fn among(
        &self,
        places: &[(String, Value)],
        references: &[Reference],
        may_guess: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let declared = |at: usize| references.iter().find(|reference| reference.column == places[at].0);
        let table = self.expr.lookup.as_ref().map(|lookup| &lookup.table);
        let equal =
            (0..places.len()).filter(|&at| equals(&self.text, &places[at].1) && !places[at].1.is_boolean());
        let equal: Vec<_> = equal
            .filter(|&at| {
                declared(at).is_none_or(|reference| table.is_none_or(|table| reference.table == *table))
            })
            .collect();
        let kinship = |at: usize| match declared(at) {
            Some(_) if table.is_some() => 3,
            reference => {
                let names = reference.map(|reference| &reference.table).into_iter().chain([&places[at].0]);
                let closest = names
                    .flat_map(|name| self.names.iter().map(|own| kinship(own, name)))
                    .max()
                    .unwrap_or_default();
                closest.max(u8::from(is_a_bare_key(&places[at].0)))
            }
        };
        let best = equal.iter().map(|&at| kinship(at)).max().unwrap_or_default();
        if best > 0 {
            return equal
                .into_iter()
                .filter(|&at| {
                    kinship(at) == best || (kinship(at) > 0 && is_a_key(&places[at].0) && kinship(at) > 1)
                })
                .collect();
        }
        let possible: Vec<_> = equal
            .into_iter()
            .filter(|&at| {
                self.is_the_record && (may_guess(at) || is_a_key(&places[at].0) || self.text.len() > 3)
            })
            .collect();
        if possible.len() == 1 || self.text.len() > 3 { possible } else { Vec::new() }
    }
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
