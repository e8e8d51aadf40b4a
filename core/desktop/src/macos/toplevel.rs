//! The window server says which windows are on screen. Accessibility says what each one is.

use super::Scale;
use super::ax::Ax;
use crate::element::MOST_DEPTH;
use crate::{DeskError, Result, Window, WindowId, native};
use accessibility_sys::*;
use core_foundation::base::{CFType, TCFType};
use core_foundation::boolean::CFBoolean;
use core_foundation::dictionary::CFDictionary;
use core_foundation::number::CFNumber;
use core_foundation::string::CFString;
use core_foundation::{ConcreteCFType, base::CFTypeRef};
use core_graphics::geometry::{CGPoint, CGRect};
use core_graphics::window::{
    copy_window_info, kCGNullWindowID, kCGWindowListExcludeDesktopElements, kCGWindowListOptionOnScreenOnly,
};
use objc2_app_kit::NSRunningApplication;
use std::collections::HashMap;

const MODAL_LAYER: i64 = 8;
/// Above the layers of ordinary windows lie the Dock and the menu bar, and then menus.
const DOCK_LAYER: i64 = 20;
const MENU_LAYER: i64 = 101;
/// A listing asks every app, so one that is hung must cost little.
const LISTING_LIMIT_S: f32 = 0.5;
/// What is listed inside a window, and yet is a window of its own.
pub const OWN_WINDOWS: [&str; 3] = [kAXSheetRole, "AXPopover", kAXMenuRole];

pub type Dictionary = CFDictionary<CFString, CFType>;

pub fn entry<T: ConcreteCFType>(dictionary: &Dictionary, key: &'static str) -> Option<T> {
    dictionary.find(CFString::from_static_string(key))?.downcast()
}

/// A window as the window server lists it.
pub struct Listed {
    pub id: WindowId,
    pub process: u32,
    pub bounds: CGRect,
    layer: i64,
    /// Empty without the Screen Recording permission.
    title: String,
    app: String,
}

impl Listed {
    fn new(item: CFTypeRef) -> Option<Self> {
        // SAFETY: the list holds dictionaries with strings as keys.
        let item = unsafe { Dictionary::wrap_under_get_rule(item.cast()) };
        let number = |key| entry::<CFNumber>(&item, key)?.to_i64();
        let text = |key| entry::<CFString>(&item, key).map(|text| text.to_string()).unwrap_or_default();
        entry::<CFNumber>(&item, "kCGWindowAlpha")?.to_f64().filter(|alpha| *alpha > 0.0)?;
        Some(Self {
            id: number("kCGWindowNumber")?.try_into().ok()?,
            process: number("kCGWindowOwnerPID")?.try_into().ok()?,
            bounds: CGRect::from_dict_representation(&entry(&item, "kCGWindowBounds")?)?,
            layer: number("kCGWindowLayer")?,
            title: text("kCGWindowName"),
            app: text("kCGWindowOwnerName"),
        })
    }

    /// An ordinary window or a modal one, but no floating palette.
    pub fn takes_keys(&self) -> bool {
        [0, MODAL_LAYER].contains(&self.layer)
    }

    fn is_menu(&self) -> bool {
        self.layer == MENU_LAYER
    }

    fn is_an_apps_own(&self) -> bool {
        (0..DOCK_LAYER).contains(&self.layer) || self.is_menu()
    }
}

/// From front to back.
pub fn listed() -> Vec<Listed> {
    let list = copy_window_info(
        kCGWindowListOptionOnScreenOnly | kCGWindowListExcludeDesktopElements,
        kCGNullWindowID,
    );
    list.iter().flat_map(|list| list.get_all_values()).filter_map(Listed::new).collect()
}

fn find(window: WindowId) -> Result<Listed> {
    listed().into_iter().find(|it| it.id == window).ok_or_else(native::gone)
}

#[derive(Clone, Default)]
struct Facts {
    title: String,
    is_dialog: bool,
}

pub struct Toplevels {
    scale: Scale,
    /// Kept, so that the windows of an app that is busy stay what they were.
    facts: HashMap<WindowId, Facts>,
    /// Apps that list no windows have none that Accessibility knows, so theirs are not taken for popups.
    accessible: HashMap<u32, bool>,
}

impl Toplevels {
    pub fn new(scale: Scale) -> Self {
        Self { scale, facts: HashMap::new(), accessible: HashMap::new() }
    }

    /// From back to front.
    pub fn all(&mut self) -> Vec<Window> {
        let listed: Vec<_> = listed().into_iter().filter(Listed::is_an_apps_own).collect();
        self.facts.retain(|id, _| listed.iter().any(|it| it.id == *id));
        let mut names = HashMap::new();
        let mut windows: Vec<Window> = Vec::new();
        for it in listed.into_iter().rev() {
            let app_names = names.entry(it.process).or_insert_with(|| {
                let _ = self.learn(it.process);
                app_names(&it)
            });
            let facts = self.facts.get(&it.id);
            let is_popup =
                it.is_menu() || (facts.is_none() && self.accessible.get(&it.process) == Some(&true));
            let is_owned = is_popup || facts.is_some_and(|facts| facts.is_dialog);
            // The system keeps a sheet or a menu above the window that it belongs to.
            let behind = windows.iter().rfind(|other| other.process == it.process && !other.is_popup);
            windows.push(Window {
                id: it.id,
                process: it.process,
                app_names: app_names.clone(),
                title: facts.map_or(it.title, |facts| facts.title.clone()),
                rect: self.scale.rect(it.bounds),
                owner: behind.filter(|_| is_owned).map(|owner| owner.id),
                is_popup,
            });
        }
        windows
    }

    fn learn(&mut self, process: u32) -> Result<()> {
        let windows = windows_of(&Ax::app(process).with_limit(LISTING_LIMIT_S))?;
        self.accessible.insert(process, !windows.is_empty());
        for window in windows {
            let [title, role, subrole, modal] = window.get_all([
                kAXTitleAttribute,
                kAXRoleAttribute,
                kAXSubroleAttribute,
                kAXModalAttribute,
            ])?;
            let is_panel = [kAXDialogSubrole, kAXSystemDialogSubrole, kAXFloatingWindowSubrole]
                .contains(&subrole.text().as_str());
            let is_dialog = is_panel || role.text() == kAXSheetRole || modal.flag() == Some(true);
            self.facts.extend(window.window().map(|id| (id, Facts { title: title.text(), is_dialog })));
        }
        Ok(())
    }
}

fn app_names(window: &Listed) -> Vec<String> {
    objc2::rc::autoreleasepool(|_| {
        let app = NSRunningApplication::runningApplicationWithProcessIdentifier(window.process.cast_signed());
        let names = app.into_iter().flat_map(|app| {
            [app.bundleIdentifier(), app.executableURL().and_then(|url| url.lastPathComponent())]
        });
        [window.app.clone()].into_iter().chain(names.flatten().map(|name| name.to_string())).collect()
    })
}

/// A window, then the sheet on it, then the sheet on that.
fn with_sheets(window: Ax) -> Result<Vec<Ax>> {
    let mut stack = vec![window];
    let mut next = 0;
    while let Some(window) = stack.get(next).filter(|_| next < MOST_DEPTH).cloned() {
        for child in window.get(kAXChildrenAttribute)?.elements() {
            if child.role()? == kAXSheetRole {
                stack.push(child);
            }
        }
        next += 1;
    }
    Ok(stack)
}

fn windows_of(app: &Ax) -> Result<Vec<Ax>> {
    let stacks = app.get(kAXWindowsAttribute)?.elements().into_iter().map(with_sheets);
    Ok(stacks.collect::<Result<Vec<_>>>()?.concat())
}

/// `None` for a popup that says nothing of itself, such as a tooltip.
pub fn root(window: WindowId) -> Result<Option<Ax>> {
    let listed = find(window)?;
    let app = Ax::app(listed.process);
    let windows = windows_of(&app)?;
    if windows.is_empty() && !listed.is_menu() {
        return Err(DeskError::Broken(
            "the app shows Accessibility nothing; drive it by its pixels, with --backend rdp".to_owned(),
        ));
    }
    if let Some(found) = windows.into_iter().find(|it| it.window() == Some(window)) {
        return Ok(Some(found));
    }
    // A menu or a popover is in no list, so it is found from what is in its middle.
    let CGRect { origin, size } = listed.bounds;
    let middle = app.at(CGPoint::new(origin.x + size.width / 2.0, origin.y + size.height / 2.0));
    for element in
        std::iter::successors(middle, |it| it.get(kAXParentAttribute).ok()?.element()).take(MOST_DEPTH)
    {
        let role = element.role()?;
        if role != kAXSheetRole && OWN_WINDOWS.contains(&role.as_str()) {
            return Ok(Some(element));
        }
    }
    Ok(None)
}

pub fn focused() -> Result<Option<WindowId>> {
    // The system cannot always say which app has the keys. Then the front window's app is asked if it has.
    let in_front = || {
        let app = Ax::app(listed().into_iter().find(Listed::takes_keys)?.process);
        app.get(kAXFrontmostAttribute).ok()?.flag()?.then_some(app)
    };
    let app = Ax::system().get(kAXFocusedApplicationAttribute).ok().and_then(|app| app.element());
    let Some(app) = app.or_else(in_front) else { return Ok(None) };
    let Some(window) = app.get(kAXFocusedWindowAttribute)?.element() else { return Ok(None) };
    Ok(with_sheets(window)?.last().and_then(Ax::window))
}

/// The Dock has a window over the whole screen that clicks go through, so the system is asked whose the point is.
pub fn at(point: CGPoint) -> Option<WindowId> {
    let process = Ax::system().at(point).and_then(|element| element.process());
    let is_hit = |it: &Listed| {
        it.bounds.contains(&point) && process.map_or(it.is_an_apps_own(), |process| it.process == process)
    };
    listed().into_iter().find(is_hit).map(|it| it.id)
}

pub fn raise(window: WindowId) -> Result<()> {
    let app = Ax::app(find(window)?.process);
    if let Some(window) = windows_of(&app)?.into_iter().find(|it| it.window() == Some(window)) {
        window.set(kAXMainAttribute, &CFBoolean::true_value())?;
        window.act(kAXRaiseAction)?;
    }
    app.set(kAXFrontmostAttribute, &CFBoolean::true_value()).map(drop)
}
