//! A whole program that is run once for each row of a list. Each row is a request of its own.

use crate::{Params, is_default};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForEach {
    /// Its name in `data_sources`. Where that has no rows, a run must be given a list.
    pub relation: String,
    /// A longer list is refused.
    pub max_iterations: usize,
    /// The columns that name a row. With none, its values do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Vec<String>,
    /// Each of several identical rows that the bundle holds is an entry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_identical: bool,
}

/// Rows of parameter values, each as it is to be entered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Relation {
    pub name: String,
    pub rows: Vec<Params>,
}
