//! A saved session's file: AES-256-GCM under a key that is kept elsewhere, so the file alone signs nobody in.

use crate::disk::{self, about};
use crate::{Env, Refusal, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use oaf_model::session::Session;
use oaf_store::files;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};
use std::path::Path;

const SESSION_FORMAT: u32 = 1;
const KEY_VARIABLE: &str = "OPENADAPT_FLOW_SESSION_KEY";
const UNREADABLE: &str = "session_unreadable";
const CONTEXT: &[u8] = b"openadapt-flow/session/1";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Sealed {
    session_format: u32,
    nonce: String,
    ciphertext: String,
}

/// `None` if there is no such file.
pub fn read(path: &Path, env: Env) -> Result<Option<Session>> {
    let Some(sealed) = read_sealed(path)? else { return Ok(None) };
    let key = key(env, false)?;
    let opened = || {
        let nonce = Nonce::try_assume_unique_for_key(&hex::decode(&sealed.nonce).ok()?).ok()?;
        let mut bytes = BASE64_STANDARD.decode(&sealed.ciphertext).ok()?;
        serde_json::from_slice(key.as_ref()?.open_in_place(nonce, Aad::from(CONTEXT), &mut bytes).ok()?).ok()
    };
    opened().map(Some).ok_or_else(|| {
        about(UNREADABLE, path)(format!(
            "it is damaged, or was saved with another key; set {KEY_VARIABLE} as it was, or delete the file and sign in again"
        ))
    })
}

/// Fails unless `path` is free or holds a session, so that no other file is ever replaced.
pub fn check_target(path: &Path, env: Env) -> Result<()> {
    read_sealed(path).and_then(|_| key(env, false)).map(drop)
}

pub fn write(path: &Path, session: &Session, env: Env) -> Result<()> {
    read_sealed(path)?;
    let failed = |why: &str| about("write_failed", path)(why.to_owned());
    let key = key(env, true)?.ok_or_else(|| failed("no key could be made"))?;
    let nonce = files::random::<12>()?;
    let mut bytes = serde_json::to_vec(session).map_err(|_| failed("the session cannot be written"))?;
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(CONTEXT), &mut bytes)
        .map_err(|_| failed("the session cannot be encrypted"))?;
    let ciphertext = BASE64_STANDARD.encode(bytes);
    if ciphertext.len() >= disk::MAX_BYTES - 1024 {
        return Err(failed("the app's cookies and storage are over the limit of 3 MiB"));
    }
    files::create_dir(files::parent(path)).map_err(about("write_failed", path))?;
    disk::replace(path, &Sealed { session_format: SESSION_FORMAT, nonce: hex::encode(nonce), ciphertext })
}

fn read_sealed(path: &Path) -> Result<Option<Sealed>> {
    let not_ours = || about(UNREADABLE, path)("it is not a saved session; make one with `sign-in`");
    // A parser's message could quote the cookies of a file that another tool wrote.
    match disk::read::<Sealed>(path, UNREADABLE).map_err(|_| not_ours())? {
        Some(Sealed { session_format: 0, .. }) => Err(not_ours()),
        Some(Sealed { session_format: newer, .. }) if newer > SESSION_FORMAT => {
            Err(about(UNREADABLE, path)(format!("it has format {newer}; upgrade openadapt-flow")))
        }
        sealed => Ok(sealed),
    }
}

/// From the variable, or else from a file in the user's home, which `may_create` makes.
fn key(env: Env, may_create: bool) -> Result<Option<LessSafeKey>> {
    let (digits, place) = match crate::setting(env, KEY_VARIABLE) {
        Some(digits) => (digits.into_bytes(), KEY_VARIABLE.to_owned()),
        None => {
            let home = files::home().ok_or_else(|| {
                Refusal::new("key_unavailable", format!("there is no home folder; set {KEY_VARIABLE}"))
            })?;
            let path = home.join("flow").join("session.key");
            if may_create {
                disk::create(&path, hex::encode(files::random::<32>()?).as_bytes())?;
            } else if !path.exists() {
                return Ok(None);
            }
            let digits = files::read(&path, 1024).map_err(about("key_unavailable", &path))?;
            (digits, path.display().to_string())
        }
    };
    let key = hex::decode(digits.trim_ascii()).ok().and_then(|key| UnboundKey::new(&AES_256_GCM, &key).ok());
    key.map(|key| Some(LessSafeKey::new(key)))
        .ok_or_else(|| Refusal::new("key_unavailable", format!("{place} must be 64 hex digits")))
}
