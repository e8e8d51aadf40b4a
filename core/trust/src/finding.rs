//! A person's signature on what they found in the app after an uncertain save.

use crate::key::{ApproverKey, person_signed};
use crate::roster::Approvers;
use crate::{Result, disk};
use oaf_model::ledger::Finding;
use serde_json::{Value, json};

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

/// Signs `document` for `purpose` in the name of the approver who holds `key`.
pub fn attest(purpose: &str, mut document: Value, approvers: &Approvers, key: &ApproverKey) -> Result<Value> {
    document["signer"] = approvers.name_of(key, "human_approver_unregistered")?.into();
    document["signature"] = key.sign(purpose, &document, "signature").into();
    Ok(document)
}

/// Whether [`attest`] made `document`, for someone who is still on the roster.
pub fn is_attested(purpose: &str, document: &Value, approvers: &Approvers) -> Result<bool> {
    let text = |key: &str| document[key].as_str().unwrap_or_default();
    let signed = |public: &String| person_signed(public, purpose, document, "signature", text("signature"));
    Ok(approvers.list()?.get(text("signer")).is_some_and(signed))
}
