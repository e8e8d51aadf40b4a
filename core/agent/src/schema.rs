//! Checks a value against the small part of JSON Schema that tools and cards use.
//! A problem is told in fixed words, and never repeats the value.

use fancy_regex::Regex;
use serde::Serialize;
use serde_json::{Map, Value, json};

#[derive(Debug, PartialEq, Serialize)]
pub struct Problem {
    pub input: String,
    pub problem: &'static str,
}

pub fn closed_object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// Every way in which `given` does not fit a [`closed_object`].
pub fn problems(schema: &Value, given: &Map<String, Value>) -> Vec<Problem> {
    let mut found = Vec::new();
    if given.keys().any(|name| schema["properties"].get(name).is_none()) {
        // The caller's key could itself be a record's value.
        found.push(Problem { input: "(unknown)".to_owned(), problem: "is not one of the listed names" });
    }
    for (name, rules) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let problem =
            given.get(name).map_or(is_required.then_some("is missing"), |value| problem(rules, value));
        found.extend(problem.map(|problem| Problem { input: name.clone(), problem }));
    }
    found
}

fn problem(rules: &Value, value: &Value) -> Option<&'static str> {
    match (rules["type"].as_str()?, value) {
        ("string", Value::String(text)) => text_problem(rules, text),
        ("string", _) => Some("must be text"),
        // As text, a number keeps its spelling: 42.50 is not typed as 42.5.
        ("number", Value::String(text)) if fits(r"^-?[0-9]{1,100}(\.[0-9]{1,100})?$", text) => {
            size_problem(rules, text.parse().ok()?)
        }
        ("number", _) => {
            value.as_f64().map_or(Some("must be a number"), |number| size_problem(rules, number))
        }
        ("integer", _) => value
            .as_f64()
            .filter(|number| number.fract() == 0.0)
            .map_or(Some("must be a whole number"), |number| size_problem(rules, number)),
        ("boolean", _) if rules["const"] == true => (*value != true).then_some("must be true"),
        ("boolean", _) => (!value.is_boolean()).then_some("must be true or false"),
        _ => (!value.is_object()).then_some("must be an object"),
    }
}

fn text_problem(rules: &Value, text: &str) -> Option<&'static str> {
    let length = text.chars().count() as u64;
    let is_a_date =
        || fits("^[0-9]{4}-[0-9]{2}-[0-9]{2}$", text) && text.parse::<jiff::civil::Date>().is_ok();
    let is_a_time = || {
        text.contains(['T', ' '])
            && (text.parse::<jiff::civil::DateTime>().is_ok() || text.parse::<jiff::Timestamp>().is_ok())
    };
    Some(match () {
        () if rules["enum"].as_array().is_some_and(|all| all.iter().all(|one| one != text)) => {
            "must be one of the listed values"
        }
        () if rules["minLength"].as_u64().is_some_and(|least| length < least) => "is too short",
        () if rules["maxLength"].as_u64().is_some_and(|most| length > most) => "is too long",
        () if rules["format"] == "date" && !is_a_date() => "must be a date such as 2031-04-30",
        () if rules["format"] == "date-time" && !is_a_time() => "must be a time such as 2031-04-30T14:05:00",
        () if rules["pattern"].as_str().is_some_and(|pattern| !fits(pattern, text)) => {
            "does not fit the listed pattern"
        }
        () => return None,
    })
}

fn size_problem(rules: &Value, number: f64) -> Option<&'static str> {
    if rules["minimum"].as_f64().is_some_and(|least| number < least) {
        Some("is too small")
    } else {
        rules["maximum"].as_f64().is_some_and(|most| number > most).then_some("is too large")
    }
}

/// Whether the pattern occurs in the text. A search that backtracks too long counts as no.
pub fn fits(pattern: &str, text: &str) -> bool {
    Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text).unwrap_or(false))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_held_to_their_rules() {
        let number = json!({"type": "number", "minimum": 0, "maximum": 100});
        let date = json!({"type": "string", "format": "date"});
        let time = json!({"type": "string", "format": "date-time"});
        let code = json!({"type": "string", "pattern": "^(?!X)[A-Z]-\\d+$", "maxLength": 4});
        let good = [(&number, json!(100)), (&number, json!("42.50")), (&date, json!("2024-02-29"))];
        let also = [
            (&time, json!("2031-04-30T14:05")),
            (&time, json!("2031-04-30T14:05:00Z")),
            (&code, json!("K-33")),
        ];
        for (rules, value) in good.into_iter().chain(also) {
            assert_eq!(problem(rules, &value), None, "{value}");
        }
        let bad = [
            (&number, json!([true, null, "1e2", "1,5", "", "100.5", -1])),
            (&date, json!(["2023-02-29", "20240229", "2024-02-29T10:00", 5])),
            (&time, json!(["2031-04-30", "2031-04-30T25:00"])),
            (&code, json!(["X-1", "K-333", "K-1\n"])),
        ];
        for (rules, values) in bad {
            for value in values.as_array().unwrap() {
                assert!(problem(rules, value).is_some(), "{value}");
            }
        }
    }
}
