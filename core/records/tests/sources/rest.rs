use crate::support::*;
use oaf_model::source::Secret;
use serde_json::{Value, json};

fn api(server: &Server) -> Value {
    json!({"kind": "rest", "base_url": server.url, "records_path": "/claims"})
}

fn serving(body: impl ToString) -> Value {
    api(&Server::replying(vec![ok(body)]))
}

#[test]
fn records_are_found_in_the_usual_shapes() {
    let one = json!([{"id": "7", "who.name": "Ann"}]);
    let record = json!({"id": "7", "who": {"name": "Ann"}});
    let shapes = [
        json!([record]),
        json!({"records": [record], "log": []}),
        json!({"count": 1, "next": null, "results": [record], "errors": []}),
        json!({"data": {"claims": [record]}, "links": [{"rel": "self"}]}),
        json!({"7": {"who": {"name": "Ann"}}}),
        json!({"claims": {"7": {"who": {"name": "Ann"}}}}),
        json!({"data": with(record.clone(), json!({"notes": []})), "meta": {"request": "r1"}}),
        record.clone(),
    ];
    for body in shapes {
        assert_eq!(list(&serving(&body)), Ok(one.clone()), "{body}");
    }
    let nested = serving(json!({"a": {"b": record}}));
    assert_eq!(list(&with(nested.clone(), json!({"records_key": "a.b"}))), Ok(one));
    assert_unreadable(list(&with(nested, json!({"records_key": "a.c"}))), "no `a.c`");
}

#[test]
fn a_record_keeps_its_own_fields_beside_its_lists() {
    let keys = serving(json!({"id": 7, "total": 150, "next": "Tuesday", "items": [{"id": 1}]}));
    assert_eq!(list(&keys), Ok(json!([{"id": 7, "total": 150, "next": "Tuesday"}])));
    assert_eq!(names(&everything(&keys)), ["", "items"]);
}

#[test]
fn one_fetch_answers_every_query() {
    let server = Server::replying(vec![ok(json!({"patients": [{"id": 1}], "notes": []}))]);
    let queries = [query("notes", &[]), query("patients", &[])];
    let reading = open(&api(&server)).unwrap().read(&queries, true, &params(&[])).unwrap();
    assert_eq!(Vec::from_iter(reading.answers.iter().map(records)), [json!([]), json!([{"id": 1}])]);
    assert_eq!((names(&reading), server.seen().len()), (vec!["notes", "patients"], 1));
    assert_unreadable(list(&api(&server)), "several lists");
}

#[test]
fn long_numbers_keep_every_digit() {
    let body = r#"[{"id": 123456789012345678901, "a": 19.949999999999999, "b": "\" 123456789012345678901"}]"#;
    let record = &list(&serving(body)).unwrap()[0];
    assert!(oaf_engine::value::equals("123456789012345678901.0", &record["id"]));
    assert!(!oaf_engine::value::equals("123456789012345678902", &record["id"]));
    assert_eq!((&record["a"], &record["b"]), (&json!(19.95), &json!("\" 123456789012345678901")));
}

#[test]
fn pages_are_followed_by_each_convention() {
    let first = json!([{"id": 1}]);
    let firsts = [
        ok(json!({"items": first, "next": "/claims?page=2", "count": 2})),
        ok(json!({"items": first, "links": {"next": "?page=2"}})),
        ok(json!({"items": first, "_links": {"next": {"href": "?page=2"}}})),
        ok(json!({"items": first, "@odata.nextLink": "claims?page=2"})),
        reply(200, "Link: </x>; rel=\"prev\", <?page=2>; rel=\"next\"\r\n", json!({"items": first})),
    ];
    for first in firsts {
        let server = Server::replying(vec![first, ok(json!({"items": [{"id": 2}]}))]);
        assert_eq!(list(&api(&server)), Ok(json!([{"id": 1}, {"id": 2}])));
        assert_eq!(server.seen()[1].target, "/claims?page=2");
    }
    let pages = [json!({"items": first, "p": {"on": "more", "all": 2}}), json!({"items": [{"id": 2}]})];
    let keys = json!({"records_next_path": "p.on", "records_total_path": "p.all"});
    assert_eq!(list(&with(api(&Server::replying(pages.map(ok).into())), keys)).unwrap()[1]["id"], 2);
}

#[test]
fn anything_short_of_the_whole_list_is_unreadable() {
    let page = |more| ok(with(json!({"items": [{"id": "Ann"}]}), more));
    let cases = [
        (vec![page(json!({"count": 2}))], "total"),
        (vec![page(json!({"meta": {"totalCount": "2"}}))], "total"),
        (vec![reply(200, "X-Total-Count: 2\r\n", "[]")], "total"),
        (vec![page(json!({"has_more": true}))], "no link"),
        (vec![page(json!({"next_cursor": "abc"}))], "no link"),
        (vec![page(json!({"total_pages": 2}))], "no link"),
        (vec![page(json!({"next": "/claims"}))], "link back"),
        (vec![page(json!({"next": "?p=2"})), page(json!({}))], "changed"),
        (vec![page(json!({"next": "?p=2"})), reply(500, "", "Ann")], "HTTP 500"),
        (vec![reply(404, "", "[]")], "HTTP 404"),
        (vec![reply(429, "", "[]")], "HTTP 429"),
        (vec![reply(206, "", "[]")], "HTTP 206"),
        (vec![ok("<html>Ann")], "JSON"),
        (vec![ok("[]").replace("Length: 2", "Length: 9")], "broke it off"),
        (vec![ok("{}")], "`{}`"),
        (vec![ok(json!({"records": null}))], "not a list"),
        (vec![ok(json!({"error": "Ann is locked"}))], "reports an error"),
        (vec![ok(json!({"error": {"code": 5}}))], "reports an error"),
        (vec![ok(json!({"success": false, "data": []}))], "reports an error"),
        (vec![reply(302, "Location: /users/sign_in\r\n", ""), ok("[]")], "sign-in"),
        (vec![reply(302, "Location: /start\r\n", ""), ok(json!({"greeting": "Who?"}))], "no records"),
    ];
    for (replies, words) in cases {
        let message = assert_unreadable(list(&api(&Server::replying(replies))), words);
        assert!(!message.contains("Ann"), "{message}");
    }
    let invoice = serving(json!({"items": [{"id": 1}], "total": 150}));
    assert_eq!(list(&with(invoice, json!({"records_total_path": ""}))), Ok(json!([{"id": 1}])));
}

#[test]
fn endless_pages_and_silence_end() {
    let endless =
        Server::start(|request| ok(json!({"items": [], "next": format!("?{}", request.target.len())})));
    assert_unreadable(list(&api(&endless)), "link back");
    let mut page = 0..;
    let endless = Server::start(move |_| ok(json!({"items": [], "next": format!("?{:?}", page.next())})));
    assert_unreadable(list(&api(&endless)), "over 1000 pages");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let keys = json!({"kind": "rest", "base_url": format!("http://{}", silent.local_addr().unwrap()), "timeout_s": 0.2});
    assert_unreadable(list(&keys), "in time");
}

#[test]
fn credentials_stay_with_their_origin() {
    let other = Server::replying(vec![ok("[]")]);
    let leads = [
        reply(302, &format!("Location: {}/\r\n", other.url), ""),
        ok(json!({"items": [], "next": other.url})),
    ];
    for lead in leads {
        let server = Server::replying(vec![reply(301, "Location: /claims/\r\n", ""), lead]);
        let keys = with(api(&server), json!({"auth": {"bearer_env": SECRET_VARIABLE}}));
        assert_unreadable(list(&keys), "another origin");
        assert_eq!(server.seen()[1].headers["authorization"], format!("Bearer {SECRET}"));
    }
    assert!(other.seen().is_empty());
}

#[test]
fn values_stay_text_in_the_url_and_headers_come_from_memory() {
    let server = Server::replying(vec![ok("[]")]);
    let mut config = oaf_records::shorthand(&format!("{}/p/{{a}}?q={{b}}", server.url)).unwrap().unwrap();
    config.headers.insert("X-Key".into(), Secret::new("hunter2"));
    assert!(!format!("{config:?} {}", json!(config)).contains("hunter2"));
    let mut source = oaf_records::open(&config).unwrap();
    let mut read = |values: &[_]| source.read(&[], true, &params(values));
    read(&[("a", "../{b}?é"), ("b", "x&y=1"), (oaf_records::EXECUTION_ID, "verify-1")]).unwrap();
    let seen = &server.seen()[0];
    assert_eq!(seen.target, "/p/..%2F%7Bb%7D%3F%C3%A9?q=x%26y%3D1");
    assert_eq!(
        (&*seen.headers["x-key"], &*seen.headers["x-openadapt-execution-id"]),
        ("hunter2", "verify-1")
    );
    assert_config(read(&[("a", ".."), ("b", "")]), "only dots");
    assert_config(read(&[("a", "1")]), "parameter `b`");
}

#[tokio::test]
async fn a_source_lives_and_dies_inside_a_runtime() {
    assert_eq!(list(&serving("[]")), Ok(json!([])));
}

#[test]
fn an_error_sent_as_200_is_never_an_empty_store() {
    let errors = [
        json!({"warnings": [], "message": "maintenance"}),
        json!({"code": 401, "message": "token expired", "data": []}),
        json!({"meta": {"code": "503"}, "data": []}),
        json!({"errors": []}),
        json!({"status": "fail", "records": []}),
        json!({"message": "Please log in"}),
        json!({"title": "Who?", "status": 401}),
        json!({"authenticated": false, "login": "/login"}),
    ];
    for body in errors {
        assert_unreadable(list(&serving(body)), "reports an error");
    }
    let whole = json!({"records_key": null});
    assert_unreadable(list(&with(serving(json!({"detail": "Who?"})), whole.clone())), "reports an error");
    let record = json!({"inv": "B-2", "tags": []});
    assert_unreadable(list(&serving(&record)), "records_key");
    assert_eq!(list(&with(serving(&record), whole)), Ok(json!([record])));
}

#[test]
fn honest_replies_stay_readable() {
    let empty = [
        json!({"claims": []}),
        json!({"messages": []}),
        json!({"data": {"claims": []}}),
        json!({"claims": [], "total": 0, "page": 1, "per_page": 20, "success": true, "message": "None"}),
        json!({"code": 200, "message": "None found", "data": [], "errors": []}),
        json!({"content": [], "last": true, "empty": true, "offset": "0"}),
        json!({"items": [], "page_info": {"has_next_page": false, "end_cursor": "abc"}}),
        json!({"items": [], "stats": {"total": 9, "done": false}}),
    ];
    for body in empty {
        assert_eq!(list(&serving(&body)), Ok(json!([])), "{body}");
    }
    let store = serving(json!({"claims": [], "members": [{"id": 1}], "clinic": "North"}));
    assert_eq!(table(&store, "claims", &[]).map(|table| records(&table)), Ok(json!([])));
    let task = json!({"inv": "B-2", "status": "failed", "done": false, "total": 9});
    assert_eq!(list(&serving(&task)), Ok(json!([task])));
    assert_eq!(
        list(&with(serving(json!({"data": task})), json!({"records_key": "data"}))),
        Ok(json!([task]))
    );
    assert_eq!(list(&serving(json!({"tasks": {"7": task}}))).unwrap()[0]["total"], 9);
}

#[test]
fn each_sign_of_more_pages_is_seen() {
    let signs = [
        json!({"page_info": {"has_next_page": true}}),
        json!({"response_metadata": {"next_cursor": "x"}}),
        json!({"extra": {"scroll": {"hasMore": "true"}}}),
        json!({"isLast": false}),
        json!({"last": false}),
        json!({"done": false}),
        json!({"complete": false}),
        json!({"has_more": 1}),
        json!({"cursor": "abc"}),
        json!({"offset": "itr/rec"}),
    ];
    let page = |sign| list(&serving(with(json!({"records": [{"id": 1}]}), sign)));
    for sign in signs {
        assert_unreadable(page(sign), "no link");
    }
    assert_unreadable(page(json!({"metadata": {"total": 2}})), "total");
    assert_unreadable(page(json!({"meta": {"page": {"total": 2}}})), "total");
}

#[test]
fn a_missing_record_is_absent_only_where_the_config_says_how() {
    let missing = || reply(404, "", "{}");
    let keys = json!({"absent_status": 404, "records_key": "record"});
    let read = |replies| list(&with(api(&Server::replying(replies)), keys.clone()));
    assert_unreadable(list(&api(&Server::replying(vec![missing()]))), "`absent_status: 404`");
    assert_eq!(read(vec![missing()]), Ok(json!([])));
    assert_eq!(read(vec![ok(json!({"record": null}))]), Ok(json!([])));
    assert_eq!(read(vec![ok(json!({"record": {"id": 1}}))]), Ok(json!([{"id": 1}])));
    assert_unreadable(read(vec![ok(json!({"record": null, "code": 401}))]), "reports an error");
    assert_unreadable(read(vec![ok(json!({"other": 1}))]), "no `record`");
    assert_unreadable(read(vec![reply(302, "Location: /gone\r\n", ""), missing()]), "HTTP 404");
    assert_unreadable(read(vec![ok(json!({"record": [], "next": "?p=2"})), missing()]), "HTTP 404");
    assert_config(list(&with(serving("[]"), json!({"absent_status": 500}))), "404 or 410");
}
