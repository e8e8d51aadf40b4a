//! Judging the text of a screen that someone else read.

use crate::text::{mentions, tidy};
use oaf_model::Params;
use regex::Regex;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// `verified`, `mismatch` or `unreadable`.
    pub status: &'static str,
    /// The names of the values that the screen does not show, sorted.
    pub missing: Vec<String>,
}

/// The part of a screen's text that speaks of the open record: a pattern's first group, or all its match.
#[derive(Clone, Debug)]
pub struct Scope(Regex);

impl Scope {
    pub fn new(pattern: &str) -> Result<Self, String> {
        Regex::new(pattern)
            .map(Self)
            .map_err(|why| format!("the identity scope is not a regular expression: {why}"))
    }

    fn parts<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let found = self.0.captures_iter(text);
        found
            .filter_map(|groups| groups.iter().skip(1).flatten().next().or(groups.get(0)))
            .map(|part| part.as_str())
            .collect()
    }
}

/// Each expected value must stand whole in the text. Where a scope fits twice, it must in both places.
pub fn check_identity(expected: &Params, screen_text: &str, scope: Option<&Scope>) -> Identity {
    let parts = scope.map_or_else(|| vec![screen_text], |scope| scope.parts(screen_text));
    let parts: Vec<_> = parts.into_iter().map(fold).collect();
    if parts.iter().all(String::is_empty) {
        return Identity { status: "unreadable", missing: expected.keys().cloned().collect() };
    }
    let absent = expected.iter().filter(|(_, value)| {
        let value = fold(value);
        !parts.iter().all(|part| mentions(part, &value))
    });
    let missing: Vec<_> = absent.map(|(name, _)| name.clone()).collect();
    Identity { status: if missing.is_empty() { "verified" } else { "mismatch" }, missing }
}

/// Equal for two screens that one approval covers. A person takes minutes to answer, so a clock or a
/// "4 minutes ago" may move on, unless it is one of the `values` to be saved.
pub fn screen_state(screen_text: &str, values: &Params) -> String {
    let text = tidy(screen_text);
    let words: Vec<_> = text.split(' ').collect();
    let is_number = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
    let is_ago =
        |at: usize| words.get(at).is_some_and(|word| word.trim_end_matches(['.', ',', ')']) == "ago");
    let steady = words.iter().enumerate().filter(|&(at, word)| {
        let is_clock = word.contains(':') && word.split(':').all(|part| part.len() <= 2 && is_number(part));
        let is_age = is_ago(at + 1) || (is_ago(at + 2) && is_number(word));
        !is_clock && !is_age
    });
    let shown =
        values.iter().filter(|(_, value)| mentions(&text, &tidy(value))).map(|(name, _)| name.as_str());
    steady.map(|(_, word)| *word).chain(["\n"]).chain(shown).collect::<Vec<_>>().join(" ")
}

fn fold(text: &str) -> String {
    tidy(&text.to_lowercase()).replace('ß', "ss").replace('ς', "σ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(name: &str, value: &str) -> Params {
        Params::from([(name.to_owned(), value.to_owned())])
    }

    #[test]
    fn a_scope_leaves_the_sidebar_out() {
        let scope = Scope::new("Open: (.*)").unwrap();
        let status = |text| check_identity(&one("id", "C-7"), text, Some(&scope)).status;
        assert_eq!(status("Recent: C-9\nOpen: c-7"), "verified");
        assert_eq!(status("Recent: C-7\nOpen: C-9"), "mismatch");
        assert_eq!(status("Open: C-7\nOpen: C-9"), "mismatch");
        assert_eq!(status("Recent: C-7"), "unreadable");
    }

    #[test]
    fn only_time_may_pass_under_an_approval() {
        let state = |text| screen_state(text, &one("slot", "10:30"));
        let asked = state("09:01 C-7 slot 10:30 fee 20 seen 1 minute ago");
        assert_eq!(asked, state("09:05  C-7 slot 10:30 fee 20 seen 5 minutes ago"));
        assert_ne!(asked, state("09:01 C-7 slot 11:30 fee 20 seen 1 minute ago"));
        assert_ne!(asked, state("09:01 C-7 slot 10:30 fee 21 seen 1 minute ago"));
    }
}
