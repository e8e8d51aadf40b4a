//! Hears the pointer and the keyboard. Windows removes a hook that is slow, so a hook only queues.

use super::session::PhysicalPixels;
use super::{keys, toplevel};
use crate::native::{self, Ear};
use crate::{Button, Heard, Result, Stroke};
use std::cell::{Cell, OnceCell};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use windows::Win32::Foundation::{HWND, LPARAM, LRESULT, WPARAM};
use windows::Win32::System::LibraryLoader::GetModuleHandleW;
use windows::Win32::System::Threading::GetCurrentThreadId;
use windows::Win32::UI::Input::KeyboardAndMouse::*;
use windows::Win32::UI::WindowsAndMessaging::*;
use windows::core::Owned;

const START_LIMIT: Duration = Duration::from_secs(10);
/// Keeps `ToUnicodeEx` from using up a dead key that the app has yet to see.
const LEAVE_STATE: u32 = 4;

thread_local! {
    static EAR: OnceCell<Ear> = const { OnceCell::new() };
    /// A touchpad turns the wheel by less than a notch.
    static WHEEL: Cell<i32> = const { Cell::new(0) };
    /// A character may come as two halves.
    static HIGH_SURROGATE: Cell<Option<u16>> = const { Cell::new(None) };
}

pub struct Hooks {
    pub heard: Receiver<Heard>,
    thread: u32,
}

impl Hooks {
    pub fn install(process: u32) -> Result<Self> {
        let failed = |why: &dyn std::fmt::Display| {
            native::broken("Windows does not let us hear the mouse and keyboard", why)
        };
        let (ear, heard) = Ear::new(process);
        let (started, start) = mpsc::channel();
        let listen = move || {
            EAR.with(|slot| drop(slot.set(ear)));
            if let Err(why) = pump(|thread| started.send(Ok(thread)).is_ok()) {
                let _ = started.send(Err(why));
            }
        };
        std::thread::Builder::new().name("oaf-hooks".into()).spawn(listen).map_err(|why| failed(&why))?;
        let thread =
            start.recv_timeout(START_LIMIT).map_err(|why| failed(&why))?.map_err(|why| failed(&why))?;
        Ok(Self { heard, thread })
    }
}

impl Drop for Hooks {
    fn drop(&mut self) {
        // SAFETY: the message carries no pointer.
        let _ = unsafe { PostThreadMessageW(self.thread, WM_QUIT, WPARAM(0), LPARAM(0)) };
    }
}

fn pump(announce: impl FnOnce(u32) -> bool) -> windows::core::Result<()> {
    let _pixels = PhysicalPixels::enter();
    let mut message = MSG::default();
    // SAFETY: the hooks are called on this thread, inside GetMessage, and are removed before it ends.
    unsafe {
        // Makes the thread's queue, so that a request to quit cannot be lost.
        let _ = PeekMessageW(&mut message, None, 0, 0, PM_NOREMOVE);
        let module = Some(GetModuleHandleW(None)?.into());
        let _mouse = Owned::new(SetWindowsHookExW(WH_MOUSE_LL, Some(on_mouse), module, 0)?);
        let _keyboard = Owned::new(SetWindowsHookExW(WH_KEYBOARD_LL, Some(on_key), module, 0)?);
        if announce(GetCurrentThreadId()) {
            while GetMessageW(&mut message, None, 0, 0).0 > 0 {}
        }
    }
    Ok(())
}

/// Input to any other process is not even decoded.
fn keep(window: Option<HWND>, stroke: impl FnOnce() -> Option<Stroke>) {
    EAR.with(|ear| {
        if let Some((ear, window)) = ear.get().zip(window)
            && toplevel::process(window) == ear.process
            && let Some(stroke) = stroke()
        {
            ear.keep(stroke, toplevel::id(window));
        }
    });
}

unsafe extern "system" fn on_mouse(code: i32, message: WPARAM, event: LPARAM) -> LRESULT {
    let kind = message.0 as u32;
    if code == HC_ACTION.cast_signed() && [WM_LBUTTONDOWN, WM_RBUTTONDOWN, WM_MOUSEWHEEL].contains(&kind) {
        // SAFETY: with this code, the system passes this structure.
        let event = unsafe { *(event.0 as *const MSLLHOOKSTRUCT) };
        let at = [event.pt.x, event.pt.y];
        keep(toplevel::at(at), || match kind {
            WM_LBUTTONDOWN => Some(Stroke::Click { at, button: Button::Left, count: 1 }),
            WM_RBUTTONDOWN => Some(Stroke::Click { at, button: Button::Right, count: 1 }),
            _ => {
                let (turned, notch) =
                    (WHEEL.get() - (event.mouseData.cast_signed() >> 16), WHEEL_DELTA.cast_signed());
                WHEEL.set(turned % notch);
                (turned / notch != 0).then_some(Stroke::Scroll { at, notches: turned / notch })
            }
        });
    }
    // SAFETY: the arguments are the system's own.
    unsafe { CallNextHookEx(None, code, message, event) }
}

unsafe extern "system" fn on_key(code: i32, message: WPARAM, event: LPARAM) -> LRESULT {
    if code == HC_ACTION.cast_signed() && [WM_KEYDOWN, WM_SYSKEYDOWN].contains(&(message.0 as u32)) {
        // SAFETY: with this code, the system passes this structure.
        let event = unsafe { *(event.0 as *const KBDLLHOOKSTRUCT) };
        keep(toplevel::foreground(), || decode(VIRTUAL_KEY(event.vkCode as u16), event.scanCode));
    }
    // SAFETY: the arguments are the system's own.
    unsafe { CallNextHookEx(None, code, message, event) }
}

fn decode(key: VIRTUAL_KEY, scan: u32) -> Option<Stroke> {
    if key == VK_PACKET {
        let unit = scan as u16;
        let high = HIGH_SURROGATE.replace((0xD800..0xDC00).contains(&unit).then_some(unit));
        return printable(&high.into_iter().chain([unit]).collect::<Vec<_>>()).map(Stroke::Text);
    }
    if keys::is_modifier(key) {
        return None;
    }
    let held @ [control, alt, meta, shift] = keys::held();
    let chord = |key| Stroke::Key { key, modifiers: native::modifiers(held) };
    // AltGr is Control and Alt together.
    let text = || (control == alt && !meta).then(|| typed(key, scan, shift, alt)).flatten();
    let shortcut =
        || match u8::try_from(key.0).ok().filter(|key| key.is_ascii_digit() || key.is_ascii_uppercase()) {
            Some(letter) => Some(char::from(letter.to_ascii_lowercase()).to_string()),
            None => typed(key, scan, false, false),
        };
    let named = keys::name(key).map(chord).or_else(|| text().map(Stroke::Text));
    named.or_else(|| shortcut().filter(|_| control || alt || meta).map(chord))
}

fn typed(key: VIRTUAL_KEY, scan: u32, shift: bool, alt_graph: bool) -> Option<String> {
    let (mut state, mut units) = ([0; 256], [0; 8]);
    for (modifier, is_down) in [(VK_SHIFT, shift), (VK_CONTROL, alt_graph), (VK_MENU, alt_graph)] {
        state[usize::from(modifier.0)] = u8::from(is_down) << 7;
    }
    // SAFETY: the buffers carry their lengths.
    let length = unsafe {
        state[usize::from(VK_CAPITAL.0)] = (GetKeyState(VK_CAPITAL.0.into()) & 1) as u8;
        ToUnicodeEx(key.0.into(), scan, &state, &mut units, LEAVE_STATE, Some(keys::foreground_layout()))
    };
    printable(units.get(..usize::try_from(length).ok()?)?)
}

fn printable(units: &[u16]) -> Option<String> {
    String::from_utf16(units).ok().filter(|text| !text.is_empty() && !text.contains(char::is_control))
}
