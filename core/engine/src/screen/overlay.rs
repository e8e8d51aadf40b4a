//! What lies over a page: modal dialogs, and banners that were dismissed in the demonstration.

use super::Tree;
use super::signals::name;
use crate::text::{fits, quoted, without_numbers};
use oaf_model::report::{Stop, StopKind};
use oaf_model::target::{Banner, Target};

const DIALOGS: [&str; 2] = ["dialog", "alertdialog"];
/// A banner or a question is a few paragraphs at most.
pub const MOST_NODES: usize = 400;
const MOST_QUESTION_CHARS: usize = 600;

/// The dialogs that block the page. A backdrop says nothing itself, but makes any dialog modal.
fn modals(tree: &Tree) -> Vec<usize> {
    let has_text = |at: usize| tree.subtree(at).any(|inside| !tree.node(inside).text.trim().is_empty());
    let has_backdrop = tree.all().any(|at| tree.node(at).modal && !has_text(at));
    let blocks = |&at: &usize| {
        let node = tree.node(at);
        (node.modal || (has_backdrop && DIALOGS.contains(&node.role.as_str()))) && has_text(at)
    };
    let mut modals: Vec<_> = tree.all().filter(blocks).collect();
    modals.dedup_by(|inner, outer| tree.subtree(*outer).contains(inner));
    modals
}

/// The modal dialogs that the control is not in.
pub fn modals_beside(tree: &Tree, control: usize) -> Vec<usize> {
    modals(tree).into_iter().filter(|&modal| !tree.subtree(modal).contains(&control)).collect()
}

/// What the dialog around a control says, without its buttons, or `*` if it is a form or a list.
pub fn question(tree: &Tree, control: usize) -> Option<String> {
    let modal = || tree.lineage(control).find(|&at| tree.node(at).modal);
    let dialog = tree.closest(control, &DIALOGS).or_else(modal)?;
    let inside = tree.subtree(dialog);
    let is_more = |at: usize| {
        (tree.is_field(at) && !tree.node(at).hidden)
            || ["row", "listitem", "option", "definition"].contains(&tree.node(at).role.as_str())
    };
    let buttons = inside.clone().filter(|&at| tree.is_pressable(at)).count();
    if inside.len() > MOST_NODES || buttons > 4 || inside.clone().any(is_more) {
        return Some("*".to_owned());
    }
    let is_prose =
        |at: &usize| !tree.lineage(*at).take_while(|&up| up > dialog).any(|up| tree.is_pressable(up));
    let texts: Vec<_> = inside.filter(is_prose).map(|at| tree.node(at).text.as_str()).collect();
    let text = crate::text::tidy(&texts.join(" "));
    Some(if text.is_empty() || text.chars().count() > MOST_QUESTION_CHARS { "*".to_owned() } else { text })
}

/// Refuses a control that lies behind, or in, a dialog that the demonstration did not show.
pub fn check(tree: &Tree, control: usize, target: &Target) -> Result<(), Stop> {
    let unknown = |text: &str| {
        let stop = Stop::new(StopKind::Screen, "a dialog that the demonstration did not show is open");
        let expected =
            if target.question.len() > 1 { quoted(&target.question) } else { "no such dialog".to_owned() };
        Err(stop.expected(expected, vec![quoted(text)]))
    };
    // A dialog's menus and suggestions are often drawn outside it.
    let is_in_a_menu = tree.closest(control, &["option", "listbox", "menu", "menuitem"]).is_some();
    let beside = modals_beside(tree, control);
    if let Some(&last) = beside.last().filter(|_| beside.len() > target.modals && !is_in_a_menu) {
        return unknown(&tree.text(last));
    }
    match question(tree, control).filter(|_| target.look_alikes.is_some()) {
        Some(text) if target.question.is_empty() && text != "*" => unknown(&text),
        Some(text) if !target.question.is_empty() && !fits(&target.question, &text) => unknown(&text),
        _ => Ok(()),
    }
}

pub fn describe(tree: &Tree, banner: usize, control: usize) -> Banner {
    let dismiss = name(tree, control);
    let class = if dismiss.is_empty() { tree.class(control) } else { String::new() };
    Banner { text: without_numbers(&tree.text(banner)), dismiss, class }
}

/// The control that dismisses the banner, if one that says the very same is showing.
pub fn find(tree: &Tree, banner: &Banner) -> Option<usize> {
    let dismisses = |at: &usize| {
        tree.is_pressable(*at)
            && !tree.node(*at).hidden
            && name(tree, *at) == banner.dismiss
            && (!banner.dismiss.is_empty() || tree.class(*at) == banner.class)
    };
    let is_in_it = |at: &usize| {
        let mut around = tree.lineage(*at).take_while(|&up| tree.subtree(up).len() <= MOST_NODES);
        around.any(|up| without_numbers(&tree.text(up)) == banner.text)
    };
    tree.all().filter(dismisses).find(is_in_it)
}
