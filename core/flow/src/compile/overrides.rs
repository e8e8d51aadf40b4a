//! What a person or a script decides about a recording's steps: which values are parameters, and what is risky.

use super::CompileOptions;
use crate::error::{Result, invalid};
use oaf_model::check::Risk;
use oaf_model::recording::{EventKind, Recording};
use oaf_model::workflow::{Action, Step, Workflow};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

/// What to make of a typed value that was not marked as a parameter.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum ParamDecision {
    /// A parameter, under the proposed name unless another is given.
    Param(Option<String>),
    /// The same, but a run takes it from the environment, and the bundle does not hold it.
    Secret(Option<String>),
    Constant,
}

/// A step whose value is to be a parameter.
pub(super) struct Promotion {
    pub step_id: String,
    pub name: String,
    pub secret: bool,
}

impl CompileOptions {
    /// Makes a parameter of the typed value that [`super::Draft::proposed_params`] calls `name`.
    pub fn accept_param(&mut self, name: impl Into<String>) {
        self.param_decisions.insert(name.into(), ParamDecision::Param(None));
    }

    /// Reads a JSON or YAML file that gives proposed names an `action` (`confirm`, `rename`, `secret` or
    /// `constant`) and perhaps another `name`.
    pub fn read_param_decisions(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let wrong = |why: String| invalid(format!("{}: {why}", path.as_ref().display()));
        let Value::Object(listed) = crate::read_document(&path)? else {
            return Err(wrong(
                r#"expected names with their actions, such as {"note": {"action": "confirm"}}"#.into(),
            ));
        };
        for (proposed, choice) in listed {
            let name = choice["name"].as_str().map(str::to_owned);
            let decision = match (choice.as_str().or(choice["action"].as_str()), name) {
                (Some("confirm"), name) | (Some("rename"), name @ Some(_)) => ParamDecision::Param(name),
                (Some("secret"), name) => ParamDecision::Secret(name),
                (Some("constant"), _) => ParamDecision::Constant,
                _ => {
                    return Err(wrong(format!(
                        "the action of {proposed} must be confirm, secret, constant, or rename with a `name`"
                    )));
                }
            };
            self.param_decisions.insert(proposed, decision);
        }
        Ok(())
    }
}

pub(crate) fn check_param_name(name: &str) -> Result<()> {
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c.is_control() || "={}<>".contains(c))
    {
        return Err(invalid(format!(
            "{name:?} cannot name a parameter; use letters, digits and underscores"
        )));
    }
    Ok(())
}

/// Each step that types a fixed text, under a name made from its field's label.
pub(super) fn proposals(workflow: &Workflow) -> Vec<(String, &Step)> {
    let mut proposed: Vec<(String, &Step)> = Vec::new();
    for step in workflow.steps.iter().filter(|step| is_a_fixed_text(step)) {
        let label = step.field_label.as_deref().unwrap_or_default().to_lowercase();
        let words: Vec<_> =
            label.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let slug = words.join("_");
        let is_free = |name: &String| {
            !workflow.params.contains_key(name) && proposed.iter().all(|(taken, _)| taken != name)
        };
        let name =
            std::iter::once(slug.clone()).chain((2..).map(|number| format!("{slug}_{number}"))).find(is_free);
        proposed.extend(name.filter(|_| !slug.is_empty()).map(|name| (name, step)));
    }
    proposed
}

pub(super) fn promotions(workflow: &Workflow, options: &CompileOptions) -> Result<Vec<Promotion>> {
    if let Some(id) = options.secret_param_steps.iter().find(|id| !options.param_overrides.contains_key(*id))
    {
        return Err(invalid(format!("the secret step {id} needs a parameter name in param_overrides")));
    }
    let of_step = |(id, name): (&String, &String)| Promotion {
        step_id: id.clone(),
        name: name.clone(),
        secret: options.secret_param_steps.contains(id),
    };
    let mut all: Vec<_> = options.param_overrides.iter().map(of_step).collect();
    let proposed = proposals(workflow);
    for (name, decision) in &options.param_decisions {
        let by_field =
            || proposed.iter().find(|(_, step)| [&step.target.field, &step.target.id].contains(&name));
        let Some((_, step)) = proposed.iter().find(|(known, _)| known == name).or_else(by_field) else {
            let known: Vec<_> = proposed.iter().map(|(known, _)| known.as_str()).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            return Err(invalid(format!(
                "no typed value is proposed as {name:?}; the proposals are: {known}"
            )));
        };
        if let ParamDecision::Param(other) | ParamDecision::Secret(other) = decision {
            let (name, secret) =
                (other.as_ref().unwrap_or(name).clone(), matches!(decision, ParamDecision::Secret(_)));
            all.push(Promotion { step_id: step.id.clone(), name, secret });
        }
    }
    Ok(all)
}

/// Marks the events as the recorder would have. Returns the values that are now secrets.
pub(super) fn promote(
    recording: &mut Recording,
    workflow: &Workflow,
    all: &[Promotion],
) -> Result<Vec<String>> {
    let mut marks = BTreeMap::new();
    for promotion in all {
        let step = find(workflow, &promotion.step_id)?;
        check_param_name(&promotion.name)?;
        // Fields with equal values are told apart by their order.
        let twins = workflow.steps.iter().filter(|other| is_a_fixed_text(other) && other.text == step.text);
        let from_the_end = twins.rev().position(|other| other.id == step.id);
        let events =
            recording.events.iter().filter(|event| event.kind == EventKind::Type && event.text == step.text);
        let Some(event) = from_the_end.and_then(|nth| events.rev().nth(nth)) else {
            return Err(invalid(format!(
                "{} does not type a fixed text, so it cannot take a parameter",
                step.id
            )));
        };
        marks.insert(event.i, promotion);
    }
    let mut secrets = Vec::new();
    for event in &mut recording.events {
        let Some(Promotion { name, secret, .. }) = marks.get(&event.i) else { continue };
        if recording.meta.params.contains_key(name) || recording.meta.secret_params.contains(name) {
            return Err(invalid(format!("there is a parameter {name} already; choose another name")));
        }
        (event.param, event.secret) = (Some(name.clone()), *secret);
        if *secret {
            secrets.extend(event.text.take());
            recording.meta.secret_params.push(name.clone());
        } else {
            recording.meta.params.insert(name.clone(), event.text.clone().unwrap_or_default());
        }
    }
    Ok(secrets)
}

pub(super) fn risks(options: &CompileOptions) -> Result<BTreeMap<String, Risk>> {
    let parsed = |(id, risk): (&String, &String)| match risk.as_str() {
        "reversible" => Ok((id.clone(), Risk::Reversible)),
        "irreversible" => Ok((id.clone(), Risk::Irreversible)),
        _ => Err(invalid(format!("the risk of {id} must be reversible or irreversible, not {risk:?}"))),
    };
    options.risk_overrides.iter().map(parsed).collect()
}

pub(super) fn set_risks(workflow: &mut Workflow, risks: &BTreeMap<String, Risk>) -> Result<()> {
    for (id, risk) in risks {
        if find(workflow, id)?.saves() && workflow.traffic.save.is_some() && *risk == Risk::Reversible {
            return Err(invalid(format!(
                "{id} sent the save in the demonstration, so it cannot be reversible"
            )));
        }
    }
    for step in workflow.steps.iter_mut().filter(|step| !step.implied) {
        step.risk = risks.get(&step.id).copied().unwrap_or(step.risk);
    }
    Ok(())
}

/// Whether any text in `value` has `secret` in it.
pub(super) fn holds(value: &Value, secret: &str) -> bool {
    match value {
        Value::String(text) => oaf_engine::text::mentions(text, secret),
        Value::Array(items) => items.iter().any(|item| holds(item, secret)),
        Value::Object(members) => members.values().any(|member| holds(member, secret)),
        _ => false,
    }
}

fn find<'w>(workflow: &'w Workflow, id: &str) -> Result<&'w Step> {
    let last = workflow.steps.last().map(|step| step.id.as_str()).unwrap_or_default();
    let unknown = || invalid(format!("no step has the id {id:?}; they run from step_000 to {last}"));
    workflow.steps.iter().find(|step| step.id == id).ok_or_else(unknown)
}

fn is_a_fixed_text(step: &Step) -> bool {
    step.action == Action::Type
        && step.param.is_none()
        && step.text.as_ref().is_some_and(|text| !text.is_empty())
}
