//! One attempt at a run, on its own thread: from its turn at a browser to its stored result.

use super::{Order, REFUSAL_FILE, Service, Source};
use crate::approvals::{Approval, Nobody};
use crate::book::{Owned, Record};
use crate::contract::{Ending, Reason};
use crate::engine;
use crate::results::shows_unsaved;
use crate::sandbox::Sandbox;
use oaf_model::report::Report;
use oaf_store::files;
use openadapt_flow::{ErrorKind, Gate, Hooks, Params, Progress};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

impl Service {
    /// Lends a browser, and holds `work` to the time limit. `None` if its turn does not come in time.
    /// While it waits for a person's yes, its time stands still and another run may take its turn.
    pub fn with_a_browser<T>(&self, approval: Approval, work: impl FnOnce(Hooks<'_>) -> T) -> Option<T> {
        let (spent, since) = (Cell::new(Duration::ZERO), Cell::new(Some(Instant::now())));
        let elapsed = || spent.get() + since.get().map_or(Duration::ZERO, |since| since.elapsed());
        let canceled = || self.closing.is_set() || elapsed() > self.options.timeout;
        let mut loan = self.browsers.borrow(&canceled)?;
        let aside = Cell::new(None);
        let mut progress = |event: Progress<'_>| {
            let is_waiting = matches!(event, Progress::AwaitingAnswer);
            spent.set(elapsed());
            since.set((!is_waiting).then(Instant::now));
            aside.set(is_waiting.then(|| self.browsers.set_aside()));
        };
        let mut nobody = Nobody;
        let hooks = Hooks::default().browser(&mut loan.browser).canceled(&canceled).progress(&mut progress);
        Some(work(if approval == Approval::NobodyToAsk { hooks.approver(&mut nobody) } else { hooks }))
    }

    pub(super) fn work(&self, mut owned: Owned, order: &Order, params: Params) {
        let attempt = AssertUnwindSafe(|| self.attempt(&owned.record, order, &params));
        let (mut ending, read_again) =
            catch_unwind(attempt).unwrap_or((Reason::ResultUnreadable.into(), true));
        match &self.source {
            Source::Sandbox(sandbox) => ending = sandbox.mark(ending, &params),
            Source::Bundles(_) => owned.record.read_again = read_again,
        }
        if let Err(why) = self.book.finish(owned, &ending) {
            self.broken(why);
        }
    }

    /// With the ending comes whether sending the request again could settle a doubt.
    fn attempt(&self, record: &Record, order: &Order, params: &Params) -> (Ending, bool) {
        if matches!(&self.source, Source::Sandbox(sandbox) if sandbox.simulated) {
            return (Sandbox::simulate(params), false);
        }
        let ran = self
            .with_a_browser(self.approval(&order.entry), |hooks| self.execute(record, order, params, hooks));
        let refused = match ran.unwrap_or_else(|| Err(Reason::Canceled.into())) {
            Ok(report) => {
                return (
                    engine::ending(&report, &self.runs_dir, record.run_id()),
                    engine::lacks_a_verdict(&report),
                );
            }
            Err(refused) => refused,
        };
        // This call sent nothing, but an earlier one under the same id may have.
        let is_known =
            self.production().is_none() || record.subject.request_id.is_none() || shows_unsaved(record);
        if is_known || refused.reason == Reason::RequestIdConflict {
            (refused, !is_known)
        } else {
            (Reason::SaveNotConfirmed.into(), true)
        }
    }

    fn execute(
        &self,
        record: &Record,
        order: &Order,
        params: &Params,
        hooks: Hooks<'_>,
    ) -> Result<Report, Ending> {
        let mut options = self.production().map(|production| production.run.clone()).unwrap_or_default();
        options.params.clone_from(params);
        options.request_id.clone_from(&order.request_id);
        options.run_dir = Some(self.runs_dir.join(record.run_id()));
        (options.approval_mode, options.headed) = (Some(order.entry.approval_mode), self.options.headed);
        if let Source::Sandbox(sandbox) = &self.source {
            let ran = sandbox.run(options, hooks);
            return ran.map_err(|why| self.note_refusal(record, &why, Reason::PlatformError.into()));
        }
        if let Ok(workflow) = &order.entry.workflow {
            // The card describes the bundle as it was when the server started.
            options.pin_digest = Some(workflow.digest().to_owned());
            for (name, recorded) in workflow.params.iter().filter(|_| !self.requires_all_inputs()) {
                options.params.entry(name.clone()).or_insert_with(|| recorded.clone());
            }
        }
        options.bundle.clone_from(&order.entry.dir);
        options.url = order.url.clone().or(options.url);
        options.ledger = record.ledger.as_ref().map(|ledger| ledger.path.clone());
        self.execute_and_hold(options, &order.entry, record.run_id(), hooks).map_err(|why| {
            let ending = match why.kind() {
                ErrorKind::Refused => Reason::RequestIdConflict.into(),
                ErrorKind::Invalid => Ending::from(Reason::NotReadyToRun)
                    .with("failed_checks", [why.gate().map_or("other", Gate::code)]),
                _ => Reason::PlatformError.into(),
            };
            if order.entry.is_encrypted() {
                // It fails only with no key, and then the cause is that alone.
                let _ = oaf_store::vault::protect(&self.runs_dir.join(record.run_id()));
            }
            self.note_refusal(record, &why, ending)
        })
    }

    /// The cause may name a value, and a client keeps the server's log, so it goes in the run's folder.
    fn note_refusal(&self, record: &Record, why: &dyn std::fmt::Display, ending: Ending) -> Ending {
        let path = self.runs_dir.join(record.run_id()).join(REFUSAL_FILE);
        let kept = files::create_dir(files::parent(&path))
            .and_then(|()| files::replace(&path, format!("{why}\n").as_bytes()));
        let cause = kept.map_or_else(
            |why| format!("its folder cannot be written: {why}"),
            |()| format!("see {}", path.display()),
        );
        (self.options.log)(&format!("{} did not begin; {cause}", record.run_id()));
        ending
    }
}
