//! What a repair changes. It reads the files as plain JSON and names only what is harmless, so that a
//! field which this code has never heard of counts as a weakening.

use super::align::counterparts;
use oaf_model::config::Deployment;
use oaf_model::workflow::Step;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// These only say where a control is. What is then checked, sent and read back stays as it was.
const SIGNALS: [&str; 14] = [
    "role", "test_id", "id", "field", "value", "name", "link", "section", "region", "class", "path", "form",
    "icon", "kind",
];
const MOST_VALUE_CHARS: usize = 600;

/// One bundle, as its files have it.
pub struct Side {
    pub workflow: Value,
    pub deploy: Value,
    /// The hash of each other file, by its name.
    pub files: BTreeMap<String, String>,
}

/// A difference that is known to leave every check in force.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// Empty if it is not a step's.
    pub step_id: String,
    pub field: String,
    pub detail: String,
}

/// Any other difference. An approval must name its `id`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Weakening {
    pub id: String,
    pub dimension: Dimension,
    pub step_id: String,
    pub field: String,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Dimension {
    /// Which record is chosen, and how it is confirmed.
    Identity,
    /// What the save must carry, and what is read back.
    Effect,
    /// What is done in the app, or something unknown.
    Risk,
    Environment,
    /// What stops a run, and who may let it go on.
    Policy,
}

enum Ruling {
    /// Differs between any two compilations, or is the demonstration's data.
    Unsaid,
    Harmless,
    Weakens(Dimension),
}

use Dimension::*;
use Ruling::*;

struct Difference<'v> {
    path: Vec<String>,
    old: &'v Value,
    new: &'v Value,
}

#[derive(Default)]
struct Findings {
    changes: Vec<Change>,
    weakenings: Vec<Weakening>,
}

pub fn compare(prior: &Side, proposed: &Side) -> (Vec<Change>, Vec<Weakening>) {
    let mut found = Findings::default();
    let (old_steps, mut workflow) = (steps(&prior.workflow), proposed.workflow.clone());
    let (own_steps, pairs) = (steps(&proposed.workflow), counterparts(old_steps, steps(&proposed.workflow)));
    // Whatever refers to a step must be read as referring to its counterpart.
    let renamed = |(step, pair): (&Value, &Option<usize>)| {
        (
            id(step).to_owned(),
            pair.map_or_else(|| format!("new {}", id(step)), |at| id(&old_steps[at]).into()),
        )
    };
    rename(&mut workflow, &own_steps.iter().zip(&pairs).map(renamed).collect());
    let is_fenced = !workflow["traffic"]["save"].is_null();
    for ((new, own), pair) in steps(&workflow).iter().zip(own_steps).zip(&pairs) {
        let Some(old) = pair.map(|at| &old_steps[at]) else {
            found.whole_step(id(own), "added", new);
            continue;
        };
        for one in differences(old, new) {
            found.note(id(own), "", of_step(&one, old, is_fenced), &one);
        }
    }
    for (_, old) in old_steps.iter().enumerate().filter(|(at, _)| !pairs.contains(&Some(*at))) {
        found.whole_step(id(old), "removed", old);
    }
    for one in differences(&prior.workflow, &workflow) {
        found.note("", "", of_workflow(&one), &one);
    }
    let read = |side: &Side| {
        let read = serde_json::from_value::<Deployment>(side.deploy.clone()).ok();
        read.map(|it| Deployment { deploy_format: 0, ..it })
    };
    let means_the_same = read(prior).is_some() && read(prior) == read(proposed);
    for one in differences(&prior.deploy, &proposed.deploy) {
        let ruling = if means_the_same && one.new.is_null() { Unsaid } else { of_deployment(&one) };
        found.note("", "deploy.yaml ", ruling, &one);
    }
    for one in differences(&json!(prior.files), &json!(proposed.files)) {
        found.note("", "file ", Weakens(Risk), &one);
    }
    for one in found.weakenings.iter_mut().filter(|one| one.field == "param_specs") {
        one.detail += "; with other parameters, a used request id is refused, and a worklist row without a key looks new";
    }
    (found.changes, found.weakenings)
}

fn of_step(one: &Difference, step: &Value, is_fenced: bool) -> Ruling {
    let times = |value: &Value, mark: char| value.as_str().unwrap_or_default().matches(mark).count();
    match one.keys().as_slice() {
        ["id"] => Unsaid,
        ["text"] if step["param"].is_string() && step["widget"].is_null() => Unsaid,
        ["intent" | "field_label" | "actor" | "timeout_s"] | ["hover", ..] => Harmless,
        ["shows" | "form"] if is_within(one.old, one.new) => Harmless,
        ["target", "look_alikes"] if !one.new.is_null() => Harmless,
        ["target", "row", "pager", ..] => Harmless,
        // A name with a parameter in it chooses the record.
        ["target", _] if times(one.old, '{') > 0 => Weakens(Identity),
        ["target", "name"] if times(one.new, '*') > times(one.old, '*') => Weakens(Identity),
        // Only the fence can tell a wrong button from the save, before it is too late.
        ["target", "name" | "icon" | "value"] if step["risk"] == "irreversible" && !is_fenced => {
            Weakens(Risk)
        }
        ["target", signal] if SIGNALS.contains(signal) => Harmless,
        ["target", "question" | "modals"] | ["dialog", ..] => Weakens(Policy),
        ["target" | "shows", ..] => Weakens(Identity),
        ["effects" | "audit" | "form" | "traffic" | "adds" | "undoes", ..] => Weakens(Effect),
        _ => Weakens(Risk),
    }
}

fn of_workflow(one: &Difference) -> Ruling {
    match one.keys().as_slice() {
        ["steps" | "manifest" | "created_at" | "schema_version" | "program_format", ..] => Unsaid,
        ["params", ..] | ["param_specs", _, "example"] => Unsaid,
        ["name" | "recording_id" | "notes" | "viewport", ..] => Harmless,
        ["banners"] if is_within(one.new, one.old) => Harmless,
        ["banners" | "origin", ..] => Weakens(Policy),
        ["param_specs", ..] => Weakens(Identity),
        ["traffic" | "undo_steps", ..] => Weakens(Effect),
        ["window", ..] => Weakens(Environment),
        _ => Weakens(Risk),
    }
}

fn of_deployment(one: &Difference) -> Ruling {
    match one.keys().as_slice() {
        ["deploy_format"] => Unsaid,
        ["name"] | ["backend", "headed" | "viewport", ..] => Harmless,
        ["effects" | "fence", ..] => Weakens(Effect),
        ["backend", ..] => Weakens(Environment),
        _ => Weakens(Policy),
    }
}

impl Findings {
    /// The weakenings of one field of one step are acknowledged together.
    fn note(&mut self, step_id: &str, file: &str, ruling: Ruling, one: &Difference) {
        let field = format!("{file}{}", one.path.first().map_or("", String::as_str));
        let detail = format!("{file}{}", one.in_words());
        match ruling {
            Unsaid => {}
            Harmless => self.changes.push(Change { step_id: step_id.to_owned(), field, detail }),
            Weakens(dimension) => {
                let is_it = |it: &&mut Weakening| {
                    it.step_id == step_id && it.field == field && it.dimension == dimension
                };
                match self.weakenings.iter_mut().find(is_it) {
                    Some(earlier) => earlier.detail += &format!("; {detail}"),
                    None => self.weaken(dimension, step_id, field, detail),
                }
            }
        }
    }

    fn whole_step(&mut self, step_id: &str, what: &str, step: &Value) {
        let plain = json!(Step::default());
        let mut detail = format!("the step is {what}: {}", shown(&step["intent"]));
        for one in differences(&plain, step) {
            if matches!(of_step(&one, step, true), Weakens(_)) {
                detail += &format!("; its {} is {}", one.path.join("."), shown(one.new));
            }
        }
        let confirms = !(step["shows"].is_null() && step["target"]["row"].is_null());
        let dimension = if what == "removed" && confirms { Identity } else { Risk };
        self.weaken(dimension, step_id, "step".to_owned(), detail);
    }

    fn weaken(&mut self, dimension: Dimension, step_id: &str, field: String, detail: String) {
        let id = format!("w{}", self.weakenings.len() + 1);
        self.weakenings.push(Weakening { id, dimension, step_id: step_id.to_owned(), field, detail });
    }
}

impl Difference<'_> {
    fn keys(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    fn in_words(&self) -> String {
        let path = self.path.join(".");
        let only = |of: &Value, other: &Value| -> Vec<String> {
            items(of).iter().filter(|item| !items(other).contains(item)).map(shown).collect()
        };
        let parts = [("loses", only(self.old, self.new)), ("gains", only(self.new, self.old))];
        let parts = parts.iter().filter(|(_, items)| !items.is_empty());
        let parts: Vec<_> = parts.map(|(verb, items)| format!("{verb} {}", items.join(", "))).collect();
        match parts.is_empty() {
            true => format!("{path} was {} and is {}", shown(self.old), shown(self.new)),
            false => format!("{path} {}", parts.join(" and ")),
        }
    }
}

/// The innermost values that differ. A missing member is null.
fn differences<'v>(old: &'v Value, new: &'v Value) -> Vec<Difference<'v>> {
    fn descend<'v>(path: Vec<String>, old: &'v Value, new: &'v Value, out: &mut Vec<Difference<'v>>) {
        let within = |key: String| [path.clone(), vec![key]].concat();
        let is_a_set =
            path.last().is_some_and(|key| ["look_alikes", "form", "steps"].contains(&key.as_str()));
        match (old, new) {
            _ if old == new => {}
            (Value::Object(was), Value::Object(is)) => {
                for key in was.keys().chain(is.keys()).collect::<BTreeSet<_>>() {
                    descend(within(key.clone()), &old[key], &new[key], out);
                }
            }
            (Value::Array(was), Value::Array(is)) if was.len() == is.len() && !is_a_set => {
                for (at, (old, new)) in was.iter().zip(is).enumerate() {
                    descend(within(at.to_string()), old, new, out);
                }
            }
            _ => out.push(Difference { path, old, new }),
        }
    }
    let mut out = Vec::new();
    descend(Vec::new(), old, new, &mut out);
    out
}

fn rename(value: &mut Value, ids: &BTreeMap<String, String>) {
    match value {
        Value::String(text) => {
            if let Some(other) = ids.get(text.as_str()) {
                text.clone_from(other);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, ids)),
        Value::Object(members) => {
            for (key, mut member) in std::mem::take(members) {
                rename(&mut member, ids);
                members.insert(ids.get(&key).cloned().unwrap_or(key), member);
            }
        }
        _ => {}
    }
}

fn shown(value: &Value) -> String {
    let text = value.to_string();
    // An address may carry a password or a token.
    let text = match text.split_once("://") {
        Some((head, rest)) if rest.contains(['@', '?']) => format!("{head}://… (see the file)"),
        _ => text,
    };
    match text.char_indices().nth(MOST_VALUE_CHARS) {
        _ if value.is_null() => "absent".to_owned(),
        Some((end, _)) => format!("{}… (see the file)", &text[..end]),
        None => text,
    }
}

fn is_within(few: &Value, all: &Value) -> bool {
    items(few).iter().all(|item| items(all).contains(item))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[][..], Vec::as_slice)
}

fn steps(workflow: &Value) -> &[Value] {
    items(&workflow["steps"])
}

fn id(step: &Value) -> &str {
    step["id"].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn side(edit: impl FnOnce(&mut Value)) -> Side {
        let mut workflow = json!({"traffic": {"save": {"path": "/save"}}, "steps": [
            {"id": "s0", "action": "click", "target": {"name": "Open", "row": {"keys": ["member"]}}},
            {"id": "s1", "action": "type", "param": "note", "text": "a", "target": {"name": "Note"}},
            {"id": "s2", "action": "click", "risk": "irreversible", "target": {"name": "Save"},
             "form": ["s1"], "shows": ["member"], "effects": [{"match": {"note": "x"}}]},
        ]});
        edit(&mut workflow);
        Side { workflow, deploy: json!({"backend": {"url": "http://a"}}), files: BTreeMap::new() }
    }

    fn weakened(proposed: &Side) -> Vec<Dimension> {
        compare(&side(|_| ()), proposed).1.iter().map(|one| one.dimension).collect()
    }

    #[test]
    fn a_new_name_and_new_numbers_weaken_nothing() {
        let proposed = side(|it| {
            (it["steps"][1]["id"], it["steps"][1]["text"]) = (json!("s7"), json!("b"));
            (it["steps"][2]["form"], it["steps"][2]["target"]["name"]) = (json!(["s7"]), json!("Submit"));
        });
        let (changes, weakenings) = compare(&side(|_| ()), &proposed);
        assert_eq!((changes.len(), weakenings.len()), (1, 0));
    }

    #[test]
    fn every_other_difference_is_a_weakening() {
        assert_eq!(weakened(&side(|it| it["steps"][2]["shows"] = json!([]))), [Identity]);
        assert_eq!(weakened(&side(|it| it["steps"][0]["target"]["row"] = Value::Null)), [Identity]);
        assert_eq!(weakened(&side(|it| it["steps"][2]["effects"][0]["match"] = json!({}))), [Effect]);
        assert_eq!(weakened(&side(|it| it["steps"][2]["form"] = json!(["s0"]))), [Effect]);
        assert_eq!(weakened(&side(|it| it["steps"][1]["invented_later"] = json!(1))), [Risk]);
        assert_eq!(weakened(&side(|it| it["invented_later"] = json!({}))), [Risk]);
        assert_eq!(weakened(&side(|it| drop(it["steps"].as_array_mut().unwrap().remove(0)))), [Identity]);
        assert_eq!(
            weakened(&Side { deploy: json!({"backend": {"url": "http://b"}}), ..side(|_| ()) }),
            [Environment]
        );
        assert_eq!(
            weakened(&Side { files: [("more.json".into(), "00".into())].into(), ..side(|_| ()) }),
            [Risk]
        );
    }
}
