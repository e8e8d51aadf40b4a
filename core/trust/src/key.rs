//! Ed25519 keys as PKCS#8 files, and the two ways in which a signature is written.

use crate::disk::{self, about};
use crate::{Env, Refusal, Result, require, setting};
use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::pkcs8::KeypairBytes;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use oaf_model::{canon, parse};
use oaf_store::files;
use pkcs8::pkcs5::pbes2;
use pkcs8::{DecodePrivateKey, EncodePrivateKey, LineEnding, PrivateKeyInfoRef};
use serde_json::Value;
use std::path::Path;

const APPROVER_PASSPHRASE: &str = "OPENADAPT_JIT_KEY_PASSPHRASE";
const SEAL_PASSPHRASE: &str = "OPENADAPT_SEAL_KEY_PASSPHRASE";
const PBKDF2_ROUNDS: u32 = 210_000;
const ENCRYPTED: &str = "ENCRYPTED PRIVATE KEY";

/// The key that seals this computer's reports.
pub struct SealKey(SigningKey);

impl SealKey {
    /// The key that `spec` (`file:PATH`) or the environment names. With neither, the one in `home`
    /// (by default `OPENADAPT_SEAL_HOME`), which is made on first use.
    pub fn find(home: Option<&Path>, spec: Option<&str>, env: Env) -> Result<Self> {
        let named = match (spec, setting(env, "OPENADAPT_SEAL_KEY"), setting(env, "OPENADAPT_SEAL_KEY_FILE"))
        {
            (Some(spec), ..) => Some(spec.to_owned()),
            (None, Some(_), Some(_)) => {
                let message = "OPENADAPT_SEAL_KEY and OPENADAPT_SEAL_KEY_FILE are both set; unset one";
                return Err(Refusal::new("key_config_conflict", message));
            }
            (None, spec, file) => spec.or(file.map(|path| format!("file:{path}"))),
        };
        if let Some(spec) = named.filter(|spec| spec != "generated") {
            let path = key_file(&spec)?;
            #[cfg(unix)]
            if path.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o077 != 0) {
                return Err(about("key_file_permissions", &path)(
                    "others can read this key; chmod it to 600",
                ));
            }
            return load(&path, SEAL_PASSPHRASE, env, "key_unavailable").map(|(key, _)| Self(key));
        }
        let home =
            home.map_or_else(|| disk::folder("OPENADAPT_SEAL_HOME", "seal", env), |home| Ok(home.into()))?;
        let path = home.join("keys").join("ed25519.pem");
        if !path.exists() {
            // Racing processes all go on to read the one key that won.
            disk::create(&path, pem(&generate()?, None)?.as_bytes())?;
        }
        let (key, _) = load(&path, SEAL_PASSPHRASE, env, "key_unavailable")?;
        let public = path.with_extension("pub");
        if !public.exists() {
            // It is only a convenience, so a read-only folder is no failure.
            let _ = disk::create(&public, format!("{}\n", hex::encode(key.verifying_key())).as_bytes());
        }
        Ok(Self(key))
    }

    /// Makes a new key at `file:PATH`.
    pub fn create(spec: &str) -> Result<Self> {
        let key = generate()?;
        save(&key_file(spec)?, &pem(&key, None)?)?;
        Ok(Self(key))
    }

    pub fn id(&self) -> String {
        key_id(self.0.verifying_key().as_bytes())
    }

    /// In base64.
    pub fn public_key(&self) -> String {
        BASE64_STANDARD.encode(self.0.verifying_key())
    }

    pub fn sign(&self, domain: &str, document: &Value) -> String {
        BASE64_STANDARD.encode(self.0.sign(&message(domain, document, "signature", canon::utf8)).to_bytes())
    }
}

/// A person's key. On disk it is always under `OPENADAPT_JIT_KEY_PASSPHRASE`.
pub struct ApproverKey(SigningKey);

impl ApproverKey {
    /// A new key, in memory only.
    pub fn generate() -> Result<Self> {
        generate().map(Self)
    }

    /// Never replaces a file.
    pub fn save(&self, path: &Path, env: Env) -> Result<()> {
        save(path, &pem(&self.0, Some(&passphrase(APPROVER_PASSPHRASE, env, "approver_key_unusable")?))?)
    }

    pub fn load(path: &Path, env: Env) -> Result<Self> {
        let code = "approver_key_unusable";
        let (key, encrypted) = load(path, APPROVER_PASSPHRASE, env, code)?;
        let message =
            "any program could approve with a key that has no passphrase; make one with `jit keygen`";
        require(encrypted, code, message).map(|()| Self(key))
    }

    /// In hex.
    pub fn public_key(&self) -> String {
        hex::encode(self.0.verifying_key())
    }

    /// Signs `document` without its member `slot`.
    pub fn sign(&self, domain: &str, document: &Value, slot: &str) -> String {
        self.sign_bytes(&message(domain, document, slot, canon::ascii))
    }

    pub(crate) fn sign_bytes(&self, message: &[u8]) -> String {
        format!("ed25519:{}", hex::encode(self.0.sign(message).to_bytes()))
    }
}

pub(crate) fn key_id(public: &[u8]) -> String {
    format!("seal-ed25519-{:.16}", canon::sha256(public))
}

/// Checks what [`SealKey::sign`] makes.
pub fn seal_signed(public: &str, domain: &str, document: &Value) -> bool {
    let decode = |text: &str| BASE64_STANDARD.decode(text).ok();
    let signature = document["signature"].as_str().and_then(decode);
    verify(decode(public), &message(domain, document, "signature", canon::utf8), signature).is_some()
}

/// Checks what [`ApproverKey::sign`] makes.
pub fn person_signed(public: &str, domain: &str, document: &Value, slot: &str, signature: &str) -> bool {
    let signature = signature.strip_prefix("ed25519:").and_then(|text| hex::decode(text).ok());
    verify(hex::decode(public).ok(), &message(domain, document, slot, canon::ascii), signature).is_some()
}

fn verify(public: Option<Vec<u8>>, message: &[u8], signature: Option<Vec<u8>>) -> Option<()> {
    let key = VerifyingKey::try_from(public?.as_slice()).ok()?;
    key.verify_strict(message, &Signature::from_slice(&signature?).ok()?).ok()
}

/// The domain keeps a signature on one kind of document from passing for another kind.
pub(crate) fn message(
    domain: &str,
    document: &Value,
    slot: &str,
    canonical: fn(&Value) -> String,
) -> Vec<u8> {
    format!("{domain}\0{}", canonical(&crate::without(document, slot))).into_bytes()
}

fn generate() -> Result<SigningKey> {
    Ok(SigningKey::from_bytes(&files::random()?))
}

fn key_file(spec: &str) -> Result<std::path::PathBuf> {
    match spec.split_once(':') {
        Some(("file", path)) if !path.is_empty() => Ok(disk::expand_home(path)),
        // The rest of a PKCS#11 address may hold a PIN, so it is not repeated.
        Some((kind @ ("keychain" | "pkcs11"), _)) => {
            Err(Refusal::new("key_unavailable", format!("{kind} keys are not supported; use file:PATH")))
        }
        _ => Err(Refusal::new("key_config_invalid", "name the key as file:PATH")),
    }
}

fn passphrase(variable: &str, env: Env, code: &'static str) -> Result<String> {
    let set = env(variable).filter(|passphrase| !passphrase.is_empty());
    set.ok_or_else(|| Refusal::new(code, format!("the key needs a passphrase; put it in {variable}")))
}

fn pem(key: &SigningKey, passphrase: Option<&str>) -> Result<String> {
    let (salt, iv) = (files::random::<16>()?, files::random::<16>()?);
    let encode = || -> std::result::Result<String, Box<dyn std::error::Error>> {
        // Without the public half it is PKCS#8 version 1, the only one that OpenSSL 3.0 reads.
        let der = KeypairBytes { secret_key: key.to_bytes(), public_key: None }.to_pkcs8_der()?;
        let Some(passphrase) = passphrase else {
            return Ok(der.to_pem("PRIVATE KEY", LineEnding::LF)?.to_string());
        };
        let scheme = pbes2::Parameters::generate_pbkdf2_sha256_aes256cbc(PBKDF2_ROUNDS, &salt, iv)
            .map_err(pkcs8::Error::from)?;
        let encrypted =
            PrivateKeyInfoRef::try_from(der.as_bytes())?.encrypt_with_params(scheme, passphrase)?;
        Ok(encrypted.to_pem(ENCRYPTED, LineEnding::LF)?.to_string())
    };
    encode().map_err(|error| Refusal::new("key_unavailable", format!("cannot encode the key: {error}")))
}

fn save(path: &Path, pem: &str) -> Result<()> {
    let created = disk::create(path, pem.as_bytes())?;
    require(created, "key_exists", format!("{} already exists; choose another name", path.display()))
}

/// The key, and whether it was encrypted.
fn load(path: &Path, variable: &str, env: Env, code: &'static str) -> Result<(SigningKey, bool)> {
    let bytes = files::read(path, disk::MAX_BYTES).map_err(about(code, path))?;
    let text = parse::text(&bytes).map_err(about(code, path))?;
    // A key that was pasted often has spaces around its lines.
    let text = text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let encrypted = text.contains(ENCRYPTED);
    let key = if encrypted {
        SigningKey::from_pkcs8_encrypted_pem(text.trim(), passphrase(variable, env, code)?)
            .map_err(|_| format!("the passphrase ({variable}) does not open it, or it is not an Ed25519 key"))
    } else {
        SigningKey::from_pkcs8_pem(text.trim()).map_err(|_| "it is not an Ed25519 private key in PEM".into())
    };
    Ok((key.map_err(about(code, path))?, encrypted))
}
