//! Joining bundles into one program that goes from app to app. See `docs/surfaces.md`.

use crate::error::{Result, invalid};
use oaf_engine::chain::folder_of;
use oaf_model::composition::{COMPOSITION_SCHEMA, Child, Composition, Handoff};
use std::path::{Path, PathBuf};

/// [`Run`](crate::Run) takes the bundle that this writes like any other.
#[derive(Clone, Debug)]
#[must_use]
pub struct Compose {
    name: String,
    children: Vec<(String, PathBuf)>,
    handoffs: Vec<(String, String)>,
}

impl Compose {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), children: Vec::new(), handoffs: Vec::new() }
    }

    /// Children run in the order in which they are added. Parameters of the same name are one parameter.
    pub fn child(mut self, name: &str, bundle: impl Into<PathBuf>) -> Self {
        self.children.push((name.to_owned(), bundle.into()));
        self
    }

    /// `from` is `CHILD.PARAMETER`, or `CHILD.[TABLE.]COLUMN` of the row that it wrote. `to` is `CHILD.PARAMETER`.
    pub fn handoff(mut self, from: &str, to: &str) -> Self {
        self.handoffs.push((from.to_owned(), to.to_owned()));
        self
    }

    /// Writes a new or empty folder. Returns each parameter that a run takes, with the children that get it.
    pub fn write(&self, out: impl AsRef<Path>) -> Result<Vec<(String, Vec<String>)>> {
        let split = |end: &str| {
            let parts = end.split_once('.').map(|(child, name)| (child.to_owned(), name.to_owned()));
            parts.ok_or_else(|| invalid(format!("each end of a handoff is CHILD.NAME, and {end:?} is not")))
        };
        let handoff = |(from, to): &(String, String)| {
            let ((from_child, source), (to_child, target)) = (split(from)?, split(to)?);
            Ok(Handoff { from_child, source, to_child, target })
        };
        let child = |(name, _): &(String, _)| Child {
            name: name.clone(),
            bundle: folder_of(name),
            ..Child::default()
        };
        let plan = Composition {
            schema_version: COMPOSITION_SCHEMA.to_owned(),
            name: self.name.clone(),
            children: self.children.iter().map(child).collect(),
            handoffs: self.handoffs.iter().map(handoff).collect::<Result<_>>()?,
            ..Composition::default()
        };
        let folders: Vec<_> = self.children.iter().map(|(_, folder)| folder.clone()).collect();
        let bundle =
            oaf_store::bundle::write_composed(out.as_ref(), plan.clone(), &folders).map_err(invalid)?;
        let takers = |param: &String| {
            let is_handed =
                |child: &String| plan.handoffs.iter().any(|it| it.to_child == *child && it.target == *param);
            let all = plan.children.iter().map(|child| &child.name).zip(bundle.programs());
            let taking =
                all.filter(|(child, program)| program.param_specs.contains_key(param) && !is_handed(child));
            (param.clone(), taking.map(|(child, _)| child.clone()).collect())
        };
        Ok(bundle.workflow.param_specs.keys().map(takers).collect())
    }
}
