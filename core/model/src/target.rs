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
    #[serde(skip_serializing_if = "is_default")]
    pub framing: Framing,
}
