//! Finds the one control that a [`Target`] describes, or says why there is no clear winner.

pub use super::signals::describe;
use super::signals::{Candidate, NAMING, Scale, Signals, WEAK, name, role};
use super::{Tree, row};
use crate::inputs::Inputs;
use crate::text::{count, quoted};
use oaf_model::report::{Cause, Stop, StopKind};
use oaf_model::target::{Signal, Target};

const MOST_LISTED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Found {
    pub node: usize,
    pub row: Option<usize>,
    /// The share of the signals that still agree.
    pub confidence: f64,
}

pub fn locate(tree: &Tree, target: &Target, inputs: &Inputs) -> Result<Found, Stop> {
    let target = inputs.grounded.iter().find(|(gone, _)| gone == target).map_or(target, |(_, new)| new);
    let mut candidates = candidates(tree, target, inputs);
    if target.repeats_parent {
        // The parent comes first, and is alone until it has been opened.
        candidates.retain(|one| one.agrees.has(Signal::Name));
        candidates = if candidates.len() == 2 { candidates.split_off(1) } else { Vec::new() };
    }
    candidates.retain(|one| !is_a_look_alike(target, one));
    candidates.sort_by_key(|one| std::cmp::Reverse(one.agrees.worth()));
    let Some((best, rest)) = candidates.split_first() else {
        return Err(absent(tree, target, inputs));
    };
    let rivals: Vec<_> = rest.iter().filter(|other| is_rival(tree, target, best, other)).collect();
    if let Some(line) = target.line {
        let mut lines: Vec<_> = rivals.iter().map(|one| one.node).chain([best.node]).collect();
        lines.sort_unstable();
        let found = lines.get(line).map(|&node| Found { node, row: None, confidence: 1.0 });
        return found.ok_or_else(|| absent(tree, target, inputs));
    }
    if rivals.is_empty() {
        let is_alone = target.row.as_ref().is_some_and(|row| row.alone);
        let rows = best.row.filter(|_| is_alone).map(|own| row::twins(tree, own, target, inputs));
        if let Some(rows) = rows.filter(|rows| rows.len() > 1) {
            return Err(twins(tree, target, inputs, &rows));
        }
        let (score, lost) = (f64::from(best.agrees.worth()), f64::from(best.differs.worth()));
        return Ok(Found { node: best.node, row: best.row, confidence: score / (score + lost).max(1.0) });
    }
    let tied = std::iter::once(best).chain(rivals.iter().copied());
    if rivals.iter().any(|rival| rival.row != best.row) {
        let mut rows: Vec<_> = tied.filter_map(|one| one.row).collect();
        rows.dedup();
        return Err(twins(tree, target, inputs, &rows));
    }
    let list = |one: &Candidate| match one.row {
        Some(row) => quoted(&tree.text(row)),
        None => format!("{} under {}", quoted(&name(tree, one.node)), quoted(&tree.section(one.node))),
    };
    let label = label(target, inputs);
    let stop = Stop::new(StopKind::Screen, format!("{} controls could be {label}", rivals.len() + 1));
    Err(stop.expected(label, tied.take(MOST_LISTED).map(list).collect()))
}

/// Whether nothing at all could be the target, as against several things.
pub fn has_no_candidate(tree: &Tree, target: &Target, inputs: &Inputs) -> bool {
    candidates(tree, target, inputs).iter().all(|one| is_a_look_alike(target, one))
}

/// Notes what tells the control at `at` from each other that could pass for it, so that none of
/// them is taken for it once it has gone.
pub fn note_look_alikes(tree: &Tree, at: usize, target: &mut Target, inputs: &Inputs) {
    target.look_alikes = Some(Vec::new());
    let all = if target.repeats_parent { Vec::new() } else { candidates(tree, target, inputs) };
    let Some(own) = all.iter().find(|one| one.node == at) else { return };
    let others = all.iter().filter(|other| other.node != at && !interchangeable(tree, at, other.node));
    let mut apart: Vec<_> = others.map(|other| own.agrees.without(other.agrees).list()).collect();
    apart.retain(|signals| !signals.is_empty());
    apart.sort();
    apart.dedup();
    let is_alone = own.row.is_some_and(|row| row::twins(tree, row, target, inputs).len() == 1);
    target.row.iter_mut().for_each(|row| row.alone = is_alone);
    target.look_alikes = Some(apart);
}

/// The rows of the list that the target's row belongs in, whichever records they show.
pub fn listed(tree: &Tree, target: &Target, inputs: &Inputs) -> Vec<usize> {
    let Some(wanted) = &target.row else { return Vec::new() };
    let has_a_key = |row: &usize| wanted.keys.iter().all(|key| row::cell(tree, *row, &key.cell).is_some());
    let like = |at: &usize| {
        role(tree, *at) == target.role && !tree.node(*at).hidden && tree.is_in_region(*at, &target.region)
    };
    // The other rows' controls may be called after their own records.
    let name =
        inputs.params.keys().fold(target.name.clone(), |name, key| name.replace(&format!("{{{key}}}"), "*"));
    let any_record = Target { name, ..target.clone() };
    let scale = Scale::new(tree, &any_record, inputs);
    let in_row =
        |at: usize| row::around(tree, at, wanted).filter(|&row| scale.weigh(at, Some(row)).is_some());
    let mut rows: Vec<_> = tree.all().filter(like).filter_map(in_row).collect();
    rows.dedup();
    rows.retain(has_a_key);
    // Perhaps none of these records has the control.
    if rows.is_empty() && wanted.keys.iter().any(|key| !key.cell.heading.is_empty()) {
        let is_a_row =
            |at: &usize| tree.node(*at).tag == wanted.tag && tree.is_in_region(*at, &target.region);
        rows = tree.all().filter(is_a_row).filter(has_a_key).collect();
    }
    rows
}

/// For a field that only its place tells from others, as in the blank lines of an invoice, notes that place.
pub fn note_line(tree: &Tree, at: usize, target: &mut Target, inputs: &Inputs) {
    const MOST_LINES: usize = 100;
    if target.row.is_some() || locate(tree, target, inputs).is_ok() {
        return;
    }
    let mut lined = target.clone();
    // The last line is often styled as the one to fill in next.
    lined
        .look_alikes
        .iter_mut()
        .for_each(|all| all.retain(|apart| !Signals::of(apart).without(WEAK).is_empty()));
    for line in 0..MOST_LINES {
        lined.line = Some(line);
        match locate(tree, &lined, inputs) {
            Ok(found) if found.node == at => return *target = lined,
            Ok(_) => {}
            Err(_) => return,
        }
    }
}

/// Such as `the "Save" button`.
pub fn label(target: &Target, inputs: &Inputs) -> String {
    let noun = match target.role.as_str() {
        "textbox" => "field",
        "combobox" => "list",
        "radio" => "choice",
        role => role,
    };
    match [&inputs.fill(&target.name), &target.field, &target.id].into_iter().find(|name| !name.is_empty()) {
        // A reader of pixels keeps an icon's picture in its id.
        Some(name) if name.starts_with("icon-") && name.len() > 100 => "the icon".to_owned(),
        Some(name) => format!("the {} {noun}", quoted(name)),
        None => format!("the {noun}"),
    }
}

fn candidates(tree: &Tree, target: &Target, inputs: &Inputs) -> Vec<Candidate> {
    let scale = Scale::new(tree, target, inputs);
    let like = |at: &usize| role(tree, *at) == target.role && !tree.node(*at).hidden;
    let Some(wanted) = &target.row else {
        return tree.all().filter(like).filter_map(|at| scale.weigh(at, None)).collect();
    };
    let in_row = |row: usize| {
        let own = move |at: &usize| row::around(tree, *at, wanted) == Some(row);
        tree.subtree(row).filter(like).filter(own).map(move |at| (at, row))
    };
    let controls = row::matching(tree, target, inputs).into_iter().flat_map(in_row);
    // The same id in a side list is not the row that was meant.
    let controls = controls.filter(|(at, _)| tree.is_in_region(*at, &target.region));
    controls.filter_map(|(at, row)| scale.weigh(at, Some(row))).collect()
}

/// It has nothing that told the target from one of its look-alikes in the demonstration.
fn is_a_look_alike(target: &Target, one: &Candidate) -> bool {
    target.look_alikes.iter().flatten().map(|apart| Signals::of(apart)).any(|apart| {
        let firm = apart.without(WEAK);
        if firm.is_empty() { one.differs.meets(apart) } else { !one.agrees.meets(firm) }
    })
}

/// The winner must have a firm signal that the other lacks, and lack none that the other has.
fn is_rival(tree: &Tree, target: &Target, best: &Candidate, other: &Candidate) -> bool {
    let (ahead, behind) = (best.agrees.without(other.agrees), other.agrees.without(best.agrees));
    let leads = !ahead.without(WEAK).is_empty();
    let is_old = target.look_alikes.is_none();
    if best.row != other.row {
        return !(leads && is_old);
    }
    // An id or a field name outranks a place on the page; a name alone does not.
    let is_named = ahead.meets(Signals::of(&[Signal::TestId, Signal::Id, Signal::Field]));
    let contradicts =
        if is_named || is_old { behind.meets(NAMING) } else { !behind.without(WEAK).is_empty() };
    let unchanged = is_old && best.differs.is_empty() && !ahead.is_empty();
    !interchangeable(tree, best.node, other.node) && (contradicts || !(leads || unchanged))
}

/// Two controls that do the same thing, such as Save above and below a form.
pub(crate) fn interchangeable(tree: &Tree, a: usize, b: usize) -> bool {
    match (tree.control(a), tree.control(b)) {
        (Some(first), Some(second))
            if tree.form(a) == tree.form(b) && first.kind == second.kind && first.field == second.field =>
        {
            match first.kind.as_str() {
                "radio" => !first.field.is_empty(),
                "submit" => {
                    tree.form(a).is_some() && first.value == second.value && name(tree, a) == name(tree, b)
                }
                _ => false,
            }
        }
        _ => {
            let href = &tree.node(a).href;
            href.starts_with("http") && !href.ends_with('#') && *href == tree.node(b).href
        }
    }
}

fn absent(tree: &Tree, target: &Target, inputs: &Inputs) -> Stop {
    let (label, keys) = (label(target, inputs), keys(target, inputs));
    if target.row.is_none() {
        let like = tree.all().filter(|&at| role(tree, at) == target.role && !tree.node(at).hidden);
        let others = like.map(|at| quoted(&name(tree, at))).take(MOST_LISTED).collect();
        return Stop::new(StopKind::Screen, format!("{label} is not on the screen")).expected(label, others);
    }
    if row::is_shown(tree, target, inputs) {
        return Stop::new(StopKind::Screen, format!("the row with {keys} lacks {label}"));
    }
    let listed =
        listed(tree, target, inputs).iter().take(MOST_LISTED).map(|&at| quoted(&tree.text(at))).collect();
    Stop::new(StopKind::WrongRecord, format!("no row shows exactly {keys}"))
        .expected(format!("one row with {keys}"), listed)
}

fn twins(tree: &Tree, target: &Target, inputs: &Inputs, rows: &[usize]) -> Stop {
    let keys = keys(target, inputs);
    let listed = rows.iter().take(MOST_LISTED).map(|&row| quoted(&tree.text(row))).collect();
    Stop::new(StopKind::WrongRecord, format!("{} show {keys}", count(rows.len(), "row")))
        .expected(format!("one row with {keys}"), listed)
        .because(Cause::SeveralRecords)
}

pub(crate) fn keys(target: &Target, inputs: &Inputs) -> String {
    let values =
        target.row.iter().flat_map(|row| &row.keys).filter_map(|key| inputs.resolve(&key.value).ok());
    values.map(|value| quoted(&value.text)).collect::<Vec<_>>().join(" and ")
}
