//! What leaves the browser, and the shapes that the fence sorts it by.

use crate::check::ValueExpr;
use crate::is_default;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A request, taken apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub method: String,
    pub origin: String,
    /// Decoded path segments.
    pub path: Vec<String>,
    /// Query and body together, in order. JSON members have dotted names such as `lines.0.code`.
    pub fields: Vec<(String, Value)>,
    /// It loads a page, as a submitted form does.
    pub navigation: bool,
    /// In a recording: how a script sent it.
    #[serde(skip_serializing_if = "is_default")]
    pub wire: Option<Box<crate::direct::Wire>>,
}

/// A kind of request seen in the demonstration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shape {
    pub method: String,
    /// Set only when it is not the app's own origin.
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Option<String>,
    /// Such as `/patient/*/change/`, where `*` is any text within one segment, and `%2F` a slash in it.
    pub path: String,
    /// Paths that fit `path` and belong to other requests.
    #[serde(skip_serializing_if = "is_default")]
    pub except: Vec<String>,
    /// The field names it may carry, with each run of digits as `#`. Absent: any.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Option<Vec<String>>,
    /// Fields that tell it from other requests to the same path.
    #[serde(skip_serializing_if = "is_default")]
    pub marks: Vec<Mark>,
    /// What it must carry in a run.
    #[serde(skip_serializing_if = "is_default")]
    pub carries: Vec<Carried>,
    /// For a harmless shape: what it wrote in the demonstration.
    #[serde(skip_serializing_if = "is_default")]
    pub side_effect: Option<SideEffect>,
    /// For the save: what tells it from a preview or a draft that the demonstration did not show.
    #[serde(skip_serializing_if = "is_default")]
    pub usual: Option<Usual>,
    /// For the save: the page sends it whenever a field changes, so an early one is no fault.
    #[serde(skip_serializing_if = "is_default")]
    pub on_change: bool,
}

/// A write that is less than a save.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SideEffect {
    pub tables: Vec<String>,
    /// It keeps or clears a copy of the entry, rather than a log or the state of a screen.
    #[serde(skip_serializing_if = "is_default")]
    pub draft: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub phase: Phase,
}

/// When a draft's request may pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Any,
    BeforeSave,
    /// From the input that saves onwards.
    AfterSave,
}

/// The save as the demonstration sent it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Usual {
    /// Its fields and those of its form, with each run of digits as `#`.
    pub fields: Vec<String>,
    /// It loaded a page, as a submitted form does.
    #[serde(skip_serializing_if = "is_default")]
    pub form: bool,
    /// The field that names the button that was pressed.
    #[serde(skip_serializing_if = "is_default")]
    pub button: Option<String>,
}

/// A field that must be present, with this value if one is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mark {
    pub field: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Option<String>,
    /// It must be missing instead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub absent: bool,
}

/// A part of an address or a body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Slot {
    Segment(usize),
    /// `tags.#` is any one member of the list `tags`.
    Field(String),
}

/// One thing that a request must carry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Carried {
    pub at: Slot,
    pub holds: Held,
    /// It says which record is meant, so a difference is a wrong record.
    #[serde(default, skip_serializing_if = "is_default")]
    pub identity: bool,
    /// Fixed text around the value, as in `Draft of 'NAME'` or `NAME.json`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: String,
}

impl Carried {
    pub fn new(at: Slot, holds: Held, identity: bool) -> Self {
        Self { at, holds, identity, before: String::new(), after: String::new() }
    }
}

/// Where the value that a request must carry comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a program holds a few of these, and most are values")]
pub enum Held {
    Value(ValueExpr),
    /// This column of the row being changed, which the form sends back untouched.
    Stored(String),
    /// Not blank unless that column is. The demonstration left it blank, so its format is unknown.
    Kept(String),
    /// A checkbox, sent only when that column is set.
    Flag(String),
}

/// The requests that a program may make.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Traffic {
    /// Absent when the save is not a request that the browser shows; it is then fenced at the input.
    pub save: Option<Shape>,
    pub harmless: Vec<Shape>,
}
