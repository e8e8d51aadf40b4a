//! Records from a SQLite file that the app may be writing to.
//!
//! The file is only ever opened through SQLite: closing a descriptor of our own would drop the POSIX
//! locks that other connections in this process hold on it.

use crate::sql::{self, Snapshot, not_a_select, quote};
use crate::{Result, cell, config, invalid, unreadable};
use oaf_engine::ports::{Query, Reading, RecordSource, SourceError};
use oaf_engine::value::{Decimal, boolean};
use oaf_model::Params;
use oaf_model::records::{Reference, Table};
use oaf_model::source::SourceConfig;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::{Value as Bound, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, Statement};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// Longer than one tick of the clock that stamps files.
const CLOCK_TICK: Duration = Duration::from_millis(20);
const STEPS_BETWEEN_DEADLINE_CHECKS: i32 = 10_000;

pub(crate) struct Sqlite {
    /// Not resolved, so that a link which is pointed at another file is followed.
    path: PathBuf,
    identity: String,
    config: SourceConfig,
}

impl Sqlite {
    pub fn open(config: &SourceConfig) -> Result<Self> {
        let given = sql::sqlite_path(config);
        let given = config::required(&given, "sqlite_database", "the path of the database")?;
        let path = std::path::absolute(given).unwrap_or_else(|_| given.into());
        let refuse = |what: &str| {
            invalid(format!("the SQLite database {} {what}; give the path of the app's own", path.display()))
        };
        let real = path.canonicalize().map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => refuse("does not exist"),
            _ => refuse(&format!("cannot be opened ({error})")),
        })?;
        if real.is_dir() {
            return Err(refuse("is a folder"));
        }
        if !real.is_file() || (stamp(&real).is_some_and(|(size, _)| size == 0) && !has_log(&real)) {
            return Err(refuse("is empty"));
        }
        match probe(&real, "immutable=1") {
            Some(ErrorCode::NotADatabase) => return Err(refuse("is not a database, or is encrypted")),
            Some(ErrorCode::CannotOpen) => return Err(refuse("may not be read by this user")),
            _ => {}
        }
        Ok(Self { identity: format!("sqlite:{}", real.display()), path, config: config.clone() })
    }
}

impl RecordSource for Sqlite {
    fn substrate(&self) -> &str {
        "sql"
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn is_being_written(&self) -> bool {
        let mut journal = self.path.canonicalize().unwrap_or_default().into_os_string();
        journal.push("-journal");
        stamp(journal.as_ref()).is_some_and(|(size, _)| size > 0)
    }

    fn read(&mut self, queries: &[Query], everything: bool, params: &Params) -> Result<Reading> {
        let deadline = Instant::now() + config::timeout(&self.config);
        let values = config::resolve("sql_query_params", &self.config.sql_query_params, params)?;
        let gone = |_| unreadable(format!("the SQLite database {} is gone", self.path.display()));
        let path = self.path.canonicalize().map_err(gone)?;
        let read = |options| {
            let mut snapshot = Transaction::begin(&path, options, deadline, &values).map_err(failure)?;
            sql::read(&mut snapshot, self.config.sql_query.as_deref(), queries, everything)
        };
        // Opening a WAL database that nobody has open would leave -wal and -shm files behind, owned by
        // us. So it is read without locks, and the result counts only if no writer came meanwhile.
        while !has_log(&path) && probe(&path, "nolock=1") == Some(ErrorCode::CannotOpen) {
            let before = stamp(&path);
            let age = before.and_then(|(_, modified)| modified.elapsed().ok()).unwrap_or_default();
            std::thread::sleep(CLOCK_TICK.saturating_sub(age));
            let reading = read("immutable=1");
            if !has_log(&path) && stamp(&path) == before {
                return reading;
            }
            // Against a writer this busy, locks are the only way to finish.
            if Instant::now() + config::timeout(&self.config) * 3 / 4 > deadline {
                break;
            }
        }
        read("mode=ro")
    }
}

fn has_log(path: &Path) -> bool {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    Path::new(&log).exists()
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn connect(path: &Path, options: &str) -> rusqlite::Result<Connection> {
    let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags =
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(format!("file:{path}?{options}"), flags)
}

/// Why the header cannot be read with these options. With `nolock=1`, a WAL database cannot be opened.
fn probe(path: &Path, options: &str) -> Option<ErrorCode> {
    let header = connect(path, options).and_then(|db| db.query_row("PRAGMA schema_version", [], |_| Ok(())));
    header.err()?.sqlite_error_code()
}

/// Our words for an error met while reading rows, since SQLite's own may quote a value.
fn failure(error: rusqlite::Error) -> SourceError {
    unreadable(match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "the SQLite database stayed locked by a writer".to_owned()
        }
        Some(ErrorCode::OperationInterrupted) => {
            "reading the SQLite database took too long; raise `timeout_s` or read less".to_owned()
        }
        Some(code) => format!("the SQLite database could not be read ({code:?})"),
        None => "the SQLite database could not be read".to_owned(),
    })
}

struct Transaction<'a> {
    db: Connection,
    values: &'a Params,
}

impl<'a> Transaction<'a> {
    fn begin(path: &Path, options: &str, deadline: Instant, values: &'a Params) -> rusqlite::Result<Self> {
        let mut db = connect(path, options)?;
        db.busy_timeout(deadline.saturating_duration_since(Instant::now()))?;
        db.progress_handler(STEPS_BETWEEN_DEADLINE_CHECKS, Some(move || Instant::now() > deadline))?;
        db.execute_batch("BEGIN")?;
        db.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
        Ok(Self { db, values })
    }

    fn names(&self, sql: &str, params: impl rusqlite::Params) -> rusqlite::Result<Vec<String>> {
        self.db.prepare(sql)?.query_map(params, |row| row.get(0))?.collect()
    }

    fn primary_key(&self, table: &str) -> rusqlite::Result<Vec<String>> {
        self.names("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])
    }

    fn references(&self, table: &str) -> rusqlite::Result<Vec<Reference>> {
        let mut statement = self.db.prepare(
            r#"SELECT f."from", s.name, c.name
               FROM (SELECT * FROM pragma_foreign_key_list(?) GROUP BY id HAVING count(*) = 1) f
               JOIN sqlite_schema s ON s.name = f."table" COLLATE NOCASE AND s.type = 'table'
               JOIN pragma_table_info(s.name) c ON coalesce(c.name = f."to" COLLATE NOCASE, c.pk = 1)"#,
        )?;
        let reference =
            |row: &rusqlite::Row| Ok(Reference { column: row.get(0)?, table: row.get(1)?, to: row.get(2)? });
        statement.query_map([table], reference)?.collect()
    }

    fn read_table(&self, query: &Query, mut columns: Vec<String>, is_view: bool) -> rusqlite::Result<Table> {
        let name = &query.table;
        let mut key = self.primary_key(name)?;
        if is_view {
            key = sql::id_key(&columns);
        } else if key.is_empty() {
            let is_free = |alias: &&str| !columns.iter().any(|column| column.eq_ignore_ascii_case(alias));
            key.extend(["rowid", "_rowid_", "oid"].into_iter().find(is_free).map(str::to_owned));
            columns.extend(key.clone());
        }
        let list: Vec<String> = columns.iter().map(|column| quote(column)).collect();
        let all = format!("SELECT {} FROM {}", list.join(", "), quote(name));
        let (condition, bound) = condition(&query.filter);
        let rows = match self.db.prepare(&format!("{all} WHERE {condition}")) {
            Ok(mut statement) => {
                for (at, value) in bound.iter().enumerate() {
                    statement.raw_bind_parameter(at + 1, value)?;
                }
                rows(&mut statement)?
            }
            // A column may compare by a collation that only the app has.
            Err(_) => rows(&mut self.db.prepare(&all)?)?,
        };
        Ok(Table { name: name.clone(), columns, key, references: self.references(name)?, rows })
    }

    fn run_own_query(&self, sql: &str) -> Result<(Vec<String>, Vec<Vec<Value>>)> {
        let mut statement = self.db.prepare(sql).map_err(|error| match error {
            _ if error.sqlite_error_code() == Some(ErrorCode::AuthorizationForStatementDenied) => {
                not_a_select()
            }
            rusqlite::Error::MultipleStatement => not_a_select(),
            rusqlite::Error::SqlInputError { msg, .. } => invalid(format!("correct `sql_query`: {msg}")),
            _ if error.sqlite_error_code() == Some(ErrorCode::Unknown) => {
                invalid(format!("correct `sql_query`: {error}"))
            }
            _ => failure(error),
        })?;
        if !statement.readonly() || statement.is_explain() != 0 || statement.column_count() == 0 {
            return Err(not_a_select());
        }
        for at in 1..=statement.parameter_count() {
            let name = statement.parameter_name(at).and_then(|name| name.strip_prefix([':', '@', '$']));
            let name = name.ok_or_else(|| invalid("name each parameter in `sql_query`, as in :member"))?;
            let value = self.values.get(name);
            let value = value.ok_or_else(|| invalid(format!("add `{name}` to `sql_query_params`")))?;
            statement.raw_bind_parameter(at, value).map_err(failure)?;
        }
        let columns = statement.column_names().map(str::to_owned).collect();
        Ok((columns, rows(&mut statement).map_err(failure)?))
    }
}

impl Snapshot for Transaction<'_> {
    fn table_names(&mut self) -> Result<Vec<String>> {
        let ordinary = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' \
                        AND name NOT GLOB 'sqlite_*' ORDER BY name";
        self.names(ordinary, []).map_err(failure)
    }

    fn table(&mut self, query: &Query) -> Result<Table> {
        let name = &query.table;
        let kind =
            "SELECT type FROM sqlite_schema WHERE name = ? COLLATE NOCASE AND type IN ('table', 'view')";
        let Some(kind) = self.names(kind, [name]).map_err(failure)?.pop() else {
            return Err(sql::no_such_table(name, &self.table_names()?));
        };
        let columns = self.names("SELECT name FROM pragma_table_xinfo(?) WHERE hidden <> 1", [name]);
        let mut columns = columns.map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::Unknown) => {
                invalid(format!("`{name}` cannot be read ({error}); check a plain table"))
            }
            _ => failure(error),
        })?;
        if self.db.prepare(&format!("SELECT * FROM {}", quote(name))).is_err() {
            // A generated column may call a function that only the app has.
            let select = |column: &str| format!("SELECT {} FROM {}", quote(column), quote(name));
            columns.retain(|column| self.db.prepare(&select(column)).is_ok());
        }
        sql::check_filter(query, &columns)?;
        self.read_table(query, columns, kind == "view").map_err(failure)
    }

    fn select(&mut self, sql: &str) -> Result<(Vec<String>, Vec<Vec<Value>>)> {
        let only_reads = |context: AuthContext<'_>| match context.action {
            AuthAction::Select
            | AuthAction::Read { .. }
            | AuthAction::Function { .. }
            | AuthAction::Recursive => Authorization::Allow,
            // Table-valued functions and full-text tables ask for these when they are first used.
            AuthAction::Update { table_name: "sqlite_master", .. }
            | AuthAction::Pragma { pragma_name: "data_version" | "page_size", pragma_value: None } => {
                Authorization::Allow
            }
            _ => Authorization::Deny,
        };
        // Otherwise a misspelt "column" in double quotes would be read as a text.
        self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false).map_err(failure)?;
        self.db.authorizer(Some(only_reads)).map_err(failure)?;
        let list = self.run_own_query(sql);
        self.db.authorizer(None::<fn(AuthContext<'_>) -> Authorization>).map_err(failure)?;
        list
    }
}

/// A condition that an index can serve, and its values. Any column may hold any type.
fn condition(filter: &[(String, String)]) -> (String, Vec<Bound>) {
    let (mut terms, mut bound) = (vec!["1".to_owned()], Vec::new());
    for (column, text) in filter {
        let column = quote(column);
        let Some(forms) = sql::spellings(text) else { continue };
        let mut values: Vec<Bound> = forms.into_iter().map(Bound::from).collect();
        values.extend(text.parse::<i64>().ok().map(Bound::from));
        values.extend(Decimal::parse(text).and_then(|_| text.parse::<f64>().ok()).map(Bound::from));
        values.extend(boolean(text).map(Bound::from));
        values.extend(cell::unblob(text).map(Bound::from));
        let or_null = if text.is_empty() { format!(" OR {column} IS NULL") } else { String::new() };
        terms.push(format!("({column} IN ({}){or_null})", vec!["?"; values.len()].join(", ")));
        bound.extend(values);
    }
    (terms.join(" AND "), bound)
}

fn rows(statement: &mut Statement<'_>) -> rusqlite::Result<Vec<Vec<Value>>> {
    let width = statement.column_count();
    let (mut cursor, mut rows) = (statement.raw_query(), Vec::new());
    while let Some(row) = cursor.next()? {
        let mut cells = Vec::with_capacity(width);
        for at in 0..width {
            cells.push(match row.get_ref(at)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(number) => number.into(),
                ValueRef::Real(number) => cell::float(number),
                ValueRef::Text(bytes) => cell::text(bytes),
                ValueRef::Blob(bytes) => cell::blob(bytes),
            });
        }
        rows.push(cells);
    }
    Ok(rows)
}
