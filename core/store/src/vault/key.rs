//! A passphrase, and AES-256-GCM under the keys that scrypt makes of it.

use crate::{StoreError, files};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use std::cell::RefCell;
use std::sync::{Arc, Mutex, PoisonError};

pub const BUNDLE_KEY: &str = "OPENADAPT_BUNDLE_KEY";
pub const RECORDING_KEY: &str = "OPENADAPT_RECORDING_KEY";
/// After a change of key. It opens what it sealed, and begins nothing new.
const OLD_KEY: &str = "OPENADAPT_OLD_KEY";

/// A blob is this, a version byte, the salt, the nonce, and the ciphertext with its tag.
const MAGIC: &[u8] = b"OAFLOW-ENCRYPTED-";
const VERSION: u8 = b'1';
/// What the reference and we write. Version 1 of a blob always has these.
pub(super) const COST: Cost = Cost { n: 1 << 15, r: 8, p: 1 };
/// scrypt takes 128 bytes of memory for each unit of `n * r`, so this is 256 MiB.
const MOST_WORK: u64 = 1 << 21;
const MOST_DERIVED: usize = 4096;

thread_local!(static GIVEN: RefCell<Option<Key>> = const { RefCell::new(None) });
static DERIVED: Mutex<Vec<Arc<Cipher>>> = Mutex::new(Vec::new());

/// A passphrase. It is not `Debug`, so that it reaches no log.
#[derive(Clone, PartialEq)]
pub struct Key {
    passphrase: Arc<[u8]>,
    salt: Option<[u8; 16]>,
}

impl Key {
    /// `None` for an empty passphrase.
    pub fn new(passphrase: impl AsRef<[u8]>) -> Option<Self> {
        let passphrase = passphrase.as_ref();
        (!passphrase.is_empty()).then(|| Self { passphrase: passphrase.into(), salt: None })
    }

    /// The key to write with, if there is one.
    pub fn current() -> Option<Self> {
        Self::all([BUNDLE_KEY, RECORDING_KEY]).into_iter().next()
    }

    /// The same for a recording.
    pub fn for_recordings() -> Option<Self> {
        Self::all([RECORDING_KEY, BUNDLE_KEY]).into_iter().next()
    }

    pub fn required() -> Result<Self, StoreError> {
        Self::current()
            .ok_or_else(|| StoreError(format!("there is no key to encrypt with; set {BUNDLE_KEY}")))
    }

    /// The key that [`Key::scoped`] gave this thread, to hand on to another.
    pub fn given() -> Option<Self> {
        GIVEN.with_borrow(Clone::clone)
    }

    /// During `work`, this thread uses `key` in place of the environment's. `None` changes nothing.
    pub fn scoped<T>(key: Option<Self>, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Key>);
        impl Drop for Restore {
            fn drop(&mut self) {
                GIVEN.set(self.0.take());
            }
        }
        let _restore = Restore(GIVEN.replace(key.or_else(Self::given)));
        work()
    }

    /// For a store that many processes write: with one salt, a reader derives one key and not one a writer.
    #[must_use]
    pub fn with_salt(self, salt: [u8; 16]) -> Self {
        Self { salt: Some(salt), ..self }
    }

    /// `context` says what the bytes are and where they belong. They open only under the same one.
    pub fn encrypt(&self, context: &str, plain: &[u8]) -> Result<Vec<u8>, StoreError> {
        let cipher = self.cipher()?;
        cipher.encrypt(&[MAGIC, &[VERSION], &cipher.salt].concat(), &blob_aad(context), plain)
    }

    pub fn decrypt(&self, context: &str, blob: &[u8]) -> Result<Vec<u8>, StoreError> {
        let (salt, body) = match blob.strip_prefix(MAGIC) {
            Some([VERSION, rest @ ..]) => rest.split_first_chunk::<16>().ok_or_else(wrong_key)?,
            Some([_, ..]) => {
                return Err(StoreError(
                    "it was changed, or a newer release encrypted it; upgrade openadapt-flow".into(),
                ));
            }
            _ => return Err(StoreError("it should be encrypted and is not, so it is not trusted".into())),
        };
        self.derive(salt, COST)?.decrypt(&blob_aad(context), body).ok_or_else(wrong_key)
    }

    /// Tries each key that is at hand.
    pub(super) fn try_each<T>(attempt: impl Fn(&Self) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let mut failure = StoreError(format!(
            "it is encrypted; set {BUNDLE_KEY} (or, for a recording, {RECORDING_KEY}) to the key that it was sealed with"
        ));
        for key in Self::all([BUNDLE_KEY, RECORDING_KEY, OLD_KEY]) {
            match attempt(&key) {
                Ok(opened) => return Ok(opened),
                Err(why) => failure = why,
            }
        }
        Err(failure)
    }

    fn all<const N: usize>(variables: [&str; N]) -> Vec<Self> {
        let set = |name| Self::new(std::env::var_os(name)?.as_encoded_bytes());
        Self::given().map_or_else(|| variables.into_iter().filter_map(set).collect(), |key| vec![key])
    }

    /// What to write with. A key that is already derived is used again, so the runs of one bundle share its
    /// salt, and a list of a thousand of them costs one derivation.
    pub(super) fn cipher(&self) -> Result<Arc<Cipher>, StoreError> {
        if let Some(salt) = &self.salt {
            return self.derive(salt, COST);
        }
        let fits =
            |it: &&Arc<Cipher>| it.passphrase == self.passphrase && it.cost == COST && it.salt.len() == 16;
        let known = DERIVED.lock().unwrap_or_else(PoisonError::into_inner).iter().find(fits).cloned();
        known.map_or_else(|| self.derive(&files::random::<16>()?, COST), Ok)
    }

    pub(super) fn derive(&self, salt: &[u8], cost: Cost) -> Result<Arc<Cipher>, StoreError> {
        // Held throughout, so that threads which need one key derive it once.
        let mut derived = DERIVED.lock().unwrap_or_else(PoisonError::into_inner);
        let same = |it: &&Arc<Cipher>| it.passphrase == self.passphrase && it.salt == salt && it.cost == cost;
        if let Some(known) = derived.iter().find(same) {
            return Ok(known.clone());
        }
        let unusable = || StoreError("its scrypt parameters are out of bounds".to_owned());
        let (params, mut bytes) = (cost.params().filter(|_| salt.len() <= 64).ok_or_else(unusable)?, [0; 32]);
        scrypt::scrypt(&self.passphrase, salt, &params, &mut bytes).map_err(|_| unusable())?;
        let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &bytes).map_err(|_| unusable())?);
        let cipher = Arc::new(Cipher { passphrase: self.passphrase.clone(), salt: salt.to_vec(), cost, key });
        derived.truncate(MOST_DERIVED);
        derived.push(cipher.clone());
        Ok(cipher)
    }
}

pub fn is_encrypted(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// Decrypts a blob with whichever key is at hand, or says what to set. Plain bytes are refused.
pub fn open(context: &str, blob: &[u8]) -> Result<Vec<u8>, StoreError> {
    Key::try_each(|key| key.decrypt(context, blob))
}

/// AES-GCM cannot tell these causes apart.
pub(super) fn wrong_key() -> StoreError {
    StoreError(format!("the key is wrong, or it was changed after it was encrypted; check {BUNDLE_KEY}"))
}

fn blob_aad(context: &str) -> String {
    format!("openadapt-flow/blob/1/{context}")
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cost {
    pub n: u64,
    pub r: u64,
    pub p: u64,
}

impl Cost {
    fn params(self) -> Option<scrypt::Params> {
        let Self { n, r, p } = self;
        let is_bounded =
            n > 1 && n.is_power_of_two() && r <= 32 && p <= 16 && n.checked_mul(r * p)? <= MOST_WORK;
        is_bounded.then(|| scrypt::Params::new(n.ilog2() as u8, r as u32, p as u32).ok())?
    }
}

pub(super) struct Cipher {
    passphrase: Arc<[u8]>,
    pub salt: Vec<u8>,
    cost: Cost,
    key: LessSafeKey,
}

impl Cipher {
    /// `head`, a new nonce, and the ciphertext with its tag.
    pub fn encrypt(&self, head: &[u8], aad: &str, plain: &[u8]) -> Result<Vec<u8>, StoreError> {
        let nonce = files::random::<NONCE_LEN>()?;
        let mut bytes = [head, &nonce, plain].concat();
        let text = &mut bytes[head.len() + NONCE_LEN..];
        let tag =
            self.key.seal_in_place_separate_tag(Nonce::assume_unique_for_key(nonce), Aad::from(aad), text);
        bytes.extend(tag.map_err(|_| StoreError("it is too large to encrypt".to_owned()))?.as_ref());
        Ok(bytes)
    }

    /// `body` begins with the nonce.
    pub fn decrypt(&self, aad: &str, body: &[u8]) -> Option<Vec<u8>> {
        let (nonce, text) = body.split_first_chunk::<NONCE_LEN>()?;
        let mut text = text.to_vec();
        let opened = self.key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(aad), &mut text);
        let length = opened.ok()?.len();
        text.truncate(length);
        Some(text)
    }
}
