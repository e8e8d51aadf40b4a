//! What a run knows: its parameters, and what it has learned from the screen and the store since.

use crate::fence::values_at;
use crate::text::quoted;
pub(crate) use crate::value::forms::rewrite;
use crate::value::{Decimal, Expected, boolean, display, forms};
use crate::widgets;
use oaf_model::Params;
use oaf_model::check::{Lookup, ValueExpr};
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::Choice;
use oaf_model::traffic::Request;
use oaf_model::widget::Widget;
use oaf_model::workflow::{ParamKind, Workflow};
use std::collections::{BTreeMap, BTreeSet};

/// Far above any form field; it bounds what a run sends to a page.
const MOST_VALUE_BYTES: usize = 1 << 20;

/// How the name begins under which later steps know the key of a row that a save added.
pub(crate) const NEW_KEY: &str = "new row's ";

/// Not `Debug`, because it holds secrets.
#[derive(Clone, Default)]
pub struct Inputs {
    pub params: Params,
    pub(crate) secrets: Params,
    /// The parameters that the app treats as numbers.
    pub(crate) numbers: BTreeSet<String>,
    /// The path of each file to upload. Its parameter holds the file's name, as the app will see it.
    pub(crate) files: Params,
    /// The option that each parameter chose.
    pub(crate) choices: BTreeMap<String, Choice>,
    /// What the chosen rows said, and the keys of the rows that earlier saves added.
    pub(crate) facts: BTreeMap<String, String>,
    /// For each step that appends, what its field held before.
    pub(crate) held: BTreeMap<String, String>,
    /// Targets that have gone, each with the control that a model proposed in its place.
    pub(crate) grounded: Vec<(oaf_model::target::Target, oaf_model::target::Target)>,
    /// The address and hidden fields of the page on which the record was confirmed.
    pub(crate) page: Option<Request>,
    /// For a lookup and a value, the key in each row that holds the value.
    pub(crate) keys: Vec<(Lookup, String, Vec<String>)>,
}

impl Inputs {
    pub fn of(params: Params) -> Self {
        Self { params, ..Self::default() }
    }

    /// Checks the given values against the program, and reports every problem together.
    pub fn for_program(
        workflow: &Workflow,
        mut params: Params,
        secret: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Vec<String>> {
        let mut problems = Vec::new();
        let known: Vec<_> = workflow.param_specs.keys().map(String::as_str).collect();
        for name in params.keys().filter(|name| !known.contains(&name.as_str())) {
            problems.push(if workflow.secret_params.contains(name) {
                format!(
                    "{name} is a secret, so it comes from {} and not from a parameter",
                    secret_variable(name)
                )
            } else if known.is_empty() {
                format!("unknown parameter {}: this program takes none", quoted(name))
            } else {
                format!("unknown parameter {}: this program takes {}", quoted(name), known.join(", "))
            });
        }
        let mut files = Params::new();
        for step in &workflow.steps {
            let Some((name, widget)) = step.param.as_ref().zip(step.widget.as_ref()) else { continue };
            let Some(value) = params.get_mut(name).filter(|value| !value.is_empty()) else { continue };
            if *widget == Widget::File {
                files.entry(name.clone()).or_insert_with(|| value.clone());
            }
            match widgets::as_demonstrated(widget, step.text.as_deref().unwrap_or_default(), value) {
                Ok(written) => *value = written,
                Err(wanted) => {
                    problems.push(format!("parameter {name} must be {wanted}, not {}", quoted(value)))
                }
            }
        }
        let optional = workflow.optional_params();
        for (name, spec) in &workflow.param_specs {
            if optional.contains(name) && params.entry(name.clone()).or_default().is_empty() {
                continue;
            }
            match params.get_mut(name).map(|value| check_value(spec.kind, value)) {
                None => problems.push(format!("missing parameter {name}: give it with --param {name}=VALUE")),
                Some(Err(why)) => problems.push(format!("parameter {name} {why}")),
                Some(Ok(())) => {}
            }
        }
        problems.extend(crate::graph::problems(workflow, &mut params));
        let mut secrets = Params::new();
        for name in &workflow.secret_params {
            match secret(name).filter(|value| !value.is_empty()) {
                Some(value) => drop(secrets.insert(name.clone(), value)),
                None => problems.push(format!("missing secret {name}: set {}", secret_variable(name))),
            }
        }
        let numbers = workflow.param_specs.values().filter(|spec| spec.kind == ParamKind::Number);
        let inputs = Self {
            params,
            secrets,
            files,
            numbers: numbers.map(|spec| spec.name.clone()).collect(),
            ..Self::default()
        };
        if problems.is_empty() { Ok(inputs) } else { Err(problems) }
    }

    /// Checks `params` as [`Self::for_program`] does, and puts them in the place of the present ones.
    pub fn replace_params(&mut self, workflow: &Workflow, params: Params) -> Result<(), Vec<String>> {
        let checked = Self::for_program(workflow, params, &|name| self.secrets.get(name).cloned())?;
        (self.params, self.files) = (checked.params, checked.files);
        Ok(())
    }

    /// The parameters that name files, with their paths.
    pub fn files(&self) -> &Params {
        &self.files
    }

    pub fn resolve(&self, expr: &ValueExpr) -> Result<Expected, Stop> {
        let value = self.before_lookup(expr)?;
        let Some(lookup) = &expr.lookup else { return Ok(value) };
        let found = self.keys.iter().find(|(done, of, _)| done == lookup && *of == value.text);
        let (table, by, wanted) = (&lookup.table, &lookup.by, quoted(&value.text));
        match found.map(|(_, _, keys)| keys.as_slice()) {
            Some([key]) => Ok(Expected::text(key)),
            Some([]) => Err(Stop::new(StopKind::WrongRecord, format!("no row of {table} has {by} {wanted}"))),
            Some(keys) => Err(Stop::new(
                StopKind::WrongRecord,
                format!("{} rows of {table} have {by} {wanted}", keys.len()),
            )),
            None => Err(Stop::new(
                StopKind::Platform,
                format!("{table} was not read, so the key of {wanted} is unknown"),
            )),
        }
    }

    /// The value that a lookup searches for; without one, the final value.
    pub(crate) fn before_lookup(&self, expr: &ValueExpr) -> Result<Expected, Stop> {
        let unknown = |what: String| Stop::new(StopKind::WrongValue, what);
        let name = expr.param.as_deref().unwrap_or_default();
        let mut text = match (&expr.literal, &expr.page) {
            (Some(literal), _) => literal.clone(),
            (_, Some(slot)) => {
                let value = self.page.as_ref().and_then(|page| values_at(slot, page).first().map(display));
                value.ok_or_else(|| {
                    Stop::new(
                        StopKind::WrongRecord,
                        "the page no longer holds a value that the record check needs",
                    )
                })?
            }
            _ if name.starts_with(NEW_KEY) => self.facts.get(name).cloned().ok_or_else(|| {
                Stop::new(StopKind::WrongRecord, format!("the store does not show the {name}"))
            })?,
            _ => {
                self.params.get(name).cloned().ok_or_else(|| {
                    unknown(format!("a check needs the parameter {name}, which was not given"))
                })?
            }
        };
        if let Some(map) = &expr.map {
            text = map.get(&text).cloned().ok_or_else(|| {
                unknown(format!("the check's map has no entry for {name} {}", quoted(&text)))
            })?;
        }
        if expr.form.is_some() {
            text = forms::apply(expr, &text, self.choices.get(name)).ok_or_else(|| {
                unknown(format!("{name} {} cannot be put in the form that the app stores", quoted(&text)))
            })?;
        }
        Ok(Expected::in_form(text, expr.form))
    }

    /// `template` with each `{name}` as that parameter's value, in which a `*` is no wildcard.
    pub fn fill(&self, template: &str) -> String {
        let mut parts = template.split('{');
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            match part.split_once('}').and_then(|(name, rest)| Some((self.params.get(name)?, rest))) {
                Some((value, rest)) => filled.extend([value.replace('*', " ").as_str(), rest]),
                None => filled.extend(["{", part]),
            }
        }
        filled
    }

    /// `text` without any secret, for a report or the ledger.
    pub fn conceal(&self, text: &str) -> String {
        self.secrets.values().fold(text.to_owned(), |text, secret| {
            // A word such as "admin" may be a password and also part of "Administration".
            if secret.len() < 8 {
                crate::text::replace_whole(&text, secret, "(secret)")
            } else {
                text.replace(secret, "(secret)")
            }
        })
    }

    pub(crate) fn conceal_stop(&self, stop: Stop) -> Stop {
        let found = stop.found.iter().map(|text| self.conceal(text)).collect();
        Stop { reason: self.conceal(&stop.reason), expected: self.conceal(&stop.expected), found, ..stop }
    }
}

/// The environment variable that holds a secret.
pub fn secret_variable(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
    format!("OPENADAPT_FLOW_SECRET_{}", name.chars().map(plain).collect::<String>())
}

fn check_value(kind: ParamKind, value: &mut String) -> Result<(), String> {
    if value.len() > MOST_VALUE_BYTES {
        return Err("is longer than the limit of 1 MiB".to_owned());
    }
    match kind {
        ParamKind::Boolean => {
            *value = boolean(value)
                .ok_or_else(|| format!("must be true or false, not {}", quoted(value)))?
                .to_string()
        }
        ParamKind::Number if !value.is_empty() && Decimal::parse(value).is_none() => {
            return Err(format!("must be a plain number such as 1234.50, not {}", quoted(value)));
        }
        ParamKind::EntityRef if value.trim().is_empty() => {
            return Err("names the record, so it cannot be empty".to_owned());
        }
        _ => {}
    }
    Ok(())
}
