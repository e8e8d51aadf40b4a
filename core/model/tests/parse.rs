//! Users' files: the forms they come in, and the message for each mistake.

use oaf_model::check::{EffectKind, ValueExpr};
use oaf_model::config::{DEPLOY_FORMAT, Deployment};
use oaf_model::parse::{self, ParseError};
use oaf_model::verify::{VerifyConfig, expand_source, verify_config};
use serde_json::json;

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, ParseError>, words: &str) {
    let message = result.expect_err(words).0;
    assert!(message.contains(words), "{message:?} should say {words:?}");
}

#[test]
fn every_way_of_saving_a_file_reads_the_same() {
    for text in [
        "name: Zoë 😀\nnote: |\n  a\n  b\n",
        "{\n\t\"name\": \"Zo\\u00eb \\ud83d\\ude00\",\n\"note\": \"a\\nb\\n\"}",
    ] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(parse::document(bytes).unwrap(), json!({"name": "Zoë 😀", "note": "a\nb\n"}));
            assert_eq!(parse::params(bytes).unwrap()["note"], "a\nb\n");
        }
    }
}

#[test]
fn doubtful_and_oversized_documents_are_refused() {
    refused(parse::document(b"name: Zo\xeb"), "save it as UTF-8");
    refused(parse::document(b"a: 1\nb: 2\na: 3"), "line 3");
    refused(parse::document(br#"{"x": [{"a": 1, "a": 2}]}"#), "duplicate key `a`");
    refused(parse::document(b"a: 1\n---\na: 2"), "not valid");
    refused(parse::document(&vec![b' '; parse::MAX_BYTES + 1]), "16 MiB");
    for depth in [70, 100_000] {
        assert!(parse::document(("[".repeat(depth) + &"]".repeat(depth)).as_bytes()).is_err());
        assert!(parse::document(("- ".repeat(depth) + "x").as_bytes()).is_err());
    }
    let levels = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    assert!(parse::document(format!("a0: &a0 x\n{}", String::from_iter(levels)).as_bytes()).is_err());
}

#[test]
fn parameters_keep_their_spelling() {
    for spelling in
        ["19.90", "007", "12345678901234567890123", "-0", "1e3", "12e4567", "0x1F", "1_000", "no", "true"]
    {
        for text in [format!("{{\"v\": {spelling}}}"), format!("v: {spelling}")] {
            assert_eq!(parse::params(text.as_bytes()).unwrap()["v"], spelling, "{text}");
        }
    }
    assert_eq!(parse::params(b"v: True").unwrap()["v"], "true");
    assert_eq!(parse::params(b"v: 'null'").unwrap()["v"], "null");
    for text in [r#"{"v": null}"#, r#"{"v": [1]}"#, r#"{"v": {}}"#, "v:", "v: [1]"] {
        refused(parse::params(text.as_bytes()), "v (line 1): a parameter must be");
    }
    refused(parse::params(br#"{"v": 1, "v": 2}"#), "duplicate key");
    refused(parse::params(b"[1]"), "names with their values");
    refused(parse::params(b""), "names with their values");
}

#[test]
fn a_deploy_file_warns_only_where_nothing_is_at_stake() {
    let text = "backend: {url: 'http://a/'}\nruntime:\n  durable: true\n  aproval_mode: not_gated\npolicy: {policy: x}\nfence:\n";
    let (deployment, warnings) = parse::deployment(text.as_bytes()).unwrap();
    assert_eq!(deployment.backend.url.as_deref(), Some("http://a/"));
    let hint =
        "runtime.aproval_mode (line 4): this key is not used; did you mean `approval_mode` under `runtime`?";
    assert_eq!(warnings, [hint]);
    for (text, words) in [
        ("name: x\nefects: {kind: sql}", "efects (line 2): unknown key `efects`; did you mean `effects`?"),
        ("Fence: {}", "did you mean `fence`?"),
        ("verifier: {kind: sql}", "goes under `effects`"),
        (
            "effects:\n  kind: sql\n  sql_qery: x",
            "effects.sql_qery (line 3): unknown key `sql_qery`; did you mean `sql_query`?",
        ),
        ("fence:\n  harmless:\n  - path: /\n  - metod: POST", "fence.harmless[1].metod (line 4)"),
        ("runtime: {profile: standrd}", "did you mean `standard`?"),
        ("backend: {headed: [1]}", "expected true or false, found a list"),
        ("unresolved: [backend.url]", "fill in backend.url"),
        ("backend:\n  url: UNRESOLVED", "backend.url (line 2)"),
        ("deploy_format: 99\neffects: {later: 1}", "upgrade"),
    ] {
        refused(parse::deployment(text.as_bytes()), words);
    }
}

#[test]
fn a_written_deploy_file_reads_back() {
    for text in ["no", "007", "1e3", "a: b # c", " x\r\n\ty ", "é\u{85}\u{2028}\u{7f}😀", "${DB}", "~", ""]
    {
        let mut deployment = Deployment { deploy_format: DEPLOY_FORMAT, ..Deployment::default() };
        deployment.effects.sql_query = Some(text.to_owned());
        deployment.effects.records_key = Some(None);
        let written = parse::deployment_yaml(&deployment);
        assert_eq!(parse::deployment(written.as_bytes()).unwrap(), (deployment, vec![]));
    }
    assert!(parse::deployment_yaml(&Deployment::default()).starts_with("deploy_format: 1\n"));
}

fn env(name: &str) -> Option<String> {
    (name == "DB").then(|| "hunter2-${X}.db".to_owned())
}

fn verify(rest: &str) -> Result<VerifyConfig, ParseError> {
    verify_config(format!("verifier: {{kind: sql, sqlite_database: a.db}}\n{rest}").as_bytes(), &env)
}

#[test]
fn variables_expand_but_stay_out_of_the_written_form() {
    let text = "settle_s: 2\nverifier:\n  kind: ${KIND:-sql}\n  sqlite_database: ${1}/${DB}${NONE:-}$\n  timeout_s: ${T:-2.5}";
    let config = verify_config(text.as_bytes(), &env).unwrap();
    assert_eq!(config.verifier.sqlite_database.as_deref(), Some("${1}/hunter2-${X}.db$"));
    assert_eq!((config.verifier.timeout_s, config.verifier.settle_s), (Some(2.5), Some(2.0)));
    assert!(!json!(config.verifier_as_written).to_string().contains("hunter2"));
    assert_eq!(expand_source(&config.verifier_as_written, &env).unwrap(), config.verifier);
    refused(expand_source(&config.verifier_as_written, &|_| None), "variable DB is not set");
}

#[test]
fn the_record_shorthand_becomes_effects() {
    let record = "record: {match: [ref], fields: {ref: id, state: {literal: MA}}, duplicate_key: ref, exact_new_set: true}";
    let effects = verify(record).unwrap().effects;
    let kinds: Vec<_> = effects.iter().map(|effect| effect.kind).collect();
    assert_eq!(kinds, [EffectKind::RecordWritten, EffectKind::ExactNewSet, EffectKind::FieldEquals]);
    assert_eq!(effects[0].idempotency_key, Some(ValueExpr::param("id")));
    assert_eq!(effects[1].new_records[0].len(), 2);
    assert_eq!(effects[2].value, Some(ValueExpr::literal("MA")));
}

#[test]
fn a_check_that_proves_nothing_is_refused() {
    let written = "effects:\n- kind: record_written\n  match: {a: b}\n  ";
    for (text, words) in [
        (
            "effects:\n- kind: record_written\n  mach: {a: b}",
            "effects[0].mach (line 4): unknown key `mach`; did you mean `match`?",
        ),
        ("effects:\n- kind: record_written", "effects[0].match (line 3): is empty"),
        ("effects: [{kind: record_written, match: {a: 7}}]", "in quotes"),
        ("effects: [{kind: record_written, match: {a: {parm: b}}}]", "did you mean `param`?"),
        ("effects: [{kind: field_equals, match: {a: b}, field: c}]", "needs the value"),
        ("effects: [{kind: exact_new_set, expected_count: 2, new_records: [{a: b}]}]", "lists 1"),
        (&format!("{written}timeout_s: -1"), "from 0 to 86400"),
        (&format!("{written}timeout_s: 1e300"), "from 0 to 86400"),
        (&format!("{written}timeout_s: .inf"), "line 5"),
        (&format!("{written}field: c"), "only by kind field_equals"),
        (&format!("{written}readback: {{}}"), "not a record check"),
        (&format!("{written}needs_operator_confirmation: true"), "draft"),
        (&format!("{written}\nrecord: {{}}"), "not both"),
        ("recrd: {}", "did you mean `record`?"),
        ("record: {match: [a]}", "`a` is not one of `fields`"),
        ("frame: {attribution: {kind: record_field, actor_field: by, self: [me]}}", "must list `by`"),
        ("schema_version: openadapt.verify/v2", "reads only"),
    ] {
        refused(verify(text), words);
    }
    refused(verify_config(b"effects: []", &env), "verifier: needs a `kind`");
}
