//! Finds each label, and the value that stands after it, beside it or under it.

use crate::document::{Cell, Document};
use crate::labels::{Label, Vocabulary, is_a_closing};
use std::ops::Range;

/// How far under its label a value may stand, and how far under a value its next line, in font sizes.
const UNDER: f32 = 3.1;
const NEXT_LINE: f32 = 2.3;
/// No search looks at more cells than this.
const REACH: usize = 60;
/// What fills the room between a label and its value.
const LEADERS: [char; 4] = [' ', '_', ':', '…'];

/// Some bytes of one cell.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Place {
    pub cell: usize,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub written: String,
    pub label: Label,
    pub cell: usize,
    /// None if it is blank, and two if the layout allows either.
    pub places: Vec<Place>,
    /// Only a space shows where the label begins or ends, or where the value ends.
    pub is_loose: bool,
    pub has_colon: bool,
    /// It is made of words that labels are known to have.
    pub is_known: bool,
}

pub(crate) struct Layout<'a> {
    pub cells: &'a [Cell],
    pub pairs: Vec<Pair>,
    /// For each cell, whether it begins with a label, and whether it is the value of one.
    pub is_labelled: Vec<bool>,
    pub is_taken: Vec<bool>,
}

impl<'a> Layout<'a> {
    pub fn of(document: &'a Document, vocabulary: &Vocabulary) -> Self {
        let cells = document.cells.as_slice();
        let mut layout =
            Self { cells, pairs: Vec::new(), is_labelled: Vec::new(), is_taken: vec![false; cells.len()] };
        for (at, cell) in cells.iter().enumerate() {
            let mut pairs = within(at, &cell.text, vocabulary);
            // Beside a label that has no value yet, "Type 2 diabetes" is that value.
            let waiting = layout.pairs.last().filter(|before| {
                before.cell + 1 == at && cells[before.cell].line == cell.line && before.places.is_empty()
            });
            if let (Some(before), [only]) = (waiting, &pairs[..]) {
                let could_be_a_value = only.is_loose || (before.has_colon && !only.label.is_personal());
                pairs.truncate(usize::from(only.has_colon || !could_be_a_value));
            }
            layout.is_labelled.push(!pairs.is_empty());
            layout.pairs.extend(pairs);
        }
        for at in 0..layout.pairs.len() {
            if layout.pairs[at].places.is_empty() {
                let places = layout.around(&layout.pairs[at]);
                places.iter().for_each(|place| layout.is_taken[place.cell] = true);
                layout.pairs[at].places = places;
            }
        }
        layout
    }

    pub fn text(&self, place: &Place) -> &'a str {
        &self.cells[place.cell].text[place.span.clone()]
    }

    pub fn is_free(&self, at: usize) -> bool {
        !self.is_labelled[at] && !self.is_taken[at]
    }

    pub fn beside(&self, at: usize) -> Option<usize> {
        self.cells.get(at + 1).filter(|next| next.line == self.cells[at].line).map(|_| at + 1)
    }

    /// The nearest cell in the same column among `others`, and its distance in font sizes.
    fn in_column(&self, at: usize, left: f32, others: impl Iterator<Item = usize>) -> Option<(usize, f32)> {
        let cell = &self.cells[at];
        let is_in_column = |other: &usize| {
            let other = &self.cells[*other];
            other.page == cell.page
                && other.line != cell.line
                && other.left < cell.right
                && other.right > left
        };
        let found = others.take(REACH).find(is_in_column)?;
        Some((found, (self.cells[found].y - cell.y).abs() / cell.size.max(self.cells[found].size)))
    }

    pub fn under(&self, at: usize) -> Option<(usize, f32)> {
        self.in_column(at, self.cells[at].left, at + 1..self.cells.len())
    }

    pub fn over(&self, at: usize) -> Option<(usize, f32)> {
        self.in_column(at, self.cells[at].left, (0..at).rev())
    }

    /// The cell in which a value may go on. On a form with wide lines, that may be further down.
    pub fn next_line(&self, pair: &Pair, value: usize) -> Option<usize> {
        let left = self.cells[value].left.min(self.cells[pair.cell].left);
        let (next, distance) = self.in_column(value, left, value + 1..self.cells.len())?;
        let pitch = self.over(value).map(|(_, distance)| distance).filter(|pitch| *pitch < 2.8);
        let is_near = distance <= NEXT_LINE.max(pitch.unwrap_or(0.0) * 1.1);
        // A label that we do not know has its own value beside it.
        let own = self.beside(next).filter(|own| !self.is_labelled[*own] && pair.cell != value);
        let is_a_row = own
            .is_some_and(|own| (self.cells[own].left - self.cells[value].left).abs() < self.cells[own].size);
        let has_another_size = !(0.87..1.15).contains(&(self.cells[next].size / self.cells[value].size));
        let is_apart =
            (has_another_size && self.cells[next].scan.is_none()) || is_a_closing(&self.cells[next].text);
        // A word that could be a label, with no colon and no value, may as well be the value's last.
        let mut labels = self.pairs.iter().skip(self.pairs.partition_point(|pair| pair.cell < next));
        let is_a_word = labels.next().filter(|it| it.cell == next).is_some_and(|it| match it.has_colon {
            false if it.written.starts_with(char::is_lowercase) => true,
            // As in "Type 2 diabetes".
            false if it.is_loose => {
                !(it.label.is_personal() || it.label.asks("mrn") || it.label.asks("date"))
            }
            false => false,
            // The end of a sentence, and then a label.
            true => !it.is_known && it.written.rsplit_once(". ").is_some_and(|(end, _)| end.len() > 1),
        });
        (is_near && (self.is_free(next) || is_a_word) && !is_a_row && !is_apart).then_some(next)
    }

    /// Where the value of a label may be that has none in its own cell.
    fn around(&self, pair: &Pair) -> Vec<Place> {
        let at = pair.cell;
        let is_a_label = |other: Option<usize>| other.is_some_and(|other| self.is_labelled[other]);
        let near = |found: Option<(usize, f32)>| found.filter(|(_, by)| *by <= UNDER).map(|(cell, _)| cell);
        let beside = self.beside(at).filter(|beside| self.is_free(*beside));
        // A label with an empty line to write on is blank.
        let is_open = !self.cells[at].text.ends_with("__");
        let under = near(self.under(at))
            .filter(|under| is_open && self.is_free(*under) && !is_a_closing(&self.cells[*under].text));
        let before = at.checked_sub(1).filter(|before| self.beside(*before).is_some());
        let row_above = near(self.over(at)).filter(|over| self.beside(*over).is_some());
        // A title may stand over a table's value.
        let follows_a_label = |cell: usize| {
            let is_one =
                self.cells[cell - 1].text.ends_with(':') || (self.is_labelled[cell - 1] && before.is_none());
            self.beside(cell - 1).is_some() && is_one
        };
        let found = match (beside, under) {
            (Some(_), _) if pair.has_colon => [beside, None],
            (Some(_), Some(_)) if is_a_label(before) => [None, under],
            (Some(_), Some(_)) if is_a_label(row_above) => [beside, None],
            (None, Some(under)) if follows_a_label(under) => [None, None],
            _ => [beside, under],
        };
        let whole = |cell: usize| Place {
            cell,
            span: trimmed(&self.cells[cell].text, 0..self.cells[cell].text.len()),
        };
        found.into_iter().flatten().map(whole).filter(|place| !place.span.is_empty()).collect()
    }
}

fn trimmed(text: &str, span: Range<usize>) -> Range<usize> {
    let mut rest = text[span.clone()].trim_start_matches(LEADERS);
    if rest.starts_with("..") {
        rest = rest.trim_start_matches(['.', ' ']);
    }
    // Stars that mark bold print go. Those that hide part of a number stay.
    rest = ["** ", "* "].iter().find_map(|mark| rest.strip_prefix(mark)).unwrap_or(rest);
    let bold = rest.strip_prefix("**").filter(|inner| inner.ends_with("**"));
    let start = span.end - bold.unwrap_or(rest).len();
    let rest = bold.and_then(|inner| inner.strip_suffix("**")).unwrap_or(rest);
    start..start + rest.trim_end_matches([' ', '_', ';', '|']).len()
}

/// The labels in one cell, each with the text up to the next.
fn within(cell: usize, text: &str, vocabulary: &Vocabulary) -> Vec<Pair> {
    let pair = |written: &str, value: Range<usize>, has_colon: bool| {
        let written = written.trim_matches(|c: char| !c.is_alphanumeric() && !"#()".contains(c));
        let span = trimmed(text, value);
        let places = Vec::from_iter((!span.is_empty()).then_some(Place { cell, span }));
        Pair {
            written: written.to_owned(),
            label: Label::of(written),
            cell,
            places,
            is_loose: false,
            has_colon,
            is_known: vocabulary.is_a_label(written),
        }
    };
    let is_a_colon = |at: &usize| {
        let is_a_time = text[..*at].ends_with(|c: char| c.is_ascii_digit())
            && text[at + 1..].starts_with(|c: char| c.is_ascii_digit());
        !is_a_time && !text[at + 1..].starts_with("//")
    };
    let mut colons = text.match_indices(':').map(|(at, _)| at).filter(is_a_colon).take(REACH);
    let Some(first) = colons.next() else {
        if vocabulary.is_a_label(text) {
            return vec![pair(text, 0..0, false)];
        }
        let ends = text.match_indices([' ', '=', '#']).take(6).map(|(at, _)| at).collect::<Vec<_>>();
        let Some(end) = ends.into_iter().rev().find(|end| vocabulary.is_a_label(&text[..*end])) else {
            return Vec::new();
        };
        let end = if text[end..].trim_start().starts_with('#') {
            text[end..].find('#').map_or(end, |at| end + at + 1)
        } else {
            end
        };
        let rest = text[end..].trim_start();
        let signed = ["= ", "=", "- ", "– ", "— "].iter().find_map(|sign| rest.strip_prefix(sign));
        let is_parted = signed.is_some()
            || text[..end].ends_with(['#', ' ', '-', '–', '='])
            || text[..end].ends_with("..")
            || text[end..].starts_with("  ");
        let has_a_digit =
            rest.split(' ').next().is_some_and(|word| word.contains(|c: char| c.is_ascii_digit()));
        let value = text.len() - signed.unwrap_or(rest).len()..text.len();
        let found = Pair { is_loose: !is_parted, ..pair(&text[..end], value, is_parted) };
        return Vec::from_iter((is_parted || has_a_digit).then_some(found));
    };
    let start = text[..first].rfind("  ").filter(|at| !vocabulary.is_a_label(&text[..*at])).unwrap_or(0);
    if first - start > 70 || !text[start..first].contains(char::is_alphabetic) {
        return Vec::new();
    }
    let (mut pairs, mut label, mut from, mut is_loose) = (Vec::new(), &text[start..first], first + 1, false);
    for colon in colons {
        let between = &text[from..colon];
        let lead = between.len() - between.trim_start().len();
        let parted =
            ["  ", "; ", " | "].iter().filter_map(|gap| between[lead..].rfind(gap)).max().map(|at| lead + at);
        let starts = between.rmatch_indices(' ').take(5).map(|(at, _)| at);
        let known = starts.filter(|at| vocabulary.is_a_label(&between[*at..])).last();
        // Any other colon is part of the value, which is held for it.
        let Some(end) = parted.or(known) else { continue };
        let value = between[..end].trim_end_matches(',');
        let ends_loosely = parted.is_none() && value.len() == end;
        pairs
            .push(Pair { is_loose: is_loose || ends_loosely, ..pair(label, from..from + value.len(), true) });
        (label, from, is_loose) = (&between[end..], colon + 1, ends_loosely);
    }
    // A label that is followed at once by another has no value anywhere.
    pairs
        .iter_mut()
        .filter(|pair| pair.places.is_empty())
        .for_each(|pair| pair.places = vec![Place { cell, span: 0..0 }]);
    pairs.push(Pair { is_loose, ..pair(label, from..text.len(), true) });
    pairs
}
