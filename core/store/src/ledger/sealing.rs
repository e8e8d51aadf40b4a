//! Record values at rest. With a key, an entry is kept without its values, and whole but encrypted beside that.
//! So how a request stands can be read with no key, and a used id never looks new.

use super::sql::Fallible;
use crate::vault::{self, Key, is_encrypted};
use base64::prelude::{BASE64_STANDARD, Engine};
use oaf_engine::save::Standing;
use oaf_model::ledger::{Delivery, Entry, Logged};
use oaf_model::report::Stop;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Serialize)]
struct Stored<'a> {
    #[serde(flatten)]
    entry: &'a Entry,
    sealed: String,
}

#[derive(Deserialize)]
struct Beside {
    sealed: Option<String>,
}

pub struct Sealing(Option<Key>);

impl Sealing {
    pub fn new(secret: &[u8]) -> Self {
        // One salt for the ledger, so that a process derives the key once.
        let digest = Sha256::new().chain_update(b"salt").chain_update(secret).finalize();
        Self(Key::current().map(|key| key.with_salt(std::array::from_fn(|at| digest[at]))))
    }

    pub fn write_bytes(&self, name: &str, bytes: &[u8]) -> Fallible<Vec<u8>> {
        let Some(key) = &self.0 else { return Ok(bytes.to_vec()) };
        Ok(key.encrypt(&format!("ledger/baseline/{name}"), bytes)?)
    }

    pub fn read_bytes(&self, name: &str, bytes: Vec<u8>) -> Fallible<Vec<u8>> {
        if is_encrypted(&bytes) { self.open(&format!("ledger/baseline/{name}"), &bytes) } else { Ok(bytes) }
    }

    pub fn write_entry(&self, request: &str, entry: &Entry) -> Fallible<String> {
        let json = serde_json::to_string(entry)?;
        // An entry that could not be read back would block this request for good.
        serde_json::from_str::<Entry>(&json)?;
        let Some((key, blank)) = self.0.as_ref().map(|key| (key, blank(entry))).filter(|(_, it)| it != entry)
        else {
            return Ok(json);
        };
        let sealed =
            BASE64_STANDARD.encode(key.encrypt(&format!("ledger/entry/{request}"), json.as_bytes())?);
        let stored = serde_json::to_string(&Stored { entry: &blank, sealed })?;
        serde_json::from_str::<Entry>(&stored)?;
        Ok(stored)
    }

    /// Unless `whole`, an entry that the key does not open comes without its values.
    pub fn read_history(
        &self,
        request: &str,
        rows: Vec<(u64, String)>,
        whole: bool,
    ) -> Fallible<Vec<Logged>> {
        let (mut history, mut lacks_values) = (Vec::new(), false);
        for (position, stored) in rows {
            let opened = serde_json::from_str::<Beside>(&stored)?.sealed.map(|sealed| {
                self.open(&format!("ledger/entry/{request}"), &BASE64_STANDARD.decode(sealed)?)
            });
            let entry = match opened {
                Some(Ok(json)) => serde_json::from_slice(&json)?,
                Some(Err(why)) if whole => return Err(why),
                unopened => {
                    lacks_values |= unopened.is_some();
                    serde_json::from_str(&stored)?
                }
            };
            history.push(Logged { position, entry });
        }
        // A check with no values would explain any row of a neighbour's read.
        if lacks_values && Standing::of(&history).judgement.is_none() {
            for logged in &mut history {
                if let Entry::Intent { intent } = &mut logged.entry {
                    (intent.effects, intent.audit) = Default::default();
                }
            }
        }
        Ok(history)
    }

    fn open(&self, context: &str, sealed: &[u8]) -> Fallible<Vec<u8>> {
        let key = self.0.as_ref().ok_or("this request's values are encrypted; set OPENADAPT_BUNDLE_KEY")?;
        // The other variable may hold the key that was in use then.
        Ok(key.decrypt(context, sealed).or_else(|why| vault::open(context, sealed).map_err(|_| why))?)
    }
}

fn blank(entry: &Entry) -> Entry {
    let mut blank = entry.clone();
    blank.forget_values();
    match &mut blank {
        Entry::Stopped { stop } | Entry::Delivered { delivery: Delivery::NotSent { stop } } => {
            *stop = Stop { cause: stop.cause, ..Stop::new(stop.kind, "the reason is encrypted") };
        }
        Entry::Delivered { delivery: Delivery::Unknown { why } } => why.clear(),
        // Hashes with no key, of rows that may be easy to guess.
        Entry::Intent { intent } => intent.known_rows.clear(),
        _ => {}
    }
    blank
}
