//! The ledger's connection to PostgreSQL. It outlasts a restart, and finds out what became of an unanswered commit.

use super::LEDGER_FORMAT;
use super::name::Server;
use super::sql::{Cell, Fallible, Sql, Turn, values};
use crate::files;
use oaf_engine::ports::SourceError;
use oaf_records::link::Link;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const WAIT_AT_OPEN: Duration = Duration::from_secs(5);
const WAIT_FOR_RESTART: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(200);
/// Intents carry their machine's time, and explain a neighbour's row for 120 s of it.
const MOST_SKEW_MS: u64 = 30_000;

/// The server ends a frozen writer's transaction, so that the next has its turn.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '3s'; SET lock_timeout = '8s';
    SET statement_timeout = '25s'; SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply'";
/// One that froze half way through a message does not count as idle.
const END_STUCK_WRITERS: &str =
    "SELECT pg_terminate_backend(pid)::text FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE relation = 'turns'::regclass AND mode = 'RowExclusiveLock' AND datname = current_database()
    AND usename = current_user AND wait_event_type = 'Client' AND state_change < now() - interval '6 s'";
const TAKE_TURN: &str = "UPDATE turns SET writes = writes + 1 WHERE turn = ?1 RETURNING writes";
const NOTE_COMMIT: &str =
    "WITH old AS (DELETE FROM commits WHERE turn = ?2 AND at < now() - interval '1 hour')
    INSERT INTO commits VALUES (?1, ?2)";

/// Its clones share one connection.
#[derive(Clone)]
pub struct Postgres(Arc<Mutex<Session>>);

struct Session {
    server: Server,
    link: Option<Link>,
    /// Empty until the first connection.
    secret: Vec<u8>,
    /// How many writes the log had when we last made one.
    writes: u64,
    /// How long to keep trying. After giving up, each call tries once until one succeeds.
    patience: Duration,
}

impl Postgres {
    /// Also returns the ledger's secret.
    pub fn open(server: Server) -> Fallible<(Self, Vec<u8>)> {
        let mut session =
            Session { server, link: None, secret: Vec::new(), writes: 0, patience: WAIT_AT_OPEN };
        session.persist(|link| check_clock(link))?;
        let secret = session.secret.clone();
        Ok((Self(Arc::new(Mutex::new(session))), secret))
    }

    pub fn read<T>(&self, mut work: impl FnMut(&mut dyn Sql) -> Fallible<T>) -> Fallible<T> {
        self.session().persist(|link| work(link))
    }

    /// For what is made up for later, and so is not worth a wait.
    pub fn try_once<T>(&self, mut work: impl FnMut(&mut dyn Sql) -> Fallible<T>) -> Fallible<T> {
        self.session().once(&mut |link| work(link))
    }

    pub fn write<T>(&self, turn: Turn, mut work: impl FnMut(&mut dyn Sql) -> Fallible<T>) -> Fallible<T> {
        let (token, number) = (hex::encode(files::random::<16>()?), turn as u64);
        let (mut session, mut answer, mut is_a_repeat) = (self.session(), None, false);
        let writes = session.persist(|link| {
            if std::mem::replace(&mut is_a_repeat, true) {
                link.script(END_STUCK_WRITERS)?;
            }
            transaction(link, |sql| {
                // Once we have the turn, an earlier try of ours has either committed or never will.
                let writes =
                    sql.first::<u64>(TAKE_TURN, &values![number])?.ok_or("its table `turns` is damaged")?;
                // Even then this transaction commits, and so waits until the standbys have the earlier one.
                if answer.is_none()
                    || !sql.any("SELECT token FROM commits WHERE token = ?1", &values![token])?
                {
                    answer = Some(work(sql)?);
                    sql.run(NOTE_COMMIT, &values![token, number])?;
                }
                Ok(writes)
            })
        })?;
        if matches!(turn, Turn::Log) {
            session.writes = writes;
        }
        Ok(answer.ok_or("the write was not made")?)
    }

    fn session(&self) -> MutexGuard<'_, Session> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Session {
    fn persist<T>(&mut self, mut work: impl FnMut(&mut Link) -> Fallible<T>) -> Fallible<T> {
        // From the first failure, so that a process which was frozen still tries again.
        let mut failing_since = None;
        loop {
            match self.once(&mut work) {
                Err(why) if may_pass(&*why) => {
                    if failing_since.get_or_insert_with(Instant::now).elapsed() >= self.patience {
                        self.patience = Duration::ZERO;
                        return Err(why);
                    }
                    std::thread::sleep(PAUSE);
                }
                done => return done,
            }
        }
    }

    fn once<T>(&mut self, work: &mut dyn FnMut(&mut Link) -> Fallible<T>) -> Fallible<T> {
        let mut link = self.link.take().map_or_else(|| self.connect(), Ok)?;
        let done = work(&mut link);
        if !done.as_ref().is_err_and(|why| why.is::<SourceError>()) {
            (self.link, self.patience) = (Some(link), WAIT_FOR_RESTART);
        }
        done
    }

    fn connect(&mut self) -> Fallible<Link> {
        let Server { url, password, schema } = &self.server;
        let mut link = Link::open(url, password.as_deref())?;
        link.script(&format!("{SESSION}; SET search_path = \"{schema}\""))?;
        check_server(&mut link)?;
        if self.secret.is_empty() && tables(&mut link, schema)?.is_empty() {
            create(&mut link, schema)?;
        }
        if !tables(&mut link, schema)?.iter().any(|table| table == "openadapt_ledger") {
            return Err(
                format!("the schema {schema} holds no ledger; name an empty one with ?schema=NAME").into()
            );
        }
        let sql: &mut dyn Sql = &mut link;
        let (format, secret): (u64, Vec<u8>) =
            sql.pairs("SELECT format, secret FROM openadapt_ledger", &[])?.pop().ok_or("it is damaged")?;
        if i32::try_from(format) != Ok(LEDGER_FORMAT) {
            return Err(format!(
                "its format {format} is newer than this release reads; upgrade openadapt-flow"
            )
            .into());
        }
        let writes =
            sql.first::<u64>("SELECT writes FROM turns WHERE turn = ?1", &values![Turn::Log as u64])?;
        if writes < Some(self.writes) || !(self.secret.is_empty() || self.secret == secret) {
            return Err(
                "it has lost writes that it confirmed, as after a restore or a failover to an asynchronous \
                replica; stop every machine, and check the latest requests in the app"
                    .into(),
            );
        }
        self.secret = secret;
        Ok(link)
    }
}

impl Sql for Link {
    fn rows(&mut self, sql: &str, values: &[Cell]) -> Fallible<Vec<Vec<Cell>>> {
        Ok(Link::rows(self, &sql.replace('?', "$"), values)?)
    }
}

fn may_pass(error: &(dyn std::error::Error + 'static)) -> bool {
    matches!(error.downcast_ref::<SourceError>(), Some(SourceError::Unreadable(_)))
}

fn transaction<T>(link: &mut Link, work: impl FnOnce(&mut dyn Sql) -> Fallible<T>) -> Fallible<T> {
    link.script("BEGIN")?;
    let done = work(link);
    match &done {
        Ok(_) => link.script("COMMIT")?,
        // The connection is dropped, which ends the transaction.
        Err(why) if why.is::<SourceError>() => {}
        Err(_) => link.script("ROLLBACK")?,
    }
    done
}

fn tables(sql: &mut dyn Sql, schema: &str) -> Fallible<Vec<String>> {
    sql.column("SELECT tablename::text FROM pg_tables WHERE schemaname = ?1", &values![schema])
}

fn create(link: &mut Link, schema: &str) -> Fallible<()> {
    let secret = files::random::<32>()?;
    link.script(&format!("BEGIN; SELECT pg_advisory_xact_lock({})", i32::from_be_bytes(*b"OAFL")))?;
    if tables(link, schema)?.is_empty() {
        // `IF NOT EXISTS` would need the right to make schemas even when this one is there.
        if Sql::rows(link, "SELECT nspname::text FROM pg_namespace WHERE nspname = ?1", &values![schema])?
            .is_empty()
        {
            link.script(&format!("CREATE SCHEMA \"{schema}\""))?;
        }
        link.script(include_str!("postgres.sql"))?;
        let first = values![u64::try_from(LEDGER_FORMAT)?, secret];
        Sql::rows(link, "INSERT INTO openadapt_ledger VALUES (?1, ?2)", &first)?;
    }
    Ok(link.script("COMMIT")?)
}

fn check_server(sql: &mut dyn Sql) -> Fallible<()> {
    if sql.any("SELECT 'standby'::text WHERE pg_is_in_recovery()", &[])? {
        // In a failover it is about to be promoted.
        let why = "the server is a standby, which may lack the latest saves; name the primary";
        return Err(SourceError::Unreadable(why.to_owned()).into());
    }
    if sql.any("SELECT name FROM pg_settings WHERE name = 'fsync' AND setting = 'off'", &[])? {
        return Err(
            "the server has fsync = off, so a power cut could make it forget a save; turn it on".into()
        );
    }
    if sql.any("SELECT 'narrow'::text WHERE getdatabaseencoding() NOT IN ('UTF8', 'SQL_ASCII')", &[])? {
        return Err("the database cannot hold every name; make one with ENCODING 'UTF8'".into());
    }
    Ok(())
}

fn check_clock(sql: &mut dyn Sql) -> Fallible<()> {
    let now = || u64::try_from(jiff::Timestamp::now().as_millisecond()).unwrap_or_default();
    let before = now();
    let theirs = sql.first::<u64>("SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint", &[])?;
    let theirs = theirs.unwrap_or_default();
    match before.saturating_sub(theirs).max(theirs.saturating_sub(now())) {
        ..=MOST_SKEW_MS => Ok(()),
        skew => {
            Err(format!("this machine's clock and the server's differ by {} s; set both by NTP", skew / 1000)
                .into())
        }
    }
}
