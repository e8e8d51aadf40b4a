//! Windows and their handles. Nothing here waits on an app without a limit.
// SAFETY, for the whole file: user32 checks each window handle, and each pointer is to a local of the stated size.

use super::{classic, input, session};
use crate::{Point, Rect, Result, Window, WindowId, native};
use windows::Win32::Foundation::{HWND, LPARAM, POINT, RECT};
use windows::Win32::Graphics::Dwm::{DWMWA_CLOAKED, DwmGetWindowAttribute};
use windows::Win32::UI::WindowsAndMessaging::*;
use windows::core::BOOL;

const POPUP_CLASSES: [&str; 4] = ["#32768", "ComboLBox", "tooltips_class32", "SysShadow"];

pub fn id(window: HWND) -> WindowId {
    // Only the low 32 bits of a handle count.
    WindowId::from(window.0 as u32)
}

fn valid(window: HWND) -> Option<HWND> {
    (!window.is_invalid()).then_some(window)
}

/// The window, if it is there, takes our input and answers. Input to a hung app would land at some later time.
pub fn drivable(window: WindowId) -> Result<HWND> {
    let handle = HWND(u32::try_from(window).map_err(|_| native::gone())?.cast_signed() as _);
    let exists = || unsafe { IsWindow(Some(handle)) }.as_bool();
    if !exists() {
        return Err(native::gone());
    }
    session::check_rights(process(handle))?;
    match classic::ask(handle, WM_NULL, 0, 0) {
        Some(_) => Ok(handle),
        None if exists() => Err(native::not_responding()),
        None => Err(native::gone()),
    }
}

/// From back to front.
pub fn all() -> Vec<Window> {
    unsafe extern "system" fn note(window: HWND, list: LPARAM) -> BOOL {
        unsafe { (*(list.0 as *mut Vec<HWND>)).push(window) };
        true.into()
    }
    let mut handles = Vec::<HWND>::new();
    let _ = unsafe { EnumWindows(Some(note), LPARAM(&raw mut handles as isize)) };
    handles.into_iter().rev().filter(|window| is_shown(*window)).map(describe).collect()
}

fn is_shown(window: HWND) -> bool {
    // A window on another virtual desktop, or of a suspended app, counts as visible but is cloaked.
    let is_cloaked = || {
        let mut cloaked = 0u32;
        unsafe { DwmGetWindowAttribute(window, DWMWA_CLOAKED, (&raw mut cloaked).cast(), 4) }.is_ok()
            && cloaked != 0
    };
    is_visible(window)
        && !unsafe { IsIconic(window) }.as_bool()
        && !content(window).is_empty()
        && !is_cloaked()
}

fn describe(window: HWND) -> Window {
    let (info, class, process) = (info(window), class(window), process(window));
    let is_bare = info.dwStyle.contains(WS_POPUP) && !info.dwStyle.contains(WS_CAPTION);
    let is_passive =
        info.dwExStyle.0 & (WS_EX_NOACTIVATE | WS_EX_TOOLWINDOW).0 != 0 && foreground() != Some(window);
    let is_popup = POPUP_CLASSES.contains(&class.as_str()) || (is_bare && is_passive);
    // A menu has no owner of its own.
    let active = valid(thread_state(window).hwndActive).filter(|active| is_popup && *active != window);
    let program = session::executable(process).unwrap_or_default();
    let names = [program.file_stem(), program.file_name()].into_iter().flatten();
    Window {
        id: id(window),
        process,
        app_names: names.map(|name| name.to_string_lossy().into_owned()).chain([class]).collect(),
        // Unlike GetWindowText, this sends no message even to a window of our own process.
        title: text(|buffer| unsafe { InternalGetWindowText(window, buffer) }),
        rect: content(window),
        owner: active.or_else(|| owner(window)).map(id),
        is_popup,
    }
}

/// Delphi and Visual Basic give every form an owner that cannot be seen.
fn owner(window: HWND) -> Option<HWND> {
    unsafe { GetWindow(window, GW_OWNER) }.ok().filter(|owner| is_shown(*owner))
}

pub fn is_modal(window: HWND) -> bool {
    owner(window).is_some_and(|owner| info(owner).dwStyle.contains(WS_DISABLED))
}

/// The client area and the menu bar.
fn content(window: HWND) -> Rect {
    let client = rect(info(window).rcClient);
    let mut bar = MENUBARINFO { cbSize: size_of::<MENUBARINFO>() as u32, ..Default::default() };
    let has_bar =
        unsafe { !GetMenu(window).is_invalid() && GetMenuBarInfo(window, OBJID_MENU, 0, &mut bar).is_ok() };
    if has_bar { client.around(rect(bar.rcBar)) } else { client }
}

pub fn rect(RECT { left, top, right, bottom }: RECT) -> Rect {
    Rect { x: left, y: top, width: right.max(left).abs_diff(left), height: bottom.max(top).abs_diff(top) }
}

pub fn info(window: HWND) -> WINDOWINFO {
    let mut info = WINDOWINFO { cbSize: size_of::<WINDOWINFO>() as u32, ..Default::default() };
    let _ = unsafe { GetWindowInfo(window, &mut info) };
    info
}

pub fn thread_state(window: HWND) -> GUITHREADINFO {
    let mut state = GUITHREADINFO { cbSize: size_of::<GUITHREADINFO>() as u32, ..Default::default() };
    let _ = unsafe { GetGUIThreadInfo(GetWindowThreadProcessId(window, None), &mut state) };
    state
}

pub fn process(window: HWND) -> u32 {
    let mut process = 0;
    unsafe { GetWindowThreadProcessId(window, Some(&mut process)) };
    process
}

pub fn class(window: HWND) -> String {
    text(|buffer| unsafe { GetClassNameW(window, buffer) })
}

pub fn text(fill: impl FnOnce(&mut [u16]) -> i32) -> String {
    let mut buffer = [0; 1024];
    let length = usize::try_from(fill(&mut buffer)).unwrap_or(0);
    String::from_utf16_lossy(buffer.get(..length).unwrap_or_default())
}

fn is_visible(window: HWND) -> bool {
    unsafe { IsWindowVisible(window) }.as_bool()
}

pub fn visible_children(window: HWND) -> impl Iterator<Item = HWND> {
    let first = unsafe { GetWindow(window, GW_CHILD) }.ok();
    let all = std::iter::successors(first, |child| unsafe { GetWindow(*child, GW_HWNDNEXT) }.ok());
    // Windows that change places meanwhile could make a ring.
    all.take(crate::element::MOST_ELEMENTS).filter(|child| is_visible(*child))
}

pub fn root(window: HWND) -> Option<HWND> {
    valid(unsafe { GetAncestor(window, GA_ROOT) })
}

pub fn foreground() -> Option<HWND> {
    valid(unsafe { GetForegroundWindow() })
}

pub fn at([x, y]: Point) -> Option<HWND> {
    root(unsafe { WindowFromPoint(POINT { x, y }) })
}

pub fn raise(window: HWND) {
    unsafe {
        if IsIconic(window).as_bool() {
            let _ = ShowWindowAsync(window, SW_RESTORE);
        }
        let is_blocked = info(window).dwStyle.contains(WS_DISABLED);
        let window = if is_blocked { GetLastActivePopup(window) } else { window };
        if foreground() != Some(window) {
            // The process that gave the last input may change the foreground.
            input::give_nothing();
            let _ = SetForegroundWindow(window);
        }
    }
}
