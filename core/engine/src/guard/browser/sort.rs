//! The first look at a request, which needs no screen: may it simply go on?

use super::entry;
use crate::names::{DELETING, has_word, holds_credentials, names_an_operation, words};
use crate::request::{asks_to_write, reads};
use crate::value::display;
use oaf_model::Params;
use oaf_model::check::Effect;
use oaf_model::traffic::Request;
use regex::Regex;
use serde_json::json;

/// The method of a message on a WebSocket.
pub const SOCKET: &str = "WS";

/// The last part of an address that only asks. Words are singular, as [`words`] gives them.
const SEARCHING: &str = "search find lookup query filter autocomplete typeahead suggest suggestion";
const SIGNING_IN: &str = "login logon signin logout logoff signout authenticate auth token";
/// These change nothing beside one of the above, as in `quick-search.php`.
const FILLER: &str =
    "do php asp aspx jsp json html action ajax api quick advanced result refresh j security check";
const SEARCH_FIELDS: &str = "q query search term keyword";
const PAGING_FIELDS: &str = "page limit offset sort order size submit go";
const SIGN_IN_FIELDS: &str =
    "user username login log email name id remember me next redirect return url to submit";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Read,
    /// A sign-in, a search, or a write that the config lists.
    NotASave,
    /// Another site's own business.
    Elsewhere,
    /// It may be the save, and must be examined.
    Save,
    /// A write to another origin.
    OtherOrigin,
    /// The app's page reads from an origin that the config does not list.
    Undeclared,
}

/// A write that the operator lets pass.
#[derive(Clone, Debug)]
pub struct NotASave {
    method: String,
    origin: String,
    path: Regex,
}

impl NotASave {
    /// `path` is a shell pattern, with `*`, `?` and `[...]`.
    pub fn new(method: &str, origin: String, path: &str) -> Result<Self, String> {
        let mut pattern = regex::escape(path);
        for (written, meant) in
            [(r"\*", ".*"), (r"\?", "."), (r"\[!", "[^"), (r"\[", "["), (r"\]", "]"), (r"\-", "-")]
        {
            pattern = pattern.replace(written, meant);
        }
        let unusable = |_| format!("the path {path:?} is not a pattern such as /api/search*");
        let path = Regex::new(&format!("^{pattern}$")).map_err(unusable)?;
        Ok(Self { method: method.to_uppercase(), origin, path })
    }

    fn fits(&self, request: &Request) -> bool {
        ["*", &request.method].contains(&self.method.as_str())
            && self.origin == request.origin
            && self.path.is_match(&format!("/{}", request.path.join("/")))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Where a save may go.
    pub app_origins: Vec<String>,
    /// Where else the app's pages may read from.
    pub allow_origins: Vec<String>,
    pub not_saves: Vec<NotASave>,
    pub record: Params,
    pub values: Params,
    /// The task may be to take something away.
    pub may_delete: bool,
}

impl Rules {
    /// Lets the save be a deletion, if a check expects a record to be gone, or the operator's own words speak of one.
    pub fn deleting_if(self, effects: &[Effect], allowed: &[String]) -> Self {
        let asked = json!([effects, allowed, Vec::from_iter(self.values.keys())]).to_string();
        let may_delete =
            effects.iter().any(|effect| effect.expected_count == 0) || has_word(&asked, &DELETING);
        Self { may_delete, ..self }
    }

    pub fn is_the_app(&self, origin: &str) -> bool {
        self.app_origins.iter().any(|own| own == origin)
    }

    /// `from_the_app`: one of the app's pages or workers sent it.
    pub fn sort(&self, request: &Request, from_the_app: bool, redirected: bool) -> Kind {
        if self.not_saves.iter().any(|rule| rule.fits(request)) {
            return Kind::NotASave;
        }
        let (is_for_the_app, is_a_message) = (self.is_the_app(&request.origin), request.method == SOCKET);
        if reads(request) {
            let is_listed = self.allow_origins.contains(&request.origin)
                || self.not_saves.iter().any(|rule| rule.origin == request.origin);
            return match () {
                () if is_for_the_app && !redirected && self.is_a_form_by_get(request) => Kind::Save,
                () if is_for_the_app || is_listed => Kind::Read,
                () if from_the_app => Kind::Undeclared,
                () => Kind::Elsewhere,
            };
        }
        let touched = entry::compare(&self.values, request, None).touched;
        let is_like_the_save = touched >= self.values.len().clamp(1, 2);
        let is_the_entry = touched >= self.values.len().max(2);
        match () {
            // A socket carries all of a page's chatter, and often has a port of its own.
            () if is_a_message && is_like_the_save && from_the_app => Kind::Save,
            () if is_a_message => Kind::Read,
            () if is_for_the_app && is_plainly_no_save(request, touched, is_the_entry) => Kind::NotASave,
            () if is_for_the_app => Kind::Save,
            // The app may have a second name, such as localhost.
            () if from_the_app || is_like_the_save => Kind::OtherOrigin,
            () => Kind::Elsewhere,
        }
    }

    /// One field alone could as well be a search.
    fn is_a_form_by_get(&self, request: &Request) -> bool {
        let is_sent = |name: &String| request.fields.iter().any(|(field, _)| entry::is_called(field, name));
        request.navigation
            && self.values.len() > 1
            && self.values.keys().all(is_sent)
            && !is_plainly_no_save(request, self.values.len(), false)
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|one| one == word)
}

/// A sign-in or a search, by its address, its operation or its fields. Like GET, these are conventions.
/// `is_the_entry`: it has every one of the task's values, as a preview does and a search does not.
fn is_plainly_no_save(request: &Request, touched: usize, is_the_entry: bool) -> bool {
    let is_named = |name: &str, list: &str| {
        let mut words = words(name);
        words.retain(|word| !is_among(word, FILLER));
        // `patient_search` asks, and `save_search` does not.
        let writes = words.iter().any(|word| is_among(word, "save saved add create update delete new and"));
        let spelt = [words.first().cloned(), words.last().cloned(), Some(words.concat())];
        !writes && spelt.iter().flatten().any(|word| is_among(word, list))
    };
    let operation = request.fields.iter().find(|(field, _)| names_an_operation(field));
    let address = request.path.iter().rfind(|part| !part.is_empty()).cloned().unwrap_or_default();
    let name = operation.map_or(address.clone(), |(_, name)| display(name));
    let is_a_password =
        |field: &str| has_word(field, &["password", "passwd", "pwd", "pass", "pas", "passcode"]);
    let fields = || request.fields.iter().map(|(field, _)| field.as_str());
    let has_only = |lists: &[&str]| {
        let is_usual = |word: &String| lists.iter().any(|list| is_among(word, list));
        fields().all(|field| {
            holds_credentials(field) || is_a_password(field) || words(field).iter().all(is_usual)
        })
    };
    let signs_in = fields().filter(|field| is_a_password(field)).count() == 1
        && fields().any(|field| has_word(field, &["user", "username", "login", "log", "email"]))
        && has_only(&[SIGN_IN_FIELDS])
        && !has_word(
            &address,
            &["user", "account", "register", "signup", "up", "new", "add", "create", "password"],
        );
    let searches = fields().any(|field| is_among(field, SEARCH_FIELDS))
        && has_only(&[SEARCH_FIELDS, PAGING_FIELDS])
        && graphql_free(request);
    // A form that says "validate" as often means "confirm".
    let asks = is_named(&name, "preview")
        || (is_named(&name, "validate") && !request.navigation)
        || (is_named(&name, SEARCHING) && !is_the_entry);
    matches!(request.method.as_str(), "POST" | "GET")
        && ((asks && !asks_to_write(request))
            || (touched == 0 && (is_named(&name, SIGNING_IN) || signs_in || searches)))
}

/// A `query` field may hold a GraphQL document that could not be read.
fn graphql_free(request: &Request) -> bool {
    !request.fields.iter().any(|(_, value)| value.as_str().is_some_and(|text| text.contains('{')))
}

pub(super) fn is_a_draft(request: &Request) -> bool {
    let operations = request.fields.iter().filter(|(field, _)| names_an_operation(field));
    let mut names = request.path.iter().cloned().chain(operations.map(|(_, name)| display(name)));
    names.any(|name| has_word(&name, &["draft", "autosave"]))
}

/// Such as `client_ts` or `idempotency_key`.
pub(super) fn differs_each_try(field: &str) -> bool {
    const NAMES: &str =
        "x y t ts now sentat submittedat createdat updatedat clienttime clientid requestid messageid";
    has_word(field, &["timestamp", "ts", "idempotency", "attempt", "retry", "trace", "correlation"])
        || is_among(&words(field).concat(), NAMES)
}
