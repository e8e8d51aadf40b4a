//! Lists that may be long: their items, and a select's options.

use super::super::bus::{Arg, Bus, Object};
use super::walk::text;
use super::{ACCESSIBLE, SELECTION, objects};
use crate::Result;
use crate::element::Element;

const MOST_OPTIONS: usize = 500;

/// None at all if there are more than `most`.
pub fn children(bus: &mut Bus, of: &Object, most: usize) -> Result<Vec<Object>> {
    let asked = bus.property(of, ACCESSIBLE, "ChildCount");
    let count = bus.exchange()?.of(asked).and_then(|body| body.variant()?.uint());
    if count.is_none_or(|count| count as usize > most) {
        return Ok(Vec::new());
    }
    let asked = bus.call(of, ACCESSIBLE, "GetChildren", &[]);
    Ok(objects(bus.exchange()?.of(asked)))
}

/// They are in the select's first child, which is a menu or a list that is not showing.
pub fn read_options(bus: &mut Bus, select: &mut Element<Object>) -> Result<()> {
    let asked = bus.call(&select.handle, ACCESSIBLE, "GetChildren", &[]);
    let chosen = bus.call(&select.handle, SELECTION, "GetSelectedChild", &[Arg::Int(0)]);
    let replies = bus.exchange()?;
    let chosen = replies.of(chosen).and_then(|mut body| body.object());
    let Some(list) = objects(replies.of(asked)).into_iter().next() else { return Ok(()) };
    let options = children(bus, &list, MOST_OPTIONS)?;
    let asked: Vec<_> = options.iter().map(|option| bus.property(option, ACCESSIBLE, "Name")).collect();
    let replies = bus.exchange()?;
    select.options = asked.into_iter().map(|name| text(&replies, name).unwrap_or_default()).collect();
    let place = options.iter().position(|option| Some(option) == chosen.as_ref());
    select.value = place.map(|place| select.options[place].clone()).unwrap_or_default();
    Ok(())
}
