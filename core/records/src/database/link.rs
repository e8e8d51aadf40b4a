//! A lasting PostgreSQL connection that may write, for the ledger. It signs in as a record source does.
//!
//! `Unreadable` means that a new connection may succeed, and `Config` that it will not.

use super::postgres::{SocketTask, connect};
use super::{Runtime, Settings};
use crate::sql::Driver;
use crate::{Result, invalid, off_runtime, unreadable};
use oaf_engine::ports::SourceError;
use oaf_model::source::SourceConfig;
use std::time::{Duration, Instant};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row};

const TO_CONNECT: Duration = Duration::from_secs(10);
const TO_ANSWER: Duration = Duration::from_secs(30);
const TO_SAY_GOODBYE: Duration = Duration::from_millis(200);
/// Lost connections, deadlocks, lock waits, restarts, too many clients, and a primary that has become a standby.
const PASSING: [&str; 7] = ["08", "40", "55P03", "57", "53300", "25P03", "25006"];

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

pub struct Link {
    client: Option<Client>,
    socket: SocketTask,
    runtime: Runtime,
}

impl Link {
    /// Without a `password`, `PGPASSWORD` is used.
    pub fn open(url: &str, password: Option<&str>) -> Result<Self> {
        let mut config = SourceConfig::default();
        config.sql_connect_args.0.insert("dsn".to_owned(), url.into());
        let mut settings = Settings::new(&config, Driver::Postgres)
            .map_err(|why| invalid(why.to_string().replace("`sql_connect_args`", "the URL")))?;
        settings.password = password.map(str::to_owned).or(settings.password);
        off_runtime(|| {
            let runtime = Runtime::new(TO_CONNECT)?;
            let (client, socket) = connect(&settings, &runtime).map_err(silence)?.map_err(failure)?;
            Ok(Self { client: Some(client), socket, runtime })
        })
    }

    /// Several statements that take no values.
    pub fn script(&mut self, sql: &str) -> Result<()> {
        let (runtime, client) = self.ready()?;
        off_runtime(|| runtime.wait(client.batch_execute(sql)).map_err(silence)?.map_err(failure))
    }

    /// Each column must be a `bigint`, `text` or `bytea`, and not null.
    pub fn rows(&mut self, sql: &str, values: &[Cell]) -> Result<Vec<Vec<Cell>>> {
        let (runtime, client) = self.ready()?;
        let typed: Vec<_> = values.iter().map(typed).collect();
        let rows =
            off_runtime(|| runtime.wait(client.query_typed(sql, &typed)).map_err(silence)?.map_err(failure))?;
        let cells = |row: &Row| (0..row.len()).map(|at| cell(row, at)).collect::<std::result::Result<_, _>>();
        rows.iter().map(|row| cells(row).map_err(|why| invalid(why.to_string()))).collect()
    }

    fn ready(&mut self) -> Result<(&Runtime, &Client)> {
        self.runtime.deadline = Instant::now() + TO_ANSWER;
        Ok((&self.runtime, self.client.as_ref().ok_or_else(|| unreadable("the connection is closed"))?))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.client = None;
        self.runtime.deadline = Instant::now() + TO_SAY_GOODBYE;
        let (runtime, socket) = (&self.runtime, &mut self.socket);
        let _ = off_runtime(|| runtime.wait(socket));
    }
}

fn typed(value: &Cell) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Cell::Integer(number) => (number, Type::INT8),
        Cell::Text(text) => (text, Type::TEXT),
        Cell::Bytes(bytes) => (bytes, Type::BYTEA),
    }
}

fn cell(row: &Row, at: usize) -> std::result::Result<Cell, Error> {
    match row.columns()[at].type_().name() {
        "int8" => row.try_get(at).map(Cell::Integer),
        "bytea" => row.try_get(at).map(Cell::Bytes),
        _ => row.try_get(at).map(Cell::Text),
    }
}

fn silence(error: SourceError) -> SourceError {
    if error == super::too_slow() { unreadable("the database did not answer in time") } else { error }
}

fn failure(error: Error) -> SourceError {
    let Some(answer) = error.as_db_error() else {
        return match crate::http::root_cause(&error) {
            cause if cause == "password missing" => {
                invalid("the database wants a password; set OPENADAPT_FLOW_LEDGER_PASSWORD")
            }
            cause if cause.contains("certificate") || cause.contains("support TLS") => {
                invalid(format!("TLS failed ({cause}); check the host, `sslrootcert` and `sslmode`"))
            }
            cause => unreadable(format!("the database could not be reached: {cause}")),
        };
    };
    match answer.code().code() {
        code if PASSING.iter().any(|class| code.starts_with(class)) => unreadable(answer.message()),
        // The message of a data error may quote a value.
        code if code.starts_with("22") => invalid(format!("the database refused a value (SQLSTATE {code})")),
        _ => invalid(answer.message()),
    }
}
