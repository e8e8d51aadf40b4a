//! The five traits through which the engine meets the world.

use crate::fence::Fence;
use crate::save::SavePermit;
use oaf_model::Params;
use oaf_model::check::Effect;
use oaf_model::ledger::{Delivery, Entry, Logged};
use oaf_model::records::Table;
use oaf_model::screen::{Screen, Uid};
use oaf_model::workflow::Dialog;
use std::sync::Arc;
use std::time::Duration;

/// One input to an element of the latest observation.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub document: String,
    pub uid: Uid,
    pub gesture: Gesture,
    /// Elements that must still say what they said in that observation when the input lands.
    pub watch: Vec<Uid>,
    /// The dialog that it may raise, with its message as a pattern for [`crate::text::fits`].
    pub dialog: Option<Dialog>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Gesture {
    Click,
    DoubleClick,
    /// Replace the field's whole value. A secret is also masked on screen.
    SetText {
        text: String,
        secret: bool,
    },
    /// Replace the field's whole value key by key, for a field that listens to keys.
    TypeKeys(String),
    /// Choose exactly the options that have these values, in a select that takes several.
    ChooseAll(Vec<String>),
    /// Give the file at this path to a file field, or to the chooser that a click on the element opens.
    Upload(String),
    RightClick,
    /// Click, and wait for the file that this downloads.
    Download,
    /// Rest the pointer on the element.
    Hover,
    /// Drag the element onto this one.
    DragOnto(Uid),
    /// Scroll the element's content to this many pixels from its top, and let the page draw.
    ScrollTo(u32),
    /// Choose the select's option that has this value.
    Choose(String),
    /// Focus the element and press a key, named as in `KeyboardEvent.key`.
    Press {
        key: String,
        modifiers: Vec<String>,
    },
    /// Get ready to click: leave any other text field, so that its change handlers run now, and
    /// miss if the element is covered.
    Approach,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SurfaceError {
    /// The input did not land: the element went, moved, changed or is covered. Look again.
    #[error("{0}")]
    Missed(String),
    /// The page did something that it was not taught, such as raising a dialog.
    #[error("{0}")]
    Unexpected(String),
    /// The browser or the app is gone, or does not answer.
    #[error("{0}")]
    Broken(String),
}

/// Gives the input that a screen calls for, if any. It is told whether the one before has missed.
pub type Answer<'a> = dyn FnMut(&Screen, bool) -> Option<Input> + 'a;

/// An app's screen and its inputs. Every call has a deadline of its own.
pub trait Surface {
    /// Puts the fence up, then opens the app.
    fn open(&mut self, url: &str, fence: Arc<Fence>) -> Result<(), SurfaceError>;
    /// Waits for what the last input started (a page load, its requests), then reads the screen.
    fn observe(&mut self) -> Result<Screen, SurfaceError>;
    /// Returns when the screen may differ from the last observation, or after `limit`.
    fn wait_for_change(&mut self, limit: Duration);
    /// An input that cannot save, because the fence is shut. Returns where it landed.
    fn act(&mut self, input: &Input) -> Result<[i64; 2], SurfaceError>;
    /// The one input that may save. There is no `Result`, so no `?` can turn "may have saved" into "failed".
    fn save(&mut self, permit: SavePermit, input: &Input) -> Delivery;
    /// The same, and until the save has left, it shows `answer` each screen. Only a surface with a fence may.
    fn save_and_answer(&mut self, permit: SavePermit, input: &Input, _answer: &mut Answer<'_>) -> Delivery {
        self.save(permit, input)
    }
    /// The screen as a PNG, if it can be had.
    fn screenshot(&mut self) -> Option<Vec<u8>>;
    /// What a program in the reference's own format finds its targets with.
    fn anchors(&mut self) -> Option<&mut dyn crate::anchored::Anchors> {
        None
    }
    /// Puts up the fence of a program's next save, on the page as it is.
    fn next_fence(&mut self, _fence: Arc<Fence>) -> Result<(), SurfaceError> {
        Err(SurfaceError::Broken("this surface can make only one save in a run".to_owned()))
    }
    /// Whether it saves the app's session for later runs.
    fn keeps_a_session(&self) -> bool {
        false
    }
    /// The app has just taken a sign-in, and no record is open yet.
    fn signed_in(&mut self) {}
    /// Somebody has just answered, perhaps in another window of the same desktop.
    fn was_answered(&mut self) {}
    /// The run has stopped before its save. An app that lives on should not keep what was entered.
    fn withdraw(&mut self) {}
    /// Gives the page away as it is, fence and all, if nobody else could act on it. Only `close` may follow.
    fn detach(&mut self) -> Option<Box<dyn Surface + Send>> {
        None
    }
    /// Discards the page while the fence is still up, so that it cannot send a refused save later.
    /// False when a page may live on unfenced.
    fn close(&mut self) -> bool;
}

/// Rows of one table. The filter only narrows: a source may return more, never fewer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    /// Empty: the list that the source's own query or path returns.
    pub table: String,
    /// Column and text. A stored number matches by value, and stored text in any Unicode normal form.
    pub filter: Vec<(String, String)>,
}

/// One consistent view of the store.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// One for each query, in order.
    pub answers: Vec<Table>,
    /// Every table, when that was asked for.
    pub everything: Vec<Table>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SourceError {
    /// Trying again cannot help: a missing file, table, column or variable. Names the fix.
    #[error("{0}")]
    Config(String),
    /// No complete answer just now. This never means "absent".
    #[error("{0}")]
    Unreadable(String),
}

/// The app's own store, read-only.
pub trait RecordSource: Send {
    /// `sql`, `rest` and so on, as reports name it.
    fn substrate(&self) -> &str;
    /// Equal for two sources that read the same store. Holds no secret.
    fn identity(&self) -> String;
    /// `params` fills the source's own query or path.
    fn read(&mut self, queries: &[Query], everything: bool, params: &Params) -> Result<Reading, SourceError>;
    /// How far it stands from the app's screen: 1 is the store itself, 2 a second session, 4 the same screen.
    fn tier(&self) -> u8 {
        1
    }
    /// The app has begun a write, which a read could make fail.
    fn is_being_written(&self) -> bool {
        false
    }
    /// Tells a source that judges for itself what it showed before the save.
    fn note_baseline(&mut self, _baseline: &Reading) {}
    /// Such a source's refusal of an effect that its records confirm.
    fn objection(&mut self, _effect: &Effect) -> Option<Objection> {
        None
    }
}

/// Why a record source will not have an effect confirmed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Objection {
    Refuted(String),
    CannotTell(String),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LedgerError {
    /// Another attempt has appended to this request since we last did.
    #[error("another process has taken over this request id")]
    Overtaken,
    #[error("another request has claimed the same row")]
    RowClaimed,
    #[error("{0}")]
    Unavailable(String),
}

/// A durable log shared by every process. It stores; [`crate::save`] says what the entries mean.
pub trait Ledger: Send {
    /// A hash of `inputs` under this ledger's own secret key.
    fn fingerprint(&self, inputs: &[u8]) -> String;
    /// Becomes the request's one live owner until `release` or the end of this value or process.
    /// False if another still holds it after `wait`. This is courtesy: safety rests on `append`.
    fn hold(&mut self, request: &str, wait: Duration) -> Result<bool, LedgerError>;
    fn release(&mut self, request: &str);
    /// Whether a live owner holds the request.
    fn is_held(&mut self, request: &str) -> Result<bool, LedgerError>;
    fn history(&mut self, request: &str) -> Result<Vec<Logged>, LedgerError>;
    /// Appends durably and returns the new position, all in one transaction:
    /// - `Overtaken` unless the request's newest position is `after` (0 for none);
    /// - `RowClaimed` if a `Judged` entry credits a row that another request on the same store
    ///   credited after this request's `Intent::since`;
    /// - `baseline` is kept beside an `Intent`, and dropped by a confirming `Judged`, a `NotSent`
    ///   delivery or `Finished`.
    fn append(
        &mut self,
        request: &str,
        after: u64,
        entry: &Entry,
        baseline: Option<&[u8]>,
    ) -> Result<u64, LedgerError>;
    fn baseline(&mut self, request: &str) -> Result<Option<Vec<u8>>, LedgerError>;
    /// Keeps bytes for [`Ledger::baseline`] under a [`crate::save::outset_name`], until that save is complete.
    fn keep_baseline(&mut self, name: &str, bytes: &[u8]) -> Result<(), LedgerError>;
    /// The newest position in the whole ledger.
    fn head(&mut self) -> Result<u64, LedgerError>;
    /// The ids of the requests that were reserved with this fingerprint, oldest first.
    fn requests_like(&mut self, fingerprint: &str) -> Result<Vec<String>, LedgerError>;
    /// The ids of the requests with an intent on `store` that have an entry after `since`, or
    /// whose newest entry is an `Intent` or a `Delivered` other than `NotSent`.
    fn requests_on(&mut self, store: &str, since: u64) -> Result<Vec<String>, LedgerError>;
}

/// What a person is asked to approve.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Proposal {
    pub workflow_name: String,
    pub request_id: String,
    /// What the screen says about the open record, as label and text.
    pub record: Vec<(String, String)>,
    /// What is entered, as label and text. Secrets are left out.
    pub values: Vec<(String, String)>,
    /// Such as "an identical row is already in claims".
    pub notes: Vec<String>,
    /// What the store holds now for those of `values` that replace something, as label and text.
    pub replaced: Vec<(String, String)>,
    /// Why this save would be shown to a person even under `problems_only`.
    pub problems: Vec<String>,
    pub step_id: String,
    pub step_index: usize,
    pub step_intent: String,
    /// Of the record and of every field on the screen.
    pub form_sha256: String,
    /// The filled form, for an approver that wants it.
    pub screenshot_png: Option<Vec<u8>>,
}

/// Says yes or no to one save.
pub trait Approver: Send {
    /// Anything but a clear yes, in time, is `false`.
    fn approve(&mut self, proposal: &Proposal) -> bool;

    /// For an approver that would rather not block: `None` while the answer is awaited. It must not stay so for ever.
    fn poll(&mut self, proposal: &Proposal) -> Option<bool> {
        Some(self.approve(proposal))
    }

    fn wants_a_picture(&self) -> bool {
        false
    }

    /// Uses up the last yes, just before the save. An error says why it no longer counts.
    fn spend(&mut self) -> Result<(), String> {
        Ok(())
    }

    /// More about the last `false`.
    fn why_not(&self) -> Option<String> {
        None
    }

    /// Whether the last `false` was somebody's no, rather than the lack of an answer.
    fn was_answered(&self) -> bool {
        true
    }
}

pub trait Clock: Send + Sync {
    /// Time since an arbitrary start. Never goes back.
    fn elapsed(&self) -> Duration;
    fn unix_ms(&self) -> u64;
    fn sleep(&self, duration: Duration);
    /// The caller wants a read-back to end now, without a verdict. `sleep` may then return early.
    fn canceled(&self) -> bool {
        false
    }
}
