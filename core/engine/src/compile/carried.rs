//! What a request carried in the demonstration that it must carry in a run too.

use super::entered::{Entered, bind};
use super::find_save::Save;
use super::keys::{Link, Spot, slots};
use super::record::Key;
use super::shapes::Saving;
use super::{Demo, Result};
use crate::fence::{ANY_MEMBER, list_of};
use crate::names::{is_a_bare_key, is_an_edit_stamp, kinship, names_a_party};
use crate::request::{call_name, calls};
use crate::screen::Tree;
use crate::text::has_digit;
use crate::value::{Expected, boolean, display};
use oaf_model::check::Lookup;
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
            let at = if identity { at } else { anywhere_in_its_list(at) };
            carries.push(Carried::new(at, Held::Value(binding.expr), identity));
        }
    }
    // The record's number may stand both in the address and in the body.
    for (key, (at, _, value)) in keys.iter().flat_map(|key| slots.iter().map(move |slot| (key, slot))) {
        if is_free(at, &carries) && key.text.len() > 3 && Expected::text(&key.text).is(value) {
            carries.push(Carried::new(at.clone(), Held::Value(key.expr.clone()), true));
        }
    }
    // Or within a segment, as in `NAME.json`.
    let params = entered.iter().filter(|one| one.expr.param.is_some()).map(|one| (&one.expr, &one.text));
    for (expr, text) in
        keys.iter().map(|key| (&key.expr, &key.text)).chain(params).filter(|(_, text)| text.len() > 3)
    {
        for (at, part) in request.path.iter().enumerate() {
            let Some((before, after)) = part.split_once(text.as_str()) else { continue };
            let is_whole =
                !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
            if is_whole && !has_digit(before) && !has_digit(after) && is_free(&Slot::Segment(at), &carries) {
                let whole = Carried::new(
                    Slot::Segment(at),
                    Held::Value(expr.clone()),
                    keys.iter().any(|key| key.is(expr)),
                );
                carries.push(Carried { before: before.to_owned(), after: after.to_owned(), ..whole });
            }
        }
    }
    carries
}

/// A new tag follows however many the record has. A call's arguments keep their places.
fn anywhere_in_its_list(slot: Slot) -> Slot {
    let Slot::Field(field) = &slot else { return slot };
    let is_named = |list: &&str| {
        let last = list.rsplit('.').next().unwrap_or(list);
        last.parse::<usize>().is_err() && !["params", "args", "arguments"].contains(&last)
    };
    list_of(field).filter(is_named).map(|list| Slot::Field(format!("{list}{ANY_MEMBER}"))).unwrap_or(slot)
}

/// Whether the app sent this named value before any record was chosen, as it does a user's groups.
fn is_ambient(demo: &Demo, keys: &[Key], name: &str, value: &Value) -> bool {
    fn own_name(name: &str) -> &str {
        name.trim_start_matches("params").trim_start_matches(|c: char| c == '.' || c.is_ascii_digit())
    }
    let shows_a_key = |tree: &Tree| keys.iter().any(|key| !tree.holders(tree.all(), &key.text).is_empty());
    let typed = demo
        .entered
        .iter()
        .filter(|one| keys.iter().any(|key| key.is(&one.expr)))
        .filter_map(|one| one.event);
    let Some(in_sight) = demo.trees.iter().position(shows_a_key).into_iter().chain(typed).min() else {
        return false;
    };
    let earlier = demo.recording.exchanges.iter().filter(|exchange| exchange.after_events <= in_sight);
    let mut fields = earlier.flat_map(|exchange| calls(&exchange.request)).flat_map(|call| call.fields);
    // A list may open its first record by itself.
    let may_be_a_key = own_name(name).is_empty() || is_a_bare_key(name) || names_a_party(own_name(name));
    !may_be_a_key && fields.any(|(other, sent)| own_name(&other) == own_name(name) && sent == *value)
}

/// The record's surrogate keys.
pub(super) fn keys_carried(
    demo: &Demo,
    request: &Request,
    saving: Saving,
    known: &[Carried],
) -> Result<Vec<Carried>> {
    let Saving { save, links, filed_by, .. } = saving;
    let slots = slots(request);
    let is_rpc = request.fields.iter().any(|(name, _)| name == "jsonrpc" || name == "method");
    let numbers_the_call = |name: &str| {
        let batch = name.strip_suffix(".id").filter(|place| place.parse::<usize>().is_ok());
        (is_rpc && name == "id") || (batch.is_some() && calls(request).len() > 1)
    };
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
        // A draft's own number. In the table that is saved, or in an address, it may be the record's.
        let is_in_the_saved_table = |row: &RowChange| {
            row.kind != ChangeKind::Removed
                && save.rows.iter().any(|saved| saved.table == row.table && saved.kind == ChangeKind::Changed)
        };
        let is_a_drafts = !is_segment
            && save.rows.iter().chain(&save.drafts).any(|row| {
                (row.kind == ChangeKind::Removed || save.drafts.contains(row))
                    && kinship(&row.table, name) == 2
                    && !is_in_the_saved_table(row)
                    && save.routine.iter().any(|made| made.table == row.table)
            });
        let has_a_rival = || {
            slots.iter().any(|(_, other, same)| {
                same == value && !numbers_the_call(other) && !is_ambient(demo, &links.keys, other, same)
            })
        };
        let is_context =
            call_name(request).is_some() && is_ambient(demo, &links.keys, name, value) && has_a_rival();
        let is_another_key = fills_another || is_a_drafts || numbers_the_call(name) || is_context;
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
        // Two rows may have equal keys, and then a name says whose this is.
        let is_of = |link: &Link, at: usize| link.table.iter().any(|table| kinship(&slots[at].1, table) == 2);
        let is_anothers = |&at: &usize| {
            let is_a_saved_rows = link.table.is_some()
                && acted_on(save, known).is_some_and(|(row, key, text)| {
                    is_a_bare_key(key) && text == link.text && kinship(&slots[at].1, &row.table) == 2
                });
            !is_of(link, at)
                && (is_a_saved_rows
                    || links.all.iter().any(|other| other.text == link.text && is_of(other, at)))
        };
        let carry =
            |at: usize| Carried::new(slots[at].0.clone(), Held::Value(link.expr.clone()), link.is_the_record);
        carries.extend(sighted.spots.into_iter().filter(|at| !is_anothers(at)).map(carry));
    }
    match unclear.filter(|_| !known.iter().chain(&carries).any(|carried| carried.identity)) {
        Some(link) => Err(link.unclear("the save's request")),
        None => Ok(carries),
    }
}

/// The one row that a save with no values removes or changes, its key column, and its key.
fn acted_on<'s>(save: &'s Save, known: &[Carried]) -> Option<(&'s RowChange, &'s String, String)> {
    let mut rows = save.rows.iter().filter(|row| row.kind != ChangeKind::Added && !row.row.is_empty());
    let row =
        rows.next().filter(|_| rows.next().is_none() && known.iter().all(|carried| carried.identity))?;
    let [key] = row.key.as_slice() else { return None };
    Some((row, key, display(row.row.get(key)?)))
}

/// A removed row is known by its record and its values together. A lookup by one value would find
/// other records' rows as well.
pub(super) fn by_its_stored_key(saving: Saving, carries: &mut [Carried]) {
    let Some((row, key, _)) =
        acted_on(saving.save, carries).filter(|(row, ..)| row.kind == ChangeKind::Removed)
    else {
        return;
    };
    let finds_it =
        |lookup: &Lookup| (&lookup.table, &lookup.column) == (&row.table, key) && lookup.then.is_none();
    for carried in carries.iter_mut().filter(|_| saving.filed_by.len() > 1) {
        if matches!(&carried.holds, Held::Value(expr) if expr.lookup.as_ref().is_some_and(finds_it)) {
            carried.holds = Held::Stored(key.clone());
        }
    }
}

/// That row's key, where nothing else leads to it.
pub(super) fn own_key(request: &Request, save: &Save, known: &[Carried]) -> Option<Carried> {
    let (row, key, text) = acted_on(save, known)?;
    let is_called_so =
        |name: &str| kinship(name, &row.table) == 2 || (is_a_bare_key(name) && call_name(request).is_none());
    let mut holders = slots(request);
    holders.retain(|(_, _, value)| display(value) == text);
    let is_alone = holders.len() == 1;
    // A small number may stand there by chance.
    holders.retain(|(slot, name, _)| {
        let is_likely = text.len() > 3 || (matches!(slot, Slot::Segment(_)) && text != "1");
        is_free(slot, known) && (is_called_so(name) || (is_alone && is_likely))
    });
    let [(at, ..)] = <[_; 1]>::try_from(holders).ok()?;
    Some(Carried::new(at, Held::Stored(key.clone()), true))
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
        // A page may stamp a record that has no stamp yet.
        let is_a_stamp = matches!(holds, Held::Stored(_))
            && (column == "created" || is_an_edit_stamp(column) && cell.is_string());
        (is_free(&at, known) && !is_ours && !is_a_stamp).then(|| Carried::new(at, holds, false))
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
