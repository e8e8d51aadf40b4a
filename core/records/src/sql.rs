//! What the SQL sources share: which reads answer a query, and how a filter narrows them.

use crate::{Result, invalid, one_list};
use oaf_engine::ports::{Query, Reading};
use oaf_model::records::Table;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

/// A database inside one read-only transaction.
pub(crate) trait Snapshot {
    fn table_names(&mut self) -> Result<Vec<String>>;
    fn table(&mut self, query: &Query) -> Result<Table>;
    /// The column names and rows of the config's `sql_query`.
    fn select(&mut self, sql: &str) -> Result<(Vec<String>, Vec<Vec<Value>>)>;
}

pub(crate) fn read(
    snapshot: &mut dyn Snapshot,
    own_query: Option<&str>,
    queries: &[Query],
    everything: bool,
) -> Result<Reading> {
    let unnamed: Vec<Query> = queries.iter().filter(|query| query.table.is_empty()).cloned().collect();
    let mut own = Reading::default();
    match own_query {
        Some(sql) if everything || !unnamed.is_empty() => {
            let (columns, rows) = snapshot.select(sql)?;
            own = one_list(own_list(columns, rows), &unnamed, everything);
        }
        None if everything => {
            for table in snapshot.table_names()? {
                own.everything.push(snapshot.table(&Query { table, filter: Vec::new() })?);
            }
        }
        _ => {}
    }
    let answers = queries.iter().map(|query| match query.table.as_str() {
        "" => (own.answers.pop())
            .ok_or_else(|| invalid("a check names no `table` and the source has no `sql_query`; add one")),
        _ => snapshot.table(query),
    });
    Ok(Reading { answers: answers.collect::<Result<_>>()?, everything: own.everything })
}

/// Where a join repeats a name, the last column keeps it and earlier ones get their position added.
fn own_list(names: Vec<String>, rows: Vec<Vec<Value>>) -> Table {
    let unique = |(at, name): (usize, &String)| match names[at + 1..].contains(name) {
        true => format!("{name}:{}", at + 1),
        false => name.clone(),
    };
    let columns: Vec<String> = names.iter().enumerate().map(unique).collect();
    Table { key: id_key(&columns), columns, rows, ..Table::default() }
}

pub(crate) fn id_key(columns: &[String]) -> Vec<String> {
    columns.iter().filter(|column| *column == "id").cloned().collect()
}

pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn no_such_table(table: &str, tables: &[String]) -> oaf_engine::ports::SourceError {
    invalid(format!("the database has no table `{table}`; its tables are: {}", tables.join(", ")))
}

pub(crate) fn check_filter(query: &Query, columns: &[String]) -> Result<()> {
    match query.filter.iter().find(|(column, _)| !columns.contains(column)) {
        Some((column, _)) => Err(invalid(format!(
            "the table `{}` has no column `{column}`; its columns are: {}",
            query.table,
            columns.join(", ")
        ))),
        None => Ok(()),
    }
}

/// The stored texts that the engine would call equal to a filter's text.
pub(crate) enum Spellings {
    OneOf(Vec<String>),
    /// A date or time, which has many spellings that all start with this day.
    Day(String),
    /// Too many to list, so this column does not narrow the read.
    Any,
}

pub(crate) fn spellings(text: &str) -> Spellings {
    let is_day = |day: &&str| {
        day.bytes()
            .enumerate()
            .all(|(at, byte)| if at == 4 || at == 7 { byte == b'-' } else { byte.is_ascii_digit() })
    };
    if text.contains(['\r', '\n', '\0']) {
        return Spellings::Any;
    }
    if let Some(day) = text.get(..10).filter(is_day) {
        return Spellings::Day(day.to_owned());
    }
    let mut forms = vec![text.nfc().collect(), text.to_owned(), text.nfd().collect()];
    forms.dedup();
    Spellings::OneOf(forms)
}

pub(crate) fn blob(bytes: &[u8]) -> Value {
    Value::String(format!("0x{}", hex::encode(bytes)))
}

/// The bytes that a filter's text stands for, if it is written as a blob.
pub(crate) fn unblob(text: &str) -> Option<Vec<u8>> {
    hex::decode(text.strip_prefix("0x")?).ok()
}

/// Bytes that are not UTF-8 become an object, which equals no text and no other bytes.
pub(crate) fn text(bytes: &[u8]) -> Value {
    std::str::from_utf8(bytes).map_or_else(|_| json!({ "invalid_utf8": blob(bytes) }), Value::from)
}

/// JSON has no NaN or infinity, and null would equal an empty field.
pub(crate) fn float(number: f64) -> Value {
    if number.is_finite() { number.into() } else { json!({ "float": number.to_string() }) }
}
