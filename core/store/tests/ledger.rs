//! The ledger's contract, with real threads and processes.

mod either;

use either::ledger_at;
use oaf_engine::ports::{Ledger, LedgerError};
use oaf_engine::worklist::Listed;
use oaf_model::ledger::{Delivery, Entry, Intent};
use oaf_model::report::{Judgement, Stop, Verdict};
use oaf_store::ledger::{SqlLedger, is_url, settled};
use oaf_store::vault::Key;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

const NOW: Duration = Duration::ZERO;

fn fresh() -> (tempfile::TempDir, PathBuf) {
    let dir = tempfile::tempdir().unwrap();
    let path = ledger_at(&dir.path().join("new folder/ledger.db"));
    (dir, path)
}

fn open(path: &Path) -> SqlLedger {
    SqlLedger::open(path).unwrap()
}

fn reserved(fingerprint: &str) -> Entry {
    Entry::Reserved { fingerprint: fingerprint.into(), run_dir: String::new() }
}

fn intent(store: &str, since: u64) -> Entry {
    Entry::Intent { intent: Box::new(Intent { store: store.into(), since, ..Intent::default() }) }
}

fn judged(verdict: Verdict, rows: &[&str]) -> Entry {
    let judgement = Box::new(Judgement { verdict, ..Judgement::default() });
    Entry::Judged { judgement, credited: rows.iter().map(|&row| row.into()).collect() }
}

fn add(ledger: &mut SqlLedger, request: &str, entry: Entry) -> Result<u64, LedgerError> {
    let after = ledger.history(request)?.last().map_or(0, |logged| logged.position);
    ledger.append(request, after, &entry, Some(b"stored rows"))
}

/// Runs the named test again in a process of its own, where [`child_ledger`] gives the path.
fn spawn(test: &str, path: &Path) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture"]).env("CHILD_LEDGER", path);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

fn child_ledger() -> Option<PathBuf> {
    std::env::var_os("CHILD_LEDGER").map(PathBuf::from)
}

fn wait_for_parent() {
    println!("ready");
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

fn wait_for_child(child: &mut Child) {
    assert!(
        BufReader::new(child.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap().ends_with("ready"))
    );
}

#[test]
fn eight_processes_create_it_together_and_one_wins_the_id() {
    if let Some(path) = child_ledger() {
        wait_for_parent();
        let mut ledger = open(&path);
        let entry = reserved(&ledger.fingerprint(b"inputs"));
        ledger.append(&std::process::id().to_string(), 0, &entry, None).unwrap();
        assert!(matches!(ledger.append("shared", 0, &entry, None), Ok(_) | Err(LedgerError::Overtaken)));
        return;
    }
    let (_dir, path) = fresh();
    let mut children: Vec<_> =
        (0..8).map(|_| spawn("eight_processes_create_it_together_and_one_wins_the_id", &path)).collect();
    children.iter_mut().for_each(wait_for_child);
    children.iter_mut().for_each(|child| drop(child.stdin.take()));
    assert!(children.iter_mut().all(|child| child.wait().unwrap().success()));
    let mut ledger = open(&path);
    assert_eq!(ledger.history("shared").unwrap().len(), 1);
    assert_eq!(ledger.requests_like(&ledger.fingerprint(b"inputs")).unwrap().len(), 9);
    assert_ne!(ledger.fingerprint(b"inputs"), open(&fresh().1).fingerprint(b"inputs"));
}

#[test]
fn a_hold_dies_with_its_process_and_leaves_no_file() {
    let request = "../a/\0 é".repeat(100);
    if let Some(path) = child_ledger() {
        let mut ledger = open(&path);
        assert!(ledger.hold(&request, NOW).unwrap() && ledger.hold("never asked for again", NOW).unwrap());
        return wait_for_parent();
    }
    let (_dir, path) = fresh();
    let mut child = spawn("a_hold_dies_with_its_process_and_leaves_no_file", &path);
    wait_for_child(&mut child);
    let mut ledger = open(&path);
    assert!(ledger.is_held(&request).unwrap());
    assert!(!ledger.hold(&request, Duration::from_millis(30)).unwrap());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(ledger.hold(&request, NOW).unwrap());
    drop(ledger);
    open(&path);
    assert!(!open(&path).is_held("never asked for again").unwrap());
    if !is_url(&path) {
        assert_eq!(std::fs::read_dir(path.with_extension("db-owners")).unwrap().count(), 1, "only the gate");
    }
}

#[test]
fn threads_hold_in_turn_and_a_probe_never_blocks_them() {
    let (_dir, path) = fresh();
    let inside = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut ledger = open(&path);
                for _ in 0..50 {
                    assert!(ledger.hold("shared", Duration::from_secs(120)).unwrap());
                    assert_eq!(inside.fetch_add(1, Ordering::SeqCst), 0);
                    ledger.is_held("probed").unwrap();
                    inside.fetch_sub(1, Ordering::SeqCst);
                    ledger.release("shared");
                }
            });
        }
        let mut ledger = open(&path);
        for _ in 0..200 {
            assert!(ledger.hold("probed", NOW).unwrap());
            ledger.release("probed");
        }
    });
}

#[test]
fn a_row_confirms_only_one_of_two_overlapping_requests() {
    let (_dir, path) = fresh();
    let ledger = &mut open(&path);
    for (request, store) in [("a", "db"), ("b", "db"), ("elsewhere", "other")] {
        add(ledger, request, intent(store, 0)).unwrap();
    }
    let claim = || judged(Verdict::Confirmed, &["row 7"]);
    add(ledger, "a", claim()).unwrap();
    assert_eq!(
        add(ledger, "b", judged(Verdict::Confirmed, &["row 8", "row 7"])),
        Err(LedgerError::RowClaimed)
    );
    assert_eq!(ledger.history("b").unwrap().len(), 1);
    add(ledger, "a", judged(Verdict::Confirmed, &["row 7", "row 8"])).unwrap();
    add(ledger, "elsewhere", claim()).unwrap();
    let head = ledger.head().unwrap();
    add(ledger, "later", intent("db", head)).unwrap();
    add(ledger, "later", claim()).unwrap();
}

#[test]
fn a_baseline_is_kept_and_a_request_listed_only_while_they_matter() {
    let (_dir, path) = fresh();
    let ledger = &mut open(&path);
    let delivered = |delivery| Entry::Delivered { delivery };
    let cases = [
        ("sent", delivered(Delivery::Sent { status: None }), true, true),
        ("refuted", judged(Verdict::Refuted, &[]), true, false),
        ("confirmed", judged(Verdict::Confirmed, &[]), false, false),
        ("not sent", delivered(Delivery::NotSent { stop: Stop::default() }), false, false),
        ("finished", Entry::Finished, false, false),
    ];
    for (request, entry, keeps_baseline, in_flight) in cases {
        let before = add(ledger, request, intent(request, 0)).unwrap();
        assert_eq!(ledger.requests_on(request, before).unwrap(), [request]);
        let after = add(ledger, request, entry.clone()).unwrap();
        assert_eq!(ledger.history(request).unwrap()[1].entry, entry);
        assert_eq!(ledger.baseline(request).unwrap().is_some(), keeps_baseline, "{request}");
        assert_eq!(ledger.requests_on(request, before).unwrap(), [request]);
        assert_eq!(ledger.requests_on(request, after).unwrap().len(), usize::from(in_flight), "{request}");
        assert_eq!(ledger.append(request, before, &entry, None), Err(LedgerError::Overtaken));
    }
}

#[test]
fn foreign_and_newer_files_are_refused_untouched() {
    let dir = tempfile::tempdir().unwrap();
    let newer = dir.path().join("ledger.db");
    open(&newer);
    let (foreign, text) = (dir.path().join("app.db"), dir.path().join("notes.txt"));
    rusqlite::Connection::open(&newer).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    rusqlite::Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE claims (id)").unwrap();
    std::fs::write(&text, "some notes that are not a database").unwrap();
    for (path, words) in [(newer, "upgrade"), (foreign, "another program"), (text, "not a database")] {
        let before = std::fs::read(&path).unwrap();
        let message = SqlLedger::open(&path).err().unwrap().to_string();
        assert!(message.contains(words), "{message}");
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}

#[test]
fn no_entry_appears_below_a_head_that_was_seen() {
    let (_dir, path) = fresh();
    let mut reader = open(&path);
    std::thread::scope(|scope| {
        let writers = ["a", "b", "c"].map(|request| {
            let mut ledger = open(&path);
            scope.spawn(move || (0..20).for_each(|_| _ = add(&mut ledger, request, reserved("")).unwrap()))
        });
        while !writers.iter().all(|writer| writer.is_finished()) {
            let head = reader.head().unwrap();
            let seen = ["a", "b", "c"].into_iter().flat_map(|request| reader.history(request).unwrap());
            assert_eq!(seen.filter(|logged| logged.position <= head).count() as u64, head);
            std::thread::sleep(Duration::from_millis(2));
        }
    });
    assert_eq!(reader.head().unwrap(), 60);
}

#[test]
fn a_list_keeps_its_earlier_rows_as_rows_of_no_list() {
    let (_dir, path) = fresh();
    let ledger = &mut open(&path);
    let row = |name: &str, fingerprint: &str, list: &str| Listed {
        name: name.into(),
        fingerprint: fingerprint.into(),
        content: format!("é'{fingerprint}"),
        list: list.into(),
        row: 2,
        ..Listed::default()
    };
    assert_eq!(ledger.listed_in(&["a.csv"]).unwrap(), []);
    ledger.keep_list("a.csv", &[row("x", "1", ""), row("y", "2", "")]).unwrap();
    ledger.keep_list("a.csv", &[row("y", "3", ""), row("x", "1", "")]).unwrap();
    assert_eq!(ledger.listed_in(&["a.csv"]).unwrap(), [row("y", "3", "a.csv"), row("x", "1", "a.csv")]);
    let like = ledger.listed_like(&["y", "é'1"]).unwrap();
    assert_eq!(like, [row("y", "2", ""), row("y", "3", "a.csv"), row("x", "1", "a.csv")]);
}

#[test]
fn without_its_key_a_request_stays_used_and_cannot_be_acted_on() {
    let (_dir, path) = fresh();
    let with = |key: &str| Key::scoped(Key::new(key), || open(&path));
    let replaced = vec![Some("Marker-7Q".to_owned())];
    let entries = [
        Entry::Stopped { stop: Stop { reason: "2 rows show Marker-7Q".into(), ..Stop::default() } },
        Entry::Intent { intent: Box::new(Intent { replaced, ..Intent::default() }) },
    ];
    let mut owner = with("right");
    entries.iter().for_each(|entry| _ = add(&mut owner, "id", entry.clone()).unwrap());
    assert!(with("right").history("id").unwrap().iter().map(|logged| &logged.entry).eq(&entries));
    assert_eq!(with("right").baseline("id").unwrap().unwrap(), b"stored rows");
    for mut other in [with("wrong"), with("")] {
        let seen = other.history("id").unwrap();
        assert!(matches!(seen[1].entry, Entry::Intent { .. }) && !format!("{seen:?}").contains("Marker"));
        assert!(other.hold("id", NOW).unwrap());
        assert!(other.history("id").is_err() && other.baseline("id").is_err());
        add(&mut other, "another", reserved("")).unwrap();
    }
    if !is_url(&path) {
        let stored = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
        assert!(!stored.contains("Marker") && !stored.contains("stored rows"));
    }
}

#[test]
fn a_name_is_shown_without_its_password() {
    for (given, shown) in [
        ("postgres://clerk:s3cret@db:5432/flow?schema=a", "postgresql://clerk@db:5432/flow?schema=a"),
        ("postgresql://clerk:s3/c@r?e&t#@db/flow", "postgresql://clerk@db/flow"),
        (
            "postgresql://db:5432/flow?password=s3@cret&sslmode=require",
            "postgresql://db:5432/flow?sslmode=require",
        ),
        ("postgresql:/clerk:s3cret@db/flow", "postgresql://clerk@db/flow"),
        ("mysql://clerk:s3cret@db/flow", "mysql://clerk@db/flow"),
        ("postgresql://db:5432/flow?user=a@b", "postgresql://db:5432/flow?user=a@b"),
        ("postgresql://a@b:s3?x=y@db/flow?sslkey=/a@b/c", "postgresql://a@b@db/flow?sslkey=/a@b/c"),
    ] {
        assert_eq!(settled(Path::new(given)).unwrap().to_str(), Some(shown));
    }
    for given in [
        "mysql://clerk:s3cret@db/flow",
        "jdbc:postgresql://db/flow?user=clerk&password=s3cret",
        "host=db dbname=flow password=s3cret",
        "Host=db;Password=s3cret",
    ] {
        for name in [PathBuf::from(given), settled(Path::new(given)).unwrap()] {
            let refusal = SqlLedger::open(&name).err().unwrap().to_string();
            assert!(refusal.contains("postgresql:// URL") && !refusal.contains("s3cret"), "{refusal}");
        }
    }
}
