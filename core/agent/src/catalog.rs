//! The workflows that a server offers, read once when it starts.

use crate::card::Card;
use crate::{Log, Production};
use oaf_model::config::Deployment;
use oaf_model::workflow::Workflow;
use oaf_model::{canon, parse};
use oaf_store::{bundle, files};
use openadapt_flow::ApprovalMode;
use std::path::{Path, PathBuf};

const MARKERS: [&str; 2] = ["workflow.json", "workflow.json.enc"];

pub struct Entry {
    /// Stands for the bundle without naming it.
    pub id: String,
    pub card: Card,
    pub dir: PathBuf,
    /// Or why it could not be read.
    pub workflow: Result<Workflow, String>,
    pub deployment: Deployment,
    pub approval_mode: ApprovalMode,
}

impl Entry {
    pub fn load(dir: &Path) -> Self {
        let workflow = bundle::read(dir).map(|bundle| bundle.workflow).map_err(|why| why.to_string());
        let digest = workflow.as_ref().map_or_else(|_| dir.to_string_lossy(), |found| found.digest().into());
        let id =
            format!("workflow_{:.24}", canon::sha256(format!("openadapt-agent-workflow-id-v1\0{digest}")));
        Self {
            card: Card::plain(&id, workflow.as_ref().ok()),
            id,
            dir: dir.to_owned(),
            workflow,
            deployment: Deployment::default(),
            approval_mode: ApprovalMode::EachItem,
        }
    }

    pub fn is_encrypted(&self) -> bool {
        oaf_store::vault::is_sealed(&self.dir)
    }
}

/// One bundle, or each bundle in a folder. One that is broken is listed as unavailable.
pub fn discover(options: &Production, log: Log) -> Result<Vec<Entry>, String> {
    let mut entries: Vec<Entry> = Vec::new();
    for dir in bundle_dirs(&options.bundles)? {
        let mut entry = Entry::load(&dir);
        entry.id = unused(&entry.id, |id| entries.iter().any(|other| other.id == id));
        entry.card.name.clone_from(&entry.id);
        match entry.card.described(&dir) {
            Ok(card) => entry.card = card,
            Err(why) => log(&format!("warning: the card is ignored. {why}")),
        }
        entry.card.name =
            unused(&entry.card.name, |name| entries.iter().any(|other| other.card.name == name));
        let config = options.run.config.clone().unwrap_or_else(|| dir.join(bundle::DEPLOY));
        match deployment(&config) {
            Ok(deployment) => entry.deployment = deployment,
            Err(why) if options.run.config.is_some() => return Err(why),
            Err(why) if files::exists(&config) => entry.workflow = entry.workflow.and(Err(why)),
            Err(_) => {}
        }
        entry.approval_mode =
            options.run.approval_mode.or(entry.deployment.runtime.approval_mode).unwrap_or_default();
        if let Err(why) = &entry.workflow {
            log(&format!("warning: {} is unavailable: {why}", entry.card.name));
        }
        entries.push(entry);
    }
    Ok(entries)
}

fn deployment(path: &Path) -> Result<Deployment, String> {
    let bytes = files::read(path, parse::MAX_BYTES).map_err(|why| why.to_string());
    let parsed = bytes.and_then(|bytes| parse::deployment(&bytes).map_err(|why| why.0));
    parsed.map(|(deployment, _)| deployment).map_err(|why| format!("{}: {why}", path.display()))
}

fn bundle_dirs(root: &Path) -> Result<Vec<PathBuf>, String> {
    let is_a_bundle =
        |dir: &Path| MARKERS.iter().any(|name| dir.join(name).is_file()) || bundle::is_composed(dir);
    if is_a_bundle(root) {
        return Ok(vec![root.to_owned()]);
    }
    let inside =
        root.read_dir().map_err(|why| format!("cannot read the bundles in {}: {why}", root.display()))?;
    // Compiling again keeps the earlier bundle beside the new one, and that must not be offered.
    let is_current = |name: &str| !crate::schema::fits(r"^\.|\.previous-\d+$", name);
    let current = inside.flatten().filter(|entry| is_current(&entry.file_name().to_string_lossy()));
    let mut dirs: Vec<_> = current.map(|entry| entry.path()).filter(|dir| is_a_bundle(dir)).collect();
    dirs.sort();
    Ok(dirs)
}

fn unused(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    std::iter::once(name.to_owned()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}
