//! A person's yes to one pair of bundles, with each weakening that they acknowledged.

use super::register::deployment;
use super::{CampaignKind, Candidate, RepairStore, State, person};
use crate::clock;
use crate::error::{Result, invalid};
use crate::trust::{PersonKey, Roster};
use oaf_engine::text::quoted;
use oaf_model::config::ApproversSection;
use oaf_store::repairs::own_mark;
use oaf_trust::finding::{attest, is_attested};
use serde_json::{Value, json};

const PURPOSE: &str = "openadapt.repair-approval/v1";
/// Stands in place of a signature, in a yes that was given in person.
const MARK: &str = "terminal_mark";

impl RepairStore {
    /// Signs the approval. `accepted` must name every weakening by its id.
    pub fn approve(&self, id: &str, accepted: &[String], key: &PersonKey) -> Result<Candidate> {
        let roster = self.roster_for(&self.get(id)?, None)?;
        let name = roster.name_of(key).map_err(invalid)?;
        self.approve_as(id, &name, accepted, |it| attest(PURPOSE, it, &roster.0, &key.0).map_err(invalid))
    }

    /// Keeps the yes of a person whom the caller has shown the candidate. It counts only for this account on this computer.
    pub fn approve_in_person(&self, id: &str, name: &str, accepted: &[String]) -> Result<Candidate> {
        self.approve_as(id, name, accepted, |mut approval| {
            approval[MARK] = own_mark(&approval, true).map_err(invalid)?.into();
            Ok(approval)
        })
    }

    /// The name under which `key` would approve this candidate.
    pub fn approver_name(&self, candidate: &Candidate, key: &PersonKey) -> Result<String> {
        self.roster_for(candidate, None)?.name_of(key).map_err(invalid)
    }

    fn approve_as(
        &self,
        id: &str,
        name: &str,
        accepted: &[String],
        sign: impl FnOnce(Value) -> Result<Value>,
    ) -> Result<Candidate> {
        let shown = self.get(id)?;
        shown.expect(&[State::FaultPassed], "approved")?;
        let listed: Vec<_> = shown.contract_weakenings.iter().map(|one| one.id.as_str()).collect();
        if let Some(unknown) = accepted.iter().find(|id| !listed.contains(&id.as_str())) {
            return Err(invalid(format!("{id} has no weakening {}", quoted(unknown))));
        }
        let open: Vec<_> = listed.into_iter().filter(|id| !accepted.iter().any(|it| it == id)).collect();
        if !open.is_empty() {
            return Err(invalid(format!(
                "it may weaken a check; read `repair show {id}`, then acknowledge each with --accept-weakening {}",
                open.join(",")
            )));
        }
        // Nothing is signed yet, so what the record says of itself is worked out again.
        self.check_comparison(&shown)?;
        for kind in [CampaignKind::Replay, CampaignKind::Fault] {
            if !self.try_out(&shown, kind)?.passed {
                return Err(invalid(format!(
                    "it no longer passes its campaigns; see `repair campaign {id}`"
                )));
            }
        }
        let mut approval = subject(&shown);
        (approval["approved_by"], approval["approved_at"]) = (person(name)?.into(), clock::now().into());
        let approval = sign(approval)?;
        self.change(id, |one| {
            if *one != shown {
                return Err(invalid(format!("{id} has changed meanwhile; look at it again")));
            }
            one.approval = Some(approval);
            one.move_to(State::Approved, name, "");
            Ok(())
        })
    }

    /// Refuses unless both copies are intact and a genuine approval is of just these.
    /// A run gives the `approvers` of its own deploy file, which the store has no say in.
    pub(super) fn check_approval(&self, one: &Candidate, approvers: Option<&ApproversSection>) -> Result<()> {
        let lack = |why: &str| Err(invalid(format!("the approval of {} {why}", one.candidate_id)));
        let Some(mut approval) = one.approval.clone() else { return lack("is missing") };
        for sha256 in [&one.prior_files_sha256, &one.proposed_files_sha256] {
            self.shelf.checked_bundle(sha256).map_err(invalid)?;
        }
        if subject(one).as_object().into_iter().flatten().any(|(key, value)| approval[key] != *value) {
            return lack("is of other bundles or other weakenings");
        }
        match approval.as_object_mut().and_then(|members| members.remove(MARK)) {
            Some(mark) if own_mark(&approval, false).is_ok_and(|own| mark == own) => Ok(()),
            Some(_) => {
                lack("was edited, or given at another account's terminal; only a signed one counts elsewhere")
            }
            None if is_attested(PURPOSE, &approval, &self.roster_for(one, approvers)?.0)
                .map_err(invalid)? =>
            {
                Ok(())
            }
            None => lack("was edited, or its signer is not on the roster"),
        }
    }

    /// Never the proposed bundle's, or a repair could bring its own approvers.
    fn roster_for(&self, one: &Candidate, approvers: Option<&ApproversSection>) -> Result<Roster> {
        let prior = deployment(&self.shelf.checked_bundle(&one.prior_files_sha256).map_err(invalid)?.1)?;
        self.roster.roster(approvers.unwrap_or(&prior.approvers)).map_err(|why| {
            invalid(format!("there is no roster to check a repair's signature against ({why})"))
        })
    }
}

fn subject(one: &Candidate) -> Value {
    json!({
        "schema_version": PURPOSE,
        "candidate_id": one.candidate_id,
        "prior_content_digest": one.prior_content_digest,
        "proposed_content_digest": one.proposed_content_digest,
        "prior_files_sha256": one.prior_files_sha256,
        "proposed_files_sha256": one.proposed_files_sha256,
        "follows": one.follows,
        "changes_deployment": one.changes_deployment,
        "evidence": one.evidence,
        "acknowledged_weakenings": one.contract_weakenings,
    })
}
