use crate::support::*;
use oaf_model::source::{SourceConfig, SourceKind};
use oaf_records::{describe, shorthand, with_absolute_paths};
use serde_json::{Value, json};

#[test]
fn a_bad_config_names_its_fault() {
    let rest = |more| with(json!({"kind": "rest", "base_url": "http://127.0.0.1"}), more);
    let cases = [
        (json!({}), "no `kind`"),
        (json!({"kind": "sqll"}), "no record source of kind `sqll`"),
        (json!({"kind": "sql"}), "`sqlite_database`"),
        (json!({"kind": "sql", "sql_driver": "pyodbc"}), "not built in"),
        (json!({"kind": "rest"}), "`base_url`"),
        (rest(json!({"sql_query": "SELECT 1"})), "`sql_query` does not belong"),
        (rest(json!({"settle_s": -1})), "`settle_s`"),
        (rest(json!({"timeout_s": 1e300})), "`timeout_s`"),
        (rest(json!({"records_path": "/{id}"})), "`path_params`"),
        (rest(json!({"auth": {"bearer_env": "OAF_NEVER_SET"}})), "OAF_NEVER_SET"),
        (rest(json!({"auth": {"header": "X-Key"}})), "exactly one"),
    ];
    for (keys, words) in cases {
        assert_config(open(&keys), words);
    }
    assert_config(
        oaf_records::open(&SourceConfig { timeout_s: Some(f64::NAN), ..config(rest(json!({}))) }),
        "seconds",
    );
}

#[test]
fn shorthands_stand_for_configs() {
    let expand = |text| json!(shorthand(text).unwrap().unwrap());
    for (text, path) in
        [("sqlite:app.db", "app.db"), ("sqlite:///x/a.db", "/x/a.db"), ("sqlite:////x/a.db", "/x/a.db")]
    {
        assert_eq!(expand(text), json!({"kind": "sql", "sqlite_database": path}));
    }
    let api = expand("https://app.example:8443/p/{mrn}?all=1#top");
    assert_eq!(
        (&api["base_url"], &api["records_path"]),
        (&json!("https://app.example:8443"), &json!("/p/{mrn}?all=1"))
    );
    assert_eq!(api["path_params"]["mrn"]["param"], "mrn");
    let arguments = json!({"user": "a@b", "host": "::1", "port": "5", "dbname": "app", "sslmode": "require"});
    assert_eq!(expand("postgresql://a%40b@[::1]:5/app?sslmode=require")["sql_connect_args"], arguments);
    for text in [
        "http://a:hunter2@h/",
        "http://h/?api_key=hunter2",
        "mysql://a:hunter2@h/d",
        "postgres://h/d?password=hunter2",
    ] {
        assert!(!assert_config(shorthand(text).unwrap(), "written to disk").contains("hunter2"));
    }
    assert!(shorthand("verify.yaml").is_none() && shorthand(r"C:\verify.yaml").is_none());
}

#[test]
fn paths_become_absolute_unless_they_hold_a_variable() {
    let described =
        |path| describe(&with_absolute_paths(config(json!({"kind": "sql", "sqlite_database": path}))));
    let here = std::env::current_dir().unwrap();
    assert_eq!(described("app.db"), format!("the SQLite database {}", here.join("app.db").display()));
    assert_eq!(described("${DB}/app.db"), "the SQLite database ${DB}/app.db");
}

#[test]
fn a_drivers_password_is_never_written() {
    let written = |arguments| {
        let config = config(json!({"kind": "sql", "sql_connect_args": arguments}));
        format!("{} {config:?}", json!(config))
    };
    for arguments in [
        json!({"passwd": "hunter2"}),
        json!({"dsn": "user=a password = hunter2"}),
        json!({"dsn": "postgres://a:hunter2@h/d"}),
    ] {
        assert!(!written(arguments).contains("hunter2"));
    }
    assert!(written(json!({"dsn": "postgres://a:${PW}@h/d"})).contains("a:${PW}@h"));
}

#[test]
fn the_fallback_supplies_what_is_not_built_in() {
    let server = Server::replying(vec![ok(json!([{"id": 1, "noise": 2}]))]);
    let plugin = json!({"kind": "Acme", "options": {"url": server.url}, "records_drop_fields": ["noise"]});
    let fallback = |config: &SourceConfig| {
        let keys = json!({"kind": "rest", "base_url": config.options["url"]});
        (config.kind == SourceKind::Other("acme".into())).then(|| open(&keys))
    };
    let config = config(json!({"kind": "surfaces", "surfaces": {"a": plugin}}));
    let reading = oaf_records::open_with(&config, &fallback).unwrap().read(&[], true, &params(&[])).unwrap();
    assert_eq!(records(&reading.everything[0]), json!([{"id": 1}]));
}

/// Each digest in the file is what openadapt-flow 2.4.0 computes for the config beside it.
#[test]
fn identities_and_tiers_equal_the_references() {
    for line in include_str!("identities.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let config = serde_json::from_value(case["config"].clone()).unwrap();
        assert_eq!(oaf_records::verifier_identity(&config), case["identity"], "{}", case["config"]);
        assert_eq!(oaf_records::tier(&config), case["tier"]);
    }
}
