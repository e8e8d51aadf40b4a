#[path = "../../store/tests/either/mod.rs"]
mod either;

use oaf_sim::{Fault, MemoryLedger, check_seeds, play};
use oaf_store::ledger::SqlLedger;

#[test]
fn ten_thousand_seeds_keep_the_promises_and_meet_every_fault() {
    let tally = check_seeds(0..10_000).unwrap_or_else(|violation| panic!("{violation}"));
    let faults = Fault::ALL.map(|fault| format!("fault {fault:?}"));
    let moments = ["the reservation", "the intent", "the click", "the delivery is noted", "the verdict"];
    let crashes =
        moments.into_iter().flat_map(|at| ["before", "after"].map(|side| format!("crash {side} {at}")));
    let outcomes = [
        "VERIFIED",
        "RECONCILIATION_REQUIRED",
        "REJECTED_POLICY",
        "HALTED_BEFORE_EFFECT",
        "CANCELED",
        "FAILED_PLATFORM",
    ];
    for kind in faults.into_iter().chain(crashes).chain(outcomes.map(|name| format!("outcome {name}"))) {
        assert!(tally.get(&kind).is_some_and(|times| *times >= 5), "too few of {kind}: {tally:#?}");
    }
}

/// This also shows that a seed always tells the same story.
#[test]
fn the_stored_ledger_tells_the_same_stories() {
    for seed in 0..300 {
        let folder = tempfile::tempdir().unwrap();
        let on_disk = play(
            seed,
            Box::new(SqlLedger::open(&either::ledger_at(&folder.path().join("ledger.db"))).unwrap()),
        );
        let in_memory = play(seed, Box::new(MemoryLedger::default()));
        assert!(on_disk == in_memory, "seed {seed}, on disk:\n{on_disk}in memory:\n{in_memory}");
    }
}
