//! A run's approvals by signed answer: the request is a file in the run folder, and so is the answer.

mod track_record;

pub(crate) use track_record::TrackRecord;

use crate::error::{Result, invalid};
use crate::gate::Gate;
use crate::trust::{Refusal, Roster};
use oaf_engine::ports::{Approver, Proposal};
use oaf_model::config::ApproversSection;
use oaf_trust::approval::{ApprovalStore, Decision, Field, MAX_LIFE, Provenance, Question, Request};
use std::path::{Path, PathBuf};
use std::time::Duration;

const DEFAULT_WAIT: Duration = Duration::from_secs(900);
const NOBODY: &str = "each save needs a yes, and nobody can give one; run this at a terminal, set up an \
    approver, or use --approval-mode not_gated";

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
}

impl ApprovalOptions {
    /// The roster, if anyone on it could answer.
    pub(crate) fn roster(&self, deployed: &ApproversSection) -> Result<Roster> {
        let refuse = |why: &str| invalid(why).at(Gate::Approval);
        if self.wait.is_some_and(|wait| wait > MAX_LIFE) {
            return Err(refuse("a signed approval can be waited for at most 14400 seconds"));
        }
        let (given, pinned) = (self.approver_root.as_deref(), deployed.root_public_key.as_deref());
        if given.zip(pinned).is_some_and(|(given, pinned)| !given.eq_ignore_ascii_case(pinned)) {
            return Err(refuse("the approver root differs from the one in the deploy file"));
        }
        let key_dir = deployed.key_dir.as_deref().map(Path::new).or(self.key_dir.as_deref());
        let roster = match pinned {
            Some(root) => Roster::find_pinned(key_dir, Some(root)),
            None => Roster::find(key_dir, given),
        };
        let mut roster = roster.map_err(|why| refuse(&why.message))?;
        roster.0.heads.extend(deployed.head.clone());
        if roster.0.root.is_none() {
            return Err(refuse(NOBODY));
        }
        let people = roster.list().map_err(|why| refuse(&why.message))?;
        let started =
            |name: &String| self.started_by.as_ref().is_some_and(|by| by.trim().eq_ignore_ascii_case(name));
        if people.keys().all(started) {
            return Err(refuse("nobody could answer: the roster has only whoever started this run"));
        }
        Ok(roster)
    }
}

/// Asks by writing a request, and takes only a signed answer to it.
pub(crate) struct SignedApproval {
    store: ApprovalStore,
    /// What every request of this run says.
    about: Question<'static>,
    /// Ours, as it was written. The file may have been changed since.
    request: Option<Request>,
    refusal: Option<Refusal>,
}

impl SignedApproval {
    pub fn new(run_dir: &Path, roster: Roster, options: &ApprovalOptions, about: Question<'static>) -> Self {
        let (started_by, life) = (options.started_by.clone(), Some(options.wait.unwrap_or(DEFAULT_WAIT)));
        let about = Question { started_by, life, ..about };
        Self { store: ApprovalStore::new(run_dir, roster.0), about, request: None, refusal: None }
    }

    fn ask(&self, proposal: &Proposal) -> std::result::Result<Request, Refusal> {
        let field = |(label, after): &(String, String)| Field {
            label: label.clone(),
            before: proposal
                .replaced
                .iter()
                .find(|(same, _)| same == label)
                .map(|(_, before)| before.clone()),
            after: Some(after.clone()),
        };
        let lines = |lines: Vec<&str>| Some(lines.join("\n")).filter(|text| !text.is_empty());
        self.store.ask(&Question {
            workflow_name: proposal.workflow_name.clone(),
            step_id: proposal.step_id.clone(),
            step_index: proposal.step_index,
            step_intent: proposal.step_intent.clone(),
            screenshot_png: proposal.screenshot_png.as_deref().unwrap_or_default(),
            form_state_sha256: format!("sha256:{}", proposal.form_sha256),
            fields: proposal.values.iter().map(field).collect(),
            provenance: Some(Provenance {
                actor: self.about.started_by.clone().unwrap_or_else(|| "system:run".to_owned()),
                seen_text: lines(proposal.record.iter().map(|(_, text)| text.as_str()).collect()),
                reason: lines(proposal.problems.iter().chain(&proposal.notes).map(String::as_str).collect()),
                ..Provenance::default()
            }),
            ..self.about.clone()
        })
    }

    fn decision(&mut self, proposal: &Proposal) -> std::result::Result<Option<bool>, Refusal> {
        let request = self.request.take().map_or_else(|| self.ask(proposal), Ok)?;
        let answer = self.store.decision(&request)?;
        self.request = Some(request);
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
        let request = self.request.take().ok_or("there is no approval to use")?;
        self.refusal = self.store.consume(&request).err();
        self.why_not().map_or(Ok(()), Err)
    }
}
