//! The guard with a host's own record source and approver. tests/test_guard*.py cover the rest.

use oaf_engine::ports::{Query, Reading, RecordSource, SourceError};
use oaf_model::records::{Record, Table};
use openadapt_flow::guard::{
    Commit, Guard, GuardOptions, GuardVerdict, GuardedSave, Observation, Requests, Task,
};
use openadapt_flow::{Approver, Params, Proposal, VerifyConfig};
use serde_json::json;
use std::sync::{Arc, Mutex};

#[derive(Clone, Default)]
struct Rows(Arc<Mutex<Vec<Record>>>);

impl RecordSource for Rows {
    fn substrate(&self) -> &str {
        "memory"
    }

    fn identity(&self) -> String {
        "rows".into()
    }

    fn read(&mut self, queries: &[Query], _: bool, _: &Params) -> Result<Reading, SourceError> {
        let table = Table::from_records("", self.0.lock().unwrap().clone());
        Ok(Reading { answers: vec![table; queries.len()], everything: Vec::new() })
    }
}

struct UpTo(u32);

impl Approver for UpTo {
    fn approve(&mut self, proposal: &Proposal) -> bool {
        proposal.values.iter().all(|(_, amount)| amount.parse::<u32>().unwrap() <= self.0)
    }
}

fn saves(dir: &tempfile::TempDir, rows: &Rows) -> GuardedSave {
    let record = json!({"match": ["customer"], "fields": {"customer": "customer", "amount": "amount"}, "timeout_s": 0});
    let config = VerifyConfig::from_value(json!({"verifier": {"kind": "custom"}, "record": record})).unwrap();
    let saves = GuardedSave::new(&config, &GuardOptions::new(dir.path())).unwrap();
    saves.with_source(Box::new(rows.clone())).with_approver(Box::new(UpTo(100)))
}

fn task(amount: &str) -> Task {
    let one = |name: &str, value: &str| Params::from([(name.into(), value.into())]);
    Task::new("task-0001", one("customer", "C-7"), one("amount", amount)).unwrap()
}

fn permitted(saves: &GuardedSave) -> Guard {
    let mut guard = saves.begin(&task("20"), "Open: C-7", "agent").unwrap();
    assert_eq!(guard.commit(&Observation::of("Open: C-7")), Ok(Commit::Go));
    guard
}

fn write(rows: &Rows) {
    rows.0
        .lock()
        .unwrap()
        .push(serde_json::from_value(json!({"id": 1, "customer": "C-7", "amount": 20})).unwrap());
}

#[test]
fn a_declined_task_can_be_corrected_and_then_saves_once() {
    let (dir, rows) = (tempfile::tempdir().unwrap(), Rows::default());
    let saves = saves(&dir, &rows);
    let mut declined = saves.begin(&task("2000"), "Open: C-7", "agent").unwrap();
    assert_eq!(declined.commit(&Observation::default()).unwrap_err().code, "declined");

    let mut guard = permitted(&saves);
    write(&rows);
    let result = std::thread::spawn(move || guard.confirm()).join().unwrap().unwrap();
    assert_eq!(result.verdict(), GuardVerdict::Verified, "{}", result.detail());
    assert_eq!(saves.begin(&task("20"), "Open: C-7", "agent").err().unwrap().code, "already_saved");
}

#[test]
fn a_permit_can_be_handed_back_only_by_its_holder_and_only_unused() {
    let (dir, rows) = (tempfile::tempdir().unwrap(), Rows::default());
    let saves = saves(&dir, &rows);
    permitted(&saves).withdraw().unwrap();
    assert_eq!(saves.task_state("task-0001"), None);

    let mut guard = permitted(&saves);
    assert_eq!(saves.resume(&task("20")).unwrap().withdraw().unwrap_err().code, "wrong_state");
    write(&rows);
    assert_eq!(guard.withdraw().unwrap_err().code, "save_was_read_back");
    assert_eq!(guard.confirm().unwrap().verdict(), GuardVerdict::Verified);
}

#[test]
fn a_task_whose_owner_may_still_save_is_neither_failed_nor_free() {
    let (dir, rows) = (tempfile::tempdir().unwrap(), Rows::default());
    let mut guard = saves(&dir, &rows).begin(&task("20"), "Open: C-7", "agent").unwrap();
    guard.prepare(&Observation::of("Open: C-7")).unwrap();
    let standing = Requests::open(Some(dir.path()), None).unwrap().standing("task-0001").unwrap();
    let standing: serde_json::Value = serde_json::from_str(&standing).unwrap();
    assert_eq!((&standing["outcome"], &standing["id_is_free"]), (&json!(null), &json!(false)));
}
