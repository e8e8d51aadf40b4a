//! People's keys, their roster, and setting both up in one step.

use super::{Refusal, Result, Setup, named};
use oaf_trust::principals::Principals;
use oaf_trust::roster::{Approvers, check_name};
use oaf_trust::{ApproverKey, process_env, setup};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const ROOT_VARIABLE: &str = "OPENADAPT_APPROVER_ROOT";
const KEY_DIR_VARIABLE: &str = "OPENADAPT_JIT_KEY_DIR";

/// A person's key. Unless one is given, its passphrase comes from `OPENADAPT_JIT_KEY_PASSPHRASE`.
pub struct PersonKey(pub(crate) ApproverKey);

impl PersonKey {
    /// Makes a new key. It never replaces a file.
    pub fn create(path: &Path) -> Result<Self> {
        let key = ApproverKey::generate()?;
        key.save(path, &process_env).map(|()| Self(key))
    }

    pub fn create_with(path: &Path, passphrase: &str) -> Result<Self> {
        let key = ApproverKey::generate()?;
        key.save(path, &|_| Some(passphrase.to_owned())).map(|()| Self(key))
    }

    pub fn load(path: &Path) -> Result<Self> {
        ApproverKey::load(path, &process_env).map(Self)
    }

    pub fn load_with(path: &Path, passphrase: &str) -> Result<Self> {
        ApproverKey::load(path, &|_| Some(passphrase.to_owned())).map(Self)
    }

    /// In hex.
    pub fn public_key(&self) -> String {
        self.0.public_key()
    }

    /// A signature over `text` that serves as nothing else. Equal texts give equal signatures.
    #[doc(hidden)]
    pub fn vouch(&self, text: &str) -> String {
        self.0.sign("openadapt-flow.console.phone/v1", &json!({"text": text}), "signature")
    }
}

/// The people whose word counts.
#[derive(Clone, Debug)]
pub struct Roster(pub(crate) Approvers);

impl Roster {
    /// `root` is the public key that the roster in `key_dir` must descend from. What is not given comes
    /// from the environment, or else from the [`Setup`].
    pub fn find(key_dir: Option<&Path>, root: Option<&str>) -> Result<Self> {
        Self::find_in(key_dir, root, &process_env)
    }

    /// The same, but the environment cannot supply the root.
    pub fn find_pinned(key_dir: Option<&Path>, root: Option<&str>) -> Result<Self> {
        Self::find_in(key_dir, root, &|name| process_env(name).filter(|_| name != ROOT_VARIABLE))
    }

    pub(crate) fn find_in(key_dir: Option<&Path>, root: Option<&str>, env: oaf_trust::Env) -> Result<Self> {
        let mut found = Approvers::find(key_dir, root, env)?;
        if let Some(setup) =
            Setup::find()?.filter(|it| found.root.as_ref().is_none_or(|root| *root == it.root))
        {
            if key_dir.is_none() && env(KEY_DIR_VARIABLE).is_none_or(|dir| dir.trim().is_empty()) {
                found.key_dir = setup.key_dir;
            }
            found.root = Some(setup.root);
        }
        Ok(Self(found))
    }

    /// Refuses a roster that lacks this entry, and so has been rolled back.
    #[must_use]
    pub fn extending(mut self, seq: usize, sha256: &str) -> Self {
        self.0.heads.push((seq, sha256.to_owned()));
        self
    }

    pub fn key_dir(&self) -> &Path {
        &self.0.key_dir
    }

    /// `None` if nothing names one. Then no person's answer counts.
    pub fn root(&self) -> Option<&str> {
        self.0.root.as_deref()
    }

    /// Starts a roster whose root is `key`.
    pub fn init(&self, name: &str, key: &PersonKey) -> Result<()> {
        self.0.init(name, &key.0).map(drop)
    }

    /// Returns the signer's name, as [`Roster::remove`] does.
    pub fn add(&self, name: &str, public_key: &str, signer: &PersonKey) -> Result<String> {
        self.0.add(name, public_key, &signer.0).map(|entry| entry.signed_by)
    }

    pub fn remove(&self, name: &str, public_key: &str, signer: &PersonKey) -> Result<String> {
        self.0.remove(name, public_key, &signer.0).map(|entry| entry.signed_by)
    }

    /// Each approver's name and public key.
    pub fn list(&self) -> Result<BTreeMap<String, String>> {
        self.0.list()
    }

    /// Refuses a key that is not on the roster.
    pub fn name_of(&self, key: &PersonKey) -> Result<String> {
        self.0.name_of(&key.0, "human_approver_unregistered")
    }

    /// Where `approver setup` keeps this person's key.
    pub fn key_file(&self, name: &str) -> Result<PathBuf> {
        check_name(name)?;
        Ok(match Setup::find()? {
            Some(setup) if setup.name == name => setup.key,
            _ => self.key_dir().join("keys").join(format!("{}.pem", name.replace(':', "%3A"))),
        })
    }

    /// Starts the roster if there is none, and makes it this computer's. Returns it with its root known.
    /// A person who is not on it then still has to be [added](Roster::add). Doing it twice changes nothing.
    pub fn set_up(&self, name: &str, key_file: &Path, key: &PersonKey) -> Result<Self> {
        let own = key.public_key();
        let roster = Self(Approvers { root: self.0.root.clone().or(Some(own.clone())), ..self.0.clone() });
        let root = roster.root().unwrap_or_default();
        let same_folder = |it: &Setup| self.key_dir().canonicalize().is_ok_and(|dir| dir == it.key_dir);
        if let Some(other) = Setup::find()?.filter(|it| it.root != root || !same_folder(it)) {
            let (dir, file) = (other.key_dir.display(), setup::path().unwrap_or_default());
            let why =
                format!("this computer uses the roster in {dir}; to change that, delete {}", file.display());
            return Err(Refusal::new("approver_setup_exists", why));
        }
        if root == own && !roster.0.exists() {
            roster.init(name, key)?;
        }
        if !roster.0.exists() && Setup::find()?.is_some() {
            let (dir, file) = (self.key_dir().display(), setup::path().unwrap_or_default());
            let why = format!(
                "the roster in {dir} is gone; restore it, or delete {} to start anew",
                file.display()
            );
            return Err(Refusal::new("approver_setup_exists", why));
        }
        let people = roster.list().map_err(|why| match why.code {
            "approver_root_mismatch" if self.root().is_none() => {
                let fix = "to join it, get the root's public key from its owner and pass --approver-root";
                Refusal::new(why.code, format!("{} has a roster already; {fix}", self.key_dir().display()))
            }
            _ => why,
        })?;
        if let Some((listed, _)) =
            people.iter().find(|(listed, public)| (*listed == name) != (**public == own))
        {
            let why =
                format!("the roster has {listed} with that name or key; give that person's name and --key");
            return Err(Refusal::new("approver_invalid", why));
        }
        setup::keep(root, self.key_dir(), name, key_file).map(|_| roster)
    }

    /// Adds a key to `principals.json` as a `policy_signer`, an `admitter_key` or an `agent`.
    pub fn register(&self, role: &str, name: &str, public_key: &str) -> Result<()> {
        let people = self.list().unwrap_or_default();
        if let Some((person, _)) = people.iter().find(|(_, key)| key.eq_ignore_ascii_case(public_key.trim()))
        {
            let why = format!(
                "{person} approves with that key, and a key has one role; make another with `jit keygen`"
            );
            return Err(Refusal::new("principal_invalid", why));
        }
        Principals::register(self.key_dir(), named(role)?, name, public_key)
    }
}
