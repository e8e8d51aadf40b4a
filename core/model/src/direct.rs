//! A save that is made by the app's own request, with no browser: a step's `api_binding`.

use crate::check::{Effect, ValueExpr};
use crate::is_default;
use crate::traffic::Carried;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

pub const PROPOSAL_FORMAT: u32 = 1;

/// Written by hand as templates, or proposed from a recording. Then the templates only describe `recorded`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ApiBinding {
    /// `rest` or `fhir` by hand, `web_form` or `web_request` from a recording. Empty: `rest`.
    #[serde(default)]
    pub kind: String,
    #[serde(default)]
    pub on_unavailable: Unavailable,
    /// Empty: `POST`.
    #[serde(default)]
    pub method: String,
    pub url_template: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub body_template: Value,
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout_s: Option<f64>,
    /// The record checks, for a step that has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub effects: Vec<Effect>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub identity: Vec<NamesTheRecord>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub recorded: Option<Recorded>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub admission: Option<Admission>,
}

/// What a run does when the request cannot be made, and nothing has been sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unavailable {
    #[default]
    Gui,
    Halt,
}

/// A parameter that the request must carry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NamesTheRecord {
    pub key: String,
    pub param: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Admission {
    pub admitted_by: String,
    pub admitted_at: String,
    /// Of the binding and the program around it, as they were shown.
    pub spec_digest: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recorded {
    pub route: Route,
    pub save: Template,
    /// The kind of each field on the save's page, by its name with `#` for digits.
    #[serde(skip_serializing_if = "is_default")]
    pub form: BTreeMap<String, String>,
    /// Untouched fields that held something. One that comes blank may be waiting for a script.
    #[serde(skip_serializing_if = "is_default")]
    pub filled: Vec<String>,
    /// The rest is for [`Route::Reads`]. How many of the program's first steps sign in.
    #[serde(skip_serializing_if = "is_default")]
    pub sign_in_steps: usize,
    /// Stands for those steps, where a script signs in.
    #[serde(skip_serializing_if = "is_default")]
    pub sign_in: Option<Template>,
    /// Tried in order, until one shows the record.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: Vec<Template>,
    /// The values that name the record.
    #[serde(skip_serializing_if = "is_default")]
    pub keys: Vec<ValueExpr>,
    /// For each step that chooses a parameter's option, the options that it had.
    #[serde(skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, Vec<crate::screen::Choice>>,
    /// The columns of each table that the save wrote to.
    #[serde(skip_serializing_if = "is_default")]
    pub columns: BTreeMap<String, Vec<String>>,
}

/// How a run gets to the save.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// Through the app's pages as the server sends them, and then their form is posted.
    #[default]
    Form,
    /// Through the same, and then the request that the page's script would make is sent.
    Pages,
    /// Scripts draw the pages, so the record is confirmed in what they read.
    Reads,
}

/// A request, with where each part comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Template {
    pub method: String,
    pub path: Vec<Source>,
    #[serde(skip_serializing_if = "is_default")]
    pub query: Vec<(String, Source)>,
    #[serde(skip_serializing_if = "is_default")]
    pub headers: Vec<(String, Source)>,
    #[serde(skip_serializing_if = "is_default")]
    pub body: Body,
    /// Of the body. JSON members have dotted names.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Vec<(String, Source)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    #[default]
    Empty,
    Form,
    Multipart,
    /// The document with each value blanked to `""`, `0`, `false` or `null`.
    Json(Value),
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Fixed(Value),
    /// A parameter, the record's key, or a column of the row being changed.
    Carried(Box<Carried>),
    /// What the step with this id enters.
    Entered(String),
    /// This field of the freshly loaded page.
    Field(String),
    Cookie(String),
    /// The page's CSRF token, from a meta tag or a hidden field.
    PageToken,
    /// The token that the sign-in gave, after the word `Bearer`.
    Bearer,
    Now(Stamp),
    /// A UUID that names this request.
    NewId,
    /// Withheld from the recording, and not known to come from anywhere.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stamp {
    Seconds,
    Milliseconds,
    Iso,
}

/// What a recording keeps about how a script sent a request. It holds no value of a token or a cookie.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wire {
    /// How many of the request's fields are its query's.
    pub query: usize,
    pub body: Body,
    pub headers: Vec<(String, Source)>,
    /// The paths that scripts had last read with no query, on the same origin.
    pub reads: Vec<Vec<String>>,
}

/// `api_proposal.json`. Nothing in it runs until it is admitted into the program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ApiProposal {
    pub proposal_format: u32,
    pub step_id: String,
    pub binding: Option<ApiBinding>,
    pub spec_digest: String,
    pub not_proposed_because: Vec<String>,
}

/// Which way a program with a binding went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Way {
    /// `direct` or `screen`.
    pub way: String,
    pub reason: String,
    /// The method and path of the direct request, once it has been made ready.
    pub request: Option<String>,
}

/// `actuation` in `deploy.yaml`: whether hand-written bindings are used, and where.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Actuation {
    pub api: bool,
    pub base_url: String,
    pub timeout_s: Option<f64>,
}
