//! Adds to a reading what the engine has on a web page and a native window lacks.

use crate::bound::Reading;
use oaf_engine::screen::{Tree, row};
use oaf_engine::text::tidy;
use oaf_model::screen::{Choice, Node, Screen, TEXT, Uid};
use std::collections::BTreeMap;

/// Set in the uid of a node that repeats a selected cell. The rest is that cell's.
pub const ECHO: Uid = 1 << 31;
const ITEMS: [&str; 3] = ["row", "option", "treeitem"];

/// `values` may be among the options of a list that shows them only once it is opened.
pub fn dress(reading: &mut Reading, values: &[String]) {
    let screen = &mut reading.view.screen;
    // Its controls keep their uids for as long as the window lives.
    "window".clone_into(&mut screen.document);
    let mut groups = BTreeMap::new();
    for node in &mut screen.nodes {
        // Any dialog may be a question, whether or not it blocks the window.
        node.modal |= node.tag == "dialog";
        // A shortcut goes to the window, which must be found whatever its title.
        if node.id.is_empty() && ["main", "dialog"].contains(&node.tag.as_str()) {
            node.id = format!("{}_window", node.tag);
        }
        let Some(control) = node.control.as_mut().filter(|control| control.kind != "button") else {
            continue;
        };
        if control.field.is_empty() {
            control.field = match control.kind.as_str() {
                "radio" => groups.entry(node.parent).or_insert_with(|| slug(&control.label)).clone(),
                _ => slug(&control.label),
            };
        }
        if control.kind == "select" && control.options.is_empty() {
            let others = values.iter().filter(|value| **value != control.value);
            let choice = |value: &String| Choice { value: value.clone(), label: tidy(value) };
            control.options = std::iter::once(&control.value).chain(others).map(choice).collect();
        }
    }
    echo_selection(screen);
}

/// `Claim amount:` is `claim_amount`.
pub fn slug(label: &str) -> String {
    let words = label.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// In a grid, only the selection says which record is open. The engine reads that in no list, so it is
/// repeated in a side panel, which counts only where nothing else names the record.
fn echo_selection(screen: &mut Screen) {
    let tree = Tree::new(screen);
    let is_selected = |&at: &usize| {
        ITEMS.contains(&tree.node(at).role.as_str())
            && (tree.node(at).selected
                || tree.children(at).any(|cell| tree.node(cell).role == "cell" && tree.node(cell).selected))
    };
    let mut said: BTreeMap<(Option<usize>, String), (Node, Vec<String>)> = BTreeMap::new();
    for item in tree.all().filter(is_selected) {
        let list = tree.closest(item, &["table", "listbox", "tree"]);
        let tag = echo_tag(&tree, item);
        for (order, (cell, text)) in row::parts(&tree, item).into_iter().take(26).enumerate() {
            let heading = row::column_heading(&tree, cell);
            // The engine trusts no name with a digit in it.
            let name =
                if heading.is_empty() { char::from(b'a' + order as u8).to_string() } else { slug(&heading) };
            let name = format!("selected_{}_{}", tree.node(item).role, name.replace(char::is_numeric, ""));
            let echo = Node { uid: tree.node(cell).uid | ECHO, tag: tag.clone(), ..Node::default() };
            said.entry((list, name)).or_insert((echo, Vec::new())).1.push(text);
        }
    }
    if said.is_empty() {
        return;
    }
    let panel = screen.nodes.len();
    screen.nodes.push(Node {
        uid: ECHO,
        tag: "aside".into(),
        role: "complementary".into(),
        ..Node::default()
    });
    for ((_, id), (echo, texts)) in said {
        // Several selected rows name no one record.
        let text = texts.join("_");
        screen.nodes.push(Node { parent: panel, id, ..echo });
        screen.nodes.push(Node { parent: screen.nodes.len() - 1, tag: TEXT.into(), text, ..Node::default() });
    }
}

/// Where one cell is selected, the tag names its column. With another column's cell the engine then finds no
/// record open, rather than entering the value there.
fn echo_tag(tree: &Tree, item: usize) -> String {
    let cells = tree.children(item).filter(|&at| tree.node(at).role == "cell");
    let selected: Vec<_> = cells.enumerate().filter(|&(_, at)| tree.node(at).selected).collect();
    let [(order, cell)] = selected[..] else { return "output".to_owned() };
    match slug(&row::column_heading(tree, cell)) {
        heading if heading.is_empty() => format!("output-{order}"),
        heading => format!("output-{heading}"),
    }
}

pub fn forget_selection(screen: &mut Screen) {
    let panel = screen.nodes.iter().position(|node| node.uid == ECHO);
    screen.nodes.truncate(panel.unwrap_or(screen.nodes.len()));
}

impl Reading {
    pub fn tree(&self) -> Tree<'_> {
        Tree::new(&self.view.screen)
    }

    pub fn node(&self, uid: Uid) -> Option<&Node> {
        self.view.screen.nodes.iter().find(|node| node.uid == uid && node.tag != TEXT)
    }

    /// On pixels, a dialog is no window of its own.
    pub fn modals(&self) -> usize {
        self.view.screen.nodes.iter().filter(|node| node.modal).count()
    }

    pub fn value(&self, uid: Uid) -> Option<&str> {
        Some(&self.node(uid)?.control.as_ref()?.value)
    }

    /// All that an element shows, to tell whether it has changed.
    pub fn state(&self, uid: Uid) -> Option<(String, String, bool)> {
        let tree = self.tree();
        let at = tree.by_uid(uid)?;
        let is_a_window = ["main", "dialog"].contains(&tree.node(at).tag.as_str());
        let says = if is_a_window { String::new() } else { tree.says(at) };
        Some((tree.name(at), says, tree.control(at).is_some_and(|control| control.checked)))
    }

    /// The text of the list item that the element lies in.
    pub fn item(&self, uid: Uid) -> Option<String> {
        let tree = self.tree();
        tree.closest(tree.by_uid(uid)?, &ITEMS).map(|item| tree.text(item))
    }

    /// The names of its buttons and menu items that are disabled, or else enabled.
    pub fn buttons(&self, disabled: bool) -> Vec<String> {
        let is_one =
            |node: &&Node| ["button", "menuitem"].contains(&node.role.as_str()) && !node.name.is_empty();
        let buttons = self.view.screen.nodes.iter().filter(is_one);
        buttons.filter(|node| node.disabled == disabled).map(|node| node.name.clone()).collect()
    }
}
