//! A switch or checkbox that the page draws itself. A click flips it, so a run must know the state that was meant.

use super::Tape;
use oaf_model::recording::EventKind;

/// A click on one, or on its label, becomes the state that it gave.
pub(super) fn fold(tape: &mut Tape, at: usize) -> Option<()> {
    let (tree, clicked) = (&tape.trees[at], tape.node(at).filter(|_| tape.is_click(at))?);
    let is_a_switch = |node: &usize| {
        tree.node(*node).tag != "input"
            && tree.control(*node).is_some_and(|control| control.kind == "checkbox")
    };
    let by_label = || {
        let label = tree.lineage(clicked).take(3).find(|up| tree.node(*up).tag == "label")?;
        let (around, text) = (tree.parent(label)?, tree.text(label).replace('*', " "));
        let text = crate::text::tidy(text.trim_end_matches([':', ' ']));
        let mut named = tree.subtree(around).filter(is_a_switch).filter(|one| tree.name(*one) == text);
        named.next().filter(|_| named.next().is_none())
    };
    let switch = Some(clicked).filter(is_a_switch).or_else(by_label)?;
    let (node, control) = (tree.node(switch), tree.control(switch)?);
    let event = &mut tape.events[at];
    event.param = tape.params.iter().find(|name| **name == control.field || **name == node.id).cloned();
    (event.kind, event.uid, event.text) = (EventKind::Check, node.uid, Some((!control.checked).to_string()));
    Some(())
}
