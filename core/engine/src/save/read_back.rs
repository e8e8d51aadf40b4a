//! Step 7: read the store until it confirms the save or time runs out, and record the verdict.

use super::{Attempt, Standing};
use crate::inputs::Inputs;
use crate::judge::{Baseline, Check, Neighbour};
use crate::ports::{Clock, Ledger, LedgerError, Objection, Reading, RecordSource, SourceError};
use oaf_model::ledger::{Delivery, Entry, Intent};
use oaf_model::report::{Judgement, Observed, Verdict};
use std::time::Duration;

/// An intent with no verdict explains a row only for this long; after that its owner is taken for gone.
const NEIGHBOUR_LIFE_MS: u64 = 120_000;
/// After a late write or a bad reply, the app may be retrying on its own, so look once more.
const SETTLE_AFTER_TROUBLE: Duration = Duration::from_millis(750);
/// The first re-reads come quickly, since most late writes are only just late.
const FIRST_PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The longest pause between reads.
    pub poll: Duration,
    /// How long after a confirming read to read again, for a late duplicate.
    pub settle: Duration,
}

/// A record source, with what a read of it needs.
pub struct Store<'a> {
    pub source: &'a mut dyn RecordSource,
    pub inputs: &'a Inputs,
    pub clock: &'a dyn Clock,
    pub pace: Pace,
}

impl Store<'_> {
    pub fn read(&mut self, check: &Check) -> Result<Reading, SourceError> {
        self.source.read(&check.queries(), check.reads_everything(), &self.inputs.params)
    }

    /// A source that judges for itself may take a confirmation back.
    pub(super) fn hear_objections(&mut self, check: &Check, judgement: &mut Judgement) {
        if judgement.verdict != Verdict::Confirmed {
            return;
        }
        for (effect, finding) in check.effects.iter().zip(&mut judgement.effects) {
            (finding.verdict, finding.observed, finding.reason) = match self.source.objection(effect) {
                Some(Objection::Refuted(why)) => (Verdict::Refuted, Observed::Conflicting, why),
                Some(Objection::CannotTell(why)) => (Verdict::Indeterminate, Observed::Unknown, why),
                None => continue,
            };
            (judgement.verdict, judgement.reason) = (finding.verdict, finding.reason.clone());
            judgement.write_is_right = false;
        }
    }

    /// Calls `judge` until it confirms or the effects' time is up. A confirmation must outlast the settling time.
    pub fn watch<T: Default>(
        &mut self,
        check: &Check,
        troubled: bool,
        mut judge: impl FnMut(&mut Self) -> (Judgement, T),
    ) -> (Judgement, T) {
        let seconds = check.effects.iter().map(|effect| effect.timeout_s).fold(0.0, f64::max);
        let deadline =
            self.clock.elapsed().saturating_add(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        let (mut pause, mut settled, mut troubled) = (FIRST_PAUSE, false, troubled);
        loop {
            let mut result = judge(self);
            self.hear_objections(check, &mut result.0);
            if self.clock.canceled() {
                // Even a confirmation has not outlasted the settling time.
                return (check.undecided("the read-back was interrupted".to_owned()), T::default());
            }
            let left = deadline.saturating_sub(self.clock.elapsed());
            if result.0.verdict == Verdict::Confirmed {
                let settle =
                    if troubled { self.pace.settle.max(SETTLE_AFTER_TROUBLE) } else { self.pace.settle };
                if settled || settle.is_zero() {
                    return result;
                }
                settled = true;
                self.clock.sleep(settle);
            } else if left.is_zero() {
                return result;
            } else {
                troubled |= pause >= self.pace.poll;
                self.clock.sleep(pause.min(self.pace.poll).min(left));
                pause = pause.saturating_mul(2);
            }
        }
    }
}

impl Attempt {
    /// Does nothing unless a save may have left and has no verdict yet.
    pub fn read_back(&mut self, ledger: &mut dyn Ledger, store: &mut Store) {
        let standing = self.standing();
        let Some(intent) = standing.intent.filter(|_| standing.awaits_read_back()).cloned() else { return };
        let troubled = !matches!(standing.delivery, Some(Delivery::Sent { status: None | Some(..400) }));
        let check = check_of(&intent);
        // Each lost race is another request taking one row, so this ends long before its bound.
        for _ in 0..64 {
            let (judgement, credited) = match self.baseline(ledger) {
                Some(baseline) => {
                    store.watch(&check, troubled, |store| self.judge(ledger, store, &intent, &baseline))
                }
                None => (check.unreadable("the ledger no longer has the baseline"), Vec::new()),
            };
            let judgement = Box::new(conceal(judgement, store.inputs));
            match self.append(ledger, Entry::Judged { judgement, credited }, None) {
                Err(LedgerError::RowClaimed) => {}
                Err(LedgerError::Overtaken) if self.catch_up(ledger) => return,
                // A verdict that the ledger lacks is none: the same id reads back again later.
                Ok(()) | Err(_) => return,
            }
        }
    }

    /// Whether the store shows the intended write right now.
    pub fn has_landed(&self, ledger: &mut dyn Ledger, store: &mut Store) -> bool {
        let (Some(intent), Some(baseline)) = (self.standing().intent, self.baseline(ledger)) else {
            return false;
        };
        // A row that an unjudged neighbour could own says nothing about us.
        let alone =
            self.neighbours(ledger, intent).is_ok_and(|all| all.iter().all(|other| other.credited.is_some()));
        alone && self.judge(ledger, store, intent, &baseline).0.write_is_right
    }

    fn baseline(&self, ledger: &mut dyn Ledger) -> Option<Baseline> {
        Baseline::from_bytes(&ledger.baseline(self.request_id()).ok()??)
    }

    fn judge(
        &self,
        ledger: &mut dyn Ledger,
        store: &mut Store,
        intent: &Intent,
        baseline: &Baseline,
    ) -> (Judgement, Vec<String>) {
        let check = check_of(intent);
        // The store first: any write that it shows has its intent in the ledger by then.
        let reading = store.read(&check).map_err(|error| error.to_string());
        match reading.and_then(|reading| {
            Ok((reading, self.neighbours(ledger, intent).map_err(|error| error.to_string())?))
        }) {
            Ok((reading, neighbours)) => check.judge(baseline, &reading, &neighbours),
            Err(why) => (check.unreadable(&why), Vec::new()),
        }
    }

    pub(super) fn neighbours(
        &self,
        ledger: &mut dyn Ledger,
        ours: &Intent,
    ) -> Result<Vec<Neighbour>, LedgerError> {
        Self::neighbours_of(self.request_id(), ledger, ours)
    }

    /// The other requests that may have written to the store since `ours` read it.
    pub fn neighbours_of(
        request_id: &str,
        ledger: &mut dyn Ledger,
        ours: &Intent,
    ) -> Result<Vec<Neighbour>, LedgerError> {
        let mut neighbours = Vec::new();
        for id in ledger.requests_on(&ours.store, ours.since)?.iter().filter(|id| *id != request_id) {
            let history = ledger.history(id)?;
            let standing = Standing::of(&history);
            let recent = |intent: &&Intent| {
                standing.judgement.is_some() || intent.at_ms.saturating_add(NEIGHBOUR_LIFE_MS) > ours.at_ms
            };
            if let Some(intent) = standing.intent.filter(recent) {
                let credited = standing.judgement.map(|_| standing.credited.to_vec());
                neighbours.push(Neighbour {
                    check: check_of(intent),
                    known_rows: intent.known_rows.clone(),
                    credited,
                });
            }
        }
        Ok(neighbours)
    }
}

fn check_of(intent: &Intent) -> Check {
    Check { effects: intent.effects.clone(), audit: intent.audit.clone() }
}

/// An app may store a secret in a column where we expected something else.
fn conceal(mut judgement: Judgement, inputs: &Inputs) -> Judgement {
    let findings = judgement.effects.iter_mut().flat_map(|finding| {
        finding
            .fields
            .iter_mut()
            .filter(|field| !field.matched)
            .flat_map(|field| &mut field.observed)
            .chain([&mut finding.reason])
    });
    findings.chain([&mut judgement.reason]).for_each(|text| *text = inputs.conceal(text));
    judgement
}
