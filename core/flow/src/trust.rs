//! Seals on reports and files (`docs/seals.md`), and approvers and their answers (`docs/approvals.md`).
//!
//! Documents go in and out as JSON text. Keys and folders that are not named come from the environment.

mod grants;
mod people;
mod requests;

pub use grants::Grant;
pub use oaf_trust::Refusal;
pub use oaf_trust::approval::{Field, Status};
pub use oaf_trust::names::UNIDENTIFIED_AGENT;
pub use oaf_trust::setup::Setup;
pub use people::{PersonKey, Roster};
pub use requests::{Answer, Delegate, Request};

use oaf_model::parse;
use oaf_store::files;
use oaf_trust::seal::{self, Seal};
use oaf_trust::{Registry, SealKey, process_env, timestamp};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Refusal>;

const TSA_URL: &str = "OPENADAPT_FLOW_TSA_URL";
const TSA_CERT: &str = "OPENADAPT_FLOW_TSA_CERT";

/// The key that seals.
pub struct Sealer(pub(crate) SealKey);

impl Sealer {
    /// The key at `spec` (`file:PATH`), or else the one in `home`, which is made on first use.
    pub fn find(home: Option<&Path>, spec: Option<&str>) -> Result<Self> {
        SealKey::find(home, spec, &process_env).map(Self)
    }

    /// Makes a new key at `file:PATH`.
    pub fn create(spec: &str) -> Result<Self> {
        SealKey::create(spec).map(Self)
    }

    pub fn key_id(&self) -> String {
        self.0.id()
    }

    /// A registry that trusts this key alone.
    pub fn keys(&self) -> Keys {
        Keys(Registry::of(&self.0))
    }

    /// Adds this key to a registry file. False if it was there.
    pub fn pin(&self, registry: &Path) -> Result<bool> {
        Registry::pin(registry, &self.0)
    }

    /// Writes a run folder's `seal.json`, and returns it.
    pub fn seal_run(&self, run_dir: &Path) -> Result<String> {
        seal::seal_run(run_dir, &self.0).map(|seal| pretty(&json!(seal)))
    }

    /// Returns a file's seal, and writes nothing. `kind` is `file`, `record` or `export`.
    pub fn sign_file(&self, path: &Path, kind: &str, run_id: Option<&str>) -> Result<String> {
        seal::sign_file(path, named(kind)?, run_id, &self.0).map(|seal| pretty(&json!(seal)))
    }

    /// Writes a file's seal to `out`, by default `FILE.seal.json`, and returns that path.
    pub fn seal_file(
        &self,
        path: &Path,
        kind: &str,
        run_id: Option<&str>,
        out: Option<&Path>,
    ) -> Result<PathBuf> {
        seal::seal_file(path, named(kind)?, run_id, out, &self.0)
    }
}

/// The keys whose seals a reader trusts. Each check returns the id of the key that sealed.
#[derive(Clone, Debug)]
pub struct Keys(pub(crate) Registry);

impl Keys {
    pub fn load(path: &Path) -> Result<Self> {
        Registry::load(path).map(Self)
    }

    pub fn from_json(text: &str) -> Result<Self> {
        let value = parse::document(text.as_bytes()).map_err(|why| Refusal::new("bad_registry", why.0))?;
        Registry::from_value(value).map(Self)
    }

    pub fn to_json(&self) -> String {
        pretty(&json!(self.0))
    }

    /// Revokes a key in a registry file as of `at`, by default now, and returns the time.
    pub fn revoke(registry: &Path, key_id: &str, at: Option<&str>) -> Result<String> {
        Registry::revoke(registry, key_id, at)
    }

    /// Checks a run folder or a file against `seal`, by default [`seal_path`].
    pub fn verify(&self, target: &Path, seal: Option<&Path>) -> Result<String> {
        seal::verify(target, seal, &self.0).map(|seal| seal.key_id)
    }

    /// Checks a seal against the SHA-256 of its subject.
    pub fn verify_digest(&self, seal_json: &str, subject_sha256: &str) -> Result<String> {
        let seal: Seal = parse::file(seal_json.as_bytes()).map_err(|why| Refusal::new("malformed", why.0))?;
        seal.verify(subject_sha256, &self.0).map(|()| seal.key_id)
    }
}

/// Where the seal of a run folder or a file is kept.
pub fn seal_path(target: &Path) -> PathBuf {
    seal::path_for(target)
}

/// Has the RFC 3161 authority at `url` stamp the seal in this file. Returns the time that it attests.
pub fn request_timestamp(seal: &Path, url: &str, certificate: &Path) -> Result<String> {
    timestamp::request(seal, url, certificate).map(|stamp| stamp.gen_time)
}

/// Checks a seal's timestamp offline, and returns its time.
pub fn verify_timestamp(seal: &Path, certificate: &Path) -> Result<String> {
    timestamp::verify(seal, certificate).map(|stamp| stamp.gen_time)
}

/// Seals a report that has just been written. Returns a warning if that fails.
pub(crate) fn seal_report(run_dir: &Path) -> Option<String> {
    if !seal::enabled(&process_env) {
        return None;
    }
    if let Err(why) = Sealer::find(None, None).and_then(|sealer| sealer.seal_run(run_dir)) {
        return Some(format!("the report was not sealed: {why}"));
    }
    let url = process_env(TSA_URL).filter(|url| !url.is_empty())?;
    let why = match files::path_from_env(TSA_CERT) {
        Some(certificate) => request_timestamp(&seal_path(run_dir), &url, &certificate).err()?.message,
        None => format!("set {TSA_CERT} to the authority's certificate"),
    };
    Some(format!("the seal has no timestamp: {why}"))
}

fn named<T: serde::de::DeserializeOwned>(name: &str) -> Result<T> {
    parse::typed(json!(name)).map_err(|why| Refusal::new("malformed", why.0))
}

fn pretty(value: &Value) -> String {
    format!("{value:#}")
}
