//! `service health`: what a monitor asks, answered from the service's folder.

use super::Root;
use super::heartbeat::{self, Beat};
use crate::error::Result;
use oaf_store::files::Lock;
use serde_json::{Value, json};
use std::path::Path;
use std::time::Duration;

/// What a look at a service found. It holds no record value.
#[derive(Clone, Debug)]
pub struct Findings {
    pub(super) is_fine: bool,
    pub(super) report: Value,
}

impl Findings {
    pub fn is_fine(&self) -> bool {
        self.is_fine
    }

    pub fn json(&self) -> String {
        format!("{:#}", self.report)
    }
}

/// Fails a service that is down, whose heartbeat is older than `max_age`, or that has had a job in hand for
/// longer than `stuck_after`.
pub fn health(root: impl AsRef<Path>, max_age: Duration, stuck_after: Duration) -> Result<Findings> {
    let root = Root::at(root.as_ref())?;
    let mut checks = Vec::new();
    let mut check = |name: &str, is_fine: bool, otherwise: &str, detail: String| {
        checks.push(
            json!({ "name": name, "status": if is_fine { "pass" } else { otherwise }, "detail": detail }),
        );
    };
    match Beat::read(&root) {
        Ok(beat) if beat.schema == heartbeat::SCHEMA => {
            check("heartbeat", true, "fail", String::new());
            // A process id may have gone to another program since.
            let is_held = root.lock().exists() && matches!(Lock::try_take(&root.lock()), Ok(None));
            let state = if is_held || beat.state != "running" { &beat.state } else { "gone" };
            check("running", state == "running", "fail", format!("process {} is {state}", beat.pid));
            let age =
                beat.last_beat.parse::<jiff::Timestamp>().map(|at| at.duration_until(jiff::Timestamp::now()));
            let is_fresh = age.is_ok_and(|age| age.unsigned_abs() <= max_age);
            check("fresh", is_fresh, "fail", format!("the last beat was at {}", beat.last_beat));
            check(
                "no_outbound",
                beat.no_outbound,
                "warn",
                if beat.no_outbound { "on" } else { "off" }.to_owned(),
            );
            let cycle = beat.last_cycle;
            let is_blocked = cycle.errors.iter().any(|error| error.starts_with("cannot work on"));
            check(
                "last_cycle",
                cycle.errors.is_empty(),
                if is_blocked { "fail" } else { "warn" },
                cycle.errors.join("; "),
            );
            check("waiting_jobs", cycle.waiting == 0, "warn", format!("{} to be tried again", cycle.waiting));
        }
        Ok(_) => {
            check("heartbeat", false, "fail", "it is not in a format that this release reads".to_owned())
        }
        Err(why) => check("heartbeat", false, "fail", why.to_string()),
    }
    let jobs = |state| super::inbox::entries(&root.jobs(state)).unwrap_or_default();
    let stuck = jobs("processing")
        .iter()
        .filter(|job| super::job::age(job).is_some_and(|age| age > stuck_after))
        .count();
    check("stuck_jobs", stuck == 0, "fail", format!("{stuck} too long in processing/"));
    let failed = jobs("failed").len();
    check("failed_jobs", failed == 0, "warn", format!("{failed} in failed/"));
    let refused = root.refused_connections();
    check("blocked_outbound", refused == 0, "warn", format!("{refused} connections refused"));

    let is_fine = checks.iter().all(|check| check["status"] != "fail");
    let report = json!({
        "schema": "openadapt.onprem-health/v1",
        "checked_at": heartbeat::now(),
        "healthy": is_fine,
        "checks": checks,
    });
    Ok(Findings { is_fine, report })
}
