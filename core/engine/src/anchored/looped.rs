//! The reference's `for-each` bundle: a graph that is one loop, around a subflow with the steps.

use oaf_model::workflow::ForEach;
use serde_json::{Map, Value, json};

const BODY: &str = "loop_body";

/// If the graph is such a loop, puts its body in its place and says so in `for_each`.
pub(super) fn unwrap(raw: &mut Value) {
    let states = &raw["program"]["states"];
    let entry = &states[raw["program"]["entry"].as_str().unwrap_or_default()];
    let ends_well = |way: &Value| {
        let next = &states[way["target"].as_str().unwrap_or_default()];
        way["guard"].is_null()
            && next["kind"] == "terminal"
            && next.get("outcome").is_none_or(|it| it == "success")
    };
    let is_all = entry["transitions"].as_array().is_none_or(|ways| ways.iter().all(ends_well));
    let (spec, is_plain) = (&entry["loop"], entry["kind"] == "loop" && entry["on_exception"].is_null());
    let body = raw["subflows"][spec["body"].as_str().unwrap_or_default()].clone();
    if !(is_all && is_plain && body.is_object()) {
        return;
    }
    let own = json!({"relation": spec["relation"], "max_iterations": spec["max_iterations"].as_u64().unwrap_or(1000)});
    if raw["for_each"].is_null() {
        raw["for_each"] = own;
    }
    raw["program"] = body;
}

/// The reverse. A release that knows no `for_each` refuses the loop, where it would run plain steps once.
pub fn wrap_in_a_loop(raw: &mut Value, own: &ForEach) {
    let done = json!({"id": "done", "kind": "terminal", "outcome": "success"});
    let mut body = raw["program"].take();
    if !body.is_object() {
        let (mut states, mut next) = (Map::from_iter([("done".to_owned(), done.clone())]), "done".to_owned());
        for (at, step) in
            raw["steps"].as_array().into_iter().flatten().enumerate().collect::<Vec<_>>().into_iter().rev()
        {
            let id = format!("s{at}");
            states.insert(
                id.clone(),
                json!({"id": id, "kind": "action", "step": step, "transitions": [{"target": next}]}),
            );
            next = id;
        }
        body = json!({"entry": next, "states": states});
    }
    let spec = json!({"relation": own.relation, "body": BODY, "max_iterations": own.max_iterations});
    let each = json!({"id": "loop", "kind": "loop", "loop": spec, "transitions": [{"target": "done"}]});
    raw["program"] = json!({"entry": "loop", "states": {"loop": each, "done": done}});
    raw["subflows"] = json!({BODY: body});
}
