//! The clipboard. On X11 its text stays with the program that copied it, which must answer for it.

use super::display::{Display, HangUp, PATIENCE};
use crate::{DeskError, Result};
use std::time::{Duration, Instant};
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    self, AtomEnum, ConnectionExt, CreateWindowAux, EventMask, PropMode, SelectionNotifyEvent,
    SelectionRequestEvent, WindowClass,
};
use x11rb::wrapper::ConnectionExt as _;
use x11rb::{CURRENT_TIME, NONE};

/// More than this would have to be sent in parts.
const MOST_BYTES: usize = 200_000;
const OWNER_ANSWERS_WITHIN: Duration = Duration::from_secs(3);

fn hidden_window(display: &Display) -> Result<u32> {
    let (id, options) =
        (display.x.generate_id()?, CreateWindowAux::new().event_mask(EventMask::PROPERTY_CHANGE));
    display
        .x
        .create_window(0, id, display.root, 0, 0, 1, 1, 0, WindowClass::INPUT_ONLY, 0, &options)?
        .check()?;
    Ok(id)
}

/// `None` if it holds no text, or too much, or its owner does not answer.
pub fn text() -> Result<Option<String>> {
    let display = Display::open(Some(PATIENCE))?;
    let (window, atoms, x) = (hidden_window(&display)?, display.atoms, &display.x);
    x.convert_selection(window, atoms.CLIPBOARD, atoms.UTF8_STRING, atoms.CLIPBOARD, CURRENT_TIME)?
        .check()?;
    let start = Instant::now();
    while start.elapsed() < OWNER_ANSWERS_WITHIN {
        match x.poll_for_event()? {
            Some(Event::SelectionNotify(_)) => {
                let words = (MOST_BYTES / 4) as u32;
                let held = x.get_property(true, window, atoms.CLIPBOARD, AtomEnum::ANY, 0, words)?.reply()?;
                let is_whole = ![NONE, atoms.INCR].contains(&held.type_) && held.bytes_after == 0;
                return Ok(String::from_utf8(held.value).ok().filter(|_| is_whole));
            }
            Some(_) => {}
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    Ok(None)
}

/// Offers the text until another program copies, or the result is dropped.
pub fn offer(text: &str) -> Result<HangUp> {
    if text.len() > MOST_BYTES {
        return Err(DeskError::Missed(format!("the clipboard takes at most {MOST_BYTES} bytes")));
    }
    let (display, text) = (Display::open(None)?, text.to_owned());
    let hang_up = display.hang_up()?;
    let (owned, is_owned) = std::sync::mpsc::channel();
    std::thread::spawn(move || -> Result<()> {
        let since = take(&display)?;
        let _ = owned.send(());
        loop {
            match display.x.wait_for_event()? {
                Event::SelectionRequest(request) => answer(&display, &request, &text, since)?,
                Event::SelectionClear(_) => return Ok(()),
                _ => {}
            }
        }
    });
    let refused = |_| DeskError::Broken("the X server did not hand over the clipboard".to_owned());
    is_owned.recv_timeout(PATIENCE).map(|()| hang_up).map_err(refused)
}

/// Returns the server's time, by which others tell a new text from an old one.
fn take(display: &Display) -> Result<u32> {
    let window = hidden_window(display)?;
    display
        .x
        .change_property8(PropMode::APPEND, window, AtomEnum::WM_NAME, AtomEnum::STRING, &[])?
        .check()?;
    loop {
        if let Event::PropertyNotify(change) = display.x.wait_for_event()? {
            display.x.set_selection_owner(window, display.atoms.CLIPBOARD, change.time)?.check()?;
            return Ok(change.time);
        }
    }
}

fn answer(display: &Display, request: &SelectionRequestEvent, text: &str, since: u32) -> Result<()> {
    let SelectionRequestEvent { requestor, selection, target, time, mut property, .. } = *request;
    let (x, atoms, mode) = (&display.x, display.atoms, PropMode::REPLACE);
    if target == atoms.TARGETS {
        let kinds = [atoms.TARGETS, atoms.TIMESTAMP, atoms.UTF8_STRING];
        x.change_property32(mode, requestor, property, AtomEnum::ATOM, &kinds)?;
    } else if target == atoms.TIMESTAMP {
        x.change_property32(mode, requestor, property, AtomEnum::INTEGER, &[since])?;
    } else if target == atoms.UTF8_STRING || (target == u32::from(AtomEnum::STRING) && text.is_ascii()) {
        x.change_property8(mode, requestor, property, target, text.as_bytes())?;
    } else {
        property = NONE;
    }
    let response_type = xproto::SELECTION_NOTIFY_EVENT;
    let done =
        SelectionNotifyEvent { response_type, sequence: 0, time, requestor, selection, target, property };
    x.send_event(false, requestor, EventMask::NO_EVENT, done)?;
    Ok(x.flush()?)
}
