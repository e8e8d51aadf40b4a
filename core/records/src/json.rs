//! Finding the records in a JSON document.

use crate::envelope::{self, is_among, plain};
use crate::{Result, sparse, unreadable};
use oaf_engine::ports::{Query, Reading};
use oaf_engine::value::long_number;
use oaf_model::records::{Record, Table};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, BTreeSet};

/// What APIs call the list inside an envelope.
const ENVELOPES: &[&str] = &["records", "results", "result", "data", "items", "value", "rows", "entries"];
/// More names that an empty list of records may go by, though they do not pick one list among several.
const ALSO_LISTS: &str = "content list values elements objects resources documents docs hits nodes edges";
/// Members of an envelope that describe the reply and hold no records.
const ABOUT_THE_REPLY: &[&str] = &["links", "_links", "meta", "pagination", "paging"];

/// The records of a document by table name. The name "" is the document's own list or record.
#[derive(Default)]
pub(crate) struct Lists {
    pub by_name: BTreeMap<String, Vec<Record>>,
    /// The document is itself one record, so its `total` or `next` is data.
    pub is_record: bool,
    /// Other fields stand beside the lists, so an empty one may be part of a record or of an error.
    pub has_own_fields: bool,
}

pub(crate) fn parse(bytes: &[u8]) -> Option<Value> {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    serde_json::from_slice(with_long_numbers(bytes).as_deref().unwrap_or(bytes)).ok()
}

/// The document with each number that the parser would round in the engine's long form, if it has any.
fn with_long_numbers(bytes: &[u8]) -> Option<Vec<u8>> {
    // A float that is printed in full has up to 17 digits, and stands for its shorter spelling.
    const FLOAT_DIGITS: usize = 17;
    let (mut out, mut copied, mut at, mut in_text) = (Vec::new(), 0, 0, false);
    while let Some(byte) = bytes.get(at) {
        let mut length = 1;
        match byte {
            b'"' => in_text = !in_text,
            b'\\' => length = 2,
            b'-' | b'0'..=b'9' if !in_text => {
                length = bytes[at..].iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                let text = str::from_utf8(&bytes[at..at + length]).ok()?;
                let digits = text.trim_start_matches(['-', '0', '.']).split(['e', 'E']).next()?;
                let is_long = digits.bytes().filter(u8::is_ascii_digit).count() > FLOAT_DIGITS;
                if let Some(long) =
                    is_long.then(|| crate::cell::number(text)).flatten().filter(Value::is_object)
                {
                    out.extend([&bytes[copied..at], long.to_string().as_bytes()].concat());
                    copied = at + length;
                }
            }
            _ => {}
        }
        at += length;
    }
    (copied > 0).then(|| [&out, &bytes[copied..]].concat())
}

/// An object with fields, which a long number is not.
fn fields(value: &Value) -> Option<&Map<String, Value>> {
    value.as_object().filter(|_| long_number(value).is_none())
}

/// The value at a dotted path, where a list stands for its first item unless a number picks another.
pub(crate) fn first_at<'a>(value: &'a Value, path: &str) -> &'a Value {
    let first = |value: &'a Value| if value.is_array() { &value[0] } else { value };
    first(path.split('.').fold(value, |value, name| match name.parse::<usize>() {
        Ok(index) if value.is_array() => &value[index],
        _ => &first(value)[name],
    }))
}

/// The value at a dotted path. A key may itself hold dots, as `@odata.count` does.
pub(crate) fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let member = |name: &str| match value {
        Value::Array(items) => items.get(name.parse::<usize>().ok()?),
        _ => value.get(name),
    };
    member(path)
        .or_else(|| path.match_indices('.').find_map(|(i, _)| at(member(&path[..i])?, &path[i + 1..])))
}

impl Lists {
    /// `key` is `records_key`: absent, null or a dotted path.
    pub fn find(body: &Value, key: &Option<Option<String>>) -> Result<Self> {
        let named = key.as_ref().map(|key| key.as_deref().unwrap_or_default());
        let lists = match (named, body) {
            (None, Value::Object(members)) => Self::discover(members)?,
            (None | Some(""), _) => Self::own(records(body)?, body.is_object() && !is_map_by_id(body)),
            (Some(key), _) => {
                let found = at(body, key).filter(|found| !found.is_null());
                let found = found.ok_or_else(|| unreadable(format!("the reply has no `{key}`")))?;
                Self::own(records(found)?, false)
            }
        };
        lists.unless_failed(body)
    }

    /// No records, as `body` says, unless it also reports an error.
    pub fn none(body: &Value) -> Result<Self> {
        Self::own(Vec::new(), false).unless_failed(body)
    }

    fn unless_failed(self, body: &Value) -> Result<Self> {
        if self.reports_failure(body) {
            return Err(unreadable("the reply reports an error instead of records"));
        }
        Ok(self)
    }

    fn own(records: Vec<Record>, is_record: bool) -> Self {
        Self { by_name: BTreeMap::from([(String::new(), records)]), is_record, has_own_fields: false }
    }

    fn discover(members: &Map<String, Value>) -> Result<Self> {
        if members.is_empty() {
            return Err(unreadable("the reply is `{}`; if that means no records, set `records_key: null`"));
        }
        let all_objects = members.values().all(|member| fields(member).is_some());
        if all_objects && members.keys().all(|key| key.contains(|c: char| c.is_ascii_digit())) {
            return Ok(Self::own(keyed_records(members), false));
        }
        let mut lists = Self::default();
        let mut rest = Map::new();
        for (name, member) in members {
            let mut member_rest = None;
            if ABOUT_THE_REPLY.contains(&name.as_str()) {
                member_rest = Some(member.clone());
            } else if is_list(member) || (is_map_by_id(member) && !members.contains_key("id")) {
                lists.by_name.insert(name.clone(), records(member)?);
            } else if let Some(inner) = member.as_object() {
                let (tables, others): (Vec<_>, Vec<_>) = inner.iter().partition(|(_, value)| is_list(value));
                for (inner_name, list) in tables {
                    lists.by_name.insert(format!("{name}.{inner_name}"), records(list)?);
                }
                let others = others.into_iter().map(|(key, value)| (key.clone(), value.clone()));
                let others: Map<_, _> = others.collect();
                if inner.contains_key("id")
                    && ENVELOPES.contains(&name.as_str())
                    && !members.contains_key("id")
                {
                    lists.by_name.insert(name.clone(), vec![flatten(&others)]);
                }
                member_rest = Some(others.into());
            } else if ENVELOPES.contains(&name.as_str()) && !members.contains_key("id") && !member.is_number()
            {
                if member.is_null() || member.is_array() {
                    return Err(unreadable(format!("`{name}` in the reply is not a list of records")));
                }
                member_rest = Some(member.clone());
            } else {
                member_rest = Some(member.clone());
            }
            rest.extend(member_rest.map(|value| (name.clone(), value)));
        }
        if lists.by_name.is_empty() && all_objects {
            return Ok(Self::own(keyed_records(members), false));
        }
        // Beside these, an `id` is the reply's own. Beside `items`, it is that of an order or an invoice.
        let enveloped = ["records", "result", "results"].iter().any(|name| lists.by_name.contains_key(*name));
        lists.has_own_fields = envelope::has_own_fields(&rest);
        let only_notices = lists.by_name.keys().all(|name| is_among(last_step(name), "errors warnings"));
        if only_notices && !lists.by_name.is_empty() && !lists.has_own_fields && !members.contains_key("id") {
            return Err(unreadable("the reply reports an error or a warning instead of records"));
        }
        if only_notices || (members.contains_key("id") && !enveloped) {
            lists.by_name.insert(String::new(), vec![flatten(&rest)]);
            lists.is_record = true;
        }
        Ok(lists)
    }

    /// Some APIs answer HTTP 200 with an error, which must not pass for an empty store.
    fn reports_failure(&self, body: &Value) -> bool {
        if self.is_record && body.get("id").is_some() {
            return false;
        }
        let is_set = |name| body.get(name).is_some_and(is_something);
        // Beside other named tables, `errors` is one more table.
        let errors_is_table = self.by_name.contains_key("errors")
            && self.by_name.keys().any(|name| name != "errors" && !ENVELOPES.contains(&name.as_str()));
        is_set("error")
            || (is_set("errors") && !errors_is_table)
            || ["ok", "success", "authenticated"].iter().any(|name| body[name] == false)
            || (self.is_record && envelope::is_only_a_message(body))
            || (!self.is_record && body["status"] == "error")
            || (self.lacks_records() && envelope::has_failing_status(body))
    }

    fn lacks_records(&self) -> bool {
        let main = self.name_for("").and_then(|name| self.by_name.get(name));
        main.map_or_else(|| self.by_name.values().all(Vec::is_empty), Vec::is_empty)
    }

    /// Whether it would be a guess to take this list for a store with no records.
    fn is_doubtful(&self, name: &str) -> bool {
        let is_envelope = ENVELOPES.contains(&plain(last_step(name)).as_str());
        self.has_own_fields && self.lacks_records() && !is_envelope && !is_among(last_step(name), ALSO_LISTS)
    }

    /// The name of the list that a query for `table` means.
    pub fn name_for(&self, table: &str) -> Option<&str> {
        let only = |fits: &dyn Fn(&str) -> bool| {
            let mut names = self.by_name.keys().map(String::as_str).filter(|name| fits(name));
            names.next().filter(|_| names.next().is_none())
        };
        only(&|name| name == table).or_else(|| match table {
            "" => only(&|name| name == "records")
                .or_else(|| only(&|_| true))
                .or_else(|| only(&|name| ENVELOPES.contains(&name))),
            _ => only(&|name| name.rsplit_once('.').is_some_and(|(_, last)| last == table)),
        })
    }

    /// A check that was taught without `records_key` knows the list by the name that it has in the reply.
    pub fn also_named(mut self, key: Option<&str>, queries: &[Query]) -> Self {
        let asked = key.filter(|key| queries.iter().any(|query| query.table == *key));
        if let Some((key, records)) = asked.and_then(|key| Some((key, self.by_name.remove("")?))) {
            self.by_name.insert(key.to_owned(), records);
        }
        self
    }

    pub fn into_reading(self, queries: &[Query], everything: bool) -> Result<Reading> {
        let name = |query: &Query| match (self.name_for(&query.table), query.table.as_str()) {
            (Some(name), "") if self.is_doubtful(name) => Err(unreadable(format!(
                "it is not clear that the empty `{name}` in the reply is its list of records; set \
                 `records_key` to that name, or to null if the reply is one record"
            ))),
            (Some(name), _) => Ok(name.to_owned()),
            (None, "") => Err(unreadable("the reply holds several lists; name one in `records_key`")),
            (None, table) => Err(unreadable(format!("the reply holds no list named `{table}`"))),
        };
        let names = queries.iter().map(name).collect::<Result<Vec<_>>>()?;
        let wanted = self.by_name.into_iter().filter(|(name, _)| everything || names.contains(name));
        let tables =
            wanted.map(|(name, records)| sparse::table(&name, records)).collect::<Result<Vec<_>>>()?;
        let answer = |(query, name): (&Query, &String)| {
            let table = tables.iter().find(|table| table.name == *name)?;
            Some(Table { name: query.table.clone(), ..table.clone() })
        };
        let answers = queries.iter().zip(&names).filter_map(answer).collect();
        Ok(Reading { answers, everything: if everything { tables } else { Vec::new() } })
    }
}

fn last_step(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

/// Not null, false, zero or empty.
pub(crate) fn is_something(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
    }
}

fn is_list(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(Value::is_object))
}

fn is_map_by_id(value: &Value) -> bool {
    value.as_object().is_some_and(|members| members.values().all(|member| fields(member).is_some()))
}

/// The records of a list, of a map by id, or of one object.
pub(crate) fn records(value: &Value) -> Result<Vec<Record>> {
    let not_records = || unreadable("the reply is not a record or a list of records");
    match value {
        Value::Array(items) => {
            items.iter().map(|item| item.as_object().map(flatten).ok_or_else(not_records)).collect()
        }
        Value::Object(members) if is_map_by_id(value) => Ok(keyed_records(members)),
        Value::Object(members) => Ok(vec![flatten(members)]),
        _ => Err(not_records()),
    }
}

/// The map's key becomes `id`, or `_key` in a record that has an `id` of its own.
fn keyed_records(members: &Map<String, Value>) -> Vec<Record> {
    let record = |(key, member): (&String, &Value)| {
        let mut record = flatten(member.as_object()?);
        let field = if record.contains_key("id") { "_key" } else { "id" };
        record.insert(field.to_owned(), key.as_str().into());
        Some(record)
    };
    members.iter().filter_map(record).collect()
}

/// Nested objects become dotted names. One whose names would hide another field stays whole.
pub fn flatten(members: &Map<String, Value>) -> Record {
    let mut record = Record::new();
    let dotted: BTreeSet<&str> =
        members.keys().map(String::as_str).filter(|name| name.contains('.')).collect();
    let would_hide = |name: &str| {
        let prefix = format!("{name}.");
        dotted.range::<&str, _>(prefix.as_str()..).next().is_some_and(|other| other.starts_with(&prefix))
    };
    for (name, value) in members {
        let inner = fields(value).filter(|inner| !inner.is_empty());
        match inner.filter(|_| !would_hide(name)) {
            Some(inner) => {
                record
                    .extend(flatten(inner).into_iter().map(|(key, value)| (format!("{name}.{key}"), value)));
            }
            None => drop(record.insert(name.clone(), value.clone())),
        }
    }
    record
}
