//! Canaries and admission, and every stage in one call.

use super::admission::{self, whose_key};
use super::policy::Policy;
use super::{Agent, CompileResult, Compiler, Hold, Status};
use crate::WarmBrowser;
use crate::error::{Result, invalid};
use crate::trust::PersonKey;
use oaf_model::Params;
use oaf_model::check::EffectKind;
use oaf_model::workflow::{ParamKind, Workflow};
use serde_json::{Value, json};
use std::io::IsTerminal;

const ADMITTED_ALREADY: &str = "it was admitted already, so this call entered nothing";

/// Shows a person the `steps` and `params` (stage `review`), and later the `canaries` (stage `admit`). True is a yes.
pub type Review<'a> = &'a mut dyn FnMut(&str, &Value) -> bool;

#[derive(Default)]
#[non_exhaustive]
pub enum Admitter<'a> {
    /// The draft waits.
    #[default]
    Nobody,
    /// By name. Standard input must be a terminal.
    Person(&'a str, Review<'a>),
    /// A registered admitter's key, or a registered agent's with its signed policy.
    Key(&'a PersonKey, Option<&'a Value>),
}

/// Who takes each stage of [`Compiler::compile`].
#[derive(Default)]
#[non_exhaustive]
pub struct Stages<'a> {
    pub hold: Option<Hold>,
    /// Gets [`Compiler::proposed`], and returns the name of the person who confirms it.
    #[allow(clippy::type_complexity, reason = "it is named nowhere else")]
    pub confirm_checks: Option<&'a mut dyn FnMut(&Value) -> Option<String>>,
    pub drop_fields: Vec<String>,
    pub admitter: Admitter<'a>,
    pub canaries: Vec<Params>,
}

/// An admitter whose right has been checked.
pub(super) struct Authority {
    pub name: String,
    mode: &'static str,
    pub policy: Option<Policy>,
}

impl Compiler {
    /// Takes every stage that is still to do, as far as there is someone for it. The agent is called only
    /// while the task has no program.
    pub fn compile(
        &self,
        agent: Option<&mut dyn Agent>,
        params: &Params,
        stages: Stages<'_>,
    ) -> Result<CompileResult> {
        if self.is_admitted() {
            return self.admitted(Some(ADMITTED_ALREADY.to_owned()));
        }
        // Run 1 is a real write and costs money, so what would stop the admission is found before it.
        let authority = self.authority(&stages.admitter)?;
        stages.canaries.iter().try_for_each(|values| self.check_params(values))?;
        let recorder = authority.filter(|authority| authority.policy.is_some()).map(|agent| agent.name);
        let first = agent.filter(|_| !self.has_a_draft()).map(|agent| {
            let principal = agent.principal().or(recorder);
            self.record(agent, params, stages.hold, principal.as_deref())
        });
        let first = match first.transpose()? {
            Some(first) if first.status != Status::Draft => return Ok(first),
            first => first,
        };
        let proposed = self.proposed()?;
        let asked = stages.confirm_checks.filter(|_| self.confirmed_by().is_none());
        if let Some(person) = asked.and_then(|confirm| confirm(&proposed)) {
            let kept = |why| {
                invalid(format!("{why}. Run 1 has saved, and its draft waits in {}", self.dir.display()))
            };
            self.confirm_checks(&person, &stages.drop_fields).map_err(kept)?;
        }
        let mut result = match self.confirmed_by() {
            Some(_) => self.admit(stages.admitter, &stages.canaries)?,
            None => self.result(
                Status::Draft,
                format!("a person must confirm the proposed checks: {}", self.admit_command()),
            ),
        };
        if let Some(first) = first {
            (result.run1, result.record_check) = (first.run1, first.record_check);
        }
        Ok(result)
    }

    /// Runs the draft with each of `canaries`, each a real save, and admits it if all are verified.
    /// The last values are used again if an agent's policy asks for more canaries.
    pub fn admit(&self, mut admitter: Admitter<'_>, canaries: &[Params]) -> Result<CompileResult> {
        let _held = self.lock()?;
        if self.is_admitted() {
            return self.admitted(Some(ADMITTED_ALREADY.to_owned()));
        }
        let workflow = self.workflow()?;
        self.confirmed_by().ok_or_else(|| invalid("a person must confirm the record checks first"))?;
        let waits = |why: &str| Ok(self.result(Status::Draft, format!("{why}: {}", self.admit_command())));
        let Some(authority) = self.authority(&admitter)? else { return waits("nobody has admitted it") };
        canaries.iter().try_for_each(|values| self.check_params(values))?;
        let needed =
            authority.policy.as_ref().map_or(1, |policy| policy.min_clean_canaries).max(canaries.len());
        if let Some(why) = self.unfit(&workflow, canaries, needed) {
            return waits(&why);
        }
        if let Some(why) = self.objection(&workflow, &authority)? {
            return Ok(self.result(Status::NeedsPerson, why));
        }
        let mut agrees = |stage, shown: &Value| match &mut admitter {
            Admitter::Person(_, review) => review(stage, shown),
            _ => true,
        };
        if !agrees("review", &self.proposed()?) {
            return waits("the steps were not confirmed");
        }
        let (mut runs, mut browser) = (Vec::new(), WarmBrowser::new());
        for number in 0..needed {
            let values = canaries.get(number).or(canaries.last()).cloned().unwrap_or_default();
            let run = match self.canary(&workflow, &values, Some(&mut browser)) {
                Ok(run) => run,
                Err(why) => return waits(&format!("canary {} could not begin ({why})", number + 1)),
            };
            runs.push(json!({"status": run.status, "model_calls": run.model_calls, "receipt_outcome": run.receipt_outcome, "receipt": run.receipt}));
            if !run.verified || run.model_calls != Some(0) {
                let failed = self.result(Status::CanaryFailed, run.halt_reason);
                return Ok(CompileResult { admission: Some(json!({"canaries": runs})), ..failed });
            }
        }
        if !agrees("admit", &json!({"canaries": runs})) {
            return waits("it was not admitted");
        }
        self.sign(&workflow, admitter, &runs)
    }

    pub(super) fn canary(
        &self,
        workflow: &Workflow,
        values: &Params,
        browser: Option<&mut WarmBrowser>,
    ) -> Result<super::ReplayResult> {
        let mut options = self.run_options(values, "canary")?;
        (options.canary, options.pin_digest) = (true, Some(workflow.digest().to_owned()));
        self.execute(&options, browser)
    }

    pub(super) fn sign(
        &self,
        workflow: &Workflow,
        admitter: Admitter<'_>,
        runs: &[Value],
    ) -> Result<CompileResult> {
        // A key may have been removed, or a policy have expired, meanwhile.
        let authority = self.authority(&admitter)?.ok_or_else(|| invalid("nobody admits it"))?;
        let admission = json!({
            "digest": workflow.digest(),
            "admitted_by": authority.name,
            "mode": authority.mode,
            "policy_id": authority.policy.map(|policy| policy.policy_id),
            "checks_confirmed_by": self.confirmed_by(),
            "canaries": runs,
        });
        let key = if let Admitter::Key(key, _) = admitter { Some(key) } else { None };
        admission::sign(&self.bundle, admission, key, &admission::key_dir(self.task.key_dir.as_deref())?)?;
        self.admitted(None)
    }

    fn admitted(&self, detail: Option<String>) -> Result<CompileResult> {
        Ok(CompileResult {
            admission: Some(self.admission()?),
            emitted: self.emit()?,
            ..self.result(Status::Admitted, detail)
        })
    }

    pub(super) fn authority(&self, admitter: &Admitter<'_>) -> Result<Option<Authority>> {
        let keys = admission::key_dir(self.task.key_dir.as_deref())?;
        Ok(Some(match admitter {
            Admitter::Nobody => return Ok(None),
            Admitter::Person(..) if !std::io::stdin().is_terminal() => {
                return Err(invalid(
                    "a person admits at a terminal, and there is none; use a registered key instead",
                ));
            }
            Admitter::Person(name, _) => {
                self.check_person(name)?;
                Authority { name: name.trim().to_owned(), mode: "person", policy: None }
            }
            Admitter::Key(key, signed) => match (whose_key(key, Some(&keys))?, signed) {
                (("agent", name), Some(signed)) => Authority {
                    policy: Some(Policy::in_force(signed, &name, &keys)?),
                    name,
                    mode: "agent_policy",
                },
                (("agent", name), None) => {
                    return Err(invalid(format!(
                        "{name} is an agent, and admits only under a signed --admission-policy"
                    )));
                }
                ((_, name), Some(_)) => {
                    return Err(invalid(format!(
                        "{name} is an admitter key, which no admission policy limits; leave the policy out"
                    )));
                }
                ((mode, name), None) => Authority { name, mode, policy: None },
            },
        }))
    }

    /// Why these values could not show that the program works.
    pub(super) fn unfit(&self, workflow: &Workflow, canaries: &[Params], needed: usize) -> Option<String> {
        if canaries.is_empty() {
            return Some("each canary is a real save, so give values that are safe to write".to_owned());
        }
        let only_changes = workflow
            .steps
            .iter()
            .flat_map(|step| &step.effects)
            .all(|effect| effect.kind == EffectKind::FieldEquals);
        if only_changes && canaries.len() < needed && self.reset.is_none() {
            return Some(format!(
                "the task changes a record, so each of its {needed} canaries needs values of its own"
            ));
        }
        // There may be one test record only, and few options.
        let is_free_text = |name: &str| {
            workflow.param_specs.get(name).is_none_or(|spec| {
                ![ParamKind::EntityRef, ParamKind::Enum, ParamKind::Boolean].contains(&spec.kind)
            })
        };
        let repeated = canaries
            .iter()
            .flatten()
            .find(|(name, value)| is_free_text(name) && workflow.params.get(*name) == Some(value));
        repeated.map(|(name, _)| format!("a canary with run 1's value for {name} would pass even if the program ignored it, so give another"))
    }

    pub(super) fn objection(&self, workflow: &Workflow, authority: &Authority) -> Result<Option<String>> {
        if let Err(why) = crate::Policy::load(&self.task.policy)?.admit(workflow) {
            return Ok(Some(why.to_string()));
        }
        let may_admit_its_own = authority.policy.as_ref().is_some_and(|policy| policy.allow_self_admission);
        if self.was_recorded_by(&authority.name) && !may_admit_its_own {
            return Ok(Some(format!("{} did run 1, and may not admit its own program", authority.name)));
        }
        let url = self.deployment()?.backend.url.unwrap_or_default();
        let beyond =
            authority.policy.as_ref().map(|policy| policy.objections(workflow, &url, &self.task.policy));
        Ok(beyond
            .filter(|beyond| !beyond.is_empty())
            .map(|beyond| format!("the admission policy does not allow {}", beyond.join(", "))))
    }
}
