//! What the Windows and macOS drivers share.

mod capture;
mod rows;

use crate::element::{MOST_DEPTH, MOST_ELEMENTS};
use crate::{Desk, DeskError, Heard, Result, Stroke, Window, WindowId, would_reach};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

pub use capture::capture;
pub use rows::shape_rows;

pub const READ_LIMIT: Duration = Duration::from_secs(15);
const RAISE_LIMIT: Duration = Duration::from_secs(3);
/// More inputs than anyone gives before the recorder next asks.
const MOST_UNREAD: usize = 10_000;
const MOST_CLICKS: u8 = 3;
const MOST_NOTCHES: u32 = 1000;

pub fn broken(what: &str, cause: impl std::fmt::Display) -> DeskError {
    DeskError::Broken(format!("{what}: {cause}"))
}

pub fn gone() -> DeskError {
    DeskError::Missed("the window has closed".to_owned())
}

pub fn not_responding() -> DeskError {
    DeskError::Missed("the app is not responding".to_owned())
}

pub fn unknown_key(name: &str) -> DeskError {
    DeskError::Missed(format!("this keyboard has no key `{name}`"))
}

/// Calls `give` just after each check that the input would reach `to`. Text goes a character at a time.
pub fn send(
    desk: &mut dyn Desk,
    to: &Window,
    stroke: &Stroke,
    give: impl Fn(&Stroke) -> Result<()>,
) -> Result<()> {
    let refuse = |why: &str| Err(DeskError::Missed(why.to_owned()));
    match stroke {
        Stroke::Click { count, .. } if !(1..=MOST_CLICKS).contains(count) => {
            refuse("a click is single, double or triple")
        }
        Stroke::Scroll { notches, .. } if notches.unsigned_abs() > MOST_NOTCHES => {
            refuse("the wheel turns 1000 notches at most")
        }
        // A line break or a tab would press a button or leave the field.
        Stroke::Text(text) if text.contains(char::is_control) => {
            refuse("only printable characters can be typed")
        }
        Stroke::Text(text) => text.chars().enumerate().try_for_each(|(typed, character)| {
            let one = Stroke::Text(character.to_string());
            would_reach(desk, to, &one).and_then(|()| give(&one)).map_err(|why| match typed {
                0 => why,
                _ => broken("typing was cut short", why),
            })
        }),
        _ => would_reach(desk, to, stroke).and_then(|()| give(stroke)),
    }
}

/// Waits for a window that was asked to come forward. A dialog of its own may take the focus in its place.
pub fn await_focus(desk: &mut dyn Desk, window: WindowId) -> Result<()> {
    let deadline = Instant::now() + RAISE_LIMIT;
    while Instant::now() < deadline {
        let focused = desk.focused_window()?;
        if focused == Some(window)
            || desk.windows()?.iter().any(|it| Some(it.id) == focused && it.owner == Some(window))
        {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Err(DeskError::Missed(
        "the window would not come to the front; unlock the screen, and close any open menu".to_owned(),
    ))
}

pub fn clipboard() -> Result<Option<String>> {
    match arboard::Clipboard::new().and_then(|mut clipboard| clipboard.get_text()) {
        Ok(text) => Ok(Some(text)),
        Err(arboard::Error::ContentNotAvailable) => Ok(None),
        Err(why) => Err(broken("the clipboard cannot be read", why)),
    }
}

/// Asks the system to keep the text out of the clipboard's history, since it may be a record's.
pub fn set_clipboard(text: &str) -> Result<()> {
    #[cfg(target_os = "macos")]
    use arboard::SetExtApple;
    #[cfg(windows)]
    use arboard::SetExtWindows;
    let written = arboard::Clipboard::new().and_then(|mut clipboard| {
        let set = clipboard.set().exclude_from_history();
        #[cfg(windows)]
        let set = set.exclude_from_cloud();
        set.text(text)
    });
    written.map_err(|why| broken("the clipboard cannot be written", why))
}

/// What one reading may still spend. Part of a window could hide a warning, so running out is an error.
pub struct Budget {
    deadline: Instant,
    elements: usize,
}

impl Budget {
    pub fn new() -> Self {
        Self { deadline: Instant::now() + READ_LIMIT, elements: 0 }
    }

    pub fn spend(&mut self, depth: usize) -> Result<()> {
        self.elements += 1;
        if self.elements > MOST_ELEMENTS || depth > MOST_DEPTH || Instant::now() > self.deadline {
            let limits =
                format!("{MOST_ELEMENTS} controls, {MOST_DEPTH} deep, in {} s", READ_LIMIT.as_secs());
            return Err(broken(
                "the window has more than can be read; filter its lists. The limits are",
                limits,
            ));
        }
        Ok(())
    }
}

/// The end of the queue of inputs that a hook or a tap holds.
pub struct Ear {
    pub process: u32,
    began: Instant,
    queue: SyncSender<Heard>,
}

impl Ear {
    pub fn new(process: u32) -> (Self, Receiver<Heard>) {
        let (queue, heard) = mpsc::sync_channel(MOST_UNREAD);
        (Self { process, began: Instant::now(), queue }, heard)
    }

    /// Never waits, since the system's input waits for the caller.
    pub fn keep(&self, stroke: Stroke, window: WindowId) {
        let at_ms = u64::try_from(self.began.elapsed().as_millis()).unwrap_or(u64::MAX);
        let _ = self.queue.try_send(Heard { stroke, window, at_ms });
    }
}

pub fn heard(queue: Option<&Receiver<Heard>>, limit: Duration) -> Result<Option<Heard>> {
    match queue.map(|queue| queue.recv_timeout(limit)) {
        Some(Ok(heard)) => Ok(Some(heard)),
        Some(Err(RecvTimeoutError::Timeout)) => Ok(None),
        _ => Err(DeskError::Broken("nothing is listening for input; start the recording again".to_owned())),
    }
}

/// The names of the modifiers that are down.
pub fn modifiers([control, alt, meta, shift]: [bool; 4]) -> Vec<String> {
    let all = [("Control", control), ("Alt", alt), ("Meta", meta), ("Shift", shift)];
    all.into_iter().filter(|(_, is_down)| *is_down).map(|(name, _)| name.to_owned()).collect()
}
