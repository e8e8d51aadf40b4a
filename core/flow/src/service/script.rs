//! A queue script, which the reference's service runs in place of an inbox of its own.

use super::heartbeat::Cycle;
use super::{LOOK_EVERY, Root};
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// As long as a request for approval may stay open.
const LIMIT: Duration = Duration::from_secs(4 * 3600);

pub(super) fn run(script: &Path, root: &Root) -> Cycle {
    let mut cycle = Cycle::default();
    match status(script, root) {
        Ok(status) => {
            cycle.queue_rc = status.code();
            cycle.errors.extend((!status.success()).then(|| format!("the queue script ended with {status}")));
        }
        Err(why) => cycle.failed_to("run the queue script", &why),
    }
    cycle
}

fn status(script: &Path, root: &Root) -> io::Result<ExitStatus> {
    let mut command = Command::new("bash");
    command.arg(std::path::absolute(script)?).arg("once").env("OPENADAPT_ONPREM_ROOT", &root.0);
    if oaf_outbound::is_on() {
        let files = [oaf_outbound::ALLOW_FILE, oaf_outbound::LOG];
        command.envs(files.into_iter().filter_map(|name| Some((name, root.outbound_setting(name)?))));
        command.env(oaf_outbound::MODE, "1");
    }
    // What a run prints holds record values, and our output is the log.
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let began = Instant::now();
    while began.elapsed() < LIMIT {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(LOOK_EVERY);
    }
    child.kill()?;
    child.wait()
}
