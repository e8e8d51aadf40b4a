//! Compiling a recording into a bundle.

use crate::clock;
use crate::error::{Result, invalid};
use oaf_engine::judge::words;
use oaf_engine::lint::Gap;
use oaf_model::config::{Backend, DEPLOY_FORMAT, Deployment};
use oaf_model::workflow::Workflow;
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
}

impl CompileOptions {
    pub fn new(recording: impl Into<PathBuf>, out: impl Into<PathBuf>, name: impl Into<String>) -> Self {
        Self { recording: recording.into(), out: out.into(), name: name.into(), no_audit: false }
    }
}

/// A program whose checks nobody has accepted yet. Nothing is on disk until [`Draft::accept`].
pub struct Draft {
    workflow: Workflow,
    deployment: Deployment,
    out: PathBuf,
}

impl Draft {
    pub fn compile(options: &CompileOptions) -> Result<Self> {
        if options.name.trim().is_empty() {
            return Err(invalid("the program's name is empty"));
        }
        oaf_store::bundle::check_target(&options.out).map_err(invalid)?;
        let recording = oaf_store::recording::read(&options.recording).map_err(invalid)?;
        let mut workflow =
            oaf_engine::compile::compile(&recording, &options.name, !options.no_audit).map_err(invalid)?;
        workflow.created_at = clock::now();
        let deployment = Deployment {
            deploy_format: DEPLOY_FORMAT,
            name: Some(options.name.clone()),
            backend: Backend {
                kind: Some("web".to_owned()),
                url: Some(recording.meta.app_url),
                ..Backend::default()
            },
            effects: recording.store.map(|store| store.source).unwrap_or_default(),
            ..Deployment::default()
        };
        Ok(Self { workflow, deployment, out: options.out.clone() })
    }

    /// What each step does, in plain words. The last one saves, if any does.
    pub fn steps(&self) -> Vec<String> {
        self.workflow
            .steps
            .iter()
            .map(|step| format!("{}{}", step.intent, if step.saves() { " (this saves)" } else { "" }))
            .collect()
    }

    /// The names of the parameters that a run needs.
    pub fn params(&self) -> Vec<String> {
        self.workflow.params.keys().cloned().collect()
    }

    /// The environment variables that a run needs.
    pub fn secret_variables(&self) -> Vec<String> {
        self.workflow.secret_params.iter().map(|name| oaf_engine::inputs::secret_variable(name)).collect()
    }

    /// What will be checked in the store after each save, in plain words.
    pub fn checks(&self) -> Vec<String> {
        let of_step = self.workflow.save_step().into_iter();
        of_step
            .flat_map(|step| {
                step.effects.iter().map(words::claim).chain(step.audit.as_ref().map(words::audit))
            })
            .collect()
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
        oaf_store::bundle::write(&self.out, &self.workflow, &self.deployment).map_err(invalid)?;
        Ok(self.out)
    }
}

/// Each gap in what a bundle checks, the worst first.
pub fn lint(bundle: impl AsRef<Path>) -> Result<Vec<Gap>> {
    Ok(oaf_engine::lint::lint(&oaf_store::bundle::read(bundle.as_ref()).map_err(invalid)?.workflow))
}
