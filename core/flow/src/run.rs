//! Running a bundle. [`Run::prepare`] makes every refusal that needs no ledger; [`Run::execute`] does the rest.

mod options;
mod prepare;

pub use options::{Hooks, RunOptions, WarmBrowser};

use crate::approval::{SignedApproval, TrackRecord};
use crate::clock::{self, SystemClock};
use crate::error::{Result, invalid, refused, unavailable};
use crate::files;
use crate::result::RunResult;
use crate::session::SavedSession;
use oaf_engine::inputs::Inputs;
use oaf_engine::ports::{Approver, RecordSource, Surface, SurfaceError};
use oaf_engine::request::address;
use oaf_engine::run::{Job, Runner, SignIn, World, parts};
use oaf_engine::save::{Attempt, Claim};
use oaf_model::canon;
use oaf_model::config::{ApprovalMode, Deployment, Profile};
use oaf_model::report::{Stop, StopKind};
use oaf_store::bundle::Bundle;
use oaf_store::ledger::{self, SqliteLedger};
use oaf_store::run_folder::RunFolder;
use oaf_trust::approval::Question;
use oaf_web::{BrowserOptions, WebSurface};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long a run waits for another process that is working on the same request id.
const WAIT_FOR_OWNER: Duration = Duration::from_secs(90);

/// A run whose bundle, config, parameters, record source and browser have been checked.
pub struct Run {
    options: RunOptions,
    bundle: Bundle,
    deployment: Deployment,
    url: String,
    profile: Profile,
    inputs: Inputs,
    source: Option<Box<dyn RecordSource>>,
    browser: BrowserOptions,
    session: Option<SavedSession>,
    sign_in: SignIn,
    warnings: Vec<String>,
}

impl Run {
    /// Writes nothing, anywhere.
    pub fn prepare(options: &RunOptions) -> Result<Self> {
        Self::check_in(options, None, None)
    }

    /// The same, but reads `source` in place of the one that the deploy file names.
    pub fn prepare_with_source(options: &RunOptions, source: Box<dyn RecordSource>) -> Result<Self> {
        Self::check_in(options, Some(source), None)
    }

    pub fn approval_mode(&self) -> ApprovalMode {
        let default = if self.options.replay { ApprovalMode::NotGated } else { ApprovalMode::EachItem };
        self.options.approval_mode.or(self.deployment.runtime.approval_mode).unwrap_or(default)
    }

    /// Things in the deploy file that were ignored.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What each step will do, in plain words.
    pub fn steps(&self) -> Vec<String> {
        self.bundle.workflow.steps.iter().map(|step| step.intent.clone()).collect()
    }

    /// An error means that the run did not begin. Once it has, every ending is a result.
    pub fn execute(mut self, hooks: Hooks<'_>) -> Result<RunResult> {
        let started_at = clock::now();
        let approval_mode = self.approval_mode();
        let is_gated = approval_mode != ApprovalMode::NotGated;
        let by_signature = is_gated && hooks.approver.is_none();
        let roster =
            by_signature.then(|| self.options.approvals.roster(&self.deployment.approvers)).transpose()?;
        let ledger = self
            .options
            .ledger
            .clone()
            .or_else(|| self.deployment.runtime.ledger.as_ref().map(PathBuf::from));
        let ledger = ledger.map_or_else(|| ledger::default_path().map_err(unavailable), Ok)?;
        let run_dir = self
            .options
            .run_dir
            .clone()
            .map_or_else(|| RunFolder::default_path().map_err(unavailable), Ok)?;
        let track_record = (approval_mode == ApprovalMode::ProblemsOnly)
            .then(|| TrackRecord::of(&ledger, self.bundle.workflow.digest()));
        let about = Question {
            run_id: clock::random_hex::<16>()?,
            bundle_content_digest: Some(self.bundle.workflow.digest().to_owned()),
            runtime_inputs_digest: Some(canon::sha256(canon::utf8(&serde_json::json!(self.inputs.params)))),
            ..Question::default()
        };
        let mut signed =
            roster.map(|roster| SignedApproval::new(&run_dir, roster, &self.options.approvals, about));
        let mut ledger = SqliteLedger::open(&ledger).map_err(unavailable)?;
        let mut attempt = Attempt::open(&mut ledger, self.claim(&run_dir)?).map_err(refused)?;
        let folder = RunFolder::create(&run_dir).map_err(|why| {
            attempt.stop(&mut ledger, Stop::new(StopKind::Platform, why.to_string()));
            invalid(why)
        })?;

        self.browser.downloads = Some(run_dir.join("downloads"));
        let workflow = &self.bundle.workflow;
        let mut traffic = workflow.traffic.clone();
        traffic.harmless.extend(self.deployment.fence.harmless.iter().cloned());
        let parts = parts(workflow);
        let job = Job {
            workflow,
            parts: &parts,
            url: &self.url,
            traffic,
            profile: self.profile,
            pace: files::pace(&self.deployment.effects),
            sign_in: self.sign_in,
            approval_mode,
            standing_problem: track_record.as_ref().and_then(TrackRecord::standing_problem),
        };
        let (clock, mut progress) = (SystemClock::new(), hooks.progress);
        let world = World {
            ledger: &mut ledger,
            source: self.source.as_deref_mut().map(|source| source as &mut dyn RecordSource),
            approver: match hooks.approver {
                Some(approver) => is_gated.then_some(approver as &mut dyn Approver),
                None => signed.as_mut().map(|signed| signed as &mut dyn Approver),
            },
            clock: &clock,
            progress: &mut |event| progress.iter_mut().for_each(|tell| tell(event)),
            canceled: hooks.canceled.unwrap_or(&|| false),
        };
        let start = || {
            if let Some(backend) = hooks.backend {
                return Ok(Box::new(crate::backend::BackendSurface::new(backend)) as Box<dyn Surface>);
            }
            let surface = match hooks.browser {
                Some(WarmBrowser(standby)) => WebSurface::start_warm(&self.browser, standby),
                None => WebSurface::start(&self.browser),
            };
            Ok(Box::new(surface.map_err(|why| SurfaceError::Broken(why.0))?) as Box<dyn Surface>)
        };
        let (mut report, picture) =
            Runner::new(job, world, self.inputs, attempt).run(start, self.options.screenshot);
        report.started_at = started_at;
        report.workflow_contract_sha256 = Some(self.bundle.contract_sha256);
        report.parameter_schema_sha256 = Some(self.bundle.parameter_schema_sha256);
        let unnoted = track_record.and_then(|record| record.note(&report));
        let unhealed = crate::healed::save(&self.options, workflow, &mut report);
        Ok(RunResult::keep(&folder, report, picture)
            .warned(unnoted)
            .warned(unhealed)
            .warned(self.session.and_then(|session| session.keep())))
    }

    fn claim(&self, run_dir: &Path) -> Result<Claim> {
        let workflow = &self.bundle.workflow;
        // Not the digest: compiling the same recording again must not make a used id look new or foreign.
        let inputs = serde_json::json!([workflow.name, workflow.recording_id, self.inputs.params]);
        Ok(Claim {
            request_id: self
                .options
                .request_id
                .clone()
                .map_or_else(|| clock::random_hex::<8>().map(|hex| format!("auto-{hex}")), Ok)?,
            generated: self.options.request_id.is_none(),
            inputs: canon::utf8(&inputs).into_bytes(),
            app: address(&self.url).origin,
            store: self.source.as_ref().map(|source| source.identity()).unwrap_or_default(),
            run_dir: std::path::absolute(run_dir)
                .unwrap_or_else(|_| run_dir.to_owned())
                .display()
                .to_string(),
            wait: WAIT_FOR_OWNER,
            later_saves: workflow.steps.iter().filter(|step| step.saves()).skip(1).count(),
        })
    }
}
