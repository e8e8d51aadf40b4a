//! The ledger's storage in memory. A test holds it to the SQLite one, story by story.

use oaf_engine::ports::{Ledger, LedgerError};
use oaf_model::ledger::{Delivery, Entry, Intent, Logged};
use oaf_model::report::Verdict;
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Default)]
pub struct MemoryLedger {
    /// Each entry's position is its index plus one.
    entries: Vec<(String, Entry)>,
    baselines: BTreeMap<String, Vec<u8>>,
}

impl MemoryLedger {
    fn all(&self) -> impl Iterator<Item = (u64, &str, &Entry)> {
        (1..).zip(&self.entries).map(|(position, (request, entry))| (position, request.as_str(), entry))
    }

    fn newest(&self, request: &str) -> Option<(u64, &Entry)> {
        self.all().filter(|(_, id, _)| *id == request).map(|(position, _, entry)| (position, entry)).last()
    }

    fn intent(&self, request: &str) -> Option<(u64, &Intent)> {
        let of_request = self.all().filter(|(_, id, _)| *id == request);
        of_request
            .filter_map(|(position, _, entry)| match entry {
                Entry::Intent { intent } => Some((position, &**intent)),
                _ => None,
            })
            .last()
    }

    fn has_a_rival(&self, request: &str, rows: &[String]) -> bool {
        let since = self.intent(request).map_or(u64::MAX, |(_, intent)| intent.since);
        self.all().filter(|(position, id, _)| *position > since && *id != request).any(
            |(.., entry)| matches!(entry, Entry::Judged { credited, .. } if credited.iter().any(|row| rows.contains(row))),
        )
    }
}

/// The world keeps the locks, and there is one store.
impl Ledger for MemoryLedger {
    fn fingerprint(&self, inputs: &[u8]) -> String {
        String::from_utf8_lossy(inputs).into_owned()
    }

    fn hold(&mut self, _: &str, _: Duration) -> Result<bool, LedgerError> {
        Ok(true)
    }

    fn release(&mut self, _: &str) {}

    fn is_held(&mut self, _: &str) -> Result<bool, LedgerError> {
        Ok(false)
    }

    fn history(&mut self, request: &str) -> Result<Vec<Logged>, LedgerError> {
        let of_request = self.all().filter(|(_, id, _)| *id == request);
        Ok(of_request.map(|(position, _, entry)| Logged { position, entry: entry.clone() }).collect())
    }

    fn append(
        &mut self,
        request: &str,
        after: u64,
        entry: &Entry,
        baseline: Option<&[u8]>,
    ) -> Result<u64, LedgerError> {
        if self.newest(request).map_or(0, |(position, _)| position) != after {
            return Err(LedgerError::Overtaken);
        }
        match (entry, baseline) {
            (Entry::Judged { credited, .. }, _) if self.has_a_rival(request, credited) => {
                return Err(LedgerError::RowClaimed);
            }
            (Entry::Judged { judgement, .. }, _) if judgement.verdict == Verdict::Confirmed => {
                drop(self.baselines.remove(request))
            }
            (Entry::Intent { .. }, Some(bytes)) => {
                drop(self.baselines.insert(request.to_owned(), bytes.to_vec()))
            }
            _ => {}
        }
        if entry.completes() {
            self.baselines.remove(&oaf_engine::save::outset_name(request));
        }
        self.entries.push((request.to_owned(), entry.clone()));
        self.head()
    }

    fn baseline(&mut self, request: &str) -> Result<Option<Vec<u8>>, LedgerError> {
        Ok(self.baselines.get(request).cloned())
    }

    fn keep_baseline(&mut self, name: &str, bytes: &[u8]) -> Result<(), LedgerError> {
        self.baselines.insert(name.to_owned(), bytes.to_vec());
        Ok(())
    }

    fn head(&mut self) -> Result<u64, LedgerError> {
        Ok(self.entries.len() as u64)
    }

    fn requests_like(&mut self, wanted: &str) -> Result<Vec<String>, LedgerError> {
        let alike = self.all().filter(
            |(.., entry)| matches!(entry, Entry::Reserved { fingerprint, .. } if fingerprint == wanted),
        );
        Ok(alike.map(|(_, id, _)| id.to_owned()).collect())
    }

    fn requests_on(&mut self, _: &str, since: u64) -> Result<Vec<String>, LedgerError> {
        let is_of_note = |(position, entry): (u64, &Entry)| {
            let in_flight = matches!(
                entry,
                Entry::Intent { .. }
                    | Entry::Reached { .. }
                    | Entry::Delivered { delivery: Delivery::Sent { .. } | Delivery::Unknown { .. } }
            );
            position > since || in_flight
        };
        let intents =
            self.all().filter(|(position, id, _)| self.intent(id).is_some_and(|(at, _)| at == *position));
        Ok(intents
            .filter(|(_, id, _)| self.newest(id).is_some_and(is_of_note))
            .map(|(_, id, _)| id.to_owned())
            .collect())
    }
}
