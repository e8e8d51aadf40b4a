//! Works out the fence's rules: what the save looks like and must carry, and which other posts are harmless.

use super::carried::{carries, keys_carried, sent_back, unsent_columns};
use super::find_save::{Save, cannot_tell};
use super::keys::Links;
use super::record::slug;
use super::{Demo, Result};
use crate::fence::{fits, is_read, values_at};
use crate::names::{kinship, names_an_operation};
use crate::request::{address, looks_like_an_id};
use crate::screen::Tree;
use crate::text::{has_digit, without_numbers};
use crate::value::display;
use oaf_model::recording::Exchange;
use oaf_model::traffic::{Carried, Held, Mark, Request, Shape, Slot, Traffic};
use serde_json::Value;

/// `save` comes with the links to its record and the event that made it. `filed_by` are the
/// columns that tie its rows to that record.
pub(super) fn traffic(
    demo: &Demo,
    save: Option<(&Save, &Links, usize)>,
    filed_by: &[String],
) -> Result<Traffic> {
    let exchanges = &demo.recording.exchanges;
    let origin = address(&demo.recording.meta.app_url).origin;
    let end = save.map_or(usize::MAX, |(save, ..)| save.after_events);
    let saving = save.and_then(|(save, links, event)| Some((save.exchange?, save, links, event)));
    let mut traffic = Traffic::default();
    if let Some((at, save, links, event)) = saving {
        let request = &exchanges[at].request;
        let mut carries = carries(demo, request, links.keys.as_slice());
        carries.extend(keys_carried(request, save, links, filed_by, &carries)?);
        carries.extend(sent_back(demo, &demo.trees[event], request, save, &carries));
        let mut shape = outline(demo, request, &origin, &carries);
        shape.marks.extend(unsent_columns(&demo.trees[event], request, save));
        if is_read(&request.method) {
            // Only its fields tell it from a plain visit to the page.
            let fields = carries
                .iter()
                .filter_map(|carried| if let Slot::Field(field) = &carried.at { Some(field) } else { None });
            shape.marks.extend(fields.map(|field| Mark { field: field.clone(), value: None, absent: false }));
        }
        traffic.save = Some(Shape { carries, ..shape });
    }
    for (at, exchange) in exchanges.iter().enumerate() {
        let request = &exchange.request;
        if exchange.after_events > end || saving.is_some_and(|(save, ..)| save == at) {
            continue;
        }
        let mut carries = carries(demo, request, &[]);
        let mut shape = outline(demo, request, &origin, &carries);
        if let (Some(save), Some((save_at, _, _, event))) = (&mut traffic.save, saving)
            && fits(save, request, &origin)
            && !tell_apart(demo, &demo.trees[event], (save, &exchanges[save_at]), (&mut shape, exchange))
        {
            if at > save_at {
                continue;
            }
            let fix = "they look alike, and only the second wrote. If the app refused the first, record again without that mistake";
            return Err(cannot_tell(exchange, &exchanges[save_at], fix));
        }
        // Another site's post that carries nothing entered, such as a page counter, is not needed.
        let is_needed = request.origin == origin
            || request.navigation
            || !carries.is_empty()
            || super::find_save::signs_in(demo, exchange)
            || traffic.save.as_ref().is_some_and(|save| save.origin == shape.origin);
        if is_read(&request.method) || !is_needed {
            continue;
        }
        // A preview or a suggestion is sent while the form is still half filled.
        carries.retain(|carried| {
            request.navigation && matches!(&carried.holds, Held::Value(expr) if expr.param.is_some())
        });
        let mut fields = known_fields(demo, exchange);
        let same_kind = |known: &&mut Shape| {
            (&known.method, &known.origin, &known.path, &known.marks)
                == (&shape.method, &shape.origin, &shape.path, &shape.marks)
        };
        match traffic.harmless.iter_mut().find(same_kind) {
            Some(known) => {
                fields.extend(known.fields.take().into_iter().flatten());
                known.fields = Some(sorted(fields));
                known.carries.retain(|carried| carries.contains(carried));
            }
            None => traffic.harmless.push(Shape { fields: Some(sorted(fields)), carries, ..shape }),
        }
    }
    Ok(traffic)
}

/// The method, the path with its ids open, and the fields that name the operation.
fn outline(demo: &Demo, request: &Request, app_origin: &str, carries: &[Carried]) -> Shape {
    let stored = demo
        .named_rows()
        .iter()
        .flat_map(|named| named.row.values())
        .filter_map(Value::as_str)
        .filter(|text| text.contains([' ', '-']));
    let slugs: Vec<_> = stored.map(slug).collect();
    let is_open = |(at, part): (usize, &String)| {
        looks_like_an_id(part)
            || carries.iter().any(|carried| carried.at == Slot::Segment(at))
            || (!part.is_empty() && slugs.contains(&slug(part)))
    };
    let path = request
        .path
        .iter()
        .enumerate()
        .flat_map(|part| ["/", if is_open(part) { "*" } else { part.1 }])
        .collect();
    let is_operation = |(name, value): &&(String, Value)| {
        let is_graphql = name.rsplit('.').next() == Some("query")
            && value.as_str().is_some_and(|text| {
                ["query", "mutation", "{"].iter().any(|start| text.trim_start().starts_with(start))
            });
        value.is_string() && (names_an_operation(name) || is_graphql) && !is_entered(demo, name, value)
    };
    let marks = request.fields.iter().filter(is_operation).map(|(field, value)| Mark {
        field: field.clone(),
        value: Some(display(value)),
        absent: false,
    });
    Shape {
        method: request.method.clone(),
        origin: Some(request.origin.clone()).filter(|origin| origin != app_origin),
        path,
        marks: marks.collect(),
        ..Shape::default()
    }
}

fn is_entered(demo: &Demo, name: &str, value: &Value) -> bool {
    demo.entered.iter().any(|one| one.kinship(name) == 2 || (one.is_telling() && one.is_within(value)))
}

/// Marks two requests to one address so that neither fits the other's shape. A field that a person
/// fills in may come and go, so it never serves.
fn tell_apart(
    demo: &Demo,
    screen: &Tree,
    (save, saving): (&mut Shape, &Exchange),
    (other, asking): (&mut Shape, &Exchange),
) -> bool {
    let is_fixed = |name: &str, value: &Value| {
        let last = name.rsplit('.').next().unwrap_or(name);
        let is_filled_in =
            screen.all().filter(|&at| screen.is_field(at) && !screen.node(at).hidden).any(|at| {
                screen
                    .control(at)
                    .is_some_and(|control| control.field == name || kinship(&control.field, last) == 2)
                    || kinship(&screen.node(at).id, last) == 2
            });
        !is_filled_in
            && !is_entered(demo, name, value)
            && !has_digit(name)
            && !crate::names::holds_credentials(name)
    };
    let is_a_word = |value: &Value| {
        value.is_boolean()
            || value.as_str().is_some_and(|text| text.len() <= 40 && (text.len() == 1 || !has_digit(text)))
    };
    let mark = |field: &String, value: Option<&Value>, absent| Mark {
        field: field.clone(),
        value: value.map(display),
        absent,
    };
    let found =
        |request: &Request, name: &String| values_at(&Slot::Field(name.clone()), request).into_iter().next();
    let mut apart = false;
    for (name, value) in asking.request.fields.iter().filter(|(name, value)| is_fixed(name, value)) {
        match found(&saving.request, name) {
            None => {
                save.marks.push(mark(name, None, true));
                other.marks.push(mark(name, Some(value).filter(|value| is_a_word(value)), false));
            }
            Some(theirs) if theirs != *value && is_a_word(value) && is_a_word(&theirs) => {
                save.marks.push(mark(name, Some(&theirs), false));
                other.marks.push(mark(name, Some(value), false));
            }
            Some(_) => continue,
        }
        apart = true;
    }
    if !apart {
        let only_in_the_save = saving
            .request
            .fields
            .iter()
            .filter(|(name, value)| is_fixed(name, value) && found(&asking.request, name).is_none());
        for (name, _) in only_in_the_save {
            save.marks.push(mark(name, None, false));
            other.marks.push(mark(name, None, true));
            apart = true;
        }
    }
    apart
}

/// The names that a harmless post may carry: those that it did, and those of the form that it came from.
fn known_fields(demo: &Demo, exchange: &Exchange) -> Vec<String> {
    let screen = exchange.after_events.checked_sub(1).and_then(|event| demo.trees.get(event));
    let of_form = screen.into_iter().flat_map(|tree| {
        tree.all().filter(|&at| tree.is_field(at)).filter_map(|at| Some(&tree.control(at)?.field))
    });
    exchange
        .request
        .fields
        .iter()
        .map(|(name, _)| name)
        .chain(of_form)
        .filter(|name| !name.is_empty())
        .map(|name| without_numbers(name))
        .collect()
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names.dedup();
    names
}
