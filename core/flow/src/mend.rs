//! Ways to a repair candidate that begin on the changed app itself. None writes to the app, and none
//! activates anything. See `docs/self-repair.md`.
//!
//! [`probe`] takes a program up to its save. [`Run::execute_and_hold`] keeps the page of a stop, on which an
//! agent can show a repair. [`export_patch`] and [`import_patch`] carry one to another site.

mod held;
mod patch;
mod shared;
#[cfg(unix)]
mod socket;
mod unaided;

pub use held::{Click, HeldPage};
pub use patch::{export_patch, import_patch};
pub use shared::{Preview, RedactedScreen};

use crate::error::{Result, invalid, unavailable};
use crate::repair::RepairStore;
use crate::{Hooks, Run, RunOptions};
use oaf_engine::run::Probed;
use oaf_model::observation::Observation;
use oaf_store::{bundle, files, observation};
use std::path::{Path, PathBuf};

/// What a probe found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Probe {
    /// Why it failed. `None`: it reached the save, on the right record and with the right values.
    pub failure: Option<String>,
    /// The requests for the app that never left.
    pub held_back: Vec<String>,
    /// The save was pressed too, and its request, which was held back, was the right one.
    pub checked_the_request: bool,
}

impl From<Probed> for Probe {
    fn from(probed: Probed) -> Self {
        let Probed { stop, held_back, checked_the_request, .. } = probed;
        Self { failure: stop.map(|stop| stop.reason), held_back, checked_the_request }
    }
}

/// Probes the bundle of `options`, as a repair of the bundle `prior` if that is given. It opens no ledger.
/// A parameter that is left out takes the demonstration's value.
pub fn probe(options: &RunOptions, prior: Option<&Path>, hooks: Hooks<'_>) -> Result<Probe> {
    Ok(probe_bundle(options, prior, hooks)?.1.into())
}

/// Probes a candidate in place of the bundle of `options`. A pass becomes evidence for its campaigns.
pub fn probe_candidate(
    store: &RepairStore,
    id: &str,
    options: &RunOptions,
    hooks: Hooks<'_>,
) -> Result<Probe> {
    let candidate = store.get(id)?;
    let options = RunOptions { bundle: store.proposed_bundle(&candidate), ..options.clone() };
    let (_, probed) = probe_bundle(&options, Some(&store.prior_bundle(&candidate)), hooks)?;
    if probed.stop.is_none() {
        let scratch = Scratch::new()?;
        crate::encryption::protect_if(oaf_store::vault::is_sealed(&options.bundle), &scratch.join("probe"))?;
        write_evidence(&scratch.join("probe"), &probed, &candidate.proposed_content_digest)?;
        // One that is approved takes no more evidence, and may be probed all the same.
        let _ = store.add_evidence(id, &scratch.join("probe"));
    }
    Ok(probed.into())
}

fn probe_bundle(options: &RunOptions, prior: Option<&Path>, mut hooks: Hooks<'_>) -> Result<(Run, Probed)> {
    let read = |dir: &Path| bundle::read(dir).map(|bundle| bundle.workflow).map_err(invalid);
    // A repair's own deploy file could call any request harmless, or name another app for the password.
    let config = options.config.clone().or(prior.map(|prior| prior.join(bundle::DEPLOY)));
    let (program, prior) = (read(&options.bundle)?, prior.map(read).transpose()?);
    let mut options = RunOptions { canary: true, config, ..options.clone() };
    for (name, recorded) in &program.params {
        options.params.entry(name.clone()).or_insert_with(|| recorded.clone());
    }
    let mut run = Run::prepare(&options)?;
    let probed = run.probe(&program, prior.as_ref(), &mut hooks)?;
    Ok((run, probed))
}

/// A private folder that goes with this value.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Result<Self> {
        oaf_store::scratch_in(&std::env::temp_dir())
            .map(Self)
            .map_err(|why| unavailable(format!("cannot make a temporary folder: {why}")))
    }

    fn join(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

/// Keeps what a probe of the bundle with this digest saw, as a run's folder would.
fn write_evidence(dir: &Path, probed: &Probed, digest: &str) -> Result<()> {
    let (bundle_digest, params, views) = (digest.to_owned(), probed.params.clone(), probed.views.clone());
    files::create_dir(dir).map_err(files::cannot("create", dir)).map_err(invalid)?;
    observation::write(dir, &Observation { bundle_digest, params, views, ..Observation::default() })
        .map_err(invalid)
}
