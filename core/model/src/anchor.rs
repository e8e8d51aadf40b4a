//! What a step of the reference's own bundles says about its target and its screen.
//!
//! These are read from `workflow.json` with its nulls left out, and never written back.

use serde::{Deserialize, Serialize};

/// The parts of such a step that [`crate::workflow::Step`] has no place for.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Anchored {
    /// Absent: the step acts on whatever has the focus.
    pub anchor: Option<Anchor>,
    pub expect: Vec<Postcondition>,
    pub wait_until: Option<Predicate>,
    pub guard: Option<Guard>,
    pub selection_commit_key: Option<String>,
    /// Set on a step that gives no input to any control: how far it scrolls, which may be not at all.
    #[serde(skip)]
    pub scroll: Option<[i32; 2]>,
    /// The bundle calls it irreversible, as it does every "Next" and "Add".
    #[serde(skip)]
    pub may_write: bool,
    /// On the save: the weakest tier of record source that the bundle accepts.
    #[serde(skip)]
    pub weakest_tier: Option<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Anchor {
    pub structural: Locator,
    pub ocr_text: String,
    /// The file of the target's picture, which was cut from `region`.
    pub template: String,
    pub region: [i64; 4],
    pub click_point: [i64; 2],
    /// The file of a picture of what names the record, cut from `identifier_region`.
    pub identifier_crop: String,
    pub identifier_region: [i64; 4],
    pub landmarks: Vec<Landmark>,
    pub identity_template: IdentityTemplate,
    /// This and the next three are set only in a bundle whose identities are not hashed.
    pub structured_identity: String,
    pub structured_row: Option<bool>,
    pub record_key: String,
    pub context_text: String,
    #[serde(skip)]
    pub template_png: Vec<u8>,
    #[serde(skip)]
    pub identifier_png: Vec<u8>,
    /// The next step types, and this one cannot write.
    #[serde(skip)]
    pub is_a_field: bool,
}

impl Anchor {
    pub fn has_exact_identity(&self) -> bool {
        !(self.identity_template.structured.is_empty() && self.structured_identity.is_empty())
    }

    /// Whether its identity is a record's row, and not a field's label. `None` in older bundles.
    pub fn is_in_a_row(&self) -> Option<bool> {
        self.identity_template.structured_row.or(self.structured_row)
    }

    /// Whether the bundle says which record's row this is.
    pub fn names_a_row(&self) -> bool {
        let is_a_field = ["textbox", "combobox"].contains(&self.structural.role.as_str());
        self.has_exact_identity() && self.is_in_a_row().unwrap_or(!is_a_field)
    }
}

/// A text near the target, and the way from its middle to the click.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Landmark {
    pub ocr_text: String,
    pub dx_px: Option<i32>,
    pub dy_px: Option<i32>,
}

/// An empty part is not used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Locator {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub selector: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub frame_path: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub role: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
}

/// Keyed hashes of what stood beside the target.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct IdentityTemplate {
    /// In hex. Empty when the key is kept in the environment.
    pub salt: String,
    pub structured: String,
    pub structured_params: Vec<String>,
    pub structured_row: Option<bool>,
    pub record_key: String,
    pub tokens: Vec<Token>,
    #[serde(skip)]
    pub key: Vec<u8>,
}

/// One word that OCR read beside the target.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Token {
    #[serde(rename = "r")]
    pub exact: String,
    /// With the characters that OCR confuses made equal.
    #[serde(rename = "c")]
    pub folded: String,
    #[serde(rename = "n")]
    pub length: usize,
    #[serde(rename = "idsh")]
    pub is_an_id: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Postcondition {
    pub kind: String,
    #[serde(default)]
    pub text: String,
    #[serde(default)]
    pub field_selector: String,
    pub param: Option<String>,
    #[serde(default = "crate::check::five_seconds")]
    pub timeout_s: f64,
    /// Of `region_stable`: the place, the file of its picture, its hash in hex, and how many bits of that may differ.
    pub region: Option<[i64; 4]>,
    #[serde(default)]
    pub template: String,
    #[serde(default)]
    pub phash: String,
    pub phash_tolerance: Option<i64>,
    #[serde(skip)]
    pub template_png: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Guard {
    pub predicate: Predicate,
    #[serde(default)]
    pub on_unmet: OnUnmet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnUnmet {
    #[default]
    Halt,
    Skip,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Predicate {
    pub kind: PredicateKind,
    pub anchor: Option<Anchor>,
    #[serde(default)]
    pub text: String,
    #[serde(default)]
    pub param: String,
    #[serde(default)]
    pub value: String,
    #[serde(default)]
    pub operands: Vec<Predicate>,
    #[serde(default = "crate::check::five_seconds")]
    pub timeout_s: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PredicateKind {
    AnchorResolves,
    TextPresent,
    TextAbsent,
    ParamEquals,
    And,
    Or,
    Not,
}
