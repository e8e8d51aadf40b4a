//! One observation of a surface. Every surface fills this type, so locating is written once.

use crate::is_default;
use serde::{Deserialize, Serialize};

/// Names one element for as long as its [`Screen::document`] is shown.
pub type Uid = u32;

/// The `tag` of a run of text.
pub const TEXT: &str = "#text";

/// What is shown at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Screen {
    /// Differs after every page load.
    pub document: String,
    pub url: String,
    pub title: String,
    /// The page is still loading, or waits for a request of its own.
    pub busy: bool,
    /// Rendered elements and text in reading order, parents first. Node 0 is the root.
    pub nodes: Vec<Node>,
}

/// An element, or a run of text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    /// Zero for text.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: Uid,
    /// Index of the parent in [`Screen::nodes`]. The root names itself.
    pub parent: usize,
    /// Lowercase element name, or [`TEXT`].
    pub tag: String,
    /// ARIA role, stated or implicit. Every field that takes text or a date is a `textbox`.
    #[serde(skip_serializing_if = "is_default")]
    pub role: String,
    /// What a button, link or other pressable thing is called. Fields have a `label` instead.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// The characters of a text node, with each run of white space as one space.
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    /// Flows inside a line, so its text joins its neighbours' with no gap.
    #[serde(skip_serializing_if = "is_default")]
    pub inline: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub test_id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub class: String,
    /// A link's absolute address.
    #[serde(skip_serializing_if = "is_default")]
    pub href: String,
    /// Shows a pointing hand or has a click handler, though its role does not say so.
    #[serde(skip_serializing_if = "is_default")]
    pub pressable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub disabled: bool,
    /// The current option of a list, as the page marks it.
    #[serde(skip_serializing_if = "is_default")]
    pub selected: bool,
    /// Taken out of the page's flow, as a menu or a list of suggestions is.
    #[serde(skip_serializing_if = "is_default")]
    pub overlays: bool,
    /// Stays in view as the page scrolls.
    #[serde(skip_serializing_if = "is_default")]
    pub floats: bool,
    /// Blocks the page behind it.
    #[serde(skip_serializing_if = "is_default")]
    pub modal: bool,
    /// A link's `rel` attribute.
    #[serde(skip_serializing_if = "is_default")]
    pub rel: String,
    /// Set when it scrolls up and down.
    #[serde(skip_serializing_if = "is_default")]
    pub scroll: Option<Scroll>,
    /// Within the browser adapter only: names a frame that is read apart, and that frame's root.
    #[serde(skip_serializing_if = "is_default")]
    pub frame: String,
    /// Not rendered. Only form fields are listed when hidden.
    #[serde(skip_serializing_if = "is_default")]
    pub hidden: bool,
    /// Set on form fields, form buttons and editable regions.
    #[serde(skip_serializing_if = "is_default")]
    pub control: Option<Box<Control>>,
}

/// How much of a scrolling element's content is above, in and below its view, in CSS pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scroll {
    pub above: u32,
    pub height: u32,
    pub below: u32,
}

/// The state of a form control.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Control {
    /// An input's or button's `type`, or `textarea`, `select` or `editable`.
    pub kind: String,
    /// The name under which it is sent.
    #[serde(skip_serializing_if = "is_default")]
    pub field: String,
    #[serde(skip_serializing_if = "is_default")]
    pub label: String,
    #[serde(skip_serializing_if = "is_default")]
    pub value: String,
    #[serde(skip_serializing_if = "is_default")]
    pub checked: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// Is, or once was, a password field.
    #[serde(skip_serializing_if = "is_default")]
    pub secret: bool,
    /// Why the browser would refuse to submit this value; empty when it would not.
    #[serde(skip_serializing_if = "is_default")]
    pub invalid: String,
    /// The enabled options of a select.
    #[serde(skip_serializing_if = "is_default")]
    pub options: Vec<Choice>,
}

/// An option of a select, or one button of a radio group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub value: String,
    pub label: String,
}
