//! Loads and saves a workflow as JSON.

use crate::error::{Result, invalid};
use oaf_model::parse;
use oaf_model::workflow::Workflow;
use oaf_store::files::{self, cannot};
use oaf_store::{bundle, edit};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;

/// The bundle's workflow, unchecked.
pub fn read(dir: &Path) -> Result<Value> {
    edit::read(dir).map_err(invalid)
}

/// Fails if the bundle is not as it was sealed.
pub fn check_digest(dir: &Path) -> Result<()> {
    bundle::read_sealed(dir).map(drop).map_err(invalid)
}

/// Fails for a workflow that contradicts itself.
pub fn validate(workflow: &Value) -> Result<()> {
    let mut ids = BTreeSet::new();
    let mut steps = workflow["steps"].as_array().into_iter().flatten();
    if let Some(step) = steps.find(|step| !ids.insert(step["id"].as_str())) {
        return Err(invalid(format!("two steps have the id {}; give each its own", step["id"])));
    }
    // The reference's format holds more than we run, and what cannot run is refused then.
    if workflow["program_format"].as_u64().is_some_and(|format| format > 0) {
        parse::typed::<Workflow>(workflow.clone()).map_err(invalid)?;
    }
    Ok(())
}

/// Writes the bundle, taking along the files of the one at `origin`. Returns the manifest.
pub fn save(dir: &Path, origin: Option<&Path>, mut workflow: Value, reseal: bool) -> Result<Value> {
    move_checks_off_implied_steps(&mut workflow);
    edit::write(dir, origin, &mut workflow, reseal).map_err(invalid)?;
    Ok(workflow.get_mut("manifest").map(Value::take).unwrap_or_default())
}

/// Has the bundle in `dir`, or the one that is about to be saved there, encrypted.
pub fn encrypt(dir: &Path) -> Result<()> {
    edit::encrypt(dir).map_err(invalid)
}

/// The workflow as it would be saved in `dir`, without saving it.
pub fn sealed(dir: &Path, mut workflow: Value) -> Result<Value> {
    move_checks_off_implied_steps(&mut workflow);
    edit::seal(dir, &mut workflow).map_err(invalid)?;
    Ok(workflow)
}

/// Reads a file of a run folder, sealed or not.
pub fn read_private(path: &Path) -> Result<String> {
    let bytes = files::read(path, parse::MAX_BYTES).map_err(cannot("read", path)).map_err(invalid)?;
    String::from_utf8(bytes).map_err(invalid)
}

/// Writes a file that only its owner can read, whole or not at all.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    let written = files::create_dir(files::parent(path)).and_then(|()| files::replace(path, text.as_bytes()));
    written.map_err(cannot("write", path)).map_err(invalid)
}

/// The same for a path that a user named, which may be a pipe or a device such as `/dev/stdout`.
pub fn write_output(path: &Path, text: &str) -> Result<()> {
    match path.symlink_metadata().is_ok_and(|found| !found.is_file()) && path.exists() {
        true => std::fs::write(path, text).map_err(cannot("write", path)).map_err(invalid),
        false => write_private(path, text),
    }
}

pub fn create_private_dir(path: &Path) -> Result<()> {
    files::create_dir(path).map_err(cannot("make", path)).map_err(invalid)
}

/// A step that a run passes over cannot save. A check that a script gave to one is meant for the save before
/// it, or else the first.
fn move_checks_off_implied_steps(workflow: &mut Value) {
    let Some(steps) = workflow.get_mut("steps").and_then(Value::as_array_mut) else { return };
    let real = || (0..steps.len()).filter(|&at| steps[at].is_object() && steps[at]["implied"] != true);
    let (saves, last): (Vec<_>, _) =
        (real().filter(|&at| steps[at]["risk"] == "irreversible").collect(), real().next_back());
    let has_several = steps.iter().any(|step| step["traffic"].is_object());
    for at in (0..steps.len()).filter(|&at| steps[at]["implied"] == true).collect::<Vec<_>>() {
        let moved = steps[at]
            .get_mut("effects")
            .and_then(Value::as_array_mut)
            .map(std::mem::take)
            .unwrap_or_default();
        steps[at]["risk"] = "reversible".into();
        let nearest = saves.iter().rfind(|save| **save < at || !has_several).or(saves.first()).copied();
        if let Some(save) = nearest.or(last).filter(|_| !moved.is_empty()).map(|save| &mut steps[save]) {
            save["effects"] =
                json!([save["effects"].as_array().cloned().unwrap_or_default(), moved].concat());
        }
    }
}
