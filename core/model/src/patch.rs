//! A site patch: which controls a repair used, with no text at all.

use serde::{Deserialize, Serialize};

pub const PATCH_SCHEMA: &str = "openadapt-flow.site-patch/v1";
pub const MOST_CHANGES: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    pub schema: String,
    /// Random, so that marks cannot be compared from one patch to another.
    pub salt: u32,
    pub changes: Vec<Change>,
    pub key_id: String,
    pub signature: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    /// The control that a step lost. Absent when `control` dismisses a notice.
    pub lost: Option<Marks>,
    /// It takes the lost one's place, or leads to it.
    pub control: Marks,
}

/// One byte of a salted hash for each signal that a control has. That tells it from its few neighbours, while
/// one in 256 of all texts fits it, so none can be read back. Even a role or a tag may carry an author's words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Marks {
    pub role: Option<u8>,
    pub name: Option<u8>,
    pub id: Option<u8>,
    pub test_id: Option<u8>,
    pub field: Option<u8>,
    pub icon: Option<u8>,
    pub class: Option<u8>,
    pub path: Option<u8>,
}
