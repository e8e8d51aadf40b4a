//! The checks that run 1 proposes, and a person's confirmation of them.

use super::Compiler;
use super::compiler::{CONFIRMED, PROPOSED, write};
use crate::error::{Result, invalid};
use crate::{clock, files};
use oaf_engine::first_run::check_edit;
use oaf_engine::judge::words;
use oaf_model::check::{Effect, ValueExpr};
use oaf_model::config::Deployment;
use oaf_model::workflow::Workflow;
use oaf_model::{parse, verify};
use oaf_trust::names::{is_a_program, same_party};
use oaf_trust::principals::{Principals, Role};
use serde_json::{Map, Value, json};
use std::path::PathBuf;

const CONFIRMATION: &str = "compiled/record_checks.json";
const CONFIRMATION_SCHEMA: &str = "openadapt.confirmed-checks/v1";

impl Compiler {
    /// For a person to read: `checks` and `steps` in plain words, `effects`, `params` and the `file` that they may edit.
    pub fn proposed(&self) -> Result<Value> {
        let workflow = self.workflow()?;
        let effects = self.edited(&workflow)?;
        let shown = |expr: &ValueExpr| match (&expr.param, &expr.literal) {
            (Some(name), _) if expr.lookup.is_none() => format!("{{param: {name}}}"),
            (_, Some(text)) if *expr == ValueExpr::literal(text) => text.clone(),
            _ => words::value(expr),
        };
        let outline = |effect: &Effect| {
            let fields = effect.selector.iter().chain(effect.field.as_ref().zip(effect.value.as_ref()));
            let fields: Map<_, _> = fields.map(|(field, expr)| (field.clone(), shown(expr).into())).collect();
            json!({"kind": effect.kind, "table": effect.table, "match": fields, "expected_count": effect.expected_count})
        };
        let audit = workflow.save_step().and_then(|save| save.audit.as_ref()).map(words::audit);
        let steps = workflow
            .steps
            .iter()
            .map(|step| json!({"id": step.id, "action": step.action, "intent": step.intent}));
        Ok(json!({
            "file": Some(self.dir.join(PROPOSED)).filter(|file| file.exists()),
            "params": self.params,
            "checks": effects.iter().map(words::claim).chain(audit).collect::<Vec<_>>(),
            "effects": effects.iter().map(outline).collect::<Vec<_>>(),
            "steps": steps.collect::<Vec<_>>(),
        }))
    }

    /// Puts the proposed checks into the draft, without `drop_fields`. Returns the file that holds them.
    pub fn confirm_checks(&self, person: &str, drop_fields: &[String]) -> Result<PathBuf> {
        let _held = self.lock()?;
        self.check_person(person)?;
        if self.is_admitted() {
            return Err(invalid("this program is admitted, so its checks cannot change"));
        }
        let (mut workflow, deployment) = (self.workflow()?, self.deployment()?);
        let mut effects = self.edited(&workflow)?;
        effects.iter_mut().for_each(|effect| effect.selector.retain(|field, _| !drop_fields.contains(field)));
        let save = workflow.steps.iter_mut().find(|step| step.saves() && !step.effects.is_empty());
        let save = save.ok_or_else(|| invalid("this program has no record check"))?;
        check_edit(&save.effects, &effects, &self.task.expect).map_err(invalid)?;
        if save.effects != effects {
            save.effects = effects;
            workflow = oaf_store::bundle::write(&self.bundle, &workflow, &deployment).map_err(invalid)?;
        }
        write(&self.dir.join(CONFIRMED), as_yaml(&workflow, &deployment))?;
        let confirmation = json!({
            "schema": CONFIRMATION_SCHEMA,
            "digest": workflow.digest(),
            "confirmed_by": person.trim(),
            "confirmed_at": clock::now(),
            "dropped_fields": drop_fields,
        });
        write(&self.dir.join(CONFIRMATION), format!("{confirmation:#}\n")).map(|()| self.dir.join(CONFIRMED))
    }

    /// Who confirmed the checks of the program as it is now.
    pub fn confirmed_by(&self) -> Option<String> {
        let kept = crate::read_document(self.dir.join(CONFIRMATION)).ok()?;
        let holds = kept["schema"] == CONFIRMATION_SCHEMA && kept["digest"] == self.workflow().ok()?.digest();
        kept["confirmed_by"].as_str().filter(|_| holds).map(str::to_owned)
    }

    pub(super) fn propose(&self, workflow: &Workflow, deployment: &Deployment) -> Result<()> {
        write(&self.dir.join(PROPOSED), as_yaml(workflow, deployment))
    }

    pub(super) fn was_recorded_by(&self, name: &str) -> bool {
        self.spec()["recorded_by"].as_str().is_some_and(|recorder| same_party(recorder, name))
    }

    pub(super) fn check_person(&self, name: &str) -> Result<()> {
        let name = name.trim();
        let principals =
            Principals::load(&super::admission::key_dir(self.task.key_dir.as_deref())?).map_err(invalid)?;
        let is_registered =
            [Role::Agent, Role::AdmitterKey].iter().any(|role| principals.key_of(*role, name).is_some());
        if name.is_empty()
            || name.contains(char::is_control)
            || is_a_program(name)
            || is_registered
            || self.was_recorded_by(name)
        {
            return Err(invalid(format!(
                "{name:?} cannot do this: it takes a person, other than whoever did run 1"
            )));
        }
        Ok(())
    }

    /// The effects in the proposed file, which a person may have edited.
    fn edited(&self, workflow: &Workflow) -> Result<Vec<Effect>> {
        let file = self.dir.join(PROPOSED);
        if !file.exists() {
            return Ok(workflow.save_step().map(|save| save.effects.clone()).unwrap_or_default());
        }
        let effects: Vec<_> = files::read(&file, |bytes| {
            parse::typed(parse::document(bytes)?.get("effects").cloned().unwrap_or_default())
        })?;
        verify::validate_effects(&effects).map_err(invalid).map(|()| effects)
    }
}

/// As a verify.yaml. JSON stands in, should the YAML not read back as the same thing.
fn as_yaml(workflow: &Workflow, deployment: &Deployment) -> String {
    let effects = workflow.save_step().map(|save| &save.effects);
    let document =
        json!({"schema_version": "openadapt.verify/v1", "verifier": deployment.effects, "effects": effects});
    let is_faithful = |yaml: &String| parse::document(yaml.as_bytes()).is_ok_and(|read| read == document);
    serde_saphyr::to_string(&document).ok().filter(is_faithful).unwrap_or_else(|| format!("{document:#}\n"))
}
