//! Where records are read from: `effects:` in deploy.yaml and `verifier:` in verify.yaml.

use crate::check::ValueExpr;
use crate::is_default;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    #[default]
    None,
    Sql,
    Rest,
}

/// The keys of every kind of source, flat as in the reference. An unknown key is an error.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceConfig {
    pub kind: SourceKind,
    /// For one read. Default 5.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_s: Option<f64>,
    /// Between reads while waiting for a write. Default 0.2.
    #[serde(skip_serializing_if = "is_default")]
    pub poll_interval_s: Option<f64>,
    /// Read once more after this long, to catch a late duplicate. Default 0.
    #[serde(skip_serializing_if = "is_default")]
    pub settle_s: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub records_drop_fields: Vec<String>,

    #[serde(skip_serializing_if = "is_default")]
    pub sqlite_database: Option<String>,
    /// Absent: the checks name their tables.
    #[serde(skip_serializing_if = "is_default")]
    pub sql_query: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub sql_query_params: BTreeMap<String, ValueExpr>,

    #[serde(skip_serializing_if = "is_default")]
    pub base_url: Option<String>,
    /// Default `/api/db`.
    #[serde(skip_serializing_if = "is_default")]
    pub records_path: Option<String>,
    /// The key that holds the list. Null: the body is the list. Absent: every list in the body is a table.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "present")]
    pub records_key: Option<Option<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub path_params: BTreeMap<String, ValueExpr>,
    #[serde(skip_serializing_if = "is_default")]
    pub records_next_path: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub records_total_path: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub auth: Option<AuthRef>,
}

/// Names the environment variables that hold credentials. Exactly one form is used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthRef {
    #[serde(skip_serializing_if = "is_default")]
    pub bearer_env: Option<String>,
    /// Holds `user:password`.
    #[serde(skip_serializing_if = "is_default")]
    pub basic_env: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub header: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub value_env: Option<String>,
}

/// Tells a key set to null from a key that is absent.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}
