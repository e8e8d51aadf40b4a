//! A workflow's card: all that an agent is told about it. The operator's words come from
//! `openadapt-card.json`; nothing comes from the demonstration but the names and types of inputs.

use crate::schema::{self, Problem, fits};
use oaf_model::workflow::{ParamKind, ParamSpec, Workflow};
use openadapt_flow::Params;
use serde::Deserialize;
use serde_json::{Map, Number, Value, json};
use std::collections::BTreeMap;
use std::path::Path;

pub const CARD_FILE: &str = "openadapt-card.json";
/// At four bytes each, this is the engine's limit for one value.
const MOST_VALUE_CHARS: usize = 1 << 18;
/// A long number, an e-mail address or a phone number, which an operator may have pasted by accident.
const IDENTIFIER: &str = r"\d{5}|[\w.%+-]@[\w.-]+\.[A-Za-z]{2}|\d{3}[-. )]+\d{3}[-. ]+\d{4}";

#[derive(Clone, Debug)]
pub struct Card {
    pub name: String,
    pub purpose: String,
    pub done_means: String,
    /// The JSON Schema of each input.
    pub inputs: Map<String, Value>,
    pub changes_records: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    name: Option<String>,
    purpose: Option<String>,
    done_means: Option<String>,
    inputs: BTreeMap<String, WrittenInput>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct WrittenInput {
    description: Option<String>,
    format: Option<String>,
    pattern: Option<String>,
    r#enum: Option<Vec<String>>,
    min_length: Option<u64>,
    max_length: Option<u64>,
    minimum: Option<Number>,
    maximum: Option<Number>,
}

impl Card {
    /// The card of a workflow that nobody has described.
    pub fn plain(name: &str, workflow: Option<&Workflow>) -> Self {
        let inputs = workflow.iter().flat_map(|workflow| {
            let names = workflow.params.keys().chain(workflow.param_specs.keys());
            let open = names.filter(|name| !workflow.secret_params.contains(name));
            let optional = workflow.optional_params();
            open.map(move |name| {
                let description = format!("The value for {name}. Leave it out if there is none.");
                let rules = match optional.contains(name) {
                    true => json!({"type": "string", "default": "", "description": description}),
                    false => input_schema(name, workflow.param_specs.get(name)),
                };
                (name.clone(), rules)
            })
        });
        Self {
            name: name.to_owned(),
            purpose: "A task that was taught on this computer. It has no description, so ask a person what it does."
                .to_owned(),
            done_means: "The entry was saved once and read back from the app's records.".to_owned(),
            inputs: inputs.collect(),
            changes_records: workflow.is_none_or(|workflow| workflow.save_step().is_some()),
        }
    }

    /// This card with what the bundle's card file says, if there is one. The error is for the operator.
    pub fn described(&self, bundle: &Path) -> Result<Self, String> {
        let (path, mut card) = (bundle.join(CARD_FILE), self.clone());
        if !oaf_store::files::exists(&path) {
            return Ok(card);
        }
        let document = openadapt_flow::read_document(&path).map_err(|why| why.to_string())?;
        let written = oaf_model::parse::typed(document).map_err(|why| why.0);
        written
            .and_then(|written| card.describe(written))
            .map_err(|why| format!("{}: {why}", path.display()))?;
        Ok(card)
    }

    fn describe(&mut self, written: Written) -> Result<(), String> {
        if let Some(name) = written.name {
            if !fits("^[a-z][a-z0-9_]{2,63}$", &name) {
                return Err("name must be 3 to 64 of a-z, 0-9 and _, and begin with a letter".to_owned());
            }
            self.name = name;
        }
        if let Some(text) = written.purpose {
            self.purpose = sentence("purpose", &text, 300)?;
        }
        if let Some(text) = written.done_means {
            self.done_means = sentence("done_means", &text, 300)?;
        }
        for (name, input) in written.inputs {
            let rules =
                self.inputs.get_mut(&name).ok_or_else(|| format!("the workflow has no input {name:?}"))?;
            input.narrow(rules).map_err(|why| format!("inputs.{name}: {why}"))?;
        }
        Ok(())
    }

    /// The schema of `run_workflow`'s `inputs`.
    pub fn schema(&self, all_required: bool) -> Value {
        let required = self.inputs.iter().filter(|(_, rules)| all_required && rules.get("default").is_none());
        schema::closed_object(
            json!(self.inputs),
            &required.map(|(name, _)| name.as_str()).collect::<Vec<_>>(),
        )
    }

    /// Fills in the declared defaults, so that leaving one out and sending it are the same request,
    /// and gives the text to enter for each input.
    pub fn accept(
        &self,
        inputs: &mut Map<String, Value>,
        all_required: bool,
    ) -> Result<Params, Vec<Problem>> {
        for (name, rules) in &self.inputs {
            if let Some(default) = rules.get("default") {
                inputs.entry(name).or_insert_with(|| default.clone());
            }
        }
        let mut schema = self.schema(all_required);
        for rules in schema["properties"].as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
            let most = rules["maxLength"].as_u64().unwrap_or(u64::MAX);
            rules["maxLength"] = json!(most.min(MOST_VALUE_CHARS as u64));
        }
        let problems = schema::problems(&schema, inputs);
        if !problems.is_empty() {
            return Err(problems);
        }
        Ok(inputs.iter().map(|(name, value)| (name.clone(), as_text(value))).collect())
    }
}

impl WrittenInput {
    fn narrow(self, rules: &mut Value) -> Result<(), String> {
        if self.format.as_ref().is_some_and(|format| {
            rules["type"] != "string" || !["date", "date-time"].contains(&format.as_str())
        }) {
            return Err("format must be date or date-time, on a text input".to_owned());
        }
        if self
            .pattern
            .as_ref()
            .is_some_and(|text| text.len() > 200 || fancy_regex::Regex::new(text).is_err())
        {
            return Err("pattern must be a regular expression of at most 200 characters".to_owned());
        }
        let is_offered = |one: &String| rules["enum"].as_array().is_none_or(|all| all.contains(&json!(one)));
        if self.r#enum.as_ref().is_some_and(|all| all.is_empty() || !all.iter().all(is_offered)) {
            return Err("enum must list one or more values, from among the workflow's own choices".to_owned());
        }
        let said = [
            (
                "description",
                json!(self.description.map(|text| sentence("description", &text, 200)).transpose()?),
            ),
            ("format", json!(self.format)),
            ("pattern", json!(self.pattern)),
            ("enum", json!(self.r#enum)),
            ("minLength", json!(self.min_length)),
            ("maxLength", json!(self.max_length)),
            ("minimum", json!(self.minimum)),
            ("maximum", json!(self.maximum)),
        ];
        for (key, value) in said.into_iter().filter(|(_, value)| !value.is_null()) {
            rules[key] = value;
        }
        Ok(())
    }
}

fn sentence(key: &str, text: &str, most: usize) -> Result<String, String> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if text.is_empty() || text.chars().count() > most {
        Err(format!("{key} must be 1 to {most} characters"))
    } else if fits(IDENTIFIER, &text) {
        Err(format!(
            "{key} holds a long number, an e-mail address or a phone number; agents see it, so take that out"
        ))
    } else {
        Ok(text)
    }
}

fn input_schema(name: &str, spec: Option<&ParamSpec>) -> Value {
    let example = spec.and_then(|spec| spec.example.as_deref());
    let mut rules = match spec.map(|spec| spec.kind).unwrap_or_default() {
        ParamKind::Number => json!({"type": "number"}),
        ParamKind::Boolean => json!({"type": "boolean"}),
        // A field that took another form of date in the demonstration would not take this one.
        ParamKind::Date if example.is_none_or(|text| text.parse::<jiff::civil::Date>().is_ok()) => {
            json!({"type": "string", "format": "date"})
        }
        ParamKind::EntityRef => json!({"type": "string", "pattern": r"\S"}),
        _ => json!({"type": "string"}),
    };
    if let Some(spec) = spec.filter(|spec| !spec.choices.is_empty() && rules["type"] == "string") {
        rules["enum"] = json!(spec.choices);
    }
    rules["description"] = json!(format!("The value for {name}."));
    if let Some(members) = example.and_then(oaf_model::parse::lines).and_then(|mut lines| lines.pop()) {
        let members = Vec::from_iter(members.into_keys()).join(", ");
        rules["description"] =
            json!(format!("A JSON list as text, with an object for each line: {members}."));
    }
    rules
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        // Unlike JSON, this has no exponent and no ".0", which a form would refuse.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}
