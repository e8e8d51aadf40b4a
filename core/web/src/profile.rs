//! The throwaway profile folder of a launched browser.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const PREFIX: &str = "oaf-browser-";
/// Locked for as long as the folder's owner lives.
const LOCK: &str = "owner.lock";

pub(crate) struct Profile {
    path: PathBuf,
    _lock: File,
}

impl Profile {
    pub fn create() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir()?;
        // Locked before it has its name, so that no sweep finds it free.
        let unnamed = folder.path().join("new.lock");
        let lock = File::create(&unnamed)?;
        if lock.try_lock().is_ok() {
            fs::rename(unnamed, folder.path().join(LOCK))?;
        }
        Ok(Self { path: folder.keep(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the profiles beside this one that killed runs left behind.
    pub fn sweep_stale(&self) {
        let Some(Ok(entries)) = self.path.parent().map(fs::read_dir) else { return };
        for entry in entries.flatten() {
            let is_profile = entry.file_name().to_string_lossy().starts_with(PREFIX)
                && entry.file_type().is_ok_and(|kind| kind.is_dir());
            let lock = entry.path().join(LOCK);
            if is_profile && lock.is_file() && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        // A dying helper process may still add a file.
        let deadline = Instant::now() + Duration::from_secs(2);
        while fs::remove_dir_all(&self.path).is_err() && self.path.exists() && Instant::now() < deadline {
            std::thread::yield_now();
        }
    }
}
