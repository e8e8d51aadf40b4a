//! The questions that a bundle leaves open, and their answers.

use super::Question;
use crate::error::{Result, invalid};
use oaf_engine::induce::{answer, questions};
use oaf_engine::text::quoted;
use oaf_model::workflow::Workflow;
use oaf_store::bundle;
use serde_json::json;
use std::path::Path;

/// A bundle's program, with the answers that have been given. Nothing is on disk until [`Self::write`].
pub struct Disambiguation {
    program: Workflow,
    /// All that were asked, to tell a question that has been settled from a mistyped one.
    asked: Vec<Question>,
}

impl Disambiguation {
    pub fn of(folder: impl AsRef<Path>) -> Result<Self> {
        let read = bundle::read(folder.as_ref()).map_err(invalid)?;
        if read.composed.is_some() {
            return Err(invalid("this bundle is made of others; name one of them"));
        }
        let asked = questions(&Workflow { notes: Vec::new(), ..read.workflow.clone() });
        Ok(Self { program: read.workflow, asked })
    }

    /// Those that are still open.
    pub fn questions(&self) -> Vec<Question> {
        questions(&self.program)
    }

    /// `key` is that of one of the question's options.
    pub fn answer(&mut self, id: &str, key: &str) -> Result<()> {
        let Some(question) = self.asked.iter().find(|question| question.id == id) else {
            return Err(invalid(format!("this bundle has no question {}", quoted(id))));
        };
        answer(&mut self.program, question, key).map_err(invalid)
    }

    /// Replaces the program in `folder`, and leaves its other files.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<()> {
        if self.program.is_anchored() {
            return Err(invalid("this bundle is in the Python package's format; record the task again"));
        }
        let mut program =
            json!(Workflow { program_format: self.program.least_format(), ..self.program.clone() });
        oaf_store::edit::write(folder.as_ref(), None, &mut program, true).map_err(invalid)
    }
}
