//! JSON-RPC and GraphQL, where every call is a POST to one address and only its body says what it does.

use super::graphql::{OPERATION, QUERY};
use crate::fence::is_read;
use crate::names::{DELETING, has_word, names_an_operation, words};
use crate::value::{boolean, display};
use oaf_model::traffic::Request;
use std::collections::BTreeMap;

/// A name that starts with one of these says that the call only reads,
const READING: [&str; 17] = [
    "get",
    "read",
    "search",
    "list",
    "find",
    "count",
    "fetch",
    "query",
    "lookup",
    "look",
    "load",
    "describe",
    "autocomplete",
    "suggest",
    "ping",
    "onchange",
    "exists",
];
/// unless it goes on with one of these, as `getOrCreate` and `get_next_number` do.
const NOT_ONLY_READING: [&str; 58] = [
    "and",
    "or",
    "then",
    "next",
    "new",
    "create",
    "add",
    "insert",
    "append",
    "write",
    "save",
    "store",
    "put",
    "set",
    "update",
    "upsert",
    "edit",
    "modify",
    "patch",
    "replace",
    "rename",
    "move",
    "copy",
    "merge",
    "delete",
    "remove",
    "unlink",
    "destroy",
    "clear",
    "purge",
    "reset",
    "archive",
    "mark",
    "lock",
    "unlock",
    "reserve",
    "allocate",
    "assign",
    "generate",
    "increment",
    "pop",
    "consume",
    "submit",
    "send",
    "post",
    "publish",
    "approve",
    "confirm",
    "cancel",
    "close",
    "commit",
    "apply",
    "import",
    "sync",
    "run",
    "execute",
    "exec",
    "sql",
];

/// The calls of a batch, each as if it had been sent alone. Empty for any other request.
pub fn batched(request: &Request) -> Vec<Request> {
    let numbered = |name: &str| {
        let (number, rest) = name.split_once('.')?;
        Some((number.parse::<usize>().ok()?, rest.to_owned()))
    };
    let mut calls = BTreeMap::<usize, Vec<_>>::new();
    let mut shared = Vec::new();
    for (name, value) in &request.fields {
        match numbered(name) {
            Some((number, name)) => calls.entry(number).or_default().push((name, value.clone())),
            None => shared.push((name.clone(), value.clone())),
        }
    }
    let alone = |fields: Vec<_>| Request {
        wire: None,
        method: request.method.clone(),
        origin: request.origin.clone(),
        path: request.path.clone(),
        navigation: request.navigation,
        fields: [shared.clone(), fields].concat(),
    };
    let calls: Vec<_> = calls.into_values().map(alone).collect();
    if calls.iter().all(|call| call_name(call).is_some()) { calls } else { Vec::new() }
}

/// The request's calls if it is a batch, or else itself.
pub fn calls(request: &Request) -> Vec<Request> {
    Some(batched(request)).filter(|calls| !calls.is_empty()).unwrap_or_else(|| vec![request.clone()])
}

/// The RPC method or the GraphQL operation.
pub fn call_name(request: &Request) -> Option<&str> {
    graphql_operation(request).or_else(|| rpc_method(request)).or_else(|| persisted_operation(request))
}

/// Whether the request says that it only reads: by its HTTP method, as a GraphQL query, or by the name of its call.
pub fn reads(request: &Request) -> bool {
    if let Some(operation) = graphql_operation(request) {
        return operation == QUERY && (is_read(&request.method) || request.method == "POST");
    }
    if request.method != "POST" || request.navigation {
        return is_read(&request.method);
    }
    let batch = batched(request);
    if !batch.is_empty() {
        return batch.iter().all(reads);
    }
    // Some servers have one method, `call`, and take the real one as its argument.
    let names = request.fields.iter().filter(|(field, _)| names_an_operation(field));
    let mut names = names.filter_map(|(_, name)| name.as_str()).filter(|name| *name != "call").peekable();
    call_name(request).is_some() && names.peek().is_some() && names.all(names_a_read)
}

/// Whether a button or a flag in it asks for a write. A search or preview page may post its save to itself.
pub fn asks_to_write(request: &Request) -> bool {
    const WRITES: [&str; 7] = ["save", "confirm", "commit", "add", "create", "update", "delete"];
    request.fields.iter().any(|(name, value)| {
        let text = display(value);
        let is_a_flag =
            has_word(name, &["save"]) || (has_word(name, &["confirm", "confirmed"]) && !text.is_empty());
        let is_a_button = names_an_operation(name) || has_word(name, &["submit", "commit", "button", "btn"]);
        (is_a_flag && boolean(&text) != Some(false)) || (is_a_button && has_word(&text, &WRITES))
    })
}

/// Whether it takes something away: by its method, its address, its operation, a flag that is set,
/// or the name of the button that sent it.
pub fn deletes(request: &Request, button: &str) -> bool {
    let says_so = |name: &str| words(name).first().is_some_and(|word| DELETING.contains(&word.as_str()));
    let is_asked_by = |(field, value): &(String, serde_json::Value)| {
        let text = display(value);
        (has_word(field, &DELETING) && boolean(&text) == Some(true))
            || (names_an_operation(field) && says_so(&text))
    };
    let address = request.path.iter().rfind(|part| !part.is_empty()).map_or("", String::as_str);
    [request.method.as_str(), address, button].into_iter().any(says_so)
        || request.fields.iter().any(is_asked_by)
}

/// A request as messages name it.
pub fn label(request: &Request) -> String {
    let call = call_name(request).map(|name| format!(" ({name})")).unwrap_or_default();
    format!("{} /{}{call}", request.method, request.path.join("/"))
}

pub fn graphql_operation(request: &Request) -> Option<&str> {
    // An upload puts the call in a part named `operations`, and `application/graphql` is the bare document.
    let documents = [QUERY, "operations.query", super::WHOLE_BODY];
    documents.iter().find_map(|document| text(request, &format!("{document}.{OPERATION}")))
}

fn rpc_method(request: &Request) -> Option<&str> {
    let is_envelope = |name: &str| name == "jsonrpc" || name.starts_with("params.");
    let is_bare = request.fields.iter().all(|(name, _)| name == "method" || name == "id");
    text(request, "method").filter(|_| is_bare || request.fields.iter().any(|(name, _)| is_envelope(name)))
}

/// A persisted GraphQL operation is sent by name and hash, with no document.
fn persisted_operation(request: &Request) -> Option<&str> {
    text(request, "operationName").filter(|_| request.fields.iter().all(|(name, _)| name != QUERY))
}

/// The field's text, unless it is given twice.
fn text<'r>(request: &'r Request, field: &str) -> Option<&'r str> {
    let mut found = request.fields.iter().filter(|(name, _)| name == field);
    found.next().filter(|_| found.next().is_none())?.1.as_str()
}

fn names_a_read(name: &str) -> bool {
    let mut spaced = String::new();
    for c in name.rsplit(['.', '/', ':']).next().unwrap_or(name).chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_alphabetic) {
            spaced.push(' ');
        }
        spaced.extend(if c.is_alphabetic() { c } else { ' ' }.to_lowercase());
    }
    let words: Vec<_> = spaced.split_whitespace().collect();
    let says_so = match words.as_slice() {
        // A form asks the server how its other fields follow from a change.
        ["on", "change", ..] | [.., "get"] | ["name" | "web", "search" | "read", ..] => true,
        [first, ..] => READING.contains(first),
        [] => false,
    };
    says_so && !words.iter().any(|word| NOT_ONLY_READING.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::{Raw, parse};
    use serde_json::{Value, json};

    fn post(body: Value) -> Request {
        let body = body.to_string();
        parse(Raw { method: "POST", url: "http://a/api", body: body.as_bytes(), ..Raw::default() })
    }

    #[test]
    fn only_a_plain_name_of_a_read_is_one() {
        let call = |method| post(json!({"jsonrpc": "2.0", "method": method}));
        for method in
            ["visits.list", "getAllergies", "party.fields_view_get", "Patients/Search", "on_change_with"]
        {
            assert!(reads(&call(method)), "{method}");
        }
        let writes = [
            "markRead",
            "getOrCreate",
            "get_next_number",
            "search.delete",
            "findAndModify",
            "budget",
            "call",
        ];
        for method in writes {
            assert!(!reads(&call(method)), "{method}");
        }
        assert!(reads(&post(json!({"method": "call", "params": {"method": "read"}}))));
        assert!(!reads(&post(json!({"method": "get", "params": {"action": "write"}}))));
        assert!(!reads(&post(json!({"method": "get", "url": "http://hook"}))));
        assert!(!reads(&post(json!([{"id": 1, "method": "get"}, {"id": 2, "method": "drop"}]))));
    }

    #[test]
    fn a_document_is_judged_by_the_operation_that_will_run() {
        let both = "query A { a } mutation B { pay(cents: 5, to: {id: \"x\"}) { id } }";
        let operation = |body| graphql_operation(&post(body)).map(str::to_owned);
        assert_eq!(operation(json!({"query": both, "operationName": "A"})).as_deref(), Some("query"));
        assert_eq!(operation(json!({"query": both, "operationName": "B"})).as_deref(), Some("mutation pay"));
        assert_eq!(
            operation(json!({"query": "# query\nmutation { a: pay b: pay }"})).as_deref(),
            Some("mutation pay pay")
        );
        for unsure in [both, "mutation { ...F } fragment F on Mutation { pay }", "{ a", &"{a".repeat(5000)] {
            assert!(!reads(&post(json!({"query": unsure}))) && operation(json!({"query": unsure})).is_none());
        }
        let fields = post(json!({"query": both, "operationName": "B"})).fields;
        assert!(fields.contains(&("query.pay.to.id".to_owned(), json!("x"))));
    }
}
