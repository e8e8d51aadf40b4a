//! A process or a set of variants: one file that names other bundles where they are, each with its digest.

use super::Bundle;
use super::composed::{self, Composed, describe, program};
use crate::files::{self, cannot};
use crate::{StoreError, folder};
use oaf_engine::{chain, variants};
use oaf_model::composition::{Composition, PROCESS_SCHEMAS, Pinned, Process};
use oaf_model::variants::VariantSet;
use oaf_model::workflow::Workflow;
use serde_json::json;
use std::path::{Component, Path, PathBuf};

pub const PROCESS: &str = "process-contract.json";
pub const VARIANT_SET: &str = "variant-set.json";

pub(super) fn process(dir: &Path, process: &Process) -> Result<Bundle, String> {
    if !PROCESS_SCHEMAS.contains(&process.schema_version.as_str()) {
        return Err(format!("its schema_version is not {}; upgrade openadapt-flow", PROCESS_SCHEMAS[0]));
    }
    if [&process.code_children, &process.human_children, &process.artifact_edges]
        .iter()
        .any(|it| !it.is_empty())
    {
        return Err(
            "code_children, human_children and artifact_edges are not supported; each child is a bundle"
                .into(),
        );
    }
    let plan = chain::in_order(process)?;
    let pins =
        plan.children.iter().filter_map(|child| process.children.iter().find(|it| it.name == child.name));
    let programs = pins.map(|pin| pinned(dir, pin)).collect::<Result<_, _>>()?;
    let bundle = composed::join(plan, programs)?;
    match process.inputs.iter().find(|name| !bundle.workflow.param_specs.contains_key(*name)) {
        Some(name) => Err(format!("no child takes the input {name:?}")),
        None => Ok(bundle),
    }
}

pub(super) fn variant_set(dir: &Path, set: &VariantSet) -> Result<Bundle, String> {
    variants::check(set)?;
    let programs = set.variants.iter().map(|it| pinned(dir, &it.program)).collect::<Result<Vec<_>, _>>()?;
    let workflow = variants::whole(set, &programs)?;
    let composed = Composed { plan: Composition::default(), programs, variants: Some(set.clone()) };
    Ok(describe(workflow, &json!(set), composed))
}

fn pinned(dir: &Path, pin: &Pinned) -> Result<Workflow, String> {
    let found = program(&dir.join(&pin.bundle))?;
    if found.digest() != pin.bundle_content_digest {
        return Err(format!(
            "{} is no longer the bundle that was pinned; put that one back in {}, or pin this one by making the file again",
            pin.name, pin.bundle
        ));
    }
    Ok(found)
}

/// Names `bundle` by its full path and its present digest.
pub fn pin(name: &str, bundle: &Path) -> Result<Pinned, StoreError> {
    let digest = program(bundle).map_err(StoreError)?.digest().to_owned();
    let path = bundle.canonicalize().map_err(cannot("read", bundle))?;
    Ok(Pinned { name: name.to_owned(), bundle: path.display().to_string(), bundle_content_digest: digest })
}

/// Writes a new or empty folder. The children are as [`pin`] gave them.
pub fn write_process(dir: &Path, mut contract: Process) -> Result<Bundle, StoreError> {
    folder::check_free(dir)?;
    process(dir, &contract).map_err(StoreError)?;
    make_relative(dir, contract.children.iter_mut())?;
    keep(dir, PROCESS, &contract)
}

/// Writes a new or empty folder, unless the set in it `is_extended`.
pub fn write_variants(dir: &Path, mut set: VariantSet, is_extended: bool) -> Result<Bundle, StoreError> {
    if !is_extended {
        folder::check_free(dir)?;
    }
    variant_set(dir, &set).map_err(StoreError)?;
    make_relative(dir, set.variants.iter_mut().map(|it| &mut it.program))?;
    keep(dir, VARIANT_SET, &set)
}

fn keep(dir: &Path, name: &str, content: &impl serde::Serialize) -> Result<Bundle, StoreError> {
    files::replace(&dir.join(name), &files::pretty(content)?).map_err(cannot("write to", dir))?;
    super::read(dir)
}

/// So that a folder which holds them all can be moved.
fn make_relative<'a>(dir: &Path, pins: impl Iterator<Item = &'a mut Pinned>) -> Result<(), StoreError> {
    let from = files::create_dir(dir).and_then(|()| dir.canonicalize()).map_err(cannot("write to", dir))?;
    for pin in pins {
        let to = PathBuf::from(&pin.bundle);
        let shared = from.components().zip(to.components()).take_while(|(one, other)| one == other).count();
        if shared > 1 {
            let up = from.components().skip(shared).map(|_| Component::ParentDir);
            let parts = up.chain(to.components().skip(shared)).map(|part| part.as_os_str().to_string_lossy());
            pin.bundle = parts.collect::<Vec<_>>().join("/");
        }
    }
    Ok(())
}
