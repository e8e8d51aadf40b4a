//! Reads and writes `deploy.yaml`.

use super::problem::{Problem, convert, nearest};
use super::{ParseError, syntax};
use crate::config::{DEPLOY_FORMAT, Deployment};
use serde_json::{Value, json};

/// Losing one of these to a slip of the hand would change what a run checks.
const SECTIONS: &[&str] =
    &["backend", "effects", "runtime", "fence", "policy", "bundle_digest", "deploy_format", "unresolved"];

/// Our keys in the sections where an unknown one is only a warning.
const KEYS: &[(&str, &[&str])] = &[
    ("backend", &["kind", "url", "headed", "browser_cdp_endpoint", "browser_page_url"]),
    ("runtime", &["profile", "approval_mode", "ledger", "ocr_models"]),
];

/// The reference's settings for things that we always do, or never do.
const HARMLESS: &[&str] = &[
    "backend.deployment_surface",
    "backend.linux_allow_physical_input",
    "idempotency",
    "identity",
    "runtime.allow_model_grounding",
    "runtime.durable",
    "runtime.grounding_model",
    "runtime.layout_drift_check",
    "runtime.page_quiet_ms",
    "runtime.pixel_verify_enabled",
    "runtime.require_settled",
    "runtime.speed",
];

/// The deployment, and a warning for each key that is not used.
pub fn deployment(bytes: &[u8]) -> Result<(Deployment, Vec<String>), ParseError> {
    let text = syntax::limited_text(bytes)?;
    let (deployment, unused) = read(syntax::value(&text)?).map_err(|problem| problem.in_file(&text))?;
    // Finding a line reads the file again, so only the first few get one.
    let located = |(count, problem): (usize, Problem)| problem.in_file(if count < 20 { &text } else { "" }).0;
    Ok((deployment, unused.into_iter().enumerate().map(located).collect()))
}

/// The file's text, with its format version.
pub fn deployment_yaml(deployment: &Deployment) -> String {
    let versioned = Deployment { deploy_format: DEPLOY_FORMAT, ..deployment.clone() };
    // JSON is read too, so it can stand in should the YAML not read back as the same thing.
    serde_saphyr::to_string(&versioned)
        .ok()
        .filter(|yaml| syntax::value(yaml).is_ok_and(|value| value == json!(versioned)))
        .unwrap_or_else(|| format!("{:#}\n", json!(versioned)))
}

fn read(mut value: Value) -> Result<(Deployment, Vec<Problem>), Problem> {
    let Some(sections) = value.as_object_mut() else {
        return Err(Problem::at(&[], "expected sections such as `backend:` and `effects:`"));
    };
    sections.retain(|_, section| !section.is_null());
    if let Some(format) = value["deploy_format"].as_u64().filter(|&format| format > DEPLOY_FORMAT.into()) {
        let message = format!("format {format} is newer than this release reads; upgrade openadapt-flow");
        return Err(Problem::at(&["deploy_format"], message));
    }
    if let Some(list) = value["unresolved"].as_array().filter(|list| !list.is_empty()) {
        let names: Vec<_> = list.iter().filter_map(Value::as_str).collect();
        let message = format!("this is a draft; fill in {}, then remove this list", names.join(", "));
        return Err(Problem::at(&["unresolved"], message));
    }
    no_placeholder(&value)?;
    let deployment = convert(&value)?;

    let mut unused = Vec::new();
    let _: Result<Deployment, _> = serde_ignored::deserialize(&value, |path| unused.push(path.to_string()));
    unused.retain(|path| !HARMLESS.contains(&path.as_str()));
    let warnings = unused.iter().map(|path| warning(path, value.get(path).is_some()));
    Ok((deployment, warnings.collect::<Result<_, _>>()?))
}

fn no_placeholder(value: &Value) -> Result<(), Problem> {
    let inside = |name: &str, value| no_placeholder(value).map_err(|problem| problem.under(&[name]));
    match value {
        Value::String(text) if text.trim() == "UNRESOLVED" => {
            Err(Problem::at(&[], "this is still UNRESOLVED; fill it in"))
        }
        Value::Array(items) => {
            items.iter().enumerate().try_for_each(|(at, item)| inside(&at.to_string(), item))
        }
        Value::Object(members) => members.iter().try_for_each(|(key, member)| inside(key, member)),
        _ => Ok(()),
    }
}

fn warning(path: &str, top_level: bool) -> Result<Problem, Problem> {
    let parts: Vec<_> = if top_level { vec![path] } else { path.splitn(2, '.').collect() };
    if top_level && let Some(section) = nearest(path, SECTIONS.iter().copied()) {
        return Err(Problem::at(&parts, format!("unknown key `{path}`; did you mean `{section}`?")));
    }
    if path == "verifier" {
        return Err(Problem::at(&parts, "in a deploy file, the record source goes under `effects`"));
    }
    let key = parts.last().copied().unwrap_or_default();
    let hint = KEYS.iter().find_map(|(section, keys)| {
        nearest(key, keys.iter().copied()).map(|near| format!("; did you mean `{near}` under `{section}`?"))
    });
    Ok(Problem::at(&parts, format!("this key is not used{}", hint.unwrap_or_default())))
}
