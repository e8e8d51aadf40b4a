//! A probe: a program is taken up to its save with no request id, no permit and a sealed fence.

use super::{Hooks, Run};
use crate::clock::SystemClock;
use crate::error::{Result, invalid};
use crate::result::RunResult;
use oaf_engine::graph::path;
use oaf_engine::ports::{RecordSource, Surface, SurfaceError};
use oaf_engine::run::{Probed, Prober, Progress, Stuck, check_probe, parts, probe, task_tables};
use oaf_model::records::Record;
use oaf_model::workflow::Workflow;
use oaf_web::WebSurface;

impl<'a> Hooks<'a> {
    pub(crate) fn cancel_hook(&self) -> &'a dyn Fn() -> bool {
        self.canceled.unwrap_or(&|| false)
    }
}

impl Run {
    /// Why no probe of `program` could be made from this set-up.
    pub(crate) fn check_probe(&self, program: &Workflow, prior: Option<&Workflow>) -> Result<()> {
        if !self.children.is_empty() {
            return Err(invalid("this bundle is made of others; probe and repair each of those"));
        }
        check_probe(program, prior).map_err(invalid)?;
        match self.browser.cdp_endpoint {
            Some(_) => Err(invalid(
                "in a browser that was already open only the app's own origins are fenced; sign in with --session instead",
            )),
            None => Ok(()),
        }
    }

    /// Probes `program` with this run's app, store and values. `prior` is what it repairs.
    pub(crate) fn probe(
        &mut self,
        program: &Workflow,
        prior: Option<&Workflow>,
        hooks: &mut Hooks,
    ) -> Result<Probed> {
        self.check_probe(program, prior)?;
        let mut inputs = self.inputs.clone();
        let prior = prior.map(|prior| path(prior, &mut inputs.clone()));
        let program = path(program, &mut inputs);
        let (prior, program) = (prior.as_deref(), &*program);
        let parts = parts(program);
        let job = self.job(program, &parts, &self.url);
        let canceled = hooks.cancel_hook();
        let prober = Prober {
            prior,
            source: self.source.as_deref_mut().map(|source| source as &mut dyn RecordSource),
            clock: &SystemClock::new(),
            progress: &mut |event: Progress<'_>| hooks.progress.iter_mut().for_each(|tell| tell(event)),
            canceled,
        };
        let start = || match WebSurface::start(&self.browser) {
            Ok(surface) => Ok(Box::new(surface) as Box<dyn Surface>),
            Err(why) => Err(SurfaceError::Broken(why.0)),
        };
        Ok(probe(job, prober, inputs, start))
    }

    /// As [`Run::execute`], with the page on which it stopped if nothing was written.
    pub(crate) fn execute_keeping(self, mut hooks: Hooks<'_>) -> Result<(RunResult, Option<Stuck>)> {
        let (keeper, kept) = std::sync::mpsc::channel();
        hooks.keeper = self.children.is_empty().then_some(keeper);
        Ok((self.execute(hooks)?, kept.try_recv().ok()))
    }

    pub(crate) fn task_tables(&mut self) -> Option<Vec<Vec<Record>>> {
        task_tables(&self.bundle.workflow, self.source.as_deref_mut()?, &self.inputs.params)
    }

    /// The options for a probe like this run, and its program.
    pub(crate) fn set_up(&self) -> (super::RunOptions, Workflow) {
        // The options name the repair in use by now, if there is one.
        let options = super::RunOptions { repair_store: None, pin_digest: None, ..self.options.clone() };
        (options, self.bundle.workflow.clone())
    }
}
