//! `attended_decisions.json`: every decision about a run, each noted before it is carried out.

use super::{Action, Decision, Request};
use crate::trust::{Refusal, Result};
use crate::{clock, files};
use oaf_model::parse;
use serde::{Deserialize, Serialize};
use std::path::Path;

const FILE: &str = "attended_decisions.json";
const FORMAT: u32 = 1;
/// The status of a decision that is under way, or whose process died.
pub(super) const PREPARED: &str = "prepared";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Noted {
    #[serde(flatten)]
    pub decision: Decision,
    pub pause_id: String,
    capability_digest: String,
    idempotency_key: String,
    operator: String,
    decided_by: String,
    created_at: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    decisions_format: u32,
    pub decisions: Vec<Noted>,
}

impl Journal {
    pub fn read(run_dir: &Path) -> Result<Self> {
        let path = run_dir.join(FILE);
        if !path.exists() {
            return Ok(Self { decisions_format: FORMAT, decisions: Vec::new() });
        }
        let journal: Self = files::read(&path, parse::file).map_err(super::cannot)?;
        if journal.decisions_format != FORMAT {
            return Err(super::cannot(format!(
                "{} is from a newer release; upgrade openadapt-flow",
                path.display()
            )));
        }
        Ok(journal)
    }

    /// The decision that was made under this request's key.
    pub fn earlier(&self, request: &Request) -> Result<Option<&Noted>> {
        match self.decisions.iter().find(|noted| noted.idempotency_key == request.idempotency_key) {
            Some(noted)
                if noted.decision.action != request.action
                    || noted.capability_digest != request.capability_digest =>
            {
                let why =
                    "this idempotency key was used for another action or pause; give this decision a new one";
                Err(Refusal::new("idempotency_conflict", why))
            }
            found => Ok(found),
        }
    }

    /// Its place in `decisions`.
    pub fn prepare(&mut self, request: &Request, pause_id: String) -> Result<usize> {
        self.decisions.push(Noted {
            decision: Decision::new(
                clock::random_hex::<16>().map_err(super::cannot)?,
                request.action,
                PREPARED,
            ),
            pause_id,
            capability_digest: request.capability_digest.clone(),
            idempotency_key: request.idempotency_key.clone(),
            operator: request.operator.clone(),
            decided_by: request.decided_by.clone(),
            created_at: clock::now(),
        });
        Ok(self.decisions.len() - 1)
    }

    pub fn write(&self, run_dir: &Path) -> Result<()> {
        super::write(&run_dir.join(FILE), self)
    }
}

impl Decision {
    pub(super) fn new(decision_id: String, action: Action, status: &str) -> Self {
        let message = match status {
            "completed" => "The run has finished.",
            "halted" => "The run has not finished, and needs a person again.",
            "rejected" => "The run is over, and cannot be resumed.",
            "needs_demonstration" => "A new demonstration was asked for. The pause stays.",
            "escalated" => "Help was asked for. The pause stays.",
            _ => "The decision is being carried out.",
        };
        Self {
            decision_id,
            action,
            status: status.to_owned(),
            message: message.to_owned(),
            report_success: None,
            next_transition: None,
            transition_receipt_digest: None,
        }
    }
}
