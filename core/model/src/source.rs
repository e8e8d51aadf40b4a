//! Where records are read from: `effects:` in deploy.yaml and `verifier:` in verify.yaml.

mod secret;
mod sections;
mod transport;

pub use secret::{ConnectArgs, Secret, WITHHELD};
pub use sections::{
    AuthRef, ColumnType, Export, FieldReader, PageIdentity, ReferenceCapture, ReferenceSource, SignIn,
    SmartBackend, UiReadback,
};
pub use transport::{HttpCall, HttpReply, Transport};

use crate::check::ValueExpr;
use crate::is_default;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum SourceKind {
    #[default]
    None,
    Sql,
    Rest,
    Fhir,
    Graphql,
    File,
    Document,
    DocumentHash,
    Email,
    Export,
    Text,
    Surfaces,
    UiReadback,
    /// A plugin, or another spelling of a kind above: the verifier identity covers the spelling.
    Other(String),
}

impl SourceKind {
    const BUILT_IN: [Self; 13] = [
        Self::None,
        Self::Sql,
        Self::Rest,
        Self::Fhir,
        Self::Graphql,
        Self::File,
        Self::Document,
        Self::DocumentHash,
        Self::Email,
        Self::Export,
        Self::Text,
        Self::Surfaces,
        Self::UiReadback,
    ];

    pub fn as_str(&self) -> &str {
        match self {
            Self::None => "none",
            Self::Sql => "sql",
            Self::Rest => "rest",
            Self::Fhir => "fhir",
            Self::Graphql => "graphql",
            Self::File => "file",
            Self::Document => "document",
            Self::DocumentHash => "document-hash",
            Self::Email => "email",
            Self::Export => "export",
            Self::Text => "text",
            Self::Surfaces => "surfaces",
            Self::UiReadback => "ui_readback",
            Self::Other(name) => name,
        }
    }

    /// The same kind in its usual spelling.
    pub fn normal(&self) -> Self {
        match self.as_str().trim().to_lowercase().as_str() {
            "" => Self::None,
            "document_hash" | "doc-hash" => Self::DocumentHash,
            "ui-readback" => Self::UiReadback,
            name => name.to_owned().into(),
        }
    }
}

impl From<String> for SourceKind {
    fn from(name: String) -> Self {
        Self::BUILT_IN.into_iter().find(|kind| kind.as_str() == name).unwrap_or(Self::Other(name))
    }
}

impl From<SourceKind> for String {
    fn from(kind: SourceKind) -> Self {
        kind.as_str().to_owned()
    }
}

/// The keys of every kind of source, flat as in the reference. An unknown key is an error.
/// `docs/record-sources.md` gives each one's default.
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
    /// Fields to mask where a verdict shows records.
    #[serde(skip_serializing_if = "is_default")]
    pub evidence_redact_fields: Vec<String>,
    /// When set, all other fields are masked.
    #[serde(skip_serializing_if = "is_default")]
    pub evidence_keep_fields: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub verify_tls: Option<bool>,
    /// Certificates to trust in place of the system's.
    #[serde(skip_serializing_if = "is_default")]
    pub ca_file: Option<String>,

    #[serde(skip_serializing_if = "is_default")]
    pub sqlite_database: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub sql_driver: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub sql_connect_args: ConnectArgs,
    #[serde(skip_serializing_if = "is_default")]
    pub sql_password_env: Option<String>,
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
    /// The HTTP status by which an endpoint for one record says that there is none.
    #[serde(skip_serializing_if = "is_default")]
    pub absent_status: Option<u16>,
    #[serde(skip_serializing_if = "is_default")]
    pub auth: Option<AuthRef>,
    /// Sent with every request. Only code can set these; no file holds them.
    #[serde(skip)]
    pub headers: BTreeMap<String, Secret>,
    /// Only code can set this either.
    #[serde(skip)]
    pub transport: Option<Transport>,

    #[serde(skip_serializing_if = "is_default")]
    pub resource_type: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub search_params: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub search_param_exprs: BTreeMap<String, ValueExpr>,
    #[serde(skip_serializing_if = "is_default")]
    pub field_paths: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub access_token: Option<Secret>,
    #[serde(skip_serializing_if = "is_default")]
    pub access_token_env: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub smart_backend: Option<SmartBackend>,

    #[serde(skip_serializing_if = "is_default")]
    pub graphql_query: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub graphql_variables: BTreeMap<String, ValueExpr>,
    #[serde(skip_serializing_if = "is_default")]
    pub graphql_records_path: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub graphql_freshness_field: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub graphql_freshness_window_s: Option<f64>,

    #[serde(skip_serializing_if = "is_default")]
    pub root: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub file_pattern: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub file_min_size: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub file_mtime_window_s: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub file_content_probe: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub glob: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub mail_pattern: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub document_format: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub document_field_paths: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub document_text_pattern: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub export: Export,

    /// Several sources, each read as the table of its name.
    #[serde(skip_serializing_if = "is_default")]
    pub surfaces: BTreeMap<String, SourceConfig>,
    #[serde(skip_serializing_if = "is_default")]
    pub ui_readback: Option<UiReadback>,

    /// This key and the next two are for plugins.
    #[serde(skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, serde_json::Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub option_params: BTreeMap<String, ValueExpr>,
    #[serde(skip_serializing_if = "is_default")]
    pub secret_env: BTreeMap<String, String>,
}

/// Tells a key set to null from a key that is absent.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}
