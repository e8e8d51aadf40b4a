//! A bundle of bundles: `composition.json`, and a whole copy of each child under `children/`.

use super::{Bundle, hash, parameter_schema};
use crate::files::{self, cannot};
use crate::{StoreError, folder};
use oaf_engine::chain;
use oaf_model::composition::Composition;
use oaf_model::parse;
use oaf_model::workflow::{Manifest, Workflow};
use serde_json::json;
use std::io;
use std::path::{Path, PathBuf};

pub const COMPOSITION: &str = "composition.json";
const MOST_DEPTH: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Composed {
    pub plan: Composition,
    /// In the plan's order.
    pub programs: Vec<Workflow>,
}

pub fn is_composed(dir: &Path) -> bool {
    dir.join(COMPOSITION).is_file() && !dir.join(super::WORKFLOW).exists()
}

pub(super) fn read(dir: &Path) -> Result<Bundle, StoreError> {
    let path = dir.join(COMPOSITION);
    let bytes = files::read(&path, parse::MAX_BYTES).map_err(cannot("read", &path))?;
    let plan: Composition = parse::file(&bytes).map_err(cannot("read", &path))?;
    let folders: Vec<_> = plan.children.iter().map(|child| dir.join(&child.bundle)).collect();
    join(plan, &folders).map_err(cannot("use the bundle", dir))
}

/// Its digest covers the plan and each child's digest.
fn join(plan: Composition, folders: &[PathBuf]) -> Result<Bundle, String> {
    chain::check_children(&plan)?;
    let child = |dir: &PathBuf| super::read_with(dir, &super::workflow_bytes(dir)?).map(|it| it.workflow);
    let programs = folders.iter().map(child).collect::<Result<Vec<_>, _>>().map_err(|why| why.0)?;
    let mut workflow = chain::whole(&plan, &programs.iter().collect::<Vec<_>>())?;
    let digest = hash(&json!([plan, programs.iter().map(Workflow::digest).collect::<Vec<_>>()]));
    workflow.manifest = Some(Manifest { content_digest: digest.clone(), ..Manifest::default() });
    Ok(Bundle {
        contract_sha256: digest,
        parameter_schema_sha256: hash(&parameter_schema(&workflow)),
        workflow,
        composed: Some(Composed { plan, programs }),
    })
}

/// Copies `children`, in the plan's order, into a new or empty folder.
pub fn write_composed(dir: &Path, plan: Composition, children: &[PathBuf]) -> Result<Bundle, StoreError> {
    folder::check_free(dir)?;
    join(plan.clone(), children).map_err(StoreError)?;
    let mut copies = Vec::new();
    for (child, from) in plan.children.iter().zip(children) {
        let files = contents(from).map_err(cannot("copy", from))?;
        copies.extend(files.into_iter().map(|(name, bytes)| (Path::new(&child.bundle).join(name), bytes)));
    }
    // The plan comes last, so a folder that has one is whole.
    for (name, bytes) in copies.into_iter().chain([(COMPOSITION.into(), files::pretty(&plan)?)]) {
        let path = dir.join(name);
        files::create_dir(files::parent(&path))
            .and_then(|()| files::replace(&path, &bytes))
            .map_err(cannot("write", &path))?;
    }
    read(dir)
}

/// Each file's path within `dir`, and its bytes.
pub fn contents(dir: &Path) -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
    let (mut found, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        if folder.components().count() > MOST_DEPTH {
            return Err(io::Error::other("its folders are nested too deeply"));
        }
        for entry in dir.join(&folder).read_dir()? {
            let entry = entry?;
            let name = folder.join(entry.file_name());
            match entry.file_type()?.is_dir() {
                true => folders.push(name),
                false => found.push((name, files::read(&entry.path(), parse::MAX_BYTES)?)),
            }
        }
    }
    found.sort();
    Ok(found)
}
