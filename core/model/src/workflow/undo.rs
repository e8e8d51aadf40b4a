//! How a save is taken back, and how a later step knows the rows that a save wrote.

use super::{ParamSpec, Step};
use crate::check::{Audit, Effect};
use crate::target::Banner;
use crate::traffic::Traffic;
use crate::{Params, is_default};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A small program, with one save, that takes back one save of its bundle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UndoStep {
    pub id: String,
    /// The id of the save.
    pub undoes: String,
    /// What a person reads before approving.
    pub intent: String,
    /// `demonstration`, `hand_written` or `synthesized`.
    pub source: String,
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "is_default")]
    pub restore: Option<Restore>,
    /// Set by `undo propose`.
    #[serde(skip_serializing_if = "is_default")]
    pub proposal: Option<UndoProposal>,
    pub traffic: Traffic,
    #[serde(skip_serializing_if = "is_default")]
    pub banners: Vec<Banner>,
    pub param_specs: BTreeMap<String, ParamSpec>,
    #[serde(skip_serializing_if = "is_default")]
    pub secret_params: Vec<String>,
    /// For each of its parameters that restores nothing, the run's parameter whose value it takes.
    pub takes: Params,
}

impl UndoStep {
    pub fn awaits_acceptance(&self) -> bool {
        self.proposal.as_ref().is_some_and(|proposal| proposal.approved_by.is_none())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Restore {
    /// Each field that the save changed, and the parameter that takes its earlier value.
    pub fields: Params,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UndoProposal {
    pub candidate_source: String,
    pub approved_by: Option<String>,
    pub approved_at: Option<String>,
}

/// What a confirmed save wrote, as its ledger entries say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    /// With every value a literal.
    pub effects: Vec<Effect>,
    pub audit: Option<Audit>,
    /// The ledger's names for its rows, and for the states in which it left them.
    pub rows: Vec<String>,
}

/// A row that a save adds and a later step works on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NewRow {
    pub table: String,
    pub key: String,
    /// Later steps use the row's key like a parameter of this name.
    pub name: String,
}
