//! From stopped runs and their fixes to a bundle with a branch.

use super::Doubt;
use crate::error::{Result, invalid};
use crate::files;
use crate::repair::{Candidate, Registration, RepairStore, Source};
use oaf_engine::induce::{Fix, Lesson};
use oaf_model::config::Deployment;
use oaf_model::parse;
use oaf_model::report::Report;
use oaf_model::workflow::Workflow;
use oaf_store::{bundle, observation, run_folder};
use serde_json::json;
use std::path::{Path, PathBuf};

const MOST_EXAMPLES: usize = 16;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TeachOptions {
    pub bundle: PathBuf,
    /// The bundle folder to make.
    pub out: PathBuf,
    /// Each the folder of a run that stopped, and a recording that gets past that stop. All must show one fix.
    pub examples: Vec<(PathBuf, PathBuf)>,
    /// Runs of the same bundle that went well.
    pub normal_runs: Vec<PathBuf>,
    /// The repair store in which to make it a candidate.
    pub store: Option<PathBuf>,
}

impl TeachOptions {
    pub fn new(bundle: impl Into<PathBuf>, out: impl Into<PathBuf>) -> Self {
        Self { bundle: bundle.into(), out: out.into(), ..Self::default() }
    }
}

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Taught {
    /// What the new bundle does beside what the old one did, in plain words.
    pub added: Vec<String>,
    /// If there are any, nothing was written.
    pub doubts: Vec<Doubt>,
    pub candidate: Option<Candidate>,
}

/// A bundle that is to gain a branch.
pub(super) struct Pupil {
    pub folder: PathBuf,
    pub program: Workflow,
    deployment: Deployment,
}

impl Pupil {
    /// `out` is where new bundles go.
    pub fn read(folder: &Path, out: &Path) -> Result<Self> {
        let read = bundle::read(folder).map_err(invalid)?;
        if read.composed.is_some() || read.workflow.is_anchored() {
            let name = folder.display();
            return Err(invalid(format!("{name} must be one program that this release compiled or induced")));
        }
        let real =
            |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        if real(out).starts_with(real(folder)) {
            return Err(invalid("--out needs a folder of its own, so that the bundle in use stays as it is"));
        }
        let (deployment, _) = files::read(&folder.join(bundle::DEPLOY), parse::deployment)?;
        Ok(Self { folder: folder.to_owned(), program: read.workflow, deployment })
    }

    /// It is sealed if the bundle is, or any of the `lessons` that it was learned from.
    pub fn write<'a>(
        &'a self,
        program: &Workflow,
        out: &Path,
        lessons: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let encrypted = lessons.chain([&self.folder]).any(|it| oaf_store::vault::is_sealed(it));
        bundle::write_as(out, program, &self.deployment, encrypted).map(drop).map_err(invalid)
    }

    pub fn register(
        &self,
        out: &Path,
        store: &Path,
        source: Source,
        evidence: Vec<PathBuf>,
    ) -> Result<Candidate> {
        let asked =
            Registration { prior: Some(self.folder.clone()), source, evidence, ..Registration::new(out) };
        RepairStore::new(store).register(&asked)
    }

    fn report(&self, run: &Path) -> Result<Report> {
        let report = run_folder::read(run).map_err(invalid)?;
        if report.bundle_content_digest.as_deref() != Some(self.program.digest()) {
            return Err(invalid(format!("{} is not a run of {}", run.display(), self.folder.display())));
        }
        Ok(report)
    }
}

/// An error means that it could not begin.
pub fn teach(options: &TeachOptions) -> Result<Taught> {
    let TeachOptions { bundle, out, examples, normal_runs, store } = options;
    if !(1..=MOST_EXAMPLES).contains(&examples.len()) {
        return Err(invalid(format!("give 1 to {MOST_EXAMPLES} stopped runs, each with its fix")));
    }
    let pupil = Pupil::read(bundle, out)?;
    bundle::check_target(out).map_err(invalid)?;
    for run in normal_runs {
        if !pupil.report(run)?.execution_completed {
            return Err(invalid(format!("{} stopped, so it is no normal run", run.display())));
        }
    }
    let mut cases = Vec::new();
    for (run, fix) in examples {
        let report = pupil.report(run)?;
        if report.stop.is_none() {
            return Err(invalid(format!(
                "{} did not stop before a save, so there is nothing to teach",
                run.display()
            )));
        }
        if fix.is_file() {
            return Err(invalid(
                "a fix must be a recording, since a list of steps does not say how to find their controls",
            ));
        }
        let seen = observation::read(run).ok().filter(|seen| seen.stopped);
        cases.push((run, report, seen.and_then(|mut seen| seen.views.pop()), super::read(fix)?));
    }
    let learn = || {
        let mut fixes = Vec::new();
        for (_, report, _, (label, recording)) in &cases {
            let stopped_at = report.halt.as_ref().map(|halt| halt.state_id.as_str());
            fixes.push((Fix::of(&pupil.program, label, recording.clone())?, stopped_at));
        }
        let lesson = Lesson::shared(&pupil.program, &fixes)?;
        for (run, report, view, _) in &cases {
            lesson.check_answers(
                &run.display().to_string(),
                report,
                view.as_ref().map(|view| &view.screen),
            )?;
        }
        Ok::<_, Vec<Doubt>>(lesson)
    };
    let Lesson { program, added, allowed, .. } = match learn() {
        Ok(lesson) => lesson,
        Err(doubts) => return Ok(Taught { doubts, ..Taught::default() }),
    };
    let added = [added, allowed].concat();
    pupil.write(&program, out, examples.iter().map(|(_, fix)| fix))?;
    let Some(store) = store else { return Ok(Taught { added, ..Taught::default() }) };
    let runs = cases.iter().filter(|(_, _, view, _)| view.is_some()).map(|(run, ..)| (*run).clone());
    let evidence = runs.chain(examples.iter().map(|(_, fix)| fix.clone())).collect();
    let candidate = pupil.register(out, store, Source::Teach, evidence)?;
    let induction = json!({"branch_format": 1, "added": added, "examples": examples.len(), "normal_runs": normal_runs.len()});
    write_json(&out.join("repair").join("candidate.json"), &candidate)?;
    write_json(&out.join("repair").join("branch_induction.json"), &induction)?;
    Ok(Taught { added, doubts: Vec::new(), candidate: Some(candidate) })
}

pub(super) fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    use oaf_store::files::{cannot, create_dir, parent, pretty, replace};
    let bytes = pretty(value).map_err(invalid)?;
    create_dir(parent(path))
        .and_then(|()| replace(path, &bytes))
        .map_err(cannot("write", path))
        .map_err(invalid)
}
