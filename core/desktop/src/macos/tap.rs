//! Hears the pointer and the keyboard. The tap only listens, so it cannot delay them.

use super::keys::{self, Layout};
use super::{Scale, permissions, toplevel};
use crate::native::{self, Ear};
use crate::{Button, Heard, Result, Stroke};
use core_foundation::runloop::{CFRunLoop, kCFRunLoopDefaultMode};
use core_graphics::event::*;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::time::Duration;

const START_LIMIT: Duration = Duration::from_secs(10);
const TURN: Duration = Duration::from_millis(100);
/// AppKit gives keys that type nothing these private characters.
const FUNCTION_KEYS: std::ops::RangeInclusive<char> = '\u{F700}'..='\u{F8FE}';

pub struct Tap {
    pub heard: Receiver<Heard>,
    /// The thread ends when this is dropped.
    _alive: Sender<()>,
}

impl Tap {
    pub fn install(process: u32, scale: Scale) -> Result<Self> {
        let (ear, heard) = Ear::new(process);
        let (alive, ended) = mpsc::channel();
        let (started, start) = mpsc::channel();
        let listen = move || {
            use CGEventType::{KeyDown, LeftMouseDown, RightMouseDown, ScrollWheel};
            // Only here does an event say which app it is for.
            let tap = CGEventTap::new(
                CGEventTapLocation::AnnotatedSession,
                CGEventTapPlacement::TailAppendEventTap,
                CGEventTapOptions::ListenOnly,
                vec![LeftMouseDown, RightMouseDown, ScrollWheel, KeyDown],
                move |_, kind, event| {
                    keep(&ear, kind, event, scale);
                    CallbackResult::Keep
                },
            );
            let Ok((source, tap)) = tap.and_then(|tap| Ok((tap.mach_port().create_runloop_source(0)?, tap)))
            else {
                return;
            };
            // SAFETY: the mode is a constant of the system.
            let mode = unsafe { kCFRunLoopDefaultMode };
            CFRunLoop::get_current().add_source(&source, mode);
            let _ = started.send(());
            while ended.try_recv() == Err(TryRecvError::Empty) {
                // The system turns off a tap that it finds slow.
                tap.enable();
                CFRunLoop::run_in_mode(mode, TURN, false);
            }
        };
        let spawned = std::thread::Builder::new().name("oaf-tap".into()).spawn(listen);
        spawned.map_err(|why| native::broken("no thread could be started", why))?;
        start.recv_timeout(START_LIMIT).map_err(|_| permissions::missing("Input Monitoring"))?;
        Ok(Self { heard, _alive: alive })
    }
}

/// Input to any other process is not even decoded.
fn keep(ear: &Ear, kind: CGEventType, event: &CGEvent, scale: Scale) -> Option<()> {
    use CGEventType::{KeyDown, LeftMouseDown, RightMouseDown, ScrollWheel};
    // A notice that the tap was turned off has no event to look into.
    let field = |field| event.get_integer_value_field(field);
    if !matches!(kind, KeyDown | LeftMouseDown | RightMouseDown | ScrollWheel)
        || field(EventField::EVENT_TARGET_UNIX_PROCESS_ID) != i64::from(ear.process)
    {
        return None;
    }
    let at = scale.pixel(event.location());
    let stroke = match kind {
        LeftMouseDown => Stroke::Click { at, button: Button::Left, count: 1 },
        RightMouseDown => Stroke::Click { at, button: Button::Right, count: 1 },
        ScrollWheel => {
            let lines = i32::try_from(field(EventField::SCROLL_WHEEL_EVENT_DELTA_AXIS_1))
                .ok()
                .filter(|lines| *lines != 0)?;
            Stroke::Scroll { at, notches: lines.saturating_neg() }
        }
        _ => decode(event, field(EventField::KEYBOARD_EVENT_KEYCODE).try_into().ok()?)?,
    };
    let window = match stroke.point() {
        // The window may have closed by now, so the event's own word comes first.
        Some(_) => field(EventField::MOUSE_EVENT_WINDOW_UNDER_MOUSE_POINTER_THAT_CAN_HANDLE_THIS_EVENT)
            .try_into()
            .ok()
            .filter(|id| *id != 0),
        None => None,
    };
    let takes_it = |it: &toplevel::Listed| {
        it.process == ear.process
            && stroke.point().map_or(it.takes_keys(), |_| it.bounds.contains(&event.location()))
    };
    let window = window.or_else(|| toplevel::listed().into_iter().find(takes_it).map(|it| it.id))?;
    ear.keep(stroke, window);
    Some(())
}

fn decode(event: &CGEvent, code: CGKeyCode) -> Option<Stroke> {
    let held @ [control, _, meta, _] = keys::MODIFIERS.map(|(_, _, flag)| event.get_flags().contains(flag));
    let chord = |key| Stroke::Key { key, modifiers: native::modifiers(held) };
    match keys::name(code) {
        Some(name) => Some(chord(name.to_owned())),
        None if control || meta => Layout::current().for_shortcuts().character(code).map(chord),
        // Option makes characters, as Shift does.
        None => {
            let is_unprintable = |it: char| it.is_control() || FUNCTION_KEYS.contains(&it);
            Some(keys::typed(event))
                .filter(|text| !text.is_empty() && !text.contains(is_unprintable))
                .map(Stroke::Text)
        }
    }
}
