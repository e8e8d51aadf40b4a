//! A sealed bundle or recording, in the reference's format: each file is `NAME.enc`, and a header holds an
//! encrypted index of their hashes.

use super::key::{COST, Cipher, Cost, wrong_key};
use super::{Key, Kind, SUFFIX, altered, is_litter, put_in};
use crate::StoreError;
use crate::files::{self, cannot};
use base64::prelude::{BASE64_STANDARD, Engine};
use oaf_model::{canon, parse};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(super) const HEADER: &str = ".openadapt-sealed.json";
const FORMAT: &str = "openadapt-flow-sealed-set";
const VERSION: u64 = 1;
pub(super) const MAGIC: &[u8] = b"OAFLOW-SEALED-1\n";
/// It holds only digests, and lets a bundle be listed without its key.
const PLAIN: &str = "manifest.json";
const MOST_FILE_BYTES: usize = (1 << 30) + 1024;
const WRITER_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Header {
    format: String,
    version: u64,
    kind: String,
    cipher: String,
    kdf: String,
    kdf_n: u64,
    kdf_r: u64,
    kdf_p: u64,
    salt: String,
    index: String,
    set_digest: String,
}

#[derive(Deserialize)]
struct Index {
    files: BTreeMap<String, Listed>,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    /// `set` for an encrypted file.
    codec: String,
    sha256: String,
    /// While the file is being replaced: the hash that it had, or nothing if it is new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    was: Option<String>,
}

impl Listed {
    fn accepts(&self, sha256: &str) -> bool {
        sha256 == self.sha256 || Some(sha256) == self.was.as_deref()
    }

    fn stored_name(&self, name: &str) -> String {
        format!("{name}{}", if self.codec == "set" { SUFFIX } else { "" })
    }
}

pub(super) struct Set {
    root: PathBuf,
    header: Header,
    cipher: Arc<Cipher>,
    files: BTreeMap<String, Listed>,
}

/// Makes an empty set, for a recording that is written as it goes.
pub(crate) fn begin(dir: &Path, kind: Kind, key: &Key) -> Result<(), StoreError> {
    fill(dir, &[], kind, key).map_err(cannot("write to", dir))
}

pub(super) fn fill(dir: &Path, contents: &[(String, &[u8])], kind: Kind, key: &Key) -> io::Result<()> {
    let cipher = key.cipher().map_err(io::Error::other)?;
    let header = Header {
        format: FORMAT.to_owned(),
        version: VERSION,
        kind: kind.as_str().to_owned(),
        cipher: "AES-256-GCM".to_owned(),
        kdf: "scrypt".to_owned(),
        kdf_n: COST.n,
        kdf_r: COST.r,
        kdf_p: COST.p,
        salt: BASE64_STANDARD.encode(&cipher.salt),
        ..Header::default()
    };
    let mut set = Set { root: dir.to_owned(), header, cipher, files: BTreeMap::new() };
    for (name, bytes) in contents {
        let (listed, stored) = set.encrypt(name, bytes)?;
        put_in(dir, &listed.stored_name(name), &stored)?;
        set.files.insert(name.clone(), listed);
    }
    set.keep_index()
}

impl Set {
    pub fn open(root: &Path) -> io::Result<Self> {
        let damaged = || altered(HEADER, "was changed");
        let bytes = files::read_stored(&root.join(HEADER), parse::MAX_BYTES)?;
        let header: Header = serde_json::from_slice(&bytes).map_err(|_| damaged())?;
        if header.version > VERSION {
            return Err(io::Error::other("a newer release sealed it; upgrade openadapt-flow"));
        }
        let decoded = BASE64_STANDARD
            .decode(&header.salt)
            .and_then(|salt| Ok((salt, BASE64_STANDARD.decode(&header.index)?)));
        let is_known = header.format == FORMAT && header.version == VERSION;
        let (salt, index) = decoded.ok().filter(|_| is_known).ok_or_else(damaged)?;
        let index =
            index.strip_prefix(MAGIC).ok_or_else(|| io::Error::other("its sealing was never finished"))?;
        let cost = Cost { n: header.kdf_n, r: header.kdf_r, p: header.kdf_p };
        let opened = Key::try_each(|key| {
            let cipher = key.derive(&salt, cost)?;
            Ok((cipher.decrypt(&index_aad(&header.kind), index).ok_or_else(wrong_key)?, cipher))
        });
        let (index, cipher) = opened.map_err(io::Error::other)?;
        let Index { files } = serde_json::from_slice(&index).map_err(|_| damaged())?;
        let stays_inside =
            |name: &String| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        if !files.keys().all(stays_inside) {
            return Err(io::Error::other("its index names a file outside the folder"));
        }
        Ok(Self { root: root.to_owned(), header, cipher, files })
    }

    /// Whether the folder holds exactly the files of the index.
    pub fn check(&self) -> io::Result<()> {
        // The reference goes on adding to a run's folder, and only what is listed is ever read.
        if self.header.kind == Kind::Run.as_str() {
            return Ok(());
        }
        let mut listed: BTreeMap<_, _> =
            self.files.iter().map(|(name, it)| (it.stored_name(name), it)).collect();
        for name in super::copy::walk(&self.root, &|dir| crate::folder::names(dir))? {
            match listed.remove(&name) {
                Some(it) if it.accepts(&hash(&self.root.join(&name), MOST_FILE_BYTES)?) => {}
                Some(_) => return Err(altered(&name, "was changed")),
                None if name == HEADER || name.rsplit('/').next().is_some_and(is_litter) => {}
                None => return Err(altered(&name, "was added")),
            }
        }
        let missing = listed.iter().find(|(_, it)| it.was.as_deref() != Some(""));
        missing.map_or(Ok(()), |(name, _)| Err(altered(name, "was removed")))
    }

    pub fn read(&self, name: &str, limit: usize) -> io::Result<Vec<u8>> {
        let Some(listed) = self.files.get(name) else {
            let is_there = files::exists(&self.root.join(name));
            return Err(if is_there { altered(name, "was added") } else { io::ErrorKind::NotFound.into() });
        };
        let stored = self.checked(&listed.stored_name(name), listed, limit)?;
        if listed.codec != "set" {
            return Ok(stored);
        }
        let opened =
            stored.strip_prefix(MAGIC).and_then(|body| self.cipher.decrypt(&self.file_aad(name), body));
        opened.ok_or_else(|| altered(name, "was changed"))
    }

    /// The index accepts both the old file and the new in between, so a crash leaves a folder that opens.
    fn write(mut self, name: &str, bytes: &[u8], replace: bool) -> io::Result<bool> {
        let (listed, stored) = self.encrypt(name, bytes)?;
        let stored_name = listed.stored_name(name);
        let was = match self.files.get(name).filter(|_| self.root.join(&stored_name).exists()) {
            Some(_) if !replace => return Ok(false),
            Some(old) => canon::sha256(self.checked(&stored_name, old, MOST_FILE_BYTES)?),
            None => String::new(),
        };
        self.files.insert(name.to_owned(), Listed { was: Some(was), ..listed });
        self.keep_index()?;
        put_in(&self.root, &stored_name, &stored)?;
        self.files.entry(name.to_owned()).and_modify(|listed| listed.was = None);
        self.keep_index().map(|()| true)
    }

    pub fn digest(&self) -> String {
        canon::sha256(canon::ascii(&json!(self.files)))
    }

    fn checked(&self, stored_name: &str, listed: &Listed, limit: usize) -> io::Result<Vec<u8>> {
        let stored =
            files::read_stored(&self.root.join(stored_name), limit).map_err(|why| match why.kind() {
                io::ErrorKind::NotFound => altered(stored_name, "was removed"),
                _ => why,
            })?;
        if listed.accepts(&canon::sha256(&stored)) {
            Ok(stored)
        } else {
            Err(altered(stored_name, "was changed"))
        }
    }

    fn encrypt(&self, name: &str, bytes: &[u8]) -> io::Result<(Listed, Vec<u8>)> {
        let (codec, stored) = match name == PLAIN && self.header.kind == Kind::Bundle.as_str() {
            true => ("plain", bytes.to_vec()),
            false => {
                ("set", self.cipher.encrypt(MAGIC, &self.file_aad(name), bytes).map_err(io::Error::other)?)
            }
        };
        Ok((Listed { codec: codec.to_owned(), sha256: canon::sha256(&stored), was: None }, stored))
    }

    fn keep_index(&self) -> io::Result<()> {
        let index = json!({"kind": self.header.kind, "files": self.files}).to_string();
        let index = self.cipher.encrypt(MAGIC, &index_aad(&self.header.kind), index.as_bytes());
        let index = BASE64_STANDARD.encode(index.map_err(io::Error::other)?);
        let header = Header { index, set_digest: self.digest(), ..self.header.clone() };
        put_in(&self.root, HEADER, &files::pretty(&header).map_err(io::Error::other)?)
    }

    fn file_aad(&self, name: &str) -> String {
        format!("openadapt-flow/sealed-set/file/{}/{name}", self.header.kind)
    }
}

/// In pieces, since anything may have been put in a listed file's place.
fn hash(path: &Path, limit: usize) -> io::Result<String> {
    if !path.metadata().map(|found| found.is_file() && found.len() <= limit as u64)? {
        return Ok("not a file that could be listed".to_owned());
    }
    let (mut file, mut hasher) = (BufReader::with_capacity(1 << 16, File::open(path)?), Sha256::new());
    while let piece @ [_, ..] = file.fill_buf()? {
        hasher.update(piece);
        let length = piece.len();
        file.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}

/// Of two writers at once, the later would drop the other's file from the index. The folder itself is locked,
/// since the reference refuses a set with a lock file in it. Where that cannot be done, there is no lock.
pub(super) fn write(root: &Path, name: &str, bytes: &[u8], replace: bool) -> io::Result<bool> {
    let folder = File::open(root).ok();
    let is_taken = |folder: &File| matches!(folder.try_lock(), Err(TryLockError::WouldBlock));
    files::poll(WRITER_WAIT, || Ok((!folder.as_ref().is_some_and(is_taken)).then_some(())))?
        .ok_or_else(|| io::Error::other("another process keeps its folder locked"))?;
    let written = Set::open(root).and_then(|set| set.write(name, bytes, replace));
    folder.iter().for_each(|folder| drop(folder.unlock()));
    written
}

fn index_aad(kind: &str) -> String {
    format!("openadapt-flow/sealed-set/index/{kind}")
}
