//! Getting a yes for one save: from the host's own approver, or from an answer file.

use super::handle::{Guard, Observation};
use super::{Refusal, Result, lock};
use crate::approval::{TrackRecord, Went, details};
use oaf_engine::approval::{Doubts, needs_a_yes, replaced_by};
use oaf_engine::guard::{proposal, screen_state};
use oaf_engine::ports::Proposal;
use oaf_model::canon;
use oaf_model::config::ApprovalMode;
use oaf_trust::approval::{ApprovalStore, Decision, FormStateKind, Provenance, Question, Request};
use serde_json::json;
use std::path::PathBuf;
use std::time::Duration;

/// The name by which a grant covers guards.
pub(super) const WORKFLOW: &str = "guarded-save";

/// A request that a person answers with `openadapt-flow approver answer`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pending {
    pub request_id: String,
    pub request_sha256: String,
    pub run_dir: PathBuf,
}

impl Guard {
    /// The request that is open, if one is.
    pub fn pending(&self) -> Option<Pending> {
        let (request_id, request_sha256) = self.notes.request.clone().filter(|_| self.notes.is_open())?;
        Some(Pending { request_id, request_sha256, run_dir: self.dir() })
    }

    /// Waits up to `limit` for the open request to be answered or to lapse. False if it is still open.
    /// Read the screen again afterwards, and commit. Wait in short turns to honour a cancel.
    pub fn wait_for_answer(&self, limit: Duration) -> bool {
        !matches!(
            self.request()
                .and_then(|found| found.map(|(store, request)| store.wait(&request, limit)).transpose()),
            Ok(Some(None))
        )
    }

    /// False while a person has yet to answer.
    pub(super) fn is_approved(&mut self, seen: &Observation) -> Result<bool> {
        if !self.owner.is_gated(&self.task) || self.approved_by_host {
            return Ok(true);
        }
        if self.notes.request.is_none() || self.owner.approver.is_some() {
            let proposal = self.proposal()?;
            if self.notes.request.is_none() && !needs_a_yes(self.owner.approval, &proposal) {
                return Ok(true);
            }
            if let Some(approver) = self.owner.approver.clone() {
                self.approved_screen = self.screen_digest(seen);
                self.approved_by_host = lock(&approver).approve(&proposal);
                return if self.approved_by_host { Ok(true) } else { Err(self.declined()) };
            }
            if seen.screenshot_png.is_empty() {
                return Err(Refusal::new(
                    "screenshot_required",
                    "a person approves this save; give the screenshot to show them",
                ));
            }
            let request = self.ask(seen, &proposal).map_err(|why| self.refuse("refused_approval", why))?;
            self.notes.request = Some((request.request_id.clone(), request.digest()));
            self.enter("waiting_for_approval", None)?;
        }
        let found = self.request().map_err(|why| self.refuse("refused_approval", why))?;
        let Some((store, request)) = found else { return Ok(false) };
        if request.form_state_kind == FormStateKind::ScreenText {
            self.approved_screen = Some(request.form_state_sha256.clone());
        }
        match store.decision(&request).map_err(|why| self.refuse("declined", why))? {
            Some(answer) if answer.decision == Decision::Decline => Err(self.declined()),
            answer => Ok(answer.is_some()),
        }
    }

    /// Uses up a signed approval.
    pub(super) fn spend_approval(&mut self) -> Result<()> {
        let Some((store, request)) = self.request()?.filter(|_| !self.approved_by_host) else {
            return Ok(());
        };
        let answer = store.consume(&request)?;
        self.notes.approval = Some(json!({
            "request_sha256": request.digest(),
            "answer_sha256": answer.digest(),
            "decided_by": answer.decided_by,
            "route": answer.route,
        }));
        self.notes.delegate = answer
            .delegate()
            .map(|who| json!({"kind": who.kind, "id": who.id, "policy_ref": who.policy_ref}));
        self.notes.signer = answer.attestation.map(|attestation| attestation.signer);
        Ok(())
    }

    pub(super) fn screen_digest(&self, seen: &Observation) -> Option<String> {
        let state = screen_state(seen.screen_text.as_deref()?, &self.task.values);
        Some(format!("sha256:{}", canon::sha256(state)))
    }

    /// Under `problems_only`, counts towards showing every save on this store to somebody.
    pub(super) fn note(&self, went: Went) {
        if self.owner.approval == ApprovalMode::ProblemsOnly {
            self.track_record().add(went);
        }
    }

    /// Takes the open request, if there is one, off approvers' lists.
    pub(super) fn abandon_request(&self) {
        if let (Some((id, _)), Ok(store)) = (&self.notes.request, self.answers()) {
            let _ = store.abandon(id);
        }
    }

    fn track_record(&self) -> TrackRecord {
        TrackRecord::of(&self.owner.ledger, &canon::sha256(format!("guard {}", self.store_id)))
    }

    /// Nobody is asked about a save that the store already rules out.
    fn proposal(&mut self) -> Result<Proposal> {
        let reading = self.read()?;
        self.check_record(&reading)?;
        let (task, check) = (&self.task, &self.check);
        let is_tracked = self.owner.approval == ApprovalMode::ProblemsOnly;
        let doubts = Doubts {
            record_unseen: task.record.is_empty(),
            tried_before: self.notes.is_a_retry,
            values_from_a_document: task.is_unconfirmed(),
            standing: is_tracked.then(|| self.track_record().standing_problem()).flatten(),
            ..Doubts::default()
        };
        let before = |name: &String| {
            Some((name.clone(), replaced_by(name, &self.owner.config.0.effects, check, &reading)?))
        };
        let mut proposal = proposal(task.id(), &task.record, &task.values, check, &reading);
        proposal.replaced = task.values.keys().filter_map(before).collect();
        proposal.problems = doubts.problems(check, Some(&reading));
        Ok(proposal)
    }

    fn ask(&self, seen: &Observation, proposal: &Proposal) -> Result<Request> {
        let names = |params: &oaf_model::Params| params.keys().cloned().collect::<Vec<_>>().join(", ");
        let (record, fields) = (names(&self.task.record), names(&self.task.values));
        let (actor, screen) = (actor(&self.notes.agent_id), self.screen_digest(seen));
        let caution = match self.task.unconfirmed().join(", ") {
            names if names.is_empty() => names,
            names => format!(". No second reading confirms {names}: check against the source"),
        };
        self.answers()?.ask(&Question {
            run_id: self.id().to_owned(),
            workflow_name: WORKFLOW.to_owned(),
            step_class: Some(self.owner.step_class()),
            details: details(proposal),
            step_id: "save".to_owned(),
            step_intent: format!("Save {fields}{caution}"),
            started_by: Some(actor.clone()),
            runtime_inputs_digest: Some(self.task.params_sha256()),
            screenshot_png: &seen.screenshot_png,
            form_state_kind: if screen.is_some() { FormStateKind::ScreenText } else { FormStateKind::Dom },
            form_state_sha256: screen.unwrap_or_else(|| format!("sha256:{}", self.task.params_sha256())),
            provenance: Some(Provenance {
                actor,
                reason: seen.reason.clone(),
                seen_text: seen.screen_text.clone(),
                task_scope: Some(format!("record {record}; fields {fields}")),
                ..Provenance::default()
            }),
            ..Question::default()
        })
    }

    fn answers(&self) -> Result<ApprovalStore> {
        Ok(self.owner.answerers()?.store(&self.dir()))
    }

    fn request(&self) -> Result<Option<(ApprovalStore, Request)>> {
        let Some((id, digest)) = &self.notes.request else { return Ok(None) };
        let store = self.answers()?;
        let request = store.request(id)?;
        let ours =
            request.run_id == self.id() && request.runtime_inputs_digest == Some(self.task.params_sha256());
        if !ours || request.digest() != *digest {
            return Err(Refusal::new(
                "request_digest_mismatch",
                "the request has changed since this guard made it",
            ));
        }
        Ok(Some((store, request)))
    }

    fn declined(&mut self) -> Refusal {
        self.refuse("declined", Refusal::new("declined", "the save was not approved"))
    }
}

pub(super) fn actor(agent_id: &str) -> String {
    format!("agent:{agent_id}")
}
