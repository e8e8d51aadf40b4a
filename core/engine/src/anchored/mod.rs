//! Programs in the reference's own format: a step has an anchor in place of a target, and no traffic was recorded.
//!
//! [`lower`] turns such a `workflow.json` into a workflow, and [`compile`] makes one from the reference's
//! recording layout. The rest judges one look at the screen; `run/anchored` walks the steps.

pub mod compile;
pub(crate) mod expect;
pub(crate) mod find;
pub(crate) mod form;
pub(crate) mod identity;
mod likeness;
mod limits;
pub(crate) mod literals;
mod looped;
mod lower;
pub mod mine;
pub(crate) mod opened;
pub mod picture;
pub mod vision;

pub use limits::{check_file_names, check_step_count};
pub use looped::wrap_in_a_loop;
pub use lower::{SALT_VARIABLE, is_anchored, lower, steps_mut};

use crate::ports::SurfaceError;
use oaf_model::anchor::{Anchor, Locator};
use oaf_model::screen::Uid;
use oaf_model::workflow::{Action, Step, Workflow};
use serde::{Deserialize, Serialize};

/// What a surface must be able to say for such a program to run on it. Each answer is about its latest observation.
pub trait Anchors {
    /// Everything that any part of `search` may mean.
    fn find(&mut self, search: &Search) -> Result<Vec<Candidate>, SurfaceError>;
    /// What is at a point of the screenshot, then its twins in other rows.
    fn at(&mut self, point: [i64; 2]) -> Result<Vec<Candidate>, SurfaceError>;
    fn focused(&mut self) -> Result<Option<Candidate>, SurfaceError>;
    fn scroll(&mut self, by: [i32; 2]) -> Result<(), SurfaceError>;
    /// False when an observation holds no text of the screen, and no request is seen.
    fn sees_the_page(&self) -> bool {
        true
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Search {
    pub locator: Locator,
    /// All that an element says, compared on its letters and digits.
    pub text: String,
    /// Also list every cell of every row.
    pub cells: bool,
}

/// How a candidate was found, the surest way first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    #[default]
    Selector,
    Name,
    Text,
    Cell,
    Picture,
    Ocr,
    /// A field's outline, where the words around it say.
    Landmarks,
    /// It is at the same place in another row.
    Twin,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Candidate {
    pub uid: Uid,
    pub by: By,
    /// Each thing that it may be called.
    pub names: Vec<String>,
    /// What its row or field group says, for each part of it that a click may have hit. Empty: unknown.
    pub identities: Vec<String>,
    pub row: Option<Uid>,
    pub record_key: String,
    /// What OCR read in its row, if that confirmed the record.
    #[serde(skip)]
    pub read: Option<String>,
}

pub(crate) fn anchor(step: &Step) -> Option<&Anchor> {
    step.anchored.as_ref()?.anchor.as_ref()
}

/// Without the key that its identities were hashed with, a program can confirm no row.
pub fn check_salt(workflow: &Workflow) -> Result<(), String> {
    let mut templates = workflow.steps.iter().filter_map(anchor).map(|anchor| &anchor.identity_template);
    if templates.any(|one| one.key.is_empty() && !(one.structured.is_empty() && one.tokens.is_empty())) {
        return Err(format!("this bundle's identities are hashed with a key of yours; set {SALT_VARIABLE}"));
    }
    Ok(())
}

/// Whether the step acts in a record's row, and is no click into one of its fields.
pub(crate) fn opens_a_row(step: &Step) -> bool {
    anchor(step).is_some_and(|anchor| anchor.names_a_row()) && is_a_press(step)
}

/// A click on something other than a field, or Enter: an input that may send a form.
pub fn is_a_press(step: &Step) -> bool {
    match step.action {
        Action::Click | Action::DoubleClick => !["textbox", "combobox"].contains(&step.target.role.as_str()),
        Action::Key => step.key.as_deref() == Some("Enter"),
        _ => false,
    }
}

/// The steps that enter what is saved, as opposed to signing in or finding the record.
pub(crate) fn payload(workflow: &Workflow) -> Vec<&Step> {
    let steps = &workflow.steps;
    let before_save = &steps[..steps.iter().position(Step::saves).unwrap_or(steps.len())];
    let Some(last) = before_save.iter().rposition(Step::enters_a_value) else { return Vec::new() };
    // A form may itself be laid out in rows, so only the first row after a sign-in opens the record.
    let signed_in = before_save.iter().rposition(|step| step.secret).map_or(0, |at| at + 1).min(last);
    let opened = before_save[signed_in..last].iter().position(opens_a_row).map_or(0, |at| at + 1);
    before_save[signed_in + opened..].iter().filter(|step| step.enters_a_value() && !step.secret).collect()
}
