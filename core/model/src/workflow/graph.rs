//! The program graph. `steps` stays one flat list, and a step that not every run takes says when it is taken.

use super::{ParamKind, Step, Workflow};
use crate::check::ValueExpr;
use crate::is_default;
use crate::traffic::{Carried, Slot};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// In a repeated step and in the checks of its values: the line's number, counting from zero.
pub const LINE: &str = "{line}";
/// The same, counting from one.
pub const LINE_FROM_ONE: &str = "{line+1}";

/// A branch is a step with a condition, and the steps right behind it that are `After` it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum When {
    /// Its control is on the screen, beside this text, in which `*` is the record's data. A field needs no text.
    Shown {
        #[serde(default, skip_serializing_if = "is_default")]
        says: String,
    },
    /// Any of these parameters is not empty.
    Given(Vec<String>),
    /// The parameter has one of `values`. A value that is not among `others` either is refused.
    Among { param: String, values: Vec<String>, others: Vec<String> },
    /// The step with this id was taken.
    After(String),
    /// Once for each line of a list parameter, from line `from` on, in turn with the steps next to it that say so too.
    EachLine {
        param: String,
        #[serde(default, skip_serializing_if = "is_default")]
        from: usize,
        /// Of the value that the step enters.
        #[serde(default, skip_serializing_if = "is_default")]
        kind: ParamKind,
    },
}

/// How the checks of the next save differ in a run that passes over a branch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Otherwise {
    /// Tables that the save then leaves alone.
    #[serde(skip_serializing_if = "is_default")]
    pub tables: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub columns: Vec<Column>,
    /// The parts of the request that then carry `carries`, or else anything.
    #[serde(skip_serializing_if = "is_default")]
    pub slots: Vec<Slot>,
    #[serde(skip_serializing_if = "is_default")]
    pub carries: Vec<Carried>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    pub table: String,
    pub name: String,
    /// What it holds instead, if that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Option<ValueExpr>,
}

impl Workflow {
    /// The parameters that a run may leave out.
    pub fn optional_params(&self) -> BTreeSet<&String> {
        let entered =
            self.steps.iter().filter(|step| step.when.is_some()).filter_map(|step| step.param.as_ref());
        entered.filter(|name| self.param_specs.get(*name).is_some_and(|spec| !spec.required)).collect()
    }
}

impl Step {
    /// Whether runs may differ at this step.
    pub fn forks(&self) -> bool {
        self.when.is_some()
            || self.then.iter().any(Self::forks)
            || self.dialog.as_ref().is_some_and(|dialog| !dialog.others.is_empty())
    }

    /// Whether it opens, or belongs to, the branch that `head` opens.
    pub fn is_in_branch(&self, head: &str) -> bool {
        self.id == head || matches!(&self.when, Some(When::After(id)) if id == head)
    }
}
