//! Key codes by their names in `KeyboardEvent.key`, and by what they type.

use core_graphics::event::{CGEvent, CGEventFlags, CGKeyCode, KeyCode};
use core_graphics::event_source::{CGEventSource, CGEventSourceStateID};
use foreign_types::ForeignType;
use std::ffi::c_ulong;

#[link(name = "CoreGraphics", kind = "framework")]
unsafe extern "C" {
    fn CGEventKeyboardGetUnicodeString(
        event: core_graphics::sys::CGEventRef,
        most: c_ulong,
        length: *mut c_ulong,
        units: *mut u16,
    );
}

const NAMED: [(&str, CGKeyCode); 26] = [
    ("ArrowDown", KeyCode::DOWN_ARROW),
    ("ArrowLeft", KeyCode::LEFT_ARROW),
    ("ArrowRight", KeyCode::RIGHT_ARROW),
    ("ArrowUp", KeyCode::UP_ARROW),
    ("Backspace", KeyCode::DELETE),
    ("Delete", KeyCode::FORWARD_DELETE),
    ("End", KeyCode::END),
    ("Enter", KeyCode::RETURN),
    ("Enter", KeyCode::ANSI_KEYPAD_ENTER),
    ("Escape", KeyCode::ESCAPE),
    ("F1", KeyCode::F1),
    ("F2", KeyCode::F2),
    ("F3", KeyCode::F3),
    ("F4", KeyCode::F4),
    ("F5", KeyCode::F5),
    ("F6", KeyCode::F6),
    ("F7", KeyCode::F7),
    ("F8", KeyCode::F8),
    ("F9", KeyCode::F9),
    ("F10", KeyCode::F10),
    ("F11", KeyCode::F11),
    ("F12", KeyCode::F12),
    ("Home", KeyCode::HOME),
    ("PageDown", KeyCode::PAGE_DOWN),
    ("PageUp", KeyCode::PAGE_UP),
    ("Tab", KeyCode::TAB),
];

pub const MODIFIERS: [(&str, CGKeyCode, CGEventFlags); 4] = [
    ("Control", KeyCode::CONTROL, CGEventFlags::CGEventFlagControl),
    ("Alt", KeyCode::OPTION, CGEventFlags::CGEventFlagAlternate),
    ("Meta", KeyCode::COMMAND, CGEventFlags::CGEventFlagCommand),
    ("Shift", KeyCode::SHIFT, CGEventFlags::CGEventFlagShift),
];

/// What each key code types on a US keyboard. Shortcuts go by this where a layout has no Latin letters.
const US: &str = "asdfhgzxcv§bqweryt123465=97-80]ou[ip\rlj'k;\\,/nm.\t `";

pub fn named(name: &str) -> Option<CGKeyCode> {
    NAMED.iter().find(|(known, _)| *known == name).map(|(_, code)| *code)
}

pub fn name(code: CGKeyCode) -> Option<&'static str> {
    NAMED.iter().find(|(_, known)| *known == code).map(|(name, _)| *name)
}

/// Its state is its own, so keys that a person holds do not change our events.
pub fn source() -> Result<CGEventSource, ()> {
    CGEventSource::new(CGEventSourceStateID::Private)
}

pub fn typed(event: &CGEvent) -> String {
    let (mut units, mut length) = ([0; 32], 0);
    // SAFETY: the event is alive, and the size is the buffer's.
    unsafe {
        CGEventKeyboardGetUnicodeString(
            event.as_ptr(),
            units.len() as c_ulong,
            &mut length,
            units.as_mut_ptr(),
        )
    };
    String::from_utf16_lossy(units.get(..length as usize).unwrap_or_default())
}

/// What each key types by itself. A code is a place: the A of a US keyboard is the Q of a French one.
pub struct Layout(Vec<String>);

impl Layout {
    pub fn current() -> Self {
        let source = source();
        let types = |code| {
            source
                .clone()
                .and_then(|source| CGEvent::new_keyboard_event(source, code, true))
                .map(|event| typed(&event))
        };
        Self((0..).zip(US.chars()).map(|(code, _)| types(code).unwrap_or_default()).collect())
    }

    pub fn for_shortcuts(&self) -> Self {
        // A layout that could not be read gives no keys, since a guess might be Command-Q.
        let is_another_script =
            self.code("a").is_none() && self.0.iter().any(|typed| typed.contains(char::is_alphabetic));
        Self(if is_another_script { US.chars().map(String::from).collect() } else { self.0.clone() })
    }

    pub fn code(&self, character: &str) -> Option<CGKeyCode> {
        self.0.iter().position(|typed| typed == character && !typed.is_empty())?.try_into().ok()
    }

    pub fn character(&self, code: CGKeyCode) -> Option<String> {
        self.0.get(usize::from(code)).filter(|typed| !typed.is_empty()).cloned()
    }
}
