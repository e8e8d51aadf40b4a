//! Tells the save from a preview or a draft that goes to the same address.

use super::Demo;
use crate::fence::{path_fits, values_at};
use crate::names::{holds_credentials, kinship};
use crate::request::call_name;
use crate::screen::Tree;
use crate::text::has_digit;
use crate::value::display;
use oaf_model::traffic::{Mark, Request, Shape, Slot};
use serde_json::Value;

pub(super) fn is_entered(demo: &Demo, name: &str, value: &Value) -> bool {
    demo.entered.iter().any(|one| one.kinship(name) == 2 || (one.is_telling() && one.is_within(value)))
}

/// Marks two requests to one address so that neither fits the other's shape. A field that a person
/// fills in may come and go, so it never serves.
pub(super) fn tell_apart(
    demo: &Demo,
    screen: &Tree,
    (save, saving): (&mut Shape, &Request),
    (other, asking): (&mut Shape, &Request),
) -> bool {
    let found =
        |request: &Request, name: &String| values_at(&Slot::Field(name.clone()), request).into_iter().next();
    // Where the save names its record, this names something else. With the save's own fields, it might be a record.
    if !path_fits(&other.path, &saving.path)
        && asking.fields.iter().any(|(name, _)| found(saving, name).is_none())
    {
        save.except.push(other.path.clone());
        return true;
    }
    let is_fixed = |name: &str, value: &Value| {
        let last = name.rsplit('.').next().unwrap_or(name);
        let is_filled_in =
            screen.all().filter(|&at| screen.is_field(at) && !screen.node(at).hidden).any(|at| {
                screen
                    .control(at)
                    .is_some_and(|control| control.field == name || kinship(&control.field, last) == 2)
                    || kinship(&screen.node(at).id, last) == 2
            });
        !is_filled_in && !is_entered(demo, name, value) && !holds_credentials(name)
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
    let mut apart = false;
    for (name, value) in asking.fields.iter().filter(|(name, value)| is_fixed(name, value)) {
        // Numbered fields come and go with a form's lines, but a call's arguments keep their places.
        let is_steady =
            !has_digit(name) || (call_name(asking).is_some() && name.matches(char::is_numeric).count() == 1);
        match found(saving, name) {
            None if !has_digit(name) => {
                save.marks.push(mark(name, None, true));
                other.marks.push(mark(name, Some(value).filter(|value| is_a_word(value)), false));
            }
            Some(theirs) if is_steady && theirs != *value && is_a_word(value) && is_a_word(&theirs) => {
                save.marks.push(mark(name, Some(&theirs), false));
                other.marks.push(mark(name, Some(value), false));
            }
            _ => continue,
        }
        apart = true;
    }
    let button = save
        .usual
        .as_ref()
        .and_then(|usual| usual.button.clone())
        .filter(|name| found(asking, name).is_none());
    let only_in_the_save = saving
        .fields
        .iter()
        .filter(|(name, value)| !has_digit(name) && is_fixed(name, value) && found(asking, name).is_none())
        .map(|(name, _)| name.clone());
    // The button that was pressed is always sent. Another field may be there only after a draft.
    let only_in_the_save: Vec<_> = button.map_or_else(|| only_in_the_save.collect(), |button| vec![button]);
    if !apart {
        for name in &only_in_the_save {
            save.marks.push(mark(name, None, false));
            other.marks.push(mark(name, None, true));
        }
    }
    apart || !only_in_the_save.is_empty()
}
