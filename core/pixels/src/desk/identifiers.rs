//! Keeps an expected identifier out of a reading until it has been told from its look-alikes.

use super::glyphs::{Ink, SAME};
use super::plane::{Area, INK, Plane};
use crate::ocr::{Glyph, Line};
use std::ops::Range;

/// Follows an identifier that only OCR vouches for. It makes another word of it, which equals no value.
pub const UNCONFIRMED: &str = "_unconfirmed";
const MOST_SPECIMENS: usize = 64;

#[derive(Default)]
pub struct Identifiers {
    /// The longest first.
    expected: Vec<String>,
    /// How the app draws texts that are known for certain.
    specimens: Vec<(String, Ink)>,
}

/// One character for all that OCR mistakes for each other.
fn class(character: char) -> char {
    match character.to_ascii_uppercase() {
        'O' | 'D' | 'Q' | 'Ø' | 'ø' | 'θ' | 'Θ' | 'Ο' | 'О' => '0',
        'I' | 'L' | '|' | '!' => '1',
        'Z' => '2',
        'S' => '5',
        'G' => '6',
        'B' => '8',
        '_' | '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        other => other,
    }
}

fn outline(text: &str) -> Vec<char> {
    text.chars().filter(|character| !character.is_whitespace()).map(class).collect()
}

/// Whether a value has a word that is neither plain language nor an amount or a date.
pub fn needs_proof(value: &str) -> bool {
    value.split_whitespace().any(|word| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        let is_numeric = word.chars().all(|c| c.is_ascii_digit() || ".,/-:".contains(c));
        let parts: Vec<_> = word.split(['.', ',', '/', '-', ':']).map(str::len).collect();
        let is_a_date = matches!(parts[..], [4, 1..=2, 1..=2] | [1..=2, 1..=2, 4]);
        let is_an_amount = matches!(parts[..], [.., _, 1..=2]) && !word.contains(['-', '/']);
        let is_a_code = word.split(['-', '\'']).any(|part| part.chars().skip(1).any(char::is_uppercase));
        is_a_code
            || (word.contains(|c: char| c.is_ascii_digit()) && !(is_numeric && (is_a_date || is_an_amount)))
    })
}

/// Many fonts draw these with the same pixels.
pub fn has_a_bare_stroke(value: &str) -> bool {
    value.contains(['I', 'l'])
}

/// The runs of characters that look like `value`, each with no letter or digit beside it.
fn sightings(text: &[char], value: &str) -> Vec<Range<usize>> {
    let wanted = outline(value);
    let shown: Vec<_> = (0..text.len()).filter(|&at| !text[at].is_whitespace()).collect();
    let is_an_end =
        |at: Option<usize>| at.and_then(|at| text.get(at)).is_none_or(|beside| !beside.is_alphanumeric());
    let alike = shown
        .windows(wanted.len().max(1))
        .filter(|run| run.iter().map(|&at| class(text[at])).eq(wanted.iter().copied()));
    let runs = alike.map(|run| run[0]..run[run.len() - 1] + 1);
    runs.filter(|run| is_an_end(run.start.checked_sub(1)) && is_an_end(Some(run.end))).collect()
}

impl Identifiers {
    pub fn expect(&mut self, values: &[String]) {
        let tidy = values.iter().map(|value| value.split_whitespace().collect::<Vec<_>>().join(" "));
        self.expected = tidy.filter(|value| !value.is_empty()).collect();
        let capitals =
            self.expected.iter().filter(|value| needs_proof(value)).map(|value| value.to_uppercase());
        self.expected.extend(capitals.collect::<Vec<_>>());
        self.expected.sort_by_key(|value| std::cmp::Reverse(value.len()));
    }

    /// `ink` is how the app draws `text`.
    pub fn learn(&mut self, text: &str, ink: &Ink) {
        let is_known =
            self.specimens.iter().any(|(known, drawn)| known == text && drawn.distance(ink) < SAME / 4.0);
        if needs_proof(text) && !is_known {
            self.specimens.insert(0, (text.to_owned(), ink.clone()));
            self.specimens.truncate(MOST_SPECIMENS);
        }
    }

    /// The expected value that all of `text` looks like.
    pub fn resembled(&self, text: &str) -> Option<&str> {
        let mut alike = self.expected.iter().filter(|value| outline(value) == outline(text));
        alike.clone().find(|value| *value == text).or(alike.next()).map(String::as_str)
    }

    /// Whether `text` may be the part that a narrow field shows of an expected value.
    pub fn is_part(&self, text: &str) -> bool {
        let text = outline(text);
        // The glyph at each end may be cut.
        let inner =
            text.get(1..text.len().saturating_sub(1)).filter(|inner| !inner.is_empty()).unwrap_or(&text);
        !inner.is_empty()
            && self.expected.iter().any(|value| outline(value).windows(inner.len()).any(|run| run == inner))
    }

    /// The line with each identifier that its pixels prove spelled out, and each other one marked.
    pub fn vet(&self, plane: &Plane, line: &Line, caret: Option<Area>) -> String {
        self.rewrite(&line.text, &|value, run| self.is_drawn(plane, line, run, value, caret))
    }

    /// For a demonstration, in which a person chose the record: what looks like a value is that value.
    pub fn trust(&self, text: &str) -> String {
        self.rewrite(text, &|_, _| true)
    }

    /// For a text that was put together from several lines.
    pub fn distrust(&self, text: &str) -> String {
        self.rewrite(text, &|_, _| false)
    }

    fn rewrite(&self, text: &str, is_proven: &dyn Fn(&str, Range<usize>) -> bool) -> String {
        let text: Vec<char> = text.chars().collect();
        let mut proven: Vec<(Range<usize>, &str)> = Vec::new();
        let mut doubted = Vec::new();
        for value in self.expected.iter().filter(|value| needs_proof(value)) {
            for run in sightings(&text, value) {
                let is_free =
                    proven.iter().all(|(other, _)| other.end <= run.start || run.end <= other.start);
                if is_free && is_proven(value, run.clone()) {
                    proven.push((run, value));
                } else if text[run.clone()].iter().collect::<String>().to_lowercase() == value.to_lowercase()
                {
                    doubted.push(run);
                }
            }
        }
        doubted
            .retain(|run| !proven.iter().any(|(other, _)| other.start <= run.start && run.end <= other.end));
        let mut out = String::new();
        for (at, character) in text.iter().enumerate() {
            match proven.iter().find(|(run, _)| run.contains(&at)) {
                Some((run, value)) if run.start == at => out.push_str(value),
                Some(_) => {}
                None => out.push(*character),
            }
            if doubted.iter().any(|run| run.end == at + 1) {
                out.push_str(UNCONFIRMED);
            }
        }
        out
    }

    fn is_drawn(
        &self,
        plane: &Plane,
        line: &Line,
        run: Range<usize>,
        value: &str,
        caret: Option<Area>,
    ) -> bool {
        let (all, rough) = (Area::of(line.rect), Area::of(line.span(run.clone())));
        let paper = plane.paper(all.grown(0, 1));
        let is_blank = |x: i32| all.rows().all(|y| (plane.at(x, y) - paper).abs() <= 2 * INK);
        // A glyph that was taken for an icon may belong to the word. A border or the caret reaches past the line.
        let is_marked = |x: i32, y: i32| (plane.at(x, y) - paper).abs() > INK;
        let is_clear = |x: i32| {
            is_blank(x)
                || (is_marked(x, all.top - 3) && is_marked(x, all.bottom + 2))
                || caret.is_some_and(|caret| caret.columns().contains(&x))
        };
        let space = all.height() * 2 / 5;
        if (run.start == 0 && !(all.left - space..all.left).all(is_clear))
            || (run.end == line.glyphs.len() && !(all.right..all.right + space).all(is_clear))
        {
            return false;
        }
        // OCR places a glyph only roughly, so the cut may be at any gap near there. At the line's ends
        // there is no choice, or a glyph that OCR dropped would be cut off.
        let reach = all.height() / 2;
        let cuts = |near: i32, beside: Option<&Glyph>, end: i32| {
            let Some(beside) = beside else { return vec![end] };
            let gap = if beside.character.is_whitespace() { all.height() / 3 } else { 1 };
            let begins_a_gap = |&x: &i32| !is_blank(x - 1) && (x..x + gap).all(is_blank);
            (near - reach - gap..=near + reach).filter(begins_a_gap).collect()
        };
        let lefts =
            cuts(rough.left, run.start.checked_sub(1).and_then(|at| line.glyphs.get(at)), all.left - 1);
        let rights = cuts(rough.right, line.glyphs.get(run.end), all.right + 1);
        let specimens = || self.specimens.iter().filter(|(text, _)| text == value);
        lefts.iter().flat_map(|&left| rights.iter().map(move |&right| (left, right))).any(|(left, right)| {
            let seen = Ink::cut(plane, Area { left, right, ..all.grown(0, 1) }, caret);
            specimens().any(|(_, specimen)| specimen.distance(&seen) < SAME)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_need_proof_and_words_amounts_and_dates_do_not() {
        for value in ["K-3307", "1001", "ILO", "see K-1", "555 0102", "10.001", "12-34"] {
            assert!(needs_proof(value), "{value}");
        }
        for value in ["Ada Marsh", "O'Neil-Smith", "1,250.00", "2026-12-29", ""] {
            assert!(!needs_proof(value), "{value}");
        }
    }

    #[test]
    fn an_unproven_identifier_is_marked_wherever_it_stands_whole() {
        let mut identifiers = Identifiers::default();
        identifiers.expect(&["k-3307".to_owned(), "K-3307 paid".to_owned()]);
        assert_eq!(identifiers.distrust("(K-3307) K-33070"), "(K-3307_unconfirmed) K-33070");
        assert_eq!(identifiers.distrust("K-3307 paid"), "K-3307_unconfirmed paid_unconfirmed");
    }
}
