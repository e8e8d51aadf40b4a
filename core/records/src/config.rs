//! Checking a source's config, and the values that it takes from parameters and the environment.

use crate::{Result, invalid};
use oaf_model::Params;
use oaf_model::check::ValueExpr;
use oaf_model::source::{SourceConfig, SourceKind};
use std::collections::BTreeMap;
use std::time::Duration;

const LONGEST_WAIT_S: f64 = 86_400.0;
const COMMON_KEYS: &[&str] = &["kind", "timeout_s", "poll_interval_s", "settle_s", "records_drop_fields"];

fn own_keys(kind: SourceKind) -> &'static [&'static str] {
    match kind {
        SourceKind::None => &[],
        SourceKind::Sql => &["sqlite_database", "sql_query", "sql_query_params"],
        SourceKind::Rest => &[
            "base_url",
            "records_path",
            "records_key",
            "path_params",
            "records_next_path",
            "records_total_path",
            "auth",
        ],
    }
}

pub(crate) fn check(config: &SourceConfig) -> Result<()> {
    let times = [
        ("timeout_s", config.timeout_s),
        ("poll_interval_s", config.poll_interval_s),
        ("settle_s", config.settle_s),
    ];
    for (key, seconds) in times {
        if seconds.is_some_and(|seconds| !(0.0..=LONGEST_WAIT_S).contains(&seconds)) {
            return Err(invalid(format!("`{key}` must be a number of seconds from 0 to {LONGEST_WAIT_S}")));
        }
    }
    if config.timeout_s == Some(0.0) {
        return Err(invalid("`timeout_s` of 0 leaves no time to read; remove it to allow 5 seconds"));
    }
    if config.kind == SourceKind::None {
        return Ok(());
    }
    let written = serde_json::to_value(config).map_err(|error| invalid(error.to_string()))?;
    let own = own_keys(config.kind);
    let mut keys = written.as_object().into_iter().flat_map(|keys| keys.keys()).map(String::as_str);
    match keys.find(|key| !COMMON_KEYS.contains(key) && !own.contains(key)) {
        Some(key) => Err(invalid(format!(
            "`{key}` does not belong to a record source of kind {}; remove it or change `kind`",
            written["kind"]
        ))),
        None => Ok(()),
    }
}

pub(crate) fn timeout(config: &SourceConfig) -> Duration {
    Duration::try_from_secs_f64(config.timeout_s.unwrap_or(5.0)).unwrap_or_default()
}

pub(crate) fn required<'a>(value: &'a Option<String>, key: &str, holds: &str) -> Result<&'a str> {
    let value = value.as_deref().filter(|text| !text.trim().is_empty());
    value.ok_or_else(|| invalid(format!("the record source needs `{key}`: {holds}")))
}

/// The value of the variable that the config key `key` names.
pub(crate) fn secret_from_env(key: &str, variable: &str) -> Result<String> {
    std::env::var(variable).ok().filter(|value| !value.trim().is_empty()).ok_or_else(|| {
        // Someone may have pasted the secret itself here, so only what looks like a name is repeated.
        let is_name = variable.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        let name = if is_name { format!(" {variable}") } else { String::new() };
        invalid(format!("the environment variable{name} that `{key}` names is not set; set it and try again"))
    })
}

/// The text of each expression in the config key `key`.
pub(crate) fn resolve(key: &str, exprs: &BTreeMap<String, ValueExpr>, params: &Params) -> Result<Params> {
    let text = |name: &str, expr: &ValueExpr| {
        if expr.form.is_some() || expr.lookup.is_some() {
            return Err(invalid(format!("`{key}.{name}` cannot use `form` or `lookup`; use `map`")));
        }
        let text = match &expr.param {
            Some(param) => params.get(param).ok_or_else(|| {
                invalid(format!(
                    "the record source needs the parameter `{param}` for `{key}.{name}`; pass it"
                ))
            })?,
            None => return Ok(expr.literal.clone().unwrap_or_default()),
        };
        match &expr.map {
            Some(map) => map.get(text).cloned().ok_or_else(|| {
                invalid(format!("the `map` of `{key}.{name}` has no entry for this run's value; add one"))
            }),
            None => Ok(text.clone()),
        }
    };
    exprs.iter().map(|(name, expr)| Ok((name.clone(), text(name, expr)?))).collect()
}

/// The same source, wherever the working directory is later. A path with `${...}` in it is left alone.
pub fn with_absolute_paths(mut config: SourceConfig) -> SourceConfig {
    for path in [&mut config.sqlite_database].into_iter().flatten().filter(|path| !path.contains("${")) {
        if let Some(absolute) = std::path::absolute(&*path).ok().as_deref().and_then(|path| path.to_str()) {
            *path = absolute.to_owned();
        }
    }
    config
}

/// The source in a few words, to be used inside a sentence. Holds no secret.
pub fn describe(config: &SourceConfig) -> String {
    match config.kind {
        SourceKind::None => "no record source".to_owned(),
        SourceKind::Sql => format!("the SQLite database {}", config.sqlite_database.as_deref().unwrap_or("")),
        SourceKind::Rest => format!("the REST API at {}", crate::http::shown(&crate::rest::template(config))),
    }
}
