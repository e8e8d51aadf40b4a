//! Quartz events. All of a stroke's are made before any is posted, so no key or button is left down.

use super::Scale;
use super::keys::{self, Layout};
use crate::{Button, DeskError, Result, Stroke, native};
use core_graphics::event::*;
use core_graphics::geometry::CGPoint;
use std::time::Duration;

/// The window server drops or reorders events that come all at once.
const GAP: Duration = Duration::from_millis(4);

type Made<T> = std::result::Result<T, ()>;

pub fn give(stroke: &Stroke, scale: Scale, layout: &Layout) -> Result<()> {
    let events = match stroke {
        Stroke::Move(at) => move_to(scale.point(*at)).map(|event| vec![event]),
        Stroke::Click { at, button, count } => click(scale.point(*at), *button, *count),
        Stroke::Scroll { at, notches } => scroll(scale.point(*at), *notches),
        Stroke::Key { key, modifiers } => {
            let known = |name: &String| {
                keys::MODIFIERS.into_iter().find(|it| it.0 == name).ok_or_else(|| native::unknown_key(name))
            };
            let held = modifiers
                .iter()
                .map(known)
                .map(|it| it.map(|(_, code, flag)| (code, flag)))
                .collect::<Result<Vec<_>>>()?;
            match keys::named(key).or_else(|| layout.for_shortcuts().code(&key.to_lowercase())) {
                _ if held.is_empty() && key.chars().count() == 1 => character(key, layout),
                Some(code) => chord(code, &held, None),
                None => return Err(native::unknown_key(key)),
            }
        }
        Stroke::Text(text) => character(text, layout),
    };
    for event in events.map_err(|()| DeskError::Missed("macOS would not make the input".to_owned()))? {
        event.post(CGEventTapLocation::HID);
        std::thread::sleep(GAP);
    }
    Ok(())
}

fn mouse(kind: CGEventType, at: CGPoint, button: CGMouseButton) -> Made<CGEvent> {
    CGEvent::new_mouse_event(keys::source()?, kind, at, button)
        .inspect(|event| event.set_flags(CGEventFlags::empty()))
}

fn move_to(at: CGPoint) -> Made<CGEvent> {
    mouse(CGEventType::MouseMoved, at, CGMouseButton::Left)
}

fn click(at: CGPoint, button: Button, count: u8) -> Made<Vec<CGEvent>> {
    let (kinds, button) = match button {
        Button::Left => ([CGEventType::LeftMouseDown, CGEventType::LeftMouseUp], CGMouseButton::Left),
        Button::Right => ([CGEventType::RightMouseDown, CGEventType::RightMouseUp], CGMouseButton::Right),
    };
    let mut events = vec![move_to(at)?];
    for (number, kind) in (1..=count).flat_map(|number| kinds.map(|kind| (number, kind))) {
        let event = mouse(kind, at, button)?;
        // An app knows a double click by this number, not by the time between.
        event.set_integer_value_field(EventField::MOUSE_EVENT_CLICK_STATE, number.into());
        events.push(event);
    }
    Ok(events)
}

fn scroll(at: CGPoint, notches: i32) -> Made<Vec<CGEvent>> {
    let turn = CGEvent::new_scroll_event(keys::source()?, ScrollEventUnit::LINE, 1, -notches, 0, 0)?;
    turn.set_location(at);
    turn.set_flags(CGEventFlags::empty());
    Ok(vec![move_to(at)?, turn])
}

/// Apps read the text, and a remote desktop's client reads the key, so both are given where there is a key.
fn character(text: &str, layout: &Layout) -> Made<Vec<CGEvent>> {
    match (layout.code(text), layout.code(&text.to_lowercase())) {
        (None, Some(small)) => chord(small, &[(KeyCode::SHIFT, CGEventFlags::CGEventFlagShift)], Some(text)),
        (code, _) => chord(code.unwrap_or_default(), &[], Some(text)),
    }
}

fn chord(code: CGKeyCode, modifiers: &[(CGKeyCode, CGEventFlags)], text: Option<&str>) -> Made<Vec<CGEvent>> {
    let source = keys::source()?;
    let down = modifiers.iter().copied().chain([(code, CGEventFlags::empty())]);
    let presses = down.clone().map(|key| (key, true)).chain(down.rev().map(|key| (key, false)));
    let mut flags = CGEventFlags::empty();
    let make = |((key, flag), is_down)| {
        let event = CGEvent::new_keyboard_event(source.clone(), key, is_down)?;
        flags.set(flag, is_down);
        event.set_flags(flags);
        if let Some(text) = text.filter(|_| key == code) {
            event.set_string(text);
        }
        Ok(event)
    };
    presses.map(make).collect()
}
