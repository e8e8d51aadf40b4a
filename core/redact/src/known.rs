//! Values that are known exactly, found by their letters and digits alone.

use crate::view::{BARRIER, View};
use crate::words::is_common;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A shorter value would be found everywhere. It is hidden only where a document's structure shows it.
const SHORTEST: usize = 3;
/// One this long is found inside a longer word too.
const TELLING: usize = 8;
/// So much of a value's start gives it away, as when a field cuts it short.
const TELLING_START: usize = 16;
/// A longer value is kept in pieces, which bounds the work at each place of a text.
const LONGEST: usize = 48;
/// Of other characters, between two of a value.
const WIDEST_GAP: usize = 8;

/// A trie. Node 0 is the root.
#[derive(Clone, Default)]
pub struct Known {
    edges: BTreeMap<(usize, char), usize>,
    ends: BTreeSet<usize>,
}

impl Known {
    pub fn add(&mut self, value: &str) {
        self.add_spelling(value);
        if value.contains(['ä', 'ö', 'ü']) {
            self.add_spelling(&value.replace('ä', "ae").replace('ö', "oe").replace('ü', "ue"));
        }
        if let Some(number) = value.trim().parse::<f64>().ok().filter(|_| value.contains('.')) {
            self.add_spelling(&number.to_string());
            self.add_spelling(&format!("{number:.2}"));
        }
    }

    /// For what a page or a store merely holds: `Open` or `visit` in a cell is no reason to hide that word elsewhere.
    pub fn add_if_telling(&mut self, value: &str) {
        let words = words_of(value);
        if words.len() > 1 || words.iter().any(|word| !is_common(word)) {
            self.add(value);
        }
    }

    fn add_spelling(&mut self, value: &str) {
        let words = words_of(value);
        let whole: Vec<char> = words.concat().chars().collect();
        for start in (0..whole.len()).step_by(LONGEST) {
            // The last piece is as long as the others, so it is no more common.
            let start = start.min(whole.len().saturating_sub(LONGEST));
            self.insert(&whole[start..whole.len().min(start + LONGEST)]);
        }
        if let [first @ .., last] = &words[..]
            && matches!(first.len(), 1 | 2)
        {
            self.insert(&last.chars().chain(first.concat().chars()).take(LONGEST).collect::<Vec<_>>());
        }
        for word in words.iter().filter(|word| !is_common(word)) {
            let is_a_small_number = word.len() < 5 && word.bytes().all(|byte| byte.is_ascii_digit());
            if !is_a_small_number {
                self.insert(&word.chars().take(LONGEST).collect::<Vec<_>>());
            }
        }
        // `O'Brien` is one name, however it is written.
        for parts in value.split_whitespace().filter(|name| name.contains(['\'', '’'])).map(words_of) {
            if parts.iter().any(|part| part.len() >= SHORTEST && !is_common(part)) {
                self.insert(&parts.concat().chars().take(LONGEST).collect::<Vec<_>>());
            }
        }
    }

    fn insert(&mut self, key: &[char]) {
        if key.iter().map(|character| character.len_utf8()).sum::<usize>() < SHORTEST {
            return;
        }
        let mut node = 0;
        for &character in key {
            let new = self.edges.len() + 1;
            node = *self.edges.entry((node, character)).or_insert(new);
        }
        self.ends.insert(node);
    }

    pub fn find(&self, view: &View) -> Vec<Range<usize>> {
        if self.ends.is_empty() {
            return Vec::new();
        }
        let starts = (0..view.ascii.len()).filter(|&at| view.is_in_a_word(at));
        starts.filter_map(|start| Some(start..self.longest_from(view, start)?)).collect()
    }

    fn longest_from(&self, view: &View, start: usize) -> Option<usize> {
        let (mut node, mut depth, mut gap, mut end) = (0, 0, 0, None);
        for at in start..view.ascii.len() {
            if !view.is_in_a_word(at) {
                gap += 1;
                if gap > WIDEST_GAP || view.ascii[at] == BARRIER {
                    break;
                }
                continue;
            }
            let Some(&next) = self.edges.get(&(node, view.lower[at])) else { break };
            (node, depth, gap) = (next, depth + 1, 0);
            let is_found = match self.ends.contains(&node) {
                true => depth >= TELLING || is_an_edge(view, start) && is_an_edge(view, at + 1),
                false => depth >= TELLING_START && is_an_edge(view, at + 1),
            };
            end = if is_found { Some(at + 1) } else { end };
        }
        end
    }
}

fn words_of(value: &str) -> Vec<String> {
    let view = View::new(value);
    view.words(0..view.ascii.len()).into_iter().map(|word| view.folded(word)).collect()
}

/// Whether a word may begin or end before `at`, as in `row7`, `adaOkafor` or a script with no spaces.
fn is_an_edge(view: &View, at: usize) -> bool {
    if at == 0 || !view.is_in_a_word(at - 1) || !view.is_in_a_word(at) {
        return true;
    }
    let (before, after) = (view.ascii[at - 1], view.ascii[at]);
    let has_no_case = |at: usize| view.lower[at].is_alphabetic() && !view.lower[at].is_lowercase();
    before.is_ascii_digit() != after.is_ascii_digit()
        || before.is_ascii_lowercase() && after.is_ascii_uppercase()
        || has_no_case(at - 1)
        || has_no_case(at)
}
