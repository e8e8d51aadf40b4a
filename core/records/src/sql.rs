//! What the SQL sources share: which reads answer a query, and how a filter narrows them.

use crate::{Result, invalid, one_list};
use oaf_engine::ports::{Query, Reading, SourceError};
use oaf_engine::value::same_text;
use oaf_model::records::Table;
use oaf_model::source::SourceConfig;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use unicode_normalization::UnicodeNormalization;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Driver {
    Sqlite,
    Postgres,
    Mysql,
}

impl Driver {
    /// By our name or that of a Python module.
    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "sqlite" | "sqlite3" => Some(Self::Sqlite),
            "postgres" | "postgresql" | "psycopg" | "psycopg2" => Some(Self::Postgres),
            "mysql" | "mariadb" | "pymysql" | "mysqldb" | "mysql.connector" => Some(Self::Mysql),
            _ => None,
        }
    }

    /// `None` for a driver that is not built in.
    pub fn of(config: &SourceConfig) -> Result<Option<Self>> {
        if config.sql_query.is_none() && !config.sql_query_params.is_empty() {
            return Err(invalid("`sql_query_params` needs a `sql_query` that uses them"));
        }
        let is_for_a_server = !config.sql_connect_args.0.is_empty() || config.sql_password_env.is_some();
        match (&config.sqlite_database, config.sql_driver.as_deref().map(Self::named)) {
            (Some(_), None | Some(Some(Self::Sqlite))) if !is_for_a_server => Ok(Some(Self::Sqlite)),
            (None, Some(driver)) => Ok(driver),
            _ => Err(invalid(
                "a sql source needs either `sqlite_database`, or `sql_driver` with `sql_connect_args`",
            )),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sqlite => "sqlite",
            Self::Postgres => "postgres",
            Self::Mysql => "mysql",
        }
    }

    /// Where the server's own command-line client looks.
    pub fn password_variable(self) -> &'static str {
        if self == Self::Postgres { "PGPASSWORD" } else { "MYSQL_PWD" }
    }
}

pub(crate) fn sqlite_path(config: &SourceConfig) -> Option<String> {
    let argument = || Some(config.sql_connect_args.0.get("database")?.as_str()?.to_owned());
    config.sqlite_database.clone().or_else(argument)
}

pub(crate) fn describe(config: &SourceConfig) -> String {
    let name = config.sql_driver.as_deref().unwrap_or("sqlite");
    let product = match Driver::named(name) {
        Some(Driver::Sqlite) => {
            return format!("the SQLite database {}", sqlite_path(config).unwrap_or_default());
        }
        Some(Driver::Postgres) => "PostgreSQL",
        Some(Driver::Mysql) => "MySQL",
        None => name,
    };
    let argument = |before: &str, keys: &[&str]| {
        let text = keys.iter().find_map(|key| config.sql_connect_args.0.get(*key)?.as_str());
        text.map(|text| format!("{before}{text}")).unwrap_or_default()
    };
    format!(
        "the {product} database{}{}",
        argument(" ", &["database", "dbname", "db"]),
        argument(" on ", &["host"])
    )
}

/// The driver arguments that `scheme://user@host:port/database?key=value` stands for.
pub(crate) fn url_arguments(text: &str) -> Result<BTreeMap<String, String>> {
    let url = url::Url::parse(text);
    let url =
        url.map_err(|_| invalid("a database's URL must look like postgres://user@host:5432/database"))?;
    let port = url.port().map(|port| port.to_string()).unwrap_or_default();
    let parts = [
        ("user", url.username()),
        ("password", url.password().unwrap_or_default()),
        ("host", url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
        ("port", &port),
        ("dbname", url.path().trim_start_matches('/')),
    ];
    let parts =
        parts.map(|(key, value)| (key.to_owned(), percent_decode_str(value).decode_utf8_lossy().into()));
    Ok(parts
        .into_iter()
        .chain(url.query_pairs().into_owned())
        .filter(|(_, value)| !value.is_empty())
        .collect())
}

pub(crate) fn not_a_select() -> SourceError {
    invalid("`sql_query` may only read; write it as one SELECT")
}

/// A database inside one read-only transaction.
pub(crate) trait Snapshot {
    fn table_names(&mut self) -> Result<Vec<String>>;
    fn table(&mut self, query: &Query) -> Result<Table>;
    /// The column names and rows of the config's `sql_query`.
    fn select(&mut self, sql: &str) -> Result<(Vec<String>, Vec<Vec<Value>>)>;
}

pub(crate) fn read(
    snapshot: &mut dyn Snapshot,
    own_query: Option<&str>,
    queries: &[Query],
    everything: bool,
) -> Result<Reading> {
    let unnamed: Vec<Query> = queries.iter().filter(|query| query.table.is_empty()).cloned().collect();
    let mut own = Reading::default();
    match own_query {
        Some(sql) if everything || !unnamed.is_empty() => {
            let (columns, rows) = snapshot.select(sql)?;
            own = one_list(own_list(columns, rows), &unnamed, everything);
        }
        None if everything => {
            for table in snapshot.table_names()? {
                own.everything.push(snapshot.table(&Query { table, filter: Vec::new() })?);
            }
        }
        _ => {}
    }
    let answers = queries.iter().map(|query| match query.table.as_str() {
        "" => (own.answers.pop())
            .ok_or_else(|| invalid("a check names no `table` and the source has no `sql_query`; add one")),
        _ => snapshot.table(query),
    });
    Ok(Reading { answers: answers.collect::<Result<_>>()?, everything: own.everything })
}

/// Where a join repeats a name, the last column keeps it and earlier ones get their position added.
fn own_list(names: Vec<String>, rows: Vec<Vec<Value>>) -> Table {
    let unique = |(at, name): (usize, &String)| match names[at + 1..].contains(name) {
        true => format!("{name}:{}", at + 1),
        false => name.clone(),
    };
    let columns: Vec<String> = names.iter().enumerate().map(unique).collect();
    Table { key: id_key(&columns), columns, rows, ..Table::default() }
}

pub(crate) fn id_key(columns: &[String]) -> Vec<String> {
    columns.iter().filter(|column| *column == "id").cloned().collect()
}

pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn no_such_table(table: &str, tables: &[String]) -> SourceError {
    invalid(format!("the database has no table `{table}`; its tables are: {}", tables.join(", ")))
}

pub(crate) fn check_filter(query: &Query, columns: &[String]) -> Result<()> {
    match query.filter.iter().find(|(column, _)| !columns.contains(column)) {
        Some((column, _)) => Err(invalid(format!(
            "the table `{}` has no column `{column}`; its columns are: {}",
            query.table,
            columns.join(", ")
        ))),
        None => Ok(()),
    }
}

/// The stored texts that the engine would call equal to `text`. `None` when they are too many to list.
pub(crate) fn spellings(text: &str) -> Option<BTreeSet<String>> {
    const MIDNIGHT: &str = "0000-00-00T00:00:00.000000000";
    if text.contains(['\r', '\n', '\0']) {
        return None;
    }
    let mut forms = BTreeSet::from([text.to_owned(), text.nfc().collect(), text.nfd().collect()]);
    // A date or time may be kept with more or fewer zeros at its end.
    let full = text.replace(' ', "T") + MIDNIGHT.get(text.len()..).unwrap_or_default();
    let moments = (10..=MIDNIGHT.len()).filter_map(|length| full.get(..length));
    let moments = moments.flat_map(|moment| [moment.to_owned(), moment.replace('T', " ")]);
    forms.extend(moments.filter(|moment| same_text(text, moment)));
    Some(forms)
}
