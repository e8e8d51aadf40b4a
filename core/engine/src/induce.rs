//! Makes one program of several demonstrations, or says what to record next. In order:
//!
//! 1. `params` marks each value that varies, and each recording is compiled on its own,
//! 2. `lines` rolls the lines of a form into a loop, and `confirm` sets confirmations apart from the saving press,
//! 3. `align` lays the demonstrations side by side, and `conditions` explains each step that only some have,
//! 4. `checks` joins the record checks and `requests` the fence's rules.
//!
//! Two steps are the same if one finds the other's control on the recorded screen. `taught` adds a branch to a
//! program that exists, and `questions` asks what a single demonstration left open.

mod align;
mod checks;
mod conditions;
mod confirm;
mod demo;
mod lines;
mod params;
mod questions;
mod requests;
mod taught;

pub use questions::{Question, answer, questions};
pub use taught::{Fix, Lesson};

use align::Slot;
use demo::Demo;
use oaf_model::recording::Recording;
use oaf_model::workflow::{Step, When, Workflow};
use std::collections::BTreeMap;

pub const MOST_DEMONSTRATIONS: usize = 50;

/// Why the demonstrations make no program.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Doubt {
    /// A fixed name, such as `different_saves`.
    pub code: &'static str,
    pub reason: String,
    /// The demonstration that would settle it.
    pub record_next: String,
}

fn doubt(code: &'static str, reason: impl Into<String>, record_next: impl Into<String>) -> Vec<Doubt> {
    vec![Doubt { code, reason: reason.into(), record_next: record_next.into() }]
}

type Result<T> = std::result::Result<T, Vec<Doubt>>;

/// Each recording comes with what to call it. `audit` is as for [`crate::compile::compile`].
pub fn induce(recordings: &[(String, Recording)], name: &str, audit: bool) -> Result<Workflow> {
    let plain = read(recordings, name, audit)?;
    check_one_task(&plain)?;
    let attempt = |lines: &[params::Field]| {
        let mut marked = recordings.to_vec();
        let list = params::mark(&plain, &mut marked, lines)?;
        let mut demos = read(&marked, name, audit)?;
        let counts = list.map(|list| lines::roll(&mut demos, &list)).transpose()?;
        confirm::set_apart(&mut demos)?;
        program(&demos, &counts.unwrap_or_default())
    };
    match params::line_fields(&plain) {
        lines if lines.is_empty() => attempt(&[]),
        // "Address 1" and "Address 2" look like lines, until the store shows that they are not.
        lines => attempt(&lines).or_else(|doubts| attempt(&[]).map_err(|_| doubts)),
    }
}

fn read<'a>(recordings: &'a [(String, Recording)], name: &str, audit: bool) -> Result<Vec<Demo<'a>>> {
    all(recordings.iter().map(|(label, recording)| Demo::of(label, recording, name, audit)))
}

/// Every result, or every doubt.
fn all<T>(results: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut values, mut doubts) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(found) => doubts.extend(found),
        }
    }
    doubts.dedup();
    if doubts.is_empty() { Ok(values) } else { Err(doubts) }
}

fn check_one_task(demos: &[Demo]) -> Result<()> {
    let Some(first) = demos.first() else { return Err(doubt("too_few", "no recording", "Record the task.")) };
    let app = |demo: &Demo| (demo.origin(), demo.program.window.as_ref().map(|window| window.address()));
    for other in demos {
        let both = format!("{} and {}", first.label, other.label);
        let source =
            |demo: &Demo| demo.recording.store.as_ref().map(|it| (it.source.clone(), it.effects.clone()));
        if app(first) != app(other) || source(first) != source(other) {
            let reason = format!("{both} were not recorded on the same app with the same record source");
            return Err(doubt("different_apps", reason, "Record each with the same --url and --verify."));
        }
        if first.saves().count() != other.saves().count() {
            let next = "Record one entry in each. For a list of entries, give `run` a --worklist.";
            return Err(doubt("different_saves", format!("{both} do not save equally often"), next));
        }
    }
    Ok(())
}

/// `lines` has each demonstration's number of lines, if there is a loop.
fn program(demos: &[Demo], lines: &[usize]) -> Result<Workflow> {
    let slots = align::side_by_side(demos);
    let mut steps = all(slots.iter().enumerate().map(|(at, slot)| align::joined(demos, slot, at)))?;
    conditions::explain(demos, &slots, &mut steps)?;
    align::prove(demos, &slots, &steps)?;
    let mut from = 0;
    for at in (0..slots.len()).filter(|&at| slots[at].first().step.saves()) {
        let (earlier, later) = steps.split_at_mut(at);
        let mut heads = checks::Heads::of(&slots[from..at], &mut earlier[from..]);
        let save = &mut later[0];
        checks::join(demos, &slots[at], save, &mut heads, lines)?;
        save.traffic = Some(Box::new(requests::join(demos, &slots[at], &mut heads)?));
        confirm::join(demos, &slots[at], save)?;
        from = at + 1;
    }
    let ids = new_ids(&slots, &steps);
    for (slot, save) in slots.iter().zip(&mut steps).filter(|(_, step)| step.saves()) {
        let watched = |form: &dyn Fn(&Step) -> Vec<String>| {
            let own =
                slot.moves().flat_map(|(demo, one)| form(&one.step).into_iter().map(move |id| (demo, id)));
            let mut form: Vec<_> = own.filter_map(|key| ids.get(&key).cloned()).collect();
            form.sort();
            form.dedup();
            form
        };
        save.form = watched(&|step| step.form.clone());
        for then in save.then.iter_mut().filter(|then| then.when.is_some()) {
            let is_it = |other: &&Step| other.target == then.target;
            then.form =
                watched(&|step| step.then.iter().filter(is_it).flat_map(|it| it.form.clone()).collect());
        }
    }
    with_params(demos, steps)
}

/// From a demonstration and its own id for a step.
fn new_ids(slots: &[Slot], steps: &[Step]) -> BTreeMap<(usize, String), String> {
    let of = |(slot, step): (&Slot, &Step)| {
        Vec::from_iter(slot.moves().map(|(demo, one)| ((demo, one.step.id.clone()), step.id.clone())))
    };
    slots.iter().zip(steps).flat_map(of).collect()
}

fn with_params(demos: &[Demo], steps: Vec<Step>) -> Result<Workflow> {
    let mut whole = Workflow { steps, ..demos[0].program.clone() };
    let first = whole.steps.iter_mut().find(|step| step.saves()).and_then(|save| save.traffic.take());
    match first {
        Some(traffic) => whole.traffic = *traffic,
        None => requests::add_harmless(&mut whole.traffic, demos.iter().map(|demo| &demo.program.traffic)),
    }
    for Demo { program, .. } in demos {
        for (name, spec) in &program.param_specs {
            let required = demos.iter().all(|demo| demo.program.params.contains_key(name));
            let joined = whole.param_specs.entry(name.clone()).or_insert_with(|| spec.clone());
            if joined.kind == Default::default() {
                joined.kind = spec.kind;
            }
            joined.required = required;
            if !required {
                // A rehearsal falls back on these, and should leave out what it was not given.
                whole.params.insert(name.clone(), String::new());
            }
        }
        gather(&mut whole.secret_params, &program.secret_params);
        gather(&mut whole.banners, &program.banners);
        gather(&mut whole.notes, &program.notes);
        whole.origin = whole.origin.take().or(program.origin.clone());
    }
    let optional = whole.optional_params();
    if let Some(spec) =
        whole.param_specs.values().find(|spec| !spec.required && !optional.contains(&spec.name))
    {
        let reason =
            format!("only some recordings have the parameter {}, and no optional step enters it", spec.name);
        return Err(doubt("different_params", reason, "Record each with the same --param names."));
    }
    if whole.steps.iter().any(|step| matches!(step.when, Some(When::EachLine { .. }))) {
        lines::check_compared(&whole)?;
    }
    Ok(Workflow { program_format: whole.least_format(), ..whole })
}

fn gather<T: Clone + PartialEq>(known: &mut Vec<T>, more: &[T]) {
    for one in more {
        if !known.contains(one) {
            known.push(one.clone());
        }
    }
}
