//! A baseline before the host's own write, a verdict after it, and checking a receipt.

use crate::boundary::{Outcome, Version, options, produce};
use crate::host::{Host, oaf_host};
use crate::result::oaf_result;
use crate::status::{OAF_INVALID_INPUT, OAF_UNAVAILABLE, oaf_error, oaf_status};
use flow::intake::Sources;
use flow::{Attestation, Params, Verifier, VerifyConfig};
use serde::Deserialize;
use serde_json::{Value, json};
use std::ffi::c_char;
use std::path::PathBuf;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BaselineOptions {
    #[serde(default, rename = "version")]
    _version: Version,
    verify: Value,
    #[serde(default)]
    params: Params,
    out: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VerdictOptions {
    #[serde(default, rename = "version")]
    _version: Version,
    verify: Value,
    #[serde(default)]
    params: Params,
    baseline: PathBuf,
    out: PathBuf,
    run_record: Value,
    authorization_ref: String,
    approver: Option<Value>,
    remediates: Option<String>,
    correlation_id: Option<String>,
    provenance: Option<Value>,
    #[serde(default)]
    sources: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReceiptOptions {
    #[serde(default, rename = "version")]
    _version: Version,
    receipt: PathBuf,
    keys: PathBuf,
    #[serde(default)]
    accept_outcomes: Vec<String>,
}

/// A verify.yaml by its path or its content. With the host's own record source, the content needs no `verifier`.
pub(crate) fn config(verify: &Value, host: &Host) -> Outcome<VerifyConfig> {
    match verify {
        Value::String(path) => Ok(VerifyConfig::load(path)?),
        Value::Object(members) => {
            let mut members = members.clone();
            if host.source().is_some() {
                members.entry("verifier").or_insert_with(|| json!({"kind": "custom"}));
            }
            Ok(VerifyConfig::from_value(Value::Object(members))?)
        }
        _ => Err(oaf_error::new(OAF_INVALID_INPUT, "`verify` must be a verify.yaml's path or its content")),
    }
}

/// Reads the store before your write, into the file "out". Options: "verify" (a verify.yaml's path or its content),
/// "params" and "out". Do not write unless it returns OAF_OK.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_baseline(
    options_json: *const c_char,
    host: *const oaf_host,
    out: *mut *mut oaf_result,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let (given, host): (BaselineOptions, _) = (options(options_json)?, Host::copy_of(host));
            let baseline = Verifier::new(&config(&given.verify, &host)?, host.source())?
                .capture_baseline(&given.params, &given.out)?;
            let unreadable =
                |why| Err(oaf_error::new(OAF_UNAVAILABLE, format!("the store could not be read: {why}")));
            host.blame(baseline.problem().map_or(Ok(()), unreadable))?;
            Ok(oaf_result::new(
                json!({"execution_id": baseline.execution_id(), "path": given.out.to_string_lossy()}),
            ))
        })
    }
}

/// Judges your write against "baseline", which serves once, and writes a sealed receipt into the folder "out". It also
/// needs "verify", "params", "run_record" and "authorization_ref".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_verify_run(
    options_json: *const c_char,
    host: *const oaf_host,
    out: *mut *mut oaf_result,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let (given, host): (VerdictOptions, _) = (options(options_json)?, Host::copy_of(host));
            let mut by = Attestation::new(given.run_record, given.authorization_ref);
            (by.approver, by.remediates, by.correlation_id) =
                (given.approver, given.remediates, given.correlation_id);
            let mut verifier = Verifier::new(&config(&given.verify, &host)?, host.source())?;
            let provenance = match given.provenance {
                Some(Value::String(path)) => Some(flow::read_document(path)?),
                content => content,
            };
            verifier.compare_with(provenance.map(|it| Sources::read(it, &given.sources)).transpose()?);
            let verdict = verifier.verdict(&given.params, &given.baseline, &by)?;
            // The baseline is spent, so the verdict must reach the caller even if its file cannot be written.
            let written = verdict.write(&given.out);
            let warnings: Vec<_> = written
                .as_ref()
                .err()
                .map(ToString::to_string)
                .into_iter()
                .chain(host.take_failure())
                .collect();
            Ok(oaf_result::new(json!({
                "outcome": verdict.outcome(),
                "summary": verdict.summary(),
                "write_is_right": verdict.write_is_right(),
                "receipt_path": written.as_ref().ok().map(|path| path.to_string_lossy()),
                "warnings": warnings,
                "receipt": verdict.receipt(),
            })))
        })
    }
}

/// Checks the file "receipt" against the keys pinned in the file "keys". Result: "ok", and the "reason".
/// Its outcome is "VERIFIED" only for a genuine receipt of a verified write, and is otherwise "NOT_VERIFIED".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oaf_check_receipt(
    options_json: *const c_char,
    out: *mut *mut oaf_result,
    error: *mut *mut oaf_error,
) -> oaf_status {
    unsafe {
        produce(out, error, || {
            let given: ReceiptOptions = options(options_json)?;
            let checked = flow::check_receipt_file(&given.receipt, &given.keys, &given.accept_outcomes)?;
            let is_verified = checked["ok"] == true && checked["outcome"] == "verified";
            let outcome = if is_verified { "VERIFIED" } else { "NOT_VERIFIED" };
            Ok(oaf_result::new(
                json!({"outcome": outcome, "ok": checked["ok"], "reason": checked["reason"], "details": checked}),
            ))
        })
    }
}
