//! JSON files and clock readings, with errors as coded refusals.

use crate::{Refusal, Result};
use jiff::Timestamp;
use oaf_model::parse;
use oaf_store::files::{self, Lock};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// For keys, seals, rosters, requests and answers.
pub const MAX_BYTES: usize = 4 << 20;

/// Maps an error about `path` to a refusal with `code`.
pub fn about<E: std::fmt::Display>(code: &'static str, path: &Path) -> impl Fn(E) -> Refusal {
    move |cause| Refusal::new(code, format!("{}: {cause}", path.display()))
}

/// `None` if there is no such file. Any other failure gets `code`.
pub fn read<T: DeserializeOwned>(path: &Path, code: &'static str) -> Result<Option<T>> {
    match files::read(path, MAX_BYTES) {
        Ok(bytes) => parse::file(&bytes).map(Some).map_err(about(code, path)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(about(code, path)(error)),
    }
}

/// Writes a file and its folder. False if the file is already there.
pub fn create(path: &Path, bytes: &[u8]) -> Result<bool> {
    files::create_dir(files::parent(path))
        .and_then(|()| files::create(path, bytes))
        .map_err(about("write_failed", path))
}

pub fn replace(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace(path, &files::pretty(value)?).map_err(about("write_failed", path))
}

/// Held from reading a file to replacing it, so that no revocation or removal is lost to a race.
pub fn lock(path: &Path) -> Result<Lock> {
    files::create_dir(files::parent(path))
        .and_then(|()| Lock::take(&with_suffix(path, ".lock")))
        .map_err(about("write_failed", path))
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The path in `variable`, or else `name` in `~/.openadapt`.
pub fn folder(variable: &str, name: &str, env: crate::Env) -> Result<PathBuf> {
    crate::setting(env, variable)
        .map(|path| expand_home(&path))
        .or_else(|| Some(files::home()?.join(name)))
        .ok_or_else(|| Refusal::new("key_unavailable", format!("there is no home folder; set {variable}")))
}

/// A shell leaves the `~` of `file:~/key.pem` alone.
pub fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or(path.into(), |(rest, home)| home.join(rest))
}

pub fn to_seconds(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub fn to_micros(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string()
}

/// Whether it is written as [`to_seconds`] writes. Such times sort as text.
pub fn is_seconds(text: &str) -> bool {
    text.parse().is_ok_and(|time| to_seconds(time) == text)
}

/// 64 lowercase hex digits: a SHA-256 or a public key.
pub fn is_hex32(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
