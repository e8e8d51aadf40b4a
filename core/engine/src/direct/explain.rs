//! Says where each part of a recorded request came from. What cannot be explained is never sent again.

use super::Result;
use super::form::is_a_box;
use super::wire::{is_a_uuid, member_name, names_a_csrf_token, names_the_request};
use crate::names::{has_word, is_a_counter, kinship, names_an_operation};
use crate::request::looks_like_an_id;
use crate::text::{has_digit, mentions, quoted};
use crate::value::{boolean, display, equals};
use oaf_model::check::Form;
use oaf_model::direct::{Body, Source, Stamp, Template, Wire};
use oaf_model::recording::RowChange;
use oaf_model::screen::Control;
use oaf_model::traffic::{Carried, Held, Request, Slot};
use oaf_model::workflow::{Action, Step};
use serde_json::Value;

/// What the demonstration knew when it sent a request.
#[derive(Clone, Copy, Default)]
pub(super) struct Known<'a> {
    pub carries: &'a [Carried],
    pub steps: &'a [Step],
    /// The fields of the page, where a run will load it too.
    pub page: &'a [(usize, &'a str, &'a Control)],
    /// The row that the save changed, as it was afterwards.
    pub edited: Option<&'a RowChange>,
    /// What the store and the screen said about the demonstration's record.
    pub record: &'a [String],
    /// The columns of the rows that it named.
    pub columns: &'a [String],
    pub shown_at_s: f64,
    /// How long it took.
    pub lasted_s: f64,
    /// The request writes nothing, so what is not explained can be sent as it was.
    pub only_reads: bool,
}

impl Known<'_> {
    pub fn template(&self, request: &Request, wire: &Wire) -> Result<Template> {
        let segment = |(at, part): (usize, &String)| match self.carried(&Slot::Segment(at)) {
            Some(source) => source,
            None if looks_like_an_id(part) || self.is_the_records(part) => {
                Err("nothing explains a part of the request's address".to_owned())
            }
            None => Ok(Source::Fixed(part.as_str().into())),
        };
        let (query, sent) = request.fields.split_at_checked(wire.query).ok_or("the recording is damaged")?;
        let explain =
            |(name, value): &(String, Value)| Ok((name.clone(), self.source(name, value, value.is_null())?));
        let mut fields = Vec::new();
        match &wire.body {
            Body::Other => return Err("the request's body is neither a form nor JSON".to_owned()),
            Body::Json(shape) => self.members(shape, "", sent, &mut fields)?,
            _ => fields = sent.iter().map(explain).collect::<Result<_>>()?,
        }
        if let Some((name, _)) = wire.headers.iter().find(|(_, source)| *source == Source::Unknown) {
            return Err(format!("nothing explains the request's header {name}"));
        }
        Ok(Template {
            method: request.method.clone(),
            path: request.path.iter().enumerate().map(segment).collect::<Result<_>>()?,
            query: query.iter().map(explain).collect::<Result<_>>()?,
            headers: wire.headers.clone(),
            body: wire.body.clone(),
            fields,
        })
    }

    fn members(
        &self,
        shape: &Value,
        name: &str,
        sent: &[(String, Value)],
        found: &mut Vec<(String, Source)>,
    ) -> Result<()> {
        let inner: Vec<_> = match shape {
            Value::Object(members) => members.iter().map(|(key, one)| (key.clone(), one)).collect(),
            Value::Array(items) => items.iter().enumerate().map(|(at, one)| (at.to_string(), one)).collect(),
            _ => {
                let value = sent.iter().find(|(own, _)| own == name).map_or(&Value::Null, |(_, value)| value);
                let is_rpc = name == "id" && sent.iter().any(|(own, _)| own == "jsonrpc");
                let source = match is_rpc {
                    true => Source::Fixed(1.into()),
                    false => self.source(name, value, value.is_null() && !shape.is_null())?,
                };
                if found.iter().any(|(own, _)| own == name) {
                    return Err(format!("the request has two members called {}", quoted(name)));
                }
                found.push((name.to_owned(), source));
                return Ok(());
            }
        };
        if inner.is_empty() && !name.is_empty() && self.edited.is_some() {
            return Err(format!(
                "the request's {} was empty, and may not be for another record",
                quoted(name)
            ));
        }
        inner
            .into_iter()
            .try_for_each(|(part, one)| self.members(one, &member_name(name, &part), sent, found))
    }

    pub fn carried(&self, slot: &Slot) -> Option<Result<Source>> {
        let carried = self.carries.iter().find(|carried| carried.at == *slot)?;
        let is_exact = match &carried.holds {
            Held::Flag(_) => false,
            Held::Value(expr) => {
                let loosely = crate::value::Expected::in_form("", expr.form).loosely;
                expr.parts.is_empty()
                    && expr.members.is_empty()
                    && matches!(loosely, None | Some(Form::Decimal))
            }
            _ => true,
        };
        let rewritten = "a script rewrites a value in a way that the demonstration does not pin down";
        Some(is_exact.then(|| Source::Carried(Box::new(carried.clone()))).ok_or_else(|| rewritten.to_owned()))
    }

    fn source(&self, name: &str, value: &Value, is_withheld: bool) -> Result<Source> {
        if let Some(source) = self.carried(&Slot::Field(name.to_owned())) {
            return source;
        }
        let (own, text) = (name.rsplit('.').next().unwrap_or(name), display(value));
        let is_its = |other: &str| other == own || kinship(other, own) == 2;
        let is_called_so = |step: &&Step| {
            let names = [&step.target.field, &step.target.id, &step.target.name];
            names.into_iter().chain(&step.param).any(|other| is_its(other))
        };
        let enters_it = |step: &&Step| match (&step.text, step.action) {
            _ if step.secret => is_withheld,
            (Some(text), Action::SetChecked) => value.is_boolean() && boolean(text) == value.as_bool(),
            (Some(text), Action::Type) => !is_withheld && !step.append && equals(text, value),
            _ => false,
        };
        let entries: Vec<_> =
            self.steps.iter().filter(|step| step.enters_a_value()).filter(enters_it).collect();
        let only = match entries.as_slice() {
            [only]
                if (text.len() > 3 && !value.is_boolean()) || (only.secret && !names_a_csrf_token(name)) =>
            {
                Some(*only)
            }
            _ => None,
        };
        if let Some(step) = entries.iter().copied().find(is_called_so).or(only) {
            return Ok(Source::Entered(step.id.clone()));
        }
        let holds_it = |control: &Control| match control.kind.as_str() {
            "checkbox" => value.as_bool() == Some(control.checked),
            kind if is_withheld => kind == "hidden",
            _ => (control.checked || !is_a_box(control)) && equals(&control.value, value),
        };
        if let Some((_, field, _)) =
            self.page.iter().find(|(_, field, control)| is_its(field) && holds_it(control))
        {
            return Ok(Source::Field((*field).to_owned()));
        }
        let found = match is_withheld {
            true => names_a_csrf_token(name).then_some(Source::PageToken),
            false => self.made_anew(own, &text).or_else(|| self.left_alone(name, own, value)),
        };
        found.ok_or_else(|| format!("nothing explains the request's field {}", quoted(name)))
    }

    fn made_anew(&self, name: &str, text: &str) -> Option<Source> {
        // A time on a whole minute was chosen, and not read from the clock.
        let is_now =
            |seconds: f64| (seconds - self.shown_at_s).abs() < self.lasted_s + 60.0 && seconds % 60.0 != 0.0;
        // A record's own time may be as recent, and is sent back to guard against lost edits.
        let may_be_now = self.edited.is_none_or(|row| row.row.keys().all(|column| kinship(column, name) < 2));
        match (text.parse::<f64>(), text.parse::<jiff::Timestamp>()) {
            _ if is_a_uuid(text) && names_the_request(name) => Some(Source::NewId),
            _ if !may_be_now => None,
            (Ok(seconds), _) if is_now(seconds) => Some(Source::Now(Stamp::Seconds)),
            (Ok(thousandths), _) if is_now(thousandths / 1000.0) => Some(Source::Now(Stamp::Milliseconds)),
            (_, Ok(time)) if text.len() == 24 && is_now(time.as_millisecond() as f64 / 1000.0) => {
                Some(Source::Now(Stamp::Iso))
            }
            _ => None,
        }
    }

    /// A value that nobody entered: the edited row's own, or one that is the same for every record.
    fn left_alone(&self, name: &str, own: &str, value: &Value) -> Option<Source> {
        let (text, fixed) = (display(value), Source::Fixed(value.clone()));
        let says_what_to_do = names_an_operation(own) || ["query", "jsonrpc"].contains(&own);
        if (says_what_to_do || self.only_reads) && !self.is_the_records(&text) {
            return Some(fixed);
        }
        let Some(row) = self.edited else {
            let is_a_number = has_digit(&text) && text != "0" && !has_word(own, &["version"]);
            let may_be_copied = self.columns.iter().any(|column| column == own || kinship(column, own) == 2);
            return (!is_a_number && !may_be_copied && !self.is_the_records(&text)).then_some(fixed);
        };
        let (column, cell) =
            row.row.iter().find(|(column, _)| *column == own || kinship(column, own) == 2)?;
        let stored = Carried::new(Slot::Field(name.to_owned()), Held::Stored(column.clone()), false);
        match (row.columns.contains(column), equals(&text, cell)) {
            (false, true) => Some(Source::Carried(Box::new(stored))),
            // The version that the page had read, which the app then counted up.
            (true, false) if is_a_counter(column) && value.as_i64()?.checked_add(1) == cell.as_i64() => {
                Some(Source::Carried(Box::new(stored)))
            }
            (true, true) if !has_digit(&text) => Some(fixed),
            _ => None,
        }
    }

    fn is_the_records(&self, text: &str) -> bool {
        self.record
            .iter()
            .any(|said| said.len() > 2 && (said == text || (said.len() > 3 && mentions(text, said))))
    }
}
