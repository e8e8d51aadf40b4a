//! A run's approvals by file: the request is in the run folder, and so is the answer.

mod answerers;
mod track_record;

pub(crate) use answerers::{Answerers, Saves, details, step_class};
pub(crate) use track_record::{TrackRecord, Went};

use crate::error::{Error, Result, invalid};
use crate::gate::Gate;
use crate::trust::{Refusal, Roster};
use crate::{Policy, RunOptions, clock, files};
use oaf_engine::ports::{Approver, Proposal};
use oaf_model::config::{ApproversSection, Deployment, Profile};
use oaf_model::workflow::Workflow;
use oaf_model::{Params, canon, parse};
use oaf_store::bundle;
use oaf_store::files::Lock;
use oaf_trust::approval::{
    Answer, ApprovalStore, Decision, MAX_LIFE, NO_STARTER, Provenance, Question, Request,
};
use oaf_trust::grant::SignedGrant;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

const DEFAULT_WAIT: Duration = Duration::from_secs(900);

/// Who may answer, in a run whose host supplies no approver.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ApprovalOptions {
    /// How long a request stays open: 15 minutes unless given, and at most 4 hours.
    pub wait: Option<Duration>,
    /// The public key that the roster must descend from. The deploy file's comes first.
    pub approver_root: Option<String>,
    pub key_dir: Option<PathBuf>,
    /// Who started the run, and so may not answer it.
    pub started_by: Option<String>,
    /// A signed grant that lets named agents or systems answer.
    pub grant: Option<PathBuf>,
}

impl ApprovalOptions {
    /// The roster, if anyone on it could answer.
    pub(crate) fn roster(&self, deployed: &ApproversSection) -> Result<Roster> {
        let people = Answerers { roster: answerers::roster(self, deployed).map_err(refuse)?, grant: None };
        let saves = Saves { workflow: "", classes: Vec::new(), started_by: self.started_by.as_deref() };
        people.check(&saves).map(|_| people.roster).map_err(refuse)
    }
}

impl RunOptions {
    /// Refuses if nobody could answer this bundle's requests for approval, and otherwise returns warnings.
    /// It needs no parameters, and does not look at the approval mode.
    pub fn check_approvers(&self) -> Result<Vec<String>> {
        let workflow = bundle::read(&self.bundle).map_err(|why| invalid(why).at(Gate::Bundle))?.workflow;
        let config = self.config.clone().unwrap_or_else(|| self.bundle.join(bundle::DEPLOY));
        let deployment = match self.config.is_some() || oaf_store::files::exists(&config) {
            true => files::read(&config, parse::deployment)?.0,
            false => Deployment::default(),
        };
        let signed = SignedApproval::for_run(Path::new(""), self, &deployment, &workflow, &Params::new())?;
        Ok(signed.warning.into_iter().collect())
    }
}

/// Asks by writing a request, and takes only an answer to it that counts.
pub(crate) struct SignedApproval {
    store: ApprovalStore,
    /// What every request of this run says.
    pub about: Question<'static>,
    /// Of each save, by its step's id.
    classes: BTreeMap<String, &'static str>,
    /// Ours, as it was written. The file may have been changed since.
    request: Option<(Request, Lock)>,
    refusal: Option<Refusal>,
    /// One row for each answer that was acted on, for the report.
    pub answers: Vec<Value>,
    pub warning: Option<String>,
}

impl SignedApproval {
    /// Refuses if nobody could answer. Writes nothing.
    pub fn for_run(
        run_dir: &Path,
        options: &RunOptions,
        deployment: &Deployment,
        workflow: &Workflow,
        params: &Params,
    ) -> Result<Self> {
        let approvals = &options.approvals;
        if approvals.wait.is_some_and(|wait| wait > MAX_LIFE) {
            return Err(invalid("an answer can be waited for at most 14400 seconds").at(Gate::Approval));
        }
        let is_clinical = is_clinical(options, deployment);
        let saves = workflow.steps.iter().filter(|step| step.saves());
        let classes: BTreeMap<_, _> =
            saves.map(|step| (step.id.clone(), step_class(is_clinical, &step.effects))).collect();
        let answerers = Answerers {
            roster: answerers::roster(approvals, &deployment.approvers).map_err(refuse)?,
            grant: approvals.grant.as_deref().map(SignedGrant::load).transpose().map_err(refuse)?.flatten(),
        };
        let saves = Saves {
            workflow: &workflow.name,
            classes: classes.values().copied().collect(),
            started_by: approvals.started_by.as_deref(),
        };
        let unpinned = || answerers::unpinned(&answerers.roster, saves.started_by, &deployment.approvers);
        let warning = answerers.check(&saves).map_err(refuse)?.or_else(unpinned);
        let about = Question {
            run_id: clock::random_hex::<16>()?,
            bundle_content_digest: Some(workflow.digest().to_owned()),
            runtime_inputs_digest: Some(canon::sha256(canon::utf8(&json!(params)))),
            started_by: approvals.started_by.clone(),
            step_class: Some(step_class(is_clinical, &[])),
            life: Some(approvals.wait.unwrap_or(DEFAULT_WAIT)),
            ..Question::default()
        };
        let store = answerers.store(run_dir);
        Ok(Self { store, about, classes, request: None, refusal: None, answers: Vec::new(), warning })
    }

    fn ask(&self, proposal: &Proposal) -> std::result::Result<(Request, Lock), Refusal> {
        let lines = |lines: Vec<&str>| Some(lines.join("\n")).filter(|text| !text.is_empty());
        self.store.ask_and_hold(&Question {
            workflow_name: proposal.workflow_name.clone(),
            step_id: proposal.step_id.clone(),
            step_index: proposal.step_index,
            step_intent: proposal.step_intent.clone(),
            step_class: self.classes.get(&proposal.step_id).copied().or(self.about.step_class),
            screenshot_png: proposal.screenshot_png.as_deref().unwrap_or_default(),
            form_state_sha256: format!("sha256:{}", proposal.form_sha256),
            details: details(proposal),
            provenance: Some(Provenance {
                actor: self.about.started_by.clone().unwrap_or_else(|| NO_STARTER.to_owned()),
                seen_text: lines(proposal.record.iter().map(|(_, text)| text.as_str()).collect()),
                reason: lines(proposal.problems.iter().chain(&proposal.notes).map(String::as_str).collect()),
                ..Provenance::default()
            }),
            ..self.about.clone()
        })
    }

    fn decision(&mut self, proposal: &Proposal) -> std::result::Result<Option<bool>, Refusal> {
        // A yes that was never spent is for the form as it was then.
        let form = format!("sha256:{}", proposal.form_sha256);
        let open = self
            .request
            .take()
            .filter(|(it, _)| it.step_id == proposal.step_id && it.form_state_sha256 == form);
        let (request, lock) = open.map_or_else(|| self.ask(proposal), Ok)?;
        let answer = self.store.decision(&request)?;
        self.answers.extend(answer.as_ref().map(|answer| row(&request, answer)));
        self.request = Some((request, lock));
        Ok(answer.map(|answer| answer.decision == Decision::Approve))
    }
}

impl Approver for SignedApproval {
    fn approve(&mut self, proposal: &Proposal) -> bool {
        self.poll(proposal) == Some(true)
    }

    fn poll(&mut self, proposal: &Proposal) -> Option<bool> {
        self.decision(proposal).unwrap_or_else(|refusal| {
            self.refusal = Some(refusal);
            Some(false)
        })
    }

    fn wants_a_picture(&self) -> bool {
        true
    }

    fn was_answered(&self) -> bool {
        self.refusal.is_none()
    }

    fn why_not(&self) -> Option<String> {
        self.refusal.as_ref().map(|refusal| format!("{}: {refusal}", refusal.code))
    }

    fn spend(&mut self) -> std::result::Result<(), String> {
        let (request, _lock) = self.request.take().ok_or("there is no approval to use")?;
        self.refusal = self.store.consume(&request).err();
        self.why_not().map_or(Ok(()), Err)
    }
}

/// A flag can make a save clinical, but cannot undo what the deploy file says.
fn is_clinical(options: &RunOptions, deployment: &Deployment) -> bool {
    let is_so = |policy: &String| {
        Policy::load(policy).is_ok_and(|it| ["clinical-write", "regulated"].contains(&it.name()))
    };
    options.policy.iter().chain(&deployment.policy.policy).any(is_so)
        || [options.profile, deployment.runtime.profile].contains(&Some(Profile::Regulated))
}

/// In the reference's shape, which has no record value and no person's name.
fn row(request: &Request, answer: &Answer) -> Value {
    let mut row = json!({
        "step_id": request.step_id,
        "request_sha256": request.digest(),
        "answer_sha256": answer.digest(),
        "decision": if answer.decision == Decision::Approve { "approved" } else { "declined" },
        "decline_reason": answer.decline_reason,
        "decided_by": answer.decided_by,
        "route": answer.route,
        "approver_kind": answer.approver_kind,
        "approver_id": answer.approver_id,
        "auth_method": answer.auth_method,
    });
    if let Some(delegate) = answer.delegate() {
        row["approver"] = json!(delegate);
    }
    row
}

fn refuse(why: Refusal) -> Error {
    invalid(why.message).at(Gate::Approval)
}
