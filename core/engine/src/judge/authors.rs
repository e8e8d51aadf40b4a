//! Who changed a row, by the app's own account: a field that the server sets, or its audit log.

use super::baseline::{Comparison, Fate};
use super::prints::key_hashes;
use super::{AUDIT_LOG, Check};
use crate::value::{display, same_number};
use oaf_model::verify::{Attribution, AttributionKind};
use serde_json::Value;
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Author {
    Unknown,
    /// One of the names under which this run writes.
    Us,
    Other,
    Both,
}

pub(super) struct Authors<'a> {
    rule: Option<&'a Attribution>,
    /// The log's new entries, by the key of the row that they are about.
    logged: HashMap<u64, Author>,
    /// For each record that the log says we wrote, the keys that its row might have.
    pub ours: Vec<[u64; 2]>,
}

impl<'a> Authors<'a> {
    pub fn of(check: &'a Check, tables: &[Comparison]) -> Self {
        let frame = check.frame();
        let rule = frame.and_then(|frame| frame.attribution.as_ref());
        let mut authors = Self { rule, logged: HashMap::new(), ours: Vec::new() };
        let log = tables.iter().find(|table| table.name == AUDIT_LOG);
        let (Some(rule), Some(log), Some(key)) =
            (rule, log, frame.and_then(|frame| frame.identity_field.as_ref()))
        else {
            return authors;
        };
        for at in (0..log.rows.len()).filter(|&at| log.rows[at].fate == Fate::Added) {
            let author = named(rule, log.cell(at, &rule.actor_field));
            let record = rule.record_field.as_ref().and_then(|field| log.cell(at, field));
            let keys = key_hashes(key, record.unwrap_or(&Value::Null));
            authors.ours.extend((author == Author::Us).then_some(keys));
            for key in keys {
                let so_far = authors.logged.entry(key).or_insert(author);
                *so_far = match (*so_far, author) {
                    (a, b) if a == b => a,
                    // A nameless entry might be ours.
                    (Author::Unknown, Author::Other) | (Author::Other, Author::Unknown) => Author::Unknown,
                    (Author::Unknown, known) | (known, Author::Unknown) => known,
                    _ => Author::Both,
                };
            }
        }
        authors.ours.sort_unstable();
        authors.ours.dedup();
        authors
    }

    pub fn of_row(&self, table: &Comparison, at: usize) -> Author {
        let Some(rule) = self.rule.filter(|rule| rule.kind == AttributionKind::RecordField) else {
            return self.of_key(table.rows[at].print.key);
        };
        let row = &table.rows[at];
        // A name that was there before, with no new version, may be about an earlier change.
        let stamped = match row.fate {
            Fate::Changed { before } => before.stamp != row.print.stamp,
            _ => true,
        };
        match named(rule, table.cell(at, &rule.actor_field)) {
            Author::Other if !stamped || row.print.stamp == 0 => Author::Unknown,
            author => author,
        }
    }

    /// Only a log can say who removed a row.
    pub fn of_key(&self, key: u64) -> Author {
        self.logged.get(&key).copied().unwrap_or(Author::Unknown)
    }
}

/// Sign-in names are seldom case-sensitive, and taking ourselves for someone else would excuse a stray write.
fn named(rule: &Attribution, actor: Option<&Value>) -> Author {
    let actor = actor.map(display).unwrap_or_default().trim().to_lowercase();
    let mut own = rule.own_actors.iter().filter_map(|own| own.literal.as_deref());
    if actor.is_empty() {
        Author::Unknown
    } else if own.any(|own| own.trim().to_lowercase() == actor || same_number(own, &actor)) {
        Author::Us
    } else {
        Author::Other
    }
}
