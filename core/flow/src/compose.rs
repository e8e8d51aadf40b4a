//! Joining bundles into one program that goes from app to app. See `docs/chains.md`.

use crate::error::{Result, invalid};
use crate::files;
use oaf_engine::chain::{folder_of, in_order};
use oaf_model::composition::{Composition, Handoff, PROCESS_SCHEMAS, Pinned, Process};
use oaf_model::parse;
use oaf_store::bundle::{self, Bundle};
use std::path::{Path, PathBuf};

/// [`Run`](crate::Run) takes the bundle that this writes like any other.
#[derive(Clone, Debug)]
#[must_use]
pub struct Compose {
    /// Its children and handoffs are filled in from those below.
    process: Process,
    children: Vec<(String, PathBuf)>,
    handoffs: Vec<(String, String)>,
    is_pinned: bool,
}

impl Compose {
    pub fn new(name: &str) -> Self {
        let process = Process {
            schema_version: PROCESS_SCHEMAS[0].to_owned(),
            name: name.to_owned(),
            ..Process::default()
        };
        Self { process, children: Vec::new(), handoffs: Vec::new(), is_pinned: false }
    }

    /// A [`pinned`](Self::pinned) plan from a process contract, whose paths lead from its own folder.
    pub fn from_process_spec(spec: impl AsRef<Path>) -> Result<Self> {
        let process: Process = files::read(spec.as_ref(), parse::file)?;
        let folder = oaf_store::files::parent(spec.as_ref());
        let children = process.children.iter().map(|it| (it.name.clone(), folder.join(&it.bundle))).collect();
        Ok(Self { process, children, handoffs: Vec::new(), is_pinned: true })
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

    /// Runs `child` after `earlier`, wherever the two were added.
    pub fn after(mut self, child: &str, earlier: &str) -> Self {
        self.process.after.entry(child.to_owned()).or_default().push(earlier.to_owned());
        self
    }

    /// Goes on without `child` if it ends so, `HALTED` or `FAILED`, and it is proven that it wrote nothing.
    pub fn allow_halt(mut self, child: &str, outcome: &str) -> Self {
        self.process.allow_halt.entry(child.to_owned()).or_default().push(outcome.to_uppercase());
        self
    }

    /// Makes it a process: the children stay where they are, each pinned by its digest, and are not copied.
    pub fn pinned(self) -> Self {
        Self { is_pinned: true, ..self }
    }

    /// Declares a parameter of a process. Writing fails unless a child takes it.
    pub fn input(mut self, name: &str) -> Self {
        self.process.inputs.push(name.to_owned());
        self
    }

    pub fn name(&self) -> &str {
        &self.process.name
    }

    /// The children's names, as they will run.
    pub fn order(&self) -> Result<Vec<String>> {
        Ok(self.copied()?.children.into_iter().map(|child| child.name).collect())
    }

    /// Writes a new or empty folder. Returns each parameter that a run takes, with the children that get it.
    pub fn write(&self, out: impl AsRef<Path>) -> Result<Vec<(String, Vec<String>)>> {
        let plan = self.copied()?;
        let bundle = if self.is_pinned {
            self.write_pinned(out.as_ref())?
        } else {
            self.write_copies(out.as_ref(), &plan)?
        };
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

    fn write_copies(&self, out: &Path, plan: &Composition) -> Result<Bundle> {
        let given = plan
            .children
            .iter()
            .filter_map(|child| self.children.iter().find(|(name, _)| *name == child.name));
        let folders: Vec<_> = given.map(|(_, folder)| folder.clone()).collect();
        bundle::write_composed(out, plan.clone(), &folders).map_err(invalid)
    }

    fn write_pinned(&self, out: &Path) -> Result<Bundle> {
        let mut pins = Vec::new();
        for (at, (name, folder)) in self.children.iter().enumerate() {
            let mut pin = bundle::pin(name, folder).map_err(invalid)?;
            // A digest that a contract states must be the bundle's.
            if let Some(stated) =
                self.process.children.get(at).filter(|it| !it.bundle_content_digest.is_empty())
            {
                pin.bundle_content_digest.clone_from(&stated.bundle_content_digest);
            }
            pins.push(pin);
        }
        bundle::write_process(out, self.contract(pins)?).map_err(invalid)
    }

    /// The plan, with each child in a folder of its own name.
    fn copied(&self) -> Result<Composition> {
        let copy = |(name, _): &(String, _)| Pinned {
            name: name.clone(),
            bundle: folder_of(name),
            ..Pinned::default()
        };
        in_order(&self.contract(self.children.iter().map(copy).collect())?).map_err(invalid)
    }

    fn contract(&self, children: Vec<Pinned>) -> Result<Process> {
        let split = |end: &str| {
            let parts = end.split_once('.').map(|(child, name)| (child.to_owned(), name.to_owned()));
            parts.ok_or_else(|| invalid(format!("each end of a handoff is CHILD.NAME, and {end:?} is not")))
        };
        let mut process = Process { children, ..self.process.clone() };
        for (from, to) in &self.handoffs {
            let ((from_child, source), (to_child, target)) = (split(from)?, split(to)?);
            process.handoffs.push(Handoff { from_child, source, to_child, target });
        }
        Ok(process)
    }
}
