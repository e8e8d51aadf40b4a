//! Microsoft Active Accessibility, for controls that UI Automation does not know, and where it is missing.
// SAFETY, for the whole file: each interface is counted by its wrapper, and each pointer is to a local.

use super::controls::{Access, Control, Key, Walk};
use super::{classic, toplevel};
use crate::element::{Element, MOST_ELEMENTS, Role};
use crate::{Deed, Rect, Result, native};
use windows::Win32::Foundation::HWND;
use windows::Win32::System::Variant::{VARIANT, VT_DISPATCH, VT_I4};
use windows::Win32::UI::Accessibility::*;
use windows::Win32::UI::WindowsAndMessaging::{OBJECT_IDENTIFIER, OBJID_CLIENT, OBJID_MENU, WS_DISABLED};
use windows::core::{BSTR, Interface};

const UNAVAILABLE: u32 = 0x1;
const SELECTED: u32 = 0x2;
const FOCUSED: u32 = 0x4;
const CHECKED: u32 = 0x10;
const READ_ONLY: u32 = 0x40;
const INVISIBLE: u32 = 0x8000;
const OFFSCREEN: u32 = 0x1_0000;
const PROTECTED: u32 = 0x2000_0000;

/// An object, or with a child id other than zero, a simple part of one.
#[derive(Clone)]
pub struct Object(IAccessible, i32);

/// `None` for a part of a frame, which is left out.
pub fn role(number: u32) -> Option<Role> {
    Some(match number {
        ROLE_SYSTEM_TITLEBAR | ROLE_SYSTEM_SCROLLBAR | ROLE_SYSTEM_GRIP | ROLE_SYSTEM_SEPARATOR => {
            return None;
        }
        ROLE_SYSTEM_GROUPING => Role::Section,
        ROLE_SYSTEM_STATICTEXT => Role::Label,
        ROLE_SYSTEM_GRAPHIC => Role::Image,
        ROLE_SYSTEM_PUSHBUTTON
        | ROLE_SYSTEM_SPLITBUTTON
        | ROLE_SYSTEM_BUTTONMENU
        | ROLE_SYSTEM_BUTTONDROPDOWN => Role::Button,
        ROLE_SYSTEM_LINK => Role::Link,
        ROLE_SYSTEM_TEXT => Role::TextField,
        ROLE_SYSTEM_CHECKBUTTON => Role::CheckBox,
        ROLE_SYSTEM_RADIOBUTTON => Role::Radio,
        ROLE_SYSTEM_COMBOBOX | ROLE_SYSTEM_DROPLIST => Role::Select,
        ROLE_SYSTEM_LIST => Role::List,
        ROLE_SYSTEM_LISTITEM => Role::ListItem,
        ROLE_SYSTEM_TABLE => Role::Table,
        ROLE_SYSTEM_ROW => Role::Row,
        ROLE_SYSTEM_CELL | ROLE_SYSTEM_ROWHEADER => Role::Cell,
        ROLE_SYSTEM_COLUMNHEADER => Role::ColumnHeader,
        ROLE_SYSTEM_OUTLINE => Role::Tree,
        ROLE_SYSTEM_OUTLINEITEM => Role::TreeItem,
        ROLE_SYSTEM_MENUBAR => Role::MenuBar,
        ROLE_SYSTEM_MENUPOPUP => Role::Menu,
        ROLE_SYSTEM_MENUITEM => Role::MenuItem,
        ROLE_SYSTEM_PAGETABLIST => Role::TabList,
        ROLE_SYSTEM_PAGETAB => Role::Tab,
        ROLE_SYSTEM_TOOLBAR => Role::Toolbar,
        ROLE_SYSTEM_STATUSBAR => Role::StatusBar,
        _ => Role::Group,
    })
}

/// A window, with the parts that it draws and the windows inside it.
pub fn read(window: HWND, depth: usize, walk: &mut Walk) -> Result<Element<Key>> {
    walk.budget.spend(depth)?;
    let (handle, info) = (Key::Msaa(toplevel::id(window), Vec::new()), toplevel::info(window));
    let client = Object::of(window, OBJID_CLIENT);
    let drawn =
        client.as_ref().map(|client| client.read(window, Vec::new(), depth, walk)).transpose()?.flatten();
    let mut element =
        Element { handle: handle.clone(), id: classic::id(window), ..drawn.unwrap_or_default() };
    element.rect = toplevel::rect(info.rcWindow);
    element.disabled |= info.dwStyle.contains(WS_DISABLED);
    let focus = toplevel::thread_state(window).hwndFocus;
    element.focused = focus == window && !element.children.iter().any(|child| child.focused);
    if matches!(element.role, Role::Group | Role::Select) {
        classic::describe(window, &mut element)?;
    }
    match element.role {
        Role::TextField if classic::is_multiline(window) => element.role = Role::TextArea,
        Role::Select => element.options = classic::options(window).unwrap_or_default(),
        _ => {}
    }
    if element.password {
        element.value = classic::mask(window);
    }
    if element.role.is_a_field() {
        element.focused |= toplevel::visible_children(window).any(|child| child == focus);
    } else {
        if depth == 0
            && let Some(bar) = Object::of(window, OBJID_MENU)
        {
            element.children.extend(bar.read(window, vec![-1], depth, walk)?);
        }
        for child in toplevel::visible_children(window) {
            element.children.push(read(child, depth + 1, walk)?);
        }
    }
    walk.found
        .insert(handle, Control { access: client.map_or(Access::None, Access::Msaa), window: Some(window) });
    Ok(element)
}

/// Read from the union, since Wine lacks the system's converters.
fn number(variant: &VARIANT) -> Option<i32> {
    (variant.vt() == VT_I4).then(|| unsafe { variant.Anonymous.Anonymous.Anonymous.lVal })
}

impl Object {
    fn of(window: HWND, part: OBJECT_IDENTIFIER) -> Option<Self> {
        let mut found = std::ptr::null_mut();
        unsafe { AccessibleObjectFromWindow(window, part.0.cast_unsigned(), &IAccessible::IID, &mut found) }
            .ok()?;
        (!found.is_null()).then(|| Self(unsafe { IAccessible::from_raw(found) }, 0))
    }

    fn read(
        &self,
        window: HWND,
        path: Vec<i32>,
        depth: usize,
        walk: &mut Walk,
    ) -> Result<Option<Element<Key>>> {
        walk.budget.spend(depth)?;
        let (object, child) = (&self.0, &VARIANT::from(self.1));
        let bits = |asked: windows::core::Result<VARIANT>| {
            asked.ok().as_ref().and_then(number).unwrap_or(0).cast_unsigned()
        };
        let text = |asked: windows::core::Result<BSTR>| String::from_utf16_lossy(&asked.unwrap_or_default());
        let (kind, state) = unsafe { (bits(object.get_accRole(child)), bits(object.get_accState(child))) };
        let has = |flag| state & flag != 0;
        // Inner windows are read by their handles.
        let is_left_out = kind == ROLE_SYSTEM_WINDOW || (has(INVISIBLE) && !has(OFFSCREEN));
        let Some(role) = role(kind).filter(|_| !is_left_out) else { return Ok(None) };
        let (mut x, mut y, mut width, mut height) = (0, 0, 0, 0);
        let _ = unsafe { object.accLocation(&mut x, &mut y, &mut width, &mut height, child) };
        let mut element = Element {
            handle: Key::Msaa(toplevel::id(window), path.clone()),
            role,
            name: text(unsafe { object.get_accName(child) }),
            value: if has(PROTECTED) { String::new() } else { text(unsafe { object.get_accValue(child) }) },
            rect: Rect { x, y, width: width.max(0).cast_unsigned(), height: height.max(0).cast_unsigned() },
            disabled: has(UNAVAILABLE),
            checked: has(CHECKED),
            read_only: has(READ_ONLY) && role == Role::TextField,
            password: has(PROTECTED),
            selected: has(SELECTED),
            focused: has(FOCUSED),
            ..Element::default()
        };
        // An open menu is a window of its own.
        if self.1 == 0 && !role.is_a_field() && role != Role::MenuItem {
            for (place, part) in (0..).zip(self.parts()) {
                element.children.extend(part.read(
                    window,
                    [&path[..], &[place]].concat(),
                    depth + 1,
                    walk,
                )?);
            }
        }
        if role == Role::Table {
            native::shape_rows(&mut element);
        }
        walk.found
            .insert(element.handle.clone(), Control { access: Access::Msaa(self.clone()), window: None });
        Ok(Some(element))
    }

    fn parts(&self) -> Vec<Self> {
        let count =
            unsafe { self.0.accChildCount() }.ok().and_then(|count| usize::try_from(count).ok()).unwrap_or(0);
        // One too many, so that the budget runs out.
        let (mut parts, mut given) = (vec![VARIANT::default(); count.min(MOST_ELEMENTS + 1)], 0);
        if parts.is_empty() || unsafe { AccessibleChildren(&self.0, 0, &mut parts, &mut given) }.is_err() {
            return Vec::new();
        }
        let part = |part: &VARIANT| match part.vt() {
            VT_DISPATCH => {
                Some(Self(unsafe { part.Anonymous.Anonymous.Anonymous.pdispVal.as_ref() }?.cast().ok()?, 0))
            }
            _ => number(part).filter(|id| *id != 0).map(|id| Self(self.0.clone(), id)),
        };
        // Where a server cannot give a child window as an object, it gives a number that it does not know.
        let is_known = |part: &Self| unsafe { part.0.get_accRole(&VARIANT::from(part.1)) }.is_ok();
        parts.iter().filter_map(part).filter(is_known).collect()
    }

    pub fn perform(&self, deed: &Deed) -> bool {
        let child = &VARIANT::from(self.1);
        match deed {
            Deed::Focus => unsafe { self.0.accSelect(SELFLAG_TAKEFOCUS.cast_signed(), child) }.is_ok(),
            Deed::SetText(text) => unsafe { self.0.put_accValue(child, &BSTR::from(text)) }.is_ok(),
            Deed::ScrollIntoView | Deed::Choose(_) => false,
        }
    }
}
