//! A page's structure says what each of its texts is: the app's own wording, or a record's.

use crate::document::Role;
use crate::is_listed;
use serde_json::Value;

const DATA_ROLES: &str = "cell gridcell rowheader option definition textbox";
const DATA_TAGS: &str = "td dd output address";
const LABEL_ROLES: &str = "button columnheader menuitem term";
const LABEL_TAGS: &str = "button label legend dt";
/// Around a label, these make it one record's.
const LISTS: &str = "listitem treeitem article";

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Page,
    List,
    Label,
    Data,
    /// A link or a button in a record's row, which may say `Open` or the record's name.
    Action,
}

/// The role of the text and the name of each node. Parents come first.
pub fn roles(nodes: &[Value]) -> Vec<Role> {
    let mut places: Vec<Place> = Vec::with_capacity(nodes.len());
    // A cell that holds a table or a form only lays the page out.
    let mut is_layout = vec![false; nodes.len()];
    let parent = |at: usize| nodes[at]["parent"].as_u64().map(|up| up as usize).filter(|&up| up < at);
    let said = |at: usize, key: &str| nodes[at][key].as_str().unwrap_or_default();
    // What can be ticked may be a condition or a drug.
    let mut is_a_choice = vec![false; nodes.len()];
    for at in (0..nodes.len()).rev() {
        if let Some(up) = parent(at) {
            is_a_choice[up] |= is_listed("checkbox radio switch", said(at, "role"));
            is_layout[up] |= is_layout[at] || is_listed("table label h1", said(at, "tag"));
        }
    }
    for at in 0..nodes.len() {
        let (role, tag) = (said(at, "role"), said(at, "tag"));
        let around = parent(at).map_or(Place::Page, |up| places[up]);
        let is_a_label = is_listed(LABEL_ROLES, role) || is_listed(LABEL_TAGS, tag);
        let is_beside_a_choice =
            tag == "label" && (is_a_choice[at] || parent(at).is_some_and(|up| is_a_choice[up]));
        places.push(match around {
            Place::Data if is_a_label || role == "link" => Place::Action,
            Place::Data | Place::Action => around,
            _ if (is_listed(DATA_ROLES, role) || is_listed(DATA_TAGS, tag)) && !is_layout[at] => Place::Data,
            // A tab may be an open record.
            Place::Page if is_beside_a_choice || role == "tab" => Place::List,
            Place::Page if is_a_label => Place::Label,
            _ if is_listed(LISTS, role) => Place::List,
            _ => around,
        });
    }
    let role = |place: Place| match place {
        Place::Data => Role::Data,
        Place::Label => Role::Label,
        Place::Page | Place::List | Place::Action => Role::Shown,
    };
    places.into_iter().map(role).collect()
}
