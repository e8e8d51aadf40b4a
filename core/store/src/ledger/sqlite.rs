//! The ledger's file.

use super::LEDGER_FORMAT;
use super::owners::Owners;
use super::sql::{Cell, Fallible, Sql};
use crate::files;
use rusqlite::types::{ToSql, Value};
use rusqlite::{Connection, OpenFlags, TransactionBehavior, params_from_iter};
use std::path::Path;
use std::time::Duration;

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"OAFL");
const BUSY_WAIT: Duration = Duration::from_secs(60);

/// The database, its secret and its lock files. Makes the file and its folder if need be.
pub fn open(given: &Path) -> Fallible<(Connection, Vec<u8>, Owners)> {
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
            setup.execute_batch(include_str!("sqlite.sql"))?;
            setup.execute("INSERT INTO secret VALUES (?1)", [files::random::<32>()?])?;
            setup.pragma_update(None, "application_id", APPLICATION_ID)?;
            setup.pragma_update(None, "user_version", LEDGER_FORMAT)?;
        }
        setup.commit()?;
    }
    let secret = db.query_row("SELECT key FROM secret", [], |row| row.get(0))?;
    let mut locks = path.into_os_string();
    locks.push("-owners");
    Ok((db, secret, Owners::open(locks.into())?))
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

impl Sql for &Connection {
    fn rows(&mut self, sql: &str, values: &[Cell]) -> Fallible<Vec<Vec<Cell>>> {
        let values = values.iter().map(|value| match value {
            Cell::Integer(number) => number as &dyn ToSql,
            Cell::Text(text) => text,
            Cell::Bytes(bytes) => bytes,
        });
        let mut statement = self.prepare_cached(sql)?;
        let width = statement.column_count();
        let cells = |row: &rusqlite::Row| -> Fallible<Vec<Cell>> {
            (0..width).map(|at| cell(row.get(at)?)).collect()
        };
        statement.query_and_then(params_from_iter(values), cells)?.collect()
    }
}

fn cell(value: Value) -> Fallible<Cell> {
    match value {
        Value::Integer(number) => Ok(Cell::Integer(number)),
        Value::Text(text) => Ok(Cell::Text(text)),
        Value::Blob(bytes) => Ok(Cell::Bytes(bytes)),
        _ => Err("one of its rows is damaged".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::super::append::{INTENT, NEWEST, RIVAL};
    use super::super::{HISTORY, LIKE, ON_STORE};

    #[test]
    fn no_query_scans_a_table_or_a_whole_store() {
        let dir = tempfile::tempdir().unwrap();
        let (db, ..) = super::open(&dir.path().join("ledger.db")).unwrap();
        for sql in [NEWEST, HISTORY, LIKE, ON_STORE, INTENT, RIVAL] {
            let mut plan = db.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
            let steps: Vec<String> = plan.raw_query().mapped(|row| row.get(3)).map(Result::unwrap).collect();
            assert!(steps.iter().any(|step| step.starts_with("SEARCH")), "{steps:?}");
            assert!(
                !steps.iter().any(|step| step.contains("SCAN") || step.contains("(store=?)")),
                "{steps:?}"
            );
        }
    }
}
