//! `verify.yaml`: where to read records, and what must be true there after a save.

mod expand;
mod rules;
mod shorthand;

use crate::check::{Effect, ValueExpr};
use crate::parse::problem::{Problem, convert};
use crate::parse::{self, ParseError};
use crate::source::{SourceConfig, SourceKind};
use expand::{coerce, expand};
use rules::{require, seconds};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const SCHEMA: &str = "openadapt.verify/v1";

/// Sections that only the reference's `qualify` reads.
const IGNORED: &[&str] = &["app", "save_step", "inputs", "campaign"];
const MAX_WINDOW_S: u64 = 7 * 24 * 3600;

/// Looks up an environment variable.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A checked verify.yaml. It is not `Serialize`, because `verifier` may hold secrets.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VerifyConfig {
    pub schema_version: String,
    /// With its variables expanded, and with a top-level `settle_s` moved into it.
    pub verifier: SourceConfig,
    /// The same with `${NAME}` left in its texts: the one to write to disk.
    #[serde(skip)]
    pub verifier_as_written: SourceConfig,
    /// From `effects` or `record`. Empty when the file has neither.
    pub effects: Vec<Effect>,
    pub minimum_effect_strength: Strength,
    /// How old a baseline may be.
    pub max_execution_window_s: u64,
    pub qualification_id: String,
    pub environment_id: String,
    pub frame: Option<Frame>,
    pub admission: Option<Admission>,
    /// Always equal to `verifier.settle_s`.
    pub settle_s: Option<f64>,
}

impl Default for VerifyConfig {
    fn default() -> Self {
        Self {
            schema_version: SCHEMA.to_owned(),
            verifier: SourceConfig::default(),
            verifier_as_written: SourceConfig::default(),
            effects: Vec::new(),
            minimum_effect_strength: Strength::default(),
            max_execution_window_s: 3600,
            qualification_id: "unqualified-verify-run".to_owned(),
            environment_id: "unnamed-environment".to_owned(),
            frame: None,
            admission: None,
            settle_s: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    #[default]
    IndependentSystemOfRecord,
    IndependentSession,
}

/// How the records that no effect selects are compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Frame {
    pub identity_field: Option<String>,
    pub ignore_fields: Vec<String>,
    /// The fields that may change on a selected record. Absent: those that the effects name.
    pub target_fields: Option<Vec<String>>,
    pub attribution: Option<Attribution>,
}

/// How to tell other people's changes from this run's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attribution {
    pub kind: AttributionKind,
    pub actor_field: String,
    #[serde(rename = "self", alias = "self_actors")]
    pub own_actors: Vec<ValueExpr>,
    /// The audit entry's field that names the record.
    pub record_field: Option<String>,
    /// Where the audit entries are.
    pub read: Option<SourceConfig>,
    pub version_field: Option<String>,
    #[serde(default)]
    pub server_set: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttributionKind {
    /// Each record says who last wrote it.
    RecordField,
    /// A separate log does.
    AuditRead,
}

/// Demands a measurement of which faults the checks catch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Admission {
    /// A file, relative to the verify.yaml.
    pub coverage: String,
    #[serde(default = "full_coverage")]
    pub min_coverage: f64,
    #[serde(default)]
    pub require_classes: Vec<String>,
    #[serde(default = "recorded_states")]
    pub refuse_test_copies: Vec<String>,
}

fn full_coverage() -> f64 {
    1.0
}

fn recorded_states() -> Vec<String> {
    vec!["recorded_states".to_owned()]
}

pub fn verify_config(bytes: &[u8], env: Env) -> Result<VerifyConfig, ParseError> {
    let (value, text) = (parse::document(bytes)?, parse::text(bytes)?);
    read(value, env).map_err(|problem| problem.in_file(&text))
}

pub fn verify_config_from_value(value: Value, env: Env) -> Result<VerifyConfig, ParseError> {
    read(value, env).map_err(|problem| problem.in_file(""))
}

/// Fills in the variables of a source that was stored as written.
pub fn expand_source(source: &SourceConfig, env: Env) -> Result<SourceConfig, ParseError> {
    let mut value = json!(source);
    expand(&mut value, env).and_then(|()| convert(&value)).map_err(|problem| problem.in_file(""))
}

/// Refuses checks that prove nothing, could never pass, or are still drafts.
pub fn validate_effects(effects: &[Effect]) -> Result<(), ParseError> {
    rules::effects(effects).map_err(|problem| problem.in_file(""))
}

/// 8 to 128 letters, digits and `._:-`, starting with a letter or digit.
pub fn is_opaque_id(text: &str) -> bool {
    (8..=128).contains(&text.len())
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._:-".contains(c))
}

fn read(value: Value, env: Env) -> Result<VerifyConfig, Problem> {
    let Value::Object(mut sections) = value else {
        return Err(Problem::at(&[], "expected sections such as `verifier:` and `effects:`"));
    };
    sections.retain(|key, section| !section.is_null() && !IGNORED.contains(&key.as_str()));
    if let Some(schema) = sections.get("schema_version") {
        require(schema == SCHEMA, "schema_version", &format!("this release reads only {SCHEMA}"))?;
    }
    if let Some(Value::Object(verifier)) = sections.get_mut("verifier") {
        // A hook for `qualify`.
        verifier.remove("session");
    }
    let written = sections.get("verifier").cloned().unwrap_or_else(|| json!({}));
    let mut written: SourceConfig = coerce(written, env).map_err(|problem| problem.under(&["verifier"]))?;

    let mut value = Value::Object(sections);
    expand(&mut value, env)?;
    let record = value.as_object_mut().and_then(|sections| sections.remove("record"));
    let no_more_variables: Env = &|_| None;
    let mut config: VerifyConfig = coerce(value, no_more_variables).map_err(suggest_record)?;
    if let Some(record) = record {
        require(config.effects.is_empty(), "record", "give either `effects` or `record`, not both")?;
        config.effects = coerce(record, no_more_variables)
            .and_then(|record: shorthand::Record| record.effects())
            .map_err(|problem| problem.under(&["record"]))?;
    }

    let (top, inner) = (config.settle_s, config.verifier.settle_s);
    require(top.zip(inner).is_none_or(|(a, b)| a == b), "settle_s", "differs from the verifier's; keep one")?;
    config.settle_s = top.or(inner);
    (config.verifier.settle_s, written.settle_s) = (config.settle_s, config.settle_s);
    config.verifier_as_written = written;
    validate(&config)?;
    Ok(config)
}

/// `record` is taken out before serde lists the keys that it knows.
fn suggest_record(problem: Problem) -> Problem {
    match problem.path.as_slice() {
        [key] if parse::nearest(key, ["record"]).is_some() => {
            Problem::at(&[key], format!("unknown key `{key}`; did you mean `record`?"))
        }
        _ => problem,
    }
}

fn validate(config: &VerifyConfig) -> Result<(), Problem> {
    let source = &config.verifier;
    require(source.kind != SourceKind::None, "verifier", "needs a `kind`, such as sql or rest")?;
    let waits = [("timeout_s", source.timeout_s), ("poll_interval_s", source.poll_interval_s)];
    for (key, wait) in waits {
        seconds(key, wait.unwrap_or(0.0)).map_err(|problem| problem.under(&["verifier"]))?;
    }
    seconds("settle_s", config.settle_s.unwrap_or(0.0))?;
    let window_fits = (1..=MAX_WINDOW_S).contains(&config.max_execution_window_s);
    require(window_fits, "max_execution_window_s", &format!("must be from 1 to {MAX_WINDOW_S} seconds"))?;
    let ids = [("qualification_id", &config.qualification_id), ("environment_id", &config.environment_id)];
    for (key, id) in ids {
        require(is_opaque_id(id), key, "must be 8 to 128 letters, digits and ._:- with no spaces")?;
    }
    if let Some(attribution) = config.frame.as_ref().and_then(|frame| frame.attribution.as_ref()) {
        let keyed = config.frame.as_ref().is_some_and(|frame| frame.identity_field.is_some());
        require(
            keyed || attribution.kind != AttributionKind::AuditRead,
            "frame",
            "needs `identity_field`: the field of a record that the audit log names it by",
        )?;
        rules::attribution(attribution).map_err(|problem| problem.under(&["frame", "attribution"]))?;
    }
    if config.admission.as_ref().is_some_and(|admission| !(0.0..=1.0).contains(&admission.min_coverage)) {
        return Err(Problem::at(&["admission", "min_coverage"], "must be from 0 to 1"));
    }
    rules::effects(&config.effects)
}
