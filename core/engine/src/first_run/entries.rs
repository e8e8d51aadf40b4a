//! What the agent has entered, and whether a request carries it.

use super::folded;
use crate::names::has_word;
use crate::screen::Tree;
use crate::text::is_a_date;
use crate::value::{display, equals, markup, same_number, same_text};
use oaf_model::screen::Uid;
use oaf_model::traffic::Request;

pub(super) const SEARCH_WORDS: [&str; 9] =
    ["search", "searchbar", "find", "query", "lookup", "filter", "keyword", "autocomplete", "suggest"];
pub(super) const NOTE_WORDS: [&str; 8] =
    ["note", "comment", "remark", "message", "reason", "description", "memo", "summary"];
/// A shorter value turns up inside other texts by chance.
const LEAST_PART_CHARS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Data,
    /// It finds a record.
    Lookup,
    UserName,
    Password,
}

/// A value in a field. Not `Debug`, since it may be a password.
pub(super) struct Entry {
    pub document: String,
    pub uid: Uid,
    /// The name under which the field is sent.
    pub field: String,
    /// What the field should hold: the text, or an option's value.
    pub value: String,
    pub input: Option<String>,
    pub purpose: Purpose,
}

/// `names_a_record`: the text is one by which the task's record is known.
pub(super) fn purpose(tree: &Tree, at: usize, names_a_record: bool) -> Purpose {
    let control = tree.control(at).cloned().unwrap_or_default();
    let names = format!("{} {} {}", control.field, control.label, tree.node(at).id);
    let is_prose = ["textarea", "editable"].contains(&control.kind.as_str());
    let is_a_search_box = control.kind == "search"
        || control.field == "q"
        || tree.closest(at, &["search", "searchbox"]).is_some()
        || has_word(&names, &SEARCH_WORDS);
    let form = tree.form(at).map_or(tree.all(), |form| tree.subtree(form));
    let fields: Vec<_> =
        form.filter(|&one| tree.node(one).role == "textbox" && !tree.node(one).hidden).collect();
    let signs_in =
        fields.len() <= 3 && fields.iter().any(|&one| tree.control(one).is_some_and(|field| field.secret));
    match () {
        () if control.secret => Purpose::Password,
        () if is_prose => Purpose::Data,
        () if is_a_search_box => Purpose::Lookup,
        () if has_word(&names, &NOTE_WORDS) => Purpose::Data,
        () if has_word(&names, &["username", "login"]) => Purpose::UserName,
        () if signs_in && has_word(&names, &["user", "email", "account", "name", "id"]) => Purpose::UserName,
        () if names_a_record => Purpose::Lookup,
        () => Purpose::Data,
    }
}

impl Entry {
    /// Under its own name if the request has that, or else anywhere.
    pub fn is_carried(&self, request: &Request) -> bool {
        let mut named = request
            .fields
            .iter()
            .filter(|(name, _)| !self.field.is_empty() && *name == self.field)
            .peekable();
        match named.peek() {
            Some(_) => {
                named.any(|(_, sent)| equals(&self.value, sent) || is_respelt(&self.value, &display(sent)))
            }
            None => self.shows_in(request),
        }
    }

    /// In any field, or as part of one.
    pub fn shows_in(&self, request: &Request) -> bool {
        let part = bare(&self.value);
        let is_telling = part.chars().count() >= LEAST_PART_CHARS && self.value.contains(char::is_alphabetic);
        request.fields.iter().any(|(_, sent)| {
            let text = display(sent);
            let is_in_hundredths = || {
                let hundredths = self.value.parse::<f64>().map(|number| format!("{:.0}", number * 100.0));
                self.value.contains('.') && hundredths.is_ok_and(|hundredths| hundredths == text)
            };
            equals(&self.value, sent)
                || is_respelt(&self.value, &text)
                || is_in_hundredths()
                || (self.value.len() >= LEAST_PART_CHARS && crate::text::mentions(&text, &self.value))
                || (is_telling && (bare(&text).contains(&part) || bare(&markup::plain(sent)).contains(&part)))
        })
    }
}

/// As a mask, a number field or a date picker would rewrite it.
pub(super) fn is_respelt(entered: &str, found: &str) -> bool {
    let parts = |date: &str| {
        let mut parts: Vec<_> = date.split(['-', '/', '.']).map(str::parse::<u16>).map(Result::ok).collect();
        parts.sort_unstable();
        parts
    };
    let ungrouped = found.replace(['$', '€', '£', ',', ' '], "");
    let is_an_amount = entered.contains('.') && entered.parse::<f64>().is_ok()
        || found.contains('.') && ungrouped.parse::<f64>().is_ok();
    same_text(entered, found)
        || folded(entered) == folded(found)
        || same_number(entered, &ungrouped)
        || same_number(entered, &found.replace(',', "."))
        || (is_a_date(entered) && is_a_date(found) && parts(entered) == parts(found))
        || (!is_an_amount
            && !entered.starts_with('-')
            && !found.starts_with('-')
            && !bare(entered).is_empty()
            && bare(entered) == bare(found))
}

fn bare(text: &str) -> String {
    folded(text).chars().filter(|c| c.is_alphanumeric()).collect()
}
