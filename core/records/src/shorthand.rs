//! A record source written as one word on the command line.

use crate::sql::{self, Driver};
use crate::{Result, http, invalid, rest};
use oaf_model::check::ValueExpr;
use oaf_model::source::{ConnectArgs, SourceConfig, SourceKind};

/// The config for `sqlite:PATH`, or for a postgres, mysql or http(s) URL.
/// `None` for anything else, such as the name of a file.
pub fn shorthand(text: &str) -> Option<Result<SourceConfig>> {
    let (scheme, rest) = text.trim().split_once(':')?;
    match scheme.to_ascii_lowercase().as_str() {
        "sqlite" | "sqlite3" => Some(sqlite(rest)),
        "http" | "https" => Some(api(text.trim())),
        _ => Driver::named(scheme).map(|driver| server(driver, text.trim())),
    }
}

fn sqlite(rest: &str) -> Result<SourceConfig> {
    let mut path = rest.strip_prefix("//").unwrap_or(rest);
    // `sqlite:////abs` and `sqlite:///C:/abs` both have a slash too many.
    if rest.starts_with("///") && matches!(path.as_bytes(), [_, b'/', ..] | [_, _, b':', ..]) {
        path = &path[1..];
    }
    if path.is_empty() {
        return Err(invalid("`sqlite:` needs the path of the app's database, as in sqlite:app.db"));
    }
    Ok(SourceConfig { kind: SourceKind::Sql, sqlite_database: Some(path.to_owned()), ..Default::default() })
}

fn server(driver: Driver, text: &str) -> Result<SourceConfig> {
    let arguments = sql::url_arguments(text)?;
    if arguments.keys().any(|key| names_a_credential(key)) {
        return Err(invalid(format!(
            "the database's URL holds a password, and the URL is written to disk; leave it out and set {}",
            driver.password_variable()
        )));
    }
    Ok(SourceConfig {
        kind: SourceKind::Sql,
        sql_driver: Some(driver.name().to_owned()),
        sql_connect_args: ConnectArgs(
            arguments.into_iter().map(|(key, value)| (key, value.into())).collect(),
        ),
        ..Default::default()
    })
}

fn api(text: &str) -> Result<SourceConfig> {
    let url = http::parse_url(text, "the record source's URL")?;
    if let Some((key, _)) = url.query_pairs().find(|(key, _)| names_a_credential(key)) {
        return Err(invalid(format!(
            "`{key}` in the record source's URL looks like a credential, and the URL is written to disk; \
             use a verify.yaml whose `auth` names an environment variable"
        )));
    }
    // Parsing would escape the braces of `{name}`, so the path is taken as it was typed.
    let after_scheme = text.split_once("://").map_or("", |(_, rest)| rest);
    let path = after_scheme.find(['/', '?', '#']).map_or("", |at| &after_scheme[at..]);
    let path = path.split('#').next().unwrap_or_default();
    let path = if path.starts_with('/') { path.to_owned() } else { format!("/{path}") };
    Ok(SourceConfig {
        kind: SourceKind::Rest,
        base_url: Some(url.origin().ascii_serialization()),
        path_params: rest::placeholders(&path)
            .map(|name| (name.to_owned(), ValueExpr::param(name)))
            .collect(),
        records_path: Some(path),
        ..Default::default()
    })
}

fn names_a_credential(key: &str) -> bool {
    let key = key.to_ascii_lowercase().replace(['-', '_'], "");
    let parts = ["token", "secret", "password", "passwd", "apikey", "accesskey", "credential", "signature"];
    let whole =
        ["key", "auth", "authkey", "authorization", "sig", "pwd", "pass", "jwt", "sessionid", "bearer"];
    parts.iter().any(|part| key.contains(part)) || whole.contains(&key.as_str())
}
