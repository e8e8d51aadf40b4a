//! Writes a new bundle with the repairs that a successful run proposed. The bundle that ran never changes.

use crate::error::{Result, invalid};
use crate::files;
use crate::run::RunOptions;
use oaf_engine::screen::repair;
use oaf_model::parse;
use oaf_model::report::Report;
use oaf_model::workflow::Workflow;
use oaf_store::bundle;
use std::path::Path;

/// Refuses, before the run, a folder that could not take the new bundle.
pub(crate) fn check(options: &RunOptions) -> Result<()> {
    let Some(dir) = &options.save_healed_to else { return Ok(()) };
    let real = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        path.ancestors().find_map(|part| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?)))
    };
    let within =
        |inner: &Path, outer: &Path| real(inner).zip(real(outer)).is_some_and(|(a, b)| a.starts_with(b));
    if within(dir, &options.bundle) || options.run_dir.as_ref().is_some_and(|run| within(run, dir)) {
        return Err(invalid(format!(
            "the repaired bundle needs a folder of its own, and {} overlaps the bundle or the run's folder; name a new one",
            dir.display()
        )));
    }
    bundle::check_target(dir).map_err(invalid)
}

/// Returns a warning if it was asked for and not written. That does not change the run's outcome.
pub(crate) fn save(
    options: &RunOptions,
    workflow: &Workflow,
    run_dir: &Path,
    report: &mut Report,
) -> Option<String> {
    let dir = options.save_healed_to.as_ref()?;
    let write = || {
        if !report.success || report.idempotent_replay {
            return Err(invalid("this run did not take every step to a successful end"));
        }
        if workflow.is_anchored() {
            return Err(invalid("this bundle is in the Python package's format; record the task again"));
        }
        let config = options.config.clone().unwrap_or_else(|| options.bundle.join(bundle::DEPLOY));
        let (deployment, _) = files::read(&config, parse::deployment)?;
        let healed = repair::apply(workflow, report.results.iter().filter_map(|result| result.heal.as_ref()));
        bundle::write_as(dir, &healed, &deployment, oaf_store::vault::is_sealed(&options.bundle))
            .map_err(invalid)
    };
    if let Err(why) = write() {
        return Some(format!("no repaired bundle was written to {}: {why}", dir.display()));
    }
    crate::repair::note_origin(dir, &options.bundle, run_dir);
    report.results.iter_mut().filter_map(|result| result.heal.as_mut()).for_each(|heal| heal.applied = true);
    None
}
