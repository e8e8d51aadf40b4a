//! Joins the fence's rules for one save.

use super::align::Slot;
use super::checks::{Heads, Joined, differ};
use super::confirm::SAME_SAVE;
use super::demo::Demo;
use super::{Result, doubt, gather};
use crate::fence::{ANY_MEMBER, fits};
use crate::request::{calls, label};
use oaf_model::check::ValueExpr;
use oaf_model::traffic::{self, Carried, Held, Shape, Traffic};

pub(super) fn join(demos: &[Demo], slot: &Slot, heads: &mut Heads) -> Result<Traffic> {
    let each: Vec<_> = slot.moves().filter_map(|(_, one)| one.step.traffic.as_deref()).collect();
    let mut joined = Traffic::default();
    add_harmless(&mut joined, each.iter().copied());
    let saves: Vec<_> = each.iter().filter_map(|own| own.save.as_ref()).collect();
    let Some(mut save) = saves.first().copied().cloned() else { return Ok(joined) };
    let outline = |it: &Shape| (it.method.clone(), it.origin.clone(), it.path.clone(), it.on_change);
    let names_another_operation = |other: &Shape| {
        save.marks.iter().any(|mine| {
            let differs =
                |it: &traffic::Mark| it.field == mine.field && it.value.is_some() && it.value != mine.value;
            mine.value.is_some() && other.marks.iter().any(differs)
        })
    };
    if saves.len() < demos.len()
        || saves.iter().any(|it| outline(it) != outline(&save) || names_another_operation(it))
    {
        let sent = Vec::from_iter(saves.iter().map(|it| format!("{} {}", it.method, it.path))).join(", ");
        return Err(doubt(
            "different_saves",
            format!("they save with different requests ({sent})"),
            SAME_SAVE,
        ));
    }
    for other in &saves {
        save.marks.retain(|mark| other.marks.contains(mark));
        gather(&mut save.except, &other.except);
        widen_usual(&mut save, other);
    }
    for (demo, own) in demos.iter().zip(&saves) {
        check_apart(demo, own, &save)?;
    }
    let mut places = Vec::new();
    saves.iter().for_each(|own| gather(&mut places, &Vec::from_iter(own.carries.iter().map(place))));
    save.carries.clear();
    for wanted in &places {
        let own = |shape: &&Shape| shape.carries.iter().find(|carried| place(carried) == *wanted).cloned();
        let each: Vec<_> = saves.iter().map(own).collect();
        let what = match &wanted.0 {
            traffic::Slot::Field(name) => format!("the request's field {name}"),
            traffic::Slot::Segment(_) => "the request's address".to_owned(),
        };
        let Joined { holds, branch } =
            heads.join(&each, entered, by_chance).ok_or_else(|| differ(demos, &what))?;
        if let Some((otherwise, instead)) = branch {
            otherwise.slots.push(wanted.0.clone());
            otherwise.carries.extend(instead);
        }
        save.carries.extend(holds);
    }
    Ok(Traffic { save: Some(save), ..joined })
}

/// Several values may be asked of one list, and a key must agree with both the store and the page.
fn place(carried: &Carried) -> (traffic::Slot, Option<String>, bool) {
    let is_a_list = matches!(&carried.at, traffic::Slot::Field(name) if name.ends_with(ANY_MEMBER));
    let value = entered(carried).and_then(|expr| expr.param.clone().or(expr.literal.clone()));
    (
        carried.at.clone(),
        value.filter(|_| is_a_list),
        entered(carried).is_some_and(|expr| expr.page.is_some()),
    )
}

fn entered(carried: &Carried) -> Option<&ValueExpr> {
    if let Held::Value(expr) = &carried.holds { Some(expr) } else { None }
}

/// What says whose record it is stays. A field that was sent back untouched stays if it was so every time.
fn by_chance(each: &[Option<Carried>]) -> Option<Carried> {
    let surest = each.iter().flatten().max_by_key(|it| (it.identity, matches!(it.holds, Held::Stored(_))))?;
    (surest.identity || each.iter().all(Option::is_some)).then(|| surest.clone())
}

/// A confirmed save may have a field more, or be sent by script.
pub(super) fn widen_usual(save: &mut Shape, other: &Shape) {
    if let Some((usual, other)) = save.usual.as_mut().zip(other.usual.as_ref()) {
        gather(&mut usual.fields, &other.fields);
        usual.form &= other.form;
        usual.button = usual.button.take().filter(|button| other.button.as_ref() == Some(button));
    }
}

/// The program's `save` must take the same requests of a demonstration for the save as its `own` did.
pub(super) fn check_apart(demo: &Demo, own: &Shape, save: &Shape) -> Result<()> {
    let origin = demo.origin();
    let mut sent = demo.recording.exchanges.iter().flat_map(|exchange| calls(&exchange.request));
    let Some(request) = sent.find(|request| fits(own, request, &origin) != fits(save, request, &origin))
    else {
        return Ok(());
    };
    let (name, request) = (demo.label, (label(&request), fits(own, &request, &origin)));
    Err(match request {
        (request, true) => {
            doubt("different_saves", format!("{name} saved with another request, {request}"), SAME_SAVE)
        }
        (request, false) => doubt(
            "save_sent_twice",
            format!(
                "in {name} the app answered {request} with a question, and for other records that request saves. A run sends it only once"
            ),
            "Leave that recording out. Such a record ends in a stop for a person to settle.",
        ),
    })
}

pub(super) fn add_harmless<'t>(joined: &mut Traffic, each: impl Iterator<Item = &'t Traffic>) {
    for shape in each.flat_map(|own| &own.harmless) {
        crate::compile::add_shape(&mut joined.harmless, shape.clone());
    }
    // The fence takes the first that fits.
    joined.harmless.sort_by_key(|shape| shape.side_effect.is_none());
}
