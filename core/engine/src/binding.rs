//! Gives a program the record checks of a binding file, if they cover what it enters.

use oaf_model::check::{Audit, Effect, EffectKind, Risk, ValueExpr};
use oaf_model::source::SourceConfig;
use oaf_model::verify::validate_effects;
use oaf_model::workflow::{ParamKind, Step, Workflow};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const SCHEMA: &str = "openadapt.record-check-binding/v1";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    schema: Option<String>,
    workflow_name: String,
    source_content_digest: Option<String>,
    steps: Vec<BoundStep>,
    /// Each parameter that no check compares, and why.
    #[serde(default)]
    not_compared: BTreeMap<String, String>,
    /// The record source for the new bundle's deploy file.
    pub verifier: Option<SourceConfig>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct BoundStep {
    step: String,
    intent: Option<String>,
    effects: Vec<Effect>,
    /// Absent: the program keeps the one that it has.
    audit: Option<Audit>,
}

/// What checks one parameter.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    pub param: String,
    /// `compared` or `not_compared`.
    pub status: &'static str,
    /// Such as `step_005#0:match.memo`.
    pub checks: Vec<String>,
    pub reason: Option<String>,
}

impl Binding {
    /// The program with these checks in place of its own, or every reason why not.
    pub fn apply(&self, workflow: &Workflow) -> Result<(Workflow, Vec<Coverage>), Vec<String>> {
        let bound = self.step_for(workflow).map_err(|why| vec![why])?;
        let mut problems = effect_problems(workflow, &bound.effects);
        let coverage: Vec<_> =
            workflow.params.keys().map(|name| self.coverage(workflow, bound, name)).collect();
        for Coverage { param, checks, reason, .. } in &coverage {
            match (checks.is_empty(), reason.as_deref().map(str::trim)) {
                (true, None | Some("")) => problems.push(format!(
                    "no check compares <{param}>; compare it, or give the reason under `not_compared`"
                )),
                (false, Some(_)) => {
                    problems.push(format!("<{param}> is compared; take it out of `not_compared`"))
                }
                _ => {}
            }
        }
        let unknown = self.not_compared.keys().filter(|name| !workflow.params.contains_key(*name));
        problems.extend(unknown.map(|name| format!("`not_compared` names {name}, which is no parameter")));
        if !problems.is_empty() {
            return Err(problems);
        }
        let mut workflow = workflow.clone();
        for step in workflow.steps.iter_mut() {
            if step.id != bound.step {
                // The bundle could only guess which step saves, and the binding says.
                if step.anchored.is_some() {
                    (step.risk, step.effects) = Default::default();
                }
                continue;
            }
            step.risk = Risk::Irreversible;
            let irreversible = |effect: &Effect| Effect { risk: Risk::Irreversible, ..effect.clone() };
            step.effects = bound.effects.iter().map(irreversible).collect();
            step.audit = bound.audit.clone().or(step.audit.take());
        }
        let excuses = self.not_compared.iter().map(|(name, why)| format!("<{name}> is not compared: {why}"));
        workflow.notes.retain(|note| !note.contains("> is not compared: "));
        workflow.notes.extend(excuses);
        Ok((workflow, coverage))
    }

    fn step_for(&self, workflow: &Workflow) -> Result<&BoundStep, String> {
        if self.schema.as_ref().is_some_and(|schema| schema != SCHEMA) {
            return Err(format!("this release reads only the schema {SCHEMA}"));
        }
        if self.workflow_name != workflow.name {
            return Err(format!(
                "it is for {:?}, but this program is {:?}",
                self.workflow_name, workflow.name
            ));
        }
        if self.source_content_digest.as_ref().is_some_and(|digest| digest != workflow.digest()) {
            return Err(format!(
                "`source_content_digest` is not this bundle's, which is {}",
                workflow.digest()
            ));
        }
        if !crate::run::parts(workflow).is_empty() {
            return Err("this program makes several saves, and a binding checks one; put the checks in a verify.yaml, and record with --verify".to_owned());
        }
        let may_save = |step: &&Step| step.anchored.is_some() && crate::anchored::is_a_press(step);
        let named = workflow
            .steps
            .iter()
            .filter(may_save)
            .find(|step| self.steps.first().is_some_and(|bound| bound.step == step.id));
        let save = named
            .or(workflow.save_step())
            .ok_or("this program saves nothing, so there is nothing to check")?;
        match self.steps.as_slice() {
            [bound]
                if bound.step == save.id && bound.intent.as_ref().is_none_or(|text| *text == save.intent) =>
            {
                Ok(bound)
            }
            _ => Err(format!("`steps` must name the save and no other step: {} ({})", save.id, save.intent)),
        }
    }

    fn coverage(&self, workflow: &Workflow, bound: &BoundStep, name: &String) -> Coverage {
        let is_key = workflow.param_specs.get(name).is_some_and(|spec| spec.kind == ParamKind::EntityRef);
        let uses = |expr: &ValueExpr| expr.param.as_ref() == Some(name) || (is_key && expr.page.is_some());
        let mut checks = Vec::new();
        // That some row is absent says nothing about what was saved.
        for (at, effect) in bound.effects.iter().enumerate().filter(|(_, effect)| effect.expected_count > 0) {
            let places = (effect.selector.iter().map(|pair| ("match", pair)))
                .chain(effect.idempotency_key.iter().map(|key| ("idempotency_key", (&effect.key_field, key))))
                .chain(effect.field.iter().zip(&effect.value).map(|pair| ("value", pair)))
                .chain(effect.new_records.iter().flatten().map(|pair| ("new_records", pair)));
            let used = places.filter(|(_, (_, expr))| uses(expr));
            checks.extend(used.map(|(part, (field, _))| format!("{}#{at}:{part}.{field}", bound.step)));
        }
        let status = if checks.is_empty() { "not_compared" } else { "compared" };
        Coverage { param: name.clone(), status, checks, reason: self.not_compared.get(name).cloned() }
    }
}

fn effect_problems(workflow: &Workflow, effects: &[Effect]) -> Vec<String> {
    let mut problems: Vec<_> = validate_effects(effects).err().map(|why| why.0).into_iter().collect();
    let present = || effects.iter().filter(|effect| effect.expected_count > 0);
    let is_about_new = |effect: &Effect| effect.count_new_only || effect.kind == EffectKind::ExactNewSet;
    if present().next().is_none() {
        problems.push("no effect says what the save writes; add one".to_owned());
    } else if present().any(|effect| effect.kind == EffectKind::RecordWritten) && !present().any(is_about_new)
    {
        problems.push(
            "add `count_new_only: true` to check a new row, or use field_equals alone for a changed one"
                .into(),
        );
    }
    for (at, effect) in effects.iter().enumerate() {
        let mut named = effect.values().filter_map(|expr| expr.param.as_ref());
        if let Some(name) = named.find(|name| !workflow.params.contains_key(*name)) {
            let known = workflow.params.keys().cloned().collect::<Vec<_>>().join(", ");
            problems.push(format!("effects[{at}] uses {name}, which is not one of the parameters ({known})"));
        }
        let chooses_a_record = workflow.param_specs.values().any(|spec| spec.kind == ParamKind::EntityRef);
        // A program that always edits one record may name it by a fixed key.
        let may_be_fixed = workflow.params.is_empty()
            || effect.expected_count == 0
            || (effect.kind == EffectKind::FieldEquals && !chooses_a_record);
        let mut selecting =
            effect.selector.values().chain(effect.new_records.iter().flat_map(BTreeMap::values));
        if !may_be_fixed && !effect.selector.is_empty() && selecting.all(|expr| expr.literal.is_some()) {
            problems.push(format!(
                "effects[{at}].match uses no parameter, so every run would look at the same row"
            ));
        }
    }
    problems
}
