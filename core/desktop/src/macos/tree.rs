//! Accessibility's roles and attributes, as neutral elements.

use super::ax::{self, Ax};
use super::{Scale, toplevel};
use crate::element::{Element, Role};
use crate::native::{self, Budget};
use crate::{Deed, Rect, Result};
use accessibility_sys::*;
use core_foundation::boolean::CFBoolean;
use core_foundation::string::CFString;
use oaf_model::screen::Scroll;

/// `None` for a part of a frame, and for a table's columns, which repeat its rows.
fn role(role: &str, subrole: &str) -> Option<Role> {
    Some(match (role, subrole) {
        ("AXScrollBar" | "AXSplitter" | "AXGrowArea" | "AXColumn", _) => return None,
        (_, "AXCloseButton" | "AXMinimizeButton" | "AXZoomButton" | "AXFullScreenButton") => return None,
        (_, "AXTabButton") => Role::Tab,
        (_, "AXSortButton") | ("AXSortButton", _) => Role::ColumnHeader,
        ("AXButton" | "AXMenuButton" | "AXDisclosureTriangle", _) => Role::Button,
        ("AXCheckBox", _) => Role::CheckBox,
        ("AXRadioButton", _) => Role::Radio,
        ("AXPopUpButton", _) => Role::Select,
        ("AXTextField" | "AXComboBox", _) => Role::TextField,
        ("AXTextArea", _) => Role::TextArea,
        ("AXStaticText", _) => Role::Label,
        ("AXHeading", _) => Role::Heading,
        ("AXImage", _) => Role::Image,
        ("AXLink", _) => Role::Link,
        ("AXTable" | "AXOutline", _) => Role::Table,
        ("AXRow", _) => Role::Row,
        ("AXCell", _) => Role::Cell,
        ("AXList", _) => Role::List,
        ("AXMenuBar", _) => Role::MenuBar,
        ("AXMenu", _) => Role::Menu,
        ("AXMenuItem" | "AXMenuBarItem", _) => Role::MenuItem,
        ("AXToolbar", _) => Role::Toolbar,
        _ => Role::Group,
    })
}

pub struct Walk {
    pub scale: Scale,
    pub budget: Budget,
}

impl Walk {
    pub fn root(&mut self, root: Option<Ax>) -> Result<Element<Ax>> {
        let Some(root) = root else { return Ok(Element::default()) };
        let [role, modal] = root.get_all([kAXRoleAttribute, kAXModalAttribute])?;
        let modal = role.text() == kAXSheetRole || modal.flag() == Some(true);
        Ok(Element { modal, ..self.read(root, 0)?.ok_or_else(native::gone)? })
    }

    fn read(&mut self, handle: Ax, depth: usize) -> Result<Option<Element<Ax>>> {
        self.budget.spend(depth)?;
        // A password field gives only its dots as a value.
        let [
            kind,
            subrole,
            title,
            description,
            placeholder,
            value,
            id,
            position,
            size,
            enabled,
            focused,
            selected,
            label,
            children,
        ] = handle.get_all([
            kAXRoleAttribute,
            kAXSubroleAttribute,
            kAXTitleAttribute,
            kAXDescriptionAttribute,
            kAXPlaceholderValueAttribute,
            kAXValueAttribute,
            kAXIdentifierAttribute,
            kAXPositionAttribute,
            kAXSizeAttribute,
            kAXEnabledAttribute,
            kAXFocusedAttribute,
            kAXSelectedAttribute,
            kAXTitleUIElementAttribute,
            kAXChildrenAttribute,
        ])?;
        let (kind, subrole) = (kind.text(), subrole.text());
        let is_left_out = kind.is_empty() || (depth > 0 && toplevel::OWN_WINDOWS.contains(&kind.as_str()));
        let Some(role) = role(&kind, &subrole).filter(|_| !is_left_out) else { return Ok(None) };
        let is_text = matches!(role, Role::TextField | Role::TextArea);
        let names = match role {
            Role::Label => [&value, &title, &description],
            // Its title is the option that it shows.
            Role::Select => [&description, &placeholder, &placeholder],
            _ => [&title, &description, &placeholder],
        };
        let label = label.element().map(|label| label.get(kAXValueAttribute)).transpose()?;
        let mut element = Element {
            role: if kind == kAXGroupRole && !title.text().is_empty() { Role::Section } else { role },
            name: names.into_iter().map(ax::Value::text).find(|name| !name.is_empty()).unwrap_or_default(),
            value: value.text(),
            label: label.unwrap_or_default().text(),
            // AppKit makes such ids up, and they change between versions.
            id: Some(id.text()).filter(|id| !id.starts_with("_NS:")).unwrap_or_default(),
            rect: self.scale.rect(ax::frame(&position, &size)),
            disabled: enabled.flag() == Some(false),
            checked: value.flag() == Some(true) && matches!(role, Role::CheckBox | Role::Radio),
            read_only: is_text && !handle.is_settable(kAXValueAttribute)?,
            password: subrole == kAXSecureTextFieldSubrole,
            selected: if role == Role::Tab { &value } else { &selected }.flag() == Some(true),
            focused: focused.flag() == Some(true),
            ..Element::default()
        };
        let children = if role == Role::Table { rows_in_view(&handle)? } else { None }
            .unwrap_or_else(|| children.elements());
        for child in children.into_iter().filter(|_| !role.is_a_field()) {
            element.children.extend(self.read(child, depth + 1)?);
        }
        if role == Role::Table {
            native::shape_rows(&mut element);
        }
        if kind == kAXScrollAreaRole {
            element.scroll = Some(scroll(&element));
        }
        Ok(Some(Element { handle, ..element }))
    }
}

/// Of a long table, whose every row AppKit would otherwise make anew for us.
fn rows_in_view(table: &Ax) -> Result<Option<Vec<Ax>>> {
    const MOST_ROWS: usize = 200;
    let [all, header, visible] =
        table.get_all([kAXRowsAttribute, kAXHeaderAttribute, kAXVisibleRowsAttribute])?;
    let (is_long, visible) = (all.elements().len() > MOST_ROWS, visible.elements());
    Ok((is_long && !visible.is_empty()).then(|| header.element().into_iter().chain(visible).collect()))
}

/// A scroll area's content has its whole size, and sticks out.
fn scroll(area: &Element<Ax>) -> Scroll {
    let Rect { y, height, .. } = area.rect;
    let content = area.children.iter().fold(area.rect, |all, child| all.around(child.rect));
    let above = y.abs_diff(content.y);
    Scroll { above, height, below: content.height.saturating_sub(above.saturating_add(height)) }
}

pub fn perform(element: &Ax, deed: &Deed) -> Result<bool> {
    let focus = || element.set(kAXFocusedAttribute, &CFBoolean::true_value());
    let done = match deed {
        Deed::Focus => focus(),
        Deed::ScrollIntoView => element.act("AXScrollToVisible"),
        // A field tells its app of a change only while it is being edited.
        Deed::SetText(text) => focus().and_then(|_| element.set(kAXValueAttribute, &CFString::new(text))),
        // A pop-up button has no options until it is opened, so strokes do it.
        Deed::Choose(_) => Ok(false),
    };
    done.map_err(|why| native::broken("the control may have been changed", why))
}
