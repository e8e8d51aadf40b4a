//! Whose a bare "Name" or "Phone" is, going by the headings and the names above it.

use crate::labels::{Label, Words, is_a_closing, is_a_professional, is_set_aside, names_a_doctor, words};
use crate::pairs::{Layout, Pair};

/// After so many font sizes with nothing in them, a heading no longer holds.
const FAR: f32 = 9.0;
const NEUTRAL: [&str; 8] =
    ["information", "contact", "section", "form", "referral", "request", "personal", "address"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Owner {
    Nobody,
    Patient,
    /// Under their heading.
    Section(Words),
    /// After their name, or where two headings could hold. Empty if it is not known who.
    Perhaps(Words),
}

struct Marker {
    cell: usize,
    owner: Owner,
    is_a_heading: bool,
    written: String,
}

pub(crate) struct Owners<'a> {
    layout: &'a Layout<'a>,
    markers: Vec<Marker>,
}

fn named(label: &Label, other: fn(Words) -> Owner) -> Option<Owner> {
    let is_the_record =
        label.is_patients || ["member", "client", "customer"].iter().any(|word| label.asks(word));
    if label.owner.is_empty() {
        is_the_record.then_some(Owner::Patient)
    } else {
        Some(other(label.owner.clone()))
    }
}

impl<'a> Owners<'a> {
    pub fn of(layout: &'a Layout<'a>) -> Self {
        let mut markers = Vec::<Marker>::new();
        for pair in &layout.pairs {
            let (label, cell) = (&pair.label, pair.cell);
            let is_a_heading = pair.places.is_empty() || label.asks("information");
            let is_a_title = label.what.iter().all(|word| word == "name" || NEUTRAL.contains(&word.as_str()));
            let names_one = ["name", "firstname", "lastname"].iter().any(|word| label.asks(word));
            let owner = match named(label, if is_a_heading { Owner::Section } else { Owner::Perhaps }) {
                // "Subscriber name:" may just be blank.
                Some(Owner::Section(who)) if words(&pair.written).contains(&"name".to_owned()) => {
                    Some(Owner::Perhaps(who))
                }
                Some(owner) if label.owner.contains("insurance") && is_set_aside(&pair.written) => {
                    Some(owner)
                }
                Some(owner) if names_one || (is_a_heading && (is_a_title || !pair.has_colon)) => Some(owner),
                None if label.asks("name") && label.what.len() > 1 && !is_a_part_of_a_name(label) => {
                    Some(Owner::Perhaps(Words::new()))
                }
                None if label.asks_only("contact") && !is_a_heading => Some(Owner::Perhaps(Words::new())),
                // "Case manager: Ann Bell", whatever the label means.
                _ if !pair.is_known
                    && pair.places.iter().any(|place| could_be_a_name(layout.text(place))) =>
                {
                    Some(Owner::Perhaps(Words::new()))
                }
                _ => None,
            };
            markers.extend(owner.map(|owner| Marker {
                cell,
                owner,
                is_a_heading,
                written: pair.written.clone(),
            }));
        }
        let addresses = layout.pairs.iter().filter(|pair| pair.label.asks("address"));
        let towns: Vec<_> =
            addresses.filter_map(|pair| layout.next_line(pair, pair.places.first()?.cell)).collect();
        let is_unexplained = |(at, _): &(usize, &String)| layout.is_free(*at) && !towns.contains(at);
        for (cell, text) in layout.cells.iter().map(|cell| &cell.text).enumerate().filter(is_unexplained) {
            let is_a_farewell = is_a_closing(text) || names_a_doctor(text);
            let begins_a_block = (cell == 0 || layout.beside(cell - 1).is_none())
                && layout.over(cell).is_none_or(|(_, by)| by > 2.3)
                && text.contains(' ');
            let is_short = text.split(' ').count() <= 6 && !text.ends_with('.');
            let label = Label::of(if is_short { text } else { "" });
            let is_neutral = label.what.iter().all(|word| NEUTRAL.contains(&word.as_str()));
            let owner = match named(&label, Owner::Perhaps) {
                _ if is_a_farewell => Some(Owner::Perhaps(Label::of("sender").owner)),
                None if !is_neutral
                    && text.starts_with(char::is_uppercase)
                    && !text.contains(char::is_numeric) =>
                {
                    Some(Owner::Perhaps(Words::new()))
                }
                // Such as a footer with the sender's address.
                None if begins_a_block && (!is_short || text.contains(char::is_numeric)) => {
                    Some(Owner::Perhaps(Label::of("sender").owner))
                }
                owner => owner,
            };
            markers.extend(owner.map(|owner| Marker {
                cell,
                owner,
                is_a_heading: true,
                written: text.clone(),
            }));
        }
        markers.sort_by_key(|marker| marker.cell);
        let mut owners = Self { layout, markers };
        owners.mark_an_unnamed_patient();
        owners
    }

    /// Where nothing says "patient", the first name that is in parts or has a date of birth is the patient's.
    fn mark_an_unnamed_patient(&mut self) {
        let (pairs, markers) = (&self.layout.pairs, &self.markers);
        let before = |pair: &Pair| markers.partition_point(|marker| marker.cell <= pair.cell);
        let is = |pair: &Pair, what: &str| pair.label.is_bare() && pair.label.asks_only(what);
        let is_the_patients = |(at, pair): &(usize, &Pair)| {
            let mut near = pairs[*at..].iter().take(5).take_while(|next| before(next) == before(pair));
            is(pair, "firstname")
                || is(pair, "lastname")
                || (is(pair, "name") && near.any(|it| is(it, "dob")))
        };
        let Some((_, pair)) = pairs.iter().enumerate().find(is_the_patients) else { return };
        let follows_a_letterhead = markers[..before(pair)].last().is_none_or(|marker| match &marker.owner {
            Owner::Perhaps(who) => {
                who.iter().all(|word| ["facility", "sender", "recipient"].contains(&&**word))
            }
            _ => false,
        });
        let is_the_only_one = pairs.iter().filter(|other| other.label == pair.label).count() == 1;
        let is_named_elsewhere = markers.iter().any(|it| it.owner == Owner::Patient && !it.is_a_heading);
        if follows_a_letterhead && is_the_only_one && !is_named_elsewhere {
            let (at, written) = (before(pair), pair.written.clone());
            let marker = Marker { cell: pair.cell, owner: Owner::Patient, is_a_heading: false, written };
            self.markers.insert(at, marker);
        }
    }

    pub fn names_a_patient(&self) -> bool {
        self.markers.iter().any(|marker| marker.owner == Owner::Patient)
    }

    /// With the words that say so.
    pub fn of_pair(&self, pair: &Pair) -> (Owner, &str) {
        let cells = self.layout.cells;
        let cell = &cells[pair.cell];
        let is_joined =
            |at: &usize| cells[at - 1].page == cell.page && cells[*at].y - cells[at - 1].y < FAR * cell.size;
        let first =
            (1..=pair.cell).rev().take(400).take_while(is_joined).last().map_or(pair.cell, |at| at - 1);
        let from = self.markers.partition_point(|marker| marker.cell < first);
        let to = self.markers.partition_point(|marker| marker.cell <= pair.cell);
        let patient = self.markers[from..to].iter().find(|marker| marker.owner == Owner::Patient);
        let follows_patient =
            |marker: &Marker| patient.is_some_and(|first| cells[first.cell].line <= cells[marker.cell].line);
        let could_own = |marker: &&Marker| match &marker.owner {
            // A title or a letterhead.
            Owner::Perhaps(who) if who.is_empty() && marker.is_a_heading => follows_patient(marker),
            Owner::Perhaps(who) if is_a_professional(who) || who.contains("insurance") => {
                !["dob", "sex", "gender", "age"].iter().any(|word| pair.label.asks(word))
                    && !self.has_own(who, pair)
            }
            Owner::Perhaps(who) => !self.has_own(who, pair),
            _ => true,
        };
        let above = || self.markers[from..to].iter().rev().filter(could_own);
        let offset = |marker: &Marker| (cells[marker.cell].left - cell.left) / cell.size;
        let is_alone =
            |at: usize| self.layout.beside(at).is_none() && (at == 0 || self.layout.beside(at - 1).is_none());
        let spans = |marker: &Marker| marker.is_a_heading && is_alone(marker.cell);
        let in_column = above().find(|marker| offset(marker).abs() < 3.0);
        let latest = above().find(|marker| offset(marker) < 3.0 || marker.is_a_heading).and_then(|latest| {
            let on_its_line = above().filter(|marker| cells[marker.cell].line == cells[latest.cell].line);
            on_its_line.min_by(|a, b| offset(a).abs().total_cmp(&offset(b).abs()))
        });
        match (in_column, latest) {
            (Some(one), Some(other))
                if one.owner != other.owner && !(spans(other) && offset(other) < 3.0) =>
            {
                let stranger = if one.owner == Owner::Patient { other } else { one };
                match &stranger.owner {
                    Owner::Section(who) | Owner::Perhaps(who) => {
                        (Owner::Perhaps(who.clone()), &stranger.written)
                    }
                    owner => (owner.clone(), &stranger.written),
                }
            }
            (_, Some(marker)) => (marker.owner.clone(), &marker.written),
            _ => (Owner::Nobody, ""),
        }
    }

    /// Where "Subscriber DOB" stands, a bare "DOB" is not the subscriber's.
    fn has_own(&self, who: &Words, pair: &Pair) -> bool {
        let from = self.layout.pairs.partition_point(|other| other.cell + 200 < pair.cell);
        let mut near = self.layout.pairs[from..].iter().take(400);
        !who.is_empty() && near.any(|other| other.label.owner == *who && other.label.what == pair.label.what)
    }
}

fn could_be_a_name(text: &str) -> bool {
    let capitals = text.split(' ').take(2).filter(|word| word.starts_with(char::is_uppercase)).count();
    capitals == 2 && !text.contains(char::is_numeric)
}

fn is_a_part_of_a_name(label: &Label) -> bool {
    ["first", "last", "middle", "preferred", "maiden", "plan", "group", "drug"]
        .iter()
        .any(|word| label.asks(word))
}
