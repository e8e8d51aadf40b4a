//! Private, atomic files. On Unix, everything made here is owner-only from the moment it exists.

use crate::{StoreError, vault};
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long to wait for a lock that others hold only for a moment.
const LOCK_WAIT: Duration = Duration::from_secs(60);

/// Maps an error to "cannot `verb` `path`: cause".
pub fn cannot<'a, E: std::fmt::Display>(verb: &'a str, path: &'a Path) -> impl Fn(E) -> StoreError + 'a {
    move |cause| StoreError(format!("cannot {verb} {}: {cause}", path.display()))
}

/// Makes a folder and any missing parents.
pub fn create_dir(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Whether it is there, as it is or encrypted.
pub fn exists(path: &Path) -> bool {
    path.exists() || vault::holds(path)
}

/// Reads a file, and opens it if it is encrypted. Refuses one of more than `limit` bytes without reading it all.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    vault::read(path, limit)
}

pub(crate) fn read_stored(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    let found = fs::metadata(path)?;
    if !found.is_file() {
        return Err(io::Error::other("it is not an ordinary file"));
    }
    // Grown by doubling, it would hold up to twice the file.
    let mut bytes =
        Vec::with_capacity(usize::try_from(found.len()).ok().filter(|size| *size <= limit).unwrap_or(0));
    if found.len() > limit as u64 || File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit
    {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// Writes or replaces a file, encrypted if its folder is sealed. A reader sees the old bytes or the new, never a part.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    vault::write(path, bytes, true).map(drop)
}

/// Writes a whole file unless one is there. Of any number of racing callers, one gets `true`.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    vault::write(path, bytes, false)
}

/// Writes exactly these bytes.
pub(crate) fn put(path: &Path, bytes: &[u8], replace: bool) -> io::Result<bool> {
    let staged = staged(path, bytes)?;
    let written = match if replace { staged.persist(path) } else { staged.persist_noclobber(path) } {
        Ok(()) => true,
        Err(lost) if !replace && lost.error.kind() == io::ErrorKind::AlreadyExists => false,
        Err(failed) => return Err(failed.error),
    };
    sync_dir(parent(path));
    Ok(written)
}

/// Indented JSON with a final line break.
pub fn pretty(value: &impl serde::Serialize) -> Result<Vec<u8>, StoreError> {
    let mut bytes = serde_json::to_vec_pretty(value).map_err(|error| StoreError(error.to_string()))?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// `~/.openadapt`, if there is a home folder.
pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| !home.as_os_str().is_empty()).map(|home| home.join(".openadapt"))
}

/// The path in an environment variable, unless it is unset or empty.
pub fn path_from_env(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn random<const N: usize>() -> Result<[u8; N], StoreError> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| StoreError(format!("no random numbers: {error}")))?;
    Ok(bytes)
}

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes a rename durable. Windows and some file systems cannot, and there is nothing else to try.
pub(crate) fn sync_dir(path: &Path) {
    let _ = File::open(path).and_then(|dir| dir.sync_all());
}

/// The bytes in a closed temporary file beside `path`.
fn staged(path: &Path, bytes: &[u8]) -> io::Result<tempfile::TempPath> {
    let mut file = tempfile::NamedTempFile::new_in(parent(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

/// An exclusive lock on a file. It excludes other threads too, and ends with this value or process.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// `None` if another holds it. Makes the file if need be.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Waits for a lock that others hold only briefly.
    pub fn take(path: &Path) -> io::Result<Self> {
        poll(LOCK_WAIT, || Self::try_take(path))?
            .ok_or_else(|| io::Error::other("another process keeps it locked"))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// Tries at least once, and then until there is an answer or `wait` has passed.
pub(crate) fn poll<T>(
    wait: Duration,
    mut attempt: impl FnMut() -> io::Result<Option<T>>,
) -> io::Result<Option<T>> {
    let start = Instant::now();
    let mut pause = Duration::from_millis(1);
    loop {
        let answer = attempt()?;
        let left = wait.saturating_sub(start.elapsed());
        if answer.is_some() || left.is_zero() {
            return Ok(answer);
        }
        std::thread::sleep(pause.min(left));
        pause = (pause * 2).min(Duration::from_millis(20));
    }
}
