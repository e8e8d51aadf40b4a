//! `workflow.json`: the reference's schema 2, plus optional fields of ours under `program_format`.

mod for_each;
mod graph;
mod undo;

pub use for_each::{ForEach, Relation};
pub use graph::{Column, LINE, LINE_FROM_ONE, Otherwise, When};
pub use undo::{NewRow, Restore, UndoProposal, UndoStep, Written};

use crate::check::{Audit, Effect, Risk};
use crate::target::{Shown, Target};
use crate::traffic::Traffic;
use crate::widget::Widget;
use crate::{Params, is_default};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const SCHEMA_VERSION: u32 = 2;
/// The version of the fields that we add to the schema.
pub const PROGRAM_FORMAT: u32 = 2;
/// That of a program with several saves, or aimed at a run's rows. An earlier release must not run it.
const SEVERAL_SAVES_FORMAT: u32 = 3;
/// That of a program for a desktop window.
const WINDOW_FORMAT: u32 = 4;
/// That of a program that is more than one line of screen steps.
pub const NEWEST_PROGRAM_FORMAT: u32 = 5;

/// A compiled program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workflow {
    pub schema_version: u32,
    /// Zero in a bundle that the reference wrote.
    pub program_format: u32,
    pub name: String,
    pub recording_id: String,
    pub created_at: String,
    pub viewport: Option<[u32; 2]>,
    /// The demonstration's values.
    pub params: Params,
    pub param_specs: BTreeMap<String, ParamSpec>,
    pub secret_params: Vec<String>,
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "is_default")]
    pub traffic: Traffic,
    /// What `compile` could not tie to a check, in plain words.
    #[serde(skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    /// Dismissed whenever they show.
    #[serde(skip_serializing_if = "is_default")]
    pub banners: Vec<crate::target::Banner>,
    /// `agent_run` in a program that an agent showed, which runs only once it is admitted.
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Option<String>,
    /// Set if it runs in a desktop window.
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<crate::window::WindowSpec>,
    /// Set if the whole program is run for each row of a list.
    #[serde(skip_serializing_if = "is_default")]
    pub for_each: Option<ForEach>,
    #[serde(skip_serializing_if = "is_default")]
    pub data_sources: BTreeMap<String, Relation>,
    /// Never run unless a person asks.
    #[serde(skip_serializing_if = "is_default")]
    pub undo_steps: Vec<UndoStep>,
    #[serde(skip_serializing_if = "is_default")]
    pub manifest: Option<Manifest>,
}

impl Workflow {
    /// The first step that saves.
    pub fn save_step(&self) -> Option<&Step> {
        self.steps.iter().find(|step| step.saves())
    }

    /// The oldest format that can hold it.
    pub fn least_format(&self) -> u32 {
        if self.steps.iter().any(|step| step.api_binding.is_some()) {
            return NEWEST_PROGRAM_FORMAT;
        }
        let is_newer = |step: &Step| step.traffic.is_some() || step.undoes.is_some();
        match self.window {
            _ if self.steps.iter().any(Step::forks) => NEWEST_PROGRAM_FORMAT,
            _ if self.for_each.is_some() => NEWEST_PROGRAM_FORMAT,
            Some(_) => WINDOW_FORMAT,
            None if self.steps.iter().any(is_newer) => SEVERAL_SAVES_FORMAT,
            None => PROGRAM_FORMAT,
        }
    }

    /// Whether it is in the reference's own format, with anchors and no recorded traffic.
    pub fn is_anchored(&self) -> bool {
        self.steps.iter().any(|step| step.anchored.is_some())
    }

    pub fn digest(&self) -> &str {
        self.manifest.as_ref().map_or("", |manifest| &manifest.content_digest)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParamSpec {
    pub name: String,
    #[serde(rename = "type", default)]
    pub kind: ParamKind,
    #[serde(default)]
    pub example: Option<String>,
    #[serde(default = "crate::yes")]
    pub required: bool,
    #[serde(default)]
    pub choices: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ParamKind {
    #[default]
    String,
    Date,
    Enum,
    Number,
    Boolean,
    /// Names a record.
    EntityRef,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    Click,
    DoubleClick,
    /// Make a field hold the value.
    Type,
    /// Choose the value in a select or a radio group.
    SelectOption,
    /// Make a checkbox `true` or `false`.
    SetChecked,
    Key,
    /// Always implied, since each step brings its own control into view.
    Scroll,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub id: String,
    pub intent: String,
    pub action: Action,
    /// The value, unless `param` names one.
    pub text: Option<String>,
    pub param: Option<String>,
    pub secret: bool,
    /// Set if not every run takes it, or not just once.
    #[serde(skip_serializing_if = "is_default")]
    pub when: Option<When>,
    /// On the first step of a branch.
    #[serde(skip_serializing_if = "is_default")]
    pub otherwise: Option<Box<Otherwise>>,
    /// Typing adds to what the field holds, instead of replacing it.
    #[serde(skip_serializing_if = "is_default")]
    pub append: bool,
    /// A run passes over it. It keeps the place of a script's call that other steps make needless, such as a Tab.
    #[serde(skip_serializing_if = "is_default")]
    pub implied: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub field_label: Option<String>,
    pub key: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub modifiers: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub dialog: Option<Dialog>,
    pub risk: Risk,
    pub timeout_s: f64,
    pub effects: Vec<Effect>,
    pub target: Target,
    /// Set when the control takes more than a plain click or plain typing.
    #[serde(skip_serializing_if = "is_default")]
    pub widget: Option<Widget>,
    /// What to rest the pointer on, in order, while the control is not on the screen.
    #[serde(skip_serializing_if = "is_default")]
    pub hover: Vec<Target>,
    #[serde(skip_serializing_if = "is_default")]
    pub shows: Vec<Shown>,
    #[serde(skip_serializing_if = "is_default")]
    pub audit: Option<Audit>,
    /// On the save: the ids of the steps whose fields must still hold their values.
    #[serde(skip_serializing_if = "is_default")]
    pub form: Vec<String>,
    /// On a save: the inputs after it that make the app write. Its permit covers them. On the web they answer
    /// confirmations that only some records get.
    #[serde(skip_serializing_if = "is_default")]
    pub then: Vec<Step>,
    /// On each save after the first: the requests from the one before it up to its own.
    #[serde(skip_serializing_if = "is_default")]
    pub traffic: Option<Box<Traffic>>,
    /// On a save: its new rows that later steps work on.
    #[serde(skip_serializing_if = "is_default")]
    pub adds: Vec<NewRow>,
    /// On the save of an undo: the rows that it takes back, which must be as they were left.
    #[serde(skip_serializing_if = "is_default")]
    pub undoes: Option<Box<Written>>,
    /// Who showed it, in a recording that an agent led.
    #[serde(skip_serializing_if = "is_default")]
    pub actor: Option<crate::recording::Actor>,
    /// On the save: the request that stands for the screen steps.
    #[serde(skip_serializing_if = "is_default")]
    pub api_binding: Option<Box<crate::direct::ApiBinding>>,
    /// Set on every step of a bundle in the reference's own format, as it is read.
    #[serde(skip)]
    pub anchored: Option<Box<crate::anchor::Anchored>>,
}

impl Step {
    pub fn saves(&self) -> bool {
        self.risk == Risk::Irreversible
    }

    pub fn enters_a_value(&self) -> bool {
        !self.implied && matches!(self.action, Action::Type | Action::SelectOption | Action::SetChecked)
    }
}

/// A browser dialog that a step raises, and the answer given in the demonstration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dialog {
    pub response: DialogResponse,
    /// In a bundle, `*` stands for any text.
    #[serde(default)]
    pub message: String,
    /// What is typed into a prompt, unless `param` names it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub param: Option<String>,
    /// What the step raised for other records.
    #[serde(default, skip_serializing_if = "is_default")]
    pub others: Vec<Dialog>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DialogResponse {
    Accept,
    Dismiss,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub schema_version: u32,
    pub content_digest: String,
    pub file_hashes: BTreeMap<String, String>,
    pub provenance: Provenance,
    pub encrypted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub compiler_version: String,
    pub created_at: String,
}
