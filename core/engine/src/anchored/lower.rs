//! Reads the reference's steps as ours, one for one. Whatever cannot be honoured is refused by name.

use super::is_a_press;
use super::limits::{self, Pictures};
use crate::text::quoted;
use oaf_model::anchor::{Anchor, Anchored, OnUnmet, Predicate};
use oaf_model::check::{Effect, Risk};
use oaf_model::workflow::{Action, ParamSpec, Step, Workflow};
use oaf_model::{Params, parse};
use serde_json::{Value, json};

/// Holds the key of a bundle's hashed identities, when the bundle does not.
pub const SALT_VARIABLE: &str = "OPENADAPT_FLOW_IDENTITY_SALT";
const STEP_TIMEOUT_S: f64 = 10.0;
const UNSUPPORTED_OF_WORKFLOW: [&str; 2] = ["encrypted", "guard_sources"];
const UNSUPPORTED_OF_STEP: [&str; 3] = ["read", "read_gate", "target_param"];
/// Leaving these out can only make a run stop sooner.
const UNUSED_OF_WORKFLOW: [&str; 2] = ["interstitials", "undo_steps"];

/// Whether a parsed `workflow.json` is in the reference's own format.
pub fn is_anchored(raw: &Value) -> bool {
    raw["program_format"].as_u64().unwrap_or(0) == 0
}

/// `file` gives a template by its path, and `salt` is [`SALT_VARIABLE`].
pub fn lower(raw: &Value, file: &dyn Fn(&str) -> Vec<u8>, salt: &str) -> Result<Workflow, String> {
    let mut raw = without_nulls(raw);
    super::looped::unwrap(&mut raw);
    let mut refused: Vec<_> = UNSUPPORTED_OF_WORKFLOW
        .iter()
        .filter(|key| is_set(&raw[key]))
        .map(|key| format!("`{key}`"))
        .collect();
    let surfaces = list(&raw["surfaces"]).iter().map(|surface| &surface["kind"]).chain([&raw["surface"]]);
    let desktop =
        surfaces.filter_map(Value::as_str).filter(|kind| !["web", "browser", "page"].contains(kind));
    refused.extend(desktop.map(|kind| format!("the surface {}", quoted(kind))));
    if raw["origin"] == "agent_run" {
        refused.push("`origin: agent_run` (a draft that nobody has admitted)".to_owned());
    }
    if raw["schema_version"].as_u64().is_some_and(|version| version > 2) {
        refused.push("a `schema_version` above 2".to_owned());
    }
    let written = in_order(&raw).unwrap_or_else(|what| {
        refused.push(what);
        Vec::new()
    });
    limits::check_step_count(written.len())?;
    let popups: Vec<_> = written.iter().flat_map(|step| list(&step["opens"])).collect();
    refused.extend(written.iter().flat_map(|step| unsupported(step, !popups.is_empty())));
    if !refused.is_empty() {
        return Err(format!("it has {}, which this release cannot run", refused.join(", ")));
    }

    raw.as_object_mut().ok_or("expected an object")?.retain(|key, _| key != "steps" && key != "manifest");
    let mut workflow: Workflow = parse::typed(raw.clone()).map_err(|why| why.0)?;
    let mut pictures = Pictures::new(file);
    for step in &written {
        let id = step["id"].as_str().unwrap_or_default();
        if id.is_empty() || workflow.steps.iter().any(|other| other.id == id) {
            return Err(format!("each step needs an id of its own, and {} is not one", quoted(id)));
        }
        let mut step = lower_step(step, &workflow.params).map_err(|why| format!("in {id}, {why}"))?;
        if let Some(anchored) = &mut step.anchored {
            load(anchored, &mut pictures, salt).map_err(|why| format!("in {id}, {why}"))?;
        }
        if step.effects.iter().any(is_no_check) {
            workflow.notes.push(format!("{id} has a draft or on-screen check, which is no record check."));
            step.effects.retain(|effect| !is_no_check(effect));
        }
        workflow.steps.push(step);
    }
    let unused = UNUSED_OF_WORKFLOW.iter().filter(|key| is_set(&raw[key]));
    workflow.notes.extend(unused.map(|key| format!("The bundle's `{key}` are not used.")));
    declare_params(&mut workflow);
    choose_the_save(&mut workflow.steps, raw["minimum_readback"].as_str())?;
    mark_fields(&mut workflow.steps);
    Ok(workflow)
}

fn mark_fields(steps: &mut [Step]) {
    for at in 1..steps.len() {
        let is_before_typing = steps[at].enters_a_value() && !steps[at - 1].saves();
        if let Some(Anchored { anchor: Some(anchor), may_write, .. }) = steps[at - 1].anchored.as_deref_mut()
        {
            anchor.is_a_field = is_before_typing && !*may_write;
        }
    }
}

/// Every step of a parsed `workflow.json`, in its list and in its graph.
pub fn steps_mut(raw: &mut Value) -> Vec<&mut Value> {
    let mut steps = Vec::new();
    for (key, value) in raw.as_object_mut().into_iter().flatten() {
        if key == "steps" {
            steps.extend(value.as_array_mut().into_iter().flatten());
        } else if key == "program" {
            let states = value.get_mut("states").and_then(Value::as_object_mut).into_iter().flatten();
            steps.extend(states.filter_map(|(_, state)| state.get_mut("step")));
        }
    }
    steps.retain(|step| step.is_object());
    steps
}

/// The list of steps, or those of a graph that is one straight line.
fn in_order(raw: &Value) -> Result<Vec<Value>, String> {
    let Some(states) = raw["program"]["states"].as_object() else { return Ok(list(&raw["steps"]).to_vec()) };
    let (mut steps, mut next) = (Vec::new(), &raw["program"]["entry"]);
    for _ in 0..=states.len() {
        let id = next.as_str().unwrap_or_default();
        let state = states.get(id).ok_or_else(|| format!("a way to the missing state {}", quoted(id)))?;
        match state["kind"].as_str().unwrap_or_default() {
            "terminal" if state.get("outcome").is_none_or(|outcome| outcome == "success") => {
                return Ok(steps);
            }
            "action" if is_set(&state["on_exception"]) => return Err(format!("`on_exception` in {id}")),
            "action" => steps.push(state["step"].clone()),
            "terminal" => return Err(format!("a graph that ends in a halt at {id}")),
            kind => return Err(format!("a {kind} state ({id})")),
        }
        match list(&state["transitions"]) {
            [] => return Ok(steps),
            [only] if !is_set(&only["guard"]) => next = &only["target"],
            _ => return Err(format!("a branch after {id}")),
        }
    }
    Err("a loop in its graph".to_owned())
}

fn unsupported(step: &Value, has_popups: bool) -> Vec<String> {
    let action = step["action"].as_str().unwrap_or_default();
    // The surface follows a popup as it opens and closes, so switching to one is only a wait.
    let is_known = ["click", "double_click", "type", "select_option", "key", "hotkey", "wait", "scroll"]
        .contains(&action)
        || (action == "switch_surface" && has_popups);
    let gates = list(&step["expect"]).iter().filter_map(|check| check["kind"].as_str());
    let names = (UNSUPPORTED_OF_STEP.into_iter().filter(|key| is_set(&step[key]) && *key != action))
        .chain((!is_known).then_some(action))
        .chain(gates.filter(|kind| *kind == "no_duplicate_candidate"));
    names.map(|name| format!("`{name}` in {}", step["id"].as_str().unwrap_or_default())).collect()
}

fn lower_step(written: &Value, params: &Params) -> Result<Step, String> {
    let mut anchored: Anchored = parse::typed(written.clone()).map_err(|why| why.0)?;
    let distance = |key: &str| written[key].as_i64().and_then(|by| i32::try_from(by).ok()).unwrap_or(0);
    let action = match written["action"].as_str().unwrap_or_default() {
        "hotkey" => "key",
        "scroll" | "wait" | "switch_surface" => {
            anchored.scroll = Some([distance("scroll_dx"), distance("scroll_dy")]);
            "key"
        }
        action => action,
    };
    let mut ours = json!({"action": action, "timeout_s": STEP_TIMEOUT_S});
    for key in
        "id intent text param secret field_label key modifiers dialog risk timeout_s effects audit api_binding".split(' ')
    {
        if let Some(value) = written.get(key) {
            ours[key] = value.clone();
        }
    }
    let mut step: Step = parse::typed(ours).map_err(|why| why.0)?;
    crate::direct::adopt_checks(&mut step);
    if let Some(dialog) = &mut step.dialog {
        let pattern = written["dialog"]["message_pattern"].as_str().map(wildcards);
        let named = pattern.or_else(|| (!dialog.message.is_empty()).then(|| Some(dialog.message.clone())));
        dialog.message = named.flatten().ok_or("the dialog's message is not plain text with gaps")?;
    }
    match (step.action, &anchored.anchor) {
        (Action::Click | Action::DoubleClick, None) => return Err("a click has no anchor".to_owned()),
        (Action::Key, _) if anchored.scroll.is_none() => split_chord(&mut step)?,
        _ => {}
    }
    if let Some(Anchor { structural, ocr_text, .. }) = &anchored.anchor {
        let names = [&structural.name, ocr_text, &structural.selector];
        step.target.name = names.into_iter().find(|name| !name.is_empty()).cloned().unwrap_or_default();
        // The reference calls every input a textbox, even one that submits its form.
        let is_a_button = step.saves() && !step.enters_a_value() && structural.role == "textbox";
        step.target.role = if is_a_button { "button".to_owned() } else { structural.role.clone() };
    }
    super::literals::bind_params(&mut step.effects, params);
    anchored.may_write = step.saves();
    Ok(Step { anchored: Some(Box::new(anchored)), ..step })
}

/// `Control+a` as a key and its modifiers, named as in `KeyboardEvent.key`.
fn split_chord(step: &mut Step) -> Result<(), String> {
    let chord = step.key.take().filter(|key| !key.is_empty()).ok_or("a key step has no key")?;
    let cut = chord.strip_suffix('+').unwrap_or(&chord).rfind('+');
    let (held, key) = cut.map_or(("", chord.as_str()), |at| (&chord[..at], &chord[at + 1..]));
    let named = |name: &str| match name.to_lowercase().as_str() {
        "controlormeta" if cfg!(target_os = "macos") => "Meta".to_owned(),
        "ctrl" | "control" | "controlormeta" => "Control".to_owned(),
        "cmd" | "command" | "meta" | "win" | "super" => "Meta".to_owned(),
        "alt" | "option" => "Alt".to_owned(),
        "shift" => "Shift".to_owned(),
        "enter" | "return" => "Enter".to_owned(),
        "esc" | "escape" => "Escape".to_owned(),
        "tab" => "Tab".to_owned(),
        "space" => " ".to_owned(),
        _ => name.to_owned(),
    };
    let held = step.modifiers.iter().map(String::as_str).chain(held.split('+'));
    step.modifiers = held.filter(|name| !name.is_empty()).map(named).collect();
    step.key = Some(named(key));
    Ok(())
}

/// The reference's regular expression for a dialog's message, as a pattern for [`crate::text::fits`].
fn wildcards(regex: &str) -> Option<String> {
    let (mut pattern, mut rest) = (String::new(), regex.chars());
    while let Some(next) = rest.next() {
        let (gap, literal) = match next {
            '\\' => rest.next().map(|escaped| (escaped == 'd', escaped))?,
            '[' | '(' | '{' | '|' | '?' | '+' | '*' | '^' | '$' => return None,
            other => (other == '.', other),
        };
        if gap {
            rest.next().filter(|repeat| ['+', '*'].contains(repeat))?;
        }
        pattern.push(if gap { '*' } else { literal });
    }
    Some(pattern)
}

fn anchors_mut(anchored: &mut Anchored) -> Vec<&mut Anchor> {
    let mut anchors: Vec<_> = anchored.anchor.iter_mut().collect();
    let of_guard = anchored.guard.iter_mut().map(|guard| &mut guard.predicate);
    let mut predicates: Vec<&mut Predicate> = anchored.wait_until.iter_mut().chain(of_guard).collect();
    while let Some(predicate) = predicates.pop() {
        anchors.extend(&mut predicate.anchor);
        predicates.extend(&mut predicate.operands);
    }
    anchors
}

fn load(anchored: &mut Anchored, pictures: &mut Pictures, salt: &str) -> Result<(), String> {
    for check in &mut anchored.expect {
        limits::check_places(check.region.into_iter().flatten())?;
        check.template_png = pictures.take(&check.template)?;
    }
    anchors_mut(anchored).into_iter().try_for_each(|anchor| load_anchor(anchor, pictures, salt))
}

fn load_anchor(anchor: &mut Anchor, pictures: &mut Pictures, salt: &str) -> Result<(), String> {
    limits::check_places(limits::places(anchor))?;
    anchor.template_png = pictures.take(&anchor.template)?;
    anchor.identifier_png = pictures.take(&anchor.identifier_crop)?;
    let stored = &anchor.identity_template.salt;
    anchor.identity_template.key = match stored.is_empty() {
        true => salt.into(),
        false => hex::decode(stored).unwrap_or_else(|_| stored.as_bytes().to_vec()),
    };
    Ok(())
}

fn is_no_check(effect: &Effect) -> bool {
    effect.needs_operator_confirmation || effect.readback.is_some()
}

fn declare_params(workflow: &mut Workflow) {
    let Workflow { params, param_specs, secret_params, steps, .. } = workflow;
    for step in steps.iter_mut() {
        let Some(name) = &step.param else { continue };
        step.secret |= secret_params.contains(name);
        if step.secret && !secret_params.contains(name) {
            secret_params.push(name.clone());
        }
    }
    let examples = param_specs.iter().filter_map(|(name, spec)| Some((name, spec.example.as_ref()?)));
    for (name, example) in examples {
        params.entry(name.clone()).or_insert_with(|| example.clone());
    }
    for name in params.keys().chain(steps.iter().filter_map(|step| step.param.as_ref())) {
        param_specs.entry(name.clone()).or_insert_with(|| ParamSpec {
            name: name.clone(),
            kind: Default::default(),
            example: params.get(name).cloned(),
            required: true,
            choices: Vec::new(),
        });
    }
    params.retain(|name, _| !secret_params.contains(name));
    param_specs.retain(|name, _| !secret_params.contains(name));
}

/// Leaves one step irreversible: the one with record checks, else the last that the bundle calls so.
fn choose_the_save(steps: &mut [Step], minimum_readback: Option<&str>) -> Result<(), String> {
    let checked: Vec<_> = (0..steps.len()).filter(|at| !steps[*at].effects.is_empty()).collect();
    if let [first, second, ..] = checked[..] {
        let (first, second) = (&steps[first].id, &steps[second].id);
        return Err(format!("it has record checks on both {first} and {second}, and a run saves only once"));
    }
    let first_entry = steps.iter().position(Step::enters_a_value);
    let last = |from: usize, test: &dyn Fn(&Step) -> bool| (from..steps.len()).rfind(|at| test(&steps[*at]));
    let only_moves_on =
        |step: &Step| ["next", "continue", "cancel"].contains(&step.target.name.to_lowercase().as_str());
    let save = (checked.first().copied())
        .or_else(|| last(first_entry?, &|step| step.saves() && !only_moves_on(step)))
        .or_else(|| last(first_entry?, &Step::saves))
        // Its label has no English word for saving.
        .or_else(|| last(first_entry?, &is_a_press))
        .or_else(|| last(0, &Step::saves));
    for (at, step) in steps.iter_mut().enumerate() {
        step.risk = if Some(at) == save { Risk::Irreversible } else { Risk::Reversible };
        let Some(anchored) = step.anchored.as_mut().filter(|_| Some(at) == save) else { continue };
        anchored.weakest_tier = minimum_readback.map(|name| if name == "separate_session" { 2 } else { 1 });
        let may_be_skipped = anchored.guard.as_ref().is_some_and(|guard| guard.on_unmet == OnUnmet::Skip);
        if may_be_skipped || anchored.scroll.is_some() || step.enters_a_value() {
            return Err(format!("its save, {}, must be a click or a key that is never skipped", step.id));
        }
    }
    Ok(())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn is_set(value: &Value) -> bool {
    ![Value::Null, json!(false), json!([]), json!({})].contains(value)
}

pub(super) fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        Value::Object(members) => {
            let set = members.iter().filter(|(_, member)| !member.is_null());
            set.map(|(key, member)| (key.clone(), without_nulls(member))).collect()
        }
        other => other.clone(),
    }
}
