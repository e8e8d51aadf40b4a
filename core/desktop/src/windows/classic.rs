//! The controls that come with Windows, by their own messages. These say what MSAA leaves out.

use super::controls::Key;
use super::toplevel;
use crate::element::{Element, MOST_ELEMENTS, Role};
use crate::{Deed, Result, native};
use windows::Win32::Foundation::{HWND, LPARAM, WPARAM};
use windows::Win32::UI::WindowsAndMessaging::*;

const ANSWER_LIMIT_MS: u32 = 5000;
const MOST_TEXT: usize = 1 << 20;
const EM_SETSEL: u32 = 0xB1;
const EM_REPLACESEL: u32 = 0xC2;

/// `None` if the window does not answer in time. Windows copies the text of these messages between processes.
pub fn ask(window: HWND, message: u32, first: usize, second: isize) -> Option<isize> {
    let (mut answer, flags) = (0, SMTO_ABORTIFHUNG | SMTO_ERRORONEXIT);
    // SAFETY: each caller passes what its message takes, and a buffer of the size that it states.
    let sent = unsafe {
        SendMessageTimeoutW(
            window,
            message,
            WPARAM(first),
            LPARAM(second),
            flags,
            ANSWER_LIMIT_MS,
            Some(&mut answer),
        )
    };
    (sent.0 != 0).then_some(answer.cast_signed())
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Button,
    ComboBox,
    Edit,
    Static,
}

/// Also of a control that a toolkit has built on one of these.
fn class(window: HWND) -> Option<Class> {
    // SAFETY: the buffer carries its length.
    let base = toplevel::text(|buffer| unsafe { RealGetWindowClassW(window, buffer) }.cast_signed());
    match base.to_lowercase().as_str() {
        "button" => Some(Class::Button),
        "combobox" => Some(Class::ComboBox),
        "edit" => Some(Class::Edit),
        "static" => Some(Class::Static),
        _ => None,
    }
}

fn style(window: HWND) -> i32 {
    toplevel::info(window).dwStyle.0.cast_signed()
}

pub fn is_multiline(window: HWND) -> bool {
    class(window) == Some(Class::Edit) && style(window) & ES_MULTILINE != 0
}

/// The number that its programmer gave it. Some toolkits use the handle, which changes with each start.
pub fn id(window: HWND) -> String {
    // SAFETY: user32 checks the handle.
    let id = unsafe { GetDlgCtrlID(window) };
    let is_given = (1..0xFFFF).contains(&id) && style(window) & WS_CHILD.0.cast_signed() != 0;
    if is_given { id.to_string() } else { String::new() }
}

/// Fills in a control to which MSAA gave no role.
pub fn describe(window: HWND, element: &mut Element<Key>) -> Result<()> {
    let (Some(class), style) = (class(window), style(window)) else { return Ok(()) };
    element.role = match (class, style & BS_TYPEMASK) {
        (Class::Button, BS_CHECKBOX | BS_AUTOCHECKBOX | BS_3STATE | BS_AUTO3STATE) => Role::CheckBox,
        (Class::Button, BS_RADIOBUTTON | BS_AUTORADIOBUTTON) => Role::Radio,
        (Class::Button, BS_GROUPBOX) => Role::Section,
        (Class::Button, _) => Role::Button,
        (Class::ComboBox, _) if style & 3 == CBS_DROPDOWNLIST => Role::Select,
        (Class::ComboBox | Class::Edit, _) => Role::TextField,
        (Class::Static, _) => Role::Label,
    };
    match element.role {
        Role::CheckBox | Role::Radio => {
            element.checked = ask(window, BM_GETCHECK, 0, 0).ok_or_else(native::not_responding)? == 1
        }
        Role::Select | Role::TextField => {
            element.password = class == Class::Edit && style & ES_PASSWORD != 0;
            element.read_only = class == Class::Edit && style & ES_READONLY != 0;
            element.name.clear();
            element.value = if element.password {
                String::new()
            } else {
                text(window).ok_or_else(native::not_responding)?
            };
        }
        _ => {}
    }
    Ok(())
}

/// A dot for each character of a password.
pub fn mask(window: HWND) -> String {
    let length = ask(window, WM_GETTEXTLENGTH, 0, 0).filter(|_| class(window) == Some(Class::Edit));
    "•".repeat(length.and_then(|length| usize::try_from(length).ok()).unwrap_or(0).min(MOST_TEXT))
}

fn text(window: HWND) -> Option<String> {
    let length = usize::try_from(ask(window, WM_GETTEXTLENGTH, 0, 0)?).ok()?;
    let mut buffer = vec![0; length.min(MOST_TEXT) + 1];
    let length = ask(window, WM_GETTEXT, buffer.len(), buffer.as_mut_ptr() as isize)?;
    Some(String::from_utf16_lossy(buffer.get(..usize::try_from(length).ok()?)?))
}

/// Those of a combo box, which need not be open. `None` for another control, or one that draws its own.
pub fn options(window: HWND) -> Option<Vec<String>> {
    let is_drawn = style(window) & (CBS_OWNERDRAWFIXED | CBS_OWNERDRAWVARIABLE) != 0;
    if class(window)? != Class::ComboBox || (is_drawn && style(window) & CBS_HASSTRINGS == 0) {
        return None;
    }
    let size = |message, index| usize::try_from(ask(window, message, index, 0)?).ok();
    // CB_GETLBTEXT takes no size, so there is room for an option that grows between the two messages.
    let mut buffer = vec![0u16; 1 << 16];
    let option = |index| {
        size(CB_GETLBTEXTLEN, index).filter(|length| *length < buffer.len() / 2)?;
        let length = ask(window, CB_GETLBTEXT, index, buffer.as_mut_ptr() as isize)?;
        Some(String::from_utf16_lossy(buffer.get(..usize::try_from(length).ok()?)?))
    };
    (0..size(CB_GETCOUNT, 0).filter(|count| *count <= MOST_ELEMENTS)?).map(option).collect()
}

/// Tells the app of the change as a hand would; setting a value through UIA or MSAA does not always.
/// `None` if there is no message for it.
pub fn perform(window: HWND, deed: &Deed) -> Result<Option<bool>> {
    let is_enabled = style(window) & WS_DISABLED.0.cast_signed() == 0;
    let answered = match (class(window), deed) {
        (Some(Class::Edit), Deed::SetText(text)) => {
            if !is_enabled || style(window) & ES_READONLY != 0 || text.contains('\0') {
                return Ok(Some(false));
            }
            let units: Vec<u16> =
                text.replace("\r\n", "\n").replace('\n', "\r\n").encode_utf16().chain([0]).collect();
            ask(window, EM_SETSEL, 0, -1).and_then(|_| ask(window, EM_REPLACESEL, 1, units.as_ptr() as isize))
        }
        (Some(Class::ComboBox), Deed::Choose(wanted)) => {
            let Some(options) = options(window) else { return Ok(None) };
            let matching: Vec<_> = (0..options.len()).filter(|index| options[*index] == *wanted).collect();
            let (&[index], true) = (&matching[..], is_enabled) else { return Ok(Some(false)) };
            ask(window, CB_SETCURSEL, index, 0)
                .and_then(|_| notify(window, CBN_SELENDOK))
                .and_then(|_| notify(window, CBN_SELCHANGE))
        }
        _ => return Ok(None),
    };
    answered
        .map(|_| Some(true))
        .ok_or_else(|| native::broken("the field may have been changed", native::not_responding()))
}

fn notify(control: HWND, code: u32) -> Option<isize> {
    // SAFETY: user32 checks the handle.
    let (parent, id) = unsafe { (GetParent(control).ok()?, GetDlgCtrlID(control)) };
    ask(parent, WM_COMMAND, ((code as usize) << 16) | usize::from(id as u16), control.0 as isize)
}
