//! `admission.json` in a bundle: a signature that lets one digest of an agent's program run.

use super::compiler::write;
use crate::error::{Result, invalid};
use crate::trust::{PersonKey, Roster};
use crate::{Gate, RunOptions};
use oaf_engine::first_run::AGENT_RUN;
use oaf_model::parse;
use oaf_model::workflow::Workflow;
use oaf_trust::principals::{Principals, Role};
use oaf_trust::{SealKey, person_signed, seal_signed};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const FILE: &str = "admission.json";
const SCHEMA: &str = "openadapt.agent-admission/v1";
/// In the key folder: the home of the key that signs for a person at a terminal.
const TERMINAL_KEY: &str = "admission";

/// Every run path calls this.
pub(crate) fn refuse_unadmitted(options: &RunOptions, workflow: &Workflow) -> Result<()> {
    if workflow.origin.as_deref() != Some(AGENT_RUN) || options.canary {
        return Ok(());
    }
    read(&options.bundle, workflow, options.approvals.key_dir.as_deref())
        .map(drop)
        .map_err(|why| why.at(Gate::Certification))
}

/// The admission of this very program, by a key of `keys`, or else of the deploy file's key folder or the usual one.
pub(crate) fn read(bundle: &Path, workflow: &Workflow, keys: Option<&Path>) -> Result<Value> {
    let refuse = |why: &str| {
        let command = format!("openadapt-flow compile-agent admit {}", task_folder(bundle).display());
        invalid(format!(
            "an agent showed this program, and it is not admitted: {why}. To admit it: {command}"
        ))
    };
    if !oaf_store::files::exists(&bundle.join(FILE)) {
        return Err(refuse("it is still a draft"));
    }
    let admission = crate::read_document(bundle.join(FILE)).map_err(|why| refuse(&why.to_string()))?;
    if admission["schema"] != SCHEMA || admission["digest"] != workflow.digest() {
        return Err(refuse("its admission is for another version of it"));
    }
    let deployed = crate::files::read(&bundle.join(oaf_store::bundle::DEPLOY), parse::deployment).ok();
    let deployed = deployed.and_then(|(deployment, _)| deployment.approvers.key_dir).map(PathBuf::from);
    let keys = key_dir(keys.or(deployed.as_deref()))?;
    let text = |name: &str| admission[name].as_str().unwrap_or_default();
    let by_a_key = |role| {
        let principals = Principals::load(&keys).unwrap_or_default();
        let key = principals.key_of(role, text("admitted_by"));
        key.is_some_and(|key| person_signed(key, SCHEMA, &admission, "signature", text("signature")))
    };
    let is_signed = match text("mode") {
        "person" => {
            keys.join(TERMINAL_KEY).exists()
                && seal_signed(&terminal_key(&keys)?.public_key(), SCHEMA, &admission)
        }
        "admitter_key" => by_a_key(Role::AdmitterKey),
        "agent_policy" => by_a_key(Role::Agent),
        _ => false,
    };
    if is_signed {
        Ok(admission)
    } else {
        Err(refuse(&format!("no key that {} knows has signed its admission", keys.display())))
    }
}

/// Without a `key`, the key folder's own signs for a person.
pub(crate) fn sign(bundle: &Path, mut admission: Value, key: Option<&PersonKey>, keys: &Path) -> Result<()> {
    (admission["schema"], admission["admitted_at"]) = (SCHEMA.into(), crate::clock::now().into());
    admission["signature"] = match key {
        Some(key) => key.0.sign(SCHEMA, &admission, "signature"),
        None => terminal_key(keys)?.sign(SCHEMA, &admission),
    }
    .into();
    write(&bundle.join(FILE), format!("{admission:#}\n"))
}

/// Adds a key to `principals.json`. `role` is `admitter_key`, `agent` or `policy_signer`.
pub fn register_principal(keys: Option<&Path>, role: &str, name: &str, public_key: &str) -> Result<()> {
    Principals::register(&key_dir(keys)?, parse::typed(json!(role)).map_err(invalid)?, name, public_key)
        .map_err(invalid)
}

/// The role and the name under which a key may admit.
pub fn whose_key(key: &PersonKey, keys: Option<&Path>) -> Result<(&'static str, String)> {
    let keys = key_dir(keys)?;
    match Principals::load(&keys).map_err(invalid)?.holder(&key.public_key()) {
        Some((role @ (Role::AdmitterKey | Role::Agent), name)) => Ok((role.as_str(), name.to_owned())),
        _ => Err(invalid(format!(
            "{} has this key neither as an admitter_key nor as an agent; a person adds it with `jit register`",
            keys.display()
        ))),
    }
}

pub(crate) fn key_dir(named: Option<&Path>) -> Result<PathBuf> {
    Ok(Roster::find(named, None).map_err(invalid)?.key_dir().to_owned())
}

fn terminal_key(keys: &Path) -> Result<SealKey> {
    SealKey::find(Some(&keys.join(TERMINAL_KEY)), None, &|_| None).map_err(invalid)
}

fn task_folder(bundle: &Path) -> &Path {
    bundle.ancestors().nth(2).filter(|_| bundle.ends_with("program/bundle")).unwrap_or(bundle)
}
