//! MySQL and MariaDB.

use super::{Catalog, Connection, Kind, Rows, Runtime, Settings};
use crate::tls::Trust;
use crate::{Result, cell, invalid, json, sql, unreadable};
use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::Queryable;
use mysql_async::{ClientIdentity, Column, Conn, Error, OptsBuilder, Row, SslOpts, Value as Stored};
use oaf_engine::ports::SourceError;
use serde_json::Value;
use std::path::PathBuf;

const BINARY_CHARSET: u16 = 63;

// CONVERT, because MySQL 8 returns some of these names as bytes.
const CATALOG: Catalog = Catalog {
    tables: "SELECT CONVERT(table_name USING utf8mb4),
                    CONVERT(CONCAT('`', REPLACE(table_name, '`', '``'), '`') USING utf8mb4),
                    IF(table_type IN ('BASE TABLE', 'SYSTEM VERSIONED'), 'table', 'other')
             FROM information_schema.tables WHERE table_schema = DATABASE() ORDER BY 1",
    key:
        "SELECT CONVERT(column_name USING utf8mb4) FROM information_schema.statistics
          WHERE table_schema = DATABASE() AND table_name = ? AND index_name = 'PRIMARY' ORDER BY seq_in_index",
    references:
        "SELECT CONVERT(MIN(column_name) USING utf8mb4), CONVERT(MIN(referenced_table_name) USING utf8mb4),
                        CONVERT(MIN(referenced_column_name) USING utf8mb4)
                 FROM information_schema.key_column_usage
                 WHERE table_schema = DATABASE() AND table_name = ? AND referenced_table_schema = DATABASE()
                 GROUP BY constraint_name HAVING COUNT(*) = 1 ORDER BY 1",
    by_sql_name: false,
};

pub(super) struct Mysql<'a> {
    runtime: &'a Runtime,
    connection: Option<Conn>,
}

impl<'a> Mysql<'a> {
    pub fn begin(settings: &Settings, runtime: &'a Runtime) -> Result<Self> {
        let options = OptsBuilder::default()
            .ip_or_hostname(&settings.host)
            .resolved_ips(settings.allowed_addresses()?)
            .tcp_port(settings.port)
            .socket(Some(&settings.host).filter(|host| host.starts_with('/')))
            .prefer_socket(false)
            .user(settings.user.clone().or_else(|| std::env::var("USER").ok()))
            .pass(settings.password.as_ref())
            .db_name(Some(&settings.database))
            .ssl_opts(encryption(settings));
        let connection = runtime.wait(Conn::new(options))?.map_err(failure)?;
        let mut mysql = Self { runtime, connection: Some(connection) };
        // MySQL knows the first limit and MariaDB the second.
        let millis = runtime.millis_left();
        let _ = mysql
            .execute(&format!("SET SESSION max_execution_time = {millis}"))
            .or_else(|_| mysql.execute(&format!("SET SESSION max_statement_time = {millis} / 1000")));
        // A server-wide row limit would cut results short without a word.
        mysql.execute("SET NAMES utf8mb4, SESSION sql_select_limit = 18446744073709551615")?;
        // For the session, because some statements end a transaction before they run.
        mysql.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")?;
        mysql.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")?;
        Ok(mysql)
    }

    fn connection(&mut self) -> Result<&mut Conn> {
        self.connection.as_mut().ok_or_else(|| unreadable("the database connection is closed"))
    }
}

impl Drop for Mysql<'_> {
    /// Says goodbye, or the server would log an aborted connection for every read.
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            let _ = self.runtime.wait(connection.disconnect());
        }
    }
}

impl Connection for Mysql<'_> {
    fn describe(&mut self, sql: &str) -> Result<Vec<(String, Kind)>> {
        let statement = self.runtime.wait(self.connection()?.prep(sql))?.map_err(|error| match error {
            // No value is bound yet, so the server's words hold none.
            Error::Server(error) if error.state.starts_with("42") => {
                invalid(format!("the database refused the query: {}", error.message))
            }
            other => failure(other),
        })?;
        Ok(statement.columns().iter().map(|column| (column.name_str().into_owned(), kind(column))).collect())
    }

    fn rows(&mut self, sql: &str, values: &[String]) -> Result<Rows> {
        let cells = |mut row: Row| {
            let columns = row.columns();
            let cell = |(at, column)| row.take(at).map_or(Value::Null, |stored| value(column, stored));
            columns.iter().enumerate().map(cell).collect()
        };
        self.runtime.wait(self.connection()?.exec_map(sql, values.to_vec(), cells))?.map_err(failure)
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        self.runtime.wait(self.connection()?.query_drop(sql))?.map_err(failure)
    }

    fn catalog(&self) -> &'static Catalog {
        &CATALOG
    }
}

fn encryption(settings: &Settings) -> Option<SslOpts> {
    let identity = settings.client_certificate.as_ref().map(|(certificate, key)| {
        ClientIdentity::new(PathBuf::from(certificate).into(), PathBuf::from(key).into())
    });
    let options = SslOpts::default().with_client_identity(identity);
    match &settings.trust {
        Trust::Nobody => None,
        // The driver takes no verifier of ours, so this is its own list of public authorities.
        Trust::System => Some(options),
        Trust::Only(roots) => {
            let roots = roots.iter().map(|root| root.to_vec().into()).collect();
            Some(options.with_disable_built_in_roots(true).with_root_certs(roots))
        }
        Trust::Anyone => Some(options.with_danger_accept_invalid_certs(true)),
    }
}

/// Gives the code and not the server's message, which may quote a value.
fn failure(error: Error) -> SourceError {
    let Error::Server(error) = error else { return super::unreachable(&error) };
    match error.code {
        1044 | 1045 | 1049 | 1698 | 3159 => super::sign_in_refused(),
        1792 => sql::not_a_select(),
        1969 | 3024 => super::too_slow(),
        code => unreadable(format!("the database answered with the error {code}")),
    }
}

fn kind(column: &Column) -> Kind {
    use ColumnType::*;
    match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG => {
            Kind::Integer
        }
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => Kind::Decimal,
        MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => Kind::Moment,
        _ if column.flags().intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG) => Kind::Other,
        MYSQL_TYPE_STRING | MYSQL_TYPE_VAR_STRING | MYSQL_TYPE_VARCHAR | MYSQL_TYPE_BLOB => {
            if column.character_set() == BINARY_CHARSET { Kind::Bytes } else { Kind::Text }
        }
        _ => Kind::Other,
    }
}

fn value(column: &Column, stored: Stored) -> Value {
    let fraction = |micros: u32| if micros == 0 { String::new() } else { format!(".{micros:06}") };
    match stored {
        Stored::NULL => Value::Null,
        Stored::Int(number) => number.into(),
        Stored::UInt(number) => number.into(),
        // By way of its shortest text, so that 19.95 does not become 19.950000762939453.
        Stored::Float(number) => cell::float(number.to_string().parse().unwrap_or(f64::NAN)),
        Stored::Double(number) => cell::float(number),
        Stored::Date(year, month, day, ..) if column.column_type() == ColumnType::MYSQL_TYPE_DATE => {
            format!("{year:04}-{month:02}-{day:02}").into()
        }
        Stored::Date(year, month, day, hour, minute, second, micros) => {
            format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{}", fraction(micros))
                .into()
        }
        Stored::Time(negative, days, hours, minute, second, micros) => {
            let (sign, hours) = (if negative { "-" } else { "" }, u64::from(days) * 24 + u64::from(hours));
            format!("{sign}{hours:02}:{minute:02}:{second:02}{}", fraction(micros)).into()
        }
        Stored::Bytes(bytes) => {
            let typed = match column.column_type() {
                ColumnType::MYSQL_TYPE_JSON => json::parse(&bytes),
                ColumnType::MYSQL_TYPE_BIT => {
                    Some(bytes.iter().fold(0, |bits: u64, byte| bits << 8 | u64::from(*byte)).into())
                }
                _ if kind(column) == Kind::Decimal => cell::number(&String::from_utf8_lossy(&bytes)),
                _ => (column.character_set() == BINARY_CHARSET).then(|| cell::blob(&bytes)),
            };
            typed.unwrap_or_else(|| cell::text(&bytes))
        }
    }
}
