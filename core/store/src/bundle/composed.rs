//! A bundle of bundles: `composition.json`, and a whole copy of each child under `children/`.

use super::pinned::{self, PROCESS, VARIANT_SET};
use super::{Bundle, confined, hash, parameter_schema};
use crate::files::{self, cannot};
use crate::{StoreError, folder, vault};
use oaf_engine::chain;
use oaf_model::composition::Composition;
use oaf_model::parse;
use oaf_model::variants::VariantSet;
use oaf_model::workflow::{Manifest, Workflow};
use serde_json::json;
use std::io;
use std::path::{Path, PathBuf};

pub const COMPOSITION: &str = "composition.json";
const MOST_DEPTH: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Composed {
    /// Empty for a set of variants.
    pub plan: Composition,
    /// In the plan's order, or the set's.
    pub programs: Vec<Workflow>,
    /// Set if a run makes only one of them.
    pub variants: Option<VariantSet>,
}

pub fn is_composed(dir: &Path) -> bool {
    [COMPOSITION, PROCESS, VARIANT_SET].iter().any(|name| files::exists(&dir.join(name)))
        && !files::exists(&dir.join(super::WORKFLOW))
}

pub(super) fn read(dir: &Path) -> Result<Bundle, StoreError> {
    confined::check_program(dir)?;
    let bundle = if files::exists(&dir.join(COMPOSITION)) {
        copies(dir, file(&dir.join(COMPOSITION))?)
    } else if dir.join(PROCESS).is_file() {
        pinned::process(dir, &file(&dir.join(PROCESS))?)
    } else {
        pinned::variant_set(dir, &file(&dir.join(VARIANT_SET))?)
    };
    bundle.map_err(cannot("use the bundle", dir))
}

fn file<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, StoreError> {
    parse::file(&files::read(path, parse::MAX_BYTES).map_err(cannot("read", path))?)
        .map_err(cannot("read", path))
}

fn copies(dir: &Path, plan: Composition) -> Result<Bundle, String> {
    let plan = chain::sorted(plan)?;
    if let Some(child) = plan.children.iter().find(|child| child.bundle != chain::folder_of(&child.name)) {
        return Err(format!("the child {} must be kept in children/ under its own name", child.name));
    }
    for child in &plan.children {
        confined::check_inside(dir, Path::new(&child.bundle)).map_err(|why| why.to_string())?;
    }
    let programs =
        plan.children.iter().map(|child| program(&dir.join(&child.bundle))).collect::<Result<_, _>>()?;
    join(plan, programs)
}

/// A child cannot itself be made of others.
pub(super) fn program(dir: &Path) -> Result<Workflow, String> {
    let bundle = super::workflow_bytes(dir).and_then(|bytes| super::read_with(dir, &bytes));
    bundle.map(|bundle| bundle.workflow).map_err(|why| why.0)
}

/// Its digest covers the plan and each child's digest.
pub(super) fn join(plan: Composition, programs: Vec<Workflow>) -> Result<Bundle, String> {
    let workflow = chain::whole(&plan, &programs.iter().collect::<Vec<_>>())?;
    let covered = json!([plan, programs.iter().map(Workflow::digest).collect::<Vec<_>>()]);
    Ok(describe(workflow, &covered, Composed { plan, programs, variants: None }))
}

pub(super) fn describe(mut workflow: Workflow, covered: &serde_json::Value, composed: Composed) -> Bundle {
    let digest = hash(covered);
    workflow.manifest = Some(Manifest { content_digest: digest.clone(), ..Manifest::default() });
    Bundle {
        contract_sha256: digest,
        parameter_schema_sha256: hash(&parameter_schema(&workflow)),
        workflow,
        composed: Some(composed),
    }
}

/// Copies `children`, in the plan's order, into a new or empty folder.
pub fn write_composed(dir: &Path, plan: Composition, children: &[PathBuf]) -> Result<Bundle, StoreError> {
    folder::check_free(dir)?;
    let programs = children.iter().map(|child| program(child)).collect::<Result<_, _>>();
    programs.and_then(|programs| join(plan.clone(), programs)).map_err(StoreError)?;
    let mut copies = Vec::new();
    for (child, from) in plan.children.iter().zip(children) {
        let files = contents(from).map_err(cannot("copy", from))?;
        copies.extend(files.into_iter().map(|(name, bytes)| (Path::new(&child.bundle).join(name), bytes)));
    }
    // The plan comes last, so a folder that has one is whole.
    copies.push((COMPOSITION.into(), files::pretty(&plan)?));
    super::write_files(dir, &copies, children.iter().any(|child| vault::is_sealed(child)))?;
    read(dir)
}

/// Each file's path within `dir`, and its bytes.
pub fn contents(dir: &Path) -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
    confined::check(dir, |_| true)?;
    let (mut found, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        if folder.components().count() > MOST_DEPTH {
            return Err(io::Error::other("its folders are nested too deeply"));
        }
        for name in vault::names(&dir.join(&folder)).map_err(io::Error::other)? {
            let name = folder.join(name);
            let path = dir.join(&name);
            match path.is_dir() && !path.is_symlink() {
                true => folders.push(name),
                false => found.push((name, files::read(&path, parse::MAX_BYTES)?)),
            }
        }
    }
    found.sort();
    Ok(found)
}
