//! The run folders, and what was last read in each. A folder is read again only when it may have changed.
//!
//! A request names a folder by its id, which is looked up here, so no path comes from the network.

use crate::lock;
use oaf_model::report::{ChangeEntry, Outcome, Report};
use oaf_model::{Params, canon, parse};
use oaf_store::run_folder::{self, REPORT_JSON};
use oaf_store::{files, view};
use openadapt_flow::attention::{self, Item};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

/// How far below a runs folder a run is looked for.
const DEPTH: usize = 2;
const APPROVALS: &str = "item-approval";
const MANIFEST: &str = "run_manifest.json";
const GUARD: &str = "guard.json";
const MAX_PICTURE_BYTES: usize = 32 << 20;
/// Requests that come this close together share one look at the disk.
const SCAN_LIFE: Duration = Duration::from_millis(500);
/// Some file systems keep times so coarsely that a second change within this span would not show.
const TIME_GRAIN: Duration = Duration::from_secs(3);
/// A kill, an expiry or a finding in the ledger changes how a run stands, and not its folder.
const UNENDED_LIFE: Duration = Duration::from_secs(3);
const UNVERIFIED_LIFE: Duration = Duration::from_secs(60);

pub struct Index {
    roots: Vec<PathBuf>,
    last: Mutex<Option<(Instant, Folders)>>,
}

type Folders = HashMap<PathBuf, Arc<Folder>>;

pub struct Folder {
    pub id: String,
    pub path: PathBuf,
    root: PathBuf,
    changed: SystemTime,
    /// When a request or an answer was last written here.
    pub asked: Option<SystemTime>,
    read: SystemTime,
    is_a_run: bool,
    summary: OnceLock<Option<Summary>>,
    needs_attention: OnceLock<bool>,
    /// Set once no request here is open. None opens again unless a file is added.
    pub all_answered: OnceLock<()>,
}

/// What a list shows of a run.
pub struct Summary {
    pub name: String,
    pub started_at: String,
    /// Or else why there is none, in a word or two.
    pub outcome: Result<Outcome, &'static str>,
    pub sentence: String,
    pub inputs: Params,
    pub request_id: String,
    pub saves: Vec<ChangeEntry>,
}

impl Index {
    pub fn new(roots: Vec<PathBuf>) -> Self {
        Self { roots, last: Mutex::default() }
    }

    pub fn folders(&self) -> Vec<Arc<Folder>> {
        let mut last = lock(&self.last);
        if last.as_ref().is_none_or(|(at, _)| at.elapsed() > SCAN_LIFE) {
            let (known, mut found) =
                (last.take().map(|(_, known)| known).unwrap_or_default(), Folders::new());
            for root in self.roots.iter().filter_map(|root| root.canonicalize().ok()) {
                walk(&root, &root, DEPTH, &known, &mut found);
            }
            *last = Some((Instant::now(), found));
        }
        last.iter().flat_map(|(_, found)| found.values().cloned()).collect()
    }

    pub fn find(&self, id: &str) -> Option<Arc<Folder>> {
        self.folders().into_iter().find(|folder| folder.id == id)
    }

    /// The folders that `keep` takes, newest first.
    pub fn newest(&self, keep: impl Fn(&Folder) -> bool) -> Vec<Arc<Folder>> {
        let mut folders = self.folders();
        folders.retain(|folder| keep(folder));
        folders.sort_by_cached_key(|folder| std::cmp::Reverse((folder.began(), folder.id.clone())));
        folders
    }
}

/// Follows no link, since one could lead out of the runs folder.
fn walk(root: &Path, path: &Path, depth: usize, known: &Folders, found: &mut Folders) {
    let Some(changed) = folder_time(path) else { return };
    let fresh = known.get(path).filter(|folder| folder.is_fresh(changed));
    let folder = fresh.cloned().unwrap_or_else(|| Arc::new(Folder::at(root, path, changed)));
    if !folder.is_a_run && depth > 0 {
        let entries = path.read_dir().into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            walk(root, &entry.path(), depth - 1, known, found);
        }
    }
    found.insert(path.to_owned(), folder);
}

fn folder_time(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok().filter(|found| found.is_dir())?.modified().ok()
}

fn is_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

impl Folder {
    fn at(root: &Path, path: &Path, changed: SystemTime) -> Self {
        let (read, asked) = (SystemTime::now(), folder_time(&path.join(APPROVALS)));
        Self {
            id: canon::sha256(path.as_os_str().as_encoded_bytes()).chars().take(24).collect(),
            is_a_run: !is_file(&path.join(run_folder::LIST))
                && (asked.is_some()
                    || [REPORT_JSON, MANIFEST, GUARD].iter().any(|name| is_file(&path.join(name)))),
            path: path.to_owned(),
            root: root.to_owned(),
            changed,
            asked,
            read,
            summary: OnceLock::new(),
            needs_attention: OnceLock::new(),
            all_answered: OnceLock::new(),
        }
    }

    fn is_fresh(&self, changed: SystemTime) -> bool {
        let life = match self.summary.get() {
            Some(Some(Summary { outcome: Ok(Outcome::Verified), .. })) => Duration::MAX,
            Some(None) => UNENDED_LIFE,
            _ => UNVERIFIED_LIFE,
        };
        let newest = self.asked.map_or(changed, |asked| asked.max(changed));
        changed == self.changed
            && self.read.duration_since(newest).unwrap_or_else(|early| early.duration()) > TIME_GRAIN
            && self.read.elapsed().is_ok_and(|age| age < life)
            && self.asked.is_none_or(|asked| folder_time(&self.path.join(APPROVALS)) == Some(asked))
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn began(&self) -> jiff::Timestamp {
        let started = self.summary().and_then(|summary| summary.started_at.parse().ok());
        started.or_else(|| self.changed.try_into().ok()).unwrap_or_default()
    }

    /// `None` until the run has ended.
    pub fn report(&self) -> Option<Result<Report, String>> {
        if is_file(&self.path.join(REPORT_JSON)) {
            return Some(run_folder::read(&self.path).map_err(|why| why.0));
        }
        let guard = self.document(GUARD)?;
        let is_verified = guard["verdict"].as_str()? == "VERIFIED";
        Some(Ok(Report {
            workflow_name: "Guarded save".to_owned(),
            started_at: jiff::Timestamp::try_from(self.changed).unwrap_or_default().to_string(),
            transaction_outcome: if is_verified {
                Outcome::Verified
            } else {
                Outcome::ReconciliationRequired
            },
            idempotency_key: guard["task_id"].as_str().map(str::to_owned),
            ..Report::default()
        }))
    }

    pub fn last_screen(&self, report: &Report) -> Option<Vec<u8>> {
        let is_plain = |name: &&str| name.ends_with(".png") && !name.contains(['/', '\\', ':']);
        self.file(report.screen_png.as_deref().filter(is_plain)?, MAX_PICTURE_BYTES)
    }

    fn document(&self, name: &str) -> Option<serde_json::Value> {
        parse::document(&self.file(name, parse::MAX_BYTES)?).ok()
    }

    fn file(&self, name: &str, limit: usize) -> Option<Vec<u8>> {
        let path = self.path.join(name);
        is_file(&path).then(|| files::read(&path, limit).ok())?
    }

    pub fn summary(&self) -> Option<&Summary> {
        let summarize = || match self.report() {
            Some(Ok(report)) => Some(Summary {
                outcome: Ok(report.transaction_outcome),
                sentence: view::sentence(&report).to_owned(),
                name: report.workflow_name,
                started_at: report.started_at,
                inputs: report.params,
                request_id: report.idempotency_key.unwrap_or_default(),
                saves: report.change_ledger,
            }),
            Some(Err(why)) => Some(self.as_begun("Unreadable report", why)),
            None => self.item().map(|_| self.as_begun("Cut short", "It ended without a report.".to_owned())),
        };
        self.summary.get_or_init(summarize).as_ref()
    }

    /// What the run set out to do, so that a person knows which record to look at.
    fn as_begun(&self, lack: &'static str, sentence: String) -> Summary {
        let begun = self.document(MANIFEST).unwrap_or_default();
        let text = |name: &str| begun[name].as_str().map(str::to_owned);
        Summary {
            name: text("workflow_name").unwrap_or_else(|| self.name()),
            started_at: text("started_at").unwrap_or_default(),
            outcome: Err(lack),
            sentence,
            inputs: parse::typed(begun["params"].clone()).unwrap_or_default(),
            request_id: text("request_id").unwrap_or_default(),
            saves: Vec::new(),
        }
    }

    /// The run's place in the Needs Attention queue as it is now, if a person must look or can act.
    pub fn item(&self) -> Option<Item> {
        let is_open =
            |item: &Item| item.durably_paused || (item.capability.is_some() && item.status != "rejected");
        attention::item(&self.root, &self.path).filter(is_open)
    }

    pub fn needs_attention(&self) -> bool {
        let may = || self.summary().is_some_and(|summary| summary.outcome != Ok(Outcome::Verified));
        *self.needs_attention.get_or_init(|| may() && self.item().is_some())
    }
}
