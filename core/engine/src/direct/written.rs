//! Bindings that someone wrote by hand, as templates with `{parameter}` in them.

use super::{Call, Result};
use crate::inputs::Inputs;
use crate::text::quoted;
use oaf_model::check::{Effect, ValueExpr};
use oaf_model::direct::ApiBinding;
use oaf_model::workflow::{Step, Workflow};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;
use url::Url;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const MOST_WAIT_S: f64 = 600.0;

/// Where hand-written bindings are sent.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Actuator {
    /// Empty: the app's own origin.
    pub base_url: String,
    /// Sent with each request. They are never written down.
    pub headers: BTreeMap<String, String>,
    /// For a binding that states none.
    pub timeout_s: Option<f64>,
}

impl Actuator {
    pub fn new(base_url: String) -> Self {
        Self { base_url, ..Self::default() }
    }
}

impl std::fmt::Debug for Actuator {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Actuator")
    }
}

/// Whether it is one that an [`Actuator`] sends.
pub(crate) fn is_written(binding: &ApiBinding) -> bool {
    binding.recorded.is_none() && ["", "rest", "fhir"].contains(&binding.kind.as_str())
}

/// Refuses a hand-written binding that could not be sent, or that could save to another record than the run's.
pub fn check_written(
    workflow: &Workflow,
    actuator: &Actuator,
    origin: &str,
) -> std::result::Result<(), String> {
    for step in &workflow.steps {
        let Some(binding) = step.api_binding.as_deref().filter(|it| is_written(it)) else { continue };
        let used = RefCell::new(Vec::new());
        let note = |name: &str| {
            let is_known =
                workflow.param_specs.contains_key(name) || workflow.secret_params.iter().any(|it| it == name);
            let param = if is_known {
                Some(name.to_owned())
            } else {
                stored_key(step, name).and_then(|it| it.param.clone())
            };
            used.borrow_mut()
                .push(param.ok_or_else(|| format!("{{{name}}} is no parameter of this program"))?);
            Ok("x".to_owned())
        };
        let refused = |why| format!("the api_binding of {} cannot be used: {why}", step.id);
        build(binding, actuator, origin, &note).map_err(refused)?;
        let keys = super::propose::keys(workflow);
        let checked =
            step.effects.iter().flat_map(Effect::values).chain(&keys).filter_map(|it| it.param.as_ref());
        let mut needed = checked.chain(binding.identity.iter().map(|one| &one.param));
        if let Some(name) = needed.find(|name| !used.borrow().contains(name)) {
            return Err(refused(format!(
                "the record and its check depend on {name}, so put {{{name}}} in the request"
            )));
        }
        if step.effects.is_empty() {
            return Err(refused("it has no record check; give it `effects`".to_owned()));
        }
    }
    Ok(())
}

pub(crate) fn call(
    step: &Step,
    binding: &ApiBinding,
    actuator: &Actuator,
    origin: &str,
    inputs: &Inputs,
) -> Result<Call> {
    let value =
        |name: &str| match (inputs.params.get(name).or(inputs.secrets.get(name)), stored_key(step, name)) {
            (Some(value), _) => Ok(value.clone()),
            (_, Some(key)) => inputs.resolve(key).map(|key| key.text).map_err(|stop| stop.reason),
            _ => Err(format!("{{{name}}} is no parameter of this program")),
        };
    build(binding, actuator, origin, &value)
}

/// `member.id` is the column `id` of the row that the record check finds by the parameter `member`.
fn stored_key<'s>(step: &'s Step, name: &str) -> Option<&'s ValueExpr> {
    let (param, column) = name.rsplit_once('.')?;
    step.effects.iter().flat_map(Effect::values).find(|expr| {
        let finds_it = expr.lookup.as_ref().is_some_and(|it| it.column == column && it.then.is_none());
        finds_it && expr.param.as_deref() == Some(param)
    })
}

type Lookup<'l> = &'l dyn Fn(&str) -> Result<String>;

fn build(binding: &ApiBinding, actuator: &Actuator, origin: &str, value: Lookup) -> Result<Call> {
    let method =
        if binding.method.is_empty() { "POST".to_owned() } else { binding.method.to_ascii_uppercase() };
    if !["POST", "PUT", "PATCH", "DELETE"].contains(&method.as_str()) {
        return Err(format!("its method is {}, not POST, PUT, PATCH or DELETE", quoted(&method)));
    }
    let base = if actuator.base_url.is_empty() { origin } else { actuator.base_url.trim_end_matches('/') };
    let base_url = Url::parse(base).ok().filter(|url| url.scheme().starts_with("http"));
    let allowed = base_url.ok_or("the API's base address must begin with http:// or https://")?.origin();
    let escaped = |name: &str| match value(name)? {
        dots if dots.trim_matches('.').is_empty() => {
            Err(format!("{name} {} cannot stand in an address", quoted(&dots)))
        }
        text => Ok(utf8_percent_encode(&text, ESCAPED).to_string()),
    };
    let address = filled(&binding.url_template, &escaped)?;
    let is_whole = ["http://", "https://"].iter().any(|start| binding.url_template.starts_with(start));
    let address = if is_whole { address } else { format!("{base}/{}", address.trim_start_matches('/')) };
    let url = Url::parse(&address).ok().filter(|url| url.origin() == allowed);
    let mut url = url.ok_or_else(|| {
        format!("its address is not on {}; give that as --api-base-url", allowed.ascii_serialization())
    })?;
    for (name, template) in &binding.query {
        url.query_pairs_mut().append_pair(name, &filled(template, value)?);
    }
    let wait = binding.timeout_s.or(actuator.timeout_s);
    if wait.is_some_and(|seconds| !(seconds > 0.0 && seconds <= MOST_WAIT_S)) {
        return Err(format!("timeout_s must be above 0 and at most {MOST_WAIT_S}"));
    }
    let mut call =
        Call { method, url: url.into(), limit: wait.map(Duration::from_secs_f64), ..Call::default() };
    for (name, template) in &binding.headers {
        call.or_header(&name.to_ascii_lowercase(), &filled(template, value)?);
    }
    actuator.headers.iter().for_each(|(name, value)| call.or_header(&name.to_ascii_lowercase(), value));
    let body = document(&binding.body_template, value)?;
    if !body.is_null() && body.as_object().is_none_or(|members| !members.is_empty()) {
        call.or_header(
            "content-type",
            if binding.kind == "fhir" { "application/fhir+json" } else { "application/json" },
        );
        call.body = body.to_string().into_bytes();
    }
    call.lasting =
        call.parsed().fields.iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
    call.check_headers()?;
    Ok(call)
}

fn document(template: &Value, value: Lookup) -> Result<Value> {
    match template {
        Value::String(text) => filled(text, value).map(Value::from),
        Value::Array(items) => items.iter().map(|item| document(item, value)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, one)| Ok((key.clone(), document(one, value)?))).collect()
        }
        other => Ok(other.clone()),
    }
}

/// `{{` and `}}` are braces. What a value holds is never looked at again.
fn filled(template: &str, value: Lookup) -> Result<String> {
    let (mut text, mut rest) = (String::new(), template);
    while let Some(at) = rest.find(['{', '}']) {
        let (brace, after) = rest[at..].split_at(1);
        text += &rest[..at];
        rest = match (after.strip_prefix(brace), after.split_once('}')) {
            (Some(after), _) => {
                text += brace;
                after
            }
            (None, Some((name, after))) if brace == "{" => {
                text += &value(name)?;
                after
            }
            _ => return Err("a template has a lone brace; write it twice".to_owned()),
        };
    }
    Ok(text + rest)
}
