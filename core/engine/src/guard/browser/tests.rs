use super::*;
use crate::request::{Raw, parse};
use oaf_model::Params;
use oaf_model::records::{Reference, Table};
use oaf_model::screen::{Control, Node, TEXT};
use serde_json::{Value, json};

const RIGHT: &str = "amount=19.95&note=Seen+today";

fn params(pairs: &[(&str, &str)]) -> Params {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

fn rules() -> Rules {
    Rules {
        app_origins: vec!["http://app".to_owned()],
        record: params(&[("member", "K-3307")]),
        values: params(&[("amount", "19.95"), ("note", "Seen today")]),
        ..Rules::default()
    }
}

fn table(name: &str, columns: &[&str], rows: Value) -> Table {
    let columns = columns.iter().map(|column| (*column).to_owned()).collect();
    let rows = serde_json::from_value(rows).unwrap();
    Table { name: name.to_owned(), columns, key: vec!["id".to_owned()], rows, ..Table::default() }
}

/// Patient 7 is the task's, and claim 40 is theirs.
fn store() -> Vec<Table> {
    let mut claims = table("claims", &["id", "patient_id"], json!([[40, 7], [41, 3]]));
    claims.references =
        vec![Reference { column: "patient_id".into(), table: "patients".into(), to: "id".into() }];
    vec![claims, table("patients", &["id", "number"], json!([[3, "K-2041"], [7, "K-3307"]]))]
}

fn post(path: &str, body: &str) -> Request {
    let (url, content_type) = (format!("http://app{path}"), "application/x-www-form-urlencoded");
    parse(Raw { method: "POST", url: &url, content_type, body: body.as_bytes(), navigation: true })
}

/// Each part is the roles around a text, and that text.
fn screen(url: &str, parts: &[(&str, &str)]) -> Sights {
    let mut nodes = vec![Node { tag: "html".to_owned(), ..Node::default() }];
    for (roles, text) in parts {
        let mut parent = 0;
        for role in roles.split(' ') {
            nodes.push(Node { parent, tag: "div".to_owned(), role: role.to_owned(), ..Node::default() });
            parent = nodes.len() - 1;
        }
        nodes.push(Node {
            parent,
            tag: TEXT.to_owned(),
            text: (*text).to_owned(),
            inline: true,
            ..Node::default()
        });
    }
    let screen = Screen { url: format!("http://app{url}"), nodes, ..Screen::default() };
    Sights { inputs: vec![Sight { screen, pressed: true, ..Sight::default() }], ..Sights::default() }
}

fn examiner(tables: &[Table]) -> Examiner {
    Examiner::new(rules(), Directory::new(&rules().record, &[], &[], tables))
}

fn ruling(tables: &[Table], request: &Request, sights: &Sights) -> &'static str {
    examiner(tables).examine(request, sights).map_or_else(|why| why.code, |_| "passes")
}

#[test]
fn only_the_open_record_counts_on_the_screen() {
    let on = |parts: &[(&str, &str)]| ruling(&[], &post("/save", RIGHT), &screen("/", parts));
    let right = [
        [("heading", "Zoë (K-3307)"), ("", "Twin of K-2041")],
        [("", "Member k-3307"), ("list listitem", "K-2041")],
        [("", "Member K-3307"), ("", "Recently viewed: K-2041")],
        [("", "Member K-3307"), ("complementary", "K-2041")],
    ];
    right.iter().for_each(|parts| assert_eq!(on(parts), "passes", "{parts:?}"));
    let wrong = [
        [("heading", "K-2041"), ("", "K-3307")],
        [("", "K-2041"), ("", "K-3307")],
        [("table row cell", "K-2041"), ("", "K-3307")],
        [("heading", "Ada"), ("complementary", "K-3307")],
        [("heading", "Ada"), ("navigation", "K-3307")],
        [("heading", "Ada"), ("list listitem link", "K-3307")],
        [("heading", "Ada"), ("", "Note: see K-3307")],
        [("heading", "K-3307-B"), ("", "Split from K-3307")],
        [("heading", "K-33070"), ("", "")],
    ];
    wrong.iter().for_each(|parts| assert_eq!(on(parts), "identity_mismatch", "{parts:?}"));
    assert_eq!(on(&[]), "identity_unreadable");
}

#[test]
fn a_request_may_name_no_other_record() {
    let sent = |tables: &[Table], page, path, more| {
        ruling(tables, &post(path, &format!("{RIGHT}&{more}")), &screen(page, &[("heading", "K-3307")]))
    };
    let own = [
        ("/patients/7/claims", ""),
        ("/claims/40", "provider_id=3&version=3&csrf_token=K-2041"),
        ("/forms/3/submit", "pid=7"),
        ("/save", "member=K-3307&id=40"),
        ("/save", "hdnPatientID=7&owner=3"),
    ];
    for (path, more) in own {
        assert_eq!(sent(&store(), "/view", path, more), "passes", "{path} {more}");
    }
    let others = [
        ("/patients/3/claims", ""),
        ("/p/3/save", ""),
        ("/claims/41", ""),
        ("/patients/7/claims", "patient_id=3"),
        ("/save", "member=3"),
        ("/save", "pid=3"),
        ("/save", "id=3"),
        ("/save", "ctl00$hdnPatientID=3"),
        ("/patients/7/claims", "selected_member_ref=3"),
        ("/save", "target=3"),
        ("/save", "subject=Patient/3"),
        ("/save", "ref=K-9999"),
        ("/save", "member=K-3307&member=K-2041"),
        ("/save?member=K-2041", ""),
    ];
    for (path, more) in others {
        assert_eq!(sent(&store(), "/view", path, more), "record_mismatch", "{path} {more}");
    }
    // With no table of keys, the page's address has the open record's.
    assert_eq!(sent(&[], "/chart/7", "/chart/7/save", ""), "passes");
    assert_eq!(sent(&[], "/chart/7", "/chart/3/save", ""), "record_mismatch");
    assert_eq!(sent(&[], "/patients/7", "/save", "patient_id=3"), "record_mismatch");
}

#[test]
fn the_body_must_carry_each_value() {
    let sent = |body| ruling(&[], &post("/save", body), &screen("/", &[("heading", "K-3307")]));
    let right = [
        "claim[amount]=$19.950&claim[note]=<p>Seen+today</p>",
        "f1=19,95&f2=Seen+today+",
        r#"{"amount_cents": 1995, "note": "Seen today", "old": {"amount": 5}}"#,
        r#"{"query": "mutation { add(amount: 19.95, note: \"Seen today\") { id } }"}"#,
    ];
    right.iter().for_each(|body| assert_eq!(sent(body), "passes", "{body}"));
    let wrong = [
        "amount=1995&note=Seen+today",
        "amount=-19.95&note=Seen+today",
        "amount=5&was=19.95&note=Seen+today",
        "amount=19.95&amount=5&note=Seen+today",
        "amount=19.95&note=Seen+today,+and+more",
        "amount=19.95",
        r#"{"amount": 5, "note": "Seen today", "old": {"amount": 19.95}}"#,
    ];
    wrong.iter().for_each(|body| assert_eq!(sent(body), "value_mismatch", "{body}"));
    assert_eq!(sent("delete=1"), "write_unattributed");
    let claim = json!({"amount": 19.95, "note": "Seen today"});
    assert_eq!(sent(&json!([claim, claim]).to_string()), "several_saves");
}

#[test]
fn a_value_in_another_field_does_not_count() {
    // Each field is its name, its label and what it holds.
    let sent = |values: &[(&str, &str)], fields: &[(&str, &str, &str)]| {
        let mut sights = screen("/", &[("heading", "K-3307")]);
        let mut body = "step=2".to_owned();
        for (field, label, value) in fields {
            body += &format!("&{field}={value}");
            let [kind, field, label, value] = ["text", field, label, value].map(str::to_owned);
            let control = Some(Box::new(Control { kind, field, label, value, ..Control::default() }));
            let node =
                Node { tag: "input".to_owned(), role: "textbox".to_owned(), control, ..Node::default() };
            sights.inputs[0].screen.nodes.push(node);
        }
        let mut examiner = examiner(&[]);
        examiner.rules.values = params(values);
        examiner.examine(&post("/wards/2/save", &body), &sights).map_or_else(|why| why.code, |_| "passes")
    };
    let codes = [("dx1", "E11"), ("dx2", "I10")];
    assert_eq!(sent(&codes, &[("dx1", "", "E11"), ("dx2", "", "I10")]), "passes");
    assert_eq!(sent(&codes, &[("dx1", "", "I10"), ("dx2", "", "E11")]), "value_mismatch");
    let amount = [("amount", "19.95")];
    assert_eq!(sent(&amount, &[("a", "Amount (USD)", "19.95"), ("d", "Discount", "")]), "passes");
    assert_eq!(sent(&amount, &[("a", "Amount (USD)", "5"), ("d", "Discount", "19.95")]), "value_mismatch");
    assert_eq!(sent(&[("quantity", "2")], &[("qty", "How many", "2")]), "passes");
    assert_eq!(sent(&[("quantity", "2")], &[("qty", "How many", "20")]), "value_mismatch");
    assert_eq!(sent(&[("ward", "2")], &[("why", "Why", "Moved")]), "passes");
}

#[test]
fn a_deletion_passes_only_if_the_task_is_one() {
    let sights = screen("/", &[("heading", "K-3307")]);
    for (path, more) in [("/claims/delete", ""), ("/save", "_method=DELETE"), ("/save", "form-0-DELETE=on")] {
        let (mut examiner, request) = (examiner(&[]), post(path, &format!("{RIGHT}&{more}")));
        assert_eq!(examiner.examine(&request, &sights).unwrap_err().code, "unasked_delete", "{path} {more}");
        examiner.rules = rules().deleting_if(&[], &["delete".to_owned()]);
        assert!(examiner.examine(&request, &sights).is_ok());
    }
    assert_eq!(ruling(&[], &post("/save", &format!("{RIGHT}&deleted=false")), &sights), "passes");
}

#[test]
fn a_request_from_another_record_does_not_pass_when_it_is_retried_on_the_right_one() {
    let (mut examiner, request) = (examiner(&[]), post("/save", &format!("{RIGHT}&patient_id=3")));
    for open in ["K-2041", "K-3307"] {
        let objection = examiner.examine(&request, &screen("/", &[("heading", open)])).unwrap_err();
        assert_eq!(objection.code, "identity_mismatch");
    }
}

#[test]
fn an_approval_covers_all_that_is_sent_but_tokens_and_times() {
    let seen = |more| {
        examiner(&[])
            .examine(&post("/save", &format!("{RIGHT}&{more}")), &screen("/", &[("heading", "K-3307")]))
    };
    assert_eq!(seen("payee=a&csrf=1&client_ts=1"), seen("payee=a&csrf=2&client_ts=2"));
    assert_ne!(seen("payee=a"), seen("payee=b"));
}

#[test]
fn only_a_plain_sign_in_or_search_is_no_save() {
    let kind = |path, body| rules().sort(&post(path, body), true, false);
    let harmless = [
        ("/accounts/login/", "u=a&p=b"),
        ("/", "username=a&password=b&csrf=c"),
        ("/patient_search.php", "name=Zo"),
        ("/patients", "q=Zo&page=2"),
        ("/claims/preview", RIGHT),
        ("/search", "note=Seen&commit=Search"),
    ];
    harmless.iter().for_each(|(path, body)| assert_eq!(kind(path, body), Kind::NotASave, "{path}"));
    let writes = [
        ("/users", "username=a&password=b"),
        ("/save_search", "name=Zo"),
        ("/search", "action=delete&id=3"),
        ("/login", RIGHT),
        ("/messages/3/read", ""),
        ("/patient_lookup.php", RIGHT),
        ("/claims/validate", RIGHT),
        ("/claims/preview", "amount=19.95&confirm=1"),
        ("/claims", "action=preview&amount=19.95&action=save"),
    ];
    writes.iter().for_each(|(path, body)| assert_eq!(kind(path, body), Kind::Save, "{path}"));
}
