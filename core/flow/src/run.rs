//! Running a bundle. [`Run::prepare`] makes every refusal that needs no ledger; [`Run::execute`] does the rest.

use crate::approval::{ApprovalOptions, SignedApproval, TrackRecord};
use crate::clock::{self, SystemClock};
use crate::error::{Result, invalid, refused, unavailable};
use crate::files;
use crate::gate::Gate;
use crate::result::RunResult;
use crate::session::SavedSession;
use oaf_engine::inputs::Inputs;
use oaf_engine::lint::ignored_param;
use oaf_engine::ports::{Approver, RecordSource, Surface, SurfaceError};
use oaf_engine::request::address;
use oaf_engine::run::{Job, Progress, Runner, SignIn, World, parts, preflight};
use oaf_engine::save::{Attempt, Claim};
use oaf_model::config::{ApprovalMode, Deployment, Profile};
use oaf_model::report::{Stop, StopKind};
use oaf_model::source::SourceKind;
use oaf_model::workflow::Workflow;
use oaf_model::{Params, canon, parse, verify};
use oaf_store::bundle::{self, Bundle};
use oaf_store::ledger::{self, SqliteLedger};
use oaf_store::run_folder::RunFolder;
use oaf_trust::approval::Question;
use oaf_web::{BrowserOptions, Standby, WebSurface};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long a run waits for another process that is working on the same request id.
const WAIT_FOR_OWNER: Duration = Duration::from_secs(90);
const MOST_ID_CHARS: usize = 200;
const VIEWPORT_SIDES: std::ops::RangeInclusive<u32> = 200..=10_000;

/// What is set here comes before what the deploy file says.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    pub bundle: PathBuf,
    pub params: Params,
    /// One id gives at most one save. Without one, a new id is made.
    pub request_id: Option<String>,
    /// A deploy file to use in place of the bundle's own.
    pub config: Option<PathBuf>,
    pub url: Option<String>,
    /// With any of it set, even a `replay` reads its save back.
    pub source: crate::SourceOverride,
    pub run_dir: Option<PathBuf>,
    pub ledger: Option<PathBuf>,
    pub profile: Option<Profile>,
    pub approval_mode: Option<ApprovalMode>,
    pub approvals: ApprovalOptions,
    /// A rehearsal: it does save, with the recorded values as defaults, but reads nothing back.
    pub replay: bool,
    pub headed: bool,
    pub browser_cdp_endpoint: Option<String>,
    pub browser_page_url: Option<String>,
    /// Refuse any bundle but the one with this digest.
    pub pin_digest: Option<String>,
    /// Refuse a program that fails this policy: a built-in one's name, or the path of a file.
    pub policy: Option<String>,
    /// Keep a picture of the last screen even when all went well.
    pub screenshot: bool,
    /// Width and height of a headless browser, in place of the demonstration's.
    pub viewport: Option<[u32; 2]>,
    /// The file of a saved session to begin with. A sign-in during the run renews it.
    pub session: Option<PathBuf>,
    /// A program that signs in, for when the app asks for a password before the save.
    pub sign_in: Option<PathBuf>,
    /// After a successful run, write a new bundle here with the repairs that it proposed.
    pub save_healed_to: Option<PathBuf>,
}

impl RunOptions {
    pub fn new(bundle: impl Into<PathBuf>) -> Self {
        Self { bundle: bundle.into(), ..Self::default() }
    }
}

/// A browser that stays open from one run to the next, for one run at a time. It is launched when first
/// needed, and again after a crash. Runs share no cookies or storage. Dropping it ends the browser.
#[derive(Default)]
pub struct WarmBrowser(Standby);

impl WarmBrowser {
    pub fn new() -> Self {
        Self::default()
    }
}

/// How a host takes part in a run.
#[derive(Default)]
#[must_use]
pub struct Hooks<'a> {
    approver: Option<&'a mut dyn Approver>,
    progress: Option<&'a mut dyn FnMut(Progress<'_>)>,
    canceled: Option<&'a dyn Fn() -> bool>,
    browser: Option<&'a mut WarmBrowser>,
    backend: Option<&'a mut dyn crate::backend::Backend>,
}

impl<'a> Hooks<'a> {
    /// Answers in place of the signed answers of [`RunOptions::approvals`].
    pub fn approver(self, approver: &'a mut dyn Approver) -> Self {
        Self { approver: Some(approver), ..self }
    }

    pub fn progress(self, progress: &'a mut dyn FnMut(Progress<'_>)) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Runs on the host's own screen in place of a browser. The bundle must have been recorded on one.
    pub fn backend(self, backend: &'a mut dyn crate::backend::Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Spares the run a browser's start.
    pub fn browser(self, browser: &'a mut WarmBrowser) -> Self {
        Self { browser: Some(browser), ..self }
    }

    /// Asked between inputs. Once a save has left, the run still reads back.
    pub fn canceled(self, canceled: &'a dyn Fn() -> bool) -> Self {
        Self { canceled: Some(canceled), ..self }
    }
}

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
        Self::check(options, None)
    }

    /// The same, but reads `source` in place of the one that the deploy file names.
    pub fn prepare_with_source(options: &RunOptions, source: Box<dyn RecordSource>) -> Result<Self> {
        Self::check(options, Some(source))
    }

    fn check(options: &RunOptions, supplied: Option<Box<dyn RecordSource>>) -> Result<Self> {
        Self::check_in(options, supplied, None)
    }

    pub(crate) fn check_in(
        options: &RunOptions,
        supplied: Option<Box<dyn RecordSource>>,
        host: Option<&crate::host::Setting>,
    ) -> Result<Self> {
        let bundle = host.map_or_else(|| bundle::read(&options.bundle), |host| Ok(host.bundle.clone()));
        let bundle = bundle.map_err(|why| invalid(why).at(Gate::Bundle))?;
        let workflow = &bundle.workflow;
        let config = options.config.clone().unwrap_or_else(|| options.bundle.join(bundle::DEPLOY));
        let (mut deployment, warnings) = match host {
            Some(host) => (host.deployment.clone(), Vec::new()),
            None if workflow.is_anchored() && options.config.is_none() && !config.exists() => Default::default(),
            None => files::read(&config, parse::deployment)?,
        };
        options.source.apply(&mut deployment.effects);
        crate::healed::check(options)?;
        if let Some(pinned) = options
            .pin_digest
            .iter()
            .chain(&deployment.bundle_digest)
            .find(|pinned| *pinned != workflow.digest())
        {
            return Err(invalid(format!(
                "this bundle's digest is {}, not the pinned {pinned}",
                workflow.digest()
            ))
            .at(Gate::Pin));
        }
        let of_deployment = deployment.policy.policy.as_ref().filter(|_| !options.replay);
        if let Some(policy) = options.policy.as_ref().or(of_deployment) {
            let admitted = crate::Policy::load(policy).and_then(|policy| policy.admit(workflow));
            admitted.map_err(|why| why.at(Gate::Certification))?;
        }
        if let Some(kind) = deployment.backend.kind.as_ref().filter(|kind| *kind != "web") {
            return Err(invalid(format!(
                "{}: backend.kind is {kind:?}, but only web is supported",
                config.display()
            )));
        }
        let url = options.url.as_ref().or(deployment.backend.url.as_ref());
        let url = url
            .ok_or_else(|| {
                invalid(format!("{} has no backend.url; add it, or give --url", config.display())).at(Gate::Surface)
            })?
            .clone();
        if !address(&url).origin.starts_with("http") {
            return Err(invalid(format!("the app's address {url:?} must begin with http:// or https://")));
        }
        if options.request_id.as_ref().is_some_and(|id| {
            id.trim() != id
                || id.is_empty()
                || id.chars().count() > MOST_ID_CHARS
                || id.contains(char::is_control)
        }) {
            return Err(invalid(format!(
                "a request id must be 1 to {MOST_ID_CHARS} characters on one line, with no space at either end"
            )));
        }
        let profile = if options.replay {
            Profile::Demo
        } else {
            options.profile.or(deployment.runtime.profile).unwrap_or_default()
        };
        let mut params = if options.replay { workflow.params.clone() } else { Params::new() };
        params.extend(options.params.clone());
        let secret = |name: &str| {
            let given = host.and_then(|host| host.secrets.get(name).cloned());
            given.or_else(|| files::env(&oaf_engine::inputs::secret_variable(name)))
        };
        let mut inputs = Inputs::for_program(workflow, params, &secret)
            .map_err(|problems| invalid(problems.join("; ")))?;
        if let Some(name) = ignored_param(workflow, &inputs.params, &serde_json::json!(deployment.effects)) {
            return Err(invalid(format!(
                "nothing in this program uses the parameter {name}, so its recorded value would be saved; record the task again, and enter or click that value"
            )));
        }
        if let Some((name, path)) = inputs.files().iter().find(|(_, path)| !std::path::Path::new(path).is_file()) {
            return Err(invalid(format!("parameter {name} must be the path of a file to upload, and {path:?} is none")));
        }
        let source = if options.replay && options.source == Default::default() {
            None
        } else {
            let gate = if profile == Profile::Regulated { Gate::Encryption } else { Gate::RecordCheck };
            record_source(workflow, &deployment, &config, profile, &inputs, supplied).map_err(|why| why.at(gate))?
        };
        let viewport = options.viewport.or(deployment.backend.viewport);
        if viewport.is_some_and(|sides| sides.iter().any(|side| !VIEWPORT_SIDES.contains(side))) {
            return Err(invalid("a viewport's width and height must each be 200 to 10000 pixels"));
        }
        let mut browser = BrowserOptions {
            headed: options.headed || deployment.backend.headed,
            cdp_endpoint: options
                .browser_cdp_endpoint
                .clone()
                .or_else(|| deployment.backend.browser_cdp_endpoint.clone()),
            page_url: options
                .browser_page_url
                .clone()
                .or_else(|| deployment.backend.browser_page_url.clone()),
            // Narrower than this, many apps fold their controls away.
            viewport: viewport
                .or(workflow.viewport.filter(|[width, height]| *width >= 640 && *height >= 400)),
            save_sender: deployment.fence.save_sender,
            relay: host.and_then(|host| host.relay.clone()),
            ..BrowserOptions::default()
        };
        let path = |given: &Option<PathBuf>, deployed: &Option<String>| given.clone().or(deployed.clone().map(PathBuf::from));
        let mut sign_in = match path(&options.sign_in, &deployment.backend.sign_in) {
            Some(folder) => {
                let program = bundle::read(&folder).map_err(invalid)?.workflow;
                if program.is_anchored() || workflow.is_anchored() {
                    return Err(invalid("a bundle of the Python openadapt-flow takes no part in a separate sign-in; use a saved session"));
                }
                SignIn::program(&program, workflow, &mut inputs, &secret)
                    .map_err(|why| invalid(format!("{} cannot sign in: {why}", folder.display())))?
            }
            None => SignIn::leading(workflow),
        };
        let session = path(&options.session, &deployment.backend.session)
            .map(|file| SavedSession::open(&file, &url, &browser, !sign_in.is_empty()))
            .transpose()?;
        browser.session = session.as_ref().map(|session| session.jar.clone());
        sign_in.may_be_signed_in = host.is_some() || browser.cdp_endpoint.is_some() || session.as_ref().is_some_and(|saved| !saved.is_empty());
        if browser.cdp_endpoint.is_none() && host.is_none() {
            oaf_web::find_browser().map_err(unavailable)?;
        }
        Ok(Self {
            options: options.clone(),
            bundle,
            deployment,
            url,
            profile,
            inputs,
            source,
            browser,
            session,
            sign_in,
            warnings,
        })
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
        let roster = by_signature.then(|| self.options.approvals.roster(&self.deployment.approvers)).transpose()?;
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
        let track_record =
            (approval_mode == ApprovalMode::ProblemsOnly).then(|| TrackRecord::of(&ledger, self.bundle.workflow.digest()));
        let about = Question {
            run_id: clock::random_hex::<16>()?,
            bundle_content_digest: Some(self.bundle.workflow.digest().to_owned()),
            runtime_inputs_digest: Some(canon::sha256(canon::utf8(&serde_json::json!(self.inputs.params)))),
            ..Question::default()
        };
        let mut signed = roster.map(|roster| SignedApproval::new(&run_dir, roster, &self.options.approvals, about));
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
        Ok(RunResult::keep(&folder, report, picture).warned(unnoted).warned(unhealed).warned(self.session.and_then(|session| session.keep())))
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

fn record_source(
    workflow: &Workflow,
    deployment: &Deployment,
    config: &Path,
    profile: Profile,
    inputs: &Inputs,
    supplied: Option<Box<dyn RecordSource>>,
) -> Result<Option<Box<dyn RecordSource>>> {
    let saves = || workflow.steps.iter().filter(|step| step.saves());
    saves().try_for_each(|save| verify::validate_effects(&save.effects)).map_err(invalid)?;
    let lack = if saves().next().is_none() || saves().any(|save| save.effects.is_empty()) {
        Some(
            "this program has no record check; record it again with --verify, or rehearse it with `replay`"
                .to_owned(),
        )
    } else {
        (supplied.is_none() && deployment.effects.kind == SourceKind::None)
            .then(|| format!("{} names no record source under `effects`", config.display()))
    };
    match (profile, lack) {
        (Profile::Regulated, _) => {
            return Err(invalid(
                "the regulated profile needs an encrypted bundle, which this release does not make; use standard",
            ));
        }
        (Profile::Demo, Some(_)) => return Ok(None),
        (_, Some(lack)) => return Err(invalid(lack)),
        (_, None) => {}
    }
    let mut written = deployment.effects.clone();
    // Checks that name their tables read them directly, and the audit must see the same tables.
    if saves().flat_map(|save| &save.effects).all(|effect| !effect.table.is_empty()) {
        (written.sql_query, written.sql_query_params) = Default::default();
    }
    let mut source = supplied.map_or_else(|| files::open_source(&written), Ok)?;
    preflight(workflow, source.as_mut(), inputs).map_err(invalid)?;
    Ok(Some(source))
}
