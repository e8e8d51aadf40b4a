//! The life of a save on the real ledger, with processes that die, freeze and race.

mod either;

use oaf_engine::judge::Check;
use oaf_engine::save::{Attempt, Claim, Refusal, SavePermit};
use oaf_model::ledger::Delivery;
use oaf_model::report::{Outcome, Stop};
use oaf_store::ledger::SqlLedger;
use std::path::Path;

struct Process {
    ledger: SqlLedger,
    attempt: Attempt,
}

fn start(dir: &Path, id: &str, inputs: &str) -> Result<Process, Refusal> {
    let mut ledger = SqlLedger::open(&either::ledger_at(&dir.join("ledger.db"))).unwrap();
    let generated = id.starts_with("auto");
    let claim = Claim { request_id: id.into(), generated, inputs: inputs.into(), ..Claim::default() };
    let attempt = Attempt::open(&mut ledger, claim)?;
    Ok(Process { ledger, attempt })
}

impl Process {
    fn commit(&mut self) -> Result<SavePermit, Stop> {
        let prepared = self.attempt.prepare(&mut self.ledger, "save", &Check::default(), None)?;
        self.attempt.commit(&mut self.ledger, prepared, Vec::new())
    }

    /// Others take it for dead, as when a lock is lost on a network share.
    fn freeze(&mut self) {
        self.attempt.close(&mut self.ledger);
    }
}

#[test]
fn a_frozen_owner_that_wakes_gets_no_permit() {
    let dir = tempfile::tempdir().unwrap();
    let mut frozen = start(dir.path(), "id", "a").unwrap();
    frozen.freeze();
    let mut next = start(dir.path(), "id", "a").unwrap();
    assert!(frozen.commit().is_err());
    assert!(next.commit().is_ok());
    // Its own stop must not say "nothing was written" of an id that has since saved.
    frozen.attempt.stop(&mut frozen.ledger, Stop::default());
    assert_eq!(frozen.attempt.standing().outcome(), Outcome::ReconciliationRequired);
}

#[test]
fn an_intent_outlives_its_process_and_gives_no_second_permit() {
    let dir = tempfile::tempdir().unwrap();
    let mut first = start(dir.path(), "id", "a").unwrap();
    assert!(first.commit().is_ok() && first.commit().is_err());
    drop(first);
    let mut second = start(dir.path(), "id", "a").unwrap();
    assert!(!second.attempt.is_fresh() && second.commit().is_err());
}

#[test]
fn only_a_save_that_was_not_sent_frees_its_id() {
    let deliveries = [
        (Delivery::NotSent { stop: Stop::default() }, true),
        (Delivery::Unknown { why: "no reply".into() }, false),
        (Delivery::Sent { status: Some(500) }, false),
    ];
    for (delivery, is_freed) in deliveries {
        let dir = tempfile::tempdir().unwrap();
        let mut first = start(dir.path(), "id", "a").unwrap();
        first.commit().unwrap();
        first.attempt.delivered(&mut first.ledger, delivery);
        drop(first);
        assert_eq!(start(dir.path(), "id", "a").unwrap().commit().is_ok(), is_freed);
        assert!(matches!(start(dir.path(), "id", "b").err(), Some(Refusal::OtherInputs(_))));
    }
}

#[test]
fn a_run_with_no_id_gives_way_to_an_unsettled_one_with_the_same_inputs() {
    let dir = tempfile::tempdir().unwrap();
    let mut first = start(dir.path(), "auto-1", "a").unwrap();
    assert_eq!(start(dir.path(), "auto-2", "a").err(), Some(Refusal::Unsettled("auto-1".into())));
    first.commit().unwrap();
    drop(first);
    assert_eq!(start(dir.path(), "auto-3", "a").err(), Some(Refusal::Unsettled("auto-1".into())));
    assert!(start(dir.path(), "auto-4", "b").is_ok());
}
