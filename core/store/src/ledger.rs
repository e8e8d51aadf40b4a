//! The ledger as one SQLite file that any number of processes share.

mod listed;
mod owners;

use crate::{StoreError, files};
use hmac::{Hmac, KeyInit, Mac};
use oaf_engine::ports::{Ledger, LedgerError};
use oaf_model::ledger::{Delivery, Entry, Logged};
use oaf_model::report::Verdict;
use owners::Owners;
use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior, params};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const LEDGER_FORMAT: i32 = 1;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"OAFL");
const BUSY_WAIT: Duration = Duration::from_secs(60);

// Each of these is an index search, which a test checks.
const NEWEST: &str = "SELECT coalesce(max(position), 0) FROM entries WHERE request = ?1";
const HISTORY: &str = "SELECT position, entry FROM entries WHERE request = ?1 ORDER BY position";
const LIKE: &str = "SELECT request FROM reservations WHERE fingerprint = ?1 ORDER BY position";
const ON_STORE: &str = "SELECT request, position FROM intents WHERE store = ?1 AND newest > ?2
    UNION SELECT request, position FROM intents WHERE store = ?1 AND in_flight = 1 ORDER BY position";
const INTENT: &str = "SELECT store, since FROM intents WHERE request = ?1 ORDER BY position DESC LIMIT 1";
const RIVAL: &str = "SELECT 1 FROM credits WHERE store = ?1 AND row = ?2 AND position > ?3 AND request <> ?4";

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// `OPENADAPT_FLOW_LEDGER`, or else `~/.openadapt/flow/ledger.db`.
pub fn default_path() -> Result<PathBuf, StoreError> {
    files::path_from_env("OPENADAPT_FLOW_LEDGER")
        .or_else(|| Some(files::home()?.join("flow").join("ledger.db")))
        .ok_or_else(|| StoreError("there is no home folder for the ledger; set OPENADAPT_FLOW_LEDGER".into()))
}

pub struct SqliteLedger {
    path: PathBuf,
    db: Connection,
    mac: Hmac<sha2::Sha256>,
    owners: Owners,
}

impl SqliteLedger {
    /// Opens the ledger, making it and its folder if need be.
    pub fn open(path: &Path) -> Result<Self, LedgerError> {
        Self::connect(path).map_err(unavailable(path))
    }

    fn connect(given: &Path) -> Fallible<Self> {
        if given.is_dir() {
            return Err("it is a folder; name a file in it, such as ledger.db".into());
        }
        if !given.exists() {
            // SQLite would make the file readable by everyone.
            files::create_dir(files::parent(given))?;
            files::create(given, b"")?;
        }
        // Every spelling of the path must lead to the same lock files.
        let path = given.canonicalize()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db = Connection::open_with_flags(&path, flags)?;
        db.busy_timeout(BUSY_WAIT)?;
        let ready = is_ledger(&db)?;
        // Not WAL: it is unsafe in a home folder on a network share, and would keep dropped baselines.
        db.execute_batch(
            "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA secure_delete = ON;",
        )?;
        if !ready {
            let setup = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if !is_ledger(&setup)? {
                setup.execute_batch(include_str!("ledger/schema.sql"))?;
                setup.execute("INSERT INTO secret VALUES (?1)", [files::random::<32>()?])?;
                setup.pragma_update(None, "application_id", APPLICATION_ID)?;
                setup.pragma_update(None, "user_version", LEDGER_FORMAT)?;
            }
            setup.commit()?;
        }
        let key: Vec<u8> = db.query_row("SELECT key FROM secret", [], |row| row.get(0))?;
        let mut locks = path.into_os_string();
        locks.push("-owners");
        let owners = Owners::open(locks.into())?;
        Ok(Self { path: given.to_owned(), db, mac: Hmac::new_from_slice(&key)?, owners })
    }

    /// Overwrites the record values in a request's entries up to position `through`.
    /// Others need them only until its verdict, to tell its row from theirs.
    pub fn forget_values(&mut self, request: &str, through: u64) -> Result<(), LedgerError> {
        let history = self.history(request)?;
        let rewrite = || -> Fallible<()> {
            let db = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for Logged { position, mut entry } in
                history.into_iter().filter(|logged| logged.position <= through)
            {
                entry.forget_values();
                let sql = "UPDATE entries SET entry = ?2 WHERE position = ?1 AND entry <> ?2";
                db.execute(sql, params![signed(position), serde_json::to_string(&entry)?])?;
            }
            Ok(db.commit()?)
        };
        rewrite().map_err(unavailable(&self.path))
    }

    fn query<T>(&self, read: impl FnOnce(&Connection) -> Fallible<T>) -> Result<T, LedgerError> {
        read(&self.db).map_err(unavailable(&self.path))
    }

    fn ids(&self, sql: &str, values: impl rusqlite::Params) -> Result<Vec<String>, LedgerError> {
        self.query(|db| {
            Ok(db.prepare_cached(sql)?.query_map(values, |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }
}

impl Ledger for SqliteLedger {
    fn fingerprint(&self, inputs: &[u8]) -> String {
        hex::encode(self.mac.clone().chain_update(inputs).finalize().into_bytes())
    }

    fn hold(&mut self, request: &str, wait: Duration) -> Result<bool, LedgerError> {
        self.owners.hold(self.fingerprint(request.as_bytes()), wait).map_err(unavailable(&self.path))
    }

    fn release(&mut self, request: &str) {
        self.owners.release(&self.fingerprint(request.as_bytes()));
    }

    fn is_held(&mut self, request: &str) -> Result<bool, LedgerError> {
        self.owners.is_held(&self.fingerprint(request.as_bytes())).map_err(unavailable(&self.path))
    }

    fn history(&mut self, request: &str) -> Result<Vec<Logged>, LedgerError> {
        self.query(|db| {
            let logged = |row: &rusqlite::Row| {
                let entry = serde_json::from_str(row.get_ref(1)?.as_str()?)?;
                Ok(Logged { position: row.get::<_, i64>(0)?.try_into()?, entry })
            };
            db.prepare_cached(HISTORY)?.query_and_then([request], logged)?.collect()
        })
    }

    fn append(
        &mut self,
        request: &str,
        after: u64,
        entry: &Entry,
        baseline: Option<&[u8]>,
    ) -> Result<u64, LedgerError> {
        append(&mut self.db, request, after, entry, baseline).map_err(|error| {
            error.downcast::<LedgerError>().map_or_else(unavailable(&self.path), |refusal| *refusal)
        })
    }

    fn baseline(&mut self, request: &str) -> Result<Option<Vec<u8>>, LedgerError> {
        let sql = "SELECT bytes FROM baselines WHERE request = ?1";
        self.query(|db| Ok(db.query_row(sql, [request], |row| row.get(0)).optional()?))
    }

    fn keep_baseline(&mut self, name: &str, bytes: &[u8]) -> Result<(), LedgerError> {
        let sql = "INSERT OR REPLACE INTO baselines VALUES (?1, ?2)";
        self.query(|db| Ok(db.execute(sql, params![name, bytes]).map(drop)?))
    }

    fn head(&mut self) -> Result<u64, LedgerError> {
        let sql = "SELECT coalesce(max(position), 0) FROM entries";
        self.query(|db| Ok(db.query_row(sql, [], |row| row.get::<_, i64>(0))?.try_into()?))
    }

    fn requests_like(&mut self, fingerprint: &str) -> Result<Vec<String>, LedgerError> {
        self.ids(LIKE, [fingerprint])
    }

    fn requests_on(&mut self, store: &str, since: u64) -> Result<Vec<String>, LedgerError> {
        self.ids(ON_STORE, params![store, signed(since)])
    }
}

/// False for an empty database. One statement, so that a racing creator is seen whole or not at all.
fn is_ledger(db: &Connection) -> Fallible<bool> {
    let sql = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    match db.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))? {
        (0, 0, false) => Ok(false),
        (APPLICATION_ID, LEDGER_FORMAT, _) => Ok(true),
        (APPLICATION_ID, format, _) => {
            Err(format!("its format {format} is newer than this release reads; upgrade openadapt-flow")
                .into())
        }
        _ => Err("it is another program's database; name a new file for the ledger".into()),
    }
}

fn append(
    db: &mut Connection,
    request: &str,
    after: u64,
    entry: &Entry,
    baseline: Option<&[u8]>,
) -> Fallible<u64> {
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if db.query_row(NEWEST, [request], |row| row.get::<_, i64>(0))? != signed(after) {
        return Err(LedgerError::Overtaken.into());
    }
    let json = serde_json::to_string(entry)?;
    // An entry that could not be read back would block this request for good.
    serde_json::from_str::<Entry>(&json)?;
    db.execute("INSERT INTO entries (request, entry) VALUES (?1, ?2)", [request, &json])?;
    let position = db.last_insert_rowid();

    let (in_flight, baseline_is_spent) = match entry {
        Entry::Reserved { fingerprint, .. } => {
            let sql = "INSERT OR IGNORE INTO reservations VALUES (?1, ?2, ?3)";
            db.execute(sql, params![fingerprint, request, position])?;
            (false, false)
        }
        Entry::Intent { intent } => {
            let sql = "INSERT OR REPLACE INTO intents VALUES (?1, ?2, ?3, ?4, ?3, 1)";
            db.execute(sql, params![request, intent.store, position, signed(intent.since)])?;
            (true, true)
        }
        Entry::Judged { judgement, credited } => {
            credit(&db, request, position, credited)?;
            (false, judgement.verdict == Verdict::Confirmed)
        }
        Entry::Delivered { delivery: Delivery::NotSent { .. } } | Entry::Finished | Entry::Found { .. } => {
            (false, true)
        }
        Entry::Delivered { .. } | Entry::Reached { .. } => (true, false),
        Entry::Stopped { .. } | Entry::Reopened => (false, false),
    };
    let sql = "UPDATE intents SET newest = ?2, in_flight = ?3 WHERE request = ?1";
    db.execute(sql, params![request, position, in_flight])?;
    if baseline_is_spent {
        db.execute("DELETE FROM baselines WHERE request = ?1", [request])?;
    }
    if entry.completes() {
        db.execute("DELETE FROM baselines WHERE request = ?1", [oaf_engine::save::outset_name(request)])?;
    }
    if let (Entry::Intent { .. }, Some(bytes)) = (entry, baseline) {
        db.execute("INSERT INTO baselines VALUES (?1, ?2)", params![request, bytes])?;
    }
    db.commit()?;
    Ok(position.try_into()?)
}

fn credit(db: &Connection, request: &str, position: i64, rows: &[String]) -> Fallible<()> {
    let intent: Option<(String, i64)> =
        db.query_row(INTENT, [request], |row| Ok((row.get(0)?, row.get(1)?))).optional()?;
    let Some((store, since)) = intent else { return Ok(()) };
    for row in rows {
        if db.prepare_cached(RIVAL)?.exists(params![store, row, since, request])? {
            return Err(LedgerError::RowClaimed.into());
        }
        let sql = "INSERT OR IGNORE INTO credits VALUES (?1, ?2, ?3, ?4)";
        db.execute(sql, params![store, row, position, request])?;
    }
    Ok(())
}

/// SQLite's integers are signed. No real position comes near the cap.
fn signed(position: u64) -> i64 {
    position.try_into().unwrap_or(i64::MAX)
}

fn unavailable<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> LedgerError {
    move |cause| LedgerError::Unavailable(files::cannot("use the ledger", path)(cause).0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_query_scans_a_table_or_a_whole_store() {
        let dir = tempfile::tempdir().unwrap();
        let ledger = SqliteLedger::open(&dir.path().join("ledger.db")).unwrap();
        for sql in [NEWEST, HISTORY, LIKE, ON_STORE, INTENT, RIVAL] {
            let mut plan = ledger.db.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
            let steps: Vec<String> = plan.raw_query().mapped(|row| row.get(3)).map(Result::unwrap).collect();
            assert!(steps.iter().any(|step| step.starts_with("SEARCH")), "{steps:?}");
            assert!(
                !steps.iter().any(|step| step.contains("SCAN") || step.contains("(store=?)")),
                "{steps:?}"
            );
        }
    }
}
