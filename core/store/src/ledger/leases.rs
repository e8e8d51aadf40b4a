//! Who owns a request, across machines.
//!
//! An owner has a row for each request that it holds, and renews them. When it falls silent, another may go on with
//! the request, which `append` makes safe. But silence is not death: a frozen owner may wake and click. So its rows
//! stay, and keep a person from freeing the id, until it lets go or is proven gone. The proof is a file on its own
//! machine that it no longer keeps locked, which any process there reports.

use super::postgres::Postgres;
use super::sql::{Fallible, Sql, Turn, values};
use crate::files::{self, Lock};
use oaf_model::canon;
use oaf_model::ledger::Entry;
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const RENEWAL: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);
/// A person's word that the machine of the owner with this name is switched off.
const OWNER_GONE: &str = "OPENADAPT_FLOW_OWNER_GONE";

/// By the server's clock alone. After a restart, every owner has time to come back.
const OWNERS: &str =
    "SELECT owner, (greatest(heard, pg_postmaster_start_time()) > now() - interval '15 s')::int::bigint
    FROM owners WHERE request = ?1";
const OWN: &str =
    "INSERT INTO owners VALUES (?1, ?2, ?3) ON CONFLICT (request, owner) DO UPDATE SET heard = now()";
const RENEW: &str = "WITH held AS (SELECT jsonb_array_elements_text(?2::jsonb)),
    let_go AS (DELETE FROM owners WHERE owner = ?1 AND request NOT IN (TABLE held))
    UPDATE owners SET heard = now() WHERE owner = ?1 AND request IN (TABLE held)";

/// Requests are named by hashes.
pub struct Leases {
    owner: Owner,
    dir: PathBuf,
    /// From the first hold on: our locked file, and what keeps the renewing thread going.
    alive: Option<(Lock, mpsc::Sender<()>)>,
}

#[derive(Clone)]
struct Owner {
    db: Postgres,
    name: String,
    holdings: Arc<Mutex<Holdings>>,
}

#[derive(Default)]
struct Holdings {
    held: BTreeSet<String>,
    /// The database may have a row of ours.
    has_rows: bool,
}

impl Leases {
    pub fn open(db: Postgres, secret: &[u8]) -> Fallible<Self> {
        let home = files::home().ok_or("there is no home folder for this machine's lock files; set HOME")?;
        let dir = home
            .join("flow")
            .join("owners")
            .join(format!("{:.16}", canon::sha256([b"owners", secret].concat())));
        let leases =
            Self { owner: Owner { db, name: String::new(), holdings: Arc::default() }, dir, alive: None };
        leases.report_the_dead()?;
        Ok(leases)
    }

    pub fn hold(&mut self, request: &str, wait: Duration) -> Fallible<bool> {
        self.come_alive()?;
        let start = Instant::now();
        while !self.owner.try_hold(request)? {
            if self.report_the_dead()? {
                continue;
            }
            let left = wait.saturating_sub(start.elapsed());
            if left.is_zero() {
                return Ok(false);
            }
            std::thread::sleep(POLL.min(left));
        }
        Ok(true)
    }

    pub fn release(&mut self, request: &str) {
        let was_held = self.owner.holdings().held.remove(request);
        if was_held {
            self.owner.renew();
        }
    }

    /// `None` if the request has no owner, and false if its owners are all silent.
    pub fn owner_answers(&self, request: &str) -> Fallible<Option<bool>> {
        self.report_the_dead()?;
        let owners = self.owner.db.read(|sql| sql.pairs::<String, u64>(OWNERS, &values![request]))?;
        Ok(owners.iter().map(|(_, answers)| *answers == 1).max())
    }

    /// Part of the transaction that appends `entry`.
    pub fn follow(&self, sql: &mut dyn Sql, request: &str, entry: &Entry) -> Fallible<()> {
        let name = &self.owner.name;
        match entry {
            // No earlier attempt can get a permit now, and this one must be on record for as long as it could.
            Entry::Reserved { .. } if self.alive.is_some() => {
                sql.run("DELETE FROM owners WHERE request = ?1 AND owner <> ?2", &values![request, name])?;
                sql.run(OWN, &values![request, name, machine()])
            }
            Entry::Found { finding } if !finding.saved => {
                let gone = std::env::var(OWNER_GONE).unwrap_or_default();
                let others = "SELECT owner, machine FROM owners WHERE request = ?1 AND owner <> ?2";
                let others = sql.pairs::<String, String>(others, &values![request, name])?;
                match others.iter().find(|(owner, _)| !gone.split(',').any(|named| named.trim() == owner)) {
                    Some((owner, machine)) => Err(format!(
                        "a process on {machine} held this request, and may only be frozen or cut off, so it could \
                         still save. End it and use this ledger once from there; or, if that machine is switched \
                         off, add {owner} to {OWNER_GONE} (names with commas between). Then look in the app again"
                    )
                    .into()),
                    None => sql.run("DELETE FROM owners WHERE request = ?1 AND owner <> ?2", &values![request, name]),
                }
            }
            _ => Ok(()),
        }
    }

    fn come_alive(&mut self) -> Fallible<()> {
        while self.alive.is_none() {
            files::create_dir(&self.dir)?;
            self.owner.name = hex::encode(files::random::<16>()?);
            let path = self.dir.join(&self.owner.name);
            // Another process may have taken the new file for a dead owner's.
            let Some(lock) = Lock::try_take(&path)?.filter(|_| path.exists()) else { continue };
            let (owner, (keep_going, ended)) = (self.owner.clone(), mpsc::channel());
            std::thread::Builder::new().spawn(move || {
                while ended.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
                    owner.renew();
                }
            })?;
            self.alive = Some((lock, keep_going));
        }
        Ok(())
    }

    /// Removes the rows of this machine's owners that have ended. True if there was such an owner.
    fn report_the_dead(&self) -> Fallible<bool> {
        let mut found = false;
        for path in fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if let Some(_lock) = Lock::try_take(&path)? {
                let forget = "DELETE FROM owners WHERE owner = ?1";
                self.owner.db.write(Turn::Log, |sql| sql.run(forget, &values![name]))?;
                found |= fs::remove_file(&path).is_ok();
            }
        }
        Ok(found)
    }
}

impl Drop for Leases {
    fn drop(&mut self) {
        self.owner.holdings().held.clear();
        self.owner.renew();
        // Otherwise the file stays, as the proof that we have ended.
        if self.alive.is_some() && !self.owner.holdings().has_rows {
            let _ = fs::remove_file(self.dir.join(&self.owner.name));
        }
    }
}

impl Owner {
    fn try_hold(&self, request: &str) -> Fallible<bool> {
        let is_free = |sql: &mut dyn Sql| -> Fallible<bool> {
            let owners = sql.pairs::<String, u64>(OWNERS, &values![request])?;
            Ok(owners.iter().all(|(owner, answers)| *owner == self.name || *answers == 0))
        };
        // Locked throughout, so that a renewal does not take the new row for one that was let go.
        let mut holdings = self.holdings();
        if holdings.held.contains(request) {
            return Ok(true);
        }
        if !self.db.read(is_free)? {
            return Ok(false);
        }
        holdings.has_rows = true;
        let is_ours = self.db.write(Turn::Log, |sql| {
            Ok(is_free(sql)? && sql.run(OWN, &values![request, self.name, machine()]).map(|()| true)?)
        })?;
        holdings.held.extend(is_ours.then(|| request.to_owned()));
        Ok(is_ours)
    }

    /// Also gives up the rows that are no longer held. If it fails, the next renewal makes up for it.
    fn renew(&self) {
        let mut holdings = self.holdings();
        if holdings.has_rows {
            let held = serde_json::json!(holdings.held).to_string();
            let renew = || self.db.try_once(|sql| sql.run(RENEW, &values![self.name, held])).is_ok();
            // The first try may only find that the connection has closed.
            holdings.has_rows = !(renew() || renew()) || !holdings.held.is_empty();
        }
    }

    fn holdings(&self) -> MutexGuard<'_, Holdings> {
        self.holdings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// For a person to find it by. Nothing is decided by it.
pub fn machine() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}
