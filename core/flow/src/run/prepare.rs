//! Every refusal of a run that needs no ledger.

use super::{Run, RunOptions};
use crate::error::{Result, invalid, unavailable};
use crate::files;
use crate::gate::Gate;
use crate::session::SavedSession;
use oaf_engine::inputs::Inputs;
use oaf_engine::lint::ignored_param;
use oaf_engine::ports::RecordSource;
use oaf_engine::request::address;
use oaf_engine::run::{SignIn, preflight};
use oaf_model::config::{Deployment, Profile};
use oaf_model::source::SourceKind;
use oaf_model::workflow::Workflow;
use oaf_model::{Params, parse, verify};
use oaf_store::bundle;
use oaf_web::BrowserOptions;
use std::path::{Path, PathBuf};

const MOST_ID_CHARS: usize = 200;
const VIEWPORT_SIDES: std::ops::RangeInclusive<u32> = 200..=10_000;

impl Run {
    pub(crate) fn check_in(
        options: &RunOptions,
        supplied: Option<Box<dyn RecordSource>>,
        host: Option<&crate::host::Setting>,
    ) -> Result<Self> {
        let bundle = host.map_or_else(|| bundle::read(&options.bundle), |host| Ok(host.bundle.clone()));
        let bundle = bundle.map_err(|why| invalid(why).at(Gate::Bundle))?;
        if let Some(composed) = &bundle.composed {
            if supplied.is_some() {
                return Err(super::chain::for_one_app("a record source"));
            }
            return Self::check_in_children(options, &bundle, composed);
        }
        let workflow = &bundle.workflow;
        if workflow.for_each.is_some() && options.params.is_empty() {
            return Err(invalid(
                "this bundle is for a list of rows; run it as a worklist, or give one row's parameters",
            ));
        }
        let config = options.config.clone().unwrap_or_else(|| options.bundle.join(bundle::DEPLOY));
        let (mut deployment, warnings) = match host {
            Some(host) => (host.deployment.clone(), Vec::new()),
            None if workflow.is_anchored()
                && options.config.is_none()
                && !oaf_store::files::exists(&config) =>
            {
                Default::default()
            }
            None => files::read(&config, parse::deployment).map_err(crate::Error::in_the_set_up)?,
        };
        options.source.apply(&mut deployment.effects);
        crate::healed::check(options)?;
        let profile = if options.replay {
            Profile::Demo
        } else {
            options.profile.or(deployment.runtime.profile).unwrap_or_default()
        };
        admit(options, workflow, &deployment, profile)?;
        oaf_engine::anchored::check_salt(workflow).map_err(invalid)?;
        let window = options.window.for_run(workflow, &deployment.backend)?;
        let url = match &window {
            Some(_) if options.url.is_some() || options.session.is_some() || options.sign_in.is_some() => {
                return Err(invalid(
                    "this program runs in a desktop window, so it takes no --url, --session or --sign-in",
                ));
            }
            Some(window) => window.address(),
            None => {
                app_url(options, &deployment, &config, host.is_some()).map_err(crate::Error::in_the_set_up)?
            }
        };
        check_request_id(options)?;
        super::direct::check(options, workflow, &deployment, &url)?;
        let mut params = if options.replay { workflow.params.clone() } else { Params::new() };
        params.extend(options.params.clone());
        let secret = |name: &str| {
            let given = host.and_then(|host| host.secrets.get(name).cloned());
            given.or_else(|| files::env(&oaf_engine::inputs::secret_variable(name)))
        };
        let lacks_a_secret = || workflow.secret_params.iter().any(|name| secret(name).is_none());
        let mut inputs = inputs(workflow, params, &deployment, &secret)
            .map_err(|why| if lacks_a_secret() { why.in_the_set_up() } else { why })?;
        let source = if options.replay && options.source == Default::default() {
            None
        } else {
            record_source(workflow, &deployment, &config, profile, &inputs, supplied)
                .map_err(|why| why.at(Gate::RecordCheck))?
        };
        let mut browser = browser(options, workflow, &deployment)?;
        browser.relay = host.and_then(|host| host.relay.clone());
        if window.is_none() {
            // A host's own screen is opened by the host.
            let is_ours_to_open = host.is_none() || browser.is_attached();
            crate::no_outbound::admit(is_ours_to_open.then_some(url.as_str()), &browser)
                .map_err(crate::Error::in_the_set_up)?;
        }
        let path = |given: &Option<PathBuf>, deployed: &Option<String>| {
            given.clone().or(deployed.clone().map(PathBuf::from))
        };
        let mut sign_in = match path(&options.sign_in, &deployment.backend.sign_in) {
            Some(folder) => {
                let program = bundle::read(&folder).map_err(invalid)?.workflow;
                if program.is_anchored() || workflow.is_anchored() {
                    return Err(invalid(
                        "a bundle of the Python openadapt-flow takes no part in a separate sign-in; use a saved session",
                    ));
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
        sign_in.may_be_signed_in = host.is_some()
            || window.is_some()
            || browser.cdp_endpoint.is_some()
            || session.as_ref().is_some_and(|saved| !saved.is_empty());
        if browser.cdp_endpoint.is_none() && host.is_none() && window.is_none() {
            oaf_web::find_browser().map_err(unavailable)?;
        }
        Ok(Self {
            options: options.clone(),
            bundle,
            deployment,
            url,
            window,
            profile,
            inputs,
            source,
            browser,
            session,
            sign_in,
            warnings,
            resumed: Default::default(),
            children: Vec::new(),
            route: None,
        })
    }
}

/// Holds the bundle to the digest that is pinned and the policy that is named, and to what the profile demands.
fn admit(options: &RunOptions, workflow: &Workflow, deployment: &Deployment, profile: Profile) -> Result<()> {
    crate::first_run::refuse_unadmitted(options, workflow)?;
    check_pin(options, workflow, deployment.bundle_digest.as_ref())?;
    let of_deployment = deployment.policy.policy.as_ref().filter(|_| !options.replay);
    let is_regulated = profile == Profile::Regulated;
    if let Some(why) = is_regulated.then(|| crate::encryption::refusal(&options.bundle)).flatten() {
        return Err(invalid(why).at(Gate::Encryption));
    }
    let named = options.policy.as_ref().or(of_deployment).map(String::as_str);
    if let Some(policy) = named.or(is_regulated.then_some(crate::encryption::REGULATED_POLICY)) {
        let admitted = crate::Policy::load(policy).and_then(|policy| policy.admit(workflow));
        admitted.map_err(|why| why.at(Gate::Certification))?;
    }
    Ok(())
}

pub(super) fn check_pin(options: &RunOptions, workflow: &Workflow, deployed: Option<&String>) -> Result<()> {
    if let Some(pinned) =
        options.pin_digest.iter().chain(deployed).find(|pinned| *pinned != workflow.digest())
    {
        return Err(invalid(format!(
            "this bundle's digest is {}, not the pinned {pinned}",
            workflow.digest()
        ))
        .at(Gate::Pin));
    }
    Ok(())
}

/// A host's own page may be a local file.
fn app_url(options: &RunOptions, deployment: &Deployment, config: &Path, of_host: bool) -> Result<String> {
    let url = options.url.as_ref().or(deployment.backend.url.as_ref());
    let url = url
        .ok_or_else(|| {
            invalid(format!("{} has no backend.url; add it, or give --url", config.display()))
                .at(Gate::Surface)
        })?
        .clone();
    if !(address(&url).origin.starts_with("http") || (of_host && url.starts_with("file:"))) {
        return Err(invalid(format!("the app's address {url:?} must begin with http:// or https://")));
    }
    Ok(url)
}

pub(super) fn check_request_id(options: &RunOptions) -> Result<()> {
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
    Ok(())
}

fn inputs(
    workflow: &Workflow,
    params: Params,
    deployment: &Deployment,
    secret: &dyn Fn(&str) -> Option<String>,
) -> Result<Inputs> {
    let inputs =
        Inputs::for_program(workflow, params, secret).map_err(|problems| invalid(problems.join("; ")))?;
    if let Some(name) = ignored_param(workflow, &inputs.params, &serde_json::json!(deployment.effects)) {
        return Err(invalid(format!(
            "nothing in this program uses the parameter {name}, so its recorded value would be saved; record the task again, and enter or click that value"
        )));
    }
    if let Some((name, path)) = inputs.files().iter().find(|(_, path)| !std::path::Path::new(path).is_file())
    {
        return Err(invalid(format!(
            "parameter {name} must be the path of a file to upload, and {path:?} is none"
        )));
    }
    Ok(inputs)
}

fn browser(options: &RunOptions, workflow: &Workflow, deployment: &Deployment) -> Result<BrowserOptions> {
    let viewport = options.viewport.or(deployment.backend.viewport);
    if viewport.is_some_and(|sides| sides.iter().any(|side| !VIEWPORT_SIDES.contains(side))) {
        return Err(invalid("a viewport's width and height must each be 200 to 10000 pixels"));
    }
    Ok(BrowserOptions {
        headed: options.headed || deployment.backend.headed,
        cdp_endpoint: options
            .browser_cdp_endpoint
            .clone()
            .or_else(|| deployment.backend.browser_cdp_endpoint.clone()),
        page_url: options.browser_page_url.clone().or_else(|| deployment.backend.browser_page_url.clone()),
        // Narrower than this, many apps fold their controls away.
        viewport: viewport.or(workflow.viewport.filter(|[width, height]| *width >= 640 && *height >= 400)),
        save_sender: deployment.fence.save_sender,
        ..BrowserOptions::default()
    })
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
    if profile == Profile::Regulated && source.tier() > 2 {
        return Err(invalid("the regulated profile needs a record source apart from the run's own screen"));
    }
    preflight(workflow, source.as_mut(), inputs).map_err(invalid)?;
    Ok(Some(source))
}
