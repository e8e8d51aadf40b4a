use crate::support::*;
use serde_json::{Value, json};

fn api(server: &Server, query: &str) -> Value {
    json!({"kind": "graphql", "base_url": server.url, "graphql_query": query})
}

#[test]
fn variables_take_their_declared_types() {
    let loans = json!({"nodes": [{"id": 1}], "totalCount": 1, "pageInfo": {"hasNextPage": false}});
    let server = Server::replying(vec![ok(json!({"data": {"loans": loans}}))]);
    let query =
        "query mutation($n: Int!, $s: ID) { loans(n: $n, s: $s, t: \"} mutation {\") { nodes { id } } }";
    let keys = with(api(&server, query), json!({"graphql_variables": {"n": {"param": "n"}, "s": "071"}}));
    assert_eq!(list_with(&keys, &[("n", "5")]), Ok(json!([{"id": 1}])));
    let sent: Value = serde_json::from_str(&server.seen()[0].body).unwrap();
    assert_eq!(sent, json!({"query": query, "variables": {"n": 5, "s": "071"}}));
}

#[test]
fn only_queries_are_sent() {
    let server = Server::replying(vec![ok("{}")]);
    for query in
        ["mutation { pay }", "# query\n,subscription { x }", "{ a } mutation M { pay }", "{ a } } mutation {"]
    {
        assert_config(open(&api(&server, query)), "may only read");
    }
}

#[test]
fn errors_and_partial_pages_are_unreadable() {
    let cases = [
        (json!({"data": {"loans": []}, "errors": [{"message": "no"}]}), "reports errors"),
        (json!({"data": {"loans": {"nodes": [], "pageInfo": {"hasNextPage": true}}}}), "one page"),
        (json!({"data": {"loans": {"nodes": [], "totalCount": 1}}}), "one page"),
        (json!({"data": {"loans": null}}), "no records"),
    ];
    for (body, words) in cases {
        assert_unreadable(list(&api(&Server::replying(vec![ok(body)]), "{ loans }")), words);
    }
}

#[test]
fn a_record_outside_the_freshness_window_is_stale() {
    let config = config(json!({"graphql_freshness_field": "at", "graphql_freshness_window_s": 60}));
    let is_stale = |at| oaf_records::is_stale(&config, &[("at".to_owned(), at)].into(), 100_000);
    assert!(
        ![json!("1970-01-01T01:01:00+01:00"), json!("1970-01-01T00:01:00"), json!(150)]
            .map(is_stale)
            .contains(&true)
    );
    assert!(![json!("1970-01-01T00:00:00Z"), json!(161), json!(null)].map(is_stale).contains(&false));
}
