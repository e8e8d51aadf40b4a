//! The ledger's entries. A request's outcome is a function of these and nothing else.

use crate::check::{Audit, Effect};
use crate::report::{Judgement, Stop, Verdict};
use serde::{Deserialize, Serialize};

/// One fact about a request. Entries are appended, and what they say of the outcome never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub enum Entry {
    /// An attempt begins. It revokes any earlier one that has no intent.
    Reserved {
        /// Keyed hash of the program and its inputs.
        fingerprint: String,
        run_dir: String,
    },
    /// The attempt ended before any save.
    Stopped {
        stop: Stop,
    },
    /// A save may leave from now on.
    Intent {
        intent: Box<Intent>,
    },
    Delivered {
        delivery: Delivery,
    },
    Judged {
        judgement: Box<Judgement>,
        /// The rows that confirm this request, which no overlapping request may claim.
        credited: Vec<String>,
    },
    /// Where the save led, in a program that goes on to another.
    Reached {
        reached: Box<Reached>,
    },
    /// The attempt ran to its end with nothing to read back.
    Finished,
    /// Someone asked for the store to be read again, though there is a verdict.
    Reopened,
    /// A person looked in the app and settled the request.
    Found {
        finding: Box<Finding>,
    },
}

impl Entry {
    /// Whether no attempt will save under its id again.
    pub fn completes(&self) -> bool {
        match self {
            Self::Judged { judgement, .. } => judgement.verdict == Verdict::Confirmed,
            Self::Found { finding } => finding.saved,
            other => *other == Self::Finished,
        }
    }

    /// Blanks every record value, and keeps all that an outcome depends on.
    pub fn forget_values(&mut self) {
        match self {
            Self::Intent { intent } => {
                intent.replaced.clear();
                for effect in &mut intent.effects {
                    *effect = Effect::new(effect.kind, &effect.table, Default::default());
                }
                intent
                    .audit
                    .iter_mut()
                    .flat_map(|audit| &mut audit.allowed)
                    .for_each(|one| one.selector.clear());
            }
            Self::Judged { judgement, .. } => {
                judgement.reason.clear();
                judgement.unexpected.iter_mut().for_each(|change| *change = "another change".to_owned());
                for finding in &mut judgement.effects {
                    (finding.claim, finding.reason, finding.fields) = Default::default();
                }
            }
            Self::Reached { reached } => **reached = Reached::default(),
            _ => {}
        }
    }
}

/// A page from which a program can go on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reached {
    pub url: String,
    /// What the rows that were chosen on the way said.
    pub facts: crate::Params,
}

/// A person's signed word on whether a save is in the app.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub schema_version: String,
    pub request_id: String,
    /// The keyed hash of its inputs and the position of its newest entry, so that it settles this save alone.
    pub fingerprint: String,
    pub position: u64,
    pub saved: bool,
    pub found_at: String,
    /// A name on the approver roster.
    pub signer: String,
    pub signature: String,
}

/// What is about to be saved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Intent {
    pub step_id: String,
    /// The origin of the app.
    pub app: String,
    /// The record source's identity. Empty when nothing is read back.
    pub store: String,
    /// The checks, with every value resolved to a literal.
    pub effects: Vec<Effect>,
    pub audit: Option<Audit>,
    /// The rows that the effects' reads returned before the save.
    pub known_rows: Vec<String>,
    /// For each effect that changes a field, what the field held. An undo puts it back.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub replaced: Vec<Option<String>>,
    /// The ledger's newest position before the baseline was read.
    pub since: u64,
    /// Unix time in milliseconds.
    pub at_ms: u64,
    /// A person made the entry while the request was stopped, and no save of ours left.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub by_hand: bool,
}

/// What became of the one input that the permit paid for. `Sent` is not success.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Delivery {
    /// Proven: no save left, and none can any more.
    NotSent {
        stop: Stop,
    },
    Sent {
        status: Option<u16>,
    },
    Unknown {
        why: String,
    },
}

/// An entry with its position in the whole ledger. Positions start at 1 and only grow.
#[derive(Clone, Debug, PartialEq)]
pub struct Logged {
    pub position: u64,
    pub entry: Entry,
}
