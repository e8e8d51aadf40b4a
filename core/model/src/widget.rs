//! Controls that take more than a plain click or plain typing.

use crate::check::ValueExpr;
use crate::is_default;
use crate::target::Target;
use serde::{Deserialize, Serialize};

/// How a `click` or a `type` step is carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Widget {
    /// Click the suggestion that is exactly the value typed before.
    Suggestion(Box<Suggestion>),
    /// Click with the right button.
    RightButton,
    /// Click, and wait for the file that this downloads.
    Download,
    /// Drag the control onto this one.
    Drag(Box<Target>),
    /// A date, typed if the field allows it and else picked.
    Calendar(Box<Calendar>),
    /// A plain number, which the field shows in a style of its own.
    Amount(Amount),
    /// Letters and digits, between which the field puts its own punctuation.
    Punctuated,
    /// The value is the path of a file. The control is a file field, or opens a file chooser.
    File,
    /// The value lists options of a select, with commas between them.
    Several,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Suggestion {
    /// The field that is typed into.
    pub field: Target,
    /// What tells its list from others, when the page gives suggestions no role.
    #[serde(skip_serializing_if = "is_default")]
    pub list: String,
    #[serde(skip_serializing_if = "is_default")]
    pub depth: usize,
    /// Absent in a recording.
    #[serde(skip_serializing_if = "is_default")]
    pub value: Option<ValueExpr>,
    /// Which line of the suggestion shows the value.
    #[serde(skip_serializing_if = "is_default")]
    pub line: usize,
    /// What parts the value from the rest of that line, on each side. Empty at the line's ends.
    #[serde(skip_serializing_if = "is_default")]
    pub borders: [String; 2],
    /// The field shows the choice afterwards.
    #[serde(skip_serializing_if = "is_default")]
    pub fills: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Calendar {
    /// How the field writes a date, as for `strftime`.
    pub format: String,
    /// What opens the calendar, if not the field.
    #[serde(skip_serializing_if = "is_default")]
    pub opener: Option<Target>,
    /// What is pressed after the day.
    #[serde(skip_serializing_if = "is_default")]
    pub confirm: Option<Target>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Amount {
    /// The decimal mark that the field shows.
    pub shown_point: char,
    /// The key that gives it. None when digits enter from the right, as on a till.
    pub typed_point: Option<char>,
}
