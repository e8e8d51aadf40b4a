//! A screen as short lines of text, in which each control has a ref.

use super::folded;
use crate::screen::Tree;
use crate::screen::row::ROW_ROLES;
use crate::text::{mentions, quoted, tidy};
use oaf_model::screen::{Screen, TEXT, Uid};
use std::collections::{HashMap, HashSet};

const MOST_BYTES: usize = 24_000;
const MOST_TEXT_CHARS: usize = 300;
const MOST_OPTIONS: usize = 25;
/// A pressable element with more inside is a card, whose content is listed.
const MOST_BUTTON_NODES: usize = 12;

/// Something on the page that takes an input.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Control {
    #[serde(rename = "ref")]
    pub reference: String,
    /// Such as `button`, `link`, `textbox`, `password`, `select` or `checkbox`.
    pub kind: String,
    pub name: String,
    /// The text of its row, or else of its line.
    pub context: String,
    #[serde(skip)]
    pub uid: Uid,
    is_field: bool,
    section: String,
}

/// What an agent reads.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Listing {
    pub url: String,
    pub title: String,
    pub text: String,
    pub controls: Vec<Control>,
}

impl Listing {
    /// The one control of this name, in any letter case, with `near` in its row, line or heading.
    pub fn find(&self, name: &str, near: Option<&str>) -> Option<&Control> {
        self.only(name, near, |_| true)
    }

    /// The same among fields, whose labels a column heading or a link may repeat.
    pub fn find_field(&self, name: &str, near: Option<&str>) -> Option<&Control> {
        self.only(name, near, |control| control.is_field)
    }

    fn only(&self, name: &str, near: Option<&str>, fits: fn(&Control) -> bool) -> Option<&Control> {
        let (name, near) = (folded(name.trim_end_matches([':', ' '])), near.map(folded));
        let is_near = |text: &str| near.as_ref().is_none_or(|near| mentions(&folded(text), near));
        let mut found: Vec<_> =
            self.controls.iter().filter(|one| fits(one) && folded(&one.name) == name).collect();
        let by_context = found.iter().any(|one| is_near(&one.context));
        found.retain(|one| is_near(if by_context { &one.context } else { &one.section }));
        found.pop().filter(|_| found.is_empty())
    }
}

/// Hands out refs. One lasts while its element keeps its page, its name and its row, and is never used again.
#[derive(Default)]
pub struct Refs(HashMap<(String, Uid, String, String), usize>);

#[derive(Default)]
struct Line {
    text: String,
    /// Its words without the controls.
    plain: String,
    /// It has a field or a button outside any list, and is the last to be left out.
    is_vital: bool,
}

impl Refs {
    pub fn list(&mut self, screen: &Screen) -> Listing {
        let tree = Tree::new(screen);
        let fields = tree.all().filter(|&at| tree.is_field(at) && !tree.node(at).hidden);
        let labels: HashSet<_> = fields.filter_map(|at| Some(tidy(&tree.control(at)?.label))).collect();
        let (mut lines, mut controls) = (vec![Line::default()], Vec::new());
        let (mut blocks, mut row_end, mut silent_until) = (Vec::new(), 0, 0);
        for at in tree.all() {
            let (node, end) = (tree.node(at), tree.subtree(at).end);
            let is_block = !node.inline && !node.hidden && at >= row_end;
            if blocks.last().is_some_and(|&end| end <= at) || is_block {
                blocks.retain(|&end| end > at);
                lines.push(Line::default());
            }
            if is_block {
                blocks.push(end);
                // A row that holds a table only lays the page out.
                if node.role == "row" && (at + 1..end).all(|inner| tree.node(inner).role != "row") {
                    row_end = end;
                }
            }
            let number = lines.len() - 1;
            let line = &mut lines[number];
            if node.tag == TEXT {
                line.plain.push_str(&node.text);
                if at >= silent_until {
                    line.text.push_str(&cut(&node.text));
                }
                continue;
            }
            if !node.inline {
                line.plain.push(' ');
                let is_a_cell =
                    ["cell", "gridcell", "columnheader", "rowheader"].contains(&node.role.as_str());
                line.text.push_str(match node.role.as_str() {
                    _ if is_a_cell && !line.text.trim().is_empty() => " | ",
                    "heading" => "# ",
                    "alert" | "status" => "! ",
                    _ if node.modal => "(dialog) ",
                    _ => " ",
                });
            }
            if node.tag == "label" && labels.contains(&tree.text(at)) {
                silent_until = silent_until.max(end);
            }
            let is_field = tree.is_field(at);
            if node.hidden || !(is_field || node.control.is_some() || tree.is_pressable(at)) {
                continue;
            }
            let row = tree.closest(at, &ROW_ROLES).map(|row| tree.text(row)).unwrap_or_default();
            let (kind, name) = (kind(&tree, at), name(&tree, at));
            let next = self.0.len() + 1;
            let key = (
                screen.document.clone(),
                node.uid,
                name.clone(),
                if is_field { String::new() } else { row.clone() },
            );
            let reference = format!("e{}", self.0.entry(key).or_insert(next));
            let is_a_card = end - at > MOST_BUTTON_NODES;
            let shown = if is_a_card { String::new() } else { quoted(&name) };
            line.text += &format!(" [{reference}] {kind} {shown}{} ", state(&tree, at));
            line.is_vital |= (is_field || kind == "button") && row.is_empty();
            if !is_a_card {
                silent_until = silent_until.max(end);
            }
            let section = tree.section(at);
            controls.push((
                number,
                Control { reference, kind, name, context: row, uid: node.uid, is_field, section },
            ));
        }
        for (line, control) in controls.iter_mut().filter(|(_, control)| control.context.is_empty()) {
            control.context = tidy(&lines[*line].plain);
        }
        Listing {
            url: screen.url.clone(),
            title: screen.title.clone(),
            text: format!("page {} at {}\n{}", quoted(&screen.title), quoted(&screen.url), fit(lines)),
            controls: controls.into_iter().map(|(_, control)| control).collect(),
        }
    }
}

fn kind(tree: &Tree, at: usize) -> String {
    let node = tree.node(at);
    match tree.control(at) {
        Some(control) if control.secret => "password",
        Some(_) if !tree.is_field(at) => "button",
        Some(control) if control.kind.starts_with("select") => "select",
        Some(control) if ["checkbox", "radio", "file", "date", "time"].contains(&control.kind.as_str()) => {
            &control.kind
        }
        Some(_) => "textbox",
        None if node.role.chars().all(char::is_alphabetic) && !node.role.is_empty() => &node.role,
        None => "clickable",
    }
    .to_owned()
}

/// An icon or an unlabelled field goes by the name that its author gave it.
fn name(tree: &Tree, at: usize) -> String {
    let field = tree.control(at).map(|control| control.field.clone()).unwrap_or_default();
    [tree.name(at), field, tree.node(at).id.clone()]
        .into_iter()
        .find(|name| !name.is_empty())
        .unwrap_or_default()
}

fn state(tree: &Tree, at: usize) -> String {
    let mut state = String::new();
    if let Some(control) = tree.control(at).filter(|_| tree.is_field(at)) {
        let chosen = control.options.iter().find(|option| option.value == control.value);
        let value = chosen.map_or(&control.value, |option| &option.label);
        match control.kind.as_str() {
            "checkbox" | "radio" => state += if control.checked { " checked" } else { "" },
            _ if value.is_empty() => {}
            _ if control.secret => state += " filled",
            _ => state += &format!(" = {}", quoted(value)),
        }
        if !control.options.is_empty() {
            let labels: Vec<_> =
                control.options.iter().take(MOST_OPTIONS).map(|one| quoted(&one.label)).collect();
            let more = if control.options.len() > MOST_OPTIONS { ", …" } else { "" };
            state += &format!(" of {}{more}", labels.join(", "));
        }
        state += if control.read_only { " read-only" } else { "" };
    }
    state + if tree.node(at).disabled { " disabled" } else { "" }
}

/// A page's own words cannot pass for a ref.
fn cut(text: &str) -> String {
    let mut kept: String = text.chars().filter(|c| !c.is_control()).take(MOST_TEXT_CHARS).collect();
    if text.chars().nth(MOST_TEXT_CHARS).is_some() {
        kept.push('…');
    }
    kept.replace('[', "(").replace(']', ")")
}

fn fit(mut lines: Vec<Line>) -> String {
    lines.iter_mut().for_each(|line| line.text = tidy(&line.text));
    lines.retain(|line| line.text.chars().any(char::is_alphanumeric));
    let (mut room, mut kept) = (MOST_BYTES, vec![false; lines.len()]);
    for vital in [true, false] {
        for (at, line) in lines.iter().enumerate().filter(|(_, line)| line.is_vital == vital) {
            if let Some(left) = room.checked_sub(line.text.len() + 1) {
                (room, kept[at]) = (left, true);
            }
        }
    }
    let left_out = kept.iter().filter(|kept| !**kept).count();
    let note =
        (left_out > 0).then(|| format!("({left_out} more lines are left out; search or filter to see them)"));
    let shown = lines.into_iter().zip(kept).filter(|(_, kept)| *kept).map(|(line, _)| line.text);
    shown.chain(note).collect::<Vec<_>>().join("\n")
}
