//! Drawing a program.

use crate::error::{Result, invalid};
use oaf_engine::drawing;
use oaf_store::view::program;
use std::path::Path;

/// A bundle's steps, branches and checks, as a person reviews them.
#[derive(Clone, Debug)]
pub struct Drawing(drawing::Drawing);

impl Drawing {
    /// It quotes the app's labels, and any value that the program always enters.
    pub fn of(bundle: impl AsRef<Path>) -> Result<Self> {
        Self::read(bundle.as_ref(), false)
    }

    /// Only the shape: no name, recorded text or value.
    pub fn bare(bundle: impl AsRef<Path>) -> Result<Self> {
        Self::read(bundle.as_ref(), true)
    }

    fn read(dir: &Path, is_bare: bool) -> Result<Self> {
        let bundle = oaf_store::bundle::read(dir).map_err(invalid)?;
        let mut drawing = drawing::Drawing::of(&bundle.workflow, &bundle.programs(), is_bare);
        if let Some(composed) = &bundle.composed {
            drawing.as_a_chain(&composed.plan);
            composed.variants.iter().for_each(|set| drawing.as_variants(set));
        }
        Ok(Self(drawing))
    }

    /// One page that loads nothing and has no script.
    pub fn html(&self) -> String {
        program::page(&self.0)
    }

    pub fn mermaid(&self) -> String {
        program::mermaid(&self.0)
    }

    /// `nodes` and `edges`.
    pub fn json(&self) -> String {
        program::json(&self.0)
    }
}
