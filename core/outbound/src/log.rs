//! The log of refusals: one line of JSON each, with the peer and never a path or a payload.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

const MOST_READ_BYTES: u64 = 16 << 20;
const MOST_PEERS: usize = 20;

static COUNT: AtomicU64 = AtomicU64::new(0);
static PEERS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    pub at: String,
    pub event: String,
    pub host: String,
    pub pid: u32,
    pub port: Option<u16>,
}

/// How many connections and lookups this process has refused.
pub fn refusal_count() -> u64 {
    COUNT.load(Ordering::Relaxed)
}

/// The first few peers that this process has refused, in words.
pub fn refused_peers() -> Vec<String> {
    PEERS.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
}

/// The refusals in the last 16 MiB of a log, oldest first. A missing log has none.
pub fn read_log(path: &Path) -> io::Result<Vec<Refusal>> {
    let mut file = match File::open(path) {
        Err(why) if why.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        file => file?,
    };
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MOST_READ_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(MOST_READ_BYTES).read_to_end(&mut bytes)?;
    let refusal = |line: &[u8]| {
        let mut fields: serde_json::Map<String, Value> = serde_json::from_slice(line).ok()?;
        // The Python openadapt-flow may log a service's name there.
        fields.retain(|name, value| name != "port" || value.is_u64());
        serde_json::from_value(fields.into()).ok()
    };
    Ok(bytes.split(|byte| *byte == b'\n').filter_map(refusal).collect())
}

/// Returns the peer in words. The refusal stands even if the log cannot be written.
pub(crate) fn note(log: Option<&Path>, event: &str, host: String, port: Option<u16>) -> String {
    let peer = port.map_or_else(|| host.clone(), |port| format!("{host} port {port}"));
    COUNT.fetch_add(1, Ordering::Relaxed);
    if let Some(mut peers) = PEERS.lock().ok().filter(|peers| peers.len() < MOST_PEERS) {
        peers.insert(peer.clone());
    }
    let refusal = Refusal { at: now(), event: event.to_owned(), host, pid: std::process::id(), port };
    let _ = log.map(|log| append(log, &refusal));
    peer
}

fn append(log: &Path, refusal: &Refusal) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // In one write, so that the lines of several processes do not mix.
    options
        .append(true)
        .create(true)
        .open(log)?
        .write_all((serde_json::to_string(refusal)? + "\n").as_bytes())
}

pub(crate) fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
