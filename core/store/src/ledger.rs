//! The ledger: one SQLite file that a machine's processes share, or a PostgreSQL schema that machines share.
//!
//! What is written and read is the same for both, and is here. `sqlite` and `postgres` run the statements.

mod append;
mod leases;
mod listed;
mod name;
mod owners;
mod postgres;
mod sealing;
mod sql;
mod sqlite;

pub use leases::machine;
pub use name::{default_path, exists, has_password, is_url, settled};

use hmac::{Hmac, KeyInit, Mac};
use leases::Leases;
use oaf_engine::ports::{Ledger, LedgerError};
use oaf_engine::save::Standing;
use oaf_model::ledger::{Entry, Logged};
use owners::Owners;
use sealing::Sealing;
use sql::{Database, Fallible, Turn, values};
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

pub const LEDGER_FORMAT: i32 = 1;

// Each of these is an index search, which a test checks.
const HISTORY: &str = "SELECT position, entry FROM entries WHERE request = ?1 ORDER BY position";
const LIKE: &str = "SELECT request FROM reservations WHERE fingerprint = ?1 ORDER BY position";
const ON_STORE: &str = "SELECT request, position FROM intents WHERE store = ?1 AND newest > ?2
    UNION SELECT request, position FROM intents WHERE store = ?1 AND in_flight = 1 ORDER BY position";

const HEAD: &str = "SELECT coalesce(max(position), 0) FROM entries";
const KEPT: &str = "SELECT bytes FROM baselines WHERE request = ?1";
const KEEP: &str =
    "INSERT INTO baselines VALUES (?1, ?2) ON CONFLICT (request) DO UPDATE SET bytes = excluded.bytes";

pub struct SqlLedger {
    /// Without a password.
    name: String,
    db: Database,
    mac: Hmac<sha2::Sha256>,
    sealing: Sealing,
    owners: Ownership,
    held: BTreeSet<String>,
}

enum Ownership {
    Locks(Owners),
    Leases(Leases),
}

impl SqlLedger {
    /// Opens a file or a `postgresql://` URL, and makes the ledger if need be.
    pub fn open(name: &Path) -> Result<Self, LedgerError> {
        let shown = name::shown(name);
        Self::connect(name, shown.clone()).map_err(unavailable(&shown))
    }

    fn connect(given: &Path, name: String) -> Fallible<Self> {
        let (db, secret, owners) = match name::Server::of(given)? {
            Some(server) => {
                let (db, secret) = postgres::Postgres::open(server)?;
                let leases = Leases::open(db.clone(), &secret)?;
                (Database::Postgres(db), secret, Ownership::Leases(leases))
            }
            None => {
                let (db, secret, owners) = sqlite::open(given)?;
                (Database::Sqlite(db), secret, Ownership::Locks(owners))
            }
        };
        let (mac, sealing) = (Hmac::new_from_slice(&secret)?, Sealing::new(&secret));
        Ok(Self { name, db, mac, sealing, owners, held: BTreeSet::new() })
    }

    /// Overwrites the record values in a request's entries up to position `through`.
    /// Others need them only until its verdict, to tell its row from theirs.
    pub fn forget_values(&mut self, request: &str, through: u64) -> Result<(), LedgerError> {
        self.with(|ledger| {
            let mut rewritten = Vec::new();
            for Logged { position, entry } in ledger.entries(request, true)? {
                let mut blank = entry.clone();
                blank.forget_values();
                if position <= through && blank != entry {
                    rewritten.push(values![position, ledger.sealing.write_entry(request, &blank)?]);
                }
            }
            ledger.db.write(Turn::Log, |sql| {
                let update = "UPDATE entries SET entry = ?2 WHERE position = ?1";
                rewritten.iter().try_for_each(|row| sql.run(update, row))
            })
        })
    }

    /// Bytes that those who share the ledger keep in it, encrypted as baselines are.
    pub fn note(&mut self, name: &str) -> Result<Option<Vec<u8>>, LedgerError> {
        self.baseline(&note_name(name))
    }

    /// Replaces a note with what `change` makes of it, unless that is `None`. `change` may be called again.
    pub fn change_note<T>(
        &mut self,
        name: &str,
        mut change: impl FnMut(Option<&[u8]>) -> (Option<Vec<u8>>, T),
    ) -> Result<T, LedgerError> {
        let name = note_name(name);
        self.with(|Self { db, sealing, .. }| {
            // Outside the transaction, since deriving the key takes a while.
            sealing.write_bytes(&name, &[])?;
            db.write(Turn::Log, |sql| {
                let before = sql.first(KEPT, &values![name])?;
                let before = before.map(|bytes| sealing.read_bytes(&name, bytes)).transpose()?;
                let (after, answer) = change(before.as_deref());
                if let Some(bytes) = after {
                    sql.run(KEEP, &values![name, sealing.write_bytes(&name, &bytes)?])?;
                }
                Ok(answer)
            })
        })
    }

    /// Unless `whole`, entries that the key does not open come without their values.
    fn entries(&mut self, request: &str, whole: bool) -> Fallible<Vec<Logged>> {
        let rows = self.db.read(|sql| sql.pairs(HISTORY, &values![request]))?;
        self.sealing.read_history(request, rows, whole)
    }

    fn with<T>(&mut self, work: impl FnOnce(&mut Self) -> Fallible<T>) -> Result<T, LedgerError> {
        work(self).map_err(|error| {
            error.downcast::<LedgerError>().map_or_else(unavailable(&self.name), |refusal| *refusal)
        })
    }
}

impl Ledger for SqlLedger {
    fn fingerprint(&self, inputs: &[u8]) -> String {
        hex::encode(self.mac.clone().chain_update(inputs).finalize().into_bytes())
    }

    fn hold(&mut self, request: &str, wait: Duration) -> Result<bool, LedgerError> {
        let name = self.fingerprint(request.as_bytes());
        let is_ours = self.with(|ledger| match &mut ledger.owners {
            Ownership::Locks(locks) => Ok(locks.hold(name, wait)?),
            Ownership::Leases(leases) => leases.hold(&name, wait),
        })?;
        self.held.extend(is_ours.then(|| request.to_owned()));
        Ok(is_ours)
    }

    fn release(&mut self, request: &str) {
        let name = self.fingerprint(request.as_bytes());
        self.held.remove(request);
        match &mut self.owners {
            Ownership::Locks(locks) => locks.release(&name),
            Ownership::Leases(leases) => leases.release(&name),
        }
    }

    fn is_held(&mut self, request: &str) -> Result<bool, LedgerError> {
        let name = self.fingerprint(request.as_bytes());
        self.with(|ledger| match &mut ledger.owners {
            Ownership::Locks(locks) => Ok(locks.is_held(&name)?),
            Ownership::Leases(leases) => match leases.owner_answers(&name)? {
                // An owner that has gone silent counts for as long as it could wake and save.
                Some(false) => {
                    let history = ledger.entries(request, false)?;
                    let standing = Standing::of(&history);
                    Ok(!standing.is_complete() && (standing.intent.is_some() || standing.stop.is_none()))
                }
                answers => Ok(answers.is_some()),
            },
        })
    }

    fn history(&mut self, request: &str) -> Result<Vec<Logged>, LedgerError> {
        // Whoever acts on a request needs its values. Its neighbours need only how it stands.
        self.with(|ledger| ledger.entries(request, ledger.held.contains(request)))
    }

    fn append(
        &mut self,
        request: &str,
        after: u64,
        entry: &Entry,
        baseline: Option<&[u8]>,
    ) -> Result<u64, LedgerError> {
        let name = self.fingerprint(request.as_bytes());
        self.with(|Self { db, sealing, owners, .. }| {
            let stored = sealing.write_entry(request, entry)?;
            let baseline = baseline.map(|bytes| sealing.write_bytes(request, bytes)).transpose()?;
            db.write(Turn::Log, |sql| {
                let position = append::append(sql, request, after, entry, &stored, baseline.as_deref())?;
                if let Ownership::Leases(leases) = owners {
                    leases.follow(sql, &name, entry)?;
                }
                Ok(position)
            })
        })
    }

    fn baseline(&mut self, request: &str) -> Result<Option<Vec<u8>>, LedgerError> {
        self.with(|Self { db, sealing, .. }| {
            let kept = db.read(|sql| sql.first(KEPT, &values![request]))?;
            kept.map(|bytes| sealing.read_bytes(request, bytes)).transpose()
        })
    }

    fn keep_baseline(&mut self, name: &str, bytes: &[u8]) -> Result<(), LedgerError> {
        self.with(|Self { db, sealing, .. }| {
            let row = values![name, sealing.write_bytes(name, bytes)?];
            db.write(Turn::Log, |sql| sql.run(KEEP, &row))
        })
    }

    fn head(&mut self) -> Result<u64, LedgerError> {
        self.with(|ledger| Ok(ledger.db.read(|sql| sql.first(HEAD, &[]))?.unwrap_or_default()))
    }

    fn requests_like(&mut self, fingerprint: &str) -> Result<Vec<String>, LedgerError> {
        self.with(|ledger| ledger.db.read(|sql| sql.column(LIKE, &values![fingerprint])))
    }

    fn requests_on(&mut self, store: &str, since: u64) -> Result<Vec<String>, LedgerError> {
        self.with(|ledger| ledger.db.read(|sql| sql.column(ON_STORE, &values![store, since])))
    }
}

/// No request id begins with a control character.
fn note_name(name: &str) -> String {
    format!("\u{1f}{name}")
}

fn unavailable<E: std::fmt::Display>(name: &str) -> impl Fn(E) -> LedgerError {
    move |cause| LedgerError::Unavailable(format!("cannot use the ledger {name}: {cause}"))
}
