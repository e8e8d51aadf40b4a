//! Keys that can be taken once, in the file that the reference's `IdempotencyLedger` keeps.
//!
//! Published clients keep their own request ids in it. Saves go through [`crate::ledger`].

use crate::StoreError;
use crate::files::{self, cannot};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use std::path::{Path, PathBuf};
use std::time::Duration;

const FORMAT: &str = "openadapt.idempotency-ledger/v3";
const BUSY_WAIT: Duration = Duration::from_secs(30);
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS ledger_metadata (
        singleton INTEGER PRIMARY KEY CHECK (singleton = 1),
        schema_version TEXT NOT NULL, namespace TEXT NOT NULL, owner_path TEXT NOT NULL
    );
    CREATE TABLE IF NOT EXISTS reservations (
        namespace TEXT NOT NULL, reservation_key TEXT NOT NULL, run_id TEXT NOT NULL,
        reserved_at TEXT NOT NULL, outcome TEXT, PRIMARY KEY (namespace, reservation_key)
    );";

#[derive(Clone, Debug, PartialEq)]
pub struct Reservation {
    pub run_id: String,
    pub reserved_at: String,
    pub outcome: Option<String>,
}

pub struct Reservations {
    db: Connection,
    path: PathBuf,
    namespace: String,
}

impl Reservations {
    /// Makes the file if need be. With no path, the keys are kept in memory.
    pub fn open(path: Option<&Path>, namespace: &str) -> Result<Self, StoreError> {
        let name = path.unwrap_or(Path::new(":memory:"));
        let db = connect(path, namespace).map_err(cannot("use the ledger", name))?;
        Ok(Self { db, path: name.to_owned(), namespace: namespace.to_owned() })
    }

    /// False if the key was taken before, by this run or another.
    pub fn reserve(&self, key: &str, run_id: &str) -> Result<bool, StoreError> {
        // Python 3.10 reads neither a `Z` nor nine decimals.
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string();
        let sql = "INSERT OR IGNORE INTO reservations VALUES (?1, ?2, ?3, ?4, NULL)";
        self.check(self.db.execute(sql, [&self.namespace, key, run_id, &now])).map(|added| added == 1)
    }

    pub fn lookup(&self, key: &str) -> Result<Option<Reservation>, StoreError> {
        let sql = "SELECT run_id, reserved_at, outcome FROM reservations
                   WHERE namespace = ?1 AND reservation_key = ?2";
        let found = self.db.query_row(sql, [&self.namespace, key], |row| {
            Ok(Reservation { run_id: row.get(0)?, reserved_at: row.get(1)?, outcome: row.get(2)? })
        });
        self.check(found.optional())
    }

    /// Only the run that holds the key may give it an outcome, and only one.
    pub fn record_outcome(&self, key: &str, outcome: Option<&str>, run_id: &str) -> Result<(), StoreError> {
        let sql = "UPDATE reservations SET outcome = ?4 WHERE namespace = ?1 AND reservation_key = ?2
                   AND run_id = ?3 AND (outcome IS NULL OR outcome = ?4)";
        match self.check(self.db.execute(sql, (&self.namespace, key, run_id, outcome)))? {
            0 => {
                Err(StoreError("this run does not hold that key, or the key has another outcome".to_owned()))
            }
            _ => Ok(()),
        }
    }

    fn check<T>(&self, result: rusqlite::Result<T>) -> Result<T, StoreError> {
        result.map_err(cannot("use the ledger", &self.path))
    }
}

fn connect(path: Option<&Path>, namespace: &str) -> Result<Connection, Box<dyn std::error::Error>> {
    let path = path.map(std::path::absolute).transpose()?;
    if let Some(new) = path.as_ref().filter(|path| !path.exists()) {
        // SQLite would make the file readable by everyone.
        files::create_dir(files::parent(new))?;
        files::create(new, b"")?;
    }
    let mut db = path.as_ref().map_or_else(Connection::open_in_memory, Connection::open)?;
    db.busy_timeout(BUSY_WAIT)?;
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")?;
    let setup = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    setup.execute_batch(SCHEMA)?;
    let owner = path.unwrap_or_default().display().to_string();
    setup.execute(
        "INSERT OR IGNORE INTO ledger_metadata VALUES (1, ?1, ?2, ?3)",
        [FORMAT, namespace, &owner],
    )?;
    let sql = "SELECT schema_version = ?1 AND namespace = ?2 FROM ledger_metadata";
    if !setup.query_row(sql, [FORMAT, namespace], |row| row.get::<_, bool>(0))? {
        return Err("it has another format or namespace; name a new file".into());
    }
    setup.commit()?;
    Ok(db)
}
