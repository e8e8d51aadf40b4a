//! The real clock, and ids that no other process will pick.

use crate::error::{Result, unavailable};
use oaf_engine::ports::Clock;
use std::time::{Duration, Instant};

pub(crate) struct SystemClock(Instant);

impl SystemClock {
    pub fn new() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn elapsed(&self) -> Duration {
        self.0.elapsed()
    }

    fn unix_ms(&self) -> u64 {
        u64::try_from(jiff::Timestamp::now().as_millisecond()).unwrap_or_default()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

/// The time as the reference writes it.
pub(crate) fn now() -> String {
    written(jiff::Timestamp::now())
}

pub(crate) fn written(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string()
}

pub(crate) fn random_hex<const BYTES: usize>() -> Result<String> {
    oaf_store::files::random::<BYTES>().map(hex::encode).map_err(unavailable)
}
