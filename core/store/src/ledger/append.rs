//! One append, with all that follows from it. No other writer runs meanwhile, so positions commit in their order.

use super::sql::{Fallible, Sql, values};
use super::{HEAD, KEEP};
use oaf_engine::ports::LedgerError;
use oaf_engine::save::outset_name;
use oaf_model::ledger::{Delivery, Entry};
use oaf_model::report::Verdict;

pub const NEWEST: &str = "SELECT coalesce(max(position), 0) FROM entries WHERE request = ?1";
pub const INTENT: &str = "SELECT store, since FROM intents WHERE request = ?1 ORDER BY position DESC LIMIT 1";
pub const RIVAL: &str =
    "SELECT request FROM credits WHERE store = ?1 AND row = ?2 AND position > ?3 AND request <> ?4";
const DROP_BASELINE: &str = "DELETE FROM baselines WHERE request = ?1";

/// `stored` is `entry` as it is kept.
pub fn append(
    sql: &mut dyn Sql,
    request: &str,
    after: u64,
    entry: &Entry,
    stored: &str,
    baseline: Option<&[u8]>,
) -> Fallible<u64> {
    if sql.first(NEWEST, &values![request])? != Some(after) {
        return Err(LedgerError::Overtaken.into());
    }
    let position: u64 = sql.first::<u64>(HEAD, &[])?.unwrap_or_default() + 1;
    sql.run("INSERT INTO entries VALUES (?1, ?2, ?3)", &values![position, request, stored])?;

    let (in_flight, baseline_is_spent) = match entry {
        Entry::Reserved { fingerprint, .. } => {
            let insert = "INSERT INTO reservations VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
            sql.run(insert, &values![fingerprint, request, position])?;
            (false, false)
        }
        Entry::Intent { intent } => {
            let insert = "INSERT INTO intents VALUES (?1, ?2, ?3, ?4, ?3, 1)
                ON CONFLICT (request, store) DO UPDATE SET position = ?3, since = ?4";
            sql.run(insert, &values![request, intent.store, position, intent.since])?;
            (true, true)
        }
        Entry::Judged { judgement, credited } => {
            credit(sql, request, position, credited)?;
            (false, judgement.verdict == Verdict::Confirmed)
        }
        Entry::Delivered { delivery: Delivery::NotSent { .. } } | Entry::Finished | Entry::Found { .. } => {
            (false, true)
        }
        Entry::Delivered { .. } | Entry::Reached { .. } => (true, false),
        Entry::Stopped { .. } | Entry::Reopened => (false, false),
    };
    let update = "UPDATE intents SET newest = ?2, in_flight = ?3 WHERE request = ?1";
    sql.run(update, &values![request, position, u64::from(in_flight)])?;
    if baseline_is_spent {
        sql.run(DROP_BASELINE, &values![request])?;
    }
    if entry.completes() {
        sql.run(DROP_BASELINE, &values![outset_name(request)])?;
    }
    if let (Entry::Intent { .. }, Some(bytes)) = (entry, baseline) {
        sql.run(KEEP, &values![request, bytes])?;
    }
    Ok(position)
}

fn credit(sql: &mut dyn Sql, request: &str, position: u64, rows: &[String]) -> Fallible<()> {
    let Some((store, since)) = sql.pairs::<String, u64>(INTENT, &values![request])?.pop() else {
        return Ok(());
    };
    for row in rows {
        if sql.any(RIVAL, &values![store, row, since, request])? {
            return Err(LedgerError::RowClaimed.into());
        }
        let insert = "INSERT INTO credits VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
        sql.run(insert, &values![store, row, position, request])?;
    }
    Ok(())
}
