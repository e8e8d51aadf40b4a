//! Checking a source's config, and the values that it takes from parameters and the environment.

use crate::sql::Driver;
use crate::{Result, http, invalid};
use oaf_engine::ports::SourceError;
use oaf_model::Params;
use oaf_model::check::ValueExpr;
use oaf_model::source::{SourceConfig, SourceKind, WITHHELD};
use std::collections::BTreeMap;
use std::time::Duration;

const LONGEST_WAIT_S: f64 = 86_400.0;
const COMMON_KEYS: &str = "kind timeout_s poll_interval_s settle_s records_drop_fields evidence_redact_fields \
                           evidence_keep_fields verify_tls ca_file";

fn own_keys(kind: &SourceKind) -> &'static str {
    match kind {
        SourceKind::Sql => {
            "sqlite_database sql_driver sql_connect_args sql_password_env sql_query sql_query_params"
        }
        SourceKind::Rest => {
            "base_url auth records_path records_key path_params records_next_path records_total_path \
             absent_status"
        }
        SourceKind::Fhir => {
            "base_url auth resource_type search_params search_param_exprs field_paths access_token \
             access_token_env smart_backend"
        }
        SourceKind::Graphql => {
            "base_url auth graphql_query graphql_variables graphql_records_path graphql_freshness_field \
             graphql_freshness_window_s"
        }
        SourceKind::File => "root file_pattern file_min_size file_mtime_window_s file_content_probe",
        SourceKind::Document => {
            "root file_pattern file_mtime_window_s document_format document_field_paths document_text_pattern"
        }
        SourceKind::DocumentHash => "root glob",
        SourceKind::Email => "root mail_pattern file_mtime_window_s file_content_probe",
        SourceKind::Export => "root file_pattern file_mtime_window_s records_key export",
        SourceKind::Text => "root file_pattern",
        SourceKind::Surfaces => "surfaces",
        SourceKind::UiReadback => "ui_readback",
        SourceKind::None | SourceKind::Other(_) => "",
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
    let windows = [
        ("file_mtime_window_s", config.file_mtime_window_s),
        ("graphql_freshness_window_s", config.graphql_freshness_window_s),
    ];
    for (key, seconds) in windows {
        if seconds.is_some_and(|seconds| !seconds.is_finite() || seconds < 0.0) {
            return Err(invalid(format!("`{key}` must be a number of seconds, 0 or more")));
        }
    }
    if config.kind == SourceKind::UiReadback && config.ui_readback.is_none() {
        return Err(invalid("the record source needs `ui_readback`: the page to read and how to sign in"));
    }
    if config.timeout_s == Some(0.0) {
        return Err(invalid("`timeout_s` of 0 leaves no time to read; remove it to allow 5 seconds"));
    }
    // A plugin may use any key.
    if own_keys(&config.kind).is_empty() {
        return Ok(());
    }
    let (written, defaults) = (serde_json::json!(config), crate::identity::defaults());
    let belongs =
        |key: &str| COMMON_KEYS.split(' ').chain(own_keys(&config.kind).split(' ')).any(|own| own == key);
    // Tools that write a config out in full give every key its default.
    let mut set = written.as_object().into_iter().flatten().filter(|(key, value)| defaults[key] != **value);
    match set.find(|(key, _)| !belongs(key)).map(|(key, _)| key) {
        Some(key) => Err(invalid(format!(
            "`{key}` does not belong to a record source of kind {}; remove it or change `kind`",
            written["kind"]
        ))),
        None => Ok(()),
    }
}

/// Why nothing could open this source.
pub(crate) fn unavailable(config: &SourceConfig) -> SourceError {
    invalid(match (&config.kind, &config.sql_driver) {
        (SourceKind::Sql, Some(driver)) => format!(
            "the `sql_driver` {driver} is not built in; use postgres or mysql, or run from Python with that \
             module installed"
        ),
        (SourceKind::Other(kind), _) => format!(
            "there is no record source of kind `{kind}`; use sql, rest, fhir, graphql, export, text, file, \
             document, document-hash, email, surfaces or ui_readback, or install its plugin"
        ),
        (kind, _) => format!("record sources of kind `{}` are not part of this build", kind.as_str()),
    })
}

/// Refuses the mark that a stored config has where a secret was.
pub(crate) fn kept<'a>(value: &'a str, key: &str, instead: &str) -> Result<&'a str> {
    if value.contains(WITHHELD) {
        return Err(invalid(format!(
            "`{key}` held a secret, so it was not stored; put it in an environment variable and name that \
             in `{instead}`"
        )));
    }
    Ok(value)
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
    let keys =
        config.smart_backend.iter_mut().flat_map(|smart| [&mut smart.private_key_file, &mut smart.jwks_file]);
    let own = [&mut config.sqlite_database, &mut config.root, &mut config.ca_file];
    own.into_iter().chain(keys).flatten().for_each(make_absolute);
    let is_sqlite = config.sql_driver.as_deref().and_then(Driver::named) == Some(Driver::Sqlite);
    for (key, value) in &mut config.sql_connect_args.0 {
        let is_path =
            ["sslrootcert", "sslcert", "sslkey", "ssl_ca", "ssl_cert", "ssl_key"].contains(&key.as_str());
        match value {
            serde_json::Value::String(path) if (is_path && path != "system") || is_sqlite => {
                make_absolute(path)
            }
            _ => {}
        }
    }
    config.surfaces.values_mut().for_each(|surface| *surface = with_absolute_paths(std::mem::take(surface)));
    config
}

fn make_absolute(path: &mut String) {
    let absolute = std::path::absolute(&*path).ok().filter(|_| !path.contains("${"));
    if let Some(absolute) = absolute.as_deref().and_then(|absolute| absolute.to_str()) {
        absolute.clone_into(path);
    }
}

/// The source in a few words, to be used inside a sentence. Holds no secret.
pub fn describe(config: &SourceConfig) -> String {
    let address = http::shown(config.base_url.as_deref().unwrap_or_default());
    let root = config.root.as_deref().unwrap_or_default();
    match config.kind.normal() {
        SourceKind::None => "no record source".to_owned(),
        SourceKind::Sql => crate::sql::describe(config),
        SourceKind::Rest => format!("the REST API at {}", http::shown(&crate::rest::template(config))),
        SourceKind::Fhir => format!("the FHIR server at {address}"),
        SourceKind::Graphql => format!("the GraphQL API at {address}"),
        SourceKind::File => format!("the files in {root}"),
        SourceKind::Document | SourceKind::DocumentHash => format!("the documents in {root}"),
        SourceKind::Email => format!("the mail in {root}"),
        SourceKind::Export if config.file_pattern.is_some() => format!("the newest export in {root}"),
        SourceKind::Export => format!("the export {root}"),
        SourceKind::Text => format!("the text in {root}"),
        SourceKind::Surfaces => {
            let stores: std::collections::BTreeSet<String> = config.surfaces.values().map(describe).collect();
            Vec::from_iter(stores).join(" and ")
        }
        SourceKind::UiReadback => "the record's page in a second browser".to_owned(),
        SourceKind::Other(kind) => format!("the {kind} plugin"),
    }
}
