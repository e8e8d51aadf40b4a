//! `composition.json`: programs that run as one, in order, each on its own app and record source.

use serde::{Deserialize, Serialize};

pub const COMPOSITION_SCHEMA: &str = "openadapt.composition/v1";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Composition {
    pub schema_version: String,
    pub name: String,
    pub children: Vec<Child>,
    pub handoffs: Vec<Handoff>,
    /// The reference's note of a certification. Nothing rests on it.
    #[serde(skip_serializing)]
    pub provenance: serde_json::Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Child {
    pub name: String,
    /// `children/NAME`.
    pub bundle: String,
    /// The reference's label. The child's own deploy file decides.
    #[serde(skip_serializing)]
    pub surface: Option<String>,
    pub after: Vec<String>,
    pub allowed_halt_classes: Vec<String>,
}

/// A value that one child's save confirmed, as a later child's parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handoff {
    pub from_child: String,
    /// A parameter that its record check compares, or `[TABLE.]COLUMN` of the row that it wrote.
    pub source: String,
    pub to_child: String,
    pub target: String,
}
