//! Records from a GraphQL query.

use crate::http::{self, Http};
use crate::json::{self, Lists};
use crate::{Result, config, invalid, off_runtime, unreadable};
use jiff::Timestamp;
use oaf_engine::ports::{Query, Reading, RecordSource};
use oaf_engine::value::boolean;
use oaf_model::Params;
use oaf_model::records::Record;
use oaf_model::source::SourceConfig;
use serde_json::{Value, json};
use url::Url;

pub(crate) struct Graphql {
    config: SourceConfig,
    endpoint: Url,
    http: Http,
}

impl Graphql {
    pub fn open(config: &SourceConfig) -> Result<Self> {
        let endpoint = config::required(&config.base_url, "base_url", "the address of the GraphQL endpoint")?;
        let endpoint = http::parse_url(endpoint, "`base_url`")?;
        if !only_reads(config::required(&config.graphql_query, "graphql_query", "the query to send")?) {
            return Err(invalid("`graphql_query` may only read; write it as a query, with its fragments"));
        }
        if config.graphql_freshness_field.is_some() != config.graphql_freshness_window_s.is_some() {
            return Err(invalid(
                "set both `graphql_freshness_field` and `graphql_freshness_window_s`, or neither",
            ));
        }
        Ok(Self { http: Http::new(&endpoint, "application/json", config)?, endpoint, config: config.clone() })
    }

    fn fetch(&mut self, params: &Params) -> Result<Lists> {
        let query = self.config.graphql_query.as_deref().unwrap_or_default();
        let values = config::resolve("graphql_variables", &self.config.graphql_variables, params)?;
        let variables: Value = values.iter().map(|(name, text)| (name, typed(query, name, text))).collect();
        let request = json!({ "query": query, "variables": variables }).to_string();
        let body = self.http.session(params)?.post(&self.endpoint, "application/json", request)?.body;
        if json::is_something(&body["errors"]) {
            return Err(unreadable("the GraphQL reply reports errors; check `graphql_query` and `auth`"));
        }
        if is_partial(&body["data"]) {
            return Err(unreadable("the GraphQL reply is one page of several; narrow `graphql_query`"));
        }
        let path = self.config.graphql_records_path.as_deref().unwrap_or("data");
        let found = json::at(&body, path).filter(|found| match found {
            Value::Object(members) => !members.values().all(Value::is_null),
            other => other.is_array(),
        });
        let found =
            found.ok_or_else(|| unreadable(format!("the GraphQL reply has no records at `{path}`")))?;
        // The query chose every field, and a fault would be in `errors`.
        Ok(Lists { has_own_fields: false, ..Lists::find(found, &None)? })
    }
}

impl RecordSource for Graphql {
    fn substrate(&self) -> &str {
        "graphql"
    }

    fn identity(&self) -> String {
        http::identity(&self.endpoint)
    }

    fn read(&mut self, queries: &[Query], everything: bool, params: &Params) -> Result<Reading> {
        off_runtime(|| self.fetch(params))?.into_reading(queries, everything)
    }
}

/// Whether the config's freshness window rules this record out as proof, at the time `unix_ms`.
///
/// A read cannot apply this itself, because only the records that a check matched have to be fresh.
pub fn is_stale(config: &SourceConfig, record: &Record, unix_ms: u64) -> bool {
    let Some((field, window)) =
        config.graphql_freshness_field.as_ref().zip(config.graphql_freshness_window_s)
    else {
        return false;
    };
    let seconds = record.get(field).and_then(|stamp| {
        let Some(text) = stamp.as_str() else { return stamp.as_f64() };
        let moment = text.parse::<Timestamp>().or_else(|_| format!("{text}Z").parse());
        moment.map(|moment| moment.as_duration().as_secs_f64()).ok().or_else(|| text.parse().ok())
    });
    !seconds.is_some_and(|seconds| (unix_ms as f64 / 1000.0 - seconds).abs() <= window)
}

/// A connection says that it has more, or counts more than it lists.
fn is_partial(value: &Value) -> bool {
    let listed = ["nodes", "edges", "items"].iter().find_map(|name| value[name].as_array());
    let is_short =
        listed.zip(value["totalCount"].as_u64()).is_some_and(|(list, total)| total > list.len() as u64);
    is_short
        || ["hasNextPage", "hasPreviousPage", "hasMore"].iter().any(|name| value[name] == true)
        || value.as_object().is_some_and(|members| members.values().any(is_partial))
        || value.as_array().is_some_and(|items| items.iter().any(is_partial))
}

/// Parameters are text, which a server refuses for a variable that is declared as a number or a flag.
fn typed(query: &str, name: &str, text: &str) -> Value {
    let tokens = tokens(query);
    let declared = tokens.windows(4).find(|tokens| tokens[..3] == ["$", name, ":"]).map(|tokens| tokens[3]);
    let value = match declared {
        Some("Int") => text.parse::<i64>().ok().map(Value::from),
        Some("Float") => crate::cell::number(text).filter(Value::is_number),
        Some("Boolean") => boolean(text).map(Value::from),
        _ => None,
    };
    value.unwrap_or_else(|| text.into())
}

/// Every definition is a query or a fragment.
fn only_reads(document: &str) -> bool {
    let (mut depth, mut starts_definition) = (0, true);
    for token in tokens(document) {
        if starts_definition && !matches!(token, "query" | "fragment" | "{") {
            return false;
        }
        match token {
            "{" | "(" => depth += 1,
            "}" | ")" => depth -= 1,
            _ => {}
        }
        starts_definition = depth <= 0 && token == "}";
    }
    depth == 0
}

/// Names and punctuation, without strings, comments and commas.
fn tokens(mut rest: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let length = match first {
            '#' => rest.find(['\n', '\r']),
            '"' if rest.starts_with("\"\"\"") => {
                let mut ends = rest[3..].match_indices("\"\"\"").map(|(at, _)| at + 3);
                ends.find(|at| !rest[..*at].ends_with('\\')).map(|at| at + 3)
            }
            '"' => {
                let mut ends = rest.match_indices('"').skip(1).map(|(at, _)| at);
                ends.find(|at| (at - rest[..*at].trim_end_matches('\\').len()).is_multiple_of(2))
                    .map(|at| at + 1)
            }
            _ if is_name(first) => rest.find(|c| !is_name(c)),
            _ => Some(first.len_utf8()),
        };
        let (token, after) = rest.split_at(length.unwrap_or(rest.len()));
        if !first.is_whitespace() && !"#\",\u{feff}".contains(first) {
            tokens.push(token);
        }
        rest = after;
    }
    tokens
}
