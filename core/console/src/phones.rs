//! The paired phones: one file each, read at every request, so that removing one takes effect at once.

use crate::secret;
use oaf_model::{canon, parse};
use oaf_store::files;
use openadapt_flow::trust::PersonKey;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const SCHEMA: &str = "openadapt.console-phone/v1";
const MAX_PHONES: usize = 32;
const MAX_NAME_CHARS: usize = 60;

#[derive(Serialize, Deserialize)]
pub struct Phone {
    schema_version: String,
    pub id: String,
    pub name: String,
    pub paired_at: String,
    token_sha256: String,
    /// The approver's signature. Without it, any program of this user could pair itself by writing a file.
    proof: String,
}

impl Phone {
    pub(crate) fn is_vouched_for(&self, key: Option<&PersonKey>) -> bool {
        secret::same(&self.proof_by(key), &self.proof)
    }

    fn proof_by(&self, key: Option<&PersonKey>) -> String {
        key.map(|key| key.vouch(&format!("{} {}", self.id, self.token_sha256))).unwrap_or_default()
    }
}

pub struct Phones(PathBuf);

impl Phones {
    pub fn open() -> Result<Self, String> {
        Ok(Self(crate::state_folder()?.join("phones")))
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<Phone> {
        let read = |path: PathBuf| {
            let phone: Phone = parse::file(&files::read(&path, 1 << 20).ok()?).ok()?;
            (phone.schema_version == SCHEMA && path == self.file(&phone)).then_some(phone)
        };
        let entries = self.0.read_dir().into_iter().flatten().flatten();
        let mut phones: Vec<_> = entries.filter_map(|entry| read(entry.path())).collect();
        phones.sort_by(|a, b| (&a.paired_at, &a.id).cmp(&(&b.paired_at, &b.id)));
        phones
    }

    /// Returns the phone that was revoked.
    pub fn revoke(&self, id: &str) -> Result<Phone, String> {
        let phone = self.list().into_iter().find(|phone| phone.id == id);
        let phone = phone.ok_or("no paired phone has this id; `openadapt-flow console phones` lists them")?;
        let path = self.file(&phone);
        std::fs::remove_file(&path).map_err(|why| files::cannot("remove", &path)(why).0)?;
        Ok(phone)
    }

    /// Returns the new phone's token, of which only a hash is kept.
    pub(crate) fn add(&self, name: &str, key: Option<&PersonKey>) -> Result<String, String> {
        if self.list().len() >= MAX_PHONES {
            return Err(format!("{MAX_PHONES} phones are paired, which is the limit; revoke one"));
        }
        let token = secret::random()?;
        let name: String = name.trim().chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARS).collect();
        let mut phone = Phone {
            schema_version: SCHEMA.to_owned(),
            id: secret::random()?.chars().take(8).collect(),
            name: if name.is_empty() { "Phone".to_owned() } else { name },
            paired_at: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            token_sha256: canon::sha256(&token),
            proof: String::new(),
        };
        phone.proof = phone.proof_by(key);
        crate::keep(&self.file(&phone), &phone).map(|()| token)
    }

    /// The phone that holds this token, if it was paired under this key.
    pub(crate) fn find(&self, token: &str, key: Option<&PersonKey>) -> Option<Phone> {
        let digest = canon::sha256(token);
        let phone = self.list().into_iter().find(|phone| secret::same(&phone.token_sha256, &digest))?;
        phone.is_vouched_for(key).then_some(phone)
    }

    fn file(&self, phone: &Phone) -> PathBuf {
        self.0.join(format!("{}.json", phone.id))
    }
}
