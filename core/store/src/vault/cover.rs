//! Files of a sealed run that other programs open. Each stays valid JSON or HTML: a front that holds no record
//! value, and then the whole file, encrypted and bound to that front.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

const MARK: &str = "\"encrypted\": \"";
const NOTE: &str =
    "The details are encrypted. Set OPENADAPT_BUNDLE_KEY, and use openadapt-flow explain, console or unseal.";

// What may be shown is listed, so that a new field stays hidden until it is added here.
const OF_A_REPORT: &str = "report_format workflow_name started_at transaction_outcome execution_outcome success \
    execution_completed production_eligible canceled idempotent_replay transaction_platform_fault \
    execution_profile execution_target_kind idempotency_key bundle_content_digest workflow_contract_sha256 \
    parameter_schema_sha256 outcome_envelope readback model_calls est_model_cost_usd heal_count rung_counts \
    total_ms identity_applicable_steps identity_armed_steps external_network_calls screenshots_may_leave_box";
const OF_A_STEP: &str = "step_id ok risk skipped elapsed_ms input_verified postconditions_ok effect_verified \
    delivery_attempted safety_halt failure_category";
const OF_A_SAVE: &str =
    "position step_id consequential attempt_state observed_effect effect_verified status may_need_undo";
const OF_A_REQUEST: &str = "schema_version request_id run_id created_at expires_at";

/// Empty for a file that needs none.
pub(super) fn front(file: &str, bytes: &[u8]) -> Vec<u8> {
    let whole = || serde_json::from_slice::<Value>(bytes).unwrap_or_default();
    let shown = match file {
        "report.html" => {
            return format!("<!doctype html>\n<title>Encrypted report</title>\n<p>{NOTE}</p>\n<!-- {MARK}")
                .into();
        }
        "report.json" => report(&whole()),
        _ if file.starts_with("request-") && file.ends_with(".json") => only(&whole(), OF_A_REQUEST),
        _ => return Vec::new(),
    };
    let members = shown.iter().map(|(name, value)| format!("  {}: {value},\n", json!(name)));
    format!("{{\n{}  {MARK}", members.collect::<String>()).into()
}

pub(super) fn join(front: Vec<u8>, blob: &[u8]) -> Vec<u8> {
    [front.as_slice(), BASE64_STANDARD.encode(blob).as_bytes(), end(&front).as_bytes()].concat()
}

/// The front and the blob.
pub(super) fn split(stored: &[u8]) -> Option<(&[u8], Vec<u8>)> {
    let text = std::str::from_utf8(stored).ok()?;
    let (front, rest) = text.split_at(text.rfind(MARK)? + MARK.len());
    Some((front.as_bytes(), BASE64_STANDARD.decode(rest.strip_suffix(end(stored))?).ok()?))
}

fn end(front: &[u8]) -> &'static str {
    if front.starts_with(b"{") { "\"\n}\n" } else { "\" -->\n" }
}

fn report(whole: &Value) -> Map<String, Value> {
    let mut shown = only(whole, OF_A_REPORT);
    for (name, keys) in [("results", OF_A_STEP), ("effect_journal", OF_A_SAVE), ("change_ledger", OF_A_SAVE)]
    {
        let each = whole[name].as_array().into_iter().flatten();
        shown.insert(name.to_owned(), each.map(|one| with(only(one, keys), "intent", "")).collect());
    }
    let (halt, approval) = (&whole["halt"], &whole["approval"]);
    let halt = halt.is_object().then(|| with(only(halt, "state_id outcome"), "reason", NOTE));
    let approval = approval.is_object().then(|| only(approval, "mode decision needs_person"));
    shown.extend(
        [("halt", json!(halt)), ("approval", json!(approval)), ("summary", json!(NOTE))]
            .map(|(name, value)| (name.to_owned(), value)),
    );
    shown
}

fn only(whole: &Value, keys: &str) -> Map<String, Value> {
    keys.split_whitespace().filter_map(|key| Some((key.to_owned(), whole.get(key)?.clone()))).collect()
}

fn with(mut members: Map<String, Value>, name: &str, text: &str) -> Value {
    members.insert(name.to_owned(), text.into());
    members.into()
}
