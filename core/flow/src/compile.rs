//! Compiling a recording into a bundle.

mod overrides;

pub(crate) use overrides::check_param_name;

use crate::clock;
use crate::error::{Result, invalid};
use oaf_engine::anchored::compile::{Compiled, Demonstration, Overrides};
use oaf_engine::judge::words;
use oaf_engine::lint::Gap;
use oaf_model::config::{Backend, DEPLOY_FORMAT, Deployment};
use oaf_model::recording::Recording;
use oaf_model::workflow::Workflow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompileOptions {
    pub recording: PathBuf,
    /// The bundle folder to make.
    pub out: PathBuf,
    pub name: String,
    /// Leave out the check of other rows and tables, for a store that others write to as well.
    pub no_audit: bool,
    /// Leave out every record check.
    pub no_checks: bool,
    /// Step ids, each with `reversible` or `irreversible`.
    pub risk_overrides: BTreeMap<String, String>,
    /// Ids of steps that type a fixed text, each with the parameter that it types instead.
    pub param_overrides: BTreeMap<String, String>,
    /// Those of `param_overrides` that are secrets.
    pub secret_param_steps: Vec<String>,
    param_decisions: BTreeMap<String, overrides::ParamDecision>,
}

impl CompileOptions {
    pub fn new(recording: impl Into<PathBuf>, out: impl Into<PathBuf>, name: impl Into<String>) -> Self {
        Self { recording: recording.into(), out: out.into(), name: name.into(), ..Self::default() }
    }
}

/// A program whose checks nobody has accepted yet. Nothing is on disk until [`Draft::accept`].
pub struct Draft {
    pub(crate) workflow: Workflow,
    pub(crate) deployment: Deployment,
    /// Set for a recording in the reference's layout, whose bundle is in its format too.
    anchored: Option<Compiled>,
    /// For a task that was shown in a browser, from which a direct request may be proposed.
    recording: Option<Recording>,
    out: PathBuf,
    /// It comes from a sealed recording.
    pub(crate) encrypted: bool,
}

impl Draft {
    pub fn compile(options: &CompileOptions) -> Result<Self> {
        if options.name.trim().is_empty() {
            return Err(invalid("the program's name is empty"));
        }
        oaf_store::bundle::check_target(&options.out).map_err(invalid)?;
        let (mut recording, mut anchored) = (Recording::default(), None);
        let workflow = if let Some(demo) = crate::anchored::demonstration(&options.recording)? {
            recording.meta.app_url = demo.meta["app_url"].as_str().unwrap_or_default().to_owned();
            anchored.insert(anchored_program(&demo, options)?).workflow.clone()
        } else {
            recording = oaf_store::recording::read(&options.recording).map_err(invalid)?;
            program(&mut recording, options)?
        };
        let encrypted = oaf_store::vault::is_sealed(&options.recording);
        Ok(Self { anchored, encrypted, ..Self::of(workflow, recording, &options.name, &options.out) })
    }

    /// For the app and the record source of `recording`.
    pub(crate) fn of(mut workflow: Workflow, recording: Recording, name: &str, out: &Path) -> Self {
        workflow.created_at = clock::now();
        let window = recording.meta.window.as_ref();
        let deployment = Deployment {
            deploy_format: DEPLOY_FORMAT,
            name: Some(name.to_owned()),
            backend: Backend {
                kind: Some(window.map_or("web", |window| window.kind.as_str()).to_owned()),
                agent_url: window.map(|window| window.agent_url.clone()).filter(|url| !url.is_empty()),
                url: Some(recording.meta.app_url.clone()).filter(|url| !url.is_empty()),
                ..Backend::default()
            },
            effects: recording.store.as_ref().map(|store| store.source.clone()).unwrap_or_default(),
            ..Deployment::default()
        };
        let recording = Some(recording).filter(|shown| !shown.exchanges.is_empty());
        Self { workflow, deployment, anchored: None, recording, out: out.to_owned(), encrypted: false }
    }

    /// What each step does, in plain words. Each that saves says so.
    pub fn steps(&self) -> Vec<String> {
        let words = |step: &oaf_model::workflow::Step| {
            format!("{}{}", oaf_engine::graph::words(step), if step.saves() { " (this saves)" } else { "" })
        };
        self.workflow.steps.iter().map(words).collect()
    }

    /// The names of the parameters that a run needs.
    pub fn params(&self) -> Vec<String> {
        self.workflow.params.keys().cloned().collect()
    }

    /// Names for the fixed texts that the program types, any of which could be a parameter.
    pub fn proposed_params(&self) -> Vec<String> {
        overrides::proposals(&self.workflow).into_iter().map(|(name, _)| name).collect()
    }

    /// The environment variables that a run needs.
    pub fn secret_variables(&self) -> Vec<String> {
        self.workflow.secret_params.iter().map(|name| oaf_engine::inputs::secret_variable(name)).collect()
    }

    /// What will be checked in the store after each save, in plain words.
    pub fn checks(&self) -> Vec<String> {
        let saves: Vec<_> = self.workflow.steps.iter().filter(|step| step.saves()).collect();
        let mut checks = Vec::new();
        for (number, save) in (1..).zip(&saves) {
            let which =
                if saves.len() > 1 { format!("save {number} ({}): ", save.id) } else { String::new() };
            let own = save.effects.iter().map(words::claim).chain(save.audit.as_ref().map(words::audit));
            checks.extend(own.map(|check| format!("{which}{check}")));
        }
        checks
    }

    /// Where the checks look, such as "the SQLite database /srv/app.db".
    pub fn record_source(&self) -> String {
        oaf_records::describe(&self.deployment.effects)
    }

    pub fn gaps(&self) -> Vec<Gap> {
        oaf_engine::lint::lint(&self.workflow)
    }

    /// Writes the bundle.
    pub fn accept(self) -> Result<PathBuf> {
        if let Some(Compiled { raw, templates, .. }) = self.anchored {
            let deploy = oaf_model::parse::deployment_yaml(&self.deployment).into_bytes();
            oaf_store::bundle::write_anchored(&self.out, raw, &templates, Some(deploy), self.encrypted)
                .map_err(invalid)?;
        } else {
            oaf_store::bundle::write_as(&self.out, &self.workflow, &self.deployment, self.encrypted)
                .map_err(invalid)?;
            if let Some(recording) = &self.recording {
                // The bundle is whole without it, and `api show` says how to make one.
                let _ = crate::api::write_proposal(&self.out, &self.workflow, recording);
            }
        }
        Ok(self.out)
    }
}

fn anchored_program(demo: &Demonstration, options: &CompileOptions) -> Result<Compiled> {
    let mut decided =
        Overrides { risk: overrides::risks(options)?, no_checks: options.no_checks, ..Overrides::default() };
    let compiled = crate::anchored::compile(demo, &options.name, &decided)?;
    for promotion in overrides::promotions(&compiled.workflow, options)? {
        check_param_name(&promotion.name)?;
        decided.params.insert(promotion.step_id, (promotion.name, promotion.secret));
    }
    if decided.params.is_empty() {
        Ok(compiled)
    } else {
        crate::anchored::compile(demo, &options.name, &decided)
    }
}

fn program(recording: &mut Recording, options: &CompileOptions) -> Result<Workflow> {
    let compile = |recording: &Recording| {
        let compile =
            |recording: &Recording| oaf_engine::compile::compile(recording, &options.name, !options.no_audit);
        match compile(recording) {
            // When no check is wanted, a store that explains nothing is no obstacle.
            Err(_) if options.no_checks && recording.store.is_some() => {
                compile(&Recording { store: None, ..recording.clone() })
            }
            compiled => compiled,
        }
        .map_err(invalid)
    };
    let mut workflow = compile(recording)?;
    let promotions = overrides::promotions(&workflow, options)?;
    let secrets = overrides::promote(recording, &workflow, &promotions)?;
    if !promotions.is_empty() {
        workflow = compile(recording)?;
    }
    if options.no_checks {
        workflow.steps.iter_mut().for_each(|step| (step.effects, step.audit) = Default::default());
    }
    overrides::set_risks(&mut workflow, &overrides::risks(options)?)?;
    if secrets.iter().any(|secret| overrides::holds(&serde_json::json!(workflow), secret)) {
        return Err(invalid(
            "the program would still hold a value that was made a secret; record again with --secret",
        ));
    }
    Ok(workflow)
}

/// Each gap in what a bundle checks, the worst first.
pub fn lint(bundle: impl AsRef<Path>) -> Result<Vec<Gap>> {
    let bundle = oaf_store::bundle::read(bundle.as_ref()).map_err(invalid)?;
    Ok(bundle.programs().into_iter().flat_map(oaf_engine::lint::lint).collect())
}
