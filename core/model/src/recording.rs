//! A recording folder: what a person did, what the browser sent, and what the store did then.

use crate::check::Effect;
use crate::records::{Record, Reference};
use crate::screen::{Screen, Uid};
use crate::source::SourceConfig;
use crate::traffic::Request;
use crate::widget::Widget;
use crate::workflow::Dialog;
use crate::{Params, is_default};
use serde::{Deserialize, Serialize};

pub const RECORDING_FORMAT: u32 = 2;
/// That of a recording in a desktop window, which an earlier release would take for a web page.
pub const NEWEST_RECORDING_FORMAT: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    /// `meta.json`
    pub meta: Meta,
    /// `events.jsonl`
    pub events: Vec<Event>,
    /// `screens.jsonl`: line N is the screen just before event N.
    pub screens: Vec<Screen>,
    /// `requests.jsonl`
    pub exchanges: Vec<Exchange>,
    /// `store.json`, when recorded with a record source.
    pub store: Option<StoreLog>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meta {
    /// Zero in a recording that the reference wrote.
    pub recording_format: u32,
    pub id: String,
    pub created_at: String,
    pub viewport: [u32; 2],
    pub app_url: String,
    pub params: Params,
    pub secret_params: Vec<String>,
    /// Of a script, if one showed the task.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Vec<Call>,
    /// `agent`, `person` or `agent_and_person`, in a recording that an agent led.
    #[serde(skip_serializing_if = "is_default")]
    pub demonstrated_by: Option<String>,
    /// Set if the task was shown in a desktop window.
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<crate::window::WindowSpec>,
}

/// Who gave an input, in a recording that an agent led.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    Agent,
    Person,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    #[default]
    Click,
    DoubleClick,
    /// A field's whole value after a run of edits.
    Type,
    /// An option of a select or a radio group; `text` is its value.
    Select,
    /// A checkbox; `text` is `true` or `false`.
    Check,
    Key,
    /// An input that another event accounts for, such as turning a calendar's page.
    Part,
    /// Something that cannot be replayed; `text` says what.
    Unsupported,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    pub i: usize,
    pub kind: EventKind,
    /// Seconds from the start.
    pub t: f64,
    pub uid: Uid,
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub param: Option<String>,
    /// The text is withheld, and `param` names the secret.
    #[serde(skip_serializing_if = "is_default")]
    pub secret: bool,
    /// The typing began in the field's text, and not in place of it.
    #[serde(skip_serializing_if = "is_default")]
    pub amends: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// Of `Control`, `Alt`, `Meta` and `Shift`.
    #[serde(skip_serializing_if = "is_default")]
    pub modifiers: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub dialog: Option<Dialog>,
    #[serde(skip_serializing_if = "is_default")]
    pub widget: Option<Widget>,
    /// What a drag ended on, or what opened a file's chooser.
    #[serde(skip_serializing_if = "is_default")]
    pub other: Uid,
    /// What the pointer rested on to open the menus around the element, outermost first.
    #[serde(skip_serializing_if = "is_default")]
    pub hover: Vec<Uid>,
    #[serde(skip_serializing_if = "is_default")]
    pub actor: Option<Actor>,
}

/// A request that could have written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exchange {
    /// How many events came before it.
    pub after_events: usize,
    pub request: Request,
    pub status: Option<u16>,
}

/// What the record source showed during the demonstration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoreLog {
    pub source: SourceConfig,
    /// The user's own checks, from a verify.yaml.
    pub effects: Vec<Effect>,
    pub changes: Vec<Change>,
    /// Rows from before the demonstration that an entered value names.
    pub named: Vec<NamedRow>,
}

/// The difference between two reads of the store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// How many events and exchanges had begun when it was seen.
    pub after_events: usize,
    pub after_exchanges: usize,
    /// The exchange between whose start and answer it happened.
    pub during: Option<usize>,
    pub rows: Vec<RowChange>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    #[default]
    Added,
    Changed,
    Removed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RowChange {
    pub table: String,
    pub kind: ChangeKind,
    pub key: Vec<String>,
    pub references: Vec<Reference>,
    /// The columns that differ, in a changed row.
    pub columns: Vec<String>,
    /// The row afterwards, or last if it was removed. Secrets and tokens are withheld, and a session is empty.
    pub row: Record,
}

/// The only row of `table` whose column `by` holds an entered value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NamedRow {
    pub table: String,
    pub by: String,
    pub key: Vec<String>,
    pub row: Record,
}

/// One call of a script that showed a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub action: crate::workflow::Action,
    /// The events that it caused.
    pub events: std::ops::Range<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// It added to what a field held, and its first event's text is only what it added.
    #[serde(skip_serializing_if = "is_default")]
    pub appends: bool,
}

impl Meta {
    pub fn appends(&self, event: usize) -> bool {
        self.calls.iter().any(|call| call.appends && call.events.start == event)
    }
}
