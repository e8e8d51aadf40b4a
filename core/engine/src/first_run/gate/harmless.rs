//! The posts that lead to a save and are none: signing in, searching, and opening a record.

use super::{Gate, Purpose};
use crate::first_run::entries::SEARCH_WORDS;
use crate::names::{has_word, is_a_key, names_an_operation};
use crate::request::{asks_to_write, looks_like_an_id};
use crate::screen::Tree;
use crate::screen::row::ROW_ROLES;
use crate::text::{fits, mentions};
use crate::value::display;
use oaf_model::traffic::Request;

const READ_WORDS: [&str; 13] = [
    "list",
    "get",
    "load",
    "view",
    "read",
    "select",
    "login",
    "signin",
    "auth",
    "token",
    "refresh",
    "ping",
    "heartbeat",
];
const WRITE_WORDS: [&str; 16] = [
    "add", "create", "new", "save", "set", "update", "edit", "delete", "remove", "mark", "submit", "send",
    "approve", "close", "and", "or",
];
const OPENING_NAMES: [&str; 6] = ["open", "view", "select", "show", "details", "edit"];

/// What a request calls itself: the end of its path, and any field that names an operation.
fn own_name(request: &Request) -> String {
    let operations =
        request.fields.iter().filter(|(name, _)| names_an_operation(name)).map(|(_, value)| display(value));
    let end = request.path.iter().rfind(|part| !part.is_empty()).cloned();
    end.into_iter().chain(operations).collect::<Vec<_>>().join(" ")
}

pub(super) fn is_a_draft(request: &Request) -> bool {
    let is_flagged = request.fields.iter().any(|(name, value)| {
        ["preview", "autosave"].contains(&name.trim_matches('_'))
            && !["", "0", "false"].contains(&display(value).as_str())
    });
    is_flagged
        || (!request.navigation
            && has_word(&own_name(request), &["preview", "autosave", "draft", "validate"]))
}

impl Gate {
    /// Whether it says so itself, and is about no record. Only a GET is also taken at its button's word.
    pub(super) fn is_a_search(&self, request: &Request) -> bool {
        let name = own_name(request);
        let has_a_search_button = |moment: &super::Moment| {
            let tree = Tree::new(&moment.screen);
            let mut form = tree.subtree(tree.form(moment.at).unwrap_or(moment.at));
            form.any(|at| tree.is_pressable(at) && has_word(&tree.name(at), &SEARCH_WORDS))
        };
        let says_so = has_word(&name, &SEARCH_WORDS) && !has_word(&name, &WRITE_WORDS);
        self.names_no_record(request)
            && !asks_to_write(request)
            && match request.method.as_str() {
                "GET" => says_so || self.moment.as_ref().is_some_and(has_a_search_button),
                "POST" => says_so,
                _ => false,
            }
    }

    fn names_no_record(&self, request: &Request) -> bool {
        !request.path.iter().any(|part| looks_like_an_id(part))
            && request.fields.iter().all(|(name, value)| {
                let text = display(value);
                let is_typed = self.entries.iter().any(|entry| entry.value == text);
                // An RPC call numbers itself with a bare `id`.
                let is_a_call = name == "id" && crate::request::call_name(request).is_some();
                !is_a_key(name) || text.is_empty() || is_typed || is_a_call
            })
    }

    pub(super) fn is_harmless(&self, request: &Request, carries_data: bool) -> bool {
        let path = format!("/{}", request.path.join("/"));
        let is_named = |pattern: &String| {
            let is_its_name =
                |call: &Request| crate::request::call_name(call).is_some_and(|name| fits(pattern, name));
            fits(pattern, &path) || crate::request::calls(request).iter().all(is_its_name)
        };
        if self.task.harmless_posts.iter().any(is_named) {
            return true;
        }
        let name = own_name(request);
        if request.method != "POST" || has_word(&name, &WRITE_WORDS) {
            return false;
        }
        let is_sent =
            |purpose| self.entries.iter().any(|entry| entry.purpose == purpose && entry.shows_in(request));
        let names_no_record = self.names_no_record(request);
        let carries_an_input = self.data().any(|entry| entry.input.is_some() && entry.shows_in(request));
        let is_a_sign_in = has_word(&name, &["login", "signin", "auth"]) || names_no_record;
        if is_a_sign_in
            && !carries_an_input
            && (is_sent(Purpose::Password) || is_sent(Purpose::UserName) && !carries_data)
        {
            return true;
        }
        if has_word(&name, &SEARCH_WORDS) && !carries_data {
            return true;
        }
        let Some(moment) = self.moment.as_ref().filter(|_| !carries_data) else { return false };
        let tree = Tree::new(&moment.screen);
        let pressed = tree.name(moment.at);
        let searches =
            has_word(&pressed, &SEARCH_WORDS) || (names_no_record && self.unentered().next().is_some());
        let row = tree.closest(moment.at, &ROW_ROLES).map(|row| tree.text(row)).unwrap_or_default();
        let opens_its_row = moment.may_save
            && self.task.on_screen.iter().any(|shown| mentions(&row, shown))
            && (OPENING_NAMES.contains(&pressed.to_lowercase().as_str()) || self.task.shows(&pressed));
        has_word(&name, &READ_WORDS) || (is_sent(Purpose::Lookup) && searches) || opens_its_row
    }
}
