//! After the permit: steps 6 and 7 of the life of a save, and the files that show the verdict.

use super::handle::Guard;
use super::{GuardResult, GuardVerdict, Refusal, Result, folder, ledger_refusal, refused};
use crate::approval::Went;
use crate::verify::used_marker;
use oaf_engine::ports::Ledger;
use oaf_engine::save::{Attempt, Standing};
use oaf_engine::verify::receipt::Attestation;
use oaf_model::canon;
use oaf_model::ledger::Delivery;
use oaf_model::report::{Judgement, Stop, StopKind};
use oaf_model::verify::is_opaque_id;
use oaf_trust::approval::policy_ref;
use serde_json::{Value, json};
use std::path::PathBuf;

impl Guard {
    /// Reads the store until it shows the write or the effects' time is up. Later calls return the same.
    pub fn confirm(&mut self) -> Result<GuardResult> {
        self.conclude(Delivery::Sent { status: None }, false)
    }

    /// The same after a write that reported an error. It may still have saved, and may be sent again by
    /// whatever failed, so a confirming read is followed by another.
    pub fn confirm_after_error(&mut self) -> Result<GuardResult> {
        self.conclude(Delivery::Unknown { why: "the caller's write reported an error".to_owned() }, false)
    }

    /// Ends the guard and frees the task. After `Go`, call it only if the write was never even begun.
    pub fn withdraw(&mut self) -> Result<()> {
        if self.notes.is_open() {
            self.refuse("withdrawn", Refusal::new("withdrawn", ""));
            return Ok(());
        }
        let (true, Some(attempt)) = (self.has_permit, &mut self.attempt) else {
            return Err(self.wrong_state("begun"));
        };
        if attempt.has_landed(&mut self.ledger, &mut self.verifier.store(&self.inputs)) {
            return Err(Refusal::new("save_was_read_back", "the store shows the write; confirm it"));
        }
        attempt.delivered(
            &mut self.ledger,
            Delivery::NotSent { stop: Stop::new(StopKind::Canceled, "withdrawn") },
        );
        let newest = attempt.newest();
        self.has_permit = false;
        self.let_go("withdrawn");
        let history = self.ledger.history(self.task.id()).map_err(ledger_refusal)?;
        if Standing::of(&history).intent.is_some_and(|intent| intent.since < newest) {
            return Err(ledger_refusal(
                "the ledger did not take the withdrawal, so the task needs reconciling",
            ));
        }
        let _ = self.ledger.forget_values(self.task.id(), newest);
        self.enter("withdrawn", None)
    }

    pub(super) fn read_again(&mut self) -> Result<GuardResult> {
        if self.notes.is_open() {
            return Err(Refusal::new("nothing_to_reconcile", "this task was never given a permit"));
        }
        self.conclude(Delivery::Sent { status: None }, true)
    }

    fn conclude(&mut self, delivery: Delivery, again: bool) -> Result<GuardResult> {
        if let Some(result) = &self.result {
            return Ok(result.clone());
        }
        if !matches!(self.state(), "committed" | "confirmed") {
            return Err(self.wrong_state("committed"));
        }
        let mut attempt = match self.attempt.take() {
            Some(attempt) => attempt,
            None => self.adopt(again)?,
        };
        if std::mem::take(&mut self.has_permit) {
            attempt.delivered(&mut self.ledger, delivery);
        }
        let read_at = self.verifier.now();
        attempt.read_back(&mut self.ledger, &mut self.verifier.store(&self.inputs));
        let is_news = self.state() == "committed";
        let result = self.publish(&attempt, read_at);
        if is_news {
            self.note(if result.verdict() == GuardVerdict::Verified { Went::Well } else { Went::Badly });
        }
        attempt.close(&mut self.ledger);
        Ok(result)
    }

    /// Takes over the save of an owner that is gone.
    fn adopt(&mut self, again: bool) -> Result<Attempt> {
        let mut attempt = Attempt::adopt(&mut self.ledger, self.task.id()).map_err(refused)?;
        let standing = attempt.standing();
        let ready = if standing.finding.is_some()
            || standing.intent.is_none()
            || folder::guard_of(standing.run_dir) != self.id()
        {
            Err(Refusal::new("nothing_to_reconcile", "this save has been settled by a person, or withdrawn"))
        } else {
            attempt.recall(&self.check);
            if again { attempt.reopen(&mut self.ledger).map_err(ledger_refusal) } else { Ok(()) }
        };
        ready.inspect_err(|_| attempt.close(&mut self.ledger))?;
        // The last owner may have issued a receipt since this guard was resumed.
        self.notes.receipt_at = self.owner.folder.notes(self.id()).map_or(0, |notes| notes.receipt_at);
        Ok(attempt)
    }

    /// A file that cannot be written must not hide what happened to the record, so nothing here fails.
    fn publish(&mut self, attempt: &Attempt, read_at: i64) -> GuardResult {
        let standing = attempt.standing();
        let judgement = standing.judgement.filter(|_| !standing.reopened).cloned();
        let mut result = GuardResult {
            guard_id: self.id().to_owned(),
            task_id: self.task.id().to_owned(),
            approval_mode: self.owner.approval,
            judgement: judgement.clone(),
            receipt: None,
            failure: None,
        };
        match judgement {
            None => {
                result.failure = Some(("readback_failed", "the ledger did not take the verdict".to_owned()))
            }
            Some(judgement) => {
                match self.receipt(judgement, attempt.newest(), read_at) {
                    Ok((receipt, unsealed)) => {
                        (result.receipt, result.failure) =
                            (Some(receipt), unsealed.map(|why| ("receipt_unsealed", why)));
                    }
                    Err(why) => result.failure = Some(("receipt_failed", why.to_string())),
                }
                let _ = self.ledger.forget_values(self.task.id(), attempt.newest());
            }
        }
        let state =
            json!({"guard_id": self.id(), "state": "confirmed", "verdict": result.verdict().as_str()});
        let _ = self.owner.folder.show_task(self.task.id(), &state);
        self.result = Some(result.clone());
        let _ = self.enter("confirmed", result.failure.as_ref().map(|(code, _)| *code));
        result
    }

    /// One receipt for each verdict. With it comes the reason, if it could not be sealed.
    fn receipt(
        &mut self,
        judgement: Judgement,
        position: u64,
        read_at: i64,
    ) -> crate::Result<((PathBuf, Value), Option<String>)> {
        let (dir, path) = (self.dir(), self.dir().join("effect-receipt.json"));
        if let Some(issued) = folder::read(&path).filter(|_| self.notes.receipt_at == position) {
            return Ok(((path, issued), None));
        }
        let _ = oaf_store::files::create(
            &used_marker(&dir.join("baseline.json")),
            format!("{}\n", self.execution.id).as_bytes(),
        );
        let verdict = self.verifier.receipt(
            &self.execution,
            &self.task.params(),
            &self.attestation(),
            judgement,
            read_at,
        )?;
        let failure = verdict.write(&dir).err();
        if let Some(why) = failure.clone().filter(|_| folder::read(&path).as_ref() != Some(verdict.receipt()))
        {
            return Err(why);
        }
        self.notes.receipt_at = position;
        Ok(((path, verdict.receipt().clone()), failure.map(|why| why.to_string())))
    }

    fn attestation(&self) -> Attestation {
        let executor = json!({"executor_kind": "agent", "executor_id": self.notes.agent_id});
        let mut by = Attestation::new(executor, self.task.authorization());
        by.correlation_id = Some(self.id().to_owned());
        by.typed_params = Some(self.task.typed_params());
        let person = |name: &String| json!({"kind": "person", "id": name, "policy_ref": policy_ref()});
        by.approver = self.notes.delegate.clone().or(self.notes.signer.as_ref().map(person));
        // A receipt takes only opaque ids, and a roster or a grant also takes short names and addresses.
        if let Some(Value::String(id)) = by.approver.as_mut().and_then(|who| who.get_mut("id"))
            && !is_opaque_id(id)
        {
            *id = format!("approver-{:.16}", canon::sha256(&*id));
        }
        by
    }
}
