//! Local seals: a signature over the exact bytes of a report or of any file.

use crate::disk::{self, about};
use crate::key::{SealKey, seal_signed};
use crate::registry::{KeyStatus, Registry};
use crate::{Env, Refusal, Result, require, setting};
use oaf_model::{canon, parse};
use oaf_store::files;
use oaf_store::run_folder::{REPORT_JSON, SEAL};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

pub const SCHEMA: &str = "openadapt.local-seal/v1";

/// Serialises as the seal's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seal {
    pub algorithm: String,
    /// This and `scope_item` come only in seals that the reference made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authorization_sha256: Option<String>,
    pub issued_at: String,
    pub issuer: String,
    pub key_id: String,
    /// The report's `execution_outcome`.
    pub outcome: Option<String>,
    pub public_key: String,
    pub run_id: String,
    pub schema: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_item: Option<String>,
    pub signature: String,
    pub subject_kind: SubjectKind,
    pub subject_sha256: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SubjectKind {
    RunReport,
    /// Such as an effect receipt.
    Record,
    Export,
    #[default]
    File,
}

impl Seal {
    /// Signs a digest. `name` is cut down to the characters that the format allows.
    pub fn sign(key: &SealKey, kind: SubjectKind, sha256: &str, name: &str, outcome: Option<&str>) -> Self {
        let allowed = |c: char| if c.is_ascii_alphanumeric() || "._:-".contains(c) { c } else { '_' };
        let is_outcome = |text: &&str| {
            text.len() <= 32
                && text.starts_with(|c: char| c.is_ascii_uppercase())
                && text.chars().all(|c| c.is_ascii_uppercase() || c == '_')
        };
        let unsigned = Self {
            algorithm: "ed25519".to_owned(),
            authorization_sha256: None,
            issued_at: disk::to_seconds(jiff::Timestamp::now()),
            issuer: "local".to_owned(),
            key_id: key.id(),
            outcome: outcome.filter(is_outcome).map(str::to_owned),
            public_key: key.public_key(),
            run_id: if name.is_empty() {
                "run".to_owned()
            } else {
                name.chars().map(allowed).take(128).collect()
            },
            schema: SCHEMA.to_owned(),
            scope_item: None,
            signature: String::new(),
            subject_kind: kind,
            subject_sha256: sha256.to_owned(),
        };
        Self { signature: key.sign(SCHEMA, &json!(unsigned)), ..unsigned }
    }

    /// Reads a seal without judging it.
    pub fn load(path: &Path) -> Result<Self> {
        disk::read(path, "malformed")?.ok_or("there is no seal").map_err(about("unsigned", path))
    }

    /// Checks that this seals the bytes with that digest, under a key that the registry trusts.
    pub fn verify(&self, subject_sha256: &str, registry: &Registry) -> Result<()> {
        let well_formed = (&*self.schema, &*self.issuer, &*self.algorithm) == (SCHEMA, "local", "ed25519")
            && disk::is_seconds(&self.issued_at)
            && disk::is_hex32(&self.subject_sha256)
            && self.key_id.strip_prefix("seal-ed25519-").is_some_and(|id| hex::decode(id).is_ok());
        require(well_formed, "malformed", format!("this is not a seal in the format {SCHEMA}"))?;
        let same = self.subject_sha256 == subject_sha256;
        require(
            same,
            "subject_mismatch",
            "the file has changed since it was sealed, or the seal is another's",
        )?;
        let key = registry.key(&self.key_id)?;
        require(key.public_key == self.public_key, "key_mismatch", "the seal's key is not the pinned one")?;
        let signed = seal_signed(&key.public_key, SCHEMA, &json!(self));
        require(signed, "bad_signature", "the seal has changed since it was signed")?;
        // Whoever stole a key can write any date, so `issued_at` excuses nothing.
        require(key.status == KeyStatus::Active, "revoked_key", format!("{} has been revoked", key.key_id))
    }

    /// What a timestamp covers.
    pub(crate) fn sha256(&self) -> String {
        canon::sha256(canon::utf8(&json!(self)))
    }
}

/// False when `OPENADAPT_LOCAL_SEAL` switches off the sealing of every run.
pub fn enabled(env: Env) -> bool {
    let off = |mode: String| ["off", "0", "false", "no"].contains(&mode.to_lowercase().as_str());
    !setting(env, "OPENADAPT_LOCAL_SEAL").is_some_and(off)
}

/// Where the seal of a run folder or a file is kept.
pub fn path_for(target: &Path) -> PathBuf {
    if target.is_dir() { target.join(SEAL) } else { disk::with_suffix(target, ".seal.json") }
}

/// Seals a run folder's report. Sealing it again returns the first seal; a changed report is refused.
pub fn seal_run(dir: &Path, key: &SealKey) -> Result<Seal> {
    let (path, code) = (dir.join(REPORT_JSON), "report_unreadable");
    let bytes = files::read(&path, parse::MAX_BYTES).map_err(about(code, &path))?;
    let report = parse::document(&bytes).map_err(about(code, &path))?;
    require(report.is_object(), code, format!("{} is not a report", path.display()))?;
    let folder = file_name(&dir.canonicalize().map_err(about(code, dir))?);
    let name = report["run_id"].as_str().unwrap_or(&folder);
    let outcome = report["execution_outcome"].as_str();
    let seal = Seal::sign(key, SubjectKind::RunReport, &canon::sha256(&bytes), name, outcome);

    let path = dir.join(SEAL);
    disk::create(&path, &files::pretty(&seal)?)?;
    let kept =
        Seal::load(&path).map_err(|refusal| Refusal { code: "existing_seal_unreadable", ..refusal })?;
    let same = kept.subject_sha256 == seal.subject_sha256;
    require(same, "already_sealed", format!("{} seals an earlier form of this report", path.display()))?;
    Ok(kept)
}

/// A file's seal, which is not written anywhere.
pub fn sign_file(path: &Path, kind: SubjectKind, run_id: Option<&str>, key: &SealKey) -> Result<Seal> {
    Ok(Seal::sign(key, kind, &digest(path)?, run_id.unwrap_or(&file_name(path)), None))
}

/// Seals a file into `out`, by default [`path_for`], and returns that path. It replaces only a seal.
pub fn seal_file(
    path: &Path,
    kind: SubjectKind,
    run_id: Option<&str>,
    out: Option<&Path>,
    key: &SealKey,
) -> Result<PathBuf> {
    let seal = sign_file(path, kind, run_id, key)?;
    let out = out.map_or_else(|| path_for(path), Path::to_owned);
    if !disk::create(&out, &files::pretty(&seal)?)? {
        let not_a_seal = "this file is there already and is not a seal; choose another name";
        Seal::load(&out).map_err(|_| about("existing_seal_unreadable", &out)(not_a_seal))?;
        disk::replace(&out, &seal)?;
    }
    Ok(out)
}

/// Checks a run folder or a file against `seal`, by default [`path_for`].
pub fn verify(target: &Path, seal: Option<&Path>, registry: &Registry) -> Result<Seal> {
    let subject = digest(&if target.is_dir() { target.join(REPORT_JSON) } else { target.to_owned() })?;
    let seal = Seal::load(&seal.map_or_else(|| path_for(target), Path::to_owned))?;
    seal.verify(&subject, registry).map(|()| seal)
}

/// In pieces, since an export may be larger than memory.
fn digest(path: &Path) -> Result<String> {
    let hash = || -> std::io::Result<String> {
        // A seal is of what the file says, so it holds for an encrypted copy and a plain one alike.
        if oaf_store::vault::is_sealed(path) {
            return files::read(path, usize::MAX >> 1).map(canon::sha256);
        }
        if !path.metadata()?.is_file() {
            return Err(std::io::Error::other("it is not an ordinary file"));
        }
        let (mut file, mut hasher) = (BufReader::new(std::fs::File::open(path)?), Sha256::new());
        while let piece @ [_, ..] = file.fill_buf()? {
            hasher.update(piece);
            let length = piece.len();
            file.consume(length);
        }
        Ok(hex::encode(hasher.finalize()))
    };
    hash().map_err(about("subject_unreadable", path))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
