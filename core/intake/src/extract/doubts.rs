//! What speaks against a value that has the right label and the right type.

use super::{Field, Fit, Search};
use crate::dates::DateOrder;
use crate::labels::{Label, is_a_relative, names_a_doctor, words};
use crate::pairs::{Pair, Place};
use crate::values::{Shape, Spec, pattern};
use oaf_engine::text::{has_digit, tidy};
use std::collections::BTreeSet;

const CORRECTIONS: [&str; 16] = [
    "corrected",
    "correction",
    "correct",
    "incorrect",
    "actually",
    "instead",
    "wrong",
    "typo",
    "mistake",
    "error",
    "disregard",
    "ignore",
    "updated",
    "changed",
    "amended",
    "revised",
];
const ASIDES: [&str; 6] = ["allergies", "allergy", "medications", "history", "past", "previous"];
const LOOSE_ENDS: [&str; 14] =
    ["…", "...", ",", "-", "/", "&", " and", " or", " with", " of", " to", " for", " the", " in"];

impl Search<'_> {
    /// What puts every value of the document in doubt.
    pub(crate) fn general_doubt(&self) -> Option<String> {
        if let Some(what) = self.document.unread.first() {
            return Some(format!("{what} could not be read, and may say otherwise"));
        }
        let differs = |name: &str| {
            let mut spec = Spec::new(name);
            spec.aliases.extend((name == "patient name").then(|| "name".to_owned()));
            let hits = self.hits(&spec);
            let sure = hits.iter().filter(|(fit, _)| *fit <= Fit::Plain);
            let mut texts = Vec::new();
            for (pair, place) in sure
                .filter_map(|(_, pair)| Some((pair, pair.places.last().filter(|_| pair.places.len() == 1)?)))
            {
                texts.push(self.layout.text(place));
                // The next row of a list, however far apart its rows are.
                let is_under = self.layout.cells[pair.cell].line != self.layout.cells[place.cell].line;
                let next = self
                    .layout
                    .under(place.cell)
                    .filter(|(next, by)| *by < 8.0 && self.layout.is_free(*next));
                let next = next.map(|(next, _)| self.layout.cells[next].text.as_str());
                texts.extend(next.filter(|text| is_under && has_digit(text)));
            }
            // What is no date at all tells nobody apart.
            let told = texts.into_iter().filter_map(|text| told_apart(&spec, spec.cut(text)));
            let told: Vec<_> = told.filter(|parts| !parts.is_empty()).collect();
            told.iter().any(|one| told.iter().any(|other| !one.is_subset(other) && !other.is_subset(one)))
        };
        let numbered =
            |pair: &Pair| pair.label.is_patients && (pair.label.asks("2") || pair.label.asks("second"));
        let second = self.layout.pairs.iter().any(numbered).then_some("patient");
        let what =
            ["patient name", "dob", "mrn", "patient id"].into_iter().find(|name| differs(name)).or(second)?;
        Some(format!("the document may be about two patients: it has more than one {what}"))
    }

    /// A line that speaks of putting this very value right, or that gives another than is `written`.
    pub(super) fn correction(&self, spec: &Spec, hits: &[(Fit, &Pair)], written: &str) -> Option<String> {
        let (own, shape) = (Label::of(&spec.name), spec.shape());
        let remarks =
            self.layout.pairs.iter().filter(|pair| ["note", "comment"].iter().any(|it| pair.label.asks(it)));
        let remarks: BTreeSet<_> = remarks.flat_map(|pair| &pair.places).map(|place| place.cell).collect();
        let gives_another = |at: usize, text: &str| {
            if !(self.layout.is_free(at) || remarks.contains(&at)) || !has_digit(text) {
                return false;
            }
            let is_named = || words(text).iter().any(|word| own.asks(word));
            let mut pieces = text.split(' ').map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
            match shape {
                Shape::Code => {
                    pieces.any(|word| word != written && word.len() > 4 && pattern(word) == pattern(written))
                        && (written.contains(char::is_alphabetic) || is_named())
                }
                Shape::Date => own.asks("dob") && !text.contains(written) && is_named(),
                _ => false,
            }
        };
        let is_own = |at: usize| {
            hits.iter().any(|(_, pair)| pair.cell == at || pair.places.iter().any(|it| it.cell == at))
        };
        let corrects = |(at, cell): &(usize, &crate::document::Cell)| {
            if !is_own(*at) && gives_another(*at, &cell.text) {
                return true;
            }
            let lower = cell.text.to_lowercase();
            let may = lower.contains("should be")
                || lower.contains("new ")
                || CORRECTIONS.iter().any(|it| lower.contains(it));
            let said = if may && !is_own(*at) { words(&cell.text) } else { return false };
            let has = |word: &str| said.iter().any(|said| said == word);
            // A fax's small print asks whoever got it in error to phone.
            let is_small_print = has("received") || has("confidential") || has("intended");
            let is_news =
                has("new") && has_digit(&lower) && shape.is_one_word() && !cell.text.contains(written);
            (is_news || lower.contains("should be") || CORRECTIONS.iter().any(|word| has(word)))
                && !is_small_print
                && own.what.iter().any(|word| has(word))
        };
        let (_, cell) = self.layout.cells.iter().enumerate().find(corrects)?;
        Some(format!("line {} may correct it", cell.line + 1))
    }

    /// A "Reason" under "Allergies" is not the referral's, nor a "Provider" under "Insurance" a doctor.
    fn is_in_an_aside(&self, spec: &Spec, pair: &Pair, value: &str) -> bool {
        let layout = self.layout;
        let block = std::iter::successors(Some(pair.cell), |at| {
            layout.over(*at).filter(|(_, by)| *by < 2.8).map(|(over, _)| over)
        });
        let is_a_heading = |at: &usize| {
            let text = &layout.cells[*at].text;
            !text.contains(':') && text.split(' ').count() <= 4 && layout.beside(*at).is_none()
        };
        let Some(heading) = block.skip(1).take(12).find(is_a_heading) else { return false };
        let (heading, own) = (Label::of(&layout.cells[heading].text), Label::of(&spec.name));
        if pair.label.owner.contains("provider") && pair.label.owner.len() == 1 {
            return heading.owner.contains("insurance") && !names_a_doctor(value);
        }
        let is_another_subject =
            ASIDES.iter().any(|word| heading.asks(word) && !own.asks(word)) && !heading.asks("clinical");
        pair.label.is_bare()
            && own.owner.is_empty()
            && (own.asks("reason") || own.asks("diagnosis") || own.asks("date"))
            && (is_another_subject || is_a_relative(&heading.owner))
    }

    /// Notes why the value may be more, or other, than what stands at `place`.
    pub(super) fn check_layout(&self, spec: &Spec, pair: &Pair, place: &Place, field: &mut Field) {
        let (layout, shape) = (self.layout, spec.shape());
        let (cell, text) = (&layout.cells[place.cell], layout.text(place));
        let whole = |cell: usize| Place { cell, span: 0..layout.cells[cell].text.len() };
        let is_last = !cell.text[place.span.end..].contains(char::is_alphanumeric);
        let is_under = layout.cells[pair.cell].line != cell.line;
        let could_go_on = |next: &usize| {
            let more = &layout.cells[*next].text;
            match shape {
                Shape::Text => true,
                Shape::Name => self.read(spec, &whole(*next)).is_ok() || more.contains(','),
                Shape::Code => has_digit(more) && !more.contains(' '),
                _ => self.read(spec, &whole(*next)).is_ok(),
            }
        };
        let starts_small = |next: &usize| {
            let is_open = !shape.is_one_word() && !text.ends_with('.');
            is_open && layout.is_free(*next) && layout.cells[*next].text.starts_with(char::is_lowercase)
        };
        let after = Some(place.cell + 1)
            .filter(|next| *next < layout.cells.len() && layout.beside(place.cell).is_none());
        let next = layout.next_line(pair, place.cell).filter(could_go_on).or(after.filter(starts_small));
        let trailing: Vec<_> = std::iter::successors(layout.beside(place.cell), |at| layout.beside(*at))
            .take_while(|at| layout.is_free(*at))
            .collect();
        // Further cells in pairs are a label that we do not know, and its value.
        let runs_on = trailing.first().is_some_and(|next| {
            let is_near = layout.cells[*next].left - cell.right < cell.size * 2.0;
            let has_a_head = is_under
                && layout
                    .over(*next)
                    .is_some_and(|(over, _)| layout.cells[over].line == layout.cells[pair.cell].line);
            !has_a_head && could_go_on(next) && (is_near || trailing.len() % 2 == 1)
        });
        // Some forms print the label under the line that is written on.
        let is_a_caption = is_under
            && !pair.has_colon
            && layout.over(pair.cell).is_some_and(|(over, by)| {
                let is_nearer = layout.over(place.cell).is_some_and(|(_, under)| by < under * 0.9);
                is_nearer && !layout.is_labelled[over] && self.read(spec, &whole(over)).is_ok()
            });
        let is_beside = !is_under && place.cell != pair.cell;
        // The label of a table's row may stand level with the middle or the end of its value.
        let begins_above = is_beside
            && !shape.is_one_word()
            && layout.over(place.cell).is_some_and(|(over, by)| {
                let is_first = over == 0 || layout.beside(over - 1).is_none();
                by < 1.6
                    && is_first
                    && !layout.is_taken[over]
                    && (layout.cells[over].left - cell.left).abs() < cell.size / 2.0
            });
        let label_goes_on = is_beside
            && layout.under(pair.cell).is_some_and(|(under, by)| {
                let more = &layout.cells[under].text;
                let is_small = more.starts_with(|c: char| c.is_lowercase() || c == '(');
                by < 1.6 && is_small && !Label::of(more).owner.is_subset(&pair.label.owner)
            });
        let is_alone_under = || {
            let stands_under = |it: &&Pair| {
                it.places.iter().any(|at| layout.cells[at.cell].line != layout.cells[it.cell].line)
            };
            layout.pairs.iter().filter(stands_under).take(2).count() == 1
        };
        let may_be_blank = is_under
            && match shape {
                Shape::Name => is_alone_under(),
                Shape::Text => names_a_doctor(text) && pair.label.owner.is_empty(),
                _ => false,
            };
        // A patient has no fax machine.
        let is_an_office = pair.label.is_bare()
            && pair.label.asks_only("phone")
            && Label::of(&spec.name).owner.is_empty()
            && self.owners.names_a_patient()
            && layout.pairs.iter().any(|it| {
                it.label.is_bare()
                    && it.label.asks_only("fax")
                    && layout.cells[it.cell].line == layout.cells[pair.cell].line
                    && it.cell <= place.cell + 1
            });
        let is_unbounded = match shape {
            Shape::Text => pair.is_loose || text.replace(".  ", ". ").contains("  "),
            Shape::Name => text.contains("  ") || (pair.is_loose && text.split(' ').count() != 2),
            // The word before a bare "Phone" may say whose it is.
            _ => pair.is_loose && pair.has_colon && pair.label.is_bare() && pair.label.asks_a_contact(),
        };
        let told = [("dd/mm", DateOrder::DayFirst), ("mm/dd", DateOrder::MonthFirst)];
        let told = told.into_iter().find(|(letters, _)| pair.written.to_lowercase().contains(letters));
        let why = match cell.doubt.or(layout.cells[pair.cell].doubt) {
            Some(why) => why,
            None if is_last && next.is_some() => {
                if let (Some(next), false) = (next, shape.is_one_word()) {
                    let rest = std::iter::successors(Some(next), |at| layout.next_line(pair, *at)).take(40);
                    let rest = Vec::from_iter(rest.map(|at| layout.cells[at].text.as_str())).join(" ");
                    field.value = Some(tidy(&format!("{text} {rest}")));
                }
                "it may go on in the next line, or that may hold another"
            }
            None if LOOSE_ENDS.iter().any(|end| spec.cut(text).ends_with(end)) => "it seems to be cut short",
            None if is_last && shape == Shape::Text && cell.text.ends_with(';') => "it seems to be cut short",
            None if self.is_in_an_aside(spec, pair, text) => "its heading gives the label another meaning",
            None if is_last && runs_on => "more stands beside it",
            None if is_a_caption => "its value may stand over the label",
            None if begins_above => "it may begin in the line above",
            None if label_goes_on => "its label goes on in the next line",
            None if may_be_blank => "it may be blank, with something else under the label",
            None if is_an_office => "it stands with a fax number, and may be the sender's",
            None if is_unbounded => "it is not clear where it begins and ends",
            None if told.zip(spec.date_order).is_some_and(|((_, told), given)| told != given) => {
                "its label names another date format than the one that was given"
            }
            None => return,
        };
        field.error = Some(why.to_owned());
    }
}

/// The parts of a name, a date or an id, in any order and spelling. `None` if it is not one.
fn told_apart(spec: &Spec, text: &str) -> Option<BTreeSet<String>> {
    if spec.shape() == Shape::Date {
        let orders = [DateOrder::MonthFirst, DateOrder::DayFirst];
        let days = orders.into_iter().filter_map(|order| crate::dates::read(text, Some(order)).ok());
        return Some(days.map(|read| read.date.to_string()).collect());
    }
    let lower = text.to_lowercase();
    let parts = lower.split(|c: char| !c.is_alphanumeric()).filter(|part| part.len() > 1 || has_digit(part));
    spec.misfit(text).is_none().then(|| parts.map(str::to_owned).collect())
}
