//! Finds the one thing that an anchor means, on the right record. A position alone never counts.

use super::expect::letters_and_digits;
use super::identity::{Values, has_the_key, has_the_words, is_but_for_data, is_exactly};
use super::picture::{Likeness, Picture};
use super::{Anchors, By, Candidate, Search};
use crate::ports::{Surface, SurfaceError};
use crate::screen::Tree;
use crate::screen::locate::interchangeable;
use crate::text::{count, has_digit, is_an_id, mentions, quoted};
use oaf_model::anchor::{Anchor, Locator};
use oaf_model::report::{Cause, Stop, StopKind};

const MOST_LISTED: usize = 8;

pub(crate) struct Found {
    pub candidate: Candidate,
    /// What confirmed the record, if the anchor names one.
    pub record: Option<String>,
    /// The bundle has an identity for this step that the surface cannot read.
    pub unread: bool,
}

impl Found {
    /// As reports name it.
    pub fn rung(&self) -> &'static str {
        if self.candidate.by == By::Picture { "template" } else { "structural" }
    }
}

pub(crate) fn anchors(surface: &mut dyn Surface) -> Result<&mut dyn Anchors, Stop> {
    surface.anchors().ok_or_else(|| Stop::new(StopKind::Platform, "this surface cannot find anchors"))
}

pub(crate) fn trouble(error: SurfaceError) -> Stop {
    let kind = if matches!(error, SurfaceError::Broken(_)) { StopKind::Platform } else { StopKind::Screen };
    Stop::new(kind, error.to_string())
}

pub(crate) fn find(
    tree: &Tree,
    surface: &mut dyn Surface,
    anchor: &Anchor,
    values: Values,
) -> Result<Found, Stop> {
    let Locator { selector, name, .. } = &anchor.structural;
    let has_a_locator = !(selector.is_empty() && name.is_empty());
    // A label that was a parameter's value is now this run's.
    let locator = Locator { name: values.update(name), ..anchor.structural.clone() };
    let search = Search {
        text: if name.is_empty() { values.update(&anchor.ocr_text) } else { String::new() },
        cells: !has_a_locator && anchor.names_a_row(),
        locator,
    };
    let mut candidates = anchors(surface)?.find(&search).map_err(trouble)?;
    // An id may be generated, and have moved to another control.
    let name = &search.locator.name;
    if !name.is_empty() && (has_digit(selector) || candidates.iter().any(|one| one.by == By::Name)) {
        candidates.retain(|one| one.by != By::Selector || one.names.is_empty() || one.names.contains(name));
    }
    // A row's identity leaves out the cell that was clicked, and that cell may be the record's number.
    let read = letters_and_digits(&search.text);
    candidates.retain(|one| {
        let says = one.names.first().map(|name| letters_and_digits(name)).unwrap_or_default();
        one.by != By::Cell || read.is_empty() || !has_digit(&says) || read.contains(&says)
    });
    let sees_the_page = anchors(surface)?.sees_the_page();
    let by_structure = choose(tree, anchor, candidates, values);
    // A picture may stand in for a control that is not found, but does not overrule what a page says.
    let is_missing = |stop: &Stop| {
        !sees_the_page || (stop.kind == StopKind::Screen && (stop.found.is_empty() || !has_a_locator))
    };
    if !by_structure.as_ref().is_err_and(is_missing) {
        return by_structure;
    }
    match by_picture(surface, anchor)? {
        pictured if pictured.is_empty() => by_structure,
        pictured => choose(tree, anchor, pictured, values),
    }
}

fn by_picture(surface: &mut dyn Surface, anchor: &Anchor) -> Result<Vec<Candidate>, Stop> {
    let Some(template) = Picture::from_png(&anchor.template_png) else { return Ok(Vec::new()) };
    let Some(screen) = surface.screenshot().and_then(|png| Picture::from_png(&png)) else {
        return Ok(Vec::new());
    };
    let ([left, top, ..], [x, y]) = (anchor.region, anchor.click_point);
    let mut places = screen.places_of(&template, Likeness::Exact);
    // A picture that is only close may be another record's, unless something else says which.
    let identifier = Picture::from_png(&anchor.identifier_png).filter(|_| !anchor.has_exact_identity());
    if places.is_empty()
        && (anchor.has_exact_identity() || identifier.is_some() || !has_digit(&anchor.ocr_text))
    {
        places = screen.places_of(&template, Likeness::Close);
    }
    let moved = |place: &[i64; 2], [x, y]: [i64; 2]| {
        [x.saturating_sub(left).saturating_add(place[0]), y.saturating_sub(top).saturating_add(place[1])]
    };
    if let Some(identifier) =
        identifier.filter(|_| !places.is_empty() && anchors(surface).is_ok_and(|it| !it.sees_the_page()))
    {
        let ([x, y, ..], [width, height]) = (anchor.identifier_region, identifier.size());
        places.retain(|place| {
            let [x, y] = moved(place, [x, y]);
            // A strip across the whole screen does not move sideways with its control.
            let x = if width == screen.size()[0] { 0 } else { x };
            screen
                .crop([x, y, width, height])
                .is_some_and(|beside| beside.is_like(&identifier, Likeness::Exact))
        });
        if places.is_empty() {
            let reason = format!("no row with {} looks like the one in the demonstration", label(anchor));
            return Err(Stop::new(StopKind::WrongRecord, reason));
        }
    }
    let mut candidates = Vec::new();
    for place in &places {
        candidates.extend(anchors(surface)?.at(moved(place, [x, y])).map_err(trouble)?);
    }
    Ok(candidates)
}

fn choose(
    tree: &Tree,
    anchor: &Anchor,
    mut candidates: Vec<Candidate>,
    values: Values,
) -> Result<Found, Stop> {
    let label = label(anchor);
    let row_text = |one: &Candidate| Some(tree.text(tree.by_uid(one.row?)?)).filter(|text| !text.is_empty());
    let says = |one: &Candidate| row_text(one).or_else(|| one.identities.first().cloned());
    let listed = |all: &[Candidate]| {
        let mut texts: Vec<_> =
            all.iter().map(|one| quoted(&says(one).unwrap_or_else(|| one.names.concat()))).collect();
        texts.dedup();
        texts.into_iter().take(MOST_LISTED).collect()
    };
    if candidates.iter().all(|one| one.by == By::Twin) {
        return Err(Stop::new(StopKind::Screen, format!("{label} is not on the screen")));
    }
    let is_readable = candidates.iter().any(|one| !one.identities.is_empty());
    let mut unread = false;
    let right: Vec<_> = if anchor.has_exact_identity() && (is_readable || anchor.names_a_row()) {
        let such = |test: fn(&Anchor, &str, Values) -> bool, one: &Candidate| {
            one.identities.iter().any(|live| test(anchor, live, values))
        };
        candidates.iter().filter(|one| such(is_exactly, one) || such(is_but_for_data, one)).cloned().collect()
    } else {
        let in_its_row = |one: &Candidate| has_the_words(anchor, &row_text(one)?);
        let is_armed = anchor.has_exact_identity() || has_the_words(anchor, "").is_some();
        unread = is_armed && candidates.iter().all(|one| in_its_row(one).is_none());
        candidates.iter().filter(|one| in_its_row(one).unwrap_or(one.by != By::Twin)).cloned().collect()
    };
    let Some(best) =
        right.iter().map(|one| one.by).min().filter(|by| *by != By::Twin || anchor.names_a_row())
    else {
        let reason = match (is_readable, anchor.names_a_row()) {
            (false, _) if anchor.names_a_row() => format!("nothing says which record {label} belongs to"),
            (_, true) => format!("no row with {label} is the record of the demonstration"),
            _ => format!("{label} does not stand beside what it did in the demonstration"),
        };
        let stop = Stop::new(StopKind::WrongRecord, reason);
        return Err(stop.expected("the record of the demonstration", listed(&candidates)));
    };
    // Rows that read alike are all rivals, whichever way each was found.
    candidates = right.into_iter().filter(|one| one.by == best || anchor.names_a_row()).collect();
    candidates.sort_by_key(|one| one.by);
    let is_the_same = |first: &Candidate, other: &Candidate| {
        let nodes = tree.by_uid(first.uid).zip(tree.by_uid(other.uid));
        first.uid == other.uid
            || (first.row.is_some() && first.row == other.row && first.by != other.by)
            || nodes.is_some_and(|(a, b)| interchangeable(tree, a, b))
    };
    let is_clear =
        |all: &[Candidate]| all.first().is_some_and(|first| all.iter().all(|one| is_the_same(first, one)));
    if !is_clear(&candidates) {
        let keyed = candidates.iter().filter(|one| has_the_key(anchor, &one.record_key) == Some(true));
        let keyed: Vec<_> = keyed.cloned().collect();
        if !is_clear(&keyed) {
            candidates.sort_by_key(|one| one.uid);
            candidates.dedup_by_key(|one| one.uid);
            let (kind, what) = match anchor.names_a_row() {
                true => (StopKind::WrongRecord, format!("{} read alike", count(candidates.len(), "row"))),
                false => {
                    (StopKind::Screen, format!("{} could be {label}", count(candidates.len(), "control")))
                }
            };
            let stop = Stop::new(kind, what).expected(label, listed(&candidates));
            return Err(if anchor.names_a_row() { stop.because(Cause::SeveralRecords) } else { stop });
        }
        candidates = keyed;
    }
    let candidate = candidates.swap_remove(0);
    let record =
        says(&candidate).filter(|_| anchor.names_a_row() || (!unread && has_the_words(anchor, "").is_some()));
    if let Some(text) = &record {
        // The bundle knows one row. A run that asks for another record must not be saved on that one.
        let is_passed_over = |(name, shown, now): &(&String, &String, &String)| {
            let is_in =
                |value: &str| mentions(text, value) || (candidate.row.is_none() && text.contains(value));
            is_an_id(shown)
                && shown.len() > 3
                && is_in(shown)
                && !is_in(now)
                && !anchor.identity_template.structured_params.contains(name)
        };
        if let Some((name, _, now)) = values.changed().find(is_passed_over) {
            let reason = format!(
                "this program always opens the record of its demonstration, which is not this run's {name}"
            );
            return Err(Stop::new(StopKind::WrongRecord, reason).expected(quoted(now), vec![quoted(text)]));
        }
    }
    Ok(Found { candidate, record, unread })
}

fn label(anchor: &Anchor) -> String {
    let Locator { selector, name, .. } = &anchor.structural;
    [name, &anchor.ocr_text, selector]
        .into_iter()
        .find(|one| !one.is_empty())
        .map_or("the target".to_owned(), |one| quoted(one))
}
