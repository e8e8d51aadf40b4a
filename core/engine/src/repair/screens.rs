//! Altered copies of a screen. Each is `None` where it would say nothing about this control.

use super::walk::Sight;
use crate::screen::Tree;
use crate::screen::locate::interchangeable;
use crate::text::replace_whole;
use oaf_model::screen::{Node, Screen, TEXT};
use oaf_model::target::{Signal, Target};

/// Harmless changes, each with its name and where the control is afterwards. `word` is the seed.
pub(super) fn drifted(sight: &Sight, target: &Target, word: &str) -> Vec<(&'static str, Screen, usize)> {
    let (screen, at) = (sight.screen, sight.found.node);
    let notice = Node { role: "complementary".into(), ..element("aside", 0) };
    let mut all = Vec::new();
    if at > 0 {
        all.push(("shifted", inserted(screen, 1, vec![notice, text(word, 1)]), at + 2));
    }
    // A control that only its looks or its id tell from another is rightly lost with them.
    let survives = |lost: &[Signal]| {
        let is_firm = |signal: &Signal| {
            !lost.contains(signal) && ![Signal::Class, Signal::Path, Signal::NumberedId].contains(signal)
        };
        !target.name.is_empty()
            && target.line.is_none()
            && target
                .look_alikes
                .as_ref()
                .is_some_and(|all| all.iter().all(|apart| apart.iter().any(is_firm)))
    };
    if survives(&[]) {
        let mut restyled = screen.clone();
        restyled.nodes.iter_mut().for_each(|node| node.class += &format!(" theme-{word}"));
        all.push(("restyled", restyled, at));
    }
    if survives(&[]) && sight.found.row.is_none() && at > 0 && !screen.nodes[at].role.is_empty() {
        let wrapper = Node { inline: true, ..element("x-wrapper", screen.nodes[at].parent) };
        let mut wrapped = inserted(screen, at, vec![wrapper]);
        wrapped.nodes[at + 1].parent = at;
        all.push(("wrapped", wrapped, at + 1));
    }
    if survives(&[Signal::Id]) && !target.id.is_empty() {
        let mut renumbered = screen.clone();
        word.clone_into(&mut renumbered.nodes[at].id);
        all.push(("new_id", renumbered, at));
    }
    all
}

/// With a second control, or a second row, that is the same to look at and leads elsewhere.
pub(super) fn doubled(sight: &Sight, target: &Target) -> Option<Screen> {
    let tree = Tree::new(sight.screen);
    let original = tree.subtree(sight.found.row.unwrap_or(sight.found.node));
    // These go by their place, by their group, or by a heading that would stand between the two.
    let is_told_apart = target.line.is_some()
        || tree.node(sight.found.node).role == "radio"
        || tree.headings().any(|heading| original.contains(&heading));
    if original.start == 0 || (sight.found.row.is_none() && is_told_apart) {
        return None;
    }
    let copy = |at: usize| {
        let mut node = tree.node(at).clone();
        node.parent += if at == original.start { 0 } else { original.len() };
        if !node.href.is_empty() {
            node.href += "#twin";
        }
        if let Some(control) = node.control.as_deref_mut().filter(|control| control.kind == "submit") {
            "button".clone_into(&mut control.kind);
        }
        node
    };
    Some(inserted(sight.screen, original.end, original.clone().map(copy).collect()))
}

/// Without the control, its wrappers, and any other that does the same.
pub(super) fn emptied(sight: &Sight, target: &Target) -> Option<Screen> {
    let (tree, at, mut screen) = (Tree::new(sight.screen), sight.found.node, sight.screen.clone());
    let own = tree.text(at);
    let wrappers = tree.lineage(at).take_while(|&up| !own.is_empty() && tree.text(up) == own);
    let equals = tree.all().filter(|&other| interchangeable(&tree, at, other));
    tree.subtree(at).chain(wrappers).chain(equals).for_each(|gone| screen.nodes[gone].hidden = true);
    target.line.is_none().then_some(screen)
}

/// With a modal dialog that nobody was shown. A menu may be drawn outside its dialog, so a run lets that be.
pub(super) fn interrupted(sight: &Sight, word: &str) -> Option<Screen> {
    let (tree, end) = (Tree::new(sight.screen), sight.screen.nodes.len());
    let dialog = Node { role: "dialog".into(), modal: true, ..element("dialog", 0) };
    let is_in_a_menu = tree.closest(sight.found.node, &["option", "listbox", "menu", "menuitem"]).is_some();
    (!is_in_a_menu).then(|| inserted(sight.screen, end, vec![dialog, text(&format!("Warning {word}"), end)]))
}

/// With a look-alike wherever it shows `key`.
pub(super) fn of_another_record(screen: &Screen, key: &str) -> Option<Screen> {
    let (mut other, look_alike) = (screen.clone(), format!("{key}1"));
    let texts = other.nodes.iter_mut().flat_map(|node| {
        let value = node.control.as_deref_mut().map(|control| &mut control.value);
        [&mut node.text, &mut node.name].into_iter().chain(value)
    });
    texts.chain([&mut other.url]).for_each(|text| *text = replace_whole(text, key, &look_alike));
    (other != *screen).then_some(other)
}

/// The parents of `nodes` are given as they will be afterwards.
fn inserted(screen: &Screen, at: usize, nodes: Vec<Node>) -> Screen {
    let mut screen = screen.clone();
    for node in screen.nodes.iter_mut().filter(|node| node.parent >= at) {
        node.parent = node.parent.saturating_add(nodes.len());
    }
    screen.nodes.splice(at..at, nodes);
    screen
}

fn element(tag: &str, parent: usize) -> Node {
    Node { tag: tag.to_owned(), parent, ..Node::default() }
}

fn text(text: &str, parent: usize) -> Node {
    Node { text: text.to_owned(), ..element(TEXT, parent) }
}
