//! The life of a save. Every path that can write goes through an [`Attempt`]:
//!
//! 1. [`Attempt::open`] reserves the request id with a fingerprint of the program and its inputs.
//! 2. The caller observes the record and the form,
//! 3. asks the approver,
//! 4. reads the baseline with [`Attempt::prepare`], and observes again.
//! 5. [`Attempt::commit`] makes the intent and baseline durable. Only this yields a [`SavePermit`].
//! 6. The permit is spent on one input, and [`Attempt::delivered`] notes what became of it.
//! 7. [`Attempt::read_back`] judges the store and records the verdict.
//!
//! Why it cannot save twice: `commit` appends to the ledger only if this attempt's reservation is
//! still the request's newest entry, and `open` reserves only while no intent stands. An intent
//! stands until a `NotSent` proves that nothing left, or a person finds so once its owner is gone.

mod by_hand;
mod read_back;
mod settle;
mod standing;

pub use by_hand::{Outset, Sought, outset_name};
pub use read_back::{Pace, Store};
pub use standing::Standing;

use crate::fence::Demand;
use crate::judge::{Baseline, Check};
use crate::ports::{Ledger, LedgerError, Reading, SourceError};
use crate::text::quoted;
use oaf_model::ledger::{Delivery, Entry, Intent, Logged, Reached};
use oaf_model::report::{Stop, StopKind};
use std::time::Duration;

/// Leave to send one save. Not `Clone`; only [`Attempt::commit`] makes one.
#[derive(Debug)]
pub struct SavePermit {
    demands: Vec<Demand>,
}

impl SavePermit {
    pub(crate) fn into_demands(self) -> Vec<Demand> {
        self.demands
    }

    /// A permit with no intent behind it, for the tests of a surface. A release build has none.
    #[cfg(any(test, debug_assertions))]
    pub fn for_test(demands: Vec<Demand>) -> Self {
        Self { demands }
    }
}

/// What a caller asks the ledger for.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    pub request_id: String,
    /// We made the id up, so a repeat of the request would come under another one.
    pub generated: bool,
    /// The program and its inputs. Only a keyed hash of this is stored.
    pub inputs: Vec<u8>,
    pub app: String,
    /// The record source's identity, or empty.
    pub store: String,
    pub run_dir: String,
    /// How long to wait for a live owner of the same id.
    pub wait: Duration,
    /// How many more saves the program makes after this one.
    pub later_saves: usize,
}

/// The ledger's name for a program's save, counting from 1 at `first`: a request id, or an earlier save's name.
pub fn save_id(first: &str, number: usize) -> String {
    match split_save_id(first) {
        _ if number < 2 => first.to_owned(),
        (request_id, at) => format!("{request_id}\u{1f}{}", at.saturating_add(number - 1)),
    }
}

/// The request id and the save's number. No caller's id has a control character.
pub fn split_save_id(save: &str) -> (&str, usize) {
    let later =
        save.rsplit_once('\u{1f}').and_then(|(request_id, number)| Some((request_id, number.parse().ok()?)));
    later.unwrap_or((save, 1))
}

/// The request id of a save's undo. There is one, so that two undos of the same save cannot both run.
pub fn undo_id(request_id: &str, number: usize) -> String {
    format!("undo-{:.32}", oaf_model::canon::sha256(save_id(request_id, number)))
}

/// The first of a request's first `saves` for which an undo may have left.
pub fn undone_save(
    ledger: &mut dyn Ledger,
    request_id: &str,
    saves: usize,
) -> Result<Option<usize>, LedgerError> {
    for number in 1..=saves {
        if Standing::of(&ledger.history(&undo_id(request_id, number))?).intent.is_some() {
            return Ok(Some(number));
        }
    }
    Ok(None)
}

/// Why an attempt did not begin. Nothing was written by this call.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("request id {} was already used with another program or other inputs; give a new entry a new id", quoted(.0))]
    OtherInputs(String),
    #[error("request id {} was already saved against another app or record source; give a new entry a new id", quoted(.0))]
    OtherApp(String),
    #[error("request id {} is still being run by another process; ask again when that has ended", quoted(.0))]
    Busy(String),
    #[error(
        "an earlier run with the same inputs is unsettled and may have saved. Run again with --request-id {0} to see \
         its result. If you have looked in the app and the entry is missing, give a new --request-id"
    )]
    Unsettled(String),
    #[error("the ledger cannot be used: {0}")]
    Ledger(#[from] LedgerError),
}

/// A read of the store made for an intent.
pub struct Prepared {
    pub reading: Reading,
    intent: Intent,
    baseline: Option<Baseline>,
}

/// One process's dealings with one request id.
#[derive(Debug)]
pub struct Attempt {
    claim: Claim,
    history: Vec<Logged>,
    /// This process reserved the id, rather than finding a save already under it.
    fresh: bool,
    is_plain: bool,
    /// An earlier attempt got as far as an earlier child of the same program.
    follows_a_retry: bool,
}

impl Attempt {
    /// Takes the request id. The caller gives it back with [`Attempt::close`].
    pub fn open(ledger: &mut dyn Ledger, claim: Claim) -> Result<Self, Refusal> {
        Self::take(ledger, claim, false)
    }

    /// Like [`Attempt::open`], but the inputs may differ from those of an attempt that saved nothing.
    pub fn open_corrected(ledger: &mut dyn Ledger, claim: Claim) -> Result<Self, Refusal> {
        Self::take(ledger, claim, true)
    }

    /// Takes the id of a later save of the same request.
    pub fn open_later(&self, ledger: &mut dyn Ledger, number: usize) -> Result<Self, Refusal> {
        self.ahead(number, self.claim.app.clone(), self.claim.store.clone()).take_up(ledger)
    }

    /// A later child's first save, on its own app and store. It holds nothing and can commit nothing.
    pub fn ahead(&self, number: usize, app: String, store: String) -> Self {
        let request_id = save_id(&self.claim.request_id, number);
        let inputs = [self.claim.inputs.as_slice(), &number.to_be_bytes()].concat();
        Self {
            claim: Claim { request_id, inputs, app, store, generated: false, ..self.claim.clone() },
            history: Vec::new(),
            fresh: true,
            is_plain: self.is_plain,
            follows_a_retry: self.came_back(),
        }
    }

    /// A probe's. It has no request id, and so can commit nothing.
    pub(crate) fn unreserved() -> Self {
        Self {
            claim: Claim::default(),
            history: Vec::new(),
            fresh: true,
            is_plain: false,
            follows_a_retry: false,
        }
    }

    /// Takes the id of what [`Attempt::ahead`] gave.
    pub fn take_up(self, ledger: &mut dyn Ledger) -> Result<Self, Refusal> {
        Ok(Self {
            is_plain: self.is_plain,
            follows_a_retry: self.follows_a_retry,
            ..Self::open(ledger, self.claim)?
        })
    }

    fn take(ledger: &mut dyn Ledger, claim: Claim, may_correct: bool) -> Result<Self, Refusal> {
        if !ledger.hold(&claim.request_id, claim.wait)? {
            return Err(Refusal::Busy(claim.request_id));
        }
        let mut attempt =
            Self { claim, history: Vec::new(), fresh: false, is_plain: false, follows_a_retry: false };
        match attempt.reserve(ledger, may_correct) {
            Ok(()) => Ok(attempt),
            Err(refusal) => {
                attempt.close(ledger);
                Err(refusal)
            }
        }
    }

    fn reserve(&mut self, ledger: &mut dyn Ledger, may_correct: bool) -> Result<(), Refusal> {
        let id = self.claim.request_id.clone();
        let fingerprint = ledger.fingerprint(&self.claim.inputs);
        self.history = ledger.history(&id)?;
        let standing = self.standing();
        let binding = !may_correct || standing.intent.is_some();
        if binding && standing.fingerprint.is_some_and(|earlier| earlier != fingerprint) {
            return Err(Refusal::OtherInputs(id));
        }
        if standing.is_skipped() {
            return Ok(());
        }
        if let Some(intent) = standing.intent {
            let same_place = intent.app == self.claim.app && intent.store == self.claim.store;
            return if same_place { Ok(()) } else { Err(Refusal::OtherApp(id)) };
        }
        self.append(
            ledger,
            Entry::Reserved { fingerprint: fingerprint.clone(), run_dir: self.claim.run_dir.clone() },
            None,
        )?;
        self.fresh = true;
        // Reserved first, so that of two such runs starting together the later one sees the earlier.
        if self.claim.generated {
            for earlier in ledger.requests_like(&fingerprint)?.into_iter().take_while(|other| *other != id) {
                let live = ledger.is_held(&earlier)?;
                let first = ledger.history(&earlier)?;
                let last = ledger.history(&save_id(&earlier, 1 + self.claim.later_saves))?;
                let half_done = Standing::of(&first).intent.is_some() && !Standing::of(&last).is_complete();
                if half_done || Standing::of(&first).is_unsettled(live) {
                    let refusal = Refusal::Unsettled(earlier);
                    self.stop(ledger, Stop::new(StopKind::Canceled, refusal.to_string()));
                    return Err(refusal);
                }
            }
        }
        Ok(())
    }

    pub fn close(&self, ledger: &mut dyn Ledger) {
        ledger.release(&self.claim.request_id);
    }

    pub fn request_id(&self) -> &str {
        &self.claim.request_id
    }

    /// False when an earlier attempt already let a save out, so that only reading back is left.
    pub fn is_fresh(&self) -> bool {
        self.fresh
    }

    /// Whether an earlier attempt had this id.
    pub fn is_a_retry(&self) -> bool {
        self.history.iter().filter(|logged| matches!(logged.entry, Entry::Reserved { .. })).count() > 1
    }

    /// Whether the request was tried before, so that a person may have made its entry since.
    pub fn came_back(&self) -> bool {
        self.follows_a_retry || self.is_a_retry() || !self.fresh
    }

    pub fn standing(&self) -> Standing<'_> {
        Standing::of(&self.history)
    }

    /// Reads the baseline for `check`. With no store the save will go unchecked.
    pub fn prepare(
        &self,
        ledger: &mut dyn Ledger,
        step_id: &str,
        check: &Check,
        store: Option<&mut Store>,
    ) -> Result<Prepared, Stop> {
        let mut intent = Intent {
            step_id: step_id.to_owned(),
            app: self.claim.app.clone(),
            store: self.claim.store.clone(),
            ..Intent::default()
        };
        let Some(store) = store.filter(|_| !check.effects.is_empty()) else {
            return Ok(Prepared { reading: Reading::default(), intent, baseline: None });
        };
        intent.since = ledger.head().map_err(ledger_stop)?;
        intent.at_ms = store.clock.unix_ms();
        let reading = store.read(check).map_err(source_stop)?;
        store.source.note_baseline(&reading);
        let baseline = check.baseline(&reading);
        (intent.known_rows, intent.replaced) = (baseline.known_rows(), check.replaced(&reading));
        (intent.effects, intent.audit) = (check.effects.clone(), check.audit.clone());
        Ok(Prepared { reading, intent, baseline: Some(baseline) })
    }

    pub fn commit(
        &mut self,
        ledger: &mut dyn Ledger,
        prepared: Prepared,
        demands: Vec<Demand>,
    ) -> Result<SavePermit, Stop> {
        if !matches!(self.history.last(), Some(Logged { entry: Entry::Reserved { .. }, .. })) {
            return Err(Stop::new(StopKind::Platform, "this attempt has already saved or stopped"));
        }
        let baseline = prepared.baseline.map(|baseline| baseline.to_bytes());
        self.append(ledger, Entry::Intent { intent: Box::new(prepared.intent) }, baseline.as_deref())
            .map_err(ledger_stop)?;
        Ok(SavePermit { demands })
    }

    pub fn delivered(&mut self, ledger: &mut dyn Ledger, delivery: Delivery) {
        self.note(ledger, Entry::Delivered { delivery });
    }

    pub fn reached(&mut self, ledger: &mut dyn Ledger, reached: Reached) {
        self.note(ledger, Entry::Reached { reached: Box::new(reached) });
    }

    /// Ends an attempt that has no intent. If another has taken the id over, its entries speak instead.
    pub fn stop(&mut self, ledger: &mut dyn Ledger, stop: Stop) {
        if self.standing().intent.is_none() {
            self.note(ledger, Entry::Stopped { stop });
        }
    }

    /// Ends an attempt that has nothing to read back.
    pub fn finish(&mut self, ledger: &mut dyn Ledger) {
        self.note(ledger, Entry::Finished);
    }

    fn append(
        &mut self,
        ledger: &mut dyn Ledger,
        entry: Entry,
        baseline: Option<&[u8]>,
    ) -> Result<(), LedgerError> {
        let position = ledger.append(&self.claim.request_id, self.position(), &entry, baseline)?;
        self.history.push(Logged { position, entry });
        Ok(())
    }

    /// Appends a fact that holds whether or not the ledger takes it. Losing it only leaves the
    /// ledger more cautious than this attempt's report.
    fn note(&mut self, ledger: &mut dyn Ledger, entry: Entry) {
        match self.append(ledger, entry.clone(), None) {
            Ok(()) => {}
            Err(LedgerError::Overtaken) if self.catch_up(ledger) => {}
            Err(_) => self.history.push(Logged { position: self.position(), entry }),
        }
    }

    /// Adopts the ledger's entries if another attempt has let a save out under this id.
    fn catch_up(&mut self, ledger: &mut dyn Ledger) -> bool {
        let saved = ledger
            .history(&self.claim.request_id)
            .ok()
            .filter(|history| Standing::of(history).intent.is_some());
        saved.map(|history| self.history = history).is_some()
    }

    fn position(&self) -> u64 {
        self.history.last().map_or(0, |logged| logged.position)
    }
}

pub(crate) fn ledger_stop(error: LedgerError) -> Stop {
    Stop::new(StopKind::Platform, format!("the ledger could not be written: {error}"))
}

pub(crate) fn source_stop(error: SourceError) -> Stop {
    Stop::new(StopKind::Platform, format!("the record source could not be read: {error}"))
}
