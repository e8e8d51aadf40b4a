//! Recordings, programs and reports as JSON. Where a text stands says how much of it may stay.

use crate::secrets::below;
use crate::{Kind, Redaction, Redactor, is_listed, screen};
use serde_json::{Map, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// One of a format's own words, or a time or a version.
    Syntax,
    /// The app's name for a control.
    Label,
    /// Our own sentence, which may quote a screen.
    Message,
    /// Whatever a screen or an address showed.
    Shown,
    /// A record's value. It goes whole, and so does all below it.
    Data,
    /// The same, and sure to be: it is hidden everywhere, even if it is a common word.
    Parameter,
}

const SYNTAX: &str = "action actor actuation attempt_state cause checked_how decision execution_outcome \
    execution_profile execution_target_kind external_network_calls failure_category final_verdict initial_verdict \
    kind mode observed_effect outcome param phase profile response risk role rung status substrate tag \
    transaction_outcome type verdict";
const DATA: &str = "example literal choices idempotency_key request_id record_key sor_before sor_after \
    dom_fields_before dom_fields_after structured_identity structured_row raw_value address birth_date birthdate \
    born date_of_birth diagnosis dob email first_name full_name last_name member_id mrn patient patient_id \
    patient_name phone ssn surname";
const SHOWN: &str = "app_url before after context_text execution_entry_url expected found href intro invalid lead \
    message observed observed_texts ocr_text options question section text title title_after title_before \
    unexpected url url_after url_before value";
/// No size, count or place in our formats is this large.
const TELLING_NUMBER: u64 = 1_000_000;

/// The role of a member, given the object that it is in.
fn role_of(key: &str, owner: &Map<String, Value>) -> Role {
    let (value, has) = (&owner[key], |other: &str| owner.contains_key(other));
    let said = |key: &str| owner.get(key).and_then(Value::as_str).unwrap_or_default();
    let is_a_keyword = |text: &str| {
        let all = |case: fn(&u8) -> bool| text.bytes().all(|byte| case(&byte) || b"_#-".contains(&byte));
        all(u8::is_ascii_lowercase) || all(u8::is_ascii_uppercase)
    };
    let is_entered = ["kind", "action"].iter().any(|key| is_listed("type select select_option", said(key)));
    match key {
        "params" | "inputs" if value.is_object() => Role::Parameter,
        "text" if is_entered => Role::Parameter,
        "row" if has("table") => Role::Data,
        "rows" if value[0].is_object() && value[0].get("table").is_none() => Role::Data,
        "expected" | "observed" if has("matched") || has("coverage") => Role::Data,
        "observed" if has("verdict") && is_a_keyword(said(key)) => Role::Syntax,
        // A control's value, unless it is a button's caption.
        "value" if value.is_string() && has("kind") && !is_listed("submit button reset", said("kind")) => {
            Role::Data
        }
        "path" if has("method") => Role::Shown,
        "id" | "class" | "test_id" | "frame" if has("tag") => Role::Shown,
        "selector" | "container" if value.is_string() => Role::Shown,
        "field_label" => Role::Label,
        "label" if has("kind") && !is_listed("radio checkbox", said("kind")) => Role::Label,
        "name" if is_listed("button textbox combobox", said("role")) && !has("row") => Role::Label,
        "name" if has("role") => Role::Shown,
        _ if is_listed(SYNTAX, key) && value.as_str().is_some_and(is_a_keyword) => Role::Syntax,
        _ if is_listed("created_at started_at compiler_version", key) && value.is_string() => Role::Syntax,
        _ if is_listed(DATA, &key.to_lowercase()) && !value.is_object() => Role::Data,
        _ if key.starts_with("sor_") || key.starts_with("dom_fields_") || key == "record_key" => Role::Data,
        _ if is_listed(SHOWN, key) && !value.is_object() => Role::Shown,
        _ => Role::Message,
    }
}

/// Calls `each` on every text and number, with its role.
fn visit(value: &mut Value, role: Role, each: &mut dyn FnMut(&mut Value, Role)) {
    let is_data = matches!(role, Role::Data | Role::Parameter);
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, role, each)),
        Value::Object(members) if is_data => {
            members.values_mut().for_each(|member| visit(member, role, each))
        }
        Value::Object(members) => visit_members(members, role, None, each),
        Value::String(_) | Value::Number(_) => each(value, role),
        Value::Null | Value::Bool(_) => {}
    }
}

/// `wording` is the role of a node's text, if the object is a node of a screen.
fn visit_members(
    members: &mut Map<String, Value>,
    around: Role,
    wording: Option<Role>,
    each: &mut dyn FnMut(&mut Value, Role),
) {
    let role = |key: &String| match (wording, role_of(key, members)) {
        (Some(wording), _) if key == "text" || key == "name" => wording,
        (_, Role::Message) if around == Role::Shown => around,
        (_, role) => role,
    };
    let (roles, is_a_request): (Vec<_>, _) =
        (members.keys().map(role).collect(), members.contains_key("method"));
    for ((key, member), role) in members.iter_mut().zip(roles) {
        match (key.as_str(), member) {
            ("nodes", Value::Array(nodes)) if nodes.iter().all(|node| node.get("parent").is_some()) => {
                let wordings = screen::roles(nodes);
                for (node, wording) in nodes.iter_mut().filter_map(Value::as_object_mut).zip(wordings) {
                    visit_members(node, Role::Message, Some(wording), each);
                }
            }
            ("fields", Value::Array(fields)) if is_a_request => {
                for field in fields {
                    field.get_mut(1).into_iter().for_each(|value| visit(value, Role::Data, each));
                    visit(field, Role::Message, each);
                }
            }
            (_, member) => visit(member, role, each),
        }
    }
}

impl Redactor {
    /// Takes in the values and the labels that a document shows, so as to know them wherever else they stand.
    pub fn learn(&mut self, document: &Value) {
        visit(&mut document.clone(), Role::Message, &mut |value, role| {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            match role {
                // The state of a checkbox.
                Role::Parameter if is_listed("true false", &text) => {}
                Role::Parameter => self.known.add(&text),
                Role::Data => self.known.add_if_telling(&text),
                Role::Label => self.learn_label(&text),
                Role::Shown => {
                    let view = crate::View::new(&text);
                    let names = crate::names::find(&view).into_iter();
                    names.for_each(|name| self.known.add_if_telling(&text[view.bytes(&name)]));
                }
                Role::Syntax | Role::Message => {}
            }
        });
    }

    /// Redacts a document, and says where.
    pub fn document(&self, document: &mut Value) -> Vec<Redaction> {
        let mut found = self.secrets.redact(document);
        let before = document.clone();
        visit(document, Role::Message, &mut |value, role| {
            if let Some(redacted) = self.scalar(value, role) {
                *value = redacted.into();
            }
        });
        self.rename_and_compare(&before, document, "", &mut found);
        found
    }

    fn scalar(&self, value: &Value, role: Role) -> Option<String> {
        let whole = Some(Kind::Value.placeholder().to_owned());
        let Some(text) = value.as_str() else {
            let is_large = value.as_u64().is_some_and(|number| number >= TELLING_NUMBER);
            return whole.filter(|_| is_large || matches!(role, Role::Data | Role::Parameter));
        };
        match role {
            _ if text.trim().is_empty() || crate::PLACEHOLDERS.contains(&text) => None,
            Role::Data | Role::Parameter => whole,
            Role::Syntax => whole.filter(|_| self.knows(text) && !text.split('_').all(is_common)),
            Role::Label => Some(self.text(text)),
            Role::Message => Some(self.message(text)),
            Role::Shown => Some(self.screen_text(text)),
        }
    }

    /// A key may be a record's too. The pointers use the new keys, so that they give nothing away.
    fn rename_and_compare(
        &self,
        before: &Value,
        after: &mut Value,
        pointer: &str,
        found: &mut Vec<Redaction>,
    ) {
        match after {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.rename_and_compare(&before[index], item, &format!("{pointer}/{index}"), found);
                }
            }
            Value::Object(members) => {
                for (index, (key, mut member)) in std::mem::take(members).into_iter().enumerate() {
                    let is_a_plain_name = key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
                    let stays = match is_a_plain_name {
                        true => !self.knows(&key) || key.split('_').all(is_common),
                        false => self.find(&key).is_empty(),
                    };
                    let new = if stays {
                        key.clone()
                    } else {
                        format!("{}{}", Kind::Value.placeholder(), letters(index))
                    };
                    let pointer = below(pointer, &new);
                    found.extend((new != key).then(|| personal(&pointer)));
                    self.rename_and_compare(&before[&key], &mut member, &pointer, found);
                    members.insert(new, member);
                }
            }
            _ => found.extend((*before != *after).then(|| personal(pointer))),
        }
    }
}

fn is_common(word: &str) -> bool {
    crate::words::is_common(&word.to_lowercase())
}

fn personal(pointer: &str) -> Redaction {
    Redaction { pointer: pointer.to_owned(), reason: "personal_data".to_owned() }
}

/// Tells keys apart in a way that no pattern takes for a number.
fn letters(index: usize) -> String {
    index.to_string().bytes().flat_map(|digit| ['_', char::from(digit - b'0' + b'a')]).collect()
}
