//! A program made of others, each with its own app, surface and record source.
//!
//! To the ledger it is one request with several saves, numbered straight through. So a child begins only when
//! every save before it is complete, and pauses, resuming and findings work as for any other program.

mod handoff;
mod report;

pub use handoff::{Source, check_column, confirmed_value};
pub use report::{Ended, joined};

use crate::text::quoted;
use oaf_model::composition::{COMPOSITION_SCHEMA, Child, Composition};
use oaf_model::widget::Widget;
use oaf_model::workflow::{Step, Workflow};

const CHILDREN: std::ops::RangeInclusive<usize> = 2..=32;
const MOST_NAME_CHARS: usize = 64;

pub fn folder_of(child: &str) -> String {
    format!("children/{child}")
}

pub fn saves_of(workflow: &Workflow) -> usize {
    workflow.steps.iter().filter(|step| step.saves()).count()
}

/// What must hold before any child's folder is read.
pub fn check_children(plan: &Composition) -> Result<(), String> {
    if plan.schema_version != COMPOSITION_SCHEMA {
        return Err(format!("its schema_version is not {COMPOSITION_SCHEMA}; upgrade openadapt-flow"));
    }
    if plan.name.trim().is_empty() || plan.name.len() > 256 || plan.name.contains(char::is_control) {
        return Err("its name must be one line of 1 to 256 bytes".to_owned());
    }
    if !CHILDREN.contains(&plan.children.len()) {
        return Err("it needs 2 to 32 children".to_owned());
    }
    for (at, Child { name, bundle, after, allowed_halt_classes, .. }) in plan.children.iter().enumerate() {
        let earlier = || plan.children[..at].iter().map(|child| &child.name);
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.len() <= MOST_NAME_CHARS
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let why = match () {
            () if !is_plain => "must be named by a letter and up to 63 more letters, digits, _ and -",
            // Some file systems would give both the same folder.
            () if earlier().any(|other| other.eq_ignore_ascii_case(name)) => "is named twice",
            () if *bundle != folder_of(name) => "must be kept in children/ under its own name",
            () if after.iter().any(|first| earlier().all(|other| other != first)) => {
                "must be listed after those that it follows"
            }
            () if !allowed_halt_classes.is_empty() => {
                "may not begin after a stop; remove allowed_halt_classes"
            }
            () => continue,
        };
        return Err(format!("the child {} {why}", quoted(name)));
    }
    Ok(())
}

/// The program as its callers see it: every step, and each parameter that no handoff fills. It is never run itself.
pub fn whole(plan: &Composition, programs: &[&Workflow]) -> Result<Workflow, String> {
    check_handoffs(plan, programs)?;
    let mut whole = Workflow { name: plan.name.clone(), ..Workflow::default() };
    for (Child { name: child, .. }, program) in plan.children.iter().zip(programs) {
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
