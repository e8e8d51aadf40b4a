//! Records from a database server: a new connection and one read-only transaction for each read.
//!
//! A [`Connection`] speaks one server's protocol and knows its catalog. The rest is shared.

#[cfg(feature = "postgres")]
pub mod link;
#[cfg(feature = "mysql")]
mod mysql;
mod placeholders;
#[cfg(feature = "postgres")]
mod postgres;
mod settings;

use crate::sql::{self, Driver, Snapshot};
use crate::{Result, cell, config, invalid, off_runtime, unreadable};
use oaf_engine::ports::{Query, Reading, RecordSource, SourceError};
use oaf_engine::value::{Decimal, boolean};
use oaf_model::Params;
use oaf_model::records::{Reference, Table};
use oaf_model::source::SourceConfig;
use serde_json::Value;
use settings::Settings;
use std::time::{Duration, Instant};

/// What a column holds, as far as reading and narrowing care.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Integer,
    Decimal,
    Text,
    Moment,
    Uuid,
    Bytes,
    /// Never narrowed by.
    Other,
}

type Rows = Vec<Vec<Value>>;

/// A server, inside a read-only transaction. Values are bound as text.
trait Connection {
    /// The columns that `sql` would return. Nothing is run.
    fn describe(&mut self, sql: &str) -> Result<Vec<(String, Kind)>>;
    fn rows(&mut self, sql: &str, values: &[String]) -> Result<Rows>;
    fn execute(&mut self, sql: &str) -> Result<()>;
    fn catalog(&self) -> &'static Catalog;
}

/// The queries that describe a server's tables.
struct Catalog {
    /// Each readable table and view: our name for it, its name in SQL, and `table` for a plain table.
    tables: &'static str,
    /// The primary key's columns in order, for a table's name in SQL or ours (see `by_sql_name`).
    key: &'static str,
    /// Column, table and column of each foreign key of one column.
    references: &'static str,
    by_sql_name: bool,
}

pub(crate) struct Database {
    settings: Settings,
    config: SourceConfig,
}

impl Database {
    pub fn open(config: &SourceConfig, driver: Driver) -> Result<Self> {
        let settings = Settings::new(config, driver)?;
        settings.allowed_addresses()?;
        if let Some(sql) = &config.sql_query {
            let names = config.sql_query_params.keys().map(|name| (name.clone(), String::new())).collect();
            placeholders::bind(sql, &names, driver)?;
        }
        Ok(Self { settings, config: config.clone() })
    }
}

impl RecordSource for Database {
    fn substrate(&self) -> &str {
        "sql"
    }

    fn identity(&self) -> String {
        self.settings.identity()
    }

    fn read(&mut self, queries: &[Query], everything: bool, params: &Params) -> Result<Reading> {
        let values = config::resolve("sql_query_params", &self.config.sql_query_params, params)?;
        let (settings, own_query) = (&self.settings, self.config.sql_query.as_deref());
        off_runtime(|| {
            let runtime = Runtime::new(config::timeout(&self.config))?;
            let connection: Box<dyn Connection> = match settings.driver {
                #[cfg(feature = "postgres")]
                Driver::Postgres => Box::new(postgres::Postgres::begin(settings, &runtime)?),
                #[cfg(feature = "mysql")]
                Driver::Mysql => Box::new(mysql::Mysql::begin(settings, &runtime)?),
                _ => return Err(config::unavailable(&self.config)),
            };
            let mut snapshot = Transaction { connection, driver: settings.driver, values, tables: None };
            sql::read(&mut snapshot, own_query, queries, everything)
        })
    }
}

/// Runs a driver's futures, all under one deadline.
struct Runtime {
    tokio: Option<tokio::runtime::Runtime>,
    deadline: Instant,
}

impl Runtime {
    fn new(limit: Duration) -> Result<Self> {
        let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let tokio = tokio.map_err(|error| unreadable(format!("could not start the read: {error}")))?;
        Ok(Self { tokio: Some(tokio), deadline: Instant::now() + limit })
    }

    fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let limited = async { tokio::time::timeout_at(self.deadline.into(), work).await.ok() };
        self.tokio.as_ref().and_then(|tokio| tokio.block_on(limited)).ok_or_else(too_slow)
    }

    /// For the server's own limit, so that it does not work on after we have left.
    fn millis_left(&self) -> u128 {
        self.deadline.saturating_duration_since(Instant::now()).as_millis().max(1)
    }
}

impl Drop for Runtime {
    /// A plain drop would wait for a name lookup that hangs.
    fn drop(&mut self) {
        if let Some(tokio) = self.tokio.take() {
            tokio.shutdown_background();
        }
    }
}

fn too_slow() -> SourceError {
    unreadable("the database did not answer in time; raise `timeout_s` or read less")
}

fn sign_in_refused() -> SourceError {
    invalid(
        "the database refused the sign-in; check the user, `sql_password_env`, the database's name and `sslmode`",
    )
}

fn unreachable(error: &dyn std::error::Error) -> SourceError {
    match crate::http::root_cause(error) {
        cause if cause.contains("certificate") => invalid(format!(
            "the database's certificate is not trusted ({cause}); check the host and `ca_file`"
        )),
        cause => unreadable(format!("the database could not be reached: {cause}")),
    }
}

struct Transaction<'a> {
    connection: Box<dyn Connection + 'a>,
    driver: Driver,
    values: Params,
    tables: Option<Vec<[String; 3]>>,
}

impl Transaction<'_> {
    fn texts<const N: usize>(&mut self, sql: &str, values: &[String]) -> Result<Vec<[String; N]>> {
        let text = |row: &[Value], at: usize| row.get(at).map(oaf_engine::value::display).unwrap_or_default();
        let rows = self.connection.rows(sql, values)?;
        Ok(rows.iter().map(|row| std::array::from_fn(|at| text(row, at))).collect())
    }

    fn tables(&mut self) -> Result<&[[String; 3]]> {
        if self.tables.is_none() {
            self.tables = Some(self.texts(self.connection.catalog().tables, &[])?);
        }
        Ok(self.tables.as_deref().unwrap_or_default())
    }

    fn narrowed(
        &mut self,
        all: &str,
        columns: &[(String, Kind)],
        filter: &[(String, String)],
    ) -> Result<Rows> {
        let (mut terms, mut values) = (vec!["1 = 1".to_owned()], Vec::new());
        for (name, kind) in columns {
            for (_, text) in filter.iter().filter(|(column, _)| column == name) {
                terms.extend(term(self.driver, name, *kind, text, &mut values));
            }
        }
        self.connection.rows(&format!("{all} WHERE {}", terms.join(" AND ")), &values)
    }
}

impl Snapshot for Transaction<'_> {
    fn table_names(&mut self) -> Result<Vec<String>> {
        Ok(self
            .tables()?
            .iter()
            .filter(|[_, _, kind]| kind == "table")
            .map(|[name, ..]| name.clone())
            .collect())
    }

    fn table(&mut self, query: &Query) -> Result<Table> {
        let Some([name, in_sql, _]) = self.tables()?.iter().find(|[name, ..]| *name == query.table).cloned()
        else {
            return Err(sql::no_such_table(&query.table, &self.table_names()?));
        };
        let all = format!("SELECT * FROM {in_sql}");
        let described = self.connection.describe(&all)?;
        let columns: Vec<String> = described.iter().map(|(name, _)| name.clone()).collect();
        sql::check_filter(query, &columns)?;
        let plain: Vec<_> = query.filter.iter().filter(|(_, text)| text.is_ascii()).cloned().collect();
        let rows = if plain.len() == query.filter.len() {
            self.narrowed(&all, &described, &plain)?
        } else {
            // A server refuses to compare a character that the column's encoding lacks.
            self.connection.execute("SAVEPOINT narrowing")?;
            self.narrowed(&all, &described, &query.filter).or_else(|_| {
                self.connection.execute("ROLLBACK TO SAVEPOINT narrowing")?;
                self.narrowed(&all, &described, &plain)
            })?
        };
        let catalog = self.connection.catalog();
        let table = [if catalog.by_sql_name { in_sql } else { name.clone() }];
        let key: Vec<String> = self.texts(catalog.key, &table)?.into_iter().map(|[column]| column).collect();
        let references = self.texts(catalog.references, &table)?.into_iter();
        Ok(Table {
            key: if key.is_empty() || !key.iter().all(|part| columns.contains(part)) {
                sql::id_key(&columns)
            } else {
                key
            },
            references: references.map(|[column, table, to]| Reference { column, table, to }).collect(),
            name,
            columns,
            rows,
        })
    }

    fn select(&mut self, sql: &str) -> Result<(Vec<String>, Rows)> {
        let (sql, values) = placeholders::bind(sql, &self.values, self.driver)?;
        let columns = self.connection.describe(&sql)?;
        if columns.is_empty() {
            return Err(sql::not_a_select());
        }
        Ok((columns.into_iter().map(|(name, _)| name).collect(), self.connection.rows(&sql, &values)?))
    }
}

/// A condition that an index can serve and that keeps every row the engine would call equal to `text`.
fn term(driver: Driver, column: &str, kind: Kind, text: &str, values: &mut Vec<String>) -> Option<String> {
    let is_postgres = driver == Driver::Postgres;
    let column = if is_postgres { sql::quote(column) } else { format!("`{}`", column.replace('`', "``")) };
    let mut bind = |value: &str, cast: &str| {
        values.push(value.to_owned());
        if is_postgres { format!("${}{cast}", values.len()) } else { "?".to_owned() }
    };
    let flag = boolean(text).map(|flag| u8::from(flag).to_string());
    let number = Decimal::parse(text).map(|_| text).or(flag.as_deref());
    let one_of: Vec<String> = match kind {
        Kind::Text => sql::spellings(text)?.iter().map(|form| bind(form, "")).collect(),
        Kind::Integer => match number {
            Some(whole) if whole.parse::<i64>().is_ok() => vec![bind(whole, "::int8")],
            other => Vec::from_iter(other.map(|number| bind(number, "::numeric"))),
        },
        Kind::Decimal => vec![bind(number?, "::numeric")],
        Kind::Uuid => {
            let fits = |(at, c): (usize, char)| {
                if [8, 13, 18, 23].contains(&at) { c == '-' } else { c.is_ascii_hexdigit() }
            };
            Vec::from_iter((text.len() == 36 && text.char_indices().all(fits)).then(|| bind(text, "")))
        }
        Kind::Bytes => {
            let hex = bind(&hex::encode(cell::unblob(text)?), "");
            vec![if is_postgres { format!("decode({hex}, 'hex')") } else { format!("UNHEX({hex})") }]
        }
        Kind::Moment => {
            let day: jiff::civil::Date =
                text.get(..10)?.parse().ok().filter(|day: &jiff::civil::Date| day.year() > 0)?;
            let [from, until] = [day, day.tomorrow().ok()?].map(|day| bind(&day.to_string(), ""));
            return Some(format!("{column} >= {from} AND {column} < {until}"));
        }
        Kind::Other => return None,
    };
    let listed =
        if one_of.is_empty() { "1 = 0".to_owned() } else { format!("{column} IN ({})", one_of.join(", ")) };
    Some(if text.is_empty() { format!("({listed} OR {column} IS NULL)") } else { listed })
}
