//! `run_manifest.json`: what a run leaves in its folder, before its first input, so that another can go on.

use super::{Run, RunOptions};
use crate::error::{Result, invalid};
use crate::{ApprovalOptions, SourceOverride, WindowOptions, files};
use oaf_engine::attend::Stage;
use oaf_engine::save::Claim;
use oaf_model::config::{ApprovalMode, ApproversSection, Profile};
use oaf_model::{Params, canon, parse};
use oaf_store::files::{cannot, pretty};
use oaf_store::ledger::SqlLedger;
use oaf_store::run_folder::{Life, Live, life};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;

const FORMAT: u32 = 1;

/// Holds parameter values, as the report does, and no secret. Every path is absolute.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Manifest {
    manifest_format: u32,
    /// Names one execution. A resumed run has a new one.
    pub run_id: String,
    pub started_at: String,
    pub workflow_name: String,
    pub bundle: String,
    pub bundle_content_digest: String,
    pub saves: usize,
    /// Whether its saves are read back.
    pub is_checked: bool,
    pub request_id: String,
    pub request_id_is_generated: bool,
    pub ledger: String,
    pub params: Params,
    pub approval_mode: ApprovalMode,
    /// The deploy file's, which a later file cannot replace.
    pub approvers: ApproversSection,
    approval_wait_s: Option<f64>,
    approver_root: Option<String>,
    key_dir: Option<String>,
    started_by: Option<String>,
    grant: Option<String>,
    profile: Profile,
    replay: bool,
    config: Option<String>,
    url: Option<String>,
    policy: Option<String>,
    effects_kind: Option<String>,
    effects_base_url: Option<String>,
    effects_root: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_base_url: Option<String>,
    viewport: Option<[u32; 2]>,
    session: Option<String>,
    sign_in: Option<String>,
    browser_cdp_endpoint: Option<String>,
    browser_page_url: Option<String>,
    #[serde(skip_serializing_if = "WindowOptions::is_unset")]
    window: WindowOptions,
}

pub(super) fn absolute(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).display().to_string()
}

impl Manifest {
    pub const FILE: &str = "run_manifest.json";

    pub(super) fn of(run: &Run, claim: &Claim, ledger: &Path, run_id: &str, started_at: &str) -> Self {
        let (options, workflow) = (&run.options, &run.bundle.workflow);
        let mut params = options.params.clone();
        params.extend(run.inputs.files().iter().map(|(name, path)| (name.clone(), absolute(path))));
        // A service's address may carry its token.
        let plain = |url: &Option<String>| url.clone().filter(|url| !url.contains(['?', '@']));
        let mut approvers = run.deployment.approvers.clone();
        approvers.key_dir = approvers.key_dir.map(absolute);
        Self {
            manifest_format: FORMAT,
            run_id: run_id.to_owned(),
            started_at: started_at.to_owned(),
            workflow_name: workflow.name.clone(),
            bundle: absolute(&options.bundle),
            bundle_content_digest: workflow.digest().to_owned(),
            saves: claim.later_saves + 1,
            is_checked: run.source.is_some(),
            request_id: claim.request_id.clone(),
            request_id_is_generated: claim.generated || run.resumed.id_is_generated,
            ledger: oaf_store::ledger::settled(ledger)
                .unwrap_or_else(|_| ledger.to_owned())
                .display()
                .to_string(),
            params,
            approval_mode: run.approval_mode(),
            approvers,
            approval_wait_s: options.approvals.wait.map(|wait| wait.as_secs_f64()),
            approver_root: options.approvals.approver_root.clone(),
            key_dir: options.approvals.key_dir.as_ref().map(absolute),
            started_by: options.approvals.started_by.clone(),
            grant: options.approvals.grant.as_ref().map(absolute),
            profile: run.profile,
            replay: options.replay,
            config: options.config.as_ref().map(absolute),
            url: options.url.clone(),
            policy: options.policy.clone().map(|it| if is_a_file(&it) { absolute(it) } else { it }),
            effects_kind: options.source.kind.clone(),
            effects_base_url: plain(&options.source.base_url),
            effects_root: options.source.root.as_ref().map(absolute),
            api_base_url: plain(&options.api_actuator.as_ref().map(|it| it.base_url.clone())),
            viewport: options.viewport,
            session: options.session.as_ref().map(absolute),
            sign_in: options.sign_in.as_ref().map(absolute),
            browser_cdp_endpoint: plain(&options.browser_cdp_endpoint),
            browser_page_url: options.browser_page_url.clone(),
            window: options.window.clone(),
        }
    }

    pub fn read(run_dir: &Path) -> Result<Self> {
        let path = run_dir.join(Self::FILE);
        if !run_dir.is_dir() {
            return Err(invalid(format!("{} is not a run folder", run_dir.display())));
        }
        if !path.exists() {
            return Err(invalid(format!(
                "{} has no {}: its run was refused, or made by an earlier release or by the Python \
                 openadapt-flow; to go on, run it again with the same request id",
                run_dir.display(),
                Self::FILE
            )));
        }
        let manifest: Self = files::read(&path, parse::file)?;
        let is_whole = !manifest.request_id.is_empty() && hex::decode(&manifest.run_id).is_ok();
        match manifest.manifest_format {
            FORMAT if is_whole => Ok(manifest),
            ..=FORMAT => Err(invalid(format!("{} is not a run's manifest", path.display()))),
            _ => Err(invalid(format!("{} is from a newer release; upgrade openadapt-flow", path.display()))),
        }
    }

    /// The options of a run that goes on in `run_dir`. They pin no digest.
    pub fn options(&self, run_dir: &Path) -> RunOptions {
        let path = |text: &Option<String>| text.clone().map(PathBuf::from);
        let approvals = ApprovalOptions {
            wait: self.approval_wait_s.and_then(|wait| Duration::try_from_secs_f64(wait).ok()),
            approver_root: self.approver_root.clone(),
            key_dir: path(&self.key_dir),
            started_by: self.started_by.clone(),
            grant: path(&self.grant),
        };
        RunOptions {
            params: self.params.clone(),
            request_id: Some(self.request_id.clone()),
            config: path(&self.config),
            url: self.url.clone(),
            source: SourceOverride {
                kind: self.effects_kind.clone(),
                base_url: self.effects_base_url.clone(),
                root: self.effects_root.clone(),
            },
            run_dir: Some(run_dir.to_owned()),
            ledger: Some(self.ledger.clone().into()),
            profile: Some(self.profile),
            approval_mode: Some(self.approval_mode),
            approvals,
            replay: self.replay,
            browser_cdp_endpoint: self.browser_cdp_endpoint.clone(),
            browser_page_url: self.browser_page_url.clone(),
            window: self.window.clone(),
            api_actuator: self.api_base_url.clone().map(crate::api::Actuator::new),
            policy: self.policy.clone(),
            viewport: self.viewport,
            session: path(&self.session),
            sign_in: path(&self.sign_in),
            ..RunOptions::new(&self.bundle)
        }
    }

    pub fn digest(&self) -> String {
        canon::sha256(canon::utf8(&serde_json::json!(self)))
    }

    /// Refuses a ledger that has been removed or replaced, since it would let every save be made again.
    pub fn open_ledger(&self) -> Result<SqlLedger> {
        use oaf_engine::ports::Ledger;
        let lost = || {
            invalid(format!(
                "the ledger {} no longer knows this run's request; put the run's own back",
                self.ledger
            ))
        };
        let path =
            Some(Path::new(&self.ledger)).filter(|path| oaf_store::ledger::exists(path)).ok_or_else(lost)?;
        let mut ledger = SqlLedger::open(path).map_err(invalid)?;
        if ledger.history(&self.request_id).map_err(invalid)?.is_empty() { Err(lost()) } else { Ok(ledger) }
    }

    pub fn stage(&self) -> Result<Stage> {
        Stage::of(&mut self.open_ledger()?, &self.request_id, self.saves).map_err(invalid)
    }

    pub(super) fn begin(&self, run_dir: &Path) -> Result<Live> {
        let earlier = Self::read(run_dir).ok().filter(|earlier| earlier.life(run_dir) == Life::Killed);
        let live =
            Live::begin(self.mark(run_dir), &run_dir.join(Self::FILE), &pretty(self).map_err(invalid)?);
        let live = live.map_err(cannot("write to", run_dir)).map_err(invalid)?;
        earlier.iter().for_each(|earlier| drop(std::fs::remove_file(earlier.mark(run_dir))));
        Ok(live)
    }

    pub fn life(&self, run_dir: &Path) -> Life {
        life(&self.mark(run_dir))
    }

    fn mark(&self, run_dir: &Path) -> PathBuf {
        run_dir.join(format!(".live-{}", self.run_id))
    }
}

/// It may lie in a sealed bundle.
fn is_a_file(path: &str) -> bool {
    oaf_store::files::exists(path.as_ref()) && !Path::new(path).is_dir()
}
