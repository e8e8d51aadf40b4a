//! A step's conditions on the screen, settled by the page's text and address, or else by a screenshot.

use super::Search;
use super::find::{anchors, find, trouble};
use super::identity::{Values, as_ocr_sees};
use super::likeness::as_read;
use super::picture::Picture;
use super::vision::{Vision, has_a_look_alike, text_of};
use crate::ports::Surface;
use crate::screen::Tree;
use crate::text::{has_digit, is_an_id, quoted, tidy};
use oaf_model::anchor::{Locator, Postcondition, Predicate, PredicateKind};
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::Screen;
use std::cell::OnceCell;
use std::collections::HashSet;

/// With this share of its runs of three letters on the page, a text may be there but misread.
const NEARLY: f64 = 0.7;
const LEAST_LETTERS: usize = 4;
/// The reference's rules for a region: its picture scores this within so many pixels, or so few bits of its hash differ.
const SAME_REGION: f32 = 0.9;
const REGION_REACH: i64 = 80;
const USUAL_BITS: i64 = 8;
/// From this score on, a region may differ only in that day's data.
const PARTLY: f32 = 0.5;

/// One look at the screen.
pub(crate) struct Sight<'a> {
    pub tree: &'a Tree<'a>,
    pub values: Values<'a>,
    /// This run opens another record than the demonstration did, so its screens say other things.
    pub other_record: bool,
    /// What the row that was opened said.
    pub opened: &'a str,
    pub vision: Option<&'a dyn Vision>,
    /// The screen is laid out and drawn as in the demonstration, so a region that differs means something.
    pub is_comparable: bool,
    /// The page has long lacked a text, which may be in a canvas or an image.
    pub reads_the_picture: bool,
    pub screenshot: OnceCell<Option<Picture>>,
}

pub(crate) fn letters_and_digits(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(crate) fn describe(check: &Postcondition) -> String {
    if check.text.is_empty() { check.kind.clone() } else { format!("{} {}", check.kind, quoted(&check.text)) }
}

impl<'a> Sight<'a> {
    pub fn new(tree: &'a Tree<'a>, values: Values<'a>, vision: Option<&'a dyn Vision>) -> Self {
        let (other_record, is_comparable, reads_the_picture, screenshot) = Default::default();
        Self { tree, values, other_record, opened: "", vision, is_comparable, reads_the_picture, screenshot }
    }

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
            "region_stable" => self.shows_the_region(check, surface),
            "text_present" if sees_the_page => match self.shows_as_read(&self.page(), &check.text) {
                Some(false) if self.reads_the_picture => {
                    self.draws(&check.text, surface).unwrap_or(Some(false))
                }
                settled => settled,
            },
            "text_present" => self.draws(&check.text, surface).flatten(),
            "text_absent" if sees_the_page => Some(!self.page().contains(&letters_and_digits(&check.text))),
            "text_absent" => self.reads(&check.text, surface).ok().map(|is_there| !is_there),
            "field_value" if sees_the_page => {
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
                match predicate
                    .anchor
                    .as_ref()
                    .map(|anchor| find(self.tree, surface, anchor, self.values, self.vision))
                {
                    Some(Err(stop)) if stop.kind == StopKind::Platform => return Err(stop),
                    found => matches!(found, Some(Ok(_))),
                }
            }
            kind => {
                let shows = match anchors(surface)?.sees_the_page() {
                    true => Ok(self.page().contains(&letters_and_digits(&predicate.text))),
                    false => self.reads(&predicate.text, surface),
                };
                let unread = |why| format!("a step depends on a text, which this backend cannot read: {why}");
                shows.map_err(|why| Stop::new(StopKind::Platform, unread(why)))?
                    == (kind == PredicateKind::TextPresent)
            }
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

    fn picture(&self, surface: &mut dyn Surface) -> Option<(&'a dyn Vision, &Picture)> {
        Some((
            self.vision?,
            self.screenshot.get_or_init(|| Picture::from_png(&surface.screenshot()?)).as_ref()?,
        ))
    }

    /// What OCR reads on the screen.
    fn drawn(&self, surface: &mut dyn Surface) -> Result<String, String> {
        let (vision, screen) = self.picture(surface).ok_or("there is no picture of the screen")?;
        Ok(text_of(&vision.lines(screen)?))
    }

    /// Whether OCR reads the text. An error if it cannot tell.
    fn reads(&self, text: &str, surface: &mut dyn Surface) -> Result<bool, String> {
        let (drawn, wanted) = (letters_and_digits(&self.drawn(surface)?), letters_and_digits(text));
        let is_near = as_ocr_sees(&drawn).contains(&as_ocr_sees(&wanted));
        match is_near && (has_a_look_alike(text) || (has_digit(text) && !drawn.contains(&wanted))) {
            true => Err(format!("OCR cannot tell {} from a look-alike", quoted(text))),
            false => Ok(is_near),
        }
    }

    /// [`Self::shows_as_read`], by OCR. `None` if nothing can be read.
    fn draws(&self, text: &str, surface: &mut dyn Surface) -> Option<Option<bool>> {
        let drawn = self.drawn(surface).ok()?;
        // OCR cannot confirm the record's number, but it can tell that it is not there.
        let words: Vec<_> = drawn.split_whitespace().collect();
        let is_drawn = |id: &str| {
            (1..=2)
                .flat_map(|length| words.windows(length))
                .any(|run| as_read(&run.concat()).ends_with(&as_read(id)))
        };
        let mut ids = text.split_whitespace().filter(|word| is_an_id(word) && self.names_the_record(word));
        if !self.other_record && !ids.all(is_drawn) {
            return Some(Some(false));
        }
        Some(match self.reads(&self.values.update(text), surface) {
            Ok(false) => self.shows_as_read(&letters_and_digits(&drawn), text),
            read => read.ok(),
        })
    }

    fn shows_the_region(&self, check: &Postcondition, surface: &mut dyn Surface) -> Option<bool> {
        let region @ [x, y, width, height] = check.region?;
        let (vision, screen) = self.picture(surface)?;
        let template = Picture::from_png(&check.template_png);
        let score = |area: &Picture, at_any_scale: bool| {
            let best = vision.places(area, template.as_ref()?, at_any_scale).first().copied();
            Some(best.map_or(0.0, |place| place.score))
        };
        let hashes = u64::from_str_radix(&check.phash, 16)
            .ok()
            .zip(screen.crop(region).and_then(|it| vision.hash(&it)));
        let bits = hashes.map(|(shown, now)| i64::from((shown ^ now).count_ones()));
        let [x, y] = [x, y].map(|start| start.saturating_sub(REGION_REACH));
        let [width, height] = [width, height].map(|length| length.saturating_add(2 * REGION_REACH));
        let near = screen.crop(screen.clipped([x, y, width, height]));
        if bits.is_some_and(|bits| bits <= check.phash_tolerance.unwrap_or(USUAL_BITS))
            || near.and_then(|near| score(&near, false)).is_some_and(|score| score >= SAME_REGION)
        {
            return Some(true);
        }
        // At another zoom or scroll, it is elsewhere.
        let anywhere = score(screen, !self.is_comparable).unwrap_or(0.0);
        match self.is_comparable {
            false => (anywhere >= SAME_REGION).then_some(true),
            true => (bits.is_some() && anywhere < PARTLY && !self.other_record).then_some(false),
        }
    }

    /// The text is what OCR read in the demonstration, so it may be misread, or be that day's data.
    fn shows_as_read(&self, page: &str, text: &str) -> Option<bool> {
        let wanted = letters_and_digits(&self.values.update(text));
        if page.contains(&wanted) {
            return Some(true);
        }
        let letters = |text: &str| {
            as_ocr_sees(&text.replace(|c: char| c.is_ascii_digit(), "")).chars().collect::<Vec<_>>()
        };
        let (page, wanted) = (letters(page), letters(&wanted));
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
