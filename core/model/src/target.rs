//! How a step finds its control, and how a screen proves which record is open.

use crate::check::ValueExpr;
use crate::is_default;
use crate::traffic::Slot;
use serde::{Deserialize, Serialize};

/// Independent signals about one element. An empty signal is not used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Target {
    pub role: String,
    #[serde(skip_serializing_if = "is_default")]
    pub test_id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub field: String,
    /// The fixed value of a button, checkbox or radio button.
    #[serde(skip_serializing_if = "is_default")]
    pub value: String,
    /// Its name or label. `{member}` stands for that parameter's value, and `*` for any text.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// A link's path, with `*` for ids.
    #[serde(skip_serializing_if = "is_default")]
    pub link: String,
    /// The heading or legend above it, or in a table its column's heading.
    #[serde(skip_serializing_if = "is_default")]
    pub section: String,
    /// The nearest landmark, such as `main`, `navigation` or `dialog`.
    #[serde(skip_serializing_if = "is_default")]
    pub region: String,
    #[serde(skip_serializing_if = "is_default")]
    pub class: String,
    /// Its nearest ancestors' tags and its own.
    #[serde(skip_serializing_if = "is_default")]
    pub path: String,
    /// Set when it belongs to one row of a list.
    #[serde(skip_serializing_if = "is_default")]
    pub row: Option<Row>,
    /// What another field of its form is called.
    #[serde(skip_serializing_if = "is_default")]
    pub form: String,
    /// The classes of the picture inside a control that has no name.
    #[serde(skip_serializing_if = "is_default")]
    pub icon: String,
    /// For each control that could have been taken for it, the signals that told them apart.
    /// `None` in a program that was compiled before these were kept.
    #[serde(skip_serializing_if = "is_default")]
    pub look_alikes: Option<Vec<Vec<Signal>>>,
    /// A field's type, unless it takes plain text.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: String,
    /// Which of a form's identical blank lines it is in, counting from zero.
    #[serde(skip_serializing_if = "is_default")]
    pub line: Option<usize>,
    /// In a tree, it is the child that is called the same as its parent.
    #[serde(skip_serializing_if = "is_default")]
    pub repeats_parent: bool,
    /// What the dialog that it answers said, with `*` for the record's data.
    #[serde(skip_serializing_if = "is_default")]
    pub question: String,
    /// How many modal dialogs were open beside it.
    #[serde(skip_serializing_if = "is_default")]
    pub modals: usize,
}

/// One way in which an element can agree with a [`Target`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    TestId,
    Name,
    /// The name, but for a count in brackets.
    NearName,
    Id,
    Field,
    Value,
    Link,
    Section,
    Region,
    Form,
    Icon,
    Kind,
    /// An id with digits, which is often generated and may move to another control.
    NumberedId,
    Class,
    Path,
}

/// A cookie notice or a survey that the demonstration dismissed. It may show at any step, or never.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Banner {
    /// All that it says, with `#` for numbers.
    pub text: String,
    /// The name of the control that dismisses it.
    pub dismiss: String,
    /// That control's classes, if it has no name.
    #[serde(skip_serializing_if = "is_default")]
    pub class: String,
}

/// A proposed repair: the step's control was found, but not by all that named it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heal {
    pub step_id: String,
    /// Always `anchor_refresh`.
    pub kind: String,
    pub rung_used: String,
    /// A [`Target`], or an anchor in a report that the reference wrote.
    pub old_anchor: serde_json::Value,
    pub new_anchor: serde_json::Value,
    pub screenshot: Option<String>,
    /// It went into the bundle that `--save-healed-to` wrote.
    pub applied: bool,
    /// What differs, in plain words.
    pub changes: Vec<String>,
}

/// Chooses a row by what it says, never by its position.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Row {
    pub tag: String,
    /// How many ancestors with that tag lie between the control and its row.
    #[serde(skip_serializing_if = "is_default")]
    pub nesting: usize,
    /// All must hold.
    pub keys: Vec<RowKey>,
    /// What else the row says, to be compared on later screens.
    #[serde(skip_serializing_if = "is_default")]
    pub facts: Vec<RowFact>,
    /// No other row of its list had these keys, so a second one is a twin even if it lacks the control.
    #[serde(skip_serializing_if = "is_default")]
    pub alone: bool,
    /// The control that showed more rows in the demonstration.
    #[serde(skip_serializing_if = "is_default")]
    pub pager: Option<Box<Target>>,
    /// The store's key of the row that is meant. It decides between equal rows whose links or fields carry theirs.
    #[serde(skip_serializing_if = "is_default")]
    pub stored_key: Option<ValueExpr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RowKey {
    pub cell: Cell,
    pub value: ValueExpr,
    #[serde(default, skip_serializing_if = "is_default")]
    pub framing: Framing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RowFact {
    pub name: String,
    pub cell: Cell,
}

/// A part of a row: by its column's heading if it has one, else by its place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cell {
    #[serde(skip_serializing_if = "is_default")]
    pub heading: String,
    /// From the row down: a tag, and which child of that tag.
    pub path: Vec<(String, usize)>,
    /// Its column and the number of columns, for when the headings are hidden or reworded.
    #[serde(skip_serializing_if = "is_default")]
    pub column: Option<[usize; 2]>,
    /// Set when it is one of several texts in its row or column.
    #[serde(skip_serializing_if = "is_default")]
    pub part: Option<Part>,
}

/// What tells one text of a card from the others, once the card is laid out anew.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Part {
    #[serde(skip_serializing_if = "is_default")]
    pub label: String,
    #[serde(skip_serializing_if = "is_default")]
    pub class: String,
    /// No other text of the card had a record's number in it.
    #[serde(skip_serializing_if = "is_default")]
    pub only_id: bool,
    /// Which text it is, counting from zero, and of how many.
    pub order: [usize; 2],
}

/// What borders a value inside a longer text: the punctuation and spaces beside it, or `None` at
/// the text's edge. The default is a text that is the value and nothing more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Framing {
    #[serde(skip_serializing_if = "is_default")]
    pub before: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub after: Option<String>,
}

/// Something that the screen must say before a step acts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shown {
    pub what: Subject,
    /// At least one must be on screen, and each that is must agree.
    pub places: Vec<Place>,
    /// The part of the page's address that says it too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub address: Option<Slot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The value that chose the record.
    Key(ValueExpr),
    /// A [`RowFact`], by name.
    Fact(String),
    /// A value from an earlier page, which a review page repeats.
    Value(ValueExpr),
}

/// Where on a screen a record's identity is written. It holds structure, not the record's data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Place {
    pub tag: String,
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub field: String,
    /// The term or header cell that introduces it.
    #[serde(skip_serializing_if = "is_default")]
    pub label: String,
    #[serde(skip_serializing_if = "is_default")]
    pub region: String,
    #[serde(skip_serializing_if = "is_default")]
    pub class: String,
    pub path: String,
    /// Its first word, which tells it from neighbours with the same structure.
    #[serde(skip_serializing_if = "is_default")]
    pub lead: String,
    /// Which of the elements with the same structure it is, counting from zero.
    #[serde(skip_serializing_if = "is_default")]
    pub order: usize,
    /// The app's own words before the value on its line, such as "Member no.".
    #[serde(skip_serializing_if = "is_default")]
    pub intro: String,
    /// No other element like it had a record's number in it.
    #[serde(skip_serializing_if = "is_default")]
    pub only_id: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub framing: Framing,
}
