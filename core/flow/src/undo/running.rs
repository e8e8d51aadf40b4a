//! Running an approved undo, as an ordinary run of a program that is aimed at the rows of one save.

use super::approval::FORMAT;
use super::offer::{RESULT, histories};
use super::{Offer, UndoResult, Undos};
use crate::error::{Result, invalid, unavailable};
use crate::{ApprovalOptions, Hooks, Run, RunOptions, clock, files};
use oaf_engine::ports::{Approver, Ledger, Proposal};
use oaf_engine::run::Progress;
use oaf_engine::save::{Attempt, Standing};
use oaf_engine::undo;
use oaf_model::config::{ApprovalMode, Profile};
use oaf_model::parse;
use oaf_model::report::Outcome;
use oaf_store::bundle;
use oaf_store::files::{Lock, cannot};
use serde_json::json;

/// What the caller brings. The rest is as it was in the run.
#[derive(Default)]
#[non_exhaustive]
pub struct Setting<'a> {
    /// Its `config`, `url`, `headed`, `source`, `approvals`, `session` and `browser_*` count.
    pub options: RunOptions,
    pub progress: Option<&'a mut dyn FnMut(Progress<'_>)>,
    pub canceled: Option<&'a dyn Fn() -> bool>,
}

/// The person has said yes already.
struct Approved;

impl Approver for Approved {
    fn approve(&mut self, _: &Proposal) -> bool {
        true
    }
}

impl Undos {
    /// An error means that nothing was written. Once its save may have left, this only reads back.
    pub fn run(&mut self, undo_id: &str, setting: Setting<'_>) -> Result<UndoResult> {
        let offer = self.offer(undo_id)?;
        let _turn = self.take_turn(&offer)?;
        // Otherwise a run that stopped halfway could go on, and build on the save that is being taken back.
        let mut ledger = self.manifest.open_ledger()?;
        Attempt::adopt(&mut ledger, &self.manifest.request_id).map_err(invalid)?;
        if histories(&mut ledger, &self.manifest, &self.task)? != self.histories {
            return Err(invalid("the run has gone on just now; look at it again with `undo list`"));
        }
        let folder = self.folder(&offer);
        let request_id = self.request_id(offer.save);
        let history = self.ledger.history(&request_id).map_err(unavailable)?;
        let standing = Standing::of(&history);
        let mut options = self.options(&offer, &setting.options);
        let mut result = UndoResult {
            undo_format: FORMAT,
            undo_id: offer.undo_id.clone(),
            undoes: offer.undoes.clone(),
            offer_digest: offer.offer_digest.clone(),
            started_at: clock::now(),
            ..UndoResult::default()
        };
        if standing.intent.is_some() {
            let claim = files::read(&folder.join("claim.json"), parse::file::<UndoResult>).ok();
            let is_told = offer.result.as_ref().is_some_and(UndoResult::is_verified);
            // Another undo of this save, or this one from another folder, has a program of its own.
            let is_ours = std::path::Path::new(standing.run_dir).ends_with(format!("{undo_id}/run"));
            result = claim.filter(|_| is_ours && !is_told).ok_or_else(|| {
                invalid(format!("the undo of {} has already run; see {}", offer.undoes, standing.run_dir))
            })?;
            // It may have landed late, or a person may have put it right.
            let mut sent = Attempt::adopt(&mut ledger, &request_id).map_err(invalid)?;
            sent.reopen(&mut ledger).map_err(unavailable)?;
            sent.close(&mut ledger);
        } else {
            result.approver = self.approver(&offer, &setting.options.approvals)?;
            self.write_program(&offer, &options)?;
            self.keep(&offer, "claim.json", &claim(&result, &request_id))?;
        }
        (options.bundle, options.config) = (folder.join("program"), None);
        options.params = bundle::read(&options.bundle).map_err(invalid)?.workflow.params;

        let (mut approved, mut progress) = (Approved, setting.progress);
        let mut tell = |event: Progress<'_>| progress.iter_mut().for_each(|tell| tell(event));
        let hooks = Hooks::default().approver(&mut approved).progress(&mut tell);
        let ran = Run::prepare(&options)?.execute(hooks.canceled(setting.canceled.unwrap_or(&|| false)))?;
        let history = self.ledger.history(&request_id).unwrap_or_default();
        let findings = Standing::of(&history).judgement.into_iter().flat_map(|judgement| &judgement.effects);
        let result = UndoResult {
            status: if ran.outcome() == Outcome::Verified { "verified" } else { "not_verified" }.to_owned(),
            reason: ran.summary().to_owned(),
            finished_at: clock::now(),
            undo_run_dir: absolute(ran.run_dir()),
            transaction_outcome: ran.outcome().as_str().to_owned(),
            effect_results: findings
                .map(|finding| format!("{}: {}", finding.claim, finding.reason))
                .collect(),
            ..result
        };
        // What happened to the record stands whether or not this can be written.
        let unkept = self.keep(&offer, RESULT, &result).err().map(|why| format!(" ({why})"));
        Ok(UndoResult { reason: result.reason.clone() + &unkept.unwrap_or_default(), ..result })
    }

    /// Only spares a rival the work. The ledger is what keeps it from saving twice.
    fn take_turn(&self, offer: &Offer) -> Result<Lock> {
        let folder = self.folder(offer);
        let lock = oaf_store::files::create_dir(&folder).and_then(|()| Lock::try_take(&folder.join(".lock")));
        let lock = lock.map_err(cannot("write to", &folder)).map_err(invalid)?;
        lock.ok_or_else(|| invalid("another process is running this undo; `undo list` will show its result"))
    }

    fn options(&self, offer: &Offer, given: &RunOptions) -> RunOptions {
        let (given, own) = (given.clone(), self.manifest.options(&self.folder(offer).join("run")));
        RunOptions {
            bundle: self.bundle.clone(),
            request_id: Some(self.request_id(offer.save)),
            config: given.config.or(own.config),
            url: given.url.or(own.url),
            source: if given.source == Default::default() { own.source } else { given.source },
            headed: given.headed,
            session: given.session.or(own.session),
            browser_cdp_endpoint: given.browser_cdp_endpoint.or(own.browser_cdp_endpoint),
            browser_page_url: given.browser_page_url.or(own.browser_page_url),
            replay: false,
            profile: Some(Profile::Standard),
            // So whoever resumes the undo's own run is asked again.
            approval_mode: Some(ApprovalMode::EachItem),
            approvals: ApprovalOptions::default(),
            ..own
        }
    }

    /// Finds the save's rows in the store, and writes the program that is aimed at them.
    fn write_program(&mut self, offer: &Offer, options: &RunOptions) -> Result<()> {
        let config = options.config.clone().unwrap_or_else(|| self.bundle.join(bundle::DEPLOY));
        let (mut deployment, _) = files::read(&config, parse::deployment)?;
        // The pin is of the bundle that declares the undo, and not of the program made from it.
        if let Some(pinned) = deployment.bundle_digest.take().filter(|pinned| pinned != self.task.digest()) {
            return Err(invalid(format!(
                "this bundle's digest is {}, not the pinned {pinned}",
                self.task.digest()
            )));
        }
        let standing = Standing::of(&self.histories[offer.save]);
        let mut written = undo::written(&standing).unwrap_or_default();
        let adds = written.effects.iter().any(|effect| effect.count_new_only);
        for (later, history) in self.histories.iter().enumerate().skip(offer.save + 1) {
            let undone = self.ledger.history(&self.request_id(later)).map_err(unavailable)?;
            undo::allow_states(&mut written, Standing::of(&undone).credited);
            // Putting a field back would lose what a later save wrote there, but a new row is all the run's own.
            undo::allow_states(&mut written, if adds { Standing::of(history).credited } else { &[] });
        }
        let mut wanted = deployment.effects.clone();
        options.source.apply(&mut wanted);
        if written.effects.iter().all(|effect| !effect.table.is_empty()) {
            (wanted.sql_query, wanted.sql_query_params) = Default::default();
        }
        let mut source = files::open_source(&wanted)?;
        if standing.intent.is_some_and(|intent| intent.store != source.identity()) {
            return Err(invalid("the run saved to another record source than this; give its own --config"));
        }
        let rows = undo::untouched_rows(&written, source.as_mut(), &self.params)
            .map_err(|stop| invalid(stop.reason))?;
        let program = undo::aim(&self.task, self.undo(&offer.undo_id)?, &offer.values, written, &rows);
        let encrypted = oaf_store::vault::is_sealed(&self.bundle);
        bundle::write_as(&self.folder(offer).join("program"), &program, &deployment, encrypted)
            .map(drop)
            .map_err(invalid)
    }
}

fn claim(begun: &UndoResult, request_id: &str) -> serde_json::Value {
    let UndoResult { undo_format, undo_id, undoes, approver, offer_digest, started_at, .. } = begun;
    json!({
        "undo_format": undo_format, "undo_id": undo_id, "undoes": undoes, "approver": approver,
        "offer_digest": offer_digest, "started_at": started_at, "request_id": request_id,
    })
}

fn absolute(path: &std::path::Path) -> String {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).display().to_string()
}
