//! Running a bundle. [`Run::prepare`] makes every refusal that needs no ledger; [`Run::execute`] does the rest.

mod chain;
mod direct;
mod manifest;
mod options;
mod prepare;
mod probe;
mod row;
mod variants;

pub(crate) use manifest::Manifest;
pub use options::{Hooks, RunOptions, WarmBrowser};

use crate::anchored::Eyes;
use crate::approval::{SignedApproval, TrackRecord};
use crate::attended::Pause;
use crate::clock::{self, SystemClock};
use crate::error::{Result, invalid, refused, unavailable};
use crate::files;
use crate::first_run::ClaudeGrounder;
use crate::result::RunResult;
use crate::session::SavedSession;
use oaf_engine::attend::Stage;
use oaf_engine::inputs::Inputs;
use oaf_engine::ports::{Approver, RecordSource, Surface, SurfaceError};
use oaf_engine::request::address;
use oaf_engine::run::{Grounder, Job, Progress, Runner, SignIn, World, parts};
use oaf_engine::save::{Attempt, Claim};
use oaf_model::config::{ApprovalMode, ApproversSection, Deployment, Profile};
use oaf_model::report::{Report, Stop, StopKind};
use oaf_model::workflow::Workflow;
use oaf_model::{Params, canon};
use oaf_store::bundle::Bundle;
use oaf_store::ledger::SqlLedger;
use oaf_store::run_folder::RunFolder;
use oaf_store::vault;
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
    window: Option<oaf_model::window::WindowSpec>,
    profile: Profile,
    inputs: Inputs,
    source: Option<Box<dyn RecordSource>>,
    browser: BrowserOptions,
    session: Option<SavedSession>,
    sign_in: SignIn,
    warnings: Vec<String>,
    resumed: Resumed,
    /// Of a bundle that is made of others.
    children: Vec<Run>,
    /// Of a set of variants, once one has been chosen.
    route: Option<oaf_model::variants::Route>,
}

/// One execution, which the children of a bundle share.
struct Sitting<'a> {
    hooks: Hooks<'a>,
    ledger: SqlLedger,
    ledger_path: PathBuf,
    run_dir: PathBuf,
    run_id: String,
    /// How many steps come before the present child's, and how many there are.
    steps: Option<(usize, usize)>,
    /// Why no screen is to be opened.
    withheld: Option<String>,
    warnings: Vec<String>,
}

/// What sets a run apart that goes on from a pause.
#[derive(Clone, Default)]
pub(crate) struct Resumed {
    /// False in a run that was simply started again.
    pub from_a_pause: bool,
    pub id_is_generated: bool,
    /// Checking a person's work needs no approver, so the lack of one stops only a run that has more to do.
    pub is_attended: bool,
    /// It opens no browser.
    pub only_reads: bool,
}

impl Run {
    /// Writes nothing, anywhere.
    pub fn prepare(options: &RunOptions) -> Result<Self> {
        Self::check_in(&options.repaired()?, None, None)
    }

    /// The same, but reads `source` in place of the one that the deploy file names.
    pub fn prepare_with_source(options: &RunOptions, source: Box<dyn RecordSource>) -> Result<Self> {
        Self::check_in(&options.repaired()?, Some(source), None)
    }

    pub fn approval_mode(&self) -> ApprovalMode {
        let default = if self.options.replay { ApprovalMode::NotGated } else { ApprovalMode::EachItem };
        self.options.approval_mode.or(self.deployment.runtime.approval_mode).unwrap_or(default)
    }

    /// Things in the deploy file that were ignored.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether its folder is to be encrypted.
    pub(crate) fn is_private(&self) -> bool {
        self.bundle.is_encrypted()
    }

    /// What each step will do, in plain words.
    pub fn steps(&self) -> Vec<String> {
        self.bundle.workflow.steps.iter().map(oaf_engine::graph::words).collect()
    }

    pub(crate) fn resume(&mut self, resumed: Resumed, approvers: Option<ApproversSection>) {
        self.children.iter_mut().for_each(|child| child.resume(resumed.clone(), approvers.clone()));
        self.resumed = resumed;
        approvers.into_iter().for_each(|own| self.deployment.approvers = own);
    }

    /// An error means that the run did not begin. Once it has, every ending is a result.
    pub fn execute(mut self, mut hooks: Hooks<'_>) -> Result<RunResult> {
        let started_at = clock::now();
        let ledger = self.ledger_path()?;
        let run_dir = self
            .options
            .run_dir
            .clone()
            .map_or_else(|| RunFolder::default_path().map_err(unavailable), Ok)?;
        self.choose_variant(&ledger, &mut hooks)?;
        let claim = self.claim(&run_dir)?;
        let manifest = Manifest::of(&self, &claim, &ledger, &clock::random_hex::<16>()?, &started_at);
        if hooks.backend.is_some() && !self.children.is_empty() {
            return Err(chain::for_one_app("a host's own screen"));
        }
        for run in self.children.iter().chain(self.children.is_empty().then_some(&self)) {
            run.approval(&run_dir, &hooks)?;
        }
        let is_private = self.is_private() || vault::is_sealed(&run_dir);
        is_private.then(|| vault::check_protect(&run_dir)).transpose().map_err(invalid)?;
        let ledger_path = ledger;
        let mut ledger = SqlLedger::open(&ledger_path).map_err(unavailable)?;
        let open = if self.options.may_correct { Attempt::open_corrected } else { Attempt::open };
        let mut attempt = open(&mut ledger, claim).map_err(refused)?;
        if !self.resumed.from_a_pause {
            attempt.mark_as_a_plain_retry();
        }
        let (folder, live) = (if is_private { vault::protect(&run_dir) } else { Ok(()) })
            .and_then(|()| RunFolder::create(&run_dir))
            .map_err(invalid)
            .and_then(|folder| Ok((folder, manifest.begin(&run_dir)?)))
            .map_err(crate::Error::in_the_set_up)
            .inspect_err(|why| attempt.stop(&mut ledger, Stop::new(StopKind::Platform, why.to_string())))?;

        let (run_id, steps, withheld, warnings) = (manifest.run_id.clone(), None, None, Vec::new());
        let mut sitting = Sitting { hooks, ledger, ledger_path, run_dir, run_id, steps, withheld, warnings };
        let (mut report, picture) = match self.bundle.composed.take() {
            Some(composed) => self.perform_children(&composed, &mut sitting, attempt),
            None => self.perform(&mut sitting, attempt),
        };
        report.started_at = started_at;
        sitting.warnings.extend(vault::encrypt_downloads(&sitting.run_dir).err().map(|why| why.0));
        sitting.warnings.extend(crate::repair::record(&self.options.repair, &report, &sitting.run_dir));
        report.workflow_contract_sha256 = Some(self.bundle.contract_sha256);
        report.parameter_schema_sha256 = Some(self.bundle.parameter_schema_sha256);
        let pause = (!report.execution_completed).then(|| {
            let stage =
                Stage::of(&mut sitting.ledger, &manifest.request_id, manifest.saves).unwrap_or_default();
            Pause::after(&report, &manifest, stage)
        });
        let pause = pause.flatten().map(|pause| pause.files(&manifest)).unwrap_or_default();
        let result = RunResult::keep_with(&folder, report, picture, &pause);
        // Otherwise it shows in the queue as a run that was killed.
        if result.is_kept() {
            live.end();
        }
        Ok(sitting.warnings.into_iter().map(Some).fold(result, RunResult::warned))
    }

    /// Who answers by file, or else why there is to be no screen, without which nothing can be saved.
    fn approval(&self, run_dir: &Path, hooks: &Hooks) -> Result<(Option<SignedApproval>, Option<String>)> {
        let signed =
            (self.approval_mode() != ApprovalMode::NotGated && hooks.approver.is_none()).then(|| {
                let (workflow, params) = (&self.bundle.workflow, &self.inputs.params);
                SignedApproval::for_run(run_dir, &self.options, &self.deployment, workflow, params)
            });
        Ok(match signed.transpose() {
            _ if self.resumed.only_reads => {
                (None, Some("the store was read, and the entry is still to be made".into()))
            }
            Err(why) if self.resumed.is_attended => (None, Some(why.to_string())),
            signed => (signed?, None),
        })
    }

    /// Takes one program through its app. Returns its report and its last screen.
    fn perform(&mut self, sitting: &mut Sitting, attempt: Attempt) -> (Report, Option<Vec<u8>>) {
        let approval_mode = self.approval_mode();
        let is_gated = approval_mode != ApprovalMode::NotGated;
        let track_record = (approval_mode == ApprovalMode::ProblemsOnly)
            .then(|| TrackRecord::of(&sitting.ledger_path, self.bundle.workflow.digest()));
        let (mut signed, no_screen) = self
            .approval(&sitting.run_dir, &sitting.hooks)
            .unwrap_or_else(|why| (None, Some(why.to_string())));
        let no_screen = no_screen.or(sitting.withheld.take()).or(self.options.repair.withheld.clone());
        signed.iter_mut().for_each(|signed| signed.about.run_id.clone_from(&sitting.run_id));
        self.browser.downloads = Some(sitting.run_dir.join("downloads"));
        let mut inputs = self.inputs.clone();
        let workflow = &*oaf_engine::graph::path(&self.bundle.workflow, &mut inputs);
        let parts = parts(workflow);
        let mut line = direct::Line::of(self, sitting.hooks.backend.is_some());
        let direct = line.direct(no_screen.is_some());
        let standing_problem = track_record.as_ref().and_then(TrackRecord::standing_problem);
        let job = Job { approval_mode, standing_problem, ..self.job(workflow, &parts, &self.url) };
        let Hooks { approver, progress, canceled, browser, backend, keeper } = &mut sitting.hooks;
        let (clock, steps, canceled) = (SystemClock::new(), sitting.steps, canceled.unwrap_or(&|| false));
        let mut tell = |mut event: Progress<'_>| {
            if let (Progress::Step { number, of, .. }, Some((before, all))) = (&mut event, steps) {
                (*number, *of) = (*number + before, all);
            }
            progress.iter_mut().for_each(|tell| tell(event));
        };
        let grounder = self.options.allow_model_grounding.then(|| ClaudeGrounder::new(canceled)).transpose();
        let no_model =
            grounder.as_ref().err().map(|why| format!("no model was at hand for grounding: {why}"));
        let mut grounder = grounder.ok().flatten();
        let world = World {
            ledger: &mut sitting.ledger,
            source: self.source.as_deref_mut().map(|source| source as &mut dyn RecordSource),
            approver: match approver.as_deref_mut() {
                Some(approver) => is_gated.then_some(approver as &mut dyn Approver),
                None => signed.as_mut().map(|signed| signed as &mut dyn Approver),
            },
            clock: &clock,
            progress: &mut tell,
            canceled,
        };
        let (mut was_withheld, mut observed) = (false, None);
        let (values, mut turn) = (crate::desktop::values(workflow, &inputs.params), None);
        let ocr_models = self.deployment.runtime.ocr_models.as_ref().map(PathBuf::from);
        let start = || {
            if let Some(why) = no_screen {
                was_withheld = true;
                return Err(SurfaceError::Unexpected(why));
            }
            if let Some(window) = &self.window {
                turn = Some(crate::desktop::take_turn(window, canceled)?);
                return crate::desktop::surface(window, values, ocr_models.clone());
            }
            if let Some(backend) = backend.take() {
                return Ok(Box::new(crate::backend::BackendSurface::new(backend)) as Box<dyn Surface>);
            }
            let surface = match browser.as_deref_mut() {
                Some(WarmBrowser(standby)) => WebSurface::start_warm(&self.browser, standby),
                None => WebSurface::start(&self.browser),
            };
            Ok(Box::new(surface.map_err(|why| SurfaceError::Broken(why.0))?) as Box<dyn Surface>)
        };
        let (mut report, picture) = Runner::new(job, world, inputs, attempt)
            .with_grounder(grounder.as_mut().map(|model| model as &mut dyn Grounder))
            .keeping(&mut observed)
            .with_keeper(keeper.take())
            .with_vision(Box::new(Eyes::new(ocr_models.clone())))
            .with_direct(direct)
            .run(start, self.options.screenshot);
        report.params.retain(|name, _| self.inputs.params.contains_key(name));
        if was_withheld {
            "Resume this run to make what is left.".clone_into(&mut report.next_step);
        }
        line.close();
        if let Some(approval) =
            report.approval.as_mut().filter(|it| is_gated && it.mode == ApprovalMode::NotGated)
        {
            (approval.mode, approval.decision) = (approval_mode, "stop_before_saving".to_owned());
        }
        report
            .approval
            .iter_mut()
            .zip(&signed)
            .for_each(|(all, signed)| all.approvals.clone_from(&signed.answers));
        let unnoted = track_record.and_then(|record| record.note(&report));
        let unobserved = observed.and_then(|it| oaf_store::observation::write(&sitting.run_dir, &it).err());
        sitting.warnings.extend(unobserved.map(|why| why.0));
        let unhealed =
            crate::healed::save(&self.options, &self.bundle.workflow, &sitting.run_dir, &mut report);
        let unkept = self.session.as_ref().and_then(SavedSession::keep);
        let warnings = [signed.and_then(|signed| signed.warning), no_model, unnoted, unhealed, unkept];
        sitting.warnings.extend(warnings.into_iter().flatten());
        (report, picture)
    }

    /// Ungated. `url` is an argument so that the job does not borrow the whole run.
    fn job<'a>(&self, workflow: &'a Workflow, parts: &'a [Workflow], url: &'a str) -> Job<'a> {
        let mut traffic = workflow.traffic.clone();
        traffic.harmless.extend(self.deployment.fence.harmless.iter().cloned());
        Job {
            workflow,
            parts,
            url,
            traffic,
            profile: self.profile,
            pace: files::pace(&self.deployment.effects),
            sign_in: self.sign_in.clone(),
            approval_mode: ApprovalMode::NotGated,
            standing_problem: None,
        }
    }

    fn app(&self) -> String {
        self.bundle.workflow.window.as_ref().map_or_else(|| address(&self.url).origin, |it| it.address())
    }

    fn store(&self) -> String {
        self.source.as_ref().map(|source| source.identity()).unwrap_or_default()
    }

    pub(crate) fn claimed_inputs(&self) -> Vec<u8> {
        claimed_inputs(&self.bundle.workflow, &self.inputs.params)
    }

    fn claim(&self, run_dir: &Path) -> Result<Claim> {
        let workflow = &self.bundle.workflow;
        Ok(Claim {
            request_id: self
                .options
                .request_id
                .clone()
                .map_or_else(|| clock::random_hex::<8>().map(|hex| format!("auto-{hex}")), Ok)?,
            generated: self.options.request_id.is_none(),
            inputs: self.claimed_inputs(),
            app: self.app(),
            store: self.store(),
            run_dir: manifest::absolute(run_dir),
            wait: WAIT_FOR_OWNER,
            later_saves: workflow.steps.iter().filter(|step| step.saves()).skip(1).count(),
        })
    }
}

/// Not the digest: compiling the same recording again must not make a used id look new or foreign.
pub(crate) fn claimed_inputs(workflow: &Workflow, params: &Params) -> Vec<u8> {
    canon::utf8(&serde_json::json!([workflow.name, workflow.recording_id, params])).into_bytes()
}
