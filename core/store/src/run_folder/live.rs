//! Whether a run's process is still at work: a locked file, which the run removes once its report is written.

use crate::files::{self, Lock};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    UnderWay,
    /// The file is there, and nobody holds it.
    Killed,
    Ended,
}

pub struct Live {
    path: PathBuf,
    _lock: Lock,
}

impl Live {
    /// Then writes `file`. That is not synced, since it needs to outlast only the process: the ledger keeps
    /// what safety rests on.
    pub fn begin(mark: PathBuf, file: &Path, bytes: &[u8]) -> io::Result<Self> {
        let live = Self { _lock: Lock::take(&mark)?, path: mark };
        let write = || {
            let mut staged = tempfile::NamedTempFile::new_in(files::parent(file))?;
            staged.write_all(&crate::vault::stored(file, bytes)?)?;
            Ok(staged.into_temp_path().persist(file)?)
        };
        write().inspect_err(|_: &io::Error| drop(fs::remove_file(&live.path))).map(|()| live)
    }

    pub fn end(self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Writes nothing. The lock is a shared one, so that two who ask do not take each other for the run.
pub fn life(mark: &Path) -> Life {
    let Some(file) = mark.is_file().then(|| File::open(mark).ok()).flatten() else { return Life::Ended };
    match file.try_lock_shared().and_then(|()| file.unlock().map_err(TryLockError::Error)) {
        Err(TryLockError::WouldBlock) => Life::UnderWay,
        _ if mark.exists() => Life::Killed,
        _ => Life::Ended,
    }
}
