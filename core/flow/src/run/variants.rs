//! Running a set of variants: one is chosen, and then runs under the set's own request.

use super::{Hooks, Run, RunOptions, Sitting, WarmBrowser};
use crate::clock::SystemClock;
use crate::desktop;
use crate::error::{Error, Result, invalid, unavailable};
use oaf_engine::fence::Fence;
use oaf_engine::ports::{Ledger, Surface};
use oaf_engine::request::address;
use oaf_engine::save::{Attempt, Standing};
use oaf_engine::variants::{fits_the_inputs, needs_the_screen, route, route_on};
use oaf_model::Params;
use oaf_model::report::Report;
use oaf_model::traffic::Traffic;
use oaf_model::variants::{Route, Variant, VariantSet};
use oaf_model::workflow::Workflow;
use oaf_store::bundle::Bundle;
use oaf_store::ledger::SqlLedger;
use oaf_web::WebSurface;
use serde_json::json;
use std::path::Path;
use std::sync::Arc;

const REPORT: &str = "variant-report.json";

impl Run {
    /// Checks each variant that fits the inputs, since the screen may choose any of them.
    pub(super) fn check_in_variants(options: &RunOptions, bundle: &Bundle, set: &VariantSet) -> Result<Self> {
        super::prepare::check_pin(options, &bundle.workflow, None)?;
        let all = set.variants.iter().zip(bundle.programs());
        let fitting: Vec<(&Variant, &Workflow)> =
            all.filter(|(it, _)| fits_the_inputs(&it.when, &options.params)).collect();
        let mut children = Vec::new();
        for (variant, program) in &fitting {
            let mut own = options.clone();
            own.bundle = options.bundle.join(&variant.program.bundle);
            own.pin_digest = Some(program.digest().to_owned());
            // A value that nothing here would use stays, and is refused as unknown.
            own.params.retain(|name, value| {
                let is_for_another = fitting.iter().any(|(_, other)| other.param_specs.contains_key(name))
                    || set.variants.iter().any(|other| other.when.inputs.contains_key(name))
                    || (value.is_empty() && bundle.workflow.param_specs.contains_key(name));
                program.param_specs.contains_key(name) || !is_for_another
            });
            children.push(Self::prepare(&own).map_err(|why| why.within(&variant.program.name))?);
        }
        let first = children.first().ok_or_else(|| refusal(&route(set, &options.params, Err(""))))?;
        if children.iter().any(|other| other.url != first.url) {
            return Err(invalid(
                "variants that only the screen tells apart must begin at one address; give --url",
            ));
        }
        let (mut inputs, mut bundle) = (first.inputs.clone(), bundle.clone());
        // An upload is known by its name, so that a resumed run, which has its full path, is the same request.
        let uploads: Params =
            inputs.params.clone().into_iter().filter(|(name, _)| inputs.files().contains_key(name)).collect();
        inputs.params = options.params.clone().into_iter().chain(uploads).collect();
        bundle.workflow.steps.clone_from(&first.bundle.workflow.steps);
        Self::over(options, bundle, inputs, children)
    }

    /// Leaves the chosen variant as the only child, and takes on its app and store.
    pub(super) fn choose_variant(&mut self, ledger: &Path, hooks: &mut Hooks) -> Result<()> {
        let Some(set) = self.bundle.composed.as_ref().and_then(|it| it.variants.clone()) else {
            return Ok(());
        };
        let chosen = match self.sender(ledger)? {
            Some(at) => at,
            None => {
                let route = self.look_at_first_screen(&set, hooks);
                let mut fitting =
                    set.variants.iter().filter(|it| fits_the_inputs(&it.when, &self.options.params));
                let at = fitting.position(|it| route.variant.as_ref() == Some(&it.program.name));
                let at = at.ok_or_else(|| refusal(&route))?;
                self.route = Some(route);
                at
            }
        };
        let child = self.children.swap_remove(chosen);
        (self.source, self.profile) = (Self::prepare(&child.options)?.source, child.profile);
        self.bundle.workflow.window.clone_from(&child.bundle.workflow.window);
        self.children = vec![child];
        Ok(())
    }

    /// A variant that can read back a save which has left already. The screen has no say in that.
    fn sender(&self, ledger: &Path) -> Result<Option<usize>> {
        let Some(id) = &self.options.request_id else { return Ok(None) };
        let history = SqlLedger::open(ledger).map_err(unavailable)?.history(id).map_err(unavailable)?;
        let Some(intent) = Standing::of(&history).intent else {
            return Ok(self.resumed.only_reads.then_some(0));
        };
        let likeness = |child: &Run| {
            let is_its_step = child.bundle.workflow.save_step().is_some_and(|save| save.id == intent.step_id);
            (child.app() == intent.app && child.store() == intent.store, is_its_step)
        };
        Ok((0..self.children.len()).max_by_key(|at| likeness(&self.children[*at])))
    }

    pub(crate) fn look_at_first_screen(&self, set: &VariantSet, hooks: &mut Hooks) -> Route {
        let params = &self.options.params;
        let is_needed =
            set.variants.iter().any(|it| fits_the_inputs(&it.when, params) && needs_the_screen(&it.when));
        let mut look = || -> std::result::Result<Route, String> {
            let first = self.children.first().filter(|_| is_needed).ok_or_else(String::new)?;
            let mut _turn = None;
            let mut surface: Box<dyn Surface> = match (&first.window, hooks.browser.as_deref_mut()) {
                (Some(window), _) => {
                    let canceled = hooks.canceled.unwrap_or(&|| false);
                    _turn = Some(desktop::take_turn(window, canceled).map_err(|why| why.to_string())?);
                    let models = first.deployment.runtime.ocr_models.clone().map(Into::into);
                    desktop::surface(window, Vec::new(), models).map_err(|why| why.to_string())?
                }
                (None, Some(WarmBrowser(standby))) => {
                    Box::new(WebSurface::start_warm(&first.browser, standby).map_err(|why| why.0)?)
                }
                (None, None) => Box::new(WebSurface::start(&first.browser).map_err(|why| why.0)?),
            };
            // No permit is ever given to this fence.
            let mut traffic =
                Traffic { save: first.bundle.workflow.traffic.save.clone(), ..Traffic::default() };
            for child in &self.children {
                let shapes =
                    child.bundle.workflow.traffic.harmless.iter().chain(&child.deployment.fence.harmless);
                traffic.harmless.extend(shapes.cloned());
            }
            let opened = surface.open(&first.url, Arc::new(Fence::new(&address(&first.url).origin, traffic)));
            let routed = opened.map(|()| route_on(set, params, surface.as_mut(), &SystemClock::new()));
            surface.close();
            routed.map_err(|why| why.to_string())
        };
        let mut route = look().unwrap_or_else(|why| route(set, params, Err(&why)));
        self.bundle.workflow.digest().clone_into(&mut route.variant_set_digest);
        route
    }

    pub(super) fn perform_variant(
        &mut self,
        sitting: &mut Sitting,
        attempt: Attempt,
    ) -> (Report, Option<Vec<u8>>) {
        let (mut report, picture) = self.children[0].perform(sitting, attempt);
        let whole = &self.bundle.workflow;
        (report.workflow_name, report.bundle_content_digest) =
            (whole.name.clone(), Some(whole.digest().to_owned()));
        report.params.clone_from(&self.inputs.params);
        if let Some(route) = &self.route {
            report.summary += &format!(" The variant was {}.", route.variant.as_deref().unwrap_or_default());
            let note = json!({
                "schema_version": "openadapt.variant-run-report/v0",
                "variant_set": whole.name,
                "outcome": report.execution_outcome,
                "reason": route.reason,
                "decision": route,
            });
            let kept =
                oaf_store::files::replace(&sitting.run_dir.join(REPORT), format!("{note:#}\n").as_bytes());
            sitting.warnings.extend(kept.err().map(|why| format!("{REPORT} was not written: {why}")));
        }
        (report, picture)
    }
}

fn refusal(route: &Route) -> Error {
    let message = format!("{} ({})", route.detail, route.reason);
    if route.reason == "first_screen_unavailable" { unavailable(message) } else { invalid(message) }
}
