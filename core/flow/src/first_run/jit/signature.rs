//! What a cached program is for. Only an exact match is a hit.

use crate::error::{Result, invalid};
use oaf_model::{Params, canon};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const TYPES: [&str; 4] = ["string", "integer", "number", "boolean"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Signature {
    pub task_id: String,
    /// Each parameter's type: `string`, `integer`, `number` or `boolean`.
    pub params: Params,
    /// The digest of the only record check that is accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record_check: Option<String>,
    /// The only app that is accepted: its origin, and `#version` if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
}

impl Signature {
    /// The task's id, and a digest of the whole signature.
    pub fn key(&self) -> Result<String> {
        super::super::compiler::check_task_id(&self.task_id)?;
        for (name, kind) in &self.params {
            crate::compile::check_param_name(name)?;
            if name == "request_id" {
                return Err(invalid("the parameter name request_id is reserved; choose another"));
            }
            if !TYPES.contains(&kind.as_str()) {
                return Err(invalid(format!(
                    "the type of {name} is {kind}, and must be one of {}",
                    TYPES.join(", ")
                )));
            }
        }
        Ok(format!("{}-{:.12}", self.task_id, canon::sha256(canon::ascii(&json!(self)))))
    }

    /// `values` as the text that a run enters.
    pub fn validate(&self, values: &Value) -> Result<Params> {
        let given = values.as_object().ok_or_else(|| invalid("parameters are names with values"))?;
        if let Some(name) = given.keys().find(|name| !self.params.contains_key(*name)) {
            return Err(invalid(format!(
                "unknown parameter {name:?}; this task takes {}",
                json!(self.params)
            )));
        }
        let text = |(name, kind): (&String, &String)| match (kind.as_str(), given.get(name)) {
            ("string", Some(Value::String(text))) => Ok((name.clone(), text.clone())),
            ("integer", Some(value)) if value.is_i64() || value.is_u64() => {
                Ok((name.clone(), value.to_string()))
            }
            ("number", Some(value @ Value::Number(_))) | ("boolean", Some(value @ Value::Bool(_))) => {
                Ok((name.clone(), value.to_string()))
            }
            (_, None) => Err(invalid(format!("missing parameter {name:?}"))),
            _ => Err(invalid(format!("parameter {name:?} must be of the type {kind}"))),
        };
        self.params.iter().map(text).collect()
    }
}
