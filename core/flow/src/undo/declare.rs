//! Adding an undo to a bundle. Its digest covers the undo, so it changes.

use crate::error::{Result, invalid};
use crate::{clock, files};
use oaf_engine::undo;
use oaf_model::check::{Effect, Risk};
use oaf_model::parse;
use oaf_model::workflow::{Step, UndoStep, Workflow};
use oaf_store::{bundle, edit};
use serde_json::json;
use std::path::{Path, PathBuf};

const STEP_TIMEOUT_S: f64 = 10.0;

/// Where an undo's steps come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Steps {
    /// A bundle that was compiled from a recording of the undo.
    Bundle(PathBuf),
    /// A list of steps as in a `workflow.json`. The save has its request under `traffic`.
    File(PathBuf),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Declaration {
    pub id: String,
    /// The id of the save.
    pub undoes: String,
    /// What a person reads before approving.
    pub intent: String,
    pub steps: Steps,
    /// A list of further record checks for the undo's save.
    pub effects_file: Option<PathBuf>,
}

impl Declaration {
    pub fn new(
        id: impl Into<String>,
        undoes: impl Into<String>,
        intent: impl Into<String>,
        steps: Steps,
    ) -> Self {
        Self { id: id.into(), undoes: undoes.into(), intent: intent.into(), steps, effects_file: None }
    }
}

/// What [`propose`] found.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Proposed {
    /// Each undo's id and intent.
    pub undos: Vec<(String, String)>,
    /// Why each other save has none.
    pub left_out: Vec<String>,
}

/// Returns the bundle's new digest.
pub fn declare(bundle: &Path, declaration: &Declaration) -> Result<String> {
    amend(bundle, |task| {
        let (source, mut own) = match &declaration.steps {
            Steps::Bundle(folder) => ("demonstration", taught(folder)?),
            Steps::File(file) => ("hand_written", hand_written(file, task)?),
        };
        if let Some(file) = &declaration.effects_file {
            let effects: Vec<Effect> = files::read(file, parse::file)?;
            let at = own.steps.iter().rposition(Step::saves).or(own.steps.len().checked_sub(1));
            if let Some(save) = at.and_then(|at| own.steps.get_mut(at)) {
                save.risk = Risk::Irreversible;
                save.effects.extend(effects);
            }
        }
        let Declaration { id, undoes, intent, .. } = declaration.clone();
        let named = UndoStep { id, undoes, intent, source: source.to_owned(), ..UndoStep::default() };
        let undo = undo::declare(task, named, &own).map_err(invalid)?;
        task.undo_steps.push(undo);
        Ok(())
    })
}

/// Proposes to undo an edit by making it again with the earlier values. With `write`, the bundle keeps
/// the proposals, and none is offered before [`accept`].
pub fn propose(bundle: &Path, write: bool) -> Result<Proposed> {
    let mut proposed = Proposed::default();
    let mut add = |task: &mut Workflow| {
        for candidate in undo::propose(task) {
            match candidate {
                Ok(undo) => {
                    proposed.undos.push((undo.id.clone(), undo.intent.clone()));
                    task.undo_steps.push(undo);
                }
                Err(why) => proposed.left_out.push(why),
            }
        }
        Ok(())
    };
    if write {
        amend(bundle, add)?;
    } else {
        add(&mut taught(bundle)?)?;
    }
    Ok(proposed)
}

/// Makes a proposed undo available, and returns the bundle's new digest.
pub fn accept(bundle: &Path, undo_id: &str, accepted_by: &str) -> Result<String> {
    amend(bundle, |task| {
        let undo = task.undo_steps.iter_mut().find(|undo| undo.id == undo_id && undo.awaits_acceptance());
        let proposal = undo.and_then(|undo| undo.proposal.as_mut());
        let proposal =
            proposal.ok_or_else(|| invalid(format!("no undo {undo_id:?} is waiting to be accepted")))?;
        (proposal.approved_by, proposal.approved_at) = (Some(accepted_by.to_owned()), Some(clock::now()));
        Ok(())
    })
}

/// Writes back only the undos, so that the rest of the file stays as it is.
fn amend(folder: &Path, change: impl FnOnce(&mut Workflow) -> Result<()>) -> Result<String> {
    let before = taught(folder)?;
    let mut task = before.clone();
    change(&mut task)?;
    if task == before {
        return Ok(before.digest().to_owned());
    }
    let mut raw = edit::read(folder).map_err(invalid)?;
    if raw["manifest"]["content_digest"] != before.digest() {
        return Err(invalid(format!("{} was changed just now; try again", folder.display())));
    }
    raw["undo_steps"] = json!(task.undo_steps);
    edit::write(folder, None, &mut raw, true).map_err(invalid)?;
    Ok(raw["manifest"]["content_digest"].as_str().unwrap_or_default().to_owned())
}

pub(super) fn taught(folder: &Path) -> Result<Workflow> {
    let workflow = bundle::read(folder).map_err(invalid)?.workflow;
    let lack = if workflow.is_anchored() {
        "is in the Python openadapt-flow's format"
    } else if workflow.origin.is_some() {
        "was shown by an agent, and its admission covers no undo"
    } else {
        return Ok(workflow);
    };
    Err(invalid(format!("the bundle {} {lack}; to undo, record the task with --verify", folder.display())))
}

fn hand_written(file: &Path, task: &Workflow) -> Result<Workflow> {
    let mut steps: Vec<Step> = files::read(file, parse::file)?;
    let traffic = steps.iter_mut().find_map(|step| step.traffic.take()).map(|traffic| *traffic);
    for (number, step) in steps.iter_mut().enumerate() {
        step.id = if step.id.is_empty() { format!("step_{number:03}") } else { step.id.clone() };
        step.timeout_s = if step.timeout_s > 0.0 { step.timeout_s } else { STEP_TIMEOUT_S };
        step.risk = if step.effects.is_empty() { step.risk } else { Risk::Irreversible };
    }
    let traffic = traffic.ok_or_else(|| {
        let fix = r#"give its save `"traffic": {"save": {"method": "POST", "path": "/claims/*/delete"}}`"#;
        invalid(format!("{} does not say which request saves; {fix}, or use --from-bundle", file.display()))
    })?;
    let mut param_specs = task.param_specs.clone();
    if let Some(name) = steps
        .iter()
        .filter(|step| !step.secret)
        .flat_map(|step| &step.param)
        .find(|name| !param_specs.contains_key(*name))
    {
        return Err(invalid(format!(
            "{} enters <{name}>, which a run of this program lacks",
            file.display()
        )));
    }
    param_specs.values_mut().for_each(|spec| spec.example = None);
    let secret_params =
        steps.iter().filter(|step| step.secret).filter_map(|step| step.param.clone()).collect();
    Ok(Workflow { steps, traffic, param_specs, secret_params, ..Workflow::default() })
}
