//! Finding a value inside what a screen says.

use oaf_model::target::Framing;
use unicode_normalization::UnicodeNormalization;

/// NFC, with each run of white space as one space and none at the ends.
pub fn tidy(text: &str) -> String {
    let joined = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if joined.is_ascii() { joined } else { joined.nfc().collect() }
}

/// Whether `text` fits `pattern`, in which `*` stands for any text.
pub fn fits(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (tidy(pattern), tidy(text));
    let mut parts = pattern.split('*');
    let Some(mut rest) = text.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    for part in parts {
        match rest.split_once(part) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.ends_with(last)
}

/// Where `value` stands whole in `text`. `K-3307` does not in `K-33070`, `K-3307-B` or `K-3307.1`.
pub fn occurrences<'a>(text: &'a str, value: &'a str) -> impl Iterator<Item = usize> + 'a {
    fn continues(mut beside: impl Iterator<Item = char>) -> bool {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        match beside.next() {
            Some('-' | '.' | '/' | '\u{2010}'..='\u{2013}' | '\u{2212}') => {
                beside.next().is_some_and(is_word)
            }
            next => next.is_some_and(is_word),
        }
    }
    text.match_indices(value).map(|(at, _)| at).filter(move |&at| {
        !value.is_empty()
            && !continues(text[..at].chars().rev())
            && !continues(text[at + value.len()..].chars())
    })
}

pub fn mentions(text: &str, value: &str) -> bool {
    occurrences(text, value).next().is_some()
}

/// The framing of each whole occurrence of `value`. Both texts must be tidy.
pub fn framings<'a>(text: &'a str, value: &'a str) -> impl Iterator<Item = Framing> + 'a {
    // Only up to the first space, so that a neighbour's own punctuation is no part of it.
    fn border(beside: impl Iterator<Item = char>) -> Option<String> {
        let mut beside = beside.peekable();
        beside.peek()?;
        Some(beside.take_while(|c| !c.is_alphanumeric() && *c != ' ').collect())
    }
    occurrences(text, value).map(move |at| Framing {
        before: border(text[..at].chars().rev()),
        after: border(text[at + value.len()..].chars()),
    })
}

/// Whether `text` shows `value` bordered as it was in the demonstration.
pub fn shows(text: &str, value: &str, framing: &Framing) -> bool {
    framings(text, value).any(|found| found == *framing)
}

/// `text` with each whole occurrence of `value` replaced.
pub fn replace_whole(text: &str, value: &str, with: &str) -> String {
    let mut out = String::new();
    let mut from = 0;
    for at in occurrences(text, value) {
        out.push_str(&text[from..at]);
        out.push_str(with);
        from = at + value.len();
    }
    out + &text[from..]
}

pub fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether a value reads as a record's number, such as `K-2041`, rather than as words or an amount.
pub fn is_an_id(text: &str) -> bool {
    has_digit(text) && !text.contains(char::is_whitespace) && !is_an_amount(text) && !is_a_date(text)
}

/// Three numbers with a four-digit year at one end.
pub fn is_a_date(text: &str) -> bool {
    let lengths: Option<Vec<_>> =
        text.split(['-', '/', '.']).map(|part| part.parse::<u16>().ok().map(|_| part.len())).collect();
    matches!(lengths.as_deref(), Some([4, 1..=2, 1..=2] | [1..=2, 1..=2, 4]))
}

/// The one word of a label that reads as a record's number.
pub fn id_in(label: &str) -> Option<&str> {
    let words = label.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let mut ids = words.filter(|word| word.len() > 2 && is_an_id(word));
    ids.next().filter(|_| ids.next().is_none())
}

pub fn is_an_amount(text: &str) -> bool {
    let digits = text.trim_start_matches(['-', '$', '€', '£']);
    digits.contains(['.', ',']) && digits.chars().all(|c| c.is_ascii_digit() || c == '.' || c == ',')
}

/// Each run of digits as `#`, so that numbered names compare equal.
pub fn without_numbers(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        match c {
            '0'..='9' if out.ends_with('#') => {}
            '0'..='9' => out.push('#'),
            _ => out.push(c),
        }
    }
    out
}

/// A value as messages show it: quoted, on one line, and cut when long.
pub fn quoted(text: &str) -> String {
    const MOST: usize = 120;
    let mut shown = String::from('"');
    for c in text.chars().take(MOST) {
        if c.is_control() { shown.extend(c.escape_debug()) } else { shown.push(c) }
    }
    shown + if text.chars().count() > MOST { "…\"" } else { "\"" }
}

/// "1 row", "2 rows".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_that_extends_another_is_another() {
        for text in
            ["K-33070", "K-3307-B", "K-3307.1", "XK-3307", "A-K-3307", "K-3307_2", "K-3307–2", "K-3307/2"]
        {
            assert!(!mentions(text, "K-3307"), "{text}");
        }
        for text in ["K-3307", "Ada (K-3307)", "Open K-3307.", "K-3307 - Ada"] {
            assert!(mentions(text, "K-3307"), "{text}");
        }
    }

    #[test]
    fn a_cell_that_was_exact_must_stay_exact() {
        assert!(shows("Bolt M6", "Bolt M6", &Framing::default()));
        assert!(!shows("Bolt M6 long", "Bolt M6", &Framing::default()));
    }

    #[test]
    fn patterns_match_whole_texts() {
        assert!(fits("Save * for *?", "Save  19.95 for Ada?"));
        assert!(!fits("Save?", "Save? It is a duplicate"));
        assert!(!fits("a*a", "a"));
    }
}
