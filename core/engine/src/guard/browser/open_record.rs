//! Which record is open on a screen that no demonstration has shown. An id in a list, a link, a
//! search box or a typed note proves nothing, and another id that stands out as much casts doubt.

use super::{Directory, Sight};
use crate::names::has_word;
use crate::screen::Tree;
use crate::text::{mentions, tidy};
use oaf_model::Params;
use oaf_model::screen::TEXT;
use std::collections::BTreeSet;

/// A longer line is prose, such as an earlier note.
const MOST_WORDS: usize = 16;
const PASSING_ROLES: [&str; 9] =
    ["navigation", "search", "listbox", "menu", "menubar", "tree", "alert", "log", "contentinfo"];
/// In the class, id or heading of a part of the page, or before an id, these say that it is about others.
/// They are spelt without a final `s`, as [`has_word`] compares them.
const ASIDE_WORDS: [&str; 18] = [
    "recent",
    "recently",
    "previou",
    "previously",
    "next",
    "related",
    "see",
    "also",
    "search",
    "result",
    "queue",
    "worklist",
    "viewed",
    "similar",
    "sibling",
    "duplicate",
    "watchlist",
    "other",
];

/// Each with the name of the value that is at fault.
#[derive(Debug, PartialEq)]
pub(super) enum Shown {
    Own,
    Another(String),
    Unclear(String),
    Absent(String),
    Unreadable,
}

impl Shown {
    pub fn is_another(&self) -> bool {
        matches!(self, Self::Another(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// In prose or in a side panel.
    Mention,
    Line,
    /// In a heading, or in the field that chooses the record.
    Title,
}

struct Line {
    at: usize,
    text: String,
    rank: Rank,
}

/// `is_named`: the request itself names the task's record, so a lesser sign on the screen will do.
pub(super) fn read(sight: &Sight, record: &Params, directory: &Directory, is_named: bool) -> Shown {
    let tree = Tree::new(&sight.screen);
    let root = sight.scope.map_or(tree.all().next(), |uid| tree.by_uid(uid).filter(|_| uid != 0));
    let Some(root) = root else { return Shown::Unreadable };
    let target = tree.by_uid(sight.at).filter(|_| sight.at != 0);
    let lines = lines(&tree, root, target, directory);
    if lines.is_empty() && tree.text(root).is_empty() {
        return Shown::Unreadable;
    }
    let has_a_rival = |line: &&Line| {
        let words = line.text.split(|c: char| c.is_whitespace() || ",;:()[]#|".contains(c));
        directory.is_a_rival(&line.text)
            || words.map(|word| word.trim_end_matches('.')).any(|word| directory.is_a_rival(word))
    };
    for (name, value) in record {
        let value = tidy(value).to_lowercase();
        let own: Vec<_> = lines.iter().filter(|line| mentions(&line.text, &value)).collect();
        let rivals: Vec<_> = lines.iter().filter(has_a_rival).filter(|_| directory.is_an_id(name)).collect();
        // A row, dialog or frame that names a record speaks for the inputs inside it.
        let names_one = |&up: &usize| {
            own.iter()
                .chain(&rivals)
                .any(|line| tree.subtree(up).contains(&line.at) && line.rank > Rank::Mention)
        };
        let panes = target.into_iter().flat_map(|at| tree.lineage(at)).filter(|&up| is_a_pane(&tree, up));
        let pane =
            tree.subtree(panes.filter(|up| tree.subtree(root).contains(up)).find(names_one).unwrap_or(root));
        let best =
            |lines: &[&Line]| lines.iter().filter(|line| pane.contains(&line.at)).map(|line| line.rank).max();
        // The operator has said that the record is shown here, whatever the length of the line.
        let is_enough = is_named || sight.scope.is_some() || !directory.is_an_id(name);
        match (best(&own), best(&rivals)) {
            (own, rival @ Some(Rank::Line | Rank::Title)) if own < rival => {
                return Shown::Another(name.clone());
            }
            (None, _) => return Shown::Absent(name.clone()),
            (Some(Rank::Mention), _) if !is_enough => return Shown::Absent(name.clone()),
            (own, rival) if own == rival && !is_named => return Shown::Unclear(name.clone()),
            _ => {}
        }
    }
    Shown::Own
}

fn is_a_pane(tree: &Tree, at: usize) -> bool {
    let node = tree.node(at);
    let is_one = ["dialog", "alertdialog", "listitem", "article", "tabpanel"].contains(&node.role.as_str());
    is_one || node.modal || node.tag == "iframe" || (node.role == "row" && has_peers(tree, at))
}

/// What the screen says under `root`, a line at a time and in lower case, without what proves nothing.
fn lines(tree: &Tree, root: usize, target: Option<usize>, directory: &Directory) -> Vec<Line> {
    let holds_target = |up: usize| target.is_some_and(|at| tree.subtree(up).contains(&at));
    let mut lines: Vec<Line> = Vec::new();
    let mut at = root;
    while at < tree.subtree(root).end {
        let node = tree.node(at);
        if at != root && (node.role == "link" || !holds_target(at)) && is_about_others(tree, at, directory) {
            at = tree.subtree(at).end;
            continue;
        }
        let block = tree.lineage(at).find(|&up| up == root || !tree.node(up).inline).unwrap_or(root);
        if node.tag == TEXT {
            let text = node.text.to_lowercase();
            match lines.last_mut().filter(|line| line.at == block) {
                // Only a highlight may split an id.
                Some(line) if tree.node(at - 1).tag == "span" || tree.node(at - 1).tag == "label" => {
                    line.text.extend([" ", &text])
                }
                Some(line) => line.text.push_str(&text),
                None => lines.push(Line { at: block, text, rank: Rank::Line }),
            }
        } else if let Some(control) = tree.control(at).filter(|_| tree.is_field(at) && !node.hidden) {
            let names = [control.field.as_str(), &tree.name(at), &node.id];
            let chooses = names.iter().any(|name| directory.is_about_the_record(name))
                && !names.iter().any(|name| has_word(name, &["search", "find", "filter"]))
                && !["search", "textarea", "editable", "checkbox"].contains(&control.kind.as_str())
                && (control.kind != "radio" || control.checked)
                && tree.form(at) == target.and_then(|target| tree.form(target));
            let chosen = tree.choices(at).into_iter().find(|(_, choice)| choice.value == control.value);
            let text =
                format!("{} {}", control.value, chosen.map(|(_, choice)| choice.label).unwrap_or_default());
            lines.extend((chooses || at == root).then(|| Line {
                at,
                text: text.to_lowercase(),
                rank: Rank::Line,
            }));
        }
        at += 1;
    }
    for line in &mut lines {
        line.text = tidy(&line.text);
        let above = || tree.lineage(line.at).take_while(|&up| up >= root).map(|up| tree.node(up));
        let is_aside = tree.lineage(line.at).take_while(|&up| up > root).any(|up| {
            let node = tree.node(up);
            let is_called = |words| has_word(&node.class, words) || has_word(&node.id, words);
            !holds_target(up)
                && (["complementary", "status"].contains(&node.role.as_str())
                    || is_called(&["side", "sidebar", "note", "comment", "history", "toast"]))
        });
        let lead = line.text.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
        let is_a_title = above().any(|node| node.role == "heading" || node.tag == "legend");
        let is_a_remark =
            has_word(lead, &ASIDE_WORDS) || (!is_a_title && has_word(lead, &["note", "comment"]));
        line.rank = match () {
            () if is_aside || is_a_remark => Rank::Mention,
            () if is_a_title
                || above()
                    .any(|node| has_word(&node.id, &["banner"]) || has_word(&node.class, &["banner"])) =>
            {
                Rank::Title
            }
            () if line.text.split(' ').filter(|word| word.len() > 1).count() > MOST_WORDS => Rank::Mention,
            () => Rank::Line,
        };
    }
    lines
}

/// Whether the element leads to records or lists them, rather than showing one.
fn is_about_others(tree: &Tree, at: usize, directory: &Directory) -> bool {
    let node = tree.node(at);
    if node.tag == TEXT {
        return false;
    }
    // `Patient: K-3307` may link to the chart. A link on its own, or among others, leads elsewhere.
    let is_part_of_a_line = || {
        let block = tree.lineage(at).find(|&up| !tree.node(up).inline).unwrap_or(at);
        let links = tree.subtree(block).filter(|&one| tree.node(one).role == "link");
        tree.closest(at, &["heading"]).is_some()
            || (tree.closest(at, &["listitem"]).is_none()
                && links.count() == 1
                && tree.text(block) != tree.text(at))
    };
    let is_a_list = node.role == "list" || node.role == "table";
    let lists_records = || {
        let entries = tree.subtree(at).filter(|&one| tree.node(one).tag == TEXT);
        let words = entries
            .flat_map(|one| tree.node(one).text.split(|c: char| c.is_whitespace() || ",;:()".contains(c)));
        let ids: BTreeSet<_> =
            words.filter(|word| directory.is_a_rival(word) || directory.is_own(word)).collect();
        // A table with one id may lay out the open record's banner.
        ids.iter().any(|id| !directory.is_own(id)) && (node.role == "list" || ids.len() > 1)
    };
    PASSING_ROLES.contains(&node.role.as_str())
        || (node.role == "link" && !is_part_of_a_line())
        || has_word(&node.class, &ASIDE_WORDS[..2])
        || has_word(&node.id, &ASIDE_WORDS[..2])
        || (is_a_list && (has_word(&tree.section(at), &ASIDE_WORDS) || lists_records()))
        || (node.role == "row" && has_peers(tree, at))
        || (node.role == "listitem" && tree.closest(at, &["complementary"]).is_some())
}

/// A row of a grid with column headings, and not of a table that lays out one record.
fn has_peers(tree: &Tree, row: usize) -> bool {
    let table = tree.closest(row, &["table", "grid"]).unwrap_or(row);
    let mut rows = tree.subtree(table).filter(|&at| tree.node(at).role == "row");
    let first = rows.next().unwrap_or(row);
    tree.children(first).any(|cell| tree.node(cell).role == "columnheader") && rows.nth(1).is_some()
}
