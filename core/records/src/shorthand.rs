//! A record source written as one word on the command line.

use crate::sql::{self, Driver};
use crate::{Result, http, invalid, rest};
use oaf_model::check::ValueExpr;
use oaf_model::source::{ConnectArgs, SourceConfig, SourceKind};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The config for `sqlite:PATH`, `files:PATH`, a postgres, mysql or http(s) URL, several http(s) URLs, or the path of
/// a folder or of a file of records. `None` for anything else, such as the name of a config file.
pub fn shorthand(text: &str) -> Option<Result<SourceConfig>> {
    let urls: Vec<_> = text.split_whitespace().collect();
    if urls.len() > 1 && urls.iter().all(|url| url.starts_with("http://") || url.starts_with("https://")) {
        return Some(apis(&urls));
    }
    with_a_scheme(text).or_else(|| holds_records(Path::new(text)).then(|| files(text)))
}

fn with_a_scheme(text: &str) -> Option<Result<SourceConfig>> {
    let (scheme, rest) = text.trim().split_once(':')?;
    match scheme.to_ascii_lowercase().as_str() {
        "files" => Some(files(rest)),
        "sqlite" | "sqlite3" => Some(sqlite(rest)),
        "http" | "https" => Some(api(text.trim())),
        _ => Driver::named(scheme).map(|driver| server(driver, text.trim())),
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether a path can only be a store. A config file may have any name, but it has a `verifier`.
fn holds_records(path: &Path) -> bool {
    let is_a_store = || {
        let mut start = Vec::new();
        File::open(path).and_then(|file| file.take(1 << 20).read_to_end(&mut start)).ok()?;
        Some(!start.starts_with(b"SQLite format") && !String::from_utf8_lossy(&start).contains("verifier"))
    };
    let is_named_otherwise = ["yaml", "yml", "json", "db", "sqlite", "sqlite3"].contains(&&*extension(path));
    path.is_dir() || (path.is_file() && !is_named_otherwise && is_a_store() == Some(true))
}

fn files(path: &str) -> Result<SourceConfig> {
    if path.is_empty() {
        return Err(invalid("`files:` needs the path of the app's file or folder, as in files:notes"));
    }
    let is_a_list = ["csv", "tsv", "json", "jsonl", "ndjson", "xml", "xlsx", "xlsm"]
        .contains(&&*extension(Path::new(path)));
    let kind = if is_a_list && !Path::new(path).is_dir() { SourceKind::Export } else { SourceKind::Text };
    Ok(SourceConfig { kind, root: Some(path.to_owned()), ..Default::default() })
}

/// Each list goes by the last word of its path.
fn apis(urls: &[&str]) -> Result<SourceConfig> {
    let mut all = SourceConfig { kind: SourceKind::Surfaces, ..Default::default() };
    for (at, url) in urls.iter().enumerate() {
        let one = api(url)?;
        let path = one.records_path.as_deref().and_then(|path| path.split('?').next()).unwrap_or_default();
        let mut words = path.rsplit('/').filter_map(|part| part.split('.').next());
        let word = words.find(|word| word.starts_with(char::is_alphabetic)).unwrap_or("list");
        let name =
            if all.surfaces.contains_key(word) { format!("{word}{}", at + 1) } else { word.to_owned() };
        all.surfaces.insert(name, one);
    }
    Ok(all)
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
        // An address that ends in a parameter is one record's, and that record may not be there yet.
        absent_status: (!path.contains('?') && path.trim_end_matches('/').ends_with('}')).then_some(404),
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
