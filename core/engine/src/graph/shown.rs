//! Whether a screen shows what a branch answers.

use crate::inputs::Inputs;
use crate::screen::locate::locate;
use crate::screen::{Tree, overlay};
use crate::text::{fits, has_digit, tidy};
use oaf_model::workflow::{Step, When};
use std::collections::BTreeSet;

const MOST_CHARS: usize = 600;
/// A name or a drug that is nowhere else on the screen. More than that is news.
const MOST_STRANGE_WORDS: usize = 3;

/// The control of a step with the condition `Shown` is there, free to use, and beside the text that was taught.
pub fn is_shown(tree: &Tree, head: &Step, inputs: &Inputs) -> bool {
    let Some(When::Shown { says }) = &head.when else { return false };
    let Ok(found) = locate(tree, &head.target, inputs) else { return false };
    let says_it = |(around, text): (usize, String)| {
        let outside =
            tree.all().filter(|at| !tree.subtree(around).contains(at)).map(|at| &tree.node(at).text);
        let known = outside.chain(inputs.params.values()).chain(inputs.facts.values()).chain([says]);
        let known: BTreeSet<_> = known.flat_map(|text| words(text)).collect();
        let strange = words(&text).filter(|word| !has_digit(word) && !known.contains(word));
        fits(says, &text) && strange.count() <= MOST_STRANGE_WORDS
    };
    overlay::check(tree, found.node, &head.target).is_ok()
        && (says.is_empty() || prose(tree, found.node).is_some_and(says_it))
}

/// The dialog around a control, or else the nearest element with words beside it, and those words.
pub(crate) fn prose(tree: &Tree, control: usize) -> Option<(usize, String)> {
    let is_a_control = |at: usize| tree.is_pressable(at) || tree.control(at).is_some();
    let of = |around: usize| {
        let is_prose = |at: &usize| !tree.lineage(*at).take_while(|&up| up > around).any(is_a_control);
        let texts: Vec<_> =
            tree.subtree(around).filter(is_prose).map(|at| tree.node(at).text.as_str()).collect();
        (around, tidy(&texts.join(" ")))
    };
    let ancestors =
        || tree.lineage(control).skip(1).take_while(|&up| tree.subtree(up).len() <= overlay::MOST_NODES);
    let dialog = ancestors().find(|&up| tree.node(up).role.ends_with("dialog"));
    let dialog = dialog.or_else(|| ancestors().find(|&up| tree.node(up).modal));
    let found = dialog.map(of).or_else(|| ancestors().map(of).find(|(_, text)| !text.is_empty()));
    found.filter(|(_, text)| !text.is_empty() && text.chars().count() <= MOST_CHARS)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
