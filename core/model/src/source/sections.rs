//! The parts of a source's config that have keys of their own.

use crate::check::ValueExpr;
use crate::is_default;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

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

/// SMART Backend Services: an access token in exchange for a signed assertion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SmartBackend {
    pub client_id: String,
    pub scope: String,
    /// Absent: from the server's `.well-known/smart-configuration`.
    pub token_url: Option<String>,
    pub kid: Option<String>,
    /// RS384 or ES384. Absent: the one that fits the key.
    pub alg: Option<String>,
    pub private_key_file: Option<String>,
    pub private_key_env: Option<String>,
    pub private_key_password_env: Option<String>,
    pub jwks_file: Option<String>,
    pub jku: Option<String>,
    #[serde(default = "ten_seconds")]
    pub timeout_s: f64,
    #[serde(default = "crate::yes")]
    pub verify_tls: bool,
}

/// Reading the record's page in a second signed-in browser.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UiReadback {
    /// `{name}` takes a value from `url_params`.
    pub record_url: String,
    #[serde(default)]
    pub url_params: BTreeMap<String, ValueExpr>,
    pub sign_in: SignIn,
    pub ready_selector: String,
    pub not_found_selector: Option<String>,
    pub empty_selector: Option<String>,
    pub row_selector: String,
    pub fields: BTreeMap<String, FieldReader>,
    pub identity: PageIdentity,
    #[serde(skip_serializing_if = "is_default")]
    pub reference: Option<ReferenceCapture>,
    /// The posts that the page makes in order to read.
    #[serde(default)]
    pub read_post_paths: Vec<String>,
    /// A text that ends in one of these was cut short, so it proves nothing.
    #[serde(default = "ellipses")]
    pub truncation_markers: Vec<String>,
    #[serde(default = "fifteen_seconds")]
    pub navigation_timeout_s: f64,
    #[serde(default = "chromium")]
    pub browser: String,
    #[serde(default = "crate::yes")]
    pub headless: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub url: String,
    pub username_selector: String,
    pub password_selector: String,
    pub submit_selector: String,
    pub signed_in_selector: String,
    pub username_env: String,
    pub password_env: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldReader {
    /// Within the row. Empty: the row itself.
    pub selector: String,
    pub attribute: Option<String>,
    pub date_format: Option<String>,
    pub casefold: bool,
}

/// Where the page says whose record it shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PageIdentity {
    pub reader: FieldReader,
    pub value: Option<ValueExpr>,
    pub field: Option<String>,
}

/// A number that the app gives a new record, which `record_url` needs as `url_param`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReferenceCapture {
    pub url_param: String,
    #[serde(default)]
    pub source: ReferenceSource,
    pub pattern: String,
    pub region: Option<[i64; 4]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReferenceSource {
    #[default]
    Url,
    Screen,
}

/// How to read an exported file, where the file itself does not say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Export {
    /// csv, json, jsonl, xml or xlsx. Absent: by the file's name.
    #[serde(skip_serializing_if = "is_default")]
    pub format: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub encoding: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub delimiter: Option<char>,
    #[serde(skip_serializing_if = "is_default")]
    pub sheet: Option<String>,
    /// Counted from 1.
    #[serde(skip_serializing_if = "is_default")]
    pub header_row: Option<usize>,
    /// Rows at the end that are not records.
    #[serde(skip_serializing_if = "is_default")]
    pub footer_rows: Option<usize>,
    /// Columns that must be there, and what they hold.
    #[serde(skip_serializing_if = "is_default")]
    pub columns: BTreeMap<String, ColumnType>,
    #[serde(skip_serializing_if = "is_default")]
    pub decimal_mark: Option<char>,
    /// As in strftime, such as `%d/%m/%Y`.
    #[serde(skip_serializing_if = "is_default")]
    pub date_format: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnType {
    Text,
    Number,
    Date,
}

fn ten_seconds() -> f64 {
    10.0
}

fn fifteen_seconds() -> f64 {
    15.0
}

fn chromium() -> String {
    "chromium".to_owned()
}

fn ellipses() -> Vec<String> {
    vec!["…".to_owned(), "...".to_owned()]
}
