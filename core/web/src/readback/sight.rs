//! What one look at the record's page means. No complaint here repeats the page's text.

use super::lookout::Trouble;
use jiff::civil::Date;
use oaf_engine::text::tidy;
use oaf_engine::value::{ANY_CASE, equals};
use oaf_model::Params;
use oaf_model::records::Record;
use oaf_model::source::{FieldReader, UiReadback};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Clone, PartialEq, Deserialize)]
pub(super) struct Sight {
    pub origin: String,
    pub asks_for_name: bool,
    pub asks_for_password: bool,
    pub signed_in: bool,
    pub ready: bool,
    not_found: bool,
    empty: bool,
    /// The text of each element that a reader found.
    identity: Vec<String>,
    rows: Vec<BTreeMap<String, Vec<String>>>,
}

impl Sight {
    /// All the rows of the record called `identity`, or why they cannot be told.
    pub fn records(
        &self,
        config: &UiReadback,
        identity: &str,
        params: &Params,
        trouble: Option<Trouble>,
    ) -> Result<Vec<Record>, String> {
        let because = |what: &str| trouble.as_ref().map_or(what.to_owned(), |why| format!("{what}: {why}"));
        if let Some(Trouble::Failed) = trouble {
            return Err(because("the record's page may be incomplete"));
        }
        if self.not_found && self.rows.is_empty() {
            return Ok(Vec::new());
        }
        if !self.ready {
            return Err(because("the record's page does not show `ready_selector`"));
        }
        let is_it = |text: &String| {
            cell(&config.identity.reader, &tidy(text), params)
                .is_some_and(|cell| equals(&tidy(identity), &cell))
        };
        if self.identity.is_empty() || !self.identity.iter().all(is_it) {
            return Err(
                "the page is not that of the record: `identity.reader` must find its id and nothing more"
                    .into(),
            );
        }
        let says_none = if config.empty_selector.is_some() { self.empty } else { trouble.is_none() };
        if self.rows.is_empty() && !says_none {
            return Err(because(
                "the record's page shows no rows, and no `empty_selector` confirms that there are none",
            ));
        }
        let field = |row: &BTreeMap<String, Vec<String>>, name: &String, reader| {
            let text = match row.get(name).map(Vec::as_slice).unwrap_or_default() {
                [text] => text.trim(),
                found => {
                    return Err(format!(
                        "a row has {} elements for the field `{name}`, not one",
                        found.len()
                    ));
                }
            };
            if config.truncation_markers.iter().any(|marker| !marker.is_empty() && text.ends_with(marker)) {
                return Err(format!(
                    "the page cuts `{name}` short; read it from an `attribute` that has all of it"
                ));
            }
            cell(reader, text, params)
                .ok_or_else(|| format!("a row's `{name}` does not fit its `date_format`"))
        };
        let record = |row| {
            let read =
                config.fields.iter().map(|(name, reader)| Ok((name.clone(), field(row, name, reader)?)));
            read.chain(config.identity.field.iter().map(|name| Ok((name.clone(), identity.into())))).collect()
        };
        self.rows.iter().map(record).collect()
    }
}

/// A date is given as ISO, unless a parameter spells the same day in the page's own format.
fn cell(reader: &FieldReader, text: &str, params: &Params) -> Option<Value> {
    let Some(format) = reader.date_format.as_ref().filter(|_| !text.is_empty()) else {
        return Some(if reader.casefold { json!({ ANY_CASE: text }) } else { text.into() });
    };
    let date = Date::strptime(format, text).ok()?;
    let entered = params.values().find(|value| Date::strptime(format, value).ok() == Some(date));
    Some(entered.cloned().unwrap_or_else(|| date.to_string()).into())
}
