//! What a run needs for a direct request.

use super::{Run, RunOptions};
use crate::clock;
use crate::error::{Result, invalid};
use oaf_engine::direct::{Actuator, Direct, check_written};
use oaf_engine::request::address;
use oaf_model::config::{Deployment, SaveSender};
use oaf_model::session::Session;
use oaf_model::workflow::Workflow;
use oaf_web::{Http, Jar};

/// The caller's actuator, filled in from the deploy file's `actuation`.
fn actuator(options: &RunOptions, deployment: &Deployment) -> Option<Actuator> {
    let deployed = &deployment.actuation;
    let mut actuator = options.api_actuator.clone().or_else(|| deployed.api.then(Actuator::default))?;
    if actuator.base_url.is_empty() {
        actuator.base_url.clone_from(&deployed.base_url);
    }
    actuator.timeout_s = actuator.timeout_s.or(deployed.timeout_s);
    Some(actuator)
}

pub(super) fn check(
    options: &RunOptions,
    workflow: &Workflow,
    deployment: &Deployment,
    url: &str,
) -> Result<()> {
    let Some(actuator) = actuator(options, deployment) else { return Ok(()) };
    check_written(workflow, &actuator, &address(url).origin).map_err(invalid)
}

/// Owns what the engine borrows.
pub(super) struct Line {
    http: Http,
    jar: Option<Jar>,
    session: Session,
    began_with: Session,
    actuator: Option<Actuator>,
    needs_the_screen: Option<&'static str>,
}

impl Line {
    pub fn of(run: &Run, has_a_backend: bool) -> Self {
        let browser = &run.browser;
        let needs = [
            (
                browser.cdp_endpoint.is_some() || browser.relay.is_some() || has_a_backend,
                "the run is in a browser that has its own session",
            ),
            (browser.headed, "the run was asked to show its browser"),
            (run.options.screenshot, "the run was asked for a picture of the screen"),
            (browser.save_sender == SaveSender::Browser, "the deploy file has the browser send the save"),
        ];
        let session = browser.session.as_ref().map(Jar::session).unwrap_or_default();
        Self {
            http: Http::default(),
            jar: browser.session.clone(),
            began_with: session.clone(),
            session,
            actuator: actuator(&run.options, &run.deployment),
            needs_the_screen: needs.into_iter().find(|(is_so, _)| *is_so).map(|(_, why)| why),
        }
    }

    /// Where no screen is to be opened, nothing may be saved without one either.
    pub fn direct(&mut self, is_withheld: bool) -> Option<Direct<'_>> {
        (!is_withheld).then(|| Direct {
            transport: &mut self.http,
            session: &mut self.session,
            actuator: self.actuator.as_ref(),
            needs_the_screen: self.needs_the_screen,
            seed: clock::random_hex::<16>().unwrap_or_default(),
        })
    }

    /// Hands the cookies that the app has renewed to the saved session.
    pub fn close(self) {
        if let Some(jar) = self.jar.filter(|_| self.session != self.began_with) {
            jar.replace(self.session);
        }
    }
}
