//! Encryption at rest (`docs/encryption.md`).
//!
//! [`files`] sends every read and write through here. A file below a sealed folder's header is encrypted as it
//! is written and opened as it is read, so no caller handles a key, and no plaintext is ever staged.

mod copy;
mod cover;
mod downloads;
mod key;
mod live;
mod older;
mod set;

pub(crate) use copy::seal_in_place;
pub use copy::{Copied, seal, unseal};
pub use downloads::encrypt_downloads;
pub use key::{BUNDLE_KEY, Key, RECORDING_KEY, is_encrypted, open};
pub use live::{check_protect, protect};
pub(crate) use set::begin;

use crate::StoreError;
use crate::files::{self, cannot};
use live::Live;
use set::Set;
use std::io;
use std::path::{Path, PathBuf};

const SUFFIX: &str = ".enc";
/// The context of an encrypted file that stands alone.
const ALONE: &str = "file";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bundle,
    Recording,
    Run,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bundle => "bundle",
            Self::Recording => "recording",
            Self::Run => "run",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// An index names every file. For bundles and recordings.
    Set,
    /// Each file stands alone, since several processes write them. For runs.
    Live,
    /// The reference's `workflow.json.enc` with no index.
    Older,
}

/// Where a path lies in a sealed folder.
struct Place {
    form: Form,
    root: PathBuf,
    /// From the root, with `/` between the parts. Empty for the root itself.
    name: String,
}

impl Place {
    /// By the nearest header at or above `path`, which need not exist.
    fn of(path: &Path) -> Option<Self> {
        let path = std::path::absolute(path).ok()?;
        // The file itself is not resolved: a link in a sealed folder must not lead a reader to plain bytes.
        let mut folders = path.ancestors().filter(|part| part.is_dir());
        let real =
            folders.find_map(|dir| Some(dir.canonicalize().ok()?.join(path.strip_prefix(dir).ok()?)))?;
        let marks = [(set::HEADER, Form::Set), (live::HEADER, Form::Live), (older::WORKFLOW, Form::Older)];
        real.ancestors().find_map(|root| {
            let (_, form) = marks.into_iter().find(|(mark, _)| root.join(mark).is_file())?;
            let name = slashed(real.strip_prefix(root).ok()?);
            // That form has no index, so it says nothing of the folders that lie beside its workflow.
            let is_apart = form == Form::Older && name.contains('/') && !name.starts_with("templates/");
            (!is_apart).then(|| Self { form, root: root.to_owned(), name })
        })
    }
}

/// Whether `path` is a sealed folder, or lies in one.
pub fn is_sealed(path: &Path) -> bool {
    Place::of(path).is_some()
}

/// Refuses a sealed folder that no key at hand opens, or in which a file was changed, added or removed.
pub fn check(dir: &Path) -> Result<(), StoreError> {
    let Some(Place { form, root, .. }) = Place::of(dir) else {
        let is_stripped = dir.join("meta.json.enc").is_file() && !dir.join("meta.json").exists();
        return if is_stripped {
            Err(cannot("open", dir)(altered(set::HEADER, "was removed")))
        } else {
            Ok(())
        };
    };
    let checked = match form {
        Form::Set => Set::open(&root).and_then(|set| set.check()),
        Form::Live => Live::open(&root).map(drop),
        Form::Older => older::check(&root),
    };
    checked.map_err(cannot("open", dir))
}

/// Refuses a new folder inside a sealed bundle or recording, whose index could not cover it.
pub(crate) fn check_outside_a_set(dir: &Path) -> Result<(), StoreError> {
    match Place::of(dir).filter(|place| place.form != Form::Live) {
        Some(Place { root, .. }) => Err(StoreError(format!(
            "{} is inside the sealed {}; choose a place outside it",
            dir.display(),
            root.display()
        ))),
        None => Ok(()),
    }
}

/// Writes one encrypted file anywhere.
pub fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_sealed(path) {
        return files::replace(path, bytes);
    }
    let blob = Key::required().and_then(|key| key.encrypt(ALONE, bytes));
    files::put(path, &blob.map_err(io::Error::other)?, true).map(drop)
}

pub(crate) fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    // Room for a header, and for base64.
    let room = limit.saturating_add(limit / 2).saturating_add(1 << 20).min(usize::MAX >> 1);
    let bytes = match Place::of(path) {
        Some(Place { form: Form::Set, root, name }) => Set::open(&root)?.read(&name, room)?,
        Some(Place { form: Form::Live, root, name }) => Live::open(&root)?.read(&name, room)?,
        Some(Place { form: Form::Older, root, name }) => older::read(&root, &name, room)?,
        None => match files::read_stored(path, limit)? {
            blob if is_encrypted(&blob) => open(ALONE, &blob).map_err(io::Error::other)?,
            plain => plain,
        },
    };
    if bytes.len() > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// False if a file is there and it is not to `replace` it.
pub(crate) fn write(path: &Path, bytes: &[u8], replace: bool) -> io::Result<bool> {
    match Place::of(path) {
        Some(Place { form: Form::Set, root, name }) => set::write(&root, &name, bytes, replace),
        Some(Place { form: Form::Older, .. }) => Err(io::Error::other(
            "its bundle is encrypted in an older form; `seal` it into a new folder, and use that",
        )),
        Some(Place { form: Form::Live, root, name }) => {
            let (name, stored) = Live::open(&root)?.thaw()?.stored(&name, bytes)?;
            files::put(&root.join(name), &stored, replace)
        }
        None => files::put(path, bytes, replace),
    }
}

/// What a run folder holds at `path` for these bytes.
pub(crate) fn stored<'a>(path: &Path, bytes: &'a [u8]) -> io::Result<std::borrow::Cow<'a, [u8]>> {
    match Place::of(path) {
        Some(Place { form: Form::Live, root, name }) => {
            Ok(Live::open(&root)?.thaw()?.stored(&name, bytes)?.1.into())
        }
        _ => Ok(bytes.into()),
    }
}

/// Whether a sealed folder has the file under its encrypted name.
pub(crate) fn holds(path: &Path) -> bool {
    let mut stored = path.as_os_str().to_owned();
    stored.push(SUFFIX);
    Path::new(&stored).is_file() && is_sealed(path)
}

/// The names in a folder, as they were before it was sealed.
pub fn names(dir: &Path) -> Result<Vec<String>, StoreError> {
    let mut names = crate::folder::names(dir)?;
    let Some(place) = Place::of(dir) else { return Ok(names) };
    names.retain(|name| ![set::HEADER, live::HEADER].contains(&name.as_str()) && !is_litter(name));
    for name in names.iter_mut().filter(|name| place.form != Form::Live && dir.join(name).is_file()) {
        name.truncate(name.strip_suffix(SUFFIX).unwrap_or(name).len());
    }
    if place.form == Form::Live && dir.ends_with(downloads::FOLDER) {
        let live = Live::open(&place.root).map_err(cannot("open", dir))?;
        for name in names.iter_mut().filter(|name| downloads::is_hidden(name)) {
            *name = downloads::name_of(&live, &place.name, name).map_err(cannot("open", dir))?;
        }
        names.sort();
        names.dedup();
    }
    Ok(names)
}

/// Makes a sealed folder of `dir`, which is empty. The header comes last, so a folder that has one is whole.
pub(crate) fn fill(dir: &Path, contents: &[(String, &[u8])], kind: Kind, key: &Key) -> io::Result<()> {
    match kind {
        Kind::Run => live::fill(dir, contents, key),
        _ => set::fill(dir, contents, kind, key),
    }
}

pub(crate) fn slashed(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// A lock, a write under way, or a file browser's notes. Nothing reads these.
fn is_litter(name: &str) -> bool {
    [".lock", ".DS_Store", "Thumbs.db"].contains(&name) || name.starts_with(".tmp")
}

/// Writes a file of a folder that is being sealed.
fn put_in(root: &Path, name: &str, stored: &[u8]) -> io::Result<()> {
    let path = root.join(name);
    files::create_dir(files::parent(&path))?;
    files::put(&path, stored, true).map(drop)
}

fn altered(name: &str, how: &str) -> io::Error {
    io::Error::other(format!(
        "{} {how} after it was sealed; restore the folder, or seal it again",
        name.escape_debug()
    ))
}
