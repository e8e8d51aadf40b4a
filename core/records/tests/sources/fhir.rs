use crate::support::*;
use serde_json::{Value, json};

fn search(server: &Server) -> Value {
    json!({"kind": "fhir", "base_url": format!("{}/r4", server.url)})
}

fn bundle(ids: &[&str], more: Value) -> String {
    let entry = |id| json!({"resource": {"resourceType": "Observation", "id": id, "code": {"coding": [{"code": "x"}]}}});
    ok(with(json!({"resourceType": "Bundle", "entry": Vec::from_iter(ids.iter().map(entry))}), more))
}

fn next(url: &str) -> Value {
    json!({"link": [{"relation": "self", "url": "/"}, {"relation": "next", "url": url}]})
}

#[test]
fn a_search_is_read_to_its_last_page() {
    let server = Server::replying(vec![bundle(&["a"], next("?page=2")), bundle(&["b"], json!({"total": 2}))]);
    let keys = json!({
        "search_param_exprs": {"subject:Patient.name": {"param": "name"}},
        "field_paths": {"code": "code.coding.code"},
        "access_token": "hunter2",
    });
    let found = list_with(&with(search(&server), keys), &[("name", "Lee, Ann")]);
    assert_eq!(found, Ok(json!([{"id": "a", "code": "x"}, {"id": "b", "code": "x"}])));
    let seen = server.seen();
    assert_eq!(seen[0].target, "/r4/Observation?subject%3APatient.name=Lee%5C%2C+Ann");
    assert_eq!(
        (&*seen[1].headers["authorization"], &*seen[1].headers["accept"]),
        ("Bearer hunter2", "application/fhir+json")
    );
}

#[test]
fn a_search_that_is_not_whole_is_unreadable() {
    let other = Server::replying(vec![bundle(&[], json!({}))]);
    let outcome =
        json!({"resourceType": "OperationOutcome", "issue": [{"severity": "warning", "code": "too-costly"}]});
    let cases = [
        (vec![bundle(&["a"], json!({"total": 2}))], "counts 2"),
        (vec![bundle(&["a"], next(&other.url))], "another origin"),
        (vec![bundle(&["a"], next("?2")), bundle(&["a"], json!({}))], "changed"),
        (vec![bundle(&["a"], next("?2")), reply(410, "", "")], "HTTP 410"),
        (vec![bundle(&[], json!({"entry": [{"resource": outcome}]}))], "not complete"),
        (vec![ok(&outcome)], "search Bundle"),
    ];
    for (replies, words) in cases {
        assert_unreadable(list(&search(&Server::replying(replies))), words);
    }
    assert!(other.seen().is_empty());
}

#[test]
fn a_token_given_as_a_value_is_not_stored() {
    let keys = with(search(&Server::replying(vec![])), json!({"access_token": "hunter2"}));
    let stored = json!(config(keys.clone()));
    assert!(!format!("{stored} {:?}", config(keys)).contains("hunter2"));
    assert_config(open(&stored), "access_token_env");
}
