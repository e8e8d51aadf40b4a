//! `service/heartbeat.json`. A thread of its own writes it, so that it goes on during a long run.

use super::{Root, Service};
use crate::error::{Result, unavailable};
use oaf_store::files::{self, cannot};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

pub(super) const SCHEMA: &str = "openadapt.onprem-heartbeat/v1";
const EVERY: Duration = Duration::from_secs(10);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Beat {
    pub schema: String,
    pub pid: u32,
    started_at: String,
    pub last_beat: String,
    poll_seconds: f64,
    pub no_outbound: bool,
    pub state: String,
    cycles: u64,
    pub last_cycle: Cycle,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Cycle {
    pub done: usize,
    pub failed: usize,
    pub waiting: usize,
    pub queue_rc: Option<i32>,
    pub errors: Vec<String>,
}

impl Cycle {
    /// Only the kind is kept, since an error's text may hold a file's name.
    pub fn failed_to(&mut self, what: &str, why: &std::io::Error) {
        let error = format!("cannot {what}: {}", why.kind());
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }
}

impl Beat {
    pub fn read(root: &Root) -> Result<Self> {
        crate::files::read(&root.heartbeat(), oaf_model::parse::file)
    }

    fn write(&mut self, path: &Path) -> Result<()> {
        self.last_beat = now();
        let bytes = files::pretty(self).map_err(unavailable)?;
        files::replace(path, &bytes).map_err(cannot("write", path)).map_err(unavailable)
    }
}

/// Dropping it writes the last beat, which says `stopped`.
pub(super) struct Heartbeat(Option<(Sender<Cycle>, JoinHandle<()>)>);

impl Heartbeat {
    pub fn start(root: &Root, service: &Service) -> Result<Self> {
        let mut beat = Beat {
            schema: SCHEMA.to_owned(),
            pid: std::process::id(),
            started_at: now(),
            poll_seconds: service.poll.as_secs_f64(),
            no_outbound: oaf_outbound::is_on(),
            state: "running".to_owned(),
            ..Beat::default()
        };
        let (path, (sender, cycles)) = (root.heartbeat(), channel());
        beat.write(&path)?;
        // A beat that cannot be written shows as a stale one.
        let thread = std::thread::Builder::new().spawn(move || {
            while beat.state == "running" {
                match cycles.recv_timeout(EVERY) {
                    Ok(cycle) => (beat.cycles, beat.last_cycle) = (beat.cycles + 1, cycle),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => beat.state = "stopped".to_owned(),
                }
                let _ = beat.write(&path);
            }
        });
        Ok(Self(Some((sender, thread.map_err(unavailable)?))))
    }

    pub fn note(&self, cycle: Cycle) {
        if let Some((sender, _)) = &self.0 {
            let _ = sender.send(cycle);
        }
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

/// In whole seconds, as the reference's `health` reads it.
pub(super) fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
