//! Record sources: read-only views of an app's own store.
//!
//! Start with [`open`]. A source returns all that was asked for or an error, never a part: what the
//! rows mean is the engine's business.

// Helpers that only some sources use are left unused when their features are off.
#![cfg_attr(
    not(all(
        feature = "postgres",
        feature = "mysql",
        feature = "fhir",
        feature = "files",
        feature = "export"
    )),
    allow(dead_code)
)]

mod cell;
mod config;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod database;
mod envelope;
#[cfg(feature = "export")]
mod export;
#[cfg(feature = "fhir")]
mod fhir;
#[cfg(feature = "files")]
mod files;
#[cfg(any(feature = "files", feature = "export"))]
mod folder;
mod graphql;
mod http;
mod identity;
mod json;
mod paging;
mod rest;
mod shorthand;
mod sparse;
mod sql;
mod sqlite;
mod surfaces;
#[cfg(feature = "files")]
mod text;
mod tls;

pub use config::{describe, with_absolute_paths};
#[cfg(feature = "postgres")]
pub use database::link;
#[cfg(feature = "export")]
pub use export::list::read_list;
pub use graphql::is_stale;
pub use identity::{plugin_identity, tier, verifier_identity};
pub use json::flatten;
pub use shorthand::shorthand;

use oaf_engine::ports::{Query, Reading, RecordSource, SourceError};
use oaf_model::Params;
use oaf_model::records::Table;
use oaf_model::source::{SourceConfig, SourceKind};

/// A reserved parameter. HTTP sources send its value as `X-OpenAdapt-Execution-Id`.
pub const EXECUTION_ID: &str = "openadapt:execution_id";

type Result<T> = std::result::Result<T, SourceError>;

/// Supplies a source that this crate cannot: `ui_readback`, a plugin, or another `sql_driver`.
/// The config that it gets is checked, and has its kind in the usual spelling.
pub type Fallback<'a> = &'a dyn Fn(&SourceConfig) -> Option<Result<Box<dyn RecordSource>>>;

/// Checks the config and prepares the source. Nothing is sent over the network until the first read.
pub fn open(config: &SourceConfig) -> Result<Box<dyn RecordSource>> {
    open_with(config, &|_| None)
}

/// As [`open`], with `fallback` for the sources that are not built in, also among `surfaces`.
pub fn open_with(config: &SourceConfig, fallback: Fallback<'_>) -> Result<Box<dyn RecordSource>> {
    let config = &SourceConfig { kind: config.kind.normal(), ..config.clone() };
    config::check(config)?;
    let supplied = || fallback(config).unwrap_or_else(|| Err(config::unavailable(config)));
    let inner: Box<dyn RecordSource> = match config.kind {
        SourceKind::None => {
            return Err(invalid("the record source has no `kind`; set one, such as sql or rest"));
        }
        SourceKind::Sql => match sql::Driver::of(config)? {
            Some(sql::Driver::Sqlite) => Box::new(sqlite::Sqlite::open(config)?),
            #[cfg(feature = "postgres")]
            Some(driver @ sql::Driver::Postgres) => Box::new(database::Database::open(config, driver)?),
            #[cfg(feature = "mysql")]
            Some(driver @ sql::Driver::Mysql) => Box::new(database::Database::open(config, driver)?),
            _ => supplied()?,
        },
        SourceKind::Rest => Box::new(rest::Rest::open(config)?),
        SourceKind::Graphql => Box::new(graphql::Graphql::open(config)?),
        #[cfg(feature = "fhir")]
        SourceKind::Fhir => Box::new(fhir::Fhir::open(config)?),
        #[cfg(feature = "files")]
        SourceKind::File | SourceKind::Document | SourceKind::DocumentHash | SourceKind::Email => {
            Box::new(files::Files::open(config)?)
        }
        #[cfg(feature = "files")]
        SourceKind::Text => Box::new(text::Text::open(config)?),
        #[cfg(feature = "export")]
        SourceKind::Export => Box::new(export::Export::open(config)?),
        SourceKind::Surfaces => Box::new(surfaces::Surfaces::open(config, fallback)?),
        _ => supplied()?,
    };
    Ok(Box::new(Source { inner, dropped: config.records_drop_fields.clone() }))
}

/// What every kind of source has in common.
struct Source {
    inner: Box<dyn RecordSource>,
    dropped: Vec<String>,
}

impl RecordSource for Source {
    fn substrate(&self) -> &str {
        self.inner.substrate()
    }

    fn identity(&self) -> String {
        self.inner.identity()
    }

    fn is_being_written(&self) -> bool {
        self.inner.is_being_written()
    }

    fn read(&mut self, queries: &[Query], everything: bool, params: &Params) -> Result<Reading> {
        let mut reading = self.inner.read(queries, everything, params)?;
        for table in reading.answers.iter_mut().chain(&mut reading.everything) {
            drop_fields(table, &self.dropped);
        }
        Ok(reading)
    }
}

/// Dropping `meta` also drops `meta.version`.
fn drop_fields(table: &mut Table, fields: &[String]) {
    let dropped = |column: &str| {
        let mut rests = fields.iter().filter_map(|field| column.strip_prefix(field.as_str()));
        rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    while let Some(at) = table.columns.iter().position(|column| dropped(column)) {
        table.columns.remove(at);
        for row in table.rows.iter_mut().filter(|row| at < row.len()) {
            row.remove(at);
        }
    }
    if table.key.iter().any(|column| dropped(column)) {
        table.key.clear();
    }
    table.references.retain(|reference| !dropped(&reference.column));
}

/// The reading of a source that has one list and no named tables.
fn one_list(list: Table, queries: &[Query], everything: bool) -> Reading {
    let mut answers = vec![list; queries.len() + usize::from(everything)];
    Reading { everything: answers.split_off(queries.len()), answers }
}

/// For a source that has one list.
fn no_tables(queries: &[Query]) -> Result<()> {
    match queries.iter().find(|query| !query.table.is_empty()) {
        Some(Query { table, .. }) => Err(invalid(format!(
            "this record source has one list and no table `{table}`; remove the check's `table`"
        ))),
        None => Ok(()),
    }
}

/// Runs `work` on a thread of its own, because blocking clients panic on a thread that drives a tokio runtime.
fn off_runtime<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work);
        let thread = thread.map_err(|error| unreadable(format!("could not start the read: {error}")))?;
        thread.join().unwrap_or_else(|_| Err(unreadable("the read failed unexpectedly")))
    })
}

fn invalid(message: impl Into<String>) -> SourceError {
    SourceError::Config(message.into())
}

fn unreadable(message: impl Into<String>) -> SourceError {
    SourceError::Unreadable(message.into())
}
