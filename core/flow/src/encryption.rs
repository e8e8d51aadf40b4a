//! Encryption at rest. The key is in `OPENADAPT_BUNDLE_KEY`, and every call that reads a sealed folder opens it.

use crate::error::{Result, invalid};
use oaf_store::bundle;
use oaf_store::vault::{self, Key};
use std::path::Path;

/// What the regulated profile holds a program to, unless another policy is named.
pub(crate) const REGULATED_POLICY: &str = "clinical-write";

/// What [`seal`] or [`unseal`] wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Copied {
    /// `bundle`, `recording`, `run` or `file`.
    pub kind: &'static str,
    pub files: usize,
    /// A bundle's digest, which is the same sealed or not.
    pub content_digest: Option<String>,
    /// Names the exact files of a sealed bundle or recording.
    pub set_digest: Option<String>,
}

/// Writes an encrypted copy of a bundle, a recording or a run folder into a new or empty folder.
pub fn seal(source: impl AsRef<Path>, out: impl AsRef<Path>) -> Result<Copied> {
    vault::seal(source.as_ref(), out.as_ref()).map(copied).map_err(invalid)
}

/// Writes a plain copy of a sealed folder, or of one encrypted file.
pub fn unseal(source: impl AsRef<Path>, out: impl AsRef<Path>) -> Result<Copied> {
    vault::unseal(source.as_ref(), out.as_ref()).map(copied).map_err(invalid)
}

/// Whether `path` is a sealed folder, or lies in one. It needs no key.
pub fn is_sealed(path: impl AsRef<Path>) -> bool {
    vault::is_sealed(path.as_ref())
}

/// During `work`, this thread uses `key` in place of the environment's, and seals what it records.
pub fn with_key<T>(key: &str, work: impl FnOnce() -> T) -> Result<T> {
    let key = Key::new(key).ok_or_else(|| invalid("the key is empty"))?;
    Ok(Key::scoped(Some(key), work))
}

fn copied(vault::Copied { kind, files, content_digest, set_digest }: vault::Copied) -> Copied {
    Copied { kind: kind.map_or("file", vault::Kind::as_str), files, content_digest, set_digest }
}

/// Why the regulated profile refuses this bundle, if it does.
pub(crate) fn refusal(dir: &Path) -> Option<String> {
    let fix = "set OPENADAPT_BUNDLE_KEY, and run the copy that `openadapt-flow seal BUNDLE -o OUT` makes";
    // A process or a set of variants is one plain file that names other bundles.
    let all_are_sealed = |read: bundle::Bundle| {
        read.programs().iter().all(|it| it.manifest.as_ref().is_some_and(|manifest| manifest.encrypted))
    };
    (!is_sealed(dir) && !bundle::read(dir).is_ok_and(all_are_sealed))
        .then(|| format!("the regulated profile requires encrypted bundles; {fix}"))
}

/// Has a run's folder encrypted, if what the run comes from is.
pub(crate) fn protect_if(is_private: bool, dir: &Path) -> Result<()> {
    if is_private {
        vault::check_protect(dir).and_then(|()| vault::protect(dir)).map_err(invalid)
    } else {
        Ok(())
    }
}
