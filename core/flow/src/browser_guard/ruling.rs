//! Takes each request that may be the save through the life of a guarded save.

use super::BrowserGuardOptions;
use super::config::Config;
use super::log::Log;
use super::sending::{Sent, in_doubt, observe, send};
use super::store::{AGENT, StoreWatch};
use crate::Verifier;
use crate::error::{Result, invalid, unavailable};
use crate::guard::{
    Commit, Guard, GuardOptions, GuardVerdict, GuardedSave, Observation, Refusal, Task, what_to_do,
};
use oaf_engine::guard::browser::{Directory, Examiner, Kind};
use oaf_model::report::Verdict;
use oaf_web::{Block, Outgoing, Sentry, Sorted};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const UNATTRIBUTED: &str = "write_unattributed";
const WAITING: &str = "save_waiting_for_person";
/// After one of these, trying again would get round what a person has to look at.
const FINAL: [&str; 6] = [
    "already_saved",
    "already_committed",
    "needs_reconciliation",
    "record_changed",
    "already_there",
    "declined",
];

pub(super) struct Referee<'a> {
    config: &'a Config,
    task: &'a Task,
    tell: &'a dyn Fn(&str),
    saves: GuardedSave,
    store: StoreWatch,
    examiner: Examiner,
    /// Begun when we attach, so that it notices a change to the record while the form is open.
    guard: Option<Guard>,
    /// Only observing: what reads the save back, and its folder.
    observer: Option<(Verifier, PathBuf)>,
    sending: Option<JoinHandle<Sent>>,
    has_sent: bool,
    /// Why no further save can pass.
    closed: Option<Refusal>,
    may_ask: bool,
    awaits_answer: bool,
    log: Log,
}

impl<'a> Referee<'a> {
    /// Finds every fault of the set-up. It writes nothing but the ledger.
    pub fn new(
        config: &'a Config,
        task: &'a Task,
        out: &Path,
        given: &BrowserGuardOptions,
        tell: &'a dyn Fn(&str),
    ) -> Result<Self> {
        let ledger =
            given.ledger.clone().map_or_else(oaf_store::ledger::default_path, Ok).map_err(invalid)?;
        let mut options = GuardOptions::new(out.join("guard"));
        (options.approval, options.ledger) = (config.approval, Some(ledger.clone()));
        options.grant.clone_from(&given.grant);
        let saves = GuardedSave::new(&config.verify, &options).map_err(invalid)?;
        let mut may_ask = false;
        if !config.observe_only {
            let unanswerable = |refusal: Refusal| invalid(refusal.message);
            may_ask = saves.needs_signed_answer(task).map_err(unanswerable)?;
            saves.check_approvers(AGENT).map_err(unanswerable)?.iter().for_each(|warning| tell(warning));
        }
        config.warnings.iter().for_each(|warning| tell(warning));
        Ok(Self {
            store: StoreWatch::new(config, task, &ledger)?,
            examiner: Examiner::new(
                config.rules(task),
                Directory::new(&task.record, &config.allow_text, &[], &[]),
            ),
            log: Log::new(config, task, out),
            config,
            task,
            tell,
            saves,
            guard: None,
            observer: None,
            sending: None,
            has_sent: false,
            closed: None,
            may_ask,
            awaits_answer: false,
        })
    }

    /// Reads the store as it is before the agent begins. One that is down is tried again at the save.
    pub fn open(&mut self) -> Result<()> {
        oaf_store::files::create_dir(&self.log.out)
            .map_err(|why| unavailable(format!("cannot make {}: {why}", self.log.out.display())))?;
        self.look_at_the_store();
        if self.config.observe_only {
            let dir = self.log.out.join("guard").join(format!("observe-{}", self.task.id()));
            let mut verifier = Verifier::new(&self.config.verify, None)?;
            verifier.capture_baseline(&self.task.params(), dir.join("baseline.json"))?;
            self.observer = Some((verifier, dir));
            self.closed = self.store.has_had_its_permit(self.task).then(|| Refusal::new("already_saved", ""));
        } else if let Err(refusal) = self.begun().map(|guard| self.guard = Some(guard)) {
            (self.tell)(&format!("{}: {}", refusal.code, refusal.message));
        }
        Ok(())
    }

    fn look_at_the_store(&mut self) {
        if let Some(directory) = self.store.begin(self.config, self.task) {
            self.examiner.learn(directory);
        }
    }

    /// The screen is judged for each request, before the guard hears of it.
    fn begun(&mut self) -> std::result::Result<Guard, Refusal> {
        let record = Vec::from_iter(self.task.record.values().map(String::as_str)).join("\n");
        let guard = self.guard.take().map_or_else(|| self.saves.begin(self.task, &record, AGENT), Ok);
        guard.inspect_err(|refusal| self.close_if_final(refusal))
    }

    fn close_if_final(&mut self, refusal: &Refusal) {
        if FINAL.contains(&refusal.code) {
            self.closed = Some(refusal.clone());
        }
    }

    pub fn rule(&mut self, mut sorted: Sorted) {
        let held = Instant::now();
        self.log.count(&sorted);
        let Some(outgoing) = sorted.outgoing.take() else { return };
        let examined = match sorted.kind {
            Kind::Save => self.examine(&sorted, &outgoing),
            Kind::OtherOrigin => Err(Refusal::new(
                "other_origin",
                "the request writes to another site than the app, and is not listed under not_saves",
            )),
            _ => {
                Err(Refusal::new("egress_origin_not_declared", "the site is not listed under allow_origins"))
            }
        };
        if self.config.observe_only {
            let is_the_save =
                sorted.kind == Kind::Save && !examined.as_ref().is_err_and(|why| why.code == UNATTRIBUTED);
            self.log.ruled(&sorted, examined.err().as_ref(), held.elapsed());
            if let Some((verifier, dir)) = self.observer.take_if(|_| is_the_save) {
                let task = self.task.clone();
                self.start_sending(move || observe(outgoing, verifier, &dir, &task));
            }
            return;
        }
        match examined.and_then(|seen| self.permit(&seen, &outgoing)) {
            Ok(guard) => {
                self.log.ruled(&sorted, None, held.elapsed());
                self.start_sending(move || send(outgoing, guard));
            }
            Err(refusal) => {
                outgoing.refuse(&block(refusal.clone()));
                self.log.ruled(&sorted, Some(&refusal), held.elapsed());
            }
        }
    }

    fn examine(&mut self, sorted: &Sorted, outgoing: &Outgoing) -> std::result::Result<String, Refusal> {
        let spent = || Refusal::new("already_committed", "this task's save has been sent already");
        let closed = self.closed.clone().or_else(|| self.has_sent.then(spent));
        if let Some(closed) = closed {
            let is_another_write = self.examiner.is_unrelated(&sorted.request);
            return Err(if is_another_write {
                Refusal::new(UNATTRIBUTED, "the request is not the task's save")
            } else {
                closed
            });
        }
        self.look_at_the_store();
        self.examiner
            .examine(&sorted.request, &outgoing.sights())
            .map_err(|why| Refusal::new(why.code, why.message))
    }

    fn permit(&mut self, seen: &str, outgoing: &Outgoing) -> std::result::Result<Guard, Refusal> {
        let mut guard = self.begun()?;
        let mut observation = Observation::of(seen);
        let was_asked = guard.pending().is_some();
        if self.may_ask && !was_asked {
            observation.screenshot_png = outgoing.picture().unwrap_or_default();
        }
        match guard.commit(&observation) {
            Ok(Commit::Go) => Ok(guard),
            Ok(Commit::Waiting(pending)) => {
                if !was_asked {
                    (self.tell)(&format!(
                        "a save waits for a person, who answers with: openadapt-flow approver answer {}",
                        pending.run_dir.display()
                    ));
                }
                (self.guard, self.awaits_answer) = (Some(guard), true);
                Err(Refusal::new(WAITING, "a person must approve this save first"))
            }
            Err(refusal) => {
                self.close_if_final(&refusal);
                self.guard =
                    Some(guard).filter(|guard| matches!(guard.state(), "begun" | "waiting_for_approval"));
                Err(refusal)
            }
        }
    }

    /// On a thread of its own, so that a second submit is refused at once.
    fn start_sending(&mut self, work: impl FnOnce() -> Sent + Send + 'static) {
        (self.has_sent, self.sending) = (true, Some(std::thread::spawn(work)));
    }

    /// Takes note of a read-back that has ended, or of a person's answer.
    pub fn tend(&mut self, sentry: &Sentry) {
        if self.awaits_answer && self.guard.as_ref().is_none_or(|guard| guard.wait_for_answer(Duration::ZERO))
        {
            self.awaits_answer = false;
            if self.guard.is_some() {
                sentry.announce("OpenAdapt: the request for approval is answered. Send the same save again.");
                (self.tell)("the request is answered; the agent must send the same save again");
            }
        }
        let Some(sending) = self.sending.take_if(|sending| sending.is_finished()) else { return };
        match sending.join().unwrap_or_else(|_| in_doubt()) {
            Sent::Not(why) => {
                self.has_sent = false;
                self.log.not_sent(why);
            }
            Sent::Judged { verdict, write_is_right, receipt, read_back } => {
                let next = what_to_do(verdict, write_is_right);
                self.log.read_back(verdict, next, receipt, read_back);
                if verdict == GuardVerdict::Verified {
                    self.closed = Some(Refusal::new("already_saved", "this task has been saved"));
                } else if !self.config.observe_only {
                    sentry.announce(&format!("OpenAdapt read the record back. {next}"));
                }
            }
        }
    }

    pub fn is_saving(&self) -> bool {
        self.sending.is_some()
    }

    pub fn has_a_verdict(&self) -> bool {
        self.log.summary.verdict.is_some()
    }

    /// Frees a task that was not saved, and accounts for all that changed in the store meanwhile.
    pub fn close(mut self) -> Log {
        if let Some(mut guard) = self.guard.take() {
            let _ = guard.withdraw();
        }
        let Some(judgement) = self.store.judge(if self.has_sent { self.task.id() } else { "" }) else {
            self.log
                .summary
                .notes
                .push("the store could not be compared with its state at the start".to_owned());
            return self.log;
        };
        let is_unseen = !self.has_sent && judgement.write_is_right;
        let is_spoilt = self.log.is_verified()
            && (judgement.verdict == Verdict::Refuted || !judgement.unexpected.is_empty());
        self.log.summary.unexplained_changes =
            judgement.unexpected.len().max(usize::from(is_unseen || is_spoilt));
        if is_unseen {
            let next = "The task's entry reached the store by a way that the guard did not see. Do not save again; check the record.";
            self.log.judge(GuardVerdict::ReconciliationRequired, next);
        } else if is_spoilt {
            self.log.judge(GuardVerdict::Refuted, what_to_do(GuardVerdict::Refuted, true));
        }
        self.log
    }
}

fn block(Refusal { code, message }: Refusal) -> Block {
    let what_to_do = match code {
        WAITING => "Nothing was sent to the app. When a person has approved it, send the same save again.",
        "identity_mismatch" | "identity_unreadable" | "record_mismatch" => {
            "Nothing was sent to the app. Open the task's record afresh and save there, or stop and tell a person."
        }
        "value_mismatch" => "Nothing was sent to the app. Enter the task's values, and save again.",
        "screen_changed" => {
            "Nothing was sent to the app. It is not the save that was approved; sending it again asks anew."
        }
        _ => "This request was not sent to the app. Do not try it again; tell a person.",
    };
    Block { code, message, what_to_do }
}
