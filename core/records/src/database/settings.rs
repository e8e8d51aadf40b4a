//! Where a database server is and how to sign in, from the arguments that Python's drivers take.

use crate::config::{kept, secret_from_env};
use crate::sql::{self, Driver};
use crate::tls::{self, Trust};
use crate::{Result, invalid};
use oaf_engine::value::{boolean, display};
use oaf_model::source::SourceConfig;
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

/// These tune a Python driver, and mean nothing for one read-only transaction under `timeout_s`.
const IGNORED: &[&str] = &[
    "application_name",
    "autocommit",
    "charset",
    "client_encoding",
    "connect_timeout",
    "connection_timeout",
    "read_timeout",
    "use_unicode",
    "write_timeout",
];
const POSTGRES_SOCKETS: &str = "/var/run/postgresql";

pub(super) struct Settings {
    pub driver: Driver,
    /// A name, an address, or the path of a Unix socket (for PostgreSQL, of its folder).
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: Option<String>,
    pub password: Option<String>,
    /// PostgreSQL's `options`, such as `-c search_path=app`.
    pub options: Option<String>,
    /// `Nobody`: no TLS.
    pub trust: Trust,
    /// The paths of our certificate and its key.
    pub client_certificate: Option<(String, String)>,
}

impl Settings {
    pub fn new(config: &SourceConfig, driver: Driver) -> Result<Self> {
        let mut args = arguments(config)?;
        // Every spelling is taken out, so that what is left over is unknown.
        let mut take = |names: &[&str]| names.iter().rev().filter_map(|name| args.remove(*name)).last();
        let is_postgres = driver == Driver::Postgres;
        let libpq =
            |variable: &str| std::env::var(variable).ok().filter(|value| is_postgres && !value.is_empty());

        let host = take(&["unix_socket", "host", "hostaddr"]).or_else(|| libpq("PGHOST"));
        let by_socket = is_postgres && Path::new(POSTGRES_SOCKETS).is_dir();
        let host = host.unwrap_or_else(|| if by_socket { POSTGRES_SOCKETS } else { "localhost" }.to_owned());
        let port = match take(&["port"]).or_else(|| libpq("PGPORT")) {
            Some(port) => {
                port.parse().map_err(|_| invalid("`port` in `sql_connect_args` must be a port number"))?
            }
            None if is_postgres => 5432,
            None => 3306,
        };
        let database = take(&["dbname", "database", "db"]).or_else(|| libpq("PGDATABASE"));
        let database = database.ok_or_else(|| invalid("`sql_connect_args` needs `database`: its name"))?;
        let given = take(&["password", "passwd"]);
        let password = match &config.sql_password_env {
            Some(variable) => Some(secret_from_env("sql_password_env", variable)?),
            None => given.or_else(|| std::env::var(driver.password_variable()).ok()),
        };

        let ca_file = take(&["sslrootcert", "ssl_ca"]).filter(|path| path != "system");
        let trust = match &ca_file {
            Some(path) if config.verify_tls != Some(false) => Trust::Only(tls::certificates(path)?),
            _ => Trust::of(config)?,
        };
        let client_certificate = match (take(&["sslcert", "ssl_cert"]), take(&["sslkey", "ssl_key"])) {
            (Some(certificate), key) => Some((certificate.clone(), key.unwrap_or(certificate))),
            (None, None) => None,
            (None, Some(_)) => return Err(invalid("`sql_connect_args` has a key but no `sslcert`; add it")),
        };
        let flag = |text: Option<String>| text.as_deref().and_then(boolean) == Some(true);
        let disabled = flag(take(&["ssl_disabled"]));
        let asked = ["ssl", "ssl_verify_cert", "ssl_verify_identity", "ssl_check_hostname"]
            .map(|key| flag(take(&[key])));
        let asked = asked.contains(&true) || matches!(trust, Trust::Only(_)) || client_certificate.is_some();
        let mode = take(&["sslmode", "ssl_mode", "ssl-mode"]).or_else(|| libpq("PGSSLMODE"));
        let encrypted = match mode.unwrap_or_default().to_lowercase().replace('_', "-").as_str() {
            "disable" | "disabled" => false,
            "" | "allow" | "prefer" | "preferred" => !disabled && (asked || !is_local(&host)),
            "require" | "required" | "verify-ca" | "verify-full" | "verify-identity" => true,
            _ => return Err(invalid("`sslmode` must be disable, prefer, require, verify-ca or verify-full")),
        };

        let user = take(&["user", "username"]).or_else(|| libpq("PGUSER"));
        let options = if is_postgres { take(&["options"]) } else { None };
        if let Some(key) = args.keys().find(|key| !IGNORED.contains(&key.as_str())) {
            return Err(invalid(format!("`{key}` in `sql_connect_args` is not known; correct or remove it")));
        }
        let trust = if encrypted && !host.starts_with('/') { trust } else { Trust::Nobody };
        Ok(Self { driver, host, port, database, user, password, options, trust, client_certificate })
    }

    /// Under no-outbound mode, the only addresses to connect to.
    pub fn allowed_addresses(&self) -> Result<Option<Vec<IpAddr>>> {
        if self.host.starts_with('/') {
            return Ok(None);
        }
        let found = oaf_outbound::resolve(&self.host, self.port).map_err(|why| invalid(why.0))?;
        Ok(found.map(|found| found.iter().map(|address| address.ip()).collect()))
    }

    pub fn identity(&self) -> String {
        let is_own_socket = self.host.starts_with('/') && self.host != POSTGRES_SOCKETS;
        let is_here = matches!(self.host.as_str(), "127.0.0.1" | "::1" | POSTGRES_SOCKETS);
        let host = match is_own_socket {
            true => self.host.clone(),
            false => if is_here { "localhost" } else { &self.host }.to_lowercase(),
        };
        format!("{}://{host}:{}/{}", self.driver.name(), self.port, self.database)
    }
}

fn is_local(host: &str) -> bool {
    host.starts_with('/')
        || host == "localhost"
        || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// `sql_connect_args` as flat texts, with a `dsn` and an `ssl: {ca: ...}` taken apart.
fn arguments(config: &SourceConfig) -> Result<BTreeMap<String, String>> {
    let (mut args, mut from_dsn) = (BTreeMap::new(), BTreeMap::new());
    for (key, value) in config.sql_connect_args.0.iter().filter(|(_, value)| !value.is_null()) {
        let text = display(value);
        kept(&text, &format!("sql_connect_args.{key}"), "sql_password_env")?;
        match (key.as_str(), value.as_object()) {
            ("dsn" | "conninfo", _) if text.contains("://") => from_dsn = sql::url_arguments(&text)?,
            ("dsn" | "conninfo", _) => {
                from_dsn = keywords(&text)
                    .ok_or_else(|| invalid(format!("`{key}` must be a URL or key=value pairs")))?;
            }
            ("ssl", Some(tls)) => {
                args.insert(key.clone(), "true".to_owned());
                args.extend(tls.iter().map(|(key, value)| (format!("ssl_{key}"), display(value))));
            }
            _ => drop(args.insert(key.clone(), text)),
        }
    }
    if ["database", "db"].iter().any(|key| args.contains_key(*key)) {
        from_dsn.remove("dbname");
    }
    from_dsn.extend(args);
    from_dsn.retain(|_, value| !value.is_empty());
    Ok(from_dsn)
}

/// libpq's `host=db password='a b'`.
fn keywords(mut rest: &str) -> Option<BTreeMap<String, String>> {
    let mut pairs = BTreeMap::new();
    while !rest.trim().is_empty() {
        let (key, after) =
            rest.split_once('=').filter(|(key, _)| !key.trim().contains(char::is_whitespace))?;
        let quoted = after.trim_start().strip_prefix('\'');
        let (mut letters, mut value) = (quoted.unwrap_or(after.trim_start()).chars(), String::new());
        loop {
            match letters.next() {
                Some('\\') => value.push(letters.next()?),
                Some('\'') if quoted.is_some() => break,
                Some(letter) if quoted.is_some() || !letter.is_whitespace() => value.push(letter),
                _ if quoted.is_some() => return None,
                _ => break,
            }
        }
        pairs.insert(key.trim().to_owned(), value);
        rest = letters.as_str();
    }
    Some(pairs)
}
