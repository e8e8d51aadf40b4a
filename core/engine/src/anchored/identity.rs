//! Compares what stands beside a target with the keyed hash that a bundle keeps of it.

use crate::text::replace_whole;
use hmac::{Hmac, KeyInit, Mac};
use oaf_model::Params;
use oaf_model::anchor::{Anchor, IdentityTemplate};
use regex::{Regex, RegexBuilder};
use sha2::Sha256;
use std::sync::LazyLock;

const SHORT_HASH: usize = 16;
const LEAST_PARAM_CHARS: usize = 4;
/// "90 minutes ago" is the largest that apps print before they change the unit.
const OLDEST: u32 = 90;
const LEAST_COVERAGE: f64 = 0.8;

/// This run's parameters, and the demonstration's.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub now: &'a Params,
    pub shown: &'a Params,
}

impl<'a> Values<'a> {
    /// Each parameter that differs, with the demonstration's value and this run's.
    pub fn changed(self) -> impl Iterator<Item = (&'a String, &'a String, &'a String)> {
        let pairs = self.shown.iter().filter_map(|(name, shown)| Some((name, shown, self.now.get(name)?)));
        pairs.filter(|(_, shown, now)| shown != now && !shown.is_empty())
    }

    /// A text of the demonstration, as it would read in this run.
    pub fn update(self, text: &str) -> String {
        let telling = self.changed().filter(|(_, shown, _)| shown.len() > 2);
        telling.fold(text.to_owned(), |text, (_, shown, now)| replace_whole(&text, shown, now))
    }
}

pub(super) fn keyed(key: &[u8], text: &str) -> String {
    let Ok(mut mac) = Hmac::<Sha256>::new_from_slice(key) else { return String::new() };
    mac.update(text.as_bytes());
    hex::encode(mac.finalize().into_bytes())
}

pub(super) fn short_hash(key: &[u8], text: &str) -> String {
    keyed(key, &folded_case(text)).chars().take(SHORT_HASH).collect()
}

pub(super) fn key_hash(key: &[u8], record_key: &str) -> String {
    keyed(key, &format!("record_key|{record_key}"))
}

fn folded_case(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if text.is_ascii() { text.to_ascii_lowercase() } else { caseless::default_case_fold_str(&text) }
}

/// `text` with a marker in place of each of these values, and the names of those that it held.
pub(super) fn with_markers<'a>(
    text: &str,
    values: impl Iterator<Item = (&'a String, &'a String)>,
) -> (String, Vec<&'a String>) {
    let mut values: Vec<_> = values.collect();
    values.retain(|(_, value)| value.chars().filter(|c| !c.is_whitespace()).count() >= LEAST_PARAM_CHARS);
    values.sort_by_key(|(_, value)| std::cmp::Reverse(value.chars().count()));
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut text, mut used) = (text.to_owned(), Vec::new());
    for (name, value) in values {
        if !text.to_lowercase().contains(&value.to_lowercase()) {
            continue;
        }
        let Ok(pattern) = RegexBuilder::new(&regex::escape(value)).case_insensitive(true).build() else {
            continue;
        };
        let marked = pattern.replace_all(&text, |found: &regex::Captures| {
            let at = found.get(0).map_or(0..0, |whole| whole.range());
            let touches = text[..at.start].ends_with(is_word) || text[at.end..].starts_with(is_word);
            if touches && value.contains(is_word) {
                text[at].to_owned()
            } else {
                format!("__OPENADAPT_PARAM_{name}__")
            }
        });
        if marked != text {
            text = marked.into_owned();
            used.push(name);
        }
    }
    (text, used)
}

pub(crate) fn is_exactly(anchor: &Anchor, live: &str, values: Values) -> bool {
    let template = &anchor.identity_template;
    if template.structured.is_empty() {
        return folded_case(live) == folded_case(&values.update(&anchor.structured_identity));
    }
    let named = template.structured_params.iter().filter_map(|name| values.now.get_key_value(name));
    let (marked, used) = with_markers(live, named);
    used.len() == template.structured_params.len()
        && short_hash(&template.key, &marked) == template.structured
}

/// Whether it differs only in what cannot name a record: how long ago something was, or in a field's
/// group the values that this run has entered beside it.
pub(crate) fn is_but_for_data(anchor: &Anchor, live: &str, values: Values) -> bool {
    static AGE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"\b([0-9]{1,2}) ?(?:sec|second|min|minute|hour|day|week|[smhd])s? ago").ok()
    });
    let aged = AGE.as_ref().and_then(|age| age.captures(live)?.get(1)).is_some_and(|number| {
        let (before, after) = (&live[..number.start()], &live[number.end()..]);
        (0..=OLDEST).any(|then| is_exactly(anchor, &format!("{before}{then}{after}"), values))
    });
    let as_shown = || {
        let entered =
            values.changed().filter(|(name, ..)| !anchor.identity_template.structured_params.contains(name));
        entered.fold(live.to_owned(), |text, (_, shown, now)| replace_whole(&text, now, shown))
    };
    aged || (!anchor.names_a_row() && is_exactly(anchor, &as_shown(), values))
}

/// `None` when the bundle keeps no key of the record.
pub(crate) fn has_the_key(anchor: &Anchor, live: &str) -> Option<bool> {
    let IdentityTemplate { record_key, key, .. } = &anchor.identity_template;
    match (record_key.as_str(), anchor.record_key.as_str()) {
        ("", "") => None,
        ("", plain) => Some(plain == live),
        (hashed, _) => Some(hashed == key_hash(key, live)),
    }
}

/// Whether `text` has the words that OCR read beside the target, and every id among them exactly.
pub(crate) fn has_the_words(anchor: &Anchor, text: &str) -> Option<bool> {
    let IdentityTemplate { tokens, key, .. } = &anchor.identity_template;
    let words: Vec<_> = text.split_whitespace().map(str::to_lowercase).collect();
    // OCR often drops a space.
    let runs: Vec<_> = (1..=3).flat_map(|length| words.windows(length).map(<[String]>::concat)).collect();
    let hash = |word: &str| keyed(key, word).chars().take(SHORT_HASH).collect::<String>();
    let found: Vec<(usize, bool, bool)> = if tokens.is_empty() {
        let plain = anchor.context_text.split_whitespace().map(str::to_lowercase);
        plain.map(|word| (word.len(), crate::text::is_an_id(&word), runs.contains(&word))).collect()
    } else {
        let exact: Vec<_> = runs.iter().map(|run| hash(run)).collect();
        let folded: Vec<_> = runs.iter().map(|run| hash(&as_ocr_sees(run))).collect();
        let is_there = |token: &oaf_model::anchor::Token| {
            exact.contains(&token.exact) || (!token.is_an_id && folded.contains(&token.folded))
        };
        tokens.iter().map(|token| (token.length, token.is_an_id, is_there(token))).collect()
    };
    let length = |all: bool| found.iter().filter(|word| all || word.2).map(|word| word.0 as f64).sum::<f64>();
    let has_each_id = found.iter().all(|(_, is_an_id, is_there)| !is_an_id || *is_there);
    (!found.is_empty()).then(|| has_each_id && length(false) >= LEAST_COVERAGE * length(true))
}

/// The words of `text` that are ids which OCR read beside the target.
pub(crate) fn ids_beside<'a>(anchor: &Anchor, text: &'a str) -> Vec<&'a str> {
    let IdentityTemplate { tokens, key, .. } = &anchor.identity_template;
    let is_a_token = |word: &str| tokens.iter().any(|it| it.is_an_id && it.exact == short_hash(key, word));
    let is_plain = |word: &str| anchor.context_text.split_whitespace().any(|plain| plain == word);
    text.split_whitespace()
        .filter(|word| crate::text::is_an_id(word) && (is_a_token(word) || is_plain(word)))
        .collect()
}

/// Lowercase text with the characters that OCR confuses made equal.
pub(super) fn as_ocr_sees(text: &str) -> String {
    let one = |c| match c {
        '1' | 'i' | '|' | '!' => 'l',
        '0' => 'o',
        '5' => 's',
        '2' => 'z',
        '8' => 'b',
        '9' => 'g',
        other => other,
    };
    text.replace("rn", "m").replace("cl", "d").replace("vv", "w").chars().map(one).collect()
}
