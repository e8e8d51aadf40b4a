//! Who may approve: `approvers.json`, a chain in which an earlier approver signs each change.
//!
//! The file proves nothing by itself. A reader names the root's public key; see [`Approvers`].

use crate::disk::{self, is_hex32};
use crate::key::{ApproverKey, person_signed};
use crate::principals::Principals;
use crate::{Env, Refusal, Result, names, require, setting};
use oaf_model::canon;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const SCHEMA: &str = "openadapt-flow.approver-roster/v1";
const ROSTER: &str = "approvers.json";
const LAST_HEAD: &str = "approvers.head.json";
const UNREADABLE: &str = "approver_roster_unreadable";
const INVALID: &str = "approver_invalid";

/// A roster's last entry: its number and hash. A roster without that entry has been rolled back.
pub type Head = (usize, String);

/// Where the roster is, and what it must descend from.
#[derive(Clone, Debug, PartialEq)]
pub struct Approvers {
    pub key_dir: PathBuf,
    /// The root's public key in hex. Without one, no answer counts.
    pub root: Option<String>,
    pub heads: Vec<Head>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub seq: usize,
    pub prev: String,
    pub action: Action,
    pub principal: String,
    pub public_key: String,
    pub at: String,
    pub signed_by: String,
    pub signature: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Root,
    Add,
    Remove,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RosterFile {
    schema_version: String,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct LastHead {
    root: String,
    seq: usize,
    hash: String,
}

impl Approvers {
    /// From options and the environment (`OPENADAPT_JIT_KEY_DIR`, `OPENADAPT_APPROVER_ROOT`).
    /// Where only a config file may name the root, pass an `env` that has nothing.
    pub fn find(key_dir: Option<&Path>, root: Option<&str>, env: Env) -> Result<Self> {
        let named = [root.map(str::to_owned), setting(env, "OPENADAPT_APPROVER_ROOT")];
        let mut roots: Vec<_> = named.into_iter().flatten().map(|root| root.trim().to_lowercase()).collect();
        roots.retain(|root| !root.is_empty());
        roots.dedup();
        let message = "the approver root must be a public key of 64 hex digits";
        require(roots.iter().all(|root| is_hex32(root)), "approver_root_invalid", message)?;
        let message = "OPENADAPT_APPROVER_ROOT differs from the root that was given";
        require(roots.len() < 2, "approver_root_conflict", message)?;
        let key_dir = match key_dir {
            Some(dir) => dir.to_str().map_or_else(|| dir.into(), disk::expand_home),
            None => disk::folder("OPENADAPT_JIT_KEY_DIR", "jit", env)?,
        };
        Ok(Self { key_dir, root: roots.pop(), heads: Vec::new() })
    }

    /// Starts a roster whose root is `key`.
    pub fn init(&self, principal: &str, key: &ApproverKey) -> Result<Entry> {
        let mut chain = Chain::default();
        let entry = chain.sign(Action::Root, principal, &key.public_key(), principal, key)?;
        let path = self.key_dir.join(ROSTER);
        let created = disk::create(&path, &oaf_store::files::pretty(&chain.into_file())?)?;
        require(created, "approver_roster_exists", format!("{} already exists", path.display()))?;
        Ok(entry)
    }

    pub fn add(&self, principal: &str, public_key: &str, signer: &ApproverKey) -> Result<Entry> {
        self.change(Action::Add, principal, public_key, signer)
    }

    pub fn remove(&self, principal: &str, public_key: &str, signer: &ApproverKey) -> Result<Entry> {
        self.change(Action::Remove, principal, public_key, signer)
    }

    /// Each approver's name and public key.
    pub fn list(&self) -> Result<BTreeMap<String, String>> {
        let mut people = self.chain()?.members;
        // A key that is registered for an agent or a policy is not an approver's.
        let others = Principals::load(&self.key_dir)?;
        people.retain(|_, public| others.holder(public).is_none());
        Ok(people)
    }

    pub fn head(&self) -> Result<Head> {
        self.chain().map(|chain| chain.head())
    }

    /// The approver who holds `key`. If there is none, the refusal has `code`.
    pub fn name_of(&self, key: &ApproverKey, code: &'static str) -> Result<String> {
        self.holder(&key.public_key(), code)
    }

    pub(crate) fn holder(&self, public_key: &str, code: &'static str) -> Result<String> {
        let found = self.list()?.into_iter().find(|(_, public)| public == public_key);
        found
            .map(|(name, _)| name)
            .ok_or_else(|| Refusal::new(code, "this key is not on the approver roster"))
    }

    /// Whether the folder has a roster, sound or not.
    pub fn exists(&self) -> bool {
        self.key_dir.join(ROSTER).exists()
    }

    fn change(&self, action: Action, principal: &str, public_key: &str, key: &ApproverKey) -> Result<Entry> {
        self.chain()?;
        let path = self.key_dir.join(ROSTER);
        let _lock = disk::lock(&path)?;
        let signer = self.name_of(key, "approver_signer_unregistered")?;
        let mut chain = self.chain()?;
        let entry = chain.sign(action, principal, &public_key.trim().to_lowercase(), &signer, key)?;
        let (seq, hash) = chain.head();
        disk::replace(&path, &chain.into_file())?;
        let head = LastHead { root: self.root.clone().unwrap_or_default(), seq, hash };
        disk::replace(&self.key_dir.join(LAST_HEAD), &head).map(|()| entry)
    }

    fn chain(&self) -> Result<Chain> {
        let message =
            "no approver root is known; run `openadapt-flow approver setup`, or pass --approver-root";
        let root = self.root.as_ref().ok_or_else(|| Refusal::new("approver_root_unpinned", message))?;
        // Read before the roster and written after it, so that it is never the newer of the two.
        let last: Option<LastHead> =
            disk::read(&self.key_dir.join(LAST_HEAD), "approver_roster_head_unreadable")?;
        let path = self.key_dir.join(ROSTER);
        let message =
            format!("there is no {}; start one with `openadapt-flow approver setup`", path.display());
        let file: RosterFile =
            disk::read(&path, UNREADABLE)?.ok_or_else(|| Refusal::new("approver_roster_missing", message))?;
        require(file.schema_version == SCHEMA, UNREADABLE, format!("this release reads only {SCHEMA}"))?;
        let rooted = file.entries.first().is_some_and(|first| first.public_key == *root);
        require(rooted, "approver_root_mismatch", format!("{} has another root", path.display()))?;

        // One bad entry refuses the lot: skipping it could undo a removal.
        let mut chain = Chain::default();
        for entry in file.entries {
            let seq = entry.seq;
            let broken = |cause| format!("entry {seq} of {} is not valid: {cause}", path.display());
            chain.push(entry).map_err(|cause| Refusal::new(UNREADABLE, broken(cause)))?;
        }
        let last = last.filter(|last| last.root == *root).map(|last| (last.seq, last.hash));
        let has = |(seq, digest): &Head| {
            chain.entries.iter().any(|entry| entry.seq == *seq && hash(entry) == *digest)
        };
        let message = format!("{} lacks entries that it had before; restore it", path.display());
        require(self.heads.iter().chain(&last).all(has), "approver_roster_rolled_back", message)?;
        Ok(chain)
    }
}

/// Entries that have all been checked, and the approvers that they leave.
#[derive(Default)]
struct Chain {
    entries: Vec<Entry>,
    members: BTreeMap<String, String>,
}

impl Chain {
    fn head(&self) -> Head {
        self.entries.last().map_or((0, "genesis".to_owned()), |last| (last.seq, hash(last)))
    }

    fn sign(
        &mut self,
        action: Action,
        name: &str,
        public: &str,
        signer: &str,
        key: &ApproverKey,
    ) -> Result<Entry> {
        let (last, prev) = self.head();
        let mut entry = Entry {
            seq: last + 1,
            prev,
            action,
            principal: name.to_owned(),
            public_key: public.to_owned(),
            at: disk::to_micros(jiff::Timestamp::now()),
            signed_by: signer.to_owned(),
            signature: String::new(),
        };
        entry.signature = key.sign(SCHEMA, &json!(entry), "signature");
        self.push(entry.clone()).map(|()| entry)
    }

    /// The one place that says which entry may come next, for readers and writers alike.
    fn push(&mut self, entry: Entry) -> Result<()> {
        let Entry { principal: name, public_key: public, signed_by, .. } = &entry;
        let (last, prev) = self.head();
        let in_order =
            entry.seq == last + 1 && entry.prev == prev && (entry.action == Action::Root) == (last == 0);
        require(in_order, INVALID, "it does not follow the entry before it")?;
        check_name(name)?;
        require(is_hex32(public), INVALID, "a public key is 64 hex digits, as `jit keygen` prints it")?;
        let signer = if last == 0 && signed_by == name { Some(public) } else { self.members.get(signed_by) };
        let signed = |key: &String| person_signed(key, SCHEMA, &json!(entry), "signature", &entry.signature);
        require(signer.is_some_and(signed), "approver_signature_invalid", "no approver signed it")?;
        if entry.action == Action::Remove {
            let is_root = self.entries.first().is_some_and(|root| root.principal == *name);
            require(!is_root, INVALID, "the root cannot be removed; start a new roster")?;
            let listed = self.members.get(name) == Some(public);
            require(listed, INVALID, format!("{name} is not on the roster with that key"))?;
            self.members.remove(name);
        } else {
            let new = self.members.iter().all(|(other, key)| other != name && key != public);
            require(new, INVALID, "that name or key is already on the roster")?;
            self.members.insert(name.clone(), public.clone());
        }
        self.entries.push(entry);
        Ok(())
    }

    fn into_file(self) -> RosterFile {
        RosterFile { schema_version: SCHEMA.to_owned(), entries: self.entries }
    }
}

fn hash(entry: &Entry) -> String {
    format!("sha256:{}", canon::sha256(canon::ascii(&json!(entry))))
}

pub fn check_name(name: &str) -> Result<()> {
    let message = "an approver's name is up to 128 ASCII letters, digits and ._:@-";
    require(names::is_principal(name), INVALID, message)?;
    let message = format!("{name} is a name for a program; an approver is a person");
    require(!names::is_a_program(name), INVALID, message)
}
