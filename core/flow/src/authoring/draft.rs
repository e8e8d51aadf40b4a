//! The draft that a recording becomes, and a person's admission of it.

use super::page::RECORDING;
use super::{Answer, Options, Take, refusal};
use crate::error::{Result, invalid};
use crate::first_run::admission;
use crate::{CompileOptions, Draft, files};
use oaf_engine::text::count;
use oaf_model::recording::Actor;
use oaf_model::workflow::Workflow;
use oaf_store::bundle;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const BUNDLE: &str = "bundle";
const REVIEW: &str = "review.txt";

pub(super) struct Compiled {
    id: String,
    bundle: PathBuf,
    workflow: Workflow,
    /// The steps and the checks, in plain words.
    review: String,
}

impl Compiled {
    pub fn write(take: &Take, bundle: Option<&Path>, name: &str, options: &Options) -> Answer<Self> {
        let message = "the recording does not make a program; ask the operator why, and record again";
        let bundle = bundle.map_or_else(|| take.dir.join(BUNDLE), Path::to_owned);
        Self::try_write(take, &CompileOptions::new(take.dir.join(RECORDING), bundle, name), options)
            .map_err(|why| refusal("compile_refused", message).because(why))
    }

    fn try_write(take: &Take, compile: &CompileOptions, options: &Options) -> Result<Self> {
        let mut draft = Draft::compile(compile)?;
        draft.deployment.backend.url = take.moved_to.clone().or(draft.deployment.backend.url);
        let key_dir = options.key_dir.as_deref().map(std::path::absolute).transpose().map_err(invalid)?;
        draft.deployment.approvers.key_dir = key_dir.map(|dir| dir.display().to_string());
        // A step for a field that was left as it was comes from no input.
        for step in &mut draft.workflow.steps {
            step.actor.get_or_insert(Actor::Agent);
        }
        let review = review(&draft);
        let bundle = draft.accept()?;
        oaf_store::files::replace(&take.dir.join(REVIEW), review.as_bytes()).map_err(invalid)?;
        let workflow = bundle::read(&bundle).map_err(invalid)?.workflow;
        Ok(Self { id: take.id.clone(), bundle, workflow, review })
    }

    pub fn answer(&self, options: &Options) -> Value {
        let mut answer = json!({
            "status": "needs_human_admit",
            "recording_retained": true,
            "workflow_id": self.id,
            "summary": self.summary(),
        });
        if options.export_protected {
            answer["protected"] = json!({"bundle": self.bundle.to_string_lossy(), "review": self.review});
        }
        answer
    }

    /// A form too leaves this computer, so it says where the steps are.
    pub fn question(&self, options: &Options) -> String {
        let review = if options.export_protected {
            self.review.clone()
        } else {
            format!(
                "Read its steps and checks first: authoring/{}/{REVIEW} in the server's runs folder.",
                self.id
            )
        };
        let (id, summary, digest) = (&self.id, self.summary(), self.workflow.digest());
        format!(
            "Admit the draft {id}? It may then run on real records.\n{summary}.\n{review}\nDigest: {digest}"
        )
    }

    pub fn admitted(&self, options: &Options) -> Option<Value> {
        let on_disk = self.as_compiled().ok()?;
        admission::read(&self.bundle, &on_disk, options.key_dir.as_deref()).ok().map(|_| self.done())
    }

    pub fn admit(&self, options: &Options, channel: &str) -> Answer {
        let workflow = self.as_compiled()?;
        let person =
            ["USER", "USERNAME"].into_iter().find_map(files::env).unwrap_or_else(|| "operator".to_owned());
        let admission = json!({
            "digest": workflow.digest(),
            "admitted_by": person,
            "mode": "person",
            "confirmation_channel": channel,
            "canaries": [],
        });
        let keys = admission::key_dir(options.key_dir.as_deref());
        keys.and_then(|keys| admission::sign(&self.bundle, admission, None, &keys)).map_err(|why| {
            refusal("admit_failed", "the admission could not be signed or written").because(why)
        })?;
        Ok(self.done())
    }

    fn done(&self) -> Value {
        json!({"status": "admitted", "workflow_id": self.id})
    }

    fn as_compiled(&self) -> Answer<Workflow> {
        let changed = || {
            refusal("draft_changed", "the draft's files have changed since compile, so nothing was admitted")
        };
        let on_disk = bundle::read(&self.bundle).map_err(|why| changed().because(why))?.workflow;
        if on_disk.digest() == self.workflow.digest() { Ok(on_disk) } else { Err(changed()) }
    }

    fn summary(&self) -> String {
        let steps = &self.workflow.steps;
        let by_a_person = steps.iter().filter(|step| step.actor == Some(Actor::Person)).count();
        let check = match self.workflow.save_step() {
            None => "It has no save",
            Some(_) if steps.iter().any(|step| step.saves() && step.effects.is_empty()) => {
                "It saves with no record check"
            }
            Some(_) => "It saves with a record check",
        };
        format!("{} of which {by_a_person} by a person. {check}", count(steps.len(), "step"))
    }
}

fn review(draft: &Draft) -> String {
    let mut lines = vec!["Steps:".to_owned()];
    for (words, step) in draft.steps().into_iter().zip(&draft.workflow.steps) {
        let actor = if step.actor == Some(Actor::Person) { "person" } else { "agent" };
        lines.push(format!("  {actor}: {words}"));
    }
    let gaps = draft.gaps().into_iter().map(|gap| gap.message).collect();
    let parts = [
        ("Parameters", draft.params()),
        ("Secrets", draft.secret_variables()),
        ("Record checks", draft.checks()),
        ("Gaps", gaps),
    ];
    for (title, items) in parts {
        lines.push(format!("{title}:{}", if items.is_empty() { " none" } else { "" }));
        lines.extend(items.into_iter().map(|item| format!("  {item}")));
    }
    lines.join("\n") + "\n"
}
