//! A sealed run folder. Its files keep their names, and each is encrypted by itself, bound to the folder and
//! its name. A run, a console and an approver write here at once, so there is no index while it is in use.

use super::{Form, Key, Place, altered, cover, put_in};
use crate::files::{self, cannot};
use crate::{StoreError, folder};
use base64::prelude::{BASE64_STANDARD, Engine};
use oaf_model::{canon, parse};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub(super) const HEADER: &str = ".openadapt-encrypted.json";
const FORMAT: u64 = 1;
/// Other programs read these from disk, and they hold no record value.
const PLAIN: [&str; 8] = [
    "seal.json",
    "seal.tsa.json",
    "seal.tsr",
    "repair-hold.json",
    "guard.json",
    "notes.json",
    "effect-receipt.json",
    "effect-receipt.json.seal.json",
];
/// The browser writes here by itself.
const DOWNLOADS: &str = "downloads";
const MOST_DOWNLOAD_BYTES: usize = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Header {
    encrypted_folder_format: u64,
    /// [`Contents`], encrypted.
    contents: String,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    id: String,
    /// In a copy that `seal` made, the hash of each file, until something is written there.
    files: BTreeMap<String, String>,
}

pub(super) struct Live {
    root: PathBuf,
    key: Key,
    contents: Contents,
}

/// Whether [`protect`] may be used on `dir`. It writes nothing.
pub fn check_protect(dir: &Path) -> Result<(), StoreError> {
    super::check_outside_a_set(dir)?;
    // Before the header is looked for, which another run in the same folder writes first.
    let is_in_use = is_in_use(dir)?;
    match super::is_sealed(dir) {
        true => super::check(dir),
        false if is_in_use => Err(StoreError(format!(
            "{} holds files that are not encrypted, and this run's must be; name a new folder, or `seal` that one",
            dir.display()
        ))),
        false => Key::required().map(drop),
    }
}

/// Makes the folder if need be. From now on, whatever is written below it is encrypted.
pub fn protect(dir: &Path) -> Result<(), StoreError> {
    super::check_outside_a_set(dir)?;
    // A folder of its own within a sealed one can be moved, and its files cannot stand in for a sibling's.
    if Place::of(dir).is_some_and(|place| place.name.is_empty() || is_in_use(dir).unwrap_or(true)) {
        return Ok(());
    }
    let key = Key::required()?;
    let begin = || {
        let header = Live::new(dir, &key)?.header()?;
        files::create_dir(dir).and_then(|()| files::put(&dir.join(HEADER), &header, false))
    };
    begin().map(drop).map_err(cannot("write to", dir))
}

/// Encrypts what the browser has put in a sealed run folder.
pub fn encrypt_downloads(run_dir: &Path) -> Result<(), StoreError> {
    let dir = run_dir.join(DOWNLOADS);
    if !dir.is_dir() || Place::of(&dir).is_none_or(|place| place.form != Form::Live) {
        return Ok(());
    }
    folder::names(&dir)?.into_iter().map(|name| dir.join(name)).try_for_each(|path| {
        let plain = files::read(&path, MOST_DOWNLOAD_BYTES);
        plain.and_then(|bytes| files::replace(&path, &bytes)).map_err(cannot("encrypt", &path))
    })
}

pub(super) fn fill(dir: &Path, contents: &[(String, &[u8])], key: &Key) -> io::Result<()> {
    let mut live = Live::new(dir, key)?;
    for (name, bytes) in contents {
        let stored = live.stored(name, bytes)?;
        put_in(dir, name, &stored)?;
        // An empty file is a lock or a mark, which comes and goes.
        live.contents.files.extend((!stored.is_empty()).then(|| (name.clone(), canon::sha256(&stored))));
    }
    put_in(dir, HEADER, &live.header()?)
}

fn is_in_use(dir: &Path) -> Result<bool, StoreError> {
    Ok(folder::names(dir)?.iter().any(|name| !super::is_litter(name)))
}

impl Live {
    fn new(root: &Path, key: &Key) -> io::Result<Self> {
        let id = hex::encode(files::random::<16>().map_err(io::Error::other)?);
        Ok(Self {
            root: root.to_owned(),
            key: key.clone(),
            contents: Contents { id, files: BTreeMap::new() },
        })
    }

    pub fn open(root: &Path) -> io::Result<Self> {
        let damaged = || altered(HEADER, "was changed");
        let bytes = files::read_stored(&root.join(HEADER), parse::MAX_BYTES)?;
        let header: Header = serde_json::from_slice(&bytes).map_err(|_| damaged())?;
        if header.encrypted_folder_format != FORMAT {
            return Err(io::Error::other("a newer release sealed it; upgrade openadapt-flow"));
        }
        let blob = BASE64_STANDARD.decode(header.contents).map_err(|_| damaged())?;
        let opened = Key::try_each(|key| Ok((key.decrypt(HEADER, &blob)?, key.clone())));
        let (contents, key) = opened.map_err(io::Error::other)?;
        let contents: Contents = serde_json::from_slice(&contents).map_err(|_| damaged())?;
        if let Some(name) = contents.files.keys().find(|name| !root.join(name).is_file()) {
            return Err(altered(name, "was removed"));
        }
        Ok(Self { root: root.to_owned(), key, contents })
    }

    /// Drops the list of files, which a write is about to outdate.
    pub fn thaw(mut self) -> io::Result<Self> {
        if !std::mem::take(&mut self.contents.files).is_empty() {
            put_in(&self.root, HEADER, &self.header()?)?;
        }
        Ok(self)
    }

    pub fn read(&self, name: &str, limit: usize) -> io::Result<Vec<u8>> {
        let stored = files::read_stored(&self.root.join(name), limit)?;
        match self.contents.files.get(name) {
            Some(listed) if *listed != canon::sha256(&stored) => return Err(altered(name, "was changed")),
            None if !self.contents.files.is_empty() && !stored.is_empty() => {
                return Err(altered(name, "was added"));
            }
            _ => {}
        }
        let (folder, file) = split(name);
        if stored.is_empty() || is_plain(name) || (folder == DOWNLOADS && !super::is_encrypted(&stored)) {
            return Ok(stored);
        }
        let opened = match cover::split(&stored).filter(|_| !super::is_encrypted(&stored)) {
            Some((front, blob)) => self.key.decrypt(&self.context(file, front), &blob),
            None => self.key.decrypt(&self.context(file, b""), &stored),
        };
        opened.map_err(|_| altered(name, "was changed or added"))
    }

    pub fn stored(&self, name: &str, bytes: &[u8]) -> io::Result<Vec<u8>> {
        if bytes.is_empty() || is_plain(name) {
            return Ok(bytes.to_vec());
        }
        let (folder, file) = split(name);
        let front = if folder == DOWNLOADS { Vec::new() } else { cover::front(file, bytes) };
        let blob = self.key.encrypt(&self.context(file, &front), bytes).map_err(io::Error::other)?;
        Ok(if front.is_empty() { blob } else { cover::join(front, &blob) })
    }

    /// Not the whole path, since a report moves to `earlier-N`.
    fn context(&self, file: &str, front: &[u8]) -> String {
        format!("folder/{}/{file}/{}", self.contents.id, canon::sha256(front))
    }

    fn header(&self) -> io::Result<Vec<u8>> {
        let blob =
            self.key.encrypt(HEADER, &serde_json::to_vec(&self.contents)?).map_err(io::Error::other)?;
        let header = Header { encrypted_folder_format: FORMAT, contents: BASE64_STANDARD.encode(blob) };
        files::pretty(&header).map_err(io::Error::other)
    }
}

fn is_plain(name: &str) -> bool {
    let (folder, file) = split(name);
    folder != DOWNLOADS && PLAIN.contains(&file)
}

/// The name of the folder that a file is in, and its own.
fn split(name: &str) -> (&str, &str) {
    let mut parts = name.rsplit('/');
    let file = parts.next().unwrap_or_default();
    (parts.next().unwrap_or_default(), file)
}
