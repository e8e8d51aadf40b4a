//! The field that opens over a table's cell. GTK and Qt list it nowhere, and only say that it took the focus.

use super::super::bus::{Arg, Bus, Object};
use super::REGISTRY;
use super::walk::{Space, Walk};
use crate::Result;
use crate::element::{Element, Role};

pub fn follow_the_focus(bus: &mut Bus) -> Result<()> {
    const RULE: &str =
        "type='signal',interface='org.a11y.atspi.Event.Object',member='StateChanged',arg0='focused'";
    bus.call_the_bus("AddMatch", &[Arg::Text(RULE)]);
    // An app sends only the events that somebody has asked for.
    let registry = Object::new(REGISTRY, "/org/a11y/atspi/registry");
    bus.call(&registry, REGISTRY, "RegisterEvent", &[Arg::Text("object:state-changed:focused")]);
    bus.exchange().map(drop)
}

/// The latest few of an app's objects to take the focus. A cell may announce itself after its editor.
pub fn last_focused(bus: &Bus, app: &str) -> Vec<Object> {
    const MOST: usize = 3;
    let mut objects: Vec<Object> = Vec::new();
    for (sender, mut body) in bus.signals().filter(|(sender, _)| sender.owner == app) {
        let took_it = body.text().is_some_and(|state| state == "focused") && body.int() == Some(1);
        if took_it && objects.len() < MOST && !objects.contains(sender) {
            objects.push(sender.clone());
        }
    }
    objects
}

pub fn add_if_unlisted(
    bus: &mut Bus,
    focused: Vec<Object>,
    space: Space,
    tree: &mut Element<Object>,
) -> Result<()> {
    let unlisted = focused.into_iter().filter(|object| !holds(tree, object));
    let found = Walk::new(bus).read(unlisted.map(|object| Some((object, space))).collect())?;
    let is_an_editor = |one: &Element<_>| one.role.is_a_field() && one.focused && !one.rect.is_empty();
    let Some(editor) = found.into_iter().flatten().find(is_an_editor) else { return Ok(()) };
    if let Some(cell) = cell_under(tree, &editor).filter(|cell| !holds(cell, &editor.handle)) {
        cell.children.push(editor);
    }
    Ok(())
}

fn holds(tree: &Element<Object>, object: &Object) -> bool {
    tree.handle == *object || tree.children.iter().any(|child| holds(child, object))
}

/// An editor may grow to the right of its cell.
fn cell_under<'a>(
    tree: &'a mut Element<Object>,
    editor: &Element<Object>,
) -> Option<&'a mut Element<Object>> {
    let point =
        [editor.rect.x.saturating_add_unsigned(editor.rect.width.min(24) / 2), editor.rect.center()[1]];
    match tree.role {
        Role::Cell | Role::ListItem => tree.rect.contains(point).then_some(tree),
        _ => tree.children.iter_mut().find_map(|child| cell_under(child, editor)),
    }
}
