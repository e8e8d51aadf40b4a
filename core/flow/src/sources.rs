//! Opens record sources: the built-in ones, the second browser, and those that a host supplies.

use crate::clock::SystemClock;
use crate::effects::is_about;
use crate::error::{Result, invalid};
use oaf_engine::ports::{Clock, Objection, Query, Reading, RecordSource, SourceError};
use oaf_model::check::Effect;
use oaf_model::records::{Record, Table};
use oaf_model::source::{SourceConfig, SourceKind};
use oaf_model::{Params, canon};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A record source written in the host's language. It reads; the judging stays here.
pub trait HostSource: Send {
    /// What reports call this kind of source.
    fn substrate(&self) -> String;
    /// From 1, an independent system, to 4, the screen that was used. Asked after a read.
    fn tier(&self) -> u8;
    /// Every record in scope. An error is "unreadable", never "absent", and must hold no record values.
    fn records(&mut self, params: &Params) -> std::result::Result<Vec<Record>, String>;
    /// Asked about each effect that the records confirm. A source can refuse one, but never confirm one.
    fn objection(&mut self, _effect: &Value, _before: Option<&[Record]>) -> Option<Objection> {
        None
    }
}

/// Gets a source's config as JSON. `None` leaves it to another factory, and an error is a fault in the config.
pub type SourceFactory =
    dyn Fn(&Value) -> Option<std::result::Result<Box<dyn HostSource>, String>> + Send + Sync;

/// A record that was opened anew. The screen that made the save proves nothing about it.
const WEAKEST_TIER: u8 = 3;

static FACTORIES: Mutex<Vec<Arc<SourceFactory>>> = Mutex::new(Vec::new());

/// From now on, `factory` is asked in this process for each `kind` and `sql_driver` that is not built in.
pub fn register_source_factory(factory: Box<SourceFactory>) {
    lock(&FACTORIES).push(factory.into());
}

/// Opens a source whose variables have been expanded.
pub(crate) fn open(config: &SourceConfig) -> Result<Box<dyn RecordSource>> {
    // Not under the lock: a factory may wait for the host, while the host registers another.
    let factories = lock(&FACTORIES).clone();
    open_with(config, &|config| factories.iter().rev().find_map(|factory| factory(config)))
}

type Supply<'a> = &'a dyn Fn(&Value) -> Option<std::result::Result<Box<dyn HostSource>, String>>;

pub(crate) fn open_with(config: &SourceConfig, supply: Supply<'_>) -> Result<Box<dyn RecordSource>> {
    let hosted = Mutex::new(Vec::new());
    let inner = oaf_records::open_with(config, &|one| {
        if let Some(page) = one.ui_readback.as_ref().filter(|_| one.kind == SourceKind::UiReadback) {
            return Some(oaf_web::PageReader::open(page).map(|reader| Box::new(reader) as _));
        }
        Some(supply(&with_secrets(one))?.map_err(SourceError::Config).map(|host| {
            let identity = format!("{}:{}", one.kind.as_str(), canon::sha256(canon::utf8(&json!(one))));
            let source = Hosted { substrate: host.substrate(), identity, host: Arc::new(Mutex::new(host)) };
            let is_it = |surface: &SourceConfig| {
                SourceConfig { kind: surface.kind.normal(), ..surface.clone() } == *one
            };
            let mut tables: Vec<_> = config
                .surfaces
                .iter()
                .filter(|(_, surface)| is_it(surface))
                .map(|(name, _)| name.clone())
                .collect();
            tables.push(String::new());
            lock(&hosted).push(Voice { tables, host: source.host.clone(), before: None });
            Box::new(source) as _
        }))
    });
    let parts = config.surfaces.values().chain(config.surfaces.is_empty().then_some(config));
    let built_in = parts.filter(|part| !matches!(part.kind.normal(), SourceKind::Other(_)));
    let tier = built_in.map(oaf_records::tier).max().unwrap_or(1);
    let voices = std::mem::take(&mut *lock(&hosted));
    Ok(Box::new(Opened {
        inner: inner.map_err(invalid)?,
        config: config.clone(),
        tier,
        voices,
        stale: Vec::new(),
    }))
}

/// A config is written without its secrets, but a driver needs them.
fn with_secrets(config: &SourceConfig) -> Value {
    let mut keys = json!(config);
    if !config.sql_connect_args.0.is_empty() {
        keys["sql_connect_args"] = json!(config.sql_connect_args.0);
    }
    if let Some(token) = &config.access_token {
        keys["access_token"] = token.expose().into();
    }
    keys
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

type SharedHost = Arc<Mutex<Box<dyn HostSource>>>;

/// A host's source, as one list.
struct Hosted {
    host: SharedHost,
    substrate: String,
    identity: String,
}

impl RecordSource for Hosted {
    fn substrate(&self) -> &str {
        &self.substrate
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn read(
        &mut self,
        queries: &[Query],
        everything: bool,
        params: &Params,
    ) -> std::result::Result<Reading, SourceError> {
        if let Some(Query { table, .. }) = queries.iter().find(|query| !query.table.is_empty()) {
            let why =
                format!("this record source has one list and no table `{table}`; remove the check's `table`");
            return Err(SourceError::Config(why));
        }
        let mut host = lock(&self.host);
        let list = Table::from_records("", host.records(params).map_err(SourceError::Unreadable)?);
        self.substrate = host.substrate();
        let everything = if everything { vec![list.clone()] } else { Vec::new() };
        Ok(Reading { answers: vec![list; queries.len()], everything })
    }
}

/// A host's say on the effects about its list.
struct Voice {
    /// The names that its list goes by.
    tables: Vec<String>,
    host: SharedHost,
    before: Option<Vec<Record>>,
}

/// A whole source: as weak as its weakest part, and open to each host's objections.
struct Opened {
    inner: Box<dyn RecordSource>,
    config: SourceConfig,
    tier: u8,
    voices: Vec<Voice>,
    /// The records of the last read that were outside the config's freshness window, with their tables.
    stale: Vec<(String, Record)>,
}

impl RecordSource for Opened {
    fn substrate(&self) -> &str {
        self.inner.substrate()
    }

    fn identity(&self) -> String {
        self.inner.identity()
    }

    fn is_being_written(&self) -> bool {
        self.inner.is_being_written()
    }

    fn tier(&self) -> u8 {
        self.voices.iter().map(|voice| lock(&voice.host).tier()).fold(self.tier, u8::max)
    }

    fn read(
        &mut self,
        queries: &[Query],
        everything: bool,
        params: &Params,
    ) -> std::result::Result<Reading, SourceError> {
        let reading = self.inner.read(queries, everything, params)?;
        let now_ms = SystemClock::new().unix_ms();
        self.stale.clear();
        for (query, list) in queries.iter().zip(&reading.answers) {
            let config = self.config.surfaces.get(&query.table).unwrap_or(&self.config);
            if config.graphql_freshness_field.is_some() {
                let stale = list.records().filter(|record| oaf_records::is_stale(config, record, now_ms));
                self.stale.extend(stale.map(|record| (query.table.clone(), record)));
            }
        }
        Ok(reading)
    }

    fn note_baseline(&mut self, baseline: &Reading) {
        for voice in &mut self.voices {
            let mut tables = baseline.answers.iter().chain(&baseline.everything);
            let own = tables.find(|table| voice.tables.contains(&table.name));
            voice.before = own.map(|table| table.records().collect());
        }
    }

    fn objection(&mut self, effect: &Effect) -> Option<Objection> {
        if self.tier() > WEAKEST_TIER {
            let why =
                "the record source does not say that it is independent of the screen, so it confirms nothing";
            return Some(Objection::CannotTell(why.to_owned()));
        }
        if self.stale.iter().any(|(table, record)| *table == effect.table && is_about(effect, record)) {
            return Some(Objection::CannotTell(
                "the record's time is outside the freshness window".to_owned(),
            ));
        }
        let mut concerned = self.voices.iter().filter(|voice| voice.tables.contains(&effect.table));
        concerned.find_map(|voice| lock(&voice.host).objection(&json!(effect), voice.before.as_deref()))
    }
}
