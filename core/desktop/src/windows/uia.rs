//! UI Automation. One cached request brings a whole window across.

use super::controls::{Access, Control, Key, Walk};
use super::{classic, msaa, toplevel};
use crate::element::{Element, Role};
use crate::{Deed, Rect, Result, native};
use oaf_model::screen::Scroll;
use uiautomation::core::UICacheRequest;
use uiautomation::patterns::{
    UIExpandCollapsePattern, UIScrollItemPattern, UISelectionItemPattern, UIValuePattern,
};
use uiautomation::types::{ControlType, TreeScope, UIProperty as Property};
use uiautomation::variants::Value;
use uiautomation::{UIAutomation, UIElement};
use windows::Win32::Foundation::HWND;

const PROPERTIES: &[Property] = &[
    Property::AutomationId,
    Property::BoundingRectangle,
    Property::ControlType,
    Property::GridItemRow,
    Property::HasKeyboardFocus,
    Property::IsEnabled,
    Property::IsGridItemPatternAvailable,
    Property::IsOffscreen,
    Property::IsPassword,
    Property::IsTablePatternAvailable,
    Property::IsValuePatternAvailable,
    Property::LegacyIAccessibleRole,
    Property::LegacyIAccessibleValue,
    Property::Name,
    Property::NativeWindowHandle,
    Property::RuntimeId,
    Property::ScrollVerticalScrollPercent,
    Property::ScrollVerticalViewSize,
    Property::ScrollVerticallyScrollable,
    Property::SelectionItemIsSelected,
    Property::ToggleToggleState,
    Property::ValueIsReadOnly,
    Property::ValueValue,
];

pub struct Uia {
    automation: UIAutomation,
    request: UICacheRequest,
}

impl Uia {
    pub fn new() -> uiautomation::Result<Self> {
        let automation = UIAutomation::new_direct()?;
        let request = automation.create_cache_request()?;
        PROPERTIES.iter().try_for_each(|property| request.add_property(*property))?;
        request.set_tree_scope(TreeScope::Subtree)?;
        Ok(Self { automation, request })
    }

    /// `None` if UI Automation does not know the window.
    pub fn read(&self, window: HWND, walk: &mut Walk) -> Result<Option<Element<Key>>> {
        match self.automation.element_from_handle_build_cache(window.into(), &self.request) {
            Ok(root) => Cached(root).read(0, false, walk),
            // MSAA might show less of this window, and so hide a warning.
            Err(why) if why.code().cast_unsigned() == windows::Win32::UI::Accessibility::UIA_E_TIMEOUT => {
                Err(native::not_responding())
            }
            Err(_) => Ok(None),
        }
    }

    pub fn perform(&self, element: &UIElement, deed: &Deed) -> uiautomation::Result<bool> {
        match deed {
            Deed::Focus => element.set_focus()?,
            Deed::ScrollIntoView => element.get_pattern::<UIScrollItemPattern>()?.scroll_into_view()?,
            Deed::SetText(text) => element.get_pattern::<UIValuePattern>()?.set_value(text)?,
            Deed::Choose(option) => {
                // A closed list may not have made its items.
                let list = element.get_pattern::<UIExpandCollapsePattern>()?;
                list.expand()?;
                let chosen = self.choose(element, option);
                let _ = list.collapse();
                return chosen;
            }
        }
        Ok(true)
    }

    fn choose(&self, list: &UIElement, option: &str) -> uiautomation::Result<bool> {
        let named = self.automation.create_property_condition(Property::Name, option.into(), None)?;
        let found = list.find_all(TreeScope::Descendants, &named)?;
        let items: Vec<_> =
            found.iter().filter_map(|it| it.get_pattern::<UISelectionItemPattern>().ok()).collect();
        let [item] = &items[..] else { return Ok(false) };
        item.select().map(|()| true)
    }
}

struct Cached(UIElement);

impl Cached {
    fn get(&self, property: Property) -> Option<Value> {
        self.0.get_cached_property_value(property).and_then(|value| value.get_value()).ok()
    }

    fn is(&self, property: Property) -> bool {
        matches!(self.get(property), Some(Value::BOOL(true)))
    }

    fn text(&self, property: Property) -> String {
        if let Some(Value::STRING(text)) = self.get(property) { text } else { String::new() }
    }

    fn number(&self, property: Property) -> Option<i32> {
        if let Some(Value::I4(number)) = self.get(property) { Some(number) } else { None }
    }

    /// `None` for a part of a frame, which is left out.
    fn role(&self) -> Option<Role> {
        use ControlType as Type;
        Some(match self.0.get_cached_control_type().unwrap_or(Type::Custom) {
            Type::TitleBar | Type::ScrollBar | Type::Thumb | Type::Separator => return None,
            Type::Button | Type::SplitButton => Role::Button,
            Type::CheckBox => Role::CheckBox,
            Type::RadioButton => Role::Radio,
            Type::ComboBox => Role::Select,
            Type::Edit => Role::TextField,
            Type::Spinner if self.is(Property::IsValuePatternAvailable) => Role::TextField,
            // A page in a web view is a document too, whose value is its address.
            Type::Document
                if self.is(Property::IsValuePatternAvailable) && !self.is(Property::ValueIsReadOnly) =>
            {
                Role::TextArea
            }
            Type::Hyperlink => Role::Link,
            Type::Image => Role::Image,
            Type::Text => Role::Label,
            Type::Group => Role::Section,
            Type::DataGrid | Type::Table => Role::Table,
            Type::List if self.is(Property::IsTablePatternAvailable) => Role::Table,
            Type::List => Role::List,
            Type::ListItem => Role::ListItem,
            Type::DataItem | Type::Header => Role::Row,
            Type::HeaderItem => Role::ColumnHeader,
            Type::Tree => Role::Tree,
            Type::TreeItem => Role::TreeItem,
            Type::MenuBar => Role::MenuBar,
            Type::Menu => Role::Menu,
            Type::MenuItem => Role::MenuItem,
            Type::Tab => Role::TabList,
            Type::TabItem => Role::Tab,
            Type::ToolBar => Role::Toolbar,
            Type::StatusBar => Role::StatusBar,
            Type::Custom => {
                msaa::role(self.number(Property::LegacyIAccessibleRole).unwrap_or(0).cast_unsigned())?
            }
            _ => Role::Group,
        })
    }

    fn key(&self) -> Option<Key> {
        let id =
            self.0.get_cached_property_value(Property::RuntimeId).and_then(|id| id.get_array()?.try_into());
        id.or_else(|_| self.0.get_runtime_id()).ok().map(Key::Uia)
    }

    fn rect(&self) -> Rect {
        self.0.get_cached_bounding_rectangle().map(|rect| toplevel::rect(rect.into())).unwrap_or_default()
    }

    /// UI Automation gives the place and the size of the view as percentages.
    fn scroll(&self, height: u32) -> Option<Scroll> {
        let share = |property| {
            if let Some(Value::R8(percent)) = self.get(property) { Some(percent / 100.0) } else { None }
        };
        let shown = share(Property::ScrollVerticalViewSize)
            .filter(|shown| *shown > 0.0 && self.is(Property::ScrollVerticallyScrollable))?;
        let (hidden, place) =
            (f64::from(height) * (1.0 / shown - 1.0), share(Property::ScrollVerticalScrollPercent)?);
        Some(Scroll {
            above: (hidden * place).round() as u32,
            height,
            below: (hidden * (1.0 - place)).round() as u32,
        })
    }

    fn read(self, depth: usize, is_in_scroller: bool, walk: &mut Walk) -> Result<Option<Element<Key>>> {
        walk.budget.spend(depth)?;
        let Some(role) = self.role() else { return Ok(None) };
        let window = self.number(Property::NativeWindowHandle).filter(|it| *it != 0).map(|it| HWND(it as _));
        let rect = self.rect();
        // What is hidden and what is scrolled away are both "off screen".
        let is_an_item = matches!(role, Role::ListItem | Role::TreeItem | Role::Row | Role::Cell)
            || self.is(Property::IsGridItemPatternAvailable);
        let is_hidden =
            self.is(Property::IsOffscreen) && !(is_in_scroller && (is_an_item || !rect.is_empty()));
        // A dialog or a menu is listed under its owner, but is read as a window of its own.
        if depth > 0 && (is_hidden || window.is_some_and(|window| toplevel::root(window) == Some(window))) {
            return Ok(None);
        }
        let children: Vec<_> =
            self.0.get_cached_children().unwrap_or_default().into_iter().map(Self).collect();
        let is_blank = role == Role::Group && children.iter().all(|child| child.role().is_none());
        if let Some(older) = window.filter(|_| depth > 0 && is_blank) {
            return msaa::read(older, depth, walk).map(Some);
        }
        let mut element = self.describe(role, rect, window);
        if role == Role::Select {
            fill_select(&mut element, &children, window);
        } else if !role.is_a_field() {
            for child in children {
                element.children.extend(child.read(
                    depth + 1,
                    is_in_scroller || element.scroll.is_some(),
                    walk,
                )?);
            }
        }
        if role == Role::Table {
            native::shape_rows(&mut element);
        }
        // With no id, it can be clicked but not asked to do anything.
        if let Some(key) = self.key() {
            element.handle = key.clone();
            walk.found.insert(key, Control { access: Access::Uia(self.0), window });
        }
        Ok(Some(element))
    }

    fn describe(&self, role: Role, rect: Rect, window: Option<HWND>) -> Element<Key> {
        let (password, has_value) =
            (self.is(Property::IsPassword), self.is(Property::IsValuePatternAvailable));
        let value = if has_value { Property::ValueValue } else { Property::LegacyIAccessibleValue };
        let row =
            self.number(Property::GridItemRow).filter(|_| self.is(Property::IsGridItemPatternAvailable));
        let id = self.text(Property::AutomationId);
        let selected = self.is(Property::SelectionItemIsSelected);
        Element {
            role: if window.is_some_and(classic::is_multiline) { Role::TextArea } else { role },
            // An empty cell must not be read as its name, which tells its column and row.
            name: if row.is_some() && has_value && role != Role::ListItem {
                String::new()
            } else {
                self.text(Property::Name)
            },
            value: if password { window.map(classic::mask).unwrap_or_default() } else { self.text(value) },
            // A window with no id of its own is given its handle.
            id: window.filter(|_| id.parse::<i64>().is_ok()).map_or(id, classic::id),
            rect,
            disabled: !self.is(Property::IsEnabled),
            checked: if role == Role::Radio {
                selected
            } else {
                self.number(Property::ToggleToggleState) == Some(1)
            },
            read_only: role != Role::Select && has_value && self.is(Property::ValueIsReadOnly),
            password,
            selected: selected && role != Role::Radio,
            focused: self.is(Property::HasKeyboardFocus),
            row: row.and_then(|row| row.try_into().ok()),
            scroll: self.scroll(rect.height),
            ..Element::default()
        }
    }

    /// The items of a combo box, which may be inside a list.
    fn items(&self) -> Vec<Self> {
        match self.role() {
            Some(Role::ListItem) => vec![Self(self.0.clone())],
            Some(Role::List) => self
                .0
                .get_cached_children()
                .unwrap_or_default()
                .into_iter()
                .map(Self)
                .filter(|it| it.role() == Some(Role::ListItem))
                .collect(),
            _ => Vec::new(),
        }
    }
}

fn fill_select(select: &mut Element<Key>, parts: &[Cached], window: Option<HWND>) {
    select.focused |= parts.iter().any(|part| part.is(Property::HasKeyboardFocus));
    if let Some(typed) =
        parts.iter().find(|part| part.role() == Some(Role::TextField) && !part.is(Property::IsOffscreen))
    {
        (select.role, select.value) = (Role::TextField, typed.text(Property::ValueValue));
        return;
    }
    let items: Vec<_> = parts.iter().flat_map(Cached::items).collect();
    if select.value.is_empty()
        && let Some(chosen) = items.iter().find(|item| item.is(Property::SelectionItemIsSelected))
    {
        select.value = chosen.text(Property::Name);
    }
    // Any other closed list may show only some of its items.
    select.options = window.and_then(classic::options).unwrap_or_default();
}
