//! Hears clicks and keys through the RECORD extension, and keeps those that go to one process.

use super::display::{Display, HangUp, PATIENCE};
use super::keys::Layout;
use crate::{Button, DeskError, Heard, Result, Stroke, Window, WindowId};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use x11rb::connection::Connection;
use x11rb::protocol::record::{self, ConnectionExt as _, Range, Range8};
use x11rb::protocol::xproto::{self, ChangeWindowAttributesAux, ConnectionExt, EventMask, KeyPressEvent};
use x11rb::x11_utils::TryParse;

const FROM_SERVER: u8 = 0;
const FROM_CLIENT: u8 = 1;
const START_OF_DATA: u8 = 4;

pub struct Listener {
    heard: Receiver<Result<Option<Heard>>>,
    _hang_up: HangUp,
}

impl Listener {
    pub fn start(process: u32) -> Result<Self> {
        let (control, data) = (Display::open(Some(PATIENCE))?, Display::open(None)?);
        let (sender, heard) = mpsc::channel();
        let listener = Self { heard, _hang_up: data.hang_up()? };
        std::thread::spawn(move || {
            let ended = Ear::new(control, process).and_then(|mut ear| ear.listen(&data, &sender));
            let _ = sender.send(ended.map(|()| None));
        });
        let started = listener.heard.recv_timeout(PATIENCE).unwrap_or_else(|_| Err(deaf()));
        started.map(|_| listener)
    }

    pub fn next(&self, limit: Duration) -> Result<Option<Heard>> {
        match self.heard.recv_timeout(limit) {
            Ok(heard) => heard,
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(deaf()),
        }
    }
}

fn deaf() -> DeskError {
    DeskError::Broken("the X server does not report input: turn on its RECORD extension".to_owned())
}

/// A click may close its window at once, so the windows are noted as they change and not when it comes.
struct Ear {
    display: Display,
    process: u32,
    layout: Layout,
    windows: Vec<Window>,
    focused: Option<WindowId>,
    /// The server's time when listening began, and ours.
    start: (u32, Instant),
    noted_ms: u128,
}

impl Ear {
    fn new(display: Display, process: u32) -> Result<Self> {
        // Only an event that somebody asked for is recorded.
        let changes = ChangeWindowAttributesAux::new().event_mask(EventMask::SUBSTRUCTURE_NOTIFY);
        display.x.change_window_attributes(display.root, &changes)?.check()?;
        let (layout, start) = (Layout::read(&display)?, (0, Instant::now()));
        Ok(Self { display, process, layout, windows: Vec::new(), focused: None, start, noted_ms: 0 })
    }

    fn listen(&mut self, data: &Display, sender: &Sender<Result<Option<Heard>>>) -> Result<()> {
        let span = |first, last| Range8 { first, last };
        let remap = xproto::CHANGE_KEYBOARD_MAPPING_REQUEST;
        let delivered = |first, last| Range { delivered_events: span(first, last), ..Range::default() };
        let ranges = [
            Range {
                device_events: span(xproto::KEY_PRESS_EVENT, xproto::BUTTON_PRESS_EVENT),
                ..Range::default()
            },
            Range { core_requests: span(remap, remap), ..Range::default() },
            delivered(xproto::FOCUS_IN_EVENT, xproto::FOCUS_IN_EVENT),
            delivered(xproto::UNMAP_NOTIFY_EVENT, xproto::CONFIGURE_NOTIFY_EVENT),
        ];
        let (context, everyone) = (self.display.x.generate_id()?, [record::CS::ALL_CLIENTS.into()]);
        self.display.x.record_create_context(context, 0, &everyone, &ranges).map_err(|_| deaf())?.check()?;
        for reply in data.x.record_enable_context(context)? {
            let reply = reply?;
            match reply.category {
                START_OF_DATA => {
                    self.start = (reply.server_time, Instant::now());
                    self.note_windows()?;
                    let _ = sender.send(Ok(None));
                }
                FROM_CLIENT if !reply.client_swapped => self.note_remaps(&reply.data),
                FROM_SERVER => {
                    for event in reply.data.chunks_exact(32) {
                        if let Some(heard) = self.hear(event, reply.server_time)? {
                            let _ = sender.send(Ok(Some(heard)));
                        }
                    }
                }
                _ => {}
            }
        }
        Err(deaf())
    }

    fn note_windows(&mut self) -> Result<()> {
        self.noted_ms = self.start.1.elapsed().as_millis();
        while self.display.x.poll_for_event()?.is_some() {}
        (self.windows, self.focused) = (self.display.windows()?, self.display.focused_window()?);
        Ok(())
    }

    /// On-screen keyboards give a spare key a symbol for a moment, and take it back before we could ask.
    fn note_remaps(&mut self, mut requests: &[u8]) {
        while let [_, count, low, high, first, per_key, _, _, rest @ ..] = requests {
            let length = (usize::from(u16::from_ne_bytes([*low, *high])) * 4).saturating_sub(8);
            let Some((symbols, later)) = rest.split_at_checked(length) else { return };
            let symbols: Vec<_> = symbols.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
            let keys = (*first..=u8::MAX).take((*count).into());
            for (key, symbols) in keys.zip(symbols.chunks(usize::from(*per_key).max(1))) {
                self.layout.set(key, symbols);
            }
            requests = later;
        }
    }

    fn hear(&mut self, event: &[u8], time: u32) -> Result<Option<Heard>> {
        if event[0] & 0x7f >= xproto::FOCUS_IN_EVENT {
            if u128::from(time.wrapping_sub(self.start.0)) + 1 >= self.noted_ms {
                self.note_windows()?;
            }
            return Ok(None);
        }
        // Key and button events have one form.
        let Ok((press, _)) = KeyPressEvent::try_parse(event) else { return Ok(None) };
        let at = match press.response_type {
            xproto::BUTTON_PRESS_EVENT => [press.root_x.into(), press.root_y.into()],
            _ => [0, 0],
        };
        let stroke = match (press.response_type, press.detail) {
            (xproto::KEY_PRESS_EVENT, key) => self.layout.stroke(key, press.state),
            (xproto::BUTTON_PRESS_EVENT, 1) => Some(Stroke::Click { at, button: Button::Left, count: 1 }),
            (xproto::BUTTON_PRESS_EVENT, 3) => Some(Stroke::Click { at, button: Button::Right, count: 1 }),
            (xproto::BUTTON_PRESS_EVENT, 4) => Some(Stroke::Scroll { at, notches: -1 }),
            (xproto::BUTTON_PRESS_EVENT, 5) => Some(Stroke::Scroll { at, notches: 1 }),
            _ => None,
        };
        let Some(stroke) = stroke else { return Ok(None) };
        let takes_it = |window: &&Window| match stroke.point() {
            Some(point) => window.rect.contains(point),
            None => Some(window.id) == self.focused,
        };
        let window = self.windows.iter().rev().find(takes_it).filter(|window| window.process == self.process);
        let at_ms = press.time.wrapping_sub(self.start.0).cast_signed().max(0).unsigned_abs().into();
        Ok(window.map(|window| Heard { stroke, window: window.id, at_ms }))
    }
}
