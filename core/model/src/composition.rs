//! `composition.json`: programs that run as one, in order, each on its own app and record source.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

pub const COMPOSITION_SCHEMA: &str = "openadapt.composition/v1";
pub const PROCESS_SCHEMAS: [&str; 2] = ["openadapt.process-contract/v0", "openadapt.process-contract/v1"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Composition {
    pub schema_version: String,
    pub name: String,
    pub children: Vec<Child>,
    pub handoffs: Vec<Handoff>,
    /// The reference's note of a certification. Nothing rests on it.
    #[serde(skip_serializing)]
    pub provenance: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Child {
    pub name: String,
    /// `children/NAME`, unless it is the child of a [`Process`].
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

/// `process-contract.json`: the same, with each child left where it is and pinned by its digest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Process {
    pub schema_version: String,
    pub name: String,
    pub children: Vec<Pinned>,
    pub after: BTreeMap<String, Vec<String>>,
    pub handoffs: Vec<Handoff>,
    pub allow_halt: BTreeMap<String, Vec<String>>,
    pub inputs: Vec<String>,
    /// These three are the reference's, and must be empty.
    #[serde(skip_serializing)]
    pub code_children: Vec<Value>,
    #[serde(skip_serializing)]
    pub human_children: Vec<Value>,
    #[serde(skip_serializing)]
    pub artifact_edges: Vec<Value>,
}

/// A bundle in a folder of its own. The reference's keys for its admission are passed over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pinned {
    pub name: String,
    /// From the folder of the file that names it.
    pub bundle: String,
    #[serde(default)]
    pub bundle_content_digest: String,
}

impl Process {
    pub fn plan(&self) -> Composition {
        let child = |Pinned { name, bundle, .. }: &Pinned| Child {
            name: name.clone(),
            bundle: bundle.clone(),
            surface: None,
            after: self.after.get(name).cloned().unwrap_or_default(),
            allowed_halt_classes: self.allow_halt.get(name).cloned().unwrap_or_default(),
        };
        Composition {
            schema_version: COMPOSITION_SCHEMA.to_owned(),
            name: self.name.clone(),
            children: self.children.iter().map(child).collect(),
            handoffs: self.handoffs.clone(),
            provenance: Value::Null,
        }
    }
}
