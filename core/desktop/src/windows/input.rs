//! Each stroke is one `SendInput`, which Windows does not mix with other input.

use super::{keys, session};
use crate::{Button, DeskError, Point, Result, Stroke, native};
use std::time::{Duration, Instant};
use windows::Win32::UI::Input::KeyboardAndMouse::*;
use windows::Win32::UI::WindowsAndMessaging::*;

const RELEASE_LIMIT: Duration = Duration::from_secs(2);

/// A modifier that a person holds would turn our input into another.
pub fn await_free_keyboard() -> Result<()> {
    let deadline = Instant::now() + RELEASE_LIMIT;
    while keys::held().contains(&true) {
        if Instant::now() > deadline {
            return Err(DeskError::Missed("Ctrl, Alt, Shift or the Windows key is held down".to_owned()));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

pub fn give(stroke: &Stroke) -> Result<()> {
    let inputs = match stroke {
        Stroke::Move(at) => vec![move_to(*at)],
        Stroke::Click { at, button, count } => {
            // Inputs name the physical buttons.
            let presses = match (*button == Button::Left) == (metric(SM_SWAPBUTTON) == 0) {
                true => [MOUSEEVENTF_LEFTDOWN, MOUSEEVENTF_LEFTUP],
                false => [MOUSEEVENTF_RIGHTDOWN, MOUSEEVENTF_RIGHTUP],
            };
            let presses = presses.repeat((*count).into()).into_iter().map(|flags| mouse(flags, [0, 0], 0));
            [move_to(*at)].into_iter().chain(presses).collect()
        }
        Stroke::Scroll { at, notches } => {
            let notch = mouse(MOUSEEVENTF_WHEEL, [0, 0], -notches.signum() * WHEEL_DELTA.cast_signed());
            [vec![move_to(*at)], vec![notch; notches.unsigned_abs() as usize]].concat()
        }
        Stroke::Key { key, modifiers } => chord(key, modifiers)?,
        Stroke::Text(text) => {
            let press = |unit| {
                [KEYEVENTF_UNICODE, KEYEVENTF_UNICODE | KEYEVENTF_KEYUP]
                    .map(|flags| keyboard(VIRTUAL_KEY(0), unit, flags))
            };
            text.encode_utf16().flat_map(press).collect()
        }
    };
    match send(&inputs) {
        sent if sent == inputs.len() => Ok(()),
        _ => Err(native::broken("Windows refused the input", session::LOCKED)),
    }
}

/// An input that neither moves nor presses.
pub fn give_nothing() {
    send(&[mouse(MOUSE_EVENT_FLAGS(0), [0, 0], 0)]);
}

fn send(inputs: &[INPUT]) -> usize {
    // SAFETY: the size is that of each item.
    unsafe { SendInput(inputs, size_of::<INPUT>() as i32) as usize }
}

fn metric(which: SYSTEM_METRICS_INDEX) -> i32 {
    // SAFETY: it has no preconditions.
    unsafe { GetSystemMetrics(which) }
}

/// A place is given in 65536ths of all monitors together. The pixel's middle is safe from rounding.
fn move_to([x, y]: Point) -> INPUT {
    let share = |at: i32, start, length| {
        let from_start = i64::from(at) - i64::from(metric(start));
        ((from_start * 65536 + 32768) / i64::from(metric(length).max(1))).clamp(0, 65535) as i32
    };
    let to =
        [share(x, SM_XVIRTUALSCREEN, SM_CXVIRTUALSCREEN), share(y, SM_YVIRTUALSCREEN, SM_CYVIRTUALSCREEN)];
    mouse(MOUSEEVENTF_MOVE | MOUSEEVENTF_ABSOLUTE | MOUSEEVENTF_VIRTUALDESK, to, 0)
}

fn mouse(flags: MOUSE_EVENT_FLAGS, [dx, dy]: Point, wheel: i32) -> INPUT {
    let mi = MOUSEINPUT { dx, dy, mouseData: wheel.cast_unsigned(), dwFlags: flags, ..Default::default() };
    INPUT { r#type: INPUT_MOUSE, Anonymous: INPUT_0 { mi } }
}

fn keyboard(key: VIRTUAL_KEY, scan: u16, flags: KEYBD_EVENT_FLAGS) -> INPUT {
    let ki = KEYBDINPUT { wVk: key, wScan: scan, dwFlags: flags, ..Default::default() };
    INPUT { r#type: INPUT_KEYBOARD, Anonymous: INPUT_0 { ki } }
}

fn chord(name: &str, modifiers: &[String]) -> Result<Vec<INPUT>> {
    let layout = keys::foreground_layout();
    let modifier = |name: &String| {
        keys::named(name).filter(|key| keys::is_modifier(*key)).ok_or_else(|| native::unknown_key(name))
    };
    let mut down = modifiers.iter().map(modifier).collect::<Result<Vec<_>>>()?;
    let own = keys::named(name).map(|key| vec![key]).or_else(|| keys_for(name, !down.is_empty(), layout));
    for key in own.ok_or_else(|| native::unknown_key(name))? {
        if !down.contains(&key) {
            down.push(key);
        }
    }
    let event = |key: &VIRTUAL_KEY, flags| {
        // SAFETY: an unknown key or layout gives zero. A remote desktop's client reads the scan code.
        let scan = unsafe { MapVirtualKeyExW(key.0.into(), MAPVK_VK_TO_VSC, Some(layout)) } as u16;
        keyboard(*key, scan, if keys::is_extended(*key) { flags | KEYEVENTF_EXTENDEDKEY } else { flags })
    };
    let ups = down.iter().rev().map(|key| event(key, KEYEVENTF_KEYUP));
    Ok(down.iter().map(|key| event(key, KEYBD_EVENT_FLAGS(0))).chain(ups).collect())
}

/// The keys that make one character.
fn keys_for(character: &str, in_shortcut: bool, layout: HKL) -> Option<Vec<VIRTUAL_KEY>> {
    let [unit] = character.encode_utf16().collect::<Vec<_>>()[..] else { return None };
    // A shortcut's letter or digit is its own virtual key, on a layout that cannot type it too.
    if let Some(letter) =
        u8::try_from(unit).ok().filter(|letter| in_shortcut && letter.is_ascii_alphanumeric())
    {
        return Some(vec![VIRTUAL_KEY(letter.to_ascii_uppercase().into())]);
    }
    // SAFETY: an unknown character or layout gives -1.
    let [key, shifts] =
        Some(unsafe { VkKeyScanExW(unit, layout) }).filter(|found| *found != -1)?.to_le_bytes();
    let needed =
        [(1, VK_SHIFT), (2, VK_CONTROL), (4, VK_MENU)].into_iter().filter(|(bit, _)| shifts & bit != 0);
    Some(needed.map(|(_, modifier)| modifier).chain([VIRTUAL_KEY(key.into())]).collect())
}
