//! A loop within a form. It is written out before the run, so every line is checked like any other field.

use crate::inputs::Inputs;
use crate::text::quoted;
use oaf_model::traffic::Traffic;
use oaf_model::workflow::{LINE, LINE_FROM_ONE, ParamSpec, Step, When, Workflow};
use oaf_model::{Params, parse};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

const MOST_LINES: usize = 100;

/// The parameter that holds the lines.
pub(super) fn list(workflow: &Workflow) -> Option<&String> {
    workflow.steps.iter().find_map(|step| match &step.when {
        Some(When::EachLine { param, .. }) => Some(param),
        _ => None,
    })
}

/// Such as `lines.0.code`.
pub(crate) fn line_param(list: &str, line: impl std::fmt::Display, member: &str) -> String {
    format!("{list}.{line}.{member}")
}

/// `template` as it is for one line.
pub(crate) fn numbered<T: Clone + Serialize + DeserializeOwned>(template: &T, line: usize) -> T {
    let text = json!(template).to_string();
    let text = text.replace(LINE, &line.to_string()).replace(LINE_FROM_ONE, &(line + 1).to_string());
    serde_json::from_str(&text).unwrap_or_else(|_| template.clone())
}

pub(super) fn check(workflow: &Workflow, params: &mut Params) -> Result<(), Vec<String>> {
    let Some((list, text)) = list(workflow).and_then(|list| Some((list, params.get_mut(list)?))) else {
        return Ok(());
    };
    let lines = read(workflow, list, text)?;
    *text = json!(lines).to_string();
    only_lines(workflow, list, &lines).map(drop)
}

fn read(workflow: &Workflow, list: &str, text: &str) -> Result<Vec<Params>, Vec<String>> {
    let example = workflow.params.get(list).map_or("", String::as_str);
    let wrong = |why: String| vec![format!("parameter {list} {why}")];
    let lines = parse::lines(text).ok_or_else(|| wrong(format!("must be a list such as {example}")))?;
    if !(1..=MOST_LINES).contains(&lines.len()) {
        return Err(wrong(format!("must have 1 to {MOST_LINES} lines, not {}", lines.len())));
    }
    let prefix = line_param(list, LINE, "");
    let members: Vec<_> =
        workflow.steps.iter().filter_map(|it| it.param.as_ref()?.strip_prefix(&prefix)).collect();
    for (number, line) in (1..).zip(&lines) {
        if let Some(name) = line.keys().find(|name| !members.contains(&name.as_str())) {
            let takes = members.join(", ");
            return Err(wrong(format!("has {} in line {number}, and a line takes {takes}", quoted(name))));
        }
        if let Some(name) = members.iter().find(|name| !line.contains_key(**name)) {
            return Err(wrong(format!("lacks {name} in line {number}")));
        }
        // An app takes a blank line for none, so it could never be read back.
        if line.values().all(|value| value.trim().is_empty()) {
            return Err(wrong(format!("has nothing in line {number}")));
        }
    }
    Ok(lines)
}

/// A program of just the lines' steps, and its checked inputs.
fn only_lines(workflow: &Workflow, list: &str, lines: &[Params]) -> Result<(Workflow, Inputs), Vec<String>> {
    let mut only = Workflow::default();
    for (line, values) in lines.iter().enumerate() {
        only.params.extend(values.iter().map(|(name, value)| (line_param(list, line, name), value.clone())));
        for template in &workflow.steps {
            let Some(When::EachLine { from, kind, .. }) = template.when else { continue };
            let mut step = Step { when: None, ..numbered(template, line) };
            step.id = format!("{}_{}", step.id, line + 1);
            step.target.line = step.target.line.map(|first| first.saturating_add(line));
            if let Some(name) = step.param.clone().filter(|name| only.params.contains_key(name)) {
                let spec = ParamSpec { name, kind, example: None, required: true, choices: Vec::new() };
                only.param_specs.insert(spec.name.clone(), spec);
            }
            only.steps.extend((line >= from).then_some(step));
        }
    }
    let inputs = Inputs::for_program(&only, only.params.clone(), &|_| None)?;
    Ok((only, inputs))
}

pub(super) fn unrolled(workflow: &Workflow, inputs: &mut Inputs) -> Result<Workflow, Vec<String>> {
    let mut whole = workflow.clone();
    let Some(list) = list(workflow) else { return Ok(whole) };
    let lines = read(workflow, list, inputs.params.get(list).map_or("", String::as_str))?;
    let (mut only, own) = only_lines(workflow, list, &lines)?;
    let repeats = |step: &Step| matches!(step.when, Some(When::EachLine { .. }));
    let at = whole.steps.iter().position(repeats).unwrap_or_default();
    whole.steps.retain(|step| !repeats(step));
    whole.steps.splice(at..at, only.steps);
    whole.params.remove(list);
    whole.param_specs.remove(list);
    whole.params.append(&mut only.params);
    whole.param_specs.append(&mut only.param_specs);
    let of_traffic = |traffic: &mut Traffic| {
        let shapes = traffic.save.iter_mut().chain(&mut traffic.harmless);
        shapes.for_each(|shape| shape.carries = for_each_line(&shape.carries, lines.len()));
    };
    of_traffic(&mut whole.traffic);
    inputs.params.extend(own.params);
    inputs.numbers.extend(own.numbers);
    inputs.files.extend(own.files);
    for save in whole.steps.iter_mut().filter(|step| step.saves()) {
        save.traffic.iter_mut().for_each(|traffic| of_traffic(traffic));
        let of_each_line = |id: &String| match workflow.steps.iter().any(|it| it.id == *id && repeats(it)) {
            true => (1..=lines.len()).map(|number| format!("{id}_{number}")).collect(),
            false => vec![id.clone()],
        };
        save.form = save.form.iter().flat_map(of_each_line).collect();
        save.then.iter_mut().for_each(|then| then.form = then.form.iter().flat_map(of_each_line).collect());
        for template in std::mem::take(&mut save.effects) {
            if !is_of_a_line(&template) {
                save.effects.push(template);
                continue;
            }
            // Lines that store the same are one claim about several rows.
            let stored = |line| {
                let effect = numbered(&template, line);
                let value =
                    |name: &String| inputs.params.get(name).map(|value| as_stored(inputs, name, value));
                effect.values().map(|expr| expr.param.as_ref().and_then(value)).collect::<Vec<_>>()
            };
            let all: Vec<_> = (0..lines.len()).map(stored).collect();
            for (line, own) in all.iter().enumerate().filter(|(line, own)| !all[..*line].contains(own)) {
                let mut effect = numbered(&template, line);
                let equals = all.iter().filter(|other| *other == own).count();
                effect.expected_count = effect.expected_count.saturating_mul(equals);
                save.effects.push(effect);
            }
        }
        if let Some(audit) = &mut save.audit {
            audit.allowed = for_each_line(&audit.allowed, lines.len());
            for one in audit.allowed.iter_mut().filter(|one| one.per_line) {
                for count in [&mut one.added, &mut one.removed, &mut one.changed] {
                    *count = count.saturating_mul(lines.len());
                }
                one.per_line = false;
            }
        }
    }
    Ok(whole)
}

/// `2.50` and `2.5` are one number.
fn as_stored(inputs: &Inputs, name: &str, value: &str) -> String {
    let is_a_fraction = inputs.numbers.contains(name) && value.contains('.');
    if is_a_fraction { value.trim_end_matches('0').trim_end_matches('.') } else { value }.to_owned()
}

fn is_of_a_line(item: &impl Serialize) -> bool {
    json!(item).to_string().contains(LINE)
}

fn for_each_line<T: Clone + Serialize + DeserializeOwned>(items: &[T], count: usize) -> Vec<T> {
    let copies = |item: &T| match is_of_a_line(item) {
        true => (0..count).map(|line| numbered(item, line)).collect(),
        false => vec![item.clone()],
    };
    items.iter().flat_map(copies).collect()
}
