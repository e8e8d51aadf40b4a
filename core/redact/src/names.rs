//! People's names: after a label or a title, or capitalised words that are not common ones.

use crate::view::View;
use crate::words::is_common;
use crate::{compiled, is_listed};
use regex::bytes::Regex;
use std::ops::Range;
use std::sync::LazyLock;

const PARTICLES: &str = "al bin da de del della der di dos du el la le van von";
/// Common words that are part of a name when they stand beside one.
const ALSO_NAMES: &str = "april august bill case day field fields friend good june long low love mark may page \
    price read short small ward will young";
const MOST_WORDS: usize = 5;

static WORD: LazyLock<Regex> = LazyLock::new(|| compiled(r"[A-Za-z0-9]+(?:['-][A-Za-z0-9]+)*"));
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?i)(?:\b|_)(?:(?:(name|surname|patient|pt)|member|subscriber|insured|guardian|guarantor|physician|provider|doctor|pcp|contact|attn|re|cc|from|to|by|signed|spouse|mother|father|kin|client|customer|caller)[ \t]*[:=][ \t]*|(mrs?|ms|mx|miss|dr|prof)\.? )",
    )
});

struct Word {
    range: Range<usize>,
    folded: String,
    is_capitalised: bool,
    is_uncommon: bool,
}

impl Word {
    fn new(view: &View, range: Range<usize>) -> Self {
        let (letters, folded) = (&view.ascii[range.clone()], view.folded(range.clone()));
        let is_of_letters = !letters.iter().any(u8::is_ascii_digit);
        let has_an_uncommon_part =
            view.words(range.clone()).into_iter().any(|part| !is_common(&view.folded(part)));
        let is_capitalised = is_of_letters && letters[0].is_ascii_uppercase();
        Self { range, folded, is_capitalised, is_uncommon: is_of_letters && has_an_uncommon_part }
    }

    fn is_a_particle(&self) -> bool {
        is_listed(PARTICLES, &self.folded)
    }

    fn may_be_a_name(&self) -> bool {
        self.is_uncommon || self.range.len() == 1 || is_listed(ALSO_NAMES, &self.folded)
    }
}

pub fn find(view: &View) -> Vec<Range<usize>> {
    let words: Vec<_> = WORD.find_iter(&view.ascii).map(|word| Word::new(view, word.range())).collect();
    let gap = |one: &Word, next: &Word| &view.ascii[one.range.end..next.range.start];
    let follows = |one: &Word, next: &Word| match gap(one, next) {
        b" " | b"^" => true,
        b", " | b"," => one.may_be_a_name() && next.may_be_a_name(),
        b". " | b"." => one.range.len() == 1,
        _ => false,
    };
    let mut found = Vec::new();
    let is_in_a_run = |word: &Word| word.is_capitalised || word.is_a_particle();
    for run in words.chunk_by(|one, next| is_in_a_run(one) && is_in_a_run(next) && follows(one, next)) {
        let is_telling = |word: &Word| word.is_capitalised && word.is_uncommon;
        // Alone, it counts only inside a sentence, where a capital means a proper noun.
        let (start, end) = (run[0].range.start, run[0].range.end);
        let is_in_a_sentence =
            matches!(view.ascii[..start], [.., b'a'..=b'z', b' '] | [.., b'a'..=b'z', b',', b' '])
                && view.ascii[start..end].iter().any(u8::is_ascii_lowercase);
        if run.len() > 1 || is_in_a_sentence {
            let names = run.split(|word| !word.may_be_a_name() && !word.is_a_particle());
            found.extend(names.filter(|name| name.iter().any(is_telling)).map(extent));
        }
    }
    for label in LABEL.captures_iter(&view.ascii) {
        let end = label.get(0).map_or(0, |whole| whole.end());
        let rest = &words[words.partition_point(|word| word.range.start < end)..];
        let rest = &rest[..rest.len().min(MOST_WORDS)];
        let (is_sure, is_a_title) = (label.get(1).is_some(), label.get(2).is_some());
        let is_next = |at: usize| match at.checked_sub(1) {
            None => rest[0].range.start == end,
            Some(before) => {
                follows(&rest[before], &rest[at]) && rest[at].is_capitalised >= rest[0].is_capitalised
            }
        };
        let fits = |word: &Word| {
            let is_a_label = view.ascii.get(word.range.end) == Some(&b':');
            !is_a_label
                && (word.may_be_a_name() || is_sure && word.is_capitalised)
                && (word.is_capitalised || !is_a_title)
        };
        let name = &rest[..(0..rest.len()).take_while(|&at| is_next(at) && fits(&rest[at])).count()];
        if name.iter().any(|word| word.is_uncommon || word.is_capitalised && (is_sure || is_a_title)) {
            found.push(extent(name));
        }
    }
    found
}

/// Of words that are not none.
fn extent(words: &[Word]) -> Range<usize> {
    words[0].range.start..words[words.len() - 1].range.end
}
