//! AT-SPI's numbers for roles and states.

use super::super::bus::Body;
use crate::element::Role;

pub const COMBO_BOX: u32 = 11;
pub const LIST_BOX: u32 = 98;
pub const MENU: u32 = 33;
pub const PAGE_TAB: u32 = 37;
pub const PASSWORD: u32 = 40;
pub const POPUP_MENU: u32 = 41;
pub const SCROLL_PANE: u32 = 49;
pub const VIEWPORT: u32 = 68;

#[derive(Clone, Copy)]
pub enum State {
    Checked = 4,
    Editable = 7,
    Focused = 12,
    Modal = 16,
    MultiLine = 17,
    Pressed = 20,
    Selected = 23,
    Sensitive = 24,
    Showing = 25,
    Visible = 30,
}

#[derive(Clone, Copy, Default)]
pub struct States(u32);

impl States {
    pub fn read(mut body: Body) -> Option<Self> {
        let _array_length = body.uint()?;
        body.uint().map(Self)
    }

    pub fn has(self, state: State) -> bool {
        self.0 >> state as u32 & 1 == 1
    }
}

/// `None` for what is left out: scroll bars, separators, row headers and tooltips.
pub fn role(number: u32, states: States) -> Option<Role> {
    Some(match number {
        47 | 48 | 50 | 58 | 59 | 64 => return None,
        7 | 130 => Role::CheckBox,
        8 | 35 | 45 | MENU => Role::MenuItem,
        10 | 57 => Role::ColumnHeader,
        COMBO_BOX => Role::Select,
        26 | 27 => Role::Image,
        29 | 73 | 81 | 116 => Role::Label,
        31 | LIST_BOX => Role::List,
        32 => Role::ListItem,
        34 => Role::MenuBar,
        PAGE_TAB => Role::Tab,
        38 => Role::TabList,
        POPUP_MENU => Role::Menu,
        43 | 62 | 129 => Role::Button,
        44 => Role::Radio,
        54 => Role::StatusBar,
        55 | 65 | 66 => Role::Table,
        56 => Role::Cell,
        61 | 79 if states.has(State::MultiLine) => Role::TextArea,
        PASSWORD | 52 | 61 | 79 => Role::TextField,
        63 => Role::Toolbar,
        83 => Role::Heading,
        88 => Role::Link,
        90 => Role::Row,
        91 => Role::TreeItem,
        _ => Role::Group,
    })
}
