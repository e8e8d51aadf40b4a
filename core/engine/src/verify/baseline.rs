//! The baseline file: the records as they were before the write, and the salt of the run's digests.
//!
//! A source's own list is `state.records`. Each named list is `state.detail.NAME.records`.

use super::contract::substrate_of;
use super::receipt::Execution;
use super::rows::{self, Rows};
use super::{salted, utc};
use crate::ports::{Query, Reading};
use oaf_model::canon;
use oaf_model::records::{Record, Table};
use oaf_model::source::SourceConfig;
use oaf_model::verify::is_opaque_id;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

pub const SCHEMA: &str = "openadapt.effect-baseline/v1";
/// Our own member of `state.detail`, which the Python openadapt-flow leaves alone.
const NOTES: &str = "openadapt:read";

/// What a baseline was read from. A later read is set against it only if this is the same.
pub struct Origin<'a> {
    pub verifier_identity: &'a str,
    pub substrate: &'a str,
    pub source: &'a SourceConfig,
    pub queries: &'a [Query],
    /// The store, and the parameters that decide which of its records are read. Null if it could not be opened.
    pub scope: Value,
    /// How JSON sources give nested fields dotted names. The file keeps such records as they came.
    pub flatten: fn(&Map<String, Value>) -> Record,
}

impl Origin<'_> {
    fn digest(&self, salt: &[u8]) -> String {
        let queries: Vec<_> = self.queries.iter().map(|query| json!([query.table, query.filter])).collect();
        salted(salt, "scope", &[&canon::utf8(&json!([self.scope, queries]))])
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Notes {
    scope: String,
    keys: BTreeMap<String, Vec<String>>,
}

/// The file's text, and `execution` bound to it. `reading` is an error when the store could not be read.
pub fn write(
    execution: &mut Execution,
    origin: &Origin,
    reading: Result<&Reading, &str>,
    read_at: i64,
) -> String {
    let answers = reading.iter().flat_map(|reading| &reading.answers);
    let lists: BTreeMap<&str, &Table> =
        origin.queries.iter().map(|query| &*query.table).zip(answers).collect();
    let keys = lists.iter().map(|(name, table)| (name.to_string(), table.key.clone())).collect();

    let mut detail: BTreeMap<&str, Result<&Table, Value>> =
        lists.iter().filter(|(name, _)| !name.is_empty()).map(|(name, table)| (*name, Ok(*table))).collect();
    detail.insert(NOTES, Err(json!(Notes { scope: origin.digest(&execution.salt), keys })));
    detail.extend(reading.err().map(|why| ("error", Err(why.into()))));

    // Canonical from the start, so that its digest needs no second pass over the records.
    let [head, salt, middle, tail] = frame(execution, &utc(read_at), origin.verifier_identity);
    let mut out = format!("{head}{salt}{middle}").into_bytes();
    let start = out.len();
    out.extend(format!(r#"{{"captured_at":"{}","detail":"#, utc(read_at)).bytes());
    for (nth, (name, member)) in detail.into_iter().enumerate() {
        out.extend(format!("{}{}:", if nth == 0 { '{' } else { ',' }, json!(name)).bytes());
        match member {
            Ok(table) => {
                out.extend(br#"{"reachable":true"#);
                write_list(table, &substrate_of(name, origin.source, origin.substrate), &mut out);
            }
            Err(note) => out.extend(canon::utf8(&note).bytes()),
        }
    }
    out.extend(format!(r#"}},"reachable":{}"#, reading.is_ok()).bytes());
    write_list(lists.get("").copied().unwrap_or(&Table::default()), origin.substrate, &mut out);
    let mut text = String::from_utf8(out).unwrap_or_default();
    bind(execution, read_at, origin.verifier_identity, text.get(start..).unwrap_or_default());
    text.extend([&tail, "\n"]);
    text
}

/// The last two members of a state, and its closing brace.
fn write_list(list: &Table, substrate: &str, out: &mut Vec<u8>) {
    out.extend(br#","records":"#);
    if nests(substrate) && list.columns.iter().any(|column| column.contains('.')) {
        out.extend(canon::utf8(&list.rows.iter().map(|row| rows::nested(list, row)).collect()).bytes());
    } else {
        rows::write(list, out);
    }
    out.extend(format!(r#","substrate":{}}}"#, json!(substrate)).bytes());
}

fn nests(substrate: &str) -> bool {
    ["rest", "graphql"].contains(&substrate)
}

/// The canonical text around `state`: before the salt, the salt, after it, and the end.
fn frame(execution: &Execution, read_at: &str, identity: &str) -> [String; 4] {
    [
        format!(r#"{{"baseline_read_at":"{read_at}","execution_id":{},"#, json!(execution.id)),
        format!(r#""salt":"{}","#, hex::encode(execution.salt)),
        format!(r#""schema_version":"{SCHEMA}","state":"#),
        format!(r#","verifier_identity":{}}}"#, json!(identity)),
    ]
}

fn bind(execution: &mut Execution, read_at: i64, identity: &str, state: &str) {
    let [head, _, middle, tail] = frame(execution, &utc(read_at), identity);
    let digest = salted(&execution.salt, "baseline", &[&head, &middle, state, &tail]);
    execution.baseline = Some((read_at, format!("hmac-sha256:{digest}")));
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document<'a> {
    schema_version: String,
    execution_id: String,
    baseline_read_at: String,
    verifier_identity: String,
    salt: String,
    #[serde(borrow)]
    state: &'a RawValue,
}

#[derive(Deserialize)]
struct State<'a> {
    reachable: bool,
    #[serde(default)]
    substrate: String,
    records: Rows,
    #[serde(borrow, default)]
    detail: BTreeMap<String, &'a RawValue>,
}

/// The run that a file belongs to, and its records, unless the store could not be read then.
pub fn read(text: &str, origin: &Origin) -> Result<(Execution, Option<Reading>), String> {
    // Serde's own message may quote a record.
    let damaged = |error: serde_json::Error| {
        format!("it is not a whole {SCHEMA} file (line {}, column {})", error.line(), error.column())
    };
    let document: Document = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(damaged)?;
    if document.schema_version != SCHEMA {
        return Err(format!("this release reads only {SCHEMA}"));
    }
    if document.verifier_identity != origin.verifier_identity {
        return Err("it was captured by a different verifier; use the same `verifier:` for both reads".into());
    }
    let salt = hex::decode(&document.salt).ok().and_then(|salt| salt.try_into().ok());
    let read_at = document.baseline_read_at.parse().ok().map(jiff::Timestamp::as_second);
    let read_at = read_at.filter(|at| utc(*at) == document.baseline_read_at);
    let (Some(salt), Some(read_at), true) = (salt, read_at, is_opaque_id(&document.execution_id)) else {
        return Err("its salt, baseline_read_at or execution_id is damaged".into());
    };
    let mut execution = Execution { id: document.execution_id, salt, baseline: None };

    let raw = document.state.get();
    let State { reachable, substrate, records, detail } = serde_json::from_str(raw).map_err(damaged)?;
    let notes = detail.get(NOTES).map(|notes| serde_json::from_str::<Notes>(notes.get()));
    let notes = notes.transpose().map_err(damaged)?;
    // Without both reads nothing is compared, and a store that is missing has no identity.
    let has_both = reachable && !origin.scope.is_null();
    if has_both && notes.as_ref().is_some_and(|notes| notes.scope != origin.digest(&salt)) {
        // A record that the first read never asked for would look new.
        return Err(
            "it was read from another store or with other parameters; use the same for both reads".into()
        );
    }
    if notes.is_some() && raw.starts_with(r#"{"captured_at":""#) {
        bind(&mut execution, read_at, origin.verifier_identity, raw);
    } else {
        let state = canon::utf8(&serde_json::from_str(raw).map_err(damaged)?);
        bind(&mut execution, read_at, origin.verifier_identity, &state);
    }
    if !reachable {
        return Ok((execution, None));
    }

    let (mut own, mut reading) = (Some((records, substrate)), Reading::default());
    for Query { table: name, .. } in origin.queries {
        let rows = match detail.get(name).filter(|_| !name.is_empty()) {
            Some(list) => match serde_json::from_str(list.get()).map_err(damaged)? {
                State { reachable: true, records, substrate, .. } => Some((records, substrate)),
                _ => return Ok((execution, None)),
            },
            None => own.take_if(|_| name.is_empty()),
        };
        let (Rows { mut table, .. }, substrate) =
            rows.ok_or_else(|| format!("it has no records of {name}"))?;
        if nests(&substrate) && table.rows.iter().flatten().any(Value::is_object) {
            let flat = table.records().map(|record| (origin.flatten)(&Map::from_iter(record)));
            table = Table::from_records("", flat.collect());
        }
        let by_id = || table.columns.iter().filter(|column| *column == "id").cloned().collect();
        table.key = notes.as_ref().and_then(|notes| notes.keys.get(name).cloned()).unwrap_or_else(by_id);
        table.name.clone_from(name);
        reading.answers.push(table);
    }
    Ok((execution, Some(reading)))
}
