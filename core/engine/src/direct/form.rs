//! Submits a form as a browser would, and compares it with the one that was admitted.

use super::html::Page;
use super::{Call, Result};
use crate::screen::Tree;
use crate::text::{quoted, without_numbers};
use oaf_model::canon;
use oaf_model::direct::{Recorded, Route};
use oaf_model::screen::Control;
use regex::Regex;
use std::collections::BTreeMap;
use url::{Url, form_urlencoded};

/// The fields of the form around `at`, each with the name that a request would know it by.
pub(super) fn fields<'s>(tree: &Tree<'s>, at: usize, route: Route) -> Vec<(usize, &'s str, &'s Control)> {
    let scope = tree.form(at).map_or(tree.all(), |form| tree.subtree(form));
    let named = |at: usize| {
        let control = tree.control(at)?;
        let has_no_name = control.field.is_empty() && route != Route::Form;
        let name = if has_no_name { &tree.node(at).id } else { &control.field };
        (!name.is_empty() || has_no_name).then_some((at, name.as_str(), control))
    };
    scope.filter(|&at| tree.is_field(at)).filter_map(named).collect()
}

pub(super) fn kinds(fields: &[(usize, &str, &Control)]) -> BTreeMap<String, String> {
    fields.iter().map(|(_, name, control)| (without_numbers(name), control.kind.clone())).collect()
}

pub(super) fn is_a_box(control: &Control) -> bool {
    ["checkbox", "radio"].contains(&control.kind.as_str())
}

pub(super) fn holds_something(control: &Control) -> bool {
    if is_a_box(control) { control.checked } else { !control.value.is_empty() }
}

impl Page {
    /// Whether the form around `at` is the one that was admitted, and would take what it holds.
    pub(crate) fn check_form(&self, at: usize, recorded: &Recorded) -> Result<()> {
        let tree = Tree::new(&self.screen);
        let fields = fields(&tree, at, recorded.route);
        let now = kinds(&fields);
        for (name, kind) in &now {
            match recorded.form.get(name) {
                None => return Err(format!("the form has gained the field {}", quoted(name))),
                Some(was) if was != kind => {
                    return Err(format!("the form's field {} is now of the kind {kind}", quoted(name)));
                }
                Some(_) => {}
            }
        }
        if let Some(name) = recorded.form.keys().find(|name| !now.contains_key(*name)) {
            return Err(format!("the form has lost the field {}", quoted(name)));
        }
        for name in &recorded.filled {
            let mut own = fields.iter().filter(|(_, own, _)| own == name).peekable();
            if own.peek().is_some() && !own.any(|(.., control)| holds_something(control)) {
                return Err(format!("the form's field {} came blank, so a script may fill it", quoted(name)));
            }
        }
        let is_unchecked = tree.form(at).is_some_and(|form| self.attribute(form, "novalidate").is_some());
        for &(at, name, control) in fields.iter().filter(|(at, ..)| !tree.node(*at).disabled) {
            let is_given = fields.iter().any(|(_, own, other)| *own == name && holds_something(other));
            let is_missing = !is_given && !is_unchecked && self.attribute(at, "required").is_some();
            if is_missing || !(tree.node(at).hidden || self.takes(at, control)) {
                return Err(format!("the form may not take what its field {} holds", quoted(name)));
            }
        }
        Ok(())
    }

    /// False wherever a browser might refuse or rewrite the value.
    fn takes(&self, at: usize, control: &Control) -> bool {
        let value = control.value.as_str();
        if value.is_empty() || is_a_box(control) || control.kind.starts_with("select") {
            return true;
        }
        let fits = |pattern: &str| Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|it| it.is_match(value));
        let number = |name: &str| self.attribute(at, name).and_then(|text| text.trim().parse::<f64>().ok());
        let length = value.encode_utf16().count() as f64;
        let is_of_its_kind = match control.kind.as_str() {
            "number" | "range" => value.parse::<f64>().is_ok_and(|found| {
                let steps = (found - number("min").unwrap_or(0.0)) / number("step").unwrap_or(1.0);
                !value.starts_with('+')
                    && found.is_finite()
                    && number("min").is_none_or(|least| found >= least)
                    && number("max").is_none_or(|most| found <= most)
                    && (self.attribute(at, "step") == Some("any") || (steps - steps.round()).abs() < 1e-6)
            }),
            kind @ ("date" | "time" | "datetime-local" | "month") => {
                let bound = |name: &str| self.attribute(at, name).filter(|text| !text.is_empty());
                let is_written_so = match kind {
                    "date" => value.len() == 10 && value.parse::<jiff::civil::Date>().is_ok(),
                    "month" => format!("{value}-01").parse::<jiff::civil::Date>().is_ok(),
                    "time" => value.contains(':') && value.parse::<jiff::civil::Time>().is_ok(),
                    _ => value.contains('T') && value.parse::<jiff::civil::DateTime>().is_ok(),
                };
                is_written_so
                    && bound("min").is_none_or(|least| value >= least)
                    && bound("max").is_none_or(|most| value <= most)
            }
            "email" => {
                value.split_once('@').is_some_and(|(own, host)| !own.is_empty() && !host.is_empty())
                    && value.chars().all(|c| c.is_ascii_graphic())
            }
            "url" => Url::parse(value).is_ok(),
            _ => true,
        };
        is_of_its_kind
            && (control.kind == "textarea" || !value.contains(['\r', '\n']))
            && number("maxlength").is_none_or(|most| length <= most)
            && number("minlength").is_none_or(|least| length >= least)
            && self.attribute(at, "pattern").is_none_or(fits)
    }

    /// The request that a press of the button at `at`, or Enter in that field, sends.
    pub(crate) fn submit(&self, at: usize) -> Result<Call> {
        let tree = Tree::new(&self.screen);
        let form = tree.form(at).ok_or("a control is in no form, so it needs the page's scripts")?;
        let submits = |&at: &usize| tree.control(at).is_some_and(|control| control.kind == "submit");
        let button = match tree.is_field(at) {
            true => tree.subtree(form).find(submits),
            false => Some(tree.lineage(at).find(submits).ok_or("a button needs the page's scripts")?),
        };
        let is_lent = |at: usize| {
            let owner = self.attribute(at, "form");
            owner.is_some_and(|id| (id == tree.node(form).id) != tree.subtree(form).contains(&at))
        };
        if tree.all().any(is_lent) {
            return Err("the form has fields elsewhere on its page".to_owned());
        }
        let (mut pairs, mut lasting, mut files) = (Vec::new(), Vec::new(), Vec::new());
        for at in tree.subtree(form).filter(|&at| tree.is_field(at) || Some(at) == button) {
            let control = tree.control(at).filter(|one| !one.field.is_empty() && !tree.node(at).disabled);
            let Some(control) = control.filter(|one| one.checked || !is_a_box(one)) else { continue };
            let values = match control.kind.starts_with("select") {
                true => self.chosen.get(&at).cloned().unwrap_or_default(),
                false => vec![control.value.clone()],
            };
            for value in values {
                let value = value.replace("\r\n", "\n").replace('\r', "\n").replace('\n', "\r\n");
                let is_renewed = control.kind == "hidden" || control.secret;
                lasting.push((control.field.clone(), if is_renewed { String::new() } else { value.clone() }));
                pairs.push((control.field.clone(), value));
            }
            files.extend((control.kind == "file").then_some(control.field.as_str()));
        }
        if !self.is_utf8 && pairs.iter().any(|(_, value)| !value.is_ascii()) {
            return Err("the page does not say that it takes UTF-8".to_owned());
        }
        let setting = |name: &str| {
            let of_button = button.and_then(|button| self.attribute(button, &format!("form{name}")));
            of_button.or(self.attribute(form, name)).unwrap_or_default()
        };
        let url = match setting("action") {
            "" => Url::parse(&self.screen.url).ok(),
            action => self.base.as_ref().and_then(|base| base.join(action).ok()),
        };
        let mut url = url.ok_or("the form's address cannot be read")?;
        let mut call = Call { method: "GET".to_owned(), navigation: true, lasting, ..Call::default() };
        if setting("method").eq_ignore_ascii_case("post") {
            "POST".clone_into(&mut call.method);
            match setting("enctype").to_ascii_lowercase().as_str() {
                "multipart/form-data" => call.set_multipart(&pairs, &files),
                "text/plain" => return Err("the form is sent as plain text".to_owned()),
                _ => call.set_form(&pairs),
            }
        } else {
            url.set_query(Some(&encoded(&pairs)));
        }
        url.set_fragment(None);
        call.url = url.into();
        Ok(call)
    }
}

fn encoded(pairs: &[(String, String)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

impl Call {
    pub(super) fn set_form(&mut self, pairs: &[(String, String)]) {
        self.or_header("content-type", "application/x-www-form-urlencoded");
        self.body = encoded(pairs).into_bytes();
    }

    /// `files` are the file fields, which are sent empty.
    pub(super) fn set_multipart(&mut self, pairs: &[(String, String)], files: &[&str]) {
        // No value can hold a digest of itself.
        let boundary = format!("oaf{:.48}", canon::sha256(encoded(pairs)));
        let mut body = String::new();
        for (name, value) in pairs {
            let is_a_file = files.contains(&name.as_str());
            let file =
                if is_a_file { "; filename=\"\"\r\nContent-Type: application/octet-stream" } else { "" };
            let name = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
            body += &format!(
                "--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n{value}\r\n"
            );
        }
        self.or_header("content-type", &format!("multipart/form-data; boundary={boundary}"));
        self.body = format!("{body}--{boundary}--\r\n").into_bytes();
    }
}
