//! A step's conditions on the screen, as far as the page's text and address can settle them.

use super::Search;
use super::find::{anchors, find, trouble};
use super::identity::{Values, as_ocr_sees};
use crate::ports::Surface;
use crate::screen::Tree;
use crate::text::{has_digit, quoted, tidy};
use oaf_model::anchor::{Locator, Postcondition, Predicate, PredicateKind};
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::Screen;
use std::collections::HashSet;

/// With this share of its runs of three letters on the page, a text may be there but misread.
const NEARLY: f64 = 0.7;
const LEAST_LETTERS: usize = 4;

/// One look at the screen.
pub(crate) struct Sight<'a> {
    pub tree: &'a Tree<'a>,
    pub values: Values<'a>,
    /// This run opens another record than the demonstration did, so its screens say other things.
    pub other_record: bool,
    /// What the row that was opened said.
    pub opened: &'a str,
}

pub(crate) fn letters_and_digits(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(crate) fn describe(check: &Postcondition) -> String {
    if check.text.is_empty() { check.kind.clone() } else { format!("{} {}", check.kind, quoted(&check.text)) }
}

impl Sight<'_> {
    /// `None`: it cannot be evaluated. `before` is the screen on which the step acted.
    pub fn meets(
        &self,
        check: &Postcondition,
        before: &Screen,
        surface: &mut dyn Surface,
    ) -> Result<Option<bool>, Stop> {
        let (now, sees_the_page) = (self.tree.screen, anchors(surface)?.sees_the_page());
        let differs = |old: &str, new: &str| (!old.is_empty()).then_some(old != new);
        Ok(match check.kind.as_str() {
            "url_changed" => differs(&before.url, &now.url),
            "title_changed" => differs(&before.title, &now.title).filter(|met| *met || !self.other_record),
            _ if !sees_the_page => None,
            "text_present" => self.shows_as_read(&check.text),
            "text_absent" => Some(!self.shows(&check.text)),
            "field_value" => {
                let locator = Locator { selector: check.field_selector.clone(), ..Locator::default() };
                let found =
                    anchors(surface)?.find(&Search { locator, ..Search::default() }).map_err(trouble)?;
                let field = found.first().and_then(|one| self.tree.by_uid(one.uid));
                let wanted = check.param.as_ref().map_or(Some(&check.text), |name| self.values.now.get(name));
                field.zip(wanted).map(|(at, wanted)| self.tree.says(at) == tidy(wanted))
            }
            _ => None,
        })
    }

    /// A condition decides whether a step acts, so one that cannot be evaluated is a stop.
    pub fn holds(&self, predicate: &Predicate, surface: &mut dyn Surface) -> Result<bool, Stop> {
        let each = predicate.operands.iter().map(|operand| self.holds(operand, surface));
        let operands = each.collect::<Result<Vec<_>, _>>()?;
        Ok(match predicate.kind {
            PredicateKind::And => operands.iter().all(|holds| *holds),
            PredicateKind::Or => operands.contains(&true),
            PredicateKind::Not => operands == [false],
            PredicateKind::ParamEquals => self.values.now.get(&predicate.param) == Some(&predicate.value),
            PredicateKind::AnchorResolves => {
                match predicate.anchor.as_ref().map(|anchor| find(self.tree, surface, anchor, self.values)) {
                    Some(Err(stop)) if stop.kind == StopKind::Platform => return Err(stop),
                    found => matches!(found, Some(Ok(_))),
                }
            }
            _ if !anchors(surface)?.sees_the_page() => {
                return Err(Stop::new(
                    StopKind::Platform,
                    "a step depends on a text, which this backend cannot read",
                ));
            }
            kind => self.shows(&predicate.text) == (kind == PredicateKind::TextPresent),
        })
    }

    fn page(&self) -> String {
        let tree = self.tree;
        let mut text = tree.all().next().map(|root| tree.text(root)).unwrap_or_default();
        for at in tree.all().filter(|at| !tree.node(*at).hidden) {
            if let Some(control) = tree.control(at).filter(|control| !control.secret) {
                let chosen = control.options.iter().find(|option| option.value == control.value);
                text.extend(
                    [chosen.map_or(&control.value, |option| &option.label), &control.label]
                        .map(String::as_str),
                );
            }
        }
        letters_and_digits(&text)
    }

    fn shows(&self, text: &str) -> bool {
        self.page().contains(&letters_and_digits(text))
    }

    /// The text is what OCR read in the demonstration, so it may be misread, or be that day's data.
    fn shows_as_read(&self, text: &str) -> Option<bool> {
        let (page, wanted) = (self.page(), letters_and_digits(&self.values.update(text)));
        if page.contains(&wanted) {
            return Some(true);
        }
        let letters = |text: &str| {
            as_ocr_sees(&text.replace(|c: char| c.is_ascii_digit(), "")).chars().collect::<Vec<_>>()
        };
        let (page, wanted) = (letters(&page), letters(&wanted));
        let runs: HashSet<_> = page.windows(3).collect();
        let found = wanted.windows(3).filter(|run| runs.contains(run)).count();
        let is_absent = wanted.len() >= LEAST_LETTERS && (found as f64) < NEARLY * (wanted.len() - 2) as f64;
        // A text with a number in it is data, which changes from day to day, unless it is the record's own.
        let is_data = self.other_record || (has_digit(text) && !self.names_the_record(text));
        (is_absent && !is_data).then_some(false)
    }

    pub fn names_the_record(&self, text: &str) -> bool {
        let text = letters_and_digits(text);
        let mut words = self.opened.split_whitespace().map(letters_and_digits);
        words.any(|word| word.len() > LEAST_LETTERS && text.contains(&word))
    }
}
