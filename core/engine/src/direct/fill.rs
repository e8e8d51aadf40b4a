//! Makes a request from a recorded template, with this run's values and fresh tokens.

use super::form::{holds_something, is_a_box};
use super::visit::Visit;
use super::wire::{member_name, names_a_csrf_token};
use super::{Call, Result, cookies};
use crate::inputs::Inputs;
use crate::text::{is_a_date, quoted};
use crate::value::{boolean, display};
use oaf_model::canon;
use oaf_model::direct::{Body, Source, Stamp, Template};
use oaf_model::records::Record;
use oaf_model::traffic::{Carried, Held};
use oaf_model::workflow::{Action, Step};
use serde_json::Value;
use std::collections::BTreeSet;
use url::Url;

/// What a template is filled from, beside the page.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub inputs: &'a Inputs,
    pub steps: &'a [Step],
    /// The row that the save changes or removes, as the store has it now.
    pub row: Option<&'a Record>,
}

impl Visit<'_> {
    pub fn fill(&self, template: &Template, values: Values) -> Result<Call> {
        let mut url = Url::parse(&self.session.origin).map_err(|why| why.to_string())?;
        let mut call = Call { method: template.method.clone(), ..Call::default() };
        for source in &template.path {
            let segment = display(&self.value(source, values, &url)?);
            if !matches!(source, Source::Fixed(_)) && segment.trim_matches('.').is_empty() {
                return Err(format!("{} cannot stand in an address", quoted(&segment)));
            }
            url.path_segments_mut().map_err(|()| "the app's address has no path")?.push(&segment);
        }
        let address = url.clone();
        let mut lasting = Vec::new();
        let mut resolve = |parts: &[(String, Source)]| -> Result<Vec<(String, Value)>> {
            let one = |(name, source): &(String, Source)| -> Result<(String, Value)> {
                let value = self.value(source, values, &address)?;
                let lasts = match source {
                    Source::Field(field) => self.field(field).is_ok_and(|(_, is_hidden)| !is_hidden),
                    other => matches!(other, Source::Fixed(_) | Source::Carried(_) | Source::Entered(_)),
                };
                lasting.push((name.clone(), if lasts { display(&value) } else { String::new() }));
                Ok((name.clone(), value))
            };
            parts.iter().map(one).collect()
        };
        let texts = |all: &[(String, Value)]| -> Vec<(String, String)> {
            all.iter().map(|(name, value)| (name.clone(), display(value))).collect()
        };
        if !template.query.is_empty() {
            url.query_pairs_mut().extend_pairs(texts(&resolve(&template.query)?));
        }
        call.headers = texts(&resolve(&template.headers)?);
        let fields = resolve(&template.fields)?;
        match &template.body {
            Body::Empty | Body::Other => {}
            Body::Form => call.set_form(&texts(&fields)),
            Body::Multipart => call.set_multipart(&texts(&fields), &[]),
            Body::Json(shape) => call.body = json(shape, "", &fields)?.into_bytes(),
        }
        (call.url, call.lasting) = (url.into(), lasting);
        call.check_headers()?;
        Ok(call)
    }

    fn value(&self, source: &Source, values: Values, url: &Url) -> Result<Value> {
        let now = self.clock.unix_ms();
        Ok(match source {
            Source::Fixed(value) => value.clone(),
            Source::Carried(carried) => carried_value(carried, values)?,
            Source::Entered(id) => {
                let step = values.steps.iter().find(|step| step.id == *id).ok_or("a step has gone")?;
                let given = if step.secret { &values.inputs.secrets } else { &values.inputs.params };
                let text = step.param.as_ref().and_then(|name| given.get(name)).or(step.text.as_ref());
                let text = text.map_or("", String::as_str);
                if step.action == Action::SetChecked {
                    (boolean(text) == Some(true)).into()
                } else {
                    text.into()
                }
            }
            Source::Field(name) => self.field(name)?.0,
            Source::Cookie(name) => {
                let jar = cookies::for_address(&self.session.cookies, url, self.now_s());
                let found = jar.into_iter().find(|(own, _)| own == name);
                let (_, value) =
                    found.ok_or_else(|| format!("the app has set no cookie {}", quoted(name)))?;
                percent_encoding::percent_decode_str(value).decode_utf8_lossy().into()
            }
            Source::PageToken => {
                let controls = self.page.screen.nodes.iter().filter_map(|node| node.control.as_ref());
                let hidden = controls.filter(|one| one.kind == "hidden").map(|one| (&one.field, &one.value));
                let tokens = |all: Vec<(&String, &String)>| {
                    let own =
                        all.into_iter().filter(|(name, value)| names_a_csrf_token(name) && !value.is_empty());
                    own.map(|(_, value)| value.clone()).collect::<BTreeSet<_>>()
                };
                let of_meta = tokens(self.page.meta.iter().map(|(name, value)| (name, value)).collect());
                let mut found = if of_meta.is_empty() { tokens(hidden.collect()) } else { of_meta };
                found
                    .pop_first()
                    .filter(|_| found.is_empty())
                    .ok_or("the page holds no single CSRF token")?
                    .into()
            }
            Source::Bearer => {
                let stored = self.session.local_storage.iter().chain(&self.session.session_storage);
                let stored =
                    || super::read::token(stored.map(|(name, value)| (name.as_str(), value.as_str())));
                format!(
                    "Bearer {}",
                    self.bearer.clone().or_else(stored).ok_or("the session holds no single token")?
                )
                .into()
            }
            Source::Now(Stamp::Seconds) => (now / 1000).into(),
            Source::Now(Stamp::Milliseconds) => now.into(),
            Source::Now(Stamp::Iso) => {
                let time = jiff::Timestamp::from_millisecond(i64::try_from(now).unwrap_or_default());
                format!("{:.3}", time.unwrap_or_default()).into()
            }
            Source::NewId => {
                let hex = canon::sha256(format!("{}{url}{now}", self.seed));
                format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
                    .into()
            }
            Source::Unknown => return Err("a part of the request has no known source".to_owned()),
        })
    }

    /// What the page's field holds, and whether it is a hidden one.
    fn field(&self, name: &str) -> Result<(Value, bool)> {
        let is_it = |node: &&oaf_model::screen::Node| {
            node.control
                .as_ref()
                .is_some_and(|one| one.field == name || (one.field.is_empty() && node.id == name))
        };
        let all = self.page.screen.nodes.iter().filter(is_it).filter_map(|node| node.control.as_deref());
        let mut held: Vec<_> = all
            .filter(|one| one.kind != "radio" || holds_something(one))
            .map(|one| {
                let is_a_flag = is_a_box(one) && one.kind != "radio";
                (
                    if is_a_flag { one.checked.into() } else { Value::from(one.value.as_str()) },
                    one.kind == "hidden",
                )
            })
            .collect();
        held.dedup();
        held.pop()
            .filter(|_| held.is_empty())
            .ok_or_else(|| format!("the page has no single field {}", quoted(name)))
    }
}

impl Call {
    pub(super) fn check_headers(&self) -> Result<()> {
        match self.headers.iter().find(|(_, value)| value.contains(char::is_control)) {
            Some((name, _)) => Err(format!("the header {name} would hold a line end or a control character")),
            None => Ok(()),
        }
    }
}

fn carried_value(carried: &Carried, values: Values) -> Result<Value> {
    let text = match &carried.holds {
        Held::Value(expr) => values.inputs.resolve(expr).map_err(|stop| stop.reason)?.text,
        Held::Stored(column) | Held::Kept(column) | Held::Flag(column) => {
            let cell = values.row.and_then(|row| row.get(column));
            let cell = cell.ok_or_else(|| format!("the store does not show the record's {column}"))?;
            let text = display(cell);
            let is_plain = text.is_empty() || (cell.is_string() && !is_a_date(&text));
            if matches!(carried.holds, Held::Kept(_)) && !is_plain {
                return Err(format!("the demonstration did not show how the page writes {column}"));
            }
            if cell.is_null() {
                return Ok(Value::Null);
            }
            text
        }
    };
    Ok(format!("{}{text}{}", carried.before, carried.after).into())
}

/// Written by hand, so that a number keeps every digit that was given.
fn json(shape: &Value, name: &str, fields: &[(String, Value)]) -> Result<String> {
    let inner = |part: &str, shape| json(shape, &member_name(name, part), fields);
    let value = fields.iter().find(|(own, _)| own == name).map_or(&Value::Null, |(_, value)| value);
    let (text, wrong) = (display(value), |kind| format!("the request's {} must be {kind}", quoted(name)));
    Ok(match shape {
        Value::Object(members) => {
            let one = |(key, shape): (&String, _)| {
                Ok(format!("{}:{}", Value::from(key.as_str()), inner(key, shape)?))
            };
            format!("{{{}}}", members.iter().map(one).collect::<Result<Vec<_>>>()?.join(","))
        }
        Value::Array(items) => {
            let all = items.iter().enumerate().map(|(at, shape)| inner(&at.to_string(), shape));
            format!("[{}]", all.collect::<Result<Vec<_>>>()?.join(","))
        }
        _ if value.is_null() || shape.is_null() => value.to_string(),
        Value::Bool(_) => boolean(&text).ok_or_else(|| wrong("true or false"))?.to_string(),
        Value::Number(_) if text.parse::<serde_json::Number>().is_ok() => text,
        Value::Number(_) => return Err(wrong("a plain number")),
        _ => Value::from(text).to_string(),
    })
}
