//! Finds personal data in text, and replaces it. No I/O, and time linear in the text.
//!
//! ```
//! let redactor = oaf_redact::Redactor::new().knowing(["Ada Okafor"]);
//! assert_eq!(redactor.text("call okafor on 555-0141"), "call [REDACTED] on [PHONE]");
//! ```

mod document;
mod known;
mod names;
mod patterns;
mod screen;
mod secrets;
mod view;
mod words;

pub use secrets::{Redaction, Secrets};

use known::Known;
use std::collections::HashSet;
use std::ops::Range;
use view::View;

/// Hiding one thing can bare another, as when a label then stands next to a name.
const MOST_PASSES: usize = 6;

/// Where two overlap, the earlier here gives the placeholder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Secret,
    Email,
    Date,
    Phone,
    Address,
    Health,
    Id,
    Name,
    /// A known value, or a word that is not known to be harmless.
    Value,
}

const PLACEHOLDERS: [&str; 9] =
    ["<redacted>", "[EMAIL]", "[DATE]", "[PHONE]", "[ADDRESS]", "[HEALTH]", "[ID]", "[NAME]", "[REDACTED]"];

impl Kind {
    pub fn placeholder(self) -> &'static str {
        PLACEHOLDERS[self as usize]
    }
}

/// Something to hide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub range: Range<usize>,
    pub kind: Kind,
}

/// Not `Debug`, because it holds the values.
#[derive(Clone, Default)]
pub struct Redactor {
    known: Known,
    /// The words of the app's own labels, folded.
    labels: HashSet<String>,
    secrets: Secrets,
}

impl Redactor {
    pub fn new() -> Self {
        Self::default()
    }

    /// These are hidden however they are spelt, and so is each uncommon word of theirs.
    #[must_use]
    pub fn knowing(mut self, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        values.into_iter().for_each(|value| self.known.add(value.as_ref()));
        self
    }

    /// The words of these may stay in [`Self::screen_text`], unless they are found for another reason.
    #[must_use]
    pub fn with_labels(mut self, labels: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        labels.into_iter().for_each(|label| self.learn_label(label.as_ref()));
        self
    }

    #[must_use]
    pub fn with_secrets(self, secrets: Secrets) -> Self {
        Self { secrets, ..self }
    }

    /// Without known values and whatever fits a pattern. A second call changes nothing.
    pub fn text(&self, text: &str) -> String {
        settled(text, |text| self.find(text))
    }

    /// The same, and of the rest only common words and labels stay. For text that may say anything.
    pub fn screen_text(&self, text: &str) -> String {
        settled(text, |text| self.find_on_screen(text))
    }

    /// As [`Self::text`], but what it quotes may be from a screen.
    pub fn message(&self, text: &str) -> String {
        settled(text, |text| self.spans(text, View::quotations))
    }

    /// The bytes that one pass of [`Self::text`] replaces, in order.
    pub fn find(&self, text: &str) -> Vec<Span> {
        self.spans(text, |_| Vec::new())
    }

    /// The same for [`Self::screen_text`].
    pub fn find_on_screen(&self, text: &str) -> Vec<Span> {
        self.spans(text, |view| std::iter::once(0..view.ascii.len()).collect())
    }

    /// Whether a known value is in it.
    pub fn knows(&self, text: &str) -> bool {
        !self.known.find(&View::new(text)).is_empty()
    }

    /// `doubted` gives the parts in which an uncommon word is hidden too.
    fn spans(&self, text: &str, doubted: fn(&View) -> Vec<Range<usize>>) -> Vec<Span> {
        let view = View::new(text);
        let mut found = patterns::find(&view);
        found.extend(names::find(&view).into_iter().map(|range| Span { range, kind: Kind::Name }));
        let uncommon = doubted(&view).into_iter().flat_map(|part| view.words(part)).filter(|word| {
            let word = view.folded(word.clone());
            !words::is_common(&word) && !self.labels.contains(&word)
        });
        let values = self.known.find(&view).into_iter().chain(uncommon);
        found.extend(values.map(|range| Span { range, kind: Kind::Value }));
        found.iter_mut().for_each(|span| span.range = view.bytes(&span.range));
        // What looks like an escape may be none, as in `C:\nancy`.
        if text.contains(['\\', '%']) {
            let literal = View::literal(text);
            let values = self.known.find(&literal).into_iter();
            found.extend(values.map(|range| Span { range: literal.bytes(&range), kind: Kind::Value }));
        }
        found
            .extend(self.secrets.find(text).into_iter().map(|(range, _)| Span { range, kind: Kind::Secret }));
        merged(text, found)
    }

    fn learn_label(&mut self, label: &str) {
        let view = View::new(label);
        if names::find(&view).is_empty() {
            let words = view.words(0..view.ascii.len()).into_iter().map(|word| view.folded(word));
            self.labels.extend(words.filter(|word| word.chars().all(char::is_alphabetic)));
        }
    }
}

/// Joins those that overlap, and the words of one value.
fn merged(text: &str, mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| span.range.start);
    let mut all: Vec<Span> = Vec::new();
    for span in spans {
        let joins = |last: &&mut Span| {
            let is_one_value = last.kind == Kind::Value && span.kind == Kind::Value;
            let gap = text.get(last.range.end..span.range.start);
            span.range.start < last.range.end
                || is_one_value && gap.is_some_and(|gap| ["", " ", "-", ".", "'", ":"].contains(&gap))
        };
        match all.last_mut().filter(joins) {
            Some(last) => {
                (last.range.end, last.kind) = (last.range.end.max(span.range.end), last.kind.min(span.kind))
            }
            None => all.push(span),
        }
    }
    all
}

/// Line breaks stay, so that lines keep their numbers.
fn replaced(text: &str, spans: &[Span]) -> String {
    let (mut out, mut done) = (String::with_capacity(text.len()), 0);
    for span in spans {
        out += &text[done..span.range.start];
        out += span.kind.placeholder();
        out.extend(text[span.range.clone()].matches('\n'));
        done = span.range.end;
    }
    out + &text[done..]
}

fn settled(text: &str, find: impl Fn(&str) -> Vec<Span>) -> String {
    let mut text = text.to_owned();
    for _ in 0..MOST_PASSES {
        let next = replaced(&text, &find(&text));
        if next == text {
            return text;
        }
        text = next;
    }
    replaced(&text, &[Span { range: 0..text.len(), kind: Kind::Value }])
}

/// For the patterns in this crate, which are over ASCII.
fn compiled(pattern: &str) -> regex::bytes::Regex {
    regex::bytes::RegexBuilder::new(pattern).unicode(false).build().expect("a pattern of our own is valid")
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
