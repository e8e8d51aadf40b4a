//! What one document may cost, with all its attachments. Each is asked for before it is spent.

use crate::{Error, Result};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

pub const MOST_BYTES: usize = 20 << 20;
const MOST_PAGES: usize = 50;
/// Of one picture, and of all together. A letter page at 600 dpi has 34 million.
const MOST_PIXELS: [usize; 2] = [40_000_000, 250_000_000];
const MOST_INFLATED: usize = 256 << 20;
const MOST_CHARACTERS: usize = 500_000;
const MOST_PARTS: usize = 200;
pub(crate) const MOST_NESTING: usize = 8;
const TIME_TO_PARSE: Duration = Duration::from_secs(60);
pub(crate) const TIME_FOR_OCR: Duration = Duration::from_secs(600);

pub(crate) struct Budget {
    began: Instant,
    pages: usize,
    pixels: usize,
    inflated: usize,
    characters: usize,
    parts: usize,
}

fn spend(spent: &mut usize, more: usize, most: usize, what: &str) -> Result<()> {
    *spent = spent.saturating_add(more);
    if *spent > most { Err(Error::TooMuch(format!("{most} {what}"))) } else { Ok(()) }
}

impl Budget {
    pub fn new() -> Self {
        Self { began: Instant::now(), pages: 0, pixels: 0, inflated: 0, characters: 0, parts: 0 }
    }

    pub fn pages(&mut self, more: usize) -> Result<()> {
        spend(&mut self.pages, more, MOST_PAGES, "pages")
    }

    pub fn picture(&mut self, [width, height]: [usize; 2]) -> Result<()> {
        let pixels = width.max(1).saturating_mul(height.max(1));
        spend(&mut 0, pixels, MOST_PIXELS[0], "pixels in one picture")?;
        spend(&mut 0, width.max(height), 30_000, "pixels along one side of a picture")?;
        spend(&mut self.pixels, pixels, MOST_PIXELS[1], "pixels in all")
    }

    pub fn inflated(&mut self, more: usize) -> Result<()> {
        spend(&mut self.inflated, more, MOST_INFLATED, "bytes once it is unpacked")
    }

    pub fn characters(&mut self, more: usize) -> Result<()> {
        spend(&mut self.characters, more, MOST_CHARACTERS, "characters of text")
    }

    pub fn part(&mut self, depth: usize) -> Result<()> {
        spend(&mut 0, depth, MOST_NESTING, "levels of parts within parts")?;
        spend(&mut self.parts, 1, MOST_PARTS, "parts")
    }

    pub fn time(&self) -> Result<()> {
        if self.began.elapsed() > TIME_TO_PARSE { Err(too_slow(TIME_TO_PARSE)) } else { Ok(()) }
    }
}

pub(crate) fn too_slow(limit: Duration) -> Error {
    Error::TooMuch(format!("can be read in {} seconds", limit.as_secs()))
}

/// Runs a parser on a thread of its own, so that a library's panic or endless loop ends as an error.
/// A thread cannot be ended from outside, so one that loops is left behind.
pub(crate) fn contained<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, result) = mpsc::channel();
    let thread = std::thread::Builder::new().name("intake".to_owned()).stack_size(64 << 20);
    thread.spawn(move || drop(sender.send(work()))).map_err(|why| Error::Unreadable(why.to_string()))?;
    match result.recv_timeout(TIME_TO_PARSE) {
        Ok(result) => result,
        Err(RecvTimeoutError::Timeout) => Err(too_slow(TIME_TO_PARSE)),
        Err(RecvTimeoutError::Disconnected) => {
            Err(Error::Unreadable("it is damaged; ask for it again".to_owned()))
        }
    }
}
