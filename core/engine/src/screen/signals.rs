//! The signals of a control, and on which of them an element agrees with a [`Target`].

use super::{Tree, row, wording};
use crate::inputs::Inputs;
use crate::request::{address, looks_like_an_id};
use crate::text::{fits, has_digit, mentions, tidy, without_numbers};
use oaf_model::target::Signal::{self, *};
use oaf_model::target::Target;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

/// What each signal is worth, in a report's `confidence` and in the order of candidates.
const WORTH: [(Signal, u32); 15] = [
    (TestId, 40),
    (Name, 20),
    (NearName, 20),
    (Id, 35),
    (Field, 35),
    (Value, 15),
    (Link, 15),
    (Section, 8),
    (Region, 8),
    (Form, 8),
    (Icon, 8),
    (Kind, 8),
    (NumberedId, 6),
    (Class, 3),
    (Path, 3),
];
/// Each of these can name a control alone.
pub const NAMING: Signals = Signals::of(&[TestId, Name, NearName, Id, Field]);
/// A new theme or a new build changes these, and may hand them to another control.
pub const WEAK: Signals = Signals::of(&[NumberedId, Class, Path]);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signals(u16);

impl Signals {
    pub const fn of(signals: &[Signal]) -> Self {
        match signals {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u16 | Self::of(rest).0),
        }
    }

    pub fn has(self, signal: Signal) -> bool {
        self.meets(Self::of(&[signal]))
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn list(self) -> Vec<Signal> {
        WORTH.iter().map(|(signal, _)| *signal).filter(|signal| self.has(*signal)).collect()
    }

    pub fn worth(self) -> u32 {
        WORTH.iter().filter(|(signal, _)| self.has(*signal)).map(|(_, worth)| worth).sum()
    }
}

/// An element that could be the target.
pub struct Candidate {
    pub node: usize,
    pub row: Option<usize>,
    pub agrees: Signals,
    /// The signals that the target has and this element lacks.
    pub differs: Signals,
}

/// The signals of a node as it is now. `compile` then takes the demonstration's data out of them.
pub fn describe(tree: &Tree, at: usize) -> Target {
    let others = tree.form(at).into_iter().flat_map(|form| tree.subtree(form)).filter(|&other| other != at);
    let own = field_word(tree, at);
    let form = others.filter_map(|other| field_word(tree, other)).filter(|word| Some(word) != own.as_ref());
    Target { form: form.min().unwrap_or_default(), ..own_signals(tree, at) }
}

fn own_signals(tree: &Tree, at: usize) -> Target {
    let node = tree.node(at);
    let control = tree.control(at);
    let fixed_value = control.filter(|control| !tree.is_field(at) || control.kind == "checkbox");
    let is_radio = control.is_some_and(|control| control.kind == "radio" && !control.field.is_empty());
    // A radio group is found as a whole, by its field.
    let name = if is_radio { String::new() } else { name(tree, at) };
    let inside = tree.subtree(at).skip(1).take(4).filter(|_| name.is_empty() && !tree.is_field(at));
    let icon = inside.map(|inner| tree.class(inner)).find(|class| !class.is_empty());
    Target {
        role: role(tree, at).to_owned(),
        test_id: node.test_id.clone(),
        id: if is_radio { String::new() } else { node.id.clone() },
        field: control.map(|control| control.field.clone()).unwrap_or_default(),
        value: fixed_value.map(|control| control.value.clone()).unwrap_or_default(),
        kind: control
            .map(|control| control.kind.clone())
            .filter(|kind| tree.is_field(at) && kind != "text")
            .unwrap_or_default(),
        link: link_pattern(&node.href),
        section: tree.section(at),
        region: tree.region(at).to_owned(),
        class: tree.class(at),
        path: tree.path(at),
        icon: icon.filter(|_| tree.is_pressable(at)).unwrap_or_default(),
        name,
        ..Target::default()
    }
}

/// Compares the elements of one screen with one target.
pub struct Scale<'a> {
    tree: &'a Tree<'a>,
    target: &'a Target,
    inputs: &'a Inputs,
    /// With this run's values filled in.
    name: String,
    /// Whether each form is the target's. Kept, as one form may hold thousands of candidates.
    forms: RefCell<BTreeMap<usize, bool>>,
    section_is_shown: OnceCell<bool>,
}

impl<'a> Scale<'a> {
    pub fn new(tree: &'a Tree<'a>, target: &'a Target, inputs: &'a Inputs) -> Self {
        let name = inputs.fill(&target.name);
        Self { tree, target, inputs, name, forms: RefCell::default(), section_is_shown: OnceCell::new() }
    }

    /// `None` for an element that cannot be the target.
    pub fn weigh(&self, at: usize, row: Option<usize>) -> Option<Candidate> {
        let seen = own_signals(self.tree, at);
        let candidate = self.compare(at, row, &seen);
        let Candidate { agrees, differs, .. } = candidate;
        let label_is_value = self.target.value == self.target.name && seen.value == seen.name;
        let does_another_thing = differs.has(Link) || (differs.has(Value) && !label_is_value);
        let plausible = if agrees.has(NearName) {
            agrees.meets(Signals::of(&[TestId, Id, Field])) || !self.is_a_namesake(&candidate, &seen)
        } else if agrees.meets(NAMING) {
            !does_another_thing && self.may_be_renamed(&candidate, &seen)
        } else if differs.meets(NAMING) && self.name.is_empty() && !self.is_old() {
            // Its ids are new, and it never had a name.
            let is_known = agrees.has(Icon) || (row.is_some() && agrees.has(Link));
            is_known
                && !is_another(&self.target.test_id, &seen.test_id)
                && !is_another(&self.target.field, &seen.field)
        } else if differs.meets(NAMING) {
            !does_another_thing && self.is_reworded(&candidate, &seen)
        } else {
            !differs.has(Link) && self.looks_the_same(&candidate, &seen)
        };
        let is_a_stray_icon = plausible
            && self.name.is_empty()
            && !agrees.meets(NAMING)
            && row.is_none()
            && self.is_a_namesake(&candidate, &seen);
        (plausible && !is_a_stray_icon).then_some(candidate)
    }

    /// The naming signals on which an element that was found no longer agrees, and its own signals.
    pub fn drift(&self, at: usize, row: Option<usize>) -> (Signals, Target) {
        let seen = own_signals(self.tree, at);
        let Candidate { agrees, differs, .. } = self.compare(at, row, &seen);
        let a_count = if agrees.has(NearName) { Signals::of(&[Name]) } else { Signals::default() };
        (differs.without(differs.without(NAMING)).without(a_count), seen)
    }

    fn compare(&self, at: usize, row: Option<usize>, seen: &Target) -> Candidate {
        let (tree, target, name) = (self.tree, self.target, &self.name);
        // Within a row, numbers in ids and field names belong to the record.
        let same = |wanted: &str, seen: &str| {
            let in_any_row =
                || wanted == without_numbers(seen) || wanted == row::without_record(seen, self.inputs);
            wanted == seen || (row.is_some() && in_any_row())
        };
        let named = fits(&name.to_lowercase(), &seen.name.to_lowercase());
        // In a name with no parameter, a number in brackets is a count; any other may be a record's.
        let near = target.name == *name
            && name.ends_with(')')
            && without_numbers(name) == without_numbers(&seen.name);
        let same_section = match row {
            Some(_) => fits(&target.section, &row::column_heading(tree, at)),
            None if self.is_old() => fits(&target.section, &tree.last_heading(at)),
            None => self.is_its_heading(&seen.section),
        };
        let signals = [
            (TestId, &target.test_id, same(&target.test_id, &seen.test_id)),
            (Name, name, named),
            (NearName, name, named || near),
            (if has_digit(&target.id) { NumberedId } else { Id }, &target.id, same(&target.id, &seen.id)),
            (Field, &target.field, same(&target.field, &seen.field)),
            (Value, &target.value, target.value == seen.value),
            (Link, &target.link, same_route(&target.link, &seen.link)),
            (Section, &target.section, same_section),
            (Form, &target.form, !target.form.is_empty() && self.is_in_its_form(at) == Some(true)),
            (Kind, &target.kind, target.kind == seen.kind),
            (Icon, &target.icon, target.icon == seen.icon),
        ];
        let used = signals.iter().filter(|(_, text, _)| !text.is_empty()).map(|one| (one.0, one.2));
        let always = [
            (Region, target.region == seen.region),
            (Class, target.class == seen.class),
            (Path, target.path == seen.path),
        ];
        let mut candidate = Candidate { node: at, row, agrees: Signals(0), differs: Signals(0) };
        for (signal, agrees) in used.chain(always) {
            let set = if agrees { &mut candidate.agrees } else { &mut candidate.differs };
            set.0 |= Signals::of(&[signal]).0;
        }
        candidate
    }

    /// It has the name and nothing else, and belongs to another part of the page.
    fn is_a_namesake(&self, one: &Candidate, seen: &Target) -> bool {
        if self.is_old() || one.agrees.has(Link) {
            return false;
        }
        let in_its_form = self.is_in_its_form(one.node).filter(|_| !self.target.form.is_empty());
        let is_aside = one.differs.has(Region) && !["", "main", "banner"].contains(&seen.region.as_str());
        let under_another_heading = one.row.is_none()
            && one.differs.has(Section)
            && !self.tree.is_under_the_title(one.node)
            && *self.section_is_shown.get_or_init(|| {
                self.tree.headings().any(|heading| self.is_its_heading(&self.tree.text(heading)))
            });
        let is_elsewhere = match in_its_form {
            Some(true) => false,
            Some(false) => one.differs.has(Section) || one.differs.has(Region) || self.has_its_form(),
            None => is_aside || under_another_heading,
        };
        is_another(&self.target.field, &seen.field) || (is_elsewhere && one.row.is_none())
    }

    /// It kept its id, test id or field name, and is called something else.
    fn may_be_renamed(&self, one: &Candidate, seen: &Target) -> bool {
        let (old, new) = (&self.name, &seen.name);
        if self.tree.is_field(one.node) {
            let same_label = old.is_empty() || new.is_empty() || wording::shares_a_word(old, new);
            return one.agrees.has(Field)
                || (!is_another(&self.target.field, &seen.field) && (same_label || self.is_old()));
        }
        if old.is_empty() {
            return !self.looks_contrary(one, seen);
        }
        let submits = self.tree.control(one.node).is_some_and(|control| control.kind == "submit")
            && self.tree.form(one.node).is_some();
        // A drop-down or a cell is called after what it holds.
        let is_a_command = self.is_a_command() && (submits || wording::names_an_act(old));
        if is_a_command && !is_a_plain_link(self.tree, one) {
            wording::is_same_act(old, new)
        } else {
            let class = self.target.class.to_lowercase();
            let drops_down =
                ["dropdown", "select", "toggle", "picker"].iter().any(|word| class.contains(word));
            let is_unrelated = self.target.role == "button" && !wording::shares_a_word(old, new);
            drops_down
                || !(self.is_a_command() && wording::is_contrary(old, new) || is_unrelated && !self.is_old())
        }
    }

    /// Nothing that named it agrees, so its words and its place must.
    fn is_reworded(&self, one: &Candidate, seen: &Target) -> bool {
        let (target, old, new) = (self.target, &self.name, &seen.name);
        let is_fixed = !self.is_old() && !old.is_empty() && target.name == *old && !old.contains('*');
        let in_place = !one.differs.has(Region)
            && if target.form.is_empty() { !one.differs.has(Section) } else { one.agrees.has(Form) };
        let is_other = is_another(&target.field, &seen.field) || is_another(&target.test_id, &seen.test_id);
        if !is_fixed || is_other {
            false
        } else if self.tree.is_field(one.node) {
            in_place && wording::is_same_label(old, new)
        } else if is_a_plain_link(self.tree, one) && (one.row.is_some() || !target.link.contains('*')) {
            !wording::is_contrary(old, new) && (one.row.is_none() || wording::is_same_act(old, new))
        } else {
            let is_only_text = self.is_a_drawn_button() && !self.tree.is_pressable(one.node);
            in_place && self.is_a_command() && !is_only_text && wording::is_reworded(old, new)
        }
    }

    /// The target has no name of any kind, as an icon or a link that is called after its record.
    fn looks_the_same(&self, one: &Candidate, seen: &Target) -> bool {
        let Candidate { agrees, differs, row, .. } = *one;
        let in_column = row.is_some() && !differs.has(Section);
        let unmoved = agrees.has(Path) && if row.is_some() { in_column } else { agrees.has(Class) };
        let by_class =
            agrees.has(Class) && !self.target.class.is_empty() && (row.is_some() || seen.name.is_empty());
        let moved = agrees.has(Icon)
            || agrees.has(Kind) && seen.name.is_empty() && seen.field.is_empty() && !differs.has(Section)
            || agrees.has(Link) && row.is_some()
            || by_class && !differs.has(Section)
            || row == Some(one.node)
            || in_column && agrees.has(Section);
        // It had no name of any kind, so a field that is sent under one is another.
        let is_other = !self.is_old() && (differs.has(Kind) || (row.is_none() && !seen.field.is_empty()));
        !is_other && (unmoved || (moved && !self.is_old())) && !self.looks_contrary(one, seen)
    }

    /// A bin where the disk was.
    fn looks_contrary(&self, one: &Candidate, seen: &Target) -> bool {
        let looks = |target: &Target| format!("_ {} {}", target.class, target.icon);
        // A link in a row may be called after its record, and a record may be called anything.
        let name = if one.row.is_some() && seen.role != "button" { "" } else { &seen.name };
        let is_contrary = wording::is_contrary(&looks(self.target), &format!("{} {name}", looks(seen)));
        let is_redrawn = one.differs.has(Icon) && !wording::is_same_picture(&self.target.icon, &seen.icon);
        !self.is_old() && self.is_a_command() && (is_contrary || is_redrawn)
    }

    fn is_a_command(&self) -> bool {
        ["button", "link", "menuitem", "a"].contains(&self.target.role.as_str()) || self.is_a_drawn_button()
    }

    /// A plain element that stands for a button, unlike a cell or a drop-down, which is called after what it holds.
    fn is_a_drawn_button(&self) -> bool {
        let class = self.target.class.to_lowercase();
        let is_styled = class.contains("btn") || class.contains("button");
        ["div", "span"].contains(&self.target.role.as_str())
            && (wording::is_a_save(&self.name) || is_styled && wording::names_an_act(&self.name))
    }

    /// A program that kept no look-alikes is matched only as it was when it was compiled.
    fn is_old(&self) -> bool {
        self.target.look_alikes.is_none()
    }

    /// A heading that was all data is known by this run's data.
    fn is_its_heading(&self, heading: &str) -> bool {
        let mut data = self.inputs.params.values().chain(self.inputs.facts.values());
        fits(&self.target.section, heading)
            && (self.target.section.chars().any(char::is_alphanumeric)
                || data.any(|value| mentions(heading, &tidy(value))))
    }

    /// `None` outside any form.
    fn is_in_its_form(&self, at: usize) -> Option<bool> {
        let form = self.tree.form(at)?;
        let holds_it = || self.tree.subtree(form).any(|inside| self.is_the_form_field(inside));
        Some(*self.forms.borrow_mut().entry(form).or_insert_with(holds_it))
    }

    fn has_its_form(&self) -> bool {
        let anywhere = || self.tree.all().any(|at| self.is_the_form_field(at));
        *self.forms.borrow_mut().entry(usize::MAX).or_insert_with(anywhere)
    }

    fn is_the_form_field(&self, at: usize) -> bool {
        field_word(self.tree, at).is_some_and(|word| word == self.target.form)
    }
}

/// Two names that were both chosen by a programmer, and differ.
fn is_another(wanted: &str, seen: &str) -> bool {
    let is_chosen = |name: &str| !name.is_empty() && !has_digit(name) && !name.contains('#');
    is_chosen(wanted) && is_chosen(seen) && wanted != seen
}

/// A link whose path alone says where it goes, and is the path that was taught.
fn is_a_plain_link(tree: &Tree, one: &Candidate) -> bool {
    one.agrees.has(Link) && !tree.node(one.node).href.contains(['#', '?'])
}

/// The name under which a visible field is sent, unless that looks generated.
fn field_word(tree: &Tree, at: usize) -> Option<String> {
    let control = tree.control(at).filter(|_| tree.is_field(at) && !tree.node(at).hidden)?;
    Some(control.field.clone()).filter(|field| !field.is_empty() && !has_digit(field))
}

pub fn role<'a>(tree: &Tree<'a>, at: usize) -> &'a str {
    let node = tree.node(at);
    if node.role.is_empty() { &node.tag } else { &node.role }
}

/// A plain element that was clicked goes by its text, if that is short.
pub fn name(tree: &Tree, at: usize) -> String {
    const MOST_NODES: usize = 12;
    let name = tree.name(at);
    let by_text = name.is_empty() && tree.control(at).is_none() && tree.subtree(at).len() <= MOST_NODES;
    if by_text { tidy(&tree.text(at).replace('*', " ")) } else { name }
}

fn link_pattern(href: &str) -> String {
    if href.is_empty() {
        return String::new();
    }
    let path = address(href).path;
    path.iter().flat_map(|part| ["/", if looks_like_an_id(part) { "*" } else { part }]).collect()
}

fn same_route(pattern: &str, link: &str) -> bool {
    let (wanted, seen) = (pattern.split('/'), link.split('/'));
    wanted.clone().count() == seen.clone().count()
        && wanted.zip(seen).all(|(wanted, seen)| wanted == "*" || wanted == seen)
}
