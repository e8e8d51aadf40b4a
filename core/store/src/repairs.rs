//! The folder of a repair store. Bundles and evidence are named by their hash, and each document holds its own.

use crate::files::{self, Lock, cannot};
use crate::{StoreError, bundle, folder, observation, vault};
use hmac::{Hmac, KeyInit, Mac};
use oaf_model::observation::Observation;
use oaf_model::{canon, parse};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub const ACTIVE: &str = "ACTIVE.json";
pub const BUNDLES: &str = "bundles";
pub const CANDIDATES: &str = "candidates";
const EVIDENCE: &str = "evidence";
const CHECKSUM: &str = "record_sha256";

/// A bundle's files, by their paths with `/` between the parts.
pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Debug)]
pub struct Shelf(pub PathBuf);

impl Shelf {
    /// The store that `bundle` is a copy in, if it is one.
    pub fn around(bundle: &Path) -> Option<Self> {
        let real = bundle.canonicalize().ok()?;
        let dir = real.parent().filter(|parent| parent.ends_with(BUNDLES))?.parent()?;
        (is_a_hash(real.file_name()?.to_str()?) && dir.join(CANDIDATES).is_dir())
            .then(|| Self(dir.to_owned()))
    }

    /// Every change is made under this lock. It makes the store if need be.
    pub fn take_turn(&self) -> Result<Lock, StoreError> {
        let make = |name| files::create_dir(&self.0.join(name));
        let made = [CANDIDATES, BUNDLES, EVIDENCE].into_iter().try_for_each(make);
        made.and_then(|()| Lock::take(&self.0.join(".lock"))).map_err(cannot("use the repair store", &self.0))
    }

    /// Each with the name of its file, less `.json`.
    pub fn candidates(&self) -> Result<Vec<(String, Value)>, StoreError> {
        let names = folder::names(&self.0.join(CANDIDATES))?;
        let read = |id: &str| Ok((id.to_owned(), self.read(&format!("{CANDIDATES}/{id}.json"))?));
        names.iter().filter_map(|name| name.strip_suffix(".json")).map(read).collect()
    }

    pub fn read(&self, name: &str) -> Result<Value, StoreError> {
        let path = self.0.join(name);
        let bytes = files::read(&path, parse::MAX_BYTES).map_err(cannot("read", &path))?;
        let mut document = parse::document(&bytes).unwrap_or_default();
        let checksum = document.as_object_mut().and_then(|members| members.remove(CHECKSUM));
        if checksum.is_some_and(|checksum| checksum == hash(&document)) {
            return Ok(document);
        }
        Err(StoreError(format!(
            "{} was edited, or written by the Python openadapt-flow; restore it or delete it",
            path.display()
        )))
    }

    /// `document` is an object.
    pub fn write(&self, name: &str, mut document: Value, encrypted: bool) -> Result<(), StoreError> {
        let path = self.0.join(name);
        document[CHECKSUM] = hash(&document).into();
        let bytes = files::pretty(&document)?;
        parse::document(&bytes).map_err(cannot("write", &path))?;
        put(&path, &bytes, encrypted)
    }

    pub fn bundle(&self, sha256: &str) -> PathBuf {
        self.0.join(BUNDLES).join(if is_a_hash(sha256) { sha256 } else { "unknown" })
    }

    /// Refuses a copy that has changed.
    pub fn checked_bundle(&self, sha256: &str) -> Result<(PathBuf, Files), StoreError> {
        let dir = self.bundle(sha256);
        vault::check(&dir)?;
        match files_of(&dir) {
            Ok(files) if files_sha256(&files) == sha256 => Ok((dir, files)),
            _ => Err(StoreError(format!(
                "the copy {} was changed after it was registered; `repair register` the same bundles again, \
                 or roll the repair back",
                dir.display()
            ))),
        }
    }

    /// Replaces a copy that has changed.
    pub fn put_bundle(&self, contents: &Files, encrypted: bool) -> Result<(), StoreError> {
        let sha256 = files_sha256(contents);
        let dir = self.bundle(&sha256);
        if self.checked_bundle(&sha256).is_ok() && (!encrypted || vault::is_sealed(&dir)) {
            return Ok(());
        }
        let put = || {
            let staged = crate::scratch_in(&self.0.join(BUNDLES))?;
            let contents: Vec<_> = contents.iter().map(|(name, bytes)| (name, bytes.clone())).collect();
            bundle::write_files(&staged.path().join("copy"), &contents, encrypted)
                .map_err(std::io::Error::other)?;
            if dir.exists() {
                std::fs::rename(&dir, staged.path().join("changed"))?;
            }
            std::fs::rename(staged.path().join("copy"), &dir).map(|()| files::sync_dir(files::parent(&dir)))
        };
        put().map_err(cannot("write", &dir))
    }

    /// Returns its hash.
    pub fn put_evidence(&self, evidence: &Observation, encrypted: bool) -> Result<String, StoreError> {
        let bytes = observation::to_bytes(evidence)?;
        let sha256 = canon::sha256(&bytes);
        let path = self.0.join(EVIDENCE).join(format!("{sha256}.json"));
        put(&path, &bytes, encrypted).map(|()| sha256)
    }

    pub fn evidence(&self, sha256: &str) -> Result<Observation, StoreError> {
        let path = self.0.join(EVIDENCE).join(format!("{sha256}.json"));
        let (evidence, bytes) = observation::read_file(&path)?;
        let changed = || StoreError(format!("{} was changed after it was registered", path.display()));
        (canon::sha256(bytes) == sha256).then_some(evidence).ok_or_else(changed)
    }
}

pub fn files_of(bundle: &Path) -> Result<Files, StoreError> {
    let contents = bundle::contents(bundle).map_err(cannot("read", bundle))?;
    Ok(contents.into_iter().map(|(path, bytes)| (vault::slashed(&path), bytes)).collect())
}

/// Unlike a bundle's digest, this covers its deploy file too.
pub fn files_sha256(files: &Files) -> String {
    hash(&json!(files.iter().map(|(name, bytes)| (name, canon::sha256(bytes))).collect::<BTreeMap<_, _>>()))
}

/// A hash under this account's own key, which is kept outside any store. With `make`, a missing key is made.
pub fn own_mark(document: &Value, make: bool) -> Result<String, StoreError> {
    let home =
        files::home().ok_or_else(|| StoreError("there is no home folder to keep a key in".to_owned()))?;
    let path = home.join("flow").join("repair.key");
    if make && !path.exists() {
        let key = files::random::<32>()?;
        let made = files::create_dir(files::parent(&path)).and_then(|()| files::create(&path, &key));
        made.map_err(cannot("write", &path))?;
    }
    let key = files::read(&path, parse::MAX_BYTES).map_err(cannot("read", &path))?;
    let mac = Hmac::<sha2::Sha256>::new_from_slice(&key).map_err(cannot("use", &path))?;
    Ok(hex::encode(mac.chain_update(canon::utf8(document)).finalize().into_bytes()))
}

fn put(path: &Path, bytes: &[u8], encrypted: bool) -> Result<(), StoreError> {
    let write = if encrypted { vault::write_file } else { files::replace };
    write(path, bytes).map_err(cannot("write", path))
}

fn hash(document: &Value) -> String {
    canon::sha256(canon::utf8(document))
}

fn is_a_hash(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
