//! One write that someone wants to make.

use super::{Refusal, Result};
use crate::intake::{self, Sources};
use oaf_model::{Params, canon, parse, verify};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

const SCHEMA: &str = "openadapt.guard-task/v1";
const PROVENANCE: &str = "openadapt.param-provenance/";
/// From here on a float no longer holds every whole number.
const LARGEST_EXACT: f64 = 9_007_199_254_740_992.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    schema_version: String,
    task_id: String,
    expected_record: BTreeMap<String, Value>,
    intended_fields: BTreeMap<String, Value>,
    authorization_ref: Option<String>,
    provenance: Option<Value>,
    sources: Option<Vec<String>>,
}

/// Which record must be open, and what is to be saved there. One id gives at most one save.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    document: Document,
    pub(crate) record: Params,
    pub(crate) values: Params,
    pub(crate) sources: Option<Sources>,
}

impl Task {
    pub fn new(id: impl Into<String>, expected_record: Params, intended_fields: Params) -> Result<Self> {
        let texts = |params: Params| params.into_iter().map(|(name, text)| (name, text.into())).collect();
        Self::checked(Document {
            schema_version: SCHEMA.to_owned(),
            task_id: id.into(),
            expected_record: texts(expected_record),
            intended_fields: texts(intended_fields),
            ..Document::default()
        })
    }

    /// Reads an `openadapt.guard-task/v1` file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let about = |code, why: String| Refusal::new(code, format!("{}: {why}", path.display()));
        let bytes = oaf_store::files::read(path, parse::MAX_BYTES)
            .map_err(|why| about("task_unreadable", why.to_string()))?;
        let value = parse::document(&bytes).map_err(|why| about("task_unreadable", why.0))?;
        let folder = std::path::absolute(oaf_store::files::parent(path)).map_err(invalid)?;
        Self::from_value(value, &folder).map_err(|refusal| about(refusal.code, refusal.message))
    }

    /// From the text of such a file. Its `sources` are found from the working folder.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::from_value(parse::document(text.as_bytes()).map_err(invalid)?, Path::new(""))
    }

    /// Says which documents its values came from, in place of a file's `provenance` and `sources`.
    pub fn with_sources(mut self, sources: Sources) -> Result<Self> {
        let differing = sources.0.provenance.differing(&self.params()).join(", ");
        if !differing.is_empty() {
            return Err(invalid(format!(
                "the task and its provenance have different values for {differing}"
            )));
        }
        self.document.provenance = Some(json!(sources.0.provenance));
        Ok(Self { sources: Some(sources), ..self })
    }

    pub fn to_json(&self) -> String {
        json!(self.document).to_string()
    }

    pub fn id(&self) -> &str {
        &self.document.task_id
    }

    pub(crate) fn authorization(&self) -> &str {
        self.document.authorization_ref.as_deref().filter(|text| !text.is_empty()).unwrap_or(self.id())
    }

    pub(crate) fn params(&self) -> Params {
        self.record.clone().into_iter().chain(self.values.clone()).collect()
    }

    /// The intended fields that hold a list, a map or null.
    pub(crate) fn uncompared(&self) -> impl Iterator<Item = &String> {
        self.document.intended_fields.keys().filter(|name| !self.values.contains_key(*name))
    }

    pub(super) fn typed_params(&self) -> Value {
        let all = self.document.expected_record.iter().chain(&self.document.intended_fields);
        json!(all.collect::<BTreeMap<_, _>>())
    }

    pub(super) fn params_sha256(&self) -> String {
        canon::sha256(canon::ascii(&self.typed_params()))
    }

    /// Its values were read from somewhere, and no second reading confirms them. A person must.
    pub(super) fn is_unconfirmed(&self) -> bool {
        self.sources.as_ref().is_some_and(|sources| sources.status() == "hold")
    }

    pub(super) fn unconfirmed(&self) -> Vec<&str> {
        match self.sources.as_ref().map(Sources::unconfirmed).unwrap_or_default() {
            names if names.is_empty() && self.is_unconfirmed() => {
                self.values.keys().map(String::as_str).collect()
            }
            names => names,
        }
    }

    /// With no document at hand, the person who approves is the only check.
    pub(super) fn documents(&self) -> Option<Sources> {
        self.sources.clone().filter(|sources| sources.0.has_a_reading())
    }

    fn from_value(value: Value, folder: &Path) -> Result<Self> {
        if value["schema_version"] != SCHEMA {
            return Err(invalid(format!("a task needs \"schema_version\": \"{SCHEMA}\"")));
        }
        let mut task = Self::checked(parse::typed(value).map_err(invalid)?)?;
        let Some(provenance) = task.document.provenance.clone() else { return Ok(task) };
        let is_ours = provenance["schema_version"].as_str().is_some_and(|it| it.starts_with(PROVENANCE));
        if !is_ours && Sources::new(provenance.clone(), []).is_err() {
            // A note in the caller's own form, which only a person can check.
            let unchecked = Sources::new(json!({"params": {}}), []).map_err(invalid)?;
            return Ok(Self { sources: Some(unchecked), ..task });
        }
        for file in task.document.sources.iter_mut().flatten() {
            *file = folder.join(&*file).to_string_lossy().into_owned();
        }
        // A document that has been filed away, or that we cannot read, leaves its values to a person.
        let files = task.document.sources.iter().flatten();
        let documents = Vec::from_iter(files.filter_map(|file| intake::Document::read(file).ok()));
        let sources = Sources::new(provenance, documents.iter().map(|it| (it.sha256(), it)));
        task.with_sources(sources.map_err(invalid)?)
    }

    fn checked(document: Document) -> Result<Self> {
        check_id(&document.task_id)?;
        if document.expected_record.is_empty() {
            return Err(invalid("expected_record is empty; name the value that shows which record is open"));
        }
        if document.sources.is_some() && document.provenance.is_none() {
            return Err(invalid("sources is given without provenance"));
        }
        let (mut record, mut values) = (Params::new(), Params::new());
        for (name, value) in &document.expected_record {
            let text = value.as_str().filter(|text| !text.trim().is_empty());
            let text = text.ok_or_else(|| {
                invalid(format!("expected_record.{name} must be text in quotes, and not empty"))
            })?;
            record.insert(name.clone(), text.to_owned());
        }
        for (name, value) in &document.intended_fields {
            if record.contains_key(name) {
                return Err(invalid(format!(
                    "{name} is in expected_record and in intended_fields; keep one"
                )));
            }
            values.extend(text_of(name, value)?.map(|text| (name.clone(), text)));
        }
        Ok(Self { document, record, values, sources: None })
    }
}

/// An id names a file, so it is checked wherever it comes in.
pub(super) fn check_id(id: &str) -> Result<()> {
    let rule = "a task id is 8 to 128 letters, digits and ._:- and starts with a letter or digit";
    if verify::is_opaque_id(id) { Ok(()) } else { Err(invalid(rule)) }
}

/// `None` for a value that no check can compare.
fn text_of(name: &str, value: &Value) -> Result<Option<String>> {
    Ok(match (value, value.as_f64().filter(|_| value.is_f64())) {
        (_, Some(float)) if float.abs() >= LARGEST_EXACT => {
            return Err(invalid(format!(
                "intended_fields.{name} has too many digits for a number; put it in quotes"
            )));
        }
        (_, Some(float)) => Some(float.to_string()),
        (Value::String(text), _) => Some(text.clone()),
        (Value::Number(_) | Value::Bool(_), _) => Some(value.to_string()),
        _ => None,
    })
}

pub(super) fn invalid(why: impl ToString) -> Refusal {
    Refusal::new("task_invalid", why.to_string())
}
