//! What a worklist or a job asks of a run that it has prepared.

use super::{Hooks, Run, claimed_inputs};
use crate::error::{Result, invalid, unavailable};
use oaf_engine::chain::saves_of;
use oaf_engine::lint::ignored_param;
use oaf_engine::worklist::Place;
use oaf_model::Params;
use oaf_model::config::WorklistSection;
use std::path::{Path, PathBuf};

impl Run {
    pub(crate) fn ledger_path(&self) -> Result<PathBuf> {
        let deployed = self.deployment.runtime.ledger.as_ref().map(PathBuf::from);
        if deployed.as_deref().is_some_and(oaf_store::ledger::has_password) {
            return Err(invalid(
                "runtime.ledger holds a password, and deploy files get copied; leave it out and set OPENADAPT_FLOW_LEDGER_PASSWORD",
            ));
        }
        let named = self.options.ledger.clone().or(deployed);
        named.map_or_else(|| oaf_store::ledger::default_path().map_err(unavailable), Ok)
    }

    /// Itself, or its children.
    fn leaves(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().chain(self.children.is_empty().then_some(self))
    }

    /// What the ledger would be told of a run with `params`. One program needs no new preparation for that.
    pub(crate) fn place_of(&self, params: &Params) -> Result<Place> {
        if !self.children.is_empty() {
            let run = Self::prepare(&super::RunOptions { params: params.clone(), ..self.options.clone() })?;
            return Ok(run.place(run.claimed_inputs()));
        }
        let (workflow, mut inputs) = (&self.bundle.workflow, self.inputs.clone());
        inputs.replace_params(workflow, params.clone()).map_err(|problems| invalid(problems.join("; ")))?;
        match inputs.files().iter().find(|(_, path)| !Path::new(path).is_file()) {
            Some((name, path)) => {
                Err(invalid(format!("{name} must be the path of a file to upload, and {path:?} is none")))
            }
            None => Ok(self.place(claimed_inputs(workflow, &inputs.params))),
        }
    }

    fn place(&self, inputs: Vec<u8>) -> Place {
        // Of variants, the screen may choose the one with the most.
        let saves =
            self.leaves().map(|run| saves_of(&run.bundle.workflow)).chain([saves_of(&self.bundle.workflow)]);
        Place { inputs, homes: self.homes(), saves: saves.max().unwrap_or_default().max(1) }
    }

    /// Each app, and its record source's identity.
    pub(crate) fn homes(&self) -> Vec<(String, String)> {
        self.leaves().map(|run| (run.app(), run.store())).collect()
    }

    pub(crate) fn check_id(request_id: &str) -> Result<()> {
        let request_id = Some(request_id.to_owned());
        super::prepare::check_request_id(&super::RunOptions { request_id, ..Default::default() })
    }

    /// A parameter among `changed` that nothing in the program uses.
    pub(crate) fn would_ignore(&self, changed: &Params) -> Option<&str> {
        let source = serde_json::json!(self.deployment.effects);
        ignored_param(&self.bundle.workflow, changed, &source).filter(|_| self.children.is_empty())
    }

    pub(crate) fn list_rules(&self) -> &WorklistSection {
        &self.deployment.worklist
    }

    /// How many rows may be under way together, and why.
    pub(crate) fn most_workers(&self) -> Option<(usize, &'static str)> {
        let limit = |run: &Self| {
            match run.deployment.worklist.max_workers {
            _ if run.window.is_some() => Some((1, "a desktop has one keyboard")),
            _ if run.browser.cdp_endpoint.is_some() => Some((1, "the rows would share one running browser")),
            Some(most) => Some((most.max(1), "the deploy file's worklist.max_workers says so")),
            // An app may keep the open record in its session, where no check can see it.
            None => run.session.as_ref().map(|_| {
                (1, "the rows would share one saved session; if the app allows that, set worklist.max_workers")
            }),
        }
        };
        self.leaves().filter_map(limit).min()
    }

    /// Refuses if nobody could say yes.
    pub(crate) fn check_approval(&self, run_dir: &Path, hooks: &Hooks) -> Result<()> {
        self.leaves().try_for_each(|run| run.approval(run_dir, hooks).map(drop))
    }
}
