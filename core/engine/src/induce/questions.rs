//! What one demonstration leaves open, as questions with a few answers each.

use super::demo::{is_an_answer, is_asked};
use super::params::{free, slug};
use crate::text::quoted;
use oaf_model::check::{Form, ValueExpr};
use oaf_model::workflow::{Action, ParamKind, ParamSpec, Step, When, Workflow};
use serde_json::{Value, json};

const PARAMETER: &str = "parameter_candidate";
const ABSENT: &str = "absent_result";
const DIALOG: &str = "optional_dialog";

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Question {
    /// `KIND:STEP`
    pub id: String,
    pub kind: &'static str,
    pub step_id: String,
    pub prompt: String,
    /// Each a key and what it means. The first is what the program does now.
    pub options: Vec<(&'static str, &'static str)>,
    /// Left open, it could make every run save something that was not meant.
    pub consequential: bool,
}

/// Those that have not been answered, in the order of the steps.
pub fn questions(program: &Workflow) -> Vec<Question> {
    let mut all = Vec::new();
    for (at, step) in program.steps.iter().enumerate().filter(|(_, step)| !step.implied) {
        let mut ask = |kind, prompt: String, options: &[(&'static str, &'static str)], consequential| {
            let (id, step_id) = (format!("{kind}:{}", step.id), step.id.clone());
            all.push(Question { id, kind, step_id, prompt, options: options.to_vec(), consequential });
        };
        if let Some(text) = fixed_text(step) {
            let signs_in = program.steps[at..].iter().take(3).any(|later| later.secret);
            ask(
                PARAMETER,
                format!(
                    "Is {} in {} the same in every run?",
                    quoted(text),
                    quoted(step.field_label.as_deref().unwrap_or_default())
                ),
                &[("fixed", "yes, always type that"), ("param", "no, each run gives it")],
                !signs_in && program.steps[at..].iter().any(Step::saves),
            );
        }
        if step.target.row.is_some() && !step.enters_a_value() {
            let prompt = format!("What if no row, or several, fit the step to {}?", step.intent);
            ask(
                ABSENT,
                prompt,
                &[("halt", "stop, and list the rows"), ("ask", "stop, for a person to settle")],
                false,
            );
        }
        if step.when.is_none() && is_asked(step) && is_an_answer(step) && !step.saves() {
            let prompt = format!("Does every record get the dialog {}?", quoted(&step.target.question));
            ask(
                DIALOG,
                prompt,
                &[("always", "yes, stop if it does not come"), ("sometimes", "no, answer it if it comes")],
                false,
            );
        }
    }
    all.retain(|question| !program.notes.iter().any(|note| note.starts_with(&answered(&question.id))));
    all
}

fn answered(id: &str) -> String {
    format!("The question {id} was answered")
}

fn fixed_text(step: &Step) -> Option<&String> {
    step.text.as_ref().filter(|text| step.action == Action::Type && step.param.is_none() && !text.is_empty())
}

/// Changes the program as the answer asks, and notes it there. The error says why it cannot.
pub fn answer(program: &mut Workflow, question: &Question, key: &str) -> Result<(), String> {
    let Question { id, kind, step_id, options, .. } = question;
    let at =
        program.steps.iter().position(|step| step.id == *step_id).ok_or(format!("{id} names no step"))?;
    // The reference takes these two, and stops all the same. No record is ever chosen by a guess.
    let key = if *kind == ABSENT && ["newest", "compare"].contains(&key) { "halt" } else { key };
    if options.iter().all(|(known, _)| *known != key) {
        let keys = Vec::from_iter(options.iter().map(|(key, _)| *key)).join(" or ");
        return Err(format!("the answer to {id} must be {keys}, not {}", quoted(key)));
    }
    if key != options[0].0 && *kind != ABSENT && program.is_anchored() {
        return Err(format!("{id}: this bundle is in the Python package's format; record the task again"));
    }
    match key {
        "param" => make_param(program, at)
            .map_err(|why| format!("{id}: {why}; compile again with --accept-params"))?,
        "sometimes" => {
            let step = &mut program.steps[at];
            step.when = Some(When::Shown { says: step.target.question.clone() });
        }
        _ => {}
    }
    program.notes.retain(|note| !note.starts_with(&answered(id)));
    program.notes.push(format!("{} with {key}.", answered(id)));
    Ok(())
}

/// Only where each check holds the text just as it was typed can it be told to follow a parameter.
fn make_param(program: &mut Workflow, at: usize) -> Result<(), &'static str> {
    let step = program.steps[at].clone();
    let Some(text) = fixed_text(&step) else { return Ok(()) };
    let mut taken = program.params.keys().chain(&program.secret_params).cloned().collect();
    let name = free(&slug(step.field_label.as_deref().unwrap_or_default()), &mut taken);
    if program.steps.iter().any(|other| other.id != step.id && other.text.as_ref() == Some(text)) {
        return Err("another step enters the same text");
    }
    let mut identity =
        json!(Vec::from_iter(program.steps.iter().map(|it| (&it.target, &it.shows, &it.widget))));
    if replace(&mut identity, text, &name) > 0 {
        return Err("that text picks the record");
    }
    let mut effects = json!(Vec::from_iter(program.steps.iter().flat_map(|step| &step.effects)));
    if effects != json!([]) && replace(&mut effects, text, &name) == 0 {
        return Err("the record check does not hold that text as it was typed");
    }
    let mut whole = json!(program);
    let is_sent = |whole: &Value| whole["traffic"].to_string().contains(&json!(text).to_string());
    replace(&mut whole, text, &name);
    if is_sent(&whole) {
        return Err("the save's request is known by that text");
    }
    *program = serde_json::from_value(whole).map_err(|_| "the program cannot be rewritten")?;
    let is_a_number =
        |expr: &ValueExpr| expr.param.as_ref() == Some(&name) && expr.form == Some(Form::Decimal);
    let is_a_number =
        program.steps.iter().flat_map(|it| &it.effects).flat_map(|it| it.values()).any(is_a_number);
    let kind =
        if is_a_number || step.target.kind == "number" { ParamKind::Number } else { ParamKind::String };
    let spec = ParamSpec {
        name: name.clone(),
        kind,
        example: Some(text.clone()),
        required: true,
        choices: Vec::new(),
    };
    program.param_specs.insert(name.clone(), spec);
    program.params.insert(name.clone(), text.clone());
    program.steps[at].intent = step.intent.replacen(&quoted(text), &format!("<{name}>"), 1);
    program.steps[at].param = Some(name);
    Ok(())
}

/// Puts the parameter wherever a value is the literal `text`, and counts those places.
fn replace(value: &mut Value, text: &str, param: &str) -> usize {
    if value["literal"] == text {
        (value["literal"], value["param"]) = (Value::Null, param.into());
        return 1;
    }
    match value {
        Value::Object(members) => members.values_mut().map(|one| replace(one, text, param)).sum(),
        Value::Array(items) => items.iter_mut().map(|one| replace(one, text, param)).sum(),
        _ => 0,
    }
}
