//! The task: find a member, add a note, and in the longer program a memo too.

use oaf_model::workflow::Workflow;
use serde_json::{Value, json};

pub const APP: &str = "http://app.test";
/// The name of each save's parameter, field, address and table.
pub const SAVES: [&str; 2] = ["note", "memo"];

pub fn program(saves: usize) -> Workflow {
    let mut steps = vec![enter("member", &json!([])), step("find", "click", "button", &json!([]))];
    let shows = json!([{"what": {"key": {"param": "member"}}, "places": [{"tag": "h1", "id": "record", "path": "body>h1"}]}]);
    for name in SAVES.into_iter().take(saves) {
        let (member, text) = (json!({"param": "member"}), json!({"param": name}));
        let mut save = step(&format!("save {name}"), "click", "button", &shows);
        save["risk"] = "irreversible".into();
        save["form"] = json!([name]);
        save["audit"] = json!({"allowed": []});
        save["effects"] = json!([{
            "kind": "record_written", "table": name, "match": {"member": member, "text": text},
            "count_new_only": true, "keyed_by": ["member"], "timeout_s": 0.2,
        }]);
        save["traffic"] = json!({"save": {"method": "POST", "path": format!("/{name}"), "carries": [
            {"at": {"field": "member"}, "holds": {"value": member}, "identity": true},
            {"at": {"field": "text"}, "holds": {"value": text}},
        ]}});
        steps.extend([enter(name, &shows), save]);
    }
    let program = json!({"name": "simulated", "traffic": steps[3]["traffic"], "steps": steps});
    serde_json::from_value(program).expect("the program is well formed")
}

fn enter(param: &str, shows: &Value) -> Value {
    let mut step = step(param, "type", "textbox", shows);
    step["param"] = param.into();
    step
}

fn step(name: &str, action: &str, role: &str, shows: &Value) -> Value {
    let target = json!({"role": role, "id": name.replace(' ', "-"), "name": name});
    json!({"id": name, "intent": name, "action": action, "timeout_s": 10.0, "target": target, "shows": shows})
}
