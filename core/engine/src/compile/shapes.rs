//! Works out the fence's rules: what the save looks like and must carry, and which other posts are harmless.

use super::apart::{is_entered, tell_apart};
use super::carried::{by_its_stored_key, carries, keys_carried, own_key, sent_back, unsent_columns};
use super::find_save::{Beside, Save, cannot_tell, signs_in};
use super::keys::Links;
use super::other_writes::Lesser;
use super::record::slug;
use super::{Demo, Result};
use crate::fence::{fits, is_read, list_of, spelled, values_at};
use crate::names::names_an_operation;
use crate::request::{address, call_name, calls, graphql_operation, looks_like_an_id, reads};
use crate::teach::is_entry;
use crate::text::without_numbers;
use crate::value::display;
use oaf_model::recording::Exchange;
use oaf_model::traffic::{Carried, Held, Mark, Phase, Request, Shape, SideEffect, Slot, Traffic, Usual};
use serde_json::Value;

/// The demonstration's save, as the shapes need it.
#[derive(Clone, Copy)]
pub(super) struct Saving<'a> {
    pub save: &'a Save,
    pub links: &'a Links,
    /// The event that made it.
    pub event: usize,
    /// The columns that tie its rows to its record.
    pub filed_by: &'a [String],
}

pub(super) fn traffic(demo: &Demo, saving: Option<Saving>) -> Result<Traffic> {
    let exchanges = &demo.recording.exchanges;
    let origin = address(&demo.recording.meta.app_url).origin;
    let save_at = saving.and_then(|saving| saving.save.exchange);
    let sent = save_at.map(|at| saving_call(demo, at));
    let end = saving.map_or(usize::MAX, |saving| saving.save.after_events);
    let end = save_at.map_or(end, |at| exchanges[at].after_events);
    let save = saving.zip(sent.as_ref()).map(|(saving, sent)| save_shape(demo, saving, sent, &origin));
    let mut traffic = Traffic { save: save.transpose()?, ..Traffic::default() };
    for (at, exchange) in exchanges.iter().enumerate() {
        let beside = saving.and_then(|saving| saving.save.beside.iter().find(|one| one.exchange == at));
        let is = |kind| beside.is_some_and(|beside| beside.kind == kind);
        // A draft may be cleared away late, when the person has moved on.
        if (exchange.after_events > end && !is(Lesser::Draft))
            || demo.is_of_an_earlier_save(exchange)
            || is(Lesser::Try)
            || (save_at == Some(at) && sent.as_ref() == Some(&exchange.request))
        {
            continue;
        }
        for request in
            calls(&exchange.request).iter().filter(|call| save_at != Some(at) || sent.as_ref() != Some(call))
        {
            let mut carries = carries(
                demo,
                request,
                saving.filter(|_| is(Lesser::Draft)).map_or(&[], |one| &one.links.keys),
            );
            let mut shape = outline(demo, request, &origin, &carries);
            let mut is_at_its_own_address = true;
            if let (Some(save), Some(saving), Some(sent)) = (&mut traffic.save, saving, &sent) {
                let plain = Shape { marks: outline(demo, sent, &origin, &[]).marks, ..save.clone() };
                // An earlier preview may have marked the save, and this one needs its own marks all the same.
                if fits(&plain, request, &origin)
                    && !tell_apart(demo, &demo.trees[saving.event], (save, sent), (&mut shape, request))
                    && fits(save, request, &origin)
                {
                    if Some(at) > save_at || save.on_change {
                        continue;
                    }
                    let fix = "they look alike, and only the second wrote. If the app refused the first, record again without that mistake";
                    return Err(cannot_tell(request, sent, fix));
                }
                is_at_its_own_address =
                    !fits(&Shape { except: save.except.clone(), ..plain }, request, &origin);
            }
            // Another site's post that carries nothing entered, such as a page counter, is not needed.
            let is_needed = request.origin == origin
                || request.navigation
                || !carries.is_empty()
                || beside.is_some()
                || call_name(request).is_some()
                || signs_in(demo, exchange)
                || traffic.save.as_ref().is_some_and(|save| save.origin == shape.origin);
            if is_read(&request.method) || !is_needed {
                continue;
            }
            let beside = beside.filter(|_| !reads(request));
            if let Some(saving) = saving.filter(|_| beside.is_some() && is(Lesser::Draft)) {
                carries.extend(keys_carried(demo, request, saving, &carries).unwrap_or_default());
                // The page's own address is known only at the save.
                carries.retain(|one| {
                    one.identity && matches!(&one.holds, Held::Value(expr) if expr.page.is_none())
                });
            } else {
                // A preview or a suggestion is sent while the form is still half filled.
                carries.retain(|one| {
                    request.navigation && matches!(&one.holds, Held::Value(expr) if expr.param.is_some())
                });
            }
            // A draft holds whatever its record does.
            let is_open =
                reads(request) || (is_at_its_own_address && (is(Lesser::Draft) || is(Lesser::ViewState)));
            shape.fields = (!is_open).then(|| known_fields(demo, exchange, request));
            shape.side_effect = beside.map(|beside| side_effect(beside, save_at));
            add(&mut traffic.harmless, Shape { carries, ..shape });
        }
    }
    if let Some(save) = &mut traffic.save {
        keep_first(&mut save.marks);
        keep_first(&mut save.except);
    }
    // The fence takes the first that fits, and one that did not write may be a draft that came too late to.
    traffic.harmless.sort_by_key(|shape| shape.side_effect.is_none());
    Ok(traffic)
}

/// The request that saved, or the one call of its batch that can have.
fn saving_call(demo: &Demo, at: usize) -> Request {
    let exchanges = &demo.recording.exchanges;
    let came_earlier = |call: &Request| {
        exchanges[..at]
            .iter()
            .flat_map(|other| calls(&other.request))
            .any(|other| call_name(&other) == call_name(call))
    };
    let mut writers = calls(&exchanges[at].request);
    writers.retain(|call| !reads(call));
    if writers.len() > 1 {
        writers.retain(|call| !came_earlier(call) || !carries(demo, call, &[]).is_empty());
    }
    <[Request; 1]>::try_from(writers).map_or_else(|_| exchanges[at].request.clone(), |[call]| call)
}

fn save_shape(demo: &Demo, saving: Saving, request: &Request, origin: &str) -> Result<Shape> {
    let (screen, event) = (&demo.trees[saving.event], &demo.recording.events[saving.event]);
    let mut carries = carries(demo, request, &saving.links.keys);
    carries.extend(keys_carried(demo, request, saving, &carries)?);
    by_its_stored_key(saving, &mut carries);
    carries.extend(own_key(request, saving.save, &carries));
    carries.extend(sent_back(demo, screen, request, saving.save, &carries));
    let mut shape = outline(demo, request, origin, &carries);
    shape.marks.extend(unsent_columns(screen, request, saving.save));
    for carried in &carries {
        let Slot::Field(field) = &carried.at else { continue };
        if is_read(&request.method) {
            // Only its fields tell it from a plain visit to the page.
            shape.marks.push(Mark { field: field.clone(), value: None, absent: false });
        }
        // A call that takes a list of records must name no second one.
        let second = list_of(field)
            .filter(|_| carried.identity && field.ends_with(".0"))
            .map(|list| format!("{list}.1"));
        let is_unused = |second: &String| {
            *second != "params.1" && values_at(&Slot::Field(second.clone()), request).is_empty()
        };
        shape.marks.extend(second.filter(is_unused).map(|field| Mark { field, value: None, absent: true }));
    }
    let is_sent = |name: &&String| request.fields.iter().any(|(field, _)| field == *name);
    let buttons = screen.all().filter(|&at| screen.node(at).role == "button");
    let names: Vec<_> = buttons.filter_map(|at| Some(&screen.control(at)?.field)).filter(is_sent).collect();
    let exchange = Exchange { after_events: saving.event + 1, ..Exchange::default() };
    shape.usual = (!is_read(&request.method)).then(|| Usual {
        fields: known_fields(demo, &exchange, request),
        form: request.navigation,
        button: names.first().map(|name| (*name).clone()),
    });
    shape.on_change = is_entry(event) && !request.navigation;
    Ok(Shape { carries, ..shape })
}

fn side_effect(beside: &Beside, save_at: Option<usize>) -> SideEffect {
    let draft = beside.kind == Lesser::Draft;
    let phase = match save_at.filter(|_| draft) {
        Some(save) if beside.exchange > save => Phase::AfterSave,
        Some(_) if !beside.with_the_save => Phase::BeforeSave,
        _ => Phase::Any,
    };
    SideEffect { tables: beside.tables.clone(), draft, phase }
}

/// Joins the shape to one of its kind. A kind must carry only what each of its requests did.
pub(crate) fn add(known: &mut Vec<Shape>, shape: Shape) {
    let same_kind = |other: &&mut Shape| {
        (&other.method, &other.origin, &other.path, &other.marks)
            == (&shape.method, &shape.origin, &shape.path, &shape.marks)
    };
    let Some(kind) = known.iter_mut().find(same_kind) else { return known.push(shape) };
    let is_a_draft = |shape: &Shape| shape.side_effect.as_ref().is_some_and(|effect| effect.draft);
    match (is_a_draft(kind), is_a_draft(&shape)) {
        (false, true) => *kind = shape,
        (true, false) => {}
        (are_drafts, _) => {
            if are_drafts {
                kind.carries.extend(shape.carries);
                keep_first(&mut kind.carries);
            } else {
                kind.carries.retain(|carried| shape.carries.contains(carried));
            }
            kind.fields =
                kind.fields.take().zip(shape.fields).map(|(one, other)| sorted([one, other].concat()));
            kind.side_effect = match (kind.side_effect.take(), shape.side_effect) {
                (Some(one), Some(other)) => Some(SideEffect {
                    tables: sorted([one.tables, other.tables].concat()),
                    phase: if one.phase == other.phase { one.phase } else { Phase::Any },
                    ..one
                }),
                (one, other) => one.or(other),
            };
        }
    }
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
    let pattern = |(at, part): (usize, &String)| match carries.iter().find(|one| one.at == Slot::Segment(at))
    {
        Some(one) => format!("/{}*{}", spelled(&one.before), spelled(&one.after)),
        None if looks_like_an_id(part) || (!part.is_empty() && slugs.contains(&slug(part))) => {
            "/*".to_owned()
        }
        None => format!("/{}", spelled(part)),
    };
    let is_parsed = graphql_operation(request).is_some();
    let is_operation = |(name, value): &&(String, Value)| {
        // A document that could not be read is known by its whole text.
        let is_graphql = name.rsplit('.').next() == Some("query")
            && request.fields.iter().all(|(other, _)| *other != format!("{name}.(operation)"))
            && value.as_str().is_some_and(|text| {
                ["query", "mutation", "{"].iter().any(|start| text.trim_start().starts_with(start))
            });
        let is_the_call = value.as_str().is_some_and(|text| call_name(request) == Some(text));
        value.is_string()
            && (names_an_operation(name) || is_graphql)
            && (is_the_call || !is_entered(demo, name, value))
            && !(is_parsed && name.ends_with("operationName"))
    };
    let marks = request.fields.iter().filter(is_operation).map(|(field, value)| Mark {
        field: field.clone(),
        value: Some(display(value)),
        absent: false,
    });
    Shape {
        method: request.method.clone(),
        origin: Some(request.origin.clone()).filter(|origin| origin != app_origin),
        path: request.path.iter().enumerate().map(pattern).collect(),
        marks: marks.collect(),
        ..Shape::default()
    }
}

/// The names that a post may carry: those that it did, and those of the form that it came from.
fn known_fields(demo: &Demo, exchange: &Exchange, request: &Request) -> Vec<String> {
    let screen = exchange.after_events.checked_sub(1).and_then(|event| demo.trees.get(event));
    let of_form = screen.into_iter().flat_map(|tree| {
        tree.all().filter(|&at| tree.is_field(at)).filter_map(|at| Some(&tree.control(at)?.field))
    });
    let names = request.fields.iter().map(|(name, _)| name).chain(of_form);
    sorted(names.filter(|name| !name.is_empty()).map(|name| without_numbers(name)).collect())
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names.dedup();
    names
}

fn keep_first<T: PartialEq>(items: &mut Vec<T>) {
    for item in std::mem::take(items) {
        if !items.contains(&item) {
            items.push(item);
        }
    }
}
