//! A program made of others, each with its own app, surface and record source.
//!
//! To the ledger it is one request with several saves, numbered straight through. So a child begins only when
//! every save before it is complete, and pauses, resuming and findings work as for any other program.

mod handoff;
mod report;

pub use handoff::{Source, check_column, confirmed_value};
pub use report::{Ended, joined};

use crate::text::quoted;
use oaf_model::composition::{COMPOSITION_SCHEMA, Child, Composition, Process};
use oaf_model::report::{Cause, Report, Stop, StopKind};
use oaf_model::widget::Widget;
use oaf_model::workflow::{Step, Workflow};

const CHILDREN: std::ops::RangeInclusive<usize> = 2..=32;
const MOST_NAME_CHARS: usize = 64;
/// The first three are the reference's, and change nothing here.
const HALT_CLASSES: [&str; 8] = [
    "VERIFIED",
    "COMPLETED_UNVERIFIED",
    "ROLLED_BACK",
    "HALTED",
    "FAILED",
    "HALTED_BEFORE_EFFECT",
    "REJECTED_POLICY",
    "FAILED_PLATFORM",
];

pub fn folder_of(child: &str) -> String {
    format!("children/{child}")
}

pub fn saves_of(workflow: &Workflow) -> usize {
    workflow.steps.iter().filter(|step| step.saves()).count()
}

/// The plan of a process, checked and [`sorted`].
pub fn in_order(process: &Process) -> Result<Composition, String> {
    let is_a_child = |name: &&String| process.children.iter().any(|child| child.name == **name);
    match process.after.keys().chain(process.allow_halt.keys()).find(|name| !is_a_child(name)) {
        Some(name) => Err(format!("{} is not one of the children", quoted(name))),
        None => sorted(process.plan()),
    }
}

/// Checks what needs no child's folder, and moves each child behind those that it follows.
pub fn sorted(mut plan: Composition) -> Result<Composition, String> {
    if plan.schema_version != COMPOSITION_SCHEMA {
        return Err(format!("its schema_version is not {COMPOSITION_SCHEMA}; upgrade openadapt-flow"));
    }
    if !CHILDREN.contains(&plan.children.len()) {
        return Err("it needs 2 to 32 children".to_owned());
    }
    check_names(&plan.name, &plan.children.iter().map(|child| child.name.as_str()).collect::<Vec<_>>())?;
    let mut classes = plan.children.iter().flat_map(|child| &child.allowed_halt_classes);
    if let Some(class) = classes.find(|class| !HALT_CLASSES.contains(&class.as_str())) {
        return Err(format!(
            "no child may follow the outcome {}; allow HALTED or FAILED, which count only if nothing was written",
            quoted(class)
        ));
    }
    let mut left = std::mem::take(&mut plan.children);
    while let Some(first) = left.first() {
        let is_placed = |name: &String| plan.children.iter().any(|child| child.name == *name);
        let next = left.iter().position(|child| child.after.iter().all(is_placed)).ok_or_else(|| {
            format!("{} can never begin: what it follows is no child, or follows it in turn", first.name)
        })?;
        plan.children.push(left.remove(next));
    }
    Ok(plan)
}

pub(crate) fn check_names(whole: &str, children: &[&str]) -> Result<(), String> {
    if whole.trim().is_empty() || whole.len() > 256 || whole.contains(char::is_control) {
        return Err("its name must be one line of 1 to 256 bytes".to_owned());
    }
    for (at, name) in children.iter().enumerate() {
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.len() <= MOST_NAME_CHARS
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if !is_plain {
            return Err(format!(
                "the name {} must be a letter and up to 63 more letters, digits, _ and -",
                quoted(name)
            ));
        }
        // Some file systems would give both the same folder.
        if children[..at].iter().any(|other| other.eq_ignore_ascii_case(name)) {
            return Err(format!("{} is named twice", quoted(name)));
        }
    }
    Ok(())
}

/// The stop of a child that the chain is to go on without. A doubt, a cancel and a missing yes are never passed.
pub fn allowed_stop<'a>(child: &Child, report: &'a Report) -> Option<&'a Stop> {
    let names = [report.execution_outcome.as_str(), report.transaction_outcome.as_str()];
    let is_allowed = child.allowed_halt_classes.iter().any(|class| names.contains(&class.as_str()));
    let is_clean =
        report.transaction_outcome.nothing_written() && report.fence.iter().all(|it| !it.draft_sent);
    report.stop.as_ref().filter(|stop| {
        let needs_a_person = matches!(stop.kind, StopKind::Declined | StopKind::Canceled)
            || stop.cause == Some(Cause::EnteredMeanwhile);
        is_allowed && is_clean && !needs_a_person
    })
}

/// The program as its callers see it: every step, and each parameter that no handoff fills. It is never run itself.
pub fn whole(plan: &Composition, programs: &[&Workflow]) -> Result<Workflow, String> {
    check_handoffs(plan, programs)?;
    let mut whole = Workflow { name: plan.name.clone(), ..Workflow::default() };
    for (Child { name: child, allowed_halt_classes, .. }, program) in plan.children.iter().zip(programs) {
        if !allowed_halt_classes.is_empty() && saves_of(program) > 1 {
            return Err(format!("{child} makes several saves, so the chain cannot go on without it"));
        }
        if saves_of(program) == 0 || program.steps.iter().any(|step| step.saves() && step.effects.is_empty())
        {
            return Err(format!("{child} has no record check to confirm it; record it again with --verify"));
        }
        let is_handed =
            |name: &String| plan.handoffs.iter().any(|it| it.to_child == *child && it.target == *name);
        for (name, spec) in program.param_specs.iter().filter(|(name, _)| !is_handed(name)) {
            whole.param_specs.entry(name.clone()).or_insert_with(|| spec.clone());
        }
        for (name, value) in program.params.iter().filter(|(name, _)| !is_handed(name)) {
            whole.params.entry(name.clone()).or_insert_with(|| value.clone());
        }
        whole.secret_params.extend(program.secret_params.iter().cloned());
        let named = |step: &Step| Step { id: step_id(child, &step.id), ..step.clone() };
        whole.steps.extend(program.steps.iter().map(named));
        // The ledger knows a request by this, so it must change with the tasks and with what they hand on.
        whole.recording_id += &serde_json::json!([program.name, program.recording_id]).to_string();
    }
    whole.recording_id += &serde_json::json!(plan.handoffs).to_string();
    whole.secret_params.sort();
    whole.secret_params.dedup();
    Ok(whole)
}

pub fn step_id(child: &str, own: &str) -> String {
    format!("{child}.{own}")
}

fn check_handoffs(plan: &Composition, programs: &[&Workflow]) -> Result<(), String> {
    let find = |name: &str| {
        let at = plan.children.iter().position(|child| child.name == name).filter(|at| *at < programs.len());
        at.ok_or_else(|| format!("a handoff names {}, which is not one of the children", quoted(name)))
    };
    for (at, handoff) in plan.handoffs.iter().enumerate() {
        let (from, to, target) = (find(&handoff.from_child)?, find(&handoff.to_child)?, &handoff.target);
        let (giver, taker) = (&handoff.from_child, &handoff.to_child);
        if from >= to {
            return Err(format!("{giver} can hand a value only to a later child, and {taker} is not one"));
        }
        Source::of(handoff, programs[from])?;
        if !programs[to].param_specs.contains_key(target) {
            let known: Vec<_> = programs[to].param_specs.keys().map(String::as_str).collect();
            return Err(format!(
                "{taker} has no parameter {}; it takes: {}",
                quoted(target),
                known.join(", ")
            ));
        }
        // Otherwise a value in one app's store would choose which of this computer's files is sent to another.
        let uploads = |step: &Step| step.param.as_ref() == Some(target) && step.widget == Some(Widget::File);
        if programs[to].steps.iter().any(uploads) {
            return Err(format!("{taker}.{target} names a file to upload, which cannot be handed on"));
        }
        if plan.handoffs[..at].iter().any(|other| other.to_child == *taker && other.target == *target) {
            return Err(format!("{taker}.{target} is handed a value twice"));
        }
    }
    Ok(())
}
