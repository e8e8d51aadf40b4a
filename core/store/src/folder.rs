//! Puts a whole folder in place at once.

use crate::StoreError;
use crate::files::{self, cannot};
use crate::vault::{self, Key, Kind};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// Paths and contents. The file that marks the folder as complete comes last.
pub type Contents<Name> = [(Name, Vec<u8>)];
/// What the folder is and the key to seal it with, unless it is to be plain.
pub type Sealing<'a> = Option<(Kind, &'a Key)>;

/// The names in a folder; none if it does not exist.
pub fn names(dir: &Path) -> Result<Vec<String>, StoreError> {
    match fs::read_dir(dir) {
        Ok(entries) => entries
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect::<std::io::Result<_>>()
            .map_err(cannot("read", dir)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(cannot("use the folder", dir)(error)),
    }
}

/// Checks, leaving nothing behind, that `dir` is new or empty and can be written.
pub fn check_free(dir: &Path) -> Result<(), StoreError> {
    if dir.as_os_str().is_empty() {
        return Err(StoreError("the output folder's name is empty".to_owned()));
    }
    if !names(dir)?.is_empty() {
        return Err(StoreError(format!("{} is not empty; choose a new folder or empty it", dir.display())));
    }
    vault::check_outside_a_set(dir)?;
    check_writable(dir)
}

pub fn check_writable(dir: &Path) -> Result<(), StoreError> {
    let existing = dir.ancestors().find(|folder| folder.is_symlink() || folder.exists());
    // `kind` keeps the probe's random name out of the message.
    let probe = tempfile::tempfile_in(existing.unwrap_or(Path::new("."))).map_err(|error| error.kind());
    probe.map(drop).map_err(cannot("write to", dir))
}

/// Writes a new or empty folder.
pub fn write(dir: &Path, contents: &Contents<impl AsRef<Path>>, sealing: Sealing) -> Result<(), StoreError> {
    check_free(dir)?;
    if !dir.is_dir() {
        return move_in(stage(dir, contents, sealing)?, dir);
    }
    // An empty folder may be a mount point or the working directory, so it is filled, not replaced.
    fill(dir, contents, sealing).map_err(cannot("write to", dir))
}

/// Replaces `dir`, after moving it to `aside`.
pub fn swap(
    dir: &Path,
    contents: &Contents<impl AsRef<Path>>,
    sealing: Sealing,
    aside: &Path,
) -> Result<(), StoreError> {
    let staged = stage(dir, contents, sealing)?;
    fs::rename(dir, aside).map_err(cannot("replace", dir))?;
    move_in(staged, dir).inspect_err(|_| drop(fs::rename(aside, dir)))
}

/// `prefix` followed by 1, 2, 3 and so on.
pub fn numbered(prefix: PathBuf) -> impl Iterator<Item = PathBuf> {
    (1u64..).map(move |number| {
        let mut path = prefix.clone().into_os_string();
        path.push(number.to_string());
        path.into()
    })
}

/// A temporary folder that is owner-only, whatever the umask.
pub fn scratch_in(parent: &Path) -> std::io::Result<TempDir> {
    #[cfg_attr(not(unix), allow(unused_mut))]
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir_in(parent)
}

fn stage(dir: &Path, contents: &Contents<impl AsRef<Path>>, sealing: Sealing) -> Result<TempDir, StoreError> {
    let parent = files::parent(dir);
    files::create_dir(parent).map_err(cannot("create", parent))?;
    let staged = scratch_in(parent).map_err(cannot("write", dir))?;
    fill(staged.path(), contents, sealing).map_err(cannot("write", dir))?;
    Ok(staged)
}

fn fill(dir: &Path, contents: &Contents<impl AsRef<Path>>, sealing: Sealing) -> std::io::Result<()> {
    if let Some((kind, key)) = sealing {
        let named = contents.iter().map(|(name, bytes)| (vault::slashed(name.as_ref()), bytes.as_slice()));
        return vault::fill(dir, &named.collect::<Vec<_>>(), kind, key);
    }
    for (name, bytes) in contents {
        let path = dir.join(name);
        files::create_dir(files::parent(&path))?;
        if !files::create(&path, bytes)? {
            return Err(std::io::Error::other("another process is writing there"));
        }
    }
    Ok(())
}

fn move_in(mut staged: TempDir, dir: &Path) -> Result<(), StoreError> {
    fs::rename(staged.path(), dir).map_err(cannot("write", dir))?;
    staged.disable_cleanup(true);
    files::sync_dir(files::parent(dir));
    Ok(())
}
