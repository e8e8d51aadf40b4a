//! `service egress-audit`: whom the service and its children talk to, by Linux's own socket tables.

use super::heartbeat::{self, Beat};
use super::{Findings, Root};
use crate::error::{Result, unavailable};
use serde_json::json;
use std::collections::BTreeSet;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::time::Duration;

/// Looks `samples` times at the sockets of `pid`, or else of the running service, and of its descendants.
/// It is fine if every peer is on this computer or on the allow list.
pub fn audit_egress(
    root: impl AsRef<Path>,
    pid: Option<u32>,
    samples: u32,
    interval: Duration,
) -> Result<Findings> {
    let root = Root::at(root.as_ref())?;
    let (policy, started_at) = (root.policy()?, heartbeat::now());
    let pid = pid.map_or_else(|| Beat::read(&root).map(|beat| beat.pid), Ok)?;
    let (mut pids, mut peers, mut taken) = (BTreeSet::new(), BTreeSet::new(), 0);
    while taken < samples.max(1) && fs::read_dir(format!("/proc/{pid}/fd")).is_ok() {
        let family = family_of(pid);
        peers.extend(peers_of(pid, &family));
        pids.extend(family);
        taken += 1;
        if taken < samples {
            std::thread::sleep(interval);
        }
    }
    if taken == 0 {
        return Err(unavailable(format!(
            "the sockets of process {pid} cannot be read; this needs Linux, a running service and its account"
        )));
    }
    let (local, outbound): (Vec<&SocketAddr>, Vec<_>) =
        peers.iter().partition(|peer| policy.allows(peer.ip()));
    let report = json!({
        "schema": "openadapt.egress-audit/v1",
        "started_at": started_at,
        "ended_at": heartbeat::now(),
        "root_pid": pid,
        "samples_taken": taken,
        "pids_seen": pids,
        "local_peers": local,
        "outbound_peers": outbound,
        "blocked_attempts_logged": root.refused_connections(),
        "verdict": if outbound.is_empty() { "clean" } else { "outbound_seen" },
    });
    Ok(Findings { is_fine: outbound.is_empty(), report })
}

fn family_of(ancestor: u32) -> BTreeSet<u32> {
    let with_parent = |entry: fs::DirEntry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The program's name comes in brackets, and may hold anything.
        let parent: u32 =
            String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        Some((pid, parent))
    };
    let mut others: Vec<_> =
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect();
    let mut family = BTreeSet::from([ancestor]);
    while let Some(at) = others.iter().position(|(_, parent)| family.contains(parent)) {
        family.insert(others.swap_remove(at).0);
    }
    family
}

fn peers_of(pid: u32, family: &BTreeSet<u32>) -> Vec<SocketAddr> {
    let descriptors = family.iter().filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok()).flatten();
    let open: BTreeSet<_> =
        descriptors.flatten().filter_map(|entry| fs::read_link(entry.path()).ok()).collect();
    let tables = ["tcp", "tcp6", "udp", "udp6"]
        .map(|kind| fs::read_to_string(format!("/proc/{pid}/net/{kind}")).unwrap_or_default());
    let peer = |line: &str| {
        let columns: Vec<_> = line.split_whitespace().collect();
        let is_ours = open.contains(Path::new(&format!("socket:[{}]", columns.get(9)?)));
        address(columns.get(2)?).filter(|peer| is_ours && !peer.ip().is_unspecified())
    };
    tables.iter().flat_map(|table| table.lines()).filter_map(peer).collect()
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
fn address(hex: &str) -> Option<SocketAddr> {
    let (host, port) = hex.split_once(':')?;
    let word = |at: usize| Some(u32::from_str_radix(host.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..host.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let four = <[u8; 4]>::try_from(bytes.as_slice()).map(IpAddr::from);
    let host = four.or_else(|_| <[u8; 16]>::try_from(bytes.as_slice()).map(IpAddr::from)).ok()?;
    Some(SocketAddr::new(host.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}
