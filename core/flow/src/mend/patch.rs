//! Site patches. One holds no description that a program could use, so the receiver finds its controls on its
//! own app, and describes them itself.

use super::{HeldPage, probe_bundle};
use crate::error::{Result, invalid, unavailable};
use crate::repair::{Candidate, RepairStore, Source, State};
use crate::trust::{Keys, Sealer};
use crate::{Hooks, RunOptions};
use oaf_engine::patch::{changes, choose};
use oaf_engine::run::{Offer, Stuck};
use oaf_store::{bundle, files};
use std::path::Path;

/// Writes a candidate's patch, signed with `key`. It never replaces a file.
pub fn export_patch(store: &RepairStore, id: &str, key: &Sealer, out: &Path) -> Result<()> {
    let candidate = store.get(id)?;
    if matches!(candidate.state, State::Rejected | State::RolledBack) {
        return Err(invalid("this candidate was rejected or rolled back here, so it is not for other sites"));
    }
    let read = |dir: &Path| bundle::read(dir).map(|bundle| bundle.workflow).map_err(invalid);
    let (prior, proposed) =
        (read(&store.prior_bundle(&candidate))?, read(&store.proposed_bundle(&candidate))?);
    let salt = u32::from_be_bytes(files::random().map_err(unavailable)?);
    let changes =
        changes(&prior, &proposed, salt).map_err(|why| invalid(format!("{id} gives no patch: {why}")))?;
    let bytes = files::pretty(&oaf_trust::patch::sign(changes, salt, &key.0)).map_err(invalid)?;
    let is_new = files::create(out, &bytes).map_err(files::cannot("write", out)).map_err(invalid)?;
    is_new
        .then_some(())
        .ok_or_else(|| invalid(format!("{} already exists; choose another name", out.display())))
}

/// Probes the bundle of `options` until it stops, follows the patch from there, and registers the result.
pub fn import_patch(
    patch: &Path,
    trusted: &Keys,
    options: &RunOptions,
    store: &RepairStore,
    hooks: Hooks<'_>,
) -> Result<Candidate> {
    let opened = oaf_trust::patch::open(crate::read_document(patch)?, &trusted.0);
    let mut patch = opened.map_err(|why| invalid(format!("{} is not trusted: {why}", patch.display())))?;
    let first = Hooks::default().canceled(hooks.cancel_hook());
    let (run, probed) = probe_bundle(options, Some(&options.bundle), first)?;
    let stop =
        probed.stop.ok_or_else(|| invalid("this program reaches its save here, so it needs no patch"))?;
    let stuck = probed.stuck.filter(|stuck| stuck.lost().is_ok());
    let stuck = stuck.ok_or_else(|| invalid(format!("no patch helps this program here: {}", stop.reason)))?;
    let (options, prior) = run.set_up();
    let mut page = HeldPage::new(stuck, options, prior, None);
    page.actions_left = patch.changes.len();
    let note = format!("from a patch that {} signed", patch.key_id);
    let mut follow = |stuck: &Stuck, offers: &[Offer]| {
        Ok(choose(&mut patch.changes, patch.salt, &stuck.lost()?.target, offers))
    };
    page.repair_by(&mut follow, store, Source::FleetPatch, &note, hooks)
}
