//! What an agent is shown of a page: its controls, with the names that cannot be a record's.

use super::page::{Page, unusable};
use super::{Answer, Place, refusal};
use oaf_engine::first_run::{Control, Refs};
use oaf_engine::screen::Tree;
use oaf_engine::screen::row::ROW_ROLES;
use oaf_engine::text::{has_digit, is_a_date, mentions, replace_whole};
use oaf_model::canon;
use oaf_model::screen::{Screen, Uid};
use serde_json::{Value, json};

const MOST_NODES: usize = 200;
const MOST_BYTES: usize = 31 * 1024;
const LONGEST_NAME: usize = 80;
/// A name with as many digits may hold a record's number.
const TELLING_DIGITS: usize = 3;
const MENUS: [&str; 4] = ["navigation", "menu", "menubar", "tablist"];
/// In a list, any other word may be a record's own.
const LIST_WORDS: &str = "add all cancel change chart choose close copy delete detail details download edit entry go \
    history more new next note open previous print record remove review save select show to update view";

/// Gives each control an id that lasts while it keeps its page, its name and its row.
pub(super) struct Nodes {
    refs: Refs,
    /// So that an id cannot be guessed, or be that of an earlier session.
    salt: String,
}

impl Nodes {
    pub fn new(salt: String) -> Self {
        Self { refs: Refs::default(), salt }
    }

    fn id(&self, control: &Control) -> String {
        format!("n_{:.8}", canon::sha256(format!("{}{}", self.salt, control.reference)))
    }

    /// The screen now, and the element at `place` or else in focus.
    pub fn find(&mut self, page: &Page, place: Option<Place>) -> Answer<(Screen, Uid)> {
        let uid = match place {
            Some(Place::Node(id)) => {
                let screen = concealed(page)?;
                let found =
                    self.refs.list(&screen).controls.into_iter().find(|control| self.id(control) == id);
                let stale =
                    || refusal("stale_node", "that node is not on the page as it is now; observe again");
                return Ok((screen, found.ok_or_else(stale)?.uid));
            }
            Some(Place::Point(point)) => page.driver.find(Some(point)).map_err(unusable)?,
            None => page.driver.find(None).map_err(unusable)?,
        };
        let uid = uid
            .ok_or_else(|| refusal("input_missed", "nothing is at that point or in focus; give a node_id"))?;
        Ok((page.screen()?, uid))
    }

    /// `whole` adds every name, and the page as text.
    pub fn observe(&mut self, page: &Page, whole: bool) -> Answer {
        let (focused, screen) = (page.driver.find(None).map_err(unusable)?, concealed(page)?);
        let (mut listing, tree) = (self.refs.list(&screen), Tree::new(&screen));
        let known = page.ask(|listener| {
            let params = listener.params();
            let literals = listener.literals.iter().map(|text| ("typed_text".to_owned(), text.clone()));
            params.into_iter().chain(literals).collect::<Vec<_>>()
        })?;
        let mut controls: Vec<_> =
            listing.controls.iter().filter_map(|one| Some((tree.by_uid(one.uid)?, one))).collect();
        let all = controls.len();
        // A long list must not push the form or the wanted row out.
        controls
            .sort_by_cached_key(|(at, one)| is_in_a_list(&tree, *at) && shown_value(one, &known).is_none());
        controls.truncate(MOST_NODES);
        let uids: Vec<_> = controls.iter().map(|(_, control)| control.uid).collect();
        let boxes = page.driver.share_of_view(&uids).map_err(unusable)?;
        let (mut nodes, mut room) = (Vec::new(), MOST_BYTES);
        for ((at, control), corners) in controls.into_iter().zip(boxes) {
            let mut node = describe(&tree, at, control, &known, whole);
            (node["node_id"], node["bounds"]) = (json!(self.id(control)), bounds(corners));
            node["focused"] = json!(focused == Some(control.uid));
            let Some(left) = room.checked_sub(node.to_string().len() + 1) else { break };
            room = left;
            nodes.push((at, node));
        }
        nodes.sort_by_key(|(at, _)| *at);
        let mut seen = json!({
            "schema_version": "openadapt.authoring.observe/v1",
            "backend": "web",
            // The schema's name for a tree that is read from a web page.
            "provider": "playwright_ax",
            "mode": "authoring",
            "agent_drive": true,
            "coach_only": false,
            "window": {"process_name": "Chromium", "role": "window", "bounds": bounds([0.0, 0.0, 1.0, 1.0])},
            "truncated": nodes.len() < all,
            "node_count": nodes.len(),
            "tree": nodes.into_iter().map(|(_, node)| node).collect::<Value>(),
        });
        if all == 0 {
            seen["reason"] = json!("empty_projection");
        }
        if whole {
            let ids: std::collections::HashMap<_, _> = listing
                .controls
                .iter()
                .map(|one| (format!("[{}]", one.reference), format!("[{}]", self.id(one))))
                .collect();
            let words =
                listing.text.split_inclusive([' ', '\n']).map(|word| match ids.get(word.trim_end()) {
                    Some(id) => word.replace(word.trim_end(), id),
                    None => word.to_owned(),
                });
            listing.text = words.collect();
            seen["protected"] = json!({"page": listing.text});
        }
        Ok(seen)
    }
}

/// The screen without the secrets that were typed, wherever the page shows them again.
fn concealed(page: &Page) -> Answer<Screen> {
    const WITHHELD: &str = "(secret)";
    const LEAST_TELLING: usize = 6;
    let mut screen = page.screen()?;
    let secrets = page.ask(|listener| {
        listener.catch_up();
        listener.secrets()
    })?;
    // A query may hold one in any encoding.
    if !secrets.is_empty() {
        screen.url.truncate(screen.url.find(['?', '#']).unwrap_or(screen.url.len()));
    }
    let texts = screen.nodes.iter_mut().flat_map(|node| {
        let of_control = node.control.iter_mut().flat_map(|control| [&mut control.value, &mut control.label]);
        of_control.chain([&mut node.text, &mut node.name])
    });
    for text in texts.chain([&mut screen.url, &mut screen.title]) {
        for secret in &secrets {
            *text = if secret.len() < LEAST_TELLING {
                replace_whole(text, secret, WITHHELD)
            } else {
                text.replace(secret, WITHHELD)
            };
        }
    }
    Ok(screen)
}

fn describe(tree: &Tree, at: usize, control: &Control, known: &[(String, String)], whole: bool) -> Value {
    let role = match control.kind.as_str() {
        "textbox" | "password" | "date" | "time" => "text_input",
        "select" => "combobox",
        "clickable" | "file" => "button",
        "switch" => "checkbox",
        "option" | "listitem" => "list_item",
        "menuitem" => "menu_item",
        "treeitem" => "tree_item",
        "row" => "table_row",
        "cell" | "gridcell" => "table_cell",
        kind @ ("button" | "link" | "checkbox" | "radio" | "combobox" | "tab") => kind,
        _ => "unknown",
    };
    let mut node = json!({"role": role, "enabled": !tree.node(at).disabled});
    if ["password", "date", "time", "select", "file"].contains(&control.kind.as_str()) {
        node["control_type"] = json!(control.kind);
    }
    let in_a_list = is_in_a_list(tree, at);
    let takes_text = tree.is_field(at) && !["checkbox", "radio"].contains(&role);
    let is_generic = |name: &str| {
        let mut words = name.split(|one: char| !one.is_alphanumeric()).filter(|word| !word.is_empty());
        words.all(|word| LIST_WORDS.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word)))
    };
    let is_of_a_form = takes_text
        && tree.closest(at, &ROW_ROLES).is_none_or(|row| tree.text(row).len() <= control.name.len() + 4);
    let name = &control.name;
    // A link or a button may be named after a person.
    let is_impersonal = is_plain(name) && (takes_text || crate::redact::for_a_model(name) == *name);
    if !name.is_empty() && (whole || (is_impersonal && (!in_a_list || is_of_a_form || is_generic(name)))) {
        node["name"] = json!(name.chars().take(LONGEST_NAME).collect::<String>());
    }
    let field = tree.control(at).map(|control| &control.field);
    let mut own_names = std::iter::once(&tree.node(at).id).chain(field).filter(|name| !name.is_empty());
    if let Some(id) =
        own_names.find(|id| is_plain(id) && (!in_a_list || (tree.control(at).is_some() && !has_digit(id))))
    {
        node["automation_id"] = json!(id);
    }
    if let Some(param) = shown_value(control, known).filter(|_| in_a_list) {
        node["class_name"] = json!(format!("row_shows_{param}"));
    }
    node
}

fn is_in_a_list(tree: &Tree, at: usize) -> bool {
    tree.closest(at, &ROW_ROLES).is_some() && tree.closest(at, &MENUS).is_none()
}

/// The name of an entered value that the control's row shows whole.
fn shown_value<'a>(control: &Control, known: &'a [(String, String)]) -> Option<&'a str> {
    let shown = known.iter().find(|(_, value)| !value.is_empty() && mentions(&control.context, value));
    shown.map(|(name, _)| name.as_str())
}

fn is_plain(name: &str) -> bool {
    name.chars().count() <= LONGEST_NAME
        && name.chars().filter(|one| one.is_numeric()).count() < TELLING_DIGITS
        && !(name.contains('@') || name.contains("://") || is_a_date(name))
}

fn bounds(corners: [f64; 4]) -> Value {
    let [left, top, right, bottom] = corners.map(|share| (share * 1e4).floor());
    json!({"x": left / 1e4, "y": top / 1e4, "w": (right - left).max(0.0) / 1e4, "h": (bottom - top).max(0.0) / 1e4})
}
