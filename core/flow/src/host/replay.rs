//! Runs a workflow that a host holds in memory, on the host's own page.

use super::program;
use crate::error::{ErrorKind, Result, invalid};
use crate::{Run, RunOptions, RunResult, clock, files};
use oaf_engine::ports::RecordSource;
use oaf_model::config::{ApprovalMode, Deployment, Profile};
use oaf_model::report::{Halt, Outcome, REPORT_FORMAT, Report, StepResult};
use oaf_model::workflow::{ParamKind, ParamSpec, Workflow};
use oaf_model::{Params, parse};
use oaf_store::bundle::{self, Bundle};
use oaf_store::run_folder::RunFolder;
use oaf_web::Relay;
use serde_json::Value;

/// Leave to run one program with one set of values under a profile.
#[derive(Clone, Debug, Default)]
pub struct Authorization {
    pub profile: Profile,
    pub digest: String,
    pub params: Params,
}

/// Not `Debug`, because it may hold secrets.
#[derive(Default)]
pub struct Replay {
    /// `bundle` is where the templates are. The recorded values stand in for `params` that are not given.
    pub options: RunOptions,
    pub workflow: Value,
    pub relay: Option<Relay>,
    pub source: Option<Box<dyn RecordSource>>,
    /// Without one, the best outcome is `COMPLETED_UNVERIFIED`.
    pub authorization: Option<Authorization>,
    /// The host's own objection, as a step id such as `<idempotency>` and a reason.
    pub refusal: Option<(String, String)>,
}

pub enum Prepared {
    Ready(Box<Run>),
    /// The run was refused, and its folder says why.
    Refused(Box<RunResult>),
}

/// What stands in for a bundle's files.
pub(crate) struct Setting {
    pub bundle: Bundle,
    pub deployment: Deployment,
    pub relay: Option<Relay>,
    pub secrets: Params,
}

impl Replay {
    pub fn prepare(self) -> Result<Prepared> {
        let Self { mut options, workflow, relay, source, authorization, refusal } = self;
        program::validate(&workflow)?;
        let sealed = program::sealed(&options.bundle, workflow)?.to_string();
        let mut bundle = bundle::read_with(&options.bundle, sealed.as_bytes()).map_err(invalid)?;
        let workflow = &mut bundle.workflow;
        let with_defaults = |given: &Params| -> (Params, Params) {
            let all: Params = workflow.params.clone().into_iter().chain(given.clone()).collect();
            all.into_iter().partition(|(name, _)| workflow.secret_params.contains(name))
        };
        let secrets;
        (secrets, options.params) = with_defaults(&options.params);
        let mismatch = authorization.as_ref().and_then(|allowed| match allowed {
            _ if allowed.digest != workflow.digest() => {
                Some("another program, or this one before it was edited")
            }
            _ if with_defaults(&allowed.params).1 != options.params => Some("other parameter values"),
            _ => None,
        });
        options.profile = Some(authorization.map_or(Profile::Demo, |allowed| allowed.profile));
        options.approval_mode.get_or_insert(ApprovalMode::NotGated);
        let name = workflow.name.clone();
        if let Some((step_id, why)) = refusal {
            return refuse(&options, name, &step_id, &why);
        }
        if let Some(other) = mismatch {
            let why = format!("the authorization is for {other}; save the workflow and authorize it again");
            return refuse(&options, name, "<authorization>", &why);
        }
        if relay.is_none() {
            if !workflow.is_anchored() {
                let why = "this workflow was recorded on a Playwright page, so its backend needs a `page`";
                return refuse(&options, name, "<profile>", why);
            }
            // Such a backend is never told to open an address, and may have none.
            options.url.get_or_insert_with(|| "http://backend.invalid/".to_owned());
        }
        admit_params_of_checks(workflow);
        let setting = Setting { bundle, deployment: deployment(&options)?, relay, secrets };
        match Run::check_in(&options, source, Some(&setting)) {
            Err(error) if error.kind() == ErrorKind::Invalid => {
                let why = error.to_string();
                let of_params = ["parameter ", "secret "].iter().any(|word| why.contains(word));
                refuse(&options, name, if of_params { "<params>" } else { "<profile>" }, &why)
            }
            run => Ok(Prepared::Ready(Box::new(run?))),
        }
    }
}

/// The host supplies the page, the record source and the approval. The fence's rules and the ledger still apply.
fn deployment(options: &RunOptions) -> Result<Deployment> {
    let mut kept = Deployment::default();
    let path = options.bundle.join(bundle::DEPLOY);
    if oaf_store::files::exists(&path) {
        let (written, _) = files::read(&path, parse::deployment)?;
        (kept.backend.url, kept.fence, kept.runtime.ledger) =
            (written.backend.url, written.fence, written.runtime.ledger);
    }
    Ok(kept)
}

/// A check that a script added may use a parameter that no step enters.
fn admit_params_of_checks(workflow: &mut Workflow) {
    let values = workflow.steps.iter().flat_map(|step| &step.effects).flat_map(|effect| effect.values());
    for name in values.filter_map(|expr| expr.param.clone()).chain(workflow.params.keys().cloned()) {
        if !workflow.secret_params.contains(&name) {
            let spec = ParamSpec {
                name,
                kind: ParamKind::String,
                example: None,
                required: true,
                choices: Vec::new(),
            };
            workflow.param_specs.entry(spec.name.clone()).or_insert(spec);
        }
    }
}

fn refuse(options: &RunOptions, workflow_name: String, step_id: &str, why: &str) -> Result<Prepared> {
    let run_dir = options.run_dir.clone().map_or_else(RunFolder::default_path, Ok).map_err(invalid)?;
    crate::encryption::protect_if(oaf_store::vault::is_sealed(&options.bundle), &run_dir)?;
    let report = Report {
        report_format: REPORT_FORMAT,
        workflow_name,
        started_at: clock::now(),
        transaction_outcome: Outcome::RejectedPolicy,
        execution_outcome: "HALTED".to_owned(),
        execution_profile: options.profile,
        summary: format!("The run was refused, and did not touch the app: {why}."),
        next_step: "Put that right, and run it again.".to_owned(),
        idempotency_key: options.request_id.clone(),
        external_network_calls: "none".to_owned(),
        halt: Some(Halt {
            state_id: step_id.into(),
            reason: why.into(),
            outcome: "halt".into(),
            ..Halt::default()
        }),
        results: vec![StepResult {
            step_id: step_id.to_owned(),
            intent: "admit the run".to_owned(),
            error: Some(why.to_owned()),
            safety_halt: true,
            failure_category: Some("governed_refusal".to_owned()),
            ..StepResult::default()
        }],
        ..Report::default()
    };
    Ok(Prepared::Refused(Box::new(RunResult::keep(
        &RunFolder::create(&run_dir).map_err(invalid)?,
        report,
        None,
    ))))
}
