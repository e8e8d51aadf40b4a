//! A native control, the same on every system. A [`Reader`] turns a tree of them into a [`View`](crate::View).

mod layout;
mod reader;

use crate::types::Rect;
use oaf_model::screen::Scroll;

pub use reader::Reader;

/// A system's reader goes no deeper, and lists no more elements, than this.
pub const MOST_DEPTH: usize = 100;
pub const MOST_ELEMENTS: usize = 20_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// A window, a pane, or anything else that only holds others.
    #[default]
    Group,
    /// A group under a title, which is its name.
    Section,
    Dialog,
    /// Static text: its name, or else its value.
    Label,
    Heading,
    Image,
    Button,
    Link,
    TextField,
    TextArea,
    CheckBox,
    Radio,
    /// A list that drops down and takes no typing. One that does is a `TextField`.
    Select,
    List,
    ListItem,
    /// Holds rows, or bare cells and column headers, which are then put into rows.
    Table,
    Row,
    Cell,
    ColumnHeader,
    Tree,
    TreeItem,
    MenuBar,
    Menu,
    MenuItem,
    TabList,
    Tab,
    Toolbar,
    StatusBar,
}

impl Role {
    pub fn is_a_field(self) -> bool {
        matches!(self, Self::TextField | Self::TextArea | Self::CheckBox | Self::Radio | Self::Select)
    }
}

/// A control that is shown, though it may be scrolled away. Leave out hidden ones and scroll bars.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Element<Handle> {
    /// The same from one reading to the next.
    pub handle: Handle,
    pub role: Role,
    pub name: String,
    /// What a field or a cell holds. For a password, ask only for its length, and give as many marks.
    pub value: String,
    /// The text of the label that the system relates to it.
    pub label: String,
    /// The id that its programmer gave it.
    pub id: String,
    pub rect: Rect,
    pub disabled: bool,
    pub checked: bool,
    pub read_only: bool,
    pub password: bool,
    pub selected: bool,
    pub focused: bool,
    pub modal: bool,
    /// Of a select.
    pub options: Vec<String>,
    /// Which row a bare cell is in. Without it, cells are put into rows by their top edge.
    pub row: Option<u32>,
    /// Set when it scrolls up and down. What is inside is then cut to its box.
    pub scroll: Option<Scroll>,
    pub children: Vec<Self>,
}

impl<Handle> Element<Handle> {
    /// What static text or a cell says.
    fn words(&self) -> &str {
        let (first, second) = match self.role {
            Role::Cell => (&self.value, &self.name),
            _ => (&self.name, &self.value),
        };
        if first.trim().is_empty() { second } else { first }
    }
}
