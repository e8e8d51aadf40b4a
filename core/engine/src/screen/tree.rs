//! A [`Screen`] with its structure worked out. Nodes are named by index.

use crate::text::tidy;
use oaf_model::screen::{Choice, Control, Node, Screen, TEXT, Uid};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

const LANDMARKS: [&str; 7] =
    ["main", "navigation", "complementary", "banner", "contentinfo", "dialog", "alertdialog"];

/// A heading inside one of these says nothing about what follows it.
const PARTS: [&str; 6] = ["section", "fieldset", "article", "aside", "nav", "form"];

fn is_a_heading(node: &Node) -> bool {
    node.role == "heading" || node.tag == "legend"
}

/// The row that holds a table's column headings, and those headings.
type Columns = Rc<(usize, Vec<String>)>;

pub struct Tree<'a> {
    pub screen: &'a Screen,
    /// One past each node's last descendant.
    ends: Vec<usize>,
    /// The nearest heading or legend before each node.
    last_headings: Vec<Option<usize>>,
    /// The same, leaving out those of a part of the page that has ended.
    headings: Vec<Option<usize>>,
    /// Of each table that has been asked about.
    pub(super) columns: RefCell<BTreeMap<usize, Columns>>,
}

impl<'a> Tree<'a> {
    pub fn new(screen: &'a Screen) -> Self {
        let count = screen.nodes.len();
        let (last_headings, headings) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut tree = Self {
            screen,
            ends: (1..=count).collect(),
            last_headings,
            headings,
            columns: RefCell::default(),
        };
        for index in (0..count).rev() {
            if let Some(parent) = tree.parent(index) {
                tree.ends[parent] = tree.ends[parent].max(tree.ends[index]);
            }
        }
        let (mut last, mut heading) = (None, None);
        let mut open_parts: Vec<(usize, Option<usize>)> = Vec::new();
        for (index, node) in screen.nodes.iter().enumerate() {
            while let Some((_, outer)) = open_parts.pop_if(|(end, _)| *end <= index) {
                heading = outer;
            }
            tree.last_headings.push(last);
            tree.headings.push(heading);
            if is_a_heading(node) {
                (last, heading) = (Some(index), Some(index));
            } else if PARTS.contains(&node.tag.as_str()) || node.role == "dialog" {
                open_parts.push((tree.ends[index], heading));
            }
        }
        tree
    }

    pub fn node(&self, index: usize) -> &'a Node {
        &self.screen.nodes[index]
    }

    pub fn control(&self, index: usize) -> Option<&'a Control> {
        self.node(index).control.as_deref()
    }

    pub fn all(&self) -> Range<usize> {
        0..self.ends.len()
    }

    pub fn by_uid(&self, uid: Uid) -> Option<usize> {
        self.screen.nodes.iter().position(|node| node.uid == uid && node.tag != TEXT)
    }

    /// A parent always comes first, so even a damaged screen has no cycle.
    pub fn parent(&self, index: usize) -> Option<usize> {
        Some(self.node(index).parent).filter(|parent| *parent < index)
    }

    /// The node, then its ancestors.
    pub fn lineage(&self, index: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(index), |&at| self.parent(at))
    }

    /// The node and its descendants.
    pub fn subtree(&self, index: usize) -> Range<usize> {
        index..self.ends[index]
    }

    pub fn children(&self, index: usize) -> impl Iterator<Item = usize> + '_ {
        let within = move |at: usize| Some(at).filter(|at| *at < self.ends[index]);
        std::iter::successors(within(index + 1), move |&at| within(self.ends[at]))
    }

    pub fn closest(&self, index: usize, roles: &[&str]) -> Option<usize> {
        self.lineage(index).find(|&at| roles.contains(&self.node(at).role.as_str()))
    }

    /// The tidy text of the subtree. What fields hold is no part of it.
    pub fn text(&self, index: usize) -> String {
        let mut text = String::new();
        let mut open_blocks: Vec<usize> = Vec::new();
        for at in self.subtree(index) {
            while open_blocks.pop_if(|end| *end <= at).is_some() {
                text.push(' ');
            }
            let node = self.node(at);
            if node.tag == TEXT {
                text.push_str(&node.text);
            } else if !node.inline {
                text.push(' ');
                open_blocks.push(self.ends[at]);
            }
        }
        tidy(&text)
    }

    /// What a field holds, or else the element's text.
    pub fn says(&self, index: usize) -> String {
        match self.control(index).filter(|_| self.is_field(index)) {
            Some(control) => tidy(&control.value),
            None => self.text(index),
        }
    }

    /// A form control that is not a button.
    pub fn is_field(&self, index: usize) -> bool {
        self.control(index)
            .is_some_and(|control| !["submit", "button", "reset", "image"].contains(&control.kind.as_str()))
    }

    pub fn is_pressable(&self, index: usize) -> bool {
        const ROLES: [&str; 10] = [
            "button", "link", "tab", "menuitem", "option", "treeitem", "switch", "checkbox", "radio",
            "combobox",
        ];
        let node = self.node(index);
        node.pressable
            || node.tag == "summary"
            || (node.role != "textbox" && ROLES.contains(&node.role.as_str()))
    }

    /// What a person would call it, without the marks that forms put after a label.
    pub fn name(&self, index: usize) -> String {
        let node = self.node(index);
        let name = match self.control(index).filter(|_| self.is_field(index) || node.name.is_empty()) {
            Some(control) => &control.label,
            None => &node.name,
        };
        tidy(name.replace('*', " ").trim_end_matches([':', ' ']))
    }

    pub fn section(&self, index: usize) -> String {
        self.headings[index].map(|heading| self.text(heading)).unwrap_or_default()
    }

    pub fn last_heading(&self, index: usize) -> String {
        self.last_headings[index].map(|heading| self.text(heading)).unwrap_or_default()
    }

    pub fn headings(&self) -> impl Iterator<Item = usize> + '_ {
        self.all().filter(|&at| is_a_heading(self.node(at)))
    }

    pub fn is_the_first_heading(&self, index: usize) -> bool {
        self.headings[index].is_none()
    }

    /// Under no heading but the page's own.
    pub fn is_under_the_title(&self, index: usize) -> bool {
        // One that lies deep within an earlier block, as a card's title does, heads that block only.
        const DEEPEST_HEADER: usize = 3;
        let depth =
            |heading| self.lineage(heading).take_while(|&up| !self.subtree(up).contains(&index)).count();
        self.headings[index]
            .is_none_or(|heading| self.node(heading).tag == "h1" || depth(heading) > DEEPEST_HEADER)
    }

    /// A page may gain or lose its `main` landmark and stay the same page.
    pub fn is_in_region(&self, index: usize, region: &str) -> bool {
        let own = self.region(index);
        own == region || [own, region].iter().all(|one| ["", "main"].contains(one))
    }

    pub fn region(&self, index: usize) -> &'a str {
        self.closest(index, &LANDMARKS).map_or("", |landmark| &self.node(landmark).role)
    }

    pub fn path(&self, index: usize) -> String {
        let mut tags: Vec<_> = self.lineage(index).take(4).map(|at| self.node(at).tag.as_str()).collect();
        tags.reverse();
        tags.join(">")
    }

    /// Its classes, without those that look generated.
    pub fn class(&self, index: usize) -> String {
        let mut classes: Vec<_> = self
            .node(index)
            .class
            .split_whitespace()
            .filter(|class| !crate::text::has_digit(class))
            .collect();
        classes.sort_unstable();
        classes.join(" ")
    }

    pub fn form(&self, index: usize) -> Option<usize> {
        self.lineage(index).find(|&at| self.node(at).tag == "form")
    }

    /// The options of a select, or the buttons of a radio group, each with the node that takes the input.
    pub fn choices(&self, index: usize) -> Vec<(usize, Choice)> {
        let Some(control) = self.control(index) else { return Vec::new() };
        if control.kind != "radio" {
            return control.options.iter().map(|option| (index, option.clone())).collect();
        }
        let scope = self.form(index).map_or(self.all(), |form| self.subtree(form));
        let in_group = |at: usize| {
            let other =
                self.control(at).filter(|other| other.kind == "radio" && other.field == control.field)?;
            Some((at, Choice { value: other.value.clone(), label: self.name(at) }))
        };
        scope.filter(|&at| at == index || !control.field.is_empty()).filter_map(in_group).collect()
    }

    /// The elements within `scope` whose text shows `value` whole, each as small as it can be.
    pub fn holders(&self, scope: Range<usize>, value: &str) -> Vec<usize> {
        let says_it = |at: &usize| {
            self.node(*at).tag == TEXT && crate::text::mentions(&tidy(&self.node(*at).text), value)
        };
        let mut holders: Vec<_> =
            scope.clone().filter(says_it).filter_map(|at| self.holder(at, scope.start)).collect();
        holders.dedup();
        holders.retain(|&holder| crate::text::mentions(&self.text(holder), value));
        holders
    }

    /// The element that a text belongs to. A search result may wrap just the matching part of a
    /// longer id in a highlight, so a highlight alone never counts.
    pub fn holder(&self, text: usize, top: usize) -> Option<usize> {
        let mut at = self.parent(text)?;
        while let Some(parent) = self.parent(at).filter(|_| at > top && self.node(at).inline) {
            let highlight = ["mark", "b", "strong", "em", "i", "u"].contains(&self.node(at).tag.as_str())
                && self.node(at).id.is_empty()
                && self.node(at).class.is_empty()
                && crate::text::mentions(&self.text(parent), &self.text(at));
            if !highlight && self.text(parent) != self.text(at) {
                break;
            }
            at = parent;
        }
        Some(at)
    }
}
