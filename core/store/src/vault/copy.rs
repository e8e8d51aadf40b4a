//! `seal` and `unseal`: a copy of a whole folder, with or without encryption.

use super::set::Set;
use super::{Form, Key, Kind, Place, is_litter};
use crate::files::{self, cannot};
use crate::{StoreError, bundle, folder};
use std::io;
use std::path::Path;

const MOST_FILES: usize = 100_000;
const MOST_DEPTH: usize = 16;
/// A folder is copied through memory, so that no part of it is staged in the clear.
const MOST_BYTES: usize = 2_047 << 20;

/// What was copied.
#[derive(Clone, Debug)]
pub struct Copied {
    /// `None` for a single file.
    pub kind: Option<Kind>,
    pub files: usize,
    /// A bundle's, which sealing does not change.
    pub content_digest: Option<String>,
    /// Of a sealed bundle's or recording's index.
    pub set_digest: Option<String>,
}

/// A source that is sealed already is sealed anew, with the present key.
pub fn seal(source: &Path, out: &Path) -> Result<Copied, StoreError> {
    let kind = kind_of(source)?;
    let key = Key::for_recordings().filter(|_| kind == Kind::Recording).map_or_else(Key::required, Ok)?;
    let copied = copy(source, out, kind, Some(&key))?;
    let set = (kind != Kind::Run).then(|| Set::open(out)).transpose().map_err(cannot("open", out))?;
    Ok(Copied { set_digest: set.map(|set| set.digest()), ..copied })
}

/// `source` may also be one file of a sealed folder, or an encrypted file that stands alone.
pub fn unseal(source: &Path, out: &Path) -> Result<Copied, StoreError> {
    if super::is_sealed(out) {
        return Err(StoreError(format!(
            "{} is in a sealed folder; choose a place outside it",
            out.display()
        )));
    }
    let not_sealed = || StoreError(format!("{} is not sealed", source.display()));
    if !files::exists(source) || source.is_dir() {
        let kind = kind_of(source)?;
        return if super::is_sealed(source) { copy(source, out, kind, None) } else { Err(not_sealed()) };
    }
    let named = source.with_extension("");
    let source = if source.extension().is_some_and(|it| it == "enc") && super::holds(&named) {
        &named
    } else {
        source
    };
    let bytes = files::read(source, MOST_BYTES).map_err(cannot("read", source))?;
    if files::read_stored(source, MOST_BYTES).is_ok_and(|stored| stored == bytes) {
        return Err(not_sealed());
    }
    let made = files::create_dir(files::parent(out)).and_then(|()| files::create(out, &bytes));
    match made.map_err(cannot("write", out))? {
        true => Ok(Copied { kind: None, files: 1, content_digest: None, set_digest: None }),
        false => Err(StoreError(format!("{} already exists; name a new file", out.display()))),
    }
}

/// Seals a bundle where it is, and removes the plain one.
pub(crate) fn seal_in_place(dir: &Path) -> Result<(), StoreError> {
    if Place::of(dir).is_some_and(|place| place.form != Form::Older) {
        return Ok(());
    }
    let (dir, key) = (&dir.canonicalize().map_err(cannot("seal", dir))?, Key::required()?);
    let contents = contents(dir, Kind::Bundle, true)?;
    let aside = folder::scratch_in(files::parent(dir)).map_err(cannot("seal", dir))?.keep();
    folder::swap(dir, &contents, Some((Kind::Bundle, &key)), &aside.join("plain"))
        .inspect_err(|_| drop(std::fs::remove_dir(&aside)))?;
    std::fs::remove_dir_all(&aside).map_err(cannot("remove the unencrypted copy", &aside))
}

fn copy(source: &Path, out: &Path, kind: Kind, key: Option<&Key>) -> Result<Copied, StoreError> {
    let real = source.canonicalize().map_err(cannot("read", source))?;
    let absolute = std::path::absolute(out).map_err(cannot("write to", out))?;
    if absolute
        .ancestors()
        .find_map(|part| part.canonicalize().ok())
        .is_some_and(|part| part.starts_with(real))
    {
        return Err(StoreError(format!(
            "{} is inside {}; choose a place outside it",
            out.display(),
            source.display()
        )));
    }
    folder::check_free(out)?;
    super::check(source)?;
    let content_digest = (kind == Kind::Bundle).then(|| digest(source)).transpose()?;
    let contents = contents(source, kind, key.is_some())?;
    folder::write(out, &contents, key.map(|key| (kind, key)))?;
    Ok(Copied { kind: Some(kind), files: contents.len(), content_digest, set_digest: None })
}

fn kind_of(dir: &Path) -> Result<Kind, StoreError> {
    let has = |names: &[&str]| names.iter().any(|name| files::exists(&dir.join(name)));
    let why = match () {
        () if !dir.is_dir() => "there is no such folder",
        () if has(&["workflow.json", bundle::COMPOSITION]) => return Ok(Kind::Bundle),
        () if has(&["meta.json"]) => return Ok(Kind::Recording),
        () if has(&["report.json", "run_manifest.json", "guard.json"]) => return Ok(Kind::Run),
        () if bundle::is_composed(dir) => {
            "it only names other bundles; seal each of those, and make it again"
        }
        () => {
            super::check(dir)?;
            "it is not a bundle, a recording or a run folder"
        }
    };
    Err(cannot("copy", dir)(why))
}

/// Refuses a bundle that was changed after compile, which a seal would vouch for.
fn digest(dir: &Path) -> Result<String, StoreError> {
    match bundle::is_composed(dir) {
        true => bundle::read(dir).map(|bundle| bundle.contract_sha256),
        false => bundle::read_sealed(dir).map(|sealed| sealed.manifest.content_digest),
    }
}

fn contents(dir: &Path, kind: Kind, is_encrypted: bool) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
    let (mut contents, mut room) = (Vec::new(), MOST_BYTES);
    for name in walk(dir, &super::names).map_err(cannot("copy", dir))? {
        let path = dir.join(&name);
        if name.rsplit('/').next().is_some_and(is_litter) {
            continue;
        }
        let mut bytes = files::read(&path, room).map_err(cannot("read", &path))?;
        if kind == Kind::Bundle && name == "manifest.json" {
            let [was, is] = [!is_encrypted, is_encrypted].map(|flag| format!("\"encrypted\": {flag}"));
            bytes = String::from_utf8_lossy(&bytes).replace(&was, &is).into();
        }
        room = room.saturating_sub(bytes.len());
        contents.push((name, bytes));
    }
    Ok(contents)
}

/// The paths of the files below `root`, with `/` between the parts.
pub(super) fn walk(
    root: &Path,
    names: &dyn Fn(&Path) -> Result<Vec<String>, StoreError>,
) -> io::Result<Vec<String>> {
    let (mut found, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        for name in names(&root.join(&folder)).map_err(io::Error::other)? {
            let name = format!("{folder}{name}");
            match root.join(&name) {
                path if path.is_symlink() => {
                    return Err(io::Error::other(format!(
                        "{} is a link, which a sealed folder cannot hold",
                        name.escape_debug()
                    )));
                }
                path if path.is_dir() => folders.push(format!("{name}/")),
                _ => found.push(name),
            }
        }
        if found.len() + folders.len() > MOST_FILES || folder.matches('/').count() > MOST_DEPTH {
            return Err(io::Error::other(format!(
                "it has over {MOST_FILES} files, or folders over {MOST_DEPTH} deep"
            )));
        }
    }
    found.sort();
    Ok(found)
}
