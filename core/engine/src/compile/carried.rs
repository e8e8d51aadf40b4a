//! What a request carried in the demonstration that it must carry in a run too.

use super::entered::{Entered, bind};
use super::find_save::Save;
use super::keys::{Links, Spot, slots};
use super::record::Key;
use super::{Demo, Result};
use crate::names::{is_a_bare_key, kinship, names_a_party};
use crate::screen::Tree;
use crate::text::has_digit;
use crate::value::{Expected, boolean, display};
use oaf_model::recording::{ChangeKind, RowChange};
use oaf_model::traffic::{Carried, Held, Mark, Request, Slot};
use serde_json::Value;

/// The entered values.
pub(super) fn carries(demo: &Demo, request: &Request, keys: &[Key]) -> Vec<Carried> {
    let slots = slots(request);
    let places: Vec<_> = slots.iter().map(|(_, name, value)| (name.clone(), value.clone())).collect();
    // An unchecked box is not sent at all, so the screen and the store check those.
    let entered: Vec<&Entered> = demo.entered.iter().filter(|one| one.kind != "checkbox").collect();
    let mut carries = Vec::new();
    for binding in bind(&entered, &places) {
        let (at, one) = (slots[binding.place].0.clone(), binding.entered);
        let is_a_route = matches!(at, Slot::Segment(_)) && one.expr.param.is_none() && !has_digit(&one.text);
        if !is_a_route {
            let identity = keys.iter().any(|key| key.is(&one.expr)) || binding.expr.lookup.is_some();
            carries.push(Carried { at, holds: Held::Value(binding.expr), identity });
        }
    }
    // The record's number may stand both in the address and in the body.
    for (key, (at, _, value)) in keys.iter().flat_map(|key| slots.iter().map(move |slot| (key, slot))) {
        if is_free(at, &carries) && key.text.len() > 3 && Expected::text(&key.text).is(value) {
            carries.push(Carried { at: at.clone(), holds: Held::Value(key.expr.clone()), identity: true });
        }
    }
    carries
}

/// The record's surrogate keys.
pub(super) fn keys_carried(
    request: &Request,
    save: &Save,
    links: &Links,
    filed_by: &[String],
    known: &[Carried],
) -> Result<Vec<Carried>> {
    let slots = slots(request);
    let is_rpc = request.fields.iter().any(|(name, _)| name == "jsonrpc" || name == "method");
    let columns =
        || save.rows.iter().filter(|row| row.kind == ChangeKind::Added).flat_map(|row| row.row.keys());
    let spots = slots.iter().map(|(slot, name, value)| {
        let is_segment = matches!(slot, Slot::Segment(_));
        // In JSON-RPC, `id` numbers the call. And a field that fills some other column is not the record's key.
        let fills_another = !is_segment
            && !filed_by.is_empty()
            && filed_by.iter().all(|column| kinship(column, name) == 0)
            && columns().any(|column| kinship(column, name) == 2)
            && !names_a_party(name);
        let is_a_drafts = save.rows.iter().any(|row| {
            row.kind == ChangeKind::Removed
                && kinship(&row.table, name) == 2
                && save.routine.iter().any(|made| made.table == row.table)
        });
        let is_another_key = fills_another || is_a_drafts || (is_rpc && name == "id");
        let is_open = is_free(slot, known) && !is_another_key;
        Spot {
            name: name.clone(),
            value: if is_open { value } else { &Value::Null },
            references: None,
            is_segment,
        }
    });
    let spots: Vec<_> = spots.collect();
    let (mut carries, mut unclear) = (Vec::<Carried>::new(), None);
    for link in links.all.iter().filter(|link| !link.is_hidden) {
        let sighted = link.among(&spots, !known.iter().chain(&carries).any(|carried| carried.identity));
        unclear = unclear.or(sighted.is_unclear.then_some(link));
        let carry = |at: usize| Carried {
            at: slots[at].0.clone(),
            holds: Held::Value(link.expr.clone()),
            identity: link.is_the_record,
        };
        carries.extend(sighted.spots.into_iter().map(carry));
    }
    match unclear.filter(|_| !known.iter().chain(&carries).any(|carried| carried.identity)) {
        Some(link) => Err(link.unclear("the save's request")),
        None => Ok(carries),
    }
}

/// The untouched fields of an edited record, which the form sends back and must not alter.
pub(super) fn sent_back(
    demo: &Demo,
    screen: &Tree,
    request: &Request,
    save: &Save,
    known: &[Carried],
) -> Vec<Carried> {
    let takes_a_value = |row: &&RowChange| {
        let mut written = row.columns.iter().filter_map(|column| Some((column, row.row.get(column)?)));
        written.any(|(column, cell)| {
            demo.entered
                .iter()
                .any(|one| one.expr_for(cell).is_some() && (one.is_telling() || one.kinship(column) > 0))
        })
    };
    let Some(row) = save.rows.iter().filter(|row| row.kind == ChangeKind::Changed).find(takes_a_value) else {
        return Vec::new();
    };
    let slots = slots(request);
    let carried = |(column, cell): (&String, &Value)| {
        let is_its = |name: &str| kinship(name.rsplit('.').next().unwrap_or(name), column) == 2;
        let sent = slots.iter().find(|(slot, name, _)| matches!(slot, Slot::Field(_)) && is_its(name));
        let checkbox = screen
            .all()
            .filter_map(|at| screen.control(at))
            .find(|control| control.kind == "checkbox" && is_its(&control.field));
        let is_set = boolean(&display(cell));
        let (at, holds) = match (sent, checkbox) {
            (Some((at, _, value)), _) if value.is_boolean() && is_set == value.as_bool() => {
                (at.clone(), Held::Stored(column.clone()))
            }
            (_, Some(checkbox)) => {
                // Some forms send a hidden "0" in front of the box, and then its presence says nothing.
                let is_plain = screen
                    .all()
                    .filter(|&at| screen.control(at).is_some_and(|one| one.field == checkbox.field))
                    .count()
                    == 1;
                let agrees = is_set == Some(checkbox.checked)
                    && sent.is_some() == checkbox.checked
                    && request.navigation;
                (is_plain && agrees)
                    .then(|| (Slot::Field(checkbox.field.clone()), Held::Flag(column.clone())))?
            }
            (Some((at, _, value)), _) if display(cell).is_empty() && display(value).is_empty() => {
                (at.clone(), Held::Kept(column.clone()))
            }
            (Some((at, _, value)), _) if Expected::number_if(cell.is_number(), display(cell)).is(value) => {
                (at.clone(), Held::Stored(column.clone()))
            }
            _ => return None,
        };
        let is_ours = demo.entered.iter().any(|one| one.kinship(column) == 2)
            || demo.recording.meta.secret_params.iter().any(|name| is_its(name));
        (is_free(&at, known) && !is_ours).then_some(Carried { at, holds, identity: false })
    };
    row.row.iter().filter(|(column, _)| !row.columns.contains(column)).filter_map(carried).collect()
}

/// A field that the form did not have, called after a column of the saved row, could set that column.
pub(super) fn unsent_columns(screen: &Tree, request: &Request, save: &Save) -> Vec<Mark> {
    let on_screen = screen.all().filter_map(|at| Some(&screen.control(at)?.field));
    let known: Vec<_> = request.fields.iter().map(|(name, _)| name).chain(on_screen).collect();
    let is_sent =
        |row: &&RowChange| row.row.keys().any(|column| known.contains(&column) && !is_a_bare_key(column));
    let columns = save.rows.iter().filter(is_sent).flat_map(|row| row.row.keys());
    let mut unsent: Vec<_> = columns.filter(|column| !known.contains(column)).collect();
    unsent.sort();
    unsent.dedup();
    unsent.into_iter().map(|field| Mark { field: field.clone(), value: None, absent: true }).collect()
}

fn is_free(slot: &Slot, carries: &[Carried]) -> bool {
    carries.iter().all(|carried| carried.at != *slot)
}
