//! What a verifier reads from, and the clock that it waits on.

use crate::clock::SystemClock;
use crate::sources;
use oaf_engine::judge::AUDIT_LOG;
use oaf_engine::ports::{Clock, Objection, Query, Reading, RecordSource, SourceError};
use oaf_model::Params;
use oaf_model::check::Effect;
use oaf_model::source::SourceConfig;
use oaf_model::verify::VerifyConfig;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::time::Duration;

/// How soon a wait notices that it was canceled.
const GLANCE: Duration = Duration::from_millis(25);

/// The records, with the app's audit log as one more list.
pub(super) struct Sources {
    records: Box<dyn RecordSource>,
    log: Option<Box<dyn RecordSource>>,
    /// Why the records, and the log, could not be opened.
    faults: [Option<String>; 2],
    /// The parameters that decide what is read. `None`: any of them might.
    selecting: Option<BTreeSet<String>>,
    pub verifier_identity: String,
}

impl Sources {
    /// One that cannot be opened fails each read instead, so that a write which was made still gets its verdict.
    pub fn open(config: &VerifyConfig, supplied: Option<Box<dyn RecordSource>>) -> Self {
        let (log, mut faults) = (log_of(config), [None, None]);
        let mut named = BTreeSet::new();
        parameters_in(&json!([&config.verifier, log.unwrap_or(&SourceConfig::default())]), &mut named);
        let (verifier_identity, selecting, records) = match supplied {
            Some(source) => {
                let (name, substrate) = (source.identity(), source.substrate());
                (oaf_records::plugin_identity(&config.verifier, &name, None, substrate), None, source)
            }
            None => (
                oaf_records::verifier_identity(&config.verifier),
                Some(named),
                open(&config.verifier, &mut faults[0]),
            ),
        };
        let log = log.map(|log| open(log, &mut faults[1]));
        Self { records, log, faults, selecting, verifier_identity }
    }

    /// Why a source could not be opened.
    pub fn fault(&self) -> Option<&str> {
        self.faults.iter().find_map(Option::as_deref)
    }

    /// Never between the reads of one verdict: its baseline is matched to the store before the first.
    pub fn reopen(&mut self, config: &VerifyConfig) {
        if self.faults[0].is_some() {
            self.records = open(&config.verifier, &mut self.faults[0]);
        }
        if self.faults[1].is_some() {
            self.log = log_of(config).map(|log| open(log, &mut self.faults[1]));
        }
    }

    /// Equal for two reads that return the same records of an unchanged store.
    pub fn scope(&self, params: &Params) -> Value {
        if self.fault().is_some() {
            return Value::Null;
        }
        let selects = |name: &String| self.selecting.as_ref().is_none_or(|names| names.contains(name));
        let params: Vec<_> = params.iter().filter(|(name, _)| selects(name)).collect();
        json!([self.records.identity(), self.log.as_ref().map(|log| log.identity()), params])
    }
}

fn log_of(config: &VerifyConfig) -> Option<&SourceConfig> {
    config.frame.as_ref()?.attribution.as_ref()?.read.as_ref()
}

fn open(config: &SourceConfig, fault: &mut Option<String>) -> Box<dyn RecordSource> {
    let opened = sources::open(config);
    *fault = opened.as_ref().err().map(ToString::to_string);
    opened.unwrap_or_else(|why| {
        let (kind, tier) = (config.kind.normal().as_str().to_owned(), oaf_records::tier(config));
        Box::new(Unopened { kind, tier, why: why.to_string() })
    })
}

/// Whether a [`SourceError::Config`] is about a file or table that is missing or damaged, and not about the config.
pub(super) fn is_about_the_store(why: &str) -> bool {
    const SIGNS: [&str; 5] = [
        "the SQLite database ",
        "the database has no table",
        "no such table",
        "does not exist",
        "doesn't exist",
    ];
    SIGNS.iter().any(|sign| why.contains(sign))
}

struct Unopened {
    kind: String,
    tier: u8,
    why: String,
}

impl RecordSource for Unopened {
    fn substrate(&self) -> &str {
        &self.kind
    }

    fn identity(&self) -> String {
        String::new()
    }

    fn tier(&self) -> u8 {
        self.tier
    }

    fn read(&mut self, _: &[Query], _: bool, _: &Params) -> Result<Reading, SourceError> {
        Err(SourceError::Config(self.why.clone()))
    }
}

fn parameters_in(config: &Value, names: &mut BTreeSet<String>) {
    match config {
        Value::Object(members) => {
            names.extend(members.get("param").and_then(Value::as_str).map(str::to_owned));
            members.values().for_each(|member| parameters_in(member, names));
        }
        Value::Array(items) => items.iter().for_each(|item| parameters_in(item, names)),
        // A path's `{name}`.
        Value::String(text) => {
            let placeholders = text.split('{').skip(1).filter_map(|rest| rest.split_once('}'));
            names.extend(placeholders.map(|(name, _)| name.to_owned()));
        }
        _ => {}
    }
}

impl RecordSource for Sources {
    fn substrate(&self) -> &str {
        self.records.substrate()
    }

    fn identity(&self) -> String {
        self.records.identity()
    }

    fn tier(&self) -> u8 {
        self.records.tier()
    }

    fn note_baseline(&mut self, baseline: &Reading) {
        self.records.note_baseline(baseline);
    }

    fn objection(&mut self, effect: &Effect) -> Option<Objection> {
        self.records.objection(effect)
    }

    fn read(&mut self, queries: &[Query], everything: bool, params: &Params) -> Result<Reading, SourceError> {
        let (own, log) = match (queries.split_last(), &mut self.log) {
            (Some((last, own)), Some(log)) if last.table == AUDIT_LOG => (own, Some(log)),
            _ => (queries, None),
        };
        let mut reading = self.records.read(own, everything, params)?;
        // The log second, so that it has an entry for every change that the records show.
        if let Some(log) = log {
            reading.answers.extend(log.read(&[Query::default()], false, params)?.answers);
        }
        let is_whole =
            |table: &oaf_model::records::Table| table.rows.iter().all(|row| row.len() == table.columns.len());
        if reading.answers.len() != queries.len() || !reading.answers.iter().all(is_whole) {
            let rule = "a record source must return one table for each query, and one cell for each column";
            return Err(SourceError::Config(rule.to_owned()));
        }
        Ok(reading)
    }
}

/// The real clock, with waits that the caller can cut short.
pub(crate) struct Patience {
    clock: SystemClock,
    pub canceled: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Patience {
    pub fn new() -> Self {
        Self { clock: SystemClock::new(), canceled: Box::new(|| false) }
    }
}

impl Clock for Patience {
    fn elapsed(&self) -> Duration {
        self.clock.elapsed()
    }

    fn unix_ms(&self) -> u64 {
        self.clock.unix_ms()
    }

    fn sleep(&self, duration: Duration) {
        let end = self.elapsed().saturating_add(duration);
        while let Some(left) = end.checked_sub(self.elapsed()).filter(|_| !self.canceled()) {
            self.clock.sleep(left.min(GLANCE));
        }
    }

    fn canceled(&self) -> bool {
        (self.canceled)()
    }
}
