//! The clock, ledger and record source as one worker meets them, faults and all.

use crate::program::SAVES;
use crate::world::{Fault, Worker};
use oaf_engine::ports::{Clock, Ledger, LedgerError, Query, Reading, RecordSource, SourceError};
use oaf_model::Params;
use oaf_model::ledger::{Entry, Logged};
use oaf_model::records::Table;
use std::time::Duration;

const LOCK_POLL_MS: u64 = 5_000;

impl Clock for Worker {
    fn elapsed(&self) -> Duration {
        Duration::from_millis(self.unix_ms())
    }

    fn unix_ms(&self) -> u64 {
        self.world().now_ms
    }

    fn sleep(&self, duration: Duration) {
        Worker::sleep(self, duration.as_millis() as u64);
    }
}

impl Worker {
    fn ask<T>(&self, read: impl FnOnce(&mut dyn Ledger) -> Result<T, LedgerError>) -> Result<T, LedgerError> {
        self.boundary("before a ledger read");
        if self.meets(Fault::LedgerFails) {
            return Err(disk_error());
        }
        read(self.world().ledger.as_mut())
    }
}

fn disk_error() -> LedgerError {
    LedgerError::Unavailable("the disk failed".to_owned())
}

impl Ledger for Worker {
    fn fingerprint(&self, inputs: &[u8]) -> String {
        self.world().ledger.fingerprint(inputs)
    }

    fn hold(&mut self, request: &str, wait: Duration) -> Result<bool, LedgerError> {
        let deadline = self.elapsed() + wait;
        while *self.world().locks.entry(request.to_owned()).or_insert(self.id) != self.id {
            if self.meets(Fault::NoLocks) {
                break;
            }
            if self.elapsed() >= deadline {
                return Ok(false);
            }
            Worker::sleep(self, LOCK_POLL_MS);
        }
        Ok(true)
    }

    fn release(&mut self, request: &str) {
        self.world().locks.retain(|held, owner| (held.as_str(), *owner) != (request, self.id));
    }

    fn is_held(&mut self, request: &str) -> Result<bool, LedgerError> {
        Ok(self.world().locks.contains_key(request))
    }

    fn history(&mut self, request: &str) -> Result<Vec<Logged>, LedgerError> {
        self.ask(|ledger| ledger.history(request))
    }

    fn append(
        &mut self,
        request: &str,
        after: u64,
        entry: &Entry,
        baseline: Option<&[u8]>,
    ) -> Result<u64, LedgerError> {
        let (before, afterwards) = match entry {
            Entry::Reserved { .. } => ("before the reservation", "after the reservation"),
            Entry::Intent { .. } => ("before the intent", "after the intent"),
            Entry::Delivered { .. } => ("before the delivery is noted", "after the delivery is noted"),
            Entry::Judged { .. } => ("before the verdict", "after the verdict"),
            _ => ("before another entry", "after another entry"),
        };
        self.boundary(before);
        if self.meets(Fault::LedgerFails) {
            return Err(disk_error());
        }
        let appended = self.world().ledger.append(request, after, entry, baseline);
        self.boundary(afterwards);
        if self.meets(Fault::LedgerTorn) { Err(disk_error()) } else { appended }
    }

    fn baseline(&mut self, request: &str) -> Result<Option<Vec<u8>>, LedgerError> {
        self.ask(|ledger| ledger.baseline(request))
    }

    fn keep_baseline(&mut self, name: &str, bytes: &[u8]) -> Result<(), LedgerError> {
        self.ask(|ledger| ledger.keep_baseline(name, bytes))
    }

    fn head(&mut self) -> Result<u64, LedgerError> {
        self.ask(|ledger| ledger.head())
    }

    fn requests_like(&mut self, fingerprint: &str) -> Result<Vec<String>, LedgerError> {
        self.ask(|ledger| ledger.requests_like(fingerprint))
    }

    fn requests_on(&mut self, store: &str, since: u64) -> Result<Vec<String>, LedgerError> {
        self.ask(|ledger| ledger.requests_on(store, since))
    }
}

impl RecordSource for Worker {
    fn substrate(&self) -> &str {
        "sql"
    }

    fn identity(&self) -> String {
        "the store".to_owned()
    }

    fn read(&mut self, queries: &[Query], everything: bool, _: &Params) -> Result<Reading, SourceError> {
        self.boundary("before a read of the store");
        if self.meets(Fault::SourceDown) {
            return Err(SourceError::Unreadable("no answer".to_owned()));
        }
        let rows = self.world().rows.clone();
        let table = |name: &str| Table {
            name: name.to_owned(),
            columns: ["id", "member", "text"].map(String::from).to_vec(),
            key: vec!["id".to_owned()],
            rows: (1..)
                .zip(&rows)
                .filter(|(_, row)| SAVES[row.save] == name)
                .map(|(id, row): (u64, _)| {
                    vec![id.into(), row.member.clone().into(), row.text.clone().into()]
                })
                .collect(),
            ..Table::default()
        };
        let reading = Reading {
            answers: queries.iter().map(|query| table(&query.table)).collect(),
            everything: SAVES.into_iter().filter(|_| everything).map(table).collect(),
        };
        // What was read may be stale by the time that it is used.
        self.boundary("after a read of the store");
        Ok(reading)
    }
}
