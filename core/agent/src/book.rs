//! The request book in `RUNS/openadapt-agent`: which runs belong to a request id, and what each came to.
//!
//! It lets a repeat get its earlier answer, and counts attempts. That a request saves at most once
//! rests on the engine's ledger. The files are those of the reference's server, so that each honours
//! the requests of the other. They hold no inputs, only a keyed hash of them.

use crate::contract::{Ending, Reason, Subject};
use crate::schema::fits;
use hmac::{Hmac, KeyInit, Mac};
use oaf_model::{canon, parse};
use oaf_store::files::{self, Lock};
use oaf_store::reservations::Reservations;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::io;
use std::path::{Path, PathBuf};

pub const FOLDER: &str = "openadapt-agent";
pub const RUN_ID: &str = "^run-[A-Za-z0-9._-]{1,124}$";
const RUN_SCHEMA: &str = "openadapt-agent.run/v1";
const REQUEST_SCHEMA: &str = "openadapt-agent.request/v1";
const NAMESPACE: &str = "openadapt-agent/run-workflow/v1";
const MOST_ATTEMPTS: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    schema: String,
    #[serde(flatten)]
    pub subject: Subject,
    /// `running` or `finished`.
    state: String,
    started_at: String,
    fingerprint: Option<String>,
    result: Option<Value>,
    /// Set in a run of ours, which can be taken up again. The reference's cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ledger: Option<LedgerName>,
    /// The result is in doubt only for want of a read-back, so a repeat should try one.
    pub read_again: bool,
}

/// The ledger that has a run's entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LedgerName {
    pub path: PathBuf,
    /// Tells this ledger from a new one at the same path.
    pub identity: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Request {
    schema: String,
    fingerprint: String,
    workflow: Option<String>,
    attempts: Vec<String>,
}

/// A run that this process owns, until it is finished or the process ends.
pub struct Owned {
    pub record: Record,
    _lock: Lock,
}

/// What to do about a request's newest run, when nobody is working on it.
#[derive(Clone, Copy, PartialEq)]
pub enum Again {
    Replay,
    /// Hand the same run to the engine again.
    Resume,
    NewAttempt,
}

pub enum Begun {
    New(Owned),
    Resumed(Owned),
    /// The request's run, finished or not.
    Known(Record),
    Conflict {
        first_run_id: String,
        newest: Record,
    },
    RetryLimit,
}

impl Record {
    pub fn new(subject: Subject) -> io::Result<Self> {
        let run_id = format!("run-{}", hex::encode(files::random::<12>().map_err(io::Error::other)?));
        Ok(Self {
            schema: RUN_SCHEMA.to_owned(),
            subject: Subject { run_id: Some(run_id), ..subject },
            state: "running".to_owned(),
            started_at: format!("{:.6}", jiff::Timestamp::now()),
            ..Self::default()
        })
    }

    pub fn run_id(&self) -> &str {
        self.subject.run_id.as_deref().unwrap_or_default()
    }

    /// `None` while it runs, and after its owner has died.
    pub fn result(&self) -> Option<&Value> {
        self.result.as_ref().filter(|result| self.state == "finished" && result.is_object())
    }

    pub fn reason(&self) -> Option<Reason> {
        self.result().map(Reason::of)
    }
}

pub struct Book {
    root: PathBuf,
}

impl Book {
    /// Touches nothing.
    pub fn at(runs_dir: &Path) -> Self {
        Self { root: runs_dir.join(FOLDER) }
    }

    pub fn create(&self) -> io::Result<()> {
        ["runs", "requests", "owners"]
            .iter()
            .try_for_each(|name| files::create_dir(&self.root.join(name)))?;
        self.key().map(drop)
    }

    pub fn own_ledger(&self) -> PathBuf {
        self.root.join("ledger.db")
    }

    pub fn read(&self, run_id: &str) -> Option<Record> {
        let record: Record = read(&self.run_path(run_id)?).ok()??;
        (record.schema == RUN_SCHEMA && record.run_id() == run_id).then_some(record)
    }

    /// The record, and whether a live process owns it.
    pub fn look(&self, run_id: &str) -> io::Result<Option<(Record, bool)>> {
        match self.read(run_id) {
            Some(record) if record.result().is_none() && record.ledger.is_some() => {
                let _turn = self.turn()?;
                let record = self.read(run_id).unwrap_or(record);
                let is_owned = record.result().is_none() && self.try_own(&record)?.is_none();
                Ok(Some((record, is_owned)))
            }
            other => Ok(other.map(|record| (record, false))),
        }
    }

    /// Decides what a call means. `fresh` becomes the record of a new attempt.
    pub fn begin(
        &self,
        mut fresh: Record,
        inputs: &Map<String, Value>,
        again: impl Fn(&Record) -> Again,
    ) -> io::Result<Begun> {
        let _turn = self.turn()?;
        let Some(request_id) = &fresh.subject.request_id else { return self.own(fresh).map(Begun::New) };
        let hash = format!("{:.40}", canon::sha256(request_id));
        let path = self.root.join("requests").join(format!("{hash}.json"));
        let fingerprint = self.fingerprint(&fresh.subject, inputs)?;
        let mut request: Request = read(&path)?.unwrap_or_default();
        while let Some(run_id) = self.claimed_by_reference(&hash, request.attempts.len() + 1)? {
            request.attempts.push(run_id);
        }
        if let (Some(first), Some(newest)) = (request.attempts.first(), request.attempts.last()) {
            let lost = Subject { run_id: Some(newest.clone()), ..fresh.subject.clone() };
            let newest = self.read(newest).unwrap_or(Record { subject: lost, ..Record::default() });
            let earlier =
                Some(&request.fingerprint).filter(|one| !one.is_empty()).or(newest.fingerprint.as_ref());
            if earlier.is_some_and(|earlier| *earlier != fingerprint) {
                return Ok(Begun::Conflict { first_run_id: first.clone(), newest });
            }
            if newest.result().is_none() && newest.ledger.is_some() && self.try_own(&newest)?.is_none() {
                return Ok(Begun::Known(newest));
            }
            match again(&newest) {
                Again::Replay => return Ok(Begun::Known(newest)),
                Again::Resume => {
                    let subject = Subject { run_id: newest.subject.run_id.clone(), ..fresh.subject };
                    let resumed =
                        Record { subject, state: fresh.state, result: None, ledger: fresh.ledger, ..newest };
                    return self.own(resumed).map(Begun::Resumed);
                }
                Again::NewAttempt if request.attempts.len() >= MOST_ATTEMPTS => return Ok(Begun::RetryLimit),
                Again::NewAttempt => {}
            }
        }
        fresh.fingerprint = Some(fingerprint.clone());
        request.attempts.push(fresh.run_id().to_owned());
        let workflow = fresh.subject.workflow.clone();
        let owned = self.own(fresh)?;
        write(&path, &Request { schema: REQUEST_SCHEMA.to_owned(), fingerprint, workflow, ..request })?;
        Ok(Begun::New(owned))
    }

    /// If this fails, the run looks as it does after a crash.
    pub fn finish(&self, owned: Owned, ending: &Ending) -> io::Result<()> {
        let _turn = self.turn()?;
        let (record, lock) = (owned.record, owned._lock);
        let lock_path = self.lock_path(&record);
        self.keep(record, ending)?;
        drop(lock);
        std::fs::remove_file(lock_path)
    }

    /// Stores a result, and returns it.
    pub fn keep(&self, mut record: Record, ending: &Ending) -> io::Result<Value> {
        let result = ending.result(&record.subject);
        (record.state, record.result) = ("finished".to_owned(), Some(result.clone()));
        self.write(&record).map(|()| result)
    }

    fn own(&self, record: Record) -> io::Result<Owned> {
        let lock = self.try_own(&record)?.ok_or_else(|| io::Error::other("another process owns the run"))?;
        self.write(&record)?;
        Ok(Owned { record, _lock: lock })
    }

    /// Call it only during a turn, or one who merely looks could be taken for an owner.
    fn try_own(&self, record: &Record) -> io::Result<Option<Lock>> {
        Lock::try_take(&self.lock_path(record))
    }

    fn turn(&self) -> io::Result<Lock> {
        Lock::take(&self.root.join("book.lock"))
    }

    fn lock_path(&self, record: &Record) -> PathBuf {
        self.root.join("owners").join(record.run_id())
    }

    fn run_path(&self, run_id: &str) -> Option<PathBuf> {
        fits(RUN_ID, run_id).then(|| self.root.join("runs").join(format!("{run_id}.json")))
    }

    fn write(&self, record: &Record) -> io::Result<()> {
        write(&self.run_path(record.run_id()).ok_or_else(|| io::Error::other("a run id is damaged"))?, record)
    }

    /// The reference claims an attempt in its ledger before it writes anything else, or in a claim file.
    fn claimed_by_reference(&self, request_hash: &str, attempt: usize) -> io::Result<Option<String>> {
        let key = format!("{request_hash}:{attempt}");
        let places = [(".ledger.sqlite.claims", format!("{NAMESPACE}\0{key}")), ("claims", key.clone())];
        for (folder, named) in places {
            if let Some(claim) = read::<Value>(&self.root.join(folder).join(canon::sha256(named) + ".claim"))?
            {
                let run_id = claim["run_id"].as_str().filter(|id| fits(RUN_ID, id));
                return run_id
                    .map(|id| Some(id.to_owned()))
                    .ok_or_else(|| io::Error::other("a claim is damaged"));
            }
        }
        let ledger = self.root.join("ledger.sqlite");
        if !ledger.exists() {
            return Ok(None);
        }
        let reserved = Reservations::open(Some(&ledger), NAMESPACE).and_then(|ledger| ledger.lookup(&key));
        Ok(reserved.map_err(io::Error::other)?.map(|reservation| reservation.run_id))
    }

    fn fingerprint(&self, subject: &Subject, inputs: &Map<String, Value>) -> io::Result<String> {
        let mut mac = Hmac::<sha2::Sha256>::new_from_slice(&self.key()?).map_err(io::Error::other)?;
        mac.update(as_python_dumps(&json!({"workflow": subject.workflow, "inputs": inputs})).as_bytes());
        Ok(hex::encode(mac.finalize().into_bytes()))
    }

    fn key(&self) -> io::Result<Vec<u8>> {
        let path = self.root.join("fingerprint.key");
        if !path.exists() {
            files::create(&path, &files::random::<32>().map_err(io::Error::other)?)?;
        }
        files::read(&path, parse::MAX_BYTES)
    }
}

/// `json.dumps(value, sort_keys=True)`, for objects and scalars.
fn as_python_dumps(value: &Value) -> String {
    let Some(members) = value.as_object() else { return canon::ascii(value) };
    let sorted: std::collections::BTreeMap<_, _> = members.iter().collect();
    let pair = |(name, member): (&String, &Value)| {
        format!("{}: {}", canon::ascii(&json!(name)), as_python_dumps(member))
    };
    format!("{{{}}}", sorted.into_iter().map(pair).collect::<Vec<_>>().join(", "))
}

/// A file that is there but damaged is an error, since it may stand for a save.
fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    let about = |why: &dyn std::fmt::Display| io::Error::other(format!("{}: {why}", path.display()));
    match files::read(path, parse::MAX_BYTES) {
        Ok(bytes) => serde_json::from_slice(&bytes).map(Some).map_err(|why| about(&why)),
        Err(why) if why.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(why) => Err(about(&why)),
    }
}

fn write(path: &Path, value: &impl Serialize) -> io::Result<()> {
    files::replace(path, &serde_json::to_vec(value)?)
}
