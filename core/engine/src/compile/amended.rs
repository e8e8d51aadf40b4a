//! A run sets a field's whole text. So a demonstration that only added to a record's own text is
//! refused: a run would put that record's text in place of another's.

use super::entered::is_overwritten;
use super::{CompileError, Demo, Result};
use crate::screen::locate::{describe, label};
use crate::text::tidy;
use crate::value::{Decimal, display};
use oaf_model::recording::{ChangeKind, EventKind};

pub(super) fn refuse(demo: &Demo, end: usize) -> Result<()> {
    // A script's calls say what they add, and become steps that append.
    if !demo.recording.meta.calls.is_empty() {
        return Ok(());
    }
    match (0..end).find_map(|index| amended_field(demo, index)) {
        None => Ok(()),
        Some(field) => Err(CompileError(format!(
            "the task keeps text that was already in {field}, and a run would write it over another record's own. \
             Record again: select all of the field's text and type the whole value, or add a new note or comment instead"
        ))),
    }
}

/// What the field is called, if event `index` is the last of some edits that all kept what it first held.
fn amended_field(demo: &Demo, index: usize) -> Option<String> {
    let events = &demo.recording.events;
    let last = events.get(index).filter(|event| event.amends && event.widget.is_none() && !event.secret)?;
    let on_the_field = |at: &usize| {
        events[*at].kind == EventKind::Type
            && events[*at].uid == last.uid
            && demo.trees[*at].screen.document == demo.trees[index].screen.document
    };
    let edits: Vec<_> = (0..=index).filter(on_the_field).collect();
    if edits.iter().any(|at| !events[*at].amends) || is_overwritten(demo.recording, &demo.trees, index) {
        return None;
    }
    let tree = &demo.trees[*edits.first()?];
    let node = tree.by_uid(last.uid)?;
    let control = tree.control(node)?;
    let held = tidy(&control.value);
    let may_be_the_records = match control.kind.as_str() {
        "textarea" | "editable" => true,
        "text" | "search" | "email" | "tel" | "url" => is_stored(demo, &held),
        _ => false,
    };
    let is_text = held.chars().any(char::is_alphanumeric) && Decimal::parse(&held).is_none();
    (may_be_the_records && is_text && keeps(&held, &tidy(last.text.as_deref()?)))
        .then(|| label(&describe(tree, node), &demo.inputs))
}

/// A line that no existing row holds is the form's own beginning, such as `INV-`.
fn is_stored(demo: &Demo, held: &str) -> bool {
    let Some(store) = &demo.recording.store else { return true };
    let rows = store.changes.iter().flat_map(|change| &change.rows);
    let mut edited = rows.filter(|row| row.kind != ChangeKind::Added);
    let mut named = store.named.iter().flat_map(|named| named.row.values());
    edited.any(|row| row.row.values().any(|cell| keeps(held, &tidy(&display(cell)))))
        || named.any(|cell| tidy(&display(cell)) == held)
}

/// Whether `text` has all of `held`, or most of a long one, around what was typed.
fn keeps(held: &str, text: &str) -> bool {
    const LONG: usize = 12;
    let start = held.chars().zip(text.chars()).take_while(|(a, b)| a == b).count();
    let end = held.chars().rev().zip(text.chars().rev()).take_while(|(a, b)| a == b).count();
    let (kept, length) = (start + end, held.chars().count());
    text.contains(held) || kept >= length || (kept >= LONG && kept * 2 > length)
}

#[cfg(test)]
mod tests {
    use super::keeps;

    #[test]
    fn text_is_kept_wherever_the_typing_went() {
        let held = "Allergic to penicillin.";
        for text in [
            "Allergic to penicillin. Seen.",
            "Seen. Allergic to penicillin.",
            "Allergic to nuts and penicillin.",
            "Allergic to penicillin, and nuts.",
        ] {
            assert!(keeps(held, text), "{text}");
        }
        assert!(!keeps(held, "All clear."));
        assert!(!keeps(held, ""));
    }
}
