//! `variant-set.json`: programs for one task, of which each entry gets exactly one.

use crate::composition::Pinned;
use crate::is_default;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;

pub const VARIANT_SET_SCHEMA: &str = "openadapt.variant-set/v0";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VariantSet {
    pub schema_version: String,
    pub name: String,
    pub variants: Vec<Variant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    #[serde(flatten)]
    pub program: Pinned,
    pub when: When,
    /// The variant that it was made from. Nothing rests on it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub derived_from: Option<String>,
}

/// What must all hold for a variant to be chosen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct When {
    /// Each parameter has one of its values, exactly.
    #[serde(deserialize_with = "one_or_more")]
    pub inputs: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub theme: Option<Theme>,
    /// Whole words on the app's first screen, in any letter case.
    pub text_present: Vec<String>,
    pub text_absent: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Theme {
    Light,
    Dark,
}

/// Which variant an entry gets, or why none. It holds no value of the entry and no text of the screen.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Route {
    pub variant_set: String,
    pub variant_set_digest: String,
    /// `ROUTED` or `HALTED`.
    pub outcome: &'static str,
    /// `routed`, `no_variant_matched`, `ambiguous_variant_match` or `first_screen_unavailable`.
    pub reason: &'static str,
    pub detail: String,
    #[serde(skip_serializing_if = "is_default")]
    pub variant: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub variant_digest: Option<String>,
    pub evaluations: Vec<Evaluation>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Evaluation {
    pub variant: String,
    pub matched: bool,
    pub unmet: Vec<String>,
}

fn one_or_more<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a text in quotes, or a list of them")]
    enum Values {
        One(String),
        More(Vec<String>),
    }
    let listed = |(name, values)| match values {
        Values::One(value) => (name, vec![value]),
        Values::More(values) => (name, values),
    };
    Ok(BTreeMap::<String, Values>::deserialize(from)?.into_iter().map(listed).collect())
}
