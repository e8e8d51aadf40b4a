//! The way that one run takes through a program with branches and a loop.
//!
//! [`path`] settles all that the parameters decide, before the run. What the screen decides is left for
//! `run/branches.rs`, which asks [`shown`].

mod lines;
mod shown;

pub(crate) use lines::{line_param, numbered};
pub use shown::is_shown;
pub(crate) use shown::prose;

use crate::inputs::Inputs;
use crate::text::{quoted, tidy};
use oaf_model::Params;
use oaf_model::traffic::Shape;
use oaf_model::workflow::{Step, When, Workflow};
use std::borrow::Cow;

/// The program as a run with `inputs` takes it: each line has steps and checks of its own, and the branches that
/// the parameters rule out are passed over. `inputs` gains a parameter for each value of each line.
pub fn path<'w>(workflow: &'w Workflow, inputs: &mut Inputs) -> Cow<'w, Workflow> {
    if workflow.steps.iter().all(|step| step.when.is_none()) {
        return Cow::Borrowed(workflow);
    }
    // `Inputs::for_program` has refused a list that cannot be read, and a run stops at a loop that is still one.
    let mut path = lines::unrolled(workflow, inputs).unwrap_or_else(|_| workflow.clone());
    for at in 0..path.steps.len() {
        let head = path.steps[at].clone();
        let is_shown = matches!(head.when, Some(When::Shown { .. }));
        let own = own_params(&path, &head);
        let is_given = own.iter().any(|name| is_given(&inputs.params, name));
        let is_ruled_out = holds(&head, &inputs.params) == Some(false);
        // A value that was given must be entered, so its field must come. A dialog need not.
        if is_shown && is_given && head.target.question.is_empty() {
            path.steps[at].when = None;
        }
        let lacks_its_values = is_shown && !own.is_empty() && !is_given;
        if !is_ruled_out && !lacks_its_values {
            continue;
        }
        let branch: Vec<_> = path.steps.iter().filter(|step| step.is_in_branch(&head.id)).cloned().collect();
        path.steps.iter_mut().filter(|it| it.is_in_branch(&head.id)).for_each(|it| it.implied = is_ruled_out);
        path.steps[at].otherwise = None;
        if let Some(save) = path.steps.iter_mut().skip(at).find(|step| step.saves()) {
            let mut own = save.traffic.take();
            leave_out(&branch, save, &mut own.as_deref_mut().unwrap_or(&mut path.traffic).save);
            save.traffic = own;
        }
    }
    Cow::Owned(path)
}

/// The program with the lines of its demonstration, and every branch.
pub fn with_shown_lines(workflow: &Workflow) -> Cow<'_, Workflow> {
    let unrolled = || lines::unrolled(workflow, &mut Inputs::of(workflow.params.clone())).ok();
    lines::list(workflow).and_then(|_| unrolled()).map_or(Cow::Borrowed(workflow), Cow::Owned)
}

/// `None` if the parameters do not decide the step.
pub(crate) fn holds(step: &Step, params: &Params) -> Option<bool> {
    match step.when.as_ref()? {
        When::Given(names) => Some(names.iter().any(|name| is_given(params, name))),
        When::Among { param, values, .. } => Some(is_among(params.get(param)?, values)),
        _ => None,
    }
}

pub(crate) fn is_given(params: &Params, name: &str) -> bool {
    params.get(name).is_some_and(|value| !value.is_empty())
}

fn is_among(value: &str, values: &[String]) -> bool {
    values.iter().any(|one| tidy(one).to_lowercase() == tidy(value).to_lowercase())
}

/// The optional parameters that a branch enters.
pub(crate) fn own_params(workflow: &Workflow, head: &Step) -> Vec<String> {
    let branch = workflow.steps.iter().filter(|step| step.is_in_branch(&head.id));
    let optional = workflow.optional_params();
    branch.filter_map(|step| step.param.clone()).filter(|name| optional.contains(name)).collect()
}

/// Takes what `branch` enters out of the checks of the save that follows it.
pub(crate) fn leave_out(branch: &[Step], save: &mut Step, request: &mut Option<Shape>) {
    save.form.retain(|id| branch.iter().all(|step| step.id != *id));
    let Some(otherwise) = branch.first().and_then(|head| head.otherwise.as_deref()) else { return };
    save.effects.retain(|effect| !otherwise.tables.contains(&effect.table));
    for column in &otherwise.columns {
        save.effects.retain_mut(|effect| {
            if effect.table != column.table {
                return true;
            }
            if effect.field.as_ref() == Some(&column.name) {
                effect.value.clone_from(&column.value);
                return effect.value.is_some();
            }
            if effect.selector.remove(&column.name).is_some() {
                effect.selector.extend(column.value.clone().map(|value| (column.name.clone(), value)));
                effect.keyed_by.retain(|name| *name != column.name);
            }
            true
        });
    }
    if let Some(request) = request {
        request.carries.retain(|carried| !otherwise.slots.contains(&carried.at));
        request.carries.extend(otherwise.carries.iter().cloned());
    }
}

/// What is wrong with the parameters that choose the way. It respells a list, so that equal lists are equal texts.
pub(crate) fn problems(workflow: &Workflow, params: &mut Params) -> Vec<String> {
    let mut problems = lines::check(workflow, params).err().unwrap_or_default();
    for step in &workflow.steps {
        if matches!(step.when, Some(When::Shown { .. })) {
            // The branch is taken whole, and would empty a field that has no value.
            let own = own_params(workflow, step);
            let given = own.iter().filter(|name| is_given(params, name)).count();
            if given > 0 && given < own.len() {
                problems.push(format!("give all of {}, or none", own.join(", ")));
            }
        }
        let Some(When::Among { param, values, others }) = &step.when else { continue };
        let shown = [values.as_slice(), others].concat();
        if let Some(value) = params.get(param).filter(|value| !is_among(value, &shown)) {
            problems.push(format!(
                "the steps depend on {param}, and no demonstration had {}; give one of {}, or record that case too",
                quoted(value),
                shown.iter().map(|one| quoted(one)).collect::<Vec<_>>().join(", ")
            ));
        }
    }
    problems.dedup();
    let optional = workflow.optional_params();
    if problems.is_empty() && !optional.is_empty() {
        let checked = |it: &Workflow| it.steps.iter().filter(|step| !step.effects.is_empty()).count();
        if checked(&path(workflow, &mut Inputs::of(params.clone()))) < checked(workflow) {
            let names = Vec::from_iter(optional.into_iter().map(String::as_str)).join(", ");
            problems.push(format!("there would be nothing to save; give at least one of {names}"));
        }
    }
    problems
}

/// A step's condition in plain words, such as "if <note> is given".
pub fn condition(step: &Step) -> Option<String> {
    Some(match step.when.as_ref()? {
        When::Shown { says } if says.is_empty() => "if it is on the screen".to_owned(),
        When::Shown { says } => format!("if the screen says {}", quoted(says)),
        When::Given(names) => format!("if <{}> is given", names.join("> or <")),
        When::Among { param, values, .. } => {
            format!("if <{param}> is {}", values.iter().map(|it| quoted(it)).collect::<Vec<_>>().join(" or "))
        }
        When::After(_) => "in that case".to_owned(),
        When::EachLine { param, from: 0, .. } => format!("for each line of <{param}>"),
        When::EachLine { param, from, .. } => {
            format!("for each line of <{param}> from line {} on", from.saturating_add(1))
        }
    })
}

/// What a step does and when, with the confirmations that it may have to answer.
pub fn words(step: &Step) -> String {
    let own = condition(step).map_or(step.intent.clone(), |when| format!("{when}, {}", step.intent));
    step.then
        .iter()
        .filter(|then| then.when.is_some())
        .fold(own, |all, then| format!("{all}; {}", words(then)))
}
