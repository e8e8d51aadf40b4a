//! Takes out of a recording what must never reach disk: typed secrets wherever they were echoed,
//! and the tokens, sessions and password hashes that pages and stores carry.

use super::is_entry;
use crate::names::{holds_credentials, is_a_key};
use crate::value::{Expected, container, display, equals};
use oaf_model::check::Form;
use oaf_model::recording::{Change, Recording};
use oaf_model::records::Record;
use oaf_model::screen::Screen;
use percent_encoding::percent_decode_str;
use serde_json::Value;

pub(crate) const WITHHELD: &str = "(secret)";

pub(super) fn secrets(recording: &mut Recording, secret_fields: &[String], entered: &[String]) {
    let mut typed: Vec<(String, String)> = Vec::new();
    let mut fields: Vec<(String, u32)> = Vec::new();
    let mut echoed = Vec::new();
    for (event, screen) in
        recording.events.iter_mut().zip(&recording.screens).filter(|(event, _)| event.secret)
    {
        fields.push((screen.document.clone(), event.uid));
        if let Some(text) = event.text.take().filter(|text| !text.is_empty()) {
            // With the password "admin", the "/admin/" that the app showed beforehand is no leak.
            if !recording.screens.first().is_some_and(|first| shows_anywhere(first, &text)) {
                echoed.push(text.clone());
            }
            typed.push((event.param.clone().unwrap_or_default(), text));
        }
    }
    // The same secret typed into a plain field, such as a "repeat" box.
    for event in recording.events.iter_mut().filter(|event| is_entry(event)) {
        if let Some((name, _)) = typed.iter().find(|(_, text)| event.text.as_ref() == Some(text)) {
            (event.secret, event.param, event.text) = (true, Some(name.clone()), None);
        }
    }
    recording.meta.params.retain(|_, value| typed.iter().all(|(_, text)| text != value));
    recording.meta.secret_params = typed.iter().map(|(name, _)| name.clone()).collect();
    recording.meta.secret_params.sort();
    recording.meta.secret_params.dedup();

    echoed.sort_by_key(|text| std::cmp::Reverse(text.len()));
    let filter = Filter {
        typed: typed.into_iter().map(|(_, text)| text).collect(),
        echoed,
        entered,
        names: recording.meta.secret_params.clone(),
        params: recording.meta.params.values().filter(|value| !value.is_empty()).cloned().collect(),
    };
    for event in &mut recording.events {
        event
            .text
            .iter_mut()
            .chain(
                event
                    .dialog
                    .iter_mut()
                    .flat_map(|dialog| dialog.text.iter_mut().chain([&mut dialog.message])),
            )
            .for_each(|text| filter.text(text));
    }
    recording.meta.params.values_mut().for_each(|value| filter.text(value));
    for screen in &mut recording.screens {
        filter.screen(screen, &fields, secret_fields);
    }
    for request in recording.exchanges.iter_mut().map(|exchange| &mut exchange.request) {
        request.path.iter_mut().for_each(|part| filter.text(part));
        request
            .wire
            .iter_mut()
            .flat_map(|wire| wire.reads.iter_mut().flatten())
            .for_each(|part| filter.text(part));
        for (name, value) in &mut request.fields {
            filter.value(name, value, secret_fields.contains(name));
        }
    }
    let Some(store) = &mut recording.store else { return };
    // Whatever they are called, the tables that a sign-in writes hold sessions and accounts.
    let events = &recording.events;
    let follows_a_secret = |change: &&Change| {
        events
            .iter()
            .take(change.after_events)
            .rfind(|event| is_entry(event))
            .is_some_and(|event| event.secret)
    };
    let of_sign_in = store
        .changes
        .iter()
        .filter(follows_a_secret)
        .filter(|change| !change.rows.iter().any(|row| filter.holds_a_param(&row.row)));
    let private: Vec<_> = of_sign_in.flat_map(|change| &change.rows).map(|row| row.table.clone()).collect();
    let user_names: Vec<_> = events
        .windows(2)
        .filter(|pair| pair[1].secret && pair[0].param.is_none())
        .filter_map(|pair| pair[0].text.as_ref())
        .collect();
    for change in store.changes.iter_mut().flat_map(|change| &mut change.rows) {
        filter.row(private.contains(&change.table) || holds_credentials(&change.table), &mut change.row);
    }
    for named in &mut store.named {
        let is_an_account =
            named.row.get(&named.by).is_some_and(|cell| user_names.iter().any(|name| cell == *name));
        filter.row(
            is_an_account || private.contains(&named.table) || holds_credentials(&named.table),
            &mut named.row,
        );
    }
    store.named.retain(|named| !named.row.is_empty());
}

struct Filter<'a> {
    typed: Vec<String>,
    /// The typed secrets that are removed even from within a longer text.
    echoed: Vec<String>,
    entered: &'a [String],
    params: Vec<String>,
    /// What the secrets are called.
    names: Vec<String>,
}

impl Filter<'_> {
    fn text(&self, text: &mut String) {
        for secret in &self.echoed {
            // A short PIN is also part of innocent numbers.
            *text = if secret.len() < 6 {
                crate::text::replace_whole(text, secret, WITHHELD)
            } else {
                text.replace(secret, WITHHELD)
            };
        }
    }

    fn address(&self, url: &mut String) {
        let decodings = [url.clone(), url.replace('+', " ")]
            .map(|url| percent_decode_str(&url).decode_utf8_lossy().into_owned());
        if let Some(decoded) =
            decodings.into_iter().find(|decoded| self.echoed.iter().any(|secret| decoded.contains(secret)))
        {
            *url = decoded;
            self.text(url);
        }
    }

    fn value(&self, name: &str, value: &mut Value, is_secret: bool) {
        let mut text = display(value);
        let is_a_uuid = text.len() == 36 && text.matches('-').count() == 4;
        let random = text.len() >= 24
            && !is_a_uuid
            && !text.contains(char::is_whitespace)
            && !is_a_key(name)
            && !crate::names::names_an_operation(name);
        let ours = self.entered.iter().any(|entered| entered.eq_ignore_ascii_case(&text));
        // JSON inside a field is listed member by member, and here it would hold a secret escaped.
        let nested = !ours && text.starts_with(['{', '[']) && serde_json::from_str::<Value>(&text).is_ok();
        self.text(&mut text);
        if is_secret
            || nested
            || self.is_typed(&display(value))
            || text != display(value)
            || (!ours && (random || holds_credentials(name)))
        {
            *value = Value::Null;
        }
    }

    fn screen(&self, screen: &mut Screen, typed_into: &[(String, u32)], secret_fields: &[String]) {
        self.address(&mut screen.url);
        self.text(&mut screen.title);
        for node in &mut screen.nodes {
            self.address(&mut node.href);
            [&mut node.text, &mut node.name].into_iter().for_each(|text| self.text(text));
            let Some(control) = &mut node.control else { continue };
            let listed = secret_fields.iter().any(|name| *name == control.field || *name == node.id);
            if control.secret
                || listed
                || self.is_typed(&control.value)
                || typed_into.iter().any(|(document, uid)| *document == screen.document && *uid == node.uid)
            {
                control.value.clear();
                control.invalid.clear();
            } else if node.hidden {
                let mut value = Value::from(std::mem::take(&mut control.value));
                self.value(&control.field, &mut value, false);
                control.value = display(&value);
            }
            [&mut control.value, &mut control.label, &mut control.invalid]
                .into_iter()
                .for_each(|text| self.text(text));
        }
    }

    fn holds_a_param(&self, row: &Record) -> bool {
        row.values().any(|cell| self.params.iter().any(|param| param.len() > 1 && equals(param, cell)))
    }

    /// An app may store a secret without its dashes, or in capitals.
    fn is_typed(&self, text: &str) -> bool {
        let bare = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        self.typed.iter().any(|secret| {
            secret == text
                || (bare(secret).len() > 3 && bare(secret) == bare(text))
                || (bare(secret).len() > 7 && bare(text).contains(&bare(secret)))
        })
    }

    /// A private row is dropped whole, unless it holds the entry: a clinic has therapy sessions too.
    fn row(&self, is_private: bool, row: &mut Record) {
        if is_private && !self.holds_a_param(row) {
            row.clear();
        }
        for (column, cell) in row.iter_mut() {
            let text = display(cell);
            // JSON may spell a letter as an escape, and an app may respell a file's name.
            let plain = container(&text).map_or_else(|| text.clone(), |document| document.to_string());
            let holds_entered = self.entered.iter().filter(|entered| entered.len() > 3).any(|entered| {
                let is_its = |form| Expected::in_form(entered, Some(form)).is(cell);
                plain.contains(entered)
                    || is_its(Form::RichText)
                    || (entered.contains('.') && is_its(Form::FileName))
            });
            if self.is_typed(&text) || self.echoed.iter().any(|secret| crate::text::mentions(&text, secret)) {
                *cell = Value::from(WITHHELD);
            } else if !holds_entered || holds_credentials(column) {
                self.value(column, cell, self.names.contains(column));
            }
        }
    }
}

fn shows_anywhere(screen: &Screen, text: &str) -> bool {
    screen.url.contains(text)
        || screen.nodes.iter().any(|node| node.text.contains(text) || node.href.contains(text))
}
