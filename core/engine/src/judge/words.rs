//! Checks in plain words, for a person who must accept them or read their result.

use crate::text::{count, quoted, tidy};
use oaf_model::check::{Allowance, Audit, Effect, EffectKind, Form, Lookup, ValueExpr};
use oaf_model::traffic::Slot;
use std::collections::BTreeMap;

pub fn table(name: &str) -> &str {
    match name {
        "" => "the list of records",
        super::AUDIT_LOG => "the audit log",
        name => name,
    }
}

pub fn claim(effect: &Effect) -> String {
    let (table, holding) = (table(&effect.table), fields(&effect.selector));
    let rows = count(effect.expected_count, if effect.count_new_only { "new row" } else { "row" });
    match (effect.kind, &effect.field, &effect.value) {
        (EffectKind::FieldEquals, Some(field), Some(expr)) => {
            format!("In {table}, the one row with {holding} has {field} = {}", value(expr))
        }
        (EffectKind::ExactNewSet, ..) => {
            let listed: Vec<_> = effect.new_records.iter().map(fields).collect();
            format!("In {table}, the new rows are exactly these: {}", listed.join("; "))
        }
        _ if effect.expected_count == 0 => format!("In {table}, there is no row with {holding}"),
        _ => format!("In {table}, there is exactly {rows} with {holding}"),
    }
}

pub fn audit(audit: &Audit) -> String {
    let exceptions: Vec<_> = audit.allowed.iter().map(allowance).collect();
    match exceptions.as_slice() {
        [] => "Nothing else in the store changes".to_owned(),
        _ => format!("Nothing else in the store changes, except that {}", exceptions.join("; ")),
    }
}

fn allowance(one: &Allowance) -> String {
    let rows = |number| if one.routine { "rows".to_owned() } else { count(number, "row") };
    let scope =
        if one.selector.is_empty() { String::new() } else { format!(" with {}", fields(&one.selector)) };
    if one.scratch {
        return format!("rows of {}{scope} may come, go and change", table(&one.table));
    }
    let ways = [
        (one.added, format!("gain {}", rows(one.added))),
        (one.removed, format!("lose {}", rows(one.removed))),
        (one.changed, format!("have {} change in {}{scope}", one.columns.join(", "), rows(one.changed))),
    ];
    let ways: Vec<_> = ways.into_iter().filter(|(number, _)| *number > 0).map(|(_, way)| way).collect();
    format!("{} may {}", table(&one.table), ways.join(" and "))
}

fn fields(fields: &BTreeMap<String, ValueExpr>) -> String {
    fields.iter().map(|(field, expr)| format!("{field} = {}", value(expr))).collect::<Vec<_>>().join(", ")
}

pub fn value(expr: &ValueExpr) -> String {
    if !expr.members.is_empty() {
        return format!("a document with {}", fields(&expr.members));
    }
    if !expr.parts.is_empty() {
        let part = |part: &ValueExpr| part.literal.clone().unwrap_or_else(|| value(part));
        return format!("the text `{}`", tidy(&expr.parts.iter().map(part).collect::<String>()));
    }
    let base = match (&expr.param, &expr.literal) {
        (Some(param), _) => format!("<{param}>"),
        (_, Some(literal)) => quoted(literal),
        _ => match &expr.page {
            Some(Slot::Field(field)) => format!("what the page has as {field}"),
            _ => "the key in the page's address".to_owned(),
        },
    };
    let formed = match expr.form {
        Some(Form::Present) => "anything but empty".to_owned(),
        Some(Form::Within) => format!("a text that contains {base}"),
        Some(Form::Bare) => format!("{base} without its punctuation"),
        Some(Form::Hundredths) => format!("{base} in hundredths"),
        Some(Form::Upper) => format!("{base} in capitals"),
        Some(Form::Lower) => format!("{base} in lower case"),
        Some(Form::DateFromMonthFirst) => format!("{base} read month first"),
        Some(Form::DateFromDayFirst) => format!("{base} read day first"),
        Some(Form::AtStart) => format!("a text that begins with {base}"),
        Some(Form::AtEnd) => format!("a text that ends with {base}"),
        Some(Form::RichText) => format!("{base} as rich text"),
        Some(Form::Slug) => format!("{base} as one word"),
        Some(Form::FileName) => format!("a file named after {base}"),
        _ => match &expr.date {
            Some(date) if date.entered != date.stored => {
                format!("{base} read as {} and kept as {}", date.entered, date.stored)
            }
            _ => base,
        },
    };
    expr.lookup.iter().flat_map(Lookup::steps).fold(formed, |known, step| {
        format!("the {} of the {} row whose {} is {known}", step.column, table(&step.table), step.by)
    })
}
