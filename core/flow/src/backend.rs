//! A screen, a mouse and a keyboard that the host supplies in place of a browser.
//!
//! Such a backend shows no requests, so a save on it is gated at its input. [`BackendRecorder`] records
//! on one, and [`crate::Hooks::backend`] runs the compiled bundle on one.

mod recorder;
mod surface;

pub use oaf_model::anchor::Locator;
pub use recorder::{Act, BackendRecorder};
pub(crate) use surface::BackendSurface;

use std::time::{Duration, Instant};

/// An error is the cause, in words.
pub type Done<T = ()> = std::result::Result<T, String>;

/// Points are in the pixels of its screenshots. The methods with a default answer `None` when they cannot tell.
pub trait Backend {
    fn viewport(&mut self) -> Done<[u32; 2]>;
    /// A PNG.
    fn screenshot(&mut self) -> Done<Vec<u8>>;
    fn click(&mut self, point: [i64; 2], double: bool) -> Done;
    fn type_text(&mut self, text: &str) -> Done;
    /// A key or a chord, such as `Enter` or `Control+a`.
    fn press(&mut self, key: &str) -> Done;
    fn scroll(&mut self, by: [i32; 2]) -> Done;
    /// What the row or the field's group at a point says.
    fn identity_at(&mut self, _point: [i64; 2]) -> Option<String> {
        None
    }
    fn locator_at(&mut self, _point: [i64; 2]) -> Option<Locator> {
        None
    }
    /// The middle of the one element that a locator means.
    fn locate(&mut self, _locator: &Locator) -> Option<[i64; 2]> {
        None
    }
    /// What the field at a point holds.
    fn value_at(&mut self, _point: [i64; 2]) -> Option<String> {
        None
    }
    fn url(&mut self) -> Option<String> {
        None
    }
}

/// When a screen counts as still.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Settling {
    pub interval: Duration,
    /// How many screenshots in a row must be equal.
    pub frames: usize,
    pub limit: Duration,
}

impl Default for Settling {
    fn default() -> Self {
        Self { interval: Duration::from_millis(100), frames: 2, limit: Duration::from_secs(3) }
    }
}

impl Settling {
    /// The screen once it is still, or as it is at the limit. A screenshot may fail between two pages.
    fn screenshot(self, backend: &mut dyn Backend) -> Done<Vec<u8>> {
        let (began, mut last, mut equal) = (Instant::now(), backend.screenshot(), 1);
        let mut tries = 1;
        while (equal < self.frames || last.is_err())
            && (began.elapsed() < self.limit || (last.is_err() && tries < 3))
        {
            std::thread::sleep(self.interval.min(self.limit));
            let next = backend.screenshot();
            equal = if next.is_ok() && next == last { equal + 1 } else { 1 };
            (last, tries) = (next, tries + 1);
        }
        last
    }
}
