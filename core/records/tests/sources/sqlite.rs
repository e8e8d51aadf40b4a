use crate::support::*;
use oaf_model::records::Reference;
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

const CLINIC: &str = "
    CREATE TABLE patients (id INTEGER PRIMARY KEY, mrn TEXT UNIQUE, name TEXT);
    CREATE TABLE notes (patient REFERENCES Patients, body);
    INSERT INTO patients VALUES (1, '071', 'Ann'), (2, '71', 'Bo #4');
    INSERT INTO notes VALUES (2, 'seen');";

struct Store {
    folder: TempDir,
    keys: Value,
}

impl Store {
    fn new(sql: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let keys = json!({"kind": "sql", "sqlite_database": folder.path().join("app 100% é#.db")});
        let store = Self { folder, keys };
        store.connect().execute_batch(sql).unwrap();
        store
    }

    fn path(&self) -> &str {
        self.keys["sqlite_database"].as_str().unwrap()
    }

    fn connect(&self) -> Connection {
        Connection::open(self.path()).unwrap()
    }

    fn selecting(&self, sql: &str) -> Value {
        with(self.keys.clone(), json!({"sql_query": sql}))
    }
}

#[test]
fn tables_come_with_their_keys_and_references() {
    let reading = everything(&Store::new(CLINIC).keys);
    let [notes, patients] = &reading.everything[..] else { panic!("{:?}", names(&reading)) };
    assert_eq!(records(notes), json!([{"rowid": 1, "patient": 2, "body": "seen"}]));
    assert_eq!((&notes.key[..], &patients.key[..]), (&["rowid".to_owned()][..], &["id".to_owned()][..]));
    assert_eq!(
        notes.references,
        [Reference { column: "patient".into(), table: "patients".into(), to: "id".into() }]
    );
}

#[test]
fn a_filter_keeps_every_row_that_the_engine_calls_equal() {
    let store = Store::new(
        "CREATE TABLE t (any, text TEXT, real REAL, num NUMERIC);
         WITH v(x) AS (VALUES (71), ('071'), (20.5), (1), (0), (NULL), (''), ('é'), ('e' || char(769)), (x'0aff'),
             ('2026-03-04 10:30:00'), ('2026-03-04T00:00'), ('a' || char(13, 10) || 'b'), (9007199254740993), ('x''y'))
         INSERT INTO t SELECT x, x, x, x FROM v",
    );
    let all = table(&store.keys, "t", &[]).unwrap();
    let texts =
        "71|071|7.1e1|20.50|true|false||é|0x0aff|2026-03-04T10:30|2026-03-04|a\nb|9007199254740993|x'y";
    for text in texts.split('|') {
        let mut equal_rows = 0;
        for name in ["any", "text", "real", "num"] {
            let narrowed = table(&store.keys, "t", &[(name, text)]).unwrap();
            for row in all.rows.iter().filter(|row| oaf_engine::value::equals(text, &all.record(row)[name])) {
                assert!(narrowed.rows.contains(row), "{name} = {text:?} lost {row:?}");
                equal_rows += 1;
            }
            assert!(narrowed.rows.len() <= 3 || text.contains('\n'), "{name} = {text:?} did not narrow");
        }
        assert!(equal_rows > 0, "{text:?} tests nothing");
    }
}

#[test]
fn a_keyed_read_touches_no_other_row() {
    let store = Store::new(
        "CREATE TABLE t (mrn TEXT UNIQUE, pad);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
         INSERT INTO t SELECT 'K-' || i, printf('%.900c', 'x') FROM n",
    );
    // With a page of other rows destroyed, only a read through the index can succeed.
    let page = "SELECT max(pageno) FROM dbstat WHERE name = 't' AND pagetype = 'leaf'";
    let page: i64 = store.connect().query_row(page, [], |row| row.get(0)).unwrap();
    let mut bytes = std::fs::read(store.path()).unwrap();
    bytes[(page as usize - 1) * 4096..][..4096].fill(0xff);
    std::fs::write(store.path(), bytes).unwrap();
    assert_eq!(column(&table(&store.keys, "t", &[("mrn", "K-2")]).unwrap(), "mrn"), json!(["K-2"]));
    assert_unreadable(table(&store.keys, "t", &[]), "Corrupt");
}

#[test]
fn misspelt_names_are_config_errors() {
    let store = Store::new(CLINIC);
    assert_config(table(&store.keys, "patient", &[]), "its tables are: notes, patients");
    assert_config(table(&store.keys, "patients", &[("nrm", "nrm")]), "no column `nrm`");
    assert_config(list(&store.selecting(r#"SELECT "nrm" FROM patients"#)), "no such column");
    assert_config(list(&store.keys), "no `sql_query`");
}

#[test]
fn a_wrong_path_is_refused_and_nothing_is_created() {
    let folder = TempDir::new().unwrap();
    let at = |name: &str| open(&json!({"kind": "sql", "sqlite_database": folder.path().join(name)}));
    assert_config(at("missing.db"), "does not exist");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    assert_config(at(""), "is a folder");
    std::fs::write(folder.path().join("notes.txt"), "words ".repeat(100)).unwrap();
    assert_config(at("notes.txt"), "not a database");
}

#[test]
fn the_sources_own_query_binds_values_and_only_reads() {
    let store = Store::new(CLINIC);
    let sql = "SELECT id, replace(name, '#4', 'x') AS name FROM patients WHERE mrn = :m; -- one patient";
    let keys = with(store.selecting(sql), json!({"sql_query_params": {"m": {"param": "member"}}}));
    assert_eq!(list_with(&keys, &[("member", "71")]).unwrap(), json!([{"id": 2, "name": "Bo x"}]));
    assert_eq!(list_with(&keys, &[("member", "' OR 1 --")]).unwrap(), json!([]));
    assert_config(list(&keys), "parameter `member`");
    assert_eq!(list(&store.selecting("SELECT value FROM json_each('[7]')")).unwrap(), json!([{"value": 7}]));
    assert_eq!(names(&everything(&store.selecting("SELECT * FROM notes"))), [""]);
    let other = store.folder.path().join("other.db").display().to_string();
    let (attach, vacuum) = (format!("ATTACH '{other}' AS o"), format!("VACUUM INTO '{other}'"));
    for sql in [
        "DELETE FROM notes RETURNING *",
        "SELECT 1; SELECT 2",
        "PRAGMA journal_mode",
        "COMMIT",
        &attach,
        &vacuum,
    ] {
        assert_config(list(&store.selecting(sql)), "may only read");
    }
    assert_eq!(store.folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn an_endless_query_meets_the_deadline() {
    let store = Store::new(CLINIC);
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";
    assert_unreadable(list(&with(store.selecting(sql), json!({"timeout_s": 0.1}))), "too long");
}

#[test]
fn a_locked_database_is_unreadable_not_empty() {
    let store = Store::new(CLINIC);
    let writer = store.connect();
    writer.execute_batch("BEGIN EXCLUSIVE; DELETE FROM notes").unwrap();
    assert_unreadable(table(&with(store.keys.clone(), json!({"timeout_s": 0.1})), "notes", &[]), "locked");
}

#[test]
fn a_closed_wal_database_gets_no_files_beside_it() {
    let store = Store::new(&format!("PRAGMA journal_mode = WAL; {CLINIC}"));
    let before = std::fs::read(store.path()).unwrap();
    assert_eq!(table(&store.keys, "patients", &[]).unwrap().rows.len(), 2);
    assert_eq!(store.folder.path().read_dir().unwrap().count(), 1);
    assert_eq!(std::fs::read(store.path()).unwrap(), before);
}

#[test]
fn a_reading_is_one_moment_while_the_app_writes() {
    for (mode, stays_open) in [("WAL", true), ("WAL", false), ("DELETE", true)] {
        let store =
            Store::new(&format!("PRAGMA journal_mode = {mode}; CREATE TABLE a (x); CREATE TABLE b (x)"));
        let _app =
            stays_open.then(|| store.connect()).inspect(|db| db.execute_batch("DELETE FROM a").unwrap());
        let counts =
            || everything(&store.keys).everything.iter().map(|table| table.rows.len()).collect::<Vec<_>>();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| {
                for _ in 0..40 {
                    let db = store.connect();
                    db.busy_timeout(std::time::Duration::from_secs(120)).unwrap();
                    db.execute_batch(
                        "BEGIN IMMEDIATE; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); COMMIT",
                    )
                    .unwrap();
                }
            });
            while !writer.is_finished() {
                let counts = counts();
                assert_eq!(counts[0], counts[1], "{mode}");
            }
        });
        assert_eq!(counts(), [40, 40]);
    }
}

#[test]
fn a_replaced_file_is_seen() {
    let (store, newer) = (Store::new(CLINIC), Store::new("CREATE TABLE notes (body)"));
    let mut source = open(&store.keys).unwrap();
    let mut count =
        || source.read(&[query("notes", &[])], false, &params(&[])).unwrap().answers[0].rows.len();
    assert_eq!(count(), 1);
    std::fs::rename(newer.path(), store.path()).unwrap();
    assert_eq!(count(), 0);
}

#[test]
fn odd_values_stay_apart() {
    let store = Store::new(
        "CREATE TABLE t (x); INSERT INTO t VALUES (NULL), (9e999), (-9e999), ('inf'), (x'ff'), (CAST(x'ff' AS TEXT)),
         (CAST(x'fe' AS TEXT)), (char(65533))",
    );
    let cells = column(&table(&store.keys, "t", &[]).unwrap(), "x");
    assert_eq!(cells.as_array().unwrap().iter().collect::<std::collections::HashSet<_>>().len(), 8);
    assert_eq!(cells[4], "0xff");
}

#[test]
fn what_only_the_app_can_compute_is_left_out() {
    let store = Store::new(
        "CREATE TABLE plain (id INTEGER PRIMARY KEY AUTOINCREMENT, name COLLATE NOCASE, slug AS (lower(name)));
         INSERT INTO plain (name) VALUES ('Ann'); CREATE VIEW shown AS SELECT id FROM plain;
         CREATE VIRTUAL TABLE search USING fts5(body); INSERT INTO search VALUES ('hello');
         PRAGMA writable_schema = ON;
         UPDATE sqlite_schema SET sql = replace(replace(sql, 'NOCASE', 'app'), 'lower', 'app') WHERE name = 'plain';
         INSERT INTO sqlite_schema VALUES ('table', 'vec', 'vec', 0, 'CREATE VIRTUAL TABLE vec USING absent(x)')",
    );
    assert_eq!(names(&everything(&store.keys)), ["plain"]);
    assert_eq!(
        records(&table(&store.keys, "plain", &[("name", "Ann")]).unwrap()),
        json!([{"id": 1, "name": "Ann"}])
    );
    assert_eq!(table(&store.keys, "shown", &[]).unwrap().key, ["id"]);
    assert_config(table(&store.keys, "vec", &[]), "no such module");
    let found = list(&store.selecting("SELECT body FROM search WHERE search MATCH 'hello'"));
    assert_eq!(found.unwrap(), json!([{"body": "hello"}]));
}

#[test]
fn surfaces_are_tables_named_after_them() {
    let store = Store::new(CLINIC);
    let own = with(store.selecting("SELECT * FROM notes"), json!({"records_drop_fields": ["patient"]}));
    let keys = json!({"kind": "surfaces", "surfaces": {"db": store.keys, "notes": own}});
    assert_eq!(names(&everything(&keys)), ["db.notes", "db.patients", "notes"]);
    assert_eq!(records(&table(&keys, "notes", &[]).unwrap()), json!([{"body": "seen"}]));
    assert_eq!(column(&table(&keys, "db.patients", &[("id", "1")]).unwrap(), "name"), json!(["Ann"]));
    assert_config(list(&keys), "one of: db, notes");
    let roundabout = json!({"kind": "sql", "sqlite_database": store.path().replace("app 1", "./app 1")});
    assert_eq!(open(&keys).unwrap().identity(), open(&roundabout).unwrap().identity());
}
