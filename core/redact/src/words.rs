//! Words that say nothing about a person: those of plain English, of forms and of this product.

use std::collections::HashSet;
use std::sync::LazyLock;

/// No condition, drug or place is among them, and few names.
static COMMON: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("words.txt").split_whitespace().collect());
const ENDINGS: [(&str, &str); 9] = [
    ("s", ""),
    ("es", ""),
    ("ies", "y"),
    ("ed", ""),
    ("ed", "e"),
    ("ied", "y"),
    ("ing", ""),
    ("ing", "e"),
    ("ly", ""),
];
/// `Ines` is not a form of `in`.
const SHORTEST_STEM: usize = 4;

/// `word` is in lower case.
pub fn is_common(word: &str) -> bool {
    let is_a_form = |(ending, instead): &(&str, &str)| {
        let stem = word.strip_suffix(ending).map(|stem| format!("{stem}{instead}"));
        stem.is_some_and(|stem| stem.len() >= SHORTEST_STEM && COMMON.contains(stem.as_str()))
    };
    matches!(word.as_bytes(), [b'a'..=b'z']) || COMMON.contains(word) || ENDINGS.iter().any(is_a_form)
}
