//! A bundle's workflow as plain JSON, for a host that edits it. Keys that we do not know are kept.

use crate::bundle::{self, DEPLOY};
use crate::files::{self, cannot};
use crate::vault::{self, Key, Kind};
use crate::{StoreError, folder};
use oaf_model::parse;
use oaf_model::workflow::SCHEMA_VERSION;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

const WORKFLOW: &str = "workflow.json";
const MANIFEST: &str = "manifest.json";

/// The workflow with its manifest, whatever its digest.
pub fn read(dir: &Path) -> Result<Value, StoreError> {
    let document = |name| {
        let path = dir.join(name);
        let bytes = files::read(&path, parse::MAX_BYTES).map_err(cannot("read", &path))?;
        let object = parse::document(&bytes).map_err(cannot("read", &path))?;
        if object.is_object() { Ok(object) } else { Err(cannot("read", &path)("it is not a JSON object")) }
    };
    let mut workflow = document(WORKFLOW)?;
    if workflow["manifest"].is_null() {
        workflow["manifest"] = document(MANIFEST).unwrap_or_default();
    }
    Ok(workflow)
}

/// Gives the workflow the manifest that it has with the templates in `dir`.
pub fn seal(dir: &Path, workflow: &mut Value) -> Result<(), StoreError> {
    let hashes = templates(dir)?;
    let digest = bundle::content_digest(workflow, &hashes);
    let Some(members) = workflow.as_object_mut() else { return Ok(()) };
    let mut manifest = members.remove("manifest").filter(Value::is_object).unwrap_or_else(|| json!({}));
    if manifest["content_digest"] != digest {
        // A certification was of the program as it was.
        let created_at = members.get("created_at").cloned().unwrap_or_else(|| "".into());
        manifest["provenance"] = json!({"compiler_version": oaf_model::VERSION, "created_at": created_at});
    }
    manifest["schema_version"] = SCHEMA_VERSION.into();
    (manifest["content_digest"], manifest["file_hashes"]) = (digest.into(), json!(hashes));
    members.insert("manifest".to_owned(), manifest);
    Ok(())
}

/// Writes the workflow to `dir`, with whichever templates and deploy file of `origin` are not there yet.
/// It is sealed if `origin` is.
pub fn write(
    dir: &Path,
    origin: Option<&Path>,
    workflow: &mut Value,
    reseal: bool,
) -> Result<(), StoreError> {
    if !files::exists(&dir.join(WORKFLOW)) && files::exists(&dir.join("events.jsonl")) {
        return Err(StoreError(format!("{} is a recording; save the bundle elsewhere", dir.display())));
    }
    folder::check_writable(dir)?;
    if origin.is_some_and(vault::is_sealed) {
        encrypt(dir)?;
    }
    files::create_dir(dir).map_err(cannot("create", dir))?;
    if let Some(origin) = origin {
        for name in templates(origin)?.into_keys().chain([DEPLOY.to_owned()]) {
            let (from, to) = (origin.join(&name), dir.join(&name));
            if files::exists(&from) && !files::exists(&to) {
                let bytes = files::read(&from, parse::MAX_BYTES).map_err(cannot("read", &from))?;
                let copied = files::create_dir(files::parent(&to)).and_then(|()| files::replace(&to, &bytes));
                copied.map_err(cannot("write", &to))?;
            }
        }
    }
    if reseal {
        seal(dir, workflow)?;
    }
    if vault::is_sealed(dir) && workflow["manifest"].is_object() {
        workflow["manifest"]["encrypted"] = true.into();
    }
    // The workflow holds the manifest that counts, so a crash between the two leaves a whole bundle.
    for (name, content) in [(WORKFLOW, &*workflow), (MANIFEST, &workflow["manifest"])] {
        let path = dir.join(name);
        if !content.is_null() {
            files::replace(&path, &files::pretty(content)?).map_err(cannot("write", &path))?;
        }
    }
    Ok(())
}

/// Seals the bundle in `dir`, or a new or empty folder for one.
pub fn encrypt(dir: &Path) -> Result<(), StoreError> {
    match files::exists(&dir.join(WORKFLOW)) {
        true => vault::seal_in_place(dir),
        false if vault::is_sealed(dir) && vault::names(dir)?.is_empty() => vault::check(dir),
        false => folder::check_free(dir).and_then(|()| vault::begin(dir, Kind::Bundle, &Key::required()?)),
    }
}

fn templates(dir: &Path) -> Result<BTreeMap<String, String>, StoreError> {
    let mut hashes = BTreeMap::new();
    bundle::hash_files(dir, "templates", &mut hashes).map(|()| hashes)
}
