//! Finds the one thing that an anchor means, on the right record. A position alone never counts.

use super::expect::letters_and_digits;
use super::identity::{Values, has_the_key, has_the_words, is_but_for_data, is_exactly};
use super::likeness::{Looking, Row, Spot};
use super::picture::{Likeness, Picture};
use super::vision::Vision;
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
        match self.candidate.by {
            By::Picture => "template",
            By::Ocr => "ocr",
            By::Landmarks => "geometry",
            _ => "structural",
        }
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
    vision: Option<&dyn Vision>,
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
    // Where a page has lost the control that a locator names, something that only looks like it is not wanted.
    let vision = vision.filter(|_| !sees_the_page || !(has_a_locator || tree.screen.busy));
    by_picture(tree, surface, anchor, values, vision, by_structure)
}

/// `by_structure` is the stop to give if the screenshot does not show the target either.
fn by_picture(
    tree: &Tree,
    surface: &mut dyn Surface,
    anchor: &Anchor,
    values: Values,
    vision: Option<&dyn Vision>,
    by_structure: Result<Found, Stop>,
) -> Result<Found, Stop> {
    let (template, sees_the_page) =
        (Picture::from_png(&anchor.template_png), anchors(surface)?.sees_the_page());
    let screen = (template.is_some() || vision.is_some()).then(|| Picture::from_png(&surface.screenshot()?));
    let Some(screen) = screen.flatten() else { return by_structure };
    let looking = vision.map(|vision| Looking { vision, screen: &screen, anchor, values });
    let identifier = Picture::from_png(&anchor.identifier_png).filter(|_| !anchor.has_exact_identity());
    let same =
        template.as_ref().map(|it| same_places(&screen, it, identifier.as_ref(), anchor, sees_the_page));
    let mut spots = same.transpose()?.unwrap_or_default();
    let is_as_drawn = !spots.is_empty();
    let may_differ = anchor.has_exact_identity() || !has_digit(&anchor.ocr_text);
    // The inside of a field fits anywhere along it, and along others. A page knows which spots are one field.
    let is_unclear = anchor.is_a_field
        && !anchor.has_exact_identity()
        && spots.windows(2).any(|pair| !sees_the_page || pair[0].point[1] != pair[1].point[1]);
    let looked = match &looking {
        Some(looking) if is_unclear => looking.among_landmarks(&spots),
        Some(looking) if !is_as_drawn && may_differ => looking.spots(template.as_ref()),
        _ => Ok(Vec::new()),
    };
    let unread = looked.as_ref().err().map(|why| format!("; {why}")).unwrap_or_default();
    spots = looked.ok().filter(|found| !found.is_empty()).unwrap_or(spots);
    let has_words = !anchor.has_exact_identity() && has_the_words(anchor, "").is_some();
    let (mut pictured, mut is_in_doubt, mut was_another) = (Vec::new(), false, false);
    for spot in spots {
        let mut here = anchors(surface)?.at(spot.point).map_err(trouble)?;
        let Some(first) = here.first_mut() else { continue };
        first.by = spot.by;
        let page_tells = has_words && first.row.is_some();
        let needs_reading = match is_as_drawn {
            true => has_words && identifier.is_none() && !sees_the_page,
            false => !page_tells && (has_words || identifier.is_some()),
        };
        match looking.as_ref().filter(|_| needs_reading).map(|it| it.row(spot, identifier.as_ref())) {
            Some(Row::Confirmed(text)) => first.read = Some(text),
            Some(Row::Another) => (here, was_another) = (Vec::new(), true),
            Some(Row::Unknown) if !is_as_drawn => (here, is_in_doubt) = (Vec::new(), true),
            _ => {}
        }
        pictured.extend(here);
    }
    let not_confirmed =
        |why: &str| Err(Stop::new(StopKind::WrongRecord, format!("no row with {} {why}", label(anchor))));
    let found = match pictured.is_empty() {
        true if is_in_doubt => {
            not_confirmed("is drawn as in the demonstration, and OCR alone cannot confirm its record")
        }
        true if was_another => not_confirmed("reads like the one in the demonstration"),
        true => by_structure,
        false => choose(tree, anchor, pictured, values),
    };
    found.map_err(|stop| Stop { reason: format!("{}{unread}", stop.reason), ..stop })
}

/// The places that show the target's picture pixel for pixel, or nearly.
fn same_places(
    screen: &Picture,
    template: &Picture,
    identifier: Option<&Picture>,
    anchor: &Anchor,
    sees_the_page: bool,
) -> Result<Vec<Spot>, Stop> {
    let ([left, top, ..], [x, y]) = (anchor.region, anchor.click_point);
    let mut places = screen.places_of(template, Likeness::Exact);
    // A picture that is only close may be another record's, unless something else says which.
    if places.is_empty()
        && (anchor.has_exact_identity() || identifier.is_some() || !has_digit(&anchor.ocr_text))
    {
        places = screen.places_of(template, Likeness::Close);
    }
    // The picture takes in the rows above and below, and those may be other records now.
    let mut is_one_row = false;
    if let Some(identifier) = identifier.filter(|_| places.is_empty()) {
        let (down, [width, _]) = (anchor.identifier_region[1].saturating_sub(top), template.size());
        let row = template.crop([0, down, width, identifier.size()[1]]);
        let found = row.map(|row| screen.places_of(&row, Likeness::Exact)).unwrap_or_default();
        (places, is_one_row) = (found.iter().map(|[x, y]| [*x, y - down]).collect(), true);
    }
    let moved = |place: &[i64; 2], [x, y]: [i64; 2]| {
        [x.saturating_sub(left).saturating_add(place[0]), y.saturating_sub(top).saturating_add(place[1])]
    };
    if let Some(identifier) = identifier.filter(|_| !places.is_empty() && (is_one_row || !sees_the_page)) {
        let ([x, y, ..], [width, height]) = (anchor.identifier_region, identifier.size());
        places.retain(|place| {
            let [x, y] = moved(place, [x, y]);
            // A strip across the whole screen does not move sideways with its control.
            let x = if width == screen.size()[0] { 0 } else { x };
            screen
                .crop([x, y, width, height])
                .is_some_and(|beside| beside.is_like(identifier, Likeness::Exact))
        });
        if places.is_empty() && !is_one_row {
            let reason = format!("no row with {} looks like the one in the demonstration", label(anchor));
            return Err(Stop::new(StopKind::WrongRecord, reason));
        }
    }
    Ok(places.iter().map(|place| Spot { point: moved(place, [x, y]), scale: 1.0, by: By::Picture }).collect())
}

fn choose(
    tree: &Tree,
    anchor: &Anchor,
    mut candidates: Vec<Candidate>,
    values: Values,
) -> Result<Found, Stop> {
    let label = label(anchor);
    let row_text = |one: &Candidate| Some(tree.text(tree.by_uid(one.row?)?)).filter(|text| !text.is_empty());
    let read = |one: &Candidate| one.read.clone().filter(|text| !text.is_empty());
    let says =
        |one: &Candidate| row_text(one).or_else(|| one.identities.first().cloned()).or_else(|| read(one));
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
        let in_its_row = |one: &Candidate| match one.read {
            Some(_) => Some(true),
            None => has_the_words(anchor, &row_text(one)?),
        };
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
