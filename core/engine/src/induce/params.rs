//! Which values are parameters. They are marked in the recordings, so `compile` ties them to the checks as ever.

use super::demo::{Demo, Move};
use super::{Result, doubt};
use crate::graph::line_param;
use crate::text::without_numbers;
use oaf_model::Params;
use oaf_model::recording::Recording;
use oaf_model::workflow::{Action, Step, When};
use std::collections::{BTreeMap, BTreeSet};

/// What a field is known by from one demonstration, or one line, to the next.
pub(super) type Field = String;

pub(super) fn field(step: &Step) -> Option<Field> {
    let target = &step.target;
    if !step.enters_a_value() {
        let cell = &target.row.as_ref()?.keys.first()?.cell;
        return Some(format!("row {} {:?}", cell.heading, cell.heading.is_empty().then_some(&cell.path)));
    }
    let name =
        [&target.field, &target.name, &target.id, &target.path].into_iter().find(|name| !name.is_empty());
    name.filter(|_| !step.secret).map(|name| format!("{} {}", target.role, without_numbers(name)))
}

/// The parameter that a step enters or picks its row by, and else its fixed text.
pub(super) fn value(step: &Step) -> (Option<&String>, Option<&String>) {
    match step.target.row.iter().flat_map(|row| &row.keys).next().filter(|_| !step.enters_a_value()) {
        Some(key) => (key.value.param.as_ref(), key.value.literal.as_ref()),
        None => (step.param.as_ref(), step.text.as_ref()),
    }
}

fn uses<'d>(demo: &'d Demo, wanted: &Field) -> Vec<&'d Move> {
    demo.moves.iter().filter(|one| field(&one.step).as_ref() == Some(wanted)).collect()
}

fn fields(demos: &[Demo]) -> Vec<Field> {
    let mut fields = Vec::new();
    for demo in demos {
        super::gather(&mut fields, &Vec::from_iter(demo.moves.iter().filter_map(|one| field(&one.step))));
    }
    // A row's key is most often a value that was typed before.
    fields.sort_by_key(|field| field.starts_with("row "));
    fields
}

/// The fields that are filled once for each line, if the demonstrations differ in their number of lines.
pub(super) fn line_fields(demos: &[Demo]) -> Vec<Field> {
    let counts = |field: &Field| Vec::from_iter(demos.iter().map(|demo| uses(demo, field).len()));
    let mut repeated = fields(demos);
    repeated.retain(|field| {
        let counts = counts(field);
        !field.starts_with("row ") && !counts.contains(&0) && counts.iter().any(|count| *count != counts[0])
    });
    let first = repeated.first().map(counts);
    repeated.retain(|field| Some(counts(field)) == first);
    repeated
}

/// Marks each value that varies, or that only some enter. Returns the list parameter's name, if there are `lines`.
pub(super) fn mark(
    demos: &[Demo],
    marked: &mut [(String, Recording)],
    lines: &[Field],
) -> Result<Option<String>> {
    let mut taken: BTreeSet<_> = marked.iter().flat_map(|(_, it)| it.meta.params.keys().cloned()).collect();
    let list = (!lines.is_empty()).then(|| free("lines", &mut taken));
    let mut members = BTreeSet::new();
    for wanted in lines {
        let member = uses(&demos[0], wanted).first().map(|one| member(&one.step)).unwrap_or_default();
        let member = free(&member, &mut members);
        for (demo, (_, recording)) in demos.iter().zip(marked.iter_mut()) {
            for (line, one) in uses(demo, wanted).into_iter().enumerate() {
                name(recording, demo, one, &line_param(list.as_deref().unwrap_or_default(), line, &member));
            }
        }
    }
    let mut columns = Vec::new();
    for wanted in fields(demos).iter().filter(|field| !lines.contains(field)) {
        let each: Vec<_> = demos.iter().map(|demo| uses(demo, wanted)).collect();
        let most = each.iter().map(Vec::len).max().unwrap_or_default();
        columns.extend((0..most).map(|nth| Vec::from_iter(each.iter().map(|uses| uses.get(nth).copied()))));
    }
    // Those that all enter come first, since a choice among them may explain the others.
    columns.sort_by_key(|column| column.iter().any(Option::is_none));
    let mut choices = BTreeSet::new();
    for column in &columns {
        let Some(first) = column.iter().flatten().next() else { continue };
        let texts = Vec::from_iter(demos.iter().zip(column).map(|(demo, one)| text(demo, (*one)?)));
        let declared: BTreeSet<_> = column.iter().flatten().filter_map(|one| value(&one.step).0).collect();
        if declared.len() > 1 {
            let names = Vec::from_iter(declared.into_iter().map(String::as_str)).join(" and ");
            let reason = format!("the step to {} takes different parameters: {names}", first.step.intent);
            return Err(doubt("different_params", reason, "Record each with the same --param names."));
        }
        let params: Vec<_> = marked.iter().map(|(_, it)| &it.meta.params).collect();
        if declared.is_empty() && is_fixed(demos, column, &texts, &params, &choices) {
            continue;
        }
        // A list may show in capitals what was typed.
        let folded = |text: Option<&String>| {
            text.map(|it| if first.step.enters_a_value() { it.clone() } else { it.to_uppercase() })
        };
        let holds_them = |name: &&String| {
            let is_telling = texts.iter().flatten().all(|text| text.chars().count() > 2);
            is_telling
                && first.step.action != Action::SetChecked
                && params
                    .iter()
                    .zip(&texts)
                    .all(|(own, text)| folded(own.get(*name)) == folded(text.as_ref()))
        };
        let known = declared.first().copied().or_else(|| taken.iter().find(holds_them)).cloned();
        let param = known.unwrap_or_else(|| free(&slug(&label(&first.step)), &mut taken));
        for ((demo, (_, recording)), one) in demos.iter().zip(marked.iter_mut()).zip(column) {
            one.iter().for_each(|one| name(recording, demo, one, &param));
        }
        choices.extend(is_a_choice(&first.step).then_some(param));
    }
    Ok(list)
}

fn is_fixed(
    demos: &[Demo],
    column: &[Option<&Move>],
    texts: &[Option<String>],
    params: &[&Params],
    choices: &BTreeSet<String>,
) -> bool {
    let shown: Vec<_> = texts.iter().flatten().collect();
    let Some((demo, one)) = demos.iter().zip(column).find_map(|(demo, one)| Some((demo, (*one)?))) else {
        return true;
    };
    let takers: Vec<_> = texts.iter().map(Option::is_some).collect();
    let step = &one.step;
    let signs_in = demo.moves.iter().skip_while(|it| it.event <= one.event).take(2).any(|it| it.step.secret);
    let agrees = step.action == Action::SetChecked && !step.target.question.is_empty();
    let follows_a_choice = among(params, choices.iter(), &takers).is_some();
    shown.iter().all(|text| *text == shown[0])
        && (shown.len() == texts.len() || !step.enters_a_value() || signs_in || agrees || follows_a_choice)
}

pub(super) fn is_a_choice(step: &Step) -> bool {
    matches!(step.action, Action::SelectOption | Action::SetChecked)
}

/// The one choice whose values part the `takers` from the rest. Two takers must share a value, or any would.
pub(super) fn among<'n>(
    params: &[&Params],
    choices: impl Iterator<Item = &'n String>,
    takers: &[bool],
) -> Option<When> {
    let parts_them = |param: &String| {
        let mut sides = BTreeMap::new();
        for (own, takes) in params.iter().zip(takers) {
            if sides.insert(own.get(param)?, takes).is_some_and(|earlier| earlier != takes) {
                return None;
            }
        }
        let side =
            |wanted| Vec::from_iter(sides.iter().filter(|it| **it.1 == wanted).map(|it| it.0.to_string()));
        let (values, others) = (side(true), side(false));
        (values.len() < takers.iter().filter(|takes| **takes).count()).then(|| When::Among {
            param: param.clone(),
            values,
            others,
        })
    };
    let mut found = choices.filter_map(parts_them);
    found.next().filter(|_| found.next().is_none())
}

fn text(demo: &Demo, one: &Move) -> Option<String> {
    let (param, text) = value(&one.step);
    param.and_then(|param| demo.inputs.params.get(param)).or(text).cloned()
}

/// Marks the value of `one` as the recorder would have.
pub(super) fn name(recording: &mut Recording, demo: &Demo, one: &Move, param: &str) {
    let (Some(text), old) = (text(demo, one), value(&one.step).0) else { return };
    if old.is_some_and(|old| old == param) {
        return;
    }
    if let Some(event) = recording.events.get_mut(one.event).filter(|_| one.step.enters_a_value()) {
        event.param = Some(param.to_owned());
    }
    if let Some(old) =
        old.filter(|old| recording.events.iter().all(|event| event.param.as_ref() != Some(old)))
    {
        recording.meta.params.remove(old);
    }
    if one.step.enters_a_value() || !recording.meta.params.contains_key(param) {
        recording.meta.params.insert(param.to_owned(), text);
    }
}

fn label(step: &Step) -> String {
    let heading = step.target.row.iter().flat_map(|row| &row.keys).map(|key| key.cell.heading.clone()).next();
    step.field_label.clone().or(heading).unwrap_or_default()
}

/// `code` for the fields `items-0-code`, `code_1` and `code[]`.
fn member(step: &Step) -> String {
    let name = if step.target.field.is_empty() { label(step) } else { step.target.field.clone() };
    let parts = name.split(|c: char| c.is_ascii_digit());
    slug(parts.rev().find(|part| part.contains(char::is_alphabetic)).unwrap_or_default())
}

pub(super) fn slug(label: &str) -> String {
    let lower = label.to_lowercase();
    let words: Vec<_> = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "value".to_owned() } else { words.join("_") }
}

pub(super) fn free(stem: &str, taken: &mut BTreeSet<String>) -> String {
    let mut names = std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}_{number}")));
    names.find(|name| taken.insert(name.clone())).unwrap_or_default()
}
