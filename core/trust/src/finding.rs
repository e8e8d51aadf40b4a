//! A person's signature on what they found in the app after an uncertain save.

use crate::key::ApproverKey;
use crate::roster::Approvers;
use crate::{Result, disk};
use oaf_model::ledger::Finding;
use serde_json::json;

const SCHEMA: &str = "openadapt.reconciliation-finding/v1";

/// Refuses a key that is not on the roster.
pub fn sign(finding: Finding, approvers: &Approvers, key: &ApproverKey) -> Result<Finding> {
    let unsigned = Finding {
        schema_version: SCHEMA.to_owned(),
        found_at: disk::to_micros(jiff::Timestamp::now()),
        signer: approvers.name_of(key, "human_approver_unregistered")?,
        ..finding
    };
    Ok(Finding { signature: key.sign(SCHEMA, &json!(unsigned), "signature"), ..unsigned })
}
