//! A baseline, one insert and its verdict, on SQLite tables of several sizes.

use criterion::{BenchmarkId, Criterion, SamplingMode, criterion_group, criterion_main};
use openadapt_flow::{Attestation, Params, Verifier};
use serde_json::{Value, json};
use std::path::Path;
use std::time::{Duration, Instant};

fn config(database: &Path, keyed: bool) -> Value {
    let mut verifier = json!({"kind": "sql", "sqlite_database": database});
    let mut effect = json!({"kind": "record_written", "match": {"customer": {"param": "customer"}}, "count_new_only": true});
    if keyed {
        (effect["table"], effect["keyed_by"]) = (json!("payments"), json!(["customer"]));
    } else {
        verifier["sql_query"] = json!("SELECT * FROM payments");
    }
    json!({"verifier": verifier, "effects": [effect]})
}

fn checked_write(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("baseline and verdict");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    let params = Params::from([("customer".into(), "C-new".into())]);
    let by = Attestation::new(json!({"executor_kind": "script"}), "benchmark");
    for rows in [1_000, 10_000, 100_000] {
        let folder = tempfile::tempdir().unwrap();
        let (database, baseline) = (folder.path().join("app.db"), folder.path().join("baseline.json"));
        let app = rusqlite::Connection::open(&database).unwrap();
        app.execute_batch(&include_str!("payments.sql").replace(":rows", &rows.to_string())).unwrap();
        for (name, keyed) in [("whole table", false), ("keyed", true)] {
            let mut verifier = Verifier::from_value(config(&database, keyed), None).unwrap();
            let mut once = || {
                let start = Instant::now();
                verifier.capture_baseline(&params, &baseline).unwrap();
                let before = start.elapsed();
                app.execute("INSERT INTO payments (customer) VALUES ('C-new')", []).unwrap();
                let start = Instant::now();
                assert!(verifier.verdict(&params, &baseline, &by).unwrap().is_verified());
                let after = start.elapsed();
                app.execute("DELETE FROM payments WHERE customer = 'C-new'", []).unwrap();
                before + after
            };
            group.bench_function(BenchmarkId::new(name, rows), |bench| {
                bench.iter_custom(|times| (0..times).map(|_| once()).sum());
            });
        }
    }
}

criterion_group!(benches, checked_write);
criterion_main!(benches);
