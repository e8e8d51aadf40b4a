//! For each parameter, the value that its labels agree on, or else why a person must look.

mod doubts;

use crate::document::Document;
use crate::labels::{Label, Vocabulary, is_a_relative, is_set_aside};
use crate::owners::{Owner, Owners};
use crate::pairs::{Layout, Pair, Place};
use crate::values::{Shape, Spec};
use oaf_engine::text::tidy;
use serde::Serialize;

/// The confidence in a value under the parameter's own label, and under one that only resembles it.
const SURE: f64 = 0.95;
const WEAK: f64 = 0.6;
/// A label that stands more often than this heads a list.
const MOST_HITS: usize = 60;

/// What was found for one parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Field {
    pub name: String,
    /// With an `error`, this is only a proposal.
    pub value: Option<String>,
    pub confidence: f64,
    /// Counted from 1, among the document's lines.
    pub source_line: Option<usize>,
    pub label: Option<String>,
    /// Why a person must look. It may quote the document.
    pub error: Option<String>,
    /// A person has accepted or typed the value.
    pub confirmed: bool,
    /// As the document writes it, if it was converted.
    pub raw: Option<String>,
    pub conversion: Option<String>,
}

/// How well a label names a parameter. The better comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// Certainly the one meant.
    Named,
    /// The label is the parameter's, and nothing says whose it is.
    Plain,
    /// It follows these words, and may belong to them.
    Perhaps(String),
    Weak,
    /// It stands under this heading of someone else's.
    Foreign(String),
}

pub(crate) struct Search<'a> {
    document: &'a Document,
    layout: &'a Layout<'a>,
    owners: Owners<'a>,
}

pub fn extract(document: &Document, specs: &[Spec]) -> Vec<Field> {
    Search::with(document, specs, |search| {
        let general = search.general_doubt();
        specs.iter().map(|spec| search.field(spec, general.clone())).collect()
    })
}

/// The labels that name a parameter.
fn keys(spec: &Spec) -> Vec<Label> {
    let own = Label::of(&spec.name);
    let mut keys = vec![own.clone()];
    // `member`, shown with `K-2041`, is the member's id.
    if spec.shape() == Shape::Code
        && !["id", "mrn", "npi", "ssn", "zip", "code"].iter().any(|word| own.asks(word))
    {
        keys.extend(["id", "code"].map(|word| Label::of(&format!("{} {word}", spec.name))));
    }
    if spec.shape() == Shape::Name && own.what.len() > 1 {
        let mut named = own.clone();
        named.what.remove("name");
        keys.push(named);
    }
    // One word of the app's, such as "Date", says too little.
    let shown = spec.app_label.as_deref().map(Label::of).filter(|label| label.owner == own.owner);
    keys.extend(
        shown.filter(|label| label.what.len() > 1 || label.asks_only("dob") || label.asks_only("mrn")),
    );
    keys.extend(spec.aliases.iter().map(|alias| Label::of(alias)));
    keys.retain(|key| !key.what.is_empty());
    keys
}

impl Search<'_> {
    pub(crate) fn with<T>(document: &Document, specs: &[Spec], work: impl FnOnce(&Search) -> T) -> T {
        let labels =
            specs.iter().flat_map(|spec| spec.aliases.iter().chain([&spec.name]).chain(&spec.app_label));
        let layout = Layout::of(document, &Vocabulary::with(labels.map(String::as_str)));
        work(&Search { document, layout: &layout, owners: Owners::of(&layout) })
    }

    pub(crate) fn layout(&self) -> &Layout<'_> {
        self.layout
    }

    /// `own` is the parameter's name, which says whose value is wanted when `key` does not.
    fn fit(&self, pair: &Pair, key: &Label, own: &Label) -> Option<Fit> {
        let label = &pair.label;
        if label.what != key.what {
            let resembles = label.what.is_subset(&key.what) || key.what.is_subset(&label.what);
            let is_anothers = label.is_personal() && matches!(self.owners.of_pair(pair).0, Owner::Section(_));
            return (resembles && !label.what.is_empty() && label.owner == key.owner && !is_anothers)
                .then_some(Fit::Weak);
        }
        if !label.is_bare() {
            let is_akin = !label.owner.is_disjoint(&key.owner);
            return if label.owner == key.owner { Some(Fit::Named) } else { is_akin.then_some(Fit::Weak) };
        }
        let wanted = if key.owner.is_empty() { &own.owner } else { &key.owner };
        let (owner, written) = self.owners.of_pair(pair);
        let is_an_id = label.asks("id") || label.asks("mrn");
        Some(match owner {
            Owner::Section(who) | Owner::Perhaps(who) if !wanted.is_empty() && who == *wanted => Fit::Named,
            Owner::Section(who) | Owner::Perhaps(who) if !who.is_disjoint(wanted) => Fit::Weak,
            _ if !key.owner.is_empty() => return (!label.is_personal()).then_some(Fit::Weak),
            _ if is_an_id && is_set_aside(written) => Fit::Perhaps(format!("{written:?}")),
            Owner::Section(who) if is_an_id && is_a_relative(&who) => Fit::Perhaps(format!("{written:?}")),
            _ if !label.is_personal() => Fit::Named,
            Owner::Patient if wanted.is_empty() => Fit::Named,
            Owner::Patient | Owner::Section(_) => Fit::Foreign(written.to_owned()),
            Owner::Perhaps(_) => Fit::Perhaps(format!("{written:?}")),
            Owner::Nobody if label.asks_a_contact() && self.owners.names_a_patient() => {
                Fit::Perhaps("the letterhead or the footer".to_owned())
            }
            Owner::Nobody if key.is_patients && (label.asks("name") || label.asks("id")) => Fit::Weak,
            Owner::Nobody => Fit::Plain,
        })
    }

    /// The labels that name the parameter best, with those that cannot be told from them.
    fn hits(&self, spec: &Spec) -> Vec<(Fit, &Pair)> {
        let (keys, own) = (keys(spec), Label::of(&spec.name));
        let filled =
            self.layout.pairs.iter().filter(|pair| pair.places.iter().any(|place| !place.span.is_empty()));
        let related = filled.filter(|pair| keys.iter().any(|key| !key.what.is_disjoint(&pair.label.what)));
        let fitted = |pair| Some((keys.iter().filter_map(|key| self.fit(pair, key, &own)).min()?, pair));
        let mut hits: Vec<(Fit, &Pair)> = related.take(50 * MOST_HITS).filter_map(fitted).collect();
        // "Member: Ada Marsh" does not dispute "Member ID: K-2041", nor a heading what stands under it.
        let is_idle = |pair: &Pair| {
            let is_misfit = pair.places.iter().all(|place| self.read(spec, place).is_err());
            let is_misplaced =
                !pair.has_colon && !pair.is_loose || spec.shape() == Shape::Code && !pair.label.asks("id");
            // "Subject: New patient: referral"
            let is_prose = self.layout.cells[pair.cell].text.starts_with("Subject: ")
                && pair
                    .places
                    .iter()
                    .all(|it| self.layout.text(it).chars().all(|c| c.is_lowercase() || c == ' '));
            is_prose || (is_misfit && is_misplaced)
        };
        if hits.iter().any(|(fit, pair)| *fit < Fit::Weak && !is_idle(pair)) {
            hits.retain(|(_, pair)| !is_idle(pair));
        }
        hits.sort_by(|a, b| a.0.cmp(&b.0));
        let best = hits.first().map(|(fit, _)| fit.clone());
        hits.retain(|(fit, _)| match &best {
            Some(Fit::Named) => *fit <= Fit::Plain,
            Some(Fit::Plain | Fit::Perhaps(_)) => *fit < Fit::Weak,
            _ => Some(fit) == best.as_ref(),
        });
        hits.truncate(MOST_HITS);
        hits
    }

    /// The value at a place, or why that is not one.
    fn read(&self, spec: &Spec, place: &Place) -> Result<crate::Converted, String> {
        let text = spec.cut(self.layout.text(place));
        spec.misfit(text).map_or_else(|| spec.convert(text), Err).map_err(|why| format!("{text:?} {why}"))
    }

    /// What one label says, without the costly second look at a scan.
    fn propose<'p>(&self, spec: &Spec, pair: &'p Pair) -> (Field, &'p Place) {
        let fitting: Vec<_> = pair.places.iter().filter(|place| self.read(spec, place).is_ok()).collect();
        let place = fitting.first().copied().unwrap_or(&pair.places[0]);
        let text = spec.cut(self.layout.text(place));
        let converted = spec.convert(text).ok();
        let conversion = converted.as_ref().and_then(|converted| converted.conversion.clone());
        let mut field = Field {
            name: spec.name.clone(),
            value: Some(converted.map_or_else(|| tidy(text), |converted| converted.value)),
            source_line: Some(self.layout.cells[place.cell].line + 1),
            label: Some(pair.written.to_lowercase()),
            error: self.read(spec, place).err(),
            raw: conversion.is_some().then(|| text.to_owned()),
            conversion,
            ..Field::default()
        };
        if fitting.len() > 1 {
            field.error = Some("its value may stand beside the label or under it".to_owned());
        } else if field.error.is_none() {
            self.check_layout(spec, pair, place, &mut field);
        }
        (field, place)
    }

    pub(crate) fn field(&self, spec: &Spec, general: Option<String>) -> Field {
        let nothing = |why: String| Field { name: spec.name.clone(), error: Some(why), ..Field::default() };
        let hits = self.hits(spec);
        match hits.first() {
            _ if spec.is_a_file => {
                return nothing("a file to upload is never taken from a document".to_owned());
            }
            Some((Fit::Foreign(heading), _)) => {
                return nothing(format!("its label stands only under {heading:?}"));
            }
            Some(_) => {}
            None => {
                let why = self.document.unread.first().map(|what| format!(", and {what} could not be read"));
                return nothing(format!("no matching label found{}", why.unwrap_or_default()));
            }
        }
        let mut found: Vec<_> = hits.iter().map(|(fit, pair)| (fit, self.propose(spec, pair))).collect();
        let same = |field: &Field| field.value.as_deref().unwrap_or_default().to_lowercase();
        let rival =
            found.iter().map(|(_, (field, _))| field).find(|field| same(field) != same(&found[0].1.0));
        let dispute = rival.map(|rival| {
            let [one, other] = [&found[0].1.0, rival].map(|field| {
                format!(
                    "{:?} on line {}",
                    field.value.as_deref().unwrap_or_default(),
                    field.source_line.unwrap_or(0)
                )
            });
            format!("different values found: {one} and {other}")
        });
        // Where all places agree, one that is beyond doubt is enough.
        for (fit, (field, place)) in found.iter_mut().filter(|_| dispute.is_none()) {
            if let Fit::Perhaps(whom) = fit {
                field.error.get_or_insert(format!("its label may belong to {whom}"));
            }
            if let (None, Some(scan)) = (&field.error, &self.layout.cells[place.cell].scan) {
                let length = spec.cut(self.layout.text(place)).len();
                field.error = scan.doubt(place.span.start..place.span.start + length, spec);
            }
            if field.error.is_none() {
                break;
            }
        }
        let clean = found.iter().position(|(_, (field, _))| field.error.is_none() && dispute.is_none());
        let (fit, (mut field, place)) = found.swap_remove(clean.unwrap_or(0));
        let written = spec.cut(self.layout.text(place));
        field.error = dispute.or(field.error).or_else(|| self.correction(spec, &hits, written)).or(general);
        field.confidence = match fit {
            _ if field.error.is_some() => 0.0,
            Fit::Weak => WEAK,
            _ => SURE,
        };
        field
    }

    /// The lines on which the parameter's labels have their values.
    pub(crate) fn lines(&self, spec: &Spec) -> Vec<usize> {
        let hits = self.hits(spec);
        hits.iter()
            .flat_map(|(_, pair)| &pair.places)
            .map(|place| self.layout.cells[place.cell].line + 1)
            .collect()
    }
}
