//! The bundle folder, and the digests that show whether it has changed.

mod composed;
mod confined;
mod continued;
mod pinned;

pub use composed::{COMPOSITION, Composed, contents, is_composed, write_composed};
pub use continued::{CONTINUES, continuing};
pub use pinned::{VARIANT_SET, pin, write_process, write_variants};

use crate::files::{self, cannot};
use crate::vault::{self, Key, Kind};
use crate::{StoreError, check_format, folder};
use oaf_engine::anchored;
use oaf_model::config::Deployment;
use oaf_model::workflow::{Manifest, NEWEST_PROGRAM_FORMAT, Provenance, SCHEMA_VERSION, Workflow};
use oaf_model::{canon, parse};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The name of the deployment file in a bundle. It is the user's to edit, so no digest covers it.
pub const DEPLOY: &str = "deploy.yaml";
/// Nothing in it runs until it is admitted into the workflow, so no digest covers it either.
pub const API_PROPOSAL: &str = "api_proposal.json";
const WORKFLOW: &str = "workflow.json";
const MANIFEST: &str = "manifest.json";
const TEMPLATES: &str = "templates";
const MAX_TEMPLATE_DEPTH: usize = 8;

/// A bundle whose digest has been checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Bundle {
    pub workflow: Workflow,
    pub contract_sha256: String,
    pub parameter_schema_sha256: String,
    /// Set if it is made of other bundles. `workflow` then only describes it.
    pub composed: Option<Composed>,
}

impl Bundle {
    /// Whether any of its programs is encrypted.
    pub fn is_encrypted(&self) -> bool {
        self.programs().iter().any(|it| it.manifest.as_ref().is_some_and(|manifest| manifest.encrypted))
    }

    /// The programs that are run: its own, or each child's.
    pub fn programs(&self) -> Vec<&Workflow> {
        self.composed.as_ref().map_or_else(|| vec![&self.workflow], |it| it.programs.iter().collect())
    }
}

/// Whether [`write`] would accept `dir`: it is new, empty, or an earlier bundle of ours.
pub fn check_target(dir: &Path) -> Result<(), StoreError> {
    if dir.exists() {
        vault::check(dir)?;
    }
    if is_ours(dir) { folder::check_writable(&dir.join("..")) } else { folder::check_free(dir) }
}

/// Writes the bundle, and returns the workflow with its manifest. An earlier bundle that holds
/// anything of the user's is kept beside it; see [`previous_copies`].
pub fn write(dir: &Path, workflow: &Workflow, deployment: &Deployment) -> Result<Workflow, StoreError> {
    write_as(dir, workflow, deployment, false)
}

/// The same, sealed if it is to be `encrypted` or takes the place of one that is.
pub fn write_as(
    dir: &Path,
    workflow: &Workflow,
    deployment: &Deployment,
    encrypted: bool,
) -> Result<Workflow, StoreError> {
    let encrypted = encrypted || vault::is_sealed(dir);
    let mut workflow = Workflow {
        schema_version: SCHEMA_VERSION,
        program_format: workflow.least_format(),
        ..workflow.clone()
    };
    workflow.manifest = Some(Manifest {
        schema_version: SCHEMA_VERSION,
        content_digest: content_digest(&json!(workflow), &BTreeMap::new()),
        provenance: Provenance {
            compiler_version: oaf_model::VERSION.to_owned(),
            created_at: workflow.created_at.clone(),
        },
        encrypted,
        ..Manifest::default()
    });
    let deploy = parse::deployment_yaml(deployment).into_bytes();
    let contents = [
        (DEPLOY, deploy.clone()),
        (MANIFEST, files::pretty(&workflow.manifest)?),
        (WORKFLOW, files::pretty(&workflow)?),
    ];
    if !is_ours(dir) {
        return write_files(dir, &contents, encrypted).map(|()| workflow);
    }
    let dir = &dir.canonicalize().map_err(cannot("replace", dir))?;
    let nothing_to_keep = read(dir)
        .is_ok_and(|old| old.workflow.steps.iter().all(|step| step.api_binding.is_none()))
        && vault::names(dir)?
            .iter()
            .all(|name| [DEPLOY, MANIFEST, WORKFLOW, API_PROPOSAL].contains(&name.as_str()))
        && files::read(&dir.join(DEPLOY), parse::MAX_BYTES).is_ok_and(|old| old == deploy);
    let aside = previous_names(dir).find(|path| !path.exists()).unwrap_or_default();
    let key = encrypted.then(Key::required).transpose()?;
    folder::swap(dir, &contents, key.as_ref().map(|key| (Kind::Bundle, key)), &aside)?;
    if nothing_to_keep {
        // The new bundle is in place, so a leftover copy is no failure.
        let _ = std::fs::remove_dir_all(aside);
    }
    Ok(workflow)
}

/// Writes a bundle's files, by their paths, into a new or empty folder.
pub fn write_files(
    dir: &Path,
    contents: &[(impl AsRef<Path>, Vec<u8>)],
    encrypted: bool,
) -> Result<(), StoreError> {
    let key = encrypted.then(Key::required).transpose()?;
    folder::write(dir, contents, key.as_ref().map(|key| (Kind::Bundle, key)))
}

/// Writes a bundle in the reference's own format, and returns its digest. An earlier bundle of ours is kept beside it.
pub fn write_anchored(
    dir: &Path,
    mut raw: Value,
    templates: &BTreeMap<String, Vec<u8>>,
    deploy: Option<Vec<u8>>,
    encrypted: bool,
) -> Result<String, StoreError> {
    let encrypted = encrypted || vault::is_sealed(dir);
    let file_hashes = templates.iter().map(|(name, bytes)| (name.clone(), canon::sha256(bytes))).collect();
    let created_at = raw["created_at"].as_str().unwrap_or_default().to_owned();
    let manifest = Manifest {
        schema_version: SCHEMA_VERSION,
        content_digest: content_digest(&raw, &file_hashes),
        file_hashes,
        provenance: Provenance { compiler_version: oaf_model::VERSION.to_owned(), created_at },
        encrypted,
    };
    raw["manifest"] = json!(manifest);
    if is_ours(dir) {
        let dir = &dir.canonicalize().map_err(cannot("replace", dir))?;
        let aside = previous_names(dir).find(|path| !path.exists()).unwrap_or_default();
        std::fs::rename(dir, aside).map_err(cannot("replace", dir))?;
    }
    // The workflow comes last, so a folder that has one is whole.
    let mut contents: Vec<_> = templates.iter().map(|(name, bytes)| (name.as_str(), bytes.clone())).collect();
    contents.extend(deploy.map(|bytes| (DEPLOY, bytes)));
    contents.extend([(MANIFEST, files::pretty(&manifest)?), (WORKFLOW, files::pretty(&raw)?)]);
    write_files(dir, &contents, encrypted).map(|()| manifest.content_digest)
}

/// The files that a bundle's digest covers beside its workflow.
pub fn templates(dir: &Path, sealed: &Sealed) -> Result<BTreeMap<String, Vec<u8>>, StoreError> {
    let read = |name: &String| {
        Ok((name.clone(), files::read(&dir.join(name), parse::MAX_BYTES).map_err(cannot("read", dir))?))
    };
    sealed.hashes.keys().map(read).collect()
}

/// The folders `NAME.previous-N` in which [`write`] has kept earlier bundles, oldest first.
pub fn previous_copies(dir: &Path) -> Vec<PathBuf> {
    dir.canonicalize().iter().flat_map(|dir| previous_names(dir).take_while(|path| path.exists())).collect()
}

/// A `workflow.json` whose digest has been checked, whether or not it can be run.
#[derive(Clone, Debug, PartialEq)]
pub struct Sealed {
    /// Without its manifest.
    pub raw: Value,
    pub manifest: Manifest,
    /// Of the files under `templates/`.
    pub hashes: BTreeMap<String, String>,
}

pub fn read(dir: &Path) -> Result<Bundle, StoreError> {
    if is_composed(dir) { composed::read(dir) } else { read_with(dir, &workflow_bytes(dir)?) }
}

/// The same, with `bytes` in place of the folder's own `workflow.json`.
pub fn read_with(dir: &Path, bytes: &[u8]) -> Result<Bundle, StoreError> {
    let Sealed { mut raw, mut manifest, hashes } = unseal(dir, bytes)?;
    manifest.encrypted = vault::is_sealed(dir);
    let mut workflow = if anchored::is_anchored(&raw) {
        // Only what the digest covers is read, so a template's name cannot lead out of the bundle.
        let covered = |name: &str| {
            hashes.contains_key(name).then(|| files::read(&dir.join(name), parse::MAX_BYTES).ok())?
        };
        let salt = std::env::var(anchored::SALT_VARIABLE).unwrap_or_default();
        let mut program = raw.clone();
        // The reference's note that its files were encrypted says nothing about the steps.
        program.as_object_mut().and_then(|members| members.remove("encrypted"));
        anchored::lower(&program, &|name| covered(name).unwrap_or_default(), &salt)
            .map_err(cannot("use the bundle", dir))?
    } else {
        let workflow = parse::file(bytes).map_err(cannot("read", &dir.join(WORKFLOW)))?;
        oaf_engine::compile::with_its_saves(workflow).map_err(cannot("use the bundle", dir))?
    };
    workflow.manifest = Some(manifest);
    continued::apply(dir, &mut workflow)?;
    if let Some(members) = raw.as_object_mut() {
        members.remove("qualification");
    }
    Ok(Bundle {
        contract_sha256: hash(&json!({"workflow": raw, "file_hashes": hashes})),
        parameter_schema_sha256: hash(&parameter_schema(&workflow)),
        workflow,
        composed: None,
    })
}

pub fn read_sealed(dir: &Path) -> Result<Sealed, StoreError> {
    unseal(dir, &workflow_bytes(dir)?)
}

fn workflow_bytes(dir: &Path) -> Result<Vec<u8>, StoreError> {
    let path = dir.join(WORKFLOW);
    if !files::exists(&path) {
        vault::check(dir)?;
        let why = match dir {
            _ if !dir.exists() => "there is no such folder",
            _ if dir.is_file() => "it is a file; give the folder that holds workflow.json",
            _ if files::exists(&dir.join("events.jsonl")) => "it is a recording; compile it first",
            _ if is_composed(dir) => "it is made of others, so name one of those",
            _ => "it has no workflow.json",
        };
        return Err(StoreError(format!("{} is not a bundle: {why}", dir.display())));
    }
    files::read(&path, parse::MAX_BYTES).map_err(cannot("read", &path))
}

fn unseal(dir: &Path, bytes: &[u8]) -> Result<Sealed, StoreError> {
    confined::check_program(dir)?;
    let mut raw = parse::document(bytes).map_err(cannot("read", &dir.join(WORKFLOW)))?;
    vault::check(dir)?;
    crate::sanitized::refuse(dir, &raw)?;
    confined::check_workflow(dir, &raw)?;
    let is_ours = !anchored::is_anchored(&raw);
    if is_ours {
        check_format(dir, "bundle", &raw["program_format"], NEWEST_PROGRAM_FORMAT)?;
    }
    let written = match raw.as_object_mut().and_then(|members| members.remove("manifest")) {
        None | Some(Value::Null) => document(&dir.join(MANIFEST)),
        embedded => embedded,
    };
    let mut hashes = BTreeMap::new();
    hash_files(dir, TEMPLATES, &mut hashes)?;
    let digest = content_digest(&raw, &hashes);
    let manifest = match written {
        // The reference's older and hand-written bundles have none.
        None if !is_ours && !dir.join(MANIFEST).exists() => {
            Some(Manifest { content_digest: digest.clone(), ..Manifest::default() })
        }
        written => written.and_then(|manifest| parse::typed::<Manifest>(manifest).ok()),
    };
    let sign = match manifest {
        Some(manifest) if manifest.content_digest == digest => return Ok(Sealed { raw, manifest, hashes }),
        Some(_) => "its digest does not match",
        None => "its manifest is missing",
    };
    let mistake = parse::file::<Workflow>(bytes).err().filter(|_| is_ours);
    let also = mistake.map(|error| format!(". Also, in {WORKFLOW}, {error}")).unwrap_or_default();
    Err(StoreError(format!(
        "the bundle {} was changed after compile ({sign}); restore it or compile it again{also}",
        dir.display()
    )))
}

/// The digest of a workflow as parsed JSON, so that layout and key order do not matter and unknown
/// keys do. Keys that the schema gained late are left out while they hold their defaults.
pub fn content_digest(workflow: &Value, file_hashes: &BTreeMap<String, String>) -> String {
    let mut workflow = workflow.clone();
    if let Some(members) = workflow.as_object_mut() {
        members.remove("manifest");
    }
    drop_if(&mut workflow, "interstitials", &json!([]));
    drop_late_defaults(&mut workflow);
    hash(&json!({"workflow": workflow, "files": file_hashes}))
}

/// Steps also stand in graphs, and locators in conditions, so this looks at every depth.
fn drop_late_defaults(owner: &mut Value) {
    if owner["action"].is_string() && owner["intent"].is_string() && owner["id"].is_string() {
        let null_by_default = "field_label risk_explanation drag_end_anchor selection_commit_key \
            selection_region hover submit_binding submit_binding_unbound_reason read read_gate surface \
            surface_origin dialog";
        drop_if(owner, null_by_default, &Value::Null);
        drop_if(owner, "risk_review_required closes_surface", &json!(false));
        drop_if(owner, "modifiers opens", &json!([]));
        timeout_as_float(owner);
        items(owner, "expect").for_each(timeout_as_float);
    }
    if let Some(locator) = owner.get_mut("structural") {
        drop_if(locator, "frame_path", &Value::Null);
        drop_if(locator, "frame_path", &json!([]));
    }
    for effect in items(owner, "effects") {
        drop_if(effect, "new_records", &json!([]));
        drop_if(effect, "identity_field", &json!("id"));
        drop_if(effect, "forbid_collateral_change", &json!(false));
        timeout_as_float(effect);
    }
    match owner {
        Value::Array(items) => items.iter_mut().for_each(drop_late_defaults),
        Value::Object(members) => members.values_mut().for_each(drop_late_defaults),
        _ => {}
    }
}

fn items<'a>(owner: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    owner.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

fn drop_if(owner: &mut Value, keys: &str, default: &Value) {
    if let Some(members) = owner.as_object_mut() {
        members.retain(|key, value| value != default || !keys.split(' ').any(|listed| listed == key));
    }
}

/// Formatters written in JavaScript print `5.0` as `5`.
fn timeout_as_float(owner: &mut Value) {
    if let Some(timeout) = owner.get_mut("timeout_s")
        && let Some(seconds) = timeout.as_f64()
    {
        *timeout = seconds.into();
    }
}

fn parameter_schema(workflow: &Workflow) -> Value {
    let names: BTreeSet<_> =
        workflow.params.keys().chain(workflow.param_specs.keys()).chain(&workflow.secret_params).collect();
    let describe = |name: &String| {
        let (spec, secret) = (workflow.param_specs.get(name), workflow.secret_params.contains(name));
        json!({
            "name": name,
            "type": spec.map(|spec| spec.kind).unwrap_or_default(),
            "required": spec.map_or(secret, |spec| spec.required),
            "secret": secret,
            "choices": spec.map_or(&[][..], |spec| &spec.choices),
        })
    };
    names.into_iter().map(describe).collect()
}

pub(crate) fn hash_files(
    dir: &Path,
    folder: &str,
    hashes: &mut BTreeMap<String, String>,
) -> Result<(), StoreError> {
    if folder.matches('/').count() >= MAX_TEMPLATE_DEPTH {
        return Err(cannot("read", &dir.join(folder))("folders are nested too deeply"));
    }
    for name in vault::names(&dir.join(folder))? {
        let relative = format!("{folder}/{name}");
        let path = dir.join(&relative);
        if path.is_dir() && !path.is_symlink() {
            hash_files(dir, &relative, hashes)?;
        } else {
            let bytes = files::read(&path, parse::MAX_BYTES).map_err(cannot("read", &path))?;
            anchored::picture::check_size(&bytes)
                .map_err(|why| StoreError(format!("{} {why}", path.display())))?;
            hashes.insert(relative, canon::sha256(bytes));
        }
    }
    Ok(())
}

fn hash(value: &Value) -> String {
    canon::sha256(canon::utf8(value))
}

fn document(path: &Path) -> Option<Value> {
    parse::document(&files::read(path, parse::MAX_BYTES).ok()?).ok()
}

/// The manifest counts too, so that a bundle with a mangled workflow can be compiled again.
fn is_ours(dir: &Path) -> bool {
    let ours = |version: &str| version.contains("+rs.");
    document(&dir.join(WORKFLOW)).is_some_and(|raw| raw["program_format"].as_u64().is_some_and(|n| n > 0))
        || document(&dir.join(MANIFEST))
            .is_some_and(|raw| raw["provenance"]["compiler_version"].as_str().is_some_and(ours))
}

fn previous_names(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut prefix = dir.as_os_str().to_owned();
    prefix.push(".previous-");
    folder::numbered(prefix.into())
}
