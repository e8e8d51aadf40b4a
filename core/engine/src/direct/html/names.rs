//! What an element is and what it is called. It follows `names.js` of the browser adapter.

use super::{Attributes, Open, Page, is_in};
use crate::screen::Tree;
use crate::text::tidy;
use oaf_model::screen::Control;
use std::collections::BTreeMap;

const MOST_NAME: usize = 120;

impl Page {
    /// The first of these attributes that says something.
    pub(super) fn said(&self, at: usize, names: &str) -> Option<String> {
        names.split(' ').filter_map(|name| self.attribute(at, name)).map(tidy).find(|text| !text.is_empty())
    }

    fn words(&self, tree: &Tree, at: usize) -> Option<String> {
        let picture = || tree.subtree(at).find_map(|inner| self.said(inner, "aria-label alt title"));
        Some(tree.text(at)).filter(|text| !text.is_empty()).or_else(picture)
    }

    /// What each node is called: a field's label, or the name of a button or link.
    pub(super) fn names(&self) -> Vec<(usize, String)> {
        let tree = Tree::new(&self.screen);
        let ids: BTreeMap<_, _> = tree.all().rev().map(|at| (tree.node(at).id.as_str(), at)).collect();
        let mut labels = BTreeMap::new();
        for label in tree.all().filter(|&at| tree.node(at).tag == "label") {
            let field = match self.attribute(label, "for") {
                Some(id) => ids.get(id).copied(),
                None => tree.subtree(label).find(|&at| tree.is_field(at) && !tree.node(at).hidden),
            };
            if let Some((field, words)) = field.zip(self.words(&tree, label)) {
                labels.entry(field).or_insert(words);
            }
        }
        let name = |at: usize| {
            let aria = self.said(at, "aria-label").or_else(|| {
                let others = self.attribute(at, "aria-labelledby")?.split_whitespace();
                let words: Vec<_> = others.filter_map(|id| self.words(&tree, *ids.get(id)?)).collect();
                Some(words.join(" ")).filter(|words| !words.is_empty())
            });
            let name = if tree.is_field(at) {
                let beside = || words_beside(&tree, at);
                labels
                    .get(&at)
                    .cloned()
                    .or(aria)
                    .or_else(|| self.said(at, "placeholder title"))
                    .or_else(beside)
            } else if tree.node(at).tag == "input" {
                aria.or_else(|| self.said(at, "value title alt type"))
            } else {
                aria.or_else(|| self.words(&tree, at))
            };
            Some((at, name?.chars().take(MOST_NAME).collect::<String>().trim().to_owned()))
        };
        let is_named = |&at: &usize| {
            tree.control(at).map_or_else(|| tree.is_pressable(at), |control| control.kind != "hidden")
        };
        tree.all().filter(is_named).filter_map(name).collect()
    }
}

/// The nearest text, unless another field comes first. A box's comes after it.
fn words_beside(tree: &Tree, field: usize) -> Option<String> {
    let nearest = |others: &mut dyn Iterator<Item = usize>| {
        let is_apart = |&at: &usize| {
            let node = tree.node(at);
            (node.control.is_none() || node.hidden) && !is_in("tr form", &node.tag)
        };
        others.take(12).take_while(is_apart).map(|at| tidy(&tree.node(at).text)).find(|text| !text.is_empty())
    };
    let is_a_box = is_in("checkbox radio", &tree.node(field).role);
    let after = is_a_box.then(|| nearest(&mut (field + 1..tree.all().end))).flatten();
    after.or_else(|| nearest(&mut (0..field).rev()))
}

pub(super) fn control(tag: &str, attributes: &Attributes) -> Option<Control> {
    let stated = attributes.get("type").map(|kind| kind.to_ascii_lowercase()).filter(|kind| !kind.is_empty());
    let kind = match tag {
        "input" => stated.as_deref().unwrap_or("text"),
        "button" => stated.as_deref().unwrap_or("submit"),
        "select" if attributes.contains_key("multiple") => "select-multiple",
        "select" | "textarea" => tag,
        _ => return None,
    };
    let is_a_box = is_in("checkbox radio", kind);
    let value = attributes.get("value").filter(|_| is_in("input button", tag) && kind != "file");
    Some(Control {
        kind: kind.to_owned(),
        field: attributes.get("name").cloned().unwrap_or_default(),
        value: value.map_or(if is_a_box { "on" } else { "" }, String::as_str).to_owned(),
        checked: is_a_box && attributes.contains_key("checked"),
        read_only: attributes.contains_key("readonly"),
        secret: kind == "password",
        ..Control::default()
    })
}

pub(super) fn role(tag: &str, attributes: &Attributes, control: Option<&Control>, outer: &[Open]) -> String {
    let stated = attributes.get("role").and_then(|role| role.split_whitespace().next());
    let is_in_a_part = || outer.iter().any(|open| is_in("article aside main nav section", &open.tag));
    let role = match (control.map(|control| control.kind.as_str()), stated) {
        (Some("hidden"), _) | (None, Some("none" | "presentation")) => "",
        (Some(kind @ ("checkbox" | "radio" | "file")), None) => kind,
        (Some("submit" | "button" | "reset" | "image"), None) => "button",
        (Some("select" | "select-multiple"), None) => "combobox",
        (Some(kind), _) if !is_in("checkbox radio submit button select", kind) => "textbox",
        (_, Some(stated)) => stated,
        _ => match tag {
            "a" if attributes.contains_key("href") => "link",
            "article" | "dialog" | "form" | "main" | "table" => tag,
            "aside" => "complementary",
            "dd" => "definition",
            "dt" => "term",
            "fieldset" => "group",
            "footer" if !is_in_a_part() => "contentinfo",
            "header" if !is_in_a_part() => "banner",
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => "heading",
            "li" => "listitem",
            "menu" | "ol" | "ul" => "list",
            "nav" => "navigation",
            "output" => "status",
            "summary" => "button",
            "td" => "cell",
            "th" if attributes.get("scope").is_some_and(|scope| scope.starts_with("row")) => "rowheader",
            "th" => "columnheader",
            "tr" => "row",
            _ => "",
        },
    };
    role.to_ascii_lowercase()
}
