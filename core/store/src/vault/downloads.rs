//! What a browser downloads into a sealed run folder. An app often names a file after its record, so the name
//! is encrypted with the bytes, and the file is kept under a hash.

use super::live::Live;
use super::{Form, Place, SUFFIX};
use crate::files::{self, cannot};
use crate::{StoreError, folder};
use oaf_model::canon;
use std::io;
use std::path::{Component, Path};

pub(super) const FOLDER: &str = "downloads";
const MOST_BYTES: usize = 1 << 30;

/// Encrypts what the browser has put in a sealed run folder.
pub fn encrypt_downloads(run_dir: &Path) -> Result<(), StoreError> {
    let dir = run_dir.join(FOLDER);
    if !dir.is_dir() || Place::of(&dir).is_none_or(|place| place.form != Form::Live) {
        return Ok(());
    }
    folder::names(&dir)?.into_iter().filter(|name| !is_hidden(name)).try_for_each(|name| {
        let encrypt = || {
            let bytes = files::read_stored(&dir.join(&name), MOST_BYTES)?;
            // The browser no longer sees an earlier download of this name, and so has not numbered this one.
            let again = (1..).map(|number| format!("({number}) {name}"));
            for free in std::iter::once(name.clone()).chain(again) {
                if files::create(&dir.join(free), &bytes)? {
                    break;
                }
            }
            std::fs::remove_file(dir.join(&name))
        };
        encrypt().map_err(cannot("encrypt a download in", &dir))
    })
}

pub(super) fn hide(secret: &str, name: &str) -> String {
    format!("{}{SUFFIX}", canon::sha256(format!("{secret}/{name}")))
}

pub(super) fn is_hidden(name: &str) -> bool {
    name.strip_suffix(SUFFIX)
        .is_some_and(|hash| hash.len() == 64 && hash.bytes().all(|it| it.is_ascii_hexdigit()))
}

/// The name that the app gave the file `hidden` in `folder`.
pub(super) fn name_of(live: &Live, folder: &str, hidden: &str) -> io::Result<String> {
    let packed = live.open_file(&format!("{folder}/{hidden}"), MOST_BYTES + 4096)?;
    unpack(&packed).map(|(name, _)| name.to_owned())
}

pub(super) fn pack(name: &str, bytes: &[u8]) -> Vec<u8> {
    [name.as_bytes(), b"\0", bytes].concat()
}

pub(super) fn unpack(packed: &[u8]) -> io::Result<(&str, &[u8])> {
    let mut parts = packed.splitn(2, |byte| *byte == 0);
    let is_one_part = |name: &&str| Path::new(name).components().eq([Component::Normal(name.as_ref())]);
    let name = parts.next().and_then(|name| std::str::from_utf8(name).ok()).filter(is_one_part);
    name.zip(parts.next()).ok_or_else(|| super::altered("a download", "was changed"))
}
