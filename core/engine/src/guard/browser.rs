//! Ruling on the requests of a browser that someone else drives. There was no demonstration, so the
//! save is known by the task alone: it carries the task's values, and comes from the task's record.

mod directory;
mod entry;
mod open_record;
mod sort;
#[cfg(test)]
mod tests;

pub use directory::{Directory, tables_in};
pub use sort::{Kind, NotASave, Rules, SOCKET};

use crate::names::holds_credentials;
use crate::request::{calls, deletes, graphql_operation, label, reads};
use crate::screen::Tree;
use crate::value::display;
use directory::Naming;
use oaf_model::canon;
use oaf_model::screen::{Screen, Uid};
use oaf_model::traffic::Request;
use open_record::Shown;
use serde::Deserialize;
use std::collections::BTreeSet;

/// A document as it was at one moment.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Sight {
    pub screen: Screen,
    /// The element that got the input.
    pub at: Uid,
    /// The element that the config's selector picks; zero if it picks none. `None` without a selector.
    pub scope: Option<Uid>,
    /// The input was a click or Enter, and no mere edit.
    pub pressed: bool,
    /// A form was being sent.
    pub submitted: bool,
    /// There was no input: the document had just loaded.
    pub loaded: bool,
    /// When the app sent the document, in milliseconds. Zero if it came from a cache.
    pub served_at: f64,
}

/// What is known of the place that a request came from.
#[derive(Clone, Debug, Default)]
pub struct Sights {
    /// At its latest inputs, the newest first.
    pub inputs: Vec<Sight>,
    /// Now, unless a page load is under way there.
    pub now: Option<Sight>,
    /// The page around it now, if it is a frame from another origin.
    pub around: Option<Sight>,
    /// The latest documents that the app has sent to any tab, the newest first.
    pub visits: Vec<Sight>,
}

/// Why a request is not the task's save. It names fields, and never a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Objection {
    pub code: &'static str,
    pub message: String,
}

fn objection<T>(code: &'static str, message: impl Into<String>) -> Result<T, Objection> {
    Err(Objection { code, message: message.into() })
}

pub struct Examiner {
    rules: Rules,
    directory: Directory,
    /// The requests that came from another record's screen.
    strays: BTreeSet<String>,
}

impl Examiner {
    pub fn new(rules: Rules, directory: Directory) -> Self {
        Self { rules, directory, strays: BTreeSet::new() }
    }

    /// Replaces what is known of the store.
    pub fn learn(&mut self, directory: Directory) {
        self.directory = directory;
    }

    /// Whether the request has nothing of the task's entry in it.
    pub fn is_unrelated(&self, request: &Request) -> bool {
        !self.rules.values.is_empty() && entry::compare(&self.rules.values, request, None).touched == 0
    }

    /// If the request is the task's save, what a person would approve: the record and all that is sent.
    pub fn examine(&mut self, request: &Request, sights: &Sights) -> Result<String, Objection> {
        let Rules { record, values, .. } = &self.rules;
        let sight = origin_of(request, sights);
        let tree = sight.map(|sight| Tree::new(&sight.screen));
        let entry = entry::compare(values, request, tree.as_ref());
        let is_an_autosave = sort::is_a_draft(request) && !sight.is_some_and(|sight| sight.pressed);
        if is_an_autosave || (!values.is_empty() && entry.touched == 0) {
            let why = "the request is not the task's save, and is not listed under not_saves";
            return objection("write_unattributed", why);
        }
        let Some(sight) = sight else {
            return objection("identity_unreadable", "the screen that sent this save was not seen");
        };
        let naming = self.directory.naming(request, &entry.fields, &sight.screen.url);
        let sent = self.sent(request, &entry.fields);
        let read = |sight| open_record::read(sight, record, &self.directory, naming == Naming::Own);
        let shown = match (read(sight), &sights.around) {
            (Shown::Absent(_) | Shown::Unreadable, Some(around)) => read(around),
            (shown, _) => shown,
        };
        // Where the request does not say whose it is, the app may go by what is open by now.
        let moved_on = || sights.now.iter().chain(&sights.around).map(read).any(|now| now.is_another());
        // Or by the record that it sent last, to any tab.
        let opened_another = || {
            let later = sights.visits.iter().filter(|visit| visit.served_at > sight.served_at);
            let latest = later.map(read).find(|shown| *shown == Shown::Own || shown.is_another());
            latest.is_some_and(|shown| shown.is_another())
                && !self.directory.may_carry_its_key(
                    request,
                    &filled_in(request, sight, &entry),
                    &sight.screen.url,
                )
        };
        let wrong_screen = match shown {
            Shown::Unreadable => {
                return objection(
                    "identity_unreadable",
                    "the screen is empty, or screen_selector finds nothing",
                );
            }
            Shown::Absent(name) => Some(format!("the open record does not show the task's {name}")),
            Shown::Another(name) => Some(format!("the open record has another {name} than the task's")),
            Shown::Unclear(name) => {
                Some(format!("the screen shows more than one {name}; set screen_selector"))
            }
            Shown::Own if naming != Naming::Own && moved_on() => {
                Some("another record is open by now".to_owned())
            }
            Shown::Own if naming == Naming::Silent && opened_another() => Some(
                "the save names no record, and another has been opened since this page was; load it again"
                    .to_owned(),
            ),
            Shown::Own if naming == Naming::Unresolved && self.strays.contains(&sent) => {
                Some("this very request was first sent from another record".to_owned())
            }
            Shown::Own => None,
        };
        if let Some(why) = wrong_screen {
            self.strays.insert(sent);
            return objection("identity_mismatch", why);
        }
        if let Naming::Another(place) = naming {
            return objection("record_mismatch", format!("{place} names another record than the task's"));
        }
        if !entry.unmet.is_empty() {
            let names = entry.unmet.join(", ");
            return objection("value_mismatch", format!("the save does not carry the task's {names}"));
        }
        let button = tree.as_ref().and_then(|tree| Some(tree.name(pressed_button(sight, tree)?)));
        if !self.rules.may_delete && deletes(request, &button.unwrap_or_default()) {
            let why =
                "the request deletes something; if that is the task, list the word delete under allow_text";
            return objection("unasked_delete", why);
        }
        if entry.is_twice || writes(request) > 1 {
            return objection("several_saves", "the request holds more than one save");
        }
        let record: Vec<_> = record.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        Ok(format!("{}\n{sent}", record.join("\n")))
    }

    /// Equal for two tries of one save: it leaves out tokens, and what an app makes anew for each try.
    fn sent(&self, request: &Request, entered: &BTreeSet<usize>) -> String {
        const MOST_SHOWN: usize = 4000;
        let fields = request.fields.iter().enumerate();
        let steady = fields.filter(|(at, (name, _))| {
            entered.contains(at) || !(holds_credentials(name) || sort::differs_each_try(name))
        });
        let lines: Vec<_> = steady.map(|(_, (name, value))| format!("{name} = {}", display(value))).collect();
        let text = format!("{}\n{}", label(request), lines.join("\n"));
        format!("{text:.MOST_SHOWN$}\n{}", canon::sha256(&text))
    }
}

/// The screen on which the entry was made. A script may send it well after the input.
fn origin_of<'s>(request: &Request, sights: &'s Sights) -> Option<&'s Sight> {
    if request.navigation {
        return sights.inputs.first();
    }
    let is_open =
        |sight: &&Sight| sights.now.as_ref().is_none_or(|now| now.screen.document == sight.screen.document);
    let mut inputs = sights.inputs.iter().filter(is_open);
    let latest = inputs.clone().next();
    let entered = inputs.find(|sight| entry::was_made_on(request, &Tree::new(&sight.screen)));
    // A button that takes no entry, such as Approve, belongs to the record that it was pressed on.
    let is_a_button = |sight: &&Sight| pressed_button(sight, &Tree::new(&sight.screen)).is_some();
    entered.or(latest.filter(is_a_button)).or(sights.now.as_ref()).or(latest)
}

/// The request's fields that hold the task's values, or that the form shows.
fn filled_in(request: &Request, sight: &Sight, entry: &entry::Entry) -> BTreeSet<usize> {
    let shown =
        sight.screen.nodes.iter().filter(|node| !node.hidden).filter_map(|node| node.control.as_ref());
    let is_shown = |&at: &usize| shown.clone().any(|control| control.field == request.fields[at].0);
    (0..request.fields.len()).filter(is_shown).chain(entry.fields.iter().copied()).collect()
}

fn pressed_button(sight: &Sight, tree: &Tree) -> Option<usize> {
    tree.closest(tree.by_uid(sight.at).filter(|_| sight.pressed)?, &["button"])
}

/// How many calls in the request may write.
fn writes(request: &Request) -> usize {
    let count = |call: &Request| graphql_operation(call).map_or(1, |all| all.split(' ').skip(1).count());
    calls(request).iter().filter(|call| !reads(call)).map(count).sum()
}
