//! Virtual keys by their names in `KeyboardEvent.key`.

use windows::Win32::UI::Input::KeyboardAndMouse::*;

/// These share their scan codes with the number pad, unless they are marked as extended.
const EXTENDED: [(&str, VIRTUAL_KEY); 12] = [
    ("ArrowDown", VK_DOWN),
    ("ArrowLeft", VK_LEFT),
    ("ArrowRight", VK_RIGHT),
    ("ArrowUp", VK_UP),
    ("ContextMenu", VK_APPS),
    ("Delete", VK_DELETE),
    ("End", VK_END),
    ("Home", VK_HOME),
    ("Insert", VK_INSERT),
    ("Meta", VK_LWIN),
    ("PageDown", VK_NEXT),
    ("PageUp", VK_PRIOR),
];

const PLAIN: [(&str, VIRTUAL_KEY); 7] = [
    ("Alt", VK_MENU),
    ("Backspace", VK_BACK),
    ("Control", VK_CONTROL),
    ("Enter", VK_RETURN),
    ("Escape", VK_ESCAPE),
    ("Shift", VK_SHIFT),
    ("Tab", VK_TAB),
];

fn all() -> impl Iterator<Item = (String, VIRTUAL_KEY)> {
    let function_keys = (0..24).map(|number| (format!("F{}", number + 1), VIRTUAL_KEY(VK_F1.0 + number)));
    EXTENDED.into_iter().chain(PLAIN).map(|(name, key)| (name.to_owned(), key)).chain(function_keys)
}

pub fn named(name: &str) -> Option<VIRTUAL_KEY> {
    all().find(|(known, _)| known == name).map(|(_, key)| key)
}

pub fn name(key: VIRTUAL_KEY) -> Option<String> {
    all().find(|(_, known)| *known == key).map(|(name, _)| name)
}

pub fn is_extended(key: VIRTUAL_KEY) -> bool {
    EXTENDED.iter().any(|(_, known)| *known == key)
}

pub fn is_modifier(key: VIRTUAL_KEY) -> bool {
    matches!(key, VK_SHIFT | VK_CONTROL | VK_MENU | VK_LWIN | VK_RWIN)
        || (VK_LSHIFT.0..=VK_RMENU.0).contains(&key.0)
}

/// Whether Control, Alt, Meta and Shift are down.
pub fn held() -> [bool; 4] {
    // SAFETY: any key may be asked about.
    let is_down = |key: VIRTUAL_KEY| unsafe { GetAsyncKeyState(key.0.into()) } < 0;
    [is_down(VK_CONTROL), is_down(VK_MENU), is_down(VK_LWIN) || is_down(VK_RWIN), is_down(VK_SHIFT)]
}

/// Each app may have its own.
pub fn foreground_layout() -> HKL {
    use windows::Win32::UI::WindowsAndMessaging::{GetForegroundWindow, GetWindowThreadProcessId};
    // SAFETY: with no foreground window the thread is zero, which means our own.
    unsafe { GetKeyboardLayout(GetWindowThreadProcessId(GetForegroundWindow(), None)) }
}
