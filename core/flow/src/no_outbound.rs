//! No-outbound mode, and its allow file.
//!
//! With `OPENADAPT_NO_OUTBOUND=1`, this process and the browsers that it launches reach only this computer
//! and the private addresses on the allow list. Every client enforces that by itself.

use crate::error::{Result, invalid};
use oaf_outbound::allow::AllowList;
use oaf_store::files;
use oaf_web::BrowserOptions;
use std::path::{Path, PathBuf};

pub use oaf_outbound::allow::Entry;
pub use oaf_outbound::{is_on, refused_peers};

/// For start-up: fails if a variable or the allow file is broken, under which nothing could be reached.
pub fn check() -> Result<()> {
    oaf_outbound::policy().map(drop).map_err(invalid)
}

/// Refuses a run before it takes its request id.
pub(crate) fn admit(url: Option<&str>, browser: &BrowserOptions) -> Result<()> {
    let Some(policy) = oaf_outbound::policy().map_err(invalid)? else { return Ok(()) };
    if browser.is_attached() {
        policy.check_attach().map_err(invalid)?;
    }
    url.map_or(Ok(()), oaf_outbound::check_url).map_err(invalid)
}

/// An allow file, which need not exist yet. A change counts for processes that start after it.
pub struct AllowFile(PathBuf);

impl AllowFile {
    /// The file at `path`, or else the one that `OPENADAPT_NO_OUTBOUND_ALLOW_FILE` names.
    pub fn at(path: Option<PathBuf>) -> Result<Self> {
        let path = path.or_else(|| files::path_from_env(oaf_outbound::ALLOW_FILE));
        path.map(Self).ok_or_else(|| invalid(format!("give --file, or set {}", oaf_outbound::ALLOW_FILE)))
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        Ok(self.read()?.entries)
    }

    /// Allows a private address or range, for which `host` may be a name. The flag is false if it was there.
    pub fn add(&self, network: &str, port: Option<u16>, host: Option<&str>) -> Result<Vec<(Entry, bool)>> {
        self.add_all(vec![Entry::manual(network, port, host).map_err(invalid)?])
    }

    /// The same, for the hosts of a remote-desktop profile.
    pub fn derive(&self, profile: &Path) -> Result<Vec<(Entry, bool)>> {
        self.add_all(oaf_outbound::remote_desktop::entries(profile).map_err(invalid)?)
    }

    /// Returns the entries that were taken out.
    pub fn remove(&self, network: &str) -> Result<Vec<Entry>> {
        self.change(|list| list.remove(network).map_err(invalid))
    }

    fn add_all(&self, entries: Vec<Entry>) -> Result<Vec<(Entry, bool)>> {
        self.change(|list| Ok(entries.iter().map(|entry| (entry.clone(), list.add(entry.clone()))).collect()))
    }

    fn read(&self) -> Result<AllowList> {
        if self.0.exists() { AllowList::read(&self.0).map_err(invalid) } else { Ok(AllowList::default()) }
    }

    fn change<T>(&self, edit: impl Fn(&mut AllowList) -> Result<T>) -> Result<T> {
        let failed = |why: std::io::Error| invalid(format!("cannot write {}: {why}", self.0.display()));
        // An edit that fails, or changes nothing, leaves nothing behind.
        let before = self.read()?;
        let mut tried = before.clone();
        let result = edit(&mut tried)?;
        if tried == before {
            return Ok(result);
        }
        std::fs::create_dir_all(files::parent(&self.0)).map_err(failed)?;
        let _lock = files::Lock::take(&self.0.with_added_extension("lock")).map_err(failed)?;
        let mut list = self.read()?;
        let result = edit(&mut list)?;
        files::replace(&self.0, &files::pretty(&list).map_err(invalid)?).map_err(failed)?;
        // It holds no secret, and a service's own account must read what an administrator wrote.
        #[cfg(unix)]
        std::fs::set_permissions(&self.0, std::os::unix::fs::PermissionsExt::from_mode(0o644))
            .map_err(failed)?;
        Ok(result)
    }
}
