//! A draft's way to admission, one stage at a time. Each stage counts for one digest of the program.

use super::super::compiler::{stamp, write};
use super::super::{Admitter, Compiler, ReplayResult};
use crate::error::{Result, invalid};
use crate::trust::PersonKey;
use oaf_model::workflow::Workflow;
use oaf_model::{Params, canon, parse};
use oaf_store::files::{self, Lock, cannot};
use oaf_trust::names::same_party;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const FILE: &str = "program/jit.json";
const SCHEMA: &str = "openadapt.jit/v1";

/// Who takes a stage.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Actor<'a> {
    Person(&'a str),
    /// A registered admitter's key, or a registered agent's with its signed policy.
    Key(&'a PersonKey, Option<&'a Value>),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Evidence {
    /// The first run's save has passed the gate.
    pub save_sent: bool,
    pub made_for: Option<Value>,
    /// What the rest is about.
    digest: String,
    params_by: Option<String>,
    reviewed_by: Option<String>,
    /// Since the last one that failed, which is then the only one.
    canaries: Vec<Value>,
}

pub struct Draft(Compiler);

impl From<Compiler> for Draft {
    fn from(compiler: Compiler) -> Self {
        Self(compiler)
    }
}

impl Draft {
    /// From a task's folder, or its `program` folder.
    pub fn load(dir: &Path, key_dir: Option<&Path>) -> Result<Self> {
        let mut compiler = Compiler::load(if dir.ends_with("program") { files::parent(dir) } else { dir })?;
        compiler.task.key_dir = key_dir.map(Path::to_owned).or(compiler.task.key_dir);
        Ok(Self(compiler))
    }

    pub fn dir(&self) -> &Path {
        &self.0.dir
    }

    /// `DRAFT`, `ADMITTED` or nothing. An admission that does not hold is an error.
    pub fn state(&self) -> Result<Option<&'static str>> {
        if self.claims_admission() {
            return self.0.admission().map(|_| Some("ADMITTED"));
        }
        Ok(self.0.has_a_draft().then_some("DRAFT"))
    }

    /// The `state`, the `steps`, the `checks` in plain words, and which `requirements` are met.
    pub fn status(&self) -> Result<Value> {
        let workflow = self.0.workflow()?;
        let (evidence, mut status) = (self.evidence_for(&workflow)?, self.0.proposed()?);
        let problems: Vec<_> = unchecked(&workflow).into_iter().collect();
        let last = evidence.canaries.last().cloned().unwrap_or_default();
        status["state"] = json!(self.state()?);
        (status["digest"], status["policy"]) = (workflow.digest().into(), self.0.task.policy.clone().into());
        (status["record_check_digest"], status["on_screen"]) =
            (Self::record_check(&workflow).into(), self.0.spec()["on_screen"].clone());
        status["requirements"] = json!({
            "params": {"met": self.0.params.is_empty() || evidence.params_by.is_some(), "task_params": self.0.params, "by": evidence.params_by},
            "reviewed": {"met": evidence.reviewed_by.is_some(), "by": evidence.reviewed_by},
            "readback": {"met": problems.is_empty(), "problems": problems},
            "canary": {"met": is_clean(&last), "outcome": last["status"]},
        });
        Ok(status)
    }

    /// `names` must be exactly the task's parameters. Returns the ids of the `steps`.
    pub fn confirm_params(&self, by: Actor<'_>, names: &[String]) -> Result<Value> {
        let name = self.name_of(by)?;
        if names.iter().collect::<std::collections::BTreeSet<_>>() != self.0.params.iter().collect() {
            return Err(invalid(format!(
                "confirm exactly the task's parameters: {}",
                self.0.params.join(", ")
            )));
        }
        self.stage(|workflow, evidence| {
            evidence.params_by = Some(name.clone());
            Ok(json!({"principal_id": name, "digest": workflow.digest(), "params": self.0.params, "steps": step_ids(workflow)}))
        })
    }

    /// A person has read the record checks and every step. `steps` must be exactly their ids, in order.
    pub fn review(&self, person: &str, steps: &[String]) -> Result<Value> {
        self.stage(|workflow, evidence| {
            self.has_its_params(evidence)?;
            if steps != step_ids(workflow) {
                return Err(invalid(format!("review exactly these steps: {}", step_ids(workflow).join(", "))));
            }
            // This takes in what the person has edited in the proposed checks, which makes another digest.
            self.0.confirm_checks(person, &[])?;
            let digest = self.0.workflow()?.digest().to_owned();
            evidence.canaries.retain(|_| evidence.digest == digest);
            (evidence.digest, evidence.reviewed_by) = (digest, Some(person.trim().to_owned()));
            Ok(json!({"principal_id": evidence.reviewed_by, "digest": evidence.digest, "steps": steps, "params": self.0.params}))
        })
    }

    /// Runs the draft once, which is a real save.
    pub fn canary(&self, by: Actor<'_>, values: &Params) -> Result<ReplayResult> {
        self.name_of(by)?;
        self.0.check_params(values)?;
        self.stage(|workflow, evidence| {
            self.is_ready(by, workflow, evidence)?;
            let objection = match by {
                Actor::Key(key, policy) => self.objection(&Admitter::Key(key, policy), workflow)?.0,
                Actor::Person(_) => None,
            };
            if let Some(why) = objection.or_else(|| self.0.unfit(workflow, std::slice::from_ref(values), 1)) {
                return Err(invalid(why));
            }
            let run = self.0.canary(workflow, values, None)?;
            let kept = json!({"status": run.status, "model_calls": run.model_calls, "receipt_outcome": run.receipt_outcome, "receipt": run.receipt});
            evidence.canaries.retain(|earlier| is_clean(earlier) && is_clean(&kept));
            evidence.canaries.push(kept);
            Ok(run)
        })
    }

    /// The `outcome` is `admitted`, with the admission's fields, or `needs_person`, with `reasons`.
    /// A person must be at a terminal. With `distinct`, the reviewer may not admit.
    pub fn admit(&self, by: Actor<'_>, distinct: bool) -> Result<Value> {
        let mut agrees = |_: &str, _: &Value| true;
        let admitter = match by {
            Actor::Person(name) => Admitter::Person(name, &mut agrees),
            Actor::Key(key, policy) => Admitter::Key(key, policy),
        };
        let name = self.name_of(by)?;
        self.stage(|workflow, evidence| {
            let (objection, needed) = self.objection(&admitter, workflow)?;
            self.is_ready(by, workflow, evidence)?;
            if distinct && evidence.reviewed_by.as_ref().is_some_and(|reviewer| same_party(reviewer, &name)) {
                return Err(invalid(format!("{name} reviewed this draft, so another must admit it")));
            }
            let clean = evidence.canaries.iter().filter(|run| is_clean(run)).count();
            let too_few = (clean < needed).then(|| format!("it has {clean} of {needed} verified canaries"));
            match (objection.or(too_few), by) {
                (Some(why), Actor::Key(_, Some(_))) => {
                    return Ok(json!({"outcome": "needs_person", "reasons": [why]}));
                }
                (Some(why), _) => return Err(invalid(why)),
                _ => {}
            }
            let mut admission =
                self.0.sign(workflow, admitter, &evidence.canaries)?.admission.unwrap_or_default();
            admission["outcome"] = "admitted".into();
            Ok(admission)
        })
    }

    /// Sets the program aside, or a first run that saved and left none. The next run calls the agent.
    pub fn reject(&self, by: Actor<'_>, reason: &str) -> Result<PathBuf> {
        let (name, _held) = (self.name_of(by)?, (self.take_turn()?, self.0.lock()?));
        let (program, aside) =
            (self.0.dir.join("program"), self.0.dir.join(format!("rejected-{}", stamp()?)));
        if !self.0.bundle.starts_with(&program) || !(self.0.has_a_draft() || self.evidence()?.save_sent) {
            return Err(invalid(format!("{} has no agent's program to reject", self.0.dir.display())));
        }
        let note = json!({"schema": SCHEMA, "state": "REJECTED", "rejected_by": name, "reason": reason, "rejected_at": crate::clock::now()});
        std::fs::rename(&program, &aside).map_err(cannot("move", &program)).map_err(invalid)?;
        // Without its admission it runs nowhere.
        let admission = aside.join("bundle/admission.json");
        if std::fs::remove_file(&admission).is_err() && oaf_store::files::exists(&admission) {
            // A sealed bundle keeps every file of its index.
            write(&admission, "{}\n")?;
        }
        write(&aside.join("rejection.json"), format!("{note:#}\n")).map(|()| aside)
    }

    pub(super) fn claims_admission(&self) -> bool {
        oaf_store::files::exists(&self.0.bundle.join("admission.json"))
    }

    pub(super) fn record_check(workflow: &Workflow) -> String {
        canon::sha256(canon::ascii(&json!(
            workflow.steps.iter().flat_map(|step| &step.effects).collect::<Vec<_>>()
        )))
    }

    /// `None` while another caller has it.
    pub(super) fn turn(&self) -> Result<Option<Lock>> {
        let taken =
            files::create_dir(&self.0.dir).and_then(|()| Lock::try_take(&self.0.dir.join(".jit.lock")));
        taken.map_err(cannot("write", &self.0.dir)).map_err(invalid)
    }

    pub(super) fn evidence(&self) -> Result<Evidence> {
        let file = self.0.dir.join(FILE);
        if !file.exists() {
            return Ok(Evidence::default());
        }
        let kept = crate::read_document(&file)?;
        if kept["schema"] != SCHEMA {
            return Err(invalid(format!("{}: this release reads only {SCHEMA}", file.display())));
        }
        parse::typed(kept).map_err(cannot("read", &file)).map_err(invalid)
    }

    pub(super) fn keep(&self, evidence: &Evidence) -> Result<()> {
        let mut kept = json!(evidence);
        kept["schema"] = SCHEMA.into();
        write(&self.0.dir.join(FILE), format!("{kept:#}\n"))
    }

    fn take_turn(&self) -> Result<Lock> {
        self.turn()?.ok_or_else(|| {
            invalid(format!("another caller is working on {}; wait for it", self.0.dir.display()))
        })
    }

    fn evidence_for(&self, workflow: &Workflow) -> Result<Evidence> {
        let (kept, digest) = (self.evidence()?, workflow.digest().to_owned());
        Ok(if kept.digest == digest {
            kept
        } else {
            Evidence { digest, save_sent: kept.save_sent, made_for: kept.made_for, ..Evidence::default() }
        })
    }

    fn stage<T>(&self, work: impl FnOnce(&Workflow, &mut Evidence) -> Result<T>) -> Result<T> {
        let _turn = self.take_turn()?;
        let workflow = self.0.workflow()?;
        if self.0.is_admitted() {
            return Err(invalid("this program is admitted already"));
        }
        let mut evidence = self.evidence_for(&workflow)?;
        let done = work(&workflow, &mut evidence)?;
        self.keep(&evidence).map(|()| done)
    }

    fn name_of(&self, actor: Actor<'_>) -> Result<String> {
        match actor {
            Actor::Person(name) => self.0.check_person(name).map(|()| name.trim().to_owned()),
            Actor::Key(key, policy) => {
                Ok(self.0.authority(&Admitter::Key(key, policy))?.map(|it| it.name).unwrap_or_default())
            }
        }
    }

    /// Why this admitter may not admit, and how many canaries it needs.
    fn objection(&self, admitter: &Admitter<'_>, workflow: &Workflow) -> Result<(Option<String>, usize)> {
        let authority = self.0.authority(admitter)?.ok_or_else(|| invalid("nobody admits it"))?;
        Ok((
            self.0.objection(workflow, &authority)?,
            authority.policy.map_or(1, |policy| policy.min_clean_canaries),
        ))
    }

    fn has_its_params(&self, evidence: &Evidence) -> Result<()> {
        let is_met = self.0.params.is_empty() || evidence.params_by.is_some();
        is_met.then_some(()).ok_or_else(|| invalid("the task's parameters must be confirmed first"))
    }

    /// A key stands in for the review, except on a draft of `compile-agent`, whose checks a person confirms.
    fn is_ready(&self, by: Actor<'_>, workflow: &Workflow, evidence: &Evidence) -> Result<()> {
        self.has_its_params(evidence)?;
        let needs_a_person = matches!(by, Actor::Person(_)) || evidence.made_for.is_none();
        if needs_a_person && evidence.reviewed_by.is_none() {
            return Err(invalid("a person must review the steps first"));
        }
        unchecked(workflow).map_or(Ok(()), |why| Err(invalid(why)))
    }
}

fn step_ids(workflow: &Workflow) -> Vec<String> {
    workflow.steps.iter().map(|step| step.id.clone()).collect()
}

fn is_clean(canary: &Value) -> bool {
    canary["status"] == "VERIFIED" && canary["model_calls"] == 0
}

fn unchecked(workflow: &Workflow) -> Option<String> {
    workflow
        .steps
        .iter()
        .all(|step| step.effects.is_empty())
        .then(|| "nothing reads the program's save back".to_owned())
}
