//! Native controls in the tags and roles of a web page, so that locating and identity are written once.

use super::{Element, Role, layout};
use crate::types::{Placed, Rect, View, Window};
use oaf_model::screen::{Choice, Control, Node, TEXT, Uid};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

/// Past this many, the uids of elements that are no longer shown are forgotten.
const MOST_UIDS: usize = 100_000;

#[derive(PartialEq, Eq, Hash)]
enum Key<Handle> {
    Native(Handle),
    /// A row or a heading that the toolkit has no element for, by its parent and a number.
    Made(Uid, i64),
}

/// Keeps each element's uid from one reading to the next.
pub struct Reader<Handle> {
    uids: HashMap<Key<Handle>, Uid>,
    last_uid: Uid,
    handles: HashMap<Uid, Handle>,
    view: View,
    /// How far the window's focused element so far is to be believed.
    focus_claim: u8,
    /// The words that label a field of the window being read.
    labels: HashSet<String>,
}

impl<Handle> Default for Reader<Handle> {
    fn default() -> Self {
        let (uids, handles, view, labels) = Default::default();
        Self { uids, last_uid: 0, focus_claim: 0, handles, view, labels }
    }
}

/// Where the next node goes: under which node, and cut to which part of which window.
#[derive(Clone, Copy)]
struct Within {
    parent: usize,
    place: Placed,
}

impl<Handle: Clone + Eq + Hash> Reader<Handle> {
    /// The main window first, each with the element at its root.
    pub fn view<'a>(&mut self, windows: impl IntoIterator<Item = (&'a Window, Element<Handle>)>) -> View {
        self.handles.clear();
        let uid = self.uid(Key::Made(0, 0));
        self.view.screen.nodes.push(Node { uid, tag: "html".to_owned(), ..Node::default() });
        for (order, (window, root)) in windows.into_iter().enumerate() {
            self.add_window(window, root, order == 0);
        }
        if self.uids.len() > MOST_UIDS {
            self.uids.retain(|_, kept| *kept == uid || self.view.places.contains_key(kept));
        }
        std::mem::take(&mut self.view)
    }

    /// Of an element in the latest view. `None` for a row or a heading that was made here.
    pub fn handle(&self, uid: Uid) -> Option<&Handle> {
        self.handles.get(&uid)
    }

    fn uid(&mut self, key: Key<Handle>) -> Uid {
        *self.uids.entry(key).or_insert_with(|| {
            self.last_uid += 1;
            self.last_uid
        })
    }

    fn add_window(&mut self, window: &Window, mut root: Element<Handle>, is_main: bool) {
        layout::arrange(&mut root);
        layout::label_fields(&mut root);
        self.labels.clear();
        // In a window further to the front, anything but a tab outranks what came before.
        self.focus_claim = self.focus_claim.min(2);
        note_labels(&root, &mut self.labels);
        let (tag, role) = match (is_main, window.is_popup) {
            (true, _) => ("main", "main"),
            (false, true) => ("div", ""),
            (false, false) => ("dialog", "dialog"),
        };
        let node = Node { modal: root.modal && tag == "dialog", overlays: !is_main, ..node(tag, role) };
        let top = Within { parent: 0, place: Placed { window: window.id, rect: window.rect } };
        let key = Key::Made(0, window.id.cast_signed());
        let within = self.push(key, node, window.rect, top);
        if is_main {
            self.view.screen.title.clone_from(&window.title);
        }
        if !window.is_popup {
            self.add_heading(if is_main { "h1" } else { "h2" }, &window.title, within);
        }
        if matches!(root.role, Role::Group | Role::Dialog | Role::Section) {
            root.children.iter().for_each(|child| self.add(child, within));
        } else {
            self.add(&root, within);
        }
    }

    fn push(&mut self, key: Key<Handle>, node: Node, rect: Rect, within: Within) -> Within {
        let mut uid = self.uid(key);
        // A toolkit may list one element twice.
        while self.view.places.contains_key(&uid) {
            uid = self.uid(Key::Made(uid, i64::MIN));
        }
        self.view.places.insert(uid, Placed { rect: rect.within(within.place.rect), ..within.place });
        self.view.screen.nodes.push(Node { uid, parent: within.parent, ..node });
        Within { parent: self.view.screen.nodes.len() - 1, ..within }
    }

    fn uid_of(&self, within: Within) -> Uid {
        self.view.screen.nodes[within.parent].uid
    }

    fn add_text(&mut self, words: &str, within: Within) {
        let text = tidy(words);
        if !text.is_empty() {
            self.view.screen.nodes.push(Node { parent: within.parent, text, inline: true, ..node(TEXT, "") });
        }
    }

    fn add_heading(&mut self, tag: &str, words: &str, within: Within) {
        if !words.trim().is_empty() {
            let key = Key::Made(self.uid_of(within), -1);
            let heading = self.push(key, node(tag, "heading"), Rect::default(), within);
            self.add_text(words, heading);
        }
    }

    fn add(&mut self, element: &Element<Handle>, within: Within) {
        let role = element.role;
        let mut node = describe(element);
        let words = tidy(element.words());
        if role == Role::Label && (words.ends_with(':') || self.labels.contains(&words)) {
            node.tag = "label".to_owned();
        }
        let mut inside = self.push(Key::Native(element.handle.clone()), node, element.rect, within);
        let uid = self.uid_of(inside);
        self.handles.insert(uid, element.handle.clone());
        // Qt also calls each current tab and cell focused, wherever the keys go.
        let claim = match role {
            Role::Tab | Role::Group | Role::Table | Role::List | Role::Tree | Role::TabList => 1,
            Role::Cell | Role::Row | Role::ListItem | Role::TreeItem => 2,
            _ => 3,
        };
        if element.focused && claim >= self.focus_claim {
            (self.view.focused, self.focus_claim) = (Some(uid), claim);
        }
        if element.scroll.is_some() || matches!(role, Role::Table | Role::List | Role::Tree) {
            inside.place.rect = element.rect.within(within.place.rect);
        }
        match role {
            _ if role.is_a_field() => return,
            Role::Table => return self.add_rows(element, inside),
            Role::Section | Role::Dialog => self.add_heading("h3", &element.name, inside),
            Role::Label | Role::Heading | Role::Button | Role::Link | Role::ColumnHeader
                if !words.is_empty() =>
            {
                return self.add_text(&words, inside);
            }
            Role::MenuItem | Role::Tab | Role::TreeItem => self.add_text(&words, inside),
            Role::Cell | Role::ListItem | Role::Row | Role::StatusBar if !has_words(&element.children) => {
                self.add_text(&words, inside);
            }
            _ => {}
        }
        let repeats = |child: &&Element<Handle>| {
            matches!(role, Role::MenuItem | Role::Tab | Role::TreeItem | Role::Section)
                && child.role == Role::Label
                && tidy(child.words()) == words
        };
        element.children.iter().filter(|child| !repeats(child)).for_each(|child| self.add(child, inside));
    }

    fn add_rows(&mut self, table: &Element<Handle>, mut within: Within) {
        const HEADER: i64 = i64::MIN + 1;
        let mut rows: BTreeMap<i64, Vec<&Element<Handle>>> = BTreeMap::new();
        let mut others = Vec::new();
        for child in &table.children {
            match child.role {
                Role::ColumnHeader => rows.entry(HEADER).or_default().push(child),
                Role::Cell => {
                    rows.entry(child.row.map_or(child.rect.y.into(), i64::from)).or_default().push(child)
                }
                _ => others.push(child),
            }
        }
        let whole = within;
        for (number, cells) in rows {
            let rect = cells.iter().fold(Rect::default(), |all, cell| all.around(cell.rect));
            let row = Node { selected: cells.iter().any(|cell| cell.selected), ..node("tr", "row") };
            let row = self.push(Key::Made(self.uid_of(within), number), row, rect, within);
            cells.into_iter().for_each(|cell| self.add(cell, row));
            if number == HEADER && !rect.is_empty() {
                // A row that has scrolled under the headings is out of view.
                let below = Rect { y: rect.y.saturating_add_unsigned(rect.height), ..within.place.rect };
                within.place.rect = below.within(within.place.rect);
            }
        }
        others.into_iter().for_each(|other| self.add(other, whole));
    }
}

fn tidy(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn has_words<H>(elements: &[Element<H>]) -> bool {
    let speaks = |one: &Element<H>| {
        one.role != Role::Image && one.role != Role::Group && !one.words().trim().is_empty()
    };
    elements.iter().any(|one| speaks(one) || has_words(&one.children))
}

fn note_labels<H>(element: &Element<H>, labels: &mut HashSet<String>) {
    labels.extend(Some(tidy(&element.label)).filter(|label| !label.is_empty()));
    element.children.iter().for_each(|child| note_labels(child, labels));
}

fn node(tag: &str, role: &str) -> Node {
    Node { tag: tag.to_owned(), role: role.to_owned(), ..Node::default() }
}

/// The first text inside, for a button that is made of parts.
fn called<H>(element: &Element<H>) -> String {
    let own = Some(tidy(element.words())).filter(|name| !name.is_empty());
    let is_text = |child: &&Element<H>| matches!(child.role, Role::Label | Role::Group);
    let inner = || element.children.iter().filter(is_text).map(called).find(|name| !name.is_empty());
    own.or_else(inner).unwrap_or_else(|| tidy(&element.label))
}

fn describe<H>(element: &Element<H>) -> Node {
    let (tag, role, kind) = match element.role {
        Role::Group => ("div", "", ""),
        Role::Section => ("fieldset", "group", ""),
        Role::Dialog => ("dialog", "dialog", ""),
        Role::Label => ("p", "", ""),
        Role::Heading => ("h3", "heading", ""),
        Role::Image => ("img", "img", ""),
        Role::Button => ("button", "button", "button"),
        Role::Link => ("a", "link", ""),
        Role::TextField | Role::TextArea if element.password => ("input", "textbox", "password"),
        Role::TextField => ("input", "textbox", "text"),
        Role::TextArea => ("textarea", "textbox", "textarea"),
        Role::CheckBox => ("input", "checkbox", "checkbox"),
        Role::Radio => ("input", "radio", "radio"),
        Role::Select => ("select", "combobox", "select"),
        Role::List => ("ul", "listbox", ""),
        Role::ListItem => ("li", "option", ""),
        Role::Table => ("table", "table", ""),
        Role::Row => ("tr", "row", ""),
        Role::Cell => ("td", "cell", ""),
        Role::ColumnHeader => ("th", "columnheader", ""),
        Role::Tree => ("ul", "tree", ""),
        Role::TreeItem => ("li", "treeitem", ""),
        Role::MenuBar => ("div", "menubar", ""),
        Role::Menu => ("div", "menu", ""),
        Role::MenuItem => ("div", "menuitem", ""),
        Role::TabList => ("div", "tablist", ""),
        Role::Tab => ("div", "tab", ""),
        Role::Toolbar => ("div", "toolbar", ""),
        Role::StatusBar => ("div", "status", ""),
    };
    let is_named = ["button", "link", "menuitem", "tab", "option", "treeitem"].contains(&role);
    Node {
        name: if is_named { called(element) } else { String::new() },
        id: element.id.clone(),
        disabled: element.disabled,
        selected: element.selected,
        modal: element.modal && element.role == Role::Dialog,
        scroll: element.scroll,
        control: (!kind.is_empty()).then(|| Box::new(control(element, kind))),
        ..node(tag, role)
    }
}

fn control<H>(element: &Element<H>, kind: &str) -> Control {
    let kind = kind.to_owned();
    let value = match element.role {
        Role::Button => return Control { kind, ..Control::default() },
        Role::Radio => tidy(&element.label),
        Role::CheckBox => String::new(),
        _ if element.password => "•".repeat(element.value.chars().count()),
        _ => element.value.replace("\r\n", "\n"),
    };
    let choice = |option: &String| Choice { value: option.clone(), label: tidy(option) };
    Control {
        kind,
        value,
        label: tidy(&element.label),
        checked: element.checked,
        read_only: element.read_only,
        secret: element.password,
        options: element.options.iter().filter(|option| !option.is_empty()).map(choice).collect(),
        ..Control::default()
    }
}
