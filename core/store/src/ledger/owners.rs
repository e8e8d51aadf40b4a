//! Which requests have a live owner: one locked file each, removed when it is let go.
//!
//! Every look at those files happens under one short gate lock. So a probe is never mistaken for an
//! owner, and nobody locks a file that another is removing.

use crate::files::{self, Lock};
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

const GATE: &str = "gate";

/// Names are hashes, never request ids.
pub struct Owners {
    dir: PathBuf,
    held: HashMap<String, Lock>,
}

impl Owners {
    /// Also removes the files of owners that died.
    pub fn open(dir: PathBuf) -> io::Result<Self> {
        files::create_dir(&dir)?;
        let owners = Self { dir, held: HashMap::new() };
        for entry in fs::read_dir(&owners.dir)? {
            if let Some(name) = entry?.file_name().to_str().filter(|name| hex::decode(name).is_ok()) {
                owners.is_held(name)?;
            }
        }
        Ok(owners)
    }

    pub fn hold(&mut self, name: String, wait: Duration) -> io::Result<bool> {
        if self.held.contains_key(&name) {
            return Ok(true);
        }
        let attempt = || {
            let _gate = self.gate()?;
            Lock::try_take(&self.dir.join(&name))
        };
        let Some(lock) = files::poll(wait, attempt)? else { return Ok(false) };
        self.held.insert(name, lock);
        Ok(true)
    }

    pub fn release(&mut self, name: &str) {
        if self.held.remove(name).is_some() {
            // The probe removes the file, unless a new owner already has it.
            let _ = self.is_held(name);
        }
    }

    pub fn is_held(&self, name: &str) -> io::Result<bool> {
        let _gate = self.gate()?;
        let path = self.dir.join(name);
        let held = Lock::try_take(&path)?.is_none();
        if !held {
            let _ = fs::remove_file(path);
        }
        Ok(held)
    }

    fn gate(&self) -> io::Result<Lock> {
        Lock::take(&self.dir.join(GATE))
    }
}

impl Drop for Owners {
    fn drop(&mut self) {
        for name in self.held.keys().cloned().collect::<Vec<_>>() {
            self.release(&name);
        }
    }
}
