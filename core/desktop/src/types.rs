//! What crosses between a desktop and its driver. Every length is in physical pixels of the whole desktop.

use oaf_model::screen::{Screen, Uid};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub type Point = [i32; 2];
pub type WindowId = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: u32,
    pub height: u32,
}

impl Rect {
    pub fn center(&self) -> Point {
        [self.x.saturating_add_unsigned(self.width / 2), self.y.saturating_add_unsigned(self.height / 2)]
    }

    pub fn contains(&self, [x, y]: Point) -> bool {
        (self.x..self.x.saturating_add_unsigned(self.width)).contains(&x)
            && (self.y..self.y.saturating_add_unsigned(self.height)).contains(&y)
    }

    pub fn is_empty(&self) -> bool {
        self.width == 0 || self.height == 0
    }

    /// The part that lies within `other`.
    pub fn within(&self, other: Self) -> Self {
        let ([right, bottom], [other_right, other_bottom]) = (self.end(), other.end());
        Self::between(
            [self.x.max(other.x), self.y.max(other.y)],
            [right.min(other_right), bottom.min(other_bottom)],
        )
    }

    /// The smallest box that holds both.
    pub fn around(&self, other: Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { *self };
        }
        let ([right, bottom], [other_right, other_bottom]) = (self.end(), other.end());
        Self::between(
            [self.x.min(other.x), self.y.min(other.y)],
            [right.max(other_right), bottom.max(other_bottom)],
        )
    }

    fn end(&self) -> Point {
        [self.x.saturating_add_unsigned(self.width), self.y.saturating_add_unsigned(self.height)]
    }

    fn between([x, y]: Point, [right, bottom]: Point) -> Self {
        if right <= x || bottom <= y {
            return Self::default();
        }
        Self { x, y, width: right.abs_diff(x), height: bottom.abs_diff(y) }
    }
}

/// A top-level window that is on screen: a main window, a dialog or a menu.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub id: WindowId,
    /// Zero if it is not known.
    pub process: u32,
    /// What its program goes by: the executable, the window class, the bundle's name and id.
    pub app_names: Vec<String>,
    pub title: String,
    /// Its content, without the system's frame.
    pub rect: Rect,
    /// The window that this one is a dialog or a menu of.
    pub owner: Option<WindowId>,
    /// A menu, a list that drops down or a tooltip, which never takes the focus itself.
    pub is_popup: bool,
}

/// The pixels of a part of the desktop, row by row, three bytes each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub rect: Rect,
    pub rgb: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Button {
    Left,
    Right,
}

/// One input, as a hand gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stroke {
    Move(Point),
    Click {
        at: Point,
        button: Button,
        count: u8,
    },
    /// Notches of the wheel; down is positive.
    Scroll {
        at: Point,
        notches: i32,
    },
    /// Named as in `KeyboardEvent.key`, with any of `Control`, `Alt`, `Meta` and `Shift`.
    Key {
        key: String,
        modifiers: Vec<String>,
    },
    /// Printable characters, whatever the keyboard's layout.
    Text(String),
}

impl Stroke {
    /// `None` for the keyboard.
    pub fn point(&self) -> Option<Point> {
        match self {
            Self::Move(at) | Self::Click { at, .. } | Self::Scroll { at, .. } => Some(*at),
            Self::Key { .. } | Self::Text(_) => None,
        }
    }
}

/// An input that somebody gave. A click is heard as the button goes down, so a double click is two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heard {
    pub stroke: Stroke,
    pub window: WindowId,
    /// Milliseconds since listening began.
    pub at_ms: u64,
}

/// Where an element is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placed {
    pub window: WindowId,
    /// The part that is in view. Empty if it is scrolled away.
    pub rect: Rect,
}

/// One reading of some windows, in the tags and roles that a web page would have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// An element keeps its uid from one reading to the next. The caller sets `document` and `url`.
    pub screen: Screen,
    pub places: BTreeMap<Uid, Placed>,
    pub focused: Option<Uid>,
}

/// What a control can be asked to do without a stroke.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Deed {
    Focus,
    ScrollIntoView,
    SetText(String),
    /// The option with this value.
    Choose(String),
}
