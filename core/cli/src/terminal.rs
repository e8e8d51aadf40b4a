//! Printing and asking. A closed pipe must not stop a run halfway, so failed writes are ignored.

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

macro_rules! say {
    ($($format:tt)*) => { $crate::terminal::line(std::io::stdout(), &format!($($format)*)) };
}

macro_rules! warn {
    ($($format:tt)*) => { $crate::terminal::line(std::io::stderr(), &format!($($format)*)) };
}

/// A record's text may hold escape sequences, which must not reach the terminal as such.
pub fn line(mut out: impl Write, text: &str) {
    let mut safe = String::new();
    for c in text.chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') { safe.extend(c.escape_debug()) } else { safe.push(c) }
    }
    let _ = writeln!(out, "{safe}").and_then(|()| out.flush());
}

pub fn has_a_person() -> bool {
    std::io::stdin().is_terminal()
}

/// True only for a yes that comes within `limit`.
pub fn confirm(question: &str, limit: Duration, canceled: &dyn Fn() -> bool) -> bool {
    let _ = write!(std::io::stderr(), "{question} [y/N] ");
    let (sender, answers) = mpsc::channel();
    std::thread::spawn(move || {
        let mut answer = String::new();
        let _ = std::io::stdin().read_line(&mut answer);
        sender.send(answer)
    });
    let asked = Instant::now();
    while asked.elapsed() < limit && !canceled() {
        match answers.recv_timeout(Duration::from_millis(50)) {
            Ok(answer) => return matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    warn!("");
    false
}

/// `word` as a shell needs it, for commands that we suggest.
pub fn shell_word(word: &str) -> String {
    if cfg!(windows) {
        // cmd.exe has no single quotes, and neither it nor PowerShell escapes with a backslash.
        let is_plain =
            !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || r"\/:._-=".contains(c));
        return if is_plain { word.to_owned() } else { format!("\"{}\"", word.replace('"', "\"\"")) };
    }
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}
