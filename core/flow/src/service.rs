//! Unattended runs from an inbox folder. `docs/service.md` describes the folders and files.
//!
//! The folders only say which job comes next. That none is saved twice is the ledger's work, so a job
//! that a crash left behind is simply run again under its request id.

mod egress;
mod entry;
mod health;
mod heartbeat;
mod inbox;
mod job;
mod script;
mod work;

pub use egress::audit_egress;
pub use health::{Findings, health};

use crate::error::{Result, invalid, unavailable};
use crate::{RunOptions, clock, files};
use heartbeat::Heartbeat;
use oaf_store::files::{Lock, cannot, create_dir};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Service {
    pub root: PathBuf,
    /// How long to rest between looks at the inbox.
    pub poll: Duration,
    pub max_cycles: Option<u64>,
    /// Unless set, the service turns no-outbound mode on for this process, for good.
    pub allow_outbound: bool,
    /// Run with `bash SCRIPT once` in each cycle, in place of the built-in inbox.
    pub queue_script: Option<PathBuf>,
    /// What every run shares. A job sets the bundle, parameters, request id and run folder.
    pub runs: RunOptions,
}

impl Service {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            poll: Duration::from_secs(10),
            max_cycles: None,
            allow_outbound: false,
            queue_script: None,
            runs: RunOptions::default(),
        }
    }

    /// Works until `stop` says so. `log` gets one JSON object a line, which holds no record value.
    pub fn run(&self, stop: &dyn Fn() -> bool, log: &mut dyn FnMut(&str)) -> Result<()> {
        let root = Root::at(&self.root)?;
        self.check(&root)?;
        let _only_one = root.take()?;
        let mut log = Log(log);
        let heartbeat = Heartbeat::start(&root, self)?;
        log.write("started", json!({ "pid": std::process::id(), "no_outbound": oaf_outbound::is_on() }));
        let (mut worker, mut cycles) = (work::Worker::new(self, &root, stop), 0);
        while !stop() {
            let cycle = match &self.queue_script {
                Some(path) => script::run(path, &root),
                None => worker.cycle(&mut log),
            };
            cycle.errors.iter().for_each(|error| log.write("error", json!({ "error": error })));
            heartbeat.note(cycle);
            cycles += 1;
            if self.max_cycles.is_some_and(|most| cycles >= most) {
                break;
            }
            rest(self.poll, stop);
        }
        log.write("stopped", json!({ "cycles": cycles }));
        Ok(())
    }

    fn check(&self, root: &Root) -> Result<()> {
        if !(LOOK_EVERY..=Duration::from_secs(86_400)).contains(&self.poll) {
            return Err(invalid("the time between cycles must be 0.05 to 86400 seconds"));
        }
        if let Some(script) = self.queue_script.as_ref().filter(|script| !script.is_file()) {
            return Err(invalid(format!("there is no queue script at {}", script.display())));
        }
        if self.allow_outbound {
            return crate::no_outbound::check();
        }
        if let Some(mode) = files::env(oaf_outbound::MODE).filter(|mode| !mode.trim().is_empty())
            && !oaf_outbound::switch(oaf_outbound::MODE, &mode).map_err(invalid)?
        {
            return Err(invalid(format!(
                "{} turns no-outbound mode off; unset it, or give --allow-outbound",
                oaf_outbound::MODE
            )));
        }
        oaf_outbound::enforce(root.policy()?).map(drop).map_err(invalid)
    }
}

/// The service's folder.
struct Root(PathBuf);

impl Root {
    fn at(path: &Path) -> Result<Self> {
        std::path::absolute(path).map(Self).map_err(cannot("use the folder", path)).map_err(invalid)
    }

    fn jobs(&self, state: &str) -> PathBuf {
        self.0.join("jobs").join(state)
    }

    fn bundles(&self) -> PathBuf {
        self.0.join("bundles")
    }

    fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    fn heartbeat(&self) -> PathBuf {
        self.0.join("service").join("heartbeat.json")
    }

    fn lock(&self) -> PathBuf {
        self.0.join("service").join("lock")
    }

    /// A variable of no-outbound mode, or else its file in this folder.
    fn outbound_setting(&self, name: &str) -> Option<String> {
        let own = match name {
            oaf_outbound::ALLOW_FILE => {
                Some(self.0.join("no-outbound-allow.json")).filter(|file| file.exists())
            }
            oaf_outbound::LOG => Some(self.0.join("audit").join("outbound-blocked.jsonl")),
            _ => None,
        };
        files::env(name).filter(|value| !value.is_empty()).or_else(|| Some(own?.to_str()?.to_owned()))
    }

    fn policy(&self) -> Result<oaf_outbound::Policy> {
        oaf_outbound::Policy::from_variables(&|name| self.outbound_setting(name)).map_err(invalid)
    }

    fn refused_connections(&self) -> usize {
        let log = self.outbound_setting(oaf_outbound::LOG).unwrap_or_default();
        oaf_outbound::read_log(Path::new(&log)).map_or(0, |refusals| refusals.len())
    }

    /// Makes the folders, and keeps a second service out of them.
    fn take(&self) -> Result<Lock> {
        let jobs = ["inbox", "processing", "done", "failed"].map(|state| self.jobs(state));
        let others = [self.bundles(), self.runs(), self.0.join("audit"), self.0.join("service")];
        for folder in jobs.iter().chain(&others) {
            create_dir(folder).map_err(cannot("create", folder)).map_err(invalid)?;
        }
        // `health` holds the lock for a moment.
        for _ in 0..20 {
            match Lock::try_take(&self.lock()).map_err(cannot("lock", &self.lock())).map_err(invalid)? {
                Some(lock) => return Ok(lock),
                None => std::thread::sleep(LOOK_EVERY),
            }
        }
        Err(unavailable(format!("another service is running on {}; stop it first", self.0.display())))
    }
}

struct Log<'a>(&'a mut dyn FnMut(&str));

impl Log<'_> {
    fn write(&mut self, event: &str, mut fields: Value) {
        (fields["at"], fields["event"]) = (clock::now().into(), event.into());
        (self.0)(&fields.to_string());
    }
}

fn rest(time: Duration, stop: &dyn Fn() -> bool) {
    let began = Instant::now();
    while began.elapsed() < time && !stop() {
        std::thread::sleep(LOOK_EVERY);
    }
}
