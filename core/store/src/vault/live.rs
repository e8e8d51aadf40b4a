//! A sealed run folder. Its files keep their names, and each is encrypted by itself, bound to the folder and
//! its name. A run, a console and an approver write here at once, so there is no index while it is in use.

use super::{Key, Place, altered, cover, downloads, put_in};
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

pub(super) fn fill(dir: &Path, contents: &[(String, &[u8])], key: &Key) -> io::Result<()> {
    let mut live = Live::new(dir, key)?;
    for (name, bytes) in contents {
        let (name, stored) = live.stored(name, bytes)?;
        put_in(dir, &name, &stored)?;
        // An empty file is a lock or a mark, which comes and goes.
        live.contents.files.extend((!stored.is_empty()).then(|| (name, canon::sha256(&stored))));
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
        let is_hidden = downloads::is_hidden(split(name).1);
        match self.hidden_name(name).map(|hidden| if is_hidden { name.to_owned() } else { hidden }) {
            Some(hidden) if self.root.join(&hidden).exists() => {
                downloads::unpack(&self.open_file(&hidden, limit)?).map(|(_, bytes)| bytes.to_vec())
            }
            // As the browser left it.
            Some(_) => self.checked(name, limit),
            None => self.open_file(name, limit),
        }
    }

    fn checked(&self, name: &str, limit: usize) -> io::Result<Vec<u8>> {
        let stored = files::read_stored(&self.root.join(name), limit)?;
        match self.contents.files.get(name) {
            Some(listed) if *listed != canon::sha256(&stored) => Err(altered(name, "was changed")),
            None if !self.contents.files.is_empty() && !stored.is_empty() => Err(altered(name, "was added")),
            _ => Ok(stored),
        }
    }

    /// By the name that it has on disk.
    pub fn open_file(&self, name: &str, limit: usize) -> io::Result<Vec<u8>> {
        let (stored, (_, file)) = (self.checked(name, limit)?, split(name));
        if stored.is_empty() || PLAIN.contains(&file) {
            return Ok(stored);
        }
        let opened = match cover::split(&stored).filter(|_| !super::is_encrypted(&stored)) {
            Some((front, blob)) => self.key.decrypt(&self.context(file, front), &blob),
            None => self.key.decrypt(&self.context(file, b""), &stored),
        };
        opened.map_err(|_| altered(name, "was changed or added"))
    }

    /// The name and the bytes that the file has on disk.
    pub fn stored(&self, name: &str, bytes: &[u8]) -> io::Result<(String, Vec<u8>)> {
        let (_, file) = split(name);
        if let Some(hidden) = self.hidden_name(name) {
            let blob = self.key.encrypt(&self.context(split(&hidden).1, b""), &downloads::pack(file, bytes));
            return Ok((hidden, blob.map_err(io::Error::other)?));
        }
        if bytes.is_empty() || PLAIN.contains(&file) {
            return Ok((name.to_owned(), bytes.to_vec()));
        }
        let front = cover::front(file, bytes);
        let blob = self.key.encrypt(&self.context(file, &front), bytes).map_err(io::Error::other)?;
        Ok((name.to_owned(), if front.is_empty() { blob } else { cover::join(front, &blob) }))
    }

    /// For a download. The folder's id is known only with the key, so a name cannot be guessed from it.
    fn hidden_name(&self, name: &str) -> Option<String> {
        let (folder, file) = split(name);
        let above = name.strip_suffix(file).filter(|_| folder == downloads::FOLDER)?;
        Some(format!("{above}{}", downloads::hide(&self.contents.id, file)))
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

/// The name of the folder that a file is in, and its own.
fn split(name: &str) -> (&str, &str) {
    let mut parts = name.rsplit('/');
    let file = parts.next().unwrap_or_default();
    (parts.next().unwrap_or_default(), file)
}
