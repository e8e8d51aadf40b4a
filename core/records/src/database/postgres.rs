//! PostgreSQL. Rows are fetched as text through a cursor, so every type can be read, and only a query can run.

use super::{Catalog, Connection, Kind, Rows, Runtime, Settings};
use crate::tls::{self, Trust};
use crate::{Result, cell, invalid, json, sql, unreadable};
use bytes::BytesMut;
use oaf_engine::ports::SourceError;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, Error, NoTls, SimpleQueryMessage, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

const CATALOG: Catalog = Catalog {
    tables: "SELECT CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE n.nspname || '.' || c.relname END,
                    format('%I.%I', n.nspname, c.relname),
                    CASE WHEN c.relkind IN ('r', 'p') AND NOT c.relispartition THEN 'table' ELSE 'other' END
             FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
             WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
               AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
             ORDER BY 1",
    key: "SELECT a.attname FROM pg_constraint k
          JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = ANY (k.conkey)
          WHERE k.conrelid = $1::text::regclass AND k.contype = 'p'
          ORDER BY array_position(k.conkey, a.attnum)",
    references: "SELECT a.attname,
                        CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE n.nspname || '.' || c.relname END,
                        b.attname
                 FROM pg_constraint k
                 JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = k.conkey[1]
                 JOIN pg_attribute b ON b.attrelid = k.confrelid AND b.attnum = k.confkey[1]
                 JOIN pg_class c ON c.oid = k.confrelid JOIN pg_namespace n ON n.oid = c.relnamespace
                 WHERE k.conrelid = $1::text::regclass AND k.contype = 'f' AND cardinality(k.conkey) = 1
                   AND NOT c.relispartition
                 ORDER BY a.attnum",
    by_sql_name: true,
};

pub(super) type SocketTask = tokio::task::JoinHandle<std::result::Result<(), Error>>;
type Connected = Result<std::result::Result<(Client, SocketTask), Error>>;

pub(super) struct Postgres<'a> {
    runtime: &'a Runtime,
    client: Option<Client>,
    socket: Option<SocketTask>,
}

impl<'a> Postgres<'a> {
    pub fn begin(settings: &Settings, runtime: &'a Runtime) -> Result<Self> {
        let (client, socket) = connect(settings, runtime)?.map_err(failure)?;
        let mut postgres = Self { runtime, client: Some(client), socket: Some(socket) };
        postgres.execute(&format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = {}; \
             SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL bytea_output = hex; \
             SET LOCAL extra_float_digits = 3; SET LOCAL cursor_tuple_fraction = 1",
            runtime.millis_left()
        ))?;
        Ok(postgres)
    }

    fn client(&self) -> Result<&Client> {
        self.client.as_ref().ok_or_else(|| unreadable("the database connection is closed"))
    }
}

impl Drop for Postgres<'_> {
    /// Says goodbye, or the server would log a lost connection for every read.
    fn drop(&mut self) {
        self.client = None;
        if let Some(socket) = self.socket.take() {
            let _ = self.runtime.wait(socket);
        }
    }
}

impl Connection for Postgres<'_> {
    fn describe(&mut self, sql: &str) -> Result<Vec<(String, Kind)>> {
        let statement = self.runtime.wait(self.client()?.prepare(sql))?.map_err(|error| {
            // No value is bound yet, so the server's words hold none.
            match error.as_db_error().filter(|error| error.code().code().starts_with("42")) {
                Some(error) => invalid(format!("the database refused the query: {}", error.message())),
                None => failure(error),
            }
        })?;
        Ok(statement
            .columns()
            .iter()
            .map(|column| (column.name().to_owned(), kind(column.type_())))
            .collect())
    }

    fn rows(&mut self, sql: &str, values: &[String]) -> Result<Rows> {
        let client = self.client()?;
        let fetched = self.runtime.wait(async {
            let statement = client.prepare(sql).await?;
            let declare = format!("DECLARE records NO SCROLL CURSOR FOR {sql}");
            client.execute_raw(&declare, values.iter().map(|value| Untyped(value))).await?;
            Ok((statement, client.simple_query("FETCH ALL FROM records; CLOSE records").await?))
        });
        let (statement, messages) = fetched?.map_err(failure)?;
        let mut rows = Vec::with_capacity(messages.len());
        for message in messages {
            if let SimpleQueryMessage::Row(row) = message {
                let cells = statement.columns().iter().enumerate().map(|(at, column)| {
                    Ok(row.try_get(at)?.map_or(Value::Null, |text| value(column.type_(), text)))
                });
                rows.push(cells.collect::<std::result::Result<_, Error>>().map_err(failure)?);
            }
        }
        Ok(rows)
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        self.runtime.wait(self.client()?.batch_execute(sql))?.map_err(failure)
    }

    fn catalog(&self) -> &'static Catalog {
        &CATALOG
    }
}

/// The inner error is the driver's.
pub(super) fn connect(settings: &Settings, runtime: &Runtime) -> Connected {
    let mut config = Config::new();
    match settings.allowed_addresses()? {
        Some(addresses) => {
            addresses.into_iter().for_each(|one| _ = config.host(&settings.host).hostaddr(one))
        }
        None => _ = config.host(&settings.host),
    }
    config.port(settings.port).dbname(&settings.database);
    config.application_name("openadapt-flow");
    settings.user.as_ref().map(|user| config.user(user));
    settings.password.as_ref().map(|password| config.password(password));
    settings.options.as_ref().map(|options| config.options(options));
    match settings.trust {
        Trust::Nobody => dial(config.ssl_mode(SslMode::Disable), NoTls, runtime),
        _ => dial(config.ssl_mode(SslMode::Require), encryption(settings)?, runtime),
    }
}

fn dial<T>(config: &Config, tls: T, runtime: &Runtime) -> Connected
where
    T: tokio_postgres::tls::MakeTlsConnect<Socket, Stream: Send + 'static>,
{
    runtime.wait(async {
        let (client, socket) = config.connect(tls).await?;
        Ok((client, tokio::spawn(socket)))
    })
}

fn encryption(settings: &Settings) -> Result<MakeRustlsConnect> {
    let builder = settings.trust.builder()?;
    let Some((certificate, key)) = &settings.client_certificate else {
        return Ok(MakeRustlsConnect::new(builder.with_no_client_auth()));
    };
    let unusable = || invalid(format!("{key} must hold the unencrypted PEM key of `sslcert`"));
    let key = PrivateKeyDer::from_pem_file(key).map_err(|_| unusable())?;
    let config = builder.with_client_auth_cert(tls::certificates(certificate)?, key);
    config.map(MakeRustlsConnect::new).map_err(|_| unusable())
}

/// Gives the code and not the server's message, which may quote a value.
fn failure(error: Error) -> SourceError {
    match error.code().map(|code| code.code()) {
        Some("28000" | "28P01" | "3D000") => super::sign_in_refused(),
        Some("25006" | "0A000" | "42601") => sql::not_a_select(),
        Some("42501") => invalid("the database user may not read what the query asks for; grant it SELECT"),
        Some("57014") => super::too_slow(),
        Some(code) => unreadable(format!("the database answered with the error SQLSTATE {code}")),
        None if crate::http::root_cause(&error) == "password missing" => super::sign_in_refused(),
        None => super::unreachable(&error),
    }
}

fn kind(column: &Type) -> Kind {
    match column.name() {
        "int2" | "int4" | "int8" => Kind::Integer,
        "numeric" => Kind::Decimal,
        "text" | "varchar" | "bpchar" | "citext" => Kind::Text,
        "date" | "timestamp" | "timestamptz" => Kind::Moment,
        "uuid" => Kind::Uuid,
        "bytea" => Kind::Bytes,
        _ => Kind::Other,
    }
}

fn value(column: &Type, text: &str) -> Value {
    let typed = match column.name() {
        "bool" => Some(Value::Bool(text == "t")),
        "int2" | "int4" | "int8" | "oid" | "numeric" => cell::number(text),
        "float4" | "float8" => text.parse().ok().map(cell::float),
        "money" if text.contains('$') && text.contains('.') => cell::number(&text.replace(['$', ','], "")),
        "json" | "jsonb" => json::parse(text.as_bytes()),
        "bytea" => Some(text.replacen('\\', "0", 1).into()),
        "bpchar" => Some(text.trim_end_matches(' ').into()),
        "timestamp" => Some(text.replacen(' ', "T", 1).into()),
        "timestamptz" => {
            let has_minutes = !matches!(text.as_bytes(), [.., b'+' | b'-', _, _]);
            Some((text.replacen(' ', "T", 1) + if has_minutes { "" } else { ":00" }).into())
        }
        _ => None,
    };
    typed.unwrap_or_else(|| text.into())
}

/// Text that the server reads as whatever type the query needs there, as it does a quoted literal.
#[derive(Debug)]
struct Untyped<'a>(&'a str);

impl ToSql for Untyped<'_> {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> std::result::Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
